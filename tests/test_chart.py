"""What the chart renders, and the files under deploy/."""

import hashlib
import json
import os
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
import yaml
from cryptography import x509

from charts import CHART, EXAMPLES, ROOT, Helm
from whyserve.cli.main import main
from whyserve.serving.applications import JobArguments, ServiceArguments, plan, serve_config
from whyserve.serving.launcher import RAY_ENVIRONMENT

EVERYTHING = {
    **EXAMPLES["gpu"],
    "gateway": {"tls": {"clientCASecret": "callers"}},
    "audit": {"retentionDays": 30, "spoolVolume": {"persistentVolumeClaim": {"claimName": "spool"}}},
    "ingress": {"enabled": True, "host": "why.example.com"},
    "grpcRoute": {"enabled": True, "parentRefs": [{"name": "edge"}]},
    "networkPolicy": {"restrictEgress": True, "clients": [{"podSelector": {"matchLabels": {"app": "shop"}}}]},
    "env": {"NOTE": 'a "$(HOME)": $$', "LARGE": 50_000_000},
}
BARE = {
    "gateway": {"tls": {"enabled": False}, "autoscaling": {"enabled": False}},
    "auth": {"existingSecret": "own-keys"},
    "secrets": {"existingSecret": "own", "existingInternalTLS": "own-tls"},
    "audit": {"mode": False},
    "ray": {"autoscaling": False},
    "redis": {"bundled": False},
    "networkPolicy": {"enabled": False},
}
VALUES = {"default": {}, "cpu": EXAMPLES["cpu"], "everything": EVERYTHING, "bare": BARE}


@pytest.fixture(scope="module")
def helm(program):
    return Helm(program("helm"))


@pytest.fixture(scope="module")
def rendered(helm):
    return {name: helm.render(values) for name, values in VALUES.items()}


@pytest.fixture(params=VALUES)
def objects(request, rendered):
    return rendered[request.param]


def variables(pod):
    return {variable["name"]: variable.get("value") for variable in pod["spec"]["containers"][0]["env"]}


def test_helm_finds_no_fault(helm):
    assert "0 chart(s) failed" in helm.run("lint", "--strict", CHART, values=EVERYTHING)


def test_the_versions_are_those_of_the_package(rendered):
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == metadata.version("whyserve")
    assert rendered["default"].one("RayService")["spec"]["rayClusterConfig"]["rayVersion"] == metadata.version("ray")


def test_it_deploys_the_applications_of_a_single_server(objects):
    def outline(config):
        routes = {(one["name"], one["route_prefix"], one["import_path"]) for one in config["applications"]}
        return routes, config["grpc_options"]["grpc_servicer_functions"]

    assert outline(objects.serve_config) == outline(serve_config(plan("/models")))
    for one in objects.serve_config["applications"]:
        assert (JobArguments if one["name"] == "jobs" else ServiceArguments)(**one["args"]).name == one["name"]


def test_a_service_has_its_own_scale_and_gpu_share(rendered):
    objects = rendered["everything"]
    scales = {
        one["name"]: [one["args"].get(key) for key in ("min_replicas", "max_replicas", "gpu_share")]
        for one in objects.serve_config["applications"]
    }
    assert scales["media-attribution"] == [2, 12, 0.5] and scales["concepts"] == [0, 2, 0.5]
    assert scales["attribution"] == [1, 16, 0]
    worker = objects.pods["gpu"]["spec"]["containers"][0]
    assert worker["image"].endswith("-cuda") and worker["resources"]["limits"]["nvidia.com/gpu"] == "1"
    assert "gpu" not in rendered["default"].pods


def test_no_ray_pod_calls_cloud_metadata_or_reports(objects):
    assert objects.one("ConfigMap", "-ray")["data"]["ray_bootstrap_config.yaml"] == "{}\n"
    for pod in (objects.pods[group] for group in {"head", "cpu", "gpu"} & objects.pods.keys()):
        given = variables(pod)
        assert RAY_ENVIRONMENT.items() <= given.items()
        mounts = {mount["mountPath"]: mount for mount in pod["spec"]["containers"][0]["volumeMounts"]}
        assert mounts[f"{given['HOME']}/ray_bootstrap_config.yaml"]["subPath"] == "ray_bootstrap_config.yaml"


def test_containers_are_read_only_and_see_no_authority_or_plain_key(objects):
    for pod in objects.pods.values():
        spec = pod["spec"]
        containers = spec["containers"] + spec.get("initContainers", [])
        assert all(container["securityContext"]["readOnlyRootFilesystem"] for container in containers)
        files = {item["key"] for volume in spec["volumes"] if "secret" in volume for item in volume["secret"]["items"]}
        assert files <= {"ca.crt", "tls.crt", "tls.key", "keys.yaml"}


def test_the_gateway_knows_the_rendered_options(objects):
    container = objects.pods["gateway"]["spec"]["containers"][0]
    known = {name for parameter in main.commands["gateway"].params for name in parameter.opts}
    assert {argument.partition("=")[0] for argument in container["args"]} <= known


def test_keys_are_mounted_as_hashes(helm):
    own = {"name": "shop", "roles": ["explain"], "secrets": [{"sha256": "1" * 64}]}
    secret = helm.render({"auth": {"keys": [own]}}).secret("-keys")
    keys = {key["name"]: key for key in yaml.safe_load(secret["keys.yaml"])["keys"]}
    assert keys["admin"]["secrets"] == [{"sha256": hashlib.sha256(secret["admin-key"].encode()).hexdigest()}]
    assert keys["shop"] == own and secret["admin-key"] not in secret["keys.yaml"]


def test_the_certificates_name_the_hosts_that_are_called(helm):
    objects = helm.render({"ray": {"encryptHop": True}})
    for pod, secret, count in ("gateway", "internal-tls", 3), ("test", "whyserve-tls", 1):
        hosts = set(re.findall(r"[-\w]+\.ml\.svc", json.dumps(objects.pods[pod])))
        certificate = x509.load_pem_x509_certificate(objects.secret(secret)["tls.crt"].encode())
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        assert len(hosts) == count and hosts <= set(names.get_values_for_type(x509.DNSName))


def test_with_secrets_of_ones_own_nothing_is_random(helm, rendered):
    assert helm.render(BARE) == rendered["bare"] and not rendered["bare"].of("Secret")


def test_http_has_its_own_ingress_and_a_token_comes_from_a_secret(helm):
    hosts = {key: {"enabled": True, "host": f"{key.lower()}.example.com"} for key in ("ingress", "httpIngress")}
    objects = helm.render(hosts | {"secretEnv": {"WHYSERVE_REMOTE_KEY": {"secret": "tokens", "key": "loans"}}})
    rules = [one["spec"]["rules"][0] for one in objects.of("Ingress")]
    ports = {rule["host"]: rule["http"]["paths"][0]["backend"]["service"]["port"]["name"] for rule in rules}
    assert ports == {"ingress.example.com": "grpc", "httpingress.example.com": "http"}
    (token,) = [
        one for one in objects.pods["cpu"]["spec"]["containers"][0]["env"] if one["name"] == "WHYSERVE_REMOTE_KEY"
    ]
    assert token["valueFrom"]["secretKeyRef"] == {"name": "tokens", "key": "loans"}


def test_variables_stay_text(rendered):
    given = variables(rendered["everything"].pods["gateway"])
    assert (given["NOTE"], given["LARGE"]) == ('a "$$(HOME)": $$$$', "50000000")


@pytest.mark.parametrize(("name", "ingress"), [("default", 9000), ("everything", 9443)])
def test_only_the_gateway_reaches_serve_and_the_cache(rendered, name, ingress):
    objects = rendered[name]

    def may(target, port, labels):
        def matches(peer):
            selector = peer["podSelector"]
            return "matchLabels" in selector and selector["matchLabels"].items() <= labels.items()

        policy = objects.one("NetworkPolicy", target)["spec"]
        rules = [rule for rule in policy["ingress"] if "ports" not in rule or {"port": port} in rule["ports"]]
        return any("from" not in rule or any(map(matches, rule["from"])) for rule in rules)

    def callers(target, port):
        pods = {name: objects.pods[name]["metadata"]["labels"] for name in ("gateway", "cpu", "migrate", "test")}
        return {name for name, labels in {**pods, "other": {}}.items() if may(target, port, labels)}

    assert callers("-ray", ingress) == {"gateway", "cpu"} and callers("-ray", 9000 + 9443 - ingress) == {"cpu"}
    assert callers("-redis", 6379) == {"gateway"} and callers("-postgresql", 5432) == {"gateway", "cpu", "migrate"}
    assert ("other" in callers("-gateway", 50051)) == (name == "default") and "test" in callers("-gateway", 50051)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"gatway": {}}, "gatway"),
        ({"services": {"attribution": {"maxReplica": 3}}}, "maxReplica"),
        ({"services": {"attribution": {"gpuShare": 0.5}}}, "attribution/gpuShare"),
        ({"services": {"inference": {"minReplicas": 5}}}, "services.inference: minReplicas 5 is above maxReplicas 4"),
        ({"services": {"concepts": {"gpuShare": 0.5}}}, "services.concepts: no group in ray.workers"),
        ({"services": {"surrogate": {"cpus": 6}}}, "has 6 CPUs"),
        ({"ingress": {"enabled": True}}, "ingress.host"),
        ({"gateway": {"tls": {"enabled": False, "clientCASecret": "callers"}}}, "needs gateway.tls.enabled"),
        ({"auth": {"keys": [{"name": "admin", "roles": ["admin"]}]}}, "already a key named admin"),
        ({"auth": {"keys": [{"name": "a", "roles": ["admin"], "secrets": [{"sha256": "plain"}]}]}}, "sha256"),
        ({"env": {"HOME": "/tmp"}}, "env.HOME"),
        ({"env": {"RAY_USAGE_STATS_ENABLED": 1}}, "env.RAY_USAGE_STATS_ENABLED"),
    ],
)
def test_bad_values_are_refused_by_name(helm, values, words):
    with pytest.raises(RuntimeError, match=words):
        helm.render(values)


def test_a_releases_rules_watch_it_alone(rendered):
    (group,) = rendered["everything"].one("PrometheusRule")["spec"]["groups"]
    for rule in group["rules"]:
        selectors = re.findall(r"\b(?:up|whyserve_\w+|ray_\w+)\b(\{[^}]*)?", rule["expr"])
        assert selectors and all('installation="ml/whyserve"' in selector for selector in selectors)


def test_each_alert_fires_on_its_fault_alone(program, tmp_path):
    gateway, ray = 'job="whyserve-gateway", installation="a"', 'job="whyserve-ray", installation="a"'
    healthy = {
        f"up{{{gateway}}}": "1x30",
        f"whyserve_ready{{{gateway}}}": "1x30",
        f'whyserve_requests_total{{{gateway}, status="OK"}}': "0+100x30",
        f'whyserve_requests_total{{{gateway}, status="INVALID_ARGUMENT"}}': "0+100x30",
        f'whyserve_requests_total{{{gateway}, status="INTERNAL"}}': "0+1x30",
        f'whyserve_requests_total{{{gateway}, status="RESOURCE_EXHAUSTED"}}': "0+1x30",
        f'whyserve_explain_seconds_bucket{{{gateway}, le="10"}}': "0+99x30",
        **{f'whyserve_explain_seconds_bucket{{{gateway}, le="{bound}"}}': "0+100x30" for bound in ("30", "+Inf")},
        f"whyserve_queue_depth{{{gateway}}}": "8x30",
        f"whyserve_cache_errors_total{{{gateway}}}": "3x30",
        f"whyserve_store_errors_total{{{gateway}}}": "3x30",
        f"whyserve_audit_spool_bytes{{{gateway}}}": "1x30",
        f"whyserve_audit_spool_limit_bytes{{{gateway}}}": "100x30",
        f'whyserve_jobs{{{gateway}, state="queued"}}': "3x30",
        f"ray_serve_autoscaling_target_replicas{{{ray}}}": "2x30",
        f"ray_serve_deployment_replica_healthy{{{ray}}}": "2x30",
        f"ray_node_gram_used{{{ray}}}": "70x30",
        f"ray_node_gram_available{{{ray}}}": "10x30",
    }
    faults = {
        "Down": ("up{", "0x30"),
        "NotReady": ("ready", "0x30"),
        "Errors": ("INTERNAL", "0+10x30"),
        "Refusing": ("EXHAUSTED", "0+20x30"),
        "Slow": ('le="10"', "0+80x30"),
        "QueueLong": ("queue_depth", "300x30"),
        "CacheFailing": ("cache_errors", "0+1x30"),
        "StoreFailing": ("store_errors", "0+1x30"),
        "AuditSpoolFilling": ("spool_bytes", "60x30"),
        "JobsPilingUp": ("queued", "200x30"),
        "ReplicasMissing": ("healthy", "1x30"),
        "GpuMemoryFull": ("available", "1x30"),
    }
    rules = ROOT / "deploy/prometheus/rules.yaml"
    assert re.findall(r"alert: Whyserve(\w+)", rules.read_text()) == list(faults)
    cases = [
        {
            "interval": "1m",
            "input_series": [
                {"series": name, "values": faulty if words in name else values} for name, values in healthy.items()
            ],
            "promql_expr_test": [
                {
                    "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                    "eval_time": "25m",
                    "exp_samples": [{"labels": f'{{alertname="Whyserve{alert}"}}', "value": 1}],
                }
            ],
        }
        for alert, (words, faulty) in faults.items()
    ]
    (file := tmp_path / "cases.yaml").write_text(json.dumps({"rule_files": [str(rules)], "tests": cases}))
    subprocess.run([program("promtool"), "test", "rules", file], check=True)


def test_the_dockerfile_passes_its_linter(program, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    subprocess.run([program("hadolint"), ROOT / "deploy/Dockerfile"], check=True)


def test_audit_records_outlive_a_gateways_pod(rendered):
    objects = rendered["default"]
    claim = objects.one("PersistentVolumeClaim", "-spool")
    volumes = {volume["name"]: volume for volume in objects.pods["gateway"]["spec"]["volumes"]}
    assert volumes["spool"]["persistentVolumeClaim"] == {"claimName": claim["metadata"]["name"]}
    assert claim["spec"]["accessModes"] == ["ReadWriteMany"]
