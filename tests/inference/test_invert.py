"""`invert` against roots that are known in closed form, and the bounds that it rests on."""

import pickle

import numpy as np
import pytest
from fit_helpers import GAUSSIAN, gaussian
from numpy.testing import assert_allclose

import symfit
from symfit.formula.language.functions import FUNCTIONS
from symfit.formula.language.parse import parse
from symfit.formula.language.tree import evaluate
from symfit.inference.inversion.enclosure import FormulaCurve
from symfit.inference.inversion.roots import find_roots


def roots(formula, value, low, high):
    model = parse(formula).model
    return find_roots(
        FormulaCurve(model, "x", {}), lambda x: evaluate(model, {"x": x}), value, low, high
    )


def call(name):
    if name == "voigt_profile":
        return "voigt_profile(x - 1, 2 - x/3, x/5) + voigt_profile(x, 0, 2)"
    arguments = {1: "x/3", 2: "x - 1, 2 - x/3", 3: "(x > 1) & (x <= 2) | (x < -3), x**3, 1/x"}
    if name == "acosh":
        return "acosh(x)"
    return f"{name}({arguments[len(FUNCTIONS[name].derivatives)]})"


@pytest.mark.parametrize(
    "formula",
    [
        *map(call, FUNCTIONS),
        "sinc(3*x)",
        "gamma(-abs(x))",
        "lgamma(x)",
        "erfcx(x + 6)",
        "x**-2 - x**3",
        "(x-1)**-3",
        "x**0.3",
        "2**x",
        "-x*sin(9*x)/(1+x*x)",
    ],
)
@np.errstate(all="ignore")
def test_bounds_hold_the_curve_and_its_slopes(formula):
    model, rng = parse(formula).model, np.random.default_rng(0)
    low = rng.uniform(-8, 8, 2000)
    x = np.linspace(low, low + 10 ** rng.uniform(-3, 1, 2000), 20)
    value, slope = FormulaCurve(model, "x", {}).over(x[0], x[-1])
    y = evaluate(model, {"x": x})
    assert (value.holds(y) | np.isnan(y)).all()
    chords = np.diff(y, axis=0) / np.diff(x, axis=0)
    slack = 1e-8 * (1 + abs(chords))
    assert ((slope.low <= chords + slack) & (chords - slack <= slope.high) | np.isnan(chords)).all()
    is_short = (x[-1] - x[0] < 0.01) & np.isfinite(y).all(axis=0)
    assert np.median(np.broadcast_to(value.high - value.low, low.shape)[is_short]) < 0.3


HALF = np.sqrt(np.log(2))


@pytest.mark.parametrize(
    ("formula", "value", "span", "expected"),
    [
        ("exp(-((x-123.4)/1e-7)**2) + 2", 2.5, (0, 1e3), 123.4 + 1e-7 * np.array([-HALF, HALF])),
        ("1/(1+((x-7.7)/1e-6)**2)", 0.5, (1, 99), [7.7 - 1e-6, 7.7 + 1e-6]),
        ("sin(5000*x)", 0, (0.0001, 10), np.arange(1, 15916) * np.pi / 5000),
        ("3*exp(-(x-1.234)**2) + 0.1", 3.1, (0, 9), [1.234]),
        ("3*exp(-(x-1.234)**2) + 0.1", 3.1 + 1e-12, (0, 9), []),
        ("sin(3*x)", 1, (0, 9), (np.arange(5) * 2 + 0.5) * np.pi / 3),
        ("sin(3*x)**2", 0, (0.1, 4), np.arange(1, 4) * np.pi / 3),
        ("x*x - 2.2*x + 1.21", 0, (-5, 9), [1.1]),
        ("x**2", 0, (-1.3, 9), [0]),
        ("x**3", 0, (-1.3, 9), [0]),
        ("abs(x - 0.3)", 0, (-1, 9), [0.3]),
        ("sqrt(x - 0.3)", 1e-4, (-1, 9), [0.3 + 1e-8]),
        ("log(x)", -30, (0, 9), [np.exp(-30)]),
        ("tan(x)", 1e5, (0, 7), np.arctan(1e5) + np.array([0, np.pi])),
        ("1/(x - 0.3)", 0, (-1, 9), []),
        ("1/x", 0, (-1, 9), []),
        ("where(x < 2.2, 0, 1)", 0.5, (0, 9), []),
        ("where(x < 2.2, x, x - 1e-4)", 2.19995, (0, 9), [2.19995, 2.20005]),
        ("max(x, 2)", 2, (0, 9), [0]),
        ("(1 - exp(-x))/x", 1 - np.exp(-1), (0, 9), [1]),
        ("sin(x)/x", 2 / np.pi, (-9, 9), [-np.pi / 2, np.pi / 2]),
    ],
)
def test_every_root_and_no_other(formula, value, span, expected):
    is_tangent = len(expected) in (1, 5)
    assert_allclose(roots(formula, value, *span), expected, rtol=1e-7 if is_tangent else 1e-13)


def test_endless_roots_are_refused():
    with pytest.raises(symfit.SymfitError, match="too often"):
        roots("sin(1e9*x)", 0.5, 0, 1)


def test_a_narrow_peak_among_borrowed_rows():
    x = np.linspace(0, 1000, 400_001)
    y = np.random.default_rng(0).normal(gaussian(x, 1, 612.3456, 0.02, 0), 0.02)
    fit = symfit.fit(GAUSSIAN, x=x, y=y, start={"a": 1, "m": 612.35, "s": 0.02, "c": 0})
    x[:] = 0
    a, m, s, c = fit.params.values()
    reach = s * np.sqrt(2 * np.log(a / (0.5 - c)))
    for each in (fit, pickle.loads(pickle.dumps(fit))):
        found = each.invert(0.5)
        assert_allclose([root.x for root in found], [m - reach, m + reach], rtol=1e-14)
    for root in found:
        low, high = fit.predict_intervals(np.array(root.confidence)).confidence
        assert_allclose(np.minimum(abs(low - 0.5), abs(high - 0.5)), 0, atol=1e-9)
    assert [root.x for root in fit.invert(fit.predict(m))] == [pytest.approx(m, abs=1e-8)]


def test_close_roots_of_a_polynomial_in_timestamps():
    x = np.arange(41.0) * 50
    y = np.random.default_rng(1).normal((x - 777) ** 2, 100)
    fit = symfit.fit("a*x**2+m*x+b", x=x + 1.7e9, y=y)
    a, m, b = np.polyfit(x, y, 2)
    found = [root.x - 1.7e9 for root in fit.invert(b - m**2 / (4 * a) + a * 1e-4)]
    assert_allclose(found, -m / (2 * a) + np.array([-0.01, 0.01]), rtol=0, atol=1e-5)
