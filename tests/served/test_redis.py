import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import redis

import whyserve
from loadtests.redis_server import running_redis
from servers import X, eventually, metric
from whyserve.client.requests import explain_request
from whyserve.core.work import Work
from whyserve.gateway.calls import ExplainCall
from whyserve.serving.launcher import free_port

PORT = free_port()


@pytest.fixture(scope="module")
def server(gateway):
    """It starts while Redis is down."""
    with gateway("--redis", f"redis://127.0.0.1:{PORT}", "--cache-seconds", "500") as running:
        yield running


@pytest.fixture
def remote(server):
    with whyserve.connect(server.grpc, timeout=30) as client:
        yield client


@pytest.fixture
def store(program, remote):
    """A new Redis that the gateway has found, and its process."""
    with running_redis(program("redis-server"), PORT) as (url, process):
        eventually(lambda: remote.explain("linear", X[-1]).cached[0])
        connection = redis.from_url(url)
        connection.flushall()
        yield connection, process


def test_answers_live_in_redis(repo, remote, store):
    connection, _ = store
    first = remote.explain("network", X[:2])
    request = explain_request("network", X[:2], lambda: remote.model("network"), {})
    keys = ExplainCall(whyserve.Repository(repo), request, Work()).keys(first.engine_version)
    assert sorted(connection.keys()) == sorted(keys) and 400 < connection.ttl(keys[0]) <= 500
    assert not set(keys) & set(ExplainCall(whyserve.Repository(repo), request, Work()).keys("another engine"))
    second = remote.explain("network", X[:3])
    assert second.cached.tolist() == [True, True, False] and second[0].text == first[0].text
    assert all(remote.explain("network", X[:3]).cached.all() for _ in range(2))
    connection.set(keys[0], b"cut short")
    connection.delete(keys[1])
    third = remote.explain("network", X[:3])
    assert third.cached.tolist() == [False, False, True]
    np.testing.assert_allclose(third.values, second.values, atol=1e-6)


def test_a_large_batch_is_cached_whole(remote, store):
    rows = np.random.default_rng(0).normal(size=(3000, X.shape[1]))
    first, second = remote.explain("linear", rows), remote.explain("linear", rows[::-1])
    assert second.cached.all() and (second.values == first.values[::-1]).all()


@pytest.mark.parametrize("fault", [signal.SIGSTOP, signal.SIGKILL], ids=["hung", "dead"])
def test_a_failed_redis_is_a_miss(server, remote, store, fault):
    expected, errors = remote.explain("network", X[:2]).values, metric(server, "whyserve_cache_errors_total")
    store[1].send_signal(fault)
    for _ in range(30):
        explained = remote.explain("network", X[:2])
        assert not explained.cached.any()
        np.testing.assert_allclose(explained.values, expected, atol=1e-6)
    assert 1 <= metric(server, "whyserve_cache_errors_total") - errors < 15  # most calls did not even wait for it
    if fault == signal.SIGSTOP:
        store[1].send_signal(signal.SIGCONT)
        # Its late reply to the abandoned read must not pass for the answer to another.
        eventually(lambda: remote.explain("network", X[1::-1]).cached.all())
        np.testing.assert_allclose(remote.explain("network", X[1::-1]).values, expected[::-1], atol=1e-6)


def test_a_full_redis_still_serves_what_it_has(remote, store):
    remote.explain("network", X[:1])
    store[0].config_set("maxmemory", 1)
    for _ in range(2):
        assert remote.explain("network", X[:2]).cached.tolist() == [True, False]


def test_overlapping_reads_each_get_their_own_rows(remote, store):
    expected = remote.explain("linear", X).values
    with ThreadPoolExecutor(16) as threads:
        answers = list(threads.map(lambda at: remote.explain("linear", X[at : at + 1 + at % 3]), range(250)))
    for at, answer in enumerate(answers):
        assert (answer.values == expected[at : at + 1 + at % 3]).all()
    assert store[0].info("commandstats")["cmdstat_mget"]["calls"] < 250
