"""torch modules and their files. The server needs no module's source.

One over rows of numbers is stored as ONNX too, so that only its gradient methods need torch.
"""

import copy
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from whyserve.core.errors import FailedPrecondition
from whyserve.core.methods import GRADIENT_METHODS
from whyserve.models.importers import onnx_models
from whyserve.models.importers.torch_graphs import export, exporting
from whyserve.models.importers.trace import Converted, Source, Trace, Value, unsupported
from whyserve.models.links import Link
from whyserve.models.manifest import NETWORK, NetworkFacts
from whyserve.models.media_model import differ
from whyserve.models.networks.graph import INPUT, Graph
from whyserve.models.networks.network import Network
from whyserve.models.networks.survey import survey
from whyserve.models.scorers import in_batches


def read(path: Path) -> Any:
    """A file from `torch.save` or `torch.export.save`."""
    with zipfile.ZipFile(path) as archive:
        entries = {Path(name).name for name in archive.namelist()}
    if "archive_format" in entries:
        return torch.export.load(path)
    if "constants.pkl" in entries:
        raise unsupported("torch no longer reads TorchScript", "save the module with torch.export, or as ONNX")
    return torch.load(path, map_location="cpu", weights_only=False)


def _example_of(program: Any) -> Any:
    name = program.graph_signature.user_inputs[0]
    return next(node.meta["val"] for node in program.graph.nodes if node.name == name)


def input_axes(model: Any) -> list[int | None]:
    """An exported program's, with None for one that may vary. A module does not tell."""
    axes = _example_of(model).shape if isinstance(model, torch.export.ExportedProgram) else ()
    return [axis if isinstance(axis, int) else None for axis in axes]


def first_channels(model: Any) -> int | None:
    modules = model.modules() if isinstance(model, torch.nn.Module) else ()
    return next((module.in_channels for module in modules if isinstance(module, torch.nn.Conv2d)), None)


def _scores(result: Any) -> Any:
    if isinstance(result, Mapping) and "logits" in result:
        return result["logits"]
    if isinstance(result, tuple | list) and len(result) == 1:
        return result[0]
    if not isinstance(result, torch.Tensor):
        raise _not_one_tensor(result)
    return result


def _not_one_tensor(result: Any) -> FailedPrecondition:
    return unsupported(f"the module returns a {type(result).__name__}", "wrap it so that it returns one tensor")


class _ScoresOnly(torch.nn.Module):
    def __init__(self, module: Any) -> None:
        super().__init__()
        self.unwrapped = module

    def forward(self, x: Any) -> Any:
        return _scores(self.unwrapped(x))


def prepare(model: Any) -> tuple[Any, Callable[[np.ndarray], np.ndarray]]:
    """What to export, and the original as a function of arrays. The caller's module keeps its device and mode."""
    if isinstance(model, torch.export.ExportedProgram):
        module, dtype, batch = _ScoresOnly(model.module()), _example_of(model).dtype, input_axes(model)[0]
    elif isinstance(model, torch.nn.Module):
        model = module = _ScoresOnly(copy.deepcopy(model)).cpu().float().eval()
        dtype = batch = None
    else:
        raise unsupported(f"a {type(model).__name__} is no model", "pass a torch module")

    def run(inputs: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            return module(torch.tensor(inputs, dtype=dtype)).double().numpy()

    return model, lambda inputs: in_batches(run, inputs, batch)


def for_gradients(model: Any, features: np.ndarray, expected: np.ndarray) -> tuple[NetworkFacts, dict[str, bytes]]:
    """A tabular network's graph and its file. One that cannot be stored still has the methods that need none."""
    try:
        exported = export(prepare(model)[0], np.resize(features, (2, features.shape[1])))
        content = replace(exported, layers={}).dump()  # a row has no picture to lay a layer's maps on
        graph = Graph.load(content)
        if not differ(Network(graph).fused()({INPUT: torch.tensor(features)}).numpy(), expected):
            return survey(graph, text=False), {NETWORK: content}
        problem = "its graph gives other scores than the module"
    except (FailedPrecondition, RuntimeError) as error:
        problem = str(error).partition("; ")[0][:300]
    return NetworkFacts(obstacles=dict.fromkeys(GRADIENT_METHODS, problem)), {}


def source(model: Any) -> Source:
    exported = isinstance(model, torch.export.ExportedProgram)
    if not exported and not isinstance(model, torch.nn.Module):
        raise unsupported(f"a {type(model).__name__} is no model", "pass a torch module")
    # A copy, so that the caller's module keeps its device and training mode.
    module = model.module() if exported else copy.deepcopy(model).cpu().eval()
    dtype = next((weight.dtype for weight in module.parameters() if weight.is_floating_point()), torch.float32)

    def run(rows: np.ndarray) -> Any:
        with torch.no_grad():
            return module(torch.tensor(rows, dtype=dtype))

    def convert(trace: Trace, values: Sequence[Value]) -> Converted:
        example = np.nan_to_num(trace.examples.rows(trace.columns(frozenset(range(len(values))))))
        example = np.resize(example[:5], (5, len(values)))
        try:
            result = run(example)
        except Exception as error:  # the user's code may raise anything
            advice = "keep only the module's columns, in its order, and name a column of labels with --label-column"
            raise unsupported(f"the module fails on the data's {len(values)} columns ({error})", advice) from error
        if not isinstance(result, torch.Tensor):
            raise _not_one_tensor(result)
        graph = to_onnx(model if exported else copy.deepcopy(module).float(), example)
        converted = onnx_models.convert(graph, trace, values)
        link = Link(converted.links[0], converted.task)
        return replace(
            converted,
            module=lambda: model,
            original=lambda frame: link.scores(run(frame.to_numpy(float)).reshape(len(frame), -1).double().numpy()),
        )

    return Source(f"torch {type(model).__name__}", None, None, convert)


def to_onnx(module: Any, rows: np.ndarray) -> onnx.ModelProto:
    example = torch.tensor(rows, dtype=torch.float32)
    with exporting():
        program = torch.onnx.export(module, (example,), dynamic_shapes=({0: "rows"},), verbose=False)
        return _drop_idle_squeezes(program.model_proto)


def _drop_idle_squeezes(model: onnx.ModelProto) -> onnx.ModelProto:
    """torch lets `squeeze(-1)` pass over an axis that is longer than one; the Squeeze that it exports fails there."""
    graph = model.graph
    ranks = {
        value.name: len(value.type.tensor_type.shape.dim) for value in (*graph.input, *graph.value_info, *graph.output)
    }
    for node in graph.node:
        if node.op_type == "Squeeze" and ranks.get(node.input[0], -1) == ranks.get(node.output[0]):
            node.op_type = "Identity"
            del node.input[1:]
    return model
