"""Each client method, written once for the blocking and the asyncio client.

An exchange is a generator. It yields a call's name and request, is sent the response, and
returns the result.
"""

import uuid
from collections.abc import Callable
from typing import Any

from google.protobuf import json_format

from whyserve.client import concept_requests, rule_requests
from whyserve.client.audit_log import AuditRecord, Replay
from whyserve.client.cases import CaseSearches, case_request
from whyserve.client.concept_reports import AblationReport, ClusterReport
from whyserve.client.concepts import Concept, ConceptExplanations, ConceptIndex
from whyserve.client.counterfactuals import CounterfactualSearches, counterfactual_request
from whyserve.client.dialogues import Dialogue, start_request
from whyserve.client.explanations import Explanations
from whyserve.client.feedback import BiasReport, Revision
from whyserve.client.jobs import Exchange, Job, Line
from whyserve.client.requests import (
    CardSource,
    explain_request,
    pack_inputs,
    predict_request,
    read_subjects,
    robustness_request,
    whole,
)
from whyserve.client.results import LayerRanking, OnErrors, Predictions, Summary
from whyserve.client.robustness import CounterExample, RobustnessReport
from whyserve.client.rules import Program, RuleExplanations, RuleSet
from whyserve.core.card import ModelCard
from whyserve.core.concepts import require_spatial
from whyserve.core.errors import FailedPrecondition, InvalidArgument, Unavailable, WhyserveError
from whyserve.core.examples import unwrap
from whyserve.v1 import (
    attribution_pb2,
    audit_log_pb2,
    catalog_pb2,
    concepts_pb2,
    dialogue_pb2,
    feedback_pb2,
    jobs_pb2,
    robustness_pb2,
    surrogate_pb2,
)

_KNOWN_CARDS = 256
_ANSWERS: dict[str, tuple[Any, bool]] = {  # each response's result, and whether that needs the request too
    "PredictResponse": (Predictions, False),
    "ExplainResponse": (Explanations, True),
    "SummarizeResponse": (Summary, False),
    "RankLayersResponse": (LayerRanking, False),
    "ExplainConceptsResponse": (ConceptExplanations, True),
    "ExplainRulesResponse": (RuleExplanations, True),
    "FindCounterfactualsResponse": (CounterfactualSearches, True),
}


class _CardNeeded(Exception):
    pass


def _no_card() -> ModelCard:
    raise _CardNeeded


def _subject(given: Any) -> str | None:
    return None if given is None else read_subjects([given])[0]


class Exchanges:
    def __init__(self, run: Callable[[Exchange[Any]], Any], blocking: bool, timeout: float | None) -> None:
        self._line = Line(run, blocking, timeout, self._read_result)
        self._cards: dict[tuple[str, str], ModelCard] = {}

    def models(self) -> Exchange[list[dict[str, Any]]]:
        response = yield "ListModels", catalog_pb2.ListModelsRequest()
        return [
            {"name": entry.name, "versions": list(entry.versions), "promoted": entry.promoted}
            for entry in response.models
        ]

    def methods(self) -> Exchange[list[dict[str, Any]]]:
        response = yield "ListMethods", catalog_pb2.ListMethodsRequest()
        return [json_format.MessageToDict(method, preserving_proto_field_name=True) for method in response.methods]

    def model(self, model: object) -> Exchange[ModelCard]:
        message = (yield "GetModel", catalog_pb2.GetModelRequest(model=str(model))).card
        key = f"{message.name}:{message.version}", message.digest
        if len(self._cards) >= _KNOWN_CARDS:
            self._cards = {}
        return self._cards.get(key) or self._cards.setdefault(key, ModelCard.from_proto(message))

    def _card(self, made: Any) -> Exchange[ModelCard]:
        ref, digest = made.model, made.digest
        card = self._cards.get((ref, digest)) or (yield from self.model(ref))
        if card.digest != digest:
            raise Unavailable("MODEL_REPLACED", f"{ref} was replaced during the call; try again")
        return card

    def build[T](self, model: object, build: Callable[[object, CardSource], T]) -> Exchange[T]:
        """A request. If its inputs were read by a version's columns, it asks for that very version."""
        try:
            return build(model, _no_card)
        except _CardNeeded:
            card = yield from self.model(model)
            return build(card.ref, lambda: card)

    def predict(self, model: object, inputs: Any, errors: OnErrors) -> Exchange[Predictions]:
        request = yield from self.build(model, lambda ref, card: predict_request(ref, inputs, card))
        response = yield "Predict", request
        return Predictions((yield from self._card(response)), response, errors)

    def ask(self, model: object, inputs: Any, options: dict[str, Any]) -> Exchange[attribution_pb2.ExplainRequest]:
        return self.build(model, lambda ref, card: explain_request(ref, inputs, card, options))

    def read(self, request: Any, response: Any, errors: OnErrors, final: bool = True) -> Exchange[Explanations]:
        card = yield from self._card(response.provenance)
        return Explanations(card, request, response, errors, final)

    def explain(self, model: object, inputs: Any, errors: OnErrors, options: dict[str, Any]) -> Exchange[Explanations]:
        request = yield from self.ask(model, inputs, options)
        return (yield from self.read(request, (yield "Explain", request), errors))

    def summarize(self, model: object, inputs: Any, errors: OnErrors, options: dict[str, Any]) -> Exchange[Summary]:
        request = yield from self.ask(model, inputs, options)
        response = yield "Summarize", attribution_pb2.SummarizeRequest(request=request)
        return Summary((yield from self._card(response.provenance)), response, errors)

    def rank_layers(
        self, model: object, inputs: Any, errors: OnErrors, options: dict[str, Any]
    ) -> Exchange[LayerRanking]:
        request = yield from self.ask(model, inputs, options)
        response = yield "RankLayers", attribution_pb2.RankLayersRequest(request=request)
        card = yield from self._card(response.provenance)
        return LayerRanking(card, response, errors)

    def start(self, name: str, request: Any) -> Exchange[Job[Any]]:
        return Job(self._line, (yield name, request).job)

    def robustness(self, model: object, inputs: Any, options: dict[str, Any]) -> Exchange[Job[RobustnessReport]]:
        request = yield from self.build(model, lambda ref, card: robustness_request(ref, inputs, card, options))
        return (yield from self.start("AssessRobustness", request))

    def explain_concepts(
        self, model: object, inputs: Any, errors: OnErrors, options: dict[str, Any]
    ) -> Exchange[ConceptExplanations]:
        request = yield from self._for_concepts(model, concept_requests.explain_request, inputs, options)
        response = yield "ExplainConcepts", request
        card = yield from self._card(response.provenance)
        return ConceptExplanations(card, request, response, errors)

    def _for_concepts[T](self, model: object, build: Callable[..., T], *arguments: Any) -> Exchange[T]:
        """If the inputs are no pictures, the model may be what is wrong."""
        try:
            return build(model, *arguments)
        except WhyserveError:
            require_spatial((yield from self.model(model)))
            raise

    def discover_concepts(self, model: object, inputs: Any, options: dict[str, Any]) -> Exchange[Job[ConceptIndex]]:
        request = yield from self._for_concepts(model, concept_requests.discover_request, inputs, options)
        return (yield from self.start("DiscoverConcepts", request))

    def teach_concept(self, model: object, name: str, examples: Any, options: dict[str, Any]) -> Exchange[Job[Concept]]:
        request = yield from self._for_concepts(model, concept_requests.teach_request, name, examples, options)
        return (yield from self.start("TeachConcept", request))

    def ablate_concepts(self, model: object, inputs: Any, options: dict[str, Any]) -> Exchange[Job[AblationReport]]:
        request = yield from self._for_concepts(model, concept_requests.ablate_request, inputs, options)
        return (yield from self.start("AblateConcepts", request))

    def find_clusters(self, model: object, inputs: Any, options: dict[str, Any]) -> Exchange[Job[ClusterReport]]:
        build = concept_requests.cluster_request
        request = yield from self.build(model, lambda ref, card: build(ref, inputs, card, options))
        return (yield from self.start("FindClusters", request))

    def concepts(self, model: object, layer: str | None) -> Exchange[ConceptIndex]:
        return ConceptIndex(
            (yield "ListConcepts", concepts_pb2.ListConceptsRequest(model=str(model), layer=layer)).index
        )

    def name_concept(self, model: object, concept: Any, name: str | None) -> Exchange[list[Concept]]:
        (wanted,) = concept_requests.references([concept])
        request = concepts_pb2.NameConceptRequest(model=str(model), concept=wanted, name=str(name or ""))
        index = (yield "NameConcept", request).index
        return [Concept(one, index.label_type) for one in index.concepts]

    def forget_concepts(self, model: object, concepts: Any, everything: bool) -> Exchange[list[str]]:
        wanted = concept_requests.references(concepts)
        request = concepts_pb2.ForgetConceptsRequest(model=str(model), concepts=wanted, all=everything)
        return list((yield "ForgetConcepts", request).ids)

    def learn_rules(self, model: object, inputs: Any, options: dict[str, Any]) -> Exchange[Job[RuleSet]]:
        request = yield from self.build(
            model, lambda ref, card: rule_requests.rules_request(ref, inputs, card, options)
        )
        return (yield from self.start("LearnRules", request))

    def learn_program(self, options: dict[str, Any]) -> Exchange[Job[Program]]:
        return self.start("LearnProgram", rule_requests.program_request(options))

    def rules(self, model: object) -> Exchange[RuleSet]:
        return RuleSet((yield "GetRules", surrogate_pb2.GetRulesRequest(model=str(model))).rules)

    def forget_rules(self, model: object) -> Exchange[None]:
        yield "ForgetRules", surrogate_pb2.ForgetRulesRequest(model=str(model))

    def explain_rules(
        self, model: object, inputs: Any, errors: OnErrors, options: dict[str, Any]
    ) -> Exchange[RuleExplanations]:
        request = yield from self.build(
            model, lambda ref, card: rule_requests.explain_request(ref, inputs, card, options)
        )
        response = yield "ExplainRules", request
        card = yield from self._card(response.provenance)
        return RuleExplanations(card, request, response, errors)

    def counterfactuals(
        self, model: object, inputs: Any, errors: OnErrors, options: dict[str, Any]
    ) -> Exchange[CounterfactualSearches]:
        request = yield from self.build(model, lambda ref, card: counterfactual_request(ref, inputs, card, options))
        response = yield "FindCounterfactuals", request
        card = yield from self._card(response.provenance)
        return CounterfactualSearches(card, request, response, errors)

    def cases(self, model: object, inputs: Any, errors: OnErrors, options: dict[str, Any]) -> Exchange[CaseSearches]:
        request = yield from self.build(model, lambda ref, card: case_request(ref, inputs, card, options))
        response = yield "FindCases", request
        card = yield from self._card(response.provenance)
        return CaseSearches(card, response, errors)

    def dialogue(self, model: object, one_input: Any, register: str) -> Exchange[Dialogue]:
        request = yield from self.build(model, lambda ref, card: start_request(ref, one_input, card, register))
        return Dialogue(self._line, (yield "StartDialogue", request).dialogue)

    def resume_dialogue(self, dialogue_id: str) -> Exchange[Dialogue]:
        response = yield "GetDialogue", dialogue_pb2.GetDialogueRequest(id=str(dialogue_id))
        return Dialogue(self._line, response.dialogue)

    def job(self, job_id: str) -> Exchange[Job[Any]]:
        return self.start("GetJob", jobs_pb2.GetJobRequest(id=str(job_id)))

    def jobs(self, state: str | None, limit: int, before: str | None) -> Exchange[list[Job[Any]]]:
        response = yield (
            "ListJobs",
            jobs_pb2.ListJobsRequest(state=state, limit=whole("limit", limit, 31), before=before),
        )
        return [Job(self._line, job) for job in response.jobs]

    def audit_log(
        self,
        request_id: str | None,
        subject: Any = None,
        caller: str | None = None,
        limit: int = 50,
        before: str | None = None,
    ) -> Exchange[list[AuditRecord]]:
        request = audit_log_pb2.ListAuditRecordsRequest(
            request_id=request_id,
            subject=_subject(subject),
            caller=caller,
            limit=whole("limit", limit, 31),
            before=before,
        )
        return list(map(AuditRecord.of, (yield "ListAuditRecords", request).records))

    def replay(self, request_id: str, inputs: Any, baseline: Any) -> Exchange[Replay]:
        request = audit_log_pb2.ReplayAnswerRequest(request_id=str(request_id))
        given = {name: value for name, value in (("inputs", inputs), ("baseline", baseline)) if value is not None}
        records = (yield from self.audit_log(request.request_id)) if given else []
        if model := next((record.model for record in records if record.model), None):
            card = yield from self.model(model)
            for name, value in given.items():
                pack_inputs(value, getattr(request, name), lambda: card)
        verdict = yield "ReplayAnswer", request
        record, asked, response = AuditRecord.of(verdict.record), unwrap(verdict.request), unwrap(verdict.response)
        kind, needs_request = _ANSWERS[response.DESCRIPTOR.name]
        answer = kind((yield from self._card(record)), *[asked] * needs_request, response, "collect")
        return Replay(record, answer, verdict.reproduced, verdict.difference, verdict.engine_version)

    def purge(self, request_id: str | None, subject: Any) -> Exchange[dict[str, int]]:
        if (request_id is None) == (subject is None):
            raise InvalidArgument("INVALID_PARAMETER", "give either a request id or a subject to purge", "request_id")
        erased = yield "Purge", audit_log_pb2.PurgeRequest(request_id=request_id, subject=_subject(subject))
        return {field.name: getattr(erased, field.name) for field in erased.DESCRIPTOR.fields}

    def _read_result(self, job: jobs_pb2.Job) -> Any:
        def replay(at: int) -> Any:
            key = str(uuid.uuid4())
            request = robustness_pb2.ReplayCounterExampleRequest(job_id=job.id, check_index=at, idempotency_key=key)
            return self._line.run(self.start("ReplayCounterExample", request))

        if job.result.Unpack(report := robustness_pb2.RobustnessReport()):
            return RobustnessReport(report, job.id, replay)
        if job.result.Unpack(example := robustness_pb2.CounterExample()):
            return CounterExample(example)
        if job.result.Unpack(index := concepts_pb2.ConceptIndex()):
            return ConceptIndex(index)[0] if job.kind == "teach" else ConceptIndex(index)
        if job.result.Unpack(ablation := concepts_pb2.AblationReport()):
            return AblationReport(ablation)
        if job.result.Unpack(clusters := concepts_pb2.ClusterReport()):
            return ClusterReport(clusters)
        if job.result.Unpack(rules := surrogate_pb2.RuleSet()):
            return RuleSet(rules)
        if job.result.Unpack(program := surrogate_pb2.Program()):
            return Program(program)
        if job.result.Unpack(revision := feedback_pb2.Revision()):
            return Revision(revision)
        if job.result.Unpack(bias := feedback_pb2.BiasReport()):
            return BiasReport(bias)
        raise FailedPrecondition("NEWER_FORMAT", f"this client cannot read the result of a {job.kind} job; upgrade it")
