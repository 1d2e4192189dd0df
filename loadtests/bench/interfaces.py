"""Every feature through every interface, with one input and with ten."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import urllib3

import whyserve
from loadtests.bench import features
from loadtests.bench.measure import duration, heading, line, once, ratio
from whyserve.core.jobs import OPEN
from whyserve.core.json_text import dump
from whyserve.gateway.web.messages import plain
from whyserve.serving.background import Server, running_server

_SECONDS, _CALLS = 0.5, 21
_VERDICTS = 0, 3, 4  # the exit codes of a finished report


class _Recorder:
    """Keeps a client's requests as JSON, so that HTTP is asked the very same."""

    def __init__(self, address: str) -> None:
        self._channel, self.requests = whyserve.connect(address)._transport, list[tuple[str, Any]]()

    def call(self, name: str, request: Any, *more: Any) -> Any:
        self.requests += [(name, request)] * (name not in ("GetModel", "GetJob"))
        return self._channel.call(name, request, *more)


def _post(server: Server, name: str, body: bytes) -> Any:
    reply = urllib3.request("POST", f"http://{server.http}/api/v1/{name}", body=body, timeout=600)
    assert reply.status == 200, reply.data
    return reply.json()


def _over_http(server: Server, bodies: list[tuple[str, bytes]]) -> None:
    for name, body in bodies:
        job = _post(server, name, body).get("job")
        while job and job["state"] in OPEN:
            job = _post(server, "GetJob", json.dumps({"id": job["id"], "wait_seconds": 10}).encode())["job"]
        assert not job or job["state"] == "succeeded", job


def _command(*words: Any) -> None:
    done = subprocess.run([sys.executable, "-m", "whyserve", *map(str, words)], capture_output=True, text=True)
    assert done.returncode in _VERDICTS, done.stderr


def _median(call: Callable[[], Any]) -> float:
    times = [once(call)[0]]
    while sum(times) < _SECONDS and len(times) < _CALLS:
        times.append(once(call)[0])
    return float(np.median(times))


def _warm(call: Callable[[], Any]) -> float:
    call()
    return _median(call)


def _through_each(feature: features.Feature, inputs: Any, local: Any, server: Server) -> list[float]:
    own = _warm(partial(feature.call, local, inputs))
    remote = whyserve.Client(recorder := _Recorder(server.grpc))
    feature.call(remote, inputs)
    bodies = [(name, dump(plain(request) | _no_key(request))) for name, request in recorder.requests]
    return [
        own,
        _median(partial(feature.call, remote, inputs)),
        _median(partial(_over_http, server, bodies)),
        _median(partial(_command, *feature.command(inputs), "--address", server.grpc)),
    ]


def _no_key(request: Any) -> dict[str, str]:
    """With the same key, a job would be the same job."""
    return {"idempotency_key": ""} if "idempotency_key" in request.DESCRIPTOR.fields_by_name else {}


def _cells(feature: features.Feature, local: Any, server: Server, repo: Path) -> list[str]:
    sizes = [feature.inputs, *[feature.many] * (feature.many is not None)]
    times = np.transpose([_through_each(feature, inputs, local, server) for inputs in sizes])
    cells = [" / ".join(map(duration, own)) for own in times]
    peer = batch = ""
    if feature.peer:
        theirs = (_warm if times[0, 0] < _SECONDS else _median)(partial(feature.peer, local, feature.inputs))
        peer = f"{duration(theirs)}, {ratio(theirs / times[0, 0])}"
    if feature.batch:
        with tempfile.TemporaryDirectory() as out:
            batch = duration(once(partial(_command, *feature.batch, "--out", out, "--no-ray", "--repo", repo))[0])
    return [*cells, batch, peer]


def run(folder: Path) -> None:
    (repo := folder / "models").mkdir()
    with running_server(repo) as server, whyserve.local(repo) as local:
        for title, listed in (
            ("Tables", features.of_tables),
            ("Pictures", features.of_pictures),
            ("Texts", features.of_texts),
        ):
            heading(title, "feature", "in process", "gRPC", "HTTP", "CLI", "batch", "reference engine, and whyserve is")
            for feature in listed(repo, folder):
                line(feature.title, *_cells(feature, local, server, repo))
