"""What the clients try again, against a server that refuses as the gateway does."""

import asyncio

import grpc
import pytest

import whyserve
from whyserve.core import status
from whyserve.core.errors import Cancelled
from whyserve.v1 import jobs_pb2


async def attempts(error, failures, job_id="a"):
    """How many calls arrived, and the reason of what the client raised."""
    arrived = []

    async def get_job(raw, context):
        arrived.append(raw)
        if len(arrived) <= failures:
            await status.abort(context, error, "id")
        return jobs_pb2.GetJobResponse().SerializeToString()

    calls = {"GetJob": grpc.unary_unary_rpc_method_handler(get_job)}
    server = grpc.aio.server(handlers=[grpc.method_handlers_generic_handler("whyserve.v1.JobService", calls)])
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    async with whyserve.connect_async(f"127.0.0.1:{port}") as client:
        (outcome,) = await asyncio.gather(client.job(job_id), return_exceptions=True)
    await server.stop(None)
    return len(arrived), getattr(outcome, "reason", None)


@pytest.mark.parametrize("size", [1, 2**20], ids=["small", "as large as a picture"])
def test_an_unavailable_service_is_asked_again(size):
    assert asyncio.run(attempts(whyserve.Unavailable("SERVICE_UNAVAILABLE", ""), 2, "a" * size)) == (3, None)


def test_so_is_one_that_cancels_a_call_as_it_stops():
    assert asyncio.run(attempts(Cancelled("CANCELLED", ""), 1)) == (2, None)


def test_an_overloaded_one_is_not():
    assert asyncio.run(attempts(whyserve.ResourceExhausted("OVERLOADED", ""), 2)) == (1, "OVERLOADED")


def test_one_that_is_recovering_sets_the_pause(monkeypatch):
    monkeypatch.setattr(status, "_RECOVERY_MS", (-1, -1))  # to gRPC that means never, which takes no clock to see
    assert asyncio.run(attempts(whyserve.Unavailable(status.RECOVERING, ""), 2)) == (1, status.RECOVERING)
