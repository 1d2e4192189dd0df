"""The Open Inference Protocol over gRPC."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

import grpc

from whyserve.core import limits
from whyserve.core import open_inference as wire
from whyserve.core.errors import NotFound, Unavailable
from whyserve.core.json_text import malformed
from whyserve.gateway.compatible import answers, open_inference
from whyserve.gateway.door import Door
from whyserve.gateway.handlers import unary
from whyserve.gateway.visits import Visit
from whyserve.internal.v1 import open_inference_pb2 as pb

_SERVICE = "inference.GRPCInferenceService"


def _model(named: pb.ModelName | pb.InferRequest) -> str:
    return f"{named.name}:{named.version}" if named.version else named.name


def _tensors(request: pb.InferRequest) -> wire.Tensors:
    limits.require_at_most(len(request.inputs), limits.SENT_COLUMNS, "tensors", "send only the model's columns")
    raw, tensors = list(request.raw_contents), dict[str, Any]()
    if len(raw) not in (0, len(request.inputs)):
        raise malformed("raw_input_contents", f"give one for each of the {len(request.inputs)} inputs; got {len(raw)}")
    for at, one in enumerate(request.inputs):
        data: Any = raw[at] if raw else next((values[:] for _, values in one.contents.ListFields()), [])
        wire.add(tensors, one.name, wire.to_array(one.name, one.datatype, one.shape[:], data))
    return tensors


async def _infer(door: Door, visit: Visit, request: pb.InferRequest) -> pb.InferResponse:
    parameters = {name: value for name, one in request.parameters.items() for _, value in one.ListFields()}
    tensors, wanted = await visit.run(partial(_tensors, request)), list({one.name: None for one in request.outputs})
    fields, outputs = await open_inference.infer(door, visit, _model(request), tensors, parameters, wanted)
    fields["parameters"] = {name: pb.Parameter(text=value) for name, value in fields["parameters"].items()}
    return pb.InferResponse(
        id=request.id or visit.id,
        outputs=[wire.describe(name, array) for name, array in outputs.items()],
        raw_contents=map(wire.to_bytes, outputs.values()),
        **fields,
    )


def _open(make: Callable[[], Any]) -> Any:
    async def answer(*_: Any) -> bytes:
        return make().SerializeToString()

    return grpc.stream_unary_rpc_method_handler(answer)


def service(door: Door, ready: asyncio.Event) -> Any:
    async def model_ready(visit: Visit, request: pb.ModelName) -> pb.Flag:
        try:
            return pb.Flag(value=bool(answers.ready_card(door, visit, _model(request), ready.is_set)))
        except NotFound, Unavailable:
            return pb.Flag()

    async def describe(visit: Visit, request: pb.ModelName) -> pb.ModelMetadata:
        return pb.ModelMetadata(**open_inference.model_metadata(door, visit, _model(request)))

    handlers = {
        "ServerLive": _open(lambda: pb.Flag(value=True)),
        "ServerReady": _open(lambda: pb.Flag(value=ready.is_set())),
        "ServerMetadata": _open(lambda: pb.ServerMetadata(**open_inference.server_metadata())),
        "ModelReady": unary(door, "GetModel", pb.ModelName, model_ready),
        "ModelMetadata": unary(door, "GetModel", pb.ModelName, describe),
        "ModelInfer": unary(door, "Predict", pb.InferRequest, partial(_infer, door)),
    }
    return grpc.method_handlers_generic_handler(_SERVICE, handlers)
