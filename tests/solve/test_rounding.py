"""The reported error is real: formulas that cancel, against mpmath."""

import mpmath
import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import symfit
from symfit.formula.derivatives.rounding import rounding_bound
from symfit.formula.language.parse import parse
from symfit.formula.language.tree import evaluate

pytestmark = pytest.mark.filterwarnings("ignore::symfit.FitWarning")

NAMES = ["exp", "log", "log10", "cos", "cosh", "sin", "sqrt", "erf", "tanh"]
EXACT = {name: getattr(mpmath, name) for name in NAMES}
CANCELLING = [
    "1 - exp(-a*x)",
    "(exp(b*x) - 1)/(b*x)",
    "c*(1 - exp(-x/c))/x",
    "(1 - exp(-d*x))/d",
    "x/(exp(e*x) - 1)*e",
    "log(1 + f*x)",
    "log10(1 + g*x)",
    "1 - cos(h*x)",
    "cosh(i*x) - 1",
    "sqrt(1 + j*x) - 1",
    "1 - erf(2*k*x)",
    "1 + erf(-2*m*x)",
]


def exact(text, params, x):
    values = {name: mpmath.mpf(value) for name, value in (params | {"x": x}).items()}
    return eval(text, EXACT | values)


def exact_error(text, params, x, y):
    with mpmath.workdps(80):
        return float(sum((exact(text, params, a) - b) ** 2 for a, b in zip(x.tolist(), y.tolist())))


@pytest.mark.parametrize("x", [1e-14, 1e-7, 1e-3, 0.99, 1.01, 4.0])
def test_stable_forms_and_their_derivatives_keep_their_digits(x):
    """The derivative for a term's amplitude is that term's value."""
    text = " + ".join(f"w{k}*({term})" for k, term in enumerate(CANCELLING))
    model = symfit.Model(text)
    params = dict.fromkeys(model.parameters, 1.0)
    with mpmath.workdps(80):
        expected = [
            float(mpmath.diff(lambda value, name=name: exact(text, params | {name: value}, x), 1))
            for name in params
        ]
    found = model.module.derivatives(np.ones(len(params)), x)[1:]
    assert found == pytest.approx(expected, rel=1e-13, abs=0)


@pytest.mark.parametrize(
    ("text", "near"),
    [
        ("a/(a - b)*(exp(-b*x) - exp(-a*x))", {"a": 0.7, "b": 0.7}),
        ("(3*exp(-(x + 1)/a) - 3*exp(-(x + 1)/b))/(2*(b - a))", {"a": 0.7, "b": 0.7}),
        ("(exp(a*x) - exp(-a*x))/a + b", {"a": 0.0, "b": 0.0}),
        ("b*(1 - x**(2*a))/a", {"a": 0.0, "b": 0.7}),
    ],
)
@pytest.mark.parametrize("apart", [1e-13, -1e-7, 0.3, 900.0])
def test_a_difference_over_its_own_factor_keeps_its_digits(text, near, apart):
    model, x = symfit.Model(text), 0.3
    params = {name: near[name] for name in model.parameters} | {"a": near["a"] + apart}
    with mpmath.workdps(250):
        expected = [exact(text, params, x)] + [
            mpmath.diff(lambda value, name=name: exact(text, params | {name: value}, x), at)
            for name, at in params.items()
        ]
    found = model.module.derivatives(np.array([*params.values()]), x)
    assert found == pytest.approx([*map(float, expected)], rel=1e-12, abs=1e-15)


def test_stable_differences_have_their_limits_and_keep_whole_powers():
    rise_and_fall = symfit.Model("(exp(-a*x) - exp(-b*x))/(b - a)").module
    value = 2 * np.exp(-1)
    assert rise_and_fall.derivatives(np.full(2, 0.5), 2.0) == pytest.approx([value, -value, -value])
    box_cox = symfit.Model("(x**p - 1)/p").module
    assert [box_cox.model(np.array([2.0]), x) for x in (-3.0, 0.0)] == [4, -0.5]
    assert box_cox.model(np.zeros(1), 3.0) == pytest.approx(np.log(3))
    annuity = symfit.Model("((1 + r)**x - 1)/r").module
    assert annuity.model(np.array([1e-12]), 2.0) == pytest.approx(2 + 1e-12, rel=1e-15)


def test_a_quotient_has_its_limit_at_zero():
    x = np.arange(9.0)
    y = np.append(3, 3 * -np.expm1(-x[1:] / 2) / (x[1:] / 2))
    result = symfit.fit("a*(1 - exp(-x/tau))/(x/tau)", x=x, y=y)
    assert result.params == pytest.approx({"a": 3, "tau": 2}, rel=1e-10)


@pytest.mark.parametrize(
    "text", ["(a*x - sin(a*x))/(a*x)**3", "(exp(a*x) - exp(-a*x))/a", "max(x**a - 1, 0)/a"]
)
@pytest.mark.parametrize("a", [1e-7, 1e-3, 1.0])
def test_the_bound_holds_the_rounding_and_is_not_far_above_it(text, a):
    tree, x = parse(text).model, np.linspace(1.1, 3, 50)
    values = {"a": a, "x": x}
    with mpmath.workdps(80):
        pairs = zip(x.tolist(), evaluate(tree, values).tolist())
        errors = np.array([float(abs(exact(text, {"a": a}, at) - found)) for at, found in pairs])
    bounds = rounding_bound(tree, values)
    assert (errors <= 2 * bounds).all()
    assert a == 1 or (errors > 0.05 * bounds).any()


@pytest.mark.parametrize(
    "text",
    [
        "a + b*(1 - exp(-x/t))/(x/t) + c*((1 - exp(-x/t))/(x/t) - exp(-x/t))",
        "a + b*(x/t - sin(x/t))/(x/t)**3",
        "a + b*(x/t - tanh(x/t))",
    ],
)
@pytest.mark.parametrize("seed", range(6))
def test_no_fit_wins_on_rounding(text, seed):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.uniform(1, 6, 8))
    y = x + rng.normal(0, 0.5, 8)
    result = symfit.fit(text, x=x, y=y)
    assert result.sse == pytest.approx(exact_error(text, result.params, x, y), rel=1e-3)


def test_a_start_that_ends_in_rounding_loses_to_a_real_fit():
    text, rng = "a + b*(x/t - sin(x/t))/(x/t)**3", np.random.default_rng(3)
    x = np.linspace(1, 6, 8)
    y = rng.normal(0, 0.5, 8)
    for t in np.geomspace(1e7, 3e8, 12):
        result = symfit.fit(text, x=x, y=y, start={"a": 0, "b": 1, "t": t})
        assert result.sse == pytest.approx(exact_error(text, result.params, x, y), rel=1e-3)


def test_a_minimum_where_two_rates_meet_has_not_run_away():
    x = np.arange(1.0, 13)
    y = 3 + 1.5 * x
    best = minimize_scalar(lambda k: ((2 * np.exp(k * x) - y) ** 2).sum(), (0.1, 0.3), tol=1e-12)
    result = symfit.fit("exp(a*x) + exp(b*x)", x=x, y=y)
    assert result.params == pytest.approx({"a": best.x, "b": best.x}, rel=1e-5)
    assert result.status == "undetermined"
    assert "cannot separate a and b" in result.warnings[0]
