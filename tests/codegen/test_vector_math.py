"""The elementary functions in templates/math, against mpmath and through vectorised loops."""

import functools
import itertools
import math
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import llvmlite.binding
import mpmath
import numpy as np
import pytest
from numba import njit
from scipy import special

import symfit
from symfit.formula.language.functions import FUNCTIONS as FORMULA_FUNCTIONS

PIECES = Path(__file__).parents[2] / "templates" / "math"
OTHER_FILES = "test_special_functions.py", "test_voigt.py"
HEADER = """\
import math

import numpy as np
from numba import njit, types
from numba.extending import intrinsic

exact = njit(error_model="numpy", fastmath=False, forceinline=True, no_cpython_wrapper=True)
"""
LOOP = """\
@njit("void(f8[::1], f8[::1], f8[::1])", error_model="numpy", fastmath={flags})
def loop(xs, ys, out):
    for i in range(out.size):
        x, y = xs[i], ys[i]
        out[i] = {expression}
"""
FUNCTIONS = ["exp", "expm1", "log", "log1p", "power", "sin", "cos", "tanh", "atan", "erf", "erfc"]
MOST_ULP = dict.fromkeys(FUNCTIONS, 2) | {"erfc": 4}
# Every liberty that any generated kernel grants the compiler.
CALLER_FLAGS = {"reassoc", "contract", "arcp"}
LARGEST = np.finfo(float).max
SMALLEST_NORMAL = np.finfo(float).tiny
SPECIAL = [0.0, 5e-324, SMALLEST_NORMAL, 0.5, 1.0, 2.0, 3.0, 2.5, 2.0**52 + 1, 2.0**53, LARGEST]
SPECIAL = [sign * value for value in [*SPECIAL, math.inf, math.nan] for sign in (1, -1)]

needs_avx2 = pytest.mark.skipif(
    platform.machine() != "x86_64" or not llvmlite.binding.get_host_cpu_features().get("avx2"),
    reason="reads AVX2 assembly",
)


def assemble(names):
    """The source of a module that holds these pieces and the pieces that they need."""
    bodies = {}

    def add(name):
        first_line, body = (PIECES / f"{name}.py.jinja").read_text().split("\n", 1)
        for need in re.findall(r"\w+", re.fullmatch(r"\{# needs:(.*)#\}", first_line)[1]):
            add(need)
        bodies[name] = body

    for name in names:
        add(name)
    return "\n\n".join([HEADER, *bodies.values()])


@functools.cache
def compile_loop(expression):
    source = assemble(re.findall(r"(\w+)\(", expression))
    namespace = {"__name__": __name__}
    exec(source + LOOP.format(flags=CALLER_FLAGS, expression=expression), namespace)
    return namespace["loop"]


def loop_of(name):
    return compile_loop("power(x, y)" if name == "power" else f"{name}(x)")


def evaluate(name, *arguments):
    # Padded, so that every argument passes through the vector body and not the scalar remainder.
    padded = [np.concatenate([argument, np.ones(64)]) for argument in arguments]
    out = np.empty_like(padded[0])
    loop_of(name)(padded[0], padded[-1], out)
    return out[:-64]


def error_in_ulp(name, arguments, result):
    with mpmath.workprec(120):
        if name == "erfc":  # mpmath overflows on huge arguments, and beyond 30 nothing changes
            arguments = np.clip(arguments, -30, 30)
        truth = getattr(mpmath, name)(*map(mpmath.mpf, arguments))
        if abs(truth) > LARGEST:
            return 0.0 if result == math.copysign(math.inf, mpmath.sign(truth)) else math.inf
        return float(abs(result - truth) / math.ulp(float(truth)))


def neighbours(values):
    """Each value, and the three floats on either side of it."""
    bits = np.asarray(values, dtype=float).view(np.int64)
    return (bits[:, None] + np.arange(-3, 4)).ravel().view(float)


@functools.cache
def hardest_angles():
    """For each binary exponent, a float very near a multiple of pi / 2, by continued fractions."""
    angles = []
    with mpmath.workprec(1400):
        for exponent in range(-52, 972):
            denominator = 1 << 300
            numerator = int(mpmath.ldexp(2 / mpmath.pi, exponent + 300)) % denominator
            previous, best = 0, 1
            while (following := denominator // numerator * best + previous) < 2**53:
                previous, best = best, following
                numerator, denominator = denominator % numerator, numerator
            angles.append(math.ldexp(best, exponent))
    return np.array(angles)


def samples(name, count=1500, seed=1):
    """Ordinary, wide and hard arguments: one array for each parameter of the function."""
    random = np.random.default_rng(seed)

    def between(low, high):
        return random.uniform(low, high, count)

    def octaves(low, high):
        return np.ldexp(between(1, 2), random.integers(low, high, count))

    def signed(values):
        return values * random.choice([-1.0, 1.0], len(values))

    anything = octaves(-1074, 1024)
    near_one = 1 + signed(octaves(-52, -2))
    # Where the logarithm's reduced argument, and so its error, is largest.
    near_root_two = between(1.38, 1.45) / random.choice([1, 2], count)
    if name == "power":
        bases = np.concatenate([anything, near_one, near_root_two, between(0, 10)])
        exponents = random.uniform(-750, 712, len(bases)) / np.log(bases)
        whole = np.rint(between(-200, 200))
        return (
            np.concatenate([bases, between(0, 100), between(-10, 0), anything]),
            np.concatenate([exponents, between(-4, 4), whole, signed(octaves(-60, 0))]),
        )
    if name in ("exp", "expm1"):
        limits = neighbours([math.log(LARGEST), math.log(SMALLEST_NORMAL), -1075 * math.log(2)])
        parts = [between(-1.5, 1.5), between(-40, 40), between(-750, 712), between(-746, -707)]
        parts += [between(709, 710), signed(octaves(-1074, 11)), limits]
    elif name == "log":
        parts = [between(0, 10), anything, near_one, near_root_two, octaves(-1074, -1020)]
    elif name == "log1p":
        parts = [between(-1, 3), anything, -octaves(-1074, 0), near_one - 1, near_root_two - 1]
        parts += [signed(octaves(-56, -48)), octaves(-53, -1) - 1, octaves(50, 56)]
    elif name in ("sin", "cos"):
        parts = [between(-7, 7), signed(octaves(-32, 60)), signed(anything)]
        parts += [signed(hardest_angles()), neighbours(np.arange(1, 100) * math.pi / 4)]
        parts += [signed(octaves(40, 46)), neighbours([2.0**44])]  # where the reduction changes
    elif name in ("erf", "erfc"):
        parts = [between(-1.2, 1.2), between(-6.5, 6.5), octaves(-2, 5), between(26.4, 27.4)]
        parts += [signed(anything), signed(octaves(-60, 1)), neighbours([1, 6, 27.3])]
    else:
        parts = [between(-0.7, 0.7), between(-3, 3), between(-22, 22), signed(anything)]
        parts += [signed(octaves(-30, 1)), neighbours([0.5, 0.625, 1, 2, 20])]
    return (np.concatenate(parts),)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_agrees_with_mpmath(name):
    arguments = samples(name)
    results = evaluate(name, *arguments)
    assert not np.isnan(results).any()
    error, where = max(
        (error_in_ulp(name, point, result), point)
        for point, result in zip(zip(*arguments), results.tolist())
    )
    assert error <= MOST_ULP[name], where


@pytest.mark.parametrize("name", FUNCTIONS)
def test_special_values_follow_c99(name):
    arguments = np.array(list(itertools.product(SPECIAL, repeat=2 if name == "power" else 1))).T
    with np.errstate(all="ignore"):
        function = getattr(special, name) if "erf" in name else FORMULA_FUNCTIONS[name].evaluate
        expected = function(*arguments)
    for point, result, truth in zip(arguments.T, evaluate(name, *arguments), expected):
        if math.isfinite(truth) and abs(truth) not in (0, 1):
            assert abs(result - truth) <= 4 * math.ulp(truth), point
        else:
            assert repr(result) == repr(truth), point  # tells -0.0 from 0.0, and matches NaN


def test_the_neighbours_of_one_to_huge_powers():
    bases = np.repeat([1 - 2.0**-53, 1 + 2.0**-52, -1 + 2.0**-53, -1 - 2.0**-52], 4)
    exponents = np.tile([math.inf, -math.inf, 1e19, -1e300], 4)
    with np.errstate(all="ignore"):
        assert evaluate("power", bases, exponents).tolist() == np.power(bases, exponents).tolist()


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_a_wide_angle_leaves_the_rows_beside_it_alone(name):
    angles = np.linspace(-9, 9, 203)
    angles[::9], angles[5::31] = 1e22 * angles[::9], math.inf
    one_by_one = np.empty((len(angles), 1))
    for angle, out in zip(angles[:, None], one_by_one):
        loop_of(name)(angle, angle, out)
    np.testing.assert_array_equal(evaluate(name, angles), one_by_one.ravel())


@pytest.mark.parametrize(
    "call",
    [
        f"{function.code}({', '.join('xbb'[: len(function.derivatives)])})"
        for name, function in FORMULA_FUNCTIONS.items()
        if (PIECES / f"{function.code}.py.jinja").exists() and name != "where"
    ],
)
def test_a_function_of_one_row_refuses_an_array(call):
    namespace = {"__name__": __name__}
    exec(assemble([call.partition("(")[0]]) + f"\nrow = njit(lambda x, b: {call})", namespace)
    with pytest.raises(TypeError, match="For arrays, use predict"):
        namespace["row"](np.array([0.5, 2.0]), 1.0)


@pytest.mark.parametrize(
    "call",
    ["power(b, x)", "min(b, x)", "max(b, x)"]
    + ["where(x < 1, b, 2)", "where(b < 1, x, 2)", "where(b < 1, 2, x)"],
)
def test_a_model_refuses_an_array_in_any_argument(call):
    module = symfit.Model(f"a*{call}").module
    for function in (module.model, module.derivatives):
        with pytest.raises(TypeError, match="For arrays, use predict"):
            function(np.ones(len(module.PARAMETERS)), np.array([0.5, 2.0]))


def assembly_of(loop):
    """The loop's own instructions, without the Python wrapper that follows them."""
    return loop.inspect_asm(loop.signatures[0]).split(".Lfunc_end")[0]


@needs_avx2
@pytest.mark.parametrize("name", FUNCTIONS)
def test_vectorises_without_gathers_or_library_calls(name):
    assembly = assembly_of(loop_of(name))
    assert re.search(r"vfmadd\d+pd.*%[yz]mm", assembly)
    assert "gather" not in assembly
    if name in ("sin", "cos"):
        assert re.search("mend_if_wide_[48]", assembly)
    else:
        assert "call" not in assembly


# Each pattern is an operation that the shared work holds once.
EXPONENTIAL = r"= fcmp olt <.* -1\.0+e\+03"


@needs_avx2
@pytest.mark.parametrize(
    ("formula", "pattern"),
    [
        ("a*voigt_profile(x - 1, g, l)", r"call .* @voigt_line_[248]\("),
        ("a*tan(w*x + f)", r"call .* @mend_if_wide_[248]\("),
        ("a*sin(w*x + f)", r"call .* @mend_if_wide_[248]\("),
        ("a*x**b", "= fdiv <"),
        ("a*erf((x - m)/s)", EXPONENTIAL),
        ("a*erfc((x - m)/s)", EXPONENTIAL),
        ("a*tanh((x - m)/s)", EXPONENTIAL),
    ],
)
def test_a_function_shares_its_work_with_its_derivative(formula, pattern):
    derivatives = symfit.Model(formula).module.derivatives

    @njit("(f8[::1], f8[::1])", error_model="numpy")
    def loop(p, xs):
        now = p[0], p[1], p[2]
        for i in range(xs.size):
            results = derivatives(now, xs[i])
            xs[i] = results[0] + results[-1]

    code = loop.inspect_llvm(loop.signatures[0]).split("\n}\n")[0]
    # The loop may be unrolled, with one store for each copy.
    assert len(re.findall(pattern, code)) == code.count("store <") > 0


@needs_avx2
@pytest.mark.parametrize(
    ("processor", "tests"),
    [("haswell", "vectorises or wide_angle or same_bits"), ("nehalem", "mpmath or c99")],
)
def test_without_avx512_and_without_fma(processor, tests):
    settings = os.environ | {"NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": ""}
    files = [__file__, *(Path(__file__).with_name(name) for name in OTHER_FILES)]
    chosen = f"({tests}) and not avx512 and not interpreted"
    command = [sys.executable, "-m", "pytest", "-q", "-n0", *files, "-k", chosen]
    run = subprocess.run(command, env=settings, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout
