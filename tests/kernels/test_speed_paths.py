"""What is done for speed changes no number."""

import multiprocessing

import numpy as np
import pytest
from tables import close, trips

import catfold as cf
from catfold.features.smoothing import blocks
from catfold.holdouts import row_sums
from catfold.kernels import threads
from catfold.kernels.compiled import switch

DATA = trips(3_000).assign(user=lambda d: (d.id**2 % 1_499).astype(str))
COLUMNS = ["user", "city", ("city", "shop")]
cases = pytest.mark.parametrize(
    ("encoder", "target", "weight"),
    [
        (cf.TargetEncoder(COLUMNS), "late", None),
        (cf.TargetEncoder(COLUMNS, parents={"user": "state"}), "kind", "weight"),
        (cf.TargetEncoder(COLUMNS, statistic="std", min_count=2), "amount", None),
        (cf.TargetEncoder(COLUMNS, statistic="median"), "amount", None),
        (cf.TableEncoder(COLUMNS, cv=cf.Past("day")), "amount", "weight"),
    ],
    ids=repr,
)


def values(encoder, target, weight):
    results = (
        encoder.fit_transform(DATA, target, weight),
        encoder.transform(DATA[1:].replace("c1", "new")),
    )
    return np.vstack([result.select_dtypes(float) for result in results])


@cases
def test_compiled_loops_give_the_same_bits(monkeypatch, encoder, target, weight):
    results = []
    for break_even in (0, 1 << 62):
        monkeypatch.setattr(switch, "BREAK_EVEN", break_even)
        results.append(values(encoder, target, weight))
    np.testing.assert_array_equal(*results)


@cases
def test_small_blocks_on_threads(monkeypatch, encoder, target, weight):
    expected = values(encoder, target, weight)
    monkeypatch.setattr(blocks, "CELLS_A_BLOCK", 1)
    monkeypatch.setattr(row_sums, "_ROWS_A_BLOCK", 700)
    monkeypatch.setattr(threads, "WORTH_A_THREAD", 100)
    with threads.limit(3):
        close(values(encoder, target, weight), expected)


def nested_sum(count):
    def row(first):
        return sum(threads.spread(lambda second: first * second, range(count), 10**6))

    with threads.limit(2):
        return sum(threads.spread(row, range(count), 10**6))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_nest_pass_errors_on_and_survive_a_fork():
    assert nested_sum(20) == 190**2
    with pytest.raises(ZeroDivisionError), threads.limit(2):
        threads.spread(lambda number: 1 / number, [3, 2, 1, 0], 10**6)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(nested_sum, [20]).get(60) == 190**2
