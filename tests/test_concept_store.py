"""Concepts and their names in SQLite and in PostgreSQL."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import squares
import whyserve
from squares import LABELS, MASKS, PICTURES
from whyserve.concepts import discovery
from whyserve.store.concepts import Concepts

NAME = "rouge'); DROP TABLE concepts; -- $x_{ 紅"


@pytest.fixture
def client(repo, url):
    whyserve.add_model(repo, "m", squares.network(), PICTURES, LABELS)
    with whyserve.local(repo, store=url) as opened:
        yield opened


def listed(client, model="m"):
    return {one.id: one.name for one in client.concepts(model)}


def test_a_name_shows_in_every_later_answer_about_its_version(client, repo, url):
    client.discover_concepts("m").result()
    assert client.explain_concepts("m", PICTURES[0])[0].concepts[0].name is None
    client.name_concept("m", "colours:0+1", f"  {NAME} ")
    again = client.explain_concepts("m", PICTURES[0])[0]
    assert again.cached and again.concepts[0].name == NAME and NAME in again.text
    whyserve.add_model(repo, "m", squares.network(), PICTURES, LABELS)
    with whyserve.local(repo, store=url) as later:
        assert later.ablate_concepts("m:1", NAME.upper()).result().chosen.concepts[0].name == NAME
        assert later.concepts("m:1")[NAME].examples and not later.concepts("m:2")


def test_a_named_concept_outlasts_discovery_until_it_is_forgotten(client):
    client.name_concept("m", "colours:1", "deep red")
    client.teach_concept("m", "blue", PICTURES[:8], MASKS["blue"][:8]).result()
    index = client.discover_concepts("m").result()
    assert {one.id: one.name for one in index} == {"colours:0": None, "colours:1": "deep red", "colours:3": None}
    assert index["deep red"].examples and client.concepts("m")[0].name == "blue"
    client.name_concept("m", "colours:0", "Deep red")
    assert sorted(client.forget_concepts("m", "deep red")) == ["colours:0", "colours:1"]
    client.discover_concepts("m").result()
    with pytest.raises(whyserve.FailedPrecondition, match=r"is part of colours:0\+1"):
        client.name_concept("m", "colours:1", "deep red")
    assert len(client.forget_concepts("m", everything=True)) == 3 and not listed(client)


@pytest.fixture
def pause(monkeypatch):
    """Holds a discovery just before its crops."""
    reached, go_on, show = threading.Event(), threading.Event(), discovery._show

    def paused(*arguments):
        reached.set()
        go_on.wait(60)
        show(*arguments)

    monkeypatch.setattr(discovery, "_show", paused)
    return reached, go_on


def test_a_name_given_during_a_discovery_is_kept(client, pause):
    job = client.discover_concepts("m")
    assert pause[0].wait(60)
    client.name_concept("m", "colours:1", "deep red"), client.name_concept("m", "colours:3", "blue")
    pause[1].set()
    assert [one.name for one in job.result()] == ["blue"]
    assert listed(client) == {"colours:1": "deep red", "colours:3": "blue"}


def test_a_cancelled_or_broken_discovery_leaves_the_last_index_whole(client, pause, monkeypatch):
    pause[1].set()
    client.discover_concepts("m").result()
    before = client.concepts("m").to_dict()
    pause[0].clear(), pause[1].clear()
    job = client.discover_concepts("m", merge=1)
    assert pause[0].wait(60)
    job.cancel(), pause[1].set()
    insert = Concepts._insert

    def cut_short(self, connection, new):
        insert(self, connection, new[:1])
        raise whyserve.Internal("INTERNAL", "cut short")

    monkeypatch.setattr(Concepts, "_insert", cut_short)
    with pytest.raises(whyserve.Internal, match="cut short"):
        client.discover_concepts("m", merge=1).result()
    assert client.concepts("m").to_dict() == before


def test_many_may_name_one_channel_at_once(client):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda at: client.name_concept("m", "colours:2", f"green {at}"), range(12)))
    assert list(listed(client)) == ["colours:2"]
    client.name_concept("m", "colours:2", "")
    assert not listed(client)
