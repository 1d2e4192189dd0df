"""A stored request to learn, run to its result. The runner stores a version's rules with the job's success."""

from whyserve.core.work import Tell, Work
from whyserve.internal.v1.rule_job_pb2 import RuleJob
from whyserve.models.loaded import LoadedModels
from whyserve.v1 import surrogate_pb2 as pb


def run(models: LoadedModels, stored: bytes, engine: str, work: Work, tell: Tell) -> pb.RuleSet | pb.Program:
    """Each kind loads only its own libraries."""
    job = RuleJob.FromString(stored)
    del stored  # it may be large
    if job.HasField("program"):
        from whyserve.surrogate.programs import learn_program

        return learn_program(job.program, work, tell)
    from whyserve.surrogate.surrogates import learn_rules

    return learn_rules(models.get(job.rules.model, job.digest, bool(job.chosen)), job, work, tell)
