"""The docs' snippets. Those about tables run on a small loan model; the other commands must at least exist."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import numpy as np
import pytest
from click.testing import CliRunner

import whyserve
from whyserve.cli.main import main
from whyserve.demo import loans

ROOT = Path(__file__).parents[1]
PAGES = {page.stem: page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
RUN = [
    "batch",
    "bias",
    "cases",
    "counterfactuals",
    "dialogue",
    "explanations",
    "feedback",
    "jobs",
    "knowledge",
    "robustness",
    "rules",
]
FRAME = loans.make_applications(400)


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", PAGES[page], re.S)


def commands(page):
    lines = re.findall(r"(?:^|&& )whyserve (.*?)(?= &&| > | &\s|$)", "".join(blocks(page, "sh")), re.M)
    return [shlex.split(line, comments=True) for line in lines]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, approved = tmp_path_factory.mktemp("docs"), loans.is_approved(FRAME)
    trained = loans.train_models(FRAME, approved)
    for name, model in (("loans", trained["loans-network"]), ("loans-trees", trained["loans-trees"])):
        whyserve.add_model(folder / "models", name, model, FRAME, loans.LABELS, background=4)
    labelled = FRAME.assign(approved=np.array(loans.LABELS)[approved.astype(int)])
    whyserve.add_model(
        folder / "taught", "loans", trained["loans-trees"], labelled, loans.LABELS, label_column="approved"
    )
    labelled.to_csv(folder / "train.csv", index=False)
    for name, count in (("applicant", 1), ("rows", 2)):
        FRAME[~approved][:count].to_csv(folder / f"{name}.csv", index=False)
    FRAME[:60].assign(ethnicity=["a", "b"] * 30).to_csv(folder / "applicants.csv", index=False)
    FRAME.assign(application_id=FRAME.index, region="north").to_parquet(folder / "applications.parquet")
    (folder / "policy.pl").write_text("rejected :- age < 21.\n")
    return folder


@pytest.fixture
def here(files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "here"))
    return Path.cwd()


@pytest.mark.parametrize("page", RUN)
def test_a_pages_snippets_run(here, page):
    """A line that stands for several, or takes an ID, is a synopsis."""
    repo = "taught" if page == "knowledge" else "models"
    for words in commands(page):
        if not {"|", "ID"} & set(words):
            more = ["--repo", repo, *["--no-ray"] * (page == "batch")]
            done = CliRunner().invoke(main, [*[word for word in words if word != "--detach"], *more], "quit\n")
            assert done.exit_code == 0 or (done.exit_code >= 3 and page in ("bias", "jobs", "robustness")), done.output
    rows = FRAME[~loans.is_approved(FRAME)][:2]
    with whyserve.local(repo) as client:
        names = {"client": client, "model": "loans", "params": {}, "inputs": rows, "rows": rows}
        for code in blocks(page, "python"):
            exec(code, names | dict.fromkeys(("row", "applicant"), rows[:1]))


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page) and page != "extending"])
def test_each_command_and_option_exists(page):
    for words in commands(page):
        command = main
        while isinstance(command, click.Group):
            command = command.get_command(click.Context(command), words.pop(0))
        known = {name for one in command.params for name in (*one.opts, *one.secondary_opts)}
        assert set(re.findall(r"(?<![\w-])--[\w-]+", " ".join(words))) <= known


def test_each_link_leads_somewhere():
    for page, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            assert (ROOT / ("docs" * (page != "README")) / file).exists(), (page, file)
            headings = re.findall(r"^#+ (.*)", PAGES.get(Path(file).stem or page, ""), re.M)
            assert anchor in ["", *(re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings)], page


def test_an_explainer_is_one_file(here):
    (here / "typical.py").write_text(blocks("extending", "python")[0])
    script = blocks("extending", "sh")[0].strip() + " --json"
    variables = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    answer = json.loads(subprocess.check_output(["bash", "-ec", script], env=variables))
    larger = whyserve.configure_model("models", "loans", background=100).ref
    exact = whyserve.local("models").explain(larger, "applicant.csv", "occlusion").values
    assert answer["params"]["donors"] == 32 and answer["trust"]
    assert (np.abs(answer["values"] - exact) <= 4 * np.array(answer["std_errors"])).all()
