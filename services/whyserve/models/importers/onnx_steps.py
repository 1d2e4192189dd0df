"""The preprocessing that converters put before an ONNX tree ensemble, as encoder steps."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx

from whyserve.models.importers.trace import Trace, Value

_SAME = ("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze")
_ARITHMETIC = {"Add": "add", "Sub": "subtract", "Mul": "multiply", "Div": "divide"}
type Values = Sequence[Value]


class NoTrees(Exception):
    """The graph holds more than columns that are prepared one by one, and trees."""


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, onnx.TensorProto):
            return onnx.numpy_helper.to_array(value)
        return (
            [*map(plain, value)] if isinstance(value, list) else value.decode() if isinstance(value, bytes) else value
        )

    return {one.name.removesuffix("_as_tensor"): plain(onnx.helper.get_attribute_value(one)) for one in node.attribute}


def _arithmetic(trace: Trace, values: Values, operator: str, operand: Any) -> Values:
    float32 = all(value.float32 for value in values)
    return trace.apply(
        "arithmetic", values, operator=operator, operand=np.ravel(operand).astype(float), float32=float32
    )


def _one_hot(trace: Trace, value: Value, categories: list[Any]) -> Values:
    code = trace.lookup(value, categories, np.array([*range(len(categories)), -1, -1])[:, None])
    return trace.apply("one_hot", code, len(categories), codes=np.arange(len(categories)))


def _listed(given: dict[str, Any], prefix: str) -> Any:
    return next(value for name, value in given.items() if name.startswith(prefix))


def step(trace: Trace, node: onnx.NodeProto, tensors: dict[str, Values], constants: dict[str, np.ndarray]) -> Values:
    """Each tensor counts as rows by columns. The result is checked against the graph afterwards."""
    given, values = attributes(node), tensors[node.input[0]]
    match node.op_type:
        case kind if kind in _SAME:
            return values
        case "Cast" if given["to"] == onnx.TensorProto.FLOAT:
            return [replace(value, float32=True) for value in values]
        case "Cast" if given["to"] == onnx.TensorProto.DOUBLE:
            return [_arithmetic(trace, [v], "multiply", 1)[0] if v.float32 else v for v in values]
        case "Cast" if all(value.raw is not None and trace.raw[value.raw].integer for value in values):
            return values
        case "Concat":
            return [value for name in node.input for value in tensors[name]]
        case "Gather" | "ArrayFeatureExtractor":
            return [values[at] for at in constants[node.input[1]].ravel()]
        case "Scaler":
            return _arithmetic(
                trace, _arithmetic(trace, values, "subtract", given["offset"]), "multiply", given["scale"]
            )
        case kind if kind in _ARITHMETIC:
            return _arithmetic(trace, values, _ARITHMETIC[kind], constants[node.input[1]])
        case "Imputer" if "imputed_value_floats" in given:
            fillers = np.broadcast_to(given["imputed_value_floats"], len(values)).tolist()
            return trace.fill(values, fillers, given.get("replaced_value_float", 0.0))
        case "OneHotEncoder":
            return [hot for value in values for hot in _one_hot(trace, value, _listed(given, "cats_"))]
        case "LabelEncoder" if "values_strings" not in given:
            other = given.get("default_int64", -1) if "values_int64s" in given else given.get("default_float", 0.0)
            table = np.array([*_listed(given, "values_"), other, other], float)[:, None]
            return [trace.lookup(value, list(_listed(given, "keys_")), table)[0] for value in values]
    raise NoTrees
