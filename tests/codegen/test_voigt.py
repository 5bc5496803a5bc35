"""The Voigt profile and its three slopes, against mpmath and SciPy."""

import functools
import re

import mpmath
import numpy as np
import pytest
import sympy
from numba import njit
from scipy import special
from test_vector_math import CALLER_FLAGS, assemble, needs_avx2

import symfit
from symfit.formula.derivatives.symbolic import CALLS, to_standard
from symfit.formula.language.functions import FUNCTIONS, SLOPES

NAMES = "voigt_profile", "voigt_slope_u", "voigt_slope_g", "voigt_slope_l"
SIGMAS = np.sqrt(8 * np.log(2))  # in a Gaussian's full width


def exact_voigt(u, fwhm_g, fwhm_l):
    """The value and the slopes, and then the moduli of which they are the real parts."""
    s = abs(fwhm_g) / (2 * mpmath.sqrt(mpmath.log(2)))
    z = mpmath.mpc(u, abs(fwhm_l) / 2) / s
    w = mpmath.exp(-z * z) * mpmath.erfc(-1j * z)
    rise = 2j / mpmath.sqrt(mpmath.pi) - 2 * z * w
    parts = w, rise / s, -(w + z * rise) / fwhm_g, (-1j if fwhm_l < 0 else 1j) * rise / (2 * s)
    parts = [part / (s * mpmath.sqrt(mpmath.pi)) for part in parts]
    return [*(part.real for part in parts), *map(abs, parts)]


@functools.cache
def loop():
    namespace = {"__name__": __name__}
    exec(assemble(NAMES), namespace)
    value, slope_u, slope_g, slope_l = (namespace[name] for name in NAMES)

    @njit("void(f8[:, ::1], f8[:, ::1])", error_model="numpy", fastmath=CALLER_FLAGS)
    def run(rows, out):
        for i in range(out.shape[1]):
            row = rows[0, i], rows[1, i], rows[2, i]
            out[0, i], out[1, i] = value(*row), slope_u(*row)
            out[2, i], out[3, i] = slope_g(*row), slope_l(*row)

    return run


def compiled(*arguments):
    # Padded, so that every argument passes through the vector body and not the scalar remainder.
    rows = np.hstack([np.broadcast_arrays(*map(np.atleast_1d, arguments)), np.ones((3, 64))])
    out = np.empty((4, rows.shape[1]))
    loop()(rows, out)
    return out[:, :-64]


def interpreted(*arguments):
    functions = FUNCTIONS[NAMES[0]].evaluate, *map(SLOPES.get, NAMES[1:])
    return np.array([function(*map(np.atleast_1d, arguments)) for function in functions])


@functools.cache
def cases(count=150):
    """Near the centre, in Gaussian wings, on the rule's nodes, and at any ratio of the three."""
    uniform = functools.partial(np.random.default_rng(0).uniform, size=count)
    faint = 10 ** uniform(-40, 0) * (uniform() > 0.3)
    x = np.concatenate([uniform(-9, 9), uniform(0, 26), np.arange(count) / 8, 10 ** uniform(-8, 8)])
    y = np.concatenate([uniform(0, 8), faint, faint, 10 ** uniform(-8, 8)])
    widths = np.concatenate([10 ** uniform(-3, 3) for _ in range(4)])
    s = widths * np.sqrt(2) / SIGMAS
    arguments = x * s, widths, 2 * y * s
    with mpmath.workdps(110):
        exact = [exact_voigt(*map(mpmath.mpf, row)) for row in zip(*arguments)]
    return arguments, x, y, np.array(exact, dtype=float).T


@pytest.mark.parametrize("evaluate", [compiled, interpreted])
def test_agrees_with_mpmath(evaluate):
    arguments, x, y, exact = cases()
    errors = abs(evaluate(*arguments) - exact[:4])
    assert (errors[0] <= 3e-15 * exact[0]).all()
    assert (errors[1] <= 1e-13 * abs(exact[1])).all()
    # The slopes for the widths pass through zero, but not in the wings near the real axis.
    is_wing = (abs(x) > 3) & (y < abs(x) / 3)
    sizes = np.where(is_wing, abs(exact[2:4]), exact[6:])
    assert (errors[2:] <= 2e-13 * sizes).all()


@pytest.mark.parametrize("evaluate", [compiled, interpreted])
def test_agrees_with_scipy(evaluate):
    (u, fwhm_g, fwhm_l), x, y, _ = cases()
    expected = special.voigt_profile(u, fwhm_g / SIGMAS, fwhm_l / 2)
    is_sharp = (abs(x) < 12) | (y > 1e-50)  # beyond, SciPy's own rounding of x**2 shows
    assert abs(evaluate(u, fwhm_g, fwhm_l)[0] / expected - 1)[is_sharp].max() < 1e-13


@pytest.mark.parametrize("evaluate", [compiled, interpreted])
@pytest.mark.parametrize("fwhm_g", [0.0, 1e-200, 1e-9])
def test_without_a_gaussian_width_it_is_a_lorentzian(evaluate, fwhm_g):
    u, h = np.array([0, 1e-9, 0.2, -3, 1e9]), 0.7
    below = u**2 + h**2
    bend = h * (6 * u**2 - 2 * h**2) / below**3
    trace = fwhm_g or 1e-7 * h * SIGMAS / 2**0.5  # at 0, the slope only points the way off it
    expected = [h / below, -2 * u * h / below**2, bend * trace / SIGMAS**2]
    expected.append((u**2 - h**2) / below**2 / 2)
    np.testing.assert_allclose(np.pi * evaluate(u, fwhm_g, 2 * h), expected, rtol=1e-13)


@pytest.mark.parametrize("evaluate", [compiled, interpreted])
def test_without_a_lorentzian_width_it_is_a_gaussian(evaluate):
    u = np.array([0, 1e-9, 0.2, -3, 8, 1e9])
    bell = np.exp(-(u**2) / 2) / np.sqrt(2 * np.pi)
    found = evaluate(u, SIGMAS, 0.0)
    np.testing.assert_allclose(found[:3], [bell, -u * bell, (u**2 - 1) * bell / SIGMAS], rtol=1e-13)
    rise = (u * np.sqrt(2) * special.dawsn(u / np.sqrt(2)) - 1) / (2 * np.pi)
    np.testing.assert_allclose(found[3], [*rise[:-1], 1e-18 / (2 * np.pi)], rtol=1e-12)


@pytest.mark.parametrize("evaluate", [compiled, interpreted])
def test_signs_scales_and_edges(evaluate):
    plain = evaluate(0.3, 1.1, 0.4)[:, 0]
    assert (evaluate(-0.3, -1.1, -0.4)[:, 0] == plain * [1, -1, -1, -1]).all()
    for scale in (2.0**-400, 2.0**400):
        found = evaluate(0.3 * scale, 1.1 * scale, 0.4 * scale)[:, 0]
        assert (found * scale * [1, scale, scale, scale] == plain).all()
    assert evaluate([0.0, 2.0], 0.0, 0.0)[0].tolist() == [np.inf, 0]
    assert (evaluate(*np.where(np.eye(3), np.inf, 1.0)) == 0).all()
    assert np.isnan(evaluate(*np.where(np.eye(3), np.nan, 1.0))).all()


def test_the_sympy_forms_have_the_same_values():
    symbols, row = sympy.symbols("u g l"), (0.3, -1.1, -0.4)
    forms = [to_standard(CALLS[name](*symbols)) for name in NAMES]
    found = sympy.lambdify(symbols, forms, "mpmath")(*row)
    assert [*map(float, found)] == pytest.approx(interpreted(*row)[:, 0], rel=1e-13)


def test_a_row_gives_the_same_bits_alone_as_in_a_vector():
    rows, out = np.array(cases()[0]), np.empty((4, 1))
    for row, expected in zip(rows.T, compiled(*rows).T):
        loop()(row.reshape(3, 1).copy(), out)
        assert (out[:, 0] == expected).all()


@needs_avx2
def test_many_peaks_share_one_function_that_vectorises():
    terms = " + ".join(f"a{k}*voigt_profile(x - c{k}, g{k}, l{k})" for k in range(3))
    derivatives = symfit.Model(terms).module.derivatives

    @njit("(f8[::1], f8[::1])", error_model="numpy")
    def run(p, xs):
        now = p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7], p[8], p[9], p[10], p[11]
        for i in range(xs.size):
            results = derivatives(now, xs[i])
            xs[i] = results[0] + results[2] + results[7] + results[12]

    code = run.inspect_llvm(run.signatures[0]).split("\n}\n")[0]
    assert len(re.findall(r"call .* @voigt_line_[248]\(", code)) == 3 * code.count("store <") > 0
