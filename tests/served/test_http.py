"""HTTP and JSON, KServe V1 and the Open Inference Protocol, at a real gateway and with those protocols' own clients."""

import base64
import gzip
import json
import shutil
import socket
import subprocess
from pathlib import Path
from random import Random

import grpc
import numpy as np
import openapi_spec_validator
import pytest
from jsonschema import Draft202012Validator

import whyserve
from servers import FRAME, LOANS, NETWORK, QUICK, SLOW, X, call, eventually, is_computing, metric
from whyserve.core import limits
from whyserve.core.json_text import dump
from whyserve.gateway.access.keys import editing
from whyserve.gateway.door import METHODS
from whyserve.gateway.web.inputs import pack_inputs, unpack_inputs
from whyserve.internal.v1 import open_inference_pb2
from whyserve.models.inputs import decode
from whyserve.v1 import common_pb2

TESTS = Path(__file__).parents[1]
ROWS = FRAME[:3]
RECORDS, COLUMNS = ROWS.to_dict("records"), ROWS.to_dict("list")
LABELS = [["rejected", "approved"][at] for at in LOANS.predict(ROWS)]
TENSOR = {"name": "x", "datatype": "FP64", "shape": [2, 24], "data": X[:2].tolist()}


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    with editing(file := tmp_path_factory.mktemp("keys") / "keys.yaml", create=True) as listed:
        made = {
            "admin": listed.add(name="admin", roles=("admin",)).new_secret(),
            "narrow": listed.add(name="narrow", models=("linear",)).new_secret(),
            "slow": listed.add(name="slow", rate="2/hour").new_secret(),
        }
    return file, made


@pytest.fixture(scope="module")
def server(gateway, keys):
    with gateway("--keys", keys[0]) as running:
        yield running


@pytest.fixture
def ask(server, keys):
    return lambda path, body=None, **headers: call(server, path, body, keys[1]["admin"], **headers)


@pytest.fixture
def by_grpc(server, keys):
    with whyserve.connect(server.grpc, api_key=keys[1]["admin"]) as connected:
        yield connected


@pytest.mark.parametrize("inputs", [RECORDS, COLUMNS, [COLUMNS], [list(row.values()) for row in RECORDS]], ids=range(4))
def test_every_form_of_rows_gives_the_answer_of_grpc_from_its_cache(ask, by_grpc, inputs):
    expected = by_grpc.explain("loans", ROWS, target="approved")
    own = ask("/api/v1/Explain", {"model": "loans", "inputs": inputs, "target": "approved", "includeText": True}).fields
    assert own["values"] == expected.values.tolist() and own["cached"] == [True] * 3
    assert own["texts"][0] == expected[0].text and own["fit"] == [None] * 3 and own["errors"] == []
    v1 = ask("/v1/models/loans:explain", {"instances": inputs, "parameters": {"target": "approved"}}).fields
    assert v1["predictions"] == LABELS and [one["values"] for one in v1["explanations"]] == own["values"]
    predicted = ask("/v1/models/loans:1:predict", {"inputs": inputs}).fields
    np.testing.assert_allclose(predicted["scores"], LOANS.predict_proba(ROWS), atol=1e-6)


def test_the_document_is_valid_openapi_and_describes_the_answers(server, ask):
    document = call(server, "/openapi.json").fields
    openapi_spec_validator.validate(document)
    assert all(f"/api/v1/{name}" in document["paths"] for name in METHODS)
    page = call(server, "/docs").data.decode()
    assert "Explains each input of a batch." in page and "<script" not in page and "https://" not in page
    job = ask("/api/v1/AssessRobustness", QUICK | {"inputs": X[:20].tolist(), "methods": [{"name": "shap"}]}).fields
    for name, request in {
        "ListModels": {},
        "GetModel": {"model": "loans"},
        "ListMethods": {},
        "Predict": {"model": "loans", "inputs": RECORDS},
        "Explain": {"model": "loans", "inputs": RECORDS, "verify": True, "reasons": 2},
        "Summarize": {"request": {"model": "loans"}},
        "GetJob": {"id": job["job"]["id"], "wait_seconds": 30},
        "ListAuditRecords": {},
    }.items():
        reply = ask(f"/api/v1/{name}", request)
        assert reply.status == 200, reply.fields
        Draft202012Validator(document | {"$ref": f"#/components/schemas/{name}Response"}).validate(reply.fields)
    eventually(lambda: "result" in ask("/api/v1/GetJob", {"id": job["job"]["id"]}).fields["job"])
    assert ask("/api/v1/GetJob", {"id": job["job"]["id"]}).fields["job"]["result"]["checks"][0]["name"] == "emr1"


def test_a_stream_is_one_object_a_line(ask, by_grpc):
    reply = ask("/api/v1/StreamExplain", {"request": {"model": "network", "inputs": X[:1].tolist()}})
    *steps, last = map(json.loads, reply.data.splitlines())
    assert steps and last["final"] and not any(step["final"] for step in steps)
    np.testing.assert_allclose(last["estimate"]["values"], by_grpc.explain("network", X[:1]).values, atol=1e-6)


def test_a_bad_row_fails_alone_or_where_clients_would_not_notice_the_call(ask):
    rows = [RECORDS[0], RECORDS[1] | {"city": "Atlantis"}]
    own = ask("/api/v1/Predict", {"model": "loans", "inputs": rows}).fields
    assert own["scores"][1] == [None, None] and own["errors"][0]["reason"] == "UNSEEN_CATEGORY"
    whole = ask("/v1/models/loans:predict", {"instances": rows})
    assert whole.status == 400 and whole.fields["error"].startswith("inputs[1]: column 'city' has no category")
    some = ask("/v1/models/loans:explain", {"instances": rows, "parameters": {"errors": "collect"}}).fields
    assert (
        some["predictions"] == [LABELS[0], None] and some["explanations"][1] is None and some["errors"][0]["index"] == 1
    )
    gaps = TENSOR | {"data": [*X[0], *[None] * 24]}
    assert ask("/v2/models/linear/infer", {"inputs": [gaps]}).status == 400
    outputs = ask("/v2/models/linear/infer", {"inputs": [gaps], "outputs": [{"name": "errors"}]}).fields["outputs"]
    assert outputs[0]["data"][0] == "" and "is empty" in outputs[0]["data"][1]


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("/v1/models/lons:predict", {"instances": RECORDS}, 404, "did you mean 'loans'"),
        ("/v1/models/loans:predict", {"rows": RECORDS}, 400, "`instances` or `inputs`"),
        ("/v1/models/loans:predict", b'{"instances": [', 400, "not valid JSON"),
        ("/v1/models/loans:predict", {"instances": "/etc/passwd"}, 400, "expected a DataFrame"),
        ("/v1/models/loans:explain", {"instances": RECORDS, "parameters": {"method": "lrp"}}, 501, "lrp cannot"),
        ("/v1/models/loans:explain", {"instances": RECORDS, "parameters": {"sample": 9}}, 400, "mean 'samples'"),
        ("/api/v1/Explain", {"model": "loans", "inputs": RECORDS, "samples": 9}, 400, "under `params`"),
        ("/api/v1/Explain", {"model": "loans", "inputs": RECORDS, "seed": -1}, 400, "seed: expected a whole"),
        ("/api/v1/Explain", {"model": "loans", "target": "approved", "target_index": 0}, 400, "not both"),
        ("/api/v1/Nothing", {}, 404, "/docs"),
        ("/v2/models/linear/infer", {"inputs": [TENSOR | {"shape": [3, 24]}]}, 400, "no FP64 of shape [3, 24]"),
        ("/v2/models/linear/infer", {"inputs": [TENSOR | {"datatype": "INT32"}]}, 400, "would be rounded"),
        ("/v2/models/linear/infer", {"inputs": [TENSOR], "outputs": [{"name": "attribution"}]}, 400, "did you mean"),
        ("/v2/models/linear/versions/9/infer", {"inputs": [TENSOR]}, 404, "no version 9"),
    ],
)
def test_errors_say_what_is_wrong(ask, path, body, status, words):
    reply = ask(path, body)
    assert reply.status == status and words in reply.fields["error"], reply.fields


def test_keys_scopes_and_rates_hold_on_every_protocol(server, keys, by_grpc):
    calls = {
        "/api/v1/Predict": {"model": "network", "inputs": [[1]]},
        "/v1/models/network:explain": {"instances": [[1]]},
        "/v2/models/network/infer": {"inputs": [TENSOR]},
        "/v2/models/network": None,
        "/v2/models/absent/ready": None,
    }
    for path, body in calls.items():
        assert call(server, path, body).status == 401
        assert call(server, path, body, keys[1]["narrow"]).fields["reason"] == "MODEL_OUT_OF_SCOPE"
    assert call(server, "/v1/models", None, keys[1]["narrow"]).fields == {"models": ["linear"]}
    assert call(server, "/api/v1/Purge", {"subject": "a"}, keys[1]["narrow"]).status == 403
    with whyserve.connect(server.grpc, api_key=keys[1]["slow"]) as slow:
        slow.models()
    assert [call(server, "/v1/models", None, keys[1]["slow"]).status for _ in range(2)] == [200, 429]


def test_calls_are_counted_recorded_and_can_be_replayed(server, keys, ask, by_grpc):
    def counted():
        return metric(server, "whyserve_explain_seconds_count", keys[1]["admin"], model="network")

    before, outputs = counted(), [{"name": "scores"}, {"name": "attributions"}]
    reply = ask("/v2/models/network/infer", {"inputs": [TENSOR], "outputs": outputs}, whyserve_request_id="by-http")
    assert reply.headers["whyserve-request-id"] == reply.fields["id"] == "by-http" and counted() == before + 1
    records = ask("/api/v1/ListAuditRecords", {"request_id": "by-http"}).fields["records"]
    assert [(record["rpc"], record["caller"]) for record in records] == [("Explain", "admin"), ("Predict", "admin")]
    assert ask("/api/v1/ReplayAnswer", {"request_id": "by-http", "inputs": X[:2].tolist()}).fields["reproduced"]


def test_a_page_of_another_site_gets_nothing(cluster):
    assert call(cluster, "/v1/models", origin=f"http://{cluster.http}").status == 200
    for headers in ({"origin": "http://other.test"}, {"origin": "null"}, {"host": "other.test"}):
        assert call(cluster, "/api/v1/ListModels", {}, **headers).fields["reason"] == "OTHER_SITE"


def connected(server):
    host, port = server.http.split(":")
    return socket.create_connection((host, int(port)), 30)


def test_work_ends_with_its_deadline_or_its_caller(cluster):
    body = dump({"model": "network", "inputs": SLOW["inputs"], "params": {"samples": SLOW["samples"]}})
    assert call(cluster, "/api/v1/Explain", body, whyserve_timeout="0.5").status == 504
    eventually(lambda: not is_computing(cluster), 10)
    with connected(cluster) as line:
        line.sendall(
            b"POST /api/v1/Explain HTTP/1.1\r\nhost: localhost\r\ncontent-length: %d\r\n\r\n%s" % (len(body), body)
        )
        eventually(lambda: is_computing(cluster), 10)
    eventually(lambda: not is_computing(cluster), 10)


def test_bodies_and_headers_are_bounded(cluster):
    with connected(cluster) as line:
        line.sendall(b"POST /api/v1/Predict HTTP/1.1\r\nhost: localhost\r\ncontent-length: 99999999999\r\n\r\n")
        assert line.recv(12) == b"HTTP/1.1 400"
    with connected(cluster) as line:
        line.sendall(b"GET /healthz HTTP/1.1\r\nhost: localhost\r\nlong: " + b"a" * limits.HEADER_BYTES)
        assert line.recv(12) == b"HTTP/1.1 400"
    bomb = gzip.compress(bytes(2 * limits.JSON_BYTES), 1)
    assert call(cluster, "/api/v1/Predict", bomb, content_encoding="gzip").fields["reason"] == "LIMIT_EXCEEDED"


ODD = None, True, -1, 1.5, 10**400, float("nan"), "", "é\0", [], {}, [[]], [None], [[1], [2, 3]], {"a": {"b": []}}, [{}]


def spoiled(value, random):
    if not (value and isinstance(value, list | dict)) or random.random() < 0.2:
        return random.choice(ODD)
    copy, key = value.copy(), random.choice(list(value) if isinstance(value, dict) else range(len(value)))
    copy[key] = spoiled(copy[key], random)
    return copy


def test_spoiled_json_never_fails_the_server(cluster):
    columns = [
        {"name": name, "datatype": "BYTES", "shape": [1], "data": [str(cell)]} for name, cell in RECORDS[0].items()
    ]
    question = {"method": "occlusion", "target": "approved", "baseline": RECORDS[:1], "seed": 1}
    random, statuses = Random(0), set()
    for path, body in {
        "/api/v1/Explain": {"model": "loans", "inputs": COLUMNS, "params": {"engine": "tuned"}, **question},
        "/api/v1/ReplayAnswer": {"request_id": "a", "inputs": [{"b64": "AA=="}]},
        "/api/v1/NameConcept": {"model": "loans", "concept": "a", "name": "b"},
        "/v1/models/loans:explain": {"instances": RECORDS, "parameters": question | {"errors": "collect"}},
        "/v1/models/linear:predict": {"instances": X[:2].tolist()},
        "/v2/models/loans/infer": {"id": "a", "inputs": columns, "outputs": [{"name": "targets", "parameters": {}}]},
        "/v2/models/linear/infer": {"inputs": [TENSOR | {"parameters": {"binary_data_size": None}}], "parameters": {}},
    }.items():
        for _ in range(150):
            reply = call(cluster, path, sent := spoiled(body, random) or {})
            assert reply.status in (200, 400, 404), (path, sent, reply.fields)
            statuses.add(reply.status)
    assert {200, 400} <= statuses


def test_spoiled_tensors_by_grpc_are_client_errors(cluster):
    right = {"name": "x", "datatype": "FP64", "shape": [1, 24]}
    with grpc.insecure_channel(cluster.grpc) as channel:
        for fields in (
            {},
            {"inputs": [right]},
            {"inputs": [right], "raw_contents": [b"1", b"2"]},
            {"inputs": [right | {"shape": [2**40, 2**40]}], "raw_contents": [b""]},
            {"inputs": [right | {"datatype": "BYTES"}], "raw_contents": [b"\xff" * 9]},
            {"inputs": [right | {"contents": {"strings": [b"\xff"] * 24}}]},
        ):
            request = open_inference_pb2.InferRequest(name="linear", **fields).SerializeToString()
            with pytest.raises(grpc.RpcError) as refusal:
                channel.unary_unary("/inference.GRPCInferenceService/ModelInfer")(request)
            assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT, fields


def test_pictures_and_texts_in_each_clients_wrapping(tmp_path):
    """Here without a server; tests/test_media_server.py sends them to one."""
    shutil.copytree(TESTS / "stored/format-2", tmp_path, dirs_exist_ok=True)
    file = next(tmp_path.glob("*.png")).read_bytes()
    text, picture = "a dull film", base64.b64encode(file).decode()

    def rows(model, given):
        version = whyserve.Repository(tmp_path).open(model)
        pack_inputs(given, version.card, inputs := common_pb2.Inputs())
        pack_inputs(json.loads(dump(unpack_inputs(inputs))), version.card, again := common_pb2.Inputs())
        assert again == inputs
        return decode(version, inputs, 0, whyserve.core.work.Work()).rows

    expected = rows("image", [{"b64": picture}])
    shape = whyserve.Repository(tmp_path).open("image").card.image.shape
    for given in (
        picture,
        [f"data:image/png;base64,{picture}"],
        [{"image": {"b64": base64.encodebytes(file).decode()}, "key": "1"}],
        [{"data": base64.urlsafe_b64encode(file).decode().rstrip("=")}],
        expected.reshape(1, *shape).tolist(),
    ):
        np.testing.assert_array_equal(rows("image", given), expected)
    for given in (text, [{"text": text}], {"review": [text]}):
        np.testing.assert_array_equal(rows("text", given), rows("text", [text]))


def run_peer(peers, script, server, key, given):
    command = [peers, TESTS / "peers" / script, server.http, server.grpc, key]
    done = subprocess.run(command, input=json.dumps(given), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_kserves_clients(peers, server, keys, by_grpc):
    found = run_peer(peers, "kserve_client.py", server, keys[1]["admin"], {"columns": COLUMNS})
    values = by_grpc.explain("loans", ROWS).values.tolist()
    assert all(found["up"]) and "needs the columns" in found["error"] and "400" in found["error"]
    assert found["predict"]["predictions"] == found["explain"]["predictions"] == found["plain"]["predictions"] == LABELS
    assert [one["values"] for one in found["explain"]["explanations"]] == values
    assert [(one["id"], one["attributions"]) for one in found["v2"]] == [("mine", values)] * 4


def test_tritons_clients(peers, server, keys, by_grpc):
    expected = by_grpc.explain("network", X[:2], "lime", 1, seed=7, samples=500, kernel_width=2.5)
    for found in run_peer(peers, "triton_client.py", server, keys[1]["admin"], {"rows": X[:2].tolist()}):
        assert all(found["up"]) and found["server"]["name"] == "whyserve" and "API key" in found["error"]
        assert found["predictions"] == found["plain"] == NETWORK.predict(X[:2]).tolist()
        np.testing.assert_allclose(found["scores"], NETWORK.predict_proba(X[:2]), atol=1e-5)
        assert (found["attributions"], found["std_errors"]) == (expected.values.tolist(), expected.std_errors.tolist())
        assert json.loads(found["explanations"][0])["feature_names"] == expected.feature_names
        assert "attributions" in [one["name"] for one in found["metadata"]["outputs"]]
