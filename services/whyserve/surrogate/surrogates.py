"""A surrogate of a tabular or an image model, with what each kind adds: a decision tree, or an ablation."""

import numpy as np
from google.protobuf.json_format import MessageToDict

from whyserve.concepts.ablation import ablate
from whyserve.concepts.crops import thumbnail
from whyserve.concepts.data import Data, Study
from whyserve.concepts.sequences import by_sequence
from whyserve.core.errors import InvalidArgument
from whyserve.core.job_settings import SurrogateSettings
from whyserve.core.logic import Clause
from whyserve.core.methods import supported
from whyserve.core.rule_text import render
from whyserve.core.rules import HEAD, REGRESSION_LABELS
from whyserve.core.thresholds import roundest
from whyserve.core.work import Tell, Work
from whyserve.internal.v1.rule_job_pb2 import RuleJob
from whyserve.models.model import Model
from whyserve.models.reference import sample_rows
from whyserve.surrogate import sightings, trees
from whyserve.surrogate.imitation import Imitation, split
from whyserve.surrogate.scenes import Scenes, may_use
from whyserve.surrogate.tables import Rows
from whyserve.v1 import concepts_pb2
from whyserve.v1 import surrogate_pb2 as pb

_CALIBRATED, _ABLATED, _DRAWS = 500, 200, 5


def _labels(
    model: Model, scores: np.ndarray, cut: float | None, result: pb.RuleSet, given: np.ndarray | None = None
) -> np.ndarray:
    """Positions in the result's labels, which for a model of many classes are those that come up."""
    if not np.isfinite(scores).all():
        at = np.flatnonzero(~np.isfinite(scores).all(axis=1))[0]
        raise InvalidArgument("NON_FINITE_OUTPUT", f"inputs[{at}]: the model gives NaN or infinity on it", "inputs")
    if model.card.task == "regression":
        result.cut = roundest(*np.quantile(scores[:, 0], [0.48, 0.52]).tolist()) if cut is None else cut
        result.label_type = "str"
        result.labels.extend(REGRESSION_LABELS)
        return (scores[:, 0] > result.cut).astype(int)
    present, labels = np.unique(model.decide(scores) if given is None else given, return_inverse=True)
    result.labels.extend(model.card.labels[at] for at in present)
    return labels


def _of_table(
    study: Study, data: Data, job: RuleJob, settings: SurrogateSettings, result: pb.RuleSet, given: np.ndarray | None
) -> None:
    model, seen = study.model, split(data.count, settings.held_out, job.rules.seed)
    rows = data.rows(np.arange(data.count))
    labels = _labels(model, model.link.scores(model.run(rows, study.work)), settings.cut, result, given)
    imitation = Imitation(study, job.rules, settings, cases := Rows(model.card, rows), labels, seen, result)
    count = len(imitation.run().clauses)
    study.begin("growing a tree", 1)
    for label, body in trees.leaves(cases, labels, seen, count, imitation.forbidden.names):
        result.tree.append(leaf := imitation.rule(label, body, cases.covers([Clause(HEAD, body)])[0]))
        result.tree_fidelity += np.nan_to_num(leaf.coverage * leaf.precision)


def _of_images(
    study: Study, data: Data, job: RuleJob, settings: SurrogateSettings, result: pb.RuleSet, given: np.ndarray | None
) -> None:
    request, card = job.rules, study.card
    assert card.image is not None
    groups = by_sequence(request.sequences) or [[at] for at in range(data.count)]
    seen, result.sequences = split(len(groups), settings.held_out, request.seed), bool(request.sequences)

    def pictures(among: np.ndarray, most: int) -> np.ndarray:
        positions = np.concatenate([groups[at] for at in np.flatnonzero(among)])
        return np.sort(positions[sample_rows(len(positions), most)])

    def portray(at: int, cluster: pb.RuleCluster) -> None:
        middle = groups[at][len(groups[at]) // 2]
        cluster.description = request.sequences[middle] if result.sequences else data.name(middle)
        cluster.picture = thumbnail(data.picture(middle))

    study.begin("setting the concepts' levels", 0.15)
    terms = sightings.vocabulary(data, job.chosen, pictures(seen, _CALIBRATED), card)
    study.begin("finding the concepts", 0.45)
    eyes = sightings.Eyes(terms, card.image.shape[1:], False)
    scenes = [scene for batch in data.passes(eyes.step, eyes.layers) for scene in batch]
    scenes = [sightings.as_sequence([scenes[at] for at in own]) for own in groups] if result.sequences else scenes
    of_the_model = given is None
    given = np.array([card.labels.index(request.labels[own[0]]) for own in groups]) if request.labels else given
    labels = _labels(study.model, np.array([scene.scores for scene in scenes]), settings.cut, result, given)
    rules = Imitation(
        study, request, settings, Scenes(scenes, terms, study.work, portray=portray), labels, seen, result
    ).run()
    result.terms.extend(terms)
    used = [concept for term in terms if may_use(rules.clauses, term) for concept in term.concepts]
    if used and of_the_model and {"lrp", "gradcam"} & {*supported(card)}:
        asked = concepts_pb2.AblateConceptsRequest(seed=request.seed, settings={"draws": _DRAWS})
        result.ablation.CopyFrom(ablate(study, data.only(pictures(~seen, _ABLATED)), asked, used, job.known))


def learn_rules(model: Model, job: RuleJob, work: Work, tell: Tell, labels: np.ndarray | None = None) -> pb.RuleSet:
    """`labels` are imitated in place of the model's."""
    card, settings = model.card, SurrogateSettings.parse(MessageToDict(job.rules.settings))
    result = pb.RuleSet(model=card.ref, digest=card.digest, label_type=card.label_type)
    with Study(model, work, tell) as study:
        study.begin("reading the inputs", 0.1)
        (_of_images if card.image else _of_table)(study, Data(study, job.rules.data), job, settings, result, labels)
    return render(card, result, {concept.id: concept.name for concept in job.known})
