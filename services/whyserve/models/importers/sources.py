"""Opens a user's model, live or from a file, with the importer for its library."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

from whyserve.core.errors import InvalidArgument, WhyserveError, cannot_read
from whyserve.models.importers.trace import Source, unsupported

# By the package that defines a base class; each module has a `source(model)`.
_IMPORTERS = {
    "sklearn": "sklearn_models",
    "xgboost": "xgboost_models",
    "lightgbm": "lightgbm_models",
    "torch": "torch_models",
    "onnx": "onnx_models",
}


def packages_of(model: object) -> set[str]:
    return {kind.__module__.partition(".")[0].removesuffix("_ml_pb2") for kind in type(model).__mro__}


def open_source(model: Any) -> Source:
    if isinstance(model, str | os.PathLike):
        model = _read(Path(model))
    for package, importer in _IMPORTERS.items():
        if package in packages_of(model):
            return import_module(f"{__package__}.{importer}").source(model)
    advice = "whyserve takes scikit-learn, XGBoost, LightGBM, ONNX and torch models"
    if isinstance(model, dict):
        advice = "if it is a state dict, load it into its module and save the whole module"
    raise unsupported(f"a {type(model).__name__} is no model that can be stored", advice)


def _read(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            start = file.read(16).removeprefix(b"\xef\xbb\xbf").lstrip()
    except OSError as error:
        raise cannot_read(path, error, "model") from None
    try:
        if path.suffix.lower() == ".onnx":
            return import_module("onnx").load(path)
        if start.startswith(b"{"):
            return import_module("xgboost").Booster(
                model_file=bytearray(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
            )
        if start.startswith(b"tree"):
            return import_module("lightgbm").Booster(model_str=path.read_text("utf-8-sig"))
        if start.startswith(b"PK"):
            return import_module(f"{__package__}.torch_models").read(path)
        return import_module("joblib").load(path)
    except WhyserveError:
        raise
    except (ImportError, AttributeError) as error:
        message = f"{path} needs code that is not here ({error}); put it on PYTHONPATH, or call whyserve.add_model"
        raise InvalidArgument("UNREADABLE_FILE", message, "model") from error
    except Exception as error:  # each library has errors of its own
        kinds = "a pickle or joblib file, an XGBoost or LightGBM model, an .onnx file or a saved torch module"
        message = f"{path} is not {kinds} ({type(error).__name__}: {str(error).partition(chr(10))[0][:200]})"
        raise InvalidArgument("UNREADABLE_FILE", message, "model") from error
