"""Results in a terminal. Users' text is printed as text: no markup, and no control characters."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click
import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from whyserve.core.columns import Column, format_number
from whyserve.core.errors import WhyserveError, listing
from whyserve.core.methods import described
from whyserve.core.wording import show_number

if TYPE_CHECKING:
    from whyserve.client.explanations import Explanation
    from whyserve.client.results import LayerRanking, Predictions, Summary
    from whyserve.core.card import ModelCard

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_SHOWN = 50
_TABLES = 10
_HOW = {
    "tree": "exact, from the trees",
    "tree_path": "exact, path-dependent",
    "linear": "exact, in closed form",
    "enumerated": "exact, over all coalitions",
    "direct": "computed directly",
    "sampled": "sampled",
    "quadrature": "by quadrature",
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


def _named(error: WhyserveError, names: Sequence[str]) -> WhyserveError:
    """With the file's name for an input's position."""
    place = re.fullmatch(r"inputs\[(\d+)]", error.field) if names else None
    return type(error)(error.reason, error.message.replace(place[0], names[int(place[1])], 1)) if place else error


@contextmanager
def naming_inputs(names: Sequence[str]) -> Iterator[None]:
    try:
        yield
    except WhyserveError as error:
        raise _named(error, names) from None


def show_row_errors(errors: Mapping[int, WhyserveError], names: Sequence[str]) -> None:
    for error in list(errors.values())[:_TABLES]:
        show_error(_named(error, names))
    if len(errors) > _TABLES:
        click.echo(f"error: {len(errors) - _TABLES:,} more rows failed; --json lists them", err=True)


def show_table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], numeric: Sequence[int] = (), wrap: bool = True
) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=not wrap)
    for at, header in enumerate(headers):
        table.add_column(Text(_clean(header)), justify="right" if at in numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else Text(_clean(cell)) for cell in row))
    Console(width=None if wrap else 200).print(table)


def say_more(count: int, shown: int, what: str) -> None:
    if count > shown:
        say(f"… and {count - shown:,} more {what}; --json gives all.", "dim")


def bar(value: float, largest: float) -> Text:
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


def _input(card: ModelCard) -> str:
    if card.modality == "facts":
        return "an example in Prolog, with any facts of its own"
    if card.image is None:
        return f"text of up to {card.text.max_tokens:,} tokens" if card.text else ""
    shape, steps = "×".join(map(str, card.image.shape)), card.image.preprocessing
    if steps is None:
        return f"preprocessed float arrays of {shape}"
    resize = "×".join(map(str, steps.resize)) + (" on the shorter side" if len(steps.resize) == 1 else "")
    mean, std = (", ".join(f"{number:.4g}" for number in numbers) for numbers in (steps.mean, steps.std))
    return f"pictures, resized to {resize} ({steps.interpolation}), cropped to {shape}; mean {mean}; std {std}"


def show_card(card: ModelCard) -> None:
    say(f"{card.ref}: {card.source}, {card.task}", "bold")
    facts = {
        "digest": card.digest,
        "parent": card.parent,
        "labels": listing(card.classes.values()),
        "outputs": ", ".join(o.name if o.name == o.scale else f"{o.name} ({o.scale})" for o in card.outputs),
        "positive": card.positive_class,
        "threshold": card.threshold,
        "adverse": card.adverse,
        "input": _input(card),
        "reference": f"{card.reference_rows:,} "
        + (f"rows, and {card.background_rows} background rows" if card.columns else f"{card.modality}s"),
        "stored as": card.family + ", with exact SHAP" * card.exact_trees,
        "methods": ", ".join(card.methods),
        "layers": card.layers and f"{listing((layer.name for layer in reversed(card.layers)), 8)}; --json gives all",
    }
    for name, fact in facts.items():
        if fact:
            say(f"{name:<10}{fact}")
    if not card.columns:
        return
    shown_as = {at: _coded(f.reason_code, f.display_name) for f in card.features for at in f.columns}
    rows = [(column.name, column.kind, _takes(column), shown_as[at]) for at, column in enumerate(card.columns[:_SHOWN])]
    show_table(("column", "kind", "takes", "explained as"), rows)
    say_more(len(card.columns), _SHOWN, "columns")


def show_predictions(result: Predictions, names: Sequence[str]) -> None:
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
    if names:
        show_table(
            ["file", *headers], [[names[at], *row[1:]] for at, row in zip(good, rows, strict=False)], [len(headers)]
        )
    else:
        show_table(["row", *headers], rows, [0, len(headers)])
    say_more(len(good), _SHOWN, "rows")


def _show_values(one: Explanation, top: int) -> None:
    """The strongest features, or the strongest words in the text's order."""
    account, largest, sampled = one.account, np.abs(one.values).max(), one.algorithm == "sampled"
    card, rows, contextual = one.batch.card, [], one.batch.method == "ciu"
    strongest = np.argsort(-np.abs(one.values), kind="stable")[:top]
    for at in np.sort(strongest) if card.text else strongest:
        if card.text:
            what = [one.tokens[at], "{}:{}".format(*one.offsets[at])]
        else:
            what = [card.features[at].display_name, account.cells(card.features[at])]
        error = [f"{one.std_errors[at]:.2g}"] if sampled else []
        error += [f"{one.importance[at]:.2f}", f"{one.utility[at]:.2f}"] if contextual else []
        rows.append([*what, show_number(one.values[at], "+"), *error, bar(one.values[at], largest)])
    numbers = ["slope" if described(one.batch.method).slopes else "effect", *["std. error"] * sampled]
    numbers += ["importance", "utility"] * contextual
    show_table(
        [*(["word", "at"] if card.text else ["feature", "value"]), *numbers, ""], rows, range(2, 2 + len(numbers))
    )
    say_more(len(one.values), top, "words" if card.text else "features")


def _notes(one: Explanation) -> str:
    batch = one.batch
    base = f"base {show_number(one.base_value)}, " if described(batch.method).adds_up else ""
    notes = [
        f"{batch.model}, {batch.method} ({_HOW[one.algorithm]})",
        f"{batch.scale} of {one.target}: {base}output {show_number(one.output)}",
        f"fit {one.fit:.2f}" if np.isfinite(one.fit) else "",
        f"completeness gap {show_number(one.gap)}" if np.isfinite(one.gap) else "",
        f"layer {batch.params['layer']}" if batch.params.get("layer") else "",
        "cached" if one.cached else "",
        "" if one.converged else "the tolerance was not reached",
    ]
    return "; ".join(filter(None, notes))


def show_explanations(explanations: Sequence[Explanation], top: int, reasons: int, names: Sequence[str] = ()) -> None:
    for one in explanations[:_TABLES]:
        name = f"{names[one.index]}:" if names else f"Row {one.index}."
        say(f"{name} {one.text}" if len(one.batch) > 1 else one.text, "bold")
        if not one.batch.card.image:
            _show_values(one, top)
        say(_notes(one), "dim")
        if one.trust:
            say(one.trust.text)
        for place, reason in enumerate(one.reasons(reasons) if reasons else [], 1):
            say(f"Reason {place}: {_coded(reason.code, reason.text)}")
        say()
    say_more(len(explanations), _TABLES, "rows")


def show_summary(summary: Summary, top: int) -> None:
    if not len(summary.values):
        return
    effect = f"mean absolute effect on {summary.target} ({summary.scale})"
    say(f"{summary.model}, {summary.method}: {effect} over {len(summary.values):,} rows", "bold")
    rows = [
        (
            summary.card.features[at].display_name,
            show_number(summary.importance[at]),
            bar(summary.importance[at], summary.importance.max()),
        )
        for at in np.argsort(-summary.importance, kind="stable")[:top]
    ]
    show_table(("feature", "importance", ""), rows, [1])
    say_more(len(summary.importance), top, "features")


def show_layers(ranking: LayerRanking, top: int) -> None:
    if not ranking.layers:
        return
    say(f"{ranking.model}: each layer's Grad-CAM for {ranking.target}, summed ({ranking.scale})", "bold")
    shapes = {layer.name: "×".join(map(str, layer.shape)) for layer in ranking.card.layers}
    rows = [
        (name, shapes[name], show_number(value), bar(value, ranking.importance[0]))
        for name, value in zip(ranking.layers[:top], ranking.importance, strict=False)
    ]
    show_table(("layer", "maps", "importance", ""), rows, [2])
    say_more(len(ranking.layers), top, "layers")
