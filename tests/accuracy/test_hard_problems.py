"""Ill-conditioned problems of the kinds that NIST certifies, against 60-digit arithmetic."""

from functools import cache
from typing import NamedTuple

import mpmath
import numpy as np
import pytest
from exact_helpers import column, exact_fit, powers

import symfit
from benchmarks.reference import digits, is_solved

pytestmark = pytest.mark.filterwarnings("error::symfit.FitWarning")


class Problem(NamedTuple):
    formula: str
    truth: dict[str, float]
    x: np.ndarray
    noise: float


THREE_DECAYS = "a*exp(-j*x) + b*exp(-k*x) + c*exp(-m*x)"
THREE_RATES = {"a": 0.12, "j": 0.8, "b": 0.9, "k": 2.7, "c": 1.4, "m": 5.5}
PROBLEMS = {
    "three decays": Problem(THREE_DECAYS, THREE_RATES, np.linspace(0, 1.3, 26), 1e-5),
    "three decays, almost exact": Problem(THREE_DECAYS, THREE_RATES, np.linspace(0, 1.3, 26), 1e-7),
    "two decays that nearly cancel": Problem(
        "c + a*exp(-j*x) + b*exp(-k*x)",
        {"c": 0.4, "a": 2.1, "j": 0.015, "b": -1.6, "k": 0.024},
        np.linspace(0, 300, 31),
        1e-3,
    ),
    "a cubic over a cubic": Problem(
        "(a + b*x + c*x**2 + d*x**3)/(1 + f*x + g*x**2 + h*x**3)",
        {"a": 900, "b": 1100, "c": 450, "d": 62, "f": 0.93, "g": 0.38, "h": 0.046},
        np.linspace(-3, 2.4, 36),
        4.0,
    ),
    "a quadratic over a quadratic": Problem(
        "a*(x**2 + b*x)/(x**2 + c*x + d)",
        {"a": 0.25, "b": 0.3, "c": 0.15, "d": 0.17},
        4 / np.arange(1, 40, 3),
        2e-3,
    ),
    "an exponential of a reciprocal": Problem(
        "a*exp(b/(x + c))", {"a": 0.008, "b": 5500, "c": 310}, np.linspace(45, 130, 18), 2.0
    ),
    "a power that is almost a line": Problem(
        "a*(b + x)**(-1/c)", {"a": -2000, "b": 40, "c": 0.9}, np.linspace(7, 13, 40), 1e-3
    ),
    "a saturation that has hardly begun": Problem(
        "a*(1 - exp(-k*x))", {"a": 310, "k": 4e-4}, np.linspace(60, 700, 15), 0.1
    ),
    "a lopsided sigmoid": Problem(
        "a/(1 + exp(b - c*x))**(1/d)",
        {"a": 520, "b": 6.1, "c": 0.85, "d": 1.5},
        np.arange(1.0, 17),
        12.0,
    ),
    "blended peaks on a decay": Problem(
        "a*exp(-k*x) + b*exp(-((x - m)/s)**2) + c*exp(-((x - n)/w)**2)",
        {"a": 80, "k": 0.012, "b": 90, "m": 105, "s": 21, "c": 60, "n": 140, "w": 18},
        np.linspace(1, 240, 60),
        2.0,
    ),
    "definitions": Problem(
        "k = log(2)/half; left = exp(-k*x); y = a*left + c*(1 - left)",
        {"half": 3.0, "a": 7.0, "c": 2.0},
        np.linspace(0, 6, 20),
        0.05,
    ),
}


class Answer(NamedTuple):
    y: np.ndarray
    params: dict[str, float]
    stderr: dict[str, float]
    sse: float


@cache
@mpmath.workdps(60)
def answer_to(name):
    """Data, and their fit by Gauss-Newton steps from the true values."""
    formula, truth, x, noise = PROBLEMS[name]
    code = compile(formula if "=" in formula else f"y = {formula}", name, "exec")

    def curve(p):
        names = {"exp": np.vectorize(mpmath.exp), "log": mpmath.log} | dict(zip(truth, p))
        exec(code, names := names | {"x": np.array([*map(mpmath.mpf, x)])})
        return names["y"]

    p, nudge = np.array([*map(mpmath.mpf, truth.values())]), mpmath.mpf(10) ** -30
    y = np.random.default_rng(0).normal(curve(p).astype(float), noise)
    for _ in range(50):
        here = curve(p)
        slopes = np.array([curve(p + move) - here for move in np.eye(len(p)) * nudge]) / nudge
        inverse = np.array((mpmath.matrix((slopes @ slopes.T).tolist()) ** -1).tolist())
        p = p + (step := inverse @ (slopes @ (y - here)))
        if max(abs(step / p)) < 1e-14:
            sse = (y - here) @ (y - here)
            errors = (inverse.diagonal() * sse / (len(x) - len(p))) ** 0.5
            named = (dict(zip(truth, map(float, each))) for each in (p, errors))
            return Answer(y, *named, float(sse))
    raise AssertionError("the reference did not converge")


@pytest.mark.parametrize("off", [0.03, 0.3])
@pytest.mark.parametrize("name", PROBLEMS)
def test_from_a_start(name, off):
    (formula, truth, x, _), answer = PROBLEMS[name], answer_to(name)
    start = {key: value * (1 + off * (-1) ** j) for j, (key, value) in enumerate(truth.items())}
    if "peaks" in name:  # or they would change places
        start |= {"m": truth["m"] - 20 * off, "n": truth["n"] + 20 * off}
    fit = symfit.fit(formula, x=x, y=answer.y, start=start)
    assert fit.status == "converged"
    assert digits(fit.params, answer.params) >= 9
    assert digits(fit.stderr, answer.stderr) >= 7
    assert fit.sse == pytest.approx(answer.sse, rel=1e-7)


@pytest.mark.parametrize("name", PROBLEMS)
def test_with_no_start(name):
    """Like terms may come in another order."""
    (formula, _, x, _), answer = PROBLEMS[name], answer_to(name)
    fit = symfit.fit(formula, x=x, y=answer.y)
    assert fit.status == "converged"
    found, expected = (
        np.array(sorted(zip(each.params.values(), each.stderr.values()))) for each in (fit, answer)
    )
    assert found[:, 0] == pytest.approx(expected[:, 0], rel=1e-9, abs=0)
    assert found[:, 1] == pytest.approx(expected[:, 1], rel=1e-7, abs=0)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e6, 1e-6), (1e-6, 1e6)])
@pytest.mark.parametrize("name", [name for name in PROBLEMS if "power" not in name])
def test_with_no_start_in_other_units(name, x_unit, y_unit):
    (formula, _, x, _), answer = PROBLEMS[name], answer_to(name)
    fit = symfit.fit(formula, x=x * x_unit, y=answer.y * y_unit)
    assert is_solved(fit.sse / y_unit**2, answer.sse, answer.y)


def assert_exact(fit, exact):
    assert fit.status == "converged"
    assert list(fit.params.values()) == pytest.approx(exact.params, rel=1e-13, abs=0)
    assert list(fit.stderr.values()) == pytest.approx(exact.stderr, rel=1e-12, abs=0)


def polynomial(degree):
    return "c0" + "".join(f" + c{k}*x**{k}" for k in range(1, degree + 1))


def test_a_polynomial_of_degree_ten_on_one_side_of_zero():
    rng = np.random.default_rng(0)
    x = rng.uniform(-9, -3, 80)
    y = rng.normal(0.85 + 0.07 * np.tanh(2 * (x + 6)), 0.003)
    assert_exact(symfit.fit(polynomial(10), x=x, y=y), exact_fit(powers(x, 10), y))


@pytest.mark.parametrize("noise", [1e-3, 1e3, 1e7])
def test_a_quintic_under_noise_of_any_size(noise):
    x = np.arange(25.0)
    y = np.random.default_rng(0).normal(np.polyval(np.ones(6), x), noise)
    assert_exact(symfit.fit(polynomial(5), x=x, y=y), exact_fit(powers(x, 5), y))


def test_series_that_all_grow_with_the_years():
    rng, years = np.random.default_rng(0), np.arange(1990.0, 2006)
    sizes = np.array([[90], [3e5], [3e3], [1.2e5], [1.2e5]])
    series = [years, *(sizes * rng.normal(1 + (years - 1990) / 30, 1e-3, (5, 16))).round(1)]
    y = rng.normal(np.array([1800, 15, -0.04, -2, -0.05, 0.3]) @ series - 3.5e6, 300)
    data = {f"x{j}": values for j, values in enumerate(series, 1)}
    fit = symfit.fit("c0" + "".join(f" + c{name}*{name}" for name in data), data | {"y": y})
    assert_exact(fit, exact_fit([*powers(y, 0), *map(column, series)], y))
