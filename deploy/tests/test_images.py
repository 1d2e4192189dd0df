"""The Dockerfile, built without a daemon or a registry. A bare Debian with this Python stands in for its base image."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import whyserve
from charts import ROOT
from conftest import missing
from networks import reader, tokenizer
from servers import X, fill
from whyserve.core.defaults import SECRET_VARIABLE
from whyserve.serving.applications import plan, serve_config
from whyserve.serving.launcher import free_port
from whyserve.serving.local_cluster import running_cluster

HELPERS = ROOT / ".tools/lib/podman"  # where conda-forge puts netavark, without which buildah does not start
# No image is fetched, and the containers ask for no higher limits than this process has.
OWN = "--pull-never", "--ulimit=nofile=4096:4096", "--ulimit=nproc=4096:4096"
ASK = """
set -eu
whyserve "$@" --grpc $ADDRESS --http 127.0.0.1:0 --store sqlite:////data/store --spool /data/spool > /data/said &
server=$!
trap 'kill $server; wait $server' EXIT
until grep -q ready /data/said; do kill -0 $server; sleep 1; done
whyserve explain network "$ROW" --json --address $ADDRESS
whyserve explain reader "a film" --json --address $ADDRESS
"""


@pytest.fixture(scope="module")
def buildah(program, tmp_path_factory):
    if os.geteuid():
        missing("debootstrap needs root")
    folder = tmp_path_factory.mktemp("images")
    (settings := folder / ".config/containers").mkdir(parents=True)
    own = {"containers-storage": {"": [{"type": "insecureAcceptAnything"}]}}  # only the images that are built here
    (settings / "policy.json").write_text(json.dumps({"default": [{"type": "reject"}], "transports": own}))

    def run(*arguments):
        command = [program("buildah"), f"--root={folder}/root", f"--runroot={folder}/run", *map(str, arguments)]
        environment = os.environ | {
            "HOME": str(folder),
            "BUILDAH_ISOLATION": "chroot",
            "CONTAINERS_HELPER_BINARY_DIR": str(HELPERS),
        }
        return subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()

    packages = "--variant=minbase", "--include=ca-certificates"
    subprocess.run(
        [program("debootstrap"), *packages, "bookworm", run("mount", run("from", "--name=base", "scratch"))], check=True
    )
    run("copy", "base", Path(sys.base_prefix).resolve(), "/usr/local")
    run("config", "--env=PATH=/usr/local/bin:/usr/sbin:/usr/bin", "base")
    run("commit", "--rm", "base", "localhost/base")
    yield run
    run("rm", "--all")
    run("rmi", "--all", "--force")


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    repo = fill(tmp_path_factory.mktemp("images") / "models")
    whyserve.add_model(repo, "reader", reader(), preprocessing=tokenizer())
    return repo


def build(buildah, target):
    """Gives a container of it. pip gets this machine's settings, and the files that they name."""
    settings = {name: value for name, value in os.environ.items() if name.startswith("PIP_")}
    options = [f"--env={name}={value}" for name, value in settings.items()]
    options += [f"--volume={path}:{path}:ro" for path in settings.values() if path[:1] == "/" and Path(path).exists()]
    options += ["--build-arg=BASE=localhost/base", f"--build-arg=TORCH_INDEX={os.environ.get('TORCH_INDEX', '')}"]
    buildah(
        "build",
        *OWN,
        f"--file={ROOT}/deploy/Dockerfile",
        f"--target={target}",
        f"--tag={target}",
        *options,
        ROOT,
    )
    container = buildah("from", *OWN, "--shm-size=512m", f"localhost/{target}")
    assert buildah("run", container, "id", "-u") == "10001"
    buildah("run", container, "pip", "check")
    print(target, buildah("run", container, "du", "-sm", "/opt/whyserve"))
    return container


def assert_serves(buildah, container, repo, *command, **variables):
    variables |= {"ADDRESS": f"127.0.0.1:{free_port()}", "ROW": json.dumps(X[:1].tolist())}
    options = [f"--volume={repo}:/models:ro", *(f"--env={name}={value}" for name, value in variables.items())]
    table, text = map(json.loads, buildah("run", *options, container, "bash", "-c", ASK, "ask", *command).splitlines())
    with whyserve.local(repo) as client:
        assert table["values"][0] == pytest.approx(client.explain("network", X[:1]).values[0], abs=1e-6)
        assert text["values"][0] == pytest.approx(client.explain("reader", "a film").values[0], abs=1e-5)


def test_the_gateway_serves_without_torch_or_ray(buildah, repo, tmp_path):
    container = build(buildah, "gateway")
    installed = {package["name"] for package in json.loads(buildah("run", container, "pip", "list", "--format=json"))}
    assert installed.isdisjoint({"torch", "ray", "numba", "pandas", "onnxruntime"})
    modules = [f"whyserve.gateway.{file.stem}" for file in (ROOT / "services/whyserve/gateway").glob("[a-z]*.py")]
    buildah("run", container, "python", "-c", f"import {', '.join(modules)}")
    buildah("run", container, "whyserve", "store", "migrate", "--repo=/data")
    store = {"WHYSERVE_STORE": f"sqlite:///{tmp_path}/store"}
    with running_cluster(serve_config(plan(str(repo))), store) as cluster:
        backend = f"--backend={cluster.address}"
        assert_serves(buildah, container, repo, "gateway", backend, **{SECRET_VARIABLE: cluster.secret})


@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_a_node_has_what_kuberay_needs_and_serves(buildah, repo, target):
    container = build(buildah, target)
    assert (
        buildah("run", container, "bash", "-c", "command -v wget ray > /dev/null && cat ~/ray_bootstrap_config.yaml")
        == "{}"
    )
    buildah("run", container, "python", "-c", "import lightgbm, xgboost, timm, transformers, captum, shap, lime")
    assert_serves(buildah, container, repo, "serve")
    buildah("rm", container)
    buildah("rmi", f"localhost/{target}")
