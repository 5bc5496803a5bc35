import ast
import math
import random

import pytest

from symfit import Model, SymfitError
from symfit.formula.equation import MAX_PARAMETERS
from symfit.formula.language.expression import MAX_EXPONENT, MAX_LENGTH, MAX_NESTING
from symfit.formula.language.functions import FUNCTIONS
from symfit.formula.language.parse import parse
from symfit.formula.language.tree import evaluate, unparse

a, b, x = 1.5, -0.25, 2.0


def nested(pattern, depth):
    text = "a*x"
    for _ in range(depth):
        text = pattern.replace("@", text)
    return text


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a*x^2+b", a * x**2 + b),
        ("-x^2", -4),
        ("x**-1", 0.5),
        ("2^x^3", 256),
        ("a/b*x", a / b * x),
        ("a/b/x", a / b / x),
        ("a-b-x", a - b - x),
        ("a-(b-x)", a - (b - x)),
        ("a/(b*x)", a / (b * x)),
        ("(-a)**2 - -b", a**2 + b),
        ("-(-a*x)", a * x),
        (".5e1*x + 1.E-1 + 007", 17.1),
        ("a × x − b ÷ 2", a * x - b / 2),
        ("pi*x + π + np.pi", 4 * math.pi),
        ("np.exp(x) + ln(a) + numpy.arctan(b)", math.exp(x) + math.log(a) + math.atan(b)),
        ("a*np.e + math.e**x", a * math.e + math.exp(x)),
        ("max(b, x, a) + minimum(a, b) + pow(x, 3)", x + b + 8),
        ("where(1 < x <= 2, a, b)", a),
        ("where((x > 0) & (b > 0), a, b)", b),
        ("where((x - a) > 0 or b > 0 and a < 0, a, b)", a),
        ("a *\n\tx", a * x),
    ],
)
def test_text_means_what_it_does_in_mathematics(text, value):
    model, values = parse(text).model, {"a": a, "b": b, "x": x}
    assert evaluate(model, values) == pytest.approx(value, rel=1e-15)
    assert evaluate(parse(unparse(model)).model, values) == pytest.approx(value, rel=1e-15)


def test_a_name_is_a_function_only_where_it_is_called():
    names = ("E", "I", "S", "N", "C", "O", "Q", "beta", "gamma", "lambda", "sigma", "面积", "exp")
    assert Model("exp(x) + " + " + ".join(f"{name}*x" for name in names)).parameters == names


def test_micro_and_mu_are_one_letter():
    assert Model("\u00b5*x + \u03bc").parameters == ("\u03bc",)


@pytest.mark.parametrize(
    ("text", "parameters"),
    [
        ("a*e**(-k*x)", ("a", "k")),
        ("a*e^x + e", ("a", "e")),
        ("x*e**k", ("e", "k")),
        ("a*x + e", ("a", "e")),
    ],
)
def test_e_is_eulers_number_only_under_a_variable_exponent(text, parameters):
    assert Model(text).parameters == parameters


def test_variables_without_data():
    assert Model("a*x2 + b*x1 + c").variables == ("x2", "x1")
    assert Model("a*t + b*p", variables="t, p").parameters == ("a", "b")
    assert Model("b").variables == ()
    with pytest.raises(SymfitError, match=r'variables=\["t"\].*headers'):
        Model("a*t + b")


@pytest.mark.parametrize(
    ("text", "message", "place"),
    [
        ("a+2x", r"Did you mean 2\*x", 3),
        ("(a+x)(b+x)", r"Did you mean \)\*\(", 5),
        ("a(x+1)", r"Did you mean a\*\(", 0),
        ("a*Exp(x)", r"Did you mean exp\(", 2),
        ("a*sin x", r"Did you mean sin\(x\)", 6),
        ("a*x²", r"x\*\*2", 3),
        ("a*(x+b", "closing parenthesis", 6),
        ("a*x+", "the formula ends", 4),
        ("a*x)", "found '\\)'", 3),
        ("1,5*a*x", "with a point", 1),
        ("a*x > 1", "belongs in where", 4),
        ("a*log(x, 10)", "takes 1 argument", 2),
        ("where(x, a, b)", "a comparison", 7),
        ("f(x) = a*x", "left side", 0),
        ("y/x = a", "left side", 0),
        ("y = a*y", "y cannot also be on the right side", 0),
        ("a*x + np.inf", "pi and e", 6),
        ("a*x + 1/0", "not a finite number", 6),
        ("a*x + 1e-999", "too small", 6),
        ("面积*x $", "cannot hold '\\$'", 7),
    ],
)
def test_a_syntax_error_points_at_its_place(text, message, place):
    with pytest.raises(SymfitError, match=message) as error:
        Model(text)
    assert str(error.value).split("\n")[1:] == [f"  {text}", f"  {' ' * place}^"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a*x" + "+x" * MAX_LENGTH, "longer than"),
        (nested("(@)", MAX_NESTING + 1), "nested"),
        ("-" * 5000 + "a*x", "nested"),
        ("where(" + "(" * 2000 + "x>0" + ")" * 2000 + ",a,b)", "nested"),
        (nested("where(0 < @ < 1, a, x)", 26), "nested"),
        (nested("max(@,1,2,3,4,5,6,7,8,9)", 28), "nested"),
        (f"a*x**{MAX_EXPONENT + 1}", "exponent may be 100 at most"),
        ("a*x + 9**9**9", "not a finite number"),
        ("a" + "*x" * 60, "50 factors at most"),
        ("+".join(f"a{i}*x" for i in range(MAX_PARAMETERS + 1)), "200 parameters"),
        ("log(" + "+".join(f"a{i}*exp(-k{i}*x)" for i in range(100)) + ")", "too large"),
    ],
    ids=lambda text: text[:20],
)
def test_limits_are_refused_before_sympy_starts(text, message):
    with pytest.raises(SymfitError, match=message):
        Model(text)


@pytest.mark.parametrize(
    "text",
    [
        nested("1/(b + @)", MAX_NESTING - 1),
        f"a*x**{MAX_EXPONENT}",
        "a*x + y + z + response + _y",
        "r*x + res + residual + _r + S + SSE",
        "a*x*erfc(1e300) + b*exp(exp(exp(exp(10 + x - x))))",
    ],
    ids=lambda text: text[:20],
)
def test_formulas_at_the_edges_have_source(text):
    body = ast.parse(Model(text).source).body
    assert {"model", "derivatives", "fit"} <= {getattr(node, "name", None) for node in body}


def test_any_text_gives_a_model_or_a_clear_error(tmp_path, monkeypatch):
    monkeypatch.setenv("SYMFIT_CACHE_DIR", str(tmp_path))
    random_ = random.Random(0)
    values = [*"xxxxabe012", "pi", "0.5", "100", "1e300", "1e-300", "lambda", "面积", "_"]
    signs = ["+", "-", "*", "*", "/", "**", "^"]
    noise = [*"()(),=<>&|.'\"\\#;:[]{}\n\0²½ⅷ\ud800", "np.", "__import__", "1e", "if", *FUNCTIONS]

    def formula(depth):
        if depth == 0:
            return [random_.choice(values)]
        left, right = formula(depth - 1), formula(random_.randrange(depth))
        function = random_.choice(["", "", "", "-", *random_.sample(sorted(FUNCTIONS), 2)])
        return [function, "(", *left, random_.choice(signs), *right, ")"]

    models = 0
    for _ in range(250):
        words = formula(random_.randrange(4))
        for _ in range(random_.randrange(3)):
            words.insert(random_.randrange(len(words)), random_.choice(noise + signs))
        try:
            source = Model("".join(words)).source
        except SymfitError as error:
            assert 10 < len(str(error)) < 500
        else:
            models += bool(compile(source, "module", "exec"))
    assert models > 20
