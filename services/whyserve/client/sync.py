"""The blocking client."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from typing import Any, Protocol, Self, TypeVar

from whyserve.client.exchanges import Exchanges
from whyserve.client.explanations import Explanations
from whyserve.client.jobs import Exchange, Job
from whyserve.client.results import LayerRanking, OnErrors, Predictions, Summary
from whyserve.client.robustness import RobustnessReport
from whyserve.core.card import Label, ModelCard
from whyserve.v1 import attribution_pb2

T = TypeVar("T")


class Transport(Protocol):
    def call(self, name: str, request: Any, timeout: float | None) -> Any: ...

    def stream(self, name: str, request: Any, timeout: float | None) -> Generator[Any, None, None]: ...

    def close(self) -> None: ...


class Client:
    """Made by `connect` or `local`. Threads may share it.

    `model` is "name:version", or "name" for the promoted version. `inputs` is a DataFrame, an
    array in the model's column order, a list of dicts, or a CSV, JSON or Parquet file; or a list
    of pictures or texts. A bad input raises its error unless `errors="collect"`. `timeout` is in
    seconds, and stops the work.
    """

    def __init__(self, transport: Transport, timeout: float | None = None) -> None:
        self._transport, self._timeout = transport, timeout
        self._exchanges = Exchanges(self._run, True, timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    def _run(self, exchange: Exchange[T], timeout: float | None = None) -> T:
        response = None
        try:
            while True:
                response = self._transport.call(*exchange.send(response), self._timeout if timeout is None else timeout)
        except StopIteration as end:
            return end.value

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
        with closing(
            self._transport.stream("StreamExplain", wrapped, self._timeout if timeout is None else timeout)
        ) as steps:
            for step in steps:
                yield self._run(self._exchanges.read(request, step.estimate, errors, step.final), timeout)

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

    def job(self, job_id: str) -> Job[Any]:
        """A job that any client started."""
        return self._run(self._exchanges.job(job_id))

    def jobs(self, state: str | None = None, limit: int = 50, before: str | None = None) -> list[Job[Any]]:
        """Newest first. `before` is the id that the last page ended with."""
        return self._run(self._exchanges.jobs(state, limit, before))
