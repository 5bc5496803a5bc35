"""Fits on a real Dask cluster of two worker processes, on loopback."""

import os
import signal
import socket

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from fit_helpers import CUBIC, DECAY, GAUSSIAN, LINE, assert_same_fit, decay, gaussian
from table_helpers import in_forks, returned, spellings

import symfit

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None}
# Without this, a scheduler that has no dashboard still serves its health pages on port 8787.
LOOPBACK["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}


@pytest.fixture(scope="module")
def client():
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK)
    with cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(11)
    x, group = np.linspace(0, 6, 6000), rng.integers(0, 5, 6000)
    y = rng.normal(decay(x, 5 + group / 10, 0.9, 1), 0.1)
    y[::500] = np.nan
    labels = np.array(list("abcde"))[group]
    return pd.DataFrame({"x": x, "y": y, "w": rng.uniform(0.5, 2, 6000), "g": labels})


@pytest.fixture
def folder(frame, tmp_path):
    frame[:2500].to_csv(tmp_path / "a.csv", index=False)
    frame[2500:][["g", "y", "w", "x"]].to_parquet(tmp_path / "b.parquet", index=False)
    return tmp_path


@pytest.mark.parametrize(
    ("model", "options"), [(CUBIC, {}), (DECAY, {"sigma": "w"}), (DECAY, {"robust": "huber"})]
)
def test_a_dask_frame_gives_the_answer_in_memory(client, frame, model, options):
    spread = dd.from_pandas(frame, npartitions=4)
    fit = symfit.fit(model, spread[spread.x > 2], **options)  # its first partition is empty
    expected = symfit.fit(model, frame[frame.x > 2], **options)
    assert_same_fit(fit, expected)
    assert fit.dropped == expected.dropped == 8
    assert fit.invert(1.5)[0].x == pytest.approx(expected.invert(1.5)[0].x, rel=1e-7)


@pytest.mark.parametrize("shared", [(), ("k",)])
def test_groups_that_are_spread_over_partitions(client, frame, shared):
    fits = symfit.fit_many(DECAY, dd.from_pandas(frame, npartitions=4), by="g", shared=shared)
    expected = symfit.fit_many(DECAY, frame, by="g", shared=shared)
    assert sorted(fits.groups) == list("abcde") and fits.total_dropped == 12
    for label, fit in zip(fits.groups, fits):
        assert_same_fit(fit, expected[expected.groups.index(label)])


def test_dates_have_one_origin_and_one_order(client):
    days = ["14/01/2024", "20/01/2024", "01/02/2024", "03/02/2024", "02/01/2024", "05/03/2024"]
    frame = pd.DataFrame({"x": days, "y": [1, 2, 4, 4.5, -1, 9]})
    fit = symfit.fit(LINE, dd.from_pandas(frame, npartitions=3))
    assert fit.origins == {"x": "2024-01-02"}
    assert fit.params["m"] == pytest.approx(np.polyfit([12, 18, 30, 32, 0, 63], frame.y, 1)[0])


DAYS = pd.date_range("2024-01-01", periods=40)
DAY_FORMS = {
    "timestamps": DAYS,
    "ISO": DAYS.strftime("%Y-%m-%d"),
    "day first": DAYS.strftime("%d/%m/%Y"),  # the first twelve could be either
    "objects": DAYS.date,
    "numbers as text": np.arange(40).astype(str),
}
LEADING = {
    "empty": lambda rows: rows[:0],
    "empty and untyped": lambda rows: pd.DataFrame(columns=rows.columns),
    "missing": lambda rows: rows[:3].assign(x=np.nan, g=None),
    "missing as text": lambda rows: rows[:1200].assign(x="NA"),
}


def partitioned(*partitions):
    return dd.from_map(partitions.__getitem__, range(len(partitions)), meta=partitions[-1][:0])


@pytest.mark.parametrize("form", DAY_FORMS)
@pytest.mark.parametrize("leading", LEADING)
def test_leading_partitions_without_values(client, form, leading):
    days = np.arange(40)
    rows = pd.DataFrame({"x": DAY_FORMS[form], "y": 2 * days + np.sin(days), "g": ["a", "b"] * 20})
    blank = LEADING[leading](pd.concat([rows] * 30))
    spread = partitioned(blank, blank, rows[:10], rows[:0], rows[10:])
    fit = symfit.fit(LINE, spread)
    assert list(fit.params.values()) == pytest.approx(np.polyfit(days, rows.y, 1))
    assert fit.dropped == 2 * len(blank)
    if form == "day first":
        assert fit.predict("02/01/2024") == fit.predict(1)


@pytest.mark.parametrize("form", DAY_FORMS)
def test_groups_after_partitions_without_values(client, form):
    days = np.arange(40)
    rows = pd.DataFrame({"x": DAY_FORMS[form], "y": 2 * days + np.sin(days), "g": ["a", "b"] * 20})
    blank = rows[:4].assign(x=rows.x[:4].mask(days[:4] >= 0))
    fits = symfit.fit_many(LINE, partitioned(rows[:0], blank, rows[:10], rows[10:]), by="g")
    second = fits[fits.groups.index("b")]
    assert list(second.params.values()) == pytest.approx(np.polyfit(days[1::2], rows.y[1::2], 1))


def test_frames_that_cannot_be_fitted(client):
    numbers = pd.DataFrame({"x": ["1", "2", "3"], "y": [1.0, 2, 4], "g": "a"})
    dates = numbers.assign(x="2024-01-01")
    with pytest.raises(symfit.SymfitError, match="Partition 1: Column 'x' holds dates, unlike"):
        symfit.fit(LINE, partitioned(numbers, dates))
    with pytest.raises(symfit.SymfitError, match="Partition 1: Column 'x' holds numbers, unlike"):
        symfit.fit(LINE, partitioned(dates, numbers))
    with pytest.raises(symfit.SymfitError, match="No row has a number"):
        symfit.fit(LINE, partitioned(numbers[:0], numbers[:0]))
    with pytest.raises(symfit.SymfitError, match="No row has a number"):
        symfit.fit_many(LINE, partitioned(dates.assign(y=np.nan)), by="g")
    with pytest.raises(symfit.SymfitError, match="Pass a Dask DataFrame"):
        symfit.fit(LINE, da.ones((4, 2)))


def rows_and_groups(frame):
    spread = dd.from_pandas(frame, npartitions=2)
    return symfit.fit(LINE, spread).rows, symfit.fit_many(LINE, spread, by="g")._groups


def refusals(rows, groups):
    messages = []
    for ask in (rows.whole, lambda: groups.map(len), lambda: groups.fetch(0)):
        with pytest.raises(symfit.SymfitError) as error:
            ask()
        messages.append(str(error.value))
    (message,) = set(messages)
    return message


def test_rows_out_of_reach_are_refused_by_cause(client, frame):
    with Client(client.scheduler.address):
        rows, groups = rows_and_groups(frame)
        assert rows.is_borrowed and groups.is_borrowed and rows.whole().size == 5988
        assert "a pickle does not carry them" in refusals(*returned((rows, groups)))
    assert "its client has closed" in refusals(rows, groups)
    assert returned(rows).reading.table.columns[1].name == "y"
    rows, groups = rows_and_groups(frame)
    client.cancel([future for held in (rows, groups) for future in held._pieces._tasks])
    assert "has dropped them" in refusals(rows, groups)


@pytest.mark.posix
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_worker_is_refused_and_the_parent_goes_on(client, frame):
    rows, groups = rows_and_groups(frame)
    assert "a forked process" in in_forks(lambda: refusals(rows, groups), count=1)[0]
    assert rows.whole().size == 5988


def test_a_bad_cell_on_a_worker_is_an_ordinary_error(client, frame):
    spoilt = dd.from_pandas(frame.assign(y=frame.y.mask(frame.index == 3001, np.inf)), 4)
    with pytest.raises(symfit.SymfitError, match=r"Partition 2: row 2, column 'y'.* infinite"):
        symfit.fit(LINE, spoilt)
    with pytest.raises(symfit.SymfitError, match="must be columns"):
        symfit.fit(LINE, spoilt, weights=np.ones(6000))


def test_an_error_from_a_worker_keeps_both_spellings(client):
    frame = pd.DataFrame({"x": ["01/02/2024", "03/04/2024"] * 2, "y": [1, 2, 3, 4]})
    with pytest.raises(symfit.SymfitError) as error:
        symfit.fit(LINE, dd.from_pandas(frame, npartitions=2))
    for_python, for_command = spellings(error.value)
    assert "Partition" in for_python and "dates='dmy'" in for_python
    assert "--dates dmy" in for_command


@pytest.mark.parametrize("options", [[], ["--by", "g", "--shared", "k"], ["--vs", LINE]])
def test_the_command_has_workers_read_the_files(client, command, folder, options):
    words = [DECAY, folder / "a.csv", folder / "b.parquet", "--json", "--predict", "2", *options]
    ran, local = command(*words, "--scheduler", client.scheduler.address), command(*words).record
    assert ran.status == 0 and ran.record["sse"] == pytest.approx(local["sse"], rel=1e-9)
    found, expected = (record.get("groups", [record])[0] for record in (ran.record, local))
    assert found["params"] == pytest.approx(expected["params"], rel=1e-7)
    assert found["dropped"] == expected["dropped"]


def test_the_command_as_a_process_writes_its_outputs(client, process, folder):
    outputs = ["--output", folder / "out.csv", "--emit", folder / "curve.py"]
    address = ["--scheduler", client.scheduler.address]
    ran = process("-m", "symfit", DECAY, folder / "a.csv", *outputs, *address)
    assert (ran.status, ran.err) == (0, "")
    assert len(pd.read_csv(folder / "out.csv")) == 2500


@pytest.mark.posix
def test_a_worker_that_is_killed_in_mid_fit_changes_nothing(client, frame):
    spread, killed = dd.from_pandas(frame, npartitions=4), []

    def kill_a_worker(step, params, loss):
        if not killed:
            holder = max(client.has_what().items(), key=lambda pair: len(pair[1]))[0]
            killed.append(client.run(os.getpid)[holder])
            os.kill(killed[0], signal.SIGKILL)

    start = {"a": 1, "k": 3, "c": 0}
    expected = symfit.fit(DECAY, spread, start=start)
    fit = symfit.fit(DECAY, spread, start=start, trace=kill_a_worker)
    assert killed and fit.steps > 1
    assert (fit.params, fit.stderr, fit.n) == (expected.params, expected.stderr, expected.n)


def test_a_scheduler_that_does_not_answer(command, monkeypatch):
    monkeypatch.setattr("symfit.data.rows.cluster._CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        ran = command(LINE, "examples/houses.csv", "--scheduler", address)
    assert (ran.status, ran.out) == (2, "")
    assert f"No Dask scheduler answers at {address}" in ran.err and "Traceback" not in ran.err


def test_a_narrow_line_behind_a_bump_is_found(client):
    rng = np.random.default_rng(2)
    x = rng.permutation(np.linspace(0, 10, 60_000))
    y = rng.normal(gaussian(x, 3, 7.313, 0.0006, 1) + gaussian(x, 0.07, 4, 0.5, 0), 0.1)
    fit = symfit.fit(GAUSSIAN, dd.from_pandas(pd.DataFrame({"x": x, "y": y}), npartitions=3))
    assert fit.params["m"] == pytest.approx(7.313, abs=1e-4)


def test_auto_chooses_as_it_does_in_memory(client):
    x = np.linspace(0, 10, 3000)
    y = np.random.default_rng(0).normal(
        gaussian(x, -2, 3, 0.2, 1) + gaussian(x, -1, 7, 0.3, 0), 0.1
    )
    frame, model = pd.DataFrame({"x": x, "y": y}), "peaks(gaussian, x, auto) + poly(x, 1)"
    found = symfit.fit(model, dd.from_pandas(frame, npartitions=3))
    assert len(found.peaks) == 2
    assert_same_fit(found, symfit.fit(model, frame))


def test_a_fit_of_a_dask_frame_is_saved_but_has_no_residuals(client, frame, tmp_path):
    data = dd.from_pandas(frame, npartitions=3)
    for fit in (
        symfit.fit(DECAY, data, sigma="w"),
        symfit.fit_many(DECAY, data, by="g", sigma="w"),
    ):
        fit.save(tmp_path / "fit.json")
        assert symfit.load(tmp_path / "fit.json").to_dict(predict=2) == fit.to_dict(predict=2)
        with pytest.raises(symfit.SymfitError, match="map_partitions"):
            _ = fit.residuals
