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
    if column.kind == "unused":
        return ""
    known = column.categories or [format_number(level) for level in column.levels]
    allowed = {"unseen": column.accepts_unseen and known, "missing": column.accepts_missing}
    extras = " or ".join(word for word, is_allowed in allowed.items() if is_allowed)
    return "; ".join(filter(None, [listing(known, 6) if known else "", f"may be {extras}" if extras else ""]))


def _coded(code: str, text: str) -> str:
    return f"[{code}] {text}" if code else text


def show_card(card: "ModelCard") -> None:
    say(f"{card.ref}: {card.source}, {card.task}", "bold")
    facts = {
        "digest": card.digest,
        "labels": listing(card.classes.values()),
        "outputs": ", ".join(o.name if o.name == o.scale else f"{o.name} ({o.scale})" for o in card.outputs),
        "positive": card.positive_class,
        "threshold": card.threshold,
        "adverse": card.adverse,
        "reference": f"{card.reference_rows:,} rows, and {card.background_rows} background rows",
    }
    for name, fact in facts.items():
        if fact:
            say(f"{name:<10}{fact}")
    shown_as = {at: _coded(f.reason_code, f.display_name) for f in card.features for at in f.columns}
    rows = [(column.name, column.kind, _takes(column), shown_as[at]) for at, column in enumerate(card.columns[:_SHOWN])]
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


def _show_values(one: "Explanation", top: int) -> None:
    account, largest, sampled = one.account, np.abs(one.values).max(), one.algorithm == "sampled"
    rows = []
    for at in np.argsort(-np.abs(one.values), kind="stable")[:top]:
        feature, value = one.batch.card.features[at], one.values[at]
        error = [f"{one.std_errors[at]:.2g}"] if sampled else []
        rows.append(
            [feature.display_name, account.cells(feature), show_number(value, "+"), *error, _bar(value, largest)]
        )
    numbers = ["effect", "std. error"] if sampled else ["effect"]
    show_table(["feature", "value", *numbers, ""], rows, range(2, 2 + len(numbers)))
    _say_more(len(one.values), top, "features")


def _notes(one: "Explanation") -> str:
    batch = one.batch
    notes = [
        f"{batch.model}, {batch.method} ({_HOW[one.algorithm]})",
        f"{batch.scale} of {one.target}: base {show_number(one.base_value)}, output {show_number(one.output)}",
        f"fit {one.fit:.2f}" if np.isfinite(one.fit) else "",
        "cached" if one.cached else "",
        "" if one.converged else "the tolerance was not reached",
    ]
    return "; ".join(filter(None, notes))


def show_explanations(explanations: Sequence["Explanation"], top: int, reasons: int) -> None:
    for one in explanations[:_TABLES]:
        say(f"Row {one.index}. {one.text}" if len(one.batch) > 1 else one.text, "bold")
        _show_values(one, top)
        say(_notes(one), "dim")
        for place, reason in enumerate(one.reasons(reasons), 1):
            say(f"Reason {place}: {_coded(reason.code, reason.text)}")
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
