"""A linear model on rows that many curves have in common: one sweep serves them all."""

import numpy as np
import pytest
from exact_helpers import exact_fit, powers
from fit_helpers import CUBIC, LINE
from numpy.testing import assert_allclose, assert_array_equal

import symfit

pytestmark = pytest.mark.filterwarnings("ignore::symfit.FitWarning")
COUNT, ROWS = 40, 30
X = np.linspace(0.5, 5, ROWS)
FIGURES = [
    "params",
    "stderr",
    "states",
    "sse",
    "sst",
    "mean",
    "variance",
    "dof",
    "weight",
    "extent",
]


def curves(rows=ROWS, count=COUNT):
    rng, u = np.random.default_rng(0), np.linspace(-1, 1, rows)
    clean = np.polyval(rng.normal(size=(4, count, 1)), u)
    return 20 + clean + rng.normal(size=(count, rows)) * np.geomspace(1e-9, 1, count)[:, None]


def assert_as_alone(model, x, y, **options):
    fits = symfit.fit_many(model, x=x, y=y, **options)
    for fit, own_x, own_y in zip(fits, np.broadcast_to(x, y.shape), y):
        alone = symfit.fit(model, x=own_x, y=own_y, **options)
        assert (fit.status, fit.warnings) == (alone.status, alone.warnings)
        for name in FIGURES:
            found, wanted = getattr(fit.outcome, name), getattr(alone.outcome, name)
            assert_allclose(found, wanted, rtol=1e-13, err_msg=name)
        at = own_x[[0, 3]]
        assert_allclose(*(f.predict_intervals(at).confidence for f in (fit, alone)), rtol=1e-13)


@pytest.mark.parametrize("rows", [7, 300])
@pytest.mark.parametrize("origin", [0.0, 1990.0, 1.7e9])
def test_every_digit_is_right(origin, rows):
    x, y = origin + np.linspace(0, 30, rows), curves(rows)
    fits = symfit.fit_many(CUBIC, x=x, y=y)
    for i in range(0, COUNT, 13):
        exact = exact_fit(powers(x, 3)[::-1], y[i])
        assert_allclose(fits.outcome.params[i], exact.params, rtol=1e-15)
        assert_allclose(fits.outcome.stderr[i], exact.stderr, rtol=1e-14)
        assert fits.sse[i] == pytest.approx(exact.sse, rel=1e-15, abs=0)


@pytest.mark.parametrize(
    ("model", "x", "options"),
    [
        (CUBIC, X + 2000, {}),
        (CUBIC, X, {"weights": X}),
        (CUBIC, X, {"sigma": X / 7}),
        (CUBIC, X, {"fix": {"b": 19, "m2": 0.1}}),
        (CUBIC, X, {"bounds": {"m1": (0, None), "b": (None, 21)}}),
        (CUBIC, X.round(-1) + (X > 2) + (X > 4), {}),  # too few distinct values
        ("log(y) = m*x+b", X, {}),
    ],
)
def test_options_act_as_on_a_lone_fit(model, x, options):
    assert_as_alone(model, x, curves(), **options)


def test_odd_curves_get_their_own_solve():
    x, y = np.tile(np.arange(ROWS) - 14.5, (COUNT, 1)), curves()
    y[1], y[2], y[3], y[4] = 0.0, 7.0, x[0] ** 3 - 2, abs(x[0])
    y[5], y[6] = y[5] * 1e140, y[6] * 1e-120
    y[0, 4], y[7, 3], x[8, -1] = np.nan, 9.9e37, 15.0
    assert_as_alone(CUBIC, x, y)


def test_a_curve_that_cannot_be_fitted_fails_by_itself():
    y = curves()
    y[[0, 9], 2] = np.inf
    failed = symfit.fit_many(LINE, x=X, y=y).status == "failed"
    assert np.flatnonzero(failed).tolist() == [0, 9]


def test_the_bits_do_not_depend_on_the_threads():
    y = curves(count=4000)
    y[::7] = 1.0
    one, two = (symfit.fit_many(CUBIC, x=X, y=y, threads=n).outcome.values for n in (1, 2))
    assert_array_equal(one, two)
