"""An answer's figures, drawn with matplotlib."""

import io
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import figure as matplotlib
from PIL import Image

from whyserve.client.dialogues import Figure
from whyserve.client.media_plots import DOWN, UP, literal
from whyserve.client.results import File, save
from whyserve.core.wording import show_number

_WORDS = 20
_MARKED = "#fff3c4"


def _bars(place: Any, figure: Figure) -> None:
    values, axes = np.array(figure.values), place.subplots()
    shown = np.argsort(-np.abs(values), kind="stable")[: _lines(figure)]
    spread = 1.96 * np.array(figure.std_errors)[shown] if figure.std_errors else None
    bars = axes.barh(range(len(shown)), values[shown], 0.7, color=np.where(values[shown] > 0, UP, DOWN), xerr=spread)
    axes.bar_label(bars, [show_number(value) for value in values[shown]], padding=3, fontsize=9)
    axes.set_yticks(range(len(shown)), [literal(figure.labels[at]) for at in shown])
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.margins(x=0.15)
    axes.invert_yaxis()


def _pictures(place: Any, figure: Figure) -> None:
    panels = place.subplots(1, len(figure.pictures), squeeze=False)[0]
    for axes, label, picture in zip(panels, figure.labels, figure.pictures, strict=True):
        axes.imshow(Image.open(io.BytesIO(picture)))
        axes.set_title(textwrap.fill(literal(label, 90), 90 // len(panels)), fontsize=9)
        axes.set_axis_off()


def _table(place: Any, figure: Figure) -> None:
    (axes := place.subplots()).set_axis_off()
    cells = [[literal(cell, 110) for cell in row] for row in (figure.labels, *figure.rows)]
    widths = [max(map(len, column)) + 2 for column in zip(*cells, strict=True)]
    colours = [[_MARKED if at - 1 in figure.marked else "white"] * len(widths) for at in range(len(cells))]
    axes.table(cells, colours, "left", [width / sum(widths) for width in widths], bbox=(0, 0, 1, 1))


def _proof(place: Any, figure: Figure) -> None:
    (axes := place.subplots()).set_axis_off()
    for at, (line, chosen) in enumerate(lines := figure.proof_lines):
        indent = (len(line) - len(line.lstrip())) / 100
        axes.text(indent, 1 - at / len(lines), literal(line, 100), va="top", weight="bold" if chosen else "normal")


def _lines(figure: Figure) -> int:
    counts = {"table": len(figure.rows) + 1, "pictures": 8, "proof": len(figure.proof_lines)}
    return counts.get(figure.kind, min(len(figure.values), _WORDS) if figure.kind == "words" else len(figure.values))


def draw(figures: Sequence[Figure], file: File) -> matplotlib.Figure:
    heights = [0.34 * _lines(figure) + 0.8 for figure in figures]
    page = matplotlib.Figure(figsize=(9, sum(heights)), dpi=120, layout="constrained")
    places = page.subfigures(len(figures), squeeze=False, height_ratios=heights)[:, 0]
    for place, figure in zip(places, figures, strict=True):
        place.suptitle(literal(figure.title, 100), x=0.01, ha="left")
        {"table": _table, "pictures": _pictures, "proof": _proof}.get(figure.kind, _bars)(place, figure)
    save(page.savefig, file)
    return page
