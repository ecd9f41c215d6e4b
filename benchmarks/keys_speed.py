"""Bins, words, lists, aggregates and new names, beside Polars by hand.

python benchmarks/keys_speed.py [ROWS...]

Both sides learn from one table and encode another, and their values are checked to be equal. New
names have no such peer, so there it is scikit-learn's 3-grams of the distinct cells, with weights.
"""

import sys
from functools import partial

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import HashingVectorizer
from timing import duration, heading, row, seconds

import catfold as cf

SMOOTH, EDGES = 10, list(range(10, 100, 10))


def table(rows, seed):
    rng, letters = (
        np.random.default_rng(seed),
        np.random.default_rng(0).integers(97, 123, (5000, 7)),
    )
    words = pl.Series([bytes(word.tolist()).decode() for word in letters])
    picks = rng.zipf(1.3, (4, rows)) % len(words)

    def joined(places, mark):
        return pl.select(pl.concat_str([words[own] for own in places], separator=mark)).to_series()

    effects = np.random.default_rng(0).normal(size=len(words))
    return pl.DataFrame(
        {
            "title": joined(picks, " "),
            "genres": joined(picks[:3] % 25, "|"),
            "shop": words[picks[0]],
            "age": rng.uniform(0, 100, rows),
            "y": effects[picks].sum(axis=0) + rng.normal(size=rows),
        }
    )


def means(rows, prior):
    smoothed = (pl.col("y").sum() + SMOOTH * prior) / (pl.len() + SMOOTH)
    return rows.group_by("level").agg(value=smoothed)


def bins(train, new):
    level = pl.lit(pl.Series(EDGES, dtype=float)).search_sorted(pl.col("age"), "right")
    learned = means(train.lazy().select("y", level=level), train["y"].mean())
    return (
        new.lazy()
        .select(level=level)
        .join(learned, "level", maintain_order="left")
        .collect()["value"]
    )


def pieces(column, cut, train, new):
    level, prior = cut(pl.col(column)).list.unique(), train["y"].mean()
    learned = means(train.lazy().select("y", level=level).explode("level"), prior)
    cells = new.lazy().select(column).unique().with_columns(level=level).explode("level")
    found = cells.join(learned, "level", "left").group_by(column)
    found = found.agg(pl.col("value").fill_null(prior).mean())
    return new.lazy().join(found, column, maintain_order="left").collect()["value"]


def aggregates(train, new):
    age = pl.col("age")
    learned = train.lazy().group_by("shop").agg(mean=age.mean(), std=age.std(), sum=age.sum())
    found = new.lazy().join(learned, "shop", "left", maintain_order="left")
    return found.with_columns(value=age - pl.col("mean").fill_null(train["age"].mean())).collect()[
        "value"
    ]


def ours(encoder, name, train, new):
    return encoder.fit(train, "y").transform(new)[name]


def smoothed(key):
    return partial(ours, cf.TargetEncoder(key, smooth=SMOOTH), key.name)


ALL = cf.TableEncoder("shop", features=[], aggregates={"age": ["mean", "std", "sum", "delta"]})
JOBS = {
    "`Bins`": (smoothed(cf.Bins("age", EDGES)), bins),
    "`Split`": (
        smoothed(cf.Split("genres", "|")),
        partial(pieces, "genres", lambda cell: cell.str.split("|")),
    ),
    "`Words`": (
        smoothed(cf.Words("title")),
        partial(pieces, "title", lambda cell: cell.str.to_lowercase().str.extract_all(r"\w+")),
    ),
    "four `aggregates`": (partial(ours, ALL, "shop_age_delta"), aggregates),
}


def grams(new):
    vectorizer = HashingVectorizer(analyzer="char", ngram_range=(3, 3), binary=True)
    return vectorizer.transform(new["title"].unique()) @ np.ones(vectorizer.n_features)


def main(*sizes):
    cf.warm_up()
    heading("Job", "Rows", "catfold", "Peer", "Ratio")
    for rows in sizes or (10_000, 1_000_000):
        train, new = table(rows, 1), table(rows, 2)
        calls = {}
        for job, both in JOBS.items():
            calls[job] = [partial(call, train, new) for call in both]
            np.testing.assert_allclose(*(call() for call in calls[job]), atol=1e-8)
        named = cf.TableEncoder("title", text=["title"]).fit(train[:20_000], "y")
        calls["`transform` of new names"] = [partial(named.transform, new), partial(grams, new)]
        for job, both in calls.items():
            own, peer = (seconds(call, budget=2) for call in both)
            row(job, f"{rows:,}", duration(own), duration(peer), f"{peer / own:.2g}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
