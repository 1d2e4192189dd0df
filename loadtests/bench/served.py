"""Requests a second through gRPC, from 16 callers that share the machine with the server."""

import asyncio
import itertools
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import grpc
import numpy as np
import psutil
import torch
import uvloop

import whyserve
from loadtests.bench import cases
from loadtests.bench.measure import duration, heading, line, once, ratio, timed
from loadtests.redis_server import running_redis
from whyserve.client.requests import explain_request
from whyserve.gateway.access.keys import editing
from whyserve.serving.background import Server, running_server
from whyserve.serving.launcher import Head, free_port

CALLERS = 16
SECONDS = 8.0


def load(address: str, requests: Sequence[bytes], key: str | None = None) -> tuple[float, float]:
    """The rate and the median latency, after a warm-up. Every server gets this same driver."""

    async def drive() -> tuple[float, float]:
        async with grpc.aio.insecure_channel(address) as channel:
            headers = [("authorization", f"Bearer {key}")] if key else None
            call = partial(channel.unary_unary("/whyserve.v1.AttributionService/Explain"), metadata=headers)
            pending = itertools.cycle(requests)
            for _ in range(600):
                try:
                    await call(requests[0], wait_for_ready=True, timeout=60)
                    break
                except grpc.aio.AioRpcError:  # the plain deployment is not there yet
                    await asyncio.sleep(0.1)
            start, latencies = time.perf_counter() + 3, []

            async def caller() -> None:
                while (sent := time.perf_counter()) < start + SECONDS:
                    await call(next(pending))
                    if start <= (done := time.perf_counter()) <= start + SECONDS:
                        latencies.append(done - sent)

            await asyncio.gather(*(caller() for _ in range(CALLERS)))
            return len(latencies) / SECONDS, float(np.median(latencies))

    return uvloop.run(drive())


def run(repo: Path) -> None:
    case = cases.mlp(30)
    name = case.add(repo).partition(":")[0]
    wide = cases.mlp(1000)
    wide.add(repo, "wide")
    card = partial(whyserve.local(repo).model, name)

    def requests(cache: bool, seeds: bool = False) -> list[bytes]:
        asked = [{"method": "shap", "target": 1, "cache": cache, "seed": at * seeds} for at in range(200)]
        return [
            explain_request(name, case.inputs[at : at + 1], card, one).SerializeToString()
            for at, one in enumerate(asked)
        ]

    def show(
        title: str, result: tuple[float, float], against: float | None = None, target: float | None = None
    ) -> float:
        line(title, f"{result[0]:,.0f}", duration(result[1]), ratio(result[0] / against, target) if against else "")
        return result[0]

    def fill(address: str, key: str | None = None) -> None:
        with whyserve.connect(address, api_key=key) as client:
            client.explain(name, case.inputs[:200], "shap", 1)

    def show_hits(where: str, address: str) -> None:
        """The gateway remembers its response to a small request that keeps coming; the second run defeats that."""
        distinct = np.random.default_rng(0).normal(size=(50_000, 30))  # by occlusion: as large, and sooner cached
        fill(address)
        show(f"whyserve, hits in {where}, 200 rows in turn", load(address, requests(True)), empty, 0.5)
        with whyserve.connect(address) as client:
            for rows in np.split(distinct, 50):
                client.explain(name, rows, "occlusion", 1)
        many = [explain_request(name, row, card, {"method": "occlusion", "target": 1}) for row in distinct]
        show("the same, 50,000 rows in turn", load(address, [one.SerializeToString() for one in many]), empty, 0.5)

    heading(f"Served SHAP, {case.title}, {CALLERS} callers", "server", "requests a second", "median latency", "ratio")
    torch.save((case.model, case.background), file := repo / "plain.pt")
    with Head("loadtests.bench.baselines", ["shap", str(port := free_port()), str(file)], {}):
        plain = show("shap in a plain Ray Serve deployment", load(f"127.0.0.1:{port}", requests(False)))
    with running_server(repo, "--no-batching") as server:
        show("whyserve, cache off, `--no-batching`", load(server.grpc, requests(False)), plain)
    started = time.perf_counter()
    with running_server(repo) as server, whyserve.connect(server.grpc) as client:
        client.explain(name, case.inputs[:1])
        facts = {"from `serve` to the first answer": duration(time.perf_counter() - started)}
        time.sleep(3)
        facts["idle memory of all processes (PSS)"] = (
            f"{sum(p.memory_full_info().pss for p in family(server)) / 2**20:,.0f} MB"
        )
        show("whyserve, cache off", load(server.grpc, requests(False)), plain, 15)
        show("whyserve, cache off, a seed of its own for each row", load(server.grpc, requests(False, True)), plain, 15)
        command = [sys.executable, "-m", "loadtests.bench.baselines", "empty", str(port := free_port())]
        with subprocess.Popen(command, stdin=subprocess.PIPE):
            empty = show("empty grpc.aio server", load(f"127.0.0.1:{port}", requests(True)))
        show_hits("the in-process cache", server.grpc)
        for title, cache in (("one caller, Python client, cache off", False), ("the same, cached", True)):
            facts[title] = duration(
                timed(
                    lambda at, cache=cache: client.explain(name, case.inputs[at : at + 1], "shap", 1, cache=cache),
                    range(200),
                )[0]
            )
        facts |= memory(server, client, {name: case, "wide": wide})
    with running_redis() as (url, _), running_server(repo, "--redis", url) as server:
        show_hits("Redis", server.grpc)
    with editing(repo / "keys.yaml", create=True) as keys:
        key = keys.add(name="bench").new_secret()
    with running_server(repo, "--keys", str(repo / "keys.yaml")) as server:
        show("with a key and the audit log, cache off", load(server.grpc, requests(False), key), plain, 15)
        fill(server.grpc, key)
        show("the same, hits, 200 rows in turn", load(server.grpc, requests(True), key), empty)
    facts["`whyserve --help`"] = duration(
        min(
            once(lambda: subprocess.run([sys.executable, "-m", "whyserve", "--help"], capture_output=True))[0]
            for _ in range(5)
        )
    )
    heading("Latency and memory of the server", "what", "measured")
    for fact in facts.items():
        line(*fact)


def family(server: Server) -> list[psutil.Process]:
    parent = psutil.Process(server.process.pid)
    return [parent, *parent.children(recursive=True)]


def memory(server: Server, client: whyserve.Client, models: dict[str, cases.Case]) -> dict[str, str]:
    """How far the attribution replica grows during the largest request allowed."""
    replica = next(process for process in family(server) if "ServeReplica:attribution" in " ".join(process.cmdline()))
    facts = {}
    for (name, case), method in itertools.product(models.items(), ("shap", "lime")):
        client.explain(name, case.inputs[:1], method)
        before = peak = replica.memory_info().rss
        call = threading.Thread(target=client.explain, args=(name, case.inputs[:1], method), kwargs={"samples": 2**20})
        call.start()
        while call.is_alive():
            peak = max(peak, replica.memory_info().rss)
            call.join(0.005)
        facts[f"replica's growth, {method}, 1,048,576 samples, {case.title}"] = f"{(peak - before) / 2**20:.0f} MB"
    return facts
