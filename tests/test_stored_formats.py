"""Repositories that earlier releases wrote. Never write them anew: users hold files just like them.

Each folder's expected.json has rows, and the scores that the original models gave them.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import whyserve


@pytest.mark.parametrize("repo", sorted((Path(__file__).parent / "stored").iterdir()), ids=lambda path: path.name)
def test_a_released_repository_opens_whole(repo, client):
    for ref, expected in json.loads((repo / "expected.json").read_text()).items():
        predicted, explained = client.predict(ref, expected["rows"]), client.explain(ref, expected["rows"])
        assert predicted.digest == expected["digest"]
        np.testing.assert_allclose(predicted.scores, expected["scores"], atol=1e-5)
        np.testing.assert_allclose(explained.values.sum(axis=1) + explained.base_values, explained.outputs, atol=1e-5)
    card = client.model("trees")
    assert (card.version, card.threshold, card.adverse, card.background_rows, card.reference_rows) == (
        2,
        0.7,
        "no",
        5,
        30,
    )
    shown = [(feature.display_name, feature.reason_code) for feature in card.features]
    assert shown == [("Age", ""), ("city", ""), ("income", "R1"), ("home", "")]
    assert whyserve.Repository(repo).history("trees") == [1, 2]
