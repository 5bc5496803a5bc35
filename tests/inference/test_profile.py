"""Profile-likelihood intervals, against lmfit and against profiles drawn with SciPy."""

import itertools
import math

import lmfit
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import symfit

DECAY, SATURATION = "a*exp(-k*x)+c", "Vm*x/(K+x)"


def decay(x, a, k, c):
    return a * np.exp(-k * x) + c


def saturation(x, Vm, K):
    return Vm * x / (K + x)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    ("model", "function", "truth"), [(DECAY, decay, (5, 0.6, 1)), (SATURATION, saturation, (9, 2))]
)
def test_intervals_are_those_of_lmfit(model, function, truth, is_weighted):
    x, rng = np.linspace(0.2, 5, 14), np.random.default_rng(3)
    weights = rng.uniform(0.5, 2, 14) if is_weighted else np.ones(14)
    y = rng.normal(function(x, *truth), 0.25 / np.sqrt(weights))
    fit = symfit.fit(model, x=x, y=y, weights=weights if is_weighted else None)
    peer = lmfit.Model(function).fit(y, x=x, weights=np.sqrt(weights), **fit.params)
    expected = peer.conf_interval(sigmas=[0.95])
    for name, (low, high) in fit.profile().items():
        (_, peer_low), (_, best), (_, peer_high) = expected[name]
        assert_allclose([low - best, high - best], [peer_low - best, peer_high - best], rtol=1e-3)


@pytest.mark.parametrize("origin", [0, 2000, 1.7e9])
def test_a_linear_model_has_its_usual_intervals(origin):
    x = np.arange(20.0)
    fit = symfit.fit("a*x**2+m*x+b", x=x + origin, y=np.random.default_rng(0).normal(x**2, 5))
    usual = fit.confidence_intervals(0.9)
    for name, ends in fit.profile(0.9).items():
        assert_allclose(ends, usual[name], rtol=0, atol=1e-4 * fit.stderr[name])


def least_error_at(half, x, y, sigma=1.0):
    shape = x / (half + x) / sigma
    return np.sum((y / sigma - shape * (shape @ (y / sigma)) / (shape @ shape)) ** 2)


def test_true_sigmas_make_the_rise_a_chi_square():
    x = np.linspace(0.2, 5, 14)
    y = np.random.default_rng(3).normal(saturation(x, 9, 2), 0.25)
    fit = symfit.fit(SATURATION, x=x, y=y, sigma=np.full(14, 0.5))
    rises = [least_error_at(end, x, y, 0.5) - fit.sse for end in fit.profile()["K"]]
    assert_allclose(rises, stats.chi2.ppf(0.95, 1), rtol=1e-5)


def barely_bent():
    x = np.linspace(0.5, 4, 8)
    return x, saturation(x, 30, 25) + 0.15 * np.array([1, -1, -1, 1, 1, -1, 1, -1])


def test_an_end_is_open_where_a_line_fits_as_well():
    x, y = barely_bent()
    fit = symfit.fit(SATURATION, x=x, y=y)
    limit = fit.sse * (1 + stats.f.ppf(0.95, 1, 6) / 6)
    assert least_error_at(1e12, x, y) < limit
    low = optimize.brentq(lambda half: least_error_at(half, x, y) - limit, 0.1, fit.params["K"])
    found = fit.profile()
    assert found["K"] == (pytest.approx(low, rel=1e-5), math.inf)
    assert found["Vm"].high == math.inf and found["Vm"].low > 0
    assert fit.to_dict(profile=True)["profile"]["K"][1] is None
    assert "to inf" in fit.report(profile=True)


def test_a_bound_ends_the_interval_and_a_fixed_parameter_has_none():
    x, y = barely_bent()
    assert symfit.fit(SATURATION, x=x, y=y, bounds={"K": (0, 90)}).profile()["K"].high == 90
    held = symfit.fit(SATURATION, x=x, y=y, fix={"K": 25})
    assert np.isnan(held.profile()["K"]).all()
    assert_allclose(held.profile()["Vm"], held.confidence_intervals()["Vm"], rtol=1e-6)


@pytest.mark.parametrize("sigma", [None, 0.1])
@pytest.mark.parametrize("loss", ["huber", "cauchy"])
def test_robust_profiles_of_many_rows_approach_the_usual_intervals(loss, sigma):
    x = np.linspace(0, 5, 2000)
    y = np.random.default_rng(4).normal(decay(x, 5, 0.9, 1), 0.1)
    y[::40] += 3
    fit = symfit.fit(DECAY, x=x, y=y, robust=loss, sigma=sigma)
    for name, ends in fit.profile().items():
        assert_allclose(ends, fit.confidence_intervals()[name], atol=0.1 * fit.stderr[name])


def least_error_of_hill(dose, y, name, value):
    """From a grid of midpoints and slopes, out to where the curve is a power law, then polished."""

    def error(point):
        log_midpoint = np.log(value) if name == "ic50" else point[0]
        ratio = (dose / np.exp(log_midpoint)) ** (value if name == "h" else abs(point[1]))
        fall = ratio / (1 + ratio)
        if name in ("lo", "hi"):
            held, free = (fall, 1 - fall) if name == "lo" else (1 - fall, fall)
            rest = y - value * held
        else:
            free, rest = fall - fall.mean(), y - y.mean()
        free = free / abs(free).max()
        return rest @ rest - (free @ rest) ** 2 / (free @ free)

    grid = itertools.product([6, 7, 8, 9, 11, 15, 30], [0.3, 0.5, 0.8, 1.3, 2, 4])
    bounds = [(0, 60), (0.1, 10)]
    return optimize.minimize(error, min(grid, key=error), method="Nelder-Mead", bounds=bounds).fun


@pytest.mark.filterwarnings("ignore::symfit.FitWarning")
@pytest.mark.parametrize("seed", [*range(12), 14, 26])
def test_an_incomplete_dose_response_curve(seed):
    """A third of these fits run away, and their profiles must still find the near ends.

    The last two have a mirror image, with `lo` for `hi`, within one stride of `lo`.
    """
    dose = np.tile(np.append(0, 1e4 / 3.0 ** np.arange(10)), 3)
    y = np.random.default_rng(seed).normal(40 + 60 / (1 + (dose / 6000) ** 0.9), 5)
    fit = symfit.fit("lo+(hi-lo)/(1+(x/ic50)**h)", x=dose, y=y)
    limit = fit.sse * (1 + stats.f.ppf(0.95, 1, fit.dof) / fit.dof)
    far = {"lo": -1e5, "ic50": 1e12, "h": 10}
    for name, ends in fit.profile().items():
        for end in ends:
            if math.isinf(end):
                assert least_error_of_hill(dose, y, name, far[name]) < limit
            else:
                error = least_error_of_hill(dose, y, name, end)
                assert error == pytest.approx(limit, rel=2e-4), (name, end)
