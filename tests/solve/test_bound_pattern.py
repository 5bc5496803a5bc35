"""A bound that bends the right curve leaves a pattern, which calls for no search."""

import numpy as np
from fit_helpers import GAUSSIAN
from numpy.testing import assert_allclose
from scipy.optimize import curve_fit

import symfit
from symfit.solve import single

X = np.linspace(0, 10, 1500)
NOISE = np.random.default_rng(0).normal(0, 0.02, len(X))


def gaussian(x, a, m, s, c):
    return a * np.exp(-((x - m) ** 2) / (2 * s**2)) + c


def test_a_slightly_lowered_peak_is_not_searched_for(monkeypatch):
    monkeypatch.delattr(single._Fitter, "searched")
    y, start = gaussian(X, 3, 5, 1, 1) + NOISE, {"a": 2.5, "m": 4.5, "s": 1.1, "c": 0.9}
    fit = symfit.fit(GAUSSIAN, x=X, y=y, start=start, bounds={"a": (None, 2.8)})
    held, _ = curve_fit(lambda x, *rest: gaussian(x, 2.8, *rest), X, y, [5, 1, 1])
    assert fit.at_bounds == {"a": "upper"}
    assert_allclose([fit.params[name] for name in "msc"], held, rtol=1e-6)


def test_a_change_of_sign_that_escapes_the_bound_is_still_found():
    y, start = gaussian(X, 3, 5, 1, 1) + NOISE, {"a": 2.5, "m": 4.5, "s": 0.8, "c": 0.9}
    fit = symfit.fit(GAUSSIAN, x=X, y=y, start=start, bounds={"s": (None, 0.95)})
    assert_allclose(fit.params["s"], -1, rtol=0.01)


def test_a_larger_peak_elsewhere_is_still_found():
    y = gaussian(X, 1, 2, 0.3, 1) + gaussian(X, 3, 7, 0.8, 0) + NOISE
    start = {"a": 0.4, "m": 2, "s": 0.3, "c": 1}
    fit = symfit.fit(GAUSSIAN, x=X, y=y, start=start, bounds={"c": (None, 1.1)})
    assert_allclose(fit.params["m"], 7, rtol=0.01)
