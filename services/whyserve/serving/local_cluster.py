"""A Ray cluster of several nodes on loopback, given its Serve config as KubeRay gives it: through the dashboard."""

import json
import secrets
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from whyserve.core.defaults import SECRET_VARIABLE
from whyserve.core.errors import InvalidArgument, Unavailable
from whyserve.serving.launcher import Head, free_port, start_node

_START_SECONDS = 240
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class LocalCluster:
    """Its head has no CPUs, so the services' replicas run on the workers. The ingress is on the head."""

    def __init__(self, stack: ExitStack, environment: Mapping[str, str], cpus: int) -> None:
        made = {SECRET_VARIABLE: secrets.token_hex(32), "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        self._stack, self._environment, self._cpus = stack, {**made, **environment}, cpus
        self.secret, self.token = self._environment[SECRET_VARIABLE], self._environment["RAY_AUTH_TOKEN"]
        self._gcs, self._dashboard, self._http, self._grpc = (free_port() for _ in range(4))
        self.address = f"127.0.0.1:{self._grpc}"
        """That of Serve's gRPC ingress."""
        self.metrics: list[str] = []
        """The address of Ray's metrics on each node that was started. They need the token."""
        self.workers: list[Head] = []
        self.head = self._start(
            head=True, num_cpus=0, gcs_server_port=self._gcs, include_dashboard=True, dashboard_port=self._dashboard
        )
        self._wait(self.status, "Ray's head")

    def _start(self, **parameters: Any) -> Head:
        self.metrics.append(f"127.0.0.1:{(port := free_port())}")
        node = start_node(self._environment, num_gpus=0, metrics_export_port=port, **parameters)
        return self._stack.enter_context(node)

    def add_worker(self) -> Head:
        """Returns at once; the node joins some seconds later."""
        self.workers.append(self._start(head=False, num_cpus=self._cpus, gcs_address=f"127.0.0.1:{self._gcs}"))
        return self.workers[-1]

    def kill_worker(self) -> None:
        """Ends all of the oldest worker's processes without warning, as a machine that fails does."""
        self.workers.pop(0).kill()

    def _ask(self, method: str, body: Any = None) -> bytes:
        request = urllib.request.Request(
            f"http://127.0.0.1:{self._dashboard}/api/serve/applications/",
            None if body is None else json.dumps(body).encode(),
            {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"},
            method=method,
        )
        with _DIRECT.open(request, timeout=_START_SECONDS) as response:
            content: bytes = response.read()
        return content

    def status(self) -> dict[str, Any]:
        """Serve's own account of its applications, their replicas and the node of each."""
        found: dict[str, Any] = json.loads(self._ask("GET"))
        return found

    def replicas(self, application: str) -> list[dict[str, Any]]:
        """Those that run, each with its `pid` and `node_id`."""
        deployment = self.status()["applications"][application]["deployments"][application]
        return [replica for replica in deployment["replicas"] if replica["state"] == "RUNNING"]

    def deploy(self, config: Mapping[str, Any]) -> None:
        """Waits until every application runs. The nodes share one machine, so the listeners are chosen here."""
        listeners = {
            "proxy_location": "HeadOnly",
            "http_options": {**config.get("http_options", {}), "host": "127.0.0.1", "port": self._http},
            "grpc_options": {**config["grpc_options"], "port": self._grpc},
        }
        try:
            self._ask("PUT", {**config, **listeners})
        except urllib.error.HTTPError as error:
            raise InvalidArgument("INVALID_SETTING", f"Serve refused the config: {error.read().decode()}") from None
        self._wait(self._all_running, "the applications")

    def _all_running(self) -> bool:
        applications = self.status()["applications"]
        for name, application in applications.items():
            if application["status"] == "DEPLOY_FAILED":
                raise Unavailable("SERVER_FAILED", f"{name} did not start: {application['message']}")
        return bool(applications) and all(application["status"] == "RUNNING" for application in applications.values())

    def _wait(self, condition: Callable[[], object], what: str) -> None:
        deadline, problem = time.monotonic() + _START_SECONDS, "it is still starting"
        while time.monotonic() < deadline:
            if not all(node.running for node in (self.head, *self.workers)):
                raise Unavailable("RAY_STOPPED", "a Ray node stopped; its messages are above")
            try:
                if condition():
                    return
            except OSError as error:
                problem = str(error)
            time.sleep(0.5)
        raise Unavailable("SERVER_FAILED", f"gave up on {what} after {_START_SECONDS} s: {problem}")


@contextmanager
def running_cluster(
    config: Mapping[str, Any], environment: Mapping[str, str] | None = None, workers: int = 1, cpus: int = 16
) -> Iterator[LocalCluster]:
    """A head and `workers` that serve `config`. `environment` is every node's, and `cpus` each worker's places."""
    with ExitStack() as stack:
        cluster = LocalCluster(stack, environment or {}, cpus)
        for _ in range(workers):
            cluster.add_worker()
        cluster.deploy(config)
        yield cluster
