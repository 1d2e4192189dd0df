"""`whyserve batch` on Census-style rows, from its start to its report, beside the engine alone."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow.parquet

from loadtests.bench import cases
from loadtests.bench.measure import duration, heading, line, once, ratio
from loadtests.processes import usage
from whyserve.attribution.tree_shap import TreeShap
from whyserve.client.requests import predict_request
from whyserve.core.work import Work
from whyserve.models.model import TableModel
from whyserve.models.repository import Repository

ROWS = 1_000_000
_AT_ONCE = 50_000


def people(count: int) -> pd.DataFrame:
    """Real rows drawn again, with other ages and weights so that hardly two are alike."""
    frame, random = cases.census()[0], np.random.default_rng(count)
    drawn = frame.sample(count, replace=True, random_state=0, ignore_index=True)
    drawn = drawn.assign(
        age=drawn.age + random.integers(-1, 3, count), fnlwgt=drawn.fnlwgt + random.integers(999, size=count)
    )
    return drawn.assign(person=np.char.add("p", np.arange(count).astype(str)))


def engine(repo: Path, name: str, frame: pd.DataFrame) -> tuple[float, np.ndarray]:
    """The seconds of the tree engine alone, on rows that are decoded and in memory; and its values."""
    model, parts = TableModel(Repository(repo).open(name)), range(0, len(frame), _AT_ONCE)
    requests = (predict_request(name, frame[at : at + _AT_ONCE], lambda: model.card) for at in parts)
    decoded = [model.card.decoder.decode(request.inputs.table)[0] for request in requests]
    (trees := TreeShap.of(model, 0, False)).values(decoded[0], Work())
    seconds, values = once(lambda: [trees.values(rows, Work()) for rows in decoded])
    return seconds, np.vstack(values)


def watched(command: list[str], out: Path, kill_after: int | None = None) -> tuple[float, float]:
    """Its seconds, and the peak megabytes of all its processes."""
    started, peak = time.perf_counter(), 0.0
    with subprocess.Popen([*command, "--out", str(out)], stdout=subprocess.DEVNULL) as process:
        while True:
            try:
                peak = max(peak, sum(usage(process.pid).values())[0])
                assert process.wait(0.5) == 0
                break
            except subprocess.TimeoutExpired, psutil.NoSuchProcess, TypeError:
                if kill_after and len(list(out.glob("explanations/*.parquet"))) >= kill_after:
                    process.kill()
                    break
    return time.perf_counter() - started, peak


def run(repo: Path) -> None:
    if not cases.has_census():
        return
    name = cases.census_pipeline(trees=True).add(repo)
    heading(
        "Batches of Census-style rows, XGBoost 300 × 6",
        "run",
        "time",
        "peak memory",
        "of the engine's rate",
    )
    for count, kind, options in (
        (ROWS, "csv", ()),
        (ROWS, "parquet", ()),
        (ROWS, "csv", ("--no-ray",)),
        (ROWS, "parquet", ("--no-ray",)),
        (3 * ROWS, "parquet", ()),
    ):
        frame, file = people(count), repo / f"{count}.{kind}"
        getattr(frame, f"to_{kind}")(file, index=False)
        command = [sys.executable, "-m", "whyserve", "batch", name, str(file), "--id", "person", "--repo", str(repo)]
        alone, expected = engine(repo, name, frame)
        seconds, peak = watched([*command, *options], repo / f".{count}{kind}{len(options)}")
        title = f"{count:,} rows, {kind} {' '.join(options)} (engine {duration(alone)})"
        line(title, duration(seconds), f"{peak:,.0f} MB", ratio(alone / seconds, 0.7))
        if (count, kind, options) == (ROWS, "csv", ()):
            watched(command, out := repo / ".killed", kill_after=10)
            kept = pyarrow.parquet.read_table(out / "explanations", columns=["row"]).num_rows
            seconds, peak = watched(command, out)
            answers = pd.read_parquet(out / "explanations")
            assert kept < count and answers.person.tolist() == frame.person.tolist()
            np.testing.assert_array_equal(answers.filter(like="attribution.").to_numpy(), expected)
            line(f"the same after a kill at {kept:,} rows: each row once", duration(seconds), f"{peak:,.0f} MB", "")
