"""Whether an offline score holds next month, under random folds and under Past.

python benchmarks/holdouts.py DATA

DATA holds flights.parquet (nycflights13) and noshows.parquet (Kaggle's medical appointments).
"""

import sys
from datetime import timedelta

import lightgbm
from real_tables import real_tables
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from timing import heading, row

import catfold as cf


def compare(name, earlier, later, columns, numeric, holdouts):
    """`earlier` is in order of time, so that an unshuffled split checks on its last rows."""
    for label, cv in holdouts.items():
        encoder = cf.TargetEncoder(columns, cv=cv)
        train, new = encoder.fit_transform(earlier, "target"), encoder.transform(later)
        features = [output.name for output in encoder.encoding_.model.outputs] + numeric

        def auc(fit, check, features=features):
            model = lightgbm.LGBMClassifier(random_state=0, verbose=-1)
            chance = model.fit(fit[features], fit["target"]).predict_proba(check[features])[:, 1]
            return f"{roc_auc_score(check['target'], chance):.3f}"

        splits = (
            train_test_split(train, shuffle=shuffle, random_state=0) for shuffle in (False, True)
        )
        row(name, label, *(auc(*split) for split in splits), auc(train, new))


def main(folder):
    flights, noshows = real_tables(folder, ["flights", "noshows"])
    heading(
        "Table",
        "Holdout",
        "Offline AUC, last quarter",
        "Offline AUC, random quarter",
        "AUC on later rows",
    )
    data = flights.frame.assign(day=flights.frame.sched_dep.dt.date.astype(str))
    holdouts = {
        "random folds": 10,
        "`Past`, a day's delay": cf.Past("sched_dep", timedelta(days=1)),
    }
    columns, numeric = [*flights.categorical, ("origin", "day")], ["weekday", "hour", "distance"]
    compare(
        "flights, with origin x day",
        data[data.month < 7],
        data[data.month == 7],
        columns,
        numeric,
        holdouts,
    )

    visits = noshows.frame.assign(known=lambda d: d.appointment.dt.normalize() + timedelta(days=1))
    visits = visits[visits.known >= visits.scheduled].sort_values("scheduled")
    cut = visits.scheduled.quantile(0.8)
    holdouts = {
        "random folds": 10,
        "`Past`, known after the visit": cf.Past("scheduled", known_at="known"),
    }
    compare(
        "noshows",
        visits[visits.known < cut],
        visits[visits.scheduled >= cut],
        noshows.categorical,
        noshows.numeric,
        holdouts,
    )


if __name__ == "__main__":
    main(sys.argv[1])
