"""A run from its data to its report."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
from filelock import FileLock, Timeout

from whyserve.batch import cutting, on_ray
from whyserve.batch.folder import Folder, Plan, Question, writing
from whyserve.client.requests import explain_request
from whyserve.core import limits
from whyserve.core.card import ModelCard
from whyserve.core.errors import FailedPrecondition, InvalidArgument, quote
from whyserve.core.work import Work
from whyserve.gateway import plans
from whyserve.models.repository import Repository
from whyserve.serving.engine import engine_version
from whyserve.v1.attribution_pb2 import ExplainRequest

type Tell = Callable[..., None]
"""Takes the stage's `description`, the rows that it has `completed` or their `advance`, and their `total`."""
_EVALUATIONS = 50_000_000  # in a piece; about the most work that a kill loses
_REMOTE_EVALUATIONS = 1_000_000
_MEDIA_ROWS = 32
_DIFFERENCES = {
    "model": "another version of the model",
    "digest": "another model of that name",
    "engine": "another release of whyserve or of its libraries",
    "request": "another method, target or parameter",
    "data": "other data",
    "id_column": "another --id",
    "cohorts": "other cohorts",
}


@dataclass(frozen=True)
class Batch:
    repo: str
    model: str
    data: Path
    id_column: str | None
    cohorts: Sequence[str]
    options: Mapping[str, Any]
    """The keywords of `Client.explain`."""


@dataclass(frozen=True)
class Where:
    ray: bool
    address: str | None
    workers: int | None


@dataclass(frozen=True)
class Ran:
    folder: Folder
    card: ModelCard
    plan: plans.Plan
    resumed: int
    """The rows that were done before."""


def _resolved(card: ModelCard, options: Mapping[str, Any]) -> tuple[ExplainRequest, plans.Plan]:
    """A table's rows are compared in the report, so they get one target."""
    request = explain_request(card.ref, None, lambda: card, options)
    if card.modality == "facts" or request.method == "anchors":
        raise InvalidArgument("UNSUPPORTED_METHOD", "a batch writes attributions, and rules or proofs are none")
    tabular = card.modality == "table"
    target = (
        plans.common_target(card, request, "a batch of a multi-class model")
        if tabular
        else plans.fixed_target(card, request)
    )
    if target is not None:
        request.target_index = target
    return request, plans.make_plan(card, request, target)


def _piece_rows(card: ModelCard, plan: plans.Plan) -> int:
    task = plan.task
    if task.media:
        return max(1, min(_MEDIA_ROWS, limits.IMAGE_CELLS // max(2 * card.row_width, plan.layout.width)))
    direct = (
        task.method == "shap" and (card.exact_trees or card.family == "linear") and task.output == card.outputs[0].name
    )
    samples = task.params.get("samples") or task.params.get("steps") or len(card.features)
    each = samples * (max(card.background_rows, 1) if task.method in ("shap", "occlusion") else 1)
    budget = _REMOTE_EVALUATIONS if card.family == "remote" else _EVALUATIONS
    most = min(limits.ROWS // 2, limits.CELLS // max(2 * len(card.columns), plan.layout.width, len(card.labels)))
    return most if direct and task.params["engine"] == "tuned" else max(1, min(most, budget // each))


def _clear(folder: Folder) -> None:
    for waiting in folder.own.glob("*.inputs"):
        waiting.unlink()


@contextlib.contextmanager
def _claimed(folder: Folder, question: Question) -> Iterator[Plan]:
    """Nothing that is in the folder is ever replaced by another run's output."""
    if folder.root.exists() and not folder.own.is_dir() and (folder.root.is_file() or any(folder.root.iterdir())):
        raise FailedPrecondition("FOLDER_IN_USE", f"--out: {folder.root} holds other files; name a new folder", "--out")
    try:
        folder.own.mkdir(parents=True, exist_ok=True)
        folder.answers.mkdir(exist_ok=True)
        lock = FileLock(folder.own / "lock").acquire(blocking=False)
    except Timeout:
        raise FailedPrecondition("FOLDER_IN_USE", f"--out: another run is writing to {folder.root}", "--out") from None
    except OSError as error:
        raise FailedPrecondition("CANNOT_WRITE", f"cannot write to {folder.root}: {error.strerror}") from None
    with lock:
        plan = folder.plan()
        if plan and plan.question != question and folder.done():
            what = next(
                text for name, text in _DIFFERENCES.items() if getattr(plan.question, name) != getattr(question, name)
            )
            message = f"--out: {folder.root} holds a run with {what}; name a new folder, or delete that one"
            raise FailedPrecondition("FOLDER_IN_USE", message, "--out")
        for draft in folder.root.rglob(".*.draft"):
            draft.unlink()
        if not plan or plan.question != question:
            _clear(folder)
            folder.keep(plan := Plan(question=question))
        yield plan


def _cut(folder: Folder, plan: Plan, pieces: Iterator[pa.Table], tell: Tell) -> tuple[int, ...]:
    """Unless every piece is done or waits already."""
    done, sizes = folder.done(), list[int]()
    if plan.sizes and all(at in done or folder.of(at, "inputs").exists() for at in range(len(plan.sizes))):
        return plan.sizes
    for number, piece in enumerate(pieces):
        if number not in done:
            with writing(folder.of(number, "inputs")) as stream, pa.ipc.new_file(stream, piece.schema) as file:
                file.write(piece)
        sizes.append(len(piece))
        tell(description="reading", completed=sum(sizes))
    folder.keep(Plan(question=plan.question, sizes=tuple(sizes)))
    return tuple(sizes)


def _in_this_process(repo: str, folder: Folder, waiting: Sequence[int], done: Callable[[int], object]) -> None:
    from whyserve.batch.pieces import Explainer

    explainer = Explainer(repo, str(folder.root))
    with Work() as work:

        def step(number: int) -> None:
            explainer.explain(number, work)
            done(number)

        work.each(step, waiting)


def _on_cluster(cluster: on_ray.Cluster, waiting: Sequence[int], is_finished: Callable[[], bool]) -> None:
    cluster.start(waiting)
    while True:
        running = cluster.running  # asked first, since it stops by itself after the last piece
        if is_finished():
            return
        if not running:
            raise cluster.failure()
        time.sleep(0.1 + len(waiting) / 5_000)  # each look lists every part


@contextlib.contextmanager
def running(asked: Batch, out: Path, where: Where, tell: Tell) -> Iterator[Ran]:
    """Explains what `out` still lacks. The folder stays locked within the block."""
    repository, folder = Repository(asked.repo), Folder(out.absolute())
    card = repository.open(asked.model).card
    request, plan = _resolved(card, asked.options)
    if asked.id_column in cutting.OWN_COLUMNS:
        message = f"--id: the output has a column {quote(asked.id_column)} of its own; rename yours"
        raise InvalidArgument("INVALID_PARAMETER", message, "--id")
    files = [file for file in cutting.list_files(asked.data, card) if not file.absolute().is_relative_to(folder.root)]
    question = Question(
        model=card.ref,
        digest=card.digest,
        engine=engine_version(),
        request=request.SerializeToString(deterministic=True).hex(),
        data=cutting.fingerprint(asked.data, files),
        id_column=asked.id_column,
        cohorts=tuple(asked.cohorts),
    )
    pieces = cutting.Cutter(card, asked.id_column, asked.cohorts).pieces(asked.data, files, _piece_rows(card, plan))
    with _claimed(folder, question) as stored:
        before = folder.done()
        needs_ray = where.ray and not (stored.sizes and len(before) == len(stored.sizes))
        parts = repository.location, folder.root, where.address, where.workers, card.family == "torch"
        with on_ray.cluster(*parts) if needs_ray else contextlib.nullcontext() as cluster:  # it starts meanwhile
            sizes = _cut(folder, stored, pieces, tell)
            waiting = [at for at in range(len(sizes)) if at not in before]

            def is_finished() -> bool:
                done = folder.done()
                tell(description="explaining", completed=sum(sizes[at] for at in done), total=sum(sizes))
                return len(done) == len(sizes)

            if cluster:
                _on_cluster(cluster, waiting, is_finished)
            elif not is_finished():
                _in_this_process(repository.location, folder, waiting, lambda at: tell(advance=sizes[at]))
        _clear(folder)
        yield Ran(folder, card, plan, sum(sizes[at] for at in before))
