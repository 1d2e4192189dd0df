"""Models that stay behind a real KServe server, beside their local copies."""

import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import whyserve
from loadtests.kserve_server import KServe
from samples import classes, people
from servers import FRAME, NETWORK, SCORE, X, Y, call, eventually, metric
from snippets import commands, run
from whyserve.cli.main import main

PINNED_PORT = 18_431  # in tests/stored/format-4
NAMES = np.array(["no", "yes"], object)[classes(SCORE)]
GAPS, _ = people(gaps=True)
RANDOM = np.random.default_rng(0)
PICTURES = RANDOM.integers(256, size=(40, 8, 8, 3), dtype=np.uint8)
PIXELS = PICTURES.transpose(0, 3, 1, 2).reshape(40, -1) / 255
TEXTS = [" ".join(RANDOM.choice(["Good", "bad", "dull", "café", "film,", "isn't"], 6)) for _ in range(40)]


def pipeline(last):
    return make_pipeline(
        make_column_transformer((OneHotEncoder(sparse_output=False), ["city"]), remainder="passthrough"), last
    )


FOREST = pipeline(RandomForestClassifier(10, max_depth=5, random_state=0)).fit(FRAME, NAMES)
BOOSTED = pipeline(HistGradientBoostingRegressor(max_iter=10)).fit(GAPS.fillna({"city": "Oslo"}), SCORE)
BRIGHTNESS = Ridge().fit(PIXELS, PIXELS[:, :20].sum(axis=1))
SENTIMENT = make_pipeline(CountVectorizer(lowercase=False), Ridge()).fit(TEXTS, [text.count("Good") for text in TEXTS])
LINEAR = LinearRegression().fit(X[:, :4], Y)
MODELS = {
    "network": {"model": NETWORK},
    "forest": {"model": FOREST},
    "labels": {"model": FOREST, "call": "predict"},
    "boosted": {"model": BOOSTED, "call": "predict"},
    "small": {
        "model": LINEAR,
        "call": "predict",
        "most": 100,
        "token": "sesame",
        "inputs": [{"name": "in", "datatype": "FP32", "shape": [-1, 4]}],
    },
    "changing": {"model": LINEAR, "call": "predict"},
    "pinned": {"model": LinearRegression().fit(np.eye(3), [1, 2, 6]), "call": "predict"},
    "files": {"model": BRIGHTNESS, "call": "predict", "pictures": "files"},
    "tensors": {"model": BRIGHTNESS, "call": "predict", "pictures": "tensors"},
    "texts": {"model": SENTIMENT, "call": "predict"},
}
BOTH = pytest.mark.parametrize("protocol", ["v1", "v2"])


@pytest.fixture(scope="module")
def kserve(peers, tmp_path_factory):
    with KServe(tmp_path_factory.mktemp("kserve"), MODELS, PINNED_PORT) as running:
        yield running


@pytest.fixture
def repo(tmp_path):
    return tmp_path / "models"


@BOTH
@pytest.mark.parametrize(
    ("name", "model", "data"), [("network", NETWORK, X), ("forest", FOREST, FRAME)], ids=["", "texts"]
)
def test_every_black_box_method_gives_the_local_copys_values(kserve, client, add, protocol, name, model, data):
    labels = ["no", "yes"]
    remote, local = (add(one, data, labels, background=10) for one in (kserve.url(name, protocol), model))
    assert client.model(remote).methods == ("shap", "lime", "occlusion", "anchors", "ciu")
    assert client.predict(remote, data).labels == client.predict(local, data).labels
    for method, params in {
        "shap": {"samples": 200},
        "lime": {"samples": 500},
        "occlusion": {},
        "anchors": {"samples": 100},
    }.items():
        theirs, ours = (
            client.explain(one, data[:2], method, output="probability", **params) for one in (remote, local)
        )
        np.testing.assert_allclose(theirs.values, ours.values, atol=2e-6, err_msg=method)


def test_it_can_be_checked_for_robustness(kserve, client, add):
    remote, local = (add(one, X, background=5) for one in (kserve.url("network"), NETWORK))
    other = add(LogisticRegression().fit(X, classes(X[:, 5])), X, background=5)
    theirs, ours = (
        client.robustness(
            one,
            X[:4],
            {"occlusion": {}, "shap": {"samples": 96}},
            other_models=[other],
            output="probability",
            samples=8,
        ).result()
        for one in (remote, local)
    )
    shared = [(check, ours.check(check.name, *check.methods)) for check in theirs.checks if check.samples]
    assert {"emr1", "emr2"} <= {check.name for check, _ in shared}
    for check, twin in shared:
        if check.samples == twin.samples:
            np.testing.assert_allclose(check.scores, twin.scores, atol=1e-3, err_msg=check.name)
    assert client.explain(remote, X[:1], "occlusion", verify=True)[0].trust.verdict


@BOTH
def test_labels_alone_and_missing_values(kserve, client, add, protocol):
    labelled = add(kserve.url("labels", protocol), FRAME)
    assert client.predict(labelled, FRAME).labels == FOREST.predict(FRAME).tolist()
    gaps = GAPS.fillna({"city": "Oslo"})
    boosted = add(kserve.url("boosted", protocol), gaps)
    np.testing.assert_allclose(client.predict(boosted, gaps).labels, BOOSTED.predict(gaps))
    with pytest.raises(whyserve.InvalidArgument, match="no category 'Rome'"):
        client.predict(boosted, gaps[:1].assign(city="Rome"))


def test_the_command_finds_the_batch_limit_and_keeps_the_token_out(kserve, client, repo, tmp_path, monkeypatch):
    np.savetxt(data := tmp_path / "data.csv", X[:, :4], delimiter=",", header="a,b,c,d", comments="")
    command = [
        "model",
        "add",
        kserve.url("small") + "/infer",
        "--name",
        "small",
        "--data",
        str(data),
        "--repo",
        str(repo),
    ]
    assert "no token" in CliRunner().invoke(main, command).output
    monkeypatch.setenv("WHYSERVE_REMOTE_KEY", "sesame")
    assert "WHYSERVE_REMOTE_" in CliRunner().invoke(main, [*command, "--remote", "token_variable=HOME"]).output
    done = CliRunner().invoke(main, [*command, "--remote", "token_variable=WHYSERVE_REMOTE_KEY"])
    assert done.exit_code == 0, done.output
    kserve.batches()
    explained = client.explain("small", X[:1, :4])
    expected = LINEAR.coef_ * X[0, :4]
    assert max(kserve.batches()["small"]) <= 64 and explained.values.sum() + explained.base_values[0] == pytest.approx(
        expected.sum() + LINEAR.intercept_, abs=1e-5
    )
    assert not any(b"sesame" in file.read_bytes() for file in repo.rglob("*") if file.is_file())
    assert str(kserve.port) not in client.model("small").model_dump_json()


@BOTH
@pytest.mark.parametrize("name", ["files", "tensors"])
def test_pictures(kserve, client, add, protocol, name):
    model = add(kserve.url(name, protocol), list(PICTURES), remote={"layout": name} if name == "tensors" else {})
    explained = client.explain(model, PICTURES[:1], "occlusion", window=1, stride=1, baseline="black")
    expected = (BRIGHTNESS.coef_ * PIXELS[0]).reshape(3, 8, 8).sum(axis=0) * 3  # each channel gets the fall
    np.testing.assert_allclose(explained.values[0], expected, atol=1e-4)
    assert np.isfinite(client.explain(model, PICTURES[:1], "shap", segments=4).values).all()


@BOTH
def test_texts_arrive_as_they_were_typed(kserve, client, add, protocol):
    model = add(kserve.url("texts", protocol), TEXTS)
    text = "Good  café, wholly Good: isn't 日本?"
    explained = client.explain(model, [text], "shap")
    weights = dict(zip(SENTIMENT[0].get_feature_names_out(), SENTIMENT[1].coef_, strict=True))
    np.testing.assert_allclose(explained.outputs, SENTIMENT.predict([text]), atol=1e-5)
    found = dict(zip(explained.tokens[0], explained.values[0], strict=True))
    np.testing.assert_allclose([found["café"], found["wholly"]], [weights["café"], 0], atol=0.03)
    assert client.robustness(model, TEXTS[:2], ["occlusion"], ["emr1"], samples=4).result().checks[0].samples


def test_a_changed_model_is_refused_and_not_mixed_with_the_old(kserve, client, add):
    model = add(kserve.url("changing"), X[:, :4])
    client.explain(model, X[:1, :4])
    kserve.put("changing", {"model": LinearRegression().fit(X[:, :4], -Y), "call": "predict"})
    time.sleep(2)
    with pytest.raises(whyserve.FailedPrecondition, match="now holds another model"):
        client.explain(model, X[1:2, :4])


@pytest.mark.parametrize(
    "url", ["ftp://127.0.0.1/v1/models/a", "http://me:secret@127.0.0.1/v1/models/a", "http://127.0.0.1/a"]
)
def test_other_addresses_are_refused(add, url):
    with pytest.raises(whyserve.InvalidArgument, match="a remote model's address is") as refusal:
        add(url, X)
    assert "secret" not in refusal.value.message


def test_format_4_opens_whole(kserve, client, repo):
    shutil.copytree(Path(__file__).parents[1] / "stored/format-4", repo)
    np.testing.assert_allclose(client.predict("remote", np.eye(3)).labels, [1, 2, 6])
    np.testing.assert_allclose(client.explain("remote", np.eye(3)[:1]).values, [[-4 / 3, 1 / 3, -1]])


def test_a_server_that_hangs_holds_up_no_other_model(kserve, cluster, served_repo):
    ref = whyserve.add_model(served_repo, "stuck", kserve.url("network"), X).ref
    try:
        with ThreadPoolExecutor(12) as threads, whyserve.connect(cluster.grpc, timeout=20) as client:
            client.explain(ref, X[:1], "occlusion")
            kserve.process.send_signal(signal.SIGSTOP)
            with whyserve.connect(cluster.grpc, timeout=0.2) as hasty:
                for at in range(10):
                    with pytest.raises(whyserve.DeadlineExceeded):
                        hasty.explain(ref, X[at], "lime")
            waiting = [threads.submit(client.explain, ref, X[at], "occlusion", seed=at) for at in range(1, 13)]
            eventually(lambda: metric(cluster, "whyserve_queue_depth", service="remote-attribution") == 12)
            assert len(client.explain("linear", X[:1], cache=False)) == 1 and not any(one.done() for one in waiting)
            kserve.process.send_signal(signal.SIGCONT)
            assert all(len(one.result()) for one in waiting)
    finally:
        kserve.process.send_signal(signal.SIGCONT)
        shutil.rmtree(served_repo / "stuck")


def test_through_the_gateway_an_outage_is_unavailable_and_never_cached(kserve, cluster, served_repo, tmp_path):
    ref = whyserve.add_model(served_repo, "far", kserve.url("network"), X).ref
    try:
        with whyserve.connect(cluster.grpc) as client:
            expected = client.explain("network", X[:2], output="probability").values
            np.testing.assert_allclose(client.explain(ref, X[:1]).values, expected[:1], atol=2e-6)
            kserve.__exit__()
            with pytest.raises(whyserve.Unavailable) as outage:
                client.explain(ref, X[1:2])
            assert outage.value.reason == "REMOTE_UNAVAILABLE" and str(kserve.port) not in outage.value.message
            assert call(cluster, "/v1/models/far:predict", {"instances": X[:1].tolist()}).status == 503
            assert client.explain(ref, X[:1]).cached[0]
            kserve.__enter__()
            eventually(lambda: call(cluster, "/v1/models/far:predict", {"instances": X[:1].tolist()}).status == 200)
            again = client.explain(ref, X[1:2])
            assert not again.cached[0]
            np.testing.assert_allclose(again.values, expected[1:], atol=2e-6)
    finally:
        shutil.rmtree(served_repo / "far")


def test_the_docs_command(kserve, client, repo, tmp_path):
    pd.DataFrame(X).add_prefix("x").assign(left=classes(Y)).to_csv(file := tmp_path / "train.csv", index=False)
    replaced = {"http://churn.models:8080/v2/models/churn": kserve.url("network"), "train.csv": str(file)}
    run(commands("remote-models", **replaced)[0], "--repo", repo)
    assert client.predict("churn", X).labels == NETWORK.predict(X).tolist()
