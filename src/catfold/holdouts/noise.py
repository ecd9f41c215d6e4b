"""Gaussian noise for training rows."""

import zlib
from typing import Any

import numpy as np

from catfold.kernels.arrays import Numbers


class Noise:
    """A stream for each output, so that rows get the same noise whole or in batches."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.streams: dict[str, np.random.Generator] = {}

    def add(self, name: str, values: Numbers, deviation: Any) -> Numbers:
        if name not in self.streams:
            self.streams[name] = np.random.default_rng([self.seed, zlib.crc32(name.encode())])
        noisy: Numbers = values + deviation * self.streams[name].standard_normal(len(values))
        return noisy.astype(values.dtype, copy=False)
