"""Building the same table in every container, and reading results back."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import catfold as cf

CONTAINERS = {
    "pandas": pd.DataFrame,
    "pandas object": lambda data: pd.DataFrame(data, dtype=object),
    "pandas category": lambda data: pd.DataFrame(data).astype("category"),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "arrow chunks": lambda data: pa.Table.from_batches(pa.table(data).to_batches(2)),
    "numpy": lambda data: np.array(list(data.values()), object).T,
}

B = {"x": list("aaabbb")}
B_Y = [1, 1, 0, 0, 0, 0]


def plain(**parameters):
    return cf.TargetEncoder(**{"smooth": 0, "cv": None} | parameters)


def matrix(result):
    """Any encoded table as floats."""
    if isinstance(result, pa.Table):
        result = result.to_pandas()
    return np.asarray(result, float)


def vector(result):
    (column,) = matrix(result).T
    return column


def close(actual, expected, tolerance=1e-9):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def by_level(groups):
    """{"a": [1, 0]} as a table with column x, and its target."""
    return {"x": [level for level, ys in groups.items() for _ in ys]}, [
        y for ys in groups.values() for y in ys
    ]


def trips(rows=600, seed=0):
    """A table with effects, a hierarchy, missing levels, groups, times and weights."""
    rng = np.random.default_rng(seed)
    state, town, shop = rng.integers(0, 5, rows), rng.zipf(1.6, rows) % 15, rng.integers(0, 8, rows)
    score = (
        rng.normal(size=5)[state] + rng.normal(size=(5, 15))[state, town] + rng.normal(size=8)[shop]
    )
    amount = score + rng.normal(size=rows)
    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "state": [f"s{i}" for i in state],
            "city": [None if i == 3 else f"c{i}" for i in town],
            "shop": [f"p{i}" for i in shop],
            "school": rng.integers(0, 23, rows),
            "day": rng.integers(0, 40, rows),
            "weight": rng.integers(0, 4, rows) / 2,
            "amount": amount,
            "late": (amount > np.median(amount)).astype(int),
            "kind": np.array(["low", "mid", "top"])[
                np.digitize(amount, np.quantile(amount, [0.3, 0.7]))
            ],
        }
    )
