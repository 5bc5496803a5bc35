"""Linear fits against exact rational arithmetic."""

import math
import runpy
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
import sympy

import symfit
from benchmarks import reference

CUBIC = "m1*x**3+m2*x**2+m3*x+b"
STEPS = np.arange(30)
YEARS, TIMESTAMPS = 1995 + STEPS, 1_700_000_000 + 61 * STEPS


def rational(value):
    return sympy.Rational(Fraction(np.asarray(value).item()))


class ExactFit:
    """The normal equations, solved in fractions."""

    def __init__(self, text, names, data, y):
        self.model = sympy.sympify(text, rational=True)
        self.names = sympy.symbols(list(names))
        rows = [self.model.subs(self.point(data, i)).expand() for i in range(len(y))]
        design, target = sympy.linear_eq_to_matrix(
            [row - rational(value) for row, value in zip(rows, y)], self.names
        )
        inverse = (design.T * design).inv()
        self.solution = inverse * design.T * target
        self.sse = sum(r**2 for r in target - design * self.solution)
        variance = self.sse / (len(y) - len(names))
        self.params = dict(zip(names, map(float, self.solution)))
        self.stderr = {name: math.sqrt(variance * inverse[j, j]) for j, name in enumerate(names)}

    @staticmethod
    def point(data, i):
        return {name: rational(values[i]) for name, values in data.items()}

    def predict(self, data):
        curve, size = self.model.subs(zip(self.names, self.solution)), len(data[min(data)])
        return [float(curve.subs(self.point(data, i))) for i in range(size)]


CASES = {
    "years": (CUBIC, {"x": YEARS.astype(float)}),
    "timestamps": (CUBIC, {"x": TIMESTAMPS.astype(float)}),
    "int64": (CUBIC, {"x": TIMESTAMPS}),
    "int16": (CUBIC, {"x": YEARS.astype(np.int16)}),
    "float32": (CUBIC, {"x": (YEARS + 0.1).astype(np.float32)}),
    "negative": (CUBIC, {"x": -1e6 - STEPS / 7}),
    "tiny": (CUBIC, {"x": 1e-30 * YEARS}),
    "nanoseconds": ("m*x+b", {"x": 1e9 * TIMESTAMPS}),
    "missing powers": ("a*x**5 + b*x**2 + c", {"x": YEARS}),
    "no intercept": ("a*x**3 + b*x**2 + c*x", {"x": TIMESTAMPS}),
    "own origin": ("a*(x-2000)**2 + b*(x-2000) + c", {"x": YEARS}),
    "own origin, missing power": ("a*(x-2000.1)**2 + c", {"x": YEARS}),
    "known coefficients": ("0.001*(x-2000)**3 + a*x**2/3 + x*(b + 0.1) + c - 7", {"x": YEARS}),
    "horner": ("((a*x + b)*x + c)*x + d", {"x": TIMESTAMPS}),
    "cross terms": (
        "a + b*x1 + c*x2 + d*x1*x2 + f*x2**2",
        {"x1": YEARS, "x2": TIMESTAMPS[STEPS * 7 % 30]},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_against_exact_arithmetic(case, tmp_path):
    text, data = CASES[case]
    y = 50 + 3 * STEPS - 0.4 * STEPS**2 + 0.02 * STEPS**3
    y = y + np.random.default_rng(1).normal(size=len(y))
    kind = data[min(data)].dtype
    y = y.astype(kind) if case in ("int64", "int16", "float32") else y
    result = symfit.fit(text, data | {"y": y})
    exact = ExactFit(text, result.params, data, y)
    assert result.status == "converged"
    assert reference.digits(result.params, exact.params) >= 13
    assert reference.digits(result.stderr, exact.stderr) >= 12
    assert result.sse == pytest.approx(float(exact.sse), rel=1e-12)

    # At some of the rows, and one beyond them.
    at = {n: np.append(v[::7], v[-1] + (v[-1] - v[-2])).astype(float) for n, v in data.items()}
    curve = exact.predict(at)
    assert result.predict(*at.values()) == pytest.approx(curve, rel=1e-13)
    pasted = eval(result.formula.removeprefix("y = "), dict(at))
    assert pasted == pytest.approx(curve, abs=1e-9 * np.ptp(curve))
    assert "".join(result.formula.split()) in "".join(result.report().split())
    if case in ("timestamps", "known coefficients", "cross terms", "own origin, missing power"):
        result.emit(tmp_path / "emitted.py")
        predict = runpy.run_path(str(tmp_path / "emitted.py"))["predict"]
        assert predict(*at.values()) == pytest.approx(curve, rel=1e-13)


def test_a_centred_formula_of_other_features_can_be_pasted():
    x = 3e6 + STEPS
    y = np.cos(STEPS / 9)
    result = symfit.fit("a + b*sqrt(x + 1) + c*sqrt(x + 1)**2", x=x, y=y)
    pasted = eval(result.formula.removeprefix("y = "), {"x": x, "sqrt": np.sqrt})
    assert pasted == pytest.approx(result.predict(x), abs=1e-9)


@pytest.fixture(scope="module")
def large():
    random = np.random.default_rng(2)
    x = random.uniform(-3, 5, 1_500_001)
    return x, np.polyval([0.5, -1, 2, 3], x) + random.normal(size=len(x))


def test_any_thread_count_gives_the_same_bits(large):
    x, y = large
    records = [symfit.fit(CUBIC, x=x, y=y, threads=count).to_dict() for count in (1, 2, 3, 8)]
    assert all(record == records[0] for record in records)
    assert list(records[0]["params"].values()) == pytest.approx(np.polyfit(x, y, 3), rel=1e-10)


def test_float64_input_is_not_copied(large):
    x, y = (array.view() for array in large)
    x.flags.writeable = y.flags.writeable = False
    symfit.fit(CUBIC, x=x, y=y)
    tracemalloc.start()
    try:
        symfit.fit(CUBIC, x=x, y=y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < x.nbytes / 4
