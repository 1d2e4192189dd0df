"""The asyncio client."""

import copy
from collections.abc import AsyncIterator, Generator, Sequence
from typing import Any, Self

import grpc

from whyserve.client.access import Access
from whyserve.client.audit_log import AuditRecord, Replay
from whyserve.client.cases import CaseSearches
from whyserve.client.concept_reports import AblationReport, ClusterReport
from whyserve.client.concepts import Concept, ConceptExplanations, ConceptIndex
from whyserve.client.counterfactuals import CounterfactualSearches
from whyserve.client.dialogues import Dialogue
from whyserve.client.exchanges import Exchanges
from whyserve.client.explanations import Explanations
from whyserve.client.feedback_methods import FeedbackMethods
from whyserve.client.jobs import Exchange, Job
from whyserve.client.remote import CHANNEL_OPTIONS, callables, headers
from whyserve.client.requests import read_subjects, serialize
from whyserve.client.results import LayerRanking, OnErrors, Predictions, Summary, stamped
from whyserve.client.robustness import RobustnessReport
from whyserve.client.rules import Program, RuleExplanations, RuleSet
from whyserve.core.card import Label, ModelCard
from whyserve.core.defaults import GRPC_ADDRESS
from whyserve.core.status import from_rpc_error, request_id_in
from whyserve.v1 import attribution_pb2


class AsyncClient(FeedbackMethods):
    """`Client`'s methods as coroutines. Cancelling one stops its work on the server."""

    def __init__(self, address: str, timeout: float | None = None, **access: Any) -> None:
        self._address, self._timeout, self._access = address, timeout, Access(**access)
        self._subjects: tuple[str, ...] = ()
        self._exchanges = Exchanges(self._run, False, timeout)
        self._channel = self._access.channel(grpc.aio, address, CHANNEL_OPTIONS)
        self._calls = callables(self._channel)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def close(self) -> None:
        await self._channel.close()

    def about(self, *subjects: str | int) -> Self:
        view = copy.copy(self)
        view._subjects = read_subjects(subjects)
        return view

    def _start(self, name: str, request: Any, timeout: float | None) -> Any:
        timeout = self._timeout if timeout is None else timeout
        return self._calls[name](serialize(request), timeout=timeout, metadata=headers(self._access, self._subjects))

    async def _run[T](self, exchange: Exchange[T], timeout: float | None = None, request_id: str | None = None) -> T:
        response = None
        try:
            while True:
                response = await (call := self._start(*exchange.send(response), timeout))
                request_id = request_id_in(await call.trailing_metadata()) or request_id
        except StopIteration as end:
            return stamped(end.value, request_id)
        except grpc.RpcError as failure:
            raise from_rpc_error(failure, self._address) from None

    async def models(self) -> list[dict[str, Any]]:
        return await self._run(self._exchanges.models())

    async def model(self, model: str) -> ModelCard:
        return await self._run(self._exchanges.model(model))

    async def methods(self) -> list[dict[str, Any]]:
        return await self._run(self._exchanges.methods())

    async def predict(
        self, model: str, inputs: Any, *, errors: OnErrors = "raise", timeout: float | None = None
    ) -> Predictions:
        return await self._run(self._exchanges.predict(model, inputs, errors), timeout)

    async def explain(
        self,
        model: str,
        inputs: Any,
        method: str | None = None,
        target: Label | None = None,
        output: str | None = None,
        seed: int = 0,
        cache: bool = True,
        *,
        errors: OnErrors = "raise",
        timeout: float | None = None,
        **params: Any,
    ) -> Explanations:
        options = {
            "method": method,
            "target": target,
            "output": output,
            "seed": seed,
            "cache": cache,
            **params,
        }
        return await self._run(self._exchanges.explain(model, inputs, errors, options), timeout)

    async def explain_stream(
        self,
        model: str,
        inputs: Any,
        *,
        errors: OnErrors = "raise",
        timeout: float | None = None,
        **options: Any,
    ) -> AsyncIterator[Explanations]:
        request = await self._run(self._exchanges.ask(model, inputs, options), timeout)
        call = self._start("StreamExplain", attribution_pb2.StreamExplainRequest(request=request), timeout)
        try:
            async for step in call:
                reading = self._exchanges.read(request, step.estimate, errors, step.final)
                yield await self._run(reading, timeout, request_id_in(await call.initial_metadata()))
        except grpc.RpcError as failure:
            raise from_rpc_error(failure, self._address) from None
        finally:
            call.cancel()

    async def summarize(
        self,
        model: str,
        inputs: Any = None,
        *,
        errors: OnErrors = "raise",
        timeout: float | None = None,
        **options: Any,
    ) -> Summary:
        return await self._run(self._exchanges.summarize(model, inputs, errors, options), timeout)

    async def rank_layers(
        self, model: str, inputs: Any, *, errors: OnErrors = "raise", timeout: float | None = None, **options: Any
    ) -> LayerRanking:
        return await self._run(self._exchanges.rank_layers(model, inputs, errors, options), timeout)

    async def robustness(
        self,
        model: str,
        inputs: Any,
        methods: Any = None,
        checks: Sequence[str] | None = None,
        other_models: Sequence[str] = (),
        seed: int = 0,
        *,
        errors: OnErrors = "raise",
        timeout: float | None = None,
        **settings: Any,
    ) -> Job[RobustnessReport]:
        options = {"methods": methods, "checks": checks, "other_models": other_models, "seed": seed, "errors": errors}
        return await self._run(self._exchanges.robustness(model, inputs, options | settings), timeout)

    async def explain_concepts(
        self, model: str, inputs: Any, *, errors: OnErrors = "raise", timeout: float | None = None, **options: Any
    ) -> ConceptExplanations:
        return await self._run(self._exchanges.explain_concepts(model, inputs, errors, options), timeout)

    async def discover_concepts(
        self, model: str, layer: str | None = None, inputs: Any = None, *, timeout: float | None = None, **settings: Any
    ) -> Job[ConceptIndex]:
        return await self._run(self._exchanges.discover_concepts(model, inputs, {"layer": layer, **settings}), timeout)

    async def teach_concept(
        self, model: str, name: str, examples: Any, masks: Any = None, *, timeout: float | None = None, **options: Any
    ) -> Job[Concept]:
        return await self._run(
            self._exchanges.teach_concept(model, name, examples, {"masks": masks, **options}), timeout
        )

    async def concepts(self, model: str, layer: str | None = None) -> ConceptIndex:
        return await self._run(self._exchanges.concepts(model, layer))

    async def name_concept(self, model: str, concept: Any, name: str | None) -> list[Concept]:
        return await self._run(self._exchanges.name_concept(model, concept, name))

    async def forget_concepts(self, model: str, concepts: Any = (), *, everything: bool = False) -> list[str]:
        return await self._run(self._exchanges.forget_concepts(model, concepts, everything))

    async def ablate_concepts(
        self, model: str, concepts: Any = None, inputs: Any = None, *, timeout: float | None = None, **options: Any
    ) -> Job[AblationReport]:
        return await self._run(
            self._exchanges.ablate_concepts(model, inputs, {"concepts": concepts, **options}), timeout
        )

    async def find_clusters(
        self, model: str, inputs: Any = None, *, timeout: float | None = None, **options: Any
    ) -> Job[ClusterReport]:
        return await self._run(self._exchanges.find_clusters(model, inputs, options), timeout)

    async def learn_rules(
        self, model: str, inputs: Any = None, *, timeout: float | None = None, **options: Any
    ) -> Job[RuleSet]:
        return await self._run(self._exchanges.learn_rules(model, inputs, options), timeout)

    async def rules(self, model: str) -> RuleSet:
        return await self._run(self._exchanges.rules(model))

    async def forget_rules(self, model: str) -> None:
        return await self._run(self._exchanges.forget_rules(model))

    async def explain_rules(
        self, model: str, inputs: Any, *, errors: OnErrors = "raise", timeout: float | None = None, **options: Any
    ) -> RuleExplanations:
        return await self._run(self._exchanges.explain_rules(model, inputs, errors, options), timeout)

    async def counterfactuals(
        self,
        model: str,
        row: Any,
        target: Label | None = None,
        fixed: Any = (),
        *,
        errors: OnErrors = "raise",
        timeout: float | None = None,
        **wishes: Any,
    ) -> CounterfactualSearches:
        return await self._run(
            self._exchanges.counterfactuals(model, row, errors, {"target": target, "fixed": fixed, **wishes}), timeout
        )

    async def cases(
        self,
        model: str,
        inputs: Any = None,
        kind: str = "similar",
        by: str = "features",
        target: Label | None = None,
        count: int | None = None,
        *,
        blend: bool = False,
        errors: OnErrors = "raise",
        timeout: float | None = None,
    ) -> CaseSearches:
        options = {"kind": kind, "by": by, "target": target, "count": count, "blend": blend}
        return await self._run(self._exchanges.cases(model, inputs, errors, options), timeout)

    async def dialogue(self, model: str, one_input: Any, register: str = "plain") -> Dialogue:
        return await self._run(self._exchanges.dialogue(model, one_input, register))

    async def resume_dialogue(self, dialogue_id: str) -> Dialogue:
        return await self._run(self._exchanges.resume_dialogue(dialogue_id))

    async def learn_program(
        self, facts: Any, examples: Any, bias: Any = None, *, timeout: float | None = None, **options: Any
    ) -> Job[Program]:
        return await self._run(
            self._exchanges.learn_program({"facts": facts, "examples": examples, "bias": bias, **options}), timeout
        )

    async def job(self, job_id: str) -> Job[Any]:
        return await self._run(self._exchanges.job(job_id))

    async def jobs(self, state: str | None = None, limit: int = 50, before: str | None = None) -> list[Job[Any]]:
        return await self._run(self._exchanges.jobs(state, limit, before))

    async def audit_log(self, request_id: str | None = None, **which: Any) -> list[AuditRecord]:
        return await self._run(self._exchanges.audit_log(request_id, **which))

    async def replay(
        self, request_id: str, inputs: Any = None, baseline: Any = None, *, timeout: float | None = None
    ) -> Replay:
        return await self._run(self._exchanges.replay(request_id, inputs, baseline), timeout)

    async def purge(self, request_id: str | None = None, subject: str | int | None = None) -> dict[str, int]:
        return await self._run(self._exchanges.purge(request_id, subject))


def connect_async(address: str = GRPC_ADDRESS, timeout: float | None = None, **access: Any) -> AsyncClient:
    """As `connect`, for asyncio. Make it inside the event loop that will use it."""
    return AsyncClient(address, timeout, **access)
