"""What the robustness service says. robustness.proto describes the fields."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from importlib import import_module
from typing import Any

import numpy as np

from whyserve.client.results import File, plain, save
from whyserve.core.checks import CAVEAT, CHECKS, outcome
from whyserve.core.errors import FailedPrecondition, NotFound, choices, listing, quote
from whyserve.core.structs import read_params
from whyserve.core.tensors import unpack
from whyserve.v1 import common_pb2
from whyserve.v1 import robustness_pb2 as pb

_WEAKEST_FIRST = ("failed", "undecided", "passed", "skipped", "not_applicable")


def _read_input(inputs: common_pb2.Inputs) -> Any:
    if inputs.HasField("table"):
        table = inputs.table
        numbers = unpack(table.matrix)[0].tolist() if table.matrix_columns else []
        texts = {column.name: column.texts[0] if column.texts else None for column in table.columns}
        return dict(zip(table.matrix_columns, plain(numbers), strict=True)) | texts
    if inputs.HasField("images"):
        return unpack(inputs.images.preprocessed)[0].copy()
    return inputs.texts.texts[0] if inputs.texts.texts else None


class _Fields:
    _FIELDS: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON can hold them."""
        return {name: plain(getattr(self, name)) for name in self._FIELDS}


class Side(_Fields):
    """`input` is a dict, a text or a preprocessed image. An image and its `values` come only in a replay."""

    _FIELDS = ("model", "method", "seed", "target", "output", "input", "words", "values")

    def __init__(self, side: pb.Side) -> None:
        self.model, self.method, self.seed, self.target = side.model, side.method, side.seed, side.target
        self.output, self.overlay, self.words = side.output, side.overlay, list(side.words)
        self.input = _read_input(side.inputs)
        self.values = unpack(side.values).copy() if side.HasField("values") else None


class CounterExample(_Fields):
    """A check's worst sample."""

    _FIELDS = ("score", "draw", "input_index", "sides")

    def __init__(self, example: pb.CounterExample, replay: Callable[[], Any] | None = None) -> None:
        self.score, self.draw, self.input_index = example.score, example.draw, example.input_index
        self.sides, self._replay = list(map(Side, example.sides)), replay

    def replay(self) -> Any:
        """A job that draws and explains this sample again, twins included. Its result is a `CounterExample`."""
        if self._replay is None:
            raise FailedPrecondition("NO_REPORT", "this is a replay already; replay the report's counter-example")
        return self._replay()

    def __repr__(self) -> str:
        return f"<CounterExample from input {self.input_index}: score {self.score:.3g}>"


class Check(_Fields):
    """`passed` is None where the check is undecided, does not apply, or was skipped; `status` says which."""

    _FIELDS = (
        *("name", "methods", "passed", "status", "value", "interval", "threshold", "higher_is_better", "samples"),
        *("violations", "strict", "tolerance", "note", "scores", "input_indices", "counter_example"),
    )

    def __init__(self, check: pb.Check, replay: Callable[[], Any] | None = None) -> None:
        self.name, self.methods, self.status, self.note = check.name, list(check.methods), check.status, check.note
        self.passed, self.claim = outcome([check.status]), CHECKS[check.name].claim
        self.value, self.interval, self.threshold = check.value, (check.low, check.high), check.threshold
        self.higher_is_better, self.tolerance = check.higher_is_better, check.tolerance
        self.samples, self.violations = check.samples, check.violations
        self.strict = check.strict if check.HasField("strict") else None
        self.scores, self.input_indices = np.array(check.scores), list(check.input_indices)
        found = check.HasField("counter_example")
        self.counter_example = CounterExample(check.counter_example, replay) if found else None

    @property
    def cells(self) -> dict[str, str]:
        """As a table shows it."""
        low, high = self.interval
        measured = {
            "value": f"{self.value:.3f}",
            "interval": f"{low:.2f} to {high:.2f}" if math.isfinite(low + high) else "open",
            "needs": f"{'≥' if self.higher_is_better else '<'} {self.threshold:.2g}",
            "samples": str(self.samples),
            "strict": {True: "holds", False: "refuted", None: ""}[self.strict],
        }
        result = self.status.replace("not_applicable", "n/a")
        own = {"check": self.name, "method": " + ".join(self.methods), "result": result}
        return own | (measured if self.samples else dict.fromkeys(measured, ""))

    def __repr__(self) -> str:
        return f"<Check {self.name} of {' and '.join(self.methods)}: {self.status}, {self.value:.3g}>"


class _Checked(_Fields):
    checks: list[Check]

    def check(self, name: str, *methods: str | Sequence[str]) -> Check:
        """That check of these methods. If several match, as `check("er1")` may, it is the one that did worst."""
        wanted = {one for given in methods for one in ([given] if isinstance(given, str) else given)}
        named = [check for check in self.checks if check.name == name]
        if not named:
            ran = list(dict.fromkeys(check.name for check in self.checks))
            raise NotFound("UNKNOWN_CHECK", f"no check {quote(name)} was run; {choices(str(name), ran)}")
        if not (found := [check for check in named if wanted <= set(check.methods)]):
            known = listing(" and ".join(check.methods) for check in named)
            raise NotFound("UNKNOWN_METHOD", f"{name} was not run on {listing(sorted(wanted))}, only on {known}")
        return min(found, key=lambda check: _WEAKEST_FIRST.index(check.status))


class Trust(_Checked):
    """The quick check of one answer."""

    _FIELDS = ("verdict", "passed", "text", "checks")

    def __init__(self, trust: pb.Trust) -> None:
        self.verdict, self.checks = trust.verdict, list(map(Check, trust.checks))
        self.passed = trust.passed if trust.HasField("passed") else None

    @property
    def text(self) -> str:
        found = "; ".join(
            f"{check.name} {check.status} ({check.violations} of {check.samples} violations)"
            for check in self.checks
            if check.status != "not_applicable"
        )
        more = " Only a report on two methods can say robust." * (self.passed is not False)
        return f"Quick check: {self.verdict.replace('_', ' ')}: {found}.{more} {CAVEAT}"

    def __repr__(self) -> str:
        return f"<Trust: {self.verdict}, passed={self.passed}>"


class RobustnessReport(_Checked):
    _FIELDS = (
        *("verdict", "summary", "needs", "robust_methods", "job_id", "model", "digest", "methods", "settings", "seed"),
        *(
            "target",
            "output",
            "engine_version",
            "feature_names",
            "inputs",
            "explanations",
            "models",
            "errors",
            "checks",
        ),
    )

    def __init__(self, report: pb.RobustnessReport, job_id: str, replay: Callable[[int], Any]) -> None:
        self._report, self._replay, self.job_id = report, replay, job_id
        self.verdict, self.summary, self.needs = report.verdict, report.summary, list(report.needs)
        self.robust_methods, self.feature_names = list(report.robust_methods), list(report.feature_names)
        self.model, self.digest, self.engine_version = report.model, report.digest, report.engine_version
        self.seed, self.target, self.output = report.seed, report.target or None, report.output
        self.inputs, self.explanations = report.inputs, report.explanations
        self.methods = {method.name: read_params(method.params) for method in report.methods}
        self.settings = read_params(report.settings)
        self.models = [{"name": one.name, "divergence": one.divergence, "role": one.role} for one in report.models]
        self.errors = [{"index": one.index, "reason": one.reason, "message": one.message} for one in report.errors]

    @cached_property
    def checks(self) -> list[Check]:  # type: ignore[override]
        return [Check(check, partial(self._replay, at)) for at, check in enumerate(self._report.checks)]

    def to_html(self, file: File = None) -> str:
        """One page that needs no other file, also saved if `file` is given."""
        page: str = import_module("whyserve.client.report_page").render(self)
        save(lambda path: path.write_text(page, "utf-8"), file)
        return page

    def __repr__(self) -> str:
        return f"<RobustnessReport of {self.model} by {', '.join(self.methods)}: {self.verdict}>"
