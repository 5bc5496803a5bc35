"""Cell formulas, evaluated by the spreadsheet engine IronCalc."""

import re

import ironcalc
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import symfit
from symfit import SymfitError
from symfit.formula.language.functions import FUNCTIONS

X = np.linspace(0.05, 0.95, 12)


def in_a_sheet(formula, *row):
    sheet = ironcalc.create("fit", "en", "UTC")
    for column, value in enumerate(row, 1):
        sheet.update_cell_with_number(0, 2, column, float(value))
    sheet.update_cell_with_formula(0, 1, 1, formula)
    sheet.evaluate()
    digits = (re.sub(r"\D", "", n).strip("0") for n in re.findall(r"\d+\.?\d*", formula))
    assert all(len(each) <= 15 for each in digits)  # Excel reads no more
    return sheet.get_cell_value(0, 1, 1)


def assert_as_predict(fit, places, rtol=1e-12):
    assert_allclose([in_a_sheet(fit.excel(), x) for x in places], fit.predict(places), rtol=rtol)


@pytest.mark.parametrize(
    "shape",
    [
        "-x**2",
        "exp(-x**2) - -x**2*3 + (-x)**2",
        "2**x**2 + (2**x)**2 + 2**-x - (x - 1)/(x + 1)/(3*x)",
        "-(x + 1) - (x - 1)*-2 + 1e-3*pi",
        "where((0.2 < x <= 0.5) | (x == 0.95), 1, where(x != 0.05, min(x, 0.7), max(x, 0.2)))",
        "atan2(x, 2) + cbrt(x - 0.5) + sinc(x - 0.05) + acosh(1 + x) + expm1(-3*x) + log1p(-x)",
        " + ".join(
            f"{name}(x)"
            for name, function in FUNCTIONS.items()
            if len(function.derivatives) == 1
            and name not in ("acosh", "erfcx", "lambertw", "real", "imag")
        ),
    ],
    ids=lambda text: text[:12],
)
def test_operators_and_functions(shape):
    assert_as_predict(symfit.fit(f"a*({shape}) + b", x=X, y=np.cos(5 * X) + 9), X, 1e-10)


def test_a_sign_does_not_slip_under_a_power():
    fit = symfit.fit("-x**2*a", x=X, y=-3 * X**2)
    assert fit.excel() == "=-(A2^2*3)"
    assert_as_predict(symfit.fit("a*x - (x - m)**2", x=X, y=-X - (X + 2) ** 2, start={"m": -2}), X)


@pytest.mark.parametrize("formula", ["poly(x, 3)", "gaussian(x, a, m, w) + c"])
def test_timestamps(formula):
    t = np.linspace(0, 1, 40)
    y = np.random.default_rng(0).normal(5 + np.exp(-(((t - 0.4) / 0.2) ** 2)), 0.01)
    assert_as_predict(symfit.fit(formula, x=1.7e9 + t, y=y), 1.7e9 + t)


def test_where_python_goes_through_infinity():
    x = np.array([0, 0.1, 1, 3, 10, 100])
    assert_as_predict(symfit.fit("hill(x, lo, hi, ec50, h)", x=x, y=[1, 2, 5, 7.4, 9, 9.8]), x)
    x = np.array([0, 200, 499, 499.5, 500, 500.5, 501, 1000])
    step = 1 + 2 / (1 + np.exp(np.minimum(-3 * (x - 500), 700)))
    start = {"c": 1, "a": 2, "k": 3, "m": 500}
    assert_as_predict(symfit.fit("c + a/(1 + exp(-k*(x - m)))", x=x, y=step, start=start), x)


def test_dates_are_as_a_sheet_counts_them():
    dates = pd.date_range("2024-03-01 06:00", periods=9, freq="7h")
    fit = symfit.fit("m*x + b", {"x": dates, "y": np.arange(9.0) ** 1.2}, time_unit="h")
    serial = (dates[5] - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)
    assert_allclose(in_a_sheet(fit.excel(), serial), fit.predict(dates[5]), rtol=1e-9)


def test_definitions_variables_and_responses(command):
    ran = command(
        "K = Km*(1 + I/Ki); v = V*S/(K + S)",
        "examples/enzyme.csv",
        "--excel",
        "--predict",
        "I=2,S=5",
        "--json",
    )
    assert_allclose(
        in_a_sheet(ran.record["excel"], 2, 5), ran.record["predictions"][0]["value"], rtol=1e-12
    )
    fit = symfit.fit("A = a*x; B = A**2 + b", x=X, y={"A": X + X**3, "B": np.exp(X)})
    for name, formula in fit.excel().items():
        assert_allclose(in_a_sheet(formula, 0.3), fit.predict(0.3)[name], rtol=1e-12)


def test_in_the_report(command):
    assert (
        "Excel\n  with x in A2\n  =1.08593554833875*A2+122.675993005246"
        in command("m*x+b", "examples/houses.csv", "--excel").out
    )
    ran = command(
        "response = a*sqrt(dose) + b", "examples/doses.csv", "--by", "compound", "--excel"
    )
    assert (
        ran.out.count("*SQRT(A2)")
        == pd.read_csv("examples/doses.csv", comment="#").compound.nunique()
    )


@pytest.mark.parametrize(
    ("formula", "y", "cause"),
    [
        ("a*lambertw(x)", X, "no function lambertw"),
        ("a*voigt_profile(x, 1, 1)", X, "no function voigt"),
        ("a*x*1j", 1j * X, "complex numbers"),
        ("u = expm1(expm1(expm1(expm1(x/9)))); a*expm1(expm1(u))", X, "characters"),
    ],
)
def test_what_a_cell_cannot_hold(formula, y, cause):
    with pytest.raises(SymfitError, match=cause):
        symfit.fit(formula, x=X, y=y).excel()
