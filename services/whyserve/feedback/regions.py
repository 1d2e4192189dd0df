"""Where, in each reference picture, the concepts and boxes of feedback are."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from whyserve.attribution.gradients.signals import Signal
from whyserve.attribution.gradients.tape import Tape
from whyserve.concepts.data import Study, run_passes
from whyserve.concepts.detectors import regions_of, scores_of
from whyserve.feedback.lessons import Lessons
from whyserve.models.loaded import LoadedModels
from whyserve.v1 import concepts_pb2
from whyserve.v1 import feedback_pb2 as pb

_MARGIN = 0.04  # of a picture's side; a detector's region is seldom the whole thing


def masks_of(study: Study, concepts: Sequence[concepts_pb2.Concept], rows: np.ndarray) -> np.ndarray:
    """Pictures by rows by columns. `study` is that of the version whose concepts they are."""
    assert study.card.image is not None
    size = study.card.image.shape[1:]

    def step(signal: Signal, tape: Tape, at: np.ndarray) -> np.ndarray:
        maps = [(scores_of(one.detector, tape.values[tape.layers[one.layer]], size)[1], one) for one in concepts]
        return np.any([regions_of(scores, one.detector.peak) for scores, one in maps], axis=0)

    found = np.concatenate(run_passes(study, rows, np.arange(len(rows)), step, {one.layer for one in concepts}))
    return ndimage.maximum_filter(found, [1, *(2 * round(_MARGIN * side) + 1 for side in size)])


def ignored_masks(models: LoadedModels, lessons: Lessons, feedback: pb.Feedback, positions: np.ndarray) -> np.ndarray:
    image = lessons.card.image
    assert image is not None
    if feedback.region:
        left, top, right, bottom = np.multiply(feedback.region, [image.width, image.height] * 2)
        box = np.zeros(image.shape[1:], bool)
        box[int(top) : int(np.ceil(bottom)), int(left) : int(np.ceil(right))] = True
        return np.broadcast_to(box, (len(positions), *box.shape))
    card = models.repository.open(feedback.model).card
    own = Lessons(
        Study(models.get(card.ref, card.digest, True), lessons.study.work, lambda *_: None), feedback.concepts
    )
    concepts = [one for term in own.terms() for one in term.concepts]
    return np.concatenate([masks_of(own.study, concepts, rows) for _, rows in lessons.data.batches(positions)])
