"""A slow, obvious encoder: one row at a time, from the rows that it may see."""

import numpy as np
from scipy.optimize import minimize_scalar

import catfold as cf


def error_of_each_row(x, y, m):
    """The squared error of predicting each row from the others of its level."""
    others = (x[None] == x[:, None]) & ~np.eye(len(x), dtype=bool)
    y = y - y.mean()
    return ((y - others @ y / (others.sum(axis=1) + m)) ** 2).sum() - (y**2).sum()


def error_of_typical_rows(x, y, w, m):
    """The same with weights, for which each level's rows are taken to weigh alike."""
    y, change = y - np.average(y, weights=w), 0
    for own in (x == level for level in set(x)):
        each, terms = (w[own] ** 2).sum() / w[own].sum(), w[own] * y[own]
        others, pairs = w[own].sum() - each, terms.sum() ** 2 - (terms**2).sum()
        guesses = others * terms.sum() ** 2 - each * pairs
        change += min(others / each, 1) * (guesses / (others + m) ** 2 - 2 * pairs / (others + m))
    return change


def strength(x, y, w, unit, classes):
    w = w / unit
    groups = [x == level for level in set(x)]
    sizes = np.array([w[g].sum() for g in groups])
    each = np.array([(w[g] ** 2).sum() for g in groups]) / sizes
    repeats, spare = (sizes / each - 1).sum(), (sizes - each).sum()

    def error(log_m):
        m = np.exp(log_m)
        return error_of_each_row(x, y, m) if np.ptp(w) == 0 else error_of_typical_rows(x, y, w, m)

    start = min(np.arange(-14, 22, 0.4), key=error)
    spare_rows = sizes / each - 1
    say = np.minimum(spare_rows, 1)
    total = say @ [((w * (y - np.average(y, weights=w)))[g] ** 2).sum() for g in groups]
    if repeats < 1e-9 or error(start) >= -total * min(2 / (say.sum() + repeats), 0.02):
        return np.inf
    m = np.exp(minimize_scalar(error, bounds=(start - 0.4, start + 0.4)).x)
    m = max(m, max(np.clip(len(groups) / 2, 20, 300) - repeats, 0) * spare / repeats**2)
    small = (say * 3 / np.maximum(spare_rows, 3)).sum()
    return unit * max(m, classes * 2 / max(small, 2))


def learned(x, y, w, unit):
    """The strength and the prior, where no level is wild."""
    m, groups = strength(x, y, w, unit, set(y) <= {0, 1}), [x == level for level in set(x)]
    sizes = np.array([w[g].sum() for g in groups])
    by_size = max(m, sizes.mean() * min(1, 10 / len(groups)))
    means = [np.average(y[g], weights=w[g]) for g in groups]
    return m, np.average(means, weights=sizes / (1 + sizes / by_size))


def trust(smooth, w):
    if isinstance(smooth, cf.Sigmoid):
        return 1 / (1 + np.exp((smooth.midpoint - w.sum()) / smooth.width))
    return w.sum() / (w.sum() + smooth)


def encode(x, y, w, smooth, visible, row_by_row):
    """`visible[i, j]` says whether row i may see row j's label."""
    labelled = (w > 0) & ~np.isnan(y)
    fits, values, unit = {}, [], np.average(w[labelled], weights=w[labelled])

    def fit(rows):
        if rows.tobytes() not in fits:
            fits[rows.tobytes()] = learned(x[rows], y[rows], w[rows], unit)
        return fits[rows.tobytes()]

    for row, sees in enumerate(visible & labelled):
        start = sees if sees.any() else labelled
        prior, own = np.average(y[start], weights=w[start]), sees & (x == x[row])
        if smooth == "auto" and not row_by_row:
            prior = fit(labelled)[1]
        if own.any():
            rule = fit(labelled if row_by_row else sees)[0] if smooth == "auto" else smooth
            prior += trust(rule, w[own]) * (np.average(y[own], weights=w[own]) - prior)
        values.append(prior)
    return values
