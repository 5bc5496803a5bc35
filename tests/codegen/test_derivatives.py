"""Generated derivatives against mpmath, which differentiates the text numerically."""

import random

import mpmath
import numpy as np
import pytest
import sympy
from test_voigt import exact_voigt

import symfit
from symfit.formula.language.functions import FUNCTIONS

EXACT = {name: getattr(mpmath, name) for name in FUNCTIONS if hasattr(mpmath, name)} | {
    "abs": abs,
    "min": min,
    "max": max,
    "log2": lambda u: mpmath.log(u, 2),
    "cbrt": lambda u: mpmath.sign(u) * mpmath.cbrt(abs(u)),
    "erfcx": lambda u: mpmath.exp(u**2) * mpmath.erfc(u),
    "lgamma": lambda u: mpmath.loggamma(u).real,
    "voigt_profile": lambda *args: exact_voigt(*args)[0],
    "where": lambda condition, a, b: a if condition else b,
}
# Each function with its argument brought into its domain, and the operators.
FORMS = [
    *(f"{name}(U)" for name in ["abs", "sin", "cos", "atan", "tanh", "erf", "erfc"]),
    *(f"{name}(atan(U))" for name in ["exp", "expm1", "sinh", "cosh", "cbrt"]),
    *(f"{name}(0.3 + (U)**2)" for name in ["log", "log2", "log10", "log1p", "sqrt"]),
    *(f"{name}(0.9*sin(U))" for name in ["tan", "asin", "acos"]),
    *(f"{name}(U)" for name in ["sign", "sinc", "asinh"]),
    *(f"{name}(1.5 + 3*sin(U)**2)" for name in ["acosh", "gamma", "lgamma", "lambertw"]),
    *["atanh(0.9*sin(U))", "erfcx(2*sin(U))", "voigt_profile(U, V, 0.5*sin(U))"],
    *(f"{name}(U, V)" for name in ["min", "max", "atan2"]),
    *["power(1.5 + cos(U), sin(V))", "where(U < 0.4, V, U)", "(U)**3", "2**sin(U)"],
    *["(U + V)", "(U - V)", "(U*V)", "(U/(1.1 + (V)**2))", "(-U)", "(1 + (U)**2)**-1.5"],
]


def exact_values(text, names, p, x):
    """The value, and then the derivative for each parameter."""

    def model(*values):
        return eval(text, EXACT | dict(zip(names, values)) | {"x": mpmath.mpf(x)})

    with mpmath.workdps(60):
        point = [mpmath.mpf(value) for value in p]
        orders = [np.zeros(len(p), int), *np.eye(len(p), dtype=int)]
        return [float(mpmath.diff(model, point, order.tolist())) for order in orders]


def random_term(random_, form, leaves, depth):
    for slot in "UV":
        inner = f"({random_.choice(leaves)}*{random_.choice(['x', '0.7', *leaves])} - x/3)"
        if depth:
            inner = random_term(random_, random_.choice(FORMS), leaves, depth - 1)
        form = form.replace(slot, inner)
    return form


OF_REALS = FUNCTIONS.keys() - {"real", "imag"}


def test_the_random_formulas_use_every_function():
    assert all(any(form.startswith(f"{name}(") for form in FORMS) for name in OF_REALS)


@pytest.mark.parametrize("seed", range(3))
def test_derivatives_of_random_formulas(seed):
    """Many terms share one module, each with parameters of its own."""
    random_ = random.Random(seed)
    terms = [
        random_term(random_, form, [f"a{k}", f"b{k}"], depth=1 + (k % 5 == 0))
        for k, form in enumerate(FORMS[seed::3])
    ]
    model = symfit.Model(" + ".join(terms))
    for _ in range(4):
        p = np.array([random_.uniform(-2, 2) for _ in model.parameters])
        x = random_.uniform(-3, 3)
        expected = exact_values(model.formula, model.parameters, p, x)
        assert model.module.derivatives(p, x) == pytest.approx(expected, rel=1e-10, abs=1e-13)


HARD_TERMS = {  # the term, its parameters, and its derivatives at x = 0, where it has flattened out
    "a1*x**b1": ([2, 1.5], [0, 0]),
    "(x/b2)**2.3": ([2], [0]),
    "a3*x**n3/(k3**n3 + x**n3)": ([2, 1.5, 3], [0, 0, 0]),
    "a4/(1 + exp(-k4*(x - m4)))": ([2, 100, 50], [0, 0, 0]),
    "a5*exp(k5*(x + 9))/(1 + exp(k5*(x + 9)))": ([2, 100], [1, 0]),
    "a6*exp(-b6/x)": ([2, 1], [0, 0]),
    "max(x - m7, 0)**b7": ([1, 0.5], [0, 0]),
    "sqrt(max(x - m8, 0))": ([1], [0]),
    "where(x > 0, a9*log(x), b9)": ([2, 3], [0, 1]),
    "a10*tanh(k10*(x - 9))": ([2, 200], [-1, 0]),
    "a11/cosh(k11*(x - 9))**2": ([2, 200], [0, 0]),
    "abs(x - m12)": ([0], [0]),
    "a13/(1 + (k13/x)**n13)": ([2, 3, 1.5], [0, 0, 0]),
    "a14*exp(-exp(k14*(9 - x)))": ([2, 200], [0, 0]),
}


def test_derivatives_are_finite_wherever_the_model_is():
    module = symfit.Model(" + ".join(HARD_TERMS)).module
    p, slopes = (np.concatenate(part, dtype=float) for part in zip(*HARD_TERMS.values()))
    value, *found = module.derivatives(p, 0.0)
    assert value == pytest.approx(2 + 3 - 2, abs=1e-14)
    assert dict(zip(module.PARAMETERS, found)) == dict(zip(module.PARAMETERS, slopes))


def test_numbers_are_kept_as_typed():
    text = "a*exp(x - 1000.5) + 0.1234567890123456789*(x - 1000.1)*b + c*abs(99999999999)**2"
    expected = [np.exp(-0.5), 0.1234567890123456789 * (1000 - 1000.1), 99999999999.0**2]
    found = symfit.Model(text).module.derivatives(np.ones(3), 1000.0)
    assert found[1:] == pytest.approx(expected, rel=1e-15)


@pytest.mark.parametrize(
    "text",
    [
        "a*x**2 + b",
        "a*sin(-b - x) + exp(0.3*(x - a))",
        "where(where(x < 1, a, b) > x, a*x, max(b*x, 0.1))",
        "sinc(a*x) + erfcx(b*x) + sign(x - 1)*lambertw(a*x)",
        "gamma(a*x) + lgamma(b - x) + asinh(a*x) + acosh(b + x) + atanh(a/3)",
        "cbrt(a - x) + log10(b*x) + expm1(a)*abs(x - b)",
    ],
)
def test_loss_and_gradient_are_ordinary_sympy_sums(text):
    model, p, x, y = symfit.Model(text), {"a": 0.7, "b": 1.3}, [0.5, 2.0], [1.0, -1.0]
    rows = np.array([exact_values(text, p, p.values(), each) for each in x])
    residuals = y - rows[:, 0]

    def total(expression):
        data = {sympy.Symbol(name): value for name, value in p.items()}
        (row, *_), (x_, y_) = expression.limits[0], sympy.symbols("x y", cls=sympy.IndexedBase)
        at_rows = [data | {x_[row]: x[i], y_[row]: y[i]} for i in range(2)]
        return sum(float(expression.function.subs(values)) for values in at_rows)

    assert total(model.loss) == pytest.approx(residuals @ residuals, rel=1e-12)
    slopes = [total(model.gradient[name]) for name in p]
    assert slopes == pytest.approx(-2 * residuals @ rows[:, 1:], rel=1e-12)


def test_a_power_law_fits_data_that_include_zero():
    x = np.arange(8.0)
    result = symfit.fit("a*x**b", x=x, y=3 * x**0.6)
    assert result.status == "converged"
    assert result.params == pytest.approx({"a": 3, "b": 0.6}, rel=1e-12)


def test_a_transformed_response_is_fitted_as_written():
    x, y = np.arange(6.0), np.array([9.0, 5.2, 3.6, 1.9, 1.3, 0.6])
    result = symfit.fit("log(y) = a - b*x", x=x, y=y)
    slope, intercept = np.polyfit(x, np.log(y), 1)
    assert result.params == pytest.approx({"a": intercept, "b": -slope}, rel=1e-13)
    assert result.predict(2) == pytest.approx(intercept + 2 * slope, rel=1e-13)
    assert "on the scale of log(y)" in result.report()
    with pytest.raises(symfit.SymfitError, match=r"log\(y\)"):
        symfit.fit("log(y) = a - b*x", x=x, y=y - 1)
