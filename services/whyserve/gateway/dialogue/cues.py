"""The phrases that tell the kinds of question apart. The first kind with a match is taken.

They are matched against lower-case words, in which the model's own names have become FEATURE, CATEGORY and CONCEPT,
the predicted class SAID, and any other class LABEL.
"""

import re

_CASE = r"(cases?|examples?|ones?|instances?|applica\w+|people|persons?|customers?|rows?|pictures?|images?|texts?|"
_CASE += r"records?|samples?|files?|reviews?|photos?|patients?|someone|somebody|anyone|anybody|others)"
_OUTCOME = r"(outcomes?|decisions?|results?|predictions?|answers?|labels?|class|verdict|mind|category)"
_OTHER = rf"(LABEL|(different|opposite|other|another|reverse) {_OUTCOME}|other (way|side)|differently)"
_ALIKE = (
    r"(similar\w*|closest|nearest|alike|resembl\w+|comparable|identical|neighbou?rs?|like (this|it|me|mine|hers?|him))"
)
_CHANGE = r"(chang\w+|flip\w*|revers\w+|alter|overturn\w*|turn\w*|tip|swing|improv\w+|fix)"

_KINDS = {
    "reset": [
        r"start (over|again|afresh)|reset|(undo|forget|drop|clear) (all|the|my|those|these) (the )?(changes|what ifs?)",
        r"(original|real|actual|unchanged) (case|input|values|applica\w+|row|text|one)",
    ],
    "back": [r"(go|step|move|take me|climb|come) (\w+ ){0,2}(back|up)|^(back|up|undo|return)|previous|level up"],
    "help": [
        r"^(help( me)?|options|commands|menu|hello|hi|hey)( please)?$",
        r"what (else )?(can|could|may|should) (i|we|you) (\w+ )?(ask|answer|say|tell me)",
        r"what can you do|(which|what) (\w+ ){0,2}questions|how (do|can) i use",
    ],
    "far_miss": [
        r"far miss(es)?|least (similar|alike|like|in common|resembl\w+|comparable)|resembl\w+ (\w+ ){0,3}least",
        r"differs? (\w+ ){0,3}most|as far|worlds apart|nothing in common|other end|other extreme",
        rf"most (different|dissimilar|unlike|distant)|f[au]rthest|(complete|total|polar|exact)(ly)? opposite {_CASE}",
        rf"(complete|total)ly different {_CASE}|nothing (like|alike)|as (different|unlike)",
    ],
    "near_miss": [
        rf"(?=.*{_OTHER}).*(differ\w* (the )?least|(least|fewest|smallest) differen\w+|most in common|best match)",
        rf"(same|like (her|him|them|this)|{_ALIKE}).* (but|yet|who|that|which) .*{_OTHER}|twin|other side of the line",
        rf"{_CASE} .*LABEL .*(close|near|like her|like him|differs? (the )?least)|LABEL .*(most like|least different)",
        r"near miss(es)?|counter ?examples?|(almost|nearly) (the same|identical)",
        rf"{_ALIKE} .*{_OTHER}|{_OTHER} .*{_ALIKE}|(close|near) (to|by) .*{_OTHER}|contrast\w*",
        rf"{_CASE} .*(just|barely|narrowly) .*(LABEL|made it|passed)",
    ],
    "typical": [
        r"(usual|average|common|normal|standard) (SAID |LABEL )?(profile|kind|sort|type)|run of the mill|bog standard",
        rf"(kinds?|sorts?|types?|profile) of (an? )?({_CASE}|SAID|LABEL)",
        r"(typical|prototyp\w+|representative|archetyp\w+|exemplar\w*|textbook|classic|stereotyp\w+)(?!ly)",
        rf"(average|usual|normal|standard|ordinary|common) (SAID |LABEL )?{_CASE}",
        r"(average|usual|normal|standard|ordinary) (SAID|LABEL)|(SAID|LABEL) .*(usually|normally|typically) looks?",
    ],
    "similar": [
        rf"{_ALIKE}|precedents?|(other|past|earlier|related) {_CASE}|seen .* before|look ?alikes?|peers|who else",
        rf"(same|such an?) (situation|boat|position|profile|circumstances|spot|shoes)|{_CASE} (\w+ )?(close|near) to",
    ],
    "trust": [
        r"mak\w+ (\w+ ){1,2}up$|made up|reflects?|approximation|guess\w*|seriously|how (do|would|can) (i|we) know",
        r"accura\w+|valid|legit\w*|noise|fluke|consistent|bet|doubts?|sceptic\w*|skeptic\w*|face value|grain of salt",
        r"stand (by|behind|up)|stock in|margin of error|error bars?|safe to|for real|honest|truth\w*",
        r"trust\w*|reli(able|ability|ably)|rely|depend(able| on (it|this|that))",
        r"believ\w+|robust\w*|(un)?stab(le|ility)",
        r"confiden\w+|(un)?certain\w*|sure|credible|faith\w*|count on|hold up|solid|sound|shaky|fragile|second opinion",
        r"(be|is|are) (\w+ ){0,2}(wrong|mistaken|correct|right|accurate|a mistake|an error)|double check|verify",
    ],
    "counterfactual": [
        rf"(different|another|opposite|better) {_OUTCOME}|under (what|which)|at what (point|FEATURE)|tipping point",
        r"threshold|cut ?off|break even|(max|maximum|largest|biggest|highest|lowest|minimum) FEATURE|my options",
        r"counterfactuals?|recourse|(smallest|minim\w+|least|fewest) (changes?|FEATURE)|what would it take",
        rf"{_CHANGE} (the|this|that|its|your|my|her|his|their|it is|the model) {_OUTCOME}|(turn|flip) (it|this|things)",
        rf"(what|which|how|anything|something|way)\w* .*(need|needs|needed|must|should|have to|has to|could|can|would)"
        rf" .*({_CHANGE}|be different|differ|do differently|do (to|about)"
        rf"|(get|be|become|make it|obtain) (an? )?{_OTHER})",
        r"(how (can|could|do|to|would|might)|ways?|steps?) (\w+ ){0,3}(get|become|qualify|obtain|avoid|LABEL)",
        r"(what|anything|something) (\w+ ){0,4}(can|could|should|must|need|needs|take|would) .*LABEL|advi[cs]e",
        r"(into|to) LABEL|over the line|(easiest|quickest|cheapest|shortest|simplest) (way|route|path|fix|change)",
        r"how (far|close) (\w+ ){1,4}(from|to) .*LABEL|(would|will) (\w+ )?(have|need) to|next time|work on|reapply",
        r"how (much|high|low|many|old|big|small)"
        r" .*(need\w*|must|have to|would|should|enough|required)",
        rf"(get|reach|give|produce|for) (it )?(to )?(an? )?(different|other|another|opposite) {_OUTCOME}",
        r"to (get|be) LABEL",
        r"without (changing|touching)|(keep\w*|leav\w+|hold\w*) (\w+ )?FEATURE|can not change",
    ],
    "general": [
        r"(forget|aside|apart from|beyond|not just|never mind) (\w+ )?(this|her|him)|as a rule|tends? to|criteria",
        r"across the board|everyone|everybody|portfolio|high level|bird|by and large|in most cases|entire|in the main",
        r"in general|general\w*|overall|global\w*|on the whole|as a whole",
        r"whole model|big(ger)? picture|broadly|zoom out",
        r"(across|over|for) (all|every\w*)|usually|normally|typically|on average|(the|its|your|all|which|what) rules",
        r"how (does|do) (\w+ ){1,2}(work|decide|operate|think|behave|make (\w+ )?decisions)|polic(y|ies)|strategy",
        r"what (has|did) (\w+ ){1,2}learn\w*|overview|(summar\w+|describe|explain|about) (of )?the model$",
    ],
    "why_not": [
        r"(in the way|barrier|obstacle|lack\w*|short) .*LABEL|LABEL .*(ruled out|not an option|why|off the table)",
        r"(why|how come|reasons?) .*(not|never|instead of|rather than|no) .*LABEL|why LABEL was not|why not",
        r"(against|stop\w*|prevent\w*|block\w*|ke(pt|eps?)|rul\w+ out|stood|stands|held|holds|fail\w*|missing) .*LABEL",
        r"(expected|thought|should have been) .*LABEL|why .*LABEL",
    ],
    "concept": [r"where|locat\w+|point (to|out|at)|highlight\w*|outline|concepts?|(see|find|spot|detect)\w* .*CONCEPT"],
    "how": [
        r"path|route|branch\w*|conditions|calculation|working|line of|argument|inference|mechanics",
        r"^(and |but |ok |so )?how$|proofs?|prove|deriv\w+|rule|logic\w*|step by step|steps|reasoning|chain|tree|trace",
        r"how (\w+ ){0,4}(arriv\w+|reach\w*|c[ao]me (to|up)|g[eo]t (to|from|there|that|this)"
        r"|conclu\w+|decided?|end\w* up|land\w*|work\w* .*out)",
        r"walk me|talk me|show (your|the|its) work\w*|how so",
        r"how (was|is) (\w+ ){1,2}(made|determined|computed|calculated)",
    ],
    "more": [
        r"deeper|dig|dive|in depth|say more|unpack|fuller|go on",
        r"^(\w+ ){0,3}(more|deeper|further|on)( (details?|please|info\w*|about (it|that|this)))*$",
        r"elaborate|expand|continue|keep going|drill|(step|go|level) down",
        r"^down|what else|anything else|details?|zoom in",
    ],
    "why": [
        r"against|in (her|my|his|their) favou?r|discriminat\w+|bias\w*|penali[sz]\w+|went wrong|problem|CATEGORY",
        r"s[ai]nk|sunk|killed|issues?|culprit|break ?down|due to|red flags?",
        r"why|how come|reasons?|explain\w*|explanation|because|caus\w+|justif\w+|rationale|grounds|basis|based on",
        r"factors?|features?|matter\w*|importan\w+|influen\w+|contribut\w+",
        r"dr[io]ve\w*|affect\w*|effect|impact|role|weigh\w*",
        r"(what|which) (\w+ )?(led|leads|made|makes|pushed|tipped|swayed|hurt|helped|counted|decided)",
        r"behind|responsible",
        r"attributions?|heat ?map|shap|evidence|look\w* at|blame|FEATURE",
    ],
    "prediction": [
        r"yes or (an? )?no|pass or fail|status|c[ao]me out|end up|land",
        rf"predict\w*|{_OUTCOME}|classif\w+|output|score|probabilit\w+|chances?|odds|likel\w+|SAID|LABEL|conclusion",
        r"what (\w+ ){1,3}(say|said|think|decide|make of|get|recommend)",
        r"what is (it|this|that)( an? \w+ of)?$|bottom line",
    ],
}
_OTHERS = {
    "supposing": [
        r"if|suppos\w+|assum\w+|imagin\w+|pretend|say|set|change|make",
        r"try|with|without|were|had|would|what about|how about",
        r"=|increase|raise|lower|reduce|decrease|double|halve|triple",
        r"add|cut|drop|switch|swap|replace|remove|delete|^and",
    ],
    "expert": [r"expert|technical\w*|precise\w*|exact (numbers|figures|values)|the (numbers|maths?)|data scientist"],
    "plain": [r"plain\w*|simpl[eyi]\w*|lay\w*|non technical|less technical|jargon|everyday|do not (understand|get it)"],
    "again": [r"again|repeat|ready|(done|finished) yet|^now$"],
    "keeping": [r"without|keep\w*|leav\w+|hold\w*|not|apart|except|besides|other than|fixed|same"],
    "adding": [r"^(and|now|then)|also|as well|too$|on top|in addition"],
    "step": [r"(step|condition|number|point|part|open) (?P<number>\d+|one|two|three|four|five)|^(?P<digit>\d+)$"],
}


OUTCOMES = {
    True: re.compile(
        r"\b((?<=g[eo]t |ets |ive |ven )(the|a|her|his|their) (FEATURE|loan|money|credit)(?! (down|up|to))"
        r"|(?<!or )a yes(?! or)|(go|goes|went|gone|get|gets|got) through|qualif(y|ies|ied)|succe(ed|eds|eded|ssful))\b"
    ),
    False: re.compile(r"\b((?<!or )a no|unsuccessful)\b"),
}
"""Everyday words for a binary model's positive class, and for its other one."""


def _compiled(patterns: dict[str, list[str]]) -> dict[str, re.Pattern[str]]:
    return {name: re.compile(rf"(?<!\w)(?:{'|'.join(own)})(?!\w)") for name, own in patterns.items()}


KINDS, CUES = _compiled(_KINDS), _compiled(_OTHERS)
_ALL = " ".join(pattern for own in (*_KINDS.values(), *_OTHERS.values()) for pattern in own)
WORDS = frozenset(re.findall(r"(?<!\\)\b[a-z]+\b", f"{_ALL} {_ALL.replace('s?', '')}"))
"""Those that the phrases hold."""
