"""A stored request, run to its result. It writes nothing: the runner stores concepts with the job's success."""

from google.protobuf import json_format

from whyserve.concepts.data import Data, Study
from whyserve.core.concepts import DiscoverySettings
from whyserve.core.methods import require_supported
from whyserve.core.work import Tell, Work
from whyserve.internal.v1.concept_job_pb2 import ConceptJob
from whyserve.models.loaded import LoadedModels
from whyserve.v1 import concepts_pb2 as pb

Result = pb.ConceptIndex | pb.AblationReport | pb.ClusterReport


def _run(study: Study, job: ConceptJob, engine: str) -> Result:
    """Each kind loads only its own libraries."""
    index = pb.ConceptIndex(model=study.card.ref, digest=study.card.digest, label_type=study.card.label_type)
    match job.WhichOneof("request"):
        case "discover":
            from whyserve.concepts.discovery import discover

            require_supported(study.card, "lrp")
            data, settings = Data(study, job.discover.data), json_format.MessageToDict(job.discover.settings)
            index.layer, found = discover(study, data, job.discover.layer, DiscoverySettings.parse(settings), job.known)
            index.inputs = data.count
            index.concepts.extend(found)
            return index
        case "teach":
            from whyserve.concepts.teaching import teach

            index.concepts.extend(job.chosen)
            teach(study, job.teach, index.concepts[0])
            return index
        case "ablate":
            from whyserve.concepts.ablation import ablate

            return ablate(study, Data(study, job.ablate.data), job.ablate, job.chosen, job.known)
    from whyserve.concepts.spray import find_clusters

    return find_clusters(study, Data(study, job.cluster.data), job.cluster, engine)


def run(models: LoadedModels, stored: bytes, engine: str, work: Work, tell: Tell) -> Result:
    job = ConceptJob.FromString(stored)
    del stored  # it may be large
    ref = getattr(job, str(job.WhichOneof("request"))).model
    model = models.get(ref, job.digest, models.repository.open(ref).card.modality != "table")
    with Study(model, work, tell) as study:
        study.begin("reading the inputs", 0.1)
        return _run(study, job, engine)
