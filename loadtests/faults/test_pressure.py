"""`whyserve serve` under more load than it can answer. These take timings, so the machine must be otherwise idle."""

import time
from contextlib import nullcontext

import pytest

import whyserve
from loadtests.bench.measure import heading, line
from loadtests.checked import Traffic
from loadtests.models import FOLDER
from loadtests.processes import apart, family, usage
from whyserve.client.load.generator import Load
from whyserve.serving.background import running_server

TABLE = {"model": "loans-trees", "inputs": str(FOLDER / "applications.csv"), "method": "shap"}
IMAGE = {"model": "resnet", "inputs": str(FOLDER / "photos"), "method": "integrated_gradients", "params": {"steps": 16}}
AT_ONCE_MS = 100


def slow(samples):
    return {"model": "wide", "inputs": str(FOLDER / "wide.csv"), "method": "shap", "params": {"samples": samples}}


def overload(server, traffic, peak, deadline):
    """The share of the peak that is answered."""
    # Until it has measured the overload, the gateway takes it for a burst, and lets its queue fill.
    with traffic.flowing(Load(10 * peak), warmup=(warmup := min(deadline + 3, 25)), timeout=deadline) as run:
        time.sleep(warmup)
        early = sum(usage(server.process.pid).values())[0]
        time.sleep(20)
        late = sum(usage(server.process.pid).values())[0]
    total = run.point.total
    refused, expired = (total.errors.get(status, 0) for status in ("RESOURCE_EXHAUSTED", "DEADLINE_EXCEEDED"))
    goodput = f"{total.throughput:.1f}", f"{total.throughput / peak:.0%}", f"{total.p50_ms:.0f}", f"{total.p99_ms:.0f}"
    excess = f"{refused / total.calls:.0%}", f"{total.error_p99_ms:.0f}", f"{expired} of {total.calls:,}"
    line(f"{deadline} s", *goodput, *excess, f"{early:,.0f}", f"{late:,.0f}")
    assert refused + expired == sum(total.errors.values()) and total.error_p99_ms < AT_ONCE_MS
    assert late < 1.01 * early
    return total.throughput / peak


@pytest.fixture(scope="class")
def server(repo):
    with running_server(repo, "--max-replicas", "1") as running, whyserve.connect(running.grpc) as client:
        for ask in (client.predict, client.explain):  # or the image replicas would still be loading
            ask("resnet", FOLDER / "photos/rocket.jpg")
        yield running


class TestOneReplica:
    @pytest.mark.parametrize("own_core", [True, False], ids=["apart", "shared"])
    def test_overload(self, server, own_core):
        """Sending and refusing the excess takes most of a core. On two, goodput can hold only if that is another."""
        traffic = Traffic(server.grpc, workload=[slow(600 if own_core else 1400)], retries=True)
        with apart(server.process.pid) if own_core else nullcontext():
            peak = max(traffic.measure(Load(callers=count), 6).total.throughput for count in (2, 4, 16))
            columns = (
                "goodput",
                "of the peak",
                "p50 ms",
                "p99 ms",
                "refused",
                "their p99 ms",
                "late",
                "MB",
                "at the end",
            )
            where = "a core for Ray" if own_core else "shared cores"
            heading(f"Ten times a peak of {peak:.1f} calls a second, on {where}", "deadline", *columns)
            shares = [overload(server, traffic, peak, deadline) for deadline in (1, 30)]
            assert not traffic.measure(Load(peak / 2), 3).total.errors
        assert min(shares) > 0.8 or not own_core

    def test_tables_beside_images(self, server):
        tables, images = Traffic(server.grpc, workload=[TABLE]), Traffic(server.grpc, workload=[IMAGE])
        heading("Exact SHAP at 50 calls a second", "beside it", "p50 ms", "p95 ms", "p99 ms", "images a second")
        quiet = tables.measure(Load(50), 20).total
        with images.flowing(Load(callers=12)) as run:
            beside = tables.measure(Load(50), 20).total
        for title, total, more in (("nothing", quiet, 0), ("12 callers of images", beside, run.point.total.throughput)):
            line(title, *(f"{time:.1f}" for time in (total.p50_ms, total.p95_ms, total.p99_ms)), f"{more:.1f}")
        assert not (quiet.errors or beside.errors or run.point.total.errors)
        assert beside.p99_ms <= 3 * quiet.p99_ms


def test_scaling(repo):
    """With the default delays, and with calls under way as a replica comes and goes."""
    with running_server(repo, "--max-replicas", "2") as server:
        traffic = Traffic(server.grpc, workload=[slow(1400)], retries=True)

        def until(count, load):
            with traffic.flowing(load) as run:
                while len(replicas := family(server.process.pid, "ServeReplica:attribution")) != count:
                    assert run.generator.now() < 300, f"there are still {len(replicas)} replicas"
                    time.sleep(0.5)
                seconds, before = run.generator.now(), [sum(one.cpu_times()[:2]) for one in replicas]
                run.go_on(round(load.rate or 100) * 6)
                assert all(sum(one.cpu_times()[:2]) > spent + 0.1 for one, spent in zip(replicas, before, strict=True))
            line(count, f"{seconds:.0f} s", run.point.total.calls, run.point.total.errors or 0)
            assert not run.point.total.errors

        heading("Scaling, with 16 callers and then 5 calls a second", "replicas", "after", "calls", "failed")
        until(2, Load(callers=16))
        until(1, Load(5))
