"""Keys, roles, scopes, rate limits and TLS, at real gateways."""

import asyncio
import json
import shutil
import signal
import ssl
import urllib.error
from contextlib import contextmanager

import grpc
import pytest
from click.testing import CliRunner
from grpc_health.v1 import health_pb2, health_pb2_grpc

import whyserve
from certificates import Authority
from loadtests.redis_server import running_redis
from servers import FRAME, QUICK, X, eventually, fetch, metric
from whyserve.cli.main import main
from whyserve.core.api import DESCRIPTORS
from whyserve.gateway.access.callers import NEEDED_ROLE
from whyserve.serving.launcher import free_port

RIGHTS = {
    "ann": [],
    "bob": [],
    "cases": ["--role", "cases"],
    "curator": ["--role", "curate"],
    "monitor": ["--role", "monitor"],
    "admin": ["--role", "admin"],
    "narrow": ["--model", "l*n*", "--model", "net"],
    "slow": ["--rate", "3/hour", "--role", "explain", "--role", "monitor"],
}


def whyserve_keys(file, *arguments):
    done = CliRunner().invoke(main, ["keys", *arguments, "--keys", str(file)])
    assert done.exit_code == 0, done.output
    return done.stdout.strip()


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("keys") / "keys.yaml"


@pytest.fixture(scope="module")
def keys(file):
    return {name: whyserve_keys(file, "create", name, *rights) for name, rights in RIGHTS.items()}


@pytest.fixture(scope="module")
def server(gateway, file, keys):
    with gateway("--keys", file) as running:
        yield running


@pytest.fixture(scope="module")
def of(server, keys):
    clients = {name: whyserve.connect(server.grpc, 60, api_key=key) for name, key in keys.items()}
    yield clients
    for client in clients.values():
        client.close()


@contextmanager
def refused(reason):
    with pytest.raises(whyserve.WhyserveError) as caught:
        yield caught
    assert caught.value.reason == reason


def works(server, **access):
    with whyserve.connect(server.grpc, 10, **access) as client:
        try:
            return bool(client.models())
        except whyserve.Unauthenticated, whyserve.Unavailable:
            return False


def status(server, path, *arguments, **more):
    try:
        fetch(server, path, *arguments, **more)
    except urllib.error.HTTPError as error:
        return error.code
    return 200


def test_every_call_needs_a_key_and_its_role(server, keys):
    def outcome(method, authorization):
        call = channel.unary_stream(f"/{method.containing_service.full_name}/{method.name}")
        try:
            list(call(b"\xff", metadata=[("authorization", authorization)] * bool(authorization)))
        except grpc.RpcError as error:
            return error.code().name

    with grpc.insecure_channel(server.grpc) as channel:
        for method in (method for service in DESCRIPTORS.values() for method in service.methods):
            for wrong in ("", "Bearer", "Bearer guess", keys["admin"], f"Basic {keys['admin']}"):
                assert outcome(method, wrong) == "UNAUTHENTICATED"
            passed = {
                name
                for name in ("ann", "cases", "curator", "monitor", "admin")
                if outcome(method, f"bearer {keys[name]}") != "PERMISSION_DENIED"
            }
            allowed = {"explain": {"ann", "cases", "curator"}, "curate": {"curator"}, "cases": {"cases"}}
            assert passed == {"admin", *allowed.get(NEEDED_ROLE[method.name], ())}
        assert health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest()).status == 1
    assert all(NEEDED_ROLE[rpc] == "curate" for rpc in NEEDED_ROLE if rpc.startswith(("Forget", "Name", "Teach")))


def test_http_is_guarded_alike(server, keys):
    assert [status(server, path) for path in ("/healthz", "/readyz", "/metrics")] == [200, 200, 401]
    assert [status(server, "/metrics", keys.get(name, name)) for name in ("guess", "ann", "monitor", "admin")] == [
        401,
        403,
        200,
        200,
    ]


def test_a_scope_holds_before_the_cache_and_hides_other_models(of):
    narrow = of["narrow"]
    assert {entry["name"] for entry in narrow.models()} == {"linear", "loans"}
    assert len(narrow.explain("linear:1", X[:1])) == 1 and of["ann"].explain("network", X[:1])
    for call in (
        lambda: narrow.explain("network", X[:1]),
        lambda: narrow.explain("no-such-model", X[:1]),
        lambda: list(narrow.explain_stream("network:1", X[:1])),
        lambda: narrow.model("network"),
        lambda: narrow.rules("network"),
        lambda: narrow.robustness("linear", X[:2], other_models=["network"]),
    ):
        with refused("MODEL_OUT_OF_SCOPE"):
            call()
    with refused("UNKNOWN_MODEL") as caught:
        narrow.model("net")
    assert "network" not in caught.value.message
    assert "network" not in str([record.model for record in narrow.audit_log()])


def test_the_cache_does_not_tell_what_another_caller_asked(of):
    assert [of[name].explain("linear", X[7]).cached[0] for name in ("ann", "ann", "ann", "bob")] == [
        False,
        True,
        True,
        False,
    ]


def test_jobs_belong_to_their_caller_and_to_admins(of):
    job = of["ann"].robustness(**QUICK, idempotency_key="shared")
    report = job.result()
    assert of["bob"].robustness(**QUICK, idempotency_key="shared").id != job.id
    assert of["admin"].job(job.id).caller == "ann" and job.id in [one.id for one in of["admin"].jobs()]
    assert job.id not in [one.id for one in of["bob"].jobs()]
    stolen = whyserve.Job(of["bob"]._exchanges._line, job._message)
    for call in (stolen.refresh, stolen.cancel, lambda: of["bob"].jobs(before=job.id)):
        with refused("UNKNOWN_JOB"):
            call()
    with refused("UNKNOWN_JOB"):
        stolen.result().check("emr1").counter_example.replay()
    stolen.delete()
    assert of["ann"].job(job.id).result().verdict == report.verdict


def test_only_cases_sees_reference_examples(of):
    learned = of["curator"].learn_rules("loans", resamples=0, effort=0.1)
    for rules in (learned.result(), of["ann"].rules("loans")):
        assert rules.clusters and not any(cluster.description for cluster in rules.clusters)
    for rules in (of["cases"].rules("loans"), of["admin"].job(learned.id).result()):
        assert all("city" in cluster.description for cluster in rules.clusters)
    with refused("ROLE_NEEDED"):
        of["ann"].summarize("loans")
    assert len(of["ann"].summarize("loans", FRAME[:3]).values) == 3 < len(of["cases"].summarize("loans").values)


def test_keys_rotate_and_end_without_a_restart(server, file):
    first = whyserve_keys(file, "create", "passing")
    second = whyserve_keys(file, "rotate", "passing")
    assert first not in file.read_text() and "key until" in whyserve_keys(file, "list")
    eventually(lambda: works(server, api_key=second))
    assert works(server, api_key=first)
    third = whyserve_keys(file, "rotate", "passing", "--overlap-hours", "0")
    eventually(lambda: works(server, api_key=third))
    assert not works(server, api_key=first) and not works(server, api_key=second)
    whyserve_keys(file, "revoke", "passing")
    eventually(lambda: not works(server, api_key=third))
    assert json.loads(whyserve_keys(file, "list", "--json"))[-1]["secrets"] == []


def test_a_rate_limit_counts_hits_and_http_too(server, keys, of):
    assert status(server, "/metrics", keys["slow"]) == 200
    of["slow"].explain("linear", X[:1])  # and its card
    with refused("RATE_LIMITED"):
        of["slow"].explain("linear", X[:1])
    assert status(server, "/metrics", keys["slow"]) == 429 and of["ann"].models()


def test_gateways_share_a_rate_limit_through_a_redis_with_tls(gateway, program, file, keys, tmp_path):
    authority, port = Authority(tmp_path), free_port()
    cert, key = authority.issue("redis")
    tls = ["--tls-port", port, "--tls-cert-file", cert, "--tls-key-file", key, "--tls-auth-clients", "no"]
    options = "--keys", file, "--redis", f"rediss://127.0.0.1:{port}?ssl_ca_certs={authority.ca}"
    with (
        running_redis(program("redis-server"), options=tls) as (_, process),
        gateway(*options) as first,
        gateway(*options) as second,
    ):
        with (
            whyserve.connect(first.grpc, api_key=keys["ann"]) as one,
            whyserve.connect(second.grpc, api_key=keys["ann"]) as other,
        ):
            eventually(lambda: one.explain("linear", X[9]).cached[0])
            eventually(lambda: other.explain("linear", X[9]).cached[0])
        assert [status(server, "/metrics", keys["slow"]) for server in (first, second) * 2] == [200, 200, 200, 429]
        process.send_signal(signal.SIGSTOP)
        assert [status(first, "/metrics", keys["slow"]) for _ in range(4)] == [200, 200, 200, 429]
        assert metric(first, "whyserve_cache_errors_total", keys["monitor"]) >= 1


def test_mutual_tls_follows_its_files(gateway, tmp_path, monkeypatch):
    old, new = Authority(tmp_path / "old"), Authority(tmp_path / "new")
    served = [shutil.copy(file, tmp_path) for file in (*old.issue("gateway"), old.ca)]
    mine, other = (
        dict(zip(("ca", "cert", "cert_key"), (one.ca, *one.issue("billing")), strict=True)) for one in (old, new)
    )

    def https(path, ca, cert=None, cert_key=None):
        context = ssl.create_default_context(cafile=ca)
        if cert:
            context.load_cert_chain(cert, cert_key)
        try:
            return status(server, path, tls=context)
        except OSError:
            return None

    async def from_asyncio():
        async with whyserve.connect_async(server.grpc, **mine) as aio:
            return (await aio.predict("linear", X[:1])).request_id

    with gateway("--tls-cert", served[0], "--tls-key", served[1], "--client-ca", served[2]) as server:
        assert works(server, **mine)
        assert not any(
            works(server, **wrong) for wrong in ({}, {"ca": old.ca}, other | {"ca": old.ca}, mine | {"ca": new.ca})
        )
        assert [https("/readyz", old.ca), https("/metrics", old.ca), https("/metrics", **mine)] == [200, 401, 200]
        assert https("/metrics", **other | {"ca": old.ca}) is None
        for name, value in mine.items():
            monkeypatch.setenv(f"WHYSERVE_{name.upper()}", str(value))
        request_id = asyncio.run(from_asyncio())
        shown = CliRunner().invoke(main, ["audit-log", "--address", server.grpc]).output
        assert f"{request_id}  billing  Predict linear:1" in shown
        with whyserve.connect(server.grpc) as client, refused("ROLE_NEEDED"):
            client.purge(request_id)

        for fresh, place in zip((*new.issue("gateway"), new.ca), served, strict=True):
            shutil.copy(fresh, place)
        eventually(lambda: works(server, **other))
        assert https("/metrics", **other) == 200 and https("/metrics", **mine | {"ca": new.ca}) is None
        assert not works(server, **mine | {"ca": new.ca})


def test_a_certificate_has_the_rights_of_its_entry(gateway, tmp_path):
    authority, file = Authority(tmp_path), tmp_path / "keys.yaml"
    assert not whyserve_keys(file, "create", "job", "--certificate", "spiffe-job", "--model", "loans")
    key, (cert, cert_key) = whyserve_keys(file, "create", "person"), authority.issue("gateway")
    listed, proxy = (
        {"ca": authority.ca} | dict(zip(("cert", "cert_key"), authority.issue(name), strict=True))
        for name in ("spiffe-job", "proxy")
    )
    with gateway("--tls-cert", cert, "--tls-key", cert_key, "--client-ca", authority.ca, "--keys", file) as server:
        with whyserve.connect(server.grpc, **listed) as client:
            assert [entry["name"] for entry in client.models()] == ["loans"]
        assert not works(server, **proxy) and works(server, **proxy, api_key=key)
        file.write_text("keys: [")
        other = whyserve_keys(tmp_path / "other.yaml", "create", "person")
        assert not works(server, **proxy, api_key=other) and works(server, **proxy, api_key=key)
