"""Runs the store's jobs: the same for a Ray task and for a thread of the in-process client.

`attend` holds a job's lease from outside the work, so that work at the lowest priority never loses it.
"""

import contextlib
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from importlib import import_module
from typing import Any

from whyserve.core.errors import Cancelled, Unavailable, WhyserveError
from whyserve.core.work import Work
from whyserve.serving.engine import engine_version
from whyserve.store.concepts import Concepts
from whyserve.store.jobs import Claim, Jobs
from whyserve.store.rules import Rules

Start = Callable[[Claim], tuple[Future[Any], Callable[[], object]]]
"""Sets `perform` going somewhere. It gives its future, and a way to end it by force."""

_ENGINES = {
    **dict.fromkeys(("robustness", "replay"), "robustness.job"),
    **dict.fromkeys(("discover", "teach", "ablate", "cluster"), "concepts.job"),
    **dict.fromkeys(("rules", "program"), "surrogate.job"),
    **dict.fromkeys(("feedback", "knowledge", "audit"), "feedback.job"),
}
_KEEPERS: dict[str, tuple[Any, Any]] = {
    "discover": (Concepts, Concepts.keep_discovered),
    "teach": (Concepts, Concepts.keep_taught),
    "rules": (Rules, Rules.keep),
}
_BEAT_SECONDS = 0.5
_PROGRESS_SECONDS = 0.25
_GRACE_SECONDS = 10


def perform(models: Any, jobs: Jobs, claim: Claim, work: Work) -> None:
    """Records the result, or an error that another attempt would meet too. Any other error is raised."""
    latest, ended = (0.0, "starting"), threading.Event()

    def tell(progress: float, stage: str) -> None:
        nonlocal latest
        latest = progress, stage

    def watch() -> None:
        while not ended.wait(_PROGRESS_SECONDS):
            with contextlib.suppress(Unavailable):
                if not jobs.advance(claim, *latest):
                    work.cancel()

    threading.Thread(target=watch, daemon=True).start()
    try:
        engine = import_module(f"whyserve.{_ENGINES[claim.kind]}")
        result = engine.run(models, jobs.request(claim.id), engine_version(), work, tell)
        shelf, keeper = _KEEPERS.get(claim.kind, (None, None))
        keep = keeper and partial(keeper, shelf(jobs.store, result.model, result.digest, jobs.source(claim.id)), result)
        jobs.succeed(claim, result, keep)
    except Cancelled:
        return
    except WhyserveError as error:
        if error.reason == "STORE_UNAVAILABLE":
            raise
        jobs.fail(claim, error)
    finally:
        ended.set()


def attend(jobs: Jobs, start: Start, closing: threading.Event, job_id: str | None = None) -> bool:
    """Claims a job, and stays with it until it ends, breaks, or `closing` is set. False if there was none."""
    claim = jobs.claim(job_id)
    if claim is None:
        return False
    future, end = start(claim)
    held = True
    while held and not closing.is_set() and wait([future], _BEAT_SECONDS).not_done:
        with contextlib.suppress(Unavailable):  # the work goes on; if another takes over, its result is refused
            held = jobs.renew(claim)
    if not future.done():
        with contextlib.suppress(Unavailable):
            jobs.release(claim)  # the work stops when it sees that the job is no longer its own
        if wait([future], _GRACE_SECONDS).not_done:
            end()
    elif error := future.exception():
        jobs.release(claim, "".join(traceback.format_exception(error)))
    return True
