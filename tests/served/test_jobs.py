"""Jobs and `verify` on a real server, through faults."""

import asyncio
import json
import os
import pty
import subprocess
import sys

import grpc
import pytest

import whyserve
from servers import ENDLESS, QUICK, SOME_SECONDS, X, at_work, descendants, eventually, listener, metric
from whyserve.internal.v1 import worker_pb2, worker_pb2_grpc


@pytest.fixture
def remote(server):
    with whyserve.connect(server.grpc, timeout=30) as client:
        yield client


def test_all_three_clients_get_one_report(server, remote, client):
    asked = "linear", X[:50], {"shap": {}, "integrated_gradients": {"baseline": "mean"}}

    async def ask():
        async with whyserve.connect_async(server.grpc) as aio:
            report = await (job := await aio.robustness(*asked)).result()
            example = await (await report.check("emr1", "shap").counter_example.replay()).result()
            assert example.score == report.check("emr1", "shap").counter_example.score
            assert job.id in [one.id for one in await aio.jobs()] and (await aio.job(job.id)).state == "succeeded"
            return report

    reports = [asyncio.run(ask()), remote.robustness(*asked).result(), client.robustness(*asked).result()]
    assert [report.verdict for report in reports] == ["robust"] * 3
    for checks in zip(*(report.checks for report in reports), strict=True):
        assert checks[0].scores == pytest.approx(checks[1].scores, abs=1e-5) == checks[2].scores
    with pytest.raises(whyserve.InvalidArgument, match="did you mean"):
        remote.robustness("linear", X, checks=["emr"])


def test_verify_runs_in_the_robustness_application_and_is_cached(server, remote, client):
    answers = [one.explain("linear", X[:2], "lime", verify=True).to_dict()["trust"] for one in (remote, remote, client)]
    assert answers[0] == answers[1] == answers[2]
    counts = [
        metric(server, "whyserve_explain_seconds_count", service="robustness", cache=how) for how in ("miss", "hit")
    ]
    assert counts == [1, 1] and metric(server, "whyserve_model_evaluations_total", service="robustness") > 0
    with grpc.insecure_channel(f"127.0.0.1:{listener(server)}") as channel:
        for application in ("jobs", "robustness"):
            with pytest.raises(grpc.RpcError) as caught:
                worker_pb2_grpc.WorkerServiceStub(channel).Ping(
                    worker_pb2.PingRequest(), metadata=[("application", application)]
                )
            assert caught.value.code() == grpc.StatusCode.UNAUTHENTICATED


def test_a_job_runs_apart_at_the_lowest_priority_until_it_is_cancelled(server, remote):
    process = at_work(server, job := remote.robustness(**ENDLESS))
    busiest = max(process.threads(), key=lambda thread: thread.user_time)
    assert process.nice() == os.getpriority(os.PRIO_PROCESS, busiest.id) == 19
    assert remote.explain("network", X[:4], cache=False, verify=True).converged.all() and job.state == "running"
    job.cancel()
    eventually(lambda: process.cpu_percent(0.3) < 20)
    assert remote.robustness(**QUICK).result().check("emr1").passed


def test_a_job_finishes_after_its_task_and_then_its_replica_are_killed(server, remote):
    at_work(server, job := remote.robustness(**SOME_SECONDS)).kill()
    at_work(server, job, 2)
    descendants(server, "ServeReplica:jobs")[0].kill()
    assert job.result(120).check("emr1").samples >= 700 and job.to_dict()["attempts"] == 3


def test_the_command_shows_a_bar_on_a_terminal(server, tmp_path):
    (tmp_path / "rows.json").write_text(json.dumps(X[:100].tolist()))
    ours, theirs = pty.openpty()
    command = [
        sys.executable,
        "-m",
        "whyserve",
        "robustness",
        "network",
        tmp_path / "rows.json",
        "--address",
        server.grpc,
    ]
    terminal = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        [*command, "--min-samples", "20000"], stdout=subprocess.PIPE, stderr=theirs, env=terminal
    ) as process:
        shown = b""
        while b"emr" not in shown:
            shown += os.read(ours, 4096)
        assert b"%" in shown and "━".encode() in shown
        process.send_signal(2)
    os.close(ours), os.close(theirs)
    with whyserve.connect(server.grpc) as remote:
        assert process.returncode == 1 and remote.jobs()[0].state == "cancelled"


def test_rules_and_programs_have_their_own_application(server, remote, client, repo):
    async def ask(rows):
        async with whyserve.connect_async(server.grpc) as aio:
            return await asyncio.gather(*(aio.explain_rules("linear", row[None]) for row in rows))

    rules = remote.learn_rules("linear", resamples=0, effort=0.1).result()
    assert client.learn_rules("linear", resamples=0, effort=0.1).result().prolog == rules.prolog
    assert [one[0].text for one in asyncio.run(ask(X[:30]))] == [
        one.text for one in client.explain_rules("linear", X[:30])
    ]
    assert metric(server, "whyserve_explain_seconds_count", service="surrogate", method="rules") == 30
    whyserve.add_model(repo, "program", remote.learn_program("p(a). p(b).", "pos(f(a)). neg(f(c)).").result())
    assert remote.predict("program", ["f(b)", "f(c)"]).labels == [True, False]
    assert str(remote.explain_rules("program", "f(c). p(c).")[0].proof) == "f(c)\n  p(c)"
