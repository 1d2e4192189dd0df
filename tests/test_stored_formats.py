"""Repositories and stores that earlier releases wrote. Never write them anew: users hold files just like them.

A repository's expected.json has rows, and the scores that the original models gave them.
"""

import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import whyserve
from whyserve.gateway.audit.spool import Spool
from whyserve.store import audit_log
from whyserve.store.database import Store

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("repo", [STORED / "format-1"], ids=lambda path: path.name)
def test_format_1_opens_whole(repo, client):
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
    assert "add it again" in client.model("network").refusals["saliency"]


@pytest.mark.parametrize("repo", [STORED / "format-2"], ids=lambda path: path.name)
def test_format_2_opens_whole(repo, client):
    """`gradients` are the original's, of its first score by the first input."""
    for ref, expected in json.loads((repo / "expected.json").read_text()).items():
        card = client.model(ref)
        inputs = [repo / name for name in expected["rows"]] if card.image else expected["rows"]
        predicted = client.predict(ref, inputs)
        assert predicted.digest == expected["digest"] and card.reference_rows == expected["reference_rows"]
        np.testing.assert_allclose(predicted.scores, expected["scores"], atol=1e-5)
        assert set(expected["methods"]) <= set(card.methods)
        for method in expected["methods"]:
            assert np.isfinite(client.explain(ref, inputs[:1], method).values[0]).all()
        if "gradients" in expected:
            explained = client.explain(ref, inputs[:1], "saliency", target_index=0, sign="signed")
            np.testing.assert_allclose(explained.values[0], expected["gradients"], atol=1e-5)


def test_store_1_opens_whole(tmp_path):
    """It holds a finished job and a waiting one, both about format 1's models."""
    expected = json.loads((STORED / "store-1/expected.json").read_text())
    copy = shutil.copy(STORED / "store-1/store.sqlite", tmp_path)
    with whyserve.local(STORED / "format-1", store=f"sqlite:///{copy}") as client:
        assert [(job.id, job.state) for job in client.jobs()] == [
            (expected[state], state) for state in ("queued", "succeeded")
        ]
        report = client.job(expected["succeeded"]).result()
        assert (report.model, report.verdict) == (expected["model"], expected["verdict"]) and "<svg" in report.to_html()
        assert [check.scores.tolist() for check in report.checks] == expected["scores"]
        finished = client.job(expected["queued"]).result()
        assert sorted(finished.checks[0].scores) == pytest.approx(sorted(report.check("compactness", "shap").scores))


def test_store_2_opens_whole(tmp_path):
    """It holds discovered, named and taught concepts of format 2's image model."""
    expected = json.loads((STORED / "store-2/expected.json").read_text())
    copy = shutil.copy(STORED / "store-2/store.sqlite", tmp_path)
    with whyserve.local(STORED / "format-2", store=f"sqlite:///{copy}") as client:
        known = client.concepts("image")
        assert [[one.id, one.name, one.channels, len(one.examples)] for one in known] == expected["concepts"]
        assert known["yellow"].tcav and client.job(expected["job"]).result().inputs == 6
        (one,) = client.explain_concepts("image", STORED / "format-2/0.png", concepts=list(expected["relevances"]))
        assert {own.name: own.relevance for own in one.concepts} == pytest.approx(expected["relevances"], 1e-3)


def test_format_3_and_store_3_open_whole(tmp_path):
    """The repository holds a logic program. The store holds the job that learned it, and rules for format 1's trees."""
    expected = json.loads((STORED / "store-3/expected.json").read_text())
    rows = json.loads((STORED / "format-1/expected.json").read_text())[expected["model"]]["rows"]
    store = f"sqlite:///{shutil.copy(STORED / 'store-3/store.sqlite', tmp_path)}"
    with whyserve.local(STORED / "format-1", store=store) as client:
        for rules in (client.rules(expected["model"]), client.job(expected["job"]).result()):
            assert [one.prolog for one in rules.rules] == expected["prolog"]
        assert [one.label for one in client.explain_rules(expected["model"], rows)] == expected["labels"]
        assert client.job(expected["program"]).result().accuracy == 1
    with whyserve.local(STORED / "format-3", store=store) as client:
        assert client.predict("program", ["f(a)", "f(d)", "f(d). link(e, c)."]).labels == [True, False, True]


def test_store_4_and_its_spool_open_whole(tmp_path):
    """It holds a job and audit records about a subject. One more record is still in the spool."""
    folder = shutil.copytree(STORED / "store-4", tmp_path / "copy")
    expected, url = json.loads((folder / "expected.json").read_text()), f"sqlite:///{folder}/store.sqlite"
    rows = json.loads((STORED / "format-1/expected.json").read_text())[expected["model"]]["rows"]
    Spool(folder / "spool", 2**20).ship(partial(audit_log.keep, Store(folder, url)))
    with whyserve.local(STORED / "format-1", store=url) as client:
        assert expected["explained"] in [record.request_id for record in client.audit_log(subject=4711)]
        assert all(client.replay(expected[name], rows).reproduced for name in ("explained", "spooled"))
        assert client.job(expected["job"]).caller == "billing"


def test_store_5_opens_whole(tmp_path):
    """It holds a dialogue about a row of format 1's trees, which has supposed another age."""
    expected = json.loads((STORED / "store-5/expected.json").read_text())
    store = f"sqlite:///{shutil.copy(STORED / 'store-5/store.sqlite', tmp_path)}"
    with whyserve.local(STORED / "format-1", store=store) as client:
        dialogue = client.resume_dialogue(expected["dialogue"])
        assert [answer.text for answer in dialogue.answers] == expected["texts"] and dialogue.answers[-1].figures
        assert "were 61" in dialogue.ask("back").text


def test_store_6_and_a_corrected_version_open_whole(tmp_path):
    """It holds feedback, the job that applied it, and a study with one simulated review."""
    folder = shutil.copytree(STORED / "store-6", tmp_path / "copy")
    expected = json.loads((folder / "expected.json").read_text())
    with whyserve.local(folder / "models", store=f"sqlite:///{folder}/store.sqlite") as client:
        assert [[one.text, one.withdrawn] for one in client.feedback("loans").feedback] == expected["feedback"]
        made = client.job(expected["job"]).result()
        assert (made.model, client.model(made.model).parent) == ("loans:2", "loans:1")
        np.testing.assert_allclose(client.predict(made.model, expected["rows"]).scores, expected["scores"], atol=1e-5)
        assert np.isfinite(client.explain(made.model, expected["rows"], "saliency").values).all()
        assert client.analyze_study(expected["study"]).arms[0].sound_supported == 1
