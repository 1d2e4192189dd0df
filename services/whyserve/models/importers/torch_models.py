"""torch modules over rows of numbers. They are stored as ONNX, so the server needs neither their source nor torch."""

import contextlib
import copy
import io
import logging
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from whyserve.models.importers import onnx_models
from whyserve.models.importers.trace import Converted, Source, Trace, Value, unsupported
from whyserve.models.links import Link


def read(path: Path) -> Any:
    """A file from `torch.save`, `torch.jit.save` or `torch.export.save`."""
    with zipfile.ZipFile(path) as archive:
        entries = {Path(name).name for name in archive.namelist()}
    if "archive_format" in entries:
        return torch.export.load(path)
    if "constants.pkl" in entries:
        return torch.jit.load(path, map_location="cpu")
    return torch.load(path, map_location="cpu", weights_only=False)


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
            raise unsupported(f"the module returns a {type(result).__name__}", "wrap it so that it returns one tensor")
        graph = _export(
            model if exported else copy.deepcopy(module).float(), torch.tensor(example, dtype=torch.float32)
        )
        converted = onnx_models.convert(graph, trace, values)
        link = Link(converted.links[0], converted.task)
        return replace(
            converted,
            original=lambda frame: link.scores(run(frame.to_numpy(float)).reshape(len(frame), -1).double().numpy()),
        )

    return Source(f"torch {type(model).__name__}", None, None, convert)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """The exporter reports on operators that the module does not use."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(before)


def _export(module: Any, example: Any) -> onnx.ModelProto:
    try:
        with _quietly():
            if isinstance(module, torch.jit.ScriptModule):
                file = io.BytesIO()
                torch.onnx.export(module, (example,), file, input_names=["x"], dynamic_axes={"x": [0]}, dynamo=False)
                return onnx.load_from_string(file.getvalue())
            program = torch.onnx.export(module, (example,), dynamic_shapes=({0: "rows"},), verbose=False)
            return _drop_idle_squeezes(program.model_proto)
    except Exception as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0][:300]
        advice = "a forward pass that branches on its data must use torch.where or torch.cond"
        raise unsupported(f"torch cannot export the module ({cause})", advice) from error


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
