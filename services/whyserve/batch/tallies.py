"""What the report needs to know of some rows, in a form that adds up and does not grow with them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import IO, Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csc_array

from whyserve.batch.cutting import ROW
from whyserve.core.card import ModelCard
from whyserve.core.json_text import dump

DOTS = 2_000
ALL, PREDICTION = "", "prediction"
_SAMPLE_CELLS = 200_000
_FEW_CATEGORIES = 12
_GRID = 28  # a picture's map is pooled to this side
_GROUPS = 50_000  # of one kind; past that, the rarest are dropped
type Groups = dict[str, np.ndarray]
"""Under each label: its rows, and the sums of their scores, their values, and their absolute values."""


@dataclass
class Tally:
    groups: dict[str, Groups] = field(default_factory=dict)
    sample: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))
    """The rows that drew the lowest lots: each lot, the values, and the decoded columns."""

    def add(self, other: Tally) -> None:
        for kind, groups in other.groups.items():
            own = self.groups.setdefault(kind, {})
            own.update({label: own.get(label, 0) + sums for label, sums in groups.items()})
            if len(own) > 2 * _GROUPS:
                self.groups[kind] = dict(sorted(own.items(), key=lambda item: -item[1][0])[:_GROUPS])
        if other.sample.size:
            self.sample = _luckiest(np.vstack([self.sample, other.sample]) if self.sample.size else other.sample)

    def save(self, stream: IO[Any]) -> None:
        np.savez(stream, groups=np.frombuffer(dump(self.groups), np.uint8), sample=self.sample)

    @staticmethod
    def load(file: Any) -> Tally:
        with np.load(file) as stored:
            kinds = orjson.loads(stored["groups"].tobytes()).items()
            groups = {kind: {label: np.array(sums, float) for label, sums in own.items()} for kind, own in kinds}
            return Tally(groups, stored["sample"])


def _lowest(lots: np.ndarray, width: int) -> np.ndarray:
    count = min(DOTS, _SAMPLE_CELLS // width)
    return np.argpartition(lots, count)[:count] if len(lots) > count else np.arange(len(lots))


def _luckiest(sample: np.ndarray) -> np.ndarray:
    return sample[_lowest(sample[:, 0], sample.shape[1])]


def _lots(rows: np.ndarray) -> np.ndarray:
    """From the row's number alone, so that the sample does not depend on the pieces."""
    mixed = (rows.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return ((mixed ^ mixed >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)).astype(float)


def _summed(codes: np.ndarray, labels: list[str], terms: np.ndarray) -> Groups:
    members = csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), (len(labels), len(codes)))
    return {label: sums for label, sums in zip(labels, members @ terms, strict=True) if sums[0]}


def _by_label(labels: Any, terms: np.ndarray) -> Groups:
    coded = pa.chunked_array([labels] if isinstance(labels, pa.Array) else labels).combine_chunks().dictionary_encode()
    return _summed(coded.indices.to_numpy(), list(map(str, coded.dictionary.to_pylist())), terms)


def _terms(scores: np.ndarray, values: np.ndarray) -> np.ndarray:
    terms, width = np.empty((len(values), 2 + 2 * values.shape[1])), values.shape[1]
    terms[:, 0], terms[:, 1], terms[:, 2 : 2 + width] = 1, scores, values
    np.abs(terms[:, 2 : 2 + width], out=terms[:, 2 + width :])
    return terms


def _pooled(maps: np.ndarray) -> np.ndarray:
    for axis in (1, 2):
        maps = np.add.reduceat(maps, np.unique(np.arange(_GRID) * maps.shape[axis] // _GRID), axis)
    return maps.reshape(len(maps), -1)


def pooled_shape(card: ModelCard) -> tuple[int, ...]:
    assert card.image is not None
    return tuple(min(_GRID, side) for side in card.image.shape[1:])


def tally_of(card: ModelCard, answers: pa.Table, rows: np.ndarray | None, cohorts: Mapping[str, Any]) -> Tally:
    """Tables are grouped by cohort. Pictures and words are grouped under the label that was explained."""
    if not len(answers):
        return Tally()
    scores = answers["score"].to_numpy()
    if rows is not None:
        values = np.transpose([answers[f"attribution.{feature.name}"].to_numpy() for feature in card.features])
    elif card.image:
        values = _pooled(pc.list_flatten(answers["values"]).to_numpy().reshape(-1, *card.image.shape[1:]))
    else:
        values = np.zeros((len(answers), 0))
    terms = _terms(scores, values)
    by = {**({} if card.task == "regression" else {PREDICTION: answers[PREDICTION]}), **cohorts}
    by |= {} if rows is not None else {"target": answers["target"]}
    tally = Tally({ALL: {ALL: terms.sum(axis=0)}} | {kind: _by_label(labels, terms) for kind, labels in by.items()})
    if card.text:
        owners = pc.list_parent_indices(answers["words"]).to_numpy()
        targets = pa.array(map(str, answers["target"].take(owners).to_pylist()))
        words = pc.binary_join_element_wise(targets, pc.utf8_lower(pc.list_flatten(answers["words"])), "\0")
        tally.groups["words"] = _by_label(
            words, _terms(scores[owners], pc.list_flatten(answers["values"]).to_numpy()[:, None])
        )
    if rows is not None:
        for column, cells in zip(card.columns, rows.T, strict=True) if not cohorts else ():
            if 1 < len(column.categories) <= _FEW_CATEGORIES and column.name not in tally.groups:
                codes = np.nan_to_num(cells, nan=-2).astype(np.int32) + 2
                tally.groups[column.name] = _summed(codes, ["", "(unseen)", *column.categories], terms)
        lots = _lots(answers[ROW].to_numpy())
        kept = _lowest(lots, 1 + values.shape[1] + rows.shape[1])
        tally.sample = np.column_stack([lots[kept], values[kept], rows[kept]])
    return tally
