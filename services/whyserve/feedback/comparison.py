"""A new version beside the one before it, on examples that the new one was not trained on."""

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from whyserve.attribution.service import affordable, usual_task, usual_values
from whyserve.core.checks import QUICK_CHECKS, STATUSES
from whyserve.core.errors import FailedPrecondition, InvalidArgument
from whyserve.core.work import Work
from whyserve.feedback.knowledge import Knowledge
from whyserve.internal.v1.rule_job_pb2 import RuleJob
from whyserve.models.model import Model
from whyserve.robustness import service as quick_check
from whyserve.surrogate.surrogates import learn_rules
from whyserve.v1 import concepts_pb2, surrogate_pb2
from whyserve.v1 import feedback_pb2 as pb

_EXPLAINED, _VERIFIED = {"table": 100, "image": 32}, {"table": 10, "image": 2}
_CHANGED, _FEATURES, _RULES = 1_000, 12, 8


def labels_of(model: Model, rows: np.ndarray, work: Work) -> np.ndarray:
    return model.decide(model.link.scores(model.run(rows, work)))


def imitate(
    model: Model, labels: np.ndarray, concepts: Sequence[concepts_pb2.Concept], work: Work, **wishes: Sequence[str]
) -> surrogate_pb2.RuleSet | None:
    """A few rules for these labels of the model's reference data, if any can be learned."""
    settings = {"resamples": 0, "max_rules": _RULES, "effort": 0.3}
    request = surrogate_pb2.LearnRulesRequest(
        settings=settings, forbid=wishes.get("forbid"), require=wishes.get("require")
    )
    if model.card.image and not concepts:
        return None
    with contextlib.suppress(InvalidArgument, FailedPrecondition):
        return learn_rules(
            model, RuleJob(rules=request, known=concepts, chosen=concepts), work, lambda *_: None, labels
        )
    return None


def _share(truths: np.ndarray) -> float:
    return float(truths.mean()) if truths.size else np.nan


class Comparison:
    """`positions` are those of the held-out `rows` in the data. Their `truths` are NaN where unknown."""

    def __init__(
        self,
        before: Model | None,
        after: Model,
        positions: np.ndarray,
        rows: np.ndarray,
        truths: np.ndarray,
        work: Work,
    ) -> None:
        self._models, self._rows, self._truths, self._work = (before, after), rows, truths, work
        self._labels = {model: labels_of(model, rows, work) for model in (before, after) if model}
        self.revision = pb.Revision(model=after.card.ref, parent=before.card.ref if before else "", held_out=len(rows))
        known = ~np.isnan(truths)
        self.measure("predictions", "accuracy", lambda model: _share((self._labels[model] == truths)[known]))
        if before:
            changed = self._labels[before] != self._labels[after]
            self.revision.measures.add(group="predictions", name="changed", before=0, after=_share(changed))
            self.revision.changed.extend(positions[changed][:_CHANGED].tolist())

    def measure(self, group: str, name: str, of: Callable[[Model], float]) -> None:
        before, after = (of(model) if model else np.nan for model in self._models)
        self.revision.measures.add(group=group, name=name, before=before, after=after)

    def flips(self, name: str, variants: Iterable[np.ndarray]) -> None:
        """The share of the rows whose label is another in any of their variants."""

        flipped = {model: np.zeros(len(labels), bool) for model, labels in self._labels.items()}
        for one in variants:
            for model, labels in self._labels.items():
                flipped[model] |= labels_of(model, one, self._work) != labels

        def of(model: Model) -> float:
            return _share(flipped[model])

        self.measure("feedback", f"flips with {name}", of)

    def follows(self, name: str, row: np.ndarray, label: int) -> None:
        self.measure("feedback", name, lambda model: _share(labels_of(model, row, self._work) == label))

    def attributions(self, masks: Mapping[str, np.ndarray] = {}) -> None:
        """The share of all that a table's features have, or that lies within each picture's masks."""
        card = self._models[1].card
        some = self._rows[: affordable(card, _EXPLAINED[card.modality])]
        sizes = {model: np.abs(usual_values(model, some, None, self._work)) for model in self._labels}
        shares = {model: own / (own.sum() or 1) for model, own in sizes.items()}
        for name, mask in masks.items():
            inside = mask[: len(some)].reshape(len(some), -1)
            self.measure("concepts", name, {model: own[inside].sum() for model, own in shares.items()}.__getitem__)
        means = {model: own.sum(axis=0) for model, own in shares.items()}
        for at in np.argsort(-np.max(list(means.values()), axis=0))[:_FEATURES] if card.features else ():
            own = {model: mean[at] for model, mean in means.items()}
            self.measure("attributions", card.features[at].display_name, own.__getitem__)

    def robustness(self) -> None:
        def passed(model: Model) -> float:
            task, some = (
                usual_task(model.card, None),
                self._rows[: affordable(model.card, _VERIFIED[model.card.modality])],
            )
            records = next(quick_check.answer(model, task, some, self._work, False))[0]
            statuses = np.array(STATUSES)[records.reshape(len(some), len(QUICK_CHECKS), -1)[..., 0].astype(int)]
            return _share(np.isin(statuses, ("passed", "not_applicable")).all(axis=1))

        self.measure("robustness", "explanations that pass the quick check", passed)

    def given_rules(self, knowledge: Knowledge, trust: Sequence[float]) -> None:
        after = self._models[1]
        for rule, covered, weight in zip(knowledge.rules, knowledge.covers(self._rows).T, trust, strict=True):
            self.revision.rules.add(
                text=rule.text,
                label=after.card.labels[rule.label],
                coverage=_share(covered),
                support=_share(self._truths[covered & ~np.isnan(self._truths)] == rule.label),
                adherence=_share(self._labels[after][covered] == rule.label),
                trust=weight,
            )

    def finish(self, trained_on: int, seconds: float) -> pb.Revision:
        made, (accuracy, *others) = self.revision, self.revision.measures
        made.trained_on, made.seconds = trained_on, seconds
        sentences = [f"{made.model} was trained on {trained_on:,} examples, and judged on {made.held_out:,} others."]
        if not np.isnan(accuracy.after):
            earlier = f", where {made.parent} is on {accuracy.before:.1%}" * bool(made.parent)
            sentences.append(f"It is right on {accuracy.after:.1%}{earlier}.")
        if made.parent:
            sentences.append(f"It changes {others[0].after:.1%} of the predictions.")
            sentences.append(f"To serve it by default: whyserve model promote {made.model}")
        made.text = " ".join(sentences)
        return made
