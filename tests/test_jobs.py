"""The store on SQLite and on PostgreSQL, and jobs in the in-process client."""

import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import whyserve
from servers import ENDLESS, FRAME, QUICK, SOME_SECONDS, X, eventually, fill
from whyserve.core import limits
from whyserve.robustness import job as engine
from whyserve.store.database import Store
from whyserve.store.jobs import Jobs
from whyserve.store.tables import METADATA
from whyserve.v1 import robustness_pb2 as pb


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    return fill(tmp_path_factory.mktemp("models"))


@pytest.fixture
def jobs(repo, url):
    yield (opened := Jobs(Store(repo, url)))
    opened.store.close()


@pytest.fixture
def client(repo, url):
    with whyserve.local(repo, store=url) as opened:
        yield opened


def submit(jobs, key="", model="m"):
    request = pb.AssessRobustnessRequest(model=model, idempotency_key=key)
    return jobs.submit("robustness", request, lambda: ("m:1", request)).id


def test_the_migrations_give_the_tables_even_from_several_processes_at_once(jobs, url):
    script = "import sys; from whyserve.store.database import Store\nwith Store(None, sys.argv[1]).transaction(): pass"
    processes = [subprocess.Popen([sys.executable, "-c", script, url]) for _ in range(3)]
    assert [process.wait() for process in processes] == [0] * 3
    with jobs.store.transaction() as connection:
        assert compare_metadata(MigrationContext.configure(connection), METADATA) == []


def test_a_store_from_a_later_release_is_refused_and_left_alone(repo, jobs, url):
    kept = submit(jobs)
    with jobs.store.transaction() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '999'"))
    with pytest.raises(whyserve.FailedPrecondition, match="upgrade"):
        Jobs(Store(repo, url)).get(kept)
    assert jobs.get(kept).state == "queued"


def test_each_job_goes_to_one_runner_and_a_key_to_one_job(jobs):
    with ThreadPoolExecutor(8) as threads:
        ids = list(threads.map(lambda number: submit(jobs, f"key\0{number // 4}"), range(40)))
        claims = list(threads.map(lambda _: jobs.claim(), range(40)))
    assert len(set(ids)) == 10 and sorted(claim.id for claim in claims if claim) == sorted(set(ids))
    with pytest.raises(whyserve.InvalidArgument, match=ids[0]):
        submit(jobs, "key\x000", "another")


def test_a_silent_runner_loses_its_job_and_its_say(jobs, monkeypatch):
    job = submit(jobs)
    monkeypatch.setattr(limits, "LEASE_SECONDS", -1)
    first = jobs.claim()
    assert jobs.get(job).state == "queued"
    monkeypatch.setattr(limits, "LEASE_SECONDS", 60)
    second = jobs.claim()
    jobs.succeed(first, pb.RobustnessReport(verdict="stale")), jobs.release(first, "a trace")
    assert (jobs.renew(first), jobs.renew(second), jobs.claim(), jobs.get(job).state) == (False, True, None, "running")
    jobs.succeed(second, pb.RobustnessReport(verdict="robust"))
    assert jobs.get(job, with_result=True).result.Unpack(report := pb.RobustnessReport()) and report.verdict == "robust"
    assert (jobs.cancel(job).state, jobs.get(job).attempts) == ("succeeded", 2)


def test_the_queue_is_bounded_and_listed_in_pages(jobs, client, monkeypatch):
    monkeypatch.setattr(limits, "OPEN_JOBS", 5)
    ids = [submit(jobs) for _ in range(5)]
    with pytest.raises(whyserve.ResourceExhausted):
        submit(jobs)
    jobs.cancel(ids[1])
    ids.append(submit(jobs))
    assert [job.id for job in client.jobs(limit=4) + client.jobs(before=ids[2])] == ids[::-1]
    assert [job.id for job in client.jobs("cancelled")] == [ids[1]]
    for unknown in ("0" * 32, "'; DROP TABLE jobs; --\0"):
        with pytest.raises(whyserve.NotFound):
            client.job(unknown)


def test_a_job_reports_progress_and_its_result_outlives_the_client(repo, client, url):
    seen = []
    job = client.robustness(**SOME_SECONDS, idempotency_key="once")
    report = job.result(on_progress=lambda done, stage: seen.append((done, stage)))
    assert seen == sorted(seen, key=lambda step: step[0]) and any(
        0 < done < 1 and " of " in stage for done, stage in seen
    )
    with whyserve.local(repo, store=url) as later:
        assert later.job(job.id).result().to_dict() == report.to_dict()
        assert later.robustness(**SOME_SECONDS, idempotency_key="once").id == job.id
        assert [(one.id, one.state, one.progress) for one in later.jobs()] == [(job.id, "succeeded", 1)]


def test_cancelling_stops_the_work_and_lets_the_next_job_run(client):
    endless = client.robustness(**ENDLESS)
    eventually(lambda: endless.state == "running")
    quick = client.robustness(**QUICK)
    with pytest.raises(whyserve.DeadlineExceeded, match="still running"):
        endless.result(0.5)
    assert (endless.state, quick.state) == ("running", "queued") and client.explain("linear", X[:1]).exact.all()
    assert endless.cancel().state == "cancelled" and quick.result().check("emr1").passed
    with pytest.raises(whyserve.Cancelled):
        endless.result()
    eventually(lambda: not any(thread.name.endswith("(run)") for thread in threading.enumerate()))


def test_closing_a_client_queues_its_job_for_the_next(repo, url, monkeypatch):
    run = engine.run
    monkeypatch.setattr(engine, "run", lambda *arguments: eventually(lambda: arguments[3].check()))
    with whyserve.local(repo, store=url) as client:
        job = client.robustness(**QUICK)
        eventually(lambda: job.state == "running")
    assert not any("_see_through" in thread.name for thread in threading.enumerate())
    monkeypatch.setattr(engine, "run", run)
    with whyserve.local(repo, store=url) as client:
        job = client.job(job.id)
        assert job.state == "queued" and job.result().check("emr1").passed and job.to_dict()["attempts"] == 1


def test_a_job_that_keeps_breaking_fails_visibly(client, monkeypatch, caplog):
    monkeypatch.setattr(engine, "run", lambda *_: 1 / 0)
    job = client.robustness(**QUICK)
    with pytest.raises(whyserve.Internal, match="3 times") as caught:
        job.result()
    assert "ZeroDivision" in caplog.text and "ZeroDivision" not in str(caught.value)
    assert job.to_dict()["error"]["reason"] == "JOB_LOST"


def test_a_job_keeps_the_version_that_it_was_asked_about(tmp_path):
    repo = fill(tmp_path / "models")
    with whyserve.local(repo) as client:
        assert client.jobs() == [] and not (repo / ".store.sqlite").exists()
        blocker = client.robustness(**ENDLESS)
        eventually(lambda: blocker.state == "running")
        pinned, lost = client.robustness(**QUICK), client.robustness("loans", FRAME[:20])
        whyserve.configure_model(repo, "linear", background=5)
        whyserve.Repository(repo).promote("linear:2")
        shutil.rmtree(repo / "loans")
        blocker.cancel()
        assert pinned.result().model == "linear:1"
        with pytest.raises(whyserve.NotFound, match="loans"):
            lost.result()


def test_a_deleted_job_leaves_no_input_in_the_file(tmp_path):
    repo = fill(tmp_path / "models")
    with whyserve.local(repo) as client:
        (job := client.robustness(**QUICK)).result()
        file = repo / ".store.sqlite"
        assert X[5].tobytes() in file.read_bytes() and file.stat().st_mode & 0o077 == 0
        job.delete(), job.delete()
        assert X[5].tobytes() not in file.read_bytes() and client.jobs() == []


def test_a_store_that_cannot_be_used_stops_only_jobs(repo, tmp_path):
    (tmp_path / "text").write_text("no database, but long enough to be taken for one\n" * 30)
    for url in (
        "postgresql://u:hunter2@127.0.0.1:1/d?password=hunter2",
        f"sqlite:///{tmp_path}/text",
        f"sqlite:///{tmp_path}/text/a",
    ):
        with whyserve.local(repo, store=url) as client:
            with pytest.raises(whyserve.Unavailable, match="WHYSERVE_STORE") as caught:
                client.robustness(**QUICK)
            assert "hunter2" not in str(caught.value) and client.explain("linear", X[:1], verify=True)[0].trust.passed


def test_a_program_can_end_while_its_job_runs(repo, tmp_path):
    url = f"sqlite:///{tmp_path}/jobs.db"
    script = f"""
import time, whyserve
job = whyserve.local({str(repo)!r}, store={url!r}).robustness("network", {X[:20].tolist()}, min_samples=20_000)
while "of" not in job.stage:
    time.sleep(0.1)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    assert Jobs(Store(repo, url)).page("", 1, "")[0].state == "queued"


def test_a_job_outlives_a_crash_of_postgresql(repo, postgres):
    with whyserve.local(repo, store=postgres.new_database()) as client:
        job = client.robustness(**SOME_SECONDS)
        eventually(lambda: " of " in job.stage)
        postgres.stop()
        try:
            with pytest.raises(whyserve.Unavailable, match="store"):
                client.robustness(**QUICK)
        finally:
            postgres.start()
        assert job.result(120).check("emr1").passed
