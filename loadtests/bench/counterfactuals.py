"""Counterfactuals on Census Income, beside DiCE's two quick methods. It needs `pip install dice-ml`."""

import contextlib
import io
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import whyserve
from loadtests.bench import cases
from loadtests.bench.measure import duration, heading, line, once, ratio, timed

_ROWS, _COUNT = 20, 4
_FIXED = ["age", "race", "sex", "native_country"]


def quality(model, rows: list[pd.DataFrame], found: list[pd.DataFrame]) -> list[str]:
    """By the original model."""
    changed = [
        (one[row.columns].astype(row.dtypes) != row.iloc[0]).sum(axis=1)
        for row, one in zip(rows, found, strict=True)
        if len(one)
    ]
    every = pd.concat([one for one in found if len(one)])[rows[0].columns].astype(rows[0].dtypes)
    means = np.concatenate(changed).mean(), np.mean([one.min() for one in changed])
    return [
        f"{len(every)} for {len(changed)} rows",
        f"{model.predict(every).mean():.0%}",
        *(f"{mean:.2f}" for mean in means),
    ]


def run(repo: Path) -> None:
    if not cases.has_census():
        return
    frame, y = cases.census()
    texts = [name for name in frame if frame[name].dtype.kind not in "if"]
    frame = frame.astype(dict.fromkeys(texts, object))
    titles = "model", "explainer", "time", "found", "valid", "columns changed", "in the sparsest", "whyserve is"
    heading(f"{_COUNT} counterfactuals for each of {_ROWS} rows", *titles)
    for title, head in (
        ("XGBoost 300 × 6", cases.boosted()),
        ("random forest", RandomForestClassifier(min_samples_leaf=5, random_state=0)),
    ):
        encode = make_column_transformer(
            (OneHotEncoder(handle_unknown="ignore", sparse_output=False), texts), remainder="passthrough"
        )
        model = make_pipeline(encode, head).fit(frame[:20_000], y[:20_000])
        rest = frame[20_000:][model.predict(frame[20_000:]) == 0]
        compare(repo, title, model, frame[:20_000], y[:20_000], [rest[at : at + 1] for at in range(_ROWS)])


def compare(repo: Path, title: str, model, data: pd.DataFrame, y: np.ndarray, rows: list[pd.DataFrame]) -> None:
    import dice_ml

    name, client, times = whyserve.add_model(repo, "census", model, data).ref, whyserve.local(repo), []
    for plausible in (True, False):

        def ours(row: pd.DataFrame, plausible: bool = plausible) -> pd.DataFrame:
            return pd.DataFrame(
                client.counterfactuals(name, row, 1, _FIXED, count=_COUNT, plausible=plausible, cache=False).rows
            )

        first = once(lambda: ours(rows[0]))[0]
        seconds, found = timed(ours, rows)
        times.append(seconds)
        own = f"whyserve (first call {duration(first)})" if plausible else "whyserve, `plausible=False`"
        line(title * plausible, own, duration(seconds), *quality(model, rows, found), "")
    numbers = [column for column in data if data[column].dtype.kind in "if"]
    described = dice_ml.Data(dataframe=data.assign(income=y), continuous_features=numbers, outcome_name="income")
    for method in ("random", "genetic"):
        dice = dice_ml.Dice(described, dice_ml.Model(model=model, backend="sklearn"), method=method)

        def theirs(row: pd.DataFrame, dice=dice) -> pd.DataFrame:
            free = [column for column in data if column not in _FIXED]
            with contextlib.redirect_stderr(io.StringIO()), contextlib.redirect_stdout(io.StringIO()):
                try:
                    (one,) = dice.generate_counterfactuals(
                        row, _COUNT, desired_class=1, features_to_vary=free
                    ).cf_examples_list
                except dice_ml.utils.exception.UserConfigValidationException:  # it found none
                    return row[:0]
            return one.final_cfs_df if one.final_cfs_df_sparse is None else one.final_cfs_df_sparse

        np.random.seed(0)
        seconds, found = timed(theirs, rows)
        line("", f"DiCE, {method}", duration(seconds), *quality(model, rows, found), ratio(seconds / times[0], 10))
