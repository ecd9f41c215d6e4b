"""Seeded synthetic tables for the speed benchmarks."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

MAIN_LEVELS = (10, 100, 1_000, 10_000, 100_000, 300_000)


def spell(count, keys, rng):
    """`count` distinct keys of one style."""
    if keys == "integer":
        return pa.array(rng.permutation(count) * 7919)
    if keys == "short":
        return pa.array([f"k{i:07d}" for i in range(count)], pa.large_string())
    salt = rng.bytes(20 * count).hex()
    tails = (salt[40 * i : 40 * i + 40] for i in range(count))
    if keys == "mixed":
        lengths = rng.integers(5, 41, count)
        texts = [f"{i:05x}{t}"[:n] for i, (t, n) in enumerate(zip(tails, lengths, strict=True))]
    elif keys == "uuid":
        texts = [f"{t[:8]}-{t[8:12]}-{t[12:16]}-{t[16:20]}-{t[20:32]}" for t in tails]
    else:
        texts = [
            f"https://shop.example/catalogue/{t[: 8 + i % 32]}/{i}" for i, t in enumerate(tails)
        ]
    return pa.array(texts, pa.large_string())


def tables(rows, levels=MAIN_LEVELS, keys="short", seed=0):
    """Training rows, new rows and a 0/1 target.

    A level's share falls as 1 / rank. A column with as many levels as rows is all distinct.
    """
    rng = np.random.default_rng(seed)
    train, new, score = {}, {}, np.zeros(rows)
    for position, count in enumerate(levels):
        names = spell(count, keys, rng)
        share = 1 / np.arange(1, count + 1)
        codes = rng.choice(count, (2, rows), p=share / share.sum())
        if count == rows:
            codes = np.stack([rng.permutation(rows), rng.permutation(rows)])
        train[f"c{position}"], new[f"c{position}"] = names.take(codes[0]), names.take(codes[1])
        score += rng.normal(0, len(levels) ** -0.5, count)[codes[0]]
    y = (rng.random(rows) < 1 / (1 + np.exp(1 - score))).astype(np.int64)
    return pa.table(train), pa.table(new), y


CONTAINERS = {
    "pandas": lambda table: table.to_pandas(),
    "pandas object": lambda table: table.to_pandas().astype(object),
    "pandas category": lambda table: table.to_pandas().astype("category"),
    "polars": pl.from_arrow,
    "polars categorical": lambda table: pl.from_arrow(table).cast(pl.Categorical),
    "arrow": lambda table: table,
    "arrow chunks": lambda table: pa.Table.from_batches(
        table.to_batches(max(10, len(table) // 1000))
    ),
    "numpy": lambda table: pd.DataFrame.to_numpy(table.to_pandas()),
}
