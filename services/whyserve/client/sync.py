"""The blocking client."""

import copy
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from typing import Any, Protocol, Self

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
from whyserve.client.requests import read_subjects
from whyserve.client.results import LayerRanking, OnErrors, Predictions, Summary, stamped
from whyserve.client.robustness import RobustnessReport
from whyserve.client.rules import Program, RuleExplanations, RuleSet
from whyserve.core.card import Label, ModelCard
from whyserve.v1 import attribution_pb2

Reply = tuple[Any, str | None]
"""A response, and the request's id if it was recorded."""


class Transport(Protocol):
    def call(self, name: str, request: Any, timeout: float | None, subjects: Sequence[str] = ()) -> Reply: ...

    def stream(self, name: str, request: Any, timeout: float | None, subjects: Sequence[str]) -> Generator[Reply]: ...

    def close(self) -> None: ...


class Client(FeedbackMethods):
    """Made by `connect` or `local`. Threads may share it.

    `model` is "name:version", or "name" for the promoted version. `inputs` is a DataFrame, an
    array in the model's column order, a list of dicts, or a CSV, JSON or Parquet file; or a list
    of pictures or texts. A bad input raises its error unless `errors="collect"`. `timeout` is in
    seconds, and stops the work.
    """

    def __init__(self, transport: Transport, timeout: float | None = None) -> None:
        self._transport, self._timeout = transport, timeout
        self._subjects: tuple[str, ...] = ()
        self._exchanges = Exchanges(self._run, True, timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    def about(self, *subjects: str | int) -> Self:
        """This client, on the same connection, naming the people whom its calls are about, for `purge`."""
        view = copy.copy(self)
        view._subjects = read_subjects(subjects)
        return view

    def _run[T](self, exchange: Exchange[T], timeout: float | None = None, request_id: str | None = None) -> T:
        response, timeout = None, self._timeout if timeout is None else timeout
        try:
            while True:
                response, recorded = self._transport.call(*exchange.send(response), timeout, self._subjects)
                request_id = recorded or request_id
        except StopIteration as end:
            return stamped(end.value, request_id)

    def models(self) -> list[dict[str, Any]]:
        """Each model's `name`, `versions` and `promoted` version."""
        return self._run(self._exchanges.models())

    def model(self, model: str) -> ModelCard:
        """A version's columns, labels, outputs and settings."""
        return self._run(self._exchanges.model(model))

    def methods(self) -> list[dict[str, Any]]:
        """Each method's `name`, `summary` and `params_schema`."""
        return self._run(self._exchanges.methods())

    def predict(
        self, model: str, inputs: Any, *, errors: OnErrors = "raise", timeout: float | None = None
    ) -> Predictions:
        return self._run(self._exchanges.predict(model, inputs, errors), timeout)

    def explain(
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
        """Explains each input: by default its predicted class, on the raw output, by the best method for the model.

        `params` are the method's own; `target_index`, which picks the target by position; and `verify`, which
        adds a quick robustness check of each answer.
        """
        options = {
            "method": method,
            "target": target,
            "output": output,
            "seed": seed,
            "cache": cache,
            **params,
        }
        return self._run(self._exchanges.explain(model, inputs, errors, options), timeout)

    def explain_stream(
        self,
        model: str,
        inputs: Any,
        *,
        errors: OnErrors = "raise",
        timeout: float | None = None,
        **options: Any,
    ) -> Iterator[Explanations]:
        """As `explain`, giving estimates as they sharpen. Leaving the loop stops the work."""
        request = self._run(self._exchanges.ask(model, inputs, options), timeout)
        wrapped = attribution_pb2.StreamExplainRequest(request=request)
        timeout = self._timeout if timeout is None else timeout
        with closing(self._transport.stream("StreamExplain", wrapped, timeout, self._subjects)) as steps:
            for step, request_id in steps:
                yield self._run(self._exchanges.read(request, step.estimate, errors, step.final), timeout, request_id)

    def summarize(
        self,
        model: str,
        inputs: Any = None,
        *,
        errors: OnErrors = "raise",
        timeout: float | None = None,
        **options: Any,
    ) -> Summary:
        """Ranks the features over `inputs`, or else over the model's reference rows. It takes `explain`'s keywords."""
        return self._run(self._exchanges.summarize(model, inputs, errors, options), timeout)

    def rank_layers(
        self, model: str, inputs: Any, *, errors: OnErrors = "raise", timeout: float | None = None, **options: Any
    ) -> LayerRanking:
        """Ranks an image model's layers by how much of the evidence for `target` they show."""
        return self._run(self._exchanges.rank_layers(model, inputs, errors, options), timeout)

    def robustness(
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
        """Starts a job that says whether these methods' explanations can be trusted on and around the inputs.

        `methods` are names, or {name: parameters}. Further keywords are `target`, `target_index`, `output`,
        `idempotency_key`, and the settings in docs/robustness.md.
        """
        options = {"methods": methods, "checks": checks, "other_models": other_models, "seed": seed, "errors": errors}
        return self._run(self._exchanges.robustness(model, inputs, options | settings), timeout)

    def explain_concepts(
        self, model: str, inputs: Any, *, errors: OnErrors = "raise", timeout: float | None = None, **options: Any
    ) -> ConceptExplanations:
        """The concepts that weigh most for each picture.

        Keywords are `target`, `target_index`, `layer`, `top`, `concepts`, `cache`, `heatmaps`, and the rules of lrp.
        """
        return self._run(self._exchanges.explain_concepts(model, inputs, errors, options), timeout)

    def discover_concepts(
        self, model: str, layer: str | None = None, inputs: Any = None, *, timeout: float | None = None, **settings: Any
    ) -> Job[ConceptIndex]:
        """Starts a job that finds and stores the concepts that matter in `inputs`, or else in the reference data."""
        return self._run(self._exchanges.discover_concepts(model, inputs, {"layer": layer, **settings}), timeout)

    def teach_concept(
        self, model: str, name: str, examples: Any, masks: Any = None, *, timeout: float | None = None, **options: Any
    ) -> Job[Concept]:
        """Starts a job that learns and stores a concept.

        Keywords are `counterexamples`, `layer`, `classes`, `seed` and `idempotency_key`.
        """
        return self._run(self._exchanges.teach_concept(model, name, examples, {"masks": masks, **options}), timeout)

    def concepts(self, model: str, layer: str | None = None) -> ConceptIndex:
        """A version's discovered, named and taught concepts."""
        return self._run(self._exchanges.concepts(model, layer))

    def name_concept(self, model: str, concept: Any, name: str | None) -> list[Concept]:
        """Names a concept, given as itself, its id or its name, for all later answers about this version."""
        return self._run(self._exchanges.name_concept(model, concept, name))

    def forget_concepts(self, model: str, concepts: Any = (), *, everything: bool = False) -> list[str]:
        """Erases concepts, with their names and crops, and gives their ids."""
        return self._run(self._exchanges.forget_concepts(model, concepts, everything))

    def ablate_concepts(
        self, model: str, concepts: Any = None, inputs: Any = None, *, timeout: float | None = None, **options: Any
    ) -> Job[AblationReport]:
        """Starts a job that suppresses concepts, by default the most relevant, in `inputs` or the reference data.

        Keywords are `labels`, `target`, `target_index`, `layer`, `top`, `draws`, `seed` and `idempotency_key`.
        """
        return self._run(self._exchanges.ablate_concepts(model, inputs, {"concepts": concepts, **options}), timeout)

    def find_clusters(
        self, model: str, inputs: Any = None, *, timeout: float | None = None, **options: Any
    ) -> Job[ClusterReport]:
        """Starts a job that clusters a class's explanations of `inputs` or the reference data, and ranks shortcuts.

        Keywords are `target`, `target_index`, `clusters`, `sequences`, `seed`, `idempotency_key`, `method`, and the
        method's parameters.
        """
        return self._run(self._exchanges.find_clusters(model, inputs, options), timeout)

    def learn_rules(
        self, model: str, inputs: Any = None, *, timeout: float | None = None, **options: Any
    ) -> Job[RuleSet]:
        """Starts a job that learns and stores rules that imitate the model on `inputs`, or else its reference data.

        Keywords are `concepts`, `forbid`, `require`, `sequences`, `labels`, `seed`, and the settings in docs/rules.md.
        """
        return self._run(self._exchanges.learn_rules(model, inputs, options), timeout)

    def rules(self, model: str) -> RuleSet:
        """A version's latest rules."""
        return self._run(self._exchanges.rules(model))

    def forget_rules(self, model: str) -> None:
        """Erases them."""
        return self._run(self._exchanges.forget_rules(model))

    def explain_rules(
        self, model: str, inputs: Any, *, errors: OnErrors = "raise", timeout: float | None = None, **options: Any
    ) -> RuleExplanations:
        """The rule that fires for each input, and its proof. Keywords are `why_not` and `sequences`."""
        return self._run(self._exchanges.explain_rules(model, inputs, errors, options), timeout)

    def counterfactuals(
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
        """Small changes to a row, or to each of several, that give the `target`; by default the runner-up.

        `fixed` columns stay as they are. docs/counterfactuals.md has the other `wishes`.
        """
        return self._run(
            self._exchanges.counterfactuals(model, row, errors, {"target": target, "fixed": fixed, **wishes}), timeout
        )

    def cases(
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
        """Reference examples: "similar", "near_miss" or "far_miss" for each input, or "prototypes" or "mistakes"."""
        options = {"kind": kind, "by": by, "target": target, "count": count, "blend": blend}
        return self._run(self._exchanges.cases(model, inputs, errors, options), timeout)

    def dialogue(self, model: str, one_input: Any, register: str = "plain") -> Dialogue:
        """Starts a dialogue about one input, in the "plain" or the "expert" register."""
        return self._run(self._exchanges.dialogue(model, one_input, register))

    def resume_dialogue(self, dialogue_id: str) -> Dialogue:
        """A stored dialogue, with its answers so far."""
        return self._run(self._exchanges.resume_dialogue(dialogue_id))

    def learn_program(
        self, facts: Any, examples: Any, bias: Any = None, *, timeout: float | None = None, **options: Any
    ) -> Job[Program]:
        """Starts a job that learns a logic program from three Prolog texts or files, in Popper's conventions.

        Keywords are `forbid`, `require`, `seed`, and the settings in docs/programs.md.
        """
        return self._run(
            self._exchanges.learn_program({"facts": facts, "examples": examples, "bias": bias, **options}), timeout
        )

    def job(self, job_id: str) -> Job[Any]:
        """A job that any client started."""
        return self._run(self._exchanges.job(job_id))

    def jobs(self, state: str | None = None, limit: int = 50, before: str | None = None) -> list[Job[Any]]:
        """Newest first. `before` is the id that the last page ended with."""
        return self._run(self._exchanges.jobs(state, limit, before))

    def audit_log(self, request_id: str | None = None, **which: Any) -> list[AuditRecord]:
        """Newest first. Keywords are `subject`, `caller`, `limit`, and `before`, the `id` that a page ended with."""
        return self._run(self._exchanges.audit_log(request_id, **which))

    def replay(
        self, request_id: str, inputs: Any = None, baseline: Any = None, *, timeout: float | None = None
    ) -> Replay:
        """Computes a recorded answer again. It needs the same inputs, unless the log keeps values."""
        return self._run(self._exchanges.replay(request_id, inputs, baseline), timeout)

    def purge(self, request_id: str | None = None, subject: str | int | None = None) -> dict[str, int]:
        """Erases what one request, or all about a subject, left. It counts what was erased, by kind."""
        return self._run(self._exchanges.purge(request_id, subject))
