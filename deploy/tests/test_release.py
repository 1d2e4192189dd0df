"""A release from the API server, with every rendered command run for real, and TLS on every hop."""

import json
import re
import ssl
from types import SimpleNamespace

import numpy as np
import psycopg
import pytest
import redis
import urllib3
import yaml

import whyserve
from api_server import running_api_server
from charts import CHART, ROOT
from pods import machine_for, start_postgresql
from prometheus import running_prometheus, scrape_config
from servers import QUICK, X, eventually, fill
from whyserve.serving.local_cluster import running_cluster

VALUES = {
    "ray": {"encryptHop": True},
    "gateway": {"drainSeconds": 0, "tls": {"clientCASecret": "callers"}},
    "test": {"model": "linear", "input": json.dumps(X[:1].tolist()), "clientSecret": "callers"},
}
GPU_METRICS = {"ray_node_gpus_utilization", "ray_node_gram_used", "ray_node_gram_available"}


@pytest.fixture(scope="module")
def release(program, public_data, tmp_path_factory):
    folder, schema = tmp_path_factory.mktemp("release"), public_data / "kuberay/ray.io_rayservices.yaml"
    with running_api_server(program, folder, schema) as api:
        objects = api.install(namespace := api.namespace(), VALUES)
        # Another release's certificate serves as a caller's.
        objects.append({**api.helm.render().one("Secret", "whyserve-tls"), "metadata": {"name": "callers"}})
        with machine_for(objects, program) as machine:
            machine.volumes["models"] = repo = fill(folder / "models")
            start_postgresql(machine)
            cache = machine.container("redis").start()

            upgrade = api.helm.start("upgrade", "whyserve", CHART, "-n", namespace, values=VALUES)
            job = api.wait_for(path := f"/apis/batch/v1/namespaces/{namespace}/jobs/whyserve-migrate")
            migration = machine.container("migrate").run()
            assert migration.returncode == 0, migration.stderr
            done = [{"type": kind, "status": "True"} for kind in ("SuccessCriteriaMet", "Complete")]
            times = dict.fromkeys(("startTime", "completionTime"), job["metadata"]["creationTimestamp"])
            api.ask("PATCH", f"{path}/status", {"status": {"conditions": done, **times}})
            api.helm.finish(upgrade)

            worker = machine.container("cpu")
            config = yaml.safe_load(worker.localize(objects.one("RayService")["spec"]["serveConfigV2"]))
            token = {"RAY_AUTH_TOKEN": objects.secret("-secrets")["auth_token"]}  # KubeRay adds it
            with running_cluster(config, worker.environment | token) as cluster:
                machine.ports[9000] = int(cluster.address.rpartition(":")[2])
                proxy = machine.container("head", "tls")
                proxy.start()
                gateway = machine.container("gateway")
                process = gateway.start()
                eventually(lambda: "whyserve is ready" in (gateway.root / "log").read_text() or process.poll())
                assert process.poll() is None, (gateway.root / "log").read_text()
                yield SimpleNamespace(**locals())


def connect(release, **changes):
    given = release.machine.container("test").environment
    access = {name: given[f"WHYSERVE_{name.upper()}"] for name in ("ca", "cert", "cert_key")}
    access["api_key"] = release.objects.secret("-keys")["admin-key"]
    return whyserve.connect(given["ADDRESS"], 120, **access | changes)


def test_answers_jobs_and_records_cross_every_hop(release):
    with connect(release) as client, whyserve.local(release.repo) as local:
        first = client.explain("network", X[:2])
        np.testing.assert_allclose(first.values, local.explain("network", X[:2]).values, atol=1e-6)
        eventually(lambda: np.all(client.explain("network", X[:2]).cached))
        many = np.tile(X, (100, 1))  # beyond gRPC's usual 4 MiB
        np.testing.assert_allclose(client.predict("linear", many).scores, local.predict("linear", many).scores)
        assert client.robustness(**QUICK).result().verdict == local.robustness(**QUICK).result().verdict
        eventually(lambda: client.audit_log(request_id=first.request_id))
    nodes = {replica["node_id"] for name in ("attribution", "inference") for replica in release.cluster.replicas(name)}
    assert nodes.isdisjoint(release.cluster.status()["proxies"])


def test_helm_test_passes(release):
    api, namespace = release.api, release.namespace
    process = api.helm.start("test", "whyserve", "-n", namespace)
    api.wait_for(path := f"/api/v1/namespaces/{namespace}/pods/whyserve-test")
    container = release.machine.container("test")
    done = container.run()
    api.ask("PATCH", f"{path}/status", {"status": {"phase": "Failed" if done.returncode else "Succeeded"}})
    assert "Succeeded" in api.helm.finish(process) and "loans" in done.stdout
    container.environment["MODEL"] = "absent"
    assert "UNKNOWN_MODEL" in (failed := container.run()).stderr and failed.returncode


def test_the_probes_need_no_key_or_certificate(release):
    container = release.objects.pods["gateway"]["spec"]["containers"][0]
    with urllib3.PoolManager(ca_cert_data=release.objects.secret("whyserve-tls")["ca.crt"]) as pool:
        for probe in (container[f"{kind}Probe"]["httpGet"] for kind in ("startup", "liveness", "readiness")):
            address = f"{probe['scheme']}://127.0.0.1:{release.machine.ports[8080]}{probe['path']}"
            assert pool.request("GET", address).status == 200


def test_nothing_answers_without_tls_or_a_secret(release):
    ports, secrets = release.machine.ports, release.objects.secret("-secrets")
    with connect(release, cert=None, cert_key=None) as client, pytest.raises(whyserve.WhyserveError):
        client.models()
    with pytest.raises(redis.ConnectionError):
        redis.Redis("127.0.0.1", ports[6379], password=secrets["redis-password"], retry=None).ping()
    authority = str(release.gateway.paths["/etc/whyserve/redis"] / "ca.crt")
    with pytest.raises(redis.AuthenticationError):
        redis.Redis("127.0.0.1", ports[6379], ssl=True, ssl_ca_certs=authority, retry=None).ping()
    with pytest.raises(psycopg.OperationalError, match="no encryption"):
        psycopg.connect(release.gateway.environment["WHYSERVE_STORE"], sslmode="disable")


def test_the_proxy_takes_a_renewed_certificate(release):
    folder = release.proxy.paths["/etc/whyserve/tls"]
    for name in ("callers", "internal-tls"):
        fields = release.objects.secret(name)
        for file in ("tls.crt", "tls.key"):
            (folder / file).unlink()
            (folder / file).write_text(fields[file])
        assert ssl.get_server_certificate(("127.0.0.1", release.machine.ports[9443])) == fields["tls.crt"]


def test_prometheus_evaluates_every_query_and_alert(release, program, tmp_path):
    values = {**VALUES, "monitoring": {"enabled": True, "dashboard": True}}
    monitoring = release.api.helm.render(values, namespace=release.namespace)
    targets = {"-gateway": [f"127.0.0.1:{release.machine.ports[8080]}"], "-ray": release.cluster.metrics}
    scrapes = [
        scrape_config(monitoring.one("PodMonitor", to), targets[to], release.objects, tmp_path) for to in targets
    ]
    rules = monitoring.one("PrometheusRule")["spec"]
    text = monitoring.one("ConfigMap", "-dashboard")["data"]["whyserve.json"]
    assert text == (ROOT / "deploy/grafana/dashboard.json").read_text()
    for name, value in {
        "installation": f"{release.namespace}/whyserve",
        "model": ".*",
        "__rate_interval": "1m",
    }.items():
        text = text.replace(f"${name}", value)
    dashboard = json.loads(text)
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel.get("targets", [])]
    alerts = [rule["expr"] for rule in rules["groups"][0]["rules"]]
    # An alert shows nothing while all is well, so its metrics are asked for by themselves.
    metrics = {name for alert in alerts for name in re.findall(r"(\w+)\{installation", alert)}

    with running_prometheus(program, tmp_path, scrapes, rules) as prometheus, connect(release) as client:
        empty, seeds = {*queries, *metrics}, iter(range(10**6))

        def only_gpus_are_left():
            seed = next(seeds)
            client.predict("linear", X[:1]), [client.explain("network", X[:1], seed=seed) for _ in range(2)]
            with pytest.raises(whyserve.WhyserveError):
                client.predict("absent", X[:1])
            empty.difference_update([query for query in empty if prometheus.query(query)])
            return all(any(name in query for name in GPU_METRICS) for query in empty)

        try:
            eventually(only_gpus_are_left)
        finally:
            print(*empty, sep="\n")
        for variable in dashboard["templating"]["list"][1:]:
            selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            assert prometheus.ask(f"label/{label}/values", **{"match[]": selector})

        def raised():
            found = prometheus.ask("rules")["groups"][0]["rules"]
            assert len(found) == len(alerts) and all(rule["health"] != "err" for rule in found)
            return {rule["name"] for rule in found if rule["state"] != "inactive" or rule["health"] != "ok"}

        eventually(lambda: not raised())
        release.cache.terminate()
        eventually(lambda: client.explain("linear", X[:1]) is not None and raised() == {"WhyserveCacheFailing"})


def test_ray_declares_the_gpu_metrics():
    """It exports them only on a node with a GPU."""
    from ray.dashboard.modules.reporter.reporter_agent import METRICS_GAUGES

    declared = {f"ray_{gauge.name}": gauge for gauge in METRICS_GAUGES.values()}
    used = re.findall(r"ray_node_g\w+", "".join(file.read_text() for file in (CHART / "files").iterdir()))
    assert set(used) == GPU_METRICS and all("GpuIndex" in declared[name].view.columns for name in used)
