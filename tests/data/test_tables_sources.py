"""Workbooks, Parquet, gzip, pipes, several files, and tables in memory."""

import datetime as dt
import decimal
import gzip
import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt
from table_helpers import labels, microseconds, save, values

from symfit.data.formats import arrays
from symfit.data.formats.parquet import table as parquet
from symfit.data.sources import open_table
from symfit.data.table import ReadOptions
from symfit.errors import SymfitError

CLEAN = {"x": [1, 2, 3], "y": [1.234, None, 0.1 + 0.2]}
TEXT = "x,y\n1,1.234\n2,\n3,0.30000000000000004\n"
DATES = microseconds("2024-02-01", "2024-02-13T10:30")


def save_workbook(path, sheets):
    if path.suffix != ".xls":
        with pd.ExcelWriter(path) as writer:
            for name, rows in sheets.items():
                pd.DataFrame(map(dict, map(enumerate, rows))).to_excel(
                    writer, sheet_name=name, header=False, index=False
                )
        return path
    book, date_style = xlwt.Workbook(), xlwt.easyxf(num_format_str="YYYY-MM-DD hh:mm")
    for name, rows in sheets.items():
        sheet = book.add_sheet(name)
        for r, row in enumerate(rows):
            for c, cell in enumerate(row):
                sheet.write(r, c, cell, *[date_style] * isinstance(cell, dt.datetime))
    book.save(path)
    return path


def run_python(code, **keywords):
    code = "import sys\nfrom symfit.data.sources import open_table\n" + code
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **keywords)


@pytest.mark.parametrize("suffix", [".xlsx", ".xls", ".ods"])
def test_workbooks(tmp_path, suffix):
    data = [
        [None, "Results"],
        [],
        [None, "t", "y", "note"],
        [None, dt.datetime(2024, 2, 1), 1.234, "two\nlines"],
        [None, dt.datetime(2024, 2, 13, 10, 30), 2000, "b"],
        [None, "Total", 2001.234],
    ]
    faulty = [["x", "y"], [1, 2], [2, "oops"], [3, 4]]
    sheets = {"Cover": [["Read me"]], "Data": data, "Faulty": faulty}
    path = save_workbook(tmp_path / f"t{suffix}", sheets)
    for options in ReadOptions(), ReadOptions(sheet="2"), ReadOptions(sheet="data", decimal=","):
        assert values(open_table(path, options)) == {"t": DATES, "y": [1.234, 2000]}
    assert "Faulty" in open_table(path).notes[0]
    with pytest.raises(SymfitError, match=r"sheet 'Faulty' row 3, column 'y' \('oops'\)"):
        values(open_table(path, ReadOptions(sheet="Faulty")))
    with pytest.raises(SymfitError, match="sheet= with one of: Cover, Data, Faulty"):
        open_table(path, ReadOptions(sheet="Other"))


def test_an_error_in_a_sheet_is_not_a_blank(tmp_path):
    rows = [["x", "y", "z"], [1, 2, 2], [2, "#N/A", "#DIV/0!"], [3, 4, 4]]
    table = open_table(save_workbook(tmp_path / "t.xlsx", {"A": rows}))
    assert np.isnan(next(table.numbers([1]))[0][1])
    with pytest.raises(SymfitError, match="row 3, column 'z' .'#DIV/0!"):
        next(table.numbers([2]))


@pytest.mark.parametrize("ahead_bytes", [1, 1 << 20])
def test_parquet_streams_in_order(tmp_path, monkeypatch, ahead_bytes):
    monkeypatch.setattr(parquet, "CHUNK_ROWS", 100)
    monkeypatch.setattr(parquet, "_AHEAD_BYTES", ahead_bytes)
    dates = ["01/02/2024"] * 1999 + ["13/02/2024"]
    frame = pd.DataFrame({"x": range(2000), "t": dates, "g": pd.Categorical(["a", "b"] * 1000)})
    frame.set_axis(np.arange(2000) ** 2).to_parquet(tmp_path / "t.parquet", row_group_size=30)
    table = open_table(tmp_path / "t.parquet")
    assert values(table) == {
        "x": list(range(2000)),
        "t": microseconds(*["2024-02-01"] * 1999, "2024-02-13"),
    }
    assert table.progress == 1 and len(list(table.numbers([0]))) > 10
    assert labels(table, 2) == ["a", "b"] * 1000
    assert table.locate(1500, 0).endswith("row 1501, column 'x' ('1500')")
    with pytest.raises(SymfitError, match="row 1, column 'g'"):
        next(table.numbers([2]))


def test_several_files_are_one_table(tmp_path):
    first = save(tmp_path, "t,y,g\n01/02/2024,1,7\n", "a1.csv")
    second = save(tmp_path, gzip.compress(b"g;y;t\nb;inf;13/02/2024 10:30\n"), "a2.csv.gz")
    for source in [first, second], str(tmp_path / "a*"):
        table = open_table(source)
        assert table.paths == (first, second)
        assert np.hstack(list(table.numbers([0, 1]))).tolist() == [DATES, [1, np.inf]]
        assert labels(table, 2) == ["7", "b"]
        assert table.locate(1, 1).endswith("a2.csv.gz line 2, column 'y' ('inf')")
    with pytest.raises(SymfitError, match="has the columns x, y, but"):
        values(open_table([first, save(tmp_path, TEXT)]))


def test_a_file_wins_over_a_pattern_and_content_over_a_suffix(tmp_path):
    save(tmp_path, "a,b\n1,2\n", "t1.xls")
    table = open_table(save(tmp_path, TEXT, "t[1].xls"))
    assert values(table) == CLEAN and open_table(table) is table


def test_unreadable_files(tmp_path):
    pq.write_table(pa.table(CLEAN), tmp_path / "whole.parquet")
    save_workbook(tmp_path / "whole.xlsx", {"A": [[1]]})
    cases = {
        tmp_path / "none.csv": "No such file",
        tmp_path / "*.none": "No file matches",
        tmp_path: "is a directory",
        "file:///t.csv": "is a URL",
        save(tmp_path, b""): "is empty",
        save(tmp_path, gzip.compress(TEXT.encode())[:-12], "t.gz"): "damaged gzip",
        save(tmp_path, (tmp_path / "whole.xlsx").read_bytes()[:900], "t.xlsx"): "as a workbook",
        save(tmp_path, (tmp_path / "whole.parquet").read_bytes()[:-9], "t.parquet"): "Parquet",
    }
    for source, message in cases.items():
        with pytest.raises(SymfitError, match=message):
            values(open_table(source))


@pytest.mark.parametrize("ending", ["", "raise KeyboardInterrupt"])
def test_standard_input_is_read_twice_and_leaves_no_file(tmp_path, ending):
    code = f"t = open_table('-')\nprint(*next(t.numbers([0])), *next(t.numbers([0])))\n{ending}"
    done = run_python(code, input=TEXT, env={**os.environ, "TMPDIR": str(tmp_path)})
    assert done.stdout == "[1. 2. 3.] [1. 2. 3.]\n"
    assert bool(done.returncode) == ("KeyboardInterrupt" in done.stderr) == bool(ending)
    assert not list(tmp_path.iterdir())


def test_heavy_modules_are_imported_only_when_needed(tmp_path):
    small, big = save(tmp_path, TEXT), save(tmp_path, "x,y\n" + "1,2.5\n2,\n" * 20_000, "big.csv")
    done = run_python(
        f"for source in {{'x': [1.0], 'y': [2]}}, {str(small)!r}, {str(big)!r}:\n"
        "    list(open_table(source).numbers([0, 1]))\n"
        "    print(*{'pyarrow', 'pyarrow.compute', 'pandas', 'chardet'} & set(sys.modules))"
    )
    assert done.stdout == "\n\npyarrow\n"


IN_MEMORY = {
    "lists": lambda: CLEAN,
    "iterables": lambda: {"x": range(1, 4), "y": iter(CLEAN["y"])},
    "strings": lambda: {"x": ["1", "2", "3"], "y": ["1.234", "NA", "0.30000000000000004"]},
    "objects": lambda: {"x": [decimal.Decimal(1), 2, np.int8(3)], "y": [1.234, pd.NA, 0.1 + 0.2]},
    "masked": lambda: {
        "x": np.arange(1, 4, dtype=">u2")[:, None],
        "y": np.ma.masked_equal([1.234, -9, 0.1 + 0.2], -9),
    },
    "records": lambda: [{"x": 1, "y": 1.234}, {"x": 2}, {"x": 3, "y": 0.1 + 0.2}],
    "structured": lambda: pd.DataFrame(CLEAN).to_records(index=False),
    "pandas": lambda: pd.DataFrame({**CLEAN, 7: ["a", 1, {}]}, index=[5, 6, 9]),
    "pandas nullable": lambda: pd.DataFrame(CLEAN).convert_dtypes(),
    "pandas named index": lambda: pd.DataFrame(CLEAN).set_index("x")["y"],
    "polars": lambda: pl.DataFrame({**CLEAN, "g": ["a", "b", None], "h": [[1], [2], []]}),
    "polars series": lambda: {name: pl.Series(column) for name, column in CLEAN.items()},
    "arrow": lambda: pa.concat_tables([pa.table(CLEAN)[:1], pa.table(CLEAN)[1:]]),
    "arrow batch": lambda: pa.record_batch(CLEAN),
    "arrow stream": lambda: pa.table(CLEAN).to_reader(),
}


@pytest.mark.parametrize("form", IN_MEMORY)
def test_tables_in_memory(form):
    table = open_table(IN_MEMORY[form]())
    assert values(table) == values(table) == CLEAN
    assert all(len(labels(table, column)) == 3 for column in range(len(table.columns)))


def test_rows():
    for rows in [[1, 2], [3, 4]], np.array([[1, 2], [3, 4]]):
        assert values(open_table(rows)) == {"column 1": [1, 3], "column 2": [2, 4]}


def test_large_float64_is_not_copied_and_nothing_is_modified(monkeypatch):
    monkeypatch.setattr(arrays, "COPIED_BYTES", 0)
    strided, masked = np.arange(6.0)[::2], np.ma.masked_equal([1.0, 2.0, 3.0], 2)
    strided.flags.writeable = False
    ((x, _),) = open_table({"x": strided, "y": masked}).numbers([0, 1])
    assert x is strided and masked.data.tolist() == [1, 2, 3]


def test_dates_in_memory():
    naive = pd.Series(pd.to_datetime(["2024-02-01 00:00", "2024-02-13 10:30", None]))
    zoned = naive.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    forms = naive, zoned, list(zoned), pa.array(naive.dt.as_unit("ns")), pl.from_pandas(naive)
    for column in *forms, ["01/02/2024", "13/02/2024 10:30", None]:
        assert values(open_table({"t": column})) == {"t": [*DATES, None]}
    assert values(open_table({"t": pa.array([dt.date(2024, 2, 1)])})) == {"t": DATES[:1]}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"x": [1, 2], "y": [1]}, "'x' has 2, 'y' has 1"),
        ({"x": np.zeros((2, 2))}, "has shape (2, 2)"),
        ({"x": 5}, "one-dimensional"),
        ({"x": [[1], [2, 3]]}, "holds sequences"),
        ({"x": [1, 2j]}, "row 2, column 'x' ('2j') is complex"),
        ({"x": [1, "oops", 3]}, "row 2, column 'x' ('oops') is not a number"),
        ({"x": ["1,234"]}, "decimal="),
        ({}, "no columns"),
        ([[1, 2], [3]], "rows of equal length"),
        (5, "Cannot read this int"),
    ],
)
def test_bad_tables_in_memory(source, message):
    with pytest.raises(SymfitError, match=re.escape(message)):
        next(open_table(source).numbers([0]))
