"""Dialogues and the console, at real gateways that ask for keys."""

import asyncio
import http.server
import threading

import pandas as pd
import pytest
from playwright.sync_api import expect
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import whyserve
from console import ask, open_view
from servers import FRAME, SCORE, X, call, descendants, eventually, metric
from whyserve.gateway.access.keys import editing

ROLES = {"plain": ("explain",), "expert": ("cases", "curate"), "admin": ("admin",)}
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    with editing(file := tmp_path_factory.mktemp("keys") / "keys.yaml", create=True) as listed:
        return file, {name: listed.add(name=name, roles=roles).new_secret() for name, roles in ROLES.items()}


@pytest.fixture(scope="module")
def server(gateway, keys):
    with gateway("--keys", keys[0]) as running:
        yield running


@pytest.fixture
def of(server, keys):
    return {name: whyserve.connect(server.grpc, api_key=key) for name, key in keys[1].items()}


def test_another_gateway_goes_on_and_answers_as_this_process_does(of, cluster, client):
    questions = ["what if age were 70", "why?", "near miss", "back", "what would change the outcome?", "trust?"]
    served, local = (one.dialogue("loans", FRAME[:1]) for one in (of["expert"], client))

    async def go_on():
        async with whyserve.connect_async(cluster.grpc) as aio:
            resumed = await aio.resume_dialogue(served.id)
            return [await resumed.ask(question) for question in questions[1:]]

    answers = [served.ask(questions[0]), *asyncio.run(go_on())]
    assert [one.text for one in answers] == [local.ask(question).text for question in questions]
    assert all(one.answered and "age were 70" in one.text for one in answers)


def test_a_dialogue_is_its_callers_and_gives_no_more_than_the_roles(of, repo):
    whyserve.add_model(repo, "untaught", LogisticRegression().fit(X, X[:, 0] > 0), X)
    own = of["plain"].dialogue("untaught", X[0])
    assert not (refused := own.ask("show similar cases")).answered and "role cases" in refused.text
    assert "role curate" in own.ask("how?").text and not of["plain"].jobs()
    with pytest.raises(whyserve.PermissionDenied):
        of["plain"].cases("untaught", X[0])
    with pytest.raises(whyserve.NotFound):
        of["expert"].resume_dialogue(own.id)
    assert of["admin"].resume_dialogue(own.id).ask("show similar cases").figures
    assert not of["plain"].resume_dialogue(own.id).answers[-1].figures
    own.ask("what if x1 were 4711.25")
    assert "4711" not in str([record.request for record in of["plain"].audit_log()])


def test_a_turn_ends_with_its_caller(server, keys, repo):
    key, body = keys[1]["admin"], {"model": "network", "inputs": X[:1].tolist()}
    started = call(server, "/api/v1/StartDialogue", body, key).fields["dialogue"]
    asked = {"id": started["id"], "question": {"kind": "general"}}
    assert call(server, "/api/v1/Ask", asked, key, whyserve_timeout="0.2").status == 504
    eventually(lambda: metric(server, "whyserve_queue_depth", key) == 0, 5)
    assert len(call(server, "/api/v1/GetDialogue", {"id": started["id"]}, key).fields["dialogue"]["turns"]) == 1


def test_the_console_shows_names_as_text_and_loads_nothing_from_elsewhere(server, keys, repo, page):
    frame = pd.DataFrame({MARKUP: FRAME.age, "city": FRAME.city.replace("Oslo", "<b>Oslo</b>")})
    encode = make_column_transformer((OneHotEncoder(), ["city"]), remainder="passthrough")
    model = make_pipeline(encode, LogisticRegression()).fit(frame, SCORE > 0)
    whyserve.add_model(repo, "marked", model, frame, ["<script>no</script>", "<i>yes"])
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    page.goto(f"http://{server.http}/console#marked")
    page.get_by_label("Key", exact=True).fill(keys[1]["expert"])
    page.keyboard.press("Enter")
    page.get_by_text("Paste CSV or JSON").press("Enter")
    page.get_by_label("CSV or JSON", exact=True).fill(f"city;{MARKUP}\n<b>Oslo</b>;20,5")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".answer")).to_contain_text("<script>no</script>")
    assert f"{MARKUP} = 20.5" in ask(page, "why? <u>").inner_text()
    assert "being learned" in ask(page, "how?").inner_text()
    expect(page.locator(".answer").last).to_contain_text("The model says")
    assert "<b>Oslo</b>" in ask(page, "near miss").inner_text()
    assert page.locator("main :is(img, script, b, i, u)").count() == 0

    open_view(page, "Clusters")
    page.get_by_role("button", name="Find clusters").click()
    expect(page.get_by_role("heading", name="Cluster 0")).to_be_visible()
    assert page.locator(".map circle").count() == model.predict(frame).sum()
    assert all(address.startswith(f"http://{server.http}/") for address in addresses)


def test_another_site_can_neither_call_nor_frame_the_console(cluster, page):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{site.server_port}/")
        before = metric(cluster, "whyserve_requests_total", rpc="ListMethods")
        send = "url => fetch(url, {method: 'POST', mode: 'no-cors', body: '{}'}).then(reply => reply.type)"
        assert page.evaluate(send, f"http://{cluster.http}/api/v1/ListMethods") == "opaque"
        assert metric(cluster, "whyserve_requests_total", rpc="ListMethods") == before
        page.set_content(f'<iframe src="http://{cluster.http}/console/"></iframe>')
        assert page.frames[1].locator("nav").count() == 0
        site.shutdown()


def test_feedback_has_authors_and_a_killed_training_changes_nothing(of, cluster, repo):
    whyserve.add_model(repo, "corrected", LogisticRegression().fit(X, X[:, 0] > 0), X)
    with pytest.raises(whyserve.PermissionDenied):
        of["plain"].give_feedback("corrected", ignore="x0")
    theirs = of["admin"].give_feedback("corrected", ignore="x0")
    with pytest.raises(whyserve.NotFound):
        of["expert"].withdraw_feedback("corrected", theirs.id)
    assert [one.author for one in of["expert"].feedback("corrected").feedback] == ["admin"]
    with pytest.raises(whyserve.PermissionDenied):
        of["expert"].inject_knowledge("fresh", data=FRAME, label_column="city")

    job = of["expert"].apply_feedback("corrected", epochs=1000)
    eventually(lambda: job.stage == "training", 120)
    descendants(cluster, "run_job")[0].kill()
    assert whyserve.Repository(repo).versions("corrected") == [1]
    assert job.result().model == "corrected:2" and job.to_dict()["attempts"] == 2
    assert of["plain"].model("corrected").version == 1
