"""An anchor's record as a message."""

import numpy as np

from whyserve.core.card import ModelCard
from whyserve.core.wording import join, show_cell
from whyserve.v1 import attribution_pb2 as pb


def read_anchor(card: ModelCard, extra: np.ndarray) -> pb.Anchor:
    """`extra` holds the precision, its bound, the coverage, and two ends for each column."""
    precision, bound, coverage = extra[:3].tolist()
    anchor = pb.Anchor(precision=precision, precision_bound=bound, coverage=coverage)
    shown = {feature.columns: feature.display_name for feature in card.features}
    for at, (low, high) in enumerate(extra[3:].reshape(-1, 2).tolist() if precision == precision else ()):
        column, ends = card.columns[at], {"over": low, "at_most": high}
        if not low < high:
            condition = anchor.conditions.add(equals=show_cell(column.value(low)))
            words = condition.equals
        elif ends := {name: end for name, end in ends.items() if np.isfinite(end)}:
            condition = anchor.conditions.add(over=ends.get("over"), at_most=ends.get("at_most"))
            words = join([f"{name.replace('_', ' ')} {show_cell(end)}" for name, end in ends.items()])
        else:
            continue
        condition.column, condition.text = column.name, f"{shown.get((at,), column.name)} is {words}"
    return anchor
