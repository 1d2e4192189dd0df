"""The models that the load scenarios name, and inputs for them. They are made once, in build/load."""

import shutil
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from PIL import Image

import whyserve
from whyserve.client.load.scenario import read_scenario

FOLDER = Path(__file__).parents[1] / "build/load"
SCENARIOS = Path(__file__).parent / "scenarios"
_REVIEWS = [
    f"The {thing} was {verdict}, and I {after}."
    for thing in ("plot", "acting", "ending", "music")
    for verdict in ("superb", "dull", "better than I had feared")
    for after in ("would watch it again", "left before the credits")
]


def _make(folder: Path) -> None:
    from skimage import data

    from loadtests.bench import cases
    from loadtests.bench.network_cases import TEXT_MODEL
    from whyserve.demo import loans

    repo, applications = folder / "models", loans.make_applications()
    for name, model in loans.train_models(applications, loans.is_approved(applications)).items():
        whyserve.add_model(repo, name, model, applications, loans.LABELS, settings=loans.SETTINGS)
    loans.make_applications(200, seed=1).to_csv(folder / "applications.csv", index=False)
    with whyserve.local(repo) as client:
        client.learn_rules("loans-trees").result()

    (wide := cases.mlp(30)).add(repo, "wide")
    pd.DataFrame(wide.inputs[:200]).to_csv(folder / "wide.csv", index=False, header=False)

    whyserve.add_model(repo, "resnet", "timm:timm/resnet18.a1_in1k")
    (folder / "photos").mkdir()
    for photo in (data.chelsea, data.coffee, data.rocket, data.astronaut):
        Image.fromarray(photo()).resize((640, 480)).save(folder / f"photos/{photo.__name__}.jpg")

    whyserve.add_model(repo, "sentiment", f"hf:{TEXT_MODEL}")
    (folder / "reviews.txt").write_text("\n".join(_REVIEWS))


@cache
def repository() -> Path:
    """The image and text models come from the Hugging Face hub."""
    if not (done := FOLDER / "complete").exists():
        shutil.rmtree(FOLDER, ignore_errors=True)
        with warnings.catch_warnings(action="ignore"):
            _make(FOLDER)
        done.touch()
    return FOLDER / "models"


def copy_repository(folder: Path, *names: str) -> Path:
    """Some of the models, for a run that changes them or fills their store."""
    for name in names:
        shutil.copytree(repository() / name, folder / name)
    return folder


def mixed_workloads() -> list[dict[str, Any]]:
    return [workload.model_dump() for workload in read_scenario(SCENARIOS / "mixed.toml", {}).workload]
