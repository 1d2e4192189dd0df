"""Robustness reports in a terminal."""

from typing import TYPE_CHECKING

from rich.text import Text

from whyserve.cli.display import say, show_table
from whyserve.core.checks import CHECKS
from whyserve.core.wording import show_number

if TYPE_CHECKING:
    from whyserve.client.robustness import CounterExample, RobustnessReport

_STYLES = {"passed": "green", "robust": "green", "failed": "red", "not_robust": "red"}
_STYLES |= dict.fromkeys(("undecided", "inconclusive"), "yellow")
_VALUES = 12


def show_report(report: RobustnessReport) -> None:
    for title, decides in (("check", True), ("advice", False)):
        checks = [check for check in report.checks if CHECKS[check.name].decides == decides]
        rows = [
            check.cells | {"result": Text(check.cells["result"], _STYLES.get(check.status, "dim"))} for check in checks
        ]
        if rows:
            columns = [name for name in rows[0] if any(row[name] for row in rows)]
            show_table([title, *columns[1:]], ([row[name] for name in columns] for row in rows), wrap=False)
            say()
    notes: dict[str, list[str]] = {}
    for check in report.checks:
        if check.note and not any(check.note in need for need in report.needs):
            notes.setdefault(check.note, []).append(check.name)
    for note, names in notes.items():
        say(f"{', '.join(dict.fromkeys(names))}: {note}", "dim")
    for model in report.models:
        if model["role"] == "neither" and " " not in str(model["name"]):
            say(f"{model['name']} is neither similar nor distinct (divergence {model['divergence']:.3g})", "dim")
    if report.errors:
        say(f"{len(report.errors):,} inputs were left out; --json lists them.", "dim")
    say(f"{report.model} on {report.inputs:,} inputs, job {report.job_id}", "dim")
    say(f"Verdict: {report.verdict}", f"bold {_STYLES[report.verdict]}")
    say(report.summary)
    for need in report.needs:
        say(f"To decide: {need}")


def show_counter_example(example: CounterExample) -> None:
    say(f"Score {example.score:.4g}, from input {example.input_index}; --json gives all values.", "bold")
    for side in example.sides:
        say(f"{side.method} of {side.model} for {side.target}, seed {side.seed}: output {show_number(side.output)}")
        if side.values is not None and side.values.ndim == 1:
            say(f"  input   {side.input}")
            say(f"  values  {' '.join(show_number(value, '+') for value in side.values[:_VALUES])}")
