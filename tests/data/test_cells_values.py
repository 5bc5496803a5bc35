"""Missing values, units in cells and labels; and that many cells at once read as one by one."""

import random

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from table_helpers import labels, open_text, save, spellings, use_tiny_blocks, values

import symfit
from symfit.data.cells.notation import Notation
from symfit.data.cells.values import BadCell
from symfit.data.formats.text.shapes import read_strings
from symfit.data.formats.text.table import TextTable
from symfit.data.table import ReadOptions, Timing
from symfit.errors import SymfitError

LINE = pytest.approx({"m": 2, "b": 1})


@pytest.fixture(params=[1, 400], ids=["by cell", "in blocks"])
def repeats(request, monkeypatch):
    use_tiny_blocks(monkeypatch)
    return request.param


def column(folder, cells, repeats=1, **options):
    rows = "".join(f"{row}\t{cell}\n" for row, cell in enumerate(cells * repeats))
    return open_text(folder, "x\ty\n" + rows, **options)


def test_missing_is_normalised():
    assert ReadOptions(missing=[" BLQ", -999, "BLQ"]).missing == ("BLQ", "-999")
    assert hash(ReadOptions(missing="ND")) == hash(ReadOptions(missing=["ND"]))
    with pytest.raises(SymfitError, match="lists texts or numbers"):
        ReadOptions(missing=[["ND"]])


def test_a_word_among_numbers_names_the_option(tmp_path, repeats):
    cells = ["1.5", "***", "2.5", "-999.00", "<0.1", "0.5", "3"]
    with pytest.raises(SymfitError) as caught:
        values(column(tmp_path, cells, repeats))
    for_python, for_command = spellings(caught.value)
    assert "missing=['***']" in for_python and "--missing '***'" in for_command
    table = column(tmp_path, cells, repeats, missing=["***", "-999", "<0.1"])
    assert values(table)["y"] == [1.5, None, 2.5, None, None, 0.5, 3] * repeats


def test_missing_on_every_source(tmp_path):
    data = {"x": [1.0, 2, 3, 4, 5, 6, 7, -999], "y": ["ND"] * 4 + ["11", "13", "15", "0"]}
    frame = pd.DataFrame(data)
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.to_parquet(tmp_path / "t.parquet")
    files = tmp_path / "t.csv", tmp_path / "t.parquet"
    for source in data, frame, pl.DataFrame(data), dd.from_pandas(frame, npartitions=2), *files:
        fit = symfit.fit("m*x+b", source, missing=["ND", -999])
        assert fit.params == LINE and fit.dropped == 5
    many = symfit.fit_many("m*x+b", x=[1, 2, 3, 4], y=[[3, 5, 7, -999]], missing=-999)
    assert many[0].params == LINE


@pytest.mark.parametrize(
    "nan", ["-NaN", "+nan", "-NAN", "nAn", "-nan(ind)", "NaN(123)", "-1.#IND", "1.#QNAN0"]
)
def test_every_nan_is_missing(tmp_path, repeats, nan):
    for number, value in ("0.5", 0.5), ("1,234.5", 1234.5):
        table = column(tmp_path, [number, nan, number], repeats)
        assert values(table)["y"] == [value, None, value] * repeats


@pytest.mark.parametrize(
    ("cells", "unit", "numbers"),
    [
        (["0", "30s", "1e2s"], "s", [0, 30, 100]),
        (["25,1 °C", "-3,25 °C", "NA"], "°C", [25.1, -3.25, None]),
        (["$1,200.50", "-$3", "$7"], "$", [1200.5, -3, 7]),
        (["5 m2", "15.5 m2", "5 m2"], "m2", [5, 15.5, 5]),
        (["12%", "0.5 %", "7%"], "%", [12, 0.5, 7]),
    ],
)
def test_a_column_with_one_unit(tmp_path, repeats, cells, unit, numbers):
    table = column(tmp_path, cells, repeats)
    assert values(table)["y"] == numbers * repeats
    assert table.columns[1].unit == unit


@pytest.mark.parametrize(("odd", "named"), [("7 m3", "'m3'"), ("7 cm", "'cm'"), ("7", "no unit")])
def test_mixed_units_are_refused(tmp_path, repeats, odd, named):
    cells = ["0", "5 m2", "6 m2"] * repeats
    with pytest.raises(SymfitError, match=f"line {len(cells) + 2}.*{named}.*'m2'"):
        list(column(tmp_path, [*cells, odd, *cells]).numbers([1]))


def test_units_in_the_report_and_across_tables(tmp_path):
    rows = "".join(f"{60 * i}s,{2 * i + 1} mg,{i} g\n" for i in range(5))
    path = save(tmp_path, "t,a,c\n" + rows)
    fit = symfit.fit("m*x+b", path, x="t", y="a", time_unit="min")
    assert fit.params == LINE and fit.predict("120 s") == pytest.approx(5)
    assert "The cells of 't' are in s, and are fitted in minutes." in fit.notes
    assert "The cells of 'a' are in mg." in fit.notes
    with pytest.raises(SymfitError, match="'mg'.*'g'"):
        symfit.fit("m*x+b", path, x="t", y=["a", "c"])
    other = save(tmp_path, "t,a,c\n" + rows.replace("mg", "kg"), "u.csv")
    with pytest.raises(SymfitError, match="'mg'.*'kg'"):
        symfit.fit("m*x+b", [path, other], x="t", y="a")


@pytest.mark.parametrize(
    "names",
    [
        "1.1 1.10 1.2",
        "1.9 1.10 1.11",
        "1D1 1E1 1D2",
        "1E1 1E2",
        "01 1",
        "1 1.0",
        "12A 13A",
        "3rd 4th",
    ]
    + ["10uM 20uM"],
)
def test_labels_that_numbers_would_spoil(tmp_path, repeats, names):
    cells = [name for name in names.split() for _ in range(3 * repeats)]
    assert labels(column(tmp_path, cells), 1) == cells


@pytest.mark.parametrize(
    "names", ["1 2 3", "0.5 1 2.5", "0.50 1.00 1.50", "0.10 1.0 10", "1e-06 1"]
)
def test_labels_that_are_numbers(tmp_path, repeats, names):
    found = labels(column(tmp_path, names.split(), repeats), 1)
    assert found == list(map(float, names.split())) * repeats


def test_labels_across_files_and_in_the_output(tmp_path):
    paths = [
        save(tmp_path, "g,x,y\n" + "".join(f"{g},{i},{i * i}\n" for i in range(4)), f"{g}.csv")
        for g in ("1.1", "1.10")
    ]
    assert symfit.fit_many("m*x+b", paths, by="g").groups == ["1.1", "1.10"]
    symfit.fit("m*x+b", paths, x="x", y="y").write(tmp_path / "out.parquet")
    written = pq.read_table(tmp_path / "out.parquet")
    assert written["g"].to_pylist() == ["1.1"] * 4 + ["1.10"] * 4


NOTATIONS = [
    (Notation(decimal="."), ["#,###.##", "-##,###", "#.#D+0#", "# ###", " −#.", "inf", "", "NaN"]),
    (Notation(decimal=","), ["#.###,#", "##,##", "#'###"]),
    (Notation(decimal=".", unit="m2", missing=("<1",)), ["#.# m2", "#m#", "#", "<#"]),
    (
        Notation(Timing(), True),
        ["##/0#/20##", "#.#.## 1#:##", "2# Feb 19## #:0# PM", "20##年#月#日"],
    ),
    (Notation(Timing(epoch=10**15)), ["2001-09-0#T1#:2#:3#.#########+0#:30"]),
    (Notation(Timing("duration", times="ms")), ["#:##", "-##:0#:0#", "# days 0#:00:##.#"]),
    (Notation(Timing("clock")), ["##:0#", "#:##:##"]),
]


@pytest.mark.parametrize(("notation", "shapes"), NOTATIONS)
def test_shapes_agree_with_cells(notation, shapes):
    rng, accepted = random.Random(0), 0
    for _ in range(300):
        chosen = rng.choices(shapes, k=2) * 2
        cells = ["".join(rng.choice("0112235") if c == "#" else c for c in s) for s in chosen]
        found = read_strings(pa.array([None, *cells])[1:], notation)
        try:
            expected = notation.read([cell.strip() for cell in cells])
        except BadCell:
            assert found is None, cells
            continue
        if found is not None:
            np.testing.assert_array_equal(found, expected, err_msg=str(cells))
            accepted += 1
    assert accepted > 10


@pytest.mark.parametrize("spelling", ["%d/%m/%Y %H:%M:%S", "%b %d, %Y %I:%M:%S %p"])
def test_other_spellings_need_no_rows_one_by_one(tmp_path, monkeypatch, spelling):
    use_tiny_blocks(monkeypatch)
    dates = pd.date_range("2024-02-01", periods=3000, freq="601s")
    rows = (f'"{date:{spelling}}","{1000 + 7 * i:,}",{i}s\n' for i, date in enumerate(dates))
    table, split, by_row = open_text(tmp_path, "t,n,s\n" + "".join(rows)), [], TextTable._rows
    assert len(table.columns) == 3
    monkeypatch.setattr(TextTable, "_rows", lambda s, part: split.append(part) or by_row(s, part))
    assert values(table) == {
        "t": dates.to_numpy("M8[us]").astype(float).tolist(),
        "n": list(range(1000, 22_000, 7)),
        "s": list(range(3000)),
    }
    assert len(split) <= 3


def test_a_condition_changes_neither_labels_nor_the_output(tmp_path, monkeypatch):
    rows = [f"{g},{i},{i * i}.5\n" for g in ("1.1", "1.10") for i in range(600)]
    path = save(tmp_path, "".join(["g,x,y\n", *rows, "2,1,broken\n", *rows]))
    use_tiny_blocks(monkeypatch)
    assert symfit.fit_many("m*x+b", path, by="g", where="g < 2").groups == ["1.1", "1.10"]
    symfit.fit("m*x+b", path, where="g < 2").write(tmp_path / "out.csv")
    assert len(pd.read_csv(tmp_path / "out.csv")) == 2400
