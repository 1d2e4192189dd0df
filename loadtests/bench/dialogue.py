"""A dialogue's turns and the search for cases, through the gateway; and how long the misses' explanations are."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import whyserve
from loadtests.bench import cases
from loadtests.bench.measure import duration, heading, line, once
from whyserve.demo import loans
from whyserve.serving.background import running_server

_ROWS = 30
_QUESTIONS = (
    *("why?", "how?", "why not?", "what if age were 50?", "start over", "what would change the outcome?"),
    *("show a typical case", "show similar cases", "show a near miss", "how does it decide in general?"),
    "can I trust this?",
)


def _census(rows: int) -> tuple[object, pd.DataFrame, pd.DataFrame]:
    """Its rows drawn again with jitter make as many as are wanted. The last hundred are kept apart."""
    frame, y = cases.census()
    texts = [name for name in frame if frame[name].dtype.kind not in "if"]
    frame = frame.astype(dict.fromkeys(texts, object))
    encode = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    model = make_pipeline(make_column_transformer((encode, texts), remainder="passthrough"), cases.boosted())
    drawn = frame[:-100].sample(rows, replace=True, random_state=0)
    drawn["age"] += np.random.default_rng(0).integers(-2, 3, rows)
    return model.fit(frame[:-100], y[:-100]), drawn, frame[-100:]


def _spread(times: list[float]) -> list[str]:
    return [duration(float(one)) for one in (times[0], np.median(times[1:]), max(times[1:]))]


def run(repo: Path) -> None:
    if not cases.has_census():
        return
    model, data, unseen = _census(100_000)
    applications = loans.make_applications()
    whyserve.add_model(repo, "census", model, data)
    network = loans.train_models(applications, loans.is_approved(applications))["loans-network"]
    whyserve.add_model(repo, "loans", network, applications)
    inputs = {"census": unseen, "loans": loans.make_applications(100, seed=1)}
    with running_server(repo) as server, whyserve.connect(server.grpc) as client:
        for name, rows in inputs.items():
            client.learn_rules(name, resamples=0).result()
            heading(f"{name}: turns about {_ROWS} new rows", "question", "the first", "median", "slowest")
            talks = [client.dialogue(name, rows[at : at + 1]) for at in range(_ROWS + 1)]
            for question in _QUESTIONS:
                timings = [once(lambda talk=talk, question=question: talk.ask(question)) for talk in talks]
                assert all(answer.answered for _, answer in timings)
                line(question, *_spread([seconds for seconds, _ in timings]))
        heading("Three similar cases among 100,000", "by", "the first", "median", "slowest")
        for by in ("features", "rules", "attributions"):
            rows = [unseen[at : at + 1] for at in range(_ROWS + 1)]
            line(by, *_spread([once(lambda row=row, by=by: client.cases("census", row, by=by))[0] for row in rows]))
        heading("Differences, on average over 100 rows", "model", "by", "near miss", "far miss", "whole rule")
        for name, rows in inputs.items():
            for by in ("features", "rules"):
                near, far = (
                    [one.cases[0] for one in client.cases(name, rows, kind, by) if one.cases]
                    for kind in ("near_miss", "far_miss")
                )
                means = [np.mean([len(one.differences) for one in found]) for found in (near, far)]
                whole = f"{np.mean([one.rule_length for one in near]):.2f}" * (by == "rules")
                line(name, by, *(f"{mean:.2f}" for mean in means), whole)
