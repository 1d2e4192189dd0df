"""Spectral relevance analysis of pictures, tables and sequences."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as some
from sklearn.linear_model import LinearRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier
from xgboost import XGBClassifier

import squares
import whyserve
from networks import IMAGES, Residual
from squares import LABELS, PICTURES, draw
from whyserve.concepts import spectral, spots
from whyserve.concepts.sequences import misfits, temporal_prototypes
from whyserve.core.work import Work

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("landmarks", [1000, 150])
def test_the_eigengap_finds_planted_groups(monkeypatch, landmarks):
    monkeypatch.setattr(spectral, "LANDMARKS", landmarks)
    groups = np.repeat(range(4), [200, 120, 50, 30])
    vectors = np.eye(12)[groups] + np.random.default_rng(0).normal(0, 0.08, (400, 12))
    found = spectral.analyse(vectors, None, 0, Work())
    assert adjusted_rand_score(groups, found.assignments) == 1 and found.separations.min() > 0.5
    assert KNeighborsClassifier().fit(found.embedding[::2], groups[::2]).score(found.embedding[1::2], groups[1::2]) == 1
    assert not spectral.analyse(vectors[:200], None, 0, Work()).assignments.any()


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.9])
def test_a_faint_mark_is_told_from_a_strong_part_that_moves(share):
    random, maps = np.random.default_rng(0), np.zeros((300, 32, 32), np.float32)
    for one, (top, left) in zip(maps, random.integers(8, 26, (300, 2)), strict=True):
        one[top : top + 5, left : left + 5] = 1
    has = random.random(300) < share
    maps[has, 1:4, 1:4] = random.uniform(0.3, 0.5, (has.sum(), 1, 1))
    contrast = spots.contrasts(maps)
    assert spots.marked(contrast).T.tolist() == [has.tolist()] * bool(share)
    in_one_place = np.flatnonzero(~has & (maps[:, 16, 16] > 0))
    assert spots.judge(contrast, in_one_place)[1] < 0.5 and (not share or spots.judge(contrast, has)[1] > 0.5)


def test_a_leaking_column_and_a_rare_subgroup_lead_a_tables_clusters(client, add):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(1500, 4)), columns=[*"abcd"])
    frame["leak"], frame["rare"] = (random.random(1500) < chance for chance in (0.2, 0.03))
    truths = (frame.a + frame.b + frame.c > 1) | frame.leak | frame.rare
    name = add(XGBClassifier(n_estimators=40, max_depth=3).fit(frame, truths), frame)
    report = client.find_clusters(name).result()
    positive = np.flatnonzero(np.array(client.predict(name, frame).labels) == 1)
    assert (report.method, report.target, report.indices.tolist()) == ("shap", 1, positive.tolist())
    rare, first, *rest = report.clusters
    assert [report.feature_names[one.mean_map.argmax()] for one in (rare, first)] == ["rare", "leak"]
    assert (rare.kind, rare.members.tolist()) == ("rare", np.flatnonzero(frame.rare & ~frame.leak).tolist())
    assert first.members.tolist() == np.flatnonzero(frame.leak).tolist() and first.prototype in first.members
    assert first.focus > 0.5 and first.shortcut > 0.4
    assert 1 <= len(rest) <= 2 and all(one.shortcut < 0.2 and one.kind == "typical" for one in rest)
    expected = client.explain(name, frame.iloc[first.members], target=1).values.mean(axis=0)
    np.testing.assert_allclose(first.mean_map, expected, atol=1e-4)
    assert len(client.find_clusters(name, frame[:300], clusters=5, method="occlusion").result().clusters) == 5


def test_sequences_get_their_typical_runs(client, add, tmp_path):
    places, name = [(2, 2), (12, 22), (22, 4)], add(squares.network(), PICTURES, LABELS)
    for number in range(9):
        run = [0] * (3 + number % 3) + [1] * 4 + [2] * 4 if number < 6 else [2] * 6 + [0] * 6
        squares.save([draw(blue=places[step]) for step in run], tmp_path / "clips" / f"clip {number}")
    report = client.find_clusters(name, tmp_path / "clips", sequences=True).result()
    strongest = [np.unravel_index(one.mean_map.argmax(), (32, 32)) for one in report.clusters]
    usual, other = report.temporal_prototypes
    assert [strongest[at] for at in usual.clusters] == places and other.clusters == usual.clusters[::-2]
    assert (usual.durations, usual.fit, usual.compression, other.compression) == ([4, 4, 4], 1, 4, 6)
    assert sorted(other.sequences) == [str(tmp_path / "clips" / f"clip {number}") for number in (6, 7, 8)]
    report.plot(tmp_path / "runs.png")


@given(some.lists(some.integers(0, 2), min_size=1, max_size=8), some.lists(some.integers(0, 2), min_size=1, max_size=4))
def test_misfits_equal_brute_force(frames, run):
    stretched = (
        np.repeat(run, np.diff([0, *cuts, len(frames)])) for cuts in combinations(range(1, len(frames)), len(run) - 1)
    )
    assert misfits(np.array(frames), tuple(run)) == min(((one != frames).sum() for one in stretched), default=np.inf)


def test_runs_survive_noise_and_sequences_that_are_too_short():
    random = np.random.default_rng(0)
    clips = [np.repeat(run, random.integers(5, 10, len(run))) for run in [(0, 1, 2)] * 40 + [(3, 1)] * 20] + [[1]]
    frames, ids = np.concatenate(clips), [str(at) for at, clip in enumerate(clips) for _ in clip]
    noisy = np.where(random.random(len(frames)) < 0.1, random.integers(0, 4, len(frames)), frames)
    first, second, short = temporal_prototypes(ids, noisy)
    assert (first.clusters, second.clusters, short.sequences) == ([0, 1, 2], [3, 1], ["60"])
    assert sorted(map(int, first.sequences)) == list(range(40)) and 0.88 < first.fit < 0.97


def test_odd_requests(client, add):
    rows = np.ones((12, 2))
    flat = client.find_clusters(add(LinearRegression().fit(rows, np.ones(12)), rows)).result()
    assert [(one.size, one.kind) for one in flat.clusters] == [(12, "typical")] and flat.to_dict()["embedding"]
    name = add(Residual(), IMAGES)
    with pytest.raises(whyserve.InvalidArgument, match="multi-class model needs one"):
        client.find_clusters(name)
    with pytest.raises(whyserve.InvalidArgument, match=r"needs 10 or more; \d of the 6 inputs are predicted as '2'"):
        client.find_clusters(name, target=2).result()
    with pytest.raises(whyserve.InvalidArgument, match="one for each of the 6 inputs; got 2"):
        client.find_clusters(name, target=2, sequences=["a", "b"])
    with pytest.raises(whyserve.InvalidArgument, match="from 1 to 30"):
        client.find_clusters(name, target=2, clusters=0)
