"""A real server, with Ray and the in-process cache, used as its callers and operators would."""

import asyncio
import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from click.testing import CliRunner
from google.rpc import error_details_pb2
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_status import rpc_status
from sklearn.linear_model import LinearRegression

import whyserve
from servers import (
    FRAME,
    LOANS,
    NETWORK,
    SLOW,
    X,
    descendants,
    eventually,
    fetch,
    is_computing,
    listener,
    metric,
    replica,
)
from whyserve.cli.main import main
from whyserve.core import limits
from whyserve.core.api import DESCRIPTORS
from whyserve.core.methods import METHODS
from whyserve.internal.v1 import worker_pb2, worker_pb2_grpc
from whyserve.v1 import attribution_pb2, attribution_pb2_grpc


@pytest.fixture
def remote(server):
    with whyserve.connect(server.grpc) as client:
        yield client


@pytest.fixture
def channel(server):
    with grpc.insecure_channel(server.grpc) as opened:
        yield opened


def evaluations(server):
    return metric(server, "whyserve_model_evaluations_total", service="attribution")


def test_all_three_clients_agree(server, remote, client):
    async def ask():
        async with whyserve.connect_async(server.grpc) as aio:
            steps = [step async for step in aio.explain_stream("network", X[:3], samples=2000)]
            return steps[-1], await aio.predict("loans", FRAME), await aio.summarize("loans"), await aio.models()

    streamed, predicted, summary, models = asyncio.run(ask())
    expected = client.explain("network", X[:3], samples=2000)
    for explained in (
        streamed,
        remote.explain("network", X[:3], samples=2000),
        list(remote.explain_stream("network", X[:3], samples=2000))[-1],
    ):
        np.testing.assert_allclose(explained.values, expected.values, atol=1e-6)
        assert (explained.texts, explained.engine_version) == (expected.texts, expected.engine_version)
    np.testing.assert_allclose(expected.outputs, np.abs(np.log(1 / NETWORK.predict_proba(X[:3])[:, 0] - 1)), atol=1e-4)
    np.testing.assert_allclose(predicted.scores, LOANS.predict_proba(FRAME), atol=1e-6)
    np.testing.assert_allclose(
        summary.importance, np.abs(client.explain("loans", FRAME, target="approved").values).mean(axis=0)
    )
    assert models == remote.models() == client.models() and remote.model("loans") == client.model("loans")
    assert [method["name"] for method in remote.methods()] == list(METHODS)


def test_a_half_cached_batch_computes_the_other_half(server, remote):
    remote.explain("network", X[10:20:2], seed=1)
    before, hits = evaluations(server), metric(server, "whyserve_cache_hits_total")
    explained = remote.explain("network", X[10:20], seed=1)
    assert explained.cached.tolist() == [True, False] * 5
    assert evaluations(server) - before == explained.evaluations[1::2].sum() + 5
    assert metric(server, "whyserve_cache_hits_total") - hits == 5
    np.testing.assert_allclose(
        explained.values, remote.explain("network", X[10:20], seed=1, cache=False).values, atol=1e-6
    )
    labels = {"service": "attribution", "method": "shap", "model": "network", "device": "cpu", "cache": "partial"}
    assert metric(server, "whyserve_explain_seconds_count", **labels) >= 1


def test_identical_calls_in_flight_compute_once(server, remote):
    before = evaluations(server)
    with ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(lambda _: remote.explain("network", X[[5, 5]], samples=200_000), range(8)))
    assert evaluations(server) - before == answers[0].evaluations[0] + 1
    assert all((answer.values == answers[0].values[0]).all() for answer in answers)


def test_a_shared_computation_outlives_the_caller_who_began_it(server):
    async def ask():
        async with whyserve.connect_async(server.grpc) as aio:
            shared = metric(server, "whyserve_cache_shared_total")
            calls = [asyncio.create_task(aio.explain("network", X[6:8], samples=500_000)) for _ in range(2)]
            await asyncio.to_thread(eventually, lambda: metric(server, "whyserve_cache_shared_total") > shared)
            calls[0].cancel()
            return await calls[1]

    assert np.isfinite(asyncio.run(ask()).values).all()


def test_batched_calls_each_get_their_own_answer(server, client):
    questions = [
        {"inputs": X[at : at + 1 + at % 2], "target": at % 2, "seed": at % 3, "samples": 64} for at in range(200)
    ]

    async def ask():
        async with whyserve.connect_async(server.grpc) as aio:
            await aio.explain("network", X[:1], samples=64)
            return await asyncio.gather(
                *(aio.explain("network", **question, cache=at % 5 > 0) for at, question in enumerate(questions))
            )

    trips = metric(server, "whyserve_batch_calls_count", service="attribution")
    answers = asyncio.run(ask())
    assert metric(server, "whyserve_batch_calls_count", service="attribution") - trips < 150
    for question, answer in zip(questions, answers, strict=True):
        np.testing.assert_allclose(answer.values, client.explain("network", **question).values, atol=1e-6)


def test_a_failing_call_does_not_fail_its_batch(server):
    async def ask():
        async with whyserve.connect_async(server.grpc) as aio:
            question = {"method": "lime", "engine": "reference", "samples": 50, "cache": False}
            for _ in range(3):
                await aio.explain("loans", FRAME[:1], **question)
            rows = [FRAME[:1].assign(income=np.nan) if at % 4 == 3 else FRAME[:1] for at in range(24)]
            return await asyncio.gather(
                *(aio.explain("loans", row, **question) for row in rows), return_exceptions=True
            )

    assert [isinstance(answer, whyserve.FailedPrecondition) for answer in asyncio.run(ask())] == [
        False,
        False,
        False,
        True,
    ] * 6


@pytest.mark.parametrize("leave", ["deadline", "cancel", "stream"])
def test_work_stops_with_its_caller(server, remote, channel, leave):
    async def cancel():
        async with whyserve.connect_async(server.grpc) as aio:
            call = asyncio.create_task(aio.explain("network", **SLOW))
            await asyncio.to_thread(eventually, lambda: is_computing(server))
            assert metric(server, "whyserve_queue_depth", service="attribution") == 1
            assert health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest()).status == 1
            assert len(await aio.explain("loans", FRAME[:1], cache=False)) == 1
            call.cancel()

    if leave == "deadline":
        with pytest.raises(whyserve.DeadlineExceeded):
            remote.explain("network", **SLOW, timeout=1)
        eventually(lambda: metric(server, "whyserve_requests_total", rpc="Explain", status="DEADLINE_EXCEEDED") == 1)
    elif leave == "cancel":
        asyncio.run(cancel())
    else:
        for _ in range(60):  # a few leave just as Serve writes the next estimate
            for step in remote.explain_stream("network", X[:8], samples=2**20):
                assert not step.final
                break
    eventually(lambda: not is_computing(server), 5)  # left alone, each would run for much longer
    assert metric(server, "whyserve_queue_depth", service="attribution") == 0


def test_a_full_queue_refuses_and_then_drains(server, remote):
    async def flood():
        async with whyserve.connect_async(server.grpc) as aio:
            calls = [
                asyncio.create_task(aio.explain("network", X[:4], samples=2**20, seed=seed))
                for seed in range(limits.GATEWAY_CALLS + 20)
            ]
            done, waiting = await asyncio.wait(calls, return_when=asyncio.FIRST_EXCEPTION)
            for call in waiting:
                call.cancel()
            return {call.exception().reason for call in done if call.exception()}

    assert asyncio.run(flood()) == {"OVERLOADED"}
    eventually(lambda: metric(server, "whyserve_queue_depth", service="attribution") == 0 and not is_computing(server))
    assert len(remote.explain("network", X[:1], cache=False)) == 1 and fetch(server, "/readyz") == "ok\n"


def test_new_and_promoted_versions_serve_without_a_restart(repo, remote):
    def base():
        """Asked three times: computed, cached, and as a remembered response."""
        (value,) = {remote.explain("fresh", X[:1]).base_values[0] for _ in range(3)}
        return value

    for value in (1.0, 2.0):
        whyserve.add_model(repo, "fresh", LinearRegression().fit(X, np.full(len(X), value)), X)
    assert base() == pytest.approx(1)
    whyserve.Repository(repo).promote("fresh:2")
    assert base() == pytest.approx(2)
    whyserve.Repository(repo).rollback("fresh")
    assert base() == pytest.approx(1)


def test_more_models_than_a_replica_keeps(repo, remote):
    count = limits.MODELS_PER_REPLICA + 3
    for value in range(count):
        whyserve.add_model(repo, "many", LinearRegression().fit(X, np.full(len(X), value)), X[:5])
    for _ in range(2):
        assert [round(remote.predict(f"many:{value + 1}", X[:1]).labels[0]) for value in range(count)] == list(
            range(count)
        )


def test_messages_past_four_mebibytes(remote):
    rows = np.random.default_rng(0).normal(size=(50_000, X.shape[1]))
    explained = remote.explain("linear", rows, cache=False)
    assert explained.values.nbytes > 2**22
    np.testing.assert_allclose(
        explained.values.sum(axis=1) + explained.base_values, remote.predict("linear", rows).labels, atol=1e-9
    )
    with pytest.raises(whyserve.InvalidArgument, match="split the batch"):
        remote.predict("linear", np.zeros((1_200_000, X.shape[1])))


def test_errors_carry_rich_details(server, channel, remote):
    request = attribution_pb2.ExplainRequest(model="loans", params={"samples": 1})
    with pytest.raises(grpc.RpcError) as caught:
        attribution_pb2_grpc.AttributionServiceStub(channel).Explain(request)
    info, bad = error_details_pb2.ErrorInfo(), error_details_pb2.BadRequest()
    for detail, message in zip(rpc_status.from_call(caught.value).details, (info, bad), strict=True):
        assert detail.Unpack(message)
    assert (caught.value.code(), info.reason, info.domain) == (
        grpc.StatusCode.INVALID_ARGUMENT,
        "INVALID_PARAMETER",
        "whyserve",
    )
    assert bad.field_violations[0].field == "params.samples"
    with pytest.raises(whyserve.InvalidArgument) as raised:
        remote.explain("loans", FRAME.rename(columns=lambda name: "名" * 5000 + name))
    assert (raised.value.reason, raised.value.field, raised.value.code) == (
        "MISSING_COLUMN",
        "inputs",
        grpc.StatusCode.INVALID_ARGUMENT,
    )
    with pytest.raises(whyserve.NotFound):
        list(remote.explain_stream("private-name", X[:1]))
    assert "private-name" not in fetch(server, "/metrics")
    assert metric(server, "whyserve_requests_total", rpc="StreamExplain", status="NOT_FOUND") == 1


def test_grpcurl_lists_and_calls(server, client, program):
    def grpcurl(*arguments, request=None):
        data = ["-d", json.dumps(request)] if request else []
        return subprocess.check_output([program("grpcurl"), "-plaintext", *data, server.grpc, *arguments], text=True)

    assert {service.full_name for service in DESCRIPTORS.values()} | {"grpc.health.v1.Health"} <= set(
        grpcurl("list").split()
    )
    assert json.loads(grpcurl("grpc.health.v1.Health/Check", request={"service": "whyserve.v1.InferenceService"})) == {
        "status": "SERVING"
    }
    assert "loans" in grpcurl("whyserve.v1.CatalogService/ListModels")
    row = {"age": 25, "city": "Oslo", "income": 9000, "floor": 2, "owner": 0}
    columns = [{"name": name, "texts" if name == "city" else "numbers": [cell]} for name, cell in row.items()]
    request = {"model": "loans", "inputs": {"table": {"columns": columns}}}
    assert json.loads(grpcurl("whyserve.v1.InferenceService/Predict", request=request))["label_indices"] == [0]
    answer = json.loads(
        grpcurl("whyserve.v1.AttributionService/Explain", request=request | {"include_text": True, "reasons": 2})
    )
    expected = client.explain("loans", row)[0]
    assert answer["texts"] == [expected.text]
    assert [factor["feature"] for factor in answer["reasons"][0]["factors"]] == [
        reason.feature for reason in expected.reasons(2)
    ]


def test_the_services_answer_only_the_gateway(server):
    with grpc.insecure_channel(f"127.0.0.1:{listener(server)}") as direct:
        for secret in ((), (("whyserve-secret", "guess"),)):
            with pytest.raises(grpc.RpcError) as caught:
                worker_pb2_grpc.WorkerServiceStub(direct).Compute(
                    worker_pb2.ComputeRequest(), metadata=(("application", "attribution"), *secret)
                )
            assert caught.value.code() == grpc.StatusCode.UNAUTHENTICATED


def test_a_killed_replica_costs_no_answer(server, remote, client):
    killer = threading.Timer(0.3, replica(server).kill)
    killer.start()
    explained = remote.explain("network", X[:2], samples=400_000, cache=False)
    killer.join()
    np.testing.assert_allclose(explained.values, client.explain("network", X[:2], samples=400_000).values, atol=1e-6)
    assert fetch(server, "/healthz") == "ok\n"


def test_no_server_is_a_clear_error():
    with whyserve.connect("127.0.0.1:1") as client, pytest.raises(whyserve.Unavailable, match="whyserve serve"):
        client.models()


def test_a_batch_joins_a_running_cluster(cluster, repo, tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", descendants(cluster, "serving.applications")[0].environ()["RAY_AUTH_TOKEN"])
    words = descendants(cluster, "raylet/raylet")[0].cmdline()
    address = next(word for word in words if word.startswith("--gcs-address=")).partition("=")[2]
    FRAME.to_csv(data := tmp_path / "data.csv", index=False)
    command = ["batch", "loans", data, "--repo", repo, "--out", tmp_path / "out", "--ray-address", address, "--json"]
    done = CliRunner().invoke(main, list(map(str, command)))
    assert done.exit_code == 0 and json.loads(done.stdout)["rows"] == len(FRAME), done.output


def test_counterfactuals_are_those_of_this_process(cluster, client):
    async def ask():
        async with whyserve.connect_async(cluster.grpc) as aio:
            return await aio.counterfactuals("loans", FRAME[:3], increase_only=["age"])

    assert list(asyncio.run(ask())) == list(client.counterfactuals("loans", FRAME[:3], increase_only=["age"]))
