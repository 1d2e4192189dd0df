"""OpenTelemetry spans. Nothing is imported or sent unless the operator names a collector."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from typing import Any

from whyserve.core.errors import WhyserveError

HEADER = "traceparent"
_COLLECTOR_VARIABLES = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
_NO_SPAN = contextlib.nullcontext()
_provider: Any = None


def start(service: str) -> None:
    """The provider is not made global, or Ray would send its own spans through it."""
    global _provider
    if any(map(os.environ.get, _COLLECTOR_VARIABLES)):
        from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        _provider = TracerProvider(resource=Resource.create({"service.name": service}))
        _provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))


def enabled() -> bool:
    return _provider is not None


def _propagator() -> Any:
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    return TraceContextTextMapPropagator()


def current() -> str:
    """The running span, as a `traceparent` for another process."""
    carrier: dict[str, str] = {}
    if _provider:
        _propagator().inject(carrier)
    return carrier.get(HEADER, "")


def note(attributes: Mapping[str, Any]) -> None:
    if _provider:
        from opentelemetry.trace import get_current_span

        get_current_span().set_attributes({f"whyserve.{name}": value for name, value in attributes.items()})


def ended(name: str, parent: str, started: int, attributes: Mapping[str, Any], failure: str) -> None:
    """A span from `started`, in nanoseconds, until now. `failure` is an error's reason, or empty."""
    with contextlib.suppress(WhyserveError), span(name, parent, started):
        note(attributes)
        if failure:
            raise WhyserveError(failure, "")


def span(name: str, parent: str, started: int | None = None) -> contextlib.AbstractContextManager[None]:
    """A server's span under a `traceparent`, which may be empty."""
    return _span(name, parent, started) if _provider else _NO_SPAN


@contextlib.contextmanager
def _span(name: str, parent: str, started: int | None) -> Iterator[None]:
    from opentelemetry.trace import SpanKind, StatusCode

    context = _propagator().extract({HEADER: parent})
    quiet = {"record_exception": False, "set_status_on_exception": False}  # a message may quote an input
    tracer = _provider.get_tracer("whyserve")
    with tracer.start_as_current_span(name, context, SpanKind.SERVER, start_time=started, **quiet) as running:
        try:
            yield
        except Exception as error:
            running.set_status(StatusCode.ERROR, error.reason if isinstance(error, WhyserveError) else "INTERNAL")
            raise
