"""Words, split text and lists, against the same encoder on a table with a row for each value."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from engines import collected
from tables import close

import catfold as cf

GENRES = cf.Split("genres", "|")


def films(rows=300, seed=0, kinds=9):
    rng, effects = np.random.default_rng(seed), np.random.default_rng(0).normal(size=20)
    picks = [rng.choice(kinds, rng.integers(0, 4)) for _ in range(rows)]
    return pd.DataFrame(
        {
            "id": range(rows),
            "genres": ["|".join(f"g{x}" for x in own) or None for own in picks],
            "land": rng.choice(["de", "fr", None], rows),
            "day": rng.integers(0, 30, rows),
            "weight": rng.integers(0, 4, rows) / 2,
            "y": [effects[own].sum() + rng.normal() for own in picks],
        }
    )


DATA, NEW = films(), films(80, 1, kinds=11)


def values_of(cell):
    return sorted(set(cell.split("|"))) if isinstance(cell, str) else ["\0missing"]


def by_hand(seen, row, rows=5.0, by=(), weight=None):
    """The mean, over the row's values, of their means pulled to that of the rows."""
    weight = pd.Series(1.0, seen.index) if weight is None else weight
    prior = np.average(seen.y, weights=weight)
    for name in by:
        weight = weight * (seen[name].fillna("") == (row[name] if pd.notna(row[name]) else ""))
    held = seen.genres.map(values_of)
    shares = [weight * [value in own for own in held] for value in values_of(row.genres)]
    return np.mean([((x * seen.y).sum() + rows * prior) / (x.sum() + rows) for x in shares])


def test_a_new_mix_gets_the_mean_of_its_values():
    encoder = cf.TargetEncoder(GENRES, smooth=5).fit(DATA, "y", "weight")
    expected = [by_hand(DATA, row, weight=DATA.weight) for _, row in NEW.iterrows()]
    assert set(NEW.genres) - set(DATA.genres)
    close(encoder.transform(NEW).genres_split, expected)
    close([encoder.transform_one(x)["genres_split"] for x in NEW.to_dict("records")], expected)


def test_in_a_cross():
    encoder = cf.TargetEncoder([(GENRES, "land")], smooth=5).fit(DATA, "y")
    expected = [by_hand(DATA, row, by=["land"]) for _, row in NEW.iterrows()]
    name = "genres_split_x_land_target"
    close(encoder.transform(NEW)[name], expected)
    close([encoder.transform_one(x)[name] for x in NEW.to_dict("records")], expected)


def test_training_rows_see_the_other_folds():
    folds = [(DATA.index[DATA.id % 3 != at], DATA.index[DATA.id % 3 == at]) for at in range(3)]
    result = cf.TargetEncoder(GENRES, smooth=5, cv=folds).fit_transform(DATA, "y")
    expected = [by_hand(DATA[DATA.id % 3 != row.id % 3], row) for _, row in DATA[:60].iterrows()]
    close(result.genres_split[:60], expected)


@pytest.mark.parametrize("span", [{}, {"delay": 2}, {"half_life": 4}, {"window": 8}], ids=str)
def test_under_past(span, kernels):
    encoder = cf.TableEncoder(
        GENRES, features=["target", "frequency"], smooth=5, cv=cf.Past("day", **span)
    )
    result = encoder.fit_transform(DATA, "y")
    for at, row in DATA[DATA.day > 5][:30].iterrows():
        age = row.day - DATA.day
        seen = DATA[(age > span.get("delay", 0)) & (age <= span.get("window", 99))]
        weight = 0.5 ** (age[seen.index] / span.get("half_life", np.inf))
        close(result.genres_split_target[at], by_hand(seen, row, weight=weight))
        held = [[x in values_of(y) for y in seen.genres] for x in values_of(row.genres)]
        close(result.genres_split_frequency[at], np.average(held, 1, weight).mean())


@pytest.mark.parametrize("cv", [5, "ordered", cf.Past("day")], ids=str)
@pytest.mark.parametrize("parents", [None, {GENRES: "land"}, {"land": GENRES}], ids=str)
def test_no_row_sees_its_label(cv, parents):
    encoder = cf.TargetEncoder([GENRES, "land"], smooth=2, cv=cv, parents=parents, min_count=3)
    at = DATA.index[(DATA.genres.str.len() > 5) & (DATA.day > 9)][0]
    before, after = (
        encoder.fit_transform(DATA.drop(columns="y"), y)[["genres_split", "land"]]
        for y in (DATA.y, DATA.y + 50 * (DATA.id == at))
    )
    close(after.loc[at], before.loc[at])
    assert not np.allclose(after, before)


def test_an_unseen_value_falls_to_its_parent():
    encoder = cf.TargetEncoder(GENRES, smooth=0, parents={GENRES: "land"}).fit(DATA, "y")
    french = DATA[DATA.land == "fr"]
    known = french.y[french.genres.map(lambda x: "g1" in values_of(x))].mean()
    new = {"genres": "g1|new", "land": "fr"}
    for found in (encoder.transform_one(new), encoder.transform(pd.DataFrame([new])).iloc[0]):
        close(found["genres_split"], (known + french.y.mean()) / 2)


LISTS = [["a", "b,c"], ["b,c"], [], None, ["a", None, "a"], [" d"]]
SHARES = np.array([2, 2, 2, 2, 2, 1]) / 6


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"x": LISTS}),
        pd.DataFrame({"x": [None if x is None else tuple(x) for x in LISTS]}),
        pa.table({"x": LISTS}).to_pandas(),
        pl.DataFrame({"x": LISTS}),
        pl.DataFrame({"x": LISTS}).cast(pl.List(pl.Categorical)),
        pd.DataFrame({"x": [None if x is None else str(x) for x in LISTS]}),
        pd.DataFrame({"x": [None if x is None else json.dumps(x) for x in LISTS]}),
        pa.Table.from_batches(pa.table({"x": LISTS}).to_batches(4)),
    ],
    ids=["lists", "tuples", "arrays", "polars", "categorical", "repr", "json", "arrow"],
)
def test_lists_are_not_split_again(table):
    encoder = cf.FrequencyEncoder(cf.Split("x"))
    close(np.asarray(encoder.fit_transform(table)["x_split"]), SHARES)
    close([encoder.transform_one({"x": cell})["x_split"] for cell in LISTS], SHARES)
    close(encoder.transform_one({"x": "a, d"})["x_split"], 1.5 / 6)


def test_json_lines_give_what_lists_do(catfold):
    Path("in.jsonl").write_text("".join(json.dumps({"x": x, "n": 1}) + "\n" for x in LISTS))
    catfold("encode in.jsonl -o out.csv --columns x:split=")
    close(pd.read_csv("out.csv").x_split_frequency, SHARES)


def test_no_output_depends_on_how_a_mix_is_spelt():
    encoder = cf.TableEncoder([GENRES, "land"], numeric=True).fit(DATA, "y")
    row = DATA.iloc[0].to_dict()
    spellings = ["g1|g2", "g2 | g1|g1", ["g2", "g1"], ' ["g1", "g2"]']
    first, *others = (encoder.transform_one(row | {"genres": cell}) for cell in spellings)
    assert all(other == pytest.approx(first) for other in others)


def test_alone_they_have_no_joint_feature():
    assert "joint" not in cf.TableEncoder(GENRES).fit_transform(DATA, "y")
    for asked in ({"features": "joint"}, {"numeric": True}):
        with pytest.raises(cf.CatfoldError, match="leaves out Words and Split"):
            cf.TableEncoder(GENRES, **asked).fit(DATA, "y")


def test_other_brackets_are_text():
    encoder = cf.FrequencyEncoder(cf.Split("x", "|")).fit(pa.table({"x": ["[a]|[b]", "[1.2.3]"]}))
    assert set(encoder.table("x_split")["level"].to_pylist()) == {"[a]", "[b]", "[1.2.3]"}


def test_a_separator_with_capitals_under_ignore_case():
    encoder = cf.FrequencyEncoder(cf.Split("x", " AND "), ignore_case=True)
    assert encoder.fit(pa.table({"x": ["a AND B", "b"]})).transform_one({"x": "b AND A"}) == {
        "x_split": 0.75
    }


def test_rank_goes_by_values():
    X = pd.DataFrame({"x": [f"{'good' if at % 2 else 'bad'} u{at}" for at in range(300)]})
    y = X.index % 2 + np.random.default_rng(0).normal(0, 0.4, 300)
    (found,) = cf.rank(X, y, cf.Words("x")).to_dict("records")
    assert (found["levels"], found["recommended"]) == (302, "target")


def test_numbers_are_their_text():
    encoder = cf.FrequencyEncoder(cf.Split("x"), normalize=False)
    encoder.fit(pa.table({"x": [[1, 2], [2], [2, 3]]}))
    for cells in (["2", "1,3"], [2, 1], [2.0, 3.0], [["2"], ["3", "1"]]):
        assert encoder.transform(pa.table({"x": cells}))["x_split"].to_pylist() == [3, 1]
        assert [encoder.transform_one({"x": x})["x_split"] for x in cells] == [3, 1]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Fire-Officer, II (fire)", {"fire", "officer", "ii"}),
        ("Straße STRASSE café cafe\u0301", {"strasse", "café"}),
        ("हिन्दी भाषा", {"हिन्दी", "भाषा"}),
        ("北京市 5号", {*"北京市", "5", "号"}),
        (" … ", {None}),
    ],
)
def test_words_in_any_script(text, words):
    encoder = cf.FrequencyEncoder(cf.Words("x")).fit(pa.table({"x": [text]}))
    assert set(encoder.table(cf.Words("x"))["level"].to_pylist()) == words


def test_case_is_ignored_before_repeats_are():
    encoder = cf.FrequencyEncoder(cf.Split("x"), ignore_case=True, normalize=False)
    encoder.fit(pa.table({"x": ["a,A", "b", "B", "b"]}))
    assert encoder.transform_one({"x": "A,a,b"}) == {"x_split": 2}
    assert encoder.transform(pa.table({"x": ["A,a,b"]})).to_pydict() == {"x_split": [2]}


def test_the_column_is_replaced_unless_it_is_kept():
    assert "genres" not in cf.TableEncoder(GENRES).fit_transform(DATA, "y")
    assert "genres" in cf.TableEncoder(GENRES, keep=True).fit_transform(DATA, "y")


def test_only_an_unseen_value_is_unseen(tmp_path):
    cf.TargetEncoder(GENRES, unseen="error").fit(DATA, "y").save(tmp_path / "model")
    strict, mix = cf.load(tmp_path / "model"), "g8|g7|g6|g5"
    assert np.isfinite(strict.transform_one({"genres": mix})["genres_split"])
    for call in (strict.transform_one, lambda x: strict.transform(pd.DataFrame([x]))):
        with pytest.raises(cf.CatfoldError, match="unseen values, such as 'new'"):
            call({"genres": f"{mix}|new"})


def test_engines_give_nan_and_deltas_as_frames_do(lazy):
    encoder = cf.TableEncoder(
        GENRES,
        features="target",
        unseen="nan",
        parents={GENRES: "land"},
        crosses=[(GENRES, "day")],
        aggregates={"day": ["delta", "sum"]},
        dtype="float32",
    ).fit(DATA, "y", "weight")
    table = pa.table(pd.concat([NEW, DATA[:20].assign(id=lambda x: x.id + 80)], ignore_index=True))
    expected = encoder.transform(table).to_pandas().filter(like="genres")
    assert expected.isna().any(axis=None)
    found = collected(encoder.transform(lazy(table))).sort_values("id")
    close(found[list(expected)], expected, 1e-6)


def test_a_forgotten_value_leaves_the_file(tmp_path):
    more = DATA[:2].assign(genres=["g1|secret", "g2"])
    encoder = cf.TargetEncoder(GENRES).fit(DATA, "y")
    before = encoder.transform(NEW)
    encoder.partial_fit(more, "y").forget(more, "y").save(tmp_path / "model")
    assert b"secret" not in (tmp_path / "model").read_bytes()
    close(encoder.transform(NEW).genres_split, before.genres_split)


def test_the_table_and_drift_go_by_values():
    encoder = cf.TargetEncoder(GENRES).fit(DATA, "y")
    table = encoder.table(GENRES).set_index("level")
    holds = DATA.genres.map(lambda cell: "g3" in values_of(cell))
    close(
        table.loc["g3"][["count", "frequency", "mean"]],
        [holds.sum(), holds.mean(), DATA.y[holds].mean()],
    )
    fresh = films(2000, 2)
    assert not encoder.drift(fresh).drifted[0]
    moved = encoder.drift(fresh.assign(genres=fresh.genres.str.replace("g[1-4]", "g0", regex=True)))
    assert moved.drifted[0]
    assert moved.moved_most[0].startswith("g0 ")


@pytest.mark.parametrize(
    "encoder",
    [
        cf.OneHotEncoder(GENRES),
        cf.TargetEncoder(GENRES, statistic="median"),
        cf.TargetEncoder(GENRES, cv="loo"),
        cf.TargetEncoder([(GENRES, cf.Words("land"))]),
    ],
    ids=["onehot", "median", "loo", "two"],
)
def test_refusals(encoder):
    with pytest.raises(cf.CatfoldError, match="gives a row several levels"):
        encoder.fit(DATA, "y")


def test_lazy_training_rows_under_past_are_refused():
    encoder = cf.TargetEncoder(GENRES, cv=cf.Past("day", half_life=4))
    with pytest.raises(cf.CatfoldError, match="Collect it first"):
        encoder.fit_transform(pl.from_pandas(DATA).lazy(), "y")
    there = encoder.fit(pl.from_pandas(DATA).lazy(), "y").transform(later := NEW.assign(day=40))
    close(there.genres_split, encoder.fit(DATA, "y").transform(later).genres_split)


def test_in_the_shell(catfold):
    Path("in.csv").write_text('tags,title\n"a,b",Big Cat\nb,small cat\n')
    catfold("encode in.csv -o out.csv --save model --columns tags:split=comma,title:words=")
    assert pd.read_csv("out.csv").to_dict("list") == {
        "tags_split_frequency": [0.75, 1],
        "title_words_frequency": [0.75, 0.75],
    }
    Path("new.csv").write_text('tags,title\n"b,a",big small\n')
    catfold("apply model new.csv -o out.csv")
    assert pd.read_csv("out.csv").to_numpy().tolist() == [[0.75, 0.5]]
    catfold("verify model new.csv out.csv")
    assert "tags_split" in catfold("info model").output
