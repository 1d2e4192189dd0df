"""The engines' version."""

import hashlib
import inspect
import sys
from functools import cache
from importlib import metadata
from pathlib import Path

from whyserve.core.methods import ADDED

_ENGINE_PACKAGES = ("core", "models", "inference", "attribution", "concepts", "robustness", "dialogue")
_ENGINE_LIBRARIES = ("numpy", "onnxruntime", "shap", "lime", "torch", "captum", "scikit-image")


def _version(package: str) -> str:
    """A bare host that only runs the engines may lack a peer, or whyserve's own installation."""
    version = next((found.version for found in metadata.distributions(name=package)), "0")
    return version.partition("+")[0]  # a cluster's CPU and CUDA builds are one engine


@cache
def engine_version() -> str:
    """Made from the code itself, so that no release can forget to retire cached answers."""
    digest = hashlib.sha256(" ".join(map(_version, _ENGINE_LIBRARIES)).encode())
    for package in _ENGINE_PACKAGES:
        for file in sorted((Path(__file__).parents[1] / package).rglob("*.py")):
            digest.update(file.read_bytes())
    for method in ADDED:
        digest.update(inspect.getsource(sys.modules[method.engine]).encode())
    return f"{_version('whyserve')}+{digest.hexdigest()[:12]}"
