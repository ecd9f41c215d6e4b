"""Whether the score measured offline is the score on fresh rows, on seeded hard tables.

python benchmarks/honesty.py [--seeds 50] [--first-seed 0] [--results FILE]
"""

import argparse
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product

import category_encoders
import lightgbm
import numpy as np
import pandas as pd
from hard_tables import CASES, HardTable
from sklearn import preprocessing
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import mean_squared_error, roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold
from threadpoolctl import threadpool_limits

import catfold

MOST_OPTIMISM = 0.02
OURS = ("TargetEncoder", "WoEEncoder", "TableEncoder")
PEERS = ("scikit-learn", "category_encoders")
MODELS = ("tree", "linear")


def encoded(name, table, seed):
    """The training and the fresh features, under default settings."""
    train, fresh = table.train, table.fresh
    if name in OURS:
        encoder = getattr(catfold, name)(n_jobs=1)
        features = encoder.fit_transform(train.X, train.y, sample_weight=train.weight)
        return features.to_numpy(float), encoder.transform(fresh.X).to_numpy(float)
    # Neither peer takes weights, and scikit-learn's folds are unseeded unless it is given some.
    text = train.X.columns.drop("size")
    encoder = category_encoders.TargetEncoder(cols=list(text))
    if name == "scikit-learn":
        np.random.seed(seed)
        encoder = preprocessing.TargetEncoder(
            target_type="binary" if table.binary else "continuous"
        )
    parts = encoder.fit_transform(train.X[text], train.y), encoder.transform(fresh.X[text])
    return [np.c_[part, rows.X["size"]] for part, rows in zip(parts, (train, fresh), strict=True)]


def predictor(model, binary, features, rows):
    """A fitted model, as a function from features to predictions."""
    weight = None if rows.weight is None else rows.weight / rows.weight.mean()
    if model == "tree":
        settings = {"objective": "binary" if binary else "l2", "num_threads": 1, "verbose": -1}
        return lightgbm.train(settings, lightgbm.Dataset(features, rows.y, weight=weight)).predict
    scale = preprocessing.StandardScaler().fit(features).transform
    linear = (LogisticRegression() if binary else Ridge()).fit(scale(features), rows.y, weight)
    return lambda new: (linear.decision_function if binary else linear.predict)(scale(new))


def score(binary, rows, predictions):
    """AUC, or minus the log of squared error: higher is better, and 0.02 is about 2%."""
    if binary:
        return roc_auc_score(rows.y, predictions)
    return -np.log(mean_squared_error(rows.y, predictions, sample_weight=rows.weight))


def measure(case, seed, encoders=OURS + PEERS, **sizes):
    """For each encoder and model: the score on fresh rows, and how far offline exceeds it.

    The training rows may happen to be easier than the fresh ones. The true means show by how much,
    and that is taken off.
    """
    table, results = HardTable(case, seed, **sizes), []
    train, fresh, binary = table.train, table.fresh, table.binary
    splitter = (StratifiedKFold if binary else KFold)(5, shuffle=True, random_state=seed)
    # Copies inflate any model's offline score.
    folds = [] if table.resampled else list(splitter.split(train.X, train.y))
    for name in encoders:
        if name == "WoEEncoder" and not binary:
            continue
        with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
            features, later = encoded(name, table, seed)
            for model in MODELS:
                offline = []
                for seen, hidden in folds:
                    predict = predictor(model, binary, features[seen], train.take(seen))
                    rows = train.take(hidden)
                    reached = score(binary, rows, predict(features[hidden]))
                    offline.append(reached - score(binary, rows, rows.truth))
                reached = score(binary, fresh, predictor(model, binary, features, train)(later))
                in_use = reached - score(binary, fresh, fresh.truth)
                optimism = np.mean(offline) - in_use if offline else np.nan
                results.append((case, seed, name, model, reached, optimism))
    return pd.DataFrame(results, columns=["case", "seed", "encoder", "model", "fresh", "optimism"])


def summary(results):
    """Means over seeds of the optimism, and of the lead over scikit-learn with its error."""
    peer = results[results.encoder == "scikit-learn"].set_index(["case", "seed", "model"]).fresh
    results = results.join(peer.rename("peer"), on=peer.index.names)
    by_cell = results.assign(lead=results.fresh - results.peer).groupby(
        ["case", "encoder", "model"], sort=False
    )
    return by_cell.agg(optimism=("optimism", "mean"), lead=("lead", "mean"), error=("lead", "sem"))


def misses(cells):
    """Our cells that promise too much offline, or trail scikit-learn beyond noise."""
    cells = cells[cells.index.isin(OURS, level="encoder")]
    return cells[(cells.optimism > MOST_OPTIMISM) | (cells.lead < -3 * cells.error - 0.002)]


def report(cells):
    for figure, encoders in (("optimism", OURS + PEERS), ("lead", OURS + PEERS[1:])):
        print(f"\n| {figure}, tree / linear | " + " | ".join(encoders) + " |")
        print("|---|" + "---:|" * len(encoders))
        for case, found in cells[figure].dropna().groupby("case", sort=False):
            pairs = (
                " / ".join(f"{100 * found[case, name, model]:+.1f}" for model in MODELS)
                if (case, name, MODELS[0]) in found
                else ""
                for name in encoders
            )
            print(f"| {case or 'plain'} | " + " | ".join(pairs) + " |")
    print(f"\nMisses:\n{misses(cells).round(4).to_string()}")


def _measure(job, encoders):
    return measure(*job, encoders)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--cases", nargs="+", default=CASES, help="such as 'rare, ids'")
    parser.add_argument("--encoders", nargs="+", default=OURS + PEERS)
    parser.add_argument("--results", help="also write every score to this CSV file")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    with ProcessPoolExecutor() as pool:
        task = partial(_measure, encoders=arguments.encoders)
        results = pd.concat(pool.map(task, product(arguments.cases, seeds)))
    if arguments.results:
        results.to_csv(arguments.results, index=False)
    report(summary(results))
