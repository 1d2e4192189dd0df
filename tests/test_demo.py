"""`whyserve demo` on a terminal, and a walk through the console that it leaves open."""

import os
import pty
import re
import signal
import subprocess
import sys

import pytest
from playwright.sync_api import expect

import whyserve
from console import ask, open_view
from whyserve.demo import loans

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """Its folder, what it printed, and the console's address."""
    folder, (ours, theirs), shown = tmp_path_factory.mktemp("demo"), pty.openpty(), b""
    variables = os.environ | {"BROWSER": "true", "TERM": "dumb", "COLUMNS": "200"}
    command = [sys.executable, "-m", "whyserve", "demo", "--dir", folder]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, env=variables) as process:
        os.close(theirs)
        try:
            while b"Ctrl-C ends it" not in shown:
                shown += os.read(ours, 4096)
            yield folder, shown.decode(), re.search(r"http://\S+", shown.decode())[0]
        finally:
            process.send_signal(signal.SIGINT)
    os.close(ours)
    assert process.returncode == 0


def test_it_shows_the_bias(demo):
    folder, output, _ = demo
    assert output.count("The same application from a man is approved.") == 2
    assert "exact, from the trees" in output and (folder / "summary.png").exists()
    assert re.search(r"Rule 1 agrees: rejected, if [^.]*gender is female", " ".join(output.split()))
    assert "Verdict: " in output and "<svg" in (folder / "robustness.html").read_text()
    client = whyserve.local(folder / "models")
    for name in ("loans-trees", "loans-network"):
        one = client.explain(name, folder / "applicant.csv")[0]
        assert (one.predicted, one.reasons(1)[0].feature, one.batch.card.reference_rows) == ("rejected", "gender", 8000)
    assert loans.make_applications().gender.value_counts().to_dict() == {"female": 5000, "male": 4000, "other": 1000}


def test_a_rejected_loan(demo, page):
    folder, _, address = demo
    page.goto(address)
    page.get_by_label("Upload CSV or JSON").set_input_files(folder / "applicant.csv")
    expect(page.locator(".answer")).to_contain_text("The model predicts rejected")
    expect(page.locator(".method .badge")).to_have_count(3)
    assert page.get_by_role("group", name="lime").locator(".interval").count() == 6
    assert "quick checks passed" in page.get_by_role("group", name="shap").inner_text()

    assert "speaks for rejected: gender = female" in ask(page, "why?").inner_text()
    assert "gender is female" in ask(page, "how did it reach that?").locator(".proof").inner_text()
    assert re.search(r"holds because \D+ is [\d,]+\.", ask(page, "open step 3").inner_text())
    assert "Rule 1 agrees" in ask(page, "back").inner_text()
    miss = ask(page, "show me a near miss")
    assert "the model says approved" in miss.inner_text() and 0 < miss.locator("tr.marked").count() < 4

    ways = ask(page, "what would change the outcome?")
    row = {one[0]: one[2] for one in (line.split("\t") for line in ways.locator("tbody tr").all_inner_texts())}
    row = {name.replace(" ", "_"): cell.replace(",", "") for name, cell in row.items()}
    assert whyserve.local(folder / "models").predict("loans-trees", row).labels == ["approved"]
    assert "Verdict: inconclusive. This explanation passes" in ask(page, "can I trust this?").inner_text()

    page.reload()
    expect(page.locator(".answer")).to_have_count(8)
    open_view(page, "Rules")
    expect(page.locator("tr.marked")).to_contain_text("gender is female")
    page.locator(".proof summary").last.press("Enter")
    expect(page.locator(".proof p").filter(visible=True)).to_contain_text(re.compile(r" is [\d,]+$"))
    open_view(page, "Compare")
    for name in ("Case A", "Case B", "Case B"):
        page.get_by_role("form", name=name).get_by_role("button", name="A typical case").click()
        expect(page.locator("[aria-busy=true]")).to_have_count(0)
    expect(page.get_by_text("What speaks more for")).to_be_visible()
    open_view(page, "Jobs")
    expect(page.get_by_role("row").filter(has_text="robustness")).to_contain_text("succeeded")


def test_a_misclassified_teapot(demo, page):
    page.goto(demo[2].replace("loans-trees", "teapots"))
    page.get_by_role("button", name="A mistake").click()
    expect(page.locator(".answer")).to_contain_text("The model predicts vase")
    assert "a vase, if it shows no spout" in ask(page, "prove it").inner_text()
    miss = ask(page, "what is the closest teapot?")
    assert "only there it shows a spout" in miss.inner_text() and miss.get_by_role("img").count() == 2
    assert "would predict teapot" in ask(page, "what would change the outcome?").inner_text()
    assert "Verdict: " in ask(page, "is this reliable?").inner_text()

    open_view(page, "Concepts")
    tile = page.locator(".card").filter(has=page.get_by_role("heading", name="handle"))
    tile.get_by_role("textbox").fill("grip")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="grip")).to_be_visible()
    open_view(page, "Case")
    assert "It finds grip" in ask(page, "where is the grip?").inner_text()


def test_a_correction_and_a_review(demo, page):
    """The reviewer is simulated, and approves of everything."""
    client = whyserve.local(demo[0] / "models")
    study = client.create_study("loans-network", "gender", ["lime"], cases=3, biased=1, title="Loans <b>")
    page.goto(demo[2].replace("loans-trees", "loans-network"))
    page.get_by_role("button", name="A typical case").click()
    expect(page.locator(".answer")).to_contain_text("The model predicts")
    assert "Noted" in ask(page, "ignore gender").inner_text()
    open_view(page, "Feedback")
    page.get_by_role("button", name="Train a new version").click()
    expect(page.get_by_role("row").filter(has_text="flips with gender")).to_contain_text(re.compile(r"\d%\s*0.0%$"))
    page.get_by_role("button", name="Withdraw").click()
    expect(page.get_by_role("row").filter(has_text="Ignore gender")).to_contain_text("withdrawn")

    open_view(page, "Review")
    page.get_by_role("button", name="Loans <b>").click()
    for number in (1, 2, 3):
        expect(page.get_by_role("heading", name=f"Case {number} of 3")).to_be_visible()
        assert "bias" not in page.locator("main").inner_text()
        page.get_by_role("button", name="Approve the recommendation").click()
    expect(page.get_by_text("1 of these 3 recommendations were biased")).to_be_visible()
    page.get_by_label("How old are you?").fill("40")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Thank you")).to_be_visible()
    found = client.analyze_study(study.id)
    assert (found.arms[0].biased_supported, found.arms[0].sound_supported, found.correlations[-1].reviewers) == (
        1,
        2,
        1,
    )
