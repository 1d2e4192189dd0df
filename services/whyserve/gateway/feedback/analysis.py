"""What a study's finished reviews show."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy import stats

from whyserve.internal.v1.feedback_job_pb2 import ReviewRecord
from whyserve.v1 import feedback_pb2 as pb

_COUNTS = "biased_overridden", "biased_supported", "sound_overridden", "sound_supported"
_BETTER = dict(zip((*_COUNTS, "right", "seconds"), (1, -1, -1, 1, 1, -1), strict=True))
_LEVEL, _POWER, _MEDIUM = 0.05, 0.8, 0.5
_MOST = 10**6


def reviewers_needed(effect: float) -> int:
    """In each of two arms, for an effect of so many standard deviations."""

    def is_enough(count: int) -> bool:
        freedom = 2 * count - 2
        return not stats.nct.sf(stats.t.isf(_LEVEL / 2, freedom), freedom, effect * math.sqrt(count / 2)) < _POWER

    return bisect_left(range(_MOST), True, 2, key=is_enough) % _MOST


def _measures(study: pb.Study, record: ReviewRecord) -> list[float]:
    biased, approved = np.array([study.cases[at].biased for at in record.order]), np.array(record.approvals)
    counts = [(kind & verdict).sum() for kind in (biased, ~biased) for verdict in (~approved, approved)]
    return [*counts, counts[0] + counts[3], np.median(record.seconds)]


def _test(first: np.ndarray, second: np.ndarray, better: int) -> dict[str, float]:
    difference = second.mean() - first.mean() if len(first) and len(second) else math.nan
    if min(len(first), len(second)) < 2 or not (spread := math.sqrt((first.var(ddof=1) + second.var(ddof=1)) / 2)):
        return {"difference": difference, **dict.fromkeys(("t", "p_two_tailed", "p_one_tailed"), math.nan)}
    moments = (number for arm in (second, first) for number in (arm.mean(), arm.std(ddof=1), len(arm)))
    t, p = stats.ttest_ind_from_stats(*moments, equal_var=False)
    one_tailed, needed = p / 2 if t * better > 0 else 1 - p / 2, reviewers_needed(abs(difference) / spread)
    return {"difference": difference, "t": t, "p_two_tailed": p, "p_one_tailed": one_tailed, "needed": needed}


def analyze(study: pb.Study, records: Sequence[ReviewRecord], questions: Sequence[str]) -> pb.AnalyzeStudyResponse:
    finished = [record for record in records if len(record.approvals) == len(study.cases)]
    response = pb.AnalyzeStudyResponse(
        study=study, needed=reviewers_needed(_MEDIUM), unfinished=len(records) - len(finished)
    )
    measures = np.array([_measures(study, record) for record in finished]).reshape(-1, len(_BETTER))
    by_arm = {arm: measures[[record.arm == arm for record in finished]] for arm in study.arms}
    for arm, own in by_arm.items():
        counts = dict(zip(_COUNTS, own[:, : len(_COUNTS)].sum(axis=0).astype(int).tolist(), strict=True))
        seconds = [one for record in finished if record.arm == arm for one in record.seconds]
        response.arms.add(name=arm, reviewers=len(own), seconds=np.median(seconds or [math.nan]), **counts)
    for first, second in combinations(study.arms, 2):
        for at, (measure, better) in enumerate(_BETTER.items()):
            response.tests.add(
                measure=measure,
                first=first,
                second=second,
                **_test(by_arm[first][:, at], by_arm[second][:, at], better),
            )
    for name in questions:
        answered = [name in record.answers for record in finished]
        answers, right = [record.answers[name] for record in finished if name in record.answers], measures[answered, -2]
        varies = len(answers) > 2 and len(set(answers)) > 1 and np.ptp(right)
        r, p = stats.pearsonr(answers, right) if varies else (math.nan, math.nan)
        response.correlations.add(name=name, reviewers=len(answers), r=r, p_value=p)
    return response
