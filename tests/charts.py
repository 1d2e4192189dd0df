"""The Helm chart, and what it renders."""

import base64
import json
import os
import subprocess
import tempfile
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[1]
CHART = ROOT / "charts/whyserve"
EXAMPLES = {file.stem: yaml.safe_load(file.read_text()) for file in (CHART / "examples").glob("*.yaml")}


def load_all(text):
    return Objects(filter(None, yaml.load_all(text, yaml.CSafeLoader)))


class Objects(list):
    def of(self, kind):
        return [found for found in self if found["kind"] == kind]

    def one(self, kind, suffix=""):
        (found,) = (found for found in self.of(kind) if found["metadata"]["name"].endswith(suffix))
        return found

    def secret(self, suffix):
        return {key: base64.b64decode(value).decode() for key, value in self.one("Secret", suffix)["data"].items()}

    @property
    def serve_config(self):
        return yaml.safe_load(self.one("RayService")["spec"]["serveConfigV2"])

    @property
    def pods(self):
        """Every pod's template by its component, and Ray's by their group."""
        cluster = self.one("RayService")["spec"]["rayClusterConfig"]
        templates = [found["spec"]["template"] for found in self if "template" in found.get("spec", {})]
        return {
            **{pod["metadata"]["labels"]["app.kubernetes.io/component"]: pod for pod in (*templates, *self.of("Pod"))},
            **{group["groupName"]: group["template"] for group in cluster["workerGroupSpecs"]},
            "head": cluster["headGroupSpec"]["template"],
        }


class Helm:
    """It knows no cluster but that of `kubeconfig`."""

    def __init__(self, program, kubeconfig=os.devnull):
        self._program, self._home = program, tempfile.TemporaryDirectory()  # else its caches go to the working folder
        self._environment = {"KUBECONFIG": str(kubeconfig), "PATH": os.environ["PATH"], "HOME": self._home.name}

    def start(self, *arguments, values=None):
        given = [f"--set-json={json.dumps(values)}"] if values else []
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([self._program, *map(str, arguments), *given], env=self._environment, **pipes)

    @staticmethod
    def finish(process):
        output, messages = process.communicate()
        if process.returncode:
            raise RuntimeError(messages + output)
        return output

    def run(self, *arguments, values=None):
        return self.finish(self.start(*arguments, values=values))

    def render(self, values=None, namespace="ml"):
        return load_all(self.run("template", "whyserve", CHART, f"--namespace={namespace}", values=values))
