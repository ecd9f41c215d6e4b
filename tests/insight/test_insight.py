import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from tables import close, trips

import catfold as cf
from catfold.insight import page as report_page

MARKUP = '<script>document.title="x"</script><img src=x onerror="document.title=1">$\\frac{$'


def survey(rows=20_000, seed=0):
    rng = np.random.default_rng(seed)
    city, plan, size = (
        rng.integers(0, 200, rows),
        rng.integers(0, 3, rows),
        rng.zipf(1.2, rows) % 10**6,
    )
    common = pd.Series(size).groupby(size).transform("size").to_numpy() > 1
    y = rng.random(rows) < 1 / (1 + np.exp(-(np.sin(city) + 0.4 * plan + 0.5 * common - 1)))
    columns = {
        "noise": rng.integers(0, 5_000, rows),
        "id": np.arange(rows),
        "one": np.zeros(rows),
        "plan": plan,
        "city": city,
        "town": 999 - city,
        "size": size,
        "answer": y ^ (rng.random(rows) < 0.005),
    }
    return pd.DataFrame(columns).astype(str), y


def test_ranking_is_honest():
    X, y = survey()
    ranking = cf.rank(X.assign(plan=X.plan.where(X.plan != "0")), y).set_index("column")
    assert list(ranking.index[:3]) == ["answer", "city", "town"]
    assert set(ranking.index[-3:]) == {"noise", "id", "one"}
    assert ranking["flags"][ranking["flags"] != ""].to_dict() == {
        "answer": "possible leak",
        "town": "duplicate",
        "id": "id-like",
        "one": "constant",
    }
    assert ranking.recommended[["city", "plan", "size", "noise"]].tolist() == [
        "target",
        "onehot",
        "frequency",
        "drop",
    ]
    assert ranking.information_value["noise"] < 0.01 < 0.3 < ranking.information_value["city"]
    close(ranking.missing_share["plan"], (X.plan == "0").mean())
    assert (ranking.levels["city"], ranking.rare_share["id"]) == (200, 1)


@pytest.mark.parametrize("cv", [10, cf.Folds(4, by="school"), cf.Past("day")], ids=str)
def test_scores_are_those_of_the_encoder(cv):
    data = trips()
    (entry,) = cf.rank(pl.from_pandas(data), "amount", ["shop"], cv=cv).to_dicts()
    encoded = cf.TargetEncoder(["shop", "one"], cv=cv).fit_transform(
        data.assign(one=pd.Series(["x"] * 600)), "amount"
    )
    close(entry["correlation"], encoded.shop.corr(data.amount))
    close(
        entry["gain"],
        1 - ((encoded.shop - data.amount) ** 2).sum() / ((encoded.one - data.amount) ** 2).sum(),
    )
    assert "information_value" not in entry


def test_ranking_with_classes_and_weights():
    ranking = cf.rank(pa.table(trips()), "kind", ["id", "state"], sample_weight="weight")
    assert ranking["column"].to_pylist() == ["state", "id"]


SERVING = """
import sys

def check(step):
    assert not {"scipy", "jinja2"} & set(sys.modules), step

import catfold
check("import")
assert catfold.Encoding.load("m").transform_one({"shop": "p1"})
check("transform_one")
from catfold.cli.main import main
main(["apply", "m", "a.csv", "-o", "applied.csv"], standalone_mode=False)
check("apply")
"""


def test_serving_imports_neither_scipy_nor_jinja(catfold):
    trips()[["shop", "late"]].to_csv("a.csv", index=False)
    catfold("encode a.csv -t late -o out.csv --save m")
    result = subprocess.run([sys.executable, "-c", SERVING], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert len(pd.read_csv("applied.csv")) == 600


@pytest.mark.parametrize("levels", [5, 50_000])
@pytest.mark.parametrize(
    "encoder", [cf.TargetEncoder(), cf.WoEEncoder(), cf.FrequencyEncoder()], ids=repr
)
def test_plot(levels, encoder):
    x = np.arange(100_000) % levels
    encoder.fit(
        pd.DataFrame({MARKUP: [f"${n}_^$" for n in x]}),
        np.random.default_rng(0).random(len(x)) < 0.2 + x % 2 / 2,
    )
    axes = Figure().subplots()
    assert encoder.plot(MARKUP, ax=axes) is axes
    axes.figure.draw_without_rendering()
    assert len(axes.get_yticklabels()) < 15
    if levels == 5 and isinstance(encoder, cf.TargetEncoder):
        raw, smoothed, _ = axes.lines
        table = encoder.table(MARKUP).sort_values("encoded")
        close([raw.get_xdata(), smoothed.get_xdata()], [table["mean"], table.encoded])
        assert axes.get_yticklabels()[0].get_text() == f"{table.level.iloc[0]} (20,000)"


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    X, y = survey(3_000)
    X = X.assign(plan=X.plan.replace({"0": MARKUP, "1": "東京\0" * 500})).rename(
        columns={"city": MARKUP}
    )
    path = tmp_path_factory.mktemp("report") / "report.html"
    cf.report(X, np.where(y, MARKUP, "!"), path)
    return path


def test_report_keeps_text_as_text(page):
    html = page.read_text()
    assert all(part not in html for part in ("<script", "<img src=x", "http:", "https:"))
    assert html.count("<img ") == 8
    assert "may hold the answer" in html


def test_report_says_what_it_leaves_out(tmp_path, monkeypatch):
    for limit, most in {"MOST_RANKED": 5, "MOST_WARNINGS": 1, "MOST_CHARTS": 2}.items():
        monkeypatch.setattr(report_page, limit, most)
    cf.report(*survey(3_000), tmp_path / "r.html")
    html = (tmp_path / "r.html").read_text("utf-8")
    assert [html.count(part) for part in ('class="bar"', "<li>", "<img ", "<a ")] == [5, 1, 2, 2]
    assert "<li><b>answer</b>" in html  # a leak comes first
    assert "3 more columns rank lower." in html
    assert "more are not shown." in html
    assert "6 lower-ranked columns have no chart." in html


def test_report_names_the_extra_that_it_needs(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    with pytest.raises(ImportError, match=r"jinja2 is not installed.*catfold\[plot\]"):
        cf.report(trips(), "late", tmp_path / "r.html", ["shop"])
    assert not list(tmp_path.iterdir())


@pytest.mark.engines
def test_report_stays_small(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 600, (3_000, 700))).rename(
        columns=lambda at: f"{at}" + "'&<" * 200
    )
    cf.report(X, rng.normal(size=len(X)), tmp_path / "r.html", "all")
    assert (tmp_path / "r.html").stat().st_size < 5_000_000


@pytest.mark.engines
@pytest.mark.parametrize("width", [1280, 375])
def test_report_in_a_browser(page, width):
    from playwright.sync_api import sync_playwright

    assert shutil.which("chromium"), "install Chromium"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-quic"]
        )
        tab, requests = browser.new_page(viewport={"width": width, "height": 800}), []
        tab.on("request", lambda request: requests.append(request.url))
        tab.goto(page.as_uri())
        assert tab.title() == "Categorical columns"
        assert [url for url in requests if not url.startswith("data:")] == [page.as_uri()]
        assert (
            tab.evaluate("[...document.images].filter(image => image.naturalWidth > 0).length") == 8
        )
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        assert "<script>" in tab.inner_text("body")


def test_commands(catfold):
    trips().drop(columns="kind").to_csv("a.csv", index=False)
    assert "onehot" in catfold("rank a.csv -t late --by school -o ranking.csv").output
    close(
        pd.read_csv("ranking.csv").gain,
        cf.rank(pd.read_csv("a.csv"), "late", cv=cf.Folds(10, "school")).gain,
    )
    assert "--target" in catfold("rank a.csv", fails=True).output
    catfold("report a.csv -t late")
    assert "<b>late</b>" in Path("report.html").read_text()
