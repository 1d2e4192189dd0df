"""ResNet-50 through the gateway: latency, a replica's memory, and a table's calls beside slow images."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
from PIL import Image
from skimage import data
from sklearn.datasets import load_breast_cancer
from sklearn.neural_network import MLPClassifier

import whyserve
from loadtests.bench.measure import duration, heading, line, once, timed
from whyserve.serving.background import running_server


def peak_megabytes(process: psutil.Process) -> int:
    fields = dict(entry.split(":", 1) for entry in Path(f"/proc/{process.pid}/status").read_text().splitlines())
    return int(fields["VmHWM"].split()[0]) * 1024 // 10**6


def photo(number: int) -> bytes:
    """A three-megapixel JPEG that the gateway has not decoded yet."""
    Image.fromarray(data.chelsea()).resize((2048, 1536 + number)).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


def run(repo: Path) -> None:
    rows, labels = load_breast_cancer(return_X_y=True)
    whyserve.add_model(repo, "table", MLPClassifier((64, 64), max_iter=20, random_state=0).fit(rows, labels), rows)
    whyserve.add_model(repo, "resnet", "timm:timm/resnet50.a1_in1k")
    photos = list(map(photo, range(12)))
    with running_server(repo) as server, whyserve.connect(server.grpc) as client:
        children = psutil.Process(server.process.pid).children(recursive=True)
        replica = next(child for child in children if "ServeReplica:media-attribution" in " ".join(child.cmdline()))
        heading("ResNet-50 through the gateway", "call", "time", "the replica's peak so far")

        def report(title: str, seconds: float) -> None:
            line(title, duration(seconds), f"{peak_megabytes(replica):,} MB")

        def explain(**params: object) -> None:
            client.explain("resnet", photos[0], cache=False, **params)

        explain()
        report("gradcam of a new 3-megapixel JPEG", timed(lambda file: client.explain("resnet", file), photos[1:])[0])
        report("the same again, cached", timed(lambda file: client.explain("resnet", file), photos[1:])[0])
        for params in ({"steps": 50}, {"steps": 500}):
            report(
                f"integrated_gradients, {params['steps']} steps",
                once(lambda p=params: explain(method="integrated_gradients", **p))[0],
            )
        for params in ({"samples": 200}, {"samples": 2000}):
            report(f"lime, {params['samples']:,} samples", once(lambda p=params: explain(method="lime", **p))[0])
        methods = [method for method in client.model("resnet").methods if method not in ("lime", "shap")]
        with ThreadPoolExecutor(len(methods)) as threads:
            report(
                "the eight other methods at once",
                once(lambda: list(threads.map(lambda m: explain(method=m), methods)))[0],
            )

        heading("SHAP of a table's row on the same server", "beside it", "median", "99th percentile")
        stop = threading.Event()

        def tabular(title: str) -> None:
            times = [once(lambda row=row: client.explain("table", row, cache=False))[0] for row in rows[:500]]
            line(title, *map(duration, np.quantile(times, [0.5, 0.99])))

        def keep_busy() -> None:
            while not stop.is_set():
                explain(method="integrated_gradients", steps=16)

        tabular("nothing")
        with ThreadPoolExecutor(12) as threads:
            for _ in range(12):
                threads.submit(keep_busy)
            tabular("12 callers of integrated gradients on ResNet-50")
            stop.set()
