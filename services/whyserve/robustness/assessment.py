"""Runs the checks in their order: EMR for each method, then ER among those that passed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import combinations

from whyserve.core.checks import CHECKS, Check, outcome
from whyserve.core.work import Tell
from whyserve.robustness import criteria, faithfulness, probes
from whyserve.robustness.explainers import Explainer
from whyserve.robustness.lab import Lab
from whyserve.robustness.trials import Finding, NotApplicable, Trial, sample

"""Takes the progress, and what is being worked on."""

MEASURES: dict[str, Callable[..., Iterable[Trial]]] = {
    **criteria.MEASURES,
    "randomization": probes.randomization,
    "input_shift": probes.input_shift,
    "class_sensitivity": probes.class_sensitivity,
    "adversarial": probes.adversarial,
    "augmentation": probes.augmentation,
    "max_sensitivity": probes.max_sensitivity,
    "deletion": partial(faithfulness.lead, False),
    "insertion": partial(faithfulness.lead, True),
    "compactness": faithfulness.compactness,
}


def emr_outcome(findings: Iterable[Finding], explainer: Explainer) -> bool | None:
    return outcome(one.status for one in findings if one.explainers == (explainer,) and one.check.decides)


def _find(
    lab: Lab, check: Check, under_test: tuple[Explainer, ...], earlier: list[Finding], tell: Callable[[int], None]
) -> Finding:
    def measure(draws: Sequence[int]) -> Iterable[Trial]:
        tell(draws[0])
        return MEASURES[check.name](lab, *under_test, draws)

    try:
        if check.kind == "er":
            criteria.require_one_goal(lab, *under_test)
            if weak := [one.name for one in under_test if not emr_outcome(earlier, one)]:
                return Finding(check, under_test, "skipped", f"{' and '.join(weak)} did not pass EMR")
        return sample(lab, check, under_test, measure)
    except NotApplicable as reason:
        return Finding(check, under_test, "not_applicable", str(reason))


def pass_failures_on(finding: Finding, earlier: Iterable[Finding]) -> Finding:
    for probe in earlier:
        if (probe.check.fails, probe.explainers, probe.status) == (finding.check.name, finding.explainers, "failed"):
            finding.status, finding.note = "failed", f"it fails because {probe.check.name} does"
    return finding


def assess(lab: Lab, explainers: Sequence[Explainer], names: Sequence[str], tell: Tell) -> Iterator[Finding]:
    checks, lab.under_test = [CHECKS[name] for name in names], explainers
    plan = [
        (check, under_test)
        for check in checks
        for under_test in list(combinations(explainers, 1 + (check.kind == "er"))) or [tuple(explainers)]
    ]
    findings: list[Finding] = []
    for done, (check, under_test) in enumerate(plan):
        stage = f"{check.name} of {' and '.join(one.name for one in under_test)}"

        def tell_draw(draw: int, done: int = done, stage: str = stage) -> None:
            tell((done + draw / lab.settings.samples) / len(plan), stage)

        if check.kind == "er" and len(under_test) < 2:
            finding = Finding(check, under_test, "not_applicable", "it compares two methods")
        else:
            finding = pass_failures_on(_find(lab, check, under_test, findings, tell_draw), findings)
        findings.append(finding)
        yield finding
