"""Emitted C, compiled strictly as C99 and as C++, against the emitted Python."""

import ctypes
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import symfit
from symfit.formula.derivatives.gradient import Varied, varied
from symfit.formula.language.functions import FUNCTIONS

STRICT = "-Wall", "-Wextra", "-Werror", "-pedantic", "-O2"
FLOATS = np.ctypeslib.ndpointer(np.float64)

pytestmark = pytest.mark.skipif(not shutil.which("c++"), reason="needs a C and a C++ compiler")


class Compiled:
    def __init__(self, emitter, folder, name="cal", prefix="cal"):
        source, library = folder / f"{name}.c", folder / "library.so"
        emitter.emit(source)
        for command in (
            ["c++", "-x", "c++", "-fsyntax-only"],
            ["cc", "-std=gnu11", "-fsyntax-only"],
            ["cc", "-std=c99", "-shared", "-fPIC", "-o", library],
        ):
            done = subprocess.run(
                [*command, *STRICT, source, "-lm"], capture_output=True, text=True
            )
            assert done.returncode == 0, done.stderr
        self.library, self.prefix, self.text = ctypes.CDLL(library), prefix, source.read_text()
        self.kinds = [ctypes.c_double] * len(emitter.equation.variables)
        self.kinds += [ctypes.c_int] * bool(emitter.equation.selector)

    def call(self, name, kinds, *args):
        function = getattr(self.library, f"{self.prefix}_{name}")
        function.argtypes, function.restype = kinds, ctypes.c_double
        return function(*args)

    def predict(self, *row):
        return self.call("predict", self.kinds, *row)

    def derivatives(self, p, *row):
        d = np.full(len(p), np.nan)
        value = self.call("derivatives", [FLOATS, *self.kinds, FLOATS], p, *row, d)
        assert_allclose(self.call("model", [FLOATS, *self.kinds], p, *row), value, rtol=1e-14)
        return [value, *d]


def assert_as_interpreted(model, compiled, p, places, parts=((),)):
    for x in places:
        for part in parts:
            values = dict(zip(model.parameters, map(Varied, p, np.eye(len(p)))))
            values |= zip(model.equation.columns, map(Varied, (x, *part)))
            with np.errstate(all="ignore"):
                value, slopes = varied(model.equation.model, values)
            expected = np.array([value, *slopes])
            found = compiled.derivatives(p, x, *part)
            assert_allclose(found, expected, rtol=1e-13, atol=1e-15 * abs(expected).max())


def test_every_function(tmp_path):
    simple = [
        n for n, f in FUNCTIONS.items() if len(f.derivatives) == 1 and n not in ("real", "imag")
    ]
    terms = [f"{name}({'1 + ' * (name == 'acosh')}a{i}*x)" for i, name in enumerate(simple)]
    terms += [
        "atan2(b, x)",
        "x**c",
        "min(d, x)",
        "max(f, x)",
        "where((0 < x < 0.5) | (x > 1), g, 1/2)",
    ]
    terms += ["voigt(x, area, m, wg, wl)", "(1 - exp(-k*x))/(k*x)", "h*x**(3/2)/3 - pi*x**-2"]
    model = symfit.Model(" + ".join(terms))
    p = np.linspace(0.3, 0.7, len(model.parameters))
    assert_as_interpreted(model, Compiled(model, tmp_path), p, [0.05, 0.4, 0.9, 1.3])


@pytest.mark.parametrize(
    ("formula", "parts"),
    [
        ("Z = a + b/(1 + (2j*pi*x*c)**0.8) + tanh(sqrt(1j*x*c))", 2),
        ("H = a/(1 + 1j*x*b); resistive = real(H)*c", 0),
        ("u = a*exp(-b*x); A = u; log(B) = c - u; C = u**2", 3),
    ],
)
def test_several_parts(formula, parts, tmp_path):
    model = symfit.Model(formula)
    chosen = [(part,) for part in range(parts)] or [()]
    assert_as_interpreted(
        model, Compiled(model, tmp_path), np.array([2, 0.7, 0.3]), [0.1, 3], chosen
    )


def test_a_dose_of_zero(tmp_path):
    x = np.array([0, 0.1, 1, 3, 10, 100])
    fit = symfit.fit("hill(x, lo, hi, ec50, h)", x=x, y=[0.1, 0.9, 5.1, 7.4, 9.2, 9.8])
    compiled = Compiled(fit, tmp_path)
    assert_allclose([compiled.predict(at) for at in x], fit.predict(x), rtol=1e-13)
    assert compiled.derivatives(fit.outcome.params, 0.0) == [fit.params["lo"], 1, 0, 0, 0]


@pytest.mark.parametrize("degree", [1, 3, 6])
def test_a_polynomial_in_timestamps(degree, tmp_path):
    x = 1.7e9 + np.linspace(0, 3600, 50)
    fit = symfit.fit(f"poly(x, {degree})", x=x, y=20 + np.sin((x - 1.7e9) / 900))
    compiled = Compiled(fit, tmp_path)
    assert_allclose([compiled.predict(at) for at in x], fit.predict(x), rtol=1e-13)


def test_a_constant(tmp_path):
    assert Compiled(symfit.fit("b", y=[1.0, 2, 6]), tmp_path).predict() == 3


def test_names_and_headers_do_no_harm(tmp_path):
    rng, header = np.random.default_rng(0), "t */ abort(); /* ??/\n\\"
    table = pd.DataFrame(rng.uniform(1, 2, (30, 3)), columns=[header, "double", "y"])
    names = [
        "int",
        "new",
        "p",
        "d",
        "NAN",
        "M_PI",
        "τ",
        "tau",
        "_X",
        "exp",
        "v1_cal_model",
        "linux",
    ]
    formula = " + ".join(f"{n}*exp(t*double/{i + 2})*t**{i % 4}" for i, n in enumerate(names))
    fit = symfit.fit(formula, table, columns={"t": 1}, fix=dict.fromkeys(names[2:], 0.5))
    compiled = Compiled(fit, tmp_path, "1 cal", "v1_cal")
    assert_allclose(compiled.predict(1.2, 1.7), fit.predict(1.2, 1.7), rtol=1e-13)


def test_from_the_command(command, tmp_path):
    assert command("m*x+b", "examples/houses.csv", "--emit", tmp_path / "cal.c").status == 0
    text = (tmp_path / "cal.c").read_text()
    assert "return m*x + b;" in text and "d[0] = x;  /* d(model)/d(m) */" in text
    assert [line for line in text.split("\n") if "#include" in line] == ["#include <math.h>"]
    assert command("m*x+b", "--emit", tmp_path / "cal.c").status == 0
    assert "cal_predict" not in (tmp_path / "cal.c").read_text()
