"""The experiment of Garouani et al., "Investigating the Duality of Interpretability and Explainability in Machine
Learning", on UCI's Census Income and splice junctions. docs/knowledge.md says which choices are ours."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from whyserve.core.card import ModelCard
from whyserve.core.columns import Column
from whyserve.core.errors import cannot_read
from whyserve.feedback import hybrid
from whyserve.feedback.encoding import fresh_encoder, with_conditions
from whyserve.feedback.injection import rules_of_a_tree, tensors
from whyserve.feedback.knowledge import read_knowledge
from whyserve.models.manifest import Manifest, Settings

PAPERS_RECIPE = hybrid.Recipe(
    learns_trust=False, widths=(64, 32), dropout=0.2, batch=32, rate=1e-3, decay=0, sparsity=0, cycle=False
)
_CENSUS = (
    "age workclass fnlwgt education education_num marital_status occupation relationship race sex capital_gain "
    "capital_loss hours_per_week native_country income"
)
_LEAVES = 8
_BASES = {"M": "[A, C]", "R": "[A, G]", "Y": "[C, T]"}


@dataclass(frozen=True)
class Cell:
    name: str
    share: float
    """Of the data, to train on."""
    rules: str
    """none, right or wrong."""
    theirs: tuple[float, float] | None = None
    """The paper's accuracy in percent, on Census and on splice."""


CELLS = (
    Cell("plain", 0.7, "none", (85.52, 94.37)),
    Cell("right rules", 0.7, "right", (85.85, 94.65)),
    Cell("wrong rules", 0.7, "wrong", (84.13, 92.42)),
    Cell("plain, scarce", 0.3, "none", (83.62, 91.62)),
    Cell("right rules, scarce", 0.3, "right", (85.07, 93.04)),
    Cell("plain, 1%", 0.01, "none"),
    Cell("right rules, 1%", 0.01, "right"),
)


@dataclass(frozen=True)
class Table:
    name: str
    frame: pd.DataFrame
    labels: pd.Series
    theory: str = ""
    """Without one, a decision tree of each training split gives the rules."""

    @property
    def card(self) -> ModelCard:
        columns = [
            Column(name=name, kind="text", categories=tuple(cells.cat.categories))
            if hasattr(cells, "cat")
            else Column(name=name)
            for name, cells in self.frame.items()
        ]
        labels = tuple(self.labels.cat.categories)
        task = "binary" if len(labels) == 2 else "multiclass"
        fixed = {"source": "", "family": "onnx", "label_type": "str", "link": "softmax", "reference_rows": 0}
        return Manifest(settings=Settings(), task=task, labels=labels, columns=columns, **fixed).card(self.name, 0, "")

    @property
    def rows(self) -> np.ndarray:
        return np.array(
            [cells.cat.codes if hasattr(cells, "cat") else cells for _, cells in self.frame.items()], float
        ).T

    def split(self, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """A row that has a twin among those to train on is not judged."""
        order, twins = (
            np.random.default_rng(seed).permutation(len(self.frame)),
            pd.util.hash_pandas_object(self.frame, False).to_numpy(),
        )
        seen, others = np.split(order, [round(share * len(order))])
        return seen, others[~np.isin(twins[others], twins[seen])]


def _read(file: Path, **options: object) -> pd.DataFrame:
    try:
        return pd.read_csv(file, skipinitialspace=True, comment="|", **options)
    except OSError as error:
        raise cannot_read(file, error) from None


def _categorical(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.astype({name: "category" for name in frame if frame[name].dtype.kind not in "if"})


def census(folder: Path) -> Table:
    parts = [_read(folder / "adult" / name, names=_CENSUS.split()) for name in ("adult.data", "adult.test")]
    frame = pd.concat(parts, ignore_index=True)
    labels = frame.pop("income").str.rstrip(".").astype("category")
    return Table("Census", _categorical(frame.replace("?", "not stated")), labels)


def _place(at: int) -> str:
    return f"minus{-at}" if at < 0 else f"plus{at}"


def _reads(start: int, bases: str) -> str:
    """There is no position 0."""
    places = [at for at in range(start, 31) if at]
    return ", ".join(
        f"{_place(at)} in {_BASES.get(base, f'[{base}]')}" for at, base in zip(places, bases, strict=False)
    )


def splice_theory() -> str:
    """The experts' theory that comes with the data, in our language."""
    stops = [
        f"{name} :- {_reads(start, codon)}."
        for name, starts in (("ei_stop", (-3, -4, -5)), ("ie_stop", (1, 2, 3)))
        for start in starts
        for codon in ("TAA", "TAG", "TGA")
    ]
    return "\n".join(
        [
            f"EI :- {_reads(-3, 'MAGGTRAGT')}, not ei_stop.",
            f"IE :- pyrimidine_rich, {_reads(-3, 'YAGG')}, not ie_stop.",
            "N :- not EI, not IE.",
            f"pyrimidine_rich :- 6 of ({_reads(-15, 'Y' * 10)}).",
            *stops,
        ]
    )


def splice(folder: Path) -> Table:
    lines = _read(folder / "splice/splice.data", names=["label", "source", "bases"])
    frame = pd.DataFrame(
        lines.bases.str.strip().map(list).tolist(), columns=[_place(at) for at in range(-30, 31) if at]
    )
    return Table("splice", _categorical(frame), lines.label.astype("category"), splice_theory())


@dataclass(frozen=True)
class Outcome:
    accuracies: np.ndarray
    seconds: float


def _members(
    table: Table, cell: Cell, seeds: range, steps: bool
) -> Iterator[tuple[list[torch.Tensor], list[torch.Tensor]]]:
    """For each split, what `fit` takes, and the rows and labels to judge it on."""
    card, rows, labels = table.card, table.rows, table.labels.cat.codes.to_numpy(int)
    for seed in seeds:
        seen, unseen = table.split(cell.share, seed)
        text = "" if cell.rules == "none" else table.theory or rules_of_a_tree(card, rows[seen], labels[seen], _LEAVES)
        knowledge = read_knowledge(text, card.columns, card.labels)
        encoder = with_conditions(
            fresh_encoder(card.columns, rows[seen], steps), knowledge.conditions, rows[seen], True
        )
        shift = (cell.rules == "wrong") * (1 + seed % (len(card.labels) - 1))
        classes = (torch.tensor([rule.label for rule in knowledge.rules]).long() + shift) % len(card.labels)
        yield (
            [*tensors(encoder, knowledge, rows[seen]), torch.tensor(labels[seen]), classes],
            [*tensors(encoder, knowledge, rows[unseen]), torch.tensor(labels[unseen])],
        )


def _stacked(parts: list[torch.Tensor], shape: list[int] | None = None) -> torch.Tensor:
    """Splits may differ in their features and rules. What one lacks is zero."""
    shape = shape or [max(sizes) for sizes in zip(*(part.shape for part in parts), strict=True)]
    whole = parts[0].new_zeros((len(parts), *shape))
    for own, part in zip(whole, parts, strict=True):
        own[tuple(map(slice, part.shape))] = part
    return whole


def _together(table: Table, cell: Cell, seeds: range, recipe: hybrid.Recipe) -> Outcome:
    training, judged = zip(*_members(table, cell, seeds, recipe.learns_trust), strict=True)
    features, truths, labels, classes = (_stacked(list(parts)) for parts in zip(*training, strict=True))
    fitted = hybrid.fit(features, truths, labels, classes, len(table.card.labels), recipe, seeds[0], lambda _: None)
    most = max(len(own) for *_, own in judged)
    said = fitted.predict(
        *(_stacked([one[at] for one in judged], [most, x.shape[-1]]) for at, x in enumerate((features, truths)))
    )
    right = [(row[: len(own)] == own).double().mean().item() for row, (*_, own) in zip(said, judged, strict=True)]
    return Outcome(100 * np.array(right), fitted.seconds)


def by_their_recipe(table: Table, cell: Cell, splits: int, epochs: int) -> Outcome:
    return _together(table, cell, range(splits), replace(PAPERS_RECIPE, epochs=epochs))


def by_our_defaults(table: Table, splits: int) -> list[Outcome]:
    """For each cell. They take turns on one split at a time, so that the seconds are a job's, and can be compared."""
    runs = [
        [_together(table, cell, range(seed, seed + 1), hybrid.Recipe()) for cell in CELLS] for seed in range(splits)
    ]
    return [
        Outcome(np.concatenate([one.accuracies for one in own]), float(np.median([one.seconds for one in own])))
        for own in zip(*runs, strict=True)
    ]
