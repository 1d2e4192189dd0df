"""The calls that sum explanations up over their inputs."""

import numpy as np

from whyserve.core import limits
from whyserve.core.card import ModelCard
from whyserve.core.decoding import report
from whyserve.core.errors import InvalidArgument
from whyserve.core.methods import require_supported
from whyserve.core.task import Slot
from whyserve.core.tensors import pack
from whyserve.core.work import Work
from whyserve.gateway.calls import ExplainCall, unverified
from whyserve.gateway.plans import Plan, common_target, find_target, make_plan
from whyserve.models.inputs import Decoded
from whyserve.models.reference import REFERENCE, Reference, sample_rows
from whyserve.models.repository import Repository, Version
from whyserve.v1 import attribution_pb2
from whyserve.v1.attribution_pb2 import ExplainRequest


def ranks_of(card: ModelCard, rows: np.ndarray) -> np.ndarray:
    """Where each row stands within each feature, from 0 to 1. NaN where there is no order."""
    ranks = np.full((len(rows), len(card.features)), np.nan)
    for at, feature in enumerate(card.features):
        column = card.columns[feature.columns[0]]
        if len(feature.columns) == 1 and (column.kind == "boolean" or not column.categorical):
            cells = rows[:, feature.columns[0]]
            known = np.sort(cells[~np.isnan(cells)])
            middle = (known.searchsorted(cells, "left") + known.searchsorted(cells, "right")) / (2 * len(known) or 1)
            ranks[:, at] = np.where(np.isnan(cells), np.nan, middle)
    return ranks


class SummaryCall(ExplainCall):
    def __init__(self, repository: Repository, request: attribution_pb2.SummarizeRequest, work: Work) -> None:
        super().__init__(repository, unverified(request.request), work)

    def _make_plan(self, card: ModelCard, request: ExplainRequest) -> Plan:
        if card.modality != "table":
            message = f"model: a summary ranks the columns of a table, and {card.ref} takes {card.modality}s"
            raise InvalidArgument("UNSUPPORTED_METHOD", message, "model")
        return make_plan(card, request, common_target(card, request, "a summary of a multi-class model"))

    def _read(self, version: Version, request: ExplainRequest, work: Work) -> Decoded:
        if request.HasField("inputs") or not version.card.reference_rows:
            return super()._read(version, request, work)
        rows = Reference.load(version.read(REFERENCE)).rows
        return Decoded(rows[sample_rows(len(rows), limits.SUMMARY_ROWS)], {})

    def summarize(self, records: np.ndarray, engine: str) -> attribution_pb2.SummarizeResponse:
        records, errors = self.settled(records)
        values, rows = (np.delete(part, list(errors), axis=0) for part in (records[:, self._values], self.inputs))
        opening = self._opening(engine)
        response = attribution_pb2.SummarizeResponse(
            provenance=opening.provenance,
            target=self.card.labels[self.task.target or 0],
            feature_names=opening.feature_names,
            importance=(np.abs(values).sum(axis=0) / (len(values) or np.nan)).tolist(),
            errors=report(errors),
        )
        pack(values, response.values)
        pack(ranks_of(self.card, rows), response.ranks)
        return response


class RankingCall(ExplainCall):
    def __init__(self, repository: Repository, request: attribution_pb2.RankLayersRequest, work: Work) -> None:
        super().__init__(repository, unverified(request.request), work)

    def _make_plan(self, card: ModelCard, request: ExplainRequest) -> Plan:
        require_supported(card, "gradcam")
        images = request.inputs.images
        several = len(images.files) + sum(images.preprocessed.shape[:1]) > 1
        target = (
            common_target(card, request, "a ranking over several images") if several else find_target(card, request)
        )
        return make_plan(card, request, target, ranking=True)

    def summarize(self, records: np.ndarray, engine: str) -> attribution_pb2.RankLayersResponse:
        records, errors = self.settled(records)
        records = np.delete(records, list(errors), axis=0)
        response = attribution_pb2.RankLayersResponse(
            provenance=self._opening(engine).provenance, errors=report(errors)
        )
        if len(records):
            importance = records[:, self._values].mean(axis=0)
            order = [at for at in np.argsort(-importance, kind="stable") if importance[at] >= 0]  # the rest are aliases
            response.target = self.card.labels[int(records[0, Slot.TARGET])]
            response.layers.extend(self.card.layers[at].name for at in order)
            response.importance.extend(importance[order].tolist())
        return response
