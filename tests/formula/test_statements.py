"""Models of several statements: how they are read, bound, explained and refused."""

import pickle

import numpy as np
import pytest
import sympy
from fit_helpers import assert_same_fit
from numpy.testing import assert_allclose

import symfit
from symfit import SymfitError
from symfit.formula.language.parse import parse

ENZYME = "Kapp = Km*(1 + I/Ki); v = Vmax*S/(Kapp + S)"


@pytest.fixture(scope="module")
def enzyme():
    rng = np.random.default_rng(0)
    s, i = np.tile(np.geomspace(0.5, 60, 8), 4), np.repeat([0.0, 1, 3, 10], 8)
    return {"S": s, "I": i, "v": rng.normal(12 * s / (4 * (1 + i / 2) + s), 0.1)}


@pytest.mark.parametrize(
    "text",
    [
        "k = 1/tau; y = a*exp(-k*x)",
        "k = 1/tau\ny = a*exp(-k*x)",
        "# a decay; in two steps\n\nk = 1/tau  # the rate = 1/time\r\ny = a*\n  exp(-k*x);\n",
        "k =\n 1/tau;; y\n= a*exp(-k*x)",
    ],
)
def test_statements_end_at_a_semicolon_or_before_a_new_one(text):
    assert parse(text).text == "k = 1/tau; y = a*exp(-k*x)".replace(
        "*e", "* e" if "#" in text else "*e"
    )
    assert parse(text).names == ("tau", "a", "x")


def test_one_statement_may_still_span_lines():
    assert parse("y = where(x\n== 1, a,\nb) +\nwhere(x <= 2, c, 0)").names == ("x", "a", "b", "c")


def test_a_definition_gives_the_fit_of_its_formula_written_out(enzyme):
    fit = symfit.fit(ENZYME, enzyme)
    assert list(fit.params) == ["Km", "Ki", "Vmax"]
    plain = symfit.fit("v = S/(Km*(1 + I/Ki) + S)*Vmax", enzyme)
    assert_same_fit(fit, plain)
    assert pickle.loads(pickle.dumps(fit)).equation is fit.equation


def test_definitions_keep_their_names():
    model = symfit.Model(ENZYME, ["S", "I"])
    assert "Kapp = Km*(1 + I/Ki)" in model.explanation
    assert "dS/dVmax" not in model.explanation  # S is a variable here
    assert "sum(-2*r*S/(S + Kapp))" in model.explanation
    assert (
        model.source.split("def model")[1].count("\n    Kapp = ") == 2
    )  # in `model` and in `derivatives`


def test_a_linear_model_with_definitions_keeps_its_digits():
    x = 1.7e9 + np.arange(50.0)
    y = 3 + 0.5 * (x - 1.7e9) ** 2
    fit = symfit.fit("trend = b*x + c; y = a*x**2 + trend", x=x, y=y)
    assert_allclose(fit.params["a"], 0.5, rtol=1e-13)


def test_a_definition_does_not_take_the_column_of_a_variable():
    temp = np.linspace(0, 80, 9)
    table = {"temp": temp, "rate": 5 * np.exp(-900 / (temp + 273.15))}
    fit = symfit.fit("Temp = temp + 273.15; rate = A*exp(-E/Temp)", table)
    assert fit.params == pytest.approx({"A": 5, "E": 900})


def test_without_a_matching_column_the_last_statement_is_the_response():
    table = {"time": [1.0, 2, 3, 4], "signal": [2.0, 8, 18, 32]}
    for last in ("a*u", "y = a*u"):
        assert symfit.fit(f"u = x**2; {last}", table).params == pytest.approx({"a": 2})


@pytest.mark.parametrize(
    ("text", "message", "marked"),
    [
        ("v = Vmax*S/(K + S); w = c*I", "No column matches w", "w = c"),
        ("K = a; K = b; v = K*S", "K is defined twice", "K = b"),
        ("v = S/(K + S); K = a*I", "K is used before its definition", "K + S"),
        ("a*S; v = b*S", "Only the last statement", "a*S"),
        ("I = a + b; v = I*S", "could be a definition or a response", "I = a"),
        ("half = log(2)/kk; v = exp(-k*S)", "half uses kk", "half ="),
        ("log(v) = a*S; w = 2*v", "v has no fitted value", "v"),
        ("v = gaussian(S, a, m)", "takes 4 arguments, not 3", "gaussian"),
        ("v = peaks(hill, S, 2)", "takes a shape first", "hill"),
        ("v = peaks(gaussian, S, 1000)", "40 at most", "1000"),
        ("v = poly(S, 2.5)", "whole number", "2.5"),
        ("v = poly(S, 1) + poly(I, 1)", "Both calls of poly", "poly(I"),
        ("v = a/(1 + 1j*S)", "the column 'v' is real", "v = a"),
        ("v + 1j*I = a*S", "has no 1j in it", "v + 1j"),
        ("v + 2j*I = a*S*1j", "names two columns", "v + 2j"),
        ("v + 1j*I = erf(1j*a*S)", "erf cannot take a complex number", "erf"),
    ],
)
def test_a_mistake_is_pointed_at(enzyme, text, message, marked):
    with pytest.raises(SymfitError, match=message) as caught:
        symfit.fit(text, enzyme)
    *_, shown, mark = str(caught.value).split("\n")
    assert shown[mark.index("^") :].startswith(marked)


def test_definitions_that_double_each_time_are_refused():
    steps = "; ".join(f"u{i + 1} = u{i}*u{i} + u{i}" for i in range(200))
    with pytest.raises(SymfitError, match="too large"):
        symfit.Model(f"u0 = a*x; {steps}")


@pytest.mark.parametrize("name", ["math", "value", "p", "t1", "part", "observed", "lambda", "_fma"])
def test_a_definition_may_have_any_name(name):
    x = np.linspace(0, 3, 12)
    table = {"x": x, "A": 2 * np.exp(-x), "B": 1 + 6 * np.exp(-x)}
    fit = symfit.fit(f"{name} = a*exp(-k*x); A = {name}; B = c + 3*{name}", table)
    assert fit.params == pytest.approx({"a": 2, "k": 1, "c": 1})


def test_a_model_from_a_file(command, tmp_path):
    path = tmp_path / "line.model"
    path.write_text("# price by area\nslope = 1/per\nprice = slope*area + b\n", "utf-8-sig")
    record = command(f"@{path}", "examples/houses.csv", "--json").record
    assert record["derived"]["slope"]["value"] == pytest.approx(1.0859355483387459)
    ran = command(f"@{tmp_path / 'none'}", "examples/houses.csv")
    assert ran.status == 2 and "Cannot read the model" in ran.err


def test_sympy_expressions_and_equations(enzyme):
    s, i, v, km, ki, top, kapp = sympy.symbols("S I v Km Ki Vmax Kapp")
    expected = symfit.fit(ENZYME, enzyme).params
    statements = [sympy.Eq(kapp, km * (1 + i / ki)), sympy.Eq(v, top * s / (kapp + s))]
    assert symfit.fit(statements, enzyme).params == pytest.approx(expected)

    x, a = sympy.symbols("x a")
    expression = sympy.Piecewise((a * abs(x) / 3, (x < 1) & (x > -4)), (0.1 * sympy.E**x * a, True))
    places = np.linspace(-5, 3, 9)
    wanted = sympy.lambdify((x, a), expression)(places, 2.5)
    assert symfit.fit(expression, x=places, y=wanted).params == pytest.approx({"a": 2.5}, rel=1e-14)
