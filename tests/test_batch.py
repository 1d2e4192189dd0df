"""`whyserve batch`, against the in-process client and pandas."""

import csv
import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from samples import people
from servers import X, eventually, fill, have_ended
from traces import assert_only_loopback, tracer
from whyserve.batch import sheets
from whyserve.cli.main import main

PEOPLE = people(900, seed=1)[0].assign(key=[f"{at:04}" for at in range(900)], region=["north", "south", "=cmd"] * 300)
STORED = Path(__file__).parent / "stored/format-2"


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    folder = fill(tmp_path_factory.mktemp("models"))
    for name in ("image", "text"):
        shutil.copytree(STORED / name, folder / name)
    return folder


@pytest.fixture
def batch(repo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sheets, "BLOCK_BYTES", 8000)

    def run(model, data, *options, out="out", fails=""):
        done = CliRunner().invoke(
            main,
            ["batch", model, data, "--repo", str(repo), "--out", out, "--no-ray", *options],
            catch_exceptions=False,
        )
        assert done.exit_code == bool(fails) and fails in " ".join(done.output.split()), done.output
        return None if fails else pd.read_parquet(f"{out}/explanations")

    return run


def values(answers):
    return answers.filter(like="attribution.").to_numpy()


def test_answers_and_the_report_equal_those_of_one_call(batch, client):
    PEOPLE.to_csv("data.csv", index=False)
    answers, expected = (
        batch("loans", "data.csv", "--id", "Key", "--cohort", "region"),
        client.explain("loans", PEOPLE, target="approved"),
    )
    assert answers.Key.tolist() == PEOPLE.key.tolist() and answers.row.tolist() == list(range(900))
    assert len(list(Path("out/explanations").iterdir())) > 3
    np.testing.assert_array_equal(values(answers), expected.values)
    assert answers.prediction.tolist() == client.predict("loans", PEOPLE).labels and set(answers.target) == {"approved"}
    report = json.loads(Path("out/report.json").read_text())
    np.testing.assert_allclose(report["importance"], np.abs(expected.values).mean(axis=0))
    for group in report["cohorts"]["region"]:
        np.testing.assert_allclose(group["mean"], expected.values[PEOPLE.region == group["label"]].mean(axis=0))
    assert [group["rows"] for group in report["cohorts"]["prediction"]] == answers.prediction.value_counts().tolist()
    page = Path("out/report.html").read_text()
    assert all(part in page for part in ("Importance", "Beeswarm", "Effect against income", "By region"))


def parquet_folder(path):
    path.mkdir()
    typed = PEOPLE.astype({"city": "category", "floor": "Int8"})
    typed[:400].to_parquet(path / "a.parquet"), typed[400:].to_parquet(path / "b.parquet"), (path / "_SUCCESS").touch()


FORMS = {
    "german.csv": lambda path: PEOPLE.to_csv(path, sep=";", decimal=",", index=False, encoding="utf-8-sig"),
    "quoted.csv": lambda path: PEOPLE.assign(note='a "b",\nc').to_csv(
        path, quoting=csv.QUOTE_ALL, lineterminator="\r\n"
    ),
    "titled.csv": lambda path: path.write_text("Applications\n\n" + PEOPLE.to_csv(index=False).replace("\n", "\n\n")),
    "joined.csv": lambda path: path.write_text(PEOPLE[:300].to_csv(index=False) + PEOPLE[300:].to_csv(index=False)),
    "spaced.csv": lambda path: path.write_text(PEOPLE.to_csv(index=False).replace(",", ", ").rstrip()),
    "money.csv": lambda path: PEOPLE.assign(income=PEOPLE.income.map("${:,}".format)).to_csv(path, index=False),
    "packed.csv.gz": lambda path: path.write_bytes(gzip.compress(PEOPLE.to_csv(index=False).encode())),
    "parts": parquet_folder,
}


@pytest.mark.parametrize("name", FORMS)
def test_files_as_people_save_them(batch, client, name):
    FORMS[name](Path(name))
    answers = batch("loans", name, "--id", "key")
    assert answers.key.tolist() == PEOPLE.key.tolist() and answers.row.tolist() == list(range(900))
    np.testing.assert_array_equal(values(answers), client.explain("loans", PEOPLE, target="approved").values)


@given(st.lists(st.lists(st.text(' ,"\n\rab', max_size=5), min_size=2, max_size=2), max_size=12), st.integers(8, 40))
def test_blocks_of_any_size_hold_every_row_once(tmp_path_factory, rows, size):
    rows = [[str(at), *row] for at, row in enumerate([["x", "y"], *rows])]
    with (path := tmp_path_factory.getbasetemp() / "blocks.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["n", "a", "b"], *rows])
    sheet = sheets.BigSheet(path, ["n", "a", "b"], [])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sheets, "BLOCK_BYTES", size)
        found = [list(row.values()) for block in sheet.blocks() for row in block.cells.to_pylist()]
    assert [[cell.lstrip(" ") for cell in row] for row in found] == [[cell.lstrip(" ") for cell in row] for row in rows]


def test_bad_rows_are_listed_and_users_text_stays_text(batch):
    keys = ["=1+1", "+a", "-b", " @c", "<script>", "fine"]
    rows = PEOPLE[:6].assign(key=keys, region="<script>").astype({"age": object})
    rows.loc[1, "age"], rows.loc[2, "city"] = "old", "=HYPERLINK()"
    Path("data.csv").write_text(rows.to_csv(index=False) + "1,2\n")
    answers = batch("loans", "data.csv", "--id", "key", "--csv", "--cohort", "region")
    assert answers.key.tolist() == ["=1+1", "@c", "<script>", "fine"] and answers.row.tolist() == [0, 3, 4, 5]
    rejected, exported = pd.read_csv("out/rejected.csv", keep_default_na=False), pd.read_csv("out/explanations.csv")
    assert rejected[["key", "row", "reason"]].to_numpy().tolist() == [
        ["'+a", 1, "NOT_A_NUMBER"],
        ["'-b", 2, "UNSEEN_CATEGORY"],
        ["", 6, "MALFORMED_ROW"],
    ]
    assert "line 8 has 2 cells" in rejected.message[2] and exported.key.tolist()[:2] == ["'=1+1", "'@c"]
    np.testing.assert_allclose(values(exported), values(answers))
    assert "<script>" not in Path("out/report.html").read_text()


def test_mistakes_are_named_and_no_output_is_replaced(batch):
    PEOPLE.to_csv("data.csv", index=False)
    batch("loans", "data.csv", "--id", "kee", fails="did you mean 'key'")
    batch("network", "data.csv", fails="the model needs the columns 'x0'")
    batch("loans", "data.csv", out=".", fails="holds other files")
    Path("open.csv").write_text(PEOPLE.to_csv(index=False) + '1,"Oslo\n')
    batch("loans", "open.csv", fails="quote that is never closed")
    first = batch("loans", "data.csv")
    batch("loans", "data.csv", "--method", "lime", fails="another method")
    PEOPLE[1:].to_csv("data.csv", index=False)
    batch("loans", "data.csv", fails="other data")
    assert pd.read_parquet("out/explanations").equals(first)


def test_a_deleted_part_is_made_again_and_the_others_are_not(batch):
    PEOPLE.to_csv("data.csv", index=False)
    whole, (first, second, *_) = batch("loans", "data.csv"), sorted(Path("out/explanations").iterdir())
    stamp = first.stat().st_mtime_ns
    second.unlink()
    assert batch("loans", "data.csv").equals(whole) and first.stat().st_mtime_ns == stamp


def test_pictures_and_texts(batch, client):
    Path("photos/more").mkdir(parents=True)
    picture = shutil.copy(next(STORED.glob("*.png")), "photos/more/a.png")
    Path("photos/broken.jpg").write_text("no picture")
    answers = batch("image", "photos", "--method", "saliency")
    assert answers.file.tolist() == ["more/a.png"] and pd.read_csv("out/rejected.csv").file.tolist() == ["broken.jpg"]
    expected = client.explain("image", Path(picture), "saliency", answers.target[0])
    np.testing.assert_allclose(answers["values"][0], expected.values[0].ravel(), atol=1e-6)
    texts = ["a dull film", " ", "not bad"]
    pd.DataFrame({"id": [7, 8, 9], "text": texts}).to_parquet("texts.parquet")
    answers = batch("text", "texts.parquet", "--id", "id", "--csv", out="words")
    expected = client.explain("text", texts[2], target=answers.target[1])
    assert answers.id.tolist() == [7, 9] and list(answers.words[1]) == expected.tokens[0]
    np.testing.assert_allclose(answers["values"][1], expected.values[0], atol=1e-6)
    assert pd.read_csv("words/explanations.csv").word.tolist() == ["a", "dull", "film", "not", "bad"]


def test_on_ray_it_survives_a_kill_and_stays_on_loopback(repo, client, program, tmp_path):
    rows = pd.DataFrame(np.tile(X, (4, 1))).add_prefix("x")
    rows.assign(key=range(len(rows))).to_parquet(tmp_path / "data.parquet")
    command = [sys.executable, "-m", "whyserve", "batch", "network", "data.parquet", "--id", "key", "--out", "out"]
    command += ["--repo", str(repo), "--method", "lime", "--samples", "100000"]
    parts = tmp_path / "out/explanations"
    with subprocess.Popen([*tracer(program, tmp_path / "calls"), *command], cwd=tmp_path) as traced:
        eventually(lambda: traced.poll() is not None or any(parts.glob("*.parquet")), 240)
        family = psutil.Process(traced.pid).children(recursive=True)
        os.kill(family[0].pid, signal.SIGKILL)
    eventually(lambda: have_ended(family))
    assert_only_loopback(tmp_path / "calls")
    assert 0 < len(pd.read_parquet(parts)) < len(rows)
    subprocess.run([*command, "--no-ray"], cwd=tmp_path, check=True)
    answers = pd.read_parquet(parts)
    assert answers.key.tolist() == list(range(len(rows)))
    expected = client.explain("network", X[[0, -1]], "lime", 1, samples=100_000).values
    np.testing.assert_allclose(values(answers)[[0, -1]], expected, atol=1e-9)


def test_a_decimal_mark_that_shows_late_is_not_guessed(batch):
    PEOPLE.assign(income=["21.500"] * 899 + ["21.500,25"]).to_csv("late.csv", index=False)
    batch("loans", "late.csv", fails="'income' has decimal commas")
