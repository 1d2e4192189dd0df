"""LIME for one row, beside the lime package."""

from pathlib import Path

import numpy as np
from lime.lime_tabular import LimeTabularExplainer

import whyserve
from loadtests.bench import cases
from loadtests.bench.measure import duration, heading, line, ratio, relative_error, timed


def run(repo: Path) -> None:
    columns = (
        "lime",
        "its error",
        "whyserve, new seed",
        "its error",
        "samples",
        "ratio",
        "whyserve, seed in use",
        "ratio",
    )
    heading("LIME, one row, against lime's 5,000 samples", "case", *columns)
    for case in cases.for_sampling(trees_output="raw"):
        compare(case, repo)


def compare(case: cases.Case, repo: Path) -> None:
    columns = case.data.shape[1]
    count = 4 if columns > 100 else 60
    rows, numbers = [case.inputs[at : at + 1] for at in range(count)], case.to_numbers(case.inputs[:count])
    name, client = case.add(repo), whyserve.local(repo)
    explainer = LimeTabularExplainer(
        case.to_numbers(case.data),
        "regression",
        categorical_features=case.categorical,
        feature_selection="none",
        random_state=0,
    )

    def peer(at: int) -> list[float]:
        found = explainer.explain_instance(numbers[at], case.function, num_features=columns)
        return [weight for _, weight in sorted(found.local_exp[1])]

    def ours(at: int, seed: int, samples: int) -> np.ndarray:
        return client.explain(name, rows[at], "lime", 1, seed=seed, cache=False, samples=samples).values[0]

    converged = client.explain(name, case.inputs[:count], "lime", 1, seed=10**6, samples=500_000).values
    peer(0)
    theirs, values = timed(peer, range(count))
    their_error = relative_error(values, converged)
    for samples in range(5000, 10_001, 250):  # the first count that is no worse than the peer
        fresh, values = timed(lambda at, samples=samples: ours(at, at + 1, samples), range(count))
        if (error := relative_error(values, converged)) <= their_error:
            break
    ours(0, 0, samples)
    pooled, _ = timed(lambda at: ours(at, 0, samples), range(count))
    line(
        *(case.title, duration(theirs), f"{their_error:.3f}"),
        *(duration(fresh), f"{error:.3f}", f"{samples:,}", ratio(theirs / fresh, 10)),
        *(duration(pooled), ratio(theirs / pooled, 10)),
    )
