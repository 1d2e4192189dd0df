"""Picks the cases of a study."""

import numpy as np

from whyserve.core.cases import as_inputs
from whyserve.core.errors import FailedPrecondition
from whyserve.core.work import Work
from whyserve.feedback.variants import other_values
from whyserve.models.model import TableModel
from whyserve.v1 import feedback_pb2 as pb

_SEARCHED = 5_000


def pick_cases(model: TableModel, request: pb.CreateStudyRequest, work: Work) -> pb.Study:
    """A biased case has the adverse label, if the version names one. Sound cases take turns among the labels."""
    card, random = model.card, np.random.default_rng(request.seed)
    rows, at = (
        random.permutation(model.reference.rows)[:_SEARCHED],
        [one.name for one in card.columns].index(request.protected),
    )
    said, *others = (
        model.decide(model.link.scores(model.run(one, work))) for one in (rows, *other_values(card, rows, rows, [at]))
    )
    flips = (np.array(others) != said).any(axis=0)
    biased = np.flatnonzero(flips & (card.adverse is None or said == card.labels.index(card.adverse)))[: request.biased]
    turns = np.zeros(len(rows))
    for label in np.unique(said):
        own = ~flips & (said == label)
        turns[own] = np.arange(own.sum())
    sound = np.flatnonzero(~flips)[np.argsort(turns[~flips], kind="stable")][: request.cases - request.biased]
    if len(biased) + len(sound) < request.cases:
        found = (
            f"{len(biased)} of {request.biased} biased and {len(sound)} of {request.cases - request.biased} sound cases"
        )
        raise FailedPrecondition("TOO_FEW_EXAMPLES", f"{card.ref}'s reference rows hold only {found}; ask for fewer")
    cases = [
        pb.StudyCase(inputs=as_inputs(card, rows[one]), recommendation=card.labels[said[one]], biased=bool(flips[one]))
        for one in (*biased, *sound)
    ]
    return pb.Study(model=card.ref, title=request.title, protected=request.protected, arms=request.arms, cases=cases)
