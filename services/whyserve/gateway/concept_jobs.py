"""Requests for concept jobs, checked before they are recorded. Only pictures are left for the job to read."""

import uuid
from typing import Any

from whyserve.core import limits
from whyserve.core.card import find_label
from whyserve.core.columns import fold
from whyserve.core.concepts import FEWEST_MASKS, FEWEST_PICTURES, TAUGHT, layer_for, read_name, select, too_few
from whyserve.core.decoding import raise_first
from whyserve.core.errors import FailedPrecondition, InvalidArgument
from whyserve.core.job_settings import AblationSettings, DiscoverySettings
from whyserve.core.methods import require_supported, supported
from whyserve.core.work import Work
from whyserve.gateway.concepts import ConceptCalls, Shelf
from whyserve.gateway.plans import common_target, fixed_target, make_plan, read_struct
from whyserve.internal.v1.concept_job_pb2 import ConceptJob
from whyserve.models.inputs import decode
from whyserve.models.repository import Version
from whyserve.v1 import concepts_pb2 as pb
from whyserve.v1.attribution_pb2 import ExplainRequest


def require_one_each(given: Any, count: int, field: str) -> None:
    if given and len(given) != count:
        message = f"{field}: give one for each of the {count:,} inputs; got {len(given):,}"
        raise InvalidArgument("MALFORMED_INPUTS", message, field)


def count_examples(version: Version, examples: pb.Examples, work: Work, field: str = "inputs") -> int:
    card, images = version.card, examples.inputs.images
    if card.image and images.files and not images.HasField("preprocessed"):
        card.image.require_preprocessing()
        most = min(limits.JOB_IMAGES, limits.JOB_IMAGE_BYTES // card.row_width)
        limits.require_at_most(count := len(images.files), most, "pictures", "take a sample", field)
    elif examples.HasField("inputs"):
        decoded = decode(version, examples.inputs, 0, work, field)
        raise_first(decoded.errors, field)
        count = len(decoded.rows)
    elif not (count := card.reference_rows):
        message = f"{field}: {card.ref} has no reference data; give some here, or add it again with --data"
        raise FailedPrecondition("NO_REFERENCE_DATA", message, field)
    require_one_each(examples.names, count, "names")
    return count


def _discovery(shelf: Shelf, asked: pb.DiscoverConceptsRequest, work: Work) -> ConceptJob:
    job = ConceptJob(discover=asked, known=[concept for concept in shelf.known if concept.name and concept.channels])
    layer_for(shelf.version.card, asked.layer)
    require_supported(shelf.version.card, "lrp")
    DiscoverySettings.parse(read_struct(asked.settings, "settings"))
    count_examples(shelf.version, asked.data, work)
    return job


def _check_lesson(version: Version, asked: pb.TeachConceptRequest, work: Work) -> None:
    counts = {}
    for field in ("examples", "counterexamples"):
        given = getattr(asked, field)
        counts[field] = count_examples(version, given, work, field) if given.HasField("inputs") else 0
        limits.require_at_most(counts[field], limits.TEACHING_EXAMPLES, "pictures", "give fewer", field)
    assert version.card.image is not None
    most = max(limits.TEACHING_PIXELS // (version.card.image.height * version.card.image.width), 2 * FEWEST_PICTURES)
    limits.require_at_most(sum(counts.values()), most, "pictures and counterexamples", "give fewer", "examples")
    require_one_each(asked.masks, counts["examples"], "masks")
    if counts["examples"] < (least := FEWEST_MASKS if asked.masks else FEWEST_PICTURES):
        what = "pictures with masks" if asked.masks else f"pictures, or {FEWEST_MASKS} with masks"
        raise too_few(counts["examples"], least, what, "examples")
    if not asked.masks and (others := counts["counterexamples"] or version.card.reference_rows) < FEWEST_PICTURES:
        what = "counterexamples or reference pictures, unless it has masks"
        raise too_few(others, FEWEST_PICTURES, what, "counterexamples")


def _teaching(shelf: Shelf, asked: pb.TeachConceptRequest, work: Work) -> ConceptJob:
    job, card = ConceptJob(teach=asked), shelf.version.card
    layer_for(card, asked.layer)
    require_supported(card, "gradcam")
    if not (name := read_name(asked.name)):
        raise InvalidArgument("INVALID_NAME", "name: a taught concept needs one", "name")
    taught = [concept for concept in shelf.known if concept.kind == TAUGHT]
    earlier = [concept.id for concept in taught if fold(concept.name) == fold(name)]
    limits.require_at_most(len(taught) + (not earlier), limits.TAUGHT_CONCEPTS, "taught concepts", "forget one", "name")
    job.chosen.add(id=earlier[0] if earlier else f"{TAUGHT}:{uuid.uuid4().hex[:8]}", name=name, kind=TAUGHT)
    limits.require_at_most(len(asked.classes), limits.TCAV_CLASSES, "classes", "give fewer", "classes")
    job.teach.classes[:] = dict.fromkeys(card.labels[find_label(card.labels, one, "classes")] for one in asked.classes)
    _check_lesson(shelf.version, asked, work)
    return job


def _ablation(shelf: Shelf, asked: pb.AblateConceptsRequest, work: Work) -> ConceptJob:
    card = shelf.version.card
    job = ConceptJob(ablate=asked, known=shelf.known, chosen=select(card, shelf.known, asked.concepts))
    job.ablate.layer = layer_for(card, asked.layer, shelf.known)
    if (target := fixed_target(card, asked)) is not None:
        job.ablate.target_index = target
    if "lrp" not in supported(card):
        require_supported(card, "gradcam")
    AblationSettings.parse(read_struct(asked.settings, "settings"))
    count = count_examples(shelf.version, asked.data, work)
    require_one_each(asked.labels, count, "labels")
    try:
        labels = {given: card.labels[find_label(card.labels, given, "labels")] for given in dict.fromkeys(asked.labels)}
        job.ablate.labels[:] = map(labels.__getitem__, asked.labels)
    except InvalidArgument:
        if not asked.labels_guessed:
            raise
        del job.ablate.labels[:]
    return job


def _clustering(version: Version, asked: pb.FindClustersRequest, work: Work) -> ConceptJob:
    job, card = ConceptJob(cluster=asked), version.card
    if card.text:
        message = f"model: clusters compare maps over the same pixels or columns, and {card.ref} takes texts"
        raise FailedPrecondition("UNSUPPORTED_METHOD", message, "model")
    if asked.HasField("clusters") and not 1 <= asked.clusters <= limits.CLUSTERS:
        message = f"clusters: choose from 1 to {limits.CLUSTERS}; got {asked.clusters}"
        raise InvalidArgument("INVALID_PARAMETER", message, "clusters")
    job.cluster.target_index = common_target(card, asked, "clustering a multi-class model")
    method = asked.method or "lrp" * bool(card.image and "lrp" in supported(card))
    task = make_plan(card, ExplainRequest(method=method, params=asked.params), None).task
    job.cluster.method = task.method
    job.cluster.params.update({name: value for name, value in task.params.items() if value is not None})
    require_one_each(asked.sequences, count_examples(version, asked.data, work), "sequences")
    return job


def prepare(concepts: ConceptCalls, kind: str, asked: Any, work: Work) -> tuple[str, ConceptJob]:
    """The version, and the request with all that could change before its job runs pinned."""
    if kind == "cluster":
        job = _clustering(version := concepts.repository.open(asked.model), asked, work)
    else:
        checks: dict[str, Any] = {"discover": _discovery, "teach": _teaching, "ablate": _ablation}
        job, version = checks[kind](shelf := concepts.open(asked), asked, work), shelf.version
    getattr(job, kind).model, job.digest = version.card.ref, version.card.digest
    return version.card.ref, job
