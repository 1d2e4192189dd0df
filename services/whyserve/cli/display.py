"""Results in a terminal. Users' text is printed as text: no markup, and no control characters."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click
import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from whyserve.core.columns import Column, format_number
from whyserve.core.errors import WhyserveError, listing
from whyserve.core.wording import show_number

if TYPE_CHECKING:
    from whyserve.client.results import Explanation, Predictions, Summary
    from whyserve.core.card import ModelCard

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_SHOWN = 50
_TABLES = 10
_HOW = {
    "tree": "exact, from the trees",
    "tree_path": "exact, path-dependent",
    "linear": "exact, in closed form",
    "enumerated": "exact, over all coalitions",
    "sampled": "sampled",
    "reference": "by the reference library",
}


def _clean(text: object) -> str:
    return _CONTROLS.sub("\ufffd", str(text))


def say(text: str = "", style: str = "") -> None:
    Console(soft_wrap=True).print(Text(_clean(text), style))


def show_json(fields: Any) -> None:
    click.echo(json.dumps(fields, allow_nan=False))


def show_error(error: WhyserveError) -> None:
    click.echo(f"error: {_clean(error)} [{error.reason}]", err=True)


def show_row_errors(errors: Mapping[int, WhyserveError]) -> None:
    for error in list(errors.values())[:_TABLES]:
        show_error(error)
    if len(errors) > _TABLES:
        click.echo(f"error: {len(errors) - _TABLES:,} more rows failed; --json lists them", err=True)


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]], numeric: Sequence[int] = ()) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for at, header in enumerate(headers):
        table.add_column(Text(_clean(header)), justify="right" if at in numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else Text(_clean(cell)) for cell in row))
    Console().print(table)


def _say_more(count: int, shown: int, what: str) -> None:
    if count > shown:
        say(f"… and {count - shown:,} more {what}; --json gives all.", "dim")


def _bar(value: float, largest: float) -> Text:
    length = round(16 * abs(value) / largest) if largest > 0 else 0
    return Text(("█" if value > 0 else "░") * length, "red" if value > 0 else "blue")


def show_models(models: list[dict[str, Any]]) -> None:
    rows = [(entry["name"], entry["promoted"], ", ".join(map(str, entry["versions"]))) for entry in models]
    if rows:
        show_table(("model", "promoted", "versions"), rows)
    else:
        say("There are no models; add one with `whyserve model add`.")


def _takes(column: Column) -> str:
    known = column.categories or [format_number(level) for level in column.levels]
    extras = ["unseen"] * (column.accepts_unseen and bool(known)) + ["missing"] * column.accepts_missing
    return (
        ""
        if column.kind == "unused"
        else "; ".join([listing(known, 6)] * bool(known) + [f"may be {' or '.join(extras)}"] * bool(extras))
    )


def show_card(card: "ModelCard") -> None:
    say(f"{card.ref}: {card.source}, {card.task}", "bold")
    facts = {
        "digest": card.digest,
        "labels": listing(card.classes.values()),
        "outputs": ", ".join(
            output.name + f" ({output.scale})" * (output.name != output.scale) for output in card.outputs
        ),
        "positive": card.positive_class
        and card.positive_class + f", from probability {card.threshold}" * bool(card.threshold),
        "adverse": card.adverse,
        "reference": f"{card.reference_rows:,} rows, {card.background_rows} of them as background",
    }
    for name, fact in facts.items():
        if fact:
            say(f"{name:<10}{fact}")
    feature_of = {at: feature for feature in card.features for at in feature.columns}
    rows = [
        (
            column.name,
            column.kind,
            _takes(column),
            f"{feature_of[at].display_name} {feature_of[at].reason_code and f'[{feature_of[at].reason_code}]'}",
        )
        for at, column in enumerate(card.columns[:_SHOWN])
    ]
    show_table(("column", "kind", "takes", "explained as"), rows)
    _say_more(len(card.columns), _SHOWN, "columns")


def show_predictions(result: "Predictions") -> None:
    good = [at for at in range(len(result)) if at not in result.errors]
    if not good:
        return
    if result.card.task == "regression":
        headers = ["prediction"] if len(result.classes) == 1 else [f"target {name}" for name in result.classes]
        rows = [[at, *(f"{score:.7g}" for score in result.scores[at])] for at in good[:_SHOWN]]
    else:
        headers = ["label", result.scale]
        rows = [
            [at, result.labels[at], f"{result.scores[at, result.classes.index(result.labels[at])]:.4f}"]
            for at in good[:_SHOWN]
        ]
    show_table(["row", *headers], rows, [0, len(headers)])
    _say_more(len(good), _SHOWN, "rows")


def show_explanations(explanations: Sequence["Explanation"], top: int, reasons: int) -> None:
    for one in explanations[:_TABLES]:
        batch, account = one.batch, one.account
        say(f"Row {one.index}. {one.text}" if len(batch) > 1 else one.text, "bold")
        order = np.argsort(-np.abs(one.values), kind="stable")[:top]
        sampled, largest = one.algorithm == "sampled", np.abs(one.values).max()
        rows = [
            [
                batch.card.features[at].display_name,
                account.cells(batch.card.features[at]),
                show_number(one.values[at], "+"),
                *[f"{one.std_errors[at]:.2g}"] * sampled,
                _bar(one.values[at], largest),
            ]
            for at in order
        ]
        show_table(["feature", "value", "effect", *["std. error"] * sampled, ""], rows, [2, 3] if sampled else [2])
        _say_more(len(one.values), top, "features")
        notes = [f"{batch.model}, {batch.method} ({_HOW[one.algorithm]})"]
        notes += [
            f"{batch.scale} of {one.target}: base {show_number(one.base_value)}, output {show_number(one.output)}"
        ]
        notes += [f"fit {one.fit:.2f}"] * bool(np.isfinite(one.fit)) + ["cached"] * bool(one.cached)
        say("; ".join(notes + ["the tolerance was not reached"] * (not one.converged)), "dim")
        for place, reason in enumerate(one.reasons(reasons), 1):
            say(f"Reason {place}: {reason.code and f'[{reason.code}] '}{reason.text}")
        say()
    _say_more(len(explanations), _TABLES, "rows")


def show_summary(summary: "Summary", top: int) -> None:
    if not len(summary.values):
        return
    effect = f"mean absolute effect on {summary.target} ({summary.scale})"
    say(f"{summary.model}, {summary.method}: {effect} over {len(summary.values):,} rows", "bold")
    rows = [
        (
            summary.card.features[at].display_name,
            show_number(summary.importance[at]),
            _bar(summary.importance[at], summary.importance.max()),
        )
        for at in np.argsort(-summary.importance, kind="stable")[:top]
    ]
    show_table(("feature", "importance", ""), rows, [1])
    _say_more(len(summary.importance), top, "features")
