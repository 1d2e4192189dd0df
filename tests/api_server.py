"""A real Kubernetes API server and etcd on loopback. No controller or kubelet runs, so no pod does."""

import contextlib
import json
import secrets
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager

import urllib3
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from charts import CHART, Helm, load_all
from whyserve.serving.launcher import free_port


@contextmanager
def running(command, log, stop=signal.SIGTERM, **options):
    with log.open("w") as stream, subprocess.Popen(command, stdout=stream, stderr=stream, **options) as process:
        try:
            yield process
        finally:
            process.send_signal(stop)


class ApiServer:
    def __init__(self, folder, helm):
        self.port, self.tokens = free_port(), {user: secrets.token_hex() for user in ("admin", "nobody")}
        authority = str(folder / "apiserver.crt")
        self._http = urllib3.HTTPSConnectionPool("127.0.0.1", self.port, ca_certs=authority, retries=False)
        self.kubeconfig = folder / "kubeconfig"
        cluster = {"server": f"https://127.0.0.1:{self.port}", "certificate-authority": authority}
        config = {
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": token}} for user, token in self.tokens.items()],
            "contexts": [{"name": user, "context": {"cluster": "local", "user": user}} for user in self.tokens],
            "current-context": "admin",
        }
        self.kubeconfig.write_text(yaml.safe_dump(config))
        self.helm = Helm(helm, self.kubeconfig)

    def ask(self, method, path, body=None):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.tokens['admin']}", "Content-Type": kind}
        response = self._http.request(method, path, body=body and json.dumps(body), headers=headers)
        if response.status >= 300:
            raise RuntimeError(response.data.decode())
        return response.json()

    def wait_for(self, path):
        for _ in range(600):
            with contextlib.suppress(RuntimeError, urllib3.exceptions.HTTPError):
                return self.ask("GET", path)
            time.sleep(0.1)
        return self.ask("GET", path)

    def namespace(self):
        """A new one, which takes only pods that meet the restricted standard."""
        metadata = {"generateName": "ml-", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
        return self.ask("POST", "/api/v1/namespaces", {"metadata": metadata})["metadata"]["name"]

    def install(self, namespace, values=None, *options):
        """Installs or upgrades the release `whyserve`, and gives its objects, hooks included."""
        where = f"--namespace={namespace}"
        self.helm.run("upgrade", "--install", "whyserve", CHART, where, "--no-hooks", *options, values=values)
        return load_all("\n".join(self.helm.run("get", what, "whyserve", where) for what in ("manifest", "hooks")))


@contextmanager
def running_api_server(program, folder, schema):
    """With the custom resource in the file `schema`."""
    server = ApiServer(folder, program("helm"))
    (folder / "tokens").write_text("{admin},admin,1,system:masters\n{nobody},nobody,2\n".format(**server.tokens))
    form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    (folder / "key").write_bytes(ec.generate_private_key(ec.SECP256R1()).private_bytes(*form))
    clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    etcd = {
        "data-dir": folder / "etcd",
        "listen-client-urls": clients,
        "advertise-client-urls": clients,
        "listen-peer-urls": peers,
        "initial-advertise-peer-urls": peers,
        "initial-cluster": f"default={peers}",
    }
    api = {
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",  # the others refuse a loopback address
        "secure-port": server.port,
        "cert-dir": folder,
        "etcd-servers": clients,
        "token-auth-file": folder / "tokens",
        "authorization-mode": "RBAC",
        "service-account-issuer": "https://127.0.0.1",
        "service-account-key-file": folder / "key",
        "service-account-signing-key-file": folder / "key",
        "service-cluster-ip-range": "10.0.0.0/24",
    }
    with ExitStack() as stack:
        for name, options in {"etcd": etcd, "kube-apiserver": api}.items():
            command = [program(name), *(f"--{option}={value}" for option, value in options.items())]
            stack.enter_context(running(command, folder / f"{name}.log", signal.SIGKILL))
        (definition,) = load_all(schema.read_text())
        server.wait_for("/api/v1/namespaces/default")
        server.ask("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
        server.wait_for("/apis/ray.io/v1/rayservices")
        yield server
