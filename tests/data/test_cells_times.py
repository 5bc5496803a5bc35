"""Durations, times of day, units of time and nanoseconds, on every path."""

import datetime as dt
import json

import dask.dataframe as dd
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from table_helpers import save, stream_every_file

import symfit
from symfit.cli.main import run
from symfit.errors import SymfitError

LINE = {"m": pytest.approx(2, rel=1e-9), "b": pytest.approx(1, abs=1e-6)}
MINUTES = np.arange(10, 100, 10)
Y = 2.0 * MINUTES + 1


def clock(minutes):
    return f"{minutes // 60}:{minutes % 60:02}:00"


def file_of(folder, times, y, name="t.csv"):
    rows = "".join(f'"{time}",{value}\n' for time, value in zip(times, y))
    return save(folder, "t,y\n" + rows, name)


def record(capsys, *words):
    assert run(["m*x+b", *map(str, words), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(
    "spell",
    [
        clock,
        lambda minutes: str(pd.Timedelta(minutes=minutes)),
        lambda minutes: f"0.{minutes // 60:02}:{minutes % 60:02}:00",
        lambda minutes: f"{minutes}:00.0",
    ],
)
def test_a_duration_counts_from_zero(tmp_path, spell):
    fit = symfit.fit("m*x+b", file_of(tmp_path, map(spell, MINUTES.tolist()), Y), time_unit="min")
    assert fit.params == LINE
    assert fit.origins == {} and fit.time_units == {"x": "min"}
    assert "x is elapsed time in minutes, from zero." in fit.notes


@pytest.mark.parametrize(
    ("unit", "minutes"), [(None, 1440), ("d", 1440), ("h", 60), ("min", 1), ("s", 1 / 60)]
)
def test_the_unit_applies_to_dates_and_durations(tmp_path, unit, minutes):
    dates = np.datetime64("2024-05-01T09:00") + MINUTES
    for times, intercept in (map(clock, MINUTES), 1), (dates, 21):
        fit = symfit.fit("m*x+b", file_of(tmp_path, times, Y), time_unit=unit)
        assert fit.params == pytest.approx({"m": 2 * minutes, "b": intercept})
    assert fit.predict("2024-05-01 09:00") == pytest.approx(1)


def test_times_of_day_count_from_the_earliest(tmp_path):
    for times in map(clock, MINUTES + 540), (f"12:{minutes // 2:02} AM" for minutes in MINUTES):
        fit = symfit.fit("m*x+b", file_of(tmp_path, times, Y), time_unit="min")
        assert fit.params["b"] == pytest.approx(21)
        assert "1970" not in str(fit)


def test_any_row_shows_a_duration_even_if_it_is_not_fitted(tmp_path, monkeypatch):
    stream_every_file(monkeypatch)
    minutes = np.arange(120, 1500)  # passes 24 hours only after the sampled lines
    path = file_of(tmp_path, map(clock, minutes), 2 * minutes + 1)
    assert symfit.fit("m*x+b", path, time_unit="min").params == LINE
    early = symfit.fit("m*x+b", path, time_unit="min", where="t < 600")
    assert early.params == LINE and early.n == 480
    late = symfit.fit("m*x+b", file_of(tmp_path, map(clock, MINUTES), Y), where="t >= '1:10:00'")
    assert late.params["b"] == pytest.approx(1) and late.n == 3


def test_one_file_or_partition_shows_it_for_all(tmp_path):
    times = list(map(clock, MINUTES))
    paths = [file_of(tmp_path, times[6:], Y[6:], "a.csv"), file_of(tmp_path, times[:6], Y[:6])]
    assert symfit.fit("m*x+b", paths, time_unit="min").params == LINE
    frame = dd.from_pandas(pd.DataFrame({"t": times[::-1], "y": Y[::-1]}), npartitions=3)
    assert symfit.fit("m*x+b", frame, time_unit="min").params == LINE


@pytest.mark.parametrize("start", [0, 22 * 60 + 50])
def test_two_fields_need_the_option(tmp_path, start):
    counts = MINUTES + start
    path = file_of(tmp_path, (f"{n // 60}:{n % 60:02}" for n in counts), 2 * counts + 1)
    for where in None, "y > 0":
        with pytest.raises(SymfitError, match="times='hm' or times='ms'"):
            symfit.fit("m*x+b", path, where=where)
    assert symfit.fit("m*x+b", path, times="hm", time_unit="min").params == LINE
    fit = symfit.fit("m*x+b", path, times="ms", time_unit="s")
    assert fit.params == LINE and fit.predict("1:30") == pytest.approx(181)


def test_typed_durations(tmp_path):
    times, y = (MINUTES + 300).astype("m8[m]").astype("m8[s]"), Y + 600
    pq.write_table(pa.table({"t": times, "y": y}), tmp_path / "t.parquet")
    for source in (
        {"t": times, "y": y},
        {"t": times.tolist(), "y": y},
        pd.DataFrame({"y": y}, index=pd.Index(times.astype("m8[ns]"), name="t")),
        pl.DataFrame({"t": times.astype("m8[ms]"), "y": y}),
        tmp_path / "t.parquet",
    ):
        fit = symfit.fit("m*x+b", source, time_unit="min")
        assert fit.params == LINE
    for hour in dt.timedelta(hours=1), np.timedelta64(1, "h"), "1:00:00", "1 h", 60:
        assert fit.predict(hour) == pytest.approx(121)
    with pytest.raises(SymfitError, match="is a date"):
        fit.predict(np.datetime64("2024-01-01"))
    many = symfit.fit_many("m*x+b", x=times, y=[y, y], time_unit="min")
    assert many[1].params == LINE


@pytest.mark.parametrize("style", ["h:mm", "[h]:mm"])
@pytest.mark.parametrize("hours", [[6, 18, 24, 30, 2000], [24, 48, 60, 72]])
def test_excel_hours_past_a_day(tmp_path, style, hours):
    book = openpyxl.Workbook()
    book.active.append(["t", "y"])
    for row, hour in enumerate(hours, 2):
        book.active.append([hour / 24, 2 * hour + 1])
        book.active.cell(row, 1).number_format = style
    book.save(tmp_path / "t.xlsx")
    assert symfit.fit("m*x+b", tmp_path / "t.xlsx", time_unit="h").params == LINE


def test_excel_dates_from_1900_stay_dates(tmp_path):
    book = openpyxl.Workbook()
    for row in [["t", "y"], *([dt.date(1900 + i, 1, 1), i * i] for i in range(4))]:
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert symfit.fit("m*x+b", tmp_path / "t.xlsx").origins == {"x": "1900-01-01"}


def test_nanoseconds_are_kept(tmp_path, monkeypatch):
    steps = np.arange(0, 9000, 3)
    times, y = np.datetime64("2024-05-01T09:00:00.700000001") + steps, 2.0 * steps + 1
    frame = pd.DataFrame({"t": times, "y": y})
    frame.to_parquet(tmp_path / "t.parquet")
    halves = [file_of(tmp_path, times[s], y[s], f"{s.stop}.csv") for s in np.s_[2000:, :2000]]
    stream_every_file(monkeypatch)
    sources = frame, pl.from_pandas(frame), tmp_path / "t.parquet", halves
    for source in *sources, dd.from_pandas(frame, npartitions=3):
        fit = symfit.fit("m*x+b", source, time_unit="s", where=f"t <= '{times[-2]}'")
        assert fit.params == pytest.approx({"m": 2e9, "b": 1}, rel=1e-9) and fit.n == len(y) - 1
        assert fit.origins == {"x": "2024-05-01T09:00:00.700000001"}
        assert fit.predict(times[1]) == pytest.approx(7) == fit.predict(str(times[1]))
    elapsed = symfit.fit("m*x+b", x=steps.astype("m8[ns]"), y=y, time_unit="s")
    assert elapsed.params == pytest.approx({"m": 2e9, "b": 1})


def test_no_output_shows_a_duration_as_a_date(tmp_path, capsys):
    path, points = (
        file_of(tmp_path, map(clock, MINUTES), Y),
        file_of(tmp_path, ["2:00:00"], [0], "p"),
    )
    words = [path, "--time-unit", "min", "--predict", "0:30:00", "--predict", points]
    words += ["--invert", "81"]
    found = record(capsys, *words, "--emit", tmp_path / "m.py", "--plot", tmp_path / "p.svg")
    assert [each["at"]["x"] for each in found["predictions"]] == [30, 120]
    assert found["inversions"][0]["solutions"][0]["x"] == pytest.approx(40)
    assert found["time_units"] == {"x": "min"} and "origins" not in found
    assert 'ORIGINS = {}\nTIME_UNITS = {\n    "x": "min",' in (tmp_path / "m.py").read_text()
    assert "t (min)" in (tmp_path / "p.svg").read_text()
    run(["m*x+b", *map(str, words), "--plot", "-"])
    assert "1970" not in capsys.readouterr().out


def test_written_durations_read_back(tmp_path):
    minutes = np.array([-90, 300, 1500, 3000])
    frame = pd.DataFrame({"g": 1, "t": minutes.astype("m8[m]"), "y": 2 * minutes + 1})
    alone = symfit.fit("m*x+b", frame[["t", "y"]])
    for fit in alone, symfit.fit_many("m*x+b", frame, by="g", time_unit="h")[0]:
        for path in tmp_path / "out.csv", tmp_path / "out.parquet":
            fit.write(path)
            assert symfit.fit("m*x+b", path, x="t", y="y", time_unit="min").params == LINE


def test_dates_and_times_do_not_mix(tmp_path):
    path = file_of(tmp_path, ["2024-01-01", "2024-01-02", "12:00:00"], Y)
    with pytest.raises(SymfitError, match="line 4.*has no date"):
        symfit.fit("m*x+b", path)


def test_a_duration_as_the_response():
    laps = pd.DataFrame({"x": MINUTES, "y": [clock(2 * n + 1) for n in MINUTES]})
    for source in laps, dd.from_pandas(laps, npartitions=3):
        fit = symfit.fit("m*x+b", source, x="x", y="y", time_unit="min")
        assert fit.params == LINE and "The response is elapsed time in minutes." in fit.notes
    many = symfit.fit_many("m*x+b", x=MINUTES, y=np.array([Y, Y]).astype("m8[s]"), time_unit="s")
    assert many[1].params == LINE
