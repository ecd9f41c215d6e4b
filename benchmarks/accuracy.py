"""Test loss of the same models on each encoder's features, over a folder of real tables.

python benchmarks/accuracy.py DATA [--seeds 3] [--results FILE] [--chart FILE] [--steps]
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import category_encoders
import lightgbm
import numpy as np
import pandas as pd
from real_tables import real_tables
from sklearn import preprocessing
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import catfold

TARGET_TYPES = {"regression": "continuous", "binary": "binary", "multiclass": "multiclass"}


def ours(**parameters):
    def encode(table, train, test, y, seed):
        encoder = catfold.TableEncoder(
            target_type=TARGET_TYPES[table.task], random_state=seed, n_jobs=1, **parameters
        )
        return encoder.fit_transform(train, y).to_numpy(), encoder.transform(test).to_numpy()

    return encode


def scikit_learn(table, train, test, y, seed):
    folds = (KFold if table.task == "regression" else StratifiedKFold)(
        5, shuffle=True, random_state=seed
    )
    encoder = preprocessing.TargetEncoder(target_type=TARGET_TYPES[table.task], cv=folds)
    parts = (
        encoder.fit_transform(train[table.categorical], y),
        encoder.transform(test[table.categorical]),
    )
    return [
        np.hstack([part, X[table.numeric]]) for part, X in zip(parts, (train, test), strict=True)
    ]


def category_encoder(kind):
    def encode(table, train, test, y, seed):
        parts = [[X[table.numeric]] for X in (train, test)]
        for target in [y == label for label in np.unique(y)] if table.task == "multiclass" else [y]:
            encoder = kind(cols=table.categorical)
            parts[0].append(encoder.fit_transform(train[table.categorical], target.astype(float)))
            parts[1].append(encoder.transform(test[table.categorical]))
        return [np.hstack(part) for part in parts]

    return encode


def skrub_vectorizer(table, train, test, y, seed):
    import skrub

    # As categories, or it would read ids as amounts.
    train, test = (X.astype(dict.fromkeys(table.categorical, "category")) for X in (train, test))
    encoder = skrub.TableVectorizer(high_cardinality=skrub.StringEncoder(random_state=seed))
    return encoder.fit_transform(train).to_numpy(), encoder.transform(test).to_numpy()


def as_categories(table, train, test, y, seed):
    levels = {name: train[name].dropna().unique() for name in table.categorical}
    return [
        X.assign(
            **{
                name: pd.Categorical(X[name].where(X[name].isin(known)), known)
                for name, known in levels.items()
            }
        )
        for X in (train, test)
    ]


def as_text(table, train, test, y, seed):
    return [
        X.fillna(dict.fromkeys(table.categorical, "missing")).astype(
            dict.fromkeys(table.categorical, object)
        )
        for X in (train, test)
    ]


def boosted(table, train, y, seed):
    kind = lightgbm.LGBMRegressor if table.task == "regression" else lightgbm.LGBMClassifier
    model = kind(
        n_estimators=400,
        learning_rate=0.08,
        colsample_bytree=0.7,
        random_state=seed,
        n_jobs=1,
        verbose=-1,
    )
    cut = int(0.85 * len(y))
    stop = lightgbm.early_stopping(30, verbose=False)
    return model.fit(train[:cut], y[:cut], eval_set=[(train[cut:], y[cut:])], callbacks=[stop])


def linear(table, train, y, seed):
    model = Ridge() if table.task == "regression" else LogisticRegression(max_iter=1000)
    return make_pipeline(
        SimpleImputer(strategy="median"), preprocessing.StandardScaler(), model
    ).fit(train, y)


def catboost(table, train, y, seed):
    import catboost

    kind = catboost.CatBoostRegressor if table.task == "regression" else catboost.CatBoostClassifier
    model = kind(random_seed=seed, thread_count=1, verbose=0, allow_writing_files=False)
    return model.fit(train, y, cat_features=table.categorical)


BOTH = {"LightGBM": boosted, "linear": linear}
PEERS = {
    "scikit-learn": (scikit_learn, BOTH),
    "ce Target": (category_encoder(category_encoders.TargetEncoder), BOTH),
    "ce CatBoost": (category_encoder(category_encoders.CatBoostEncoder), BOTH),
    "skrub": (skrub_vectorizer, BOTH),
    "own categoricals": (as_categories, {"LightGBM": boosted}),
    "CatBoost": (as_text, {"LightGBM": catboost}),
}
OURS = {
    "catfold": (ours(), BOTH),
    "numeric=True": (ours(numeric=True), BOTH),
    "text=False": (ours(text=False), BOTH),
}
STEPS = {
    "target": (ours(features=["target"], crosses=None, cv=5), BOTH),
    "+ log_count": (ours(features=["target", "log_count"], crosses=None, cv=5), BOTH),
    "+ joint": (ours(crosses=None, text=False), BOTH),
    "with 10 folds": (ours(cv=10), BOTH),
}


def loss(table, model, test, y):
    if table.task == "regression":
        return mean_squared_error(y, model.predict(test))
    return log_loss(y, model.predict_proba(test), labels=model.classes_)


def measure(table, seed, encode, models):
    """For each model: its test loss, and the CPU seconds to encode, and to fit and predict too."""
    train, test, y, truth = table.split(seed)
    start = time.process_time()
    train, test = encode(table, train, test, y, seed)
    encoding, results = time.process_time() - start, {}
    for name, fit in models.items():
        start = time.process_time()
        score = loss(table, fit(table, train, y, seed), test, truth)
        total = encoding + time.process_time() - start
        results[name] = {"loss": score, "encoding": encoding, "cpu": total}
    return results


def run(folder, seeds, contenders, results_file, names=None):
    """Every result, as a frame. Those that `results_file` already holds are not run again."""
    path = results_file and Path(results_file)
    rows = (
        [json.loads(line) for line in path.read_text().splitlines()]
        if path and path.exists()
        else []
    )
    done = {(row["table"], row["seed"], row["encoder"]) for row in rows}
    for seed in range(seeds):
        for table in real_tables(folder, names):
            for encoder, (encode, models) in contenders.items():
                if (table.name, seed, encoder) in done:
                    continue
                for model, found in measure(table, seed, encode, models).items():
                    case = {"table": table.name, "seed": seed, "encoder": encoder, "model": model}
                    rows.append(case | found)
                    if path:
                        with path.open("a") as file:
                            file.write(json.dumps(rows[-1]) + "\n")
    return pd.DataFrame(rows).query("seed < @seeds")


def ratios(results, model):
    """Mean loss over that of scikit-learn's encoder: a row for each table."""
    losses = results[results.model == model].pivot_table("loss", "table", "encoder", sort=False)
    return losses.div(losses.pop("scikit-learn"), axis=0)


def report(results):
    for model in BOTH:
        table = ratios(results, model)
        logs, best = np.log(table), table.catfold.nsmallest(3).index
        table.loc["geometric mean"] = np.exp(logs.mean())
        table.loc[f"without {', '.join(best)}"] = np.exp(logs.drop(best).mean())
        seconds = results[results.model == model].groupby("encoder").cpu.sum()
        print(f"\n{model}: test loss over scikit-learn's TargetEncoder\n")
        print("| table | " + " | ".join(table) + " |\n|---|" + "---:|" * len(table.columns))
        for name, row in table.iterrows():
            print(f"| {name} | " + " | ".join(f"{value:.3f}" for value in row) + " |")
        print("| CPU seconds | " + " | ".join(f"{seconds[name]:,.0f}" for name in table) + " |")
    own = results[results.model == "LightGBM"]
    losses = own.pivot_table("loss", ["table", "seed"], "encoder")
    gaps = (100 * np.log(losses.catfold / losses.CatBoost)).groupby("table").agg(["mean", "sem"])
    print(f"\nLightGBM on our features less CatBoost, in per cent\n\n{gaps.round(2)}")
    seconds = own.pivot_table("encoding", "table", "encoder", "sum")[list(OURS)]
    seconds.loc["all"] = seconds.sum()
    times = seconds.div(seconds["text=False"], axis=0)
    print(f"\nCPU time to encode, over that with text=False\n\n{times.round(2)}")


def chart(results, path):
    import matplotlib.pyplot as plt

    figure, panels = plt.subplots(1, 2, figsize=(10, 4.6), sharey=True, layout="constrained")
    order = ratios(results, "LightGBM").sort_values("catfold", ascending=False).index
    for axes, model in zip(panels, BOTH, strict=True):
        table = ratios(results, model).loc[order]
        axes.axvline(1, color="0.4", linewidth=1)
        for name, style in {"catfold": "o", "CatBoost": "x", "skrub": "+"}.items():
            if name in table:
                axes.plot(
                    table[name], table.index, style, color=f"C{'ox+'.index(style)}", label=name
                )
        axes.set(
            title=model, xlabel="test loss over scikit-learn's TargetEncoder (lower is better)"
        )
        axes.grid(axis="y", color="0.92")
    panels[0].legend(loc="lower left")
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--results", help="keep results here, and resume from it")
    parser.add_argument("--chart")
    parser.add_argument(
        "--steps", action="store_true", help="also the default features, added one by one"
    )
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        results = run(
            arguments.data,
            arguments.seeds,
            OURS | PEERS | (STEPS if arguments.steps else {}),
            arguments.results,
        )
    report(results)
    if arguments.chart:
        chart(results, arguments.chart)
