"""Answers and reference examples in a terminal."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from whyserve.cli.display import bar, say, show_table
from whyserve.core.wording import show_cell, show_number

if TYPE_CHECKING:
    from whyserve.client.cases import Case
    from whyserve.client.dialogues import Answer, Figure

_WORDS = 12


def _show_figure(figure: Figure) -> None:
    say(f"\n{figure.title}", "bold")
    if figure.kind == "table":
        rows = [("*" * (at in figure.marked), *row) for at, row in enumerate(figure.rows)]
        show_table(("", *figure.labels), rows)
    elif figure.kind == "proof":
        for line, chosen in figure.proof_lines:
            say(("> " if chosen else "  ") + line, "bold" * chosen)
    elif figure.kind == "pictures":
        say(f"{'; '.join(figure.labels)}. --plot draws them.", "dim")
    else:
        order = sorted(range(len(figure.values)), key=lambda at: -abs(figure.values[at]))
        errors = [f"± {show_number(1.96 * error)}" for error in figure.std_errors] or [""] * len(order)
        largest = max(map(abs, figure.values))
        lines = [
            (figure.labels[at], show_number(figure.values[at]), errors[at], bar(figure.values[at], largest))
            for at in (order[:_WORDS] if figure.kind == "words" else order)
        ]
        show_table(("", "value", "", ""), lines, [1])


def show_answer(answer: Answer, echo: bool) -> None:
    if echo and answer.asked:
        say(f"? {answer.asked}", "bold")
    say(answer.text)
    for figure in answer.figures:
        _show_figure(figure)
    say(f"\nYou could ask: {' · '.join(answer.follow_ups)}\n", "dim")


def show_cases(cases: Sequence[Case]) -> None:
    if cases and isinstance(cases[0].input, dict):
        rows = [(name, *(show_cell(one.input[name]) for one in cases)) for name in cases[0].input]
        show_table(("", *(f"case {one.index}" for one in cases)), rows)
    elif cases and isinstance(cases[0].input, str):
        show_table(("case", "text"), [(one.index, one.input) for one in cases])
