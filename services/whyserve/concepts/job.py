"""A stored request, run to its result. It writes nothing: the runner stores concepts with the job's success."""

from typing import Any

from google.protobuf import json_format

from whyserve.concepts.data import Data, Study
from whyserve.core.job_settings import DiscoverySettings
from whyserve.core.methods import require_supported
from whyserve.core.work import Tell, Work
from whyserve.internal.v1.concept_job_pb2 import ConceptJob
from whyserve.models.loaded import LoadedModels
from whyserve.v1 import concepts_pb2 as pb

Result = pb.ConceptIndex | pb.AblationReport | pb.ClusterReport


def _run(study: Study, job: ConceptJob, data: Data, engine: str) -> Result:
    """Each kind loads only its own libraries."""
    index = pb.ConceptIndex(model=study.card.ref, digest=study.card.digest, label_type=study.card.label_type)
    match job.WhichOneof("request"):
        case "discover":
            from whyserve.concepts.discovery import discover

            require_supported(study.card, "lrp")
            settings = DiscoverySettings.parse(json_format.MessageToDict(job.discover.settings))
            index.layer, found = discover(study, data, job.discover.layer, settings, job.known)
            index.inputs = data.count
            index.concepts.extend(found)
            return index
        case "teach":
            from whyserve.concepts.teaching import teach

            index.concepts.extend(job.chosen)
            teach(study, data, job.teach, index.concepts[0])
            return index
        case "ablate":
            from whyserve.concepts.ablation import ablate

            return ablate(study, data, job.ablate, job.chosen, job.known)
    from whyserve.concepts.spray import find_clusters

    return find_clusters(study, data, job.cluster, engine)


def _take_inputs(study: Study, request: Any) -> Data:
    field = "data" if "data" in request.DESCRIPTOR.fields_by_name else "examples"
    data = Data(study, getattr(request, field), field.replace("data", "inputs"))
    request.ClearField(field)
    return data


def run(models: LoadedModels, stored: bytes, engine: str, work: Work, tell: Tell) -> Result:
    job = ConceptJob.FromString(stored)
    del stored  # it may be large
    ref = getattr(job, kind := str(job.WhichOneof("request"))).model
    model = models.get(ref, job.digest, models.repository.open(ref).card.modality != "table")
    with Study(model, work, tell) as study:
        study.begin("reading the inputs", 0.1)
        data = _take_inputs(study, getattr(job, kind))
        job = ConceptJob.FromString(job.SerializeToString())  # a message frees its memory only as a whole
        return _run(study, job, data, engine)
