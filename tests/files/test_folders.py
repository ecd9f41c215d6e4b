"""Folders, patterns, logs and typed files give the rows that their writers meant."""

import json
import sys
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import deltalake
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from catfold.files.reading import table
from catfold.files.reading.source import ReadOptions

pytestmark = pytest.mark.filterwarnings("default::catfold.errors.CatfoldWarning")
FIRST, SECOND = pa.table({"x": ["a", "b"], "n": [1, 2]}), pa.table({"n": [3], "x": ["a"]})
ENCODED = "x_frequency,n\n2,1\n1,2\n2,3\n"


def stream(rows, path):
    with pa.ipc.new_stream(path, rows.schema) as writer:
        writer.write(rows)


WRITERS = {
    ".parquet": pq.write_table,
    ".c000.snappy": pq.write_table,
    "": pq.write_table,
    ".csv": lambda rows, path: rows.to_pandas().to_csv(path, index=False),
    ".tsv.gz": lambda rows, path: rows.to_pandas().to_csv(path, index=False, sep="\t"),
    ".json": lambda rows, path: rows.to_pandas().to_json(path, orient="records", lines=True),
    ".xlsx": lambda rows, path: rows.to_pandas().to_excel(path, index=False),
    ".feather": lambda rows, path: rows.to_pandas().to_feather(path),
    ".arrow": stream,
    ".arrows": stream,
}


def encoded(catfold, paths):
    return catfold(f"encode {paths} -o - --no-normalize").stdout


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_folder_a_pattern_and_a_list_are_one_table(catfold, suffix):
    Path("t/_temporary/0").mkdir(parents=True)
    for name, rows in {"part-0": FIRST, "part-1": SECOND, "_temporary/0/part-2": FIRST}.items():
        WRITERS[suffix](rows, f"t/{name}{suffix}")
    for name in ("_SUCCESS", "_committed_1", f".part-0{suffix}.crc", "README.md"):
        Path("t", name).write_text("x")
    expanded = " ".join(sorted(map(str, Path("t").glob("[!.]*"))))
    for paths in ("t", "t/*", "t/**", "t/**/*", f"t/**/part-?{suffix}", "./t/", expanded):
        assert encoded(catfold, paths) == ENCODED
    assert encoded(catfold, f"t/part-0{suffix}") == "x_frequency,n\n1,1\n1,2\n"


def test_every_command_expands_patterns(catfold):
    for name in ("a", "b"):
        Path(f"{name}.tsv").write_text("x\ty\n" + "a\t1\nb\t0\na\t0\n" * 4)
    assert "24 rows" in catfold("encode *.tsv -t y -o out.csv --save m --features target").output
    assert "24 rows" in catfold("apply m [ab].tsv -o out.csv").output
    assert "24 rows" in catfold("update m ?.tsv --allow-repeat").output
    for command in ("drift m *.tsv", "rank *.tsv -t y", "report *.tsv -t y"):
        catfold(command)
    assert "overwrite" in catfold("apply m *.tsv -o b.tsv", fails=True).output
    assert "matches no file" in catfold("apply m *.txt", fails=True).output


def test_partitions_of_text_and_names_that_only_look_special(catfold):
    for year in (2023, 2024):
        Path(f"_t[1]/_year={year}").mkdir(parents=True)
        Path(f"_t[1]/_year={year}/part.csv").write_text("x,n\na,1\n")
    Path("_t[1]/_year=2024/empty.csv").touch()
    assert encoded(catfold, "_t[1]") == "x_frequency,n,_year\n2,1,2023\n2,1,2024\n"
    for name, rows in {"_a.csv": FIRST, "b.csv": SECOND}.items():
        WRITERS[".csv"](rows, name)
    assert encoded(catfold, "_a.csv b.csv") == ENCODED


def test_files_that_do_not_belong_together(catfold):
    for name, text in {"a.csv": "x,n\na,1\n", "b.csv": "x,m\na,1\n", "c.csv": "x;n\na;1\n"}.items():
        Path(name).write_text(text)
    assert "differ in column" in catfold("encode a.csv b.csv -o -", fails=True).output
    assert "differ in separator" in catfold("encode a.csv c.csv -o -", fails=True).output
    pq.write_table(FIRST, "a.parquet")
    assert "'a.csv', not in the format" in catfold("encode a.* -o -").stderr
    assert "differ in format" in catfold("encode a.csv a.parquet -o -", fails=True).output
    pq.write_table(pa.table({"x": [1], "n": [1]}), "b.parquet")
    assert "'x' is string in 'a.parquet'" in catfold("encode *.parquet -o -", fails=True).output


@pytest.mark.parametrize(
    "kind", [pa.dictionary(pa.int8(), pa.string()), pa.large_string(), pa.string_view()], ids=str
)
def test_parts_may_store_text_differently(catfold, kind):
    pq.write_table(FIRST, "0.parquet")
    pq.write_table(pa.table({"x": pa.array(["a"], kind), "n": [3]}), "1.parquet")
    assert encoded(catfold, "*.parquet") == ENCODED


def test_a_cut_off_arrow_stream(catfold):
    stream(FIRST, "a.arrows")
    Path("a.arrows").write_bytes(Path("a.arrows").read_bytes()[:-20])
    assert "cut off" in catfold("encode a.arrows -o out.csv", fails=True).output


@pytest.mark.parametrize(
    "times",
    [
        pa.array(
            [datetime(9999, 12, 31), datetime(1, 1, 1), None, datetime(2024, 1, 1, 0, 0, 0, 7)]
        ),
        pa.array([1_700_000_000_123_456_789, None, -1], pa.timestamp("ns")),
    ],
    ids=["far", "fine"],
)
def test_int96_times_pass_through(catfold, times):
    rows = pa.table({"x": ["a"] * len(times), "t": times})
    pq.write_table(rows, "a.parquet", use_deprecated_int96_timestamps=True)
    catfold("encode a.parquet -o out.parquet")
    assert pq.read_table("out.parquet")["t"].combine_chunks() == times


@pytest.mark.parametrize("kind", [pa.decimal128(9, 2), pa.decimal256(50, 2)], ids=str)
@pytest.mark.parametrize("flags", ["", "-t y", "-t y --weight d", "-t y --time d"])
@pytest.mark.parametrize("keys", [list("abc"), [1, 2, 3]], ids=["text", "integers"])
def test_only_decimals_beside_the_keys(catfold, kind, flags, keys):
    amounts = pa.array([Decimal(n * n % 97 + 1) / 4 for n in range(90)], kind)
    rows = pa.table({"x": keys * 30, "d": amounts, "y": amounts[::-1]})
    pq.write_table(rows, "a.parquet")
    catfold(f"encode a.parquet -o out.parquet --save m {flags}")
    catfold("apply m a.parquet -o out.parquet")
    assert pq.read_table("out.parquet")["d"] == rows["d"]


@pytest.fixture
def delta(catfold):
    rows = {"x": ["old", "old"], "day": ["a b/%20", None], "n": [1, 2]}
    deltalake.write_deltalake("t", pa.table(rows), partition_by=["day"])
    rows = {"x": list("abc"), "day": ["a b/%20", None, "mon"], "n": [3, 4, 5]}
    deltalake.write_deltalake("t", pa.table(rows), mode="overwrite")
    deltalake.DeltaTable("t").delete("n = 5")
    return Path("t")


@pytest.mark.parametrize("paths", ["t", "t/", "t/*", "t/**", "t/**/*.parquet"])
def test_a_delta_table_gives_its_live_rows(catfold, delta, paths):
    catfold(f"encode {paths} --columns x --keep -o out.parquet")
    rows = pq.read_table("out.parquet", columns=["x", "day", "n"]).sort_by("n")
    assert rows.to_pydict() == {"x": ["a", "b"], "day": ["a b/%20", None], "n": [3, 4]}


def test_part_of_a_delta_table(catfold, delta):
    pq.write_table(FIRST, "t/stray.parquet")
    assert "uses none" in catfold("encode t/s*.parquet -o -", fails=True).output
    read = table.Table("t/day=a*", ReadOptions()).whole()
    assert read.to_pylist() == [{"x": "a", "day": "a b/%20", "n": 3}]


@pytest.mark.parametrize("feature", ["deletionVectors", "columnMapping"])
def test_delta_features_that_change_the_rows_are_refused(catfold, feature):
    deltalake.write_deltalake("t", FIRST)
    log = Path("t/_delta_log/00000000000000000000.json")
    actions = list(map(json.loads, log.read_text().splitlines()))
    for action in actions:
        if "protocol" in action:
            action["protocol"] = {"minReaderVersion": 3, "minWriterVersion": 7}
            action["protocol"] |= {"readerFeatures": [feature], "writerFeatures": [feature]}
        if "metaData" in action and feature == "columnMapping":
            schema = json.loads(action["metaData"]["schemaString"])
            for at, field in enumerate(schema["fields"], 1):
                mapping = {"id": at, "physicalName": f"col-{at}"}
                field["metadata"] = {f"delta.columnMapping.{x}": mapping[x] for x in mapping}
            action["metaData"]["schemaString"] = json.dumps(schema)
            action["metaData"]["configuration"] = {"delta.columnMapping.mode": "name"}
    log.write_text("\n".join(map(json.dumps, actions)))
    assert feature.lower() in catfold("encode t -o out.csv", fails=True).output.lower()


def test_other_logs_and_a_missing_extra_are_refused(catfold, delta, monkeypatch):
    assert "Give that folder alone" in catfold("encode . -o -", fails=True).output
    monkeypatch.setitem(sys.modules, "deltalake", None)
    assert "catfold[delta]" in catfold("encode t -o -", fails=True).output
    for folder in ("ice/data", "ice/metadata"):
        Path(folder).mkdir(parents=True)
    Path("ice/metadata/v1.metadata.json").touch()
    pq.write_table(FIRST, "ice/data/a.parquet")
    assert "Iceberg" in catfold("encode ice -o -", fails=True).output


@pytest.mark.engines
def test_what_spark_writes(catfold, spark):
    cells = ['say "hi" now', r"\\host\dir", 'a\\,"b"\\', "two\nlines", 'back\\"slash']
    frame = spark.createDataFrame(pd.DataFrame({"x": cells, "n": range(5)}))
    frame.write.csv(str(Path("text").absolute()), header=True)
    assert "--backslash-quotes" in catfold("encode text -o out.csv", fails=True).output
    catfold("encode text/* --backslash-quotes --keep -o out.parquet")
    assert pq.read_table("out.parquet")["x"].to_pylist() == cells
    ends = frame.selectExpr("x", "timestamp'9999-12-31 00:00:00Z' AS t")
    ends.write.parquet(str(Path("typed").absolute()))
    catfold("encode typed/** -o out.parquet")
    assert set(pq.read_table("out.parquet")["t"].to_pylist()) == {datetime(9999, 12, 31)}
