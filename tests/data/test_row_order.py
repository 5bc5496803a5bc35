"""What only the order of the rows can say: subtotals, labels written once, and midnight."""

import datetime as dt
import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from table_helpers import labels, open_text, save, stream_every_file

import symfit
from symfit.data.layout.subtotals import Subtotals
from symfit.errors import SymfitError

pytestmark = pytest.mark.filterwarnings("ignore::symfit.FitWarning")
LINE = {"m": pytest.approx(2, rel=1e-9), "b": pytest.approx(1, abs=1e-6)}


@pytest.fixture(params=["whole", "streamed"])
def rows(request, monkeypatch):
    """In each group."""
    if request.param == "whole":
        return 5
    stream_every_file(monkeypatch)
    return 700


def pivot(rows, total="", groups="ABC", is_once=False):
    lines = ["g,x,y"]
    for group in groups:
        lines += [f"{'' if x and is_once else group},{x},{2 * x + 1}" for x in range(rows)]
        if total:
            lines.append(f"{total.format(group)},{sum(range(rows))},{rows**2}")
    return "\n".join(lines) + ("\nGrand Total,1,999\n" if total else "\n")


@pytest.mark.parametrize("is_once", [False, True])
@pytest.mark.parametrize("total", ["{} Total", "Total {}", "Subtotal", "Total", "{} Ergebnis"])
def test_subtotals_are_no_data(tmp_path, rows, total, is_once):
    path = save(tmp_path, pivot(rows, total, is_once=is_once))
    fit = symfit.fit("m*x+b", path, x="x", y="y")
    assert fit.params == LINE and fit.n == 3 * rows
    assert f"line {rows + 2} " in next(note for note in fit.notes if "of groups" in note)
    fits = symfit.fit_many("m*x+b", path, by="g")
    assert list(fits.groups) == list("ABC") and [one.n for one in fits] == [rows] * 3


def test_subtotals_of_numbered_groups_and_beyond_the_first_lines(tmp_path, rows):
    fits = symfit.fit_many("m*x+b", save(tmp_path, pivot(2 * rows, "{} Total", "125")), by="g")
    assert list(map(str, fits.groups)) == list("125")
    assert [one.params for one in fits] == [LINE] * 3


@pytest.mark.parametrize(
    "column",
    [
        "Male Female Total Male Female Total Male Female Total Male",
        "Male Male Male Total Total Total Female Female",
        "Protein Protein_Total Protein Protein_Total Protein Protein_Total Protein",
        "good good good good average poor partial partial total annular",
        "Alien Alien Total_Recall Brazil Brazil",
    ],
)
def test_a_category_called_total_stays(tmp_path, column):
    cells = [cell.replace("_", " ") for cell in column.split()]
    text = "g,x,y\n" + "".join(f"{cell},{x},{x * x}\n" for x, cell in enumerate(cells))
    assert labels(open_text(tmp_path, text), 0) == cells


@pytest.mark.parametrize("late", ["Total,1,3\n" * 40, "Total Recall,1,3\n", "anecdotal,1,3\n"])
def test_such_words_further_down_do_not_slow_the_reading(late):
    assert not Subtotals([]).may_be_in(f"A,1,3\n{late}B,1,3\n".encode())
    assert Subtotals([]).may_be_in(b"A,1,3\nA Total,1,3\nB,1,3\n")


@pytest.mark.parametrize("groups", ["ABC", "125"])
def test_a_label_holds_for_the_blanks_below_it(tmp_path, rows, groups):
    path = save(tmp_path, pivot(rows, groups=groups, is_once=True))
    for source in path, pd.read_csv(path):
        fits = symfit.fit_many("m*x+b", source, by="g")
        assert list(map(str, fits.groups)) == list(groups)
        assert [(one.n, one.params) for one in fits] == [(rows, LINE)] * 3
    with pytest.raises(SymfitError, match="ffill"):
        symfit.fit_many("m*x+b", dd.from_pandas(pd.read_csv(path), npartitions=2), by="g")


def test_such_labels_in_a_condition_and_as_a_variable(tmp_path, rows):
    path = save(tmp_path, pivot(rows, is_once=True))
    assert symfit.fit("m*x+b", path, x="x", y="y", where="g != 'B'").n == 2 * rows
    fits = symfit.fit_many("y = m*x+b*g", save(tmp_path, pivot(rows, "", "12", True)), by="g")
    assert fits.params["b"] == pytest.approx([1, 0.5])


def test_a_label_that_is_only_missing_drops_its_row():
    table = {"g": ["A", "A", None, "A", "B", None, "B", "B"], "x": range(8), "y": range(1, 17, 2)}
    assert [one.n for one in symfit.fit_many("m*x+b", table, by="g")] == [3, 3]


def night(hours, spelling="%H:%M:%S"):
    """From 21:00, with a line in the hours since then."""
    times = [dt.datetime(2024, 1, 1, 21) + dt.timedelta(hours=float(hour)) for hour in hours]
    return pd.DataFrame({"x": [t.strftime(spelling) for t in times], "y": 2 * np.array(hours) + 1})


@pytest.mark.parametrize("spelling", ["%H:%M:%S", "%I:%M %p"])
@pytest.mark.parametrize("hours", [np.arange(0, 9, 0.5), [0, 2, 5, 7], [0, 6, 12, 18]])
def test_a_clock_goes_on_past_midnight(tmp_path, spelling, hours):
    frame = night(hours, spelling)
    frame.to_csv(tmp_path / "t.csv", index=False)
    for source in frame, tmp_path / "t.csv", dd.from_pandas(frame, npartitions=2):
        fit = symfit.fit("m*x+b", source, time_unit="h")
        assert fit.params == LINE and any("passes midnight" in note for note in fit.notes)
    fit.save(tmp_path / "fit.json")
    (tmp_path / "bare.json").write_text(json.dumps(fit.to_dict()))
    for each in fit, symfit.load(tmp_path / "fit.json"), symfit.load(tmp_path / "bare.json"):
        assert each.predict(["20:30:00", "01:00:00"]) == pytest.approx([0, 9])


def test_groups_pass_midnight_each_by_itself():
    runs = pd.concat([night([0, 1, 2, 4]).assign(g="A"), night([2.5, 4, 5, 6]).assign(g="B")])
    fits = symfit.fit_many("m*x+b", runs, by="g", time_unit="h")
    assert [one.params for one in fits] == [LINE] * 2
    days = night(np.arange(30)).assign(g=(np.arange(30) + 21) // 24)
    slopes = symfit.fit_many("m*x+b", days, by="g", time_unit="h").params["m"]
    assert slopes == pytest.approx([2] * 3)
    with pytest.raises(SymfitError, match="more than a day"):
        symfit.fit("m*x+b", days, x="x", y="y")


@pytest.mark.parametrize(
    "hours", [[0, 23, 0, 23], [23, 12, 6, 0], [9, 13, 17, 9, 13, 17], [14, 23, 1, 20, 7, 3, 18, 11]]
)
def test_times_in_another_order_are_of_one_day(hours):
    table = {"x": [f"{hour}:00:00" for hour in hours], "y": 2.0 * np.array(hours)}
    assert symfit.fit("m*x+b", table, time_unit="h").params["m"] == pytest.approx(2)
