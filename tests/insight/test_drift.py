from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.stats import chi2_contingency
from tables import close, trips

import catfold as cf


def counted(counts):
    return pd.DataFrame({"x": np.repeat([f"v{i}" for i in range(len(counts))], counts)})


def compare(before, now, **asked):
    """From the rows of each level."""
    return cf.FrequencyEncoder().fit(counted(before)).drift(counted(now), **asked).iloc[0]


def zipf(rng, rows, levels):
    share = 1 / np.arange(1, levels + 1)
    return rng.choice(levels, (rows, 25), p=share / share.sum())


def test_random_samples_raise_few_alarms():
    rng, flagged = np.random.default_rng(0), []
    for levels in (2, 30, 1_000, 100_000):
        for trained in (100, 10_000):
            encoder = cf.FrequencyEncoder().fit(zipf(rng, trained, levels))
            for rows in (1, 30, 1_000, 20_000):
                found = encoder.drift(zipf(rng, rows, levels), fail_above=0)
                flagged += found["drifted"].to_pylist()
    assert np.mean(flagged) <= 0.01


@pytest.mark.parametrize("replacement", ["new", None, "c2"])
def test_a_shift_is_found_and_sized(replacement):
    encoder, new = (
        cf.TargetEncoder(["city", "shop"]).fit(trips(20_000), "late"),
        trips(3_000, seed=1),
    )
    new["city"] = new.city.where(new.id % 5 > 0, replacement)
    city, shop = encoder.drift(new, fail_above=0.1).to_dict("records")
    assert (city["drifted"], shop["drifted"]) == (True, False)
    assert city["shift"] == pytest.approx(0.18, abs=0.04)
    assert city["moved_most"].startswith(replacement or "(missing)")
    close(
        [city["unseen_share"], city["missing_share"]],
        [0.2 * (replacement == "new"), new.city.isna().mean()],
    )


@pytest.mark.parametrize(
    ("before", "now"),
    [
        ([600, 400], [260, 240]),
        ([900, 500, 400, 200], [290, 180, 140, 90]),
        ([900, 500, 400, 200], [150, 250, 200, 100]),  # far in the tail
    ],
)
def test_large_levels_get_pearsons_test(before, now):
    old, new = (pa.table({"x": np.repeat(list("abcd")[: len(n)], n)}) for n in (before, now))
    (p_value,) = cf.FrequencyEncoder().fit(old).drift(new)["p_value"].to_pylist()
    expected = (
        2 * chi2_contingency([before, now], correction=False).pvalue
    )  # it has half the alarms
    assert p_value == pytest.approx(expected, rel=1e-9, abs=0)


def test_a_shift_must_be_both_real_and_large():
    small = compare([5_000, 5_000], [5_500, 4_500])
    assert small.p_value < 1e-9
    assert not small.drifted
    assert compare([5_000, 5_000], [5_500, 4_500], fail_above=0.03).reason == "new mix"
    assert not compare([5_000, 5_000], [4, 0], fail_above=0).drifted
    assert compare([5_000, 5_000], [850, 150]).reason == "new mix"
    assert not compare([5_000, 5_000], [850, 150], fail_above=0.4).drifted
    assert not compare([5_000, 5_000], [0, 0, 300], fail_above=1).drifted


BREAKAGES = {
    "a third new": (lambda x: x.mask(x.index % 3 == 0, "new" + x), "unseen levels"),
    "upper case": (lambda x: x.str.upper(), "unseen levels"),
    "missing": (lambda x: x.mask(x.index >= 0), "missing values"),
    "constant": (lambda x: "v1", "constant"),
}


@pytest.mark.parametrize("breakage", BREAKAGES)
@pytest.mark.parametrize("levels", [3, 3_000])
@pytest.mark.parametrize("rows", [40, 20_000])
def test_breakage_fails_on_days_of_any_size(breakage, levels, rows):
    rng, (change, reason) = np.random.default_rng(0), BREAKAGES[breakage]
    old, new = (pd.DataFrame({"x": rng.integers(0, levels, n)}) for n in (20_000, rows))
    encoder, new = cf.FrequencyEncoder().fit("v" + old.astype(str)), "v" + new.astype(str)
    assert not encoder.drift(new).drifted[0]
    found = encoder.drift(new.assign(x=change(new.x))).iloc[0]
    assert (found.drifted, found.reason) == (True, reason)
    assert 0.25 < found.psi < 30


def test_a_lopsided_column_fails_when_it_goes_constant():
    assert compare([9_500, 500], [1_000]).reason == "constant"
    assert not compare([9_500, 500], [1_000], fail_above=0.5).drifted
    assert not compare([9_500, 500], [300]).drifted
    assert not compare([9_500], [1_000]).drifted


def test_one_group_does_not_fail_a_small_day():
    found = compare([5_000, 4_000, 1_000], [6, 4, 30])
    assert found.p_value < 1e-9
    assert found["shift"] > 0.5
    assert not found.drifted
    assert compare([5_000, 4_000, 1_000], [60, 40, 300]).drifted


def test_a_day_of_the_fit_passes_though_it_has_no_unseen_level():
    visits = pd.DataFrame({"x": np.random.default_rng(0).integers(0, 20_000, 20_000)})
    found = cf.FrequencyEncoder("x").fit(visits).drift(visits[:1_000]).iloc[0]
    assert found.expected_unseen_share > 0.3
    assert max(found["shift"], found.psi) < 0.01


def test_new_levels_are_sized_among_the_rows_that_could_have_been_known():
    rng = np.random.default_rng(0)
    old, new = (pd.DataFrame({"x": rng.integers(0, 20_000, n)}) for n in (20_000, 6_000))
    new.loc[::3, "x"] += 20_000
    assert cf.FrequencyEncoder("x").fit(old).drift(new)["shift"][0] == pytest.approx(
        1 / 3, abs=0.03
    )


def test_psi_of_common_levels_is_the_textbooks():
    old, new = np.array([0.5, 0.3, 0.2]), np.array([0.3, 0.3, 0.4])
    close(compare([500, 300, 200], [150, 150, 200]).psi, (new - old) @ np.log(new / old))
    assert compare([500, 300], [500, 300]).psi == 0
    assert 1 < compare([500, 300, 200], [500, 300]).psi < 2


@pytest.mark.parametrize("rows", [1_000, 50_000])
def test_psi_is_not_inflated_by_rare_levels(rows):
    rng = np.random.default_rng(0)
    old, new = (pd.DataFrame({"x": rng.zipf(1.1, n) % 10**6}) for n in (50_000, rows))
    assert cf.FrequencyEncoder("x").fit(old).drift(new).psi[0] < 0.03


def labelled(effects, rows=4_000, seed=0, base=0.0):
    """A target of each kind, which rises with the effect of a row's level."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, len(effects), rows)
    score = base + np.asarray(effects)[codes] + rng.normal(size=rows)
    return pd.DataFrame(
        {
            "x": [f"v{code}" for code in codes],
            "noise": rng.choice(list("abc"), rows),
            "amount": 1e9 + score,
            "late": np.where(score > 0, "yes", "no"),
            "kind": np.array(["low", "mid", "top"])[np.digitize(score, [-0.5, 0.5])],
            "weight": rng.exponential(size=rows),
        }
    )


EFFECTS = np.linspace(-1, 1, 8)
targets = pytest.mark.parametrize("y", ["amount", "late", "kind"])


def fitted(y, effects=EFFECTS, weight=None):
    return cf.TargetEncoder(["x", "noise"]).fit(labelled(effects), y, sample_weight=weight)


@targets
@pytest.mark.parametrize("weight", [None, "weight"])
def test_flipped_labels_fail_and_a_bad_day_does_not(y, weight):
    encoder = fitted(y, weight=weight)

    def drift(rows):
        return encoder.drift(rows.assign(**{y: rows[y].mask(rows.index % 4 == 0)}), y, weight)

    assert (drift(labelled(EFFECTS, seed=1)).means_p_value > 0.01).all()
    assert not drift(labelled(EFFECTS, seed=1, base=1.0)).drifted.any()
    flipped = drift(labelled(-EFFECTS, seed=1))
    assert flipped.drifted.tolist() == flipped.means_drifted.tolist() == [True, False]
    assert (flipped.reason[0], flipped.means_reason[0]) == ("", "means reversed")
    assert flipped.means_moved_most[0].startswith(("v0", "v7"))


def test_the_size_of_a_flip_is_the_correlation_and_of_a_loss_half():
    encoder, correlation = fitted("amount"), np.sqrt(EFFECTS.var() / (EFFECTS.var() + 1))
    for slope, size in ((-1, correlation), (0, correlation / 2)):
        found = encoder.drift(labelled(slope * EFFECTS, seed=1), "amount")
        assert found.means_shift[0] == pytest.approx(size, abs=0.02)
    exact = pd.DataFrame({"x": ["a", "b"] * 500, "y": [0, 1] * 500})
    found = cf.TargetEncoder().fit(exact, "y").drift(exact, 1 - exact.y).iloc[0]
    assert 0.99 < found.means_shift <= 1
    assert found.means_moved_most == "a 0.000 -> 1.000; b 1.000 -> 0.000"
    assert found.means_overall == "all rows 0.500 -> 0.500"


def test_a_weak_relation_fails_only_if_it_is_reversed():
    weak = np.array([-0.25, 0.25])
    encoder, flipped = fitted("amount", weak), labelled(-weak, seed=1)
    found = encoder.drift(flipped, "amount").iloc[0]
    assert found.means_shift < 0.3
    assert found.means_reason == "means reversed"
    assert not encoder.drift(flipped, "amount", fail_above=0.5).drifted[0]
    assert not encoder.drift(labelled(0 * weak, seed=1), "amount").drifted[0]
    assert not fitted("amount", weak / 3).drift(flipped, "amount").drifted[0]


def test_one_level_that_moves_is_named_and_fails_if_far():
    encoder = fitted("amount")
    near, far = (labelled(EFFECTS + step * (np.arange(8) == 3), seed=1) for step in (1, 6))
    found = encoder.drift(near, "amount").iloc[0]
    assert found.means_p_value < 1e-9
    assert found.means_moved_most.startswith("v3 ")
    assert not found.drifted
    assert encoder.drift(near, "amount", fail_above=0.1).drifted[0]
    assert encoder.drift(far, "amount").means_reason[0] == "means moved"


def test_a_new_mix_does_not_move_the_means():
    new = labelled(3 * EFFECTS, seed=1)
    found = fitted("amount", 3 * EFFECTS).drift(new[new.x < "v3"], "amount").iloc[0]
    assert (found.reason, found.means_shift) == ("new mix", 0)


@pytest.mark.parametrize("levels", [3, 2_000])
def test_rare_events_and_wild_labels_raise_few_alarms(levels):
    rng, chances = np.random.default_rng(0), []
    for draw in (lambda n: rng.random(n) < 0.02, lambda n: rng.lognormal(0, 1.5, n)):
        encoder = cf.TargetEncoder().fit(rng.integers(0, levels, (5_000, 20)), draw(5_000))
        for rows in (30, 300, 3_000):
            found = encoder.drift(rng.integers(0, levels, (rows, 20)), draw(rows))
            chances += found["means_p_value"].to_pylist()
    assert np.mean(np.array(chances) < 0.001) <= 0.02


@targets
def test_days_with_one_label_or_none(y):
    encoder, new = fitted(y), labelled(EFFECTS, 300, seed=1)
    one = encoder.drift(new[:1], y)
    assert not one.drifted.any()
    assert np.isfinite(encoder.drift(new.assign(**{y: new[y][0]}), y).means_shift).all()
    with pytest.warns(cf.CatfoldWarning, match="every label is missing"):
        none = encoder.drift(new, new[y].mask(new.index >= 0))
    assert none.dtypes.equals(one.dtypes)
    assert not none.drifted.any()


@pytest.mark.filterwarnings("ignore:.*never learned")
def test_a_new_class_is_compared_too():
    new = labelled(EFFECTS, seed=1)
    found = fitted("late").drift(new, new.late.mask(new.x == "v2", "lost"))
    assert found.means_moved_most[0].startswith("v2 (lost) 0.000 -> 1.000")


def test_weights_that_count_stand_for_rows():
    old, new = labelled(EFFECTS), labelled(EFFECTS / 2, seed=1)
    old, new = (rows.assign(y=(rows.late == "yes") * 1.0) for rows in (old, new))
    encoder = cf.TargetEncoder("x", weight_type="counts").fit(old, "y")
    rates = new.groupby("x", as_index=False).agg(y=("y", "mean"), rows=("y", "size"))
    figures = ["shift", "p_value", "psi", "means_shift"]
    close(encoder.drift(rates, "y", "rows")[figures], encoder.drift(new, "y")[figures])


@targets
def test_drift_of_a_lazy_table(lazy, y):
    encoder, new = fitted(y), pa.table(labelled(EFFECTS / 2, 600, seed=1))
    close(encoder.drift(lazy(new))["p_value"], encoder.drift(new)["p_value"])
    new = new.drop_columns("noise")
    ours, theirs = (encoder.drift(x, y, "weight", columns="x") for x in (lazy(new), new))
    for name in ("psi", "means_shift", "means_p_value"):
        close(ours[name], theirs[name], 1e-6)


def test_only_the_chosen_columns_are_read():
    encoder = cf.TableEncoder(["state", "city", "shop"], crosses=[("state", "shop")])
    new = trips(seed=1)
    whole = encoder.fit(trips(), "late").drift(new, "late").set_index("column")
    part = encoder.drift(new[["shop", "state"]], new.late, columns=[("state", "shop"), "shop"])
    assert part.set_index("column").equals(whole.loc[["state_x_shop", "shop"]])


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"columns": ["y"]}, "'y' is not encoded. Choose one of 'x'"),
        ({"columns": []}, "is empty. Name at least one"),
        ({"y": [0, 1]}, "learned from no labels"),
        ({"sample_weight": [0, 0]}, "0 rows"),
        *(({"fail_above": x}, "from 0 to 1") for x in (-0.1, 25, np.nan, "0.1", True)),
    ],
)
def test_bad_requests(asked, message):
    with pytest.raises(cf.CatfoldError, match=message):
        compare([5, 5], [1, 1], **asked)


def test_the_command(catfold):
    trips().drop(columns="kind").to_csv("a.csv", index=False)
    trips(seed=1).assign(shop="p1").to_csv("b.csv", index=False)
    trips(seed=1)[["state"]].to_csv("c.csv", index=False)
    catfold("encode a.csv -t late -o out.csv --save m")
    assert "psi" in catfold("drift m a.csv").output
    assert catfold("drift m b.csv", fails=True).exit_code == 1
    assert "constant: p1 " in catfold("drift m b.csv --no-fail").output
    catfold("drift m b.csv --fail-above 0.95")
    catfold("drift m b.csv --columns state,city")
    catfold("drift m c.csv --columns state")
    for flags, message in {
        "": "no column 'city'",
        "--columns stat": "Choose one of 'state'",
        "--columns state --fail-above 25": "--fail-above is 25",
        "--columns state --target late": "no column 'late'",
    }.items():
        result = catfold(f"drift m c.csv {flags}", fails=True)
        assert result.exit_code == 2
        assert message in result.output


@targets
def test_the_command_reads_labels_only_when_asked(catfold, y):
    new = labelled(-EFFECTS, seed=1)
    labelled(EFFECTS).to_csv("a.csv", index=False)
    new.to_csv("b.csv", index=False)
    catfold(f"encode a.csv -t {y} --columns x,noise -o out.csv --save m")
    assert "Means" not in catfold("drift m b.csv").output
    assert "means reversed: v" in catfold(f"drift m b.csv -t {y}", fails=True).output
    catfold(f"drift m b.csv -t {y} --weight weight --no-fail -o drift.csv")
    expected = cf.load(Path("m")).drift(new, y, "weight")
    close(pd.read_csv("drift.csv").means_shift, expected.means_shift, 1e-6)


def two_levels(seed, rows=2_000):
    rng = np.random.default_rng(seed)
    is_a = rng.random(rows) < 0.5
    return (
        pd.DataFrame({"x": np.where(is_a, "a", "b"), "t": np.arange(rows) * 100 // rows}),
        is_a,
        rng,
    )


@pytest.mark.parametrize("span", [{"window": 7}, {"half_life": [1, 2]}], ids=repr)
def test_recent_rows_are_what_new_ones_are_compared_with(span):
    X, is_a, rng = two_levels(0, 6_000)
    y = np.where(X.t < 80, 2, -2) * is_a + rng.normal(size=len(X))
    X["x"] = X.x.mask((X.t < 80) & (X.index % 3 > 0), "gone")
    encoder = cf.TargetEncoder("x", cv=cf.Past("t", **span)).fit(X, y)
    new, is_a, rng = two_levels(1)
    noise = rng.normal(size=len(new))
    assert not encoder.drift(new, noise - 2 * is_a).drifted[0]
    assert encoder.drift(new, noise + 2 * is_a).means_reason[0] == "means reversed"


def test_labels_that_are_lost_fail():
    X, is_a, rng = two_levels(0)
    y = np.where(rng.random(len(X)) < 0.3 + 0.1 * is_a, "yes", "no")
    encoder = cf.TargetEncoder("x").fit(X, y)
    assert encoder.drift(X, ["no"] * len(X)).means_reason[0] == "labels lost"
    assert not encoder.drift(X[:30], ["no"] * 30).drifted[0]
    with pytest.warns(cf.CatfoldWarning, match="never learned: 'Yes'"):
        assert encoder.drift(X, np.char.replace(y, "y", "Y")).means_reason[0] == "labels lost"
    amounts = rng.normal(10, 1, len(X))
    assert encoder.fit(X, amounts).drift(X, 0 * amounts).means_reason[0] == "labels lost"
    claims = amounts * (rng.random(len(X)) < 0.01)
    assert not encoder.fit(X, claims).drift(X[:99], np.zeros(99)).drifted[0]


def test_rare_events_can_be_reversed():
    X, is_a, rng = two_levels(0, 50_000)
    before, same, swapped = (
        rng.random(len(X)) < np.where(x, 0.02, 0.001) for x in (is_a, is_a, ~is_a)
    )
    encoder = cf.TargetEncoder("x").fit(X, before)
    assert not encoder.drift(X, same).drifted[0]
    assert encoder.drift(X, swapped).means_reason[0] == "means reversed"


def test_one_wild_label_is_no_drift():
    X, is_a, rng = two_levels(0, 1_000)
    y = 10 * is_a + rng.normal(size=len(X))
    encoder = cf.TargetEncoder("x").fit(X, y)
    assert not encoder.drift(X, np.where(X.index == 5, 1e4, y)).drifted[0]
    assert encoder.drift(X, np.where(is_a, y, 100 + 30 * y)).drifted[0]


def amounts(seed, rows):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 10, rows)
    return pd.DataFrame({"x": x.astype(str), "y": 100 + 10 * x + rng.normal(0, 10, rows)})


def test_a_wild_label_that_was_learned_neither_fails_nor_hides_a_day():
    old, new = amounts(0, 20_000), amounts(1, 2_000)
    encoder = cf.TargetEncoder("x").fit(old, old.y.mask(old.index == 0, 99_999))
    reasons = [encoder.drift(new, y).means_reason[0] for y in (new.y, 300 - new.y, 0 * new.y)]
    assert reasons == ["", "means reversed", "labels lost"]


@pytest.mark.parametrize(("zeros", "reason"), [(0, "labels lost"), (0.99, "")])
def test_zeros_are_lost_labels_unless_they_are_usual(zeros, reason):
    rng, old = np.random.default_rng(0), amounts(0, 20_000)
    sales = rng.lognormal(0, 1.3, len(old)) * (rng.random(len(old)) >= zeros)
    encoder = cf.TargetEncoder("x").fit(old, sales)
    assert encoder.drift(old[:300], np.zeros(300)).means_reason[0] == reason


@pytest.mark.parametrize("span", [{"half_life": 7}, {"window": 1}], ids=str)
def test_new_codes_fail_though_the_recent_rows_are_all_rare(span):
    rng = np.random.default_rng(0)
    old = pd.DataFrame({"x": rng.integers(0, 5_000, 36_000).astype(str)})
    encoder = cf.TargetEncoder("x", cv=cf.Past("t", **span))
    encoder.fit(old.assign(t=old.index // 200), rng.random(len(old)))
    assert [encoder.drift(x).reason[0] for x in (old[:200], "z" + old[:200])] == [
        "",
        "unseen levels",
    ]


@pytest.mark.filterwarnings("ignore:.*mistyped date")
def test_all_rows_stand_in_for_a_span_that_has_too_few():
    old = amounts(0, 5_000).assign(t=lambda d: d.index // 100)
    encoder = cf.TargetEncoder("x", cv=cf.Past("t", window=7)).fit(old, "y")
    encoder.partial_fit(old[:1].assign(t=999), "y")
    assert encoder.drift(old, 300 - old.y).means_reason[0] == "means reversed"
    assert encoder.drift(old.assign(x="1")).reason[0] == "constant"


def test_a_sparse_column_is_judged_by_the_rows_that_have_a_value():
    old = amounts(0, 20_000)[["x"]].pipe(lambda d: d.where(pd.Series(d.index % 10 == 0), axis=0))
    encoder = cf.FrequencyEncoder().fit(old)
    assert encoder.drift("z" + old[:2_000]).reason[0] == "unseen levels"
    assert not encoder.drift(pd.concat([old[:100], "z" + old[:100]])).drifted[0]


@pytest.mark.parametrize("filled", [250, 750])
def test_a_sparse_column_may_fill_up_or_empty(filled):
    def column(rows, filled, prefix=""):
        codes = [f"{prefix}{x}" for x in rng.zipf(1.1, filled)]
        return pd.DataFrame({"x": codes + [None] * (rows - filled)})

    rng = np.random.default_rng(0)
    encoder = cf.FrequencyEncoder("x").fit(column(50_000, 2_500))
    reasons = [encoder.drift(column(10_000, filled, x)).reason[0] for x in ("", "new")]
    assert reasons == ["", "unseen levels"]


def test_ids_that_all_go_missing_show_in_the_index():
    encoder = cf.FrequencyEncoder("x").fit(counted([1] * 5_000))
    assert encoder.drift(pd.DataFrame({"x": [None] * 500})).psi[0] > 1
