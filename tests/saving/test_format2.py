"""The names in a saved file, and files that a later release could write."""

import json
import re
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from tables import trips

import catfold as cf

DATA = trips().assign(when=lambda rows: pd.to_datetime(rows.day, unit="D"))
NEW = DATA.replace("c1", "new")[:50]
NAMES = {
    "encoder": "class arguments",
    "inputs": "columns skipped target weight dropped types file_types compose positional "
    "resampled trim ignore_case keep sparse",
    "parts": "kind column options order",
    "keys": "parts levels",
    "fields": "name key named gain holdout notations suffixed defaults "
    "features if_few_levels known periods",
    "measures": "column target_type positive counted labels",
    "tallies": "key measure unit sums",
    "outputs": "plus name feature field type indicators combine lookups",
}
OPTIONS = {
    "target": "smooth statistic noise",
    "woe": "smooth scorecard",
    "frequency": "normalize",
    "log_count": "",
    "joint": "",
    "ordinal": "order max_levels",
    "onehot": "order max_levels drop sparse",
    "binary": "order max_levels",
}


def header_of(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("encoder.json"))


def rewritten(path, change):
    """With `change` applied to the header, in place."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(header := header_of(path))
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"encoder.json": json.dumps(header)}).items():
            archive.writestr(name, content)
    return path


def test_every_name_is_the_documented_one(tmp_path):
    columns = ["state", cf.DatePart("when", "weekday")]
    encoder = cf.TableEncoder(columns, features=list(OPTIONS), crosses=None)
    encoder.fit(DATA, "late", DATA.id % 3 + 0.5).save(tmp_path / "m")
    header = header_of(tmp_path / "m")
    assert list(header) == [
        "format",
        "version",
        *NAMES,
        "numeric_keys",
        "guesses",
        "time",
        "updates",
    ]
    for name, entries in NAMES.items():
        entry = header[name] if isinstance(header[name], dict) else header[name][0]
        assert sorted(entry) == sorted(entries.split())
    assert header["encoder"]["arguments"].keys() == encoder.get_params().keys()
    assert header["parts"][1]["options"] == {"unit": "weekday", "zone": None}
    assert {x["kind"]: set(x["options"]) for x in header["fields"][0]["features"]} == {
        kind: {"min_count", "unseen", "dtype", *own.split()} for kind, own in OPTIONS.items()
    }
    sums = "rows row_weight weight sums squares uneven_weight uneven_sums uneven_squares"
    assert list(header["tallies"][0]["sums"]) == sums.split()
    labels = "classes declared zero_one rates event centre"
    assert list(header["measures"][0]["labels"]) == labels.split()
    page = (Path(__file__).parents[2] / "docs/deployment.md").read_text()
    assert set(NAMES) <= set(re.findall(r"(?m)^\| `(\w+)` \|", page))


@pytest.mark.parametrize("later", [{"kind": "helmert"}, {"options": {"base": 3}}])
def test_an_unknown_feature_encodes_but_refuses_updates(tmp_path, later):
    def change(header):
        header["fields"][0]["features"][0] |= later
        header["outputs"][0]["feature"] = header["fields"][0]["features"][0]["kind"]
        header["encoder"]["arguments"]["base"] = 3

    encoder = cf.TargetEncoder("city", unseen="error").fit(DATA, "late")
    encoder.save(tmp_path / "m")
    cf.Encoding.load(rewritten(tmp_path / "m", change)).save(tmp_path / "again")
    assert header_of(tmp_path / "again") == header_of(tmp_path / "m")
    encoding = cf.Encoding.load(tmp_path / "again")
    assert encoding.transform(DATA[:50]).equals(encoder.transform(DATA[:50]))
    assert encoding.table("city").to_pandas().equals(encoder.table("city"))
    with pytest.raises(cf.CatfoldError, match="unseen values, such as 'new'"):
        encoding.transform(DATA[:1].assign(city="new"))
    for update in (
        lambda: encoding.updated(NEW, "late"),
        lambda: encoding.merge(encoding, allow_repeat=True),
    ):
        with pytest.raises(cf.CatfoldError, match=r"'city' has the feature .* Upgrade"):
            update()
    with pytest.raises(cf.CatfoldError, match=r"newer catfold.*'base'.*Encoding.load"):
        cf.load(tmp_path / "m")


@pytest.mark.parametrize("later", [{"kind": "hash"}, {"options": {"tokens": 3}}])
def test_an_unknown_part_is_refused(tmp_path, later):
    cf.FrequencyEncoder("city").fit(DATA).save(tmp_path / "m")
    rewritten(tmp_path / "m", lambda header: header["parts"][0].update(later))
    with pytest.raises(cf.CatfoldError, match=r"reads column 'city' as .* Upgrade"):
        cf.Encoding.load(tmp_path / "m")


def test_the_names_of_guesses(tmp_path):
    encoder = cf.TableEncoder(["city", cf.Words("shop")], text=["city"], crosses=None)
    encoder.fit(DATA, "late").save(tmp_path / "m")
    assert {x["kind"]: sorted(x) for x in header_of(tmp_path / "m")["guesses"]} == {
        "name": ["grams", "key", "kind", "numbered", "outputs", "weights"],
        "pieces": ["key", "kind", "known", "levels", "lookups", "outputs"],
    }


def test_transform_reads_no_sums(tmp_path):
    encoder = cf.TableEncoder(["state", "city"], unseen="error").fit(DATA, "amount")
    encoder.save(tmp_path / "m")
    rewritten(tmp_path / "m", lambda header: header["tallies"].clear())
    encoding = cf.Encoding.load(tmp_path / "m")
    assert encoding.transform(DATA[:50]).equals(encoder.transform(DATA[:50]))
    with pytest.raises(cf.CatfoldError, match="unseen values"):
        encoding.transform_one({"state": "s1", "city": "new"})


@pytest.mark.filterwarnings("ignore::catfold.CatfoldWarning")
@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parents[1].glob("fixtures/*.catfold")), ids=lambda x: x.stem
)
def test_format_1_is_read_as_the_fields_of_the_same_fit_today(path, tmp_path):
    (old := cf.load(path)).save(tmp_path / "old")
    plan = old.encoding_.model.plan
    crosses = {"crosses": None} if getattr(old, "crosses", None) == "auto" else {}
    unseen = {"unseen": 0.5} if old.unseen == 0 else {}  # a collision, which is refused now
    today = type(old)(**old.get_params() | crosses | unseen)
    today.fit(trips()[list(plan.inputs)], plan.target, plan.weight).save(tmp_path / "new")
    before, now = header_of(tmp_path / "old"), header_of(tmp_path / "new")
    for field in (*before["fields"], *now["fields"]):
        del field["notations"], field["key"]
        field["known"] = len(field["known"])
        field["features"][0]["options"] |= unseen
    assert [field for field in before["fields"] if field["gain"] is None] == now["fields"]
    assert before["measures"][0]["target_type"] == now["measures"][0]["target_type"]
