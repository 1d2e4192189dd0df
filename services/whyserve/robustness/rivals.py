"""The models that the global checks compare with: the caller's others, and twins."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property, partial
from itertools import islice

import numpy as np

from whyserve.core.decoding import raise_first
from whyserve.models.inputs import decode
from whyserve.models.model import Model
from whyserve.robustness.lab import Lab, Subject
from whyserve.robustness.tolerances import Divergence
from whyserve.robustness.trials import NotApplicable
from whyserve.robustness.weights import Weights, weights_of

_STAGES = 8
_NOISE = [0.1 / 2**halvings for halvings in range(10)]
_NO_WEIGHTS = "the model has no weights that a twin could change"


def _translate(lab: Lab, other: Model, rows: np.ndarray) -> np.ndarray:
    """Through the form that a caller sends, since categories and tokens have other numbers there."""
    decoded = decode(other.version, lab.space.inputs(rows), 0, lab.work)
    raise_first(decoded.errors, f"other_models: {other.card.ref} cannot take one of the compared inputs")
    return decoded.rows


class Rivals:
    def __init__(self, lab: Lab, others: Sequence[Model], gradients: bool) -> None:
        self._lab, self._others, self._gradients = lab, others, gradients
        self.divergences: dict[Subject, float] = {}
        self.having = cache(self._having)

    @cached_property
    def _divergence(self) -> Divergence:
        divergence = Divergence(self._lab.model, self._lab.run(self._lab.examples))
        self._lab.settle(divergence.tolerances())
        return divergence

    @cached_property
    def _weights(self) -> Weights:
        return weights_of(self._lab.model, self._gradients)

    def _distance(self, subject: Subject) -> float:
        lab = self._lab
        return self._divergence(lab.model_of(subject).link.scores(lab.run(lab.examples, subject)))

    def role(self, subject: Subject) -> str:
        if subject not in self.divergences:
            self.divergences[subject] = self._distance(subject)
        divergence, settings = self.divergences[subject], self._lab.settings
        return (
            "similar"
            if divergence < settings.similar_model
            else "distinct"
            if divergence > settings.distinct_model
            else "neither"
        )

    @cached_property
    def _given(self) -> list[Subject]:
        return [Subject(one.card.ref, one, partial(_translate, self._lab, one)) for one in self._others]

    def _twin(self, what: str, number: int, top: int, share: float) -> Subject:
        build = partial(self._weights.twin, (self._lab.seed, number), top, share)
        return Subject(f"{self._lab.own.name} with {what}", build)

    def _noisy(self, number: int) -> Subject:
        """With as much noise in its weights as leaves it well within the similar models."""
        for share in _NOISE:
            twin = self._twin(
                f"{100 * share:.2g}% noise in its weights (twin {number})", number, self._weights.layers, share
            )
            if (divergence := self._distance(twin)) < self._lab.settings.similar_model / 10:
                break
        self.divergences[twin] = divergence
        return twin

    @cached_property
    def _stages(self) -> list[Subject]:
        """With ever more layers randomised, from the output down."""
        count = self._weights.layers
        tops = np.unique(np.linspace(1, count, min(count, _STAGES)).round()).astype(int).tolist()
        names = {top: f"the top {top} of {count} layers" if top < count else "all weights" for top in tops}
        return [self._twin(f"{name} randomised", 0, top, 1.0) for top, name in names.items()]

    def cascade(self) -> Iterator[Subject]:
        """A stage that leaves the model's outputs alike need not change an explanation."""
        yield from (stage for stage in self._stages if self.role(stage) == "distinct")
        if all(self.role(stage) != "distinct" for stage in self._stages):
            raise NotApplicable("random weights leave the model's outputs alike" if self._stages else _NO_WEIGHTS)

    def _having(self, role: str) -> list[Subject]:
        found = [subject for subject in self._given if self.role(subject) == role]
        if not found and self._weights.layers:
            count = self._lab.space.TWINS
            twins = map(self._noisy, range(1, 1 + count)) if role == "similar" else self._stages
            found = list(islice((twin for twin in twins if self.role(twin) == role), count))
        if not found:
            cause = f"no twin is {role}" if self._weights.layers else _NO_WEIGHTS
            raise NotApplicable(f"{cause}; give a {role} model in other_models")
        return found


def rivals_of(lab: Lab, others: Sequence[Model] = (), gradients: bool = False) -> Rivals:
    """The first call says what they are."""
    return lab.shared.get("rivals", lambda: Rivals(lab, others, gradients))
