"""The types and the bookkeeping of pandas, Polars, Dask and Parquet."""

import subprocess
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

import symfit
from symfit.data.sources import open_table

X = np.tile(np.arange(4.0), 2)
Y = np.repeat([2, 3], 4) * X + 1


def slopes(source, by):
    fits = symfit.fit_many("m*x+b", source, by=by, x="x", y="y")
    return dict(zip(fits.groups, fits.params["m"].round(9)))


def test_a_named_range_index_in_parquet(tmp_path):
    index = pd.RangeIndex(100, 140, 5, name="t")
    pd.DataFrame({"y": 2.0 * index + 1}, index).to_parquet(tmp_path / "t.parquet", row_group_size=3)
    fit = symfit.fit("m*x+b", tmp_path / "t.parquet")
    assert fit.params == pytest.approx({"m": 2, "b": 1}) and fit.variables == {"x": "t"}


@pytest.mark.parametrize("names", [[10, 20], ["a b/c", "d"], ["1.1", "1.10"], [0.5, 2]])
def test_partition_columns(tmp_path, names):
    frame = pd.DataFrame({"g": np.repeat(names, 4), "x": X, "y": Y})
    frame.to_parquet(tmp_path / "pandas", partition_cols=["g"])
    pl.from_pandas(frame).write_parquet(tmp_path / "polars", partition_by="g")
    for source in "pandas", "pandas/*/*.parquet", "polars":
        assert slopes(tmp_path / source, "g") == dict(zip(names, [2, 3]))


def test_a_partition_is_a_variable_only_if_it_varies(tmp_path):
    pd.DataFrame({"d": X, "y": 2 * X + 1}).to_parquet(tmp_path / "d", partition_cols=["d"])
    assert symfit.fit("y = m*d+b", tmp_path / "d").params == pytest.approx({"m": 2, "b": 1})
    (folder := tmp_path / "b=7").mkdir()
    pd.DataFrame({"t": X, "v": 2 * X + 1}).to_parquet(folder / "t.parquet")
    assert symfit.fit("m*x+b", folder / "t.parquet").params == pytest.approx({"m": 2, "b": 1})


def test_the_index_that_dask_writes(tmp_path):
    frame = dd.from_pandas(pd.DataFrame({"t": X, "v": 2 * X + 1}), npartitions=2)
    frame.to_parquet(tmp_path / "d", write_metadata_file=True)
    assert [column.name for column in open_table(tmp_path / "d").columns] == ["t", "v"]


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum(["b", "a"])])
def test_polars_categories(dtype):
    frame = pl.DataFrame({"g": pl.Series([*"aaaabbbb"], dtype=dtype), "x": X, "y": Y})
    assert slopes(frame, "g") == slopes(frame.to_arrow(), "g") == {"a": 2, "b": 3}


def test_polars_wide_integers():
    large = pl.Series([2**100] * 4 + [2**100 + 1] * 4, dtype=pl.Int128)
    frame = pl.DataFrame({"g": large, "x": pl.Series(X).cast(pl.Int128), "y": Y})
    assert slopes(frame, "g") == {str(2**100): 2, str(2**100 + 1): 3}


@pytest.mark.parametrize(
    ("groups", "names"),
    [
        (pd.IntervalIndex.from_breaks([0, 5, 10]).repeat(4), ["(0, 5]", "(5, 10]"]),
        (pd.cut(np.repeat([1, 7], 4), [0, 5, 10]), ["(0, 5]", "(5, 10]"]),
        (pd.period_range("2024-01", periods=2, freq="M").repeat(4), ["2024-01", "2024-02"]),
        (pd.period_range("2024-01", periods=2, freq="Q").repeat(4), ["2024Q1", "2024Q2"]),
    ],
)
def test_intervals_and_periods_as_groups(groups, names):
    assert slopes(pd.DataFrame({"g": groups, "x": X, "y": Y}), "g") == dict(zip(names, [2, 3]))


def test_periods_and_intervals_in_parquet(tmp_path):
    columns = {
        "p": pd.period_range("2024-01", periods=2, freq="M"),
        "i": pd.IntervalIndex.from_breaks([0, 5, 10]),
    }
    pd.DataFrame(columns).to_parquet(path := tmp_path / "t.parquet")
    # Arrow knows these types only once pandas is loaded, which it is not in the command.
    code = (
        "import sys; from symfit.data.sources import open_table;"
        "print(next(open_table(sys.argv[1]).batches([0, 1])).to_pydict())"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, path], text=True)
    expected = {"p": ["2024-01", "2024-02"], "i": ["(0, 5]", "(5, 10]"]}
    assert printed.strip() == str(expected)
    assert next(open_table(path).batches([0, 1])).to_pydict() == expected


def test_periods_as_a_variable_count_periods():
    frame = pd.DataFrame({"t": pd.period_range("1970-01", periods=8, freq="Q"), "y": np.arange(8)})
    assert symfit.fit("m*x+b", frame).params == pytest.approx({"m": 1, "b": 0}, abs=1e-9)
