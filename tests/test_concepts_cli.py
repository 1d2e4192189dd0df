"""`whyserve concepts`, and the demo's scenes with their known parts."""

import json
import re

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import squares
import whyserve
from squares import LABELS, MASKS, PICTURES
from whyserve.cli import teapot_tour
from whyserve.cli.main import main
from whyserve.demo import matches, teapots
from whyserve.demo.scenes import LABELS as POTS
from whyserve.demo.scenes import MARK, PARTS, make_scenes

pytestmark = pytest.mark.filterwarnings("ignore")
NAME = r"[red]$\frac{$ rouge"


@pytest.fixture
def run(repo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for at, label in enumerate(LABELS):
        squares.save(PICTURES[at::2], tmp_path / "data" / label)
    squares.save(MASKS["red"][::2], tmp_path / "masks")
    whyserve.add_model(repo, "m", squares.network(), "data", LABELS)

    def invoke(*arguments, status=0, group="concepts"):
        result = CliRunner().invoke(main, [group, *arguments, "--repo", str(repo)], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return invoke


def shows(file, colour):
    return (np.abs(np.asarray(Image.open(file).convert("RGB")).astype(int) - colour).max(axis=2) < 40).mean() > 0.001


def test_from_discovery_to_clusters(run):
    assert "no concepts yet" in run("list", "m")
    assert re.search(r"colours:0\+1 +colours +2 +warm \+100%", run("discover", "m"))
    assert f"is now called {NAME}." in run("name", "m", "colours:0+1", NAME)
    assert NAME in run("list", "m", "--plot", "gallery.png")
    assert shows("gallery.png", (255, 0, 0)) and shows("gallery.png", (0, 0, 255))
    taught = run("teach", "m", "red", "data/warm", "--masks", "masks", "--plot", "red.svg")
    assert "located in 100%" in taught and re.search(r"warm +20 +1.00 \(0.83 to 1.00\) .* yes", taught)
    assert f"{NAME} (+2)" in run("explain", "m", "data/warm/0.png", "data/cool/0.png", "--plot", "why.png")
    assert shows("why.png", (230, 159, 0))
    (one,) = json.loads(run("explain", "m", "data/warm/0.png", "--concept", "red", "--json"))["explanations"]
    assert {"id", "name", "relevance", "heatmap", "regions"} <= one["concepts"][0].keys()
    ablated = run("ablate", "m", "data", "--concept", "colours:3")
    assert "is 1.000, against the true labels" in ablated and re.search(r"the chosen +1 +1 +0.333 +50.0%", ablated)
    assert "its own predictions" in run("ablate", "m", "masks/0.png", "--concept", "red")
    assert "20 inputs of m:1, by their lrp maps for cool" in run(
        "clusters", "m", "--clusters", "3", "--plot", "map.pdf"
    )
    job = json.loads(run("list", "--json", group="jobs"))[0]
    assert len(json.loads(run("wait", job["id"], "--json", "--plot", "map.png", group="jobs"))["clusters"]) == 3
    assert "Forgot 1 concept." in run("forget", "m", "red")


def test_an_unreadable_file_in_a_folder_is_named(run, tmp_path):
    (tmp_path / "data/warm/broken.jpg").write_bytes(b"\xff\xd8 cut short")
    (tmp_path / "data/warm/notes.txt").write_text("no picture")
    for command in (["discover", "m"], ["teach", "m", "red"], ["ablate", "m"], ["clusters", "m"], ["explain", "m"]):
        assert re.search(r"error: data/warm/broken.jpg: .* \[UNREADABLE_IMAGE]", run(*command, "data", status=1))
    assert "no concepts yet" in run("list", "m")


def test_scenes_hold_what_their_variant_promises():
    parts, moved, marked = (make_scenes(200, variant) for variant in ("parts", "arrangement", "mark"))
    np.testing.assert_array_equal(np.intersect1d(parts.showing("handle"), parts.showing("spout")), range(1, 200, 2))
    np.testing.assert_array_equal(make_scenes(3).pictures, parts.pictures[:3])
    assert not len(parts.showing(MARK)) and 80 < marked.labels[marked.showing(MARK)].sum() == len(marked.showing(MARK))
    np.testing.assert_array_equal(
        marked.pictures[~marked.masks(MARK).any(axis=(1, 2))], np.delete(parts.pictures, marked.showing(MARK), axis=0)
    )
    for part in PARTS:
        assert abs(np.diff(np.bincount(moved.labels[moved.showing(part)], minlength=2))) < 20
    tops = [moved.masks(part).any(axis=2).argmax(axis=1) for part in ("flowers", "body")]
    np.testing.assert_array_equal(tops[0] > tops[1], moved.labels)


def test_the_parts_are_located_and_the_network_needs_its_concepts(client, add):
    seen, unseen = make_scenes(140), make_scenes(100, seed=1)
    name, found = add(teapots.trained(), seen.pictures, POTS), []
    for part in ("handle", "lid"):
        some, others = seen.showing(part)[: teapots.EXAMPLES], seen.lacking(part, teapots.EXAMPLES)
        taught = client.teach_concept(name, part, seen.pictures[some], seen.masks(part)[some], counterexamples=others)
        found.append(matches.locate(client, name, unseen, taught.result()))
    assert np.average([one.located for one in found], weights=[one.scenes for one in found]) >= 0.98
    assert min(one.located for one in found) > 0.95 and min(one.overlap for one in found) > 0.5
    matched = matches.match(client, name, unseen, client.discover_concepts(name).result())
    assert {"body", "handle"} <= {one.part for one in matched if one.share > 3 * one.chance}
    report = client.ablate_concepts(
        name, inputs=unseen.pictures, labels=np.array(POTS)[unseen.labels], draws=4
    ).result()
    chosen, *controls = (report.f1 - arm.f1 for arm in (report.chosen, report.random, report.irrelevant))
    assert report.f1 > 0.98 and chosen > max(0.25, 3 * max(controls))
    assert "shortcut" not in [one.kind for one in client.find_clusters(name).result().clusters]


def test_the_demo_finds_the_corner_mark(tmp_path, monkeypatch):
    monkeypatch.setattr(teapot_tour, "PARTS", ["spout"])
    monkeypatch.setattr(teapots, "WIDTH", 32)
    monkeypatch.setattr(teapots, "SCENES", 600)
    monkeypatch.setattr(teapots, "EXAMPLES", 4)
    monkeypatch.setattr(teapots, "UNSEEN", 200)
    shown = CliRunner().invoke(main, ["demo", "mark", "--dir", str(tmp_path)], catch_exceptions=False).output
    caught, marked, others = map(int, re.search(r"holds (\d+) of the (\d+) marked scenes, and (\d+)", shown).groups())
    assert re.search(r"0 +shortcut .* bottom left", shown) and caught > marked / 3 and others == 0
    assert {"gallery.png", "explained.png", "clusters.png"} <= {file.name for file in (tmp_path / "mark").iterdir()}
