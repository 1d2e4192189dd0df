"""`whyserve loadtest`, and the quick faults under its load. The slow ones are in loadtests/faults."""

import json
import shutil
import signal
import time

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import whyserve
from loadtests.checked import Traffic
from loadtests.redis_server import running_redis
from servers import FRAME, X, metric
from whyserve.cli.main import main
from whyserve.client.load.generator import Load

QUICK = "--seconds", "0.5", "--warmup", "0"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("load")
    FRAME[:60].to_csv(folder / "people.csv", index=False)
    np.savetxt(folder / "numbers.csv", X[:20], delimiter=",")
    return folder


@pytest.fixture
def loadtest(cluster):
    return lambda *arguments: CliRunner().invoke(main, ["loadtest", *map(str, arguments), "--address", cluster.grpc])


def traffic(address, folder, **fields):
    workloads = [
        {"model": "loans", "inputs": str(folder / "people.csv")},
        {"model": "loans", "inputs": str(folder / "people.csv"), "call": "predict"},
    ]
    return Traffic(address, workload=workloads, hits=0.5, **fields)


def test_a_scenario_is_sent_as_it_is_written(cluster, loadtest, folder):
    (file := folder / "mix.toml").write_text(
        'rate = [100, 300]\narrivals = "even"\nhits = 0.7\nmisses = "new-seed"\n'
        '[[workload]]\nmodel = "loans"\ninputs = "people.csv"\nmethod = "shap"\nbatch = 2\nweight = 3\n'
        '[[workload]]\nmodel = "linear"\ninputs = "numbers.csv"\ncall = "predict"\n'
    )
    before = metric(cluster, "whyserve_requests_total", rpc="Predict")
    result = loadtest(file, *QUICK, "--errors", 0, "--json", "--plot", folder / "curve.png")
    points = json.loads(result.stdout)["points"]
    assert result.exit_code == 0 and [point["total"]["calls"] for point in points] == [50, 150]
    explained = points[1]["workloads"]["loans shap"]
    assert (explained["calls"] / 150, explained["hit_share"]) == pytest.approx((0.75, 0.7), abs=0.12)
    predictions = sum(point["workloads"]["linear predict"]["calls"] for point in points)
    assert metric(cluster, "whyserve_requests_total", rpc="Predict") - before == predictions + 1  # and its trial
    assert Image.open(folder / "curve.png").width > 500


def test_a_missed_threshold_and_a_refused_workload_exit_with_1(loadtest, folder):
    missed = loadtest("loans", folder / "people.csv", "--callers", 2, *QUICK, "--p99-ms", 0.001)
    assert missed.exit_code == 1 and "Missed at 2 callers: p99" in missed.stdout
    refused = loadtest("loans", folder / "people.csv", "--method", "lme")
    assert refused.exit_code == 1 and "did you mean 'lime'" in " ".join(refused.output.split())


def test_a_stall_is_charged_to_every_call_that_came_due_in_it(gateway, folder):
    with gateway() as server, traffic(server.grpc, folder, arrivals="even").flowing(Load(100)) as run:
        server.process.send_signal(signal.SIGSTOP)
        frozen = run.generator.now()
        time.sleep(0.5)
        thawed = run.generator.now()
        server.process.send_signal(signal.SIGCONT)
        run.go_on(100)
    stalled = run.samples[(run.samples["due"] > frozen + 0.1) & (run.samples["due"] < thawed)]
    assert len(stalled) >= 39 and (stalled["due"] + stalled["latency"] >= thawed).all()


def test_no_call_fails_as_redis_and_then_a_gateway_go(cluster, gateway, folder, program):
    with (
        running_redis(program("redis-server")) as (url, redis),
        gateway("--redis", url) as first,
        traffic(f"ipv4:{first.grpc},{cluster.grpc}", folder, retries=True).flowing(Load(callers=8)) as run,
    ):
        for process, fault in ((redis, signal.SIGSTOP), (redis, signal.SIGKILL), (first.process, signal.SIGTERM)):
            process.send_signal(fault)
            run.go_on(100)
        assert first.process.wait(60) == 0
        run.go_on(100)
    assert not run.point.total.errors


def test_a_corrupt_model_fails_alone(cluster, repo, folder):
    shutil.copytree(repo / "loans", repo / "corrupt")
    try:
        (weights := repo / "corrupt/1/weights.safetensors").unlink()
        weights.write_bytes(b"cut short")
        with traffic(cluster.grpc, folder).flowing(Load(callers=4)) as run, whyserve.connect(cluster.grpc) as client:
            for ask in [client.explain, client.predict] * 5:
                with pytest.raises(whyserve.FailedPrecondition, match="damaged"):
                    ask("corrupt", FRAME[:1])
            run.go_on(20)
        assert not run.point.total.errors
    finally:
        shutil.rmtree(repo / "corrupt")
