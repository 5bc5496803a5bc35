"""Small float arrays skip the table. They must give all that a table of the same numbers does."""

import pickle

import numpy as np
import pytest
from fit_helpers import LINE
from numpy.testing import assert_allclose, assert_array_equal

import symfit
from symfit.api.plain_arrays import PlainRows

X = np.linspace(1, 9, 25)
Y, SIZES = 2 * X + 1 + np.sin(7 * X), 1 + X / 10
CALLS = {
    "arrays": {"x": X, "y": Y},
    "sigma": {"x": X, "y": Y, "sigma": SIZES},
    "weights": {"x": X, "y": Y, "weights": SIZES},
    "mapping": {"data": {"y": Y, "other": SIZES, "x": X}},
    "headers": {"data": {"time": X, "height": Y}, "sigma": SIZES},
    "constant": {"x": X, "y": Y, "sigma": 0.5},
    "header": {"data": {"x": X, "error": SIZES, "y": Y}, "sigma": "error"},
    "formula": {"x": X, "y": Y, "weights": "1/y^2"},
    "errors in x": {"x": X, "y": Y, "sigma": 0.5, "sigma_x": SIZES},
    "one error in x": {"x": X, "y": Y, "sigma": SIZES, "sigma_x": 0.25},
}


def converted(given, change):
    if isinstance(given, dict):
        return {name: converted(each, change) for name, each in given.items()}
    return change(given) if isinstance(given, np.ndarray) else given


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_arrays_give_what_lists_do_whatever_becomes_of_them(call):
    own = converted(call, np.copy)
    quick, usual = symfit.fit(LINE, **own), symfit.fit(LINE, **converted(call, list))
    converted(own, lambda values: values.fill(0))
    assert isinstance(quick.rows, PlainRows) and not isinstance(usual.rows, PlainRows)
    assert pickle.loads(pickle.dumps(quick)).to_dict() == quick.to_dict() == usual.to_dict()
    assert_array_equal(quick.residuals, usual.residuals)


@pytest.mark.parametrize("gap", [0.0, np.nan])
@pytest.mark.parametrize("model", ["u = m*x + b; v = m*x**2", "u - 1j*v = b + m*x - 1j*m*x**2"])
def test_stacked_arrays_give_what_lists_do(model, gap):
    table = {"v": 2 * X**2 + np.cos(5 * X) + np.where(X == 1, gap, 0), "x": X, "u": Y}
    quick, usual = symfit.fit(model, table), symfit.fit(model, converted(table, list))
    assert isinstance(quick.rows, PlainRows) == (gap == 0)
    assert quick.to_dict() == usual.to_dict()
    assert quick.params["m"] == pytest.approx(2, abs=0.01)


def test_a_gap_is_dropped_and_an_infinity_is_found():
    gap = symfit.fit(LINE, x=X, y=np.where(X == 1, np.nan, Y))
    assert (gap.n, gap.dropped) == (24, 1)
    assert_allclose(list(gap.params.values()), np.polyfit(X[1:], Y[1:], 1), rtol=1e-12)
    with pytest.raises(symfit.SymfitError, match="row 25, column 'y'.* is infinite"):
        symfit.fit(LINE, x=X, y=np.where(X == 9, np.inf, Y))


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"weights": "1/(x - 1)"}, "row 1.* not a positive number"),
        ({"sigma": "x - 2"}, "row 1.* not a positive number"),
        ({"sigma": -1.0}, "must be positive"),
        ({"sigma": 1.0, "sigma_x": 8 - X}, "row 23.* cannot be the error of a variable"),
    ],
)
def test_a_bad_weight_is_found(options, complaint):
    with pytest.raises(symfit.SymfitError, match=complaint):
        symfit.fit(LINE, x=X, y=Y, **options)
