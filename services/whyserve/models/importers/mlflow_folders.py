"""A folder that MLflow saved a model in. It is read without MLflow."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from whyserve.core.errors import InvalidArgument, listing
from whyserve.models.importers.trace import unsupported

DESCRIPTION = "MLmodel"
_FILES = {
    "sklearn": "pickled_model",
    **dict.fromkeys(("xgboost", "lightgbm", "catboost", "onnx"), "data"),
    "pytorch": "model_data",
}


def _described(path: Path) -> tuple[Path, dict[str, Any]]:
    file = path / DESCRIPTION if path.is_dir() else path
    try:
        fields = yaml.safe_load(file.read_bytes())
        return file.parent, fields | {"flavors": dict(fields["flavors"])}
    except OSError:
        message = (
            f"{path} is a folder without MLflow's {DESCRIPTION} file; for a network write hf:{path} or timm:{path}"
        )
    except yaml.YAMLError, LookupError, TypeError, ValueError:
        message = f"{file} is not as MLflow writes it"
    raise InvalidArgument("UNREADABLE_FILE", message, "model")


def read(path: Path, read_file: Callable[[Path], Any]) -> Any:
    folder, fields = _described(path)
    for flavor, key in _FILES.items():
        if name := (fields["flavors"].get(flavor) or {}).get(key):
            file = folder / name
            return read_file(next(file.glob("model.*"), file / "model") if file.is_dir() else file)
    advice = f"save it with one of {', '.join(_FILES)}, or serve it and add its URL"
    raise unsupported(f"the MLflow model has only the flavors {listing(fields['flavors'])}, which are code", advice)


def signature_of(model: Any) -> list[str] | None:
    """The names of its columns, if it is such a folder and lists them."""
    if not isinstance(model, str | os.PathLike):
        return None
    if Path(model).name != DESCRIPTION and not Path(model, DESCRIPTION).is_file():
        return None
    inputs = json.loads((_described(Path(model))[1].get("signature") or {}).get("inputs") or "[]")
    names = [one.get("name") for one in inputs if one.get("type") != "tensor"]
    return names if names and all(isinstance(name, str) for name in names) else None
