"""Example-based answers as the gateway, the engine and the clients all know them."""

import numpy as np

from whyserve.core.card import ModelCard
from whyserve.core.rules import REGRESSION_LABELS
from whyserve.v1 import common_pb2

MISSES = "near_miss", "far_miss"
WITHOUT_INPUTS = "prototypes", "mistakes"
KINDS = "similar", *MISSES, *WITHOUT_INPUTS
SIMILARITIES = {
    "table": ("features", "attributions", "rules"),
    "image": ("features", "attributions", "concepts", "rules"),
    "text": ("features", "attributions"),
}
YES, NO = "yes", "no"


def case_labels(card: ModelCard) -> tuple[str, ...]:
    return REGRESSION_LABELS if card.task == "regression" else card.labels


def spoken(card: ModelCard, label: str) -> str:
    """A label as a sentence has it."""
    return card.short_label(label) if card.label_type == "str" or card.task == "regression" else f"class {label}"


def as_inputs(card: ModelCard, row: np.ndarray) -> common_pb2.Inputs:
    """A decoded row as a caller would send it."""
    inputs = common_pb2.Inputs()
    for column, cell in zip(card.columns, row.tolist(), strict=True):
        if column.kind == "text":
            inputs.table.columns.add(name=column.name, texts=[str(column.value(cell) or "")])
        elif column.kind != "unused":
            inputs.table.columns.add(name=column.name, numbers=[cell])
    return inputs
