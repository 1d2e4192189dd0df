"""The docs' snippets that need a server. Its addresses replace theirs."""

import json
import os
import subprocess
from pathlib import Path

import pytest

import squares
import whyserve
from certificates import Authority
from servers import FRAME, NETWORK, X, call
from snippets import blocks, commands, is_synopsis, run
from whyserve.demo import loans


@pytest.fixture(scope="module", autouse=True)
def models(repo):
    applications = loans.make_applications(300)
    trees = loans.train_models(applications, loans.is_approved(applications))["loans-trees"]
    whyserve.add_model(repo, "loans-trees", trees, applications, loans.LABELS)
    whyserve.add_model(repo, "churn", NETWORK, X)
    whyserve.add_model(repo, "resnet", squares.network(), squares.PICTURES)


@pytest.fixture(scope="module")
def server(gateway):
    with gateway("--audit", "hashes") as running:
        yield running


@pytest.fixture
def addresses(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME[:1].to_csv("applicant.csv", index=False)
    FRAME[:20].to_csv("rows.csv", index=False)
    return {"127.0.0.1:50051": server.grpc, "HOST:PORT": server.grpc, "localhost:8080": server.http}


def test_curl_and_grpcurl(addresses, program):
    variables = os.environ | {"PATH": f"{Path(program('grpcurl')).parent}:{os.environ['PATH']}", "no_proxy": "*"}
    for script in (blocks("http", "sh", **addresses)[0], blocks("clients", "sh", **addresses)[-1]):
        assert "The model predicts" in subprocess.check_output(["bash", "-ec", script], env=variables, text=True)


def test_kserve_triton_and_migrating(server, addresses, peers):
    answer = call(server, "/v1/models/loans-trees:explain", json.loads(blocks("http", "json")[0]))
    assert len(answer.fields["explanations"]) == 1
    code = f"import numpy\nx = numpy.ones((2, 24))\n{blocks('http', 'python', **addresses)[0].strip()}.shape[1]"
    subprocess.run([peers, "-c", code], check=True)
    exec(blocks("migrating", "python", **addresses)[0], names := {"whyserve": whyserve, "rows": FRAME[:2]})
    assert names["e"].values.shape == (2, 5)


def test_the_audit_log(server, addresses):
    explain, _, replay, purge = commands("audit-log")
    request = json.loads(run(explain, "--address", server.grpc))["request_id"]
    for words in (replay, purge[: purge.index("|")]):
        run([request if word == "ID" else word for word in words], "--address", server.grpc)
    with whyserve.connect(server.grpc) as client:
        exec(blocks("audit-log", "python")[0], names := {"client": client})
    assert names["e"].request_id


def test_load_tests(server, addresses):
    """A busy machine may miss their thresholds."""
    Path("mixed.toml").write_text(blocks("load", "toml")[0])
    squares.save(squares.PICTURES[:2], Path("photos"))
    for words in commands("load", **addresses):
        assert "p99" in run(words, "--address", server.grpc, "--seconds", 0.2, "--warmup", 0, codes=(0, 1))


def test_keys_and_tls(gateway, addresses, monkeypatch):
    create, serve, explain = commands("security")
    monkeypatch.setenv("WHYSERVE_API_KEY", run(create).strip())
    monkeypatch.setenv("WHYSERVE_CA", "ca.pem")
    Authority(Path.cwd()).issue("server")
    loans.make_applications(100)[:1].to_csv("applicant.csv", index=False)
    with gateway(*serve[3:]) as running:
        assert not is_synopsis(explain) and "The model predicts" in run(explain[:-1], running.grpc)
    Path("keys.yaml").write_text(blocks("security", "yaml")[0])
    assert "nightly-batch" in run(["keys", "list", "--keys", "keys.yaml"])
