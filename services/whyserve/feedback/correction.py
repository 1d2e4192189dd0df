"""Applies feedback: it corrects the targets, relearns the rules under it, and then guides the network."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import torch
from google.protobuf.json_format import MessageToDict
from torch import Tensor

from whyserve.concepts.data import Study
from whyserve.core import limits
from whyserve.core.card import ModelCard
from whyserve.core.job_settings import FeedbackSettings
from whyserve.core.logic import Clause
from whyserve.core.rules import HEAD, unpack_clause
from whyserve.core.work import Tell, Work
from whyserve.feedback import hybrid, tuning, versions
from whyserve.feedback.comparison import Comparison, imitate, labels_of
from whyserve.feedback.encoding import fresh_encoder, with_conditions
from whyserve.feedback.knowledge import Knowledge, in_turn, joined, of_one_row, read_knowledge
from whyserve.feedback.lessons import Lessons
from whyserve.feedback.regions import ignored_masks, masks_of
from whyserve.feedback.variants import other_values
from whyserve.internal.v1.feedback_job_pb2 import FeedbackJob
from whyserve.models.links import Link
from whyserve.models.loaded import LoadedModels
from whyserve.models.manifest import NETWORK, Lineage, Manifest
from whyserve.models.media_model import MediaModel
from whyserve.models.model import Model, TableModel
from whyserve.models.networks.graph import Graph
from whyserve.models.reference import sample_rows
from whyserve.surrogate.imitation import split
from whyserve.surrogate.lists import first_fired
from whyserve.v1 import feedback_pb2 as pb

_HELD_OUT, _JUDGED_PICTURES = 0.2, 200
_STRESS = 0.01  # of the examples: how many a given label counts for, at most
_MUST = 100.0  # logits, more than a network has to set against it


class _Correction:
    """It compares with `asked`, and starts from that one's base, so that withdrawn feedback leaves no trace."""

    def __init__(self, models: LoadedModels, asked: Model, job: FeedbackJob, work: Work, tell: Tell) -> None:
        self._models, self._asked, self._job, self._work = models, asked, job, work
        self._settings, lineage = (
            FeedbackSettings.parse(MessageToDict(job.apply.settings)),
            asked.version.manifest.lineage,
        )
        card = models.repository.open(lineage.base).card if lineage and lineage.base else asked.card
        self._base = models.get(card.ref, card.digest, bool(card.image))
        self._study = Study(asked, work, tell)
        self._lessons = lessons = Lessons(self._study, job.concepts)
        lessons.truths = Lessons(Study(self._base, work, tell), ()).truths
        ids = tuple(one.id for one in job.feedback)
        self._lineage = Lineage(kind="feedback", parent=asked.card.ref, base=card.ref, feedback=ids)
        seen = split(lessons.data.count, _HELD_OUT, job.apply.seed)
        seen[[one.index for one in self._of("label") if one.HasField("index")]] = True
        self._seen, self._held = np.flatnonzero(seen), np.flatnonzero(~seen)
        if card.image:
            self._seen = np.union1d(self._seen[sample_rows(len(self._seen), limits.TUNED_PICTURES)], self._relabelled)
            self._held = self._held[sample_rows(len(self._held), _JUDGED_PICTURES)]

    def _of(self, kind: str) -> list[pb.Feedback]:
        return [one for one in self._job.feedback if one.kind == kind]

    @property
    def _relabelled(self) -> np.ndarray:
        return np.array([one.index for one in self._of("label") if one.HasField("index")], int)

    def _said(self, model: Model) -> np.ndarray:
        return np.concatenate([labels_of(model, rows, self._work) for _, rows in self._lessons.data.batches()])

    def _targets(self) -> tuple[np.ndarray, str]:
        """Each reference example's label, as a share for each class; and the rules that were learned for those.

        It is the true one, or else the base's. A rule overrides that, and a given label overrides all.
        """
        lessons, card, truths = self._lessons, self._asked.card, self._lessons.truths
        for one in self._of("label"):
            if one.HasField("index"):
                truths[one.index] = lessons.label(one)
        labels = (
            np.where(np.isnan(truths), self._said(self._base), truths).astype(int)
            if np.isnan(truths).any()
            else truths.astype(int)
        )
        settled = np.isin(lessons.everything, self._relabelled)
        for label, covered in (found for one in self._of("rule")[::-1] for found in lessons.ruled(one)[::-1]):
            labels[covered & ~settled] = label
            settled |= covered
        ignored = [one.about for one in self._of("ignore") if one.about]
        hidden = {concept.id for one in self._of("ignore") if one.model == card.ref for concept in one.concepts}
        concepts = [one for one in lessons.concepts if one.id not in hidden and one.name not in ignored]
        wishes = {"forbid": [] if card.image else ignored, "require": [one.about for one in self._of("matters")]}
        rules, targets = imitate(self._asked, labels, concepts, self._work, **wishes), np.eye(len(card.labels))[labels]
        if rules and wishes["require"]:  # where a rule that has what matters fires, it has half the say
            clauses = [Clause(HEAD, unpack_clause(rule.clause).body) for rule in rules.rules]
            fired = first_fired(lessons.cases(rules.terms).covers(clauses))
            for at, rule in enumerate(rules.rules):
                own = (fired == at) & ~settled
                targets[own] = (targets[own] + np.eye(len(card.labels))[card.labels.index(rule.label)]) / 2
        return targets, rules.text if rules else ""

    def _training(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Positions with their targets, and the rows that came with labels, which follow the reference data's."""
        given, lessons = [one for one in self._of("label") if not one.HasField("index")], self._lessons
        rows = np.array([lessons.example(one) for one in given]).reshape(len(given), self._asked.card.row_width)
        stressed = np.append(self._relabelled, lessons.data.count + np.arange(len(given)))
        repeats = int(np.clip(len(self._seen) // 4 // max(len(stressed), 1), 1, max(_STRESS * len(self._seen), 8)))
        positions = np.append(self._seen, stressed.repeat(repeats)).astype(int)
        every = np.vstack([targets, np.eye(targets.shape[1])[[lessons.label(one) for one in given]]])
        return positions, every[positions], rows

    def _of_a_table(self, base: TableModel, targets: np.ndarray) -> tuple[ModelCard, float]:
        card, (positions, targets, given) = base.card, self._training(targets)
        rows = np.vstack([base.reference.rows, given])[positions]
        ignored = [column for one in self._of("ignore") for column in self._lessons.columns(one)]
        settings, encoder, link = self._settings.with_usual(card), base.predictor.encoder, base.link
        if "saliency" in card.refusals:  # it is no network, so a new one takes its place
            encoder, link = fresh_encoder(card.columns, rows, True), Link("softmax", card.task)
            sizes = len(encoder.outputs), *hybrid.Recipe.widths, 1 if card.task == "binary" else len(card.labels)
            body: torch.nn.Module = hybrid.Dense(sizes, 1, torch.Generator().manual_seed(self._job.apply.seed)).member(
                0
            )
        else:
            body = tuning.Trainable(base.network()[0].graph)
        features, hidden = torch.tensor(encoder(rows, np.float32)).float(), np.isin(encoder.sources, ignored)
        module = tuning.Scored(
            body, link, hidden & ("suppression" in (settings.guidance or ())), features.mean(0).numpy()
        )
        masks = torch.tensor(hidden).expand(len(rows), -1)

        def examples(some: np.ndarray) -> tuple[Tensor, Tensor]:
            return features[some], masks[: len(some)]

        seconds = tuning.tune(module, module, examples, targets, settings, 256, self._job.apply.seed, self._study.reach)
        self._study.begin("storing it", 0.8)
        final: torch.nn.Module = module
        if self.knowledge.rules:
            wired = in_turn(joined([self.knowledge, *self._exceptions()]))
            encoder = with_conditions(encoder, wired.conditions, rows, False)
            toward = hybrid.directions(torch.tensor([rule.label for rule in wired.rules]), len(card.labels))
            final = hybrid.Hybrid(module, wired, toward * _MUST, False)
        truths = self._lessons.truths if len(base.reference.truths) or len(self._relabelled) else base.reference.truths
        assert isinstance(self._asked, TableModel)
        reference = replace(base.reference, truths=truths, background=self._asked.reference.background)
        manifest = versions.as_network(self._manifest, self._lineage, reference)
        return versions.store_table(self._models.repository, card.name, manifest, encoder, final, reference), seconds

    @property
    def _manifest(self) -> Manifest:
        """The base's, with the settings that the asked version has been given since."""
        settings = self._asked.version.manifest.settings
        return self._base.version.manifest.model_copy(update={"settings": settings, "lineage": self._lineage})

    def _exceptions(self) -> Iterator[Knowledge]:
        """A rule for each labelled row that a rule would give another class."""
        lessons, columns = self._lessons, self._asked.card.columns
        for one in self._of("label"):
            row, label = lessons.example(one), lessons.label(one)
            if self.knowledge.labels_for(row) - {label}:
                yield of_one_row(columns, row, label)

    @cached_property
    def knowledge(self) -> Knowledge:
        card = self._asked.card
        texts = [] if card.image else [one.rule for one in self._of("rule")]
        return joined([read_knowledge(text, card.columns, card.labels, "rule") for text in texts])

    def _masks(self, positions: np.ndarray) -> dict[str, np.ndarray]:
        return {one.text: ignored_masks(self._models, self._lessons, one, positions) for one in self._of("ignore")}

    def _of_images(self, base: MediaModel, targets: np.ndarray) -> tuple[ModelCard, float]:
        image, data, (positions, targets, given) = base.card.image, self._lessons.data, self._training(targets)
        assert image is not None
        nothing, device = np.zeros((len(self._seen), *image.shape[1:]), bool), torch.device(base.device_name)
        masks = np.concatenate([reduce(np.logical_or, self._masks(self._seen).values(), nothing), nothing[:1]])
        module = tuning.Trainable(Graph.load(base.version.read(NETWORK)).to(device))

        def examples(some: np.ndarray) -> tuple[Tensor, Tensor]:
            own = positions[some]
            rows = data.rows(own.clip(max=data.count - 1))
            rows[own >= data.count] = given[own[own >= data.count] - data.count]
            x = torch.tensor(rows.reshape(-1, *image.shape), device=device).contiguous(
                memory_format=torch.channels_last
            )
            return x, torch.tensor(masks[self._seen.searchsorted(own), None], device=device)

        def logits(x: Tensor) -> Tensor:
            return tuning.as_logits(module(x), base.link)

        self._study.begin("training", 0.75)
        settings, seed = self._settings.with_usual(base.card), self._job.apply.seed
        seconds = tuning.tune(module, logits, examples, targets, settings, 32, seed, self._study.reach)
        self._study.begin("storing it", 0.8)
        graph, truths = module.graph.to(torch.device("cpu")), self._lessons.truths
        return versions.store_images(self._models.repository, base, graph, truths, self._manifest), seconds

    def _compare(self, after: Model) -> Comparison:
        lessons, card, rows = self._lessons, after.card, self._lessons.data.rows(self._held)
        comparison = Comparison(self._asked, after, self._held, rows, lessons.truths[self._held], self._work)
        for one in self._of("label"):
            comparison.follows(one.text, lessons.example(one)[None], lessons.label(one))
        masks = self._masks(self._held) if card.image else {}
        for one in self._of("ignore"):
            if card.image:
                pictures, own = rows.reshape(len(rows), *card.image.shape), masks[one.text][:, None]
                swapped = [np.where(own | np.roll(own, k, 0), np.roll(pictures, k, 0), pictures) for k in (1, 2)]
                comparison.flips(one.about or "the region", [pictures.reshape(rows.shape) for pictures in swapped])
            else:
                comparison.flips(
                    one.about, other_values(card, lessons.data.rows(self._seen), rows, lessons.columns(one))
                )
        if lessons.concepts:
            known = [one for term in lessons.terms() for one in term.concepts]
            masks |= {one.name or one.id: masks_of(self._study, [one], rows) for one in known}
        comparison.attributions(masks)
        comparison.given_rules(self.knowledge, [_MUST] * len(self.knowledge.rules))
        comparison.robustness()
        for field, model in (("rules_before", self._asked), ("rules_after", after)):
            rules = imitate(self._asked, self._said(model), lessons.concepts, self._work)
            setattr(comparison.revision, field, rules.text if rules else "")
        return comparison

    def run(self) -> pb.Revision:
        self._study.begin("relearning the rules", 0.15)
        targets, constrained = self._targets()
        self._study.begin("training", 0.25 if self._asked.card.image else 0.6)
        train: Any = self._of_images if self._asked.card.image else self._of_a_table
        card, seconds = train(self._base, targets)
        self._study.begin("comparing", 1)
        comparison = self._compare(self._models.get(card.ref, card.digest, bool(card.image)))
        comparison.revision.rules_constrained = constrained
        comparison.revision.feedback_ids.extend(self._lineage.feedback)
        return comparison.finish(len(self._seen), seconds)


def apply(models: LoadedModels, model: Model, job: FeedbackJob, work: Work, tell: Tell) -> pb.Revision:
    return _Correction(models, model, job, work, tell).run()
