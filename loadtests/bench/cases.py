"""The models under test. Each comes with the quickest plain way for a peer to call it."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

import whyserve
from whyserve.core.work import THREADS

DATA = Path(os.environ.get("WHYSERVE_TEST_DATA", Path(__file__).parents[3] / "shared/data"))
_CENSUS = (
    "age workclass fnlwgt education education_num marital_status occupation relationship race sex "
    "capital_gain capital_loss hours_per_week native_country income"
)


@dataclass
class Case:
    title: str
    model: Any
    data: Any
    """Reference rows, as whyserve takes them."""
    inputs: Any
    """Other rows, to explain."""
    function: Callable[[np.ndarray], np.ndarray]
    """The positive class's output, from rows of numbers."""
    to_numbers: Callable[[Any], np.ndarray] = np.asarray
    categorical: list[int] = field(default_factory=list)
    output: str = "raw"

    @property
    def background(self) -> np.ndarray:
        return self.to_numbers(self.data[:100])

    def add(self, repo: Path, name: str = "case") -> str:
        return whyserve.add_model(repo, name, self.model, self.data, background=self.data[:100], task="binary").ref


def synthetic(columns: int, rows: int = 6000) -> tuple[np.ndarray, np.ndarray]:
    x, y = make_classification(rows, columns, n_informative=min(columns // 2, 40), n_redundant=0, random_state=1)
    return StandardScaler().fit_transform(x), y


def forward(module: torch.nn.Module) -> Callable[[np.ndarray], np.ndarray]:
    def run(rows: np.ndarray) -> np.ndarray:
        with torch.inference_mode():
            return module(torch.from_numpy(np.asarray(rows, np.float32))).numpy()[:, 0]

    return run


def _network(title: str, x: np.ndarray, y: np.ndarray) -> Case:
    torch.manual_seed(0)
    layers = torch.nn.Linear(x.shape[1], 64), torch.nn.ReLU(), torch.nn.Linear(64, 64), torch.nn.ReLU()
    module, cut = torch.nn.Sequential(*layers, torch.nn.Linear(64, 1)), len(x) * 5 // 6
    optimizer = torch.optim.Adam(module.parameters(), 0.01)
    rows, labels = torch.tensor(x[:cut], dtype=torch.float32), torch.tensor(y[:cut, None], dtype=torch.float32)
    for _ in range(100):
        optimizer.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(module(rows), labels).backward()
        optimizer.step()
    return Case(title, module, x[:cut], x[cut:], forward(module))


def mlp(columns: int) -> Case:
    return _network(f"MLP, {columns:,} columns", *synthetic(columns))


def cancer_mlp() -> Case:
    x, y = load_breast_cancer(return_X_y=True)
    return _network("MLP, breast cancer (30)", StandardScaler().fit_transform(x), y)


def census() -> tuple[pd.DataFrame, np.ndarray]:
    frame = pd.read_csv(DATA / "adult/adult.data", names=_CENSUS.split(), skipinitialspace=True)
    return frame.drop(columns="income"), (frame.income == ">50K").to_numpy(int)


def has_census() -> bool:
    try:
        census()
    except FileNotFoundError:
        print("(Census Income is left out; set WHYSERVE_TEST_DATA to a folder with adult/adult.data.)")
        return False
    return True


def census_pipeline(trees: bool, output: str = "raw") -> Case:
    """Strings through a one-hot pipeline. The peers get category codes and skip pandas and the pipeline."""
    frame, y = census()
    texts = [name for name in frame if frame[name].dtype.kind not in "if"]
    encode = make_column_transformer((OneHotEncoder(sparse_output=False), texts), remainder=StandardScaler())
    head = boosted() if trees else MLPClassifier((64, 64), max_iter=8, random_state=0)
    model = make_pipeline(encode.fit(frame), head.fit(encode.transform(frame[:10_000]), y[:10_000]))
    categories, scaler = encode.transformers_[0][1].categories_, encode.transformers_[1][1]
    coded = [frame.columns.get_loc(name) for name in texts]
    numeric = [at for at in range(frame.shape[1]) if at not in coded]
    starts = np.cumsum([0, *map(len, categories)])

    def to_numbers(rows: pd.DataFrame) -> np.ndarray:
        codes = {
            name: known.searchsorted(rows[name].to_numpy(object)) for name, known in zip(texts, categories, strict=True)
        }
        return rows.assign(**codes).to_numpy(float)

    def function(rows: np.ndarray) -> np.ndarray:
        features = np.zeros((len(rows), starts[-1] + len(numeric)), np.float32)
        np.put_along_axis(features, rows[:, coded].astype(int) + starts[:-1], 1, axis=1)
        features[:, starts[-1] :] = (rows[:, numeric] - scaler.mean_) / scaler.scale_
        if trees:
            return head.get_booster().inplace_predict(features, predict_type="margin" if output == "raw" else "value")
        for layer, (weights, bias) in enumerate(zip(head.coefs_, head.intercepts_, strict=True)):
            features = (np.maximum(features, 0) if layer else features) @ weights.astype(np.float32) + np.float32(bias)
        return features[:, 0]

    title = f"XGBoost pipeline{', probability' * (output != 'raw')}" if trees else "MLP pipeline"
    return Case(f"{title}, Census (14)", model, frame[:10_000], frame[10_000:], function, to_numbers, coded, output)


def for_sampling(trees_output: str) -> list[Case]:
    """The cases that both sampled methods are timed on."""
    chosen = [mlp(30), cancer_mlp(), mlp(10), mlp(100), mlp(1000)]
    if has_census():
        chosen += [census_pipeline(trees=False), census_pipeline(trees=True, output=trees_output)]
    return chosen


def boosted() -> XGBClassifier:
    return XGBClassifier(n_estimators=300, max_depth=6, learning_rate=0.05, n_jobs=THREADS)
