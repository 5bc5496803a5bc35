"""Arguments that are easily misread, and processes that end badly."""

import os
import signal

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from fit_helpers import LINE
from numpy.testing import assert_allclose

import symfit

X = np.tile(np.linspace(1, 5, 6), 3)
DOSE = np.repeat([1.0, 2.0, 5.0], 6)
Y = np.random.default_rng(0).normal(3 * DOSE * X + 1, 0.1)
TABLE = {"dose": DOSE, "x": X, "y": Y}


@pytest.mark.parametrize("two", [2, np.int64(2), 2.0])
def test_a_number_beside_arrays_is_a_constant(two):
    design = np.c_[X, np.ones(18)]
    expected = 2 * np.sqrt(np.diag(np.linalg.inv(design.T @ design)))
    assert_allclose(list(symfit.fit(LINE, x=X, y=Y, sigma=two).stderr.values()), expected)
    assert_allclose(symfit.fit_many(LINE, x=X, y=[Y], sigma=two).stderr["m"], expected[0])


@pytest.mark.parametrize("keyword", ["sigma", "weights"])
def test_an_integer_beside_a_table_is_refused_with_both_spellings(keyword):
    for one in (1, np.int64(1)):
        with pytest.raises(symfit.SymfitError, match=f'{keyword}=1.0 .* {keyword}="1"'):
            symfit.fit(LINE, TABLE, **{keyword: one})
    for spelling, values in ((1.0, np.ones(18)), ("1", DOSE)):
        expected = symfit.fit(LINE, x=X, y=Y, **{keyword: values})
        assert symfit.fit(LINE, TABLE, **{keyword: spelling}).params == expected.params


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("m*dose*x+b", {}),
        ("y = m*Dose*x+b", {"by": 1}),
        ("m*d*x+b", {"columns": {"d": "dose"}}),
        (symfit.Model("m*dose*x+b", ["x", "dose"]), {}),
    ],
)
def test_the_column_of_groups_is_a_variable_of_a_formula_that_uses_it(formula, options):
    fits = symfit.fit_many(formula, TABLE, **{"by": "dose"} | options)
    assert list(fits.params) == ["m", "b"]
    slopes = [np.polyfit(X[:6] * dose, Y[dose == DOSE], 1)[0] for dose in (1, 2, 5)]
    assert_allclose(fits.params["m"], slopes)


def test_groups_of_text_are_no_variable():
    table = TABLE | {"dose": np.repeat(["low", "mid", "top"], 6)}
    with pytest.raises(symfit.SymfitError, match="holds text"):
        symfit.fit_many("m*dose*x+b", table, by="dose")
    assert "dose" in symfit.fit_many("dose*x+b", table, by="dose", start={"dose": 1}).params


def test_groups_by_position_in_a_frame_with_numbers_for_labels():
    array = da.from_array(np.c_[DOSE, X, Y], chunks=(7, 3))
    with pytest.raises(symfit.SymfitError, match="from_dask_array"):
        symfit.fit(LINE, array)
    expected = symfit.fit_many(LINE, TABLE, by="dose").params["m"]
    for frame in (pd.DataFrame(array.compute()), dd.from_dask_array(array)):
        assert_allclose(np.sort(symfit.fit_many(LINE, frame, by=1).params["m"]), expected)


@pytest.mark.parametrize(
    ("given", "remedy"),
    [({"data": TABLE, "by": DOSE}, "by its header"), ({"x": X, "y": [Y], "by": 1}, "of a table")],
)
def test_by_must_name_a_column(given, remedy):
    with pytest.raises(symfit.SymfitError, match=f"names a column {remedy}"):
        symfit.fit_many(LINE, **given)


def test_parameters_named_like_functions_and_a_tiny_value_in_latex():
    fit = symfit.fit("max*x+min", x=X, y=Y * 1e-120)
    assert_allclose(list(fit.params.values()), np.polyfit(X, Y, 1) * 1e-120)
    assert r"\times 10^{-120}" in fit.latex()


@pytest.mark.parametrize("name", ["m.jl", "m.R", "m.rs", "m.m"])
def test_a_module_is_not_written_as_another_language(command, tmp_path, name):
    for data in ([], ["examples/houses.csv"]):
        ran = command(LINE, *data, "--emit", tmp_path / name)
        assert ran.status == 2 and "--emit writes Python" in ran.err
    with pytest.raises(symfit.SymfitError, match=r"emit\(\) writes Python"):
        symfit.fit(LINE, x=X, y=Y).emit(tmp_path / name)
    assert not list(tmp_path.iterdir())


TERMINATED = """
import os, signal, sys
from symfit.files import output_path
with output_path(sys.argv[1], []) as draft:
    draft.write_text("half")
    os.kill(os.getpid(), signal.SIGTERM)
"""


@pytest.mark.posix
def test_termination_leaves_no_draft(process, tmp_path):
    assert process("-c", TERMINATED, tmp_path / "out.csv").status == -signal.SIGTERM
    assert not list(tmp_path.iterdir())


@pytest.mark.posix
def test_closed_streams(process, tmp_path):
    words = ("-m", "symfit", LINE, "examples/houses.csv", "--output", tmp_path / "out.csv")
    ran = process(*words, preexec_fn=lambda: os.close(1))
    assert (ran.status, ran.err) == (2, "error: Standard output is closed. Send it to a file.\n")
    assert (tmp_path / "out.csv").exists()
    ran = process(*words, preexec_fn=lambda: os.close(2))
    assert ran.status == 0 and "converged" in ran.out
