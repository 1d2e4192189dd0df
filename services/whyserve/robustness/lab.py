"""What one assessment's checks share: its inputs, its tolerances, and every explanation made so far."""

import hashlib
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from cachetools import LRUCache

from whyserve.core.checks import Settings
from whyserve.core.errors import InvalidArgument
from whyserve.core.work import Work, spans
from whyserve.models.model import Model
from whyserve.models.once import Once
from whyserve.robustness import metrics, tolerances
from whyserve.robustness.explainers import Explainer
from whyserve.robustness.spaces.base import Random, Space

_KEPT_BYTES = 256 * 2**20
_ROWS_BYTES = 64 * 2**20
_FLOOR = 2**0.5 / 4


@dataclass(frozen=True, eq=False)
class Subject:
    """A model to explain. A twin is built when it is needed, since a few of a deep network's fill the memory."""

    name: str
    model: Model | Callable[[], Model]
    translate: Callable[[np.ndarray], np.ndarray] = np.asarray
    """From the checked model's rows to its own."""


class Ask(NamedTuple):
    """One explanation."""

    subject: Subject
    explainer: Explainer
    row: np.ndarray
    target: int
    seed: int


def _space_of(model: Model) -> Space:
    name = f"{model.card.modality}s"
    return getattr(import_module(f"{__package__}.spaces.{name}"), name.capitalize())(model)


def _name(row: np.ndarray) -> bytes:
    return row.tobytes() if row.nbytes <= 256 else hashlib.sha256(np.ascontiguousarray(row).data).digest()


class Lab:
    """A check's sample number `draw` starts from the input `draw % len(rows)`.

    All that it draws follows from the seed and that number, so it can be replayed by itself.
    """

    def __init__(
        self, model: Model, rows: np.ndarray, target: int | None, output: str, seed: int, given: Settings, work: Work
    ) -> None:
        self.model, self.output, self.seed, self.work, self._target = model, output, seed, work, target
        self.space = space = model.prepared.get("space", lambda: _space_of(model))
        self.own = Subject(model.card.ref, model)
        self.metric, self.computed = metrics.choose(given.metric, given.top_k), 0
        self._twins: dict[Subject, Model] = {}
        self._building = threading.Lock()
        self._kept: LRUCache[tuple[Any, ...], np.ndarray] = LRUCache(_KEPT_BYTES, lambda values: values.nbytes + 300)
        self.under_test: Sequence[Explainer] = ()
        """A whole report's methods."""
        self.shared = Once()
        """What several checks work out alike."""

        most = given.samples or max(space.SAMPLES, given.min_samples)
        chosen = np.random.default_rng(seed).permutation(len(rows))[:most] if len(rows) > 1 else np.zeros(1, int)
        native = model.run(rows[chosen], work)
        finite = np.isfinite(native).all(axis=1)
        if not finite.any():
            raise InvalidArgument("NON_FINITE_OUTPUT", "inputs: the model fails, or gives NaN or infinity, on all")
        self.positions, self.native = chosen[finite], native[finite]
        self.rows, self.complete = rows[self.positions], len(rows) <= most
        self.targets = self._targets(self.native).tolist()

        native = model.prepared.get("examples", lambda: model.run(space.examples, work))
        self.pool_native = np.vstack([self.native, native])
        """The native scores of the inputs, then of the examples."""
        self.pool_outputs = cache(lambda target: model.link.select(self.pool_native, target, output))
        self._examples = slice(len(self.rows) if space.grounded else 0, None)
        reach = given.similar_input or space.reach
        defaults = {
            "samples": most,
            "similar_input": reach,
            "radius": space.radius(reach),
            **model.prepared.get(("outputs", output, target), self._output_tolerances, keep=space.grounded),
            **model.prepared.get(
                ("explanations", given.metric),
                lambda: tolerances.of_explanations(space, self.metric),
                keep=given.top_k is None,
            ),
        }
        self.settings: Any = given
        """With the defaults filled in: those for models, once models are compared."""
        self.settle(defaults)

    def close(self) -> None:
        """Frees the twins and explanations now. The lab itself waits for the cycle collector."""
        self._twins.clear()
        self._kept.clear()

    def settle(self, defaults: dict[str, Any]) -> None:
        """Fills in settings that the caller left open."""
        self.settings = self.settings.model_copy(
            update={name: value for name, value in defaults.items() if getattr(self.settings, name) is None}
        )

    def _targets(self, native: np.ndarray) -> np.ndarray:
        fixed = self._target
        return self.model.decide(self.model.link.scores(native)) if fixed is None else np.full(len(native), fixed)

    def _output_tolerances(self) -> dict[str, float]:
        """Stand-ins say little about each other, so without real examples the inputs are compared with them."""
        firsts = self.pool_native[self._examples] if self.space.grounded else self.native
        return tolerances.of_outputs(lambda target: self.pool_outputs(target)[self._examples], self._targets(firsts))

    @cached_property
    def examples(self) -> np.ndarray:
        """The rows on which models are compared."""
        return self.space.examples if self.space.grounded else np.vstack([self.rows[:16], self.space.examples])

    def pool_row(self, at: int) -> np.ndarray:
        return self.rows[at] if at < len(self.rows) else self.space.examples[at - len(self.rows)]

    def random(self, purpose: str, draw: int) -> Random:
        return np.random.Generator(np.random.SFC64([self.seed, crc32(purpose.encode()), draw]))

    def place(self, draw: int) -> int:
        return draw % len(self.rows)

    def anchor(self, explainer: Explainer, draw: int) -> Ask:
        """The explanation that a sample starts from. The first input's has the caller's own seed."""
        at = self.place(draw)
        return Ask(self.own, explainer, self.rows[at], self.targets[at], (self.seed + 2 * at) % 2**64)

    def other_seed(self, draw: int) -> int:
        """Never that of an anchor."""
        return (self.seed + 2 * draw + 1) % 2**64

    def parts(self, draw: int) -> np.ndarray:
        at = self.place(draw)
        return self.shared.get(("parts", at), lambda: self.space.parts(self.rows[at]).astype(np.uint16))

    def summed(self, values: np.ndarray, draw: int) -> np.ndarray:
        """One value for each feature, superpixel or word."""
        return np.bincount(self.parts(draw).ravel(), values.ravel())

    def pooled(self, values: np.ndarray, draw: int) -> np.ndarray:
        """A map with each pixel at the mean of its superpixel."""
        if values.ndim == 1:
            return values
        return (self.summed(values, draw) / self.summed(np.ones_like(values), draw))[self.parts(draw)]

    def model_of(self, subject: Subject) -> Model:
        if isinstance(subject.model, Model):
            return subject.model
        with self._building:
            if subject not in self._twins:
                if len(self._twins) >= self.space.KEPT_TWINS:
                    self._twins.clear()
                self._twins[subject] = subject.model()
            return self._twins[subject]

    def run(self, rows: np.ndarray, subject: Subject | None = None) -> np.ndarray:
        """Native scores."""
        subject = subject or self.own
        return self.model_of(subject).run(subject.translate(rows), self.work)

    def movements(self, draws: Sequence[int], candidates: Sequence[np.ndarray]) -> list[np.ndarray]:
        """How far the output on each draw's candidates lies from that on its input."""
        rows = np.concatenate(candidates)
        native, found, start = self.run(rows) if len(rows) else self.native[:0], [], 0
        for draw, own in zip(draws, candidates, strict=True):
            at = self.place(draw)
            outputs = self.model.link.select(native[start : (start := start + len(own))], self.targets[at], self.output)
            found.append(np.abs(outputs - self.pool_outputs(self.targets[at])[at]))
        return found

    def _batch_of(self, ask: Ask) -> tuple[Subject, Explainer, int, int]:
        return ask.subject, ask.explainer, ask.target, ask.seed if ask.explainer.seeded else 0

    def explain(self, asks: Sequence[Ask]) -> list[np.ndarray]:
        """Each is computed once, together with all that share its model, target and seed."""
        keys = [(self._batch_of(ask), _name(ask.row)) for ask in asks]
        found = {key: values for key in keys if (values := self._kept.get(key)) is not None}
        batches: dict[tuple[Subject, Explainer, int, int], dict[bytes, np.ndarray]] = {}
        for ask, key in zip(asks, keys, strict=True):
            if key not in found:
                batches.setdefault(key[0], {})[key[1]] = ask.row

        def compute(batch: tuple[Subject, Explainer, int, int]) -> None:
            (subject, explainer, target, seed), names = batch, list(batches[batch])
            model = self.model_of(subject)
            for some in spans(len(names), _ROWS_BYTES // self.rows[0].nbytes):
                rows = given = subject.translate(np.array([batches[batch][name] for name in names[some]]))
                if explainer.baseline is not None:
                    given = np.hstack([rows, subject.translate(explainer.baseline[None]).repeat(len(rows), axis=0)])
                values = explainer(model, given, target, seed, self.work)
                for name, row, own in zip(names[some], rows, values, strict=True):
                    found[batch, name] = self.space.shaped(own, row).astype(float)

        if self.model.card.modality == "table":
            self.work.each(compute, list(batches))
        else:  # one batch fills the device
            for batch in batches:
                compute(batch)
        for batch, rows in batches.items():
            self._kept.update({(batch, name): found[batch, name] for name in rows})
            self.computed += len(rows)
        return [found[key] for key in keys]

    def floor(self, explainer: Explainer) -> float:
        """An explanation far smaller than the method's usual ones says "nothing", however much it changes."""

        def measure() -> float:
            asks = [self.anchor(explainer, draw) for draw in range(min(len(self.rows), self.space.BATCH))]
            return _FLOOR * float(np.nan_to_num(np.median(list(map(metrics.size, self.explain(asks))))))

        return self.shared.get(("floor", explainer), measure) if len(self.rows) > 1 else 0.0
