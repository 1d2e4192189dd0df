"""Exact tree SHAP, beside shap and Woodelf."""

from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import psutil
import shap
from sklearn.ensemble import RandomForestClassifier
from woodelf import WoodelfExplainer

import whyserve
from loadtests.bench import cases
from loadtests.bench.measure import duration, heading, line, once, ratio, relative_error, timed
from whyserve.core.work import THREADS

ONE, THOUSAND, WOODELF, PATH = (1, "shap", 10), (1000, "shap", 100), (20_000, "Woodelf", 4), (1000, "shap, by path", 10)


def run(repo: Path) -> None:
    heading(
        "Tree SHAP, 100 background rows", "case", "rows", "whyserve", "peer", "its time", "difference", "whyserve is"
    )
    for columns in (30, 10, 100, 1000):
        x, y = cases.synthetic(columns, 25_000 if columns < 1000 else 6000)
        runs = [ONE, THOUSAND, *([WOODELF] if columns < 1000 else []), PATH]
        compare(
            f"XGBoost 300 × 6, {columns:,} columns",
            cases.boosted().fit(x[:5000], y[:5000]),
            x[:5000],
            x[5000:],
            runs,
            repo,
        )
    if not cases.has_census():
        return
    frame, y = cases.census()
    x = frame.apply(lambda cells: cells if cells.dtype.kind in "if" else pd.factorize(cells)[0]).to_numpy(float)
    for title, model, runs in (
        ("XGBoost 300 × 6", cases.boosted(), [ONE, THOUSAND, WOODELF, PATH]),
        ("LightGBM 300 × 31 leaves", lightgbm.LGBMClassifier(n_estimators=300, verbose=-1), [ONE, THOUSAND, PATH]),
        (
            "random forest 100, full depth",
            RandomForestClassifier(n_jobs=THREADS, random_state=0),
            [(1, "shap", None), (100, "shap", None), (100, "shap, by path", None)],
        ),
    ):
        compare(f"{title}, Census", model.fit(x[:10_000], y[:10_000]), x[:10_000], x[10_000:], runs, repo)


def compare(title: str, model: Any, data: np.ndarray, inputs: np.ndarray, runs: list[Any], repo: Path) -> None:
    # Rounded, so that shap's float32 inputs fall on the same side of each threshold.
    data, inputs = data.astype(np.float32).astype(float), inputs.astype(np.float32).astype(float)
    name, client = whyserve.add_model(repo, "trees", model, data, background=data[:100]).ref, whyserve.local(repo)
    before = psutil.Process().memory_info().rss
    first, _ = once(lambda: client.explain(name, inputs[:1], cache=False))
    title += f" (first call {duration(first)}, {max(psutil.Process().memory_info().rss - before, 0) / 2**20:.0f} MB)"
    against, by_path = (
        shap.TreeExplainer(model, data[:100], feature_perturbation="interventional"),
        shap.TreeExplainer(model),
    )
    peers = {
        "shap": lambda rows: against.shap_values(rows, check_additivity=False),
        "shap, by path": lambda rows: by_path.shap_values(rows, check_additivity=False),
        "Woodelf": lambda rows: WoodelfExplainer(model, named(data[:100])).shap_values(named(rows), verbose=False),
    }
    for count, peer, target in runs:
        perturbation = "path" if "path" in peer else "interventional"

        def ours(rows: np.ndarray, perturbation: str = perturbation) -> np.ndarray:
            return client.explain(name, rows, "shap", 1, cache=False, perturbation=perturbation).values

        batches = [inputs[at : at + 1] for at in range(50)] if count == 1 else [inputs[:count]]
        ours(inputs[:2]), peers[peer](inputs[:2])
        seconds, values = timed(ours, batches * (1 if count == 1 else 5))
        theirs, expected = timed(peers[peer], batches)
        expected = np.vstack(expected)
        difference = relative_error(
            np.vstack(values[: len(batches)]), expected[..., 1] if expected.ndim == 3 else expected
        )
        line(
            title,
            f"{count:,}",
            duration(seconds),
            peer,
            duration(theirs),
            f"{difference:.0e}",
            ratio(theirs / seconds, target),
        )
        title = ""


def named(rows: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=[f"f{at}" for at in range(rows.shape[1])])
