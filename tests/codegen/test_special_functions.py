"""The special functions, compiled and on NumPy arrays, against mpmath and SciPy."""

import itertools
import math
import re

import mpmath
import numpy as np
import pytest
from scipy import special
from test_vector_math import SPECIAL, assembly_of, compile_loop, needs_avx2, neighbours, samples

from symfit.formula.language.functions import FUNCTIONS, SLOPES

LARGEST = np.finfo(float).max


def erfcx(x):
    if x > 1e4:  # mpmath's erfc overflows
        return mpmath.hyperu(0.5, 0.5, x * x) / mpmath.sqrt(mpmath.pi)
    return mpmath.exp(x * x) * mpmath.erfc(x)


def erfcx_slope(x):
    if x > 1e4:
        return -x * mpmath.hyperu(1.5, 1.5, x * x) / mpmath.sqrt(mpmath.pi)
    return 2 * x * erfcx(x) - 2 / mpmath.sqrt(mpmath.pi)


# The truth, and the most ulps by which either form may miss it.
TRUTHS = {
    "tan": (mpmath.tan, 3),
    "atan2": (mpmath.atan2, 2),
    "asinh": (mpmath.asinh, 2),
    "acosh": (mpmath.acosh, 2),
    "atanh": (mpmath.atanh, 2),
    "sinc": (mpmath.sinc, 2),
    "sinc_slope": (lambda x: -x / 3 * mpmath.hyp0f1(2.5, -x * x / 4), 4),
    "erfcx": (erfcx, 4),
    "erfcx_slope": (erfcx_slope, 8),
    "gamma": (mpmath.gamma, 6),
    "lgamma": (lambda x: mpmath.loggamma(x).real, 6),
    "digamma": (mpmath.digamma, 4),
    "lambertw": (lambda x: mpmath.lambertw(x).real, 3),
}
# Near a zero where terms cancel, the error is in ulps of this size instead.
FLOORS = {
    "sinc_slope": lambda x: min(abs(x) / 8, 1 / abs(x)),
    "lgamma": lambda x: 8 * (x < 0),
    "digamma": lambda x: 1 + 3 * (x < 0),
}


def compiled(name, *arguments):
    code = FUNCTIONS[name].code if name in FUNCTIONS else name
    loop = compile_loop(f"{code}({', '.join('xy'[: len(arguments)])})")
    # Padded, so that every argument passes through the vector body and not the scalar remainder.
    padded = [np.concatenate([argument, np.ones(64)]) for argument in arguments]
    out = np.empty_like(padded[0])
    loop(padded[0], padded[-1], out)
    return out[:-64]


def interpreted(name, *arguments):
    with np.errstate(all="ignore"):
        return (SLOPES.get(name) or FUNCTIONS[name].evaluate)(*arguments)


def arguments_for(name, count=200):
    random = np.random.default_rng(2)

    def between(low, high):
        return random.uniform(low, high, count)

    def octaves(low, high):
        return np.ldexp(between(1, 2), random.integers(low, high, count))

    def signed(values):
        return values * random.choice([-1.0, 1.0], len(values))

    anything, small = octaves(-1022, 1023), signed(octaves(-50, -1))
    if name == "tan":
        return samples("sin", count)
    if name == "atan2":
        rises = np.concatenate([between(0, 3), anything, anything, octaves(1022, 1024)])
        runs = [between(0, 3), anything / between(1, 3), anything[::-1], octaves(1022, 1024)]
        return signed(rises), signed(np.concatenate(runs))
    gammas = [between(0, 3), between(-12, 12), between(-180, 172), octaves(-1000, 0)]
    gammas += [small + random.integers(-4, 4, count), neighbours([-0.5, 0.5, 1.5, 2.5, 10.5])]
    parts = {
        "asinh": [between(-3, 3), signed(anything), small, octaves(55, 65)],
        "acosh": [between(1, 4), octaves(0, 1023), 1 + abs(small), octaves(55, 65)],
        "atanh": [between(-1, 1), small, signed(1 - abs(small))],
        "sinc": [between(-3, 3), between(-40, 40), small, signed(octaves(-500, 500))],
        "erfcx": [between(-3, 6), between(-26.5, 30), small, octaves(0, 40), octaves(0, 500)],
        "gamma": gammas,
        "lgamma": [*gammas, anything],
        "digamma": [*gammas, anything],
        "lambertw": [between(-0.3678, 0), between(0, 20), anything, small / 2],
    }
    parts["lambertw"].append(abs(small) - 1 / math.e)
    return (np.concatenate(parts[name.removesuffix("_slope")]),)


def errors_in_ulp(name, arguments, results):
    with mpmath.workprec(160):
        for point, result in zip(zip(*arguments), results.tolist()):
            truth = TRUTHS[name][0](*map(mpmath.mpf, point))
            if abs(truth) > LARGEST:
                yield 0.0 if result == math.copysign(math.inf, mpmath.sign(truth)) else math.inf
            else:
                size = max(abs(float(truth)), FLOORS[name](*point) if name in FLOORS else 0)
                yield float(abs(result - truth) / math.ulp(size))


@pytest.mark.parametrize("name", TRUTHS)
@pytest.mark.parametrize("evaluate", [compiled, interpreted])
def test_agrees_with_mpmath(name, evaluate):
    arguments = arguments_for(name)
    errors = np.fromiter(errors_in_ulp(name, arguments, evaluate(name, *arguments)), float)
    assert errors.max() <= TRUTHS[name][1], [each[errors.argmax()] for each in arguments]


def limit_of_sinc(function, at_zero):
    return lambda x: np.where(np.isinf(x), 0.0, np.where(x == 0, at_zero, function(x)))


REFERENCES = {
    "sign": np.sign,
    "tan": np.tan,
    "atan2": np.arctan2,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
    "sinc": limit_of_sinc(lambda x: np.sin(x) / x, 1.0),
    "erfcx": special.erfcx,
    "gamma": special.gamma,
    "lgamma": lambda x: np.where(abs(x) < 1e-300, -np.log(abs(x)), special.gammaln(x)),
    "lambertw": lambda x: np.where(x < -1 / math.e, np.nan, special.lambertw(x).real),
}


@pytest.mark.parametrize("name", ["erf", "erfc"])
def test_the_error_functions_on_arrays(name):
    x = np.concatenate([*samples(name, 300), SPECIAL])
    expected = [*map(getattr(math, name), x)]
    np.testing.assert_allclose(interpreted(name, x), expected, rtol=2e-15, atol=1e-322)


@pytest.mark.parametrize("name", REFERENCES)
@pytest.mark.parametrize("evaluate", [compiled, interpreted])
def test_zeros_infinities_poles_and_ends(name, evaluate):
    arguments = np.array(list(itertools.product(SPECIAL, repeat=2 if name == "atan2" else 1))).T
    with np.errstate(all="ignore"):
        expected = REFERENCES[name](*arguments)
    if name == "lgamma":
        expected[arguments[0] == -math.inf] = math.inf  # as in C
    if name == "gamma":  # as in C too, which SciPy follows only since 1.15
        x = arguments[0]
        expected[(x < 0) & (x == np.floor(x))] = math.nan
        expected[x == 0] = np.copysign(math.inf, x[x == 0])
    found = evaluate(name, *np.ascontiguousarray(arguments))
    np.testing.assert_allclose(found, expected, rtol=4e-15, atol=1e-322)
    if name != "lambertw":  # SciPy's is complex, and loses the sign of zero
        assert (np.signbit(found) == np.signbit(expected))[expected == 0].all()


@pytest.mark.parametrize("evaluate", [compiled, interpreted])
def test_exact_values(evaluate):
    assert evaluate("gamma", np.arange(1.0, 11)).tolist() == [*map(math.factorial, range(10))]
    ends = np.array([-1 / math.e, np.nextafter(-1 / math.e, -1), 0.0])
    np.testing.assert_array_equal(evaluate("lambertw", ends), [-1, np.nan, 0])
    np.testing.assert_array_equal(evaluate("sinc_slope", np.array([0, np.inf, -np.inf])), 0)
    np.testing.assert_array_equal(evaluate("erfcx_slope", np.array([np.inf, -40])), [0, -np.inf])


def test_numpy_forms_broadcast_over_long_arrays_and_keep_numbers_numbers():
    x = np.linspace(0.1, 9, 5000) * np.array([[1], [2], [3]])
    np.testing.assert_allclose(interpreted("gamma", x), special.gamma(x), rtol=1e-14)
    assert isinstance(interpreted("gamma", 4), np.float64)
    assert interpreted("voigt_profile", x[0], np.array([[1], [2]]), 1).shape == (2, 5000)
    assert interpreted("lambertw", np.empty(0)).shape == (0,)


@needs_avx2
@pytest.mark.parametrize("name", TRUTHS)
def test_vectorises_without_gathers_or_library_calls(name):
    code = FUNCTIONS[name].code if name in FUNCTIONS else name
    assembly = assembly_of(compile_loop(f"{code}({'x, y' if name == 'atan2' else 'x'})"))
    assert re.search(r"vfmadd\d+pd.*%[yz]mm", assembly)
    assert "gather" not in assembly
    if name in ("tan", "sinc", "sinc_slope"):  # wide angles are reduced apart
        assert re.search("mend_if_wide_[48]", assembly)
    else:
        assert "call" not in assembly
