"""Files too large for memory, played by small ones under a lowered threshold."""

import os
import signal
import tempfile

import numpy as np
import pandas as pd
import pytest
from fit_helpers import CUBIC, DECAY, GAUSSIAN, LINE, assert_same_fit, decay, gaussian
from numpy.testing import assert_allclose

import symfit
from symfit.data.formats import paths, stacked
from symfit.data.formats.parquet import table as parquet
from symfit.data.formats.text import content
from symfit.data.formats.text import table as text
from symfit.data.rows.stores import StreamedRows

ROWS = 30_000
SEPTIC = "+".join(f"c{power}*x**{power}" for power in range(8))


@pytest.fixture(autouse=True)
def everything_is_large(monkeypatch):
    for module in (text, parquet, stacked):
        monkeypatch.setattr(module, "LARGE_BYTES", 0)
    monkeypatch.setattr(paths, "HELD_BYTES", 0)
    monkeypatch.setattr(parquet, "CHUNK_ROWS", 1000)
    monkeypatch.setattr(content, "BLOCK_BYTES", 40_000)
    monkeypatch.setattr(content, "SMALL_BYTES", 30_000)


def table(curve=lambda x: decay(x, 5, 0.9, 1)):
    x, rng = np.linspace(0, 10, ROWS), np.random.default_rng(10)
    return pd.DataFrame({"x": x, "y": rng.normal(curve(x), 0.1), "w": rng.uniform(0.5, 2, ROWS)})


def saved(frame, path):
    if path.suffix == ".csv":
        frame.to_csv(path, index=False)
    else:
        frame.to_parquet(path, index=False, row_group_size=1000)
    return path


def streamed(model, path, **options):
    fit = symfit.fit(model, path, **options)
    assert isinstance(fit.rows, StreamedRows)
    return fit


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(
    ("model", "options"),
    [
        (CUBIC, {}),
        (SEPTIC, {}),
        (CUBIC, {"robust": "huber"}),
        (DECAY, {}),
        (DECAY, {"sigma": "w", "start": {"a": 1, "k": 2, "c": 0}}),
        (DECAY, {"weights": "w", "bounds": {"k": (0, 0.8)}}),
        (DECAY, {"robust": "cauchy"}),
    ],
)
def test_sorted_and_shuffled_files_give_the_answer_in_memory(tmp_path, suffix, model, options):
    frame = table()
    frame.loc[::997, "y"] = frame.loc[ROWS - 2500 : ROWS - 2, "x"] = np.nan
    expected = symfit.fit(model, frame, **options)
    for name, rows in (("sorted", frame), ("shuffled", frame.sample(frac=1, random_state=0))):
        fit = streamed(model, saved(rows, tmp_path / f"{name}.{suffix}"), **options)
        assert_same_fit(fit, expected)
        assert fit.dropped == frame.isna().any(axis=1).sum()
        assert fit.r2 == pytest.approx(expected.r2, rel=1e-9)
        assert_allclose(*(f.predict_intervals(3).confidence for f in (fit, expected)), rtol=1e-7)


def test_a_sorted_file_that_begins_with_one_x_and_one_level(tmp_path):
    frame = table()
    frame["x"] = 1.7e9 + 3600 * np.floor(frame.x)
    frame.loc[:2999, "y"] = 0.0
    assert_same_fit(streamed(CUBIC, saved(frame, tmp_path / "t.parquet")), symfit.fit(CUBIC, frame))


@pytest.mark.parametrize("width", [0.02, 0.002])
def test_a_narrow_peak_is_found(tmp_path, width):
    frame = table(lambda x: gaussian(x, 3, 7.3, width, 1))
    expected = symfit.fit(GAUSSIAN, frame, start={"a": 3, "m": 7.3, "s": width, "c": 1})
    for rows in (frame, frame.sample(frac=1, random_state=0)):
        assert_same_fit(streamed(GAUSSIAN, saved(rows, tmp_path / "t.parquet")), expected)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_dates_count_from_the_earliest_wherever_it_is(tmp_path, suffix):
    frame = table()[::-1]
    seconds = np.round(frame.x * 86_400)
    dated = frame.assign(x=pd.Timestamp("2024-03-01") + pd.to_timedelta(seconds, "s"))
    fit = streamed(DECAY, saved(dated, tmp_path / f"t.{suffix}"))
    assert fit.origins == {"x": "2024-03-01"}
    assert_same_fit(fit, symfit.fit(DECAY, x=seconds / 86_400, y=frame.y))
    assert fit.predict("2024-03-03") == fit.predict(2)
    assert fit.predict_intervals([9.9, 10.1]).extrapolated.tolist() == [False, True]


def test_text_is_parsed_once(tmp_path, monkeypatch):
    passes, parts = [], text.TextTable._parts
    monkeypatch.setattr(text.TextTable, "_parts", lambda *given: passes.append(1) or parts(*given))
    fit = streamed(DECAY, saved(table(), tmp_path / "t.csv"), robust="huber")
    assert "Inverse" in fit.report(predict=[1], invert=[3], profile=True)
    assert len(passes) == 1


def test_several_files_stream_as_one(tmp_path):
    frame = table()
    saved(frame[:9000], tmp_path / "a.csv")
    saved(frame[9000:][["y", "w", "x"]], tmp_path / "b.parquet")
    assert_same_fit(streamed(DECAY, tmp_path / "*"), symfit.fit(DECAY, frame))


@pytest.mark.parametrize(("cell", "complaint"), [("inf", "infinite"), ("oops", "not a number")])
def test_a_bad_cell_near_the_end_has_its_line(tmp_path, command, cell, complaint):
    frame = table().astype({"y": object})
    frame.loc[25_000, "y"] = cell
    ran = command(LINE, saved(frame, tmp_path / "t.csv"), "--output", tmp_path / "out.csv")
    assert ran.status == 2 and "line 25002, column 'y'" in ran.err and complaint in ran.err
    assert os.listdir(tmp_path) == ["t.csv"]


def test_a_temporary_folder_that_is_missing_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with pytest.raises(symfit.SymfitError, match="TMPDIR"):
        symfit.fit(LINE, saved(table(), tmp_path / "t.csv"))


@pytest.mark.posix
@pytest.mark.parametrize("is_interrupted", [False, True])
def test_no_temporary_file_outlives_the_command(tmp_path, process, is_interrupted):
    (scratch := tmp_path / "scratch").mkdir()
    script = f"""
import signal
from symfit.__main__ import main
from symfit.cli import terminal
from symfit.data.formats import paths, text
paths.HELD_BYTES = text.LARGE_BYTES = 0
signal.signal(signal.SIGINT, signal.default_int_handler)
terminal.trace = lambda *_: {is_interrupted} and signal.raise_signal({int(signal.SIGINT)})
main()
"""
    settings = {"input": table().to_csv(index=False), "env": os.environ | {"TMPDIR": str(scratch)}}
    ran = process("-c", script, DECAY, "-", "--trace", **settings)
    assert ran.status == (130 if is_interrupted else 0) and "Traceback" not in ran.err
    assert os.listdir(scratch) == []


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_a_narrow_line_behind_a_bump_is_found(tmp_path, is_shuffled):
    frame = table(lambda x: gaussian(x, 3, 7.313, 0.0006, 1) + gaussian(x, 0.07, 4, 0.5, 0))
    rows = frame.sample(frac=1, random_state=0) if is_shuffled else frame
    fit = streamed(GAUSSIAN, saved(rows, tmp_path / "t.parquet"))
    assert fit.params["m"] == pytest.approx(7.313, abs=1e-4)


def test_auto_chooses_as_it_does_in_memory(tmp_path):
    frame = table(lambda x: gaussian(x, 2, 3, 0.2, 1) + gaussian(x, 1, 7, 0.3, 0))
    model = "peaks(gaussian, x, auto) + poly(x, 1)"
    saved(frame, path := tmp_path / "peaks.csv")
    streamed = symfit.fit(model, path, weights="w")
    assert isinstance(streamed.rows, StreamedRows) and len(streamed.peaks) == 2
    assert_same_fit(streamed, symfit.fit(model, frame, weights="w"))


def test_a_streamed_fit_is_saved_and_has_its_residuals(tmp_path):
    frame = table().assign(g=np.arange(ROWS) % 2)
    frame.loc[7, "y"] = np.nan
    path = saved(frame, tmp_path / "rows.csv")
    fit = streamed(DECAY, path, sigma="w")
    assert_allclose(fit.residuals, frame.y - decay(frame.x, **fit.params), atol=1e-13)
    fits = symfit.fit_many(DECAY, path, by="g", sigma="w")
    odd = frame[1::2]
    assert_allclose(fits[1].residuals, odd.y - decay(odd.x, **fits[1].params), atol=1e-13)
    for each in (fit, fits):
        each.save(tmp_path / "fit.json")
        assert symfit.load(tmp_path / "fit.json").to_dict(predict=2) == each.to_dict(predict=2)
