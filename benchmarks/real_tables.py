"""A folder of real tables: `<name>.parquet` files with a `target` column, and a `manifest.json`.

The manifest gives each table's "task" (regression, binary or multiclass) and lists its
"categorical" and "numeric" columns.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd


@dataclass
class RealTable:
    name: str
    task: str
    categorical: list
    numeric: list
    frame: pd.DataFrame

    def split(self, seed, most_rows=60_000):
        """A shuffled 70/30 split: training features, test features and their targets."""
        rows = self.frame.sample(min(most_rows, len(self.frame)), random_state=seed)
        X = rows[self.categorical + self.numeric].reset_index(drop=True)
        X = X.astype(dict.fromkeys(self.categorical, "str") | dict.fromkeys(self.numeric, float))
        y = rows["target"].to_numpy()
        y = y.astype(float) if self.task == "regression" else np.unique(y, return_inverse=True)[1]
        cut = int(0.7 * len(X))
        return X[:cut], X[cut:].reset_index(drop=True), y[:cut], y[cut:]


def real_tables(folder, names=None):
    manifest = json.loads((Path(folder) / "manifest.json").read_text())
    for name in names or manifest:
        entry, frame = manifest[name], pd.read_parquet(Path(folder) / f"{name}.parquet")
        yield RealTable(name, entry["task"], entry["categorical"], entry["numeric"], frame)
