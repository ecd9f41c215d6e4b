"""Names as priors in the joint feature."""

import re
import tracemalloc
import uuid
import warnings

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from engines import collected
from hard_tables import HardTable
from tables import close

import catfold as cf
from catfold.keys.names import name_of

RANKS = {"Senior": 2.0, "Junior": -2.0, "Chief": 4.0, "Acting": 0.0}
TRADES = {"Fire": 1.0, "Police": 0.5, "Library": -1.5, "Parks": -1.0, "Budget": 2.0}
SCRIPTS = {
    "latin": {},
    "cyrillic": str.maketrans("abcdefghijklmnoprstuvy", "абцдефгхийклмнопрстувы"),
    "chinese": dict(zip([*RANKS, *TRADES], "高初总代消警图园预", strict=True)),
}


def staff(rows=1200, seed=0):
    """Each title ends in a made-up word, so most are rare and nearly all new ones are unseen."""
    rng = np.random.default_rng(seed)
    titles = [
        (rng.choice([*RANKS]), rng.choice([*TRADES]), "".join(rng.choice([*"qwxzkjv"], 5)))
        for _ in range(rows // 2)
    ]
    picks = [titles[at] for at in rng.integers(0, len(titles), rows)]
    truth = np.array([RANKS[rank] + TRADES[trade] for rank, trade, _ in picks])
    return pd.DataFrame(
        {
            "id": range(rows),
            "title": list(map(" ".join, picks)),
            "site": rng.choice([*"abc"], rows),
            "truth": truth.astype(str),
            "y": truth + rng.normal(size=rows),
        }
    )


DATA, NEW = staff(), staff(200, 1).drop(columns="y")


def encoder(**parameters):
    return cf.TableEncoder(**{"columns": ["title", "site"], "crosses": None} | parameters)


def error(result):
    return np.mean((result.joint - result.truth.astype(float)) ** 2)


def reads_names(fitted):
    return bool(fitted.encoding_.model.guesses)


@pytest.fixture(scope="module")
def fitted():
    return encoder().fit(DATA, "y")


@pytest.mark.parametrize("script", SCRIPTS)
def test_unseen_levels_get_values_from_their_names(script):
    def written(data):
        if script == "chinese":
            titles = ("".join(SCRIPTS[script].get(x, x) for x in y.split()) for y in data.title)
            return data.assign(title=list(titles))
        return data.assign(title=data.title.str.lower().str.translate(SCRIPTS[script]))

    own = encoder()
    assert error(own.fit_transform(written(DATA), "y")) < 0.8
    assert error(own.transform(written(NEW))) < 0.8
    assert error(encoder(text=False).fit(written(DATA), "y").transform(written(NEW))) > 4


def test_a_record_reads_names_as_a_frame_does(fitted):
    odd = ["", None, "  SENIOR\tfire ", "\uff23hief", "ß" * 500, "x", "İ北é", "Senior " * 10**5]
    titles = [*NEW.title, *odd]
    frame = fitted.transform(pd.DataFrame({"title": pd.Series(titles, dtype=object), "site": "a"}))
    close([fitted.transform_one({"title": x, "site": "a"})["joint"] for x in titles], frame.joint)
    plain = fitted.transform(pd.DataFrame({"title": ["senior fire", "chief"], "site": "a"}))
    close(frame.joint[[len(NEW) + 2, len(NEW) + 3]], plain.joint)


def test_engines_read_new_names(fitted, lazy):
    new = pd.concat([NEW, DATA[300:310].drop(columns="y")], ignore_index=True)
    new.loc[3, "title"] = None
    found = collected(fitted.transform(lazy(pa.table(new)))).sort_values("id")
    close(found.joint, fitted.transform(new).joint)


def test_a_query_that_later_meets_another_name_fails(fitted):
    connection = duckdb.connect()
    connection.from_df(NEW[["title", "site"]]).create("t")
    query = fitted.transform(connection.table("t"))
    connection.execute("INSERT INTO t VALUES ('Chief Clerk', 'a')")
    with pytest.raises(duckdb.Error, match="Encode it again"):
        query.fetchall()


def test_exports_name_the_way_out(fitted, tmp_path):
    for export in (lambda: fitted.to_sql("t"), fitted.to_onnx, lambda: fitted.to_tables(tmp_path)):
        with pytest.raises(cf.CatfoldError, match=r"'title'\. Fit with text=False"):
            export()
    assert "SELECT" in encoder(text=False).fit(DATA, "y").to_sql("t")


@pytest.mark.parametrize("text", ["auto", ["title"]], ids=str)
def test_a_label_reaches_its_own_row_only_through_the_shared_intercept(text):
    before, after = (
        encoder(text=text).fit_transform(DATA, y).joint
        for y in (DATA.y, DATA.y + 60 * (DATA.id == 5))
    )
    close(after[5] - before[5], 60 / len(DATA))
    assert np.abs(after - before).max() > 0.5


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", ["row {:05}", "u{}", "{:x}ab", "uuid", "repeated uuid"])
def test_ids_add_nothing_even_in_a_file_sorted_by_label(form, seed):
    rng = np.random.default_rng(seed)
    y = np.sort(rng.random(3000) < 0.3)
    ids = [form.format(at) for at in range(3000)]
    if "uuid" in form:
        ids = [str(uuid.UUID(bytes=rng.bytes(16))) for _ in range(3000)]
        ids = ids if form == "uuid" else list(np.repeat(ids[:500], 6))
    X = pd.DataFrame({"id": ids})
    on, off = (cf.TableEncoder(text=text).fit_transform(X, y) for text in ("auto", False))
    pd.testing.assert_frame_equal(on, off)


@pytest.mark.parametrize("form", ["gaps", "letters", "lots", "pairs", "groups", "among regulars"])
def test_other_serial_ids_add_nothing(form):
    rng, at = np.random.default_rng(0), np.arange(2000)
    ids = pd.Series([f"ID{x:05}" for x in at // {"pairs": 3, "groups": 8}.get(form, 1)])
    if form in ("letters", "lots"):
        ids = pd.Series(["".join(chr(65 + x // 26**n % 26) for n in (2, 1, 0)) for x in at])
        ids = "Lot " * (form == "lots") + ids
    if form == "among regulars":
        ids = ids.where(at % 5 < 2, [f"R{x}" for x in rng.integers(0, 40, 2000)])
    X = pd.DataFrame({"id": ids.where(rng.random(2000) < 0.4) if form == "gaps" else ids})
    groups = ids if form == "groups" else None
    with warnings.catch_warnings(action="ignore", category=cf.CatfoldWarning):
        assert not reads_names(cf.TableEncoder("id").fit(X, at > 1001, groups=groups))


@pytest.mark.filterwarnings("ignore::catfold.CatfoldWarning")
def test_a_prefix_that_all_names_share_does_not_pass():
    tables = (HardTable("oversampled", seed, fresh_rows=10).train for seed in range(6))
    assert not any(reads_names(cf.TableEncoder(crosses=None).fit(x.X, x.y)) for x in tables)


def test_a_digit_takes_only_its_own_word_from_a_rare_name():
    data = DATA.assign(title=DATA.title.str.replace(" ", "_") + "_" + DATA.id.astype(str))
    assert error(encoder().fit_transform(data, "y")) < 0.8


def test_a_listed_column_may_be_the_groups():
    result = encoder(text=["title"]).fit_transform(DATA, "y", groups="title")
    assert error(result) < 0.8


def test_a_name_is_read_past_padding_and_as_its_number(fitted):
    def value(title):
        frame = fitted.transform(pd.DataFrame({"title": [title], "site": "a"}))
        close(fitted.transform_one({"title": title, "site": "a"})["joint"], frame.joint)
        return frame.joint[0]

    assert value(" " * 200 + "Chief") == value("Chief") != value("")
    assert name_of("20399.0") == name_of(20399.0) == name_of(b"20399") == " 20399 "


def test_digits_count_in_codes_that_repeat_whether_text_or_numbers():
    rng = np.random.default_rng(0)
    zips = rng.choice(rng.integers(10_000, 30_000, 800), 4000)
    y = np.sin(zips // 1000) + rng.normal(size=4000)
    new = np.arange(10_001, 30_000, 37)
    values = [
        cf.TableEncoder("zip")
        .fit(pd.DataFrame({"zip": kind(zips)}), y)
        .transform(pd.DataFrame({"zip": other(new)}))
        .joint
        for kind, other in ((np.array, np.array), (lambda x: x.astype(str), lambda x: x * 1.0))
    ]
    close(*values)
    assert np.corrcoef(values[0], np.sin(new // 1000))[0, 1] > 0.8


def test_a_list_names_the_columns():
    assert not reads_names(encoder(text=[]).fit(DATA, "y"))
    with pytest.raises(cf.CatfoldError, match="'title' are not read"):
        encoder(text=["site"]).fit(DATA, "y").table("title", words=True)
    assert reads_names(encoder(text="title").fit(DATA[:12], "y"))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"text": True}, "text=True is not valid"),
        ({"text": ["truth"]}, "'truth' is not encoded"),
        ({"text": ["title"], "features": ["target"]}, "needs the 'joint' feature"),
        ({"text": ["title"], "cv": cf.Past("id")}, "needs the 'joint' feature"),
        ({"text": [cf.Bins("id")], "columns": cf.Bins("id")}, "have no names"),
    ],
)
def test_refusals(parameters, message):
    with pytest.raises(cf.CatfoldError, match=message):
        encoder(**parameters).fit(DATA, "y")


def test_classes_weights_and_parents(tmp_path):
    classes = pd.cut(DATA.y, [-99, -1, 2, 99], labels=["low", "mid", "top"]).astype(str)
    own = encoder(parents={"title": "site"}, dtype="float32")
    own.fit(DATA.drop(columns="y"), classes, 1 + DATA.id % 3).save(tmp_path / "model")
    result = cf.load(tmp_path / "model").transform(NEW)
    assert np.corrcoef(result.joint_top, NEW.truth.astype(float))[0, 1] > 0.8
    assert np.corrcoef(result.joint_low, NEW.truth.astype(float))[0, 1] < -0.8
    records = pd.DataFrame(map(own.transform_one, NEW.to_dict("records")))
    close(records.filter(like="joint"), result.filter(like="joint"), 1e-6)
    assert own.table("title", words=True).columns[-1] == "effect_top"


@pytest.mark.parametrize("limit", ["sample.MOST_ROWS", "name_priors.MOST_LETTERS"])
def test_levels_beyond_the_budget_still_have_their_names_values(limit, monkeypatch):
    monkeypatch.setattr(f"catfold.model.{limit}", 1500)
    monkeypatch.setattr("catfold.model.name_priors.TRIAL_LEVELS", 300)
    data = staff(6000)
    own = encoder()
    assert error(own.fit_transform(data, "y")) < 0.5
    assert error(own.transform(data[:2000].assign(id=-1))) < 0.5


def test_long_cells_cost_no_more_memory_than_their_first_letters(fitted):
    def peak(letters):
        titles = [f"{at} Senior {'words ' * (letters // 6)}" for at in range(2000)]
        table = pa.table({"title": titles, "site": ["a"] * 2000})
        tracemalloc.start()
        fitted.transform(table)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(30_000) < 1.5 * peak(150)


@pytest.mark.filterwarnings("ignore:the 'joint' feature keeps")
def test_an_update_keeps_what_names_said_and_erasure_takes_a_name_s_letters():
    data = pd.concat([DATA, DATA[:3].assign(title="Chief Ωμέγα")], ignore_index=True)
    own, more = encoder().fit(data, "y"), staff(200, 1)
    before = own.transform(NEW).joint
    close(own.partial_fit(more, "y").transform(NEW).joint, before)
    close(own.forget(more, "y").transform(NEW).joint, before)

    def value(title):
        return own.transform_one({"title": title, "site": "a"})["joint"]

    assert value("ωμέγα") != value(None)
    own.forget(data[-3:], "y")
    assert value("ωμέγα") == value(None)


def test_the_table_shows_what_raises_and_lowers(fitted):
    words = fitted.table("title", words=True).query("levels > 20").set_index("word")
    assert (words.index[0], words.index[-1]) == ("chief", "junior")
    assert words["count"]["fire"] == DATA.title.str.contains("Fire").sum()
    levels = fitted.table("title")
    truth = DATA.groupby("title").truth.first().astype(float)[levels.level]
    assert np.corrcoef(levels.name_effect, truth)[0, 1] > 0.95


def test_the_report_shows_them(tmp_path):
    data = DATA.assign(title=DATA.title.str.replace("Chief", "<b>Chief"))
    cf.report(data[["title", "site", "y"]], "y", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert page.count("raise and lower") == 1
    assert re.search(r"<td>&lt;b&gt;chief</td><td>\d+</td>\s*<td>\+\d", page)


def test_verify_expects_the_names_values(fitted):
    encoded = fitted.transform(NEW)
    assert fitted.verify(NEW, encoded)
    assert not fitted.verify(
        NEW, encoded.assign(joint=fitted.transform(NEW.assign(title="")).joint)
    )


def test_in_the_shell(catfold):
    DATA[["title", "site", "y"]].to_csv("in.csv", index=False)
    NEW.to_csv("new.csv", index=False)
    assert re.search(
        "Names read: +title", catfold("encode in.csv -t y -o out.csv --save model").output
    )
    catfold("apply model new.csv -o out.csv")
    assert error(pd.read_csv("out.csv")) < 0.4
    assert "--text none" in catfold("export model --to sql --table t", fails=True).output
    assert "Names" not in catfold("encode in.csv -t y -o out.csv --text none").output
