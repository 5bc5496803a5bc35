"""The rows behind a result: copied when small, watched when large, and safe to send elsewhere."""

import io
import os
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fit_helpers import LINE
from numpy.testing import assert_array_equal
from table_helpers import in_forks, returned, stream_every_file

import symfit
from symfit import SymfitError
from symfit.data.formats import arrays, paths
from symfit.data.rows.chunk import Chunk
from symfit.data.rows.stores import StreamedRows
from symfit.data.sources import open_table
from symfit.data.table import COPIED_BYTES

pytestmark = pytest.mark.filterwarnings("ignore::symfit.FitWarning")
MANY = COPIED_BYTES // 8 + 1  # rows, too many to copy even one column


def line(size=30):
    x = np.arange(float(size))
    return {"x": x, "y": 2 * x + np.sin(x), "other": x / 4}


def written(fit, folder):
    fit.write(folder / "out.parquet")
    return pq.read_table(folder / "out.parquet").to_pydict()


def as_records(columns):
    records = np.rec.fromarrays(list(columns.values()), names=list(columns))
    columns.update({name: records[name] for name in columns})
    return records


def as_lists(columns):
    columns.update({name: values.tolist() for name, values in columns.items()})
    return columns


# Each is a view of the columns, or makes them views of itself.
VIEWS = {
    "dict": dict,
    "masked": lambda columns: {name: np.ma.asarray(values) for name, values in columns.items()},
    "pandas": lambda columns: pd.DataFrame(columns, copy=False),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "records": as_records,
}


@pytest.mark.parametrize("form", [*VIEWS.values(), as_lists], ids=[*VIEWS, "lists"])
def test_small_data_are_copied(tmp_path, form):
    columns, sigma = line(), np.linspace(1, 2, 30)
    fit = symfit.fit(LINE, form(columns), sigma=sigma)
    before = written(fit, tmp_path)
    for values in (*columns.values(), sigma):
        values[3] = 99.0
    assert not fit.rows.is_borrowed
    assert written(fit, tmp_path) == written(returned(fit), tmp_path) == before
    assert before["other"] == line()["other"].tolist()
    assert_array_equal(fit.rows.whole().columns, [line()["x"], line()["y"], np.linspace(1, 2, 30)])


def test_the_table_and_the_rows_share_one_copy():
    x, y, _ = line(100_000).values()
    rows = symfit.fit(LINE, x=x, y=y).rows
    ((in_table,),) = rows.reading.table.numbers([1])
    assert not rows.is_borrowed and rows.chunk.response is in_table
    assert not np.shares_memory(in_table, y)


@pytest.mark.parametrize("form", VIEWS)
def test_large_data_are_borrowed(form):
    columns = line(MANY)
    rows = symfit.fit(LINE, VIEWS[form](columns)).rows
    assert rows.is_borrowed and np.shares_memory(rows.chunk.response, columns["y"])
    assert returned(rows).is_borrowed


def test_large_rows_that_were_converted_or_gathered_are_our_own():
    x, y, _ = line(MANY).values()
    with_gap = np.where(x == 5, np.nan, y)
    for given in ((x.tolist(), y.tolist()), (x.astype(int), y.astype("f4")), (x, with_gap)):
        assert not symfit.fit(LINE, x=given[0], y=given[1]).rows.is_borrowed
    assert symfit.fit(LINE, x=x.astype(int), y=y).rows.is_borrowed
    assert symfit.fit(LINE, x=x.tolist(), y=y.tolist(), weights=x + 1).rows.is_borrowed


@pytest.mark.parametrize("form", VIEWS)
@pytest.mark.parametrize("edit", [99.0, np.nan])
def test_a_wide_table_that_no_longer_matches_its_rows_is_not_written(tmp_path, form, edit):
    columns = line(COPIED_BYTES // 16)
    fit = symfit.fit(LINE, VIEWS[form](columns))
    y = columns["y"].tolist()
    assert not fit.rows.is_borrowed and written(fit, tmp_path)["y"] == y
    (tmp_path / "out.parquet").unlink()
    columns["y"][-1] = edit
    assert fit.rows.whole().response.tolist() == y
    with pytest.raises(SymfitError, match="changed since the fit.*Fit again"):
        fit.write(tmp_path / "out.csv")
    assert not os.listdir(tmp_path)


def test_a_large_table_with_gaps_dates_and_zero_weights_is_written(tmp_path):
    x, y, _ = line(MANY).values()
    weights, times = x % 5, np.datetime64("2024-01-01", "s") + x.astype(int)
    assert len(written(symfit.fit(LINE, x=x, y=y, weights=weights), tmp_path)["y"]) == MANY
    y[7] = np.nan
    fit = symfit.fit(LINE, x=times, y=y, weights=weights)
    assert len(written(fit, tmp_path)["y"]) == MANY
    weights[1] = 3
    with pytest.raises(SymfitError, match="changed since the fit"):
        written(fit, tmp_path)


@pytest.mark.parametrize("size", [30, COPIED_BYTES // 16, MANY])
def test_groups_of_a_table(size):
    x, y, _ = line(size).values()
    groups = symfit.fit_many(LINE, {"x": x, "y": y, "g": x > 9}, by="g")._groups
    for each in groups, returned(groups):
        assert each.is_borrowed == (size == MANY)
        assert_array_equal(each.one(0, 1).chunk.response, y[10:])
    assert np.shares_memory(groups.one(0, 0).chunk.response, y) == (size == MANY)


@pytest.mark.parametrize(
    ("count", "change", "is_borrowed"),
    [
        (3, np.asarray, False),
        (MANY // 20, np.asarray, True),
        (MANY // 20, np.asfortranarray, False),
        (MANY // 20, np.ndarray.tolist, False),
    ],
)
def test_curves_of_an_array(count, change, is_borrowed):
    x, y, _ = line().values()
    curves, sigma = change(np.tile(y, (count, 1))), x + 1
    groups = symfit.fit_many(LINE, x=x, y=curves, sigma=sigma)._groups
    x[0] = curves[2][0] = sigma[0] = 99.0
    assert groups.is_borrowed == is_borrowed
    assert [c[0] for c in groups.one(0, 2).chunk.columns] == [0, 99 * is_borrowed, 1]


def test_the_order_of_dates_is_found_once(monkeypatch):
    rows = symfit.fit(LINE, x=["01/02/2024", "13/02/2024", "14/02/2024"], y=[1, 2, 4]).rows
    monkeypatch.delattr(arrays, "find_day_first")
    assert rows.reading.table.day_first(0) is True


def saved(folder, name, size=3000):
    frame, path = pd.DataFrame(line(size)), folder / name
    savers = {".parquet": frame.to_parquet, ".xlsx": frame.to_excel}
    options = {"row_group_size": 100} if path.suffix == ".parquet" else {}
    savers.get(path.suffix, frame.to_csv)(path, index=False, **options)
    return path


@pytest.fixture
def no_file_is_held(monkeypatch):
    monkeypatch.setattr(paths, "HELD_BYTES", 0)


@pytest.fixture
def every_file_streams(monkeypatch):
    stream_every_file(monkeypatch)


@pytest.mark.parametrize(
    "names", [["t.csv"], ["t.csv.gz"], ["t.parquet"], ["t.xlsx"], ["a.csv", "b.parquet"]]
)
def test_a_small_file_may_go(tmp_path, names):
    files = [saved(tmp_path, name, 30) for name in names]
    fit = symfit.fit(LINE, files)
    before = written(fit, tmp_path)
    for file in files:
        file.unlink()
    assert written(fit, tmp_path) == written(returned(fit), tmp_path) == before
    assert before["other"] == line()["other"].tolist() * len(files)


def test_many_small_files_are_large(tmp_path, monkeypatch):
    files = [saved(tmp_path, name, 30) for name in ("a.csv", "b.csv")]
    monkeypatch.setattr(paths, "HELD_BYTES", files[0].stat().st_size)
    assert not open_table(files[0]).borrows_file and open_table(files).borrows_file


def test_the_data_are_spared_from_another_working_directory(tmp_path, monkeypatch):
    path = saved(tmp_path, "t.csv", 30)
    monkeypatch.chdir(tmp_path)
    fit = symfit.fit(LINE, "t.csv")
    monkeypatch.chdir(tmp_path.parent)
    with pytest.raises(SymfitError, match="overwrite the data"):
        fit.write(path)


CHANGES = {
    "touched": (lambda path: os.utime(path, (0, 0)), "has changed"),
    "rewritten": (lambda path: saved(path.parent, path.name, 20), "has changed"),
    "deleted": (os.unlink, "is gone"),
}


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
@pytest.mark.parametrize(("change", "cause"), CHANGES.values(), ids=CHANGES)
def test_a_large_file_that_changed_is_refused(tmp_path, no_file_is_held, name, change, cause):
    fit = symfit.fit(LINE, path := saved(tmp_path, name))
    change(path)
    assert not fit.rows.is_borrowed
    assert_array_equal(fit.rows.whole().response, line(3000)["y"])
    with pytest.raises(SymfitError, match=f"{name} {cause} since.*Fit again"):
        fit.write(tmp_path / "out.csv")
    assert set(os.listdir(tmp_path)) <= {name}


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_streamed_rows_are_read_again_after_a_pickle(tmp_path, every_file_streams, name):
    rows = symfit.fit(LINE, path := saved(tmp_path, name)).rows
    assert isinstance(rows, StreamedRows) and rows.is_borrowed == (name == "t.parquet")
    rows.head()
    copy, late = returned(rows), returned(rows)
    assert copy.is_borrowed
    assert_array_equal(copy.whole().response, line(3000)["y"])
    assert_array_equal(rows.whole().response, line(3000)["y"])
    path.unlink()
    with pytest.raises(SymfitError, match="is gone"):
        late.whole()
    if not rows.is_borrowed:
        assert_array_equal(rows.whole().response, line(3000)["y"])


def test_standard_input_travels_only_if_it_is_small(monkeypatch):
    def fitted():
        data = pd.DataFrame(line()).to_csv(index=False).encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        return returned(symfit.fit(LINE, "-").rows)

    assert_array_equal(next(fitted().reading.table.numbers([2]))[0], line()["other"])
    monkeypatch.setattr(paths, "HELD_BYTES", 0)
    rows = fitted()
    assert_array_equal(rows.whole().response, line()["y"])
    with pytest.raises(SymfitError, match="standard input were too many to pickle"):
        next(rows.reading.table.numbers([2]))


@pytest.mark.posix
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
@pytest.mark.parametrize("is_fitted", [False, True])
def test_forked_workers_read_streamed_rows(tmp_path, every_file_streams, name, is_fitted):
    rows = symfit.fit(LINE, saved(tmp_path, name)).rows
    rows = rows if is_fitted else StreamedRows(rows.reading)
    rows.head()  # leaves a pass half done

    def passes():
        return all(np.array_equal(rows.whole().response, line(3000)["y"]) for _ in range(10))

    assert in_forks(passes) == [True, True] and passes()


@pytest.mark.posix
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_dask_frame_without_a_client_serves_forked_workers():
    rows = symfit.fit(LINE, dd.from_pandas(pd.DataFrame(line()), 3)).rows
    sizes = in_forks(lambda: [chunk.size for chunk in rows.map(Chunk._make)])
    assert sizes == [[10, 10, 10]] * 2
