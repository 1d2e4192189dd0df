"""The state of a Helm release on Kubernetes."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import urllib3
from kubernetes import client, config
from kubernetes.config import incluster_config, kube_config

from whyserve.core.errors import FailedPrecondition, NotFound, Unauthenticated, Unavailable, choices, quote

_PART_OF = "app.kubernetes.io/part-of=whyserve"
_INSTANCE, _COMPONENT = "app.kubernetes.io/instance", "app.kubernetes.io/component"
_REQUEST_SECONDS = 10
Object = dict[str, Any]


@dataclass(frozen=True)
class Part:
    name: str
    ready: bool
    detail: str


@dataclass(frozen=True)
class Status:
    parts: list[Part]
    problems: list[str]
    """What Kubernetes says of the pods that are stuck."""

    @property
    def ready(self) -> bool:
        return all(part.ready for part in self.parts)


def _is_current(found: Object) -> bool:
    """Right after an upgrade, the status still tells of the release before."""
    return bool(found.get("status", {}).get("observedGeneration", 0) >= found["metadata"]["generation"])


def _workload(found: Object) -> Part:
    status, wanted = found["status"], found["spec"]["replicas"]
    ready, updated, total = (status.get(count, 0) for count in ("readyReplicas", "updatedReplicas", "replicas"))
    rolling = not _is_current(found) or updated < total
    detail = f"{ready} of {wanted} ready" + ", rolling out" * rolling
    return Part(found["metadata"]["labels"][_COMPONENT], not rolling and ready >= max(wanted, 1), detail)


def _ray(service: Object) -> Iterator[Part]:
    status = service.get("status", {})
    conditions = {condition["type"]: condition for condition in status.get("conditions", [])}
    holds = {kind for kind, condition in conditions.items() if condition["status"] == "True"}
    active, pending = (status.get(f"{which}ServiceStatus", {}) for which in ("active", "pending"))
    if not status:
        yield Part("ray", False, "no status; is the KubeRay operator running?")
    elif not _is_current(service):
        yield Part("ray", False, "KubeRay has not seen the last change")
    elif "UpgradeInProgress" in holds:
        yield Part("ray", False, f"moving to the new cluster {pending.get('rayClusterName', '')}")
    elif "Ready" not in holds:
        yield Part("ray", False, conditions.get("Ready", {}).get("message") or "starting")
    else:
        workers = active.get("rayClusterStatus", {})
        counts = (workers.get(f"{which}WorkerReplicas", 0) for which in ("available", "desired"))
        yield Part("ray", True, "{} of {} workers".format(*counts))
    applications = pending.get("applicationStatuses") or active.get("applicationStatuses", {})
    for name, application in sorted(applications.items()):
        state, message = application.get("status", "UNKNOWN"), application.get("message", "").strip()
        last_line = message.splitlines()[-1:]  # of a traceback
        yield Part(f"ray/{name}", state == "RUNNING", ": ".join([state.lower().replace("_", " "), *last_line]))


def _problems(pod: Object) -> Iterator[str]:
    status = pod["status"]
    containers = (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ()))
    unplaced = (
        one for one in status.get("conditions", ()) if (one["type"], one["status"]) == ("PodScheduled", "False")
    )
    for cause in (*unplaced, *(container.get("state", {}).get("waiting", {}) for container in containers)):
        if cause.get("reason") not in (None, "ContainerCreating", "PodInitializing"):
            yield ": ".join(filter(None, (pod["metadata"]["name"], cause["reason"], cause.get("message"))))


def _settings(kubeconfig: str | None, context: str | None) -> tuple[client.Configuration, str]:
    """The connection, and the context's namespace. As kubectl does, it takes a kubeconfig before a pod's account."""
    settings = client.Configuration()
    try:
        merged = kube_config.KubeConfigMerger(kubeconfig or kube_config.KUBE_CONFIG_DEFAULT_LOCATION).config
        if merged is None:
            raise config.ConfigException("there is none; name one with --kubeconfig or KUBECONFIG")
        loader = kube_config.KubeConfigLoader(merged, context, config_base_path=None)
        loader.load_and_set(settings)
        return settings, loader.current_context["context"].get("namespace") or "default"
    except Exception as error:  # the library lets a bad file's errors through as they come
        cause = " ".join(str(error).partition("{")[0].split())  # it may quote an entry, token and all
        problem = FailedPrecondition("NO_CLUSTER", f"cannot use {kubeconfig or 'the kubeconfig'}: {cause}")
    if kubeconfig or context:
        raise problem
    try:
        config.load_incluster_config(settings)
    except config.ConfigException:
        raise problem from None
    return settings, Path(incluster_config.SERVICE_TOKEN_FILENAME).with_name("namespace").read_text().strip()


class Release:
    def __init__(self, name: str, namespace: str | None, kubeconfig: str | None, context: str | None) -> None:
        settings, usual = _settings(kubeconfig, context)
        settings.retries = False
        self._api, self.name, self.namespace = client.ApiClient(settings), name, namespace or usual

    def _list(self, call: Callable[..., Any], **arguments: str) -> list[Object]:
        """Those of every release in the namespace."""
        try:
            options = {"label_selector": _PART_OF, "_preload_content": False, "_request_timeout": _REQUEST_SECONDS}
            items: list[Object] = json.loads(call(namespace=self.namespace, **arguments, **options).data)["items"]
        except client.ApiException as error:
            if error.status == 404:  # the kind itself is unknown
                return []
            if error.status in (401, 403):
                needed = "list deployments, statefulsets, pods and rayservices"
                message = f"Kubernetes says {error.reason}; this needs an account that may {needed} in {self.namespace}"
                raise Unauthenticated("CLUSTER_REFUSED", message) from None
            raise Unavailable("CLUSTER_UNAVAILABLE", f"Kubernetes says {error.reason}") from None
        except urllib3.exceptions.HTTPError as error:
            host = self._api.configuration.host
            raise Unavailable("CLUSTER_UNAVAILABLE", f"cannot reach Kubernetes at {host}: {error}") from None
        return items

    def _own(self, items: list[Object]) -> list[Object]:
        return [item for item in items if item["metadata"]["labels"].get(_INSTANCE) == self.name]

    def status(self) -> Status:
        apps = client.AppsV1Api(self._api)
        everyones = self._list(apps.list_namespaced_deployment) + self._list(apps.list_namespaced_stateful_set)
        if not (workloads := self._own(everyones)):
            names = sorted({item["metadata"]["labels"].get(_INSTANCE, "") for item in everyones})
            advice = choices(self.name, names) if names else "name another with --namespace"
            message = f"there is no release {quote(self.name)} in the namespace {quote(self.namespace)}; {advice}"
            raise NotFound("UNKNOWN_RELEASE", message)
        custom = client.CustomObjectsApi(self._api).list_namespaced_custom_object
        services = self._own(self._list(custom, group="ray.io", version="v1", plural="rayservices"))
        ray = _ray(services[0]) if services else [Part("ray", False, "there is no RayService")]
        pods = self._own(self._list(client.CoreV1Api(self._api).list_namespaced_pod))
        return Status([*map(_workload, workloads), *ray], [problem for pod in pods for problem in _problems(pod)])
