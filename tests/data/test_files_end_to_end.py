"""Tables as people save them, all the way to a fit."""

import importlib.util
import io
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from fit_helpers import DECAY, LINE, assert_same_fit, decay
from table_helpers import save, use_tiny_blocks

import symfit

X, Y = [1, 2, 3, 5, 8], [2, 4, 7, 9, 17]
DATED = "day,level\n13/01/2024,2\n14/01/2024,4\n15/01/2024,7\n17/01/2024,9\n20/01/2024,17\n"
SLOPE, INTERCEPT = np.polyfit(X, Y, 1)


def is_the_line(params, shift=0):
    return params == pytest.approx({"m": SLOPE, "b": INTERCEPT + shift * SLOPE}, rel=1e-12)


@pytest.mark.parametrize(("option", "power"), [("--sigma", -1), ("--weights", 0.5)])
def test_a_row_with_a_gap_goes_with_its_weight(command, tmp_path, option, power):
    path = save(
        tmp_path, "x,y,w,c\n1,2,1,\n9,NA,7,a\n2,4,2,b\n,3,5,c\n3,7,3,d\n4,1,#N/A,e\n5,9,1,f"
    )
    record = command(LINE, path, option, "w", "--json").record
    expected = np.polyfit(X[:4], Y[:4], 1, w=np.array([1.0, 2, 3, 1]) ** power)
    assert list(record["params"].values()) == pytest.approx(expected, rel=1e-12)
    assert (record["n"], record["dropped"]) == (4, 3)
    assert "Dropped 3 rows" in command(LINE, path, option, "w").out


@pytest.mark.parametrize("by", [[], ["--by", "g"]])
@pytest.mark.parametrize(
    ("row", "place"),
    [
        ("3,inf,1", "'y' ('inf')"),
        ("3,7,0", "'s' ('0')"),
        ("3,7,-1", "'s'"),
        ("3?,7,1", "'x' ('3?')"),
    ],
)
def test_a_bad_cell_is_given_with_its_real_line(command, tmp_path, row, place, by):
    path = save(tmp_path, f"# run 4\n\nx,y,s,g\n1,2,1,a\n\n2,NA,1,a\n{row},a\n5,9,1,a\n8,17,1,a\n")
    ran = command(LINE, path, "--sigma", "s", *by)
    assert (ran.status, ran.out) == (2, "") and f"line 7, column {place}" in ran.err


@pytest.mark.parametrize("size", [30, 5000])
@pytest.mark.parametrize("start", [None, {"a": 5, "k": 1, "c": 1}])
def test_arrays_with_a_zero_weight_or_a_bad_sigma(size, start):
    x = np.linspace(0, 5, size)
    y, weights = np.random.default_rng(0).normal(decay(x, 5, 1, 1), 0.1), np.arange(0.0, size)
    fit = symfit.fit(DECAY, x=x, y=y, weights=weights, start=start)
    assert fit.dropped == 1
    assert_same_fit(fit, symfit.fit(DECAY, x=x[1:], y=y[1:], weights=weights[1:]))
    with pytest.raises(symfit.SymfitError, match="row 1, .*sigma must be positive"):
        symfit.fit(DECAY, x=x, y=y, sigma=weights, start=start)


def test_one_column_is_fitted_against_the_row_number(command, tmp_path):
    path = save(tmp_path, "level\n2\n4\n7\nNA\n9\nNA\nNA\n17\n")
    assert is_the_line(command(LINE, path, "--json").record["params"])
    assert "x is the row number" in command(LINE, path).out


def test_dates_have_their_origin_in_the_report_the_record_and_the_module(command, tmp_path):
    path, emitted = save(tmp_path, DATED), tmp_path / "curve.py"
    assert "x counts days since 2024-01-13" in command(LINE, path).out
    later = save(tmp_path, "day\n2024-02-01\n", "later.csv")
    asked = ["--predict", "2024-02-01,01/02/2024,19", "--predict", later, "--emit", emitted]
    record = command(LINE, path, "--json", *asked).record
    assert record["origins"] == {"x": "2024-01-13"} and is_the_line(record["params"], shift=1)
    assert [p["at"] for p in record["predictions"]] == [{"x": "2024-02-01"}] * 4
    assert [p["value"] for p in record["predictions"]] == pytest.approx(
        [20 * SLOPE + INTERCEPT] * 4
    )
    spec = importlib.util.spec_from_file_location("curve", emitted)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    assert module.ORIGINS == {"x": "2024-01-13"}


def test_groups_share_the_earliest_date(command, tmp_path):
    rows = [
        f"{g},2024-03-{x + shift:02},{y}" for g, shift in (("a", 9), ("b", 0)) for x, y in zip(X, Y)
    ]
    path = save(tmp_path, "\n".join(["g,day,level", *rows]))
    late, early = command(LINE, path, "--by", "g", "--json", "--predict", "2024-03-10").record[
        "groups"
    ]
    assert late["origins"] == early["origins"] == {"x": "2024-03-01"}
    assert is_the_line(early["params"], shift=1) and is_the_line(late["params"], shift=-8)
    assert late["predictions"][0]["value"] == pytest.approx(SLOPE + INTERCEPT)


@pytest.mark.parametrize("form", ["to_csv", "to_parquet", "to_excel"])
def test_standard_input(command, monkeypatch, form):
    getattr(pd.DataFrame({"x": X, "y": Y}), form)(content := io.BytesIO(), index=False)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.getvalue())))
    assert is_the_line(command(LINE, "-", "--json").record["params"])


def test_a_chinese_table(command, tmp_path):
    text = "面积,房价\r\n" + "".join(f"{x},{y}\r\n" for x, y in zip(X, Y))
    record = command("房价 = m*面积 + b", save(tmp_path, text.encode("gbk")), "--json").record
    assert is_the_line(record["params"]) and record["variables"] == {"面积": "面积"}


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_data_frames(make):
    fit = symfit.fit(LINE, make({"t": [*X, 9], "level": [*Y, None], "note": list("abcdef")}))
    assert is_the_line(fit.params) and fit.dropped == 1


@pytest.mark.parametrize(
    "change",
    [
        lambda a: a.astype(np.int16),
        lambda a: a.astype(">f4"),
        lambda a: a[::-1],
        lambda a: np.repeat(a, 3)[::3],
        lambda a: np.rec.fromarrays([a.astype(np.int8), a])["f1"],  # a stride of 9 bytes
        lambda a: np.ma.masked_greater(np.append(a, 99), 50),
        lambda a: np.append(a, np.nan),
    ],
)
def test_odd_arrays_are_read_right_and_never_modified(change):
    x, y = change(np.array(X, float)), change(np.array(Y, float))
    before = x.copy(), y.copy()
    x.flags.writeable = y.flags.writeable = False
    fit = symfit.fit(LINE, x=x, y=y)
    assert is_the_line(fit.params) and fit.predict(x)[1] == pytest.approx(SLOPE * x[1] + INTERCEPT)
    many = symfit.fit_many(LINE, x=x, y=y[None])
    assert is_the_line(many[0].params)
    np.testing.assert_equal((x, y), before)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("late", ["B7", "007", "12345678901234567"])
def test_text_late_in_a_numeric_column_stays_text(command, tmp_path, monkeypatch, late, suffix):
    use_tiny_blocks(monkeypatch)
    rows = [f"{i},{2 * i + i % 3},{late if 1200 < i < 1210 else 7}" for i in range(1500)]
    path, output = save(tmp_path, "\n".join(["x,y,id", *rows])), tmp_path / f"out.{suffix}"
    assert command(LINE, path, "--output", output).status == 0
    written = pd.read_csv(output, dtype=str) if suffix == "csv" else pd.read_parquet(output)
    assert written.id.value_counts().to_dict() == {"7": 1491, late: 9}
    assert symfit.fit_many(LINE, path, by="id").groups == ["7", late]


def test_a_header_with_every_name_marked_as_a_comment(tmp_path):
    (tmp_path / "spectrum.txt").write_text("#Wave\t#Intensity\n1\t3\n2\t5\n3\t7\n")
    result = symfit.fit("intensity = m*wave + b", tmp_path / "spectrum.txt")
    assert result.params == {"m": 2, "b": 1}
