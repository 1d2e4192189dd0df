"""Sampled SHAP for one row, beside shap's two model-agnostic explainers and shapiq."""

from pathlib import Path

import numpy as np
import shap
import shapiq

import whyserve
from loadtests.bench import cases
from loadtests.bench.measure import duration, heading, line, once, ratio, relative_error, timed


def run(repo: Path) -> None:
    heading("Sampled SHAP, one row, 100 background rows", "case", "explainer", "time", "error", "whyserve is")
    for case in cases.for_sampling(trees_output="probability"):
        compare(case, repo)


def compare(case: cases.Case, repo: Path) -> None:
    columns = case.data.shape[1]
    count = 3 if columns > 100 else 20
    rows, numbers = [case.inputs[at : at + 1] for at in range(count)], case.to_numbers(case.inputs[:count])
    name, client = case.add(repo), whyserve.local(repo)

    def ours(at: int, seed: int = 0, **params: int) -> whyserve.Explanations:
        return client.explain(name, rows[at], "shap", 1, case.output, seed + at, cache=False, **params)

    first, warm = once(lambda: ours(0))
    converged = [ours(at, seed=1000, samples=64 * warm.params["samples"]).values[0] for at in range(count)]
    seconds, results = timed(ours, range(count))
    error = relative_error([result.values[0] for result in results], converged)
    line(case.title, f"whyserve (first call {duration(first)})", duration(seconds), f"{error:.2g}", "")

    kernel = shap.KernelExplainer(case.function, case.background)
    peers = {"shap KernelExplainer": lambda at: kernel.shap_values(numbers[at], l1_reg=False, silent=True)}
    if columns <= 100:
        permutation = shap.PermutationExplainer(case.function, case.background, seed=0)
        peers["shap PermutationExplainer"] = lambda at: permutation(numbers[at : at + 1], silent=True).values[0]
    if case.title == "MLP, 30 columns":
        explainer = shapiq.TabularExplainer(
            case.function, case.background, index="SV", max_order=1, sample_size=100, random_state=0
        )
        peers["shapiq"] = lambda at: explainer.explain(numbers[at], budget=2 * columns + 2048).get_n_order_values(1)
    np.random.seed(0)
    for peer, explain in peers.items():
        explain(0)
        theirs, values = timed(explain, range(count))
        their_error = relative_error(values, converged)
        verdict = ratio(theirs / seconds, 20 if "Kernel" in peer else None)
        line(
            "", peer, duration(theirs), f"{their_error:.2g}", verdict + ", at MORE error" * (error > their_error + 1e-5)
        )
