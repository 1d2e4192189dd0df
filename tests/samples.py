"""Small seeded data sets."""

import numpy as np
import pandas as pd


def numbers(rows=300, columns=5, seed=0):
    """Rows, and a target with interactions of up to three columns."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, columns))
    return x, x[:, 0] + np.tanh(2 * x[:, 1]) * x[:, 2] + 0.5 * x[:, 0] * x[:, 1] * x[:, -1] + 0.3 * x[:, 2:].sum(axis=1)


def classes(y, count=2):
    return np.digitize(y, np.quantile(y, np.linspace(0, 1, count + 1)[1:-1]))


def people(rows=300, seed=0, gaps=False):
    """A frame with numbers, texts, whole-number categories and booleans, and a target."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": random.integers(18, 80, rows),
            "city": random.choice(["Oslo", "Lima", "Pune", "São Paulo"], rows),
            "income": random.lognormal(10, 0.6, rows).round(2),
            "floor": random.integers(1, 5, rows),
            "owner": random.random(rows) < 0.4,
        }
    )
    y = (frame.age - 45) / 15 * np.where(frame.city == "Lima", -1, 1) + np.log(frame.income / 22_000) * (
        1 + frame.owner
    )
    y = (y + (frame.floor == 3) + 1.5 * (frame.city == "Pune")).to_numpy()
    if gaps:
        frame.loc[random.random(rows) < 0.15, "income"] = np.nan
        frame.loc[random.random(rows) < 0.15, "city"] = np.nan
    return frame, y
