"""The docs' snippets that need no server, on small models."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import click
import joblib
import numpy as np
import pytest
from PIL import Image

import squares
import whyserve
from loadtests.bench import puzzles
from snippets import PAGES, ROOT, blocks, commands, is_synopsis, run
from whyserve.cli.main import main
from whyserve.demo import loans

ELSEWHERE = {"networks", "audit-log", "clients", "extending", "http", "load", "migrating", "remote-models", "security"}
NEEDS_CONTAINERS = {"deploy"}
RUN = [page for page in PAGES if blocks(page, "(?:sh|python)") and page not in ELSEWHERE | NEEDS_CONTAINERS]
FRAME = loans.make_applications(400)


TRAINS = puzzles.trains("one clause", 60)


def draw_pictures(folder):
    """Coloured squares stand in for teapots and for ResNet."""
    for at, label in enumerate(("teapot", "vase")):
        squares.save(squares.PICTURES[at::2], folder / "test" / label)
    for name, pictures in (("tails", squares.PICTURES[::2]), ("no-tails", squares.PICTURES[1::2])):
        squares.save(pictures, folder / name)
    squares.save(squares.MASKS["red"][::2], folder / "tail-masks")
    for name in ("ocelot.jpg", "photo.jpg"):
        Image.fromarray(squares.PICTURES[0]).save(folder / name)
    for name in ("resnet", "teapots"):
        whyserve.add_model(folder / "models", name, squares.network(), folder / "test", ["teapot", "vase"])
    with whyserve.local(folder / "models") as client:
        client.name_concept("teapots", "colours:0", "handle"), client.name_concept("teapots", "colours:3", "spout")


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
    shutil.copy(folder / "applications.parquet", folder / "all.parquet")
    joblib.dump(trained["loans-network"], folder / "model.joblib")
    draw_pictures(folder)
    (folder / "trains").mkdir()
    for name, text in (("bk", TRAINS.facts), ("exs", TRAINS.examples), ("bias", TRAINS.bias)):
        (folder / "trains" / f"{name}.pl").write_text(text)
    return folder


@pytest.fixture
def here(files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "here"))
    return Path.cwd()


@pytest.mark.parametrize("page", RUN)
def test_a_pages_snippets_run(here, page):
    repo = "taught" if page == "knowledge" else "models"
    if page == "README":
        shutil.rmtree("models/loans")
    replaced = {"layer4:5+25": "colours:0+1", " --detach": "", "--id customer": "--id application_id"}
    for words in commands(page, **replaced):
        stood_in = any(word.startswith("timm:") for word in words)
        if not (is_synopsis(words) or stood_in or words == ["serve"]):
            more = ["--no-ray"] * (words[0] == "batch")
            run(words, "--repo", repo, *more, codes=(0, 3, 4) if words[0] in ("audit", "robustness") else (0,))
    rows = FRAME[~loans.is_approved(FRAME)][:2]
    names = {"whyserve": whyserve, "model": "loans", "params": {}, "inputs": rows, "rows": rows}
    names |= {"row": rows[:1], "applicant": rows[:1], **vars(TRAINS)}
    if page == "models":
        names |= {"repo": repo, "name": "new", "model": "model.joblib", "data": FRAME, "labels": loans.LABELS}
    with whyserve.local(repo) as client:
        for code in blocks(page, "python", **{'connect("127.0.0.1:50051")': 'local("models")'}):
            exec(code, names | {"client": client})


def test_the_example_of_settings(here):
    Path("settings.yaml").write_text(blocks("models", "yaml")[0])
    card = whyserve.configure_model("models", "loans", settings="settings.yaml")
    assert card.threshold == 0.4 and "wealth" in [feature.name for feature in card.features]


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
