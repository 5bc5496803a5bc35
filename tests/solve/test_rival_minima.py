"""Wrong minima that leave no pattern: under a limit, on few rows, and on an outlier at the end."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import curve_fit

import symfit

pytestmark = pytest.mark.filterwarnings("ignore::symfit.FitWarning")
X, DECAYS, WAVE = np.linspace(0.05, 5, 25), "a*exp(-k*x) + b*exp(-j*x)", "a*sin(w*x + p) + c"


def decays(x, a, k, b, j):
    return a * np.exp(-k * x) + b * np.exp(-j * x)


def wave(x, a, w, p, c):
    return a * np.sin(w * x + p) + c


def batch(function, *ranges, x=X, count=700):
    rng = np.random.default_rng(0)
    truth = np.column_stack([rng.uniform(*each, count) for each in ranges])
    return truth, rng.normal(function(x, *truth.T[..., None]), 0.05)


def least_error(function, y, starts, x=X):
    ends = (curve_fit(function, x, y, start, maxfev=9999)[0] for start in starts)
    return min(((function(x, *end) - y) ** 2).sum() for end in ends)


def test_decays_trade_places_to_escape_a_bound():
    truth, curves = batch(decays, (2, 4), (0.1, 0.3), (4.2, 4.7), (2, 4))
    fits = symfit.fit_many(DECAYS, x=X, y=curves, bounds={"b": (None, 4.4)})
    least = [least_error(decays, y, [start]) for y, start in zip(curves, truth)]
    assert_allclose(fits.sse, least, rtol=1e-5)


def test_a_wave_turns_over_to_escape_a_bound():
    truth, curves = batch(wave, (3, 4.4), (2, 4), (-1, 1), (0, 1))
    fits = symfit.fit_many(WAVE, x=X, y=curves, bounds={"a": (None, 4.3)})
    least = [least_error(wave, y, [start]) for y, start in zip(curves, truth)]
    assert_allclose(fits.sse, least, rtol=1e-5)


@pytest.mark.parametrize("option", [{"fix": {"a": 3}}, {"shared": "a"}])
def test_a_held_amplitude_goes_to_the_decay_that_it_suits(option):
    truth, curves = batch(decays, (3, 3), (0.1, 0.3), (2, 5), (2, 4))
    fits = symfit.fit_many(DECAYS, x=X, y=curves, **option)

    def held(x, k, b, j):
        return decays(x, fits.params["a"][0], k, b, j)

    least = [least_error(held, y, [own[1:], own[:0:-1]]) for y, own in zip(curves, truth)]
    assert_allclose(fits.sse, least, rtol=1e-3)  # a near tie can tip with the last shared step


def test_a_start_on_few_rows_is_not_trusted_where_it_leaves_much():
    x = np.sort(np.random.default_rng(0).uniform(0, 5, 20))
    truth, curves = batch(wave, (1, 5), (1, 6), (-3, 3), (0, 1), x=x, count=200)
    start = {"a": 3, "w": 3.5, "p": 0, "c": 0.5}
    least = [least_error(wave, y, [own], x) for y, own in zip(curves, truth)]
    assert_allclose(symfit.fit_many(WAVE, x=x, y=curves, start=start).sse, least, rtol=1e-5)
    assert_allclose([symfit.fit(WAVE, x=x, y=y, start=start).sse for y in curves], least, rtol=1e-5)


def test_a_start_leads_to_no_alias():
    x, start = np.linspace(0.05, 5, 14), {"a": 3, "w": 3, "p": 0, "c": 0.5}
    truth, curves = batch(wave, (1, 5), (2, 4), (-1, 1), (0, 1), x=x, count=20_000)
    fits = symfit.fit_many(WAVE, x=x, y=curves, start=start)
    assert_allclose(fits.params["w"], truth[:, 1], atol=0.1)
    assert symfit.fit(WAVE, x=x, y=curves[0], start=start | {"w": 19}).params["w"] > 16


@pytest.mark.parametrize("seed", range(6))
def test_a_bound_on_a_shared_slope_does_not_turn_the_curves_over(seed):
    rng, formula = np.random.default_rng(seed), "lo + (hi - lo)/(1 + (e/x)**h)"
    low = rng.uniform(0, 1, (3, 1))
    curves = rng.normal(low + (4.5 - low) / (1 + (1.5 / X) ** 2.7), 0.05)
    fits = symfit.fit_many(formula, x=X, y=curves, shared="hi,e,h", bounds={"h": (None, 2.6)})
    assert_allclose([fits.params["hi"][0], fits.params["h"][0]], [4.5, 2.6], atol=0.1)


@pytest.mark.parametrize("start", [None, {"a": 3, "k": 1, "c": 0.1}])
@pytest.mark.parametrize("loss", ["huber", "cauchy"])
def test_no_robust_fit_hangs_on_an_outlier_in_its_first_row(loss, start):
    truth, curves = batch(lambda x, a, k: a * np.exp(-k * x), (2, 5), (0.3, 1.5), count=300)
    curves[::5, 0] += 3
    options = {"x": X, "robust": loss, "start": start}
    fits = symfit.fit_many("a*exp(-k*x) + c", y=curves, **options)
    alone = [symfit.fit("a*exp(-k*x) + c", y=y, **options).params["a"] for y in curves[::5]]
    assert_allclose(fits.params["a"], truth[:, 0], atol=1.2)  # Huber's pull has no end
    assert_allclose(fits.params["a"][::5], alone, rtol=1e-4)
