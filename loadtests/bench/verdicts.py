"""How well a verdict predicts that explanations are right, on models whose true attributions are known.

Each model is a sum of one function a column, so a column's true share is its own term less that term's mean.
"""

from collections import Counter
from collections.abc import Callable
from itertools import combinations, product
from pathlib import Path

import numpy as np
import torch
from xgboost import XGBRegressor

import whyserve
from loadtests.bench.measure import heading, line
from whyserve.core.checks import CHECKS

RIGHT = 0.9  # the mean cosine with the truth, from which a method counts as right
PAIRS = 12
METHODS = [
    ("shap", {}),
    ("lime", {}),
    ("lime", {"samples": 50}),
    ("occlusion", {}),
    ("occlusion", {"baseline": "zero"}),
    ("integrated_gradients", {}),
    ("integrated_gradients", {"baseline": "mean"}),
    ("integrated_gradients", {"baseline": "mean", "steps": 2}),
    ("deeplift", {}),
    ("deeplift", {"baseline": "mean"}),
    ("lrp", {}),
]
DATA = {
    "normal": lambda noise: noise,
    "off centre": lambda noise: noise + 2,
    "skewed": lambda noise: np.exp(noise / 2),
    "correlated": lambda noise: (noise + np.roll(noise, 1, axis=1)) / 2**0.5,
}
SHAPES = {"linear": torch.nn.Identity, "smooth": torch.nn.Tanh, "kinked": torch.nn.ReLU, "stumps": torch.nn.Tanh}


def network(rows: np.ndarray, shape: str, random: np.random.Generator) -> torch.nn.Module:
    """Four hidden units for each column, which see no other."""
    columns = rows.shape[1]
    first, last = torch.nn.Linear(columns, 4 * columns), torch.nn.Linear(4 * columns, 1)
    weights = np.repeat(np.diag(1 / rows.std(axis=0)), 4, axis=0) * random.normal(size=(4 * columns, 1))
    bias = random.normal(size=4 * columns) - weights @ rows.mean(axis=0)
    first.load_state_dict({"weight": torch.tensor(weights), "bias": torch.tensor(bias)})
    last.load_state_dict({"weight": torch.tensor(random.normal(size=(1, 4 * columns))), "bias": torch.zeros(1)})
    return torch.nn.Sequential(first, SHAPES[shape](), last).requires_grad_(False)


def true_shares(function: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, reference: np.ndarray) -> np.ndarray:
    def term(values: np.ndarray, column: int) -> np.ndarray:
        return function(np.where(np.arange(rows.shape[1]) == column, values, reference[0]))

    return np.transpose([term(rows, at) - term(reference, at).mean() for at in range(rows.shape[1])])


def judged(repo: Path, client: whyserve.Client, seed: int, data: str, shape: str, columns: int) -> list[tuple]:
    """For some pairs of methods: the verdict, whether both are right, and whether both start from the mean row."""
    random = np.random.default_rng(seed)
    reference, rows = np.split(DATA[data](random.normal(size=(1100, columns))), [1000])
    model = module = network(reference, shape, random)

    def function(given: np.ndarray) -> np.ndarray:
        return module(torch.tensor(given, dtype=torch.float32)).numpy()[:, 0]

    if shape == "stumps":
        model = XGBRegressor(max_depth=1, n_estimators=400, n_jobs=1).fit(reference, function(reference))
    truth = true_shares(model.predict if shape == "stumps" else function, rows, reference)
    card = whyserve.add_model(repo, f"m{seed}", model, reference, task="regression")
    usable = [(name, params) for name, params in METHODS if name in card.methods]

    def is_right(name: str, params: dict) -> bool:
        values = client.explain(card.ref, rows, name, **params).values
        return (
            np.mean((values * truth).sum(axis=1) / np.linalg.norm(values, axis=1) / np.linalg.norm(truth, axis=1))
            >= RIGHT
        )

    rated = [(name, params, is_right(name, params)) for name, params in usable]
    pairs = [pair for pair in combinations(rated, 2) if pair[0][0] != pair[1][0]]
    deciding, found = [name for name, check in CHECKS.items() if check.decides], []
    for at in random.permutation(len(pairs))[:PAIRS]:
        methods = {name: params for name, params, _ in pairs[at]}
        verdict = client.robustness(card.ref, rows, methods, deciding, seed=seed).result().verdict
        alike = all(params.get("baseline") == "mean" for params in methods.values())
        found.append((verdict, all(right for *_, right in pairs[at]), alike))
    return found


def run(repo: Path) -> None:
    with whyserve.local(repo) as client:
        models = list(enumerate(product(DATA, SHAPES, (4, 8, 16, 32))))
        found = [one for seed, model in models for one in judged(repo, client, seed, *model)]
    counts = Counter(one[:2] for one in found)
    heading(
        f"Verdicts on {len(found)} pairs of methods and {len(models)} models",
        "verdict",
        "both right",
        "one or both wrong",
        "share right",
    )
    for verdict in ("robust", "inconclusive", "not_robust"):
        right, wrong = counts[verdict, True], counts[verdict, False]
        line(verdict, right, wrong, f"{right / max(right + wrong, 1):.0%}")
    right = sum(one[1] for one in found)
    line("any", right, len(found) - right, f"{right / len(found):.0%}")
    print(f"\n{found.count(('robust', False, True))} wrong pairs called robust share the mean row as baseline.")
