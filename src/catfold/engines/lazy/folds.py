"""Giving each row of a lazy table its fold. A fold depends on nothing that a retry can change."""

import narwhals as nw

from catfold.core.arrays import sum_by, to_numpy
from catfold.core.holdout.dealer import Dealer
from catfold.core.holdout.folds import fold_of_id, fold_of_position
from catfold.core.levels.levels import Levels
from catfold.core.levels.values import Spelling
from catfold.engines.lazy.backend import FOLD, POSITION, Backend, Lazy
from catfold.engines.lazy.expressions import level, role_of
from catfold.engines.lazy.joining import distinct_values, join_levels
from catfold.engines.lazy.on_sql import SqlBackend

_GLIMPSE = 20_000


def for_groups(backend: Backend, dealer: Dealer, by: str, spelling: Spelling) -> Dealer:
    """Count the groups, unless the first rows already show that they are many."""
    groups = backend.frame.select(value=level(backend, by))
    glimpsed = backend.collect(groups.head(_GLIMPSE).unique().select(nw.len())).column(0)[0].as_py()
    if glimpsed > dealer.few_groups and not spelling:
        return dealer
    counted = groups.group_by("value").agg(size=nw.len())
    table = backend.collect(counted if spelling else counted.head(dealer.few_groups + 1))
    levels, codes = Levels.learn(by, table["value"], spelling)
    return dealer.for_groups(levels, sum_by(codes, to_numpy(table["size"]), len(levels)))


def with_folds(backend: Backend, dealer: Dealer, by: str | None, spelling: Spelling) -> Lazy:
    frame = backend.frame
    if by is None:
        position = nw.col(POSITION).cast(nw.Int64)
        return frame.with_columns(fold_of_position(position, dealer.count, dealer.seed).alias(FOLD))
    role = role_of(backend.types[by])
    if dealer.dealt is None and role == "integer" and backend.types[by] != nw.UInt64:
        frame = frame.with_columns(id=level(backend, by).fill_null(0))
    elif (
        dealer.dealt is None and role == "text" and not spelling and isinstance(backend, SqlBackend)
    ):
        frame = backend.with_group_id(frame.with_columns(text=level(backend, by)), "text", "id")
    else:
        groups = (
            dealer.dealt[0]
            if dealer.dealt
            else Levels.learn(by, distinct_values(backend, by), spelling)[0]
        )
        return join_levels(
            backend, frame, by, groups, {FOLD: dealer.deal_groups(groups.values)[None]}
        )
    return frame.with_columns(fold_of_id(nw.col("id"), dealer.count, dealer.seed).alias(FOLD))
