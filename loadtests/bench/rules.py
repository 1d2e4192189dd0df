"""Surrogates of tabular models: their fidelity beside a tree's, and the time of one row's proof and anchor."""

from pathlib import Path
from typing import Any

import numpy as np

import whyserve
from loadtests.bench import cases
from loadtests.bench.measure import duration, heading, line, once, timed
from whyserve.demo import loans

SEEDS = 0, 1, 2


def _models(repo: Path) -> dict[str, tuple[str, Any]]:
    """Each with rows that neither it nor its rules have seen."""
    seen = loans.make_applications()
    found = {
        name: (whyserve.add_model(repo, name, model, seen, loans.LABELS).ref, loans.make_applications(5000, seed=1))
        for name, model in loans.train_models(seen, loans.is_approved(seen)).items()
    }
    if cases.has_census():
        case = cases.census_pipeline(trees=True)
        found["XGBoost 300 × 6, Census"] = case.add(repo), case.inputs[:5000]
    return found


def run(repo: Path) -> None:
    models = _models(repo)
    with whyserve.local(repo) as client:
        heading("15 rules", "model", "seed", "time", "fidelity", "a tree's", "on new rows", "stability", "one proof")
        for title, (model, rows) in models.items():
            for seed in SEEDS:
                seconds, rules = once(lambda model=model, seed=seed: client.learn_rules(model, seed=seed).result())
                fresh = np.mean([one.agrees for one in client.explain_rules(model, rows)])
                singles = [[row] for row in rows[:300].to_dict("records")]
                proof, _ = timed(lambda row, model=model: client.explain_rules(model, row), singles)
                figures = (f"{one:.3f}" for one in (rules.fidelity, rules.tree_fidelity, fresh, rules.stability))
                line(title, seed, duration(seconds), *figures, duration(proof))
        print()
        for title, (model, _) in models.items():
            print(f"{title}: {client.rules(model).rules[0].text}")
        heading("Anchors", "model", "one row", "converged", "conditions", "precision", "coverage")
        for title, (model, rows) in models.items():
            singles = [[row] for row in rows[:41].to_dict("records")]
            client.explain(model, singles.pop(), "anchors")
            seconds, found = timed(lambda row, model=model: client.explain(model, row, "anchors"), singles)
            anchors = [one.anchors[0] for one in found]
            figures = np.mean([(len(one.conditions), one.precision, one.coverage) for one in anchors], axis=0)
            converged = np.mean([one.converged for one in found])
            line(title, duration(seconds), f"{converged:.0%}", *(f"{one:.3g}" for one in figures))
