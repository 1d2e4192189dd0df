"""The public calls, from request to response, with the computing left to whoever holds them.

The gateway and the in-process client both answer through these classes.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from whyserve.core import limits, overlays
from whyserve.core.anchors import read_anchor
from whyserve.core.card import ModelCard
from whyserve.core.decoding import RowErrors, raise_first, report
from whyserve.core.errors import InvalidArgument
from whyserve.core.params import conflict
from whyserve.core.task import ALGORITHMS, HEAD, Slot, Task
from whyserve.core.tensors import pack
from whyserve.core.wording import Account, require_reasons
from whyserve.core.work import Work
from whyserve.gateway.plans import ExplainRequest, Plan, find_target, make_plan
from whyserve.models.inputs import Decoded, decode
from whyserve.models.repository import Repository, Version
from whyserve.v1 import attribution_pb2, inference_pb2

KEY_PREFIX = b"whyserve:"
KEY_BYTES = len(KEY_PREFIX) + hashlib.sha256().digest_size
_NOT_FINITE = InvalidArgument(
    "NON_FINITE_OUTPUT", "the model fails, or gives NaN or infinity, on or near this input; check its values"
)


class Call:
    """A checked request. Its `task` is to be run on its `rows`, which are the inputs that did not fail."""

    use_cache = False
    caller = ""
    """Callers share no cache entries, or a hit would tell one what another has asked."""
    last_keys: Sequence[bytes] = ()

    def __init__(self, card: ModelCard, task: Task, decoded: Decoded, width: int) -> None:
        self.card, self.task, self.width = card, task, width
        inputs, errors = decoded.rows, decoded.errors
        self.inputs, self.errors, self._places = inputs, errors, decoded.places
        self.device = ""
        """Where its rows were computed, once they have been."""
        self._good = np.delete(np.arange(len(inputs)), list(errors)) if errors else None
        self.rows = inputs if self._good is None else inputs[self._good]

    @property
    def large(self) -> bool:
        """Whether hashing or answering it would hold up an event loop."""
        return len(self.inputs) > 100 or self.inputs.size > 10_000 or self.card.image is not None

    @property
    def no_records(self) -> np.ndarray:
        """The records when every input has failed."""
        return np.zeros((0, self.width), self.task.dtype)

    def keys(self, engine: str) -> list[bytes]:
        """A cache key for each row: a hash of the engine, the task, the caller and the row."""
        common = hashlib.sha256(engine.encode() + self.task.wire + self.caller.encode()).digest()
        data, size = self.rows.tobytes(), self.rows.shape[1] * self.rows.itemsize
        keys = [KEY_PREFIX + hashlib.sha256(common + data[at : at + size]).digest() for at in range(0, len(data), size)]
        self.last_keys = keys
        return keys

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


class PredictCall(Call):
    def __init__(self, version: Version, request: inference_pb2.PredictRequest, work: Work) -> None:
        card, width = version.card, 1 + len(version.card.labels)
        task = Task.of(card, "inference")
        super().__init__(card, task, decode(version, request.inputs, 2 * width, work), width)  # scores go as float64

    def predictions(self, records: np.ndarray) -> inference_pb2.PredictResponse:
        card = self.card
        records, errors = self._settle(records, [slice(None)])
        response = inference_pb2.PredictResponse(
            model=card.ref,
            digest=card.digest,
            classes=card.labels,
            scale=card.score_scale,
            errors=report(errors),
        )
        pack(records[:, 1:].astype(float, copy=False), response.scores)
        if card.task != "regression":
            response.label_indices.extend(np.fmax(records[:, 0], -1).astype(int).tolist())
        return response


class ExplainCall(Call):
    def __init__(self, repository: Repository, request: ExplainRequest, work: Work) -> None:
        version = repository.open(request.model)
        self._request, self._plan = request, self._make_plan(version.card, request)
        self.use_cache, self._values = not request.skip_cache, self._plan.layout.plane(0)
        if request.reasons:
            require_reasons(version.card, self._plan.task.method)
        decoded = self._read(version, request, work)
        if self._plan.task.brings_baseline:
            decoded = _with_baselines(decoded, decode(version, request.baseline, 0, work, "baseline"))
        super().__init__(version.card, self._plan.task, decoded, self._plan.layout.width)

    def _make_plan(self, card: ModelCard, request: ExplainRequest) -> Plan:
        return make_plan(card, request, find_target(card, request))

    def _read(self, version: Version, request: ExplainRequest, work: Work) -> Decoded:
        rows_width = version.card.row_width * (1 + self._plan.task.brings_baseline)
        return decode(version, request.inputs, max(self._plan.layout.width, rows_width), work)

    def _opening(self, engine: str) -> attribution_pb2.ExplainResponse:
        response = attribution_pb2.ExplainResponse()
        response.CopyFrom(self._plan.opening)
        response.provenance.engine_version = engine
        return response

    def settled(self, records: np.ndarray) -> tuple[np.ndarray, RowErrors]:
        return self._settle(records, [slice(Slot.BASE + 1), self._values])

    def planes_of(self, records: np.ndarray) -> np.ndarray:
        layout = self._plan.layout
        return records[:, HEAD : layout.width - layout.extra].reshape(len(records), layout.planes, -1)

    def respond(self, records: np.ndarray, cached: list[bool], engine: str) -> attribution_pb2.ExplainResponse:
        records, errors = self.settled(records)
        response = self._opening(engine)
        layout = self._plan.layout
        planes = self._planes(self.planes_of(records), response)
        if self.task.method == "ciu":
            importance, utility = np.split(records[:, -layout.extra :], 2, axis=1)
            pack(importance, response.importance)
            pack(utility, response.utility)
        elif layout.extra:
            response.anchors.extend(read_anchor(self.card, extra) for extra in records[:, -layout.extra :])
        for plane, tensor in zip(planes, (response.values, response.std_errors, response.segments), strict=False):
            pack(plane, tensor)
        heads = records[:, :HEAD].T.tolist()
        response.base_values.extend(heads[Slot.BASE])
        response.outputs.extend(heads[Slot.OUTPUT])
        response.scores.extend(heads[Slot.SCORE])
        response.fit.extend(heads[Slot.FIT])
        response.gaps.extend(heads[Slot.GAP])
        response.targets.extend(_named(heads[Slot.TARGET], self.card.labels))
        response.predicted.extend(_named(heads[Slot.PREDICTED], self.card.labels))
        response.algorithms.extend(_named(heads[Slot.ALGORITHM], ALGORITHMS))
        response.evaluations.extend([int(count) if count == count else -1 for count in heads[Slot.EVALUATIONS]])
        response.converged.extend([flag == 1 for flag in heads[Slot.CONVERGED]])
        response.cached.extend(self._spread(np.array(cached, bool), False).tolist() if self.errors else cached)
        if errors:
            response.errors.extend(report(errors))
        if self._request.include_text or self._request.reasons:
            self._tell(planes[0], errors, response)
        if self._request.include_overlays and self.card.image:
            response.overlays.extend(
                b"" if at in errors else self._overlay(at, planes[0][at]) for at in range(len(records))
            )
        return response

    def _planes(self, planes: np.ndarray, response: attribution_pb2.ExplainResponse) -> np.ndarray:
        """Planes by inputs by what a caller knows: features, a map, or words. It notes where those lie."""
        if self.card.image:
            response.frames.extend(attribution_pb2.Frame(**asdict(frame) if frame else {}) for frame in self._places)
            planes = planes.reshape(*planes.shape[:2], *self.card.image.shape[1:])
        elif self.card.text:
            most = max(len(words.spans) if words else 0 for words in self._places)
            planes, computed = np.full((*planes.shape[:2], most), np.nan, planes.dtype), planes
            for at, words in enumerate(self._places):
                starts, ends = zip(*words.spans, strict=True) if words else ((), ())
                response.words.add(
                    texts=[words.text[a:b] for a, b in zip(starts, ends, strict=True)], starts=starts, ends=ends
                )
                if words:
                    planes[at, :, : len(starts)] = 0
                    planes[at][:, words.read] = computed[at, :, : len(words.read)]
        return planes.swapaxes(0, 1)

    def _overlay(self, at: int, values: np.ndarray) -> bytes:
        picture = overlays.picture_of(self.card, self._request.inputs.images, at)
        return overlays.as_png(overlays.overlay(picture, values, self._places[at], limits.OVERLAY_SIDE))

    def _tell(self, values: np.ndarray, errors: RowErrors, response: attribution_pb2.ExplainResponse) -> None:
        for at, row in enumerate(self.inputs):
            own = values[at, : len(response.words[at].texts)] if self.card.text else values[at]
            account = None if at in errors else Account(self.card, response, at, own, row)
            if self._request.include_text:
                response.texts.append(account.sentence() if account else "")
            if self._request.reasons:
                reasons = account.reasons(self._request.reasons) if account else []
                response.reasons.add(factors=[attribution_pb2.Reason(**asdict(reason)) for reason in reasons])


def _with_baselines(inputs: Decoded, baselines: Decoded) -> Decoded:
    raise_first(baselines.errors, "baseline")
    if len(baselines.rows) not in (1, len(inputs.rows)):
        raise conflict(
            "baseline", f"give one, or one for each of the {len(inputs.rows)} inputs; got {len(baselines.rows)}"
        )
    return replace(inputs, rows=np.hstack([inputs.rows, np.broadcast_to(baselines.rows, inputs.rows.shape)]))


def _named(positions: list[float], names: Sequence[str]) -> list[str]:
    return [names[int(at)] if at == at else "" for at in positions]


def unverified(request: ExplainRequest) -> ExplainRequest:
    if request.verify:
        raise InvalidArgument("INVALID_PARAMETER", "verify: only a plain explain call takes it; leave it out", "verify")
    return request


class StreamCall(ExplainCall):
    def __init__(self, repository: Repository, request: attribution_pb2.StreamExplainRequest, work: Work) -> None:
        super().__init__(repository, unverified(request.request), work)
        limits.require_at_most(len(self.inputs), limits.STREAM_ROWS, "rows in a stream", "split the batch")

    def step(self, records: np.ndarray, final: bool, engine: str) -> attribution_pb2.StreamExplainResponse:
        estimate = self.respond(records, [False] * len(records), engine)
        return attribution_pb2.StreamExplainResponse(estimate=estimate, final=final)
