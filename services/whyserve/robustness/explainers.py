"""A method under test, as a function of a model and its inputs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from whyserve.attribution.service import answer
from whyserve.attribution.shap import is_exact
from whyserve.core.card import ModelCard
from whyserve.core.methods import METHODS
from whyserve.core.params import GIVEN, SampledParams
from whyserve.core.task import Layout, Task
from whyserve.core.work import Work
from whyserve.models.model import Model


class Explainer:
    """`models` are the checked one and the caller's others. `baseline` is a decoded input, if one was given."""

    def __init__(
        self,
        models: Sequence[Model],
        name: str,
        given: Mapping[str, Any],
        output: str,
        baseline: np.ndarray | None = None,
    ) -> None:
        self.name, self.baseline, self._output, self.method = name, baseline, output, METHODS[name]
        self._given = self.method.parse({**given} if baseline is None else {**given, "baseline": GIVEN})
        self._params: dict[str, dict[str, Any]] = {}
        self.params = params = self._params_for(models[0].card)
        self.sign: str = params.get("sign", "signed")
        self.goal = "sensitivity" if self.method.slopes else "a concept" if params.get("channels") else "contribution"
        exact = name == "shap" and all(
            is_exact(model, self._given.resolve(model.card, output), output) for model in models
        )
        self.seeded = isinstance(self._given, SampledParams) and not exact

    def _params_for(self, card: ModelCard) -> dict[str, Any]:
        if card.digest not in self._params:
            self._params[card.digest] = self._given.resolve(card, self._output).dump(card)
        return self._params[card.digest]

    def __call__(self, model: Model, rows: np.ndarray, target: int, seed: int, work: Work) -> np.ndarray:
        """Each row's values. `rows` carry their baselines."""
        card = model.card
        task = Task(
            service="attribution",
            model=card.ref,
            digest=card.digest,
            media=card.modality != "table",
            method=self.name,
            params=self._params_for(card),
            target=target,
            output=self._output,
            seed=seed,
        )
        records, _ = next(answer(model, task, rows, work, stepwise=False))
        return records[:, Layout.of(card, self.name).plane(0)]
