"""Parts of a cluster of two worker nodes fail, beneath a mixed load and a stream of jobs."""

import shutil
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import numpy as np
import psutil
import pytest

import whyserve
from loadtests.bench.measure import heading, line
from loadtests.checked import Traffic
from loadtests.models import FOLDER, mixed_workloads
from loadtests.redis_server import running_redis
from whyserve.client.load.generator import Load
from whyserve.demo import loans
from whyserve.serving.applications import plan, serve_config
from whyserve.serving.background import running_gateway
from whyserve.serving.launcher import free_port
from whyserve.serving.local_cluster import running_cluster

RATE = 40
SECOND = RATE  # a second's answers
JOB = "loans-trees:1", FOLDER / "applications.csv", ["shap"], ["emr1"]
JOB_SECONDS = 2
REDIS_PORT = free_port()


@pytest.fixture(scope="module")
def cluster(repo):
    planned = plan(str(repo))
    for one in planned:
        if one.name in ("inference", "attribution"):
            one.min_replicas = one.max_replicas = 2
        elif one.name in ("robustness", "surrogate", "media-attribution"):
            one.min_replicas = 1
    with running_cluster(serve_config(planned), workers=2) as running:
        heading(
            f"Faults at {RATE} calls a second",
            "fault",
            "calls",
            "failed",
            "p50 ms",
            "p99 ms",
            "slowest ms",
            "jobs",
            "audit records",
        )
        yield running


@pytest.fixture
def redis():
    with running_redis(port=REDIS_PORT) as (_, process):
        yield process


@pytest.fixture
def start_gateway(repo, cluster, redis, tmp_path):
    with ExitStack() as stack:

        def start(spool="spool"):
            options = "--redis", f"redis://127.0.0.1:{REDIS_PORT}", "--audit", "hashes", "--spool", tmp_path / spool
            return stack.enter_context(running_gateway(repo, cluster.address, cluster.secret, *options))

        yield start


def scores(job):
    return [score for check in job.result(300).checks for score in check.scores]


def audited(client, wanted):
    """How many of these requests the log shows as answered, once the spools have had time to empty."""
    for _ in range(30):
        found, page = set(), client.audit_log(limit=1000)
        while page:
            found |= {record.request_id for record in page if record.status == "OK"}
            page = client.audit_log(limit=1000, before=page[-1].id)
        if wanted <= found:
            break
        time.sleep(1)
    return len(wanted & found)


class Drill:
    """The quiet run, and then the same calls and jobs during a fault."""

    def __init__(self, address):
        self.address = address
        self.traffic = Traffic(address, workload=mixed_workloads(), hits=0.5, retries=True)
        self.traffic.vary_seeds("loans-trees shap")

    @contextmanager
    def during(self, fault):
        """No call may fail, no answer may differ, and no job or record that was acknowledged may be lost."""
        jobs, stop = [], threading.Event()

        def keep_submitting():
            while not stop.wait(JOB_SECONDS if jobs else 0):
                jobs.append(client.robustness(*JOB))

        with whyserve.connect(self.address, timeout=30) as client, ThreadPoolExecutor(1) as thread:
            quiet = scores(client.robustness(*JOB))
            with self.traffic.flowing(Load(RATE)) as run:
                submitting = thread.submit(keep_submitting)
                try:
                    run.go_on(2 * SECOND)
                    yield run
                    run.go_on(3 * SECOND)
                finally:
                    stop.set()
            submitting.result()
            right = sum(scores(job) == pytest.approx(quiet, abs=1e-6) for job in jobs)
            recorded, total = audited(client, set(run.ids)), run.point.total
        times = (f"{time:,.0f}" for time in (total.p50_ms, total.p99_ms, total.max_ms))
        line(fault, total.calls, total.errors or 0, *times, f"{right} of {len(jobs)}", f"{recorded} of {len(run.ids)}")
        failed = {title: figures.errors for title, figures in run.point.workloads.items() if figures.errors}
        assert (failed, right, recorded) == ({}, len(jobs), len(run.ids))


@pytest.fixture
def drill(start_gateway):
    return Drill(start_gateway().grpc)


def pids(cluster, application):
    return {replica["pid"] for replica in cluster.replicas(application)}


def await_replacements(cluster, run, before):
    """Until each application has as many living replicas as `before`."""
    deadline = time.monotonic() + 180
    while any(sum(map(psutil.pid_exists, pids(cluster, name))) < len(old) for name, old in before.items()):
        assert time.monotonic() < deadline, "the replicas were not replaced"
        run.go_on(SECOND)


def test_no_fault(drill):
    with drill.during("none") as run:
        run.go_on(5 * SECOND)


@pytest.mark.parametrize(
    ("fault", "application", "count"),
    [
        ("one of two attribution replicas killed", "attribution", 1),
        ("both killed at once", "attribution", 2),
        ("the jobs replica killed", "jobs", 1),
    ],
    ids=["one", "all", "jobs"],
)
def test_killed_replica(cluster, drill, fault, application, count):
    with drill.during(fault) as run:
        before = {application: pids(cluster, application)}
        victims = [psutil.Process(pid) for pid in list(before[application])[:count]]
        for victim in victims:
            victim.kill()
        psutil.wait_procs(victims, 10)
        await_replacements(cluster, run, before)


def test_killed_replica_during_a_stream(cluster, drill):
    rows, steps = np.loadtxt(FOLDER / "wide.csv", delimiter=",")[:2], []
    with whyserve.connect(drill.address) as client:
        quiet = list(client.explain_stream("wide", rows, samples=2**19))
        for step in client.explain_stream("wide", rows, samples=2**19):
            steps.append(step)
            for pid in pids(cluster, "attribution") if len(steps) == 1 else ():
                psutil.Process(pid).kill()
    np.testing.assert_allclose([step.values for step in steps], [step.values for step in quiet], atol=1e-6)
    with drill.traffic.flowing(Load(RATE)) as run:
        await_replacements(cluster, run, {"attribution": range(2)})


def test_killed_redis(drill, redis):
    with ExitStack() as stack, drill.during("Redis killed, and back empty after 4 s") as run:
        redis.kill()
        run.go_on(4 * SECOND)
        stack.enter_context(running_redis(port=REDIS_PORT))
        run.go_on(3 * SECOND)
    assert run.samples["hits"][-SECOND:].any()


def test_frozen_redis(drill, redis):
    with drill.during("Redis frozen for 5 s") as run:
        redis.send_signal(signal.SIGSTOP)
        run.go_on(5 * SECOND)
        redis.send_signal(signal.SIGCONT)
    assert run.samples["hits"][-SECOND:].any()


def test_rollout(repo, drill):
    applications, repository = loans.make_applications(2000, seed=2), whyserve.Repository(repo)
    fair = loans.train_models(applications, loans.deserves_approval(applications))["loans-trees"]
    new = whyserve.add_model(repo, "loans-trees", fair, applications, loans.LABELS).ref
    # The quiet run is on a twin, so that the version that is rolled out is loaded under load.
    shutil.copytree(repo / new.replace(":", "/"), repo / "twin/1")
    drill.traffic.learn(new, "twin:1")
    with drill.during("a version promoted, and rolled back") as run:
        repository.promote(new)
        run.go_on(SECOND)
        old = run.versions["loans-trees:1"]
        run.go_on(3 * SECOND)
        assert run.versions["loans-trees:1"] == old and run.versions[new] > SECOND
        repository.rollback("loans-trees")
    assert run.versions["loans-trees:1"] > old + SECOND


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["sigterm", "sigkill"])
def test_stopped_gateway(start_gateway, how):
    """The client has both addresses, and uses the first that answers."""
    first, second = start_gateway("first"), start_gateway("second")
    with Drill(f"ipv4:{first.grpc},{second.grpc}").during(f"{how.name} to one of two gateways") as run:
        first.process.send_signal(how)
        assert first.process.wait(30) == (0 if how == signal.SIGTERM else -how)
        run.go_on(2 * SECOND)
        if how == signal.SIGKILL:
            start_gateway("first")  # ships what is left in its spool


@pytest.mark.parametrize("file", ["weights.safetensors", "model.yaml"])
def test_corrupt_model(repo, drill, file):
    name = f"corrupt-{file}"
    shutil.copytree(repo / "loans-trees/1", repo / name / "1")
    content = (path := repo / name / "1" / file).read_bytes()
    path.unlink()
    path.write_bytes(content[: len(content) // 2])
    with drill.during(f"calls to a model with half its `{file}`") as run, whyserve.connect(drill.address) as client:
        for ask in [client.explain, client.predict] * 40:
            with pytest.raises(whyserve.FailedPrecondition) as refusal:
                ask(name, loans.make_applications(1))
            assert refusal.value.reason == "DAMAGED_MODEL"
            run.go_on(1)


def test_killed_node(cluster, drill):
    """Last, since the cluster stays smaller."""
    with drill.during("one of two worker nodes killed") as run:
        before = {name: pids(cluster, name) for name in cluster.status()["applications"]}
        cluster.kill_worker()
        assert not all(map(psutil.pid_exists, before["attribution"])), "the node ran no attribution replica"
        await_replacements(cluster, run, before)
