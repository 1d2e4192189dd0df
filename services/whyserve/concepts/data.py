"""A job's inputs, of which only a batch is in memory at a time."""

import copy
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from whyserve.attribution.gradients.signals import Signal, each_batch
from whyserve.attribution.gradients.tape import Tape
from whyserve.attribution.question import Question
from whyserve.core.concepts import layer_for
from whyserve.core.decoding import RowErrors, at_row
from whyserve.core.errors import InvalidArgument, WhyserveError
from whyserve.core.pictures import Frame, open_picture
from whyserve.core.task import Layout, Task
from whyserve.core.work import Tell, Work, spans
from whyserve.models.inputs import decode
from whyserve.models.model import Model, TableModel
from whyserve.models.networks.survey import bottlenecks
from whyserve.models.reference import REFERENCE, StoredImages
from whyserve.v1 import concepts_pb2 as pb

type Step[T] = Callable[[Signal, Tape, np.ndarray], T]
"""It gets some inputs' forward pass, for their predicted classes, and their positions."""
_BATCH_CELLS, _BATCH_ROWS = 2**23, 512
_NAMED_FAULTS = 3


class Study(ExitStack):
    """What the steps of one job share."""

    def __init__(self, model: Model, work: Work, tell: Tell) -> None:
        super().__init__()
        self.model, self.card, self.work, self._tell = model, model.card, work, tell
        self._stage = "", 0.0, 0.0

    def stages(self) -> list[str]:
        """The default layer, then back through those that the whole signal passes."""
        graph, last = self.model.network()[0].graph, layer_for(self.card, "")
        narrow = bottlenecks(graph)
        names = {node: name for name, node in graph.layers.items() if node in narrow}.values()  # the shortest of each
        order = list(graph.layers)
        return [last, *(name for name in reversed(names) if order.index(name) < order.index(last))]

    def begin(self, stage: str, until: float) -> None:
        """A stage that takes the progress up to `until`."""
        self._stage = stage, self._stage[2], max(until, self._stage[2])
        self.reach(0)

    def reach(self, share: float) -> None:
        stage, start, end = self._stage
        self.work.check()
        self._tell(start + share * (end - start), stage)


class _Spool:
    """Decoded pictures, in a file that has no name and so ends with the job, however that ends."""

    def __init__(self, study: Study, files: Sequence[bytes]) -> None:
        image = study.card.image
        assert image is not None
        self._file, self._shape = study.enter_context(tempfile.TemporaryFile()), (len(files), *image.shape)  # noqa: SIM115
        self.errors: RowErrors = {}
        self.frames: dict[int, Frame] = {}
        crops: dict[int, np.ndarray] = {}

        def read(at: int) -> None:
            try:
                crops[at], self.frames[at] = image.crop(open_picture(files[at]))
            except InvalidArgument as error:
                self.errors[at] = error.with_traceback(None)

        for part in spans(len(files), _BATCH_CELLS // study.card.row_width):
            study.work.each(read, range(part.start, part.stop))
            self._file.writelines(crops.pop(at).tobytes() for at in sorted(crops))
            study.reach(part.stop / len(files))
        self._file.flush()

    def __getitem__(self, positions: np.ndarray) -> np.ndarray:
        return np.asarray(np.memmap(self._file, np.uint8, "r", shape=self._shape)[positions])


class Data:
    """The given examples, or else the version's reference data."""

    def __init__(self, study: Study, examples: pb.Examples, field: str = "inputs") -> None:
        self._study, self._field, self.names = study, field, list(examples.names)
        model, files = study.model, examples.inputs.images.files
        self.truths = np.zeros(0)
        self.frames: dict[int, Frame] = {}
        """Those of inputs that came as files."""
        self._stored: Any
        if files:
            self._stored, self.count = _Spool(study, files), len(files)
            self.frames = self._stored.frames
            self.refuse(self._stored.errors)
        elif examples.HasField("inputs"):
            decoded = decode(model.version, examples.inputs, 0, study.work, field)
            self._stored, self.count = decoded.rows, len(decoded.rows)
            self.refuse(decoded.errors)
        elif isinstance(model, TableModel):
            self._stored, self.count = model.reference.rows, study.card.reference_rows
        else:
            self._stored, self.count = StoredImages(model.version.path(REFERENCE)), study.card.reference_rows
            self.truths = self._stored.truths()
        self._positions = np.arange(self.count)

    def only(self, positions: np.ndarray) -> Data:
        """Those inputs, without their true labels."""
        some = copy.copy(self)
        some._positions, some.count, some.truths = positions, len(positions), np.zeros(0)
        some.names = [self.names[at] for at in positions] if self.names else []
        return some

    def name(self, at: int) -> str:
        return self.names[at] if self.names else ""

    def refuse(self, errors: RowErrors) -> None:
        """Names the first few inputs at fault."""

        def named(at: int, error: WhyserveError) -> str:
            return f"{self.names[at]}: {error.message}" if self.names else at_row(at, error, self._field).message

        if errors:
            faults = [named(at, errors[at]) for at in sorted(errors)[:_NAMED_FAULTS]]
            more = [f"and {len(errors) - len(faults):,} more"] * (len(errors) > len(faults))
            raise InvalidArgument(errors[min(errors)].reason, "; ".join(faults + more), self._field)

    def rows(self, positions: np.ndarray) -> np.ndarray:
        """As the model takes them."""
        stored, image = self._stored[self._positions[positions]], self._study.card.image
        return (image.normalize(stored) if image and stored.dtype == np.uint8 else stored).reshape(len(positions), -1)

    def picture(self, at: int) -> np.ndarray:
        """Rows by columns by RGB, from 0 to 1."""
        image = self._study.card.image
        assert image is not None
        return image.colours(self.rows(np.array([at])).reshape(image.shape))

    def batches(self, positions: np.ndarray | None = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Positions and their rows. The study's stage advances with them."""
        positions = np.arange(self.count) if positions is None else positions
        for part in spans(len(positions), min(_BATCH_ROWS, _BATCH_CELLS // self._study.card.row_width)):
            yield positions[part], self.rows(positions[part])
            self._study.reach(part.stop / len(positions))

    def passes[T](self, step: Step[T], down_to: Collection[str], positions: np.ndarray | None = None) -> Iterator[T]:
        for at, rows in self.batches(positions):
            yield from run_passes(self._study, rows, at, step, down_to)


def run_passes[T](study: Study, rows: np.ndarray, at: np.ndarray, step: Step[T], down_to: Collection[str]) -> list[T]:
    """`at` tells the step which input each row is."""
    card = study.card
    task = Task(service="concepts", model=card.ref, digest=card.digest, media=True, output=card.outputs[0].name)
    question = Question(study.model, task, rows, False, Layout(0, 0))

    def run(signal: Signal, _: slice) -> T:
        tape = Tape(signal, down_to)
        if not tape.native.isfinite().all():
            raise InvalidArgument("NON_FINITE_OUTPUT", "the model gives NaN or infinity on an input; check its values")
        return step(signal, tape, at[signal.at])

    return list(each_batch(study.model, question, run, study.work, memory=1 if down_to else 4))
