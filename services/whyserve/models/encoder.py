"""Stored preprocessing: a list of listed operations on numbered registers.

The first registers hold the raw columns, and each step appends its results. The encoder
knows which raw columns each result came from, which lets the engines work on encoded
features and still answer in raw columns.
"""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from whyserve.core.errors import FailedPrecondition
from whyserve.models.heads import restore
from whyserve.models.jit import compiled, inlined
from whyserve.models.links import Link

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
_CATBOOST_MIX = np.uint64(0x4906BA494954CB65)
Array = np.ndarray


def _arithmetic(x: Array, operator: str, operand: Array, float32: bool) -> Array:
    """In the precision of the original, since a tree's threshold may sit exactly on a result."""
    ufunc = {"add": np.add, "subtract": np.subtract, "multiply": np.multiply, "divide": np.divide}[operator]
    return ufunc(x.astype(np.float32), operand.astype(np.float32)) if float32 else ufunc(x, operand)


@compiled()
def _lookup(x: Array, keys: Array, table: Array) -> Array:
    """`table` has a row for each key, then one for any other value, then one for a missing value."""
    found = np.empty((len(x), table.shape[1]))
    for row in range(len(x)):
        cell = x[row, 0]
        at = int(cell) if 0 <= cell < len(keys) and keys[int(cell)] == cell else np.searchsorted(keys, cell)
        if at == len(keys) or keys[at] != cell:
            at = len(keys) + (cell != cell)
        for column in range(table.shape[1]):
            found[row, column] = table[at, column]
    return found


def _hashed(x: Array, keys: Array, table: Array) -> Array:
    """CatBoost's statistics of combined categories. `table` has a row for each hash, then one for any other."""
    combined = np.zeros(len(x), np.uint64)
    for part in x.astype(np.int64).view(np.uint64).T:
        combined = _CATBOOST_MIX * (combined + _CATBOOST_MIX * part)
    at = keys.searchsorted(combined).clip(max=len(keys) - 1)
    return table[np.where(keys[at] == combined, at, -1)]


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


def _logit(x: Array, margin: float) -> Array:
    x = np.clip(x, margin, 1 - margin)
    return np.log(x / (1 - x))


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


def _shares(x: Array) -> Array:
    totals = x.sum(axis=1, keepdims=True)
    return np.where(totals == 0, 1 / x.shape[1], x / totals)


def _member(head: dict[str, Any], link: dict[str, Any] | None = None) -> Callable[[Array], Array]:
    """A whole model as a step: a member of an ensemble, or a transformer that was exported to ONNX."""
    native = restore(head)
    return native if link is None else lambda x: Link(**link).scores(native(x))


_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "arithmetic": _arithmetic,
    "clip": lambda x, low, high: np.clip(x, low, high),
    "fill": lambda x, values: np.where(np.isnan(x), values, x),
    "blank": lambda x, value, within: np.where(np.abs(x - value) <= within, np.nan, x),
    "is_missing": np.isnan,
    "greater": lambda x, threshold: x > threshold,
    "function": _function,
    "power": _power,
    "logistic": lambda x, slope, offset: 1 / (1 + np.exp(-slope * x - offset)),
    "logit": _logit,
    "interpolate": lambda x, knots, heights: np.interp(x, knots, heights),
}
_JOINT: dict[str, Callable[..., Any]] = {
    "lookup": lambda x, keys, table: _lookup(np.require(x, float, ["C", "W"]), keys, table),
    "hashed": _hashed,
    "one_hot": lambda x, codes: x == codes,
    "bin": lambda x, edges: edges.searchsorted(x, side="right"),
    "quantile": _quantile,
    "spline": _spline,
    "shares": _shares,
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


@inlined
def _hot_place(registers: Array, hot: Array, hot_places: Array, at: int, row: int) -> int:
    """The feature that a one-hot step sets in this row, or -1."""
    code = registers[hot[at, 0], row]
    return hot_places[hot[at, 1] + int(code)] if 0 <= code < hot[at, 2] else -1


@compiled()
def _gather(registers: Array, copied: Array, hot: Array, hot_places: Array, features: Array) -> None:
    """`copied` lists (register, feature); `hot` lists (register, first of `hot_places`, count)."""
    for row in range(len(features)):
        for at in range(len(copied)):
            features[row, np.uint64(copied[at, 1])] = registers[np.uint64(copied[at, 0]), row]
        for at in range(len(hot)):
            place = _hot_place(registers, hot, hot_places, at, row)
            if place >= 0:
                features[row, place] = 1


@compiled()
def _add_hot(registers: Array, hot: Array, hot_places: Array, weights: Array, sums: Array) -> None:
    for row in range(len(sums)):
        for at in range(len(hot)):
            place = _hot_place(registers, hot, hot_places, at, row)
            if place >= 0:
                own, added = sums[row], weights[place]
                for unit in range(len(own)):
                    own[unit] += added[unit]


class Encoder:
    def __init__(self, columns: int, steps: Sequence[Step], outputs: Sequence[int]) -> None:
        self.columns, self.steps, self.outputs = columns, steps, outputs
        lineage = [frozenset([column]) for column in range(columns)]
        # A one-hot step that only feeds the model gets no registers: it sets its one feature directly.
        needed = {register for step in steps for register in step.inputs}
        needed.update(register for register, count in Counter(outputs).items() if count > 1)
        feature_of = {register: at for at, register in enumerate(outputs)}
        homes, self._registers = list(range(columns)), columns
        self._program, hot, hot_places = [], [], list[int]()
        for step in steps:
            parents, inputs = [lineage[r] for r in step.inputs], [homes[r] for r in step.inputs]
            results = range(len(lineage), len(lineage) + step.width)
            lineage += parents if step.operation in _ELEMENTWISE else [frozenset().union(*parents)] * step.width
            if step.operation == "one_hot" and needed.isdisjoint(results):
                hot.append((inputs[0], len(hot_places), step.width))
                hot_places += [feature_of.get(register, -1) for register in results]
                homes += [-1] * step.width
                continue
            kept, arguments = list(range(step.width)), step.arguments
            if step.operation == "one_hot":  # of a wide one, make only what is used
                kept = [at for at, register in enumerate(results) if register in needed or register in feature_of]
                arguments = {"codes": np.array(kept)}
            into = slice(self._registers, self._registers + len(kept))
            places = dict(zip(kept, range(into.start, into.stop), strict=True))
            homes += [places.get(at, -1) for at in range(step.width)]
            self._registers = into.stop
            run = (
                _member(**arguments) if step.operation == "member" else partial(OPERATIONS[step.operation], **arguments)
            )
            self._program.append((run, _index(inputs), into))
        copied = [(homes[register], at) for at, register in enumerate(outputs) if homes[register] >= 0]
        self._layout = (
            np.array(copied, int).reshape(-1, 2),
            np.array(hot, int).reshape(-1, 3),
            np.array(hot_places, int),
        )
        self._selection = None if steps else _index(outputs)
        self.breadth = max(self._registers, len(outputs))
        self.zeros = len(outputs) - len(copied) - len(hot)
        """How many of a row's features are a one-hot step's zeros."""
        self.used = frozenset().union(*(lineage[register] for register in outputs))
        self.sources = np.array([min(lineage[r]) if len(lineage[r]) == 1 else MIXED for r in outputs], np.int32)
        """For each feature the one raw column that it comes from, or `MIXED`."""
        self.columnwise = bool((self.sources != MIXED).all())

    def _fill(self, rows: Array) -> Array:
        registers = np.empty((self._registers, len(rows)))
        by_row = registers.T
        by_row[:, : self.columns] = rows
        with np.errstate(all="ignore"):  # a logarithm of zero shows as a row's non-finite output
            for run, inputs, into in self._program:
                by_row[:, into] = run(by_row[:, inputs])
        return registers

    def __call__(self, rows: Array, dtype: DTypeLike = float) -> Array:
        """The features; in `dtype`, unless they are a view of `rows`."""
        if self._selection is not None:
            return rows[:, self._selection]
        features = np.zeros((len(rows), len(self.outputs)), dtype)
        _gather(self._fill(rows), *self._layout, features)
        return features

    def times(self, weights: Array, bias: Array) -> tuple[Callable[[Array], Array], int]:
        """`features @ weights + bias` as a function of rows that never makes the zeros, and its breadth."""
        (copied, hot, hot_places), weights = self._layout, np.ascontiguousarray(weights)
        sources, dense = _index(copied[:, 0].tolist()), weights[copied[:, 1]]

        def product(rows: Array) -> Array:
            registers = self._fill(rows)
            sums = registers[sources].astype(weights.dtype).T @ dense
            sums += bias
            _add_hot(registers, hot, hot_places, weights, sums)
            return sums

        return product, max(self._registers, len(bias))


def _index(positions: Sequence[int]) -> slice | Array:
    """A slice where one will do, since that copies nothing."""
    array = np.array(positions, np.intp)
    return slice(array[0], array[-1] + 1) if len(array) and (np.diff(array) == 1).all() else array
