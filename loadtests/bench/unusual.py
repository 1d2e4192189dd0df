"""Unusual models: each feature in process, and SHAP through each interface beside its peer."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shap
import urllib3
from lightgbm import LGBMClassifier
from lime.lime_tabular import LimeTabularExplainer
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import whyserve
from loadtests.bench import cases
from loadtests.bench.measure import duration, heading, line, once, ratio, timed
from whyserve.serving.background import running_server

_SEEN, _CALLS = 5000, 5


def _frame(x: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(x).add_prefix("x")


def models() -> Iterator[tuple[str, cases.Case]]:
    random = np.random.default_rng(7)
    x, y = cases.synthetic(1000)
    forest = RandomForestClassifier(100, random_state=0).fit(_frame(x[:_SEEN]), y[:_SEEN])
    title = "random forest 100, full depth, 1,000 columns"
    yield "wide", cases.Case(title, forest, _frame(x[:_SEEN]), _frame(x[_SEEN:]), forest.predict_proba)

    x = random.normal(size=(6000, 40))
    y = (x @ random.normal(size=(40, 100))).argmax(axis=1)
    boosted = LGBMClassifier(n_estimators=20, num_leaves=15, verbose=-1).fit(_frame(x[:_SEEN]), y[:_SEEN])
    title = "LightGBM, 100 classes, 40 columns"
    yield "classes", cases.Case(title, boosted, _frame(x[:_SEEN]), _frame(x[_SEEN:]), boosted.booster_.predict)

    x = np.hstack([random.integers(0, 2000, (6000, 2)), random.normal(size=(6000, 18))])
    frame = _frame(x).assign(**{f"x{at}": [f"id-{code:.0f}" for code in x[:, at]] for at in (0, 1)})
    known = [[f"id-{code}" for code in range(2000)]] * 2
    encode = make_column_transformer((OneHotEncoder(categories=known), ["x0", "x1"]), remainder="passthrough")
    network = MLPClassifier((64,), max_iter=10, random_state=0)
    model = make_pipeline(encode, network).fit(frame[:_SEEN], (x[:, 0] % 2 + x[:, 2] * x[:, 3] + x[:, 4] > 0.5)[:_SEEN])
    (first, last), (bias, offset) = network.coefs_, network.intercepts_

    def function(rows: np.ndarray) -> np.ndarray:
        hidden = first[rows[:, 0].astype(int)] + first[2000 + rows[:, 1].astype(int)] + rows[:, 2:] @ first[4000:]
        return np.maximum(hidden + bias, 0) @ last + offset

    title = "MLP, 20 columns, two of 2,000 strings"
    yield (
        "strings",
        cases.Case(title, model, frame[:_SEEN], frame[_SEEN:], function, lambda rows: x[rows.index], [0, 1]),
    )


def _median(call: Callable[[int], Any], count: int = _CALLS) -> float:
    call(count)
    return timed(call, range(count))[0]


def _peers(case: cases.Case) -> dict[str, float]:
    """The seconds for one row, and one class if the library can leave the others out."""
    rows = case.to_numbers(case.inputs)
    lime = LimeTabularExplainer(
        case.to_numbers(case.data), "regression", categorical_features=case.categorical, feature_selection="none"
    )
    seconds = {"lime": _median(lambda at: lime.explain_instance(rows[at], lambda x: case.function(x)[:, -1]), 3)}
    if case.categorical:
        kernel = shap.KernelExplainer(case.function, case.background)
        return seconds | {"shap": _median(lambda at: kernel.shap_values(rows[at], l1_reg=False, silent=True))}
    trees = shap.TreeExplainer(case.model, case.background)
    return seconds | {"shap": _median(lambda at: trees.shap_values(rows[at : at + 1], check_additivity=False))}


def features(client: Any, name: str, case: cases.Case) -> Iterator[tuple[str, float]]:
    def row(at: int) -> pd.DataFrame:
        return case.inputs[at : at + 1]

    label = client.model(name).labels[-1]
    for method in ("shap", "lime", "occlusion", "ciu", "anchors"):
        yield method, _median(lambda at, method=method: client.explain(name, row(at), method, seed=at, cache=False), 3)
    yield "shap, 100 rows", once(lambda: client.explain(name, case.inputs[:100], cache=False))[0]
    yield "predict", _median(lambda at: client.predict(name, row(at)))
    yield "verify", _median(lambda at: client.explain(name, row(at), verify=True, cache=False), 3)
    yield "counterfactuals", _median(lambda at: client.counterfactuals(name, row(at)), 3)
    yield "similar cases", _median(lambda at: client.cases(name, row(at)))
    yield "dialogue: why?", _median(lambda at: client.dialogue(name, row(at)).ask("why?"))
    yield "rules", once(lambda: client.learn_rules(name).result())[0]
    yield "audit", once(lambda: client.audit(name, "x4", target=label).result())[0]
    client.give_feedback(name, ignore="x4")
    yield "feedback", once(lambda: client.apply_feedback(name).result())[0]


def _interfaces(server: Any, repo: Path, name: str, case: cases.Case) -> Iterator[tuple[str, float]]:
    records = case.inputs[: _CALLS + 1].to_dict("records")
    for title, client in (("in process", whyserve.local(repo)), ("gRPC", whyserve.connect(server.grpc))):
        yield title, _median(lambda at, client=client: client.explain(name, records[at], cache=False))
    url = f"http://{server.http}/api/v1/Explain"

    def post(at: int) -> None:
        assert urllib3.request("POST", url, json={"model": name, "inputs": records[at : at + 1]}).status == 200

    yield "HTTP", _median(post)
    (file := repo / ".row.json").write_text(json.dumps(records[:1]))
    command = [sys.executable, "-m", "whyserve", "explain", name, file, "--address", server.grpc]
    yield "CLI", _median(lambda _: subprocess.run(command, check=True, capture_output=True), 3)


def run(repo: Path) -> None:
    chosen, client = dict(models()), whyserve.local(repo)
    for name, case in chosen.items():
        whyserve.add_model(repo, name, case.model, case.data, background=case.data[:100])
    peers = {name: _peers(case) for name, case in chosen.items()}

    def table(title: str, timings: Callable[[str, cases.Case], Iterator[tuple[str, float]]], peer: str = "") -> None:
        columns = {name: dict(timings(name, case)) for name, case in chosen.items()}
        heading(title, "", *(case.title for case in chosen.values()))
        for what in next(iter(columns.values())):
            against = {name: own.get(peer or what) for name, own in peers.items()}
            cells = [(own[what], against[name]) for name, own in columns.items()]
            line(what, *(duration(ours) + (f", {ratio(theirs / ours)}" if theirs else "") for ours, theirs in cells))

    table("Each feature in process, and its ratio to the peer", lambda name, case: features(client, name, case))
    with running_server(repo) as server:
        table("SHAP of one row, against shap in process", lambda *one: _interfaces(server, repo, *one), "shap")
