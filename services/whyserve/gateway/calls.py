"""The public calls, from request to response, with the computing left to whoever holds them.

The gateway and the in-process client both answer through these classes.
"""

import hashlib
import threading
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from cachetools import LRUCache
from google.protobuf import json_format

from whyserve.core import limits
from whyserve.core.card import ModelCard, find_label
from whyserve.core.decoding import RowErrors
from whyserve.core.errors import InvalidArgument, choices, quote
from whyserve.core.methods import choose
from whyserve.core.task import ALGORITHMS, HEAD, Slot, Task
from whyserve.core.tensors import pack
from whyserve.core.wording import Account
from whyserve.models.reference import REFERENCE, Reference, sample_rows
from whyserve.models.repository import Repository, Version
from whyserve.v1 import attribution_pb2, common_pb2, inference_pb2

ExplainRequest = attribution_pb2.ExplainRequest
_NOT_FINITE = InvalidArgument(
    "NON_FINITE_OUTPUT", "the model fails, or gives NaN or infinity, on or near this input; check its values"
)


class Call:
    """A checked request. Its `task` is to be run on its `rows`, which are the inputs that did not fail."""

    def __init__(self, card: ModelCard, task: Task, inputs: np.ndarray, errors: RowErrors, width: int) -> None:
        self.card, self.task, self.width = card, task, width
        self.inputs, self.errors = inputs, errors
        self._good = np.delete(np.arange(len(inputs)), list(errors)) if errors else None
        self.rows = inputs if self._good is None else inputs[self._good]

    @property
    def large(self) -> bool:
        """Whether hashing or answering it would hold up an event loop."""
        return len(self.inputs) > 100 or self.inputs.size > 10_000

    @property
    def no_records(self) -> np.ndarray:
        """The records when every input has failed."""
        return np.zeros((0, self.width))

    def _spread(self, per_row: np.ndarray, filler: float) -> np.ndarray:
        """One entry an input, from one entry a computed row."""
        if self._good is None:
            return per_row
        spread = np.full((len(self.inputs), *per_row.shape[1:]), filler, per_row.dtype)
        spread[self._good] = per_row
        return spread

    def _settle(self, records: np.ndarray, must_be_finite: Sequence[slice]) -> tuple[np.ndarray, RowErrors]:
        """One record an input, all NaN where the input failed; and those inputs' errors."""
        records, errors = self._spread(records, np.nan), self.errors
        for part in must_be_finite:
            if not (finite := np.isfinite(records[:, part])).all():
                failed = ~finite.all(axis=1)
                records = np.where(failed[:, None], np.nan, records)
                errors = dict.fromkeys(np.flatnonzero(failed).tolist(), _NOT_FINITE) | errors
        return records, errors


def _report(errors: RowErrors) -> list[common_pb2.InputError]:
    return [
        common_pb2.InputError(index=at, code=error.number, reason=error.reason, message=error.message)
        for at, error in sorted(errors.items())
    ]


class PredictCall(Call):
    def __init__(self, repository: Repository, request: inference_pb2.PredictRequest) -> None:
        card = repository.open(request.model).card
        task = Task(service="inference", model=card.ref, digest=card.digest)
        super().__init__(card, task, *card.decoder.decode(request.inputs.table), 1 + len(card.labels))

    def respond(self, records: np.ndarray) -> inference_pb2.PredictResponse:
        card = self.card
        records, errors = self._settle(records, [slice(None)])
        response = inference_pb2.PredictResponse(
            model=card.ref,
            digest=card.digest,
            classes=card.labels,
            scale=card.score_scale,
            errors=_report(errors),
        )
        pack(records[:, 1:], response.scores)
        if card.task != "regression":
            response.label_indices.extend(np.fmax(records[:, 0], -1).astype(int).tolist())
        return response


@dataclass(frozen=True)
class _Plan:
    """What requests that differ only in their inputs have in common."""

    task: Task
    opening: attribution_pb2.ExplainResponse


_plans: LRUCache[tuple[object, ...], _Plan] = LRUCache(1024)
_plans_lock = threading.Lock()


def _plan(card: ModelCard, request: ExplainRequest, target: int | None) -> _Plan:
    params = request.params.SerializeToString(deterministic=True)
    limits.require_at_most(len(params), 4096, "bytes", "send only the method's parameters", "params")
    key = card.ref, card.digest, request.method, params, target, request.output, request.seed
    with _plans_lock:
        if plan := _plans.get(key):
            return plan
    scales = {output.name: output.scale for output in card.outputs}
    output = request.output or card.outputs[0].name
    if output not in scales:
        message = f"output: {card.ref} ({card.source}) has no output {quote(output)}; {choices(output, list(scales))}"
        raise InvalidArgument("UNKNOWN_OUTPUT", message, "output")
    try:
        given = json_format.MessageToDict(request.params)
    except (ValueError, json_format.Error) as error:
        raise InvalidArgument("INVALID_PARAMETER", f"params: {error}", "params") from None
    method, resolved = choose(card, request.method, given, output)
    shared: dict[str, Any] = {
        "model": card.ref,
        "digest": card.digest,
        "method": method.name,
        "output": output,
        "seed": request.seed,
    }
    task = Task(service="attribution", params=resolved.model_dump(), target=target, **shared)
    provenance = attribution_pb2.Provenance(params=task.params, scale=scales[output], **shared)
    opening = attribution_pb2.ExplainResponse(provenance=provenance, feature_names=[f.name for f in card.features])
    with _plans_lock:
        plan = _plans[key] = _Plan(task, opening)
    return plan


def _find_target(card: ModelCard, request: ExplainRequest) -> int | None:
    match request.WhichOneof("explained"):
        case "target":
            return find_label(card.labels, request.target, "target")
        case "target_index" if 0 <= request.target_index < len(card.labels):
            return request.target_index
        case "target_index":
            message = f"target_index: choose from 0 to {len(card.labels) - 1}; got {request.target_index}"
            raise InvalidArgument("UNKNOWN_TARGET", message, "target_index")
    return None


class ExplainCall(Call):
    def __init__(self, repository: Repository, request: ExplainRequest) -> None:
        version = repository.open(request.model)
        card = version.card
        self._request, self._plan = request, _plan(card, request, self._target(card, request))
        self.use_cache = not request.skip_cache
        self._values = slice(HEAD, HEAD + len(card.features))
        super().__init__(card, self._plan.task, *self._read(version, request), HEAD + 2 * len(card.features))

    def _target(self, card: ModelCard, request: ExplainRequest) -> int | None:
        return _find_target(card, request)

    def _read(self, version: Version, request: ExplainRequest) -> tuple[np.ndarray, RowErrors]:
        return version.card.decoder.decode(request.inputs.table)

    def keys(self, engine: str) -> list[bytes]:
        """A cache key for each row: a hash of the engine, the task and the row."""
        common = hashlib.sha256(engine.encode() + self.task.wire).digest()
        data, size = self.rows.tobytes(), self.rows.shape[1] * 8
        return [
            b"whyserve:" + hashlib.sha256(common + data[at : at + size]).digest() for at in range(0, len(data), size)
        ]

    def _opening(self, engine: str) -> attribution_pb2.ExplainResponse:
        response = attribution_pb2.ExplainResponse()
        response.CopyFrom(self._plan.opening)
        response.provenance.engine_version = engine
        return response

    def _settled(self, records: np.ndarray) -> tuple[np.ndarray, RowErrors]:
        return self._settle(records, [slice(Slot.BASE + 1), self._values])

    def respond(self, records: np.ndarray, cached: list[bool], engine: str) -> attribution_pb2.ExplainResponse:
        records, errors = self._settled(records)
        response = self._opening(engine)
        pack(records[:, self._values], response.values)
        pack(records[:, self._values.stop :], response.std_errors)
        heads = records[:, :HEAD].T.tolist()
        response.base_values.extend(heads[Slot.BASE])
        response.outputs.extend(heads[Slot.OUTPUT])
        response.scores.extend(heads[Slot.SCORE])
        response.fit.extend(heads[Slot.FIT])
        response.targets.extend(_named(heads[Slot.TARGET], self.card.labels))
        response.predicted.extend(_named(heads[Slot.PREDICTED], self.card.labels))
        response.algorithms.extend(_named(heads[Slot.ALGORITHM], ALGORITHMS))
        response.evaluations.extend([int(count) if count == count else -1 for count in heads[Slot.EVALUATIONS]])
        response.converged.extend([flag == 1 for flag in heads[Slot.CONVERGED]])
        response.cached.extend(self._spread(np.array(cached, bool), False).tolist() if self.errors else cached)
        if errors:
            response.errors.extend(_report(errors))
        if self._request.include_text or self._request.reasons:
            self._tell(records, errors, response)
        return response

    def _tell(self, records: np.ndarray, errors: RowErrors, response: attribution_pb2.ExplainResponse) -> None:
        for at, (row, record) in enumerate(zip(self.inputs, records, strict=True)):
            facts = (
                response.targets[at],
                response.predicted[at],
                response.scores[at],
                response.provenance.scale,
            )
            account = None if at in errors else Account(self.card, row, record[self._values], *facts)
            if self._request.include_text:
                response.texts.append(account.sentence() if account else "")
            if self._request.reasons:
                reasons = account.reasons(self._request.reasons) if account else []
                response.reasons.add(factors=[attribution_pb2.Reason(**asdict(reason)) for reason in reasons])


def _named(positions: list[float], names: Sequence[str]) -> list[str]:
    return [names[int(at)] if at == at else "" for at in positions]


class StreamCall(ExplainCall):
    def __init__(self, repository: Repository, request: attribution_pb2.StreamExplainRequest) -> None:
        super().__init__(repository, request.request)
        limits.require_at_most(len(self.inputs), limits.STREAM_ROWS, "rows in a stream", "split the batch")

    def step(self, records: np.ndarray, final: bool, engine: str) -> attribution_pb2.StreamExplainResponse:
        estimate = self.respond(records, [False] * len(records), engine)
        return attribution_pb2.StreamExplainResponse(estimate=estimate, final=final)


class SummaryCall(ExplainCall):
    def __init__(self, repository: Repository, request: attribution_pb2.SummarizeRequest) -> None:
        super().__init__(repository, request.request)

    def _target(self, card: ModelCard, request: ExplainRequest) -> int:
        """One target for all inputs, or their values could not be compared."""
        target = _find_target(card, request)
        if target is None and card.task == "multiclass":
            message = f"target: a summary of a multi-class model needs one; {choices('', card.labels)}"
            raise InvalidArgument("UNKNOWN_TARGET", message, "target")
        return card.labels.index(card.positive_class or card.labels[0]) if target is None else target

    def _read(self, version: Version, request: ExplainRequest) -> tuple[np.ndarray, RowErrors]:
        if request.HasField("inputs") or not version.card.reference_rows:
            return super()._read(version, request)
        rows = Reference.load(version.read(REFERENCE)).rows
        return rows[sample_rows(len(rows), limits.SUMMARY_ROWS)], {}

    def summarize(self, records: np.ndarray, engine: str) -> attribution_pb2.SummarizeResponse:
        records, errors = self._settled(records)
        values, rows = (np.delete(part, list(errors), axis=0) for part in (records[:, self._values], self.inputs))
        opening = self._opening(engine)
        response = attribution_pb2.SummarizeResponse(
            provenance=opening.provenance,
            target=self.card.labels[self.task.target or 0],
            feature_names=opening.feature_names,
            importance=(np.abs(values).sum(axis=0) / (len(values) or np.nan)).tolist(),
            errors=_report(errors),
        )
        ranks = np.full(values.shape, np.nan)
        for at, feature in enumerate(self.card.features):
            column = self.card.columns[feature.columns[0]]
            if len(feature.columns) == 1 and (column.kind == "boolean" or not column.categorical):
                cells = rows[:, feature.columns[0]]
                known = np.sort(cells[~np.isnan(cells)])
                middle = (known.searchsorted(cells, "left") + known.searchsorted(cells, "right")) / (
                    2 * len(known) or 1
                )
                ranks[:, at] = np.where(np.isnan(cells), np.nan, middle)
        pack(values, response.values)
        pack(ranks, response.ranks)
        return response
