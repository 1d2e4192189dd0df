"""Figures of explained pictures and texts."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from whyserve.client.explanations import Explanation
from whyserve.core import overlays
from whyserve.core.methods import described

UP, DOWN = "#d1495b", "#2e6f95"
_LINE = 80  # characters
_SIDE = 1000  # pixels of a picture in a figure


def literal(text: str, width: int = 48) -> str:
    """A user's text, kept from being read as a formula."""
    text = " ".join(text.split())
    return (text if len(text) <= width else text[: width - 1] + "…").replace("$", r"\$")


def _heading(one: Explanation, width: int) -> str:
    target, predicted = (literal(one.batch.card.short_label(str(label))) for label in (one.target, one.predicted))
    key = (
        f"colour: where {target} is sensitive"
        if described(one.batch.method).slopes
        else f"red: for {target}; blue: against"
    )
    first = f"{one.batch.model} by {one.batch.method}: predicted {predicted}"
    return "\n".join(textwrap.fill(line, width) for line in (first, key))


def draw_pictures(explanations: Sequence[Explanation]) -> Figure:
    drawn = [overlays.overlay(one.picture(), one.values, one.frame, _SIDE) for one in explanations]
    across = min(len(drawn), 2)
    down, tallest = -(-len(drawn) // across), float(np.clip(max(p.height / p.width for p in drawn), 0.3, 1.5))
    figure = Figure(figsize=(7 * across, (7 * tallest + 0.7) * down), dpi=120, layout="constrained")
    for place, (one, picture) in enumerate(zip(explanations, drawn, strict=True), 1):
        axes = figure.add_subplot(down, across, place)
        axes.imshow(picture)
        axes.set_axis_off()
        axes.set_title(_heading(one, 75), loc="left", fontsize=10)
    return figure


def _places(one: Explanation) -> list[tuple[int, int, str]]:
    """Each word's line and column in a monospaced paragraph, and its text."""
    places, line, column, last = [], 0, 0, 0
    for word, (start, end) in zip(one.tokens, one.offsets, strict=True):
        column, word = column + (start > last and column > 0), word[:_LINE]
        line, column = (line + 1, 0) if column + len(word) > _LINE else (line, column)
        places.append((line, column, word))
        column, last = column + len(word), end
    return places


def draw_texts(explanations: Sequence[Explanation]) -> Figure:
    paragraphs = list(map(_places, explanations))
    heights = [places[-1][0] + 4 for places in paragraphs]
    figure = Figure(figsize=(_LINE * 0.1 + 0.4, 0.3 * sum(heights)), dpi=120)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-2, _LINE + 2), ylim=(sum(heights), 0))
    axes.set_axis_off()
    for one, places, top in zip(explanations, paragraphs, np.cumsum([0, *heights]), strict=False):
        axes.text(0, top + 0.5, _heading(one, 110), fontsize=10, va="top")
        for (line, column, word), share in zip(places, one.values / (np.abs(one.values).max() or 1), strict=True):
            colour = to_rgba(UP if share > 0 else DOWN, 0.75 * abs(float(share)))
            axes.add_patch(Rectangle((column, top + line + 2.3), len(word), 0.85, facecolor=colour))
            # At 12 points a monospaced character is a tenth of an inch wide.
            axes.text(column, top + line + 2.95, word, fontsize=12, family="monospace", parse_math=False)
    return figure
