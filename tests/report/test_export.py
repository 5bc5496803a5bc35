"""What --output writes, against answers from NumPy and SciPy."""

import csv

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import stats

import symfit
from symfit.data.formats.arrays import ArrayTable
from symfit.report.scenes import cloud

pytestmark = pytest.mark.filterwarnings("ignore::symfit.FitWarning")

ADDED = [
    "fitted",
    "residual",
    "confidence_low",
    "confidence_high",
    "prediction_low",
    "prediction_high",
]
X = np.arange(1.0, 9.0)
Y = 2 * X + np.array([0.3, -0.2, 0.1, 0.4, -0.5, 0.2, -0.1, 0.05])
W = np.linspace(0.5, 2, 8)


def read(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("weighting", [None, "weights", "sigma"])
def test_each_row_has_its_own_intervals(tmp_path, weighting):
    options = {weighting: "w"} if weighting else {}
    fit = symfit.fit("m*x+b", {"x": X, "y": Y, "w": W}, **options)
    fit.write(tmp_path / "out.csv", level=0.9)
    header, *rows = read(tmp_path / "out.csv")

    design, w = np.column_stack([X, X**0]), {None: W**0, "weights": W, "sigma": W**-2}[weighting]
    inverse = np.linalg.inv(design.T * w @ design)
    fitted = design @ inverse @ (design.T * w) @ Y
    variance = 1.0 if weighting == "sigma" else w @ (Y - fitted) ** 2 / 6
    quantile = (stats.norm if weighting == "sigma" else stats.t(6)).ppf(0.95)
    leverage = np.diag(design @ inverse @ design.T)
    near, far = quantile * np.sqrt(variance * np.array([leverage, leverage + 1 / w]))
    added = [fitted, Y - fitted, fitted - near, fitted + near, fitted - far, fitted + far]
    assert header == ["x", "y", "w", *ADDED]
    np.testing.assert_array_equal(np.array(rows, float).T[:3], [X, Y, W])
    np.testing.assert_allclose(np.array(rows, float).T[3:], added, rtol=1e-9)


def test_dropped_rows_stay_with_blanks(tmp_path):
    source = tmp_path / "in.csv"
    source.write_text("x,y,w\n1,2.1,1\n2,,1\n,5,1\n3,6.2,0\n4,7.9,2\n5,10.1,1\n")
    symfit.fit("m*x+b", source, weights="w").write(tmp_path / "out.csv")
    filled = ["".join("x" if c else "-" for c in row) for row in read(tmp_path / "out.csv")[1:]]
    assert filled == ["xxxxxxxxx", "x-xx-xxxx", "-xx------", "xxxxxxx--", "xxxxxxxxx", "xxxxxxxxx"]


def test_formulas_stay_text_and_taken_names_get_a_suffix(tmp_path):
    notes = ["=1+1", "+a", "-b", "@c", "\t=d", " =e", "-5", 'a,"b"']
    fit = symfit.fit("m*x+b", {"x": X, "y": -Y, "=note": notes, "fitted": X})
    fit.write(tmp_path / "out.csv")
    header, *rows = read(tmp_path / "out.csv")
    assert header[:6] == ["x", "y", "'=note", "fitted", "fitted_2", "residual"]
    assert [row[2] for row in rows] == ["'" + note for note in notes[:6]] + notes[6:]
    assert float(rows[0][1]) == -Y[0]
    fit.write(tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["=note"].to_pylist() == notes


def test_a_transformed_response_and_a_constant(tmp_path):
    symfit.fit("log(y) = m*x+b", x=X, y=np.exp(Y)).write(tmp_path / "log.parquet")
    residuals = pq.read_table(tmp_path / "log.parquet")["residual"]
    np.testing.assert_allclose(residuals, Y - np.polyval(np.polyfit(X, Y, 1), X))
    symfit.fit("b", {"y": Y}).write(tmp_path / "mean.parquet")
    np.testing.assert_allclose(pq.read_table(tmp_path / "mean.parquet")["fitted"], [Y.mean()] * 8)


def test_batches_may_differ_in_length_and_type(tmp_path, monkeypatch):
    def batches(self, wanted):
        for rows, tags in ((slice(5), [1, 2, 3, 4, 5]), (slice(5, 8), [6.5, 7.5, 8.5])):
            yield pa.record_batch({"x": X[rows], "y": Y[rows], "tag": tags})

    def numbers(self, wanted):
        return ([X[rows], Y[rows]] for rows in (slice(1), slice(1, 7), slice(7, 8)))

    fit = symfit.fit("m*x+b", {"x": X, "y": Y, "tag": X})
    monkeypatch.setattr(fit.rows.reading.table, "slow_to_read", True)
    monkeypatch.setattr(ArrayTable, "batches", batches)
    monkeypatch.setattr(ArrayTable, "numbers", numbers)
    monkeypatch.setattr(cloud, "_SLICE", 2)
    fit.write(tmp_path / "out.parquet")
    table = pq.read_table(tmp_path / "out.parquet")
    assert table["tag"].to_pylist() == [1, 2, 3, 4, 5, 6.5, 7.5, 8.5]
    np.testing.assert_allclose(table["fitted"], np.polyval(np.polyfit(X, Y, 1), X))


def test_a_dask_frame_is_written_whole(tmp_path):
    x = np.arange(3000.0)
    frame = dd.from_pandas(pd.DataFrame({"x": x, "y": x + np.sin(x)}), npartitions=2)
    symfit.fit("m*x+b", frame).write(tmp_path / "out.parquet")
    table = pq.read_table(tmp_path / "out.parquet")
    np.testing.assert_allclose(np.add(table["fitted"], table["residual"]), x + np.sin(x), atol=1e-9)


def test_one_group_writes_its_own_rows_with_their_dates(tmp_path):
    days = np.datetime64("2024-03-01") + np.arange(8)
    fits = symfit.fit_many("m*x+b", {"g": list("abababab"), "day": days, "y": Y}, by="g")
    fits[1].write(tmp_path / "b.parquet")
    table = pq.read_table(tmp_path / "b.parquet")
    assert table.column_names == ["day", "y", *ADDED]
    np.testing.assert_array_equal(table["day"], days[1::2])
    np.testing.assert_array_equal(table["y"], Y[1::2])


def test_one_row_a_curve(tmp_path):
    fits = symfit.fit_many("n*x+b", {"g": ["=a"] * 7 + ["lone"], "x": X, "y": Y}, by="g")
    fits.write(tmp_path / "out.csv")
    header, good, failed = read(tmp_path / "out.csv")
    line = stats.linregress(X[:7], Y[:7])
    assert header == ["g", "n", "n_stderr", "b", "b_stderr", "sse", "r2", "n_2", "status"]
    expected = [line.slope, line.stderr, line.intercept, line.intercept_stderr]
    np.testing.assert_allclose(np.array(good[1:5], float), expected, rtol=1e-9)
    assert float(good[6]) == pytest.approx(line.rvalue**2)
    assert [good[0], *good[7:]] == ["'=a", "7", "converged"]
    assert failed == ["lone", *[""] * 6, "1", "failed"]
    assert fits.to_arrow()["g"].to_pylist() == ["=a", "lone"]


def test_a_refusal_leaves_no_file_and_spares_the_input(tmp_path):
    source = tmp_path / "in.parquet"
    pq.write_table(pa.table({"x": X, "y": Y, "lists": [[1]] * 8}), source)
    fit, before = symfit.fit("m*x+b", source), source.read_bytes()
    for name, message in {
        "in.parquet": "overwrite the data",
        "out.xlsx": "cannot hold the cells of 'lists'",
        "out.xls": r"write\(\) needs a name that ends in .csv or .parquet",
        "out.csv": "cannot hold the column 'lists'",
    }.items():
        with pytest.raises(symfit.SymfitError, match=message):
            fit.write(tmp_path / name)
    assert list(tmp_path.iterdir()) == [source]
    assert source.read_bytes() == before
