"""Fixed values, bounds, weights and robust losses, against SciPy and statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from module_helpers import emitted
from peer_helpers import fit_by_scipy
from scipy.optimize import curve_fit, least_squares, lsq_linear

import symfit
from symfit.codegen.machine import native

GAUSSIAN = "a*exp(-(x-m)**2/(2*s**2))+c"
CUBIC = "m1*x**3+m2*x**2+m3*x+b"
TIGHT = {"xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15}
X = np.linspace(0, 10, 80)
NOISE = np.random.default_rng(0).normal(0, 0.1, 80)


def gaussian(x, a, m, s, c):
    return a * np.exp(-((x - m) ** 2) / (2 * s**2)) + c


def cubic(x, *coefficients):
    return np.polyval(coefficients, x)


both_kinds = pytest.mark.parametrize(
    ("formula", "function", "truth"),
    [(GAUSSIAN, gaussian, [3, 5, 1, 1]), (CUBIC, cubic, [0.05, -0.7, 2, 1])],
)


def values(result):
    return list(result.params.values())


def errors(result):
    return list(result.stderr.values())


@both_kinds
@pytest.mark.parametrize("is_absolute", [True, False])
def test_sigma_is_not_rescaled_and_weights_are(formula, function, truth, is_absolute):
    sigma = 0.5 + X
    y = function(X, *truth) + NOISE * sigma
    expected, covariance = curve_fit(function, X, y, truth, sigma, is_absolute, **TIGHT)
    weighing = {"sigma": sigma} if is_absolute else {"weights": 7 / sigma**2}
    result = symfit.fit(formula, x=X, y=y, **weighing)
    assert values(result) == pytest.approx(expected, rel=1e-6)
    assert errors(result) == pytest.approx(np.sqrt(covariance.diagonal()), rel=1e-5)


@both_kinds
def test_a_fixed_parameter_is_a_constant(formula, function, truth):
    y = function(X, *truth) + NOISE

    def with_second_fixed(x, first, *others):
        return function(x, first, truth[1] * 1.02, *others)

    expected, covariance = curve_fit(with_second_fixed, X, y, truth[:1] + truth[2:], **TIGHT)
    name = symfit.Model(formula).parameters[1]
    result = symfit.fit(formula, x=X, y=y, fix={name: truth[1] * 1.02})
    assert values(result) == pytest.approx(np.insert(expected, 1, truth[1] * 1.02), rel=1e-6)
    assert np.delete(errors(result), 1) == pytest.approx(np.sqrt(covariance.diagonal()), rel=1e-5)
    assert np.isnan(result.stderr[name])
    assert (result.dof, result.fixed) == (77, [name])


def test_active_bounds_are_met_exactly_and_reported():
    y = gaussian(X, 3, 5, 1, 1) + NOISE
    limits = ([0, -np.inf, 1.2, -np.inf], [2.5, np.inf, np.inf, 9])
    expected = least_squares(lambda p: gaussian(X, *p) - y, [2, 5, 2, 1], bounds=limits, **TIGHT).x
    bounds = {"a": (0, 2.5), "s": (1.2, None), "c": (None, 9)}
    result = symfit.fit(GAUSSIAN, x=X, y=y, bounds=bounds)
    assert values(result) == pytest.approx(expected, rel=1e-7)
    assert (result.params["a"], result.params["s"], result.status) == (2.5, 1.2, "converged")
    assert result.at_bounds == {"a": "upper", "s": "lower"}
    assert "at upper bound" in result.report()
    # The others have the errors that they would have if those at a bound were constants.
    _, free = fit_by_scipy(lambda p: gaussian(X, 2.5, p[0], 1.2, p[1]) - y, [5, 1])
    assert errors(result) == pytest.approx([np.nan, free[0], np.nan, free[1]], 1e-6, nan_ok=True)


@pytest.mark.parametrize("seed", range(25))
def test_random_bounds_on_a_polynomial(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(-1, 2, 30), rng.normal(0, 3, 30)
    lower, upper = np.sort(rng.normal(0, 1, (2, 4)), axis=0)
    expected = lsq_linear(np.vander(x, 4), y, (lower, upper), method="bvls", tol=1e-14).x
    bounds = dict(zip(symfit.Model(CUBIC).parameters, zip(lower, upper)))
    assert values(symfit.fit(CUBIC, x=x, y=y, bounds=bounds)) == pytest.approx(expected, rel=1e-9)


def with_outliers(y):
    y = y.copy()
    y[[5, 41, 70]] += [1e3, -50, 30]
    return y


@both_kinds
@pytest.mark.parametrize("loss", ["soft_l1", "huber", "cauchy"])
def test_a_robust_loss_at_a_given_scale_is_scipys(formula, function, truth, loss):
    y = with_outliers(function(X, *truth) + NOISE)
    peer = least_squares(lambda p: function(X, *p) - y, truth, loss=loss, f_scale=0.12, **TIGHT)
    result = symfit.fit(formula, x=X, y=y, robust=loss, robust_scale=0.12)
    assert values(result) == pytest.approx(peer.x, rel=1e-6)
    assert result.sse == pytest.approx(peer.fun @ peer.fun, rel=1e-8)


@both_kinds
@pytest.mark.parametrize("loss", ["soft_l1", "huber", "cauchy"])
def test_the_default_scale_ignores_outliers_and_units(formula, function, truth, loss):
    y = with_outliers(function(X, *truth) + NOISE)
    result, tiny = (symfit.fit(formula, x=X, y=y * unit, robust=loss) for unit in (1, 1e-9))
    assert result.status == "converged"
    assert result.predict(X) == pytest.approx(function(X, *truth), abs=0.12)
    assert tiny.predict(X) == pytest.approx(1e-9 * result.predict(X), rel=1e-7, abs=0)


def test_robust_errors_of_a_curve_are_those_of_its_tangent():
    y = with_outliers(gaussian(X, 3, 5, 1, 1) + NOISE)
    result = symfit.fit(GAUSSIAN, x=X, y=y, robust="huber", robust_scale=0.1345)
    best = np.array(values(result))
    slopes = np.transpose([gaussian(X, *best + 1e-30j * unit).imag * 1e30 for unit in np.eye(4)])
    peer = sm.RLM(y - gaussian(X, *best), slopes).fit(
        scale_est=lambda *_: 0.1, conv="coefs", tol=1e-13
    )
    assert peer.params / peer.bse == pytest.approx(0, abs=1e-6)
    assert errors(result) == pytest.approx(peer.bse, rel=1e-6)


def test_robust_errors_are_hubers():
    y = with_outliers(2 * X + 1 + NOISE)
    result = symfit.fit("m*x+b", x=X, y=y, robust="huber", robust_scale=0.1345)
    peer = sm.RLM(y, np.vander(X, 2)).fit(scale_est=lambda *_: 0.1, conv="coefs", tol=1e-13)
    assert values(result) == pytest.approx(peer.params, rel=1e-9)
    assert errors(result) == pytest.approx(peer.bse, rel=1e-9)


@both_kinds
def test_exact_data_with_an_outlier(formula, function, truth):
    result = symfit.fit(formula, x=X, y=with_outliers(function(X, *truth)), robust="huber")
    assert values(result) == pytest.approx(truth, rel=1e-9)


@both_kinds
def test_all_options_combine(formula, function, truth):
    sigma = 1 + X / 10
    y, names = with_outliers(function(X, *truth) + NOISE * sigma), symfit.Model(formula).parameters
    top = 0.9 * truth[0]
    peer = least_squares(
        lambda p: (function(X, *p, 1.0) - y) / sigma,
        [0.8 * truth[0], *truth[1:3]],
        bounds=(-np.inf, [top, np.inf, np.inf]),
        loss="soft_l1",
        f_scale=0.2,
        **TIGHT,
    )
    options = {"fix": {names[3]: 1}, "bounds": {names[0]: (None, top)}, "robust_scale": 0.2}
    result = symfit.fit(formula, x=X, y=y, sigma=sigma, robust="soft_l1", **options)
    assert values(result) == pytest.approx([*peer.x, 1], rel=1e-6)
    assert emitted(result).predict(X) == pytest.approx(function(X, *peer.x, 1), rel=1e-5, abs=1e-6)


def test_changing_a_constraint_compiles_nothing(monkeypatch):
    y = gaussian(X, 3, 5, 1, 1) + NOISE
    symfit.fit(GAUSSIAN, x=X, y=y)
    monkeypatch.delattr(native, "Code")
    result = symfit.fit(GAUSSIAN, x=X, y=y, fix={"c": 0.9}, bounds={"s": (0, 0.9)}, robust="huber")
    assert (result.params["c"], result.params["s"]) == (0.9, 0.9)
