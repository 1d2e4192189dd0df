"""The calls that start and follow jobs, with those that keep concepts and rules."""

import logging
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from whyserve.core import limits
from whyserve.core.errors import FailedPrecondition, InvalidArgument, choices, quote
from whyserve.core.jobs import OPEN, STATES
from whyserve.core.work import Work
from whyserve.gateway import concept_jobs
from whyserve.gateway.assessments import prepare
from whyserve.gateway.concepts import ConceptCalls
from whyserve.gateway.feedback import jobs as feedback_jobs
from whyserve.gateway.rules import RuleCalls, prepare_program
from whyserve.internal.v1.assessment_pb2 import Assessment
from whyserve.models.repository import Repository
from whyserve.store.jobs import Jobs
from whyserve.v1 import concepts_pb2, feedback_pb2, robustness_pb2, surrogate_pb2
from whyserve.v1 import jobs_pb2 as pb

log = logging.getLogger(__name__)


def pauses(request: pb.GetJobRequest) -> Iterator[float]:
    """How long to sleep before each further look at a job that has not ended."""
    started = time.monotonic()
    wait = min(request.wait_seconds, limits.JOB_WAIT_SECONDS) if request.wait_seconds > 0 else 0
    while (waited := time.monotonic() - started) < wait:
        yield min(wait - waited, 0.01 + waited / 20, 0.25)


class JobCalls:
    def __init__(self, repository: Repository, jobs: Jobs) -> None:
        self._repository, self._jobs = repository, jobs
        self.concepts = ConceptCalls(repository, jobs.store)
        self.rules = RuleCalls(repository, jobs.store)
        self.starting: dict[str, Callable[[Any, Work], Any]] = {
            "AssessRobustness": self._assess,
            "ReplayCounterExample": self._replay,
            "DiscoverConcepts": partial(self._study, "discover", concepts_pb2.DiscoverConceptsResponse),
            "TeachConcept": partial(self._study, "teach", concepts_pb2.TeachConceptResponse),
            "AblateConcepts": partial(self._study, "ablate", concepts_pb2.AblateConceptsResponse),
            "FindClusters": partial(self._study, "cluster", concepts_pb2.FindClustersResponse),
            "LearnRules": self._learn_rules,
            "LearnProgram": self._learn_program,
            "ApplyFeedback": partial(
                self._feed_back, "feedback", feedback_jobs.to_apply, feedback_pb2.ApplyFeedbackResponse
            ),
            "InjectKnowledge": partial(
                self._feed_back, "knowledge", feedback_jobs.to_inject, feedback_pb2.InjectKnowledgeResponse
            ),
            "AuditBias": partial(self._feed_back, "audit", feedback_jobs.to_audit, feedback_pb2.AuditBiasResponse),
        }
        self.following: dict[str, Callable[[Any], Any]] = {
            "ListJobs": self._list,
            "CancelJob": lambda request: pb.CancelJobResponse(job=jobs.cancel(request.id)),
            "DeleteJob": self._delete,
            **self.concepts.calls,
            **self.rules.calls,
        }

    def _assess(self, request: robustness_pb2.AssessRobustnessRequest, work: Work) -> Any:
        job = self._jobs.submit("robustness", request, lambda: prepare(self._repository, request, work))
        return robustness_pb2.AssessRobustnessResponse(job=job)

    def _study(self, kind: str, response: Any, request: Any, work: Work) -> Any:
        job = self._jobs.submit(kind, request, lambda: concept_jobs.prepare(self.concepts, kind, request, work))
        return response(job=job)

    def _feed_back(self, kind: str, check: Callable[..., Any], response: Any, request: Any, work: Work) -> Any:
        def prepare() -> tuple[str, Any]:
            job = check(self._repository, self._jobs, request, work)
            return getattr(job, job.WhichOneof("request")).model, job

        return response(job=self._jobs.submit(kind, request, prepare))

    def _learn_rules(self, request: surrogate_pb2.LearnRulesRequest, work: Work) -> Any:
        return surrogate_pb2.LearnRulesResponse(
            job=self._jobs.submit("rules", request, lambda: self.rules.prepare(request, work))
        )

    def _learn_program(self, request: surrogate_pb2.LearnProgramRequest, work: Work) -> Any:
        return surrogate_pb2.LearnProgramResponse(
            job=self._jobs.submit("program", request, lambda: prepare_program(request))
        )

    def _replay(self, request: robustness_pb2.ReplayCounterExampleRequest, work: Work) -> Any:
        def find() -> tuple[str, Assessment]:
            job, report = self._jobs.get(request.job_id, with_result=True), robustness_pb2.RobustnessReport()
            if not job.result.Unpack(report):
                raise FailedPrecondition(
                    "NO_REPORT", f"job_id: this {job.state} {job.kind} job has no report", "job_id"
                )
            at = request.check_index
            if at >= len(report.checks) or not report.checks[at].HasField("counter_example"):
                raise InvalidArgument("UNKNOWN_CHECK", f"check_index: check {at} has no counter-example", "check_index")
            assessment = Assessment.FromString(self._jobs.request(job.id))
            assessment.replay.CopyFrom(report.checks[at])
            return job.model, assessment

        return robustness_pb2.ReplayCounterExampleResponse(
            job=self._jobs.submit("replay", request, find, request.job_id)
        )

    def look(self, request: pb.GetJobRequest) -> tuple[pb.GetJobResponse, bool]:
        """The job as it stands, and whether it has ended."""
        job = self._jobs.get(request.id, with_result=True)
        if job.state == "failed" and (trace := self._jobs.trace(job.id)):
            log.error("Job %s failed:\n%s", job.id, trace)
        return pb.GetJobResponse(job=job), job.state not in OPEN

    def _list(self, request: pb.ListJobsRequest) -> pb.ListJobsResponse:
        if request.state and request.state not in STATES:
            problem = f"state: {quote(request.state)} is unknown; {choices(request.state, STATES)}"
            raise InvalidArgument("INVALID_PARAMETER", problem, "state")
        limits.require_at_most(request.limit, limits.LISTED_JOBS, "jobs", "page through them with `before`", "limit")
        return pb.ListJobsResponse(jobs=self._jobs.page(request.state, request.limit or 50, request.before))

    def _delete(self, request: pb.DeleteJobRequest) -> pb.DeleteJobResponse:
        self._jobs.delete(request.id)
        return pb.DeleteJobResponse()
