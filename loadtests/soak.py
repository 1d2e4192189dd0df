"""`python -m loadtests.soak [MINUTES]`: mixed load and jobs, while memory and open files are watched.

It fails on a wrong answer, a failed call, or growth from the second quarter of the run to the last.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import whyserve
from loadtests.bench.measure import heading, line
from loadtests.checked import Traffic
from loadtests.models import FOLDER, copy_repository, mixed_workloads
from loadtests.processes import Usage, usage
from loadtests.redis_server import running_redis
from whyserve.cli.loadtest import HEADERS, cells
from whyserve.client.load.generator import Load
from whyserve.serving.background import running_server

RATE = 30
_OPTIONS = "--max-replicas", "1", "--audit", "hashes"
_LOOK_SECONDS = 10
_LOOKS_PER_JOB = 3
_MEMORY_GROWTH, _MEGABYTES, _FILES = 0.02, 3, 3  # what counts as noise, for each kind of process


def _report(looks: list[Usage], minutes: list[float]) -> list[str]:
    """Prints and draws them, and gives the kinds of process that grew.

    Memory rises and falls by a tenth with each garbage collection, so the tops of those waves are compared.
    """
    heading(
        "The 90th percentile of the second and the last quarter",
        "process",
        "MB",
        "MB at the end",
        "files",
        "files at the end",
    )
    figure, grown = Figure(figsize=(9, 7), dpi=120, layout="constrained"), []
    panels = figure.subplots(2, sharex=True)
    for kind in sorted(looks[-1]):
        series = np.array([look[kind] for look in looks])
        _, early, _, late = (np.quantile(quarter, 0.9, axis=0) for quarter in np.array_split(series, 4))
        line(kind, f"{early[0]:,.1f}", f"{late[0]:,.1f}", f"{early[1]:.0f}", f"{late[1]:.0f}")
        if (late - early > (max(_MEGABYTES, _MEMORY_GROWTH * early[0]), _FILES)).any():
            grown.append(kind)
        for axes, values in zip(panels, series.T, strict=True):
            axes.plot(minutes, values, label=kind)
    panels[0].set(ylabel="memory (MB)")
    panels[1].set(ylabel="open files", xlabel="minutes")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right upper", frameon=False)
    figure.savefig(FOLDER / "soak.png")
    return grown


def main(minutes: float) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        running_redis() as (url, _),
        running_server(
            copy_repository(Path(folder), "loans-trees", "wide", "resnet"), "--redis", url, *_OPTIONS
        ) as server,
        whyserve.connect(server.grpc) as client,
    ):
        traffic = Traffic(server.grpc, workload=mixed_workloads(), hits=0.5, retries=True)
        # Exact SHAP ignores its seed, so new ones fill the caches and the answers can still be checked.
        traffic.vary_seeds("loans-trees shap")
        # The first job starts a process, and the queues that form meanwhile would count as the run's own.
        client.robustness("loans-trees", FOLDER / "applications.csv", ["shap"], ["emr1"]).result()
        looks, times, jobs = [], [], []
        with traffic.flowing(Load(RATE)) as run:
            while (now := run.generator.now() / 60) < minutes:
                if not len(looks) % _LOOKS_PER_JOB:
                    jobs.append(client.robustness("loans-trees", FOLDER / "applications.csv", ["shap"], ["emr1"]))
                looks.append(usage(server.process.pid))
                times.append(now)
                time.sleep(_LOOK_SECONDS)
        verdicts = {job.result(600).verdict for job in jobs}
    heading(f"{minutes:g} minutes at {RATE} calls a second, and {len(jobs)} jobs", *HEADERS[2:])
    line(*cells(run.point.total))
    problems = [f"{kind} grew" for kind in _report(looks, times)]
    problems += ["calls failed"] * bool(run.point.total.errors) + ["the jobs disagree"] * (len(verdicts) > 1)
    sys.exit("; ".join(problems) or None)


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 20)
