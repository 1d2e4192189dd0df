"""Max-sensitivity beside Quantus, whole reports, the cost of `verify`, and online calls beside a job."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import quantus
import shap
import torch

import whyserve
from loadtests.bench import cases, network_cases
from loadtests.bench.measure import duration, heading, line, once, ratio, timed
from whyserve.robustness.spaces.images import Images
from whyserve.robustness.spaces.tables import Tables
from whyserve.serving.background import running_server

NOISY = 50
RADIUS = 0.2
STEADY = {"shap": {}, "integrated_gradients": {"baseline": "mean"}}


def against_quantus(
    title: str, ask: Callable[..., Any], inputs: np.ndarray, model: Any, targets: Any, explain: Any, target: float
) -> None:
    """Quantus is handed whyserve's noise, which spares it drawing its own and lets the values be compared."""
    space, drawn = Images if inputs.ndim == 4 else Tables, {}
    jittered = space.jittered

    def recording(self: Any, row: np.ndarray, *arguments: Any) -> np.ndarray:
        drawn[row.tobytes()] = rows = jittered(self, row, *arguments)
        return rows

    settings = {"checks": ["max_sensitivity"], "perturbations": NOISY, "radius": RADIUS, "min_samples": len(inputs)}
    with patch.object(space, "jittered", recording):
        ask(inputs, **settings).result()
    ours, (report, *_) = timed(lambda _: ask(inputs, **settings).result(), range(3))
    noisy = np.array([drawn[row.tobytes()] for row in inputs]).swapaxes(0, 1)

    def peer(count: int) -> np.ndarray:
        turns = iter(noisy)
        metric = quantus.MaxSensitivity(
            nr_samples=count, perturb_func=lambda arr, **_: next(turns).reshape(arr.shape), disable_warnings=True
        )
        return np.array(metric(model=model, x_batch=inputs, y_batch=targets, explain_func=explain, device="cpu"))

    peer(1)
    theirs, (expected, *_) = timed(peer, [NOISY] * (3 if inputs.ndim == 4 else 1))
    found = report.checks[0]
    difference = np.abs(found.scores / expected[found.input_indices] - 1).max()
    values = f"{np.median(expected):.4f}", f"{found.value:.4f}", f"{difference:.1g}"
    line(title, f"{len(inputs)} × {NOISY}", duration(theirs), duration(ours), *values, ratio(theirs / ours, target))


def max_sensitivity(repo: Path, client: whyserve.Client) -> None:
    heading(
        "Max-sensitivity", "case", "samples", "Quantus", "whyserve", "its value", "ours", "largest difference", "ratio"
    )
    module, pictures = network_cases.resnet(18).module.requires_grad_(False), network_cases.pictures().numpy()
    whyserve.add_model(repo, "resnet", module, pictures)
    targets = module(torch.from_numpy(pictures[:2])).argmax(dim=1).numpy()

    def saliency(**given: Any) -> np.ndarray:
        return quantus.explain(**given | {"method": "Saliency"})

    def ask(name: str, method: str) -> Callable[..., Any]:
        return lambda inputs, **settings: client.robustness(name, inputs, [method], **settings)

    against_quantus("saliency, ResNet-18", ask("resnet", "saliency"), pictures[:2], module, targets, saliency, 1.5)
    network = cases.mlp(30)
    x, y = cases.synthetic(30)
    trees = cases.Case("XGBoost 300 × 6, 30 columns", cases.boosted().fit(x[:5000], y[:5000]), x[:5000], x[5000:], None)
    kernel = shap.KernelExplainer(network.function, network.background)
    peers = [
        (network, 5, lambda rows: kernel.shap_values(rows, l1_reg=False, silent=True)),
        (trees, 20, shap.TreeExplainer(trees.model, trees.background).shap_values),
    ]
    for case, count, values in peers:

        def explain(inputs: np.ndarray, values: Any = values, **_: Any) -> np.ndarray:
            return np.asarray(values(inputs.reshape(len(inputs), -1))).reshape(inputs.shape)

        # Quantus takes only a network, which it leaves to `explain`.
        given = case.inputs[:count], torch.nn.Identity().eval(), np.ones(count, int), explain
        against_quantus(f"SHAP, {case.title}", ask(case.add(repo), "shap"), *given, 20)


def reports(repo: Path, client: whyserve.Client) -> None:
    heading("A report with all checks", "case", "methods", "first", "again", "explanations", "verdict")
    asked = [(case.title, case.add(repo), case.inputs[:100], None) for case in cases.for_sampling("raw")]
    asked.insert(1, (*asked[0][:3], STEADY))
    asked.append(("ResNet-18, 3 photos", "resnet", network_cases.pictures().numpy(), None))
    for title, name, inputs, methods in asked:
        (first, _), (again, report) = (
            once(lambda a=(name, inputs, methods): client.robustness(*a).result()) for _ in range(2)
        )
        line(
            title,
            ", ".join(report.methods),
            duration(first),
            duration(again),
            f"{report.explanations:,}",
            report.verdict,
        )


def verify(repo: Path, client: whyserve.Client) -> None:
    heading("The cost of verify", "case", "method", "plain", "verified", "plain calls")
    whyserve.add_model(repo, "text", f"hf:{network_cases.TEXT_MODEL}")
    texts = [
        "A dull, lifeless film that never finds its feet.",
        "Sharp writing and a wonderful cast make it a joy.",
    ] * 3
    asked = [
        ("ResNet-18", "resnet", np.tile(network_cases.pictures().numpy(), (3, 1, 1, 1)), ["gradcam", "saliency", "lrp"])
    ]
    asked.append(("DistilBERT", "text", texts, ["saliency", "occlusion"]))
    network = cases.mlp(30)
    asked.append((network.title, network.add(repo), network.inputs[:50], ["shap", "lime", "occlusion", "saliency"]))
    for case in [cases.census_pipeline(trees=True)] if cases.has_census() else []:
        asked.append((case.title, case.add(repo), case.inputs[:50], ["shap"]))
    for title, name, inputs, methods in asked:
        for method in methods:
            seconds = []
            for check in (False, True):

                def explain(at: int, a: Any = (name, inputs, method, check)) -> None:
                    client.explain(a[0], a[1][at : at + 1], a[2], cache=False, verify=a[3])

                explain(0)
                seconds.append(timed(explain, range(len(inputs)))[0])
            calls = seconds[1] / seconds[0]
            line(title, method, *map(duration, seconds), f"{calls:.1f}" + " (MISSES 20)" * (calls > 20))


def served(repo: Path) -> None:
    case = cases.mlp(30)
    name = case.add(repo)
    heading(f"Through the gateway, {case.title}", "what", "median", "99th percentile")
    with running_server(repo) as server, whyserve.connect(server.grpc) as client:

        def calls(title: str, **options: Any) -> None:
            seconds = [
                once(lambda at=at: client.explain(name, case.inputs[at : at + 1], "shap", cache=False, **options))[0]
                for at in range(520)
            ]
            line(title, *map(duration, np.percentile(seconds[20:], [50, 99])))

        calls("SHAP of one row")
        calls("the same with `verify`", verify=True)
        for title in ("the server's first report on 100 rows", "the next"):
            line(title, duration(once(lambda: client.robustness(name, case.inputs[:100]).result())[0]), "")
        job = client.robustness(name, case.inputs, min_samples=20_000)
        while " of " not in job.stage:
            pass
        calls("SHAP of one row beside a job that fills both cores")
        assert job.cancel().state == "cancelled"


def run(repo: Path) -> None:
    served(repo / "served")
    with whyserve.local(repo) as client:
        for part in (max_sensitivity, reports, verify):
            part(repo, client)
