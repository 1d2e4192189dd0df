"""Opens a user's model, live or from a file, with the importer for its library."""

import os
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from whyserve.core.errors import InvalidArgument, WhyserveError, cannot_read
from whyserve.models.importers import mlflow_folders, remote_models
from whyserve.models.importers.media_examples import holds_images, holds_texts
from whyserve.models.importers.trace import Source, unsupported
from whyserve.models.remote.settings import RemoteSettings

HUB_PREFIXES = ("timm:", "hf:")
# By the package that defines a base class; each module has a `source(model)`.
_IMPORTERS = {
    "catboost": "catboost_models",
    "sklearn": "sklearn_models",
    "xgboost": "xgboost_models",
    "lightgbm": "lightgbm_models",
    "torch": "torch_models",
    "onnx": "onnx_models",
}


def packages_of(model: object) -> set[str]:
    return {kind.__module__.partition(".")[0].removesuffix("_ml_pb2") for kind in type(model).__mro__}


def read(model: Any, remote: Mapping[str, Any] | None = None) -> Any:
    """A file's model, or a URL's settings. A live model, and a name on the hub, stay as they are."""
    if isinstance(model, str) and "://" in model:
        return remote_models.with_metadata(RemoteSettings.parse(model, remote or {}))
    if remote:
        raise InvalidArgument("INVALID_SETTING", "remote: it is for a model that is given by its URL", "remote")
    on_hub = isinstance(model, str) and model.startswith(HUB_PREFIXES)
    return _read(Path(model)) if isinstance(model, str | os.PathLike) and not on_hub else model


def takes_media(model: Any, data: Any, preprocessing: Any) -> bool:
    """Whether it is a model of images or texts."""
    if isinstance(model, RemoteSettings):
        said = preprocessing is not None or model.layout in ("files", "strings", "tensors")
        lines = isinstance(data, os.PathLike | str) and Path(data).suffix.lower() == ".txt"
        return said or lines or holds_images(data) or (holds_texts(data) and len(model.slots) < 2)
    packages = packages_of(model)
    importer = next((_IMPORTERS[package] for package in ("torch", "onnx") if package in packages), None)
    if importer is None and not isinstance(model, str):
        if preprocessing is not None:
            raise unsupported("`preprocessing` is for torch and ONNX models of images or text", "leave it out")
        return False
    if importer is None or preprocessing is not None or packages & {"timm", "transformers"} or holds_images(data):
        return True
    axes = import_module(f"{__package__}.{importer}").input_axes(model)
    return len(axes) == 4 or holds_texts(data) or (data is None and "torchvision" in packages)


def open_source(model: Any) -> Source:
    if isinstance(model, RemoteSettings):
        return remote_models.source(model)
    for package, importer in _IMPORTERS.items():
        if package in packages_of(model):
            return import_module(f"{__package__}.{importer}").source(model)
    advice = "whyserve takes scikit-learn, XGBoost, LightGBM, CatBoost, ONNX and torch models"
    if isinstance(model, dict):
        advice = "if it is a state dict, load it into its module and save the whole module"
    raise unsupported(f"a {type(model).__name__} is no model that can be stored", advice)


def _read(path: Path) -> Any:
    if path.is_dir() or path.name == mlflow_folders.DESCRIPTION:
        return mlflow_folders.read(path, _read)
    try:
        with path.open("rb") as file:
            start = file.read(16).removeprefix(b"\xef\xbb\xbf").lstrip()
    except OSError as error:
        raise cannot_read(path, error, "model") from None
    try:
        if path.suffix.lower() == ".onnx":
            return import_module("onnx").load(path)
        if start.startswith(b"CBM1"):
            return import_module("catboost").CatBoost().load_model(os.fspath(path))
        if path.suffix.lower() == ".skops":
            skops = import_module("skops.io")
            return skops.load(path, skops.get_untrusted_types(file=path))  # as far as a pickle is trusted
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
        kinds = "a pickle or joblib file, an XGBoost, LightGBM, CatBoost or ONNX model, or a saved torch module"
        message = f"{path} is not {kinds} ({type(error).__name__}: {str(error).partition(chr(10))[0][:200]})"
        raise InvalidArgument("UNREADABLE_FILE", message, "model") from error
