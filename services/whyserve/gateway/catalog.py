"""The catalogue's calls, which need nothing but the repository."""

from collections.abc import Callable
from typing import Any

from whyserve.core.methods import METHODS, switched_off
from whyserve.models.repository import Repository
from whyserve.v1 import catalog_pb2 as pb


def list_models(repository: Repository, request: pb.ListModelsRequest) -> pb.ListModelsResponse:
    entries = [
        pb.ModelEntry(name=name, versions=repository.versions(name), promoted=repository.history(name)[-1])
        for name in repository.names()
    ]
    return pb.ListModelsResponse(models=entries)


def get_model(repository: Repository, request: pb.GetModelRequest) -> pb.GetModelResponse:
    return pb.GetModelResponse(card=repository.open(request.model).card.message)


def list_methods(repository: Repository, request: pb.ListMethodsRequest) -> pb.ListMethodsResponse:
    methods = [
        pb.Method(name=method.name, summary=method.summary, params_schema=method.params.model_json_schema())
        for method in METHODS.values()
        if method.name not in switched_off()
    ]
    return pb.ListMethodsResponse(methods=methods)


CALLS: dict[str, Callable[[Repository, Any], Any]] = {
    "ListModels": list_models,
    "GetModel": get_model,
    "ListMethods": list_methods,
}
