"""The figures of an answer. Pictures are drawn here; all else stays data for whoever shows it."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from whyserve.core.card import ModelCard
from whyserve.core.overlays import as_png, picture_of
from whyserve.core.wording import cells_of
from whyserve.v1 import common_pb2
from whyserve.v1 import dialogue_pb2 as pb

_SIDE = 320
_FEATURES = 40  # in a table
type Outline = tuple[str, Any]
"""A name, and a Polygon."""


def bars(title: str, labels: Sequence[str], values: Any, most: int, errors: Any = None) -> pb.Figure:
    """The largest first."""
    order = np.argsort(-np.abs(values), kind="stable")[:most].tolist()
    figure = pb.Figure(kind="bars", title=title, labels=[labels[at] for at in order], values=np.take(values, order))
    if errors is not None and np.nan_to_num(errors).any():
        figure.std_errors.extend(np.nan_to_num(errors)[order].tolist())
    return figure


def table(title: str, columns: Sequence[str], rows: Iterable[tuple[Sequence[str], bool]]) -> pb.Figure:
    lines = [pb.FigureRow(cells=cells, marked=marked) for cells, marked in rows]
    return pb.Figure(kind="table", title=title, labels=columns, rows=lines)


def picture(card: ModelCard, inputs: common_pb2.Inputs, outlines: Sequence[Outline] = ()) -> bytes:
    whole = picture_of(card, inputs.images, 0)
    scale = _SIDE / max(whole.size)
    shown = whole.resize([max(round(side * scale), 1) for side in whole.size], Image.Resampling.BICUBIC)
    pen = ImageDraw.Draw(shown)
    for name, polygon in outlines:
        points = [(scale * x, scale * y) for x, y in zip(polygon.x, polygon.y, strict=True)]
        for colour, width in (("black", 5), ("#f0e442", 2)):
            pen.line([*points, *points[:1]], colour, width, "curve")
        corner = min(min(x for x, _ in points), _SIDE - 60), max(min(y for _, y in points) - 19, 0)
        pen.text(corner, " ".join(name.split())[:24], "white", font_size=15, stroke_width=2, stroke_fill="black")
    return as_png(shown)


def pictures(title: str, captioned: Sequence[tuple[str, bytes]]) -> pb.Figure:
    return pb.Figure(
        kind="pictures", title=title, labels=[one for one, _ in captioned], pictures=[one for _, one in captioned]
    )


def side_by_side(
    card: ModelCard, title: str, cases: Sequence[tuple[str, str, common_pb2.Inputs]], marked: Sequence[str] = ()
) -> pb.Figure:
    """Each case is its name, its outcome and itself. `marked` are features' display names."""
    if card.image:
        return pictures(title, [(f"{name}: {outcome}", picture(card, one)) for name, outcome, one in cases])
    if card.modality != "table":
        lines = [((name, outcome, one.texts.texts[0]), False) for name, outcome, one in cases]
        return table(title, ("", "outcome", "text"), lines)
    rows = [card.decoder.decode(one.table)[0][0] for *_, one in cases]
    used = [one for one in card.features if any(card.columns[at].kind != "unused" for at in one.columns)]
    if len(used) > _FEATURES:
        title += f" ({_FEATURES} of {len(used):,} features)"
        used = sorted(used, key=lambda one: one.display_name not in marked)[:_FEATURES]
    cells = [([(own := one.display_name), *(cells_of(card, one, row) for row in rows)], own in marked) for one in used]
    outcomes = ["outcome", *(outcome for _, outcome, _ in cases)], False
    return table(title, ["", *(name for name, *_ in cases)], [outcomes, *cells])
