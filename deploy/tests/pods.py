"""A rendered pod's containers as processes on loopback. Only paths, hosts and ports are changed."""

import os
import pwd
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from api_server import running
from charts import ROOT
from servers import eventually
from whyserve.serving.launcher import free_port

# As in the pods, the servers do not run as root; PostgreSQL would refuse to.
_NOBODY = {"user": "nobody", "group": pwd.getpwnam("nobody").pw_gid} if os.geteuid() == 0 else {}


class Machine:
    def __init__(self, objects, program, stack, folder):
        self.objects, self.program, self.stack, self.folder = objects, program, stack, folder
        self.ports = {port: free_port() for port in (5432, 6379, 8080, 9000, 9443, 50051)}
        self.volumes = {}
        """Folders to use for the volumes of these names."""

    def container(self, pod, name=None):
        return Container(self, self.objects.pods[pod]["spec"], name)

    def wait_for(self, port):
        def listens():
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.ports[port])):
                return True

        eventually(listens)


@contextmanager
def machine_for(objects, program):
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        Path(folder).chmod(0o755)
        yield Machine(objects, program, stack, Path(folder))


class Container:
    def __init__(self, machine, pod, name):
        self._machine, self.root = machine, Path(tempfile.mkdtemp(dir=machine.folder))
        self.root.chmod(0o755)
        self._spec = next(
            one for one in pod["containers"] + pod.get("initContainers", []) if name in (None, one["name"])
        )
        mounts = [mount for mount in self._spec.get("volumeMounts", []) if "subPath" not in mount]
        self.paths = {one["mountPath"]: machine.volumes.get(one["name"], self.root / one["name"]) for one in mounts}
        volumes = {volume["name"]: volume for volume in pod.get("volumes", [])}
        for mount in mounts:
            if mount["name"] not in machine.volumes:
                self._fill(self.paths[mount["mountPath"]], volumes.get(mount["name"], {}))
        self.environment = {}
        for source in self._spec.get("envFrom", []):
            self.environment |= machine.objects.secret(source["secretRef"]["name"])
        for variable in self._spec.get("env", []):
            if source := variable.get("valueFrom", {}).get("secretKeyRef"):
                self.environment[variable["name"]] = machine.objects.secret(source["name"])[source["key"]]
            else:
                self.environment[variable["name"]] = self._expand(variable["value"])
        self.command = [self._expand(word) for word in self._spec.get("command", []) + self._spec.get("args", [])]

    def _fill(self, folder, volume):
        folder.mkdir()
        files = {}
        if secret := volume.get("secret"):
            fields = self._machine.objects.secret(secret["secretName"])
            files = {item["path"]: fields[item["key"]] for item in secret["items"]}
        elif source := volume.get("configMap"):
            fields = self._machine.objects.one("ConfigMap", source["name"])["data"]
            files = {name: self.localize(text) for name, text in fields.items()}
        elif _NOBODY:
            shutil.chown(folder, **_NOBODY)
        for name, text in files.items():
            (folder / name).write_text(text)
            mode = (secret or {}).get("defaultMode", 0o644)
            (folder / name).chmod(mode if _NOBODY else mode & 0o700)
            if _NOBODY:
                shutil.chown(folder / name, group=_NOBODY["group"])

    def localize(self, text):
        ports = self._machine.ports
        text = re.sub(rf"\b({'|'.join(map(str, ports))})\b", lambda found: str(ports[int(found[0])]), text)
        text = re.sub(r"[-\w]+\.[-\w]+\.svc\b|0\.0\.0\.0", "127.0.0.1", text)
        paths = "|".join(self.paths) or "(?!)"
        return re.sub(rf"(?<![\w/*])({paths})(?![-\w])", lambda found: str(self.paths[found[0]]), text)

    def _expand(self, text):
        return re.sub(
            r"\$\$|\$\((\w+)\)", lambda at: self.environment.get(at[1], at[0]) if at[1] else "$", self.localize(text)
        )

    def _options(self, unprivileged):
        folders = Path(sys.executable).parent, ROOT / ".tools/bin", os.environ["PATH"]
        outer = {"PATH": os.pathsep.join(map(str, folders)), "PYTHONPATH": os.environ.get("PYTHONPATH", "")}
        return {"env": outer | self.environment, "cwd": self.root, **(_NOBODY if unprivileged else {})}

    def run(self, *command, unprivileged=False, **options):
        """Its own command, or another, to the end."""
        options |= self._options(unprivileged)
        return subprocess.run(command or self.command, capture_output=True, text=True, **options)

    def start(self, *more, wrapper=()):
        server = self.command[0] not in ("sh", "whyserve")
        command = [*wrapper, self._machine.program(self.command[0]) if server else self.command[0], *self.command[1:]]
        process = running([*command, *more], self.root / "log", **self._options(server))
        return self._machine.stack.enter_context(process)


def start_postgresql(machine):
    """After what the image's entry point does on an empty volume."""
    container = machine.container("postgresql")
    user, password = (container.environment[f"POSTGRES_{name}"] for name in ("USER", "PASSWORD"))
    (file := container.root / "password").write_text(password)
    initdb = machine.program("initdb"), "--no-sync", "--encoding=UTF8", f"--username={user}", f"--pwfile={file}"
    container.run(*initdb, unprivileged=True, check=True)
    single = machine.program("postgres"), "--single", "postgres"
    container.run(*single, input=f"CREATE DATABASE {user}", unprivileged=True, check=True)
    container.start(f"-p{machine.ports[5432]}", "-h127.0.0.1", f"-k{container.paths['/var/run/postgresql']}")
    probe = machine.program("pg_isready"), "--host=127.0.0.1", f"--port={machine.ports[5432]}"
    eventually(lambda: container.run(*probe).returncode == 0)
