"""The pieces on Ray Data. As a program, this module is the launcher's child process."""

import json
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from whyserve.core.errors import Unavailable, WhyserveError
from whyserve.core.work import CORES, THREADS, Work
from whyserve.models.once import Once
from whyserve.serving import launcher

_VERDICT = "verdict"  # in the child's private home, as the list of pieces is
_TOKEN = "RAY_AUTH_TOKEN"


class _Actor:
    def __init__(self, repo: str, root: str, gpu_share: float) -> None:
        from whyserve.serving.guard import settle_in

        settle_in(gpu_share)
        self._places, self._once = (repo, root), Once()

    def __call__(self, batch: dict[str, Any]) -> dict[str, list[str]]:
        """An error of ours is a result, since Ray would wrap it."""
        from whyserve.batch.pieces import Explainer

        try:
            explainer = self._once.get(None, lambda: Explainer(*self._places))
            for number in batch["item"].tolist():
                explainer.explain(number, Work())
        except WhyserveError as error:
            return {"error": [json.dumps([error.number, error.reason, error.message])]}
        return {"error": [""]}


class Cluster:
    """It starts at once, and waits to be told the pieces."""

    def __init__(self, head: launcher.Head, verdict: Path) -> None:
        self._head, self._verdict = head, verdict

    def start(self, pieces: Sequence[int]) -> None:
        self._verdict.with_suffix(".new").write_text(json.dumps(list(pieces)))
        self._verdict.with_suffix(".new").replace(self._verdict.with_suffix(".pieces"))

    @property
    def running(self) -> bool:
        return self._head.running

    def failure(self) -> WhyserveError:
        if self._verdict.exists():
            return WhyserveError.of(*json.loads(self._verdict.read_text()))
        log = self._verdict.with_suffix(".log")
        said = log.read_text(errors="replace")[-2000:] if log.exists() else ""
        return Unavailable("RAY_STOPPED", f"Ray stopped; the same command goes on from here. It last said:\n{said}")


@contextmanager
def cluster(repo: str, root: Path, address: str | None, workers: int | None, gpus: bool) -> Iterator[Cluster]:
    """On this machine, or else the one at `address`."""
    plan = {"repo": repo, "root": str(root), "address": address}
    # A cluster that is joined has its own token, or none.
    joining = {_TOKEN: os.environ.get(_TOKEN, ""), "RAY_AUTH_MODE": "token" if _TOKEN in os.environ else "disabled"}
    arguments = [json.dumps(plan | {"workers": workers, "gpus": gpus})]
    with launcher.Head(__name__, arguments, joining if address else {}) as head:
        yield Cluster(head, head.home / _VERDICT)


def _run(repo: str, root: str, address: str | None, workers: int | None, gpus: bool) -> None:
    verdict = Path.home() / _VERDICT
    with verdict.with_suffix(".log").open("w") as log:  # Ray's remarks would break up the progress bar
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    launcher.join(address) if address else launcher.start_alone(CORES, None if gpus else 0)
    import ray.data

    context, resources = ray.data.DataContext.get_current(), ray.cluster_resources()
    context.enable_progress_bars = context.print_on_execution_start = False
    cards = int(resources.get("GPU", 0)) * gpus
    cores = min(
        THREADS, *(int(node["Resources"]["CPU"]) for node in ray.nodes() if node["Resources"].get("CPU", 0) >= 1)
    )
    while not (listing := verdict.with_suffix(".pieces")).exists():
        time.sleep(0.02)
    pieces = json.loads(listing.read_text())
    most = min(workers or cards or int(resources["CPU"]) // cores, len(pieces))
    # Several pieces at once, so that no core waits while one is read or written.
    threads = {"max_concurrent_calls_per_actor": cores, "enable_true_multi_threading": True}
    pool = ray.data.ActorPoolStrategy(min_size=1, max_size=most, initial_size=most, **threads)
    results = ray.data.from_items(pieces, override_num_blocks=min(len(pieces), 10_000)).map_batches(
        _Actor,
        fn_constructor_args=(repo, root, float(bool(cards))),
        batch_size=None,
        compute=pool,
        num_cpus=min(cores, resources["CPU"] / most),
        num_gpus=int(bool(cards)),
        runtime_env={"env_vars": {"WHYSERVE_THREADS": str(cores)}} if address else None,
    )
    for row in results.iter_batches(batch_size=None, prefetch_batches=0):
        if errors := [error for error in row["error"] if error]:
            verdict.write_text(errors[0])
            return


if __name__ == "__main__":
    from whyserve.batch.on_ray import _run as run  # by its name, so that workers can import the actor

    run(**json.loads(sys.argv[1]))
    os._exit(0)  # the parent ends all that was started
