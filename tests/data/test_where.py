"""Conditions on rows, held to pandas."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import symfit
from symfit import SymfitError

pytestmark = pytest.mark.filterwarnings("ignore::symfit.FitWarning")

LINE, ROW = "m*x+b", np.arange(24)
T = pd.DataFrame(
    {
        "2theta": ROW + 1.0,
        "counts": 2.0 * ROW + np.random.default_rng(0).normal(size=24),
        "compound": np.array(["a", "blank", "it's", "b and c"])[ROW % 4],
        "Temp (°C)": np.where(ROW == 7, np.nan, 20.0 + ROW % 5),
        "flag": np.where(ROW % 6, None, "bad"),
        "run": ROW % 3,
        "day": pd.date_range("2024-01-20", periods=24),
        "elapsed": [f"{row // 2}:{30 * (row % 2):02}:00" for row in ROW],
    }
)
X, TEMP, AXES = T["2theta"], T["Temp (°C)"], {"x": "2theta", "y": "counts"}


@pytest.fixture(params=["frame", "csv", "parquet"])
def source(request, tmp_path):
    if request.param == "frame":
        return T
    getattr(T, f"to_{request.param}")(path := tmp_path / f"t.{request.param}", index=False)
    return path


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("5 < x <= 20", X.between(6, 20)),
        ("20 >= x > 5 >= run", X.between(6, 20)),
        ("x/10 <= 0.7", X <= 7),
        ("(x - 12)^2 > 9 and y > 3", ((X - 12) ** 2 > 9) & (T.counts > 3)),
        ("x < 4 or x > 9 and run == 1", (X < 4) | ((X > 9) & (T.run == 1))),
        ("(x < 4 | x > 9) & ~(run = 1)", ((X < 4) | (X > 9)) & (T.run != 1)),
        ("NOT abs(log(x) - 2) < 0.5", ~(abs(np.log(X) - 2) < 0.5)),
        ("where(run > 0, x, 0) > 4", (T.run > 0) & (X > 4)),
        ("compound != 'blank'", T.compound != "blank"),
        ("""compound in ("it's", 'b and c',)""", ROW % 4 > 1),
        ("compound not in ['a'] and run in (0, 2)", (T.compound != "a") & (T.run != 1)),
        ("run == '1'", T.run == 1),
        ("run", T.run > 0),
        ("flag != 'bad'", ROW % 6 > 0),
        ("flag == ''", ROW % 6 > 0),
        ("temp > 21", TEMP > 21),
        ("`Temp (°C)` != 22 and `2theta` > 1", (TEMP != 22) & (X > 1)),
        ("'2024-01-25' <= day < '5 Feb 2024'", (ROW >= 5) & (ROW < 16)),
        ("elapsed > '1:30:00'", ROW > 3),
        (["x > 3 or x < 2", "run < 2"], ((X > 3) | (X < 2)) & (T.run < 2)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_condition_keeps_the_rows_that_pandas_does(source, where, kept):
    result = symfit.fit(LINE, source, **AXES, where=where)
    assert (result.n, result.left_out, result.dropped) == (kept.sum(), (~kept).sum(), 0)
    assert_allclose(list(result.params.values()), np.polyfit(X[kept], T.counts[kept], 1))


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("x > 100", "No row meets .* all 24 are left out"),
        ("compound == 'A'", "No row meets"),
        ("compound != blank", "No column matches blank. If it is a text, put it in 'quotes'"),
        ("m > 0", "No column matches m"),
        ("compound > 'a'", "== or != only"),
        ("compound > 1", r"row 1, column 'compound' \('a'\) is not a number"),
        ("compound == 'a", "not closed"),
        ("day > 2024-01-25", "in quotes"),
        ("day > 'soon'", "'soon' is not a date"),
        ("x + 1", "Expected a comparison"),
        ("x >", "but it ends"),
        ("", "but it ends"),
        ("(x > 1", "closing parenthesis"),
        ("x > 1)", "found \\)"),
        ("1 < 2", "names no column"),
        ("x + 'a' > 1", "stands alone"),
        ("x.sum() > 1", "cannot hold"),
        ("open(x) > 1", "Unknown function"),
        ("not " * 500 + "x > 1", "nested"),
        (X > 1, "condition in text"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_refusal_names_the_cause(where, message):
    with pytest.raises(SymfitError, match=message):
        symfit.fit(LINE, T, **AXES, where=where)


SPOILT = "s;x;y\na;1,5;4\nblank;none;-\na;2,5;6\na;3,5;OVER\na;4,5;\nblank;0;inf\na;5,5;12\n"


@pytest.mark.parametrize(
    "where", ["s != 'blank' and y != 'OVER'", "x > 1 and x != 3.5 and s == 'a'"]
)
def test_rows_that_are_left_out_may_hold_anything(command, tmp_path, where):
    (path := tmp_path / "t.csv").write_text(SPOILT)
    words = LINE, path, "--where", where
    record = command(*words, "--json", "--output", tmp_path / "out.csv").record
    assert record["params"] == pytest.approx({"m": 2, "b": 1})
    assert (record["n"], record["left_out"], record["dropped"]) == (3, 3, 1)
    assert_allclose(pd.read_csv(tmp_path / "out.csv").fitted, [4, 6, 10, 12])
    assert "Left out 3 rows" in (report := command(*words).out) and "Dropped 1 row" in report


@pytest.mark.parametrize(("where", "line"), [("s == 'a'", 5), ("x > 4", 3), ("not x < 4", 3)])
def test_text_that_matters_is_still_an_error(tmp_path, where, line):
    (path := tmp_path / "t.csv").write_text(SPOILT)
    with pytest.raises(SymfitError, match=f"line {line}, column"):
        symfit.fit(LINE, path, where=where)


def test_a_group_that_is_left_out_is_no_curve():
    fits = symfit.fit_many(LINE, T, **AXES, by="compound", where="compound != 'blank'")
    assert (fits.groups, fits.left_out) == (["a", "it's", "b and c"], 6)
    assert fits.to_dict()["left_out"] == 6 and "Left out 6 rows" in str(fits)
    with pytest.raises(SymfitError, match="No row meets"):
        symfit.fit_many(LINE, T, **AXES, by="compound", where="x < 0")


def test_rival_formulas_share_the_condition_and_the_gaps():
    table = T.rename(columns={"2theta": "x", "Temp (°C)": "temp"})
    formulas = ["counts = m*x+b", "counts = m*x+k*temp", "counts = c"]
    results = symfit.compare(formulas, table, where="x != 3 and temp != 20").results
    assert {(r.n, r.left_out, r.dropped) for r in results} == {(17, 6, 1)}


def test_arrays_take_a_condition_too():
    x, y = X.to_numpy(), np.array([T.counts, 2 * T.counts])
    assert symfit.fit(LINE, x=x, y=y[0], where="x > 4").n == 20
    assert [r.n for r in symfit.compare([LINE, "m*x"], x=x, y=y[0], where="x > 4").results] == [
        20,
        20,
    ]
    for where, kept in [("x > 4", np.array([x > 4] * 2)), ("x > 4 and y < 30", (x > 4) & (y < 30))]:
        fits = symfit.fit_many(LINE, x=x, y=y, where=where)
        assert (list(fits.n), fits.left_out) == (list(kept.sum(axis=1)), (~kept).sum())
        assert fits.total_dropped == 0
        assert_allclose(fits.params["m"], [np.polyfit(x[k], c[k], 1)[0] for c, k in zip(y, kept)])


@pytest.mark.parametrize("where", ["s != 'blank'", "y != 'OVER'"])
def test_text_far_down_a_file_may_be_left_out_too(tmp_path, where):
    rows = [f"a,{x},{2 * x + 1}" for x in range(3000)]
    rows[2500] = "blank,0,OVER"
    (path := tmp_path / "t.csv").write_text("\n".join(["s,x,y", *rows]))
    symfit.fit(LINE, path, where=where).write(tmp_path / "out.parquet")
    written = pd.read_parquet(tmp_path / "out.parquet")
    assert len(written) == 2999
    assert_allclose(written.y.astype(float), written.fitted)


def test_a_duration_is_compared_in_the_unit_of_the_fit():
    result = symfit.fit(LINE, T, x="elapsed", y="counts", where="90 < x <= 300", time_unit="min")
    assert result.n == 7
