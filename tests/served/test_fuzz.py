"""Malformed and oversized messages for every call in the API: each is answered, or refused as the caller's fault.

A call that hangs misses its deadline, which fails the test too. `make fuzz` tries many more.
"""

import os
import shutil
from collections import Counter
from pathlib import Path
from random import Random

import grpc
import pytest
from google.protobuf import text_format
from google.protobuf.message import DecodeError

import whyserve
from mutations import CALLS, garbled, plausible, spoiled
from servers import FRAME, X
from whyserve.client.local import _InProcess
from whyserve.client.requests import pack_inputs
from whyserve.core import limits
from whyserve.core.status import from_rpc_error
from whyserve.v1 import common_pb2, jobs_pb2

CASES = int(os.environ.get("WHYSERVE_FUZZ_CASES", 40))
CLIENT_ERRORS = (whyserve.InvalidArgument, whyserve.NotFound, whyserve.FailedPrecondition)
DEADLINE = 60
STORED = Path(__file__).parents[1] / "stored"
KNOWN = {
    "facts": "p(a). q(b).",
    "examples": "pos(f(a)). neg(f(b)).",
    "id": "0" * 32,
    "concept": "a",
    "name": "a",
    "request_id": "a",
}


def packed(inputs, card=None):
    pack_inputs(inputs, message := common_pb2.Inputs(), card)
    return message


def tables():
    return [
        {"model": model, "inputs": packed(rows, lambda: None)}
        for model, rows in (("loans", FRAME[:12]), ("linear", X[:2]))
    ]


def short(request):
    return text_format.MessageToString(request, as_one_line=True)[:1500]


@pytest.fixture(scope="module")
def send(gateway, tmp_path_factory):
    """Gives a call's error, or None. With a store of its own, no job runs and no other test's data changes."""
    folder = tmp_path_factory.mktemp("fuzz")
    options = "--store", f"sqlite:///{folder}/store.db", "--audit", "values", "--spool", folder / "spool"
    with (
        gateway(*options) as server,
        grpc.insecure_channel(server.grpc) as channel,
    ):

        def call(name, raw):
            path = f"/{CALLS[name].containing_service.full_name}/{name}"
            try:
                answers = list(channel.unary_stream(path)(raw, timeout=DEADLINE))
            except grpc.RpcError as failure:
                return from_rpc_error(failure, server.grpc)
            response = CALLS[name].output_type._concrete_class.FromString(answers[-1])
            if name != "CancelJob" and "job" in response.DESCRIPTOR.fields_by_name:  # or their queue would fill
                call("CancelJob", jobs_pb2.CancelJobRequest(id=response.job.id).SerializeToString())
            return None

        yield call


@pytest.mark.parametrize("name", CALLS)
def test_spoiled_fields_and_bytes(send, name):
    random, requests = Random(name), [plausible(name, **KNOWN, **table) for table in tables()]
    for _ in range(CASES):
        request = spoiled(random.choice(requests), random)
        error = send(name, request.SerializeToString())
        assert error is None or isinstance(error, CLIENT_ERRORS), (repr(error), short(request))
    for raw in (b"\xff", *(garbled(random.choice(requests).SerializeToString(), random) for _ in range(CASES // 4))):
        error = send(name, raw)
        try:
            type(request).FromString(raw)
        except DecodeError:
            assert error.reason == "MALFORMED_REQUEST"
        else:
            assert error is None or isinstance(error, CLIENT_ERRORS), (repr(error), raw)


def test_a_message_past_the_limit_is_refused(send):
    raw = bytes(limits.MESSAGE_BYTES + 1)
    for name in ("Explain", "StreamExplain", "Ask"):
        error = send(name, raw)
        assert isinstance(error, whyserve.ResourceExhausted) and "larger than max" in error.message, name


def test_too_many_inputs_are_refused_by_every_call(send):
    many = common_pb2.Inputs(table={"columns": [{"name": name, "numbers": [1] * (limits.ROWS + 1)} for name in FRAME]})
    reasons = Counter()
    for name in CALLS:
        if len(raw := plausible(name, **KNOWN, model="loans", inputs=many).SerializeToString()) > limits.ROWS:
            error = send(name, raw)
            assert isinstance(error, CLIENT_ERRORS), (name, error)
            reasons[error.reason] += 1
    assert reasons["LIMIT_EXCEEDED"] >= 5


@pytest.mark.parametrize("model", ["image", "text", "program"])
def test_spoiled_pictures_texts_and_facts(tmp_path, model):
    """In this process, through the gateway's own calls, since their replicas would take long to start."""
    shutil.copytree(next(STORED.glob(f"format-*/{model}")), tmp_path / model)
    texts = {"text": ["a dull film", "not bad"], "program": ["f(a). p(a)."]}.get(model)
    inputs = common_pb2.Inputs(texts={"texts": texts}) if texts else packed(sorted(STORED.glob("format-2/*.png")))
    platform, outcomes = _InProcess(whyserve.Repository(tmp_path), None), Counter()
    for name in ("Predict", "Explain", "RankLayers", "ExplainConcepts", "ExplainRules", "FindCases", "StartDialogue"):
        random, right = Random(name), plausible(name, model=model, inputs=inputs)
        for _ in range(CASES):
            request = spoiled(right, random)
            try:
                platform.call(name, request, DEADLINE)
                outcomes["answered"] += 1
            except CLIENT_ERRORS:
                outcomes["refused"] += 1
            except Exception as error:
                error.add_note(short(request))
                raise
    platform.close()
    assert outcomes["answered"] and outcomes["refused"]
