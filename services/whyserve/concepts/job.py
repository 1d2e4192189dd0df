"""A stored request, run to its result. It writes nothing: the runner stores concepts with the job's success."""

import numpy as np
from google.protobuf import json_format

from whyserve.concepts.data import Data, Study
from whyserve.core.concepts import AblationSettings, DiscoverySettings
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
            index.layer, index.inputs = job.discover.layer, data.count
            index.concepts.extend(discover(study, data, index.layer, DiscoverySettings.parse(settings), job.known))
            return index
        case "teach":
            from whyserve.concepts.teaching import teach

            index.concepts.extend(job.chosen)
            teach(study, job.teach, index.concepts[0])
            return index
        case "ablate":
            from whyserve.concepts.ablation import ablate

            request, data = job.ablate, Data(study, job.ablate.data)
            if request.labels:
                data.truths = np.array([study.card.labels.index(label) for label in request.labels], float)
            chosen = AblationSettings.parse(json_format.MessageToDict(request.settings))
            return ablate(study, data, request.layer, job.chosen, job.known, chosen, request.seed)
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
