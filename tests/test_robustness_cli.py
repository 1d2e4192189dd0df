"""`whyserve robustness` and `whyserve jobs`, and the report's page in a browser."""

import json
import os
import re
import subprocess

import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import whyserve
from samples import people
from whyserve.cli.main import main

MARKUP = "<img src=x onerror=document.title='run'></td>[red]"
FRAME, SCORE = people()
FRAME = FRAME.rename(columns={"income": MARKUP}).replace("Pune", "</table><script>document.title='run'</script>")
BOTH = "--method", "shap", "--method", "integrated_gradients:baseline=mean"


@pytest.fixture
def run(repo, tmp_path):
    encode = make_column_transformer((OneHotEncoder(), ["city"]), remainder="passthrough")
    whyserve.add_model(repo, "m", make_pipeline(encode, LinearRegression()).fit(FRAME, SCORE), FRAME)
    FRAME[:60].to_csv(tmp_path / "rows.csv", index=False)

    def invoke(*arguments, status=0):
        arguments = [str(tmp_path / word) if word.endswith((".csv", ".html")) else word for word in arguments]
        result = CliRunner().invoke(main, [*arguments, "--repo", str(repo)], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return invoke


def test_the_exit_status_gates_a_release(run):
    shown = run("robustness", "m", "rows.csv", *BOTH)
    assert "Verdict: robust" in shown and "does not prove" in shown and re.search(r"emr1 +shap +passed +0.000", shown)
    assert "To decide: add a second method" in run("robustness", "m", "rows.csv", "--method", "shap", status=4)
    arguments = "--methods", "shap,saliency", "--checks", "emr1,emr2", "--rate", "0.2", "--strict", "--json"
    report = json.loads(run("robustness", "m", "rows.csv", *arguments, status=3))
    assert (report["verdict"], report["settings"]["strict"], report["checks"][3]["threshold"]) == (
        "not_robust",
        True,
        0.2,
    )
    refused = run("robustness", "m", "rows.csv", "--metric", "l3", status=1)
    assert "metric" in refused and "KEY=VALUE" in run("robustness", "m", "rows.csv", "--method", "lime:9", status=2)


def test_a_bad_row_is_named_or_left_out(run, tmp_path):
    pd.concat([FRAME[:20], FRAME[:1].assign(age="old")]).to_csv(tmp_path / "bad.csv", index=False)
    assert "inputs[20]" in run("robustness", "m", "bad.csv", *BOTH, status=1)
    assert "1 inputs were left out" in run("robustness", "m", "bad.csv", *BOTH, "--skip-bad-inputs")


def test_jobs_are_listed_shown_replayed_and_erased(run):
    assert run("jobs", "list") == "There are no jobs.\n"
    shown = run("robustness", "m", "rows.csv", "--method", "saliency", status=3)
    (job,) = json.loads(run("jobs", "list", "--json"))
    assert run("jobs", "wait", job["id"], status=3) == shown and "succeeded" in run("jobs", "cancel", job["id"])
    assert "Score 0," in run("jobs", "replay", job["id"], "emr2")
    assert "no counter-example" in run("jobs", "replay", job["id"], "er1", status=1)
    run("jobs", "delete", job["id"])
    assert "UNKNOWN_JOB" in run("jobs", "wait", job["id"], status=1)


def test_explain_verifies(run, tmp_path):
    FRAME[:1].to_csv(tmp_path / "one.csv", index=False)
    assert "Quick check: not robust" in run("explain", "m", "one.csv", "--method", "saliency", "--verify")
    assert json.loads(run("explain", "m", "one.csv", "--verify", "--json"))["trust"][0]["passed"] is True


def test_the_page_stands_alone_and_shows_users_text_as_text(run, program, tmp_path):
    run("robustness", "m", "rows.csv", *BOTH, "--html", "report.html")
    page = (tmp_path / "report.html").read_text()
    assert not re.search(r"<script|<link|<img|https?:|url\(", page)
    # Without its policy, so that the escaping is tested by itself; and with a script that says what was laid out.
    probe = """<script>document.title += ' ' + [...document.querySelectorAll('table.checks svg')]
        .filter(plot => plot.getBoundingClientRect().width > 0).length + ' plots, ' + document.images.length</script>"""
    (tmp_path / "probed.html").write_text(re.sub("<meta http-equiv[^>]*>", "", page) + probe)
    no_network = [program("unshare"), "--map-root-user" if os.geteuid() else "--fork", "--net"]
    browser = [
        program("chromium"),
        "--headless",
        "--disable-gpu",
        "--no-sandbox",
        f"--user-data-dir={tmp_path}/profile",
    ]
    command = [*no_network, *browser, "--dump-dom", (tmp_path / "probed.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert "<title>m:1: robust 28 plots, 0</title>" in shown
    assert "&lt;img src=x onerror=" in shown and "&lt;/table&gt;&lt;script&gt;" in shown
