"""The call for counterfactuals."""

import numpy as np

from whyserve.core import limits
from whyserve.core.counterfactuals import METHOD, Head, Wishes
from whyserve.core.decoding import report
from whyserve.core.task import DIALOGUE, Task
from whyserve.core.wording import join, show_cell, show_number
from whyserve.core.work import Work
from whyserve.gateway.calls import Call
from whyserve.gateway.plans import find_target, read_struct
from whyserve.models.inputs import decode
from whyserve.models.repository import Repository
from whyserve.v1 import dialogue_pb2 as pb
from whyserve.v1.attribution_pb2 import Provenance


class CounterfactualCall(Call):
    def __init__(self, repository: Repository, request: pb.FindCounterfactualsRequest, work: Work) -> None:
        version = repository.open(request.model)
        limits.require_at_most(request.params.ByteSize(), limits.WISHES_BYTES, "bytes", "name fewer columns", "params")
        card, self.use_cache = version.card, not request.skip_cache
        self._wishes = wishes = Wishes.resolve(card, read_struct(request.params, "params"))
        task = Task.of(
            card, DIALOGUE, method=METHOD, params=wishes.model_dump(mode="json"), target=find_target(card, request)
        )
        super().__init__(card, task, decode(version, request.inputs, wishes.width, work), wishes.width)
        limits.require_at_most(len(self.inputs), limits.SEARCHED_ROWS, "rows to find changes for", "split the batch")

    def _goal(self, target: str) -> str:
        if self.card.task != "regression":
            return target if self.card.label_type == "str" else f"class {target}"
        bounds = {"at least": self._wishes.at_least, "at most": self._wishes.at_most}
        return join([f"{words} {show_cell(bound)}" for words, bound in bounds.items() if bound is not None])

    def _read(self, row: np.ndarray, record: np.ndarray, search: pb.CounterfactualSearch) -> None:
        card, ways = self.card, []
        search.predicted, search.target = (card.labels[int(record[at])] for at in (Head.PREDICTED, Head.TARGET))
        search.score, search.reached = record[Head.SCORE], bool(record[Head.REACHED])
        search.evaluations = int(record[Head.EVALUATIONS])
        shown = {feature.columns[0]: feature.display_name for feature in card.features if len(feature.columns) == 1}
        for part in record[len(Head) :].reshape(-1, self._wishes.stride):
            if not np.isnan(part[0]):
                found, clauses = search.found.add(score=part[0]), []
                for place, number in part[1:][~np.isnan(part[1:])].reshape(-1, 2).tolist():
                    column = card.columns[at := int(place)]
                    new, old = column.value(number), column.value(row[at])
                    found.changes.add(
                        column=column.name, **{"category": new} if column.kind == "text" else {"number": number}
                    )
                    clauses.append(f"{shown.get(at, column.name)} were {show_cell(new)} instead of {show_cell(old)}")
                ways.append(f"if {join(clauses)} ({card.score_scale} {show_number(found.score)})")
        goal = self._goal(search.target)
        if ways:
            search.text = f"The model would predict {goal} {'; or '.join(ways)}."
        elif search.reached:
            search.text = f"The model predicts {goal} already."
        else:
            changes = f"{'plausible ' * self._wishes.plausible}change to up to {self._wishes.max_changes} columns"
            search.text = f"No {changes} was found under which the model predicts {goal}."

    def respond(self, records: np.ndarray, cached: list[bool], engine: str) -> pb.FindCounterfactualsResponse:
        records, errors = self._settle(records, [slice(len(Head))])
        card, scale = self.card, self.card.score_scale
        made = Provenance(
            model=card.ref,
            digest=card.digest,
            method=METHOD,
            params=self.task.params,
            scale=scale,
            engine_version=engine,
        )
        response = pb.FindCounterfactualsResponse(provenance=made, errors=report(errors))
        for at, record in enumerate(records):
            search = response.searches.add()
            if at not in errors:
                self._read(self.inputs[at], record, search)
        return response
