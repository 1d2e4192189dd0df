"""The audit log, replay, purge, retention, logs and traces, at real gateways."""

import asyncio
import json
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
import redis
from click.testing import CliRunner

import whyserve
from loadtests.redis_server import running_redis
from servers import FRAME, QUICK, SLOW, X, eventually, metric
from whyserve.cli.main import main
from whyserve.client.requests import explain_request
from whyserve.v1 import attribution_pb2_grpc


@pytest.fixture(scope="module")
def cache(program):
    with running_redis(program("redis-server")) as (url, process):
        yield url, redis.from_url(url), process


@pytest.fixture(scope="module")
def server(gateway, cache):
    with gateway("--audit", "hashes", "--redis", cache[0]) as running:
        yield running


@pytest.fixture
def remote(server):
    with whyserve.connect(server.grpc, 60) as client:
        yield client


def command(server, *arguments):
    return CliRunner().invoke(main, [*map(str, arguments), "--address", server.grpc])


def stored(repo):
    return (repo / ".store.sqlite").read_bytes()


def test_every_answer_has_a_record_without_its_values(remote, repo):
    rows = np.random.default_rng(1).normal(size=(2, X.shape[1]))
    answers = [remote.explain("network", rows, "lime", seed=5, samples=300) for _ in range(3)]
    records = [remote.audit_log(answer.request_id)[0] for answer in answers]
    assert [(record.inputs, record.cached) for record in records] == [(2, 0), (2, 2), (2, 2)]
    for record in records:
        for name in ("model", "digest", "engine_version", "method", "seed"):
            assert getattr(record, name) == getattr(answers[0], name)
        assert record.params["samples"] == 300 and record.input_hash == records[0].input_hash and not record.response
    assert rows[0].tobytes() not in stored(repo) and answers[0].values[0].tobytes() not in stored(repo)
    pages = remote.audit_log(limit=500)
    assert [one.id for one in remote.audit_log(limit=2, before=pages[2].id)] == [one.id for one in pages[3:5]]


def test_failures_streams_and_jobs_have_records(server, remote):
    with pytest.raises(whyserve.InvalidArgument) as caught:
        remote.explain("loans", FRAME[:1], "nothing")
    (record,) = remote.audit_log(caught.value.request_id)
    assert (record.status, record.reason, record.model) == ("INVALID_ARGUMENT", "UNKNOWN_METHOD", "loans:1")
    with pytest.raises(whyserve.DeadlineExceeded):
        remote.about("impatient").explain("network", **SLOW, timeout=0.5)
    eventually(lambda: [one.status for one in remote.audit_log(subject="impatient")] == ["DEADLINE_EXCEEDED"])
    job = remote.robustness(**QUICK)
    (record,) = remote.audit_log(job.request_id)
    assert (record.job_id, record.model, len(record.input_hash)) == (job.id, "linear:1", 64)
    assert not record.request.inputs.ByteSize()
    with pytest.raises(whyserve.FailedPrecondition, match=job.id):
        remote.replay(job.request_id)

    async def stream():
        async with whyserve.connect_async(server.grpc) as aio:
            steps = [step async for step in aio.explain_stream("network", X[:2], samples=2000)]
            return await aio.replay(steps[0].request_id, X[:2])

    assert asyncio.run(stream()).reproduced
    assert remote.replay(list(remote.explain_stream("network", X[:2]))[-1].request_id, X[:2]).reproduced


def test_a_caller_may_choose_the_request_id(server, remote):
    request = explain_request("linear", X[:1], lambda: remote.model("linear"), {})
    with grpc.insecure_channel(server.grpc) as channel:
        explain = attribution_pb2_grpc.AttributionServiceStub(channel).Explain
        explain(request, metadata=[("whyserve-request-id", "order-17"), ("whyserve-subject", "J%C3%BCrgen, 42")])
        with pytest.raises(grpc.RpcError, match="whyserve-request-id: expected"):
            explain(request, metadata=[("whyserve-request-id", "'; drop table")])
    assert [remote.audit_log(subject=subject)[0].request_id for subject in ("Jürgen", 42)] == ["order-17"] * 2


@pytest.mark.parametrize(
    "ask",
    [
        lambda client, rows: client.predict("loans", rows),
        lambda client, rows: client.explain("loans", rows, target="approved", output="probability", verify=True),
        lambda client, rows: client.explain("loans", rows, "lime", seed=3),
        lambda client, rows: client.explain("loans", rows, "anchors"),
        lambda client, rows: client.explain("loans", rows, engine="reference"),
        lambda client, rows: client.summarize("loans", rows),
        lambda client, rows: client.counterfactuals("loans", rows, fixed="age"),
        lambda client, rows: (
            client.learn_rules("loans", resamples=0, effort=0.1).result() and client.explain_rules("loans", rows)
        ),
    ],
)
def test_replay_reproduces_an_answer_from_a_file(server, remote, repo, tmp_path, ask):
    answer = ask(remote, FRAME[:3])
    FRAME[:3][FRAME.columns[::-1]].to_csv(file := tmp_path / "rows.csv", index=False)
    done = command(server, "replay", answer.request_id, "--input", file)
    assert done.exit_code == 0 and "Reproduced" in done.output
    with whyserve.local(repo) as local:
        again = local.replay(answer.request_id, file)
    assert again.reproduced and type(again.answer) is type(answer) and json.dumps(again.to_dict())


def test_replay_tells_other_inputs_and_other_answers(server, remote, repo):
    answer = remote.explain("network", X[:2], "integrated_gradients", baseline=X[9])
    for inputs, baseline, reason in (
        (None, None, "NO_INPUTS"),
        (X[:2], None, "NO_INPUTS"),
        (X[1::-1], X[9], "OTHER_INPUTS"),
    ):
        with pytest.raises(whyserve.InvalidArgument) as caught:
            remote.replay(answer.request_id, inputs, baseline)
        assert caught.value.reason == reason
    assert remote.replay(answer.request_id, X[:2], X[9]).difference < 1e-6
    other = remote.replay(answer.request_id, X[:2], X[8])
    true = np.linalg.norm(other.answer.values - answer.values) / max(
        map(np.linalg.norm, (other.answer.values, answer.values))
    )
    assert not other.reproduced and true / 3 < other.difference < true * 3
    rows = [json.dumps(part.tolist()) for part in (X[:2], X[8])]
    assert command(server, "replay", answer.request_id, "--input", rows[0], "--baseline", rows[1]).exit_code == 3
    assert "has no request" in command(server, "replay", "unknown", "--input", rows[0]).output


def test_a_purge_erases_one_subject_everywhere(server, remote, repo, cache):
    rows = np.random.default_rng(2).normal(size=(40, X.shape[1]))
    cache[1].flushall()
    theirs, others = remote.about("a, b/ç", 7), remote.about("someone else")
    answer, kept = theirs.explain("linear", rows[:2], verify=True), others.explain("linear", rows[2:3])
    report = (job := theirs.robustness(**QUICK | {"inputs": rows[3:]})).result()
    copy = report.check("emr1").counter_example.replay()
    theirs.learn_rules("linear", np.tile(rows, (3, 1)), resamples=0, effort=0.1).result()
    assert remote.rules("linear").clusters[0].description and rows[5].tobytes() in stored(repo)
    assert len(cache[1].keys()) == 5 and b"a, b" not in stored(repo)

    erased = json.loads(command(server, "purge", "--subject", "a, b/ç", "--json").output)
    assert erased == {"records": 3, "jobs": 3, "examples": 1, "dialogues": 0, "feedback": 0}
    assert len(cache[1].keys()) == 1 and rows[5].tobytes() not in stored(repo)
    assert not remote.audit_log(answer.request_id) and not remote.audit_log(subject=7)
    assert not {job.id, copy.id} & {one.id for one in remote.jobs()}
    rules = remote.rules("linear")
    assert rules.rules and not any(cluster.description for cluster in rules.clusters)
    assert remote.purge(kept.request_id)["records"] == 1 and not cache[1].keys()
    later = theirs.predict("linear", rows[:1])
    assert [record.request_id for record in remote.audit_log(subject=7)] == [later.request_id]


def test_a_purge_is_finished_when_redis_is_back(remote, cache):
    answer = remote.explain("linear", X[20:21], seed=99)
    count = cache[1].dbsize()
    cache[2].send_signal(signal.SIGSTOP)
    try:
        with (
            grpc.insecure_channel(remote._transport._address) as channel,
            pytest.raises(grpc.RpcError, match="is noted"),
        ):
            channel.unary_unary("/whyserve.v1.AuditLogService/Purge")(b"\n\x20" + answer.request_id.encode())
    finally:
        cache[2].send_signal(signal.SIGCONT)
    eventually(lambda: cache[1].dbsize() == count - 1 and not remote.audit_log(answer.request_id))


def test_records_outlast_the_store_and_the_gateway(gateway, postgres, tmp_path):
    options = "--audit", "values", "--store", postgres.new_database(), "--spool", tmp_path, "--spool-megabytes", "0.05"
    ids = []
    with gateway(*options) as first, whyserve.connect(first.grpc) as remote:
        postgres.stop()
        try:
            with pytest.raises(whyserve.Unavailable, match="spool is full"):
                for at in range(200):
                    ids.append(remote.about(at % 2).explain("linear", X[at]).request_id)
            assert (
                0.9
                < metric(first, "whyserve_audit_spool_bytes") / metric(first, "whyserve_audit_spool_limit_bytes")
                <= 1
            )
            eventually(lambda: metric(first, "whyserve_store_errors_total"))
            first.process.kill()
            with sorted(tmp_path.iterdir())[-1].open("ab") as spooled:
                spooled.write(b"\xff\x01\nhalf a record")
        finally:
            postgres.start()
    with gateway(*options[:4], "--spool", tmp_path / "other") as other, whyserve.connect(other.grpc) as remote:
        assert remote.purge(subject=1)["records"] == 0  # they are still in the dead gateway's spool
    with gateway(*options) as second, whyserve.connect(second.grpc) as remote:

        def answered():
            records = remote.audit_log(limit=1000)  # each look adds one
            return [one.request_id for one in records if (one.rpc, one.status) == ("Explain", "OK")]

        eventually(lambda: answered() == ids[::2][::-1])
        (record,) = remote.audit_log(ids[0])
        assert record.request.inputs.table.matrix.data == X[0].tobytes()
        again = remote.replay(ids[0])
        assert again.reproduced and again.answer.values.tobytes() == record.response.values.data
    assert not list(tmp_path.glob("*.spool"))


def test_one_retention_setting_covers_the_store_and_both_caches(gateway, cache, tmp_path):
    options = (
        "--audit",
        "values",
        "--store",
        f"sqlite:///{tmp_path}/store",
        "--spool",
        tmp_path,
        "--retention",
        2 / 86400,
    )
    cache[1].flushall()
    with gateway(*options, "--redis", cache[0]) as first, gateway(*options) as second:
        for server in (first, second):
            with whyserve.connect(server.grpc) as remote:
                remote.about("x").explain("linear", X[30]), remote.about("x").robustness(**QUICK)
                assert len(remote.audit_log(subject="x")) >= 2
                assert server is second or 0 < cache[1].ttl(cache[1].keys()[0]) <= 2
        with sqlite3.connect(tmp_path / "store") as store, whyserve.connect(second.grpc) as remote:
            tables = "audit_log", "subjects", "jobs", "job_contents"
            eventually(lambda: not any(store.execute(f"SELECT 1 FROM {table}").fetchall() for table in tables))
            assert not cache[1].keys() and X[30].tobytes() not in (tmp_path / "store").read_bytes()
            eventually(lambda: not remote.explain("linear", X[30]).cached[0], 10)


def test_without_an_audit_log_a_purge_empties_the_cache(gateway, cluster, cache):
    with (
        gateway("--redis", cache[0]) as server,
        whyserve.connect(server.grpc) as remote,
        whyserve.connect(cluster.grpc) as other,
    ):
        answers = [client.about("y").explain("linear", X[31]) for client in (remote, other)]
        job = remote.about("y").robustness(**QUICK)
        assert answers[0].request_id is None and "request_id" not in answers[0].to_dict() and cache[1].keys()
        remote.about("y").dialogue("linear", X[31]).ask("why?")
        assert remote.purge(subject="y") == {"records": 0, "jobs": 1, "examples": 0, "dialogues": 1, "feedback": 0}
        assert not cache[1].keys()
        assert job.id not in [one.id for one in remote.jobs()]
        eventually(lambda: not other.explain("linear", X[31]).cached[0], 10)


def test_json_logs_and_traces_reach_from_the_caller_to_the_replica(gateway, collector, tmp_path):
    def ask(number):
        parent = f"00-{number + 1:032x}-{'7' * 16}-01"
        stub.Explain(
            explain_request("linear", X[number], lambda: card, {"cache": False}), metadata=[("traceparent", parent)]
        )

    options = "--log-format", "json", "--log-level", "info"
    with (tmp_path / "log").open("w") as log, gateway(*options, log=log, environment=collector.environment) as server:
        with grpc.insecure_channel(server.grpc) as channel, whyserve.connect(server.grpc) as remote:
            stub, card = attribution_pb2_grpc.AttributionServiceStub(channel), remote.model("linear")
            with ThreadPoolExecutor(12) as threads:
                list(threads.map(ask, range(60)))
            with pytest.raises(whyserve.InvalidArgument) as caught:
                remote.explain("loans", FRAME[:1], target="private-text")
        assert metric(server, "whyserve_batch_calls_count") < 60
    eventually(lambda: sum(service == "whyserve-attribution" for service, _ in collector.spans) >= 60)
    for number in range(60):
        own = {service: span for service, span in collector.spans if int.from_bytes(span.trace_id) == number + 1}
        outer, inner = own["whyserve-gateway"], own["whyserve-attribution"]
        assert outer.parent_span_id.hex() == "7" * 16 and inner.parent_span_id == outer.span_id and inner.name == "shap"
        assert (
            outer.start_time_unix_nano
            < inner.start_time_unix_nano
            < inner.end_time_unix_nano
            < outer.end_time_unix_nano
        )
    lines = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    assert {int(line["trace_id"], 16) for line in lines if line.get("model") == "linear:1"} == set(range(1, 61))
    assert (lines[-1]["request_id"], lines[-1]["reason"]) == (caught.value.request_id, "UNKNOWN_TARGET")
    assert "private-text" not in str(lines) + str(collector.spans)
