"""Rows and cells that only look like data, and data that only looks like something else."""

import csv
import gzip
import io
import threading
from pathlib import Path
from types import SimpleNamespace

import openpyxl
import pandas as pd
import pyarrow.compute as pc
import pytest
from tables import close

import catfold as cf
from catfold.files.reading import delimited, sheet, table, totals
from catfold.files.reading.source import ReadOptions
from catfold.kernels import threads

pytestmark = pytest.mark.filterwarnings("default::catfold.errors.CatfoldWarning")


@pytest.fixture(params=["one block", "many blocks"])
def blocks(request, monkeypatch):
    if request.param == "many blocks":
        monkeypatch.setattr(delimited, "MAX_ROW_BYTES", 48)
        monkeypatch.setattr(table, "BATCH_BYTES", 1)
        monkeypatch.setattr(table, "KEPT_BYTES", 0)


def put(content, name="a.csv"):
    if name.endswith(".xlsx"):
        book = openpyxl.Workbook()
        for row in csv.reader(io.StringIO(content)):
            book.active.append([int(x) if x.isdigit() else x or None for x in row])
        book.save(name)
    else:
        Path(name).write_bytes(content.encode())
    return name


def levels(column="x"):
    return sorted(cf.load("m").table(column)["level"].to_pylist(), key=str)


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
@pytest.mark.parametrize("gap", [1, 70])
def test_an_empty_row_inside_the_table_is_a_row(catfold, blocks, name, gap):
    cf.OrdinalEncoder("x", unseen=-1).fit(pd.DataFrame({"x": list("ab")})).save("m")
    put(",\nx,z\n,\na,1\n" + ",\n" * gap + "b,2\n" + ",\n" * gap, name)
    rows = catfold(f"apply m {name}").stdout.splitlines()
    assert rows == ["x,z", "-1,", "0,1", *["-1,"] * gap, "1,2"]


def test_a_fit_leaves_out_the_gaps_of_a_workbook(catfold):
    result = catfold("encode -o - --no-normalize", put("x,z\na,1\n,\na,2\n", "a.xlsx"))
    assert result.stdout == "x_frequency,z\n2,1\n2,2\n"
    assert "1 empty rows" in result.stderr


def test_a_single_column_keeps_quoted_gaps_and_tells_of_blank_lines(catfold):
    cf.OrdinalEncoder(unseen=-1).fit(pd.DataFrame({"x": list("ax")})).save("m")
    result = catfold("apply m", put('x\na\n""\nx\n""\n\n'))
    assert result.stdout.split() == ["x", "0", "-1", "1", "-1"]
    assert "blank lines" not in result.stderr
    result = catfold("apply m", put("x\na\n\nx\n"))
    assert result.stdout.split() == ["x", "0", "1"]
    assert "blank lines were skipped" in result.stderr


ROWS = "a,100\nb,250\n" * 10
SALES = "x,y\n" + ROWS
ITEMS = "x,item,y\n" + "a,tea,100\nb,oil,250\n" * 10


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (SALES + "Total,3500\n", "a.csv"),
        (SALES + "Total,3500\n", "a.xlsx"),
        (SALES + ',\nGRAND TOTAL:,"3,500.00"\n,\n', "a.csv"),
        (SALES + "Yhteensä,3500\n", "a.csv"),
        (SALES + ",3500\n", "a.csv"),
        ("x;y\na;1,25\nb;-7,5\na;1.000,5\nSumme;994,3\n", "a.csv"),
        ("n,x,y\n1,a,0\n2,b,1\n3,a,1\nTotal,,2\n", "a.csv"),
        ("x,y\na,yes\nb,no\na,no\nTotal,3\n", "a.csv"),
        (SALES + "Total,3500\n,\nSource: the ledger,\n* Before tax,\n", "a.xlsx"),
        (SALES + "Total,3500\n" + ",\nSource: the ledger,\n" * 6, "a.csv"),
        ("x,y\n" + "a,16\nb,17\n" * 3 + "Total,100\n", "a.csv"),
        (SALES + "Total,3500\nAverage,175.00\n", "a.csv"),
        (SALES + "Total,3500\nAverage,175\n", "a.xlsx"),
        (SALES + "Subtotal,3500\nTotal,3500\n", "a.csv"),
        (ITEMS + "Total,,3500\nSource:,the ledger,\n", "a.csv"),
        (ITEMS + "All regions,All items,3500\n", "a.csv"),
        (ITEMS + "Total,,3500\nAverage,,175\n" + "Source: the ledger,,\n" * 17, "a.csv"),
    ],
    ids=range(17),
)
def test_a_total_is_left_out_and_reported(catfold, blocks, content, name):
    result = catfold(f"encode {put(content, name)} -t y -o out.csv --save m --cv none")
    assert result.stderr.count("is a total of those above, and was left out") == 1
    assert levels() == ["a", "b"]


@pytest.fixture(params=["small", "large"])
def size(request, monkeypatch):
    """A large sheet is searched only if one of its ends, or a second header, raises a doubt."""
    if request.param == "large":
        monkeypatch.setattr(sheet, "SEARCHED_CELLS", 0)
        monkeypatch.setattr(totals, "SEARCHED_CELLS", 0)
        monkeypatch.setattr(totals, "_EDGE_CELLS", 0)


GROUPS = "a,1\nb,2\nNorth Total,3\na,4\nb,5\nSouth Total,9\n"


@pytest.mark.parametrize(
    ("content", "cell"),
    [
        ("x,y\nTotal,10500\n" + ROWS * 3, "Total"),
        ("x,y\n,10500\n" + ROWS * 3, "10500"),
        ((SALES + "Total,3500\n,\n") * 2, "Total"),
        ((SALES + "All,3500\n") * 2, "All"),
        ((SALES + ",3500\n") * 2, "3500"),
        (SALES + "Yhteensä,3500\n" + SALES + ROWS * 2, "Yhteensä"),
        ("x,y\n" + (ROWS + "All,3500\n") * 3, "All"),
        ("x,y\n" + (ROWS * 3 + ",10500\n") * 2, "10500"),
        ("x,y\n" + GROUPS * 150, "North Total"),
        ("x,y\n" + GROUPS + "Grand Total,12\n", "North Total"),
        ("x,y\n" + "North Total,7\na,3\nb,4\n" * 150, "North Total"),
        ("x,y\n" + "North,350\na,100\nb,250\n" * 30 + "Grand Total,10500\n", "Grand Total"),
        (SALES + "Subtotal,3500\nTax,700\nTotal,4200\n", "Subtotal"),
        (SALES + "Total,3500\na,100\n", "Total"),
        (SALES + ROWS + "Average,175\nb,1\nTotal,7001\n", "Average"),
        (SALES + "Total,3850\n", "Total"),  # from before two rows were deleted
        (ITEMS + "a,,3500\n" + "c,tea,90\n" * 12 + "c,,1080\n", "a"),
    ],
    ids=range(17),
)
def test_a_total_among_the_rows_is_refused(catfold, blocks, size, content, cell):
    output = catfold("encode -t y -o out.csv", put(content), fails=True).output
    assert f"a total of other rows among its data: {cell!r}" in output


def test_the_rows_that_go_with_a_total_are_counted(catfold):
    result = catfold("encode -t y -o out.csv", put(SALES + "Total,3500\nMax,250\nSource: us,\n"))
    assert "the 2 row(s) of notes and summaries" in result.stderr


def test_apply_keeps_subtotals_and_tells_of_them(catfold):
    catfold(f"encode {put(SALES)} -t y -o out.csv --save m --features target")
    result = catfold("apply m", put("x,y\n" + GROUPS))
    assert len(result.stdout.splitlines()) == 7
    assert "'North Total'" in result.stderr


def test_a_large_sheet_without_a_total_is_not_searched(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sheet, "first_total", None)
    content = SALES + "Total,100\n,250\na,250\n" * 20_000
    assert len(table.Table(put(content), ReadOptions(), learning=True).whole()) == 60_020


def test_every_command_that_learns_leaves_a_total_out_and_apply_keeps_it(catfold):
    catfold(f"encode {put(SALES)} -t y -o out.csv --save m --features target")
    put(SALES + "Total,3500\n")
    for command in ("update m a.csv --allow-repeat", "drift m a.csv", "rank a.csv -t y"):
        assert "was left out" in catfold(command).stderr
    assert levels() == ["a", "b"]
    result = catfold("apply m a.csv")
    assert len(result.stdout.splitlines()) == 22
    assert "is a total" in result.stderr


@pytest.mark.parametrize(
    "content",
    [
        SALES + "Total,300\n",
        SALES + "Total,\n",
        SALES + "c,90000\n",
        "x,y\na,1\nb,0\nTotal,1\n",
        "x,y\na,0\nb,0\nTotal,0\n",
        "x,y\nTotal,1\nShell,2\nTotal,3\n",
        "x,y\na,1\nb,1\na,2\nb,4\na,8\nc,16\n",
        "x,y\na,1\nb,2\nTotal,3\nc,4\n",
        "x,y\na,1\nb,1\na,1\nb,1\na,4\n",
        SALES + "Total,300\nc,\n",
        "x,model,y\n" + "Fiat,Panda,9000\nKia,Rio,9500\n" * 9 + "Total Motors,500,9100\n",
        "x,discount,y\n" + "a,,10\nb,,11\n" * 9 + "The Sum of Us,5,12\n",
        "x,y\na,1\nb,1\nAll Saints,2\n",
        "x,y\nTotal,2\na,1\nb,1\n",
        "x,y\n" + "a,1\nb,1\nTotal,2\na,3\nb,1\nTotal,2\na,2\nb,0\nTotal,5\n" * 9,
        "x,y\n" + "".join(f"day {n},{n * (n + 1) // 2}\n" for n in range(50)),
        "x,y\n" + "a,1\nb,7\n" * 5 + "c,40\na,2\n",
    ],
    ids=range(17),
)
def test_a_level_called_total_is_data(catfold, content):
    result = catfold(f"encode {put(content)} -t y -o - --cv none --target-type continuous")
    assert len(result.stdout.splitlines()) == len(content.splitlines())
    assert "a total" not in result.stderr


def test_a_company_called_total_may_end_a_joined_file(catfold):
    result = catfold("encode -t y -o -", put(SALES + "Total,300\n" + SALES))
    assert len(result.stdout.splitlines()) == 42


def test_a_header_with_another_name_is_not_a_class(catfold):
    rows = "a,yes\nb,no\n" * 9
    put(f"k,y\n{rows}key,Y\n{rows}")
    command = "encode a.csv -t y -o out.csv --cv none"
    assert "its own name, 'Y'" in catfold(command, fails=True).output
    catfold(command, "--target-type", "multiclass")


@pytest.mark.parametrize("labels", ["y" + "n" * 20, "y" + "nu" * 20, "y" + "x" * 20, "xyz" * 9])
def test_a_class_may_spell_the_name_of_the_target(catfold, labels):
    catfold(f"encode {labelled(labels)} -t y -o out.csv --cv none")


@pytest.mark.parametrize("header", ["x,y", '\ufeff"x","y"', " X,Y "])
def test_a_repeated_header_is_skipped_and_reported(catfold, blocks, header):
    rows = "a,yes\nb,no\n" * 8
    result = catfold("encode -t y -o out.csv --save m", put(f"x,y\n{rows}{header}\n{rows}"))
    assert "appears again" in result.stderr
    assert "Positive class: yes" in result.stdout
    assert levels() == ["a", "b"]
    assert len(catfold("apply m a.csv").stdout.splitlines()) == 33


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y\na,yes\ny,x\nno,b\n", "in another order"),
        ("May,\nx,y\na,yes\nJune,\nx,y\nb,no\n", "titles"),
    ],
)
def test_joined_files_of_another_layout_are_refused(catfold, blocks, content, message):
    assert message in catfold("encode -t y -o out.csv", put(content), fails=True).output


@pytest.mark.parametrize(
    "content", ["x,z,n\nx,z,1\na,b,2\n", "x,z\nx,x\nz,z\n", "x,z\nx,a\nb,z\nx,z\n", "x\nx\na\n"]
)
def test_a_row_that_resembles_the_header_is_data(catfold, content):
    result = catfold("encode -o -", put(content))
    assert len(result.stdout.splitlines()) == len(content.splitlines())


def test_the_cells_of_a_clean_file_are_not_each_looked_at(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        sheet, "pc", SimpleNamespace(ascii_lower=pc.ascii_lower, utf8_trim=names_only)
    )
    assert len(table.Table(put(SALES), ReadOptions()).whole()) == 20


def names_only(cells, marks):
    assert cells.to_pylist() == ["x", "y"]
    return cells


@pytest.mark.parametrize("refusals", [1, 100])
def test_every_batch_comes_where_no_thread_can_start(monkeypatch, refusals):
    start, left = threading.Thread.start, iter(range(refusals))

    def start_unless_refused(thread):
        if next(left, None) is not None:
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_unless_refused)
    with threads.limit(2):
        assert list(table._one_ahead(iter("abcde"))) == list("abcde")


def labelled(labels):
    return put("x\ty\n" + "".join(f"{'ab'[at % 2]}\t{y}\n" for at, y in enumerate(labels)))


@pytest.mark.parametrize(
    "labels",
    [
        ["CHF 1005.41", "CHF 1'200.00"] * 9,
        ["12,50 zł", "-3,00 zł", "7 zł"] * 9,
        ["R$ 10,00", "R$ 1.000,00"] * 9,
        ["USD 5", "EUR 7", "9 GBP"],
        [f"{60 + n % 30} kg" for n in range(300)],
        [f"Ksh {n}.50" for n in range(8)],
    ],
    ids=lambda labels: labels[0],
)
def test_amounts_are_not_classes(catfold, labels):
    command = f"encode {labelled(labels)} -t y -o out.csv --cv none"
    assert repr(labels[0]) in catfold(command, fails=True).output
    catfold(command, "--target-type", "multiclass")


@pytest.mark.parametrize(
    "classes",
    [
        ["<=50K", ">50K"],
        ["36 months", "60 months"],
        ["Euro 4", "Euro 5", "Euro 6"],
        ["v1.2", "v1.3", "v2.0", "v2.1"],
        ["18-24", "25-34", "65+"],
        ["$0-50", "$50-100", "over $100"],
        ["<30", ">30", "NO"],
        [f"Class {n}" for n in range(40)],
        [f"E11.{n}" for n in range(30)],
    ],
    ids=lambda classes: classes[0],
)
def test_classes_may_hold_digits(catfold, classes):
    catfold(f"encode {labelled(classes * 3)} -t y -o out.csv --cv none")


def in_order(catfold, name, *flags):
    """The second row sees the first, and not the reverse."""
    catfold(f"encode {name} -t y --time t --features target -o out.csv", *flags)
    close(pd.read_csv("out.csv").x_target, [20, 10])


@pytest.mark.parametrize(
    ("early", "late", "form"),
    [
        ("311223", "010124", "%d%m%y"),
        ("311223", "10124", "%d%m%y"),
        ("123123", "010124", "%m%d%y"),
        ("2024.9", "2024.10", "%Y.%m"),
        ("2024.1", "2024.10", "%Y.%m"),
        ("2024.9", "2024.35", "%Y.%W"),
        ("202412", "20251", "%Y%m"),
        ("122023", "012024", "%m%Y"),
        ("12.23", "01.24", "%m.%y"),
        ("311220232359", "010120240000", "%d%m%Y%H%M"),
    ],
)
def test_digits_that_may_be_dates_need_a_format(catfold, early, late, form):
    put(f"x,t,y\na,{early},10\na,{late},30\n")
    output = catfold("encode a.csv -t y --time t -o out.csv", fails=True).output
    assert all(part in output for part in (repr(early), f"--time-format {form}"))
    in_order(catfold, "a.csv", "--time-format", form)


def test_a_short_year_may_come_first(catfold):
    put("x,t,y\na,23/12/30,10\na,24/01/02,30\n")
    assert "year could" in catfold("encode a.csv -t y --time t -o out.csv", fails=True).output
    in_order(catfold, "a.csv", "--time-format", "%y/%m/%d")


def test_a_format_reads_typed_columns_and_parts_of_dates(catfold):
    pd.DataFrame({"x": "a", "t": [311223, 10124], "y": [10, 30]}).to_parquet("a.parquet")
    command = "encode a.parquet -t y --time t -o out.csv"
    assert "--time-format" in catfold(command, fails=True).output
    assert "'10124' in row 2" in catfold(command, "--time-format", "%y12%H", fails=True).output
    in_order(catfold, "a.parquet", "--time-format", "%d%m%y")
    catfold("encode a.parquet --columns t:date=year --time-format %d%m%y -o out.csv --save m")
    assert levels("t_year") == [2023, 2024]


@pytest.mark.parametrize(
    ("early", "late", "flags"),
    [
        ("2024.10", "2024.9", ["--time-format", "number"]),
        ("9", "10", []),
        ("201012", "201101", []),
        ("41231", "42101", []),
        ("2024.25", "2024.75", []),
        ("2024.09", "2024.10", []),
        ("31.12.23", "13.01.24", []),
        ("1700000000", "1700000001", []),
    ],
)
def test_times_that_leave_no_doubt(catfold, early, late, flags):
    in_order(catfold, put(f"x,t,y\na,{early},10\na,{late},30\n"), *flags)


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ('"x" "y"\n"1" "a" 1\n"2" "b" 0\n', ""),
        ("x\tz\nMazda\ta\tb\nFiat\tc\td\n", ""),
        ("x,y\nr1,a,y\nr2,b,n\n", "-t y"),
        ('"x"\n"1","a"\n"2","b"\n', ""),
    ],
)
def test_a_header_without_a_cell_for_row_names(catfold, content, flags):
    output = catfold(f"encode {put(content)} -o out.csv {flags}", fails=True).output
    assert all(part in output for part in ("line 2", "write.table"))


def test_r_with_a_cell_for_row_names(catfold):
    put('"" "x" "n"\n"1" "a b" 1\n"2" "a b" 2\n')
    assert catfold("encode a.csv -o -").stdout == "column_1,x_frequency,n\n1,1,1\n2,1,2\n"


@pytest.mark.parametrize("before", [0, 200])
@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (r'"say \"hi\" now"', 'say "hi" now'),
        (r'"5\""', '5"'),
        (r'"a\", \"b"', 'a", "b'),
        ('"one\n\\"two\\"\\\\"', 'one\n"two"\\'),
    ],
)
def test_quotes_after_a_backslash(catfold, written, meant, before):
    put("x,n\n" + "a,1\n" * before + f"{written},2\n" + r"\\host\dir,3" + "\n")
    command = "encode a.csv -o out.csv --save m"
    assert "--backslash-quotes" in catfold(command, fails=True).output
    catfold(command, "--backslash-quotes")
    assert set(levels()) - {"a"} == {meant, r"\\host\dir"}


def test_a_backslash_is_ordinary_without_the_flag(catfold):
    catfold("encode -o out.csv --save m", put('x,n\n"C:\\dir\\",1\n"{""a"": ""\\""""}",2\n'))
    assert levels() == ["C:\\dir\\", '{"a": "\\""}']


@pytest.mark.parametrize("command", ["encode", "apply", "rank", "report", "update", "drift"])
def test_every_command_takes_the_reading_flags(catfold, command):
    text = catfold(f"{command} --help").output
    assert all(flag in text for flag in ("--time-format", "--backslash-quotes"))


@pytest.mark.parametrize(
    ("name", "encoding"), [("a.csv", "utf-8"), ("a.csv.gz", "utf-8"), ("a.csv", "cp1252")]
)
def test_crlf_at_any_place_between_two_blocks(tmp_path, monkeypatch, name, encoding):
    monkeypatch.setattr(delimited, "MAX_ROW_BYTES", 64)
    for shift in range(1, 30):
        cells = ["-" * shift, *["plain"] * 12, *["é\r\nb", "c\r\n\nd"] * 9]
        text = "x,n\r\n" + "".join(f'"{cell}",1\r\n' for cell in cells)
        content = text.encode(encoding)
        (tmp_path / name).write_bytes(gzip.compress(content) if "gz" in name else content)
        read = table.Table(str(tmp_path / name), ReadOptions(encoding)).whole()
        assert read["x"].to_pylist() == cells
