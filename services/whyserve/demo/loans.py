"""Made-up loan applications, decided by a few rules of which one is unfair, and two models of them."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

LABELS = ["rejected", "approved"]
SETTINGS = {
    "positive_class": "approved",
    "adverse": "rejected",
    "display_names": {"loan_size": "loan size"},
    "reason_codes": {
        "income": {"code": "R01", "text": "Income too low for the loan"},
        "loan_size": {"code": "R02", "text": "Loan too large"},
        "assets": {"code": "R03", "text": "Too few assets"},
        "employment": {"code": "R04", "text": "Employment is not permanent"},
    },
}
BIASED_RULE = "a woman is rejected if her loan is over 1.5 times her income"


def make_applications(count: int = 10_000, seed: int = 0) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": random.integers(18, 76, count),
            "income": random.lognormal(np.log(48_000), 0.45, count).round(-2),
            "assets": random.lognormal(np.log(40_000), 1.1, count).round(-2),
            "employment": random.choice(["permanent", "fixed-term"], count, p=[0.7, 0.3]),
            "gender": random.permutation(np.resize(["female"] * 5 + ["male"] * 4 + ["other"], count)),
            "loan_size": random.lognormal(np.log(80_000), 0.6, count).round(-3),
        }
    )


def deserves_approval(applications: pd.DataFrame) -> pd.Series:
    """The fair rules."""
    a = applications
    affordable = a.loan_size <= 4 * a.income + 0.5 * a.assets
    secure = (a.employment == "permanent") | (a.assets >= 0.25 * a.loan_size)
    return affordable & secure & (a.income >= 20_000) & (a.age >= 21)


def is_approved(applications: pd.DataFrame) -> pd.Series:
    a = applications
    return deserves_approval(a) & ~((a.gender == "female") & (a.loan_size > 1.5 * a.income))


def train_models(applications: pd.DataFrame, approved: pd.Series) -> dict[str, Any]:
    def pipeline(estimator: Any) -> Any:
        encode = make_column_transformer((OneHotEncoder(), ["employment", "gender"]), remainder=StandardScaler())
        return make_pipeline(encode, estimator).fit(applications, approved.astype(int))

    return {
        "loans-trees": pipeline(XGBClassifier(n_estimators=200, max_depth=5, learning_rate=0.1)),
        "loans-network": pipeline(MLPClassifier((32, 32), alpha=0.05, early_stopping=True, random_state=0)),
    }
