"""From the findings to a verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from whyserve.core.checks import CAVEAT, REQUIRED, outcome
from whyserve.robustness.explainers import Explainer
from whyserve.robustness.trials import Finding


@dataclass(frozen=True)
class Verdict:
    word: str
    summary: str
    needs: Sequence[str] = ()
    methods: Sequence[str] = ()


def _names(explainers: Sequence[Explainer]) -> str:
    return " and ".join(one.name for one in explainers)


def _failures(findings: Sequence[Finding]) -> str:
    failed: dict[str, list[str]] = {}
    for finding in findings:
        if finding.status == "failed":
            failed.setdefault(_names(finding.explainers), []).append(finding.check.name)
    return "".join(f"{names} failed {', '.join(checks)}. " for names, checks in failed.items())


def judge(
    findings: Sequence[Finding], explainers: Sequence[Explainer], inputs: int, all_inputs: bool, rate: float
) -> Verdict:
    """Robust takes a pair of methods that passes all. Not robust takes a failure, and no pair that still could."""
    deciding = [finding for finding in findings if finding.check.decides]
    left_out = [name for name in REQUIRED if all(finding.check.name != name for finding in deciding)]
    lacks = [f"run {', '.join(left_out)} too"] * bool(left_out)
    if inputs < (fewest := math.ceil(round(1 / rate, 9))) and all_inputs:
        lacks.append(f"give at least {fewest} different inputs, not {inputs}: one alone must not outweigh the rate")
    robust, hopeful = dict[str, None](), []
    for pair in combinations(explainers, 2):
        own = [finding for finding in deciding if set(finding.explainers) <= set(pair)]
        comparable = all(one.status != "not_applicable" for one in own if one.check.name in REQUIRED)
        passed = outcome(finding.status for finding in own)
        if comparable and passed and not lacks:
            robust |= dict.fromkeys(one.name for one in pair)
        elif comparable and passed is not False:
            hopeful.append(own)
    failures = _failures(deciding)
    if robust:
        return Verdict("robust", f"{' and '.join(robust)} passed EMR and then ER. {failures}{CAVEAT}", (), list(robust))
    if failures and not hopeful:
        return Verdict("not_robust", failures + CAVEAT)
    open_ones = [one for own in hopeful or [deciding] for one in own if one.status == "undecided"]
    needs = [f"{one.check.name} of {_names(one.explainers)}: {one.note}" for one in open_ones] + lacks
    if not hopeful:
        needs.append("add a second method with the same goal, since one method cannot show itself robust")
    return Verdict("inconclusive", f"The sample does not decide. {failures}{CAVEAT}", list(dict.fromkeys(needs)))
