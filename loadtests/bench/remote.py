"""The rows that a KServe server is sent for one explanation, by whyserve and by shap at no larger error."""

from pathlib import Path

import numpy as np
import shap

import whyserve
from loadtests.bench import cases
from loadtests.bench.measure import duration, heading, line, once, ratio, relative_error
from loadtests.kserve_server import KServe

_ROWS = 5
_SAMPLES = 60, 90, 120, 180, 240, 300, 360, 420, 480, 540, 720, 1080


def run(repo: Path) -> None:
    from sklearn.neural_network import MLPClassifier

    chosen = []
    for columns in (20, 30, 100):
        x, y = cases.synthetic(columns)
        model = MLPClassifier((64, 64), max_iter=40, random_state=0).fit(x[:2000], y[:2000])
        chosen.append((f"MLP, {columns} columns", model, x[:2000], x[-_ROWS:], None))
    if cases.has_census():
        case = cases.census_pipeline(trees=False, output="probability")
        chosen.append((case.title, case.model, case.data, case.inputs[:_ROWS], case))
    titles = "case", "shap's rows", "its error", "our rows", "our error", "fewer by", "at the defaults", "time at those"
    heading("A model behind KServe, one row", *titles)
    (folder := repo / ".kserve").mkdir()
    with KServe(folder, {f"m{at}": {"model": one[1]} for at, one in enumerate(chosen)}) as server:
        for at, one in enumerate(chosen):
            compare(server, f"m{at}", repo, *one)


def compare(server: KServe, name: str, repo: Path, title: str, model, data, rows, coded: cases.Case | None) -> None:
    whyserve.add_model(repo, name, server.url(name), data)
    whyserve.add_model(repo, f"{name}-local", model, data)
    client, counted = whyserve.local(repo), []

    def ours(model: str, **params: int) -> np.ndarray:
        return client.explain(model, rows, "shap", 1, "probability", cache=False, **params).values

    def sent(**params: int) -> tuple[float, float, float]:
        server.batches()
        seconds, values = once(lambda: ours(name, **params))
        return sum(server.batches()[name]) / _ROWS, relative_error(values, converged), seconds / _ROWS

    def function(numbers: np.ndarray) -> np.ndarray:
        counted.append(len(numbers))
        return 1 / (1 + np.exp(-coded.function(numbers))) if coded else model.predict_proba(numbers)[:, 1]

    converged = ours(f"{name}-local", seed=1000, samples=32_768)
    np.random.seed(0)
    kernel = shap.KernelExplainer(function, coded.background if coded else shap.sample(data, 100))
    counted.clear()
    values = kernel.shap_values(coded.to_numbers(rows) if coded else rows, l1_reg=False, silent=True)
    theirs, their_error = sum(counted) / _ROWS, relative_error(values, converged)
    enough = next(
        (n for n in _SAMPLES if relative_error(ours(f"{name}-local", samples=n), converged) <= their_error), 2160
    )
    (count, error, _), (usual, usual_error, seconds) = sent(samples=enough), sent()
    cells = f"{theirs:,.0f}", f"{their_error:.2g}", f"{count:,.0f}", f"{error:.2g}", ratio(theirs / count, 5)
    line(title, *cells, f"{usual:,.0f} rows, error {usual_error:.2g}", duration(seconds))
