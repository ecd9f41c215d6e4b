"""A slow, obvious encoder: one row at a time, from the rows that it may see."""

import numpy as np
from scipy.optimize import minimize_scalar

import catfold as cf


def effective(w):
    return w.sum() ** 2 / (w**2).sum()


def reml(x, y, w):
    """The strength and the prior, from the likelihood written out level by level."""
    groups = [x == level for level in set(x)]
    means = np.array([np.average(y[g], weights=w[g]) for g in groups])
    counts = np.array([effective(w[g]) for g in groups])
    freedom = (counts - 1).sum()

    def prior(m):
        return np.average(means, weights=1 / (1 / counts + 1 / m))

    def between(m):
        return ((means - prior(m)) ** 2 / (1 / counts + 1 / m)).sum()

    if len(groups) < 2 or freedom < 1e-9 or between(np.inf) < 1e-12:
        return np.inf, prior(np.inf)
    squares = sum((w[g] * (y[g] - mean) ** 2).sum() for g, mean in zip(groups, means, strict=True))
    residual = squares / sum(w[g].sum() * (1 - 1 / effective(w[g])) for g in groups) * freedom
    lacking = max(np.clip(len(groups) / 2, 20, 300) - freedom, 0)
    residual += lacking * (residual + between(np.inf)) / (freedom + len(groups) - 1)

    def deviance(log_m):
        variances = 1 / counts + np.exp(-log_m)
        total = (freedom + lacking + len(groups) - 1) * np.log(residual + between(np.exp(log_m)))
        return total + np.log(variances).sum() + np.log((1 / variances).sum())

    start = min(np.arange(-12, 20, 0.5), key=deviance)
    m = np.exp(minimize_scalar(deviance, bounds=(start - 0.5, start + 0.5)).x)
    return m, prior(m)


def trust(smooth, w):
    if isinstance(smooth, cf.Sigmoid):
        return 1 / (1 + np.exp((smooth.midpoint - w.sum()) / smooth.width))
    return w.sum() / (w.sum() + smooth)


def encode(x, y, w, smooth, visible, row_by_row):
    """`visible[i, j]` says whether row i may see row j's label."""
    labelled = (w > 0) & ~np.isnan(y)
    fits, values = {}, []
    for row, sees in enumerate(visible & labelled):
        start = sees if sees.any() else labelled
        prior, own = np.average(y[start], weights=w[start]), sees & (x == x[row])
        if smooth == "auto":
            basis = labelled if row_by_row else sees
            if basis.tobytes() not in fits:
                fits[basis.tobytes()] = reml(x[basis], y[basis], w[basis])
            m, learned = fits[basis.tobytes()]
            prior = prior if row_by_row else learned
        if own.any():
            share = 1 / (1 + m / effective(w[own])) if smooth == "auto" else trust(smooth, w[own])
            prior += share * (np.average(y[own], weights=w[own]) - prior)
        values.append(prior)
    return values
