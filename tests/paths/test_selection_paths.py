"""Wide tables, conditions and several group columns give one answer on every path.

The answer is that of a tidy table which pandas has melted and filtered.
"""

import pickle
import tracemalloc
from typing import NamedTuple

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import symfit
from symfit.data.formats import paths
from symfit.data.formats.parquet import table as parquet
from symfit.data.formats.text import content
from symfit.data.formats.text import table as text
from symfit.data.rows import spilled
from symfit.data.rows.cluster import ClusterSource
from symfit.data.selection import melting
from symfit.data.table import ReadOptions

pytestmark = pytest.mark.filterwarnings("ignore::symfit.FitWarning")

DECAY, WELLS = "a*exp(-k*x)+c", ["A1", "A2", "A3", "B1", "B2"]


def plate():
    rng, frames = np.random.default_rng(1), []
    for drug, day in [("p", 1), ("blank", 1), ("q", 1), ("p", 2), ("q", 2), (None, 2)]:
        x = np.sort(rng.uniform(0, 6, 30))
        clean = rng.uniform(1, 2, (5, 1)) * np.exp(-rng.uniform(0.8, 1.2, (5, 1)) * x) + 1
        reads = np.where(rng.random(clean.shape) < 0.05, np.nan, rng.normal(clean, 0.02))
        labels = {"drug": drug, "day": day, "x": x, "sd": rng.uniform(0.01, 0.03, 30)}
        frames.append(pd.DataFrame(labels | dict(zip(WELLS, reads))))
    return pd.concat(frames, ignore_index=True)


PLATE = plate()


class Job(NamedTuple):
    wells: list[str]
    where: str | None = None
    by: tuple[str, ...] = ()
    options: tuple[tuple[str, str], ...] = ()

    def run(self, data, **selection):
        if self.by:
            return symfit.fit_many(DECAY, data, by=self.by, **dict(self.options), **selection)
        return symfit.fit(DECAY, data, **dict(self.options), **selection)


SHARED, SIGMA = (("shared", "k"),), (("sigma", "sd"),)
JOBS = {
    "replicates": Job(WELLS, options=SIGMA),
    "condition": Job(["A1"], "drug != 'blank' and 0.5 < x < 5"),
    "replicates by condition": Job(WELLS, "column != 'A2' and y < 2.5 and day == 1"),
    "by column": Job(WELLS, "drug == 'p' and not (column == 'B1' or A1 > 2)", ("column",)),
    "by column, shared": Job(WELLS, None, ("column",), SHARED + SIGMA),
    "by two": Job(["B1"], "drug != 'blank'", ("drug", "day")),
    "by three, shared": Job(WELLS, "x > 0.2", ("drug", "column", "day"), SHARED),
    "groups of replicates": Job(WELLS[:3], None, ("drug",), (("robust", "huber"),)),
}


@pytest.fixture
def small_memory(monkeypatch):
    for module in (text, parquet):
        monkeypatch.setattr(module, "LARGE_BYTES", 0)
    monkeypatch.setattr(paths, "HELD_BYTES", 0)
    monkeypatch.setattr(parquet, "CHUNK_ROWS", 41)
    monkeypatch.setattr(content, "BLOCK_BYTES", 4000)
    monkeypatch.setattr(melting, "_CHUNK_ROWS", 70)
    monkeypatch.setattr(spilled, "PART_BYTES", 3000)


@pytest.fixture(
    params=["frame", "csv", "streamed csv", "streamed parquet", "streamed shuffled csv"]
    + ["dask frame", "dask files"]
)
def source(request, tmp_path):
    way = request.param
    frame = PLATE.sample(frac=1, random_state=0) if "shuffled" in way else PLATE
    if "streamed" in way:
        request.getfixturevalue("small_memory")
    with dask.config.set(scheduler="synchronous"):
        if way.endswith("frame"):
            yield dd.from_pandas(frame, npartitions=3) if "dask" in way else frame
        elif way == "dask files":
            frame[:70].to_csv(tmp_path / "1.csv", index=False)
            frame[70:].iloc[:, ::-1].to_csv(tmp_path / "2.csv", index=False)
            yield ClusterSource(tmp_path / "*.csv", ReadOptions())
        else:
            suffix = way.split()[-1]
            getattr(frame, f"to_{suffix}")(tmp_path / f"plate.{suffix}", index=False)
            yield tmp_path / f"plate.{suffix}"


def figures(fit):
    return [fit.n, fit.dropped, fit.sse, *fit.params.values(), *fit.stderr.values()]


@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_as_a_tidy_table_gives(job, source, tmp_path):
    melted = pd.concat([PLATE.assign(column=well, y=PLATE[well]) for well in job.wells])
    tidy = melted.query(job.where) if job.where else melted
    expected = job.run(tidy, y="y")
    found = job.run(source, y=job.wells, where=job.where)
    assert found.left_out == len(melted) - len(tidy)
    if job.by:
        assert found.total_dropped == expected.total_dropped
        by_label = dict(zip(found.groups, found))
        assert by_label.keys() == set(expected.groups)
        for label, fit in zip(expected.groups, expected):
            assert_allclose(figures(by_label[label]), figures(fit), rtol=1e-4)
        found, expected = by_label[label], fit
    assert_allclose(figures(found), figures(expected), rtol=1e-4)
    found.write(tmp_path / "rows.parquet")
    residuals = pd.read_parquet(tmp_path / "rows.parquet").residual.dropna()
    assert_allclose(np.sort(residuals), np.sort(residuals_of(expected, tmp_path)), atol=1e-5)


def residuals_of(fit, folder):
    fit.write(folder / "expected.csv")
    return pd.read_csv(folder / "expected.csv").residual.dropna()


def test_rivals_are_ranked_on_the_same_rows(source):
    tidy = PLATE.melt(["x", "day"], WELLS, value_name="y").query("x > 1 and day == 2")
    expected = symfit.compare([DECAY, "m*x+b"], tidy).results
    found = symfit.compare([DECAY, "m*x+b"], source, y="A1:B2", where="x > 1 and day == 2").results
    assert_allclose(*([[r.n, r.aic] for r in results] for results in (found, expected)))


def test_streamed_groups_keep_their_order_and_survive_a_pickle(small_memory, tmp_path):
    frame = PLATE.assign(x=pd.Timestamp("2024-01-01") + pd.to_timedelta(PLATE.x.round(3), "D"))
    frame.to_parquet(path := tmp_path / "plate.parquet", index=False)
    expected, found = (symfit.fit_many(DECAY, d, y="A1", by="drug,day") for d in (frame, path))
    assert found.groups == expected.groups
    for fits in (found, pickle.loads(pickle.dumps(found))):
        assert_allclose(fits[-1].rows.whole().columns, expected[-1].rows.whole().columns)


def test_streamed_groups_take_less_memory_than_their_rows(small_memory, monkeypatch, tmp_path):
    monkeypatch.setattr(parquet, "CHUNK_ROWS", 5000)
    monkeypatch.setattr(spilled, "PART_BYTES", 160_000)
    group, x = np.divmod(np.arange(500_000), 2500)
    frame = pd.DataFrame({"g": group, "x": 1.0 * x, "y": group * x + 1.0})
    frame.to_parquet(path := tmp_path / "long.parquet", index=False, row_group_size=5000)
    symfit.fit_many("m*x+b", frame[:5000], by="g")
    tracemalloc.start()
    try:
        fits = symfit.fit_many("m*x+b", path, by="g")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_allclose(fits.params["m"], np.arange(200), atol=1e-9)
    assert peak < 16 * len(frame) / 4
