"""A real Prometheus on loopback."""

import contextlib
import json
from contextlib import contextmanager

import urllib3

from api_server import running
from servers import eventually
from whyserve.serving.launcher import free_port


class Prometheus:
    def __init__(self):
        self.port = free_port()

    def ask(self, path, **fields):
        answer = urllib3.request("GET", f"http://127.0.0.1:{self.port}/api/v1/{path}", fields=fields).json()
        assert answer["status"] == "success", answer
        return answer["data"]

    def query(self, expression):
        """The series that have a number."""
        return [series for series in self.ask("query", query=expression)["result"] if series["value"][1] != "NaN"]

    def is_scraping(self):
        with contextlib.suppress(urllib3.exceptions.HTTPError, ValueError):
            return {target["health"] for target in self.ask("targets")["activeTargets"]} == {"up"}


def scrape_config(monitor, targets, objects, folder):
    """What the Prometheus operator makes of a PodMonitor."""
    (endpoint,) = monitor["spec"]["podMetricsEndpoints"]
    key = endpoint["authorization"]["credentials"]
    config = {
        "job_name": monitor["metadata"]["name"],
        "scheme": endpoint.get("scheme", "http"),
        "authorization": {"credentials": objects.secret(key["name"])[key["key"]]},
        "static_configs": [{"targets": targets}],
        "relabel_configs": [
            {"target_label": step["targetLabel"], "replacement": step["replacement"]}
            for step in endpoint["relabelings"]
        ],
    }
    if tls := endpoint.get("tlsConfig"):
        authority = tls["ca"]["secret"]
        (file := folder / "scraped.crt").write_text(objects.secret(authority["name"])[authority["key"]])
        config["tls_config"] = {"ca_file": str(file), "server_name": tls["serverName"]}
    return config


@contextmanager
def running_prometheus(program, folder, scrapes, rules):
    """Once every target has answered."""
    prometheus = Prometheus()
    (folder / "rules.yaml").write_text(json.dumps(rules))
    often = {"scrape_interval": "2s", "evaluation_interval": "2s"}
    (folder / "config.yaml").write_text(
        json.dumps({"global": often, "rule_files": ["rules.yaml"], "scrape_configs": scrapes})
    )
    options = "--config.file=config.yaml", f"--web.listen-address=127.0.0.1:{prometheus.port}"
    with running([program("prometheus"), *options], folder / "prometheus.log", cwd=folder):
        eventually(prometheus.is_scraping)
        yield prometheus
