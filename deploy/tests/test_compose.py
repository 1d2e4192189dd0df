"""The compose file, as Compose reads it. Its whyserve commands and its Prometheus config run on loopback."""

import json
import os
import subprocess
import sys
from pathlib import Path

import yaml

from api_server import running
from charts import ROOT
from prometheus import running_prometheus
from servers import eventually, fill
from whyserve.serving.launcher import free_port


def test_its_server_starts_and_its_prometheus_may_scrape(program, tmp_path):
    read = [program("docker-compose"), f"--file={ROOT}/deploy/compose.yaml", "config", "--format=json"]
    assert "choose a password" in subprocess.run(read, env={}, capture_output=True, text=True).stderr
    passwords = {"POSTGRES_PASSWORD": "a", "GRAFANA_PASSWORD": "b"}
    services = json.loads(subprocess.check_output(read, env=passwords))["services"]
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    mounts = [mount for name in ("prometheus", "grafana") for mount in services[name]["volumes"]]
    assert all(Path(mount["source"]).is_file() for mount in mounts if mount["type"] == "bind")

    (data := tmp_path / "volume").mkdir()
    http = f"127.0.0.1:{free_port()}"
    places = {"/data": data, "/models": fill(tmp_path / "repo"), "0.0.0.0:50051": "127.0.0.1:0"}
    places |= {"0.0.0.0:8080": http, "whyserve:8080": http}

    def here(value):
        text = json.dumps(value)
        for old, new in places.items():
            text = text.replace(old, str(new))
        return json.loads(text)

    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for _ in range(2):  # it runs at each `up`
        subprocess.run(
            here(services["monitor-key"]["entrypoint"] + services["monitor-key"]["command"]),
            env=environment,
            check=True,
        )
    scrapes = here(yaml.safe_load((ROOT / "deploy/prometheus/prometheus.yaml").read_text())["scrape_configs"])
    rules = yaml.safe_load((ROOT / "deploy/prometheus/rules.yaml").read_text())
    with (
        running(["whyserve", *here(services["whyserve"]["command"])], tmp_path / "log", env=environment),
        running_prometheus(program, tmp_path, scrapes, rules) as prometheus,
    ):
        eventually(lambda: prometheus.query('whyserve_ready{job="whyserve-gateway", installation="compose"} == 1'), 180)
