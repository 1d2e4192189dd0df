"""What Serve's proxy runs of ours."""

from typing import Any

from whyserve.core.heap import trim_regularly
from whyserve.internal.v1.worker_pb2_grpc import add_WorkerServiceServicer_to_server


def add_servicer(servicer: Any, server: Any) -> None:
    add_WorkerServiceServicer_to_server(servicer, server)
    trim_regularly()
