"""Errors, intervals and inverse predictions, against statsmodels, SciPy and simulation."""

import math

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, stats

import symfit
from symfit.distributions import two_sided_quantile

LINE, QUADRATIC, DECAY = "m*x+b", "a*x**2+m*x+b", "a*exp(-k*x)+c"
NINE_DIGITS = {"rtol": 1e-9, "atol": 0}


def noisy_quadratic(weighting=None):
    rng = np.random.default_rng(1)
    x, sigma = np.sort(rng.uniform(0, 10, 40)), rng.uniform(0.5, 2, 40)
    y = 0.3 * x**2 - 2 * x + 5 + sigma * rng.normal(size=40)
    options = {"sigma": {"sigma": sigma}, "weights": {"weights": sigma**-2}}.get(weighting, {})
    return x, y, sigma**-2 if weighting else np.ones(40), options


@pytest.mark.parametrize("level", [0.95, 0.6827])
@pytest.mark.parametrize("weighting", [None, "weights", "sigma"])
def test_errors_and_both_intervals_are_those_of_statsmodels(weighting, level):
    x, y, weights, options = noisy_quadratic(weighting)
    fit = symfit.fit(QUADRATIC, x=x, y=y, **options)
    unscaled = {"cov_type": "fixed scale", "use_t": False} if weighting == "sigma" else {}
    peer = sm.WLS(y, np.vander(x, 3), weights).fit(**unscaled)
    assert_allclose(list(fit.params.values()), peer.params, **NINE_DIGITS)
    assert_allclose(list(fit.stderr.values()), peer.bse, **NINE_DIGITS)
    assert_allclose(fit.covariance, peer.cov_params(), **NINE_DIGITS)
    assert_allclose([fit.sse, fit.r2], [peer.ssr, peer.rsquared], **NINE_DIGITS)
    intervals = list(fit.confidence_intervals(level).values())
    assert_allclose(intervals, peer.conf_int(1 - level), **NINE_DIGITS)

    at = np.array([-3.0, 4.0, 15.0])
    found = fit.predict_intervals(at, level=level, weights=1.0 if weighting else None)
    expected = peer.get_prediction(np.vander(at, 3), weights=1.0)
    if weighting == "sigma":
        expected.var_resid = 1.0
    assert_allclose(np.transpose(found.confidence), expected.conf_int(False, 1 - level), 1e-9)
    assert_allclose(np.transpose(found.prediction), expected.conf_int(True, 1 - level), 1e-9)
    assert found.extrapolated.tolist() == [True, False, True]


@pytest.mark.parametrize("origin", [1.7e9, 1.7e12])
def test_timestamps_as_x_cost_no_digits(origin):
    x, y, *_ = noisy_quadratic()
    seconds, at = np.round(x * 360), np.array([0.0, 1800.0, 5000.0])
    fit = symfit.fit(QUADRATIC, x=origin + seconds, y=y)
    peer = sm.OLS(y, np.vander(seconds / 3600, 3)).fit()
    expected, found = (
        peer.get_prediction(np.vander(at / 3600, 3)),
        fit.predict_intervals(origin + at),
    )
    assert_allclose(fit.stderr["a"], peer.bse[0] / 3600**2, **NINE_DIGITS)
    assert_allclose(np.transpose(found.confidence), expected.conf_int(), **NINE_DIGITS)
    assert_allclose(np.transpose(found.prediction), expected.conf_int(obs=True), **NINE_DIGITS)
    pasted = eval(fit.formula.partition("=")[2], {"x": origin + at})
    assert_allclose(pasted, expected.predicted_mean, **NINE_DIGITS)


def test_a_fixed_parameter_adds_nothing_to_the_band():
    x, y, *_ = noisy_quadratic()
    fit = symfit.fit(QUADRATIC, x=x, y=y, fix={"b": 5})
    peer = sm.OLS(y - 5, np.vander(x, 3)[:, :2]).fit()
    band = peer.get_prediction([[16.0, 4.0]]).conf_int()[0] + 5
    assert_allclose(fit.predict_intervals(4).confidence, band, **NINE_DIGITS)
    assert fit.dof == 38 and math.isnan(fit.stderr["b"])


@pytest.mark.parametrize("level", [0.01, 0.5, 0.6827, 0.95, 0.99, 0.999, 0.99999])
def test_quantiles_are_those_of_scipy(level):
    for dof in [*range(1, 40), 100, 501, 998, 999, 1000, 1001, 10**4, 10**9, math.inf]:
        expected = stats.t.isf((1 - level) / 2, dof)
        assert two_sided_quantile(level, dof) == pytest.approx(expected, rel=1e-9), dof
    assert math.isnan(two_sided_quantile(level, 0))


@pytest.mark.parametrize("level", [0, 1, 95, "high", math.nan])
def test_a_level_is_a_share(level):
    fit = symfit.fit(LINE, x=[1, 2, 3], y=[1, 2, 4])
    with pytest.raises(symfit.SymfitError, match="level="):
        fit.confidence_intervals(level)


@pytest.mark.parametrize("case", ["line", "decay", "sigma"])
def test_intervals_cover_95_times_in_100(case):
    rng, x, runs = np.random.default_rng(2), np.linspace(0, 5, 15), 1500
    model, truth = (
        (DECAY, {"a": 5, "k": 0.9, "c": 1}) if case == "decay" else (LINE, {"m": 2, "b": 1})
    )
    curve = eval(model, {"x": x, "exp": np.exp} | truth)
    noise = 0.05 + 0.1 * x if case == "sigma" else np.full(15, 0.1)
    options, hits = {"sigma": noise} if case == "sigma" else {}, []
    for _ in range(runs):
        fit = symfit.fit(model, x=x, y=rng.normal(curve, noise), start=truth, **options)
        bands = fit.predict_intervals(x[4])
        intervals = [*fit.confidence_intervals().values(), bands.confidence, bands.prediction]
        targets = [*truth.values(), curve[4], rng.normal(curve[4], noise[4])]
        hits.append([low <= target <= high for (low, high), target in zip(intervals, targets)])
    rates = np.mean(hits, axis=0)
    assert ((rates >= 0.93) & (rates <= 0.97)).all(), rates


@pytest.mark.parametrize("origin", [0, 1.7e9])
def test_inversion_gives_each_root_and_where_the_bands_cross(origin):
    x, y, *_ = noisy_quadratic()
    x, y = np.round(x * 64) / 64, y + 3 * (x - 5) ** 2
    fit, peer = symfit.fit(QUADRATIC, x=x + origin, y=y), sm.OLS(y, np.vander(x, 3)).fit()
    roots = np.sort(np.roots(peer.params - [0, 0, 20]))
    found = fit.invert(20)
    assert_allclose([each.x - origin for each in found], roots, atol=1e-6)

    def miss(at, is_new, side):
        return peer.get_prediction([[at**2, at, 1]]).conf_int(obs=is_new)[0, side] - 20

    for each, root in zip(found, roots):
        for ends, is_new in ((each.confidence, False), (each.prediction, True)):
            crossings = [optimize.brentq(miss, root - 1, root + 1, (is_new, s)) for s in (0, 1)]
            assert_allclose(np.subtract(ends, origin), sorted(crossings), atol=1e-6)
    assert fit.invert(-50) == fit.invert(1e4) == []


def test_a_slope_lost_in_noise_leaves_the_inversion_open():
    fit = symfit.fit(LINE, x=[1, 2, 3, 4, 5], y=[1, 3, 0.5, 3.2, 1.6])
    (found,) = fit.invert(fit.predict(3))
    assert found.x == pytest.approx(3) and found.confidence == (-math.inf, math.inf)
    (solution,) = fit.to_dict(invert=[fit.predict(3)])["inversions"][0]["solutions"]
    assert solution["confidence"] == [None, None]


@pytest.mark.parametrize("value", [0.3, 5, 9.7])
def test_a_curve_does_not_reach_what_it_jumps_over(value):
    x = np.arange(10.0)
    y = np.where(x < 4.5, 0, 10) + 0.01 * (-1) ** x
    assert symfit.fit("where(x < 4.5, a, b)", x=x, y=y).invert(value) == []


def test_inversion_from_the_command(command):
    ran = command(LINE, "examples/houses.csv", "--invert", "230,9999", "--json")
    slope, intercept = ran.record["params"].values()
    reached, missed = ran.record["inversions"]
    assert reached["solutions"][0]["x"] == pytest.approx((230 - intercept) / slope, rel=1e-12)
    assert missed["solutions"] == []


def test_inversion_needs_one_variable():
    fit = symfit.fit("b", y=[1.0, 2, 3])
    with pytest.raises(symfit.SymfitError, match="one variable"):
        fit.invert(2)
