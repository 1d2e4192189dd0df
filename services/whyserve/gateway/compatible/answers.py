"""What both protocols ask of whyserve's own calls, and what they make of the responses."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from whyserve.core.card import ModelCard
from whyserve.core.decoding import at_row
from whyserve.core.errors import Unavailable, WhyserveError
from whyserve.core.tensors import unpack
from whyserve.gateway.door import Door
from whyserve.gateway.visits import Visit
from whyserve.gateway.web import messages
from whyserve.gateway.web.inputs import pack_inputs
from whyserve.v1.attribution_pb2 import ExplainRequest
from whyserve.v1.inference_pb2 import PredictRequest

_OWN = frozenset(ExplainRequest.DESCRIPTOR.fields_by_name) - {"model", "inputs", "params", "baseline"}
_SINGULARS = {
    **{name: name for name in ("values", "std_errors", "segments", "fit", "evaluations", "converged", "cached")},
    **{f"{name}s": name for name in ("base_value", "output", "target", "score", "algorithm", "gap", "text")},
    **{f"{name}s": name for name in ("frame", "overlay", "anchor")},
    **{name: name for name in ("reasons", "words", "trust", "importance", "utility")},
}


@dataclass
class Answer:
    card: ModelCard
    prediction: Any = None
    explanation: Any = None

    @property
    def errors(self) -> dict[int, Any]:
        responses = filter(None, (self.explanation, self.prediction))
        return {error.index: error for response in responses for error in response.errors}

    def require_whole(self) -> None:
        """Neither protocol has a place for one input's error, and their clients would not look for one."""
        for index, error in sorted(self.errors.items())[:1]:
            raise at_row(index, WhyserveError.of(error.code, error.reason, error.message))

    @property
    def scores(self) -> np.ndarray:
        return unpack(self.prediction.scores)

    @property
    def predictions(self) -> Any:
        """Labels, with None where an input failed; or a regressor's values."""
        if self.card.task != "regression":
            labels = [*self.card.labels, ""]
            texts = (
                [labels[at] for at in self.prediction.label_indices] if self.prediction else self.explanation.predicted
            )
            return list(map(self.card.classes.get, texts))
        if not self.prediction:
            return np.array(self.explanation.scores)
        return self.scores if len(self.card.labels) > 1 else self.scores.ravel()

    @property
    def explanations(self) -> list[dict[str, Any] | None]:
        """The response's fields, input by input."""
        fields = messages.plain(self.explanation)
        filled = {one: fields[many] for many, one in _SINGULARS.items() if len(fields.get(many, ()))}
        shared = {"feature_names": fields["feature_names"]} if self.card.modality == "table" else {}

        def of(at: int) -> dict[str, Any]:
            own = {name: items[at] for name, items in filled.items()}
            if "words" in own:
                own |= {name: own[name][: len(own["words"]["texts"])] for name in ("values", "std_errors")}
            return shared | own | {"target": self.card.classes[own["target"]]}

        failed = self.errors
        return [None if at in failed else of(at) for at in range(len(fields["outputs"]))]


def _explain_request(card: ModelCard, inputs: Any, parameters: Mapping[str, Any]) -> ExplainRequest:
    """The parameters are the request's own fields and the method's, side by side."""
    own = _OWN | ({"baseline"} if isinstance(parameters.get("baseline"), list | dict) else set())
    fields = {name: value for name, value in parameters.items() if name in own}
    params = {name: value for name, value in parameters.items() if name not in own}
    request = ExplainRequest()
    messages.fill(request, {"model": card.ref, "params": params, **fields}, lambda _: card, "parameters")
    pack_inputs(inputs, card, request.inputs)
    return request


def _predict_request(card: ModelCard, inputs: Any) -> PredictRequest:
    pack_inputs(inputs, card, (request := PredictRequest(model=card.ref)).inputs)
    return request


async def predict(door: Door, visit: Visit, card: ModelCard, inputs: Any) -> Answer:
    visit.rpc = "Predict"
    return Answer(card, await door.answer(visit, await visit.run(partial(_predict_request, card, inputs))))


async def explain(
    door: Door, visit: Visit, card: ModelCard, inputs: Any, parameters: Mapping[str, Any], with_scores: bool = False
) -> Answer:
    """An explanation scores only its target, so all the scores take a call of their own."""
    visit.rpc, answer = "Explain", Answer(card)
    request = await visit.run(partial(_explain_request, card, inputs, parameters))
    if with_scores or (card.task == "regression" and len(card.labels) > 1):
        first = copy.copy(visit)
        first.rpc, first.calls, first.started = "Predict", [], visit.started - 1e-3  # so that a replay explains
        answer.prediction = await door.answer(first, PredictRequest(model=card.ref, inputs=request.inputs))
    answer.explanation = await door.answer(visit, request)
    visit.note_size(answer.explanation.ByteSize())
    return answer


def ready_card(door: Door, visit: Visit, model: str, is_ready: Callable[[], bool]) -> ModelCard:
    card = door.card(visit, model)
    if not is_ready():
        raise Unavailable("SERVICE_UNAVAILABLE", f"{card.name} is not ready, since the services are not up")
    return card
