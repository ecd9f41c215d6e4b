"""The main job: default TargetEncoder on 2M rows x 6 skewed text columns, beside every peer.

python benchmarks/headline.py
"""

import sys
import warnings

import category_encoders
import numpy as np
import pyarrow as pa
from feature_engine.encoding import MeanEncoder
from peers import ByHand, OnPandas, PolarsDs
from sklearn import preprocessing
from timing import duration, extra_megabytes, heading, python, row, seconds
from workloads import CONTAINERS, tables

import catfold
from catfold.kernels import threads

ROWS = 2_000_000
# Each peer gets the kind of frame that it is written for, so that none pays for a conversion.
PEERS = {
    "scikit-learn": ("pandas", preprocessing.TargetEncoder),
    "category_encoders": ("pandas", category_encoders.TargetEncoder),
    "feature-engine": ("pandas", lambda: OnPandas(lambda _: MeanEncoder(unseen="encode"))),
    "polars-ds": ("polars", PolarsDs),
    "Polars by hand": ("polars", ByHand),
}


def both_steps(encoder, container, train, new, y):
    X, Z = CONTAINERS[container](train), CONTAINERS[container](new)
    return seconds(lambda: encoder.fit_transform(X, y), 3), seconds(lambda: encoder.transform(Z), 2)


def floor(table):
    """Read every byte of the keys once, and write the output once, on all cores."""

    def touch(column):
        for buffer in filter(None, column.chunk(0).buffers()):
            np.frombuffer(buffer, np.uint64, buffer.size // 8).max()
        return np.ones(len(column))

    return seconds(lambda: threads.spread(touch, table.columns, len(table)))


def compare(rows, keys):
    train, new, y = tables(rows, keys=keys)
    times = {
        name: both_steps(make(), container, train, new, y)
        for name, (container, make) in PEERS.items()
    }
    heading(
        f"{rows:,} rows, {keys} keys", "fit_transform", "transform", "x scikit-learn", "x polars-ds"
    )
    for name, pair in times.items():
        row(name, *map(duration, pair), "", "")
    for container in ("pandas", "polars"):
        ours = both_steps(catfold.TargetEncoder(), container, train, new, y)
        ratios = (
            " / ".join(f"{a / b:.3g}" for a, b in zip(times[peer], ours, strict=True))
            for peer in ("scikit-learn", "polars-ds")
        )
        row(f"**catfold from {container}**", *map(duration, ours), *ratios)
    if rows == ROWS:
        for container in ("pandas", "polars"):
            cold = list(map(float, python(__file__, "catfold", container, keys).split()))[:2]
            ratios = (
                " / ".join(f"{a / b:.3g}" for a, b in zip(times[peer], cold, strict=True))
                for peer in ("scikit-learn", "polars-ds")
            )
            row(f"catfold from {container}, first call", *map(duration, cold), *ratios)
        row("floor", *[duration(floor(train))] * 2, "", "")
        peaks = [
            float(python(__file__, name, "pandas", keys).split()[2])
            for name in ("catfold", "scikit-learn")
        ]
        print(f"\nPeak extra memory: catfold {peaks[0]:.0f} MB, scikit-learn {peaks[1]:.0f} MB")


def first_call(name, container, keys):
    """In a process of its own."""
    train, new, y = tables(ROWS, keys=keys)
    X, Z, fitting = CONTAINERS[container](train), CONTAINERS[container](new), []
    encoder = (catfold if name == "catfold" else preprocessing).TargetEncoder()
    pa.default_memory_pool().release_unused()
    peak = extra_megabytes(lambda: fitting.append(seconds(lambda: encoder.fit_transform(X, y), 0)))
    print(fitting[0], seconds(lambda: encoder.transform(Z), 0), peak)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if len(sys.argv) > 1:
        first_call(*sys.argv[1:])
    else:
        compare(10_000, "mixed")
        catfold.warm_up()
        compare(ROWS, "short")
        compare(ROWS, "mixed")
