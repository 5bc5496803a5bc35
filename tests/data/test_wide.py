"""Several columns as the response: stacked as replicates, or fitted each by itself."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import symfit
from symfit import SymfitError
from symfit.data.selection.binder import bind
from symfit.data.selection.claims import Claims
from symfit.data.table import Column

pytestmark = pytest.mark.filterwarnings("ignore::symfit.FitWarning")

LINE, TIME = "m*x+b", np.arange(1.0, 9.0)
NOISE = np.random.default_rng(0).normal(0, 0.1, (4, 8))
CURVES = np.arange(1, 5)[:, None] * TIME + 1 + NOISE
WIDE = pd.DataFrame({"time": TIME} | dict(zip(["Rep1", "Rep2", "Rep3", "Other"], CURVES)))


def line_through(curves, **how):
    curves = np.atleast_2d(curves)
    x, y = np.tile(TIME, len(curves)), curves.ravel()
    return np.polyfit(x[~np.isnan(y)], y[~np.isnan(y)], 1, **how)


def values(fit):
    return np.array(list(fit.params.values())).T


def written(tmp_path, header, curves=CURVES):
    rows = (
        ",".join("" if v != v else repr(v) for v in row) for row in np.c_[TIME, curves.T].tolist()
    )
    (path := tmp_path / "wide.csv").write_text("\n".join([header, *rows, ""]))
    return path


def stacked(headers, y, **claims):
    columns = tuple(Column(header, "number") for header in headers)
    binding = bind(LINE, columns, Claims((("x", 1), ("y", y)), **claims))
    return [headers[c] for c in (binding.stack.piles[0] if binding.stack else [binding.response])]


@pytest.mark.parametrize(
    "y",
    ["Rep1,Rep2,Rep3", "Rep1:Rep3", "Rep3:Rep1", "Rep*", "rep?", "2:4", "2, Rep2:Rep3", "Rep[1-3]"]
    + [["Rep1", "Rep2", "Rep3"], ("Rep1:Rep2", 4), range(2, 5), WIDE.columns[1:4]],
    ids=str,
)
def test_each_way_to_name_replicates(y):
    result = symfit.fit(LINE, WIDE, x="time", y=y)
    assert result.n == 24
    assert_allclose(values(result), line_through(CURVES[:3]))


@pytest.mark.parametrize(
    ("headers", "y", "expected"),
    [
        (["t", "A", "B", "A,B"], "A,B", ["A,B"]),
        (["t", "A", "B", "A:B"], "A:B", ["A:B"]),
        (["t", "A1", "A*"], "A*", ["A*"]),
        (["t", "3", "B"], "3", ["3"]),
        (["t", "1:10", "1:20", "1:40", "end"], "1:10:1:40", ["1:10", "1:20", "1:40"]),
        (["t", "a,1", "a,2", "z"], ("a,1", "a,2"), ["a,1", "a,2"]),
        (["t", "A1 [OD]", "A2 [OD]", "A2 O"], "*[OD]", ["A1 [OD]", "A2 [OD]"]),
        (["t", "A", "B"], "*", ["A", "B"]),
        (["t", "A", "column 3", "B"], "A", ["A"]),
        (["t", "A", "column 3", "B", "column 5"], "A,B", ["A", "column 3", "B", "column 5"]),
        (["t", "A", "column 3", "B", "column 5"], "2,4", ["A", "B"]),
    ],
)
def test_a_whole_header_comes_first_then_a_position_and_only_then_a_list(headers, y, expected):
    assert stacked(headers, y) == expected


def test_a_header_called_column_names_the_groups():
    table = {"x": [1, 2, 1, 2], "y": [1, 2, 2, 4], "column": list("aabb")}
    assert symfit.fit_many("m*x", table, by="column").groups == ["a", "b"]


def test_the_command_stacks_a_repeated_option(command, tmp_path):
    path = written(tmp_path, "time,A,B,C,D")
    ran = command(LINE, path, "--x", "time", "--y", "A", "--y", "C:D", "--json")
    assert_allclose(list(ran.record["params"].values()), line_through(CURVES[[0, 2, 3]]))
    assert "Stacked 3 columns" in ran.record["notes"][0]


@pytest.mark.parametrize("header", ["time,A,A,B,B", "time,A,,B,"])
def test_repeated_or_merged_headers_name_one_group_and_blanks_are_missing(tmp_path, header):
    curves = CURVES.copy()
    curves[0, 2] = curves[3, 5:] = np.nan
    fits = symfit.fit_many(LINE, written(tmp_path, header, curves), y="A:B", by="column")
    assert (fits.groups, list(fits.n), list(fits.dropped)) == (["A", "B"], [15, 13], [1, 3])
    assert_allclose(values(fits), [line_through(curves[:2]), line_through(curves[2:])])


def test_the_formula_may_name_a_repeated_header(tmp_path):
    result = symfit.fit("A = m*time+b", written(tmp_path, "time,A,A,B,B"))
    assert_allclose(values(result), line_through(CURVES[:2]))


@pytest.mark.parametrize("y", ["A", "A*", "2:4"])
def test_curves_that_each_have_their_own_x_are_no_replicates(tmp_path, y):
    with pytest.raises(SymfitError, match="More than one column is called 'time'"):
        symfit.fit(LINE, written(tmp_path, "time,A,time,A,B"), x=1, y=y)


def test_by_column_alone_fits_every_other_column():
    fits = symfit.fit_many("m*time+b", WIDE, by="column")
    assert fits.groups == ["Rep1", "Rep2", "Rep3", "Other"]
    assert_allclose(values(fits), [line_through(curve) for curve in CURVES])


def test_with_no_other_column_x_is_the_row_number_in_the_file():
    result = symfit.fit(LINE, WIDE[["Rep1", "Rep2"]], y="*", where="x > 2")
    assert_allclose(values(result), line_through(np.where(TIME > 2, CURVES[:2], np.nan)))


def test_one_sigma_for_all_columns_or_one_for_each():
    table = WIDE.assign(s1=0.1 * TIME, s2=1 / TIME)
    for sigma, errors in [
        ("s1", [table.s1, table.s1]),
        (table.s1.to_numpy(), [table.s1, table.s1]),
        ("s1,s2", [table.s1, table.s2]),
        (["s2", "s1"], [table.s2, table.s1]),
    ]:
        result = symfit.fit(LINE, table, x="time", y="Rep1,Rep2", sigma=sigma)
        assert_allclose(values(result), line_through(CURVES[:2], w=1 / np.concatenate(errors)))


def test_the_rows_are_written_as_they_were_stacked(tmp_path):
    result = symfit.fit(LINE, written(tmp_path, "time,A,B,C,D"), x="time", y="A:B")
    pickle.loads(pickle.dumps(result)).write(tmp_path / "out.csv")
    rows = pd.read_csv(tmp_path / "out.csv")
    assert list(rows.columns[:6]) == ["time", "C", "D", "column", "y", "fitted"]
    assert list(rows.column[:3]) == ["A", "B", "A"]
    assert_allclose(rows.y, CURVES[:2].T.ravel())
    assert_allclose(rows.fitted, np.polyval(line_through(CURVES[:2]), rows.time))


@pytest.mark.parametrize("cell", ["OVER", "inf"])
@pytest.mark.parametrize("where", [None, "time > 1"])
def test_a_message_finds_the_real_cell(tmp_path, cell, where):
    (path := tmp_path / "t.csv").write_text(f"time,A,B\n1,1,2\n2,2,4\n3,3,{cell}\n4,4,8\n5,5,9\n")
    with pytest.raises(SymfitError, match=rf"line 4, column 'B' \('{cell}'\)"):
        symfit.fit_many(LINE, path, y="A,B", by="column", where=where)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": "Rep1,Rep9"}, "no column 'Rep9'"),
        ({"y": "Well*"}, r"no column 'Well\*'"),
        ({"y": "Rep1,time"}, "two jobs"),
        ({"y": "Rep1", "sigma": "Rep2,Rep3"}, "one for each"),
        ({"y": []}, "not both"),
    ],
)
def test_what_cannot_be_stacked_is_refused(options, message):
    with pytest.raises(SymfitError, match=message):
        symfit.fit(LINE, WIDE, x="time", **options)


def test_several_columns_name_the_groups(command, tmp_path):
    table = pd.concat([WIDE.assign(plate="p", day=1), (WIDE * 2).assign(plate="p", day=2)])
    table.to_csv(path := tmp_path / "t.csv", index=False)
    fits = symfit.fit_many(LINE, path, x="time", y="Rep1,Rep2", by=["day", "column"])
    assert (fits.by, fits.groups[:3]) == (
        ("day", "column"),
        [(1, "Rep1"), (1, "Rep2"), (2, "Rep1")],
    )
    assert_allclose(values(fits)[3], line_through(CURVES[1]) * [1, 2])

    words = LINE, path, "--x", "time", "--y", "Rep1", "--by", "plate,day"
    record = command(*words, "--json").record
    assert (record["by"], record["groups"][1]["group"]) == (["plate", "day"], ["p", "2"])
    report = command(*words, "--output", tmp_path / "out.csv", "--plot", "-", "--predict", "3").out
    assert [line.split()[:2] for line in report.splitlines()].count(["plate", "day"]) == 2
    rows = pd.read_csv(tmp_path / "out.csv")
    assert rows[["plate", "day", "n"]].to_numpy().tolist() == [["p", 1, 8], ["p", 2, 8]]


@pytest.mark.parametrize(
    ("lower", "groups"),
    [("r1,r2,r1,r2", ["A", "B"]), ("hot,cold,hot,cold", ["A hot", "A cold", "B hot", "B cold"])],
)
def test_names_that_repeat_below_two_groups_do_not_join_them(tmp_path, lower, groups):
    path = written(tmp_path, f",A,,B,\nx,{lower}")
    fits = symfit.fit_many(LINE, path, y="2:5", by="column")
    assert list(fits.groups) == groups
    assert_allclose(values(fits), [line_through(each) for each in np.split(CURVES, len(groups))])


def test_curves_side_by_side_below_their_names(tmp_path):
    path = written(tmp_path, "S1,,S2,\nx,Abs,x,Abs", np.array([CURVES[0], TIME, CURVES[1]]))
    with pytest.raises(SymfitError, match="as if each curve had its own"):
        symfit.fit_many(LINE, path, x=1, y="Abs", by="column")
    assert_allclose(values(symfit.fit(LINE, path, x="S1 x", y="S1 Abs")), line_through(CURVES[0]))
