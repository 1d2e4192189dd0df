"""Every feature once, as a Python call and as a command, for the suite that times them through each interface."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from skimage import data as photos

import whyserve
from loadtests.bench import cases, network_cases, puzzles
from loadtests.bench.networks import REVIEW
from whyserve.core.methods import METHODS
from whyserve.demo import teapots
from whyserve.demo.scenes import LABELS, make_scenes

BATCH_ROWS = 2000
_OWN = "anchors", "ciu", "lrp"  # no upstream library stands behind `engine="reference"` for these
_QUICK_ON_PICTURES = "saliency", "guided_backprop", "deeplift", "gradcam", "lrp"


@dataclass(frozen=True)
class Feature:
    title: str
    call: Callable[[Any, Any], Any]
    """Takes a client and the inputs."""
    command: Callable[[Any], list[Any]]
    inputs: Any = None
    many: Any = None
    """Ten times the inputs."""
    peer: Callable[[Any, Any], Any] | None = None
    batch: list[Any] | None = None


def _method(model: str, method: str, inputs: Any, many: Any, data: Path | None, peer: bool, **params: Any) -> Feature:
    options = ["--method", method, *(word for name, value in params.items() for word in (f"--{name}", value))]

    def by(engine: str) -> Callable[[Any, Any], Any]:
        return lambda client, given: client.explain(model, given, method, cache=False, engine=engine, **params)

    def command(given: Any) -> list[Any]:
        return ["explain", model, *(given if isinstance(given, list) else [given]), "--no-cache", *options]

    batch = data and ["batch", model, data, *options]
    return Feature(method, by("tuned"), command, inputs, many, by("reference") if peer else None, batch)


def _asking(title: str, model: str, name: str, words: str, *inputs: Any, options: str = "", **keywords: Any) -> Feature:
    """The client's method `name`, and the command `words`. A job is waited for."""

    def call(client: Any, given: Any) -> Any:
        answer = getattr(client, name)(model, *[given] * (given is not None), **keywords)
        return answer.result() if isinstance(answer, whyserve.Job) else answer

    def command(given: Any) -> list[Any]:
        return [*words.split(), model, *[given] * (given is not None), *options.split()]

    return Feature(title, call, command, *inputs)


def _dialogue(model: str, one: Path) -> Feature:
    def call(client: Any, given: Path) -> Any:
        return client.dialogue(model, given).ask("why?")

    return Feature("a new dialogue, and “why?”", call, lambda given: ["ask", model, given, "why?"], one)


def of_tables(repo: Path, folder: Path) -> Iterator[Feature]:
    case, labels = cases.census_pipeline(trees=False), cases.census()[1]
    whyserve.add_model(repo, "table", case.model, case.data.assign(y=labels[: len(case.data)]), label_column="y")
    whyserve.add_model(repo, "trees", cases.census_pipeline(trees=True).model, case.data)
    for count in (1, 10, 100, BATCH_ROWS):
        case.inputs[:count].to_csv(folder / f"{count}.csv", index=False)
    one, ten, hundred, data = (folder / f"{count}.csv" for count in (1, 10, 100, BATCH_ROWS))
    trees = _method("trees", "shap", one, ten, data, True)
    yield replace(trees, title="shap, of 300 trees")
    for method in whyserve.local(repo).model("table").methods:
        peer = method not in (*_OWN, "occlusion")
        yield _method("table", method, one, ten, None if method == "anchors" else data, peer)
    yield _asking("predict", "table", "predict", "predict", one, ten)
    uncached = {"options": "--no-cache", "cache": False}
    yield _asking(
        "verify", "table", "explain", "explain", one, ten, options="--no-cache --verify", cache=False, verify=True
    )
    yield _asking("summary", "trees", "summarize", "summary", ten, hundred, **uncached)
    yield _asking("counterfactuals", "table", "counterfactuals", "counterfactuals", one, ten, **uncached)
    yield _asking("similar cases", "table", "cases", "cases", one, ten)
    yield _asking("job: rules", "table", "learn_rules", "rules learn")
    yield _asking("proof", "table", "explain_rules", "rules explain", one, ten)
    yield _dialogue("table", one)
    yield _asking("job: robustness, 100 rows", "trees", "robustness", "robustness", hundred)
    yield _asking("job: clusters, 100 rows", "trees", "find_clusters", "concepts clusters", hundred)
    yield _asking("job: audit", "trees", "audit", "audit", options="--protected sex", protected=["sex"])
    yield _asking("job: training with rules", "table", "inject_knowledge", "feedback inject")
    whyserve.local(repo).give_feedback("table", ignore="sex")
    yield _asking("job: feedback", "table", "apply_feedback", "feedback apply")
    puzzle = puzzles.trains("two clauses", 400)
    for name, text in (("bk", puzzle.facts), ("exs", puzzle.examples), ("bias", puzzle.bias)):
        (folder / f"{name}.pl").write_text(text)
    yield Feature(
        "job: a program from 400 trains",
        lambda client, _: client.learn_program(puzzle.facts, puzzle.examples, puzzle.bias).result(),
        lambda _: ["rules", "program", folder],
    )


def of_pictures(repo: Path, folder: Path) -> Iterator[Feature]:
    whyserve.add_model(repo, "resnet", "timm:timm/resnet18.a1_in1k")
    (ten := folder / "photos").mkdir()
    for at in range(10):
        Image.fromarray(np.roll(photos.chelsea(), 20 * at, axis=1)).save(ten / f"{at}.jpg")
    one = ten / "0.jpg"
    for method in whyserve.local(repo).model("resnet").methods:
        many = ten if method in _QUICK_ON_PICTURES else None
        fewer = {"samples": 200} if method in ("lime", "shap") else {}
        yield _method("resnet", method, one, many, many, method not in _OWN, **fewer)
    yield _asking("predict", "resnet", "predict", "predict", one, ten)
    uncached = {"options": "--no-cache", "cache": False}
    yield _asking("concepts", "resnet", "explain_concepts", "concepts explain", one, ten, **uncached)

    scenes = make_scenes(60)
    scenes.save(folder / "scenes")
    scenes.save_examples(folder / "spouts", "spout", 10)
    whyserve.add_model(repo, "teapots", teapots.trained(), folder / "scenes", LABELS)
    yield _asking("job: discovery, 60 teapots", "teapots", "discover_concepts", "concepts discover")
    yield _asking("job: ablation", "teapots", "ablate_concepts", "concepts ablate", options="--draws 4", draws=4)
    examples, masks = folder / "spouts/pictures", folder / "spouts/masks"
    yield Feature(
        "job: teaching, 10 masks",
        lambda client, _: client.teach_concept("teapots", "spout", examples, masks).result(),
        lambda _: ["concepts", "teach", "teapots", "spout", examples, "--masks", masks],
    )


def of_texts(repo: Path, folder: Path) -> Iterator[Feature]:
    whyserve.add_model(repo, "sentiment", f"hf:{network_cases.TEXT_MODEL}")
    for method in whyserve.local(repo).model("sentiment").methods:
        many = [REVIEW * 10] if method in ("saliency", "deeplift") else None
        fewer = {"samples": 100} if method in ("lime", "shap") else {}
        peer = method == "lime" or method == "shap" or (METHODS[method].needs_gradients and method != "deeplift")
        yield _method("sentiment", method, [REVIEW], many, None, peer, **fewer)
