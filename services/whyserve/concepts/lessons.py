"""The pictures that a concept is taught from."""

from collections.abc import Collection, Iterator

import numpy as np

from whyserve.concepts.data import Data, Step, Study, run_passes
from whyserve.concepts.masks import read_mask
from whyserve.core import limits
from whyserve.core.concepts import FEWEST_MASKS, FEWEST_PICTURES, too_few
from whyserve.core.decoding import RowErrors
from whyserve.core.errors import InvalidArgument
from whyserve.models.reference import sample_rows
from whyserve.v1 import concepts_pb2 as pb

_STAND_INS = 100


class Lesson:
    """The examples, then the counterexamples. `shows` says which hold the concept, and `masks`, if any, where."""

    def __init__(self, study: Study, examples: Data, request: pb.TeachConceptRequest) -> None:
        assert study.card.image is not None
        self._study, self.size = study, study.card.image.shape[1:]
        self.examples = examples
        self._parts = [(examples, np.arange(examples.count))]
        if request.counterexamples.HasField("inputs"):
            others = Data(study, request.counterexamples, "counterexamples")
            self._parts.append((others, np.arange(others.count)))
        elif not request.masks:
            others = Data(study, pb.Examples())
            most = np.clip(limits.TEACHING_PIXELS // np.prod(self.size), FEWEST_PICTURES, _STAND_INS)
            self._parts.append((others, np.sort(sample_rows(others.count, int(most)))))
        self.count = sum(len(positions) for _, positions in self._parts)
        self.masks = self._read_masks(request) if request.masks else None
        given = np.arange(self.count) < examples.count
        self.shows: np.ndarray = given if self.masks is None else np.asarray(self.masks.any(axis=(1, 2)))
        self._require_enough()

    def _read_masks(self, request: pb.TeachConceptRequest) -> np.ndarray:
        assert self._study.card.image is not None
        masks, errors = np.zeros((self.count, *self.size), bool), RowErrors()
        for at, content in enumerate(request.masks):
            self._study.work.check()
            try:
                masks[at] = read_mask(content, self.examples.frames.get(at, self._study.card.image.whole), self.size)
            except InvalidArgument as error:
                about = "" if error.reason == "MALFORMED_INPUTS" else "in its mask, "
                errors[at] = InvalidArgument(error.reason, about + error.message)
        self.examples.refuse(errors)
        return masks

    def _require_enough(self) -> None:
        """A picture that comes twice is no second example."""
        rows = (self.examples.rows(np.array([at])) for at in np.flatnonzero(self.shows))
        distinct = len({hash(row.tobytes()) for row in rows})
        if self.masks is None:
            if distinct < FEWEST_PICTURES:
                raise too_few(distinct, FEWEST_PICTURES, "different pictures", "examples")
        elif distinct < FEWEST_MASKS:
            raise too_few(distinct, FEWEST_MASKS, "different pictures with a mask on what the model sees", "masks")
        elif (partial := int((~self.masks).any(axis=(1, 2)).sum())) < FEWEST_MASKS:
            raise too_few(partial, FEWEST_MASKS, "masks that leave something out, or counterexamples", "masks")

    def passes[T](self, step: Step[T], down_to: Collection[str], shift: tuple[int, int] = (0, 0)) -> Iterator[T]:
        """The pictures may be moved down and across by some pixels."""
        start = 0
        for data, positions in self._parts:
            for _, rows in data.batches(positions):
                moved = np.roll(rows.reshape(len(rows), -1, *self.size), shift, (2, 3)).reshape(rows.shape)
                yield from run_passes(self._study, moved, start + np.arange(len(rows)), step, down_to)
                start += len(rows)
