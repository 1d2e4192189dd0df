"""The chart and `whyserve cluster` against a real API server. The tests write what its controllers would."""

import json
import subprocess
import sys

import pytest
from click.testing import CliRunner
from cryptography import x509

from api_server import running_api_server
from charts import CHART, EXAMPLES, Objects
from whyserve.cli.main import main
from whyserve.serving.launcher import free_port


@pytest.fixture(scope="module")
def api(program, public_data, tmp_path_factory):
    schema = public_data / "kuberay/ray.io_rayservices.yaml"
    with running_api_server(program, tmp_path_factory.mktemp("kubernetes"), schema) as server:
        yield server


@pytest.fixture(scope="module")
def installed(api):
    return (namespace := api.namespace()), api.install(namespace)


def live_secrets(api, namespace):
    items = api.ask("GET", f"/api/v1/namespaces/{namespace}/secrets?labelSelector=app.kubernetes.io/part-of")["items"]
    found = Objects({"kind": "Secret", **item} for item in items)
    return {name: found.secret(f"whyserve-{name}") for name in ("secrets", "keys", "tls", "internal-tls")}


def test_the_server_keeps_every_field_and_admits_every_pod(api, installed):
    namespace = api.namespace()
    values = {**EXAMPLES["gpu"], "monitoring": {"dashboard": True}, "networkPolicy": {"restrictEgress": True}}
    for place, objects in (installed, (namespace, api.install(namespace, values))):
        stored = api.ask("GET", f"/apis/ray.io/v1/namespaces/{place}/rayservices/whyserve")
        assert is_within(objects.one("RayService")["spec"], stored["spec"])
        for name, pod in objects.pods.items():
            claims = [{"name": "data", "emptyDir": {}}] * (name == "postgresql")
            body = {"metadata": {"name": name}, "spec": {**pod["spec"], "volumes": pod["spec"]["volumes"] + claims}}
            api.ask("POST", f"/api/v1/namespaces/{place}/pods?dryRun=All&fieldValidation=Strict", body)


def is_within(part, whole):
    if isinstance(part, dict):
        return all(key in whole and is_within(value, whole[key]) for key, value in part.items())
    if isinstance(part, list):
        return len(part) == len(whole) and all(map(is_within, part, whole, strict=True))
    return part == whole


def test_secrets_survive_an_upgrade_and_a_reinstall(api, installed):
    namespace = api.namespace()
    before = api.install(namespace)
    first = live_secrets(api, namespace)
    assert first["secrets"].items().isdisjoint(live_secrets(api, installed[0])["secrets"].items())

    after = api.install(namespace, {"services": {"inference": {"maxReplicas": 9}}})
    assert live_secrets(api, namespace) == first
    assert before.pods == after.pods and before.serve_config != after.serve_config  # so no pod is replaced

    api.helm.run("uninstall", "whyserve", f"--namespace={namespace}")
    api.ask("PATCH", f"/api/v1/namespaces/{namespace}/secrets/whyserve-keys", {"data": {"admin-key": None}})
    api.install(namespace, {"ingress": {"enabled": True, "host": "why.example.com"}})
    last = live_secrets(api, namespace)
    changed = {(name, key) for name in first for key in first[name] if first[name][key] != last[name][key]}
    renewed = {("tls", key) for key in ("tls.crt", "tls.key", "names")}
    assert changed == {("keys", "admin-key"), ("keys", "keys.yaml"), *renewed}
    certificate = x509.load_pem_x509_certificate(last["tls"]["tls.crt"].encode())
    certificate.verify_directly_issued_by(x509.load_pem_x509_certificate(first["tls"]["ca.crt"].encode()))
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert x509.DNSName("why.example.com") in names


def test_a_failed_migration_stops_an_upgrade(api, installed):
    namespace, _ = installed
    upgrade = api.helm.start("upgrade", "whyserve", CHART, "-n", namespace, values={"image": {"version": "2"}})
    job = api.wait_for(path := f"/apis/batch/v1/namespaces/{namespace}/jobs/whyserve-migrate")
    assert job["spec"]["template"]["spec"]["containers"][0]["image"] == "whyserve:2-gateway"
    failed = [{"type": kind, "status": "True"} for kind in ("FailureTarget", "Failed")]
    status = {"startTime": job["metadata"]["creationTimestamp"], "conditions": failed}
    api.ask("PATCH", f"{path}/status", {"status": status})
    with pytest.raises(RuntimeError, match="pre-upgrade hooks failed"):
        api.helm.finish(upgrade)
    gateway = api.ask("GET", f"/apis/apps/v1/namespaces/{namespace}/deployments/whyserve-gateway")
    assert gateway["spec"]["template"]["spec"]["containers"][0]["image"] != "whyserve:2-gateway"


def cluster(api, *arguments):
    return CliRunner().invoke(main, ["cluster", arguments[0], f"--kubeconfig={api.kubeconfig}", *arguments[1:]])


def test_status_and_wait_follow_a_release(api, installed):
    namespace, objects = installed
    ray = f"/apis/ray.io/v1/namespaces/{namespace}/rayservices/whyserve"
    apps = f"/apis/apps/v1/namespaces/{namespace}"
    gateway = f"{apps}/deployments/whyserve-gateway"

    def report(path, **status):
        generation = api.ask("GET", path)["metadata"]["generation"]
        api.ask("PATCH", f"{path}/status", {"status": {"observedGeneration": generation, **status}})

    def report_ray(*holding, **status):
        common = {"status": "True", "reason": "Seen", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}
        report(ray, conditions=[{"type": kind, **common} for kind in holding], **status)

    def unready():
        result = cluster(api, "status", "-n", namespace, "--json")
        found = json.loads(result.stdout)
        assert result.exit_code == (0 if found["ready"] else 3)
        return {part["name"]: part["detail"] for part in found["parts"] if not part["ready"]}

    assert unready().keys() == {"gateway", "redis", "postgresql", "ray"} and "operator" in unready()["ray"]
    pods = f"/api/v1/namespaces/{namespace}/pods"
    api.ask("POST", pods, {**objects.pods["cpu"], "metadata": {**objects.pods["cpu"]["metadata"], "name": "worker"}})
    stuck = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "[red]no CPUs"}
    api.ask("PATCH", f"{pods}/worker/status", {"status": {"conditions": [stuck]}})
    late = cluster(api, "wait", "-n", namespace, "--timeout=0")
    assert late.exit_code == 1 and "worker: Unschedulable: [red]no CPUs" in late.stdout and "NOT_READY" in late.stderr

    for path in (gateway, f"{apps}/deployments/whyserve-redis", f"{apps}/statefulsets/whyserve-postgresql"):
        report(path, replicas=1, updatedReplicas=1, readyReplicas=1)
    broken = {"status": "DEPLOY_FAILED", "message": "Traceback:\nValueError: no such folder\n"}
    report_ray("Ready", activeServiceStatus={"applicationStatuses": {"jobs": broken}})
    assert unready() == {"ray/jobs": "deploy failed: ValueError: no such folder"}

    command = [sys.executable, "-m", "whyserve", "cluster", "wait", "-n", namespace, "--kubeconfig", api.kubeconfig]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as waiting:
        assert waiting.stderr.readline() == "Waiting for ray/jobs\n"
        report(ray, activeServiceStatus={"applicationStatuses": {"jobs": {"status": "RUNNING", "message": None}}})
        assert "running" in waiting.communicate()[0] and waiting.returncode == 0

    api.ask("PATCH", ray, {"spec": {"rayClusterConfig": {"rayVersion": "3.0.0"}}})
    assert unready() == {"ray": "KubeRay has not seen the last change"}
    report_ray("Ready", "UpgradeInProgress", pendingServiceStatus={"rayClusterName": "next"})
    report(gateway, replicas=2)
    assert unready() == {"ray": "moving to the new cluster next", "gateway": "1 of 1 ready, rolling out"}


def test_mistakes_are_named(api, installed, tmp_path):
    (closed := tmp_path / "closed").write_text(api.kubeconfig.read_text().replace(str(api.port), str(free_port())))
    (garbled := tmp_path / "garbled").write_text("clusters: [")
    (nameless := tmp_path / "nameless").write_text(api.kubeconfig.read_text().replace("- name: admin", "- name:"))
    for arguments, words in [
        (["whyserv", "-n", installed[0]], "did you mean 'whyserve'"),
        ([], "no release 'whyserve' in the namespace 'default'"),
        (["--context=nobody"], "Forbidden"),
        (["--context=other"], "other"),
        ([f"--kubeconfig={closed}"], "cannot reach Kubernetes"),
        ([f"--kubeconfig={garbled}"], "line 1"),
        ([f"--kubeconfig={nameless}"], f"cannot use {nameless}"),
    ]:
        result = cluster(api, "status", *arguments)
        assert result.exit_code == 1 and words in result.stderr, result.output
        assert api.tokens["admin"] not in result.output
