"""Image and text models on one real server, beside a tabular one."""

import asyncio
import base64
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from PIL import Image
from torch import nn

import servers
import whyserve
from loadtests.redis_server import running_redis
from networks import IMAGES, TEXTS, Function, Residual, reader, relative_error, tokenizer
from servers import X, descendants, eventually, metric
from whyserve.cli.main import main
from whyserve.core import limits
from whyserve.core.media import picture_bytes
from whyserve.serving.applications import share_gpus

pytestmark = pytest.mark.filterwarnings("ignore")
PIXELS = (IMAGES * 255).astype(np.uint8).transpose(0, 2, 3, 1)
LARGE = np.random.default_rng(0).random((1, 3, 640, 640), np.float32)


@pytest.fixture(scope="module")
def repo(cluster, served_repo):
    """The server started without such models, and must serve them with no restart."""
    assert not descendants(cluster, "ServeReplica:media")
    whyserve.add_model(served_repo, "cnn", Residual(), IMAGES, ["cat", "dog", "bird"])
    whyserve.add_model(served_repo, "reader", reader(), preprocessing=tokenizer())
    large = Function(lambda m, x: m.first(x).tanh().mean(dim=(2, 3)), first=nn.Conv2d(3, 2, 8, 8))
    whyserve.add_model(served_repo, "large", large, LARGE)
    return served_repo


@pytest.fixture(scope="module")
def server(repo, cluster, gateway, program):
    with (
        running_redis(program("redis-server")) as (url, _),
        gateway("--redis", url, "--disable-method", "guided_backprop", "--audit", "hashes") as running,
    ):
        yield replace(running, process=cluster.process)


@pytest.fixture
def remote(server):
    with whyserve.connect(server.grpc) as client:
        yield client


@pytest.mark.parametrize(("model", "inputs"), [("cnn", PIXELS[:2]), ("reader", TEXTS), ("network", X[:2])])
def test_every_method_answers_as_in_process_and_from_the_cache(remote, client, model, inputs):
    assert relative_error(remote.predict(model, inputs).scores, client.predict(model, inputs).scores) < 1e-5
    for method in remote.model(model).methods:
        fresh, cached, expected = (asked.explain(model, inputs, method) for asked in (remote, remote, client))
        assert cached.cached.all() and not fresh.cached.any() and fresh.tokens == cached.tokens == expected.tokens
        np.testing.assert_array_equal(np.concatenate(cached.values), np.concatenate(fresh.values))
        assert relative_error(np.concatenate(fresh.values), np.concatenate(expected.values)) < 1e-3, method


def test_asyncio_streams_and_rankings(server, client):
    async def ask():
        async with whyserve.connect_async(server.grpc) as aio:
            steps = [step async for step in aio.explain_stream("cnn", PIXELS[0], method="smoothgrad", samples=128)]
            return steps, await aio.rank_layers("cnn", PIXELS, target="dog")

    steps, ranking = asyncio.run(ask())
    assert [step.evaluations[0] for step in steps] == [16, 32, 64, 128]
    assert ranking.layers == client.rank_layers("cnn", PIXELS, target="dog").layers


def test_answers_about_pictures_and_texts_are_replayed(remote, tmp_path):
    Image.fromarray(PIXELS[0]).save(file := tmp_path / "same.png")
    for answer, inputs in (
        (remote.explain("cnn", PIXELS[:1], "gradcam"), file),
        (remote.rank_layers("cnn", PIXELS[:1]), file),
        (remote.explain("reader", TEXTS, "occlusion"), TEXTS),
    ):
        assert remote.replay(answer.request_id, inputs).reproduced


def test_a_message_past_four_megabytes_goes_both_ways(remote):
    explained = remote.explain("large", np.repeat(LARGE, 3, axis=0), "deeplift")
    assert explained.values.nbytes > 2**22 and np.abs(explained.gaps).max() < 1e-4
    assert remote.explain("large", LARGE, "deeplift").cached.all()


def test_the_device_is_in_the_metrics_and_a_method_can_be_off(server, remote):
    remote.explain("cnn", PIXELS[3], "lrp")
    device = "cuda" if torch.cuda.is_available() else "cpu"
    assert metric(server, "whyserve_explain_seconds_count", model="cnn", method="lrp", device=device) >= 1
    with pytest.raises(whyserve.FailedPrecondition, match="switched guided_backprop off"):
        remote.explain("cnn", PIXELS[3], "guided_backprop")


def test_slow_images_hold_up_no_table_and_stop_with_their_callers(server, remote):
    leave = threading.Event()

    def linger(seed):
        """It would take hours."""
        for _ in remote.explain_stream("large", LARGE, method="smoothgrad", samples=2**20, seed=seed):
            if leave.is_set():
                return

    def waiting():
        return metric(server, "whyserve_queue_depth", service="media-attribution")

    with ThreadPoolExecutor(count := limits.REPLICA_CALLS + 2) as threads:
        slow = [threads.submit(linger, seed) for seed in range(count)]
        eventually(lambda: waiting() == count)
        try:
            assert remote.explain("network", X[:5], cache=False, timeout=60).values.any()
            assert remote.predict("cnn", PIXELS, timeout=60).labels and waiting() == count
        finally:
            leave.set()
    assert not any(call.exception() for call in slow)
    with pytest.raises(whyserve.DeadlineExceeded):
        remote.explain("large", LARGE, "smoothgrad", samples=2**20, timeout=1)
    (replica,) = descendants(server, "ServeReplica:media-attribution")
    eventually(lambda: replica.cpu_percent(0.3) < 30)


def test_the_command_line(server, repo, tmp_path):
    def run(*arguments, status=0):
        result = CliRunner().invoke(main, [*map(str, arguments), "--address", server.grpc], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    (folder := tmp_path / "pictures").mkdir()
    Image.fromarray(PIXELS[0]).resize((320, 200)).save(photo := folder / "a [b].jpg")
    (folder / "cut.jpg").write_bytes(photo.read_bytes()[:900])
    shown = run(
        "explain", "cnn", photo, "--target", "Dog", "--plot", tmp_path / "p.png", "--overlay", tmp_path / "o.png"
    )
    assert "gradcam" in shown.stdout and "layer top" in shown.stdout and Image.open(tmp_path / "p.png").width > 500
    assert Image.open(tmp_path / "o.png").size == (320, 200)
    options = "--method", "occlusion", "--window", "6,8", "--baseline", photo, "--target-index", 2, "--json"
    both = run("explain", "cnn", folder, *options, status=1)
    fields = json.loads(both.stdout)
    assert "cut.jpg: the picture is damaged" in both.stderr and fields["params"]["window"] == [6, 8]
    assert fields["files"][0] == str(photo) and fields["targets"] == ["bird", None] and not np.any(fields["values"][0])
    assert "a [b].jpg" in run("predict", "cnn", photo).stdout.replace("\n", "").replace("  ", "")
    assert (
        "branch.0" in run("layers", "cnn", photo).stdout
        and "integrated_gradients" in run("model", "show", "cnn").stdout
    )

    words = run("explain", "reader", TEXTS[1], "--reasons", 1, "--plot", tmp_path / "t.svg").stdout
    assert words.index("dull   2:6") < words.index("film   7:11") and "completeness gap" in words
    (tmp_path / "texts.txt").write_text("\n".join(TEXTS))
    assert len(json.loads(run("explain", "reader", tmp_path / "texts.txt", "so good", "--json").stdout)["tokens"]) == 5
    assert "FILE_NOT_FOUND" in run("predict", "reader", "txets.txt", status=1).stderr
    assert "EMPTY_TEXT" in run("predict", "reader", "", status=1).stderr


@pytest.mark.parametrize(
    ("gpus", "share", "jobs", "replicas", "job_share"),
    [
        (0, 0.5, 1, [(4, 0)] * 7, 0),
        (1, 1, 0, [(1, 1), *[(4, 0)] * 6], 0),
        (1, 0.5, 1, [(1, 0.5), *[(4, 0)] * 6], 0.5),
        (1, 0.125, 0, [(2, 0.125), *[(1, 0.125)] * 6], 0),
        (8, 0.1, 2, [(4, 0.1)] * 7, 0.1),
    ],
)
def test_nothing_waits_for_a_gpu_that_cannot_come(gpus, share, jobs, replicas, job_share):
    services = dict(
        zip(
            ["attribution", "inference", "robustness", "concepts", "surrogate", "dialogue", "feedback"],
            replicas,
            strict=True,
        )
    )
    assert share_gpus(gpus, share, 4, jobs) == (services, job_share)


def test_a_report_on_pictures(remote):
    report = remote.robustness("cnn", PIXELS, ["saliency", "deeplift"], ["input_shift"]).result()
    assert [check.passed for check in report.checks] == [True, False]


def test_the_client_of_pictures_needs_no_server_library(server, tmp_path):
    Image.fromarray(PIXELS[0]).save(tmp_path / "a.png")
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["torch", "ray", "scipy", "pandas", "tokenizers", "regex", "cachetools"]))
import whyserve
client = whyserve.connect({server.grpc!r})
client.explain("cnn", "a.png")[0].plot("b.png")
client.explain("reader", "a dull film")[0].plot("c.png")
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "b.png").stat().st_size > 5000 < (tmp_path / "c.png").stat().st_size


def test_concepts_have_their_own_application_and_answer_as_in_process(server, remote, client):
    async def name(concept):
        async with whyserve.connect_async(server.grpc) as aio:
            return await aio.name_concept("cnn", concept, "blotch")

    index = remote.discover_concepts("cnn", "top").result()
    asyncio.run(name(index[0]))
    taught = remote.teach_concept("cnn", "bright", PIXELS, PIXELS.mean(axis=3) > 135, layer="joined").result()
    fresh, cached, expected = (asked.explain_concepts("cnn", PIXELS[:2], top=16) for asked in (remote, remote, client))
    assert cached[1].cached and not fresh[1].cached and descendants(server, "ServeReplica:concepts")
    assert {"blotch", taught.name} <= {one.name for one in cached[0].concepts}
    for ours, theirs in zip(cached[1].concepts, expected[1].concepts, strict=True):
        assert ours.id == theirs.id and relative_error(ours.heatmap, theirs.heatmap) < 1e-3
    assert metric(server, "whyserve_explain_seconds_count", service="concepts", method="crp", cache="hit") == 1
    assert remote.replay(cached.request_id, PIXELS[:2]).reproduced
    assert remote.ablate_concepts("cnn", ["blotch", taught]).result().chosen.count == 2
    assert remote.find_clusters("linear").result().embedding.shape == (300, 2)
    with pytest.raises(whyserve.InvalidArgument, match=r"Choose from: 'top', 'joined', .* 'stem.0'$"):
        remote.discover_concepts("cnn", "nothing")


def test_pictures_and_texts_over_http(server, client):
    file = picture_bytes(PIXELS[0])
    encoded, expected = base64.b64encode(file).decode(), client.explain("cnn", [file]).values
    v1 = servers.call(server, "/v1/models/cnn:explain", {"instances": [{"image": {"b64": encoded}}]}).fields
    assert relative_error(np.array(v1["explanations"][0]["values"]), expected[0]) < 1e-3
    tensor = {"name": "images", "datatype": "BYTES", "shape": [1], "data": [encoded]}
    (output,) = servers.call(
        server, "/v2/models/cnn/infer", {"inputs": [tensor], "outputs": [{"name": "attributions"}]}
    ).fields["outputs"]
    assert relative_error(np.reshape(output["data"], output["shape"]), expected) < 1e-3
    words = client.explain("reader", TEXTS)
    for at, one in enumerate(
        servers.call(server, "/v1/models/reader:explain", {"instances": TEXTS}).fields["explanations"]
    ):
        assert (
            one["words"]["texts"] == words.tokens[at]
            and relative_error(np.array(one["values"]), words.values[at]) < 1e-3
        )
