"""A simulated table as tables come: skewed, with blanks, strays, dates and unlisted labels."""

import numpy as np
import pandas as pd

import privopt as po

WARDS = {"ward": ["east", "west", "north"]}
SCHEMA = {
    "bill": po.Range(0, 1e7),
    "age": po.Range(0, 120),
    "admitted": po.Dates("2020-01-01", "2030-12-31"),
    "clinic": po.Labels(),
    "sex": ["F", "M"],
    "stay": po.Bins([0, 1, 7, 30]),
}
EXACT = {"epsilon": 1e7, "delta": 1e-6}


def patients(count=6000, seed=0):
    """One row each. A fifth of bills are 0, and the north's are mostly blank."""
    rng = np.random.default_rng(seed)
    ward = rng.choice([*WARDS["ward"], "annexe"], count, p=[0.5, 0.3, 0.15, 0.05])
    bill = (rng.lognormal(4, 1.2, count) * (1 + (ward == "west"))).round(2)
    bill[rng.random(count) < 0.2] = 0
    bill[rng.random(count) < np.where(ward == "north", 0.7, 0.05)] = np.nan
    return pd.DataFrame(
        {
            "id": np.arange(count),
            "ward": ward,
            "bill": bill,
            "age": np.where(rng.random(count) < 0.08, -1, rng.integers(18, 90, count)),
            "admitted": np.datetime64("2026-01-01") + rng.integers(365, size=count).astype("m8[D]"),
            "clinic": [f"Clinic {at}" for at in rng.zipf(1.6, count)],
            "sex": rng.choice(np.array(["F", "M", "X", None]), count, p=[0.45, 0.4, 0.07, 0.08]),
            "stay": rng.exponential(4, count).round(1),
        }
    )
