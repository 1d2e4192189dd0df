"""These tests share one Ray, which takes long to start. A gateway in front of it starts in a second or two."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import grpc
import pytest
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc

from servers import fill, hop
from whyserve.serving.background import running_gateway, running_server


@pytest.fixture(scope="package")
def served_repo(tmp_path_factory):
    return fill(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="package")
def repo(served_repo):
    return served_repo


class Collector(trace_service_pb2_grpc.TraceServiceServicer):
    """Takes OTLP. `spans` holds each span with its service's name."""

    def __init__(self):
        self.spans, self.server = [], grpc.server(ThreadPoolExecutor(1))
        trace_service_pb2_grpc.add_TraceServiceServicer_to_server(self, self.server)
        address = f"http://127.0.0.1:{self.server.add_insecure_port('127.0.0.1:0')}"
        self.environment = {"OTEL_EXPORTER_OTLP_ENDPOINT": address, "OTEL_BSP_SCHEDULE_DELAY": "500"}

    def Export(self, request, context):
        for part in request.resource_spans:
            (service,) = [one.value.string_value for one in part.resource.attributes if one.key == "service.name"]
            self.spans += [(service, span) for scope in part.scope_spans for span in scope.spans]
        return trace_service_pb2.ExportTraceServiceResponse()


@pytest.fixture(scope="package")
def collector():
    (made := Collector()).server.start()
    yield made
    made.server.stop(None)


@pytest.fixture(scope="package")
def cluster(served_repo, collector):
    with running_server(served_repo, "--max-replicas", "1", environment=collector.environment) as running:
        yield running


@pytest.fixture(scope="package")
def gateway(served_repo, cluster):
    """Takes options, and gives a context manager."""
    return partial(running_gateway, served_repo, *hop(cluster))


@pytest.fixture(scope="module")
def server(cluster, gateway):
    """A gateway whose metrics are one file's own, with the cluster's processes."""
    with gateway() as running:
        yield replace(running, process=cluster.process)
