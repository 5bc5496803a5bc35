"""The elementary functions in templates/math, against mpmath and through vectorised loops."""

import functools
import itertools
import math
import platform
import re
from pathlib import Path

import llvmlite.binding
import mpmath
import numpy as np
import pytest

PIECES = Path(__file__).parents[1] / "templates" / "math"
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
FUNCTIONS = ["exp", "expm1", "log", "log1p", "power", "sin", "cos", "tanh", "atan"]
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
        return (
            np.concatenate([bases, between(0, 100), between(-10, 0)]),
            np.concatenate([exponents, between(-4, 4), np.rint(between(-200, 200))]),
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
    else:
        parts = [between(-0.7, 0.7), between(-3, 3), between(-22, 22), signed(anything)]
        parts += [signed(octaves(-30, 1)), neighbours([0.5, 1, 2, 20])]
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
    assert error <= (4 if name == "power" else 2), where


@pytest.mark.parametrize("name", FUNCTIONS)
def test_special_values_follow_c99(name):
    arguments = np.array(list(itertools.product(SPECIAL, repeat=2 if name == "power" else 1))).T
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(*arguments)
    for point, result, truth in zip(arguments.T, evaluate(name, *arguments), expected):
        if math.isfinite(truth) and abs(truth) not in (0, 1):
            assert abs(result - truth) <= 4 * math.ulp(truth), point
        else:
            assert repr(result) == repr(truth), point  # tells -0.0 from 0.0, and matches NaN


def assembly_of(loop):
    """The loop's own instructions, without the Python wrapper that follows them."""
    return loop.inspect_asm(loop.signatures[0]).split(".Lfunc_end")[0]


@needs_avx2
@pytest.mark.parametrize("name", FUNCTIONS)
def test_vectorises_and_calls_nothing(name):
    assembly = assembly_of(loop_of(name))
    assert re.search(r"vfmadd\d+pd.*%[yz]mm", assembly)
    assert "call" not in assembly


@needs_avx2
@pytest.mark.parametrize(
    ("expression", "shared_instruction"),
    [("exp(-y) * sin(y * x) + cos(y * x)", "vr(ou)?nd(scale)?"), ("power(x, y) * log(x)", "vdiv")],
)
def test_related_functions_share_their_work(expression, shared_instruction):
    assembly = assembly_of(compile_loop(expression))
    assert re.search(shared_instruction + r"pd.*%[yz]mm", assembly)
    # Vector bodies may be unrolled; the scalar remainder holds one copy of the same code.
    assert len(re.findall(shared_instruction + "sd", assembly)) == 1
