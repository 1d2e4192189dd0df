"""Small requests over HTTP beside gRPC, from 16 callers that share the machine with the server."""

import asyncio
import itertools
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import aiohttp
import uvloop

import whyserve
from loadtests.bench import cases
from loadtests.bench.measure import heading, line, ratio
from loadtests.bench.served import CALLERS, SECONDS, load
from whyserve.client.requests import explain_request
from whyserve.core.json_text import dump
from whyserve.serving.background import running_server

_ROWS = 200


def post(url: str, bodies: Sequence[bytes]) -> float:
    """The rate, after a warm-up."""

    async def drive() -> float:
        start, pending, answered = time.perf_counter() + 3, itertools.cycle(bodies), []

        async def caller() -> None:
            while time.perf_counter() < start + SECONDS:
                async with session.post(url, data=next(pending), raise_for_status=True) as reply:
                    await reply.read()
                answered.append(start <= time.perf_counter() <= start + SECONDS)

        async with aiohttp.ClientSession() as session:
            await asyncio.gather(*(caller() for _ in range(CALLERS)))
        return sum(answered) / SECONDS

    return uvloop.run(drive())


def run(repo: Path) -> None:
    x, y = cases.synthetic(30)
    name, rows = whyserve.add_model(repo, "trees", cases.boosted().fit(x, y), x).name, x[:_ROWS, None]
    card = partial(whyserve.local(repo).model, name)
    heading(
        f"Tree SHAP of one row of 30 columns, {CALLERS} callers", "cache", "protocol", "requests a second", "of gRPC's"
    )
    with running_server(repo) as server:
        for cache in (False, True):
            asked = {"method": "shap", "skip_cache": not cache}
            tensors = [{"name": "rows", "datatype": "FP64", "shape": row.shape, "data": row} for row in rows]
            requests = [explain_request(name, row, card, {"method": "shap", "cache": cache}) for row in rows]
            for title, (path, bodies) in {
                "/api/v1": ("/api/v1/Explain", [{"model": name, "inputs": row, **asked} for row in rows]),
                "KServe V1": (f"/v1/models/{name}:explain", [{"instances": row, "parameters": asked} for row in rows]),
                "V2, JSON": (f"/v2/models/{name}/infer", [{"inputs": [one], "parameters": asked} for one in tensors]),
            }.items():
                by_grpc = load(server.grpc, [request.SerializeToString() for request in requests])[0]
                rate = post(f"http://{server.http}{path}", list(map(dump, bodies)))
                line(
                    "hits" if cache else "off", title, f"{rate:,.0f} against {by_grpc:,.0f}", ratio(rate / by_grpc, 0.7)
                )
