"""From a torch module or an exported program to a graph of listed operators."""

import contextlib
import logging
import operator
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.export import Dim, ExportedProgram

from whyserve.models.importers.quiet import without_logs
from whyserve.models.importers.trace import unsupported
from whyserve.models.networks import operators
from whyserve.models.networks.graph import BATCH, INPUT, Graph, Node, Ref, Shape

_RENAMED = {"view": "reshape", "_unsafe_view": "reshape"}  # values are stored in other orders than they were
_COPIES = ("clone", "alias", "detach", "contiguous", "lift_fresh_copy")
_STORAGE = ("memory_format", "layout", "pin_memory")
_TRAINING = ("native_dropout", "bernoulli", "rand", "_native_batch_norm_legit_functional")
_NORM = "_native_batch_norm_legit_no_training"


@contextlib.contextmanager
def exporting() -> Iterator[None]:
    """Words an exporter's failure, and silences its reports on operators that the module does not use."""
    try:
        with without_logs(logging.ERROR):
            yield
    except Exception as error:  # the user's code may raise anything
        cause = str(error.__cause__ or error).strip().partition("\n")[0][:300]
        advice = "a forward pass that branches on its data must use torch.where"
        raise unsupported(f"torch cannot export the module ({cause})", advice) from error


def export(model: Any, inputs: np.ndarray) -> Graph:
    """`inputs` is a batch of two or more: floats, or a text's token ids."""
    example = torch.tensor(inputs)
    text = not example.is_floating_point()
    with exporting():
        if not isinstance(model, ExportedProgram):
            axes = {0: Dim.AUTO, 1: Dim.AUTO} if text else {0: Dim.AUTO}
            model = torch.export.export(model, (example,), dynamic_shapes=(axes,))
        program = model.run_decompositions(dict(_decompositions()))
    return _Translation(program).graph(text)


@cache
def _decompositions() -> Mapping[Any, Any]:
    kept = operators.LISTED - {"batch_norm"}  # only its decomposed form is free of side effects
    return {op: rule for op, rule in torch.export.default_decompositions().items() if _name_of(op) not in kept}


def _name_of(target: Any) -> str:
    if not hasattr(target, "_schema"):
        return f"size.{getattr(target, '__name__', target)}"
    name = str(target).removeprefix("aten.").removesuffix(".default")
    return _RENAMED.get(name, name)


def _modules(traced: Any) -> dict[str, str]:
    """The modules that a node ran in, outermost first. The second call of one is "path@1"."""
    found = {}
    for key, (path, _) in traced.meta.get("nn_module_stack", {}).items():
        call = key.rpartition("@")[2] if "@" in key else ""
        if path := path.removeprefix("unwrapped").removeprefix("."):
            found[f"{path}@{call}" if call else path] = path
    return found


class _Translation:
    """Works out constants as it goes, and drops what the output does not need."""

    def __init__(self, program: ExportedProgram) -> None:
        self._program, signature = program, program.graph_signature
        if len(signature.user_inputs) != 1:
            raise unsupported(f"the program takes {len(signature.user_inputs)} inputs", "export it with one tensor")
        held = {**program.state_dict, **program.constants}
        self._values: dict[str, Any] = {
            spec.arg.name: _single(held[spec.target].detach().cpu()) if spec.target else Ref(INPUT)
            for spec in signature.input_specs
        }
        self._traced = {traced.name: traced for traced in program.graph.nodes}
        self._batch = self._traced[str(signature.user_inputs[0])].meta["val"].shape[0]
        self._nodes: dict[str, Node] = {}
        self._ends: dict[str, str] = {}

    def graph(self, text: bool) -> Graph:
        outputs = [str(name) for name in self._program.graph_signature.user_outputs]
        needed = {outputs[0]}
        for traced in reversed(self._traced.values()):
            if traced.name in needed:
                needed.update(earlier.name for earlier in traced.all_input_nodes)
        for traced in self._traced.values():
            several = isinstance(traced.meta.get("val"), tuple | list)
            if traced.name in needed and traced.op == "call_function" and not several:
                self._values[traced.name] = value = self._translate(traced)
                if isinstance(value, Ref):
                    self._ends.update(dict.fromkeys(_modules(traced), value.name))
        if len(outputs) > 1 or not self._nodes:
            raise unsupported(f"the module returns {len(outputs)} tensors", "wrap it so that it returns its scores")
        graph = Graph(tuple(self._nodes.values()), INPUT, {})
        return replace(graph, source=_embeddings(graph)) if text else replace(graph, layers=self._layers(graph))

    def _shape(self, traced: Any) -> Shape:
        def axis(length: Any) -> int | str | None:
            return length if isinstance(length, int) else BATCH if str(length) == str(self._batch) else None

        shape = tuple(map(axis, getattr(traced.meta.get("val"), "shape", ())))
        return (BATCH, *shape[1:]) if isinstance(self._batch, int) and shape[:1] == (self._batch,) else shape

    def _arguments(self, traced: Any) -> dict[str, Any]:
        def read(value: Any) -> Any:
            if isinstance(value, list | tuple):
                return list(map(read, value))
            if isinstance(value, torch.fx.Node):
                return self._values.get(value.name)
            if isinstance(value, torch.dtype) and value.is_floating_point:
                return torch.float32
            return torch.device("cpu") if isinstance(value, torch.device) else value

        if not hasattr(traced.target, "_schema"):
            return {"operands": read(traced.args)}
        declared = traced.target._schema.arguments
        given = {argument.name: value for argument, value in zip(declared, traced.args, strict=False)} | traced.kwargs
        return {a.name: read(given.get(a.name, a.default_value)) for a in declared if a.name not in _STORAGE}

    def _translate(self, traced: Any) -> Any:
        origin, item = traced.args if traced.target is operator.getitem else (traced, None)
        op, args, modules = _name_of(origin.target), self._arguments(origin), _modules(origin)
        node = Node(f"{traced.name}.", op, args, self._shape(traced), item, next(reversed(modules.values()), ""))
        if op == "reshape":
            node = replace(node, args={"self": args["self"], "shape": args.get("shape", args.get("size"))})
        if op in _COPIES:
            return args["self"]
        if not node.reads and not op.startswith(_TRAINING):  # only its result is stored, so it need not be listed
            result = origin.target(*args["operands"]) if "operands" in args else origin.target(**args)
            if op != "expand" or not isinstance(self._batch, int):
                return result if item is None else result[item]
        if op == _NORM:
            node = replace(node, op="batch_norm", args=args | {"training": False, "cudnn_enabled": True}, item=None)
        elif op.startswith(_TRAINING) or args.get("dropout_p"):
            raise unsupported(f"{node} is random or in training mode", "call eval() on the module before exporting it")
        elif op not in operators.LISTED:
            advice = "export the model to ONNX, which occlusion, lime and shap can explain"
            raise unsupported(f"{replace(node, op=op.removeprefix('size.'))} has no stored form", advice)
        elif op in ("reshape", "expand") and isinstance(self._batch, int):
            node = self._for_any_batch(node)
        return self._emit(_as_linear(node))

    def _emit(self, node: Node) -> Any:
        if not node.reads:
            return node()
        self._nodes[node.name] = node
        return Ref(node.name)

    def _for_any_batch(self, node: Node) -> Node:
        """A program that was exported for one batch size has it written into its shapes, mostly as their first axis.

        The caller checks the result on batches of other sizes.
        """
        key = "shape" if node.op == "reshape" else "size"
        first, *rest = node.args[key] or [-1]
        constant = not node.reads and (node.op == "reshape" or first != self._batch)
        if constant or first < 0 or first % self._batch:
            return node
        count = self._emit(Node("batch", "sym_size.int", {"self": Ref(INPUT), "dim": 0}))
        length = self._emit(Node(f"{node.name}length", "size.mul", {"operands": [count, first // self._batch]}))
        return replace(node, args={**node.args, key: [length, *rest]})

    def _layers(self, graph: Graph) -> Mapping[str, str]:
        """The modules whose results are convolutional feature maps, and the convolutions and activations in none."""
        maps: dict[str, Shape] = {}
        for node in graph.nodes:
            after = [maps[name] for name in graph.signals(node) if name in maps]
            kept = node.op not in operators.MOVES | {"linear", "matmul"} or node.op in ("cat", "constant_pad_nd")
            if len(node.shape) == 4 and (node.op == "convolution" or (after and kept) or node.shape in maps.values()):
                maps[node.name] = node.shape
        order = {name: at for at, name in enumerate(maps)}
        named = {name: end for name, end in self._ends.items() if end in maps}
        for node in graph.nodes:
            notable = node.op == "convolution" or node.op in operators.ACTIVATIONS
            if notable and node.name in maps and node.name not in named.values():
                named[f"fn.{node.name.rstrip('.')}"] = node.name
        spatial = [(name, end) for name, end in named.items() if maps[end][2:] != (1, 1)]
        return dict(sorted(spatial, key=lambda pair: (order[pair[1]], -len(pair[0]))))


def _single(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.is_floating_point() else tensor


def _as_linear(node: Node) -> Node:
    """One form for a dense layer, however it was written."""
    args = node.args
    if node.op == "addmm" and isinstance(args["self"], Tensor) and args["self"].ndim == args["alpha"] == args["beta"]:
        x, weight, bias = args["mat1"], args["mat2"], args["self"]
    elif node.op in ("matmul", "mm"):
        x, weight, bias = args["self"], args.get("other", args.get("mat2")), None
    else:
        return node
    if not isinstance(weight, Tensor) or weight.ndim != 2:
        return node
    return replace(node, op="linear", args={"input": x, "weight": weight.T, "bias": bias})


def _embeddings(graph: Graph) -> str:
    """The largest table that the tokens are looked up in."""
    tables = [
        node
        for node in graph.nodes
        if node.op == "embedding" and graph.signals(node) and isinstance(node.args["weight"], Tensor)
    ]
    return max(tables, key=lambda node: len(node.args["weight"])).name if tables else INPUT
