"""Stored preprocessing: a list of listed operations on numbered registers.

The first registers hold the raw columns, and each step appends its results. The encoder
knows which raw columns each result came from, which lets the engines work on encoded
features and still answer in raw columns.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from importlib import import_module
from typing import Any

import numpy as np

from whyserve.core.errors import FailedPrecondition
from whyserve.models.graphs import Feed, Graph

FUNCTIONS = (
    "log",
    "log1p",
    "log2",
    "log10",
    "sqrt",
    "cbrt",
    "square",
    "exp",
    "expm1",
    "absolute",
    "tanh",
    "sin",
    "cos",
)
MIXED = -1
Array = np.ndarray


def _arithmetic(x: Array, operator: str, operand: Array, float32: bool) -> Array:
    """In the precision of the original, since a tree's threshold may sit exactly on a result."""
    ufunc = {"add": np.add, "subtract": np.subtract, "multiply": np.multiply, "divide": np.divide}[operator]
    return ufunc(x.astype(np.float32), operand.astype(np.float32)) if float32 else ufunc(x, operand)


def _lookup(x: Array, keys: Array, table: Array) -> Array:
    """`table` has a row for each key, then one for any other value, then one for a missing value."""
    cells = x[:, 0]
    at = keys.searchsorted(cells)
    found = keys.take(at, mode="clip") == cells if len(keys) else False
    return table[np.where(found, at, len(keys) + np.isnan(cells))]


def _power(x: Array, lambdas: Array, box_cox: bool) -> Array:
    from scipy.special import boxcox, boxcox1p

    return boxcox(x, lambdas) if box_cox else np.where(x >= 0, boxcox1p(x, lambdas), -boxcox1p(-x, 2 - lambdas))


def _quantile(x: Array, quantiles: Array, levels: Array, normal: bool) -> Array:
    from scipy.special import ndtri

    # Interpolating both ways puts a repeated quantile at the middle of its run.
    ranks = (np.interp(x, quantiles, levels) - np.interp(-x, -quantiles[::-1], -levels[::-1])) / 2
    edge = 1e-7 if normal else 0.0
    ranks[(x + edge > quantiles[-1]) | (x == quantiles[-1])] = 1
    ranks[(x - edge < quantiles[0]) | (x == quantiles[0])] = 0
    return ndtri(np.clip(ranks, edge - np.spacing(1), 1 - edge + np.spacing(1))) if normal else ranks


def _spline(x: Array, knots: Array, coefficients: Array, degree: int, periodic: bool) -> Array:
    from scipy.interpolate import BSpline

    return BSpline(knots, coefficients, degree, "periodic" if periodic else True)(x[:, 0])


def _function(x: Array, name: str, float32: bool) -> Array:
    return getattr(np, FUNCTIONS[FUNCTIONS.index(name)])(x.astype(np.float32) if float32 else x)


def is_trusted(module: str) -> bool:
    listed = os.environ.get("WHYSERVE_TRUSTED_PACKAGES", "").replace(",", " ").split()
    return module.partition(".")[0] in listed


def _call(x: Array, module: str, name: str, columns: list[str] | None, arguments: dict[str, Any]) -> Array:
    function = getattr(import_module(module), name) if is_trusted(module) else None
    if function is None or not is_trusted(getattr(function, "__module__", None) or ""):
        package = module.partition(".")[0]
        message = f"the model calls {module}.{name}; install {package} and list it in WHYSERVE_TRUSTED_PACKAGES"
        raise FailedPrecondition("UNTRUSTED_PACKAGE", message)
    given = x.copy() if columns is None else import_module("pandas").DataFrame(x, columns=columns)
    return np.asarray(function(given, **arguments), float).reshape(len(x), -1)


@lru_cache(maxsize=64)
def _graph(content: bytes, dtype: str, width: int) -> Graph:
    return Graph(content, [Feed("input", dtype, range(width))])


_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "arithmetic": _arithmetic,
    "clip": lambda x, low, high: np.clip(x, low, high),
    "fill": lambda x, values: np.where(np.isnan(x), values, x),
    "blank": lambda x, value, within: np.where(np.abs(x - value) <= within, np.nan, x),
    "is_missing": np.isnan,
    "greater": lambda x, threshold: x > threshold,
    "function": _function,
    "power": _power,
}
_JOINT: dict[str, Callable[..., Any]] = {
    "lookup": _lookup,
    "one_hot": lambda x, count: x == np.arange(count),
    "bin": lambda x, edges: edges.searchsorted(x, side="right"),
    "quantile": _quantile,
    "spline": _spline,
    "graph": lambda x, content, dtype: _graph(content, dtype, x.shape[1])(x),
    "call": _call,
}
OPERATIONS = _ELEMENTWISE | _JOINT


@dataclass(frozen=True)
class Step:
    """An elementwise step gives one result an input; any other draws each result from all its inputs."""

    operation: str
    inputs: Sequence[int]
    width: int
    arguments: dict[str, Any] = field(default_factory=dict)


class Encoder:
    def __init__(self, columns: int, steps: Sequence[Step], outputs: Sequence[int]) -> None:
        self.columns, self.steps, self.outputs = columns, steps, outputs
        lineage = [frozenset([column]) for column in range(columns)]
        self._program = []
        for step in steps:
            parents = [lineage[register] for register in step.inputs]
            into = slice(len(lineage), len(lineage) + step.width)
            lineage += parents if step.operation in _ELEMENTWISE else [frozenset().union(*parents)] * step.width
            self._program.append((OPERATIONS[step.operation], _index(step.inputs), into, step.arguments))
        self.registers = len(lineage)
        self._gather = _index(outputs)
        self.used = frozenset().union(*(lineage[register] for register in outputs))
        self.sources = np.array([min(lineage[r]) if len(lineage[r]) == 1 else MIXED for r in outputs], np.int32)
        """For each feature the one raw column that it comes from, or `MIXED`."""
        self.columnwise = bool((self.sources != MIXED).all())

    def __call__(self, rows: Array) -> Array:
        if not self._program:
            return rows[:, self._gather]
        registers = np.empty((len(rows), self.registers), order="F")
        registers[:, : self.columns] = rows
        with np.errstate(all="ignore"):  # a logarithm of zero shows as a row's non-finite output
            for operation, inputs, into, arguments in self._program:
                registers[:, into] = operation(registers[:, inputs], **arguments)
        return registers[:, self._gather]


def _index(positions: Sequence[int]) -> slice | Array:
    """A slice where one will do, since that copies nothing."""
    array = np.array(positions, np.intp)
    return slice(array[0], array[-1] + 1) if len(array) and (np.diff(array) == 1).all() else array
