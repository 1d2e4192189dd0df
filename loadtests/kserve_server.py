"""A real KServe model server on loopback, for tests and benchmarks."""

import socket
import subprocess
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import joblib

from whyserve.serving.launcher import free_port

_ROOT = Path(__file__).parents[1]
PEERS = _ROOT / ".peers/bin/python"


class KServe:
    """tests/peers/kserve_models.py says what a model's settings are."""

    def __init__(self, folder: Path, models: dict[str, dict[str, Any]], port: int | None = None) -> None:
        self.folder, self.port = folder, port or free_port()
        for name, settings in models.items():
            self.put(name, settings)

    def put(self, name: str, settings: dict[str, Any]) -> None:
        joblib.dump(settings, self.folder / f"{name}.joblib")

    def url(self, name: str, protocol: str = "v2") -> str:
        return f"http://127.0.0.1:{self.port}/{protocol}/models/{name}"

    def batches(self) -> dict[str, list[int]]:
        """The rows of each request, by model, since this was last asked."""
        found, file = defaultdict(list), self.folder / "calls"
        for name, rows in map(str.split, file.read_text().splitlines() if file.exists() else ()):
            found[name].append(int(rows))
        file.unlink(missing_ok=True)
        return found

    def __enter__(self) -> KServe:
        command = [PEERS, _ROOT / "tests/peers/kserve_models.py", self.folder, str(self.port)]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        while self.process.poll() is None:
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", self.port)):
                    return self
            time.sleep(0.05)
        raise RuntimeError((self.folder / "log").read_text())

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
