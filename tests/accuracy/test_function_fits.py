"""Each special function in a fit without start values, held to SciPy from the truth."""

import numpy as np
import pytest
from scipy import optimize, special

import symfit

SIGMAS = np.sqrt(8 * np.log(2))
X = np.linspace(0.1, 10, 120)


def voigt(x, a, c, g, h):
    return a * special.voigt_profile(x - c, g / SIGMAS, h / 2)


CASES = {
    "a*voigt_profile(x - c, g, h)": (voigt, [30, 4.2, 1.1, 0.7]),
    "a*sinc(k*(x - c))": (lambda x, a, k, c: a * np.sinc(k * (x - c) / np.pi), [5, 2.5, 4.2]),
    "a*arcsinh(x/s)": (lambda x, a, s: a * np.arcsinh(x / s), [3, 0.8]),
    "a*arccosh(1 + k*x)": (lambda x, a, k: a * np.arccosh(1 + k * x), [3, 0.8]),
    "a*arctanh(k*x)": (lambda x, a, k: a * np.arctanh(k * x), [3, 0.095]),
    "a*tan(k*x)": (lambda x, a, k: a * np.tan(k * x), [3, 0.13]),
    "a*atan2(w, x - c)": (lambda x, a, w, c: a * np.arctan2(w, x - c), [3, 0.6, 4.2]),
    "a*erfcx(k*sqrt(x))": (lambda x, a, k: a * special.erfcx(k * np.sqrt(x)), [8, 0.7]),
    "a*lambertw(k*x)": (lambda x, a, k: a * special.lambertw(k * x).real, [3, 2]),
    "a*gammaln(k*x + 1)": (lambda x, a, k: a * special.gammaln(k * x + 1), [3, 0.4]),
    "40*x**(gamma - 1)*exp(-x/s)/(gamma(gamma)*s**gamma)": (
        lambda x, n, s: 40 * x ** (n - 1) * np.exp(-x / s) / (special.gamma(n) * s**n),
        [3.4, 0.9],
    ),
    "sign*sign(x - 4)*abs(x - 4)**p": (
        lambda x, a, p: a * np.sign(x - 4) * abs(x - 4) ** p,
        [3, 0.6],
    ),
}


def noisy(values):
    return values + np.random.default_rng(0).normal(0, 0.02, len(values))


@pytest.mark.parametrize("formula", CASES)
def test_a_fit_needs_no_start(formula):
    curve, truth = CASES[formula]
    y = noisy(curve(X, *truth))
    expected, covariance = optimize.curve_fit(curve, X, y, truth, ftol=1e-14, xtol=1e-14)
    result = symfit.fit(formula, x=X, y=y)
    assert result.status == "converged"
    assert list(result.params.values()) == pytest.approx(expected, rel=1e-6)
    assert list(result.stderr.values()) == pytest.approx(np.sqrt(np.diag(covariance)), rel=1e-4)
    at = 6.5 if "sinc" not in formula else 4.6
    assert min(abs(root.x - at) for root in result.invert(result.predict(at))) < 1e-9


def test_the_place_of_a_sign_is_fitted_as_a_threshold():
    with pytest.warns(symfit.FitWarning, match="c only places a jump"):
        result = symfit.fit("b + a*sign(x - c)", x=X, y=noisy(1 + 2 * np.sign(X - 6.31)))
    assert result.params["a"] == pytest.approx(2, abs=0.01)
    assert (np.sign(X - result.params["c"]) == np.sign(X - 6.31)).all()


def test_parameters_may_have_the_names_of_hidden_functions():
    formula = "digamma*lgamma(gamma_slope*x + 1) + log_gamma*sinc(x) + sinc_slope"
    y = 3 * special.gammaln(0.4 * X + 1) + 2 * np.sin(X) / X - 1
    assert list(symfit.fit(formula, x=X, y=y).params.values()) == pytest.approx([3, 0.4, 2, -1])


@pytest.mark.parametrize("widths", [(1.1, 0), (0, 0.7)])
def test_a_voigt_line_finds_a_pure_shape(widths):
    y = voigt(X, 30, 4.2, *widths)
    result = symfit.fit("a*voigt_profile(x - c, g, h)", x=X, y=y)
    assert np.abs(list(result.params.values())) == pytest.approx([30, 4.2, *widths], abs=1e-5)


def test_a_voigt_line_whose_widths_vary_can_be_inverted():
    y = voigt(X, 30, 4.2, 0.3 * X, 0.1 * X)
    start = {"a": 25, "c": 4, "g": 0.2, "h": 0.2}
    result = symfit.fit("a*voigt_profile(x - c, g*x, h*x)", x=X, y=noisy(y), start=start)
    roots = [root.x for root in result.invert(8)]
    assert len(roots) == 2
    assert result.predict(roots) == pytest.approx([8, 8], rel=1e-12)
