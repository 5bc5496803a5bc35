"""Bounds on each function that a formula may call, and on the slopes that no formula gives."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from symfit.formula.language.functions import FUNCTIONS, SLOPES
from symfit.inference.inversion.bounds import (
    ANY,
    ZERO,
    Bounds,
    absolute,
    chosen,
    monotone,
    negative,
    passes,
    power,
    product,
    spanning,
    total,
)

_SPECIAL_ROUNDING = 1e-14  # the NumPy forms of templates/math miss by up to this share
_FLAT_TOP = 1e-9  # within this share of its width, a peak is a parabola to the last digit
# From 0, sinc falls until its first trough, and its slope until it is steepest: just past these.
_SINC_TROUGH, _SINC_STEEPEST = 4.49, 2.08
_MINUS_ONE = Bounds(-1.0, -1.0)

# Functions that only rise or only fall, and where each is defined.
_MONOTONE = {
    **dict.fromkeys(("exp", "expm1", "cbrt", "atan", "sinh", "asinh", "tanh"), ANY),
    **dict.fromkeys(("log", "log10", "log2", "sqrt"), Bounds(0.0, np.inf)),
    **dict.fromkeys(("asin", "acos", "atanh"), Bounds(-1.0, 1.0)),
    "log1p": Bounds(-1.0, np.inf),
    "acosh": Bounds(1.0, np.inf),
}
_CRESTS = {"sin": np.pi / 2, "cos": 0.0}


def _loosened(a: Bounds) -> Bounds:
    return product(a, Bounds(1 - _SPECIAL_ROUNDING, 1 + _SPECIAL_ROUNDING))


def _inverse(a: Bounds) -> Bounds:
    return power(a, _MINUS_ONE)[0]


def _loosely_monotone(function: Callable[[Any], Any], a: Bounds, domain: Bounds = ANY) -> Bounds:
    return _loosened(monotone(function, a, domain))


def _clipped(a: Bounds, size: float) -> Bounds:
    return Bounds(np.maximum(a.low, -size), np.minimum(a.high, size))


def _sinc(a: Bounds) -> Bounds:
    size = absolute(a)
    far = _clipped(product(call_bounds("sin", size)[0], _inverse(size)), 1.0)
    return chosen(
        size.high < _SINC_TROUGH, _loosely_monotone(FUNCTIONS["sinc"].evaluate, size), far
    )


def _sinc_slope(a: Bounds) -> Bounds:
    far = _clipped(product(total(call_bounds("cos", a)[0], negative(_sinc(a))), _inverse(a)), 0.5)
    return chosen(a.magnitude < _SINC_STEEPEST, _loosely_monotone(SLOPES["sinc_slope"], a), far)


def _has_gamma_pole(a: Bounds) -> Any:
    return np.ceil(a.low) <= np.minimum(a.high, 0.0)


def _near_zeros(a: Bounds, values: Bounds) -> Bounds:
    """Allow for the terms that cancel where digamma or lgamma passes through zero."""
    slack = _SPECIAL_ROUNDING * (1 + np.log1p(a.magnitude))
    return total(_loosened(values), Bounds(-slack, slack))


def _digamma(a: Bounds) -> Bounds:
    """It rises from each pole to the next."""
    return chosen(_has_gamma_pole(a), ANY, _near_zeros(a, monotone(SLOPES["digamma"], a)))


def _convex(function: Callable[[Any], Any], slope: Callable[[Any], Any], a: Bounds) -> Bounds:
    """A convex function is highest at an end, and lies above its tangents."""
    (left, right), (first, last), width = map(function, a), map(slope, a), a.high - a.low
    ends = spanning(left, right)
    floor = np.maximum(left + first * width, right - last * width)
    return Bounds(np.where((first < 0) & (last > 0), floor, ends.low), ends.high)


def _lgamma(a: Bounds) -> Bounds:
    between = _convex(FUNCTIONS["lgamma"].evaluate, SLOPES["digamma"], a)
    return chosen(_has_gamma_pole(a), ANY, _near_zeros(a, between))


def _gamma(a: Bounds) -> Bounds:
    size = monotone(np.exp, _lgamma(a))
    is_negative = (a.low < 0) & (np.floor(a.low) % 2 == 1)
    return chosen(_has_gamma_pole(a), ANY, chosen(is_negative, negative(size), size))


def _voigt_fall(u: Any, fwhm_g: Any, fwhm_l: Any) -> Any:
    """-V'(u)/u, which is positive and falls with |u|, as V does."""
    u = np.maximum(u, _FLAT_TOP * (fwhm_g + fwhm_l))
    return -SLOPES["voigt_slope_u"](u, fwhm_g, fwhm_l) / u


def _voigt_mixture(function: Callable[..., Any], degree: int, u: Bounds, *widths: Bounds) -> Bounds:
    """A Voigt line is a mixture of Gaussians, and none widens by more than the widths do.

    `function` is such a mixture of exp(-(u/sigma)**2/2)/sigma**degree.
    """
    near, far = absolute(u)
    narrow, wide = zip(*map(absolute, widths))
    growth = reduce(np.maximum, (np.where(a == b, 1.0, b / a) for a, b in zip(narrow, wide)))
    least, most = function(far, *narrow), function(near, *wide)
    low = np.where(growth == np.inf, 0.0, least / growth**degree)
    return _loosened(Bounds(low, np.where(growth == np.inf, np.inf, most * growth**degree)))


def _voigt(u: Bounds, *widths: Bounds) -> Bounds:
    return _voigt_mixture(FUNCTIONS["voigt_profile"].evaluate, 1, u, *widths)


def _voigt_slope_u(u: Bounds, *widths: Bounds) -> Bounds:
    return product(negative(u), _voigt_mixture(_voigt_fall, 3, u, *widths))


def _voigt_slope_width(which: int, u: Bounds, *widths: Bounds) -> Bounds:
    """Each width times its slope lies between -V and -u V'."""
    rise = product(negative(u), _voigt_slope_u(u, *widths))
    scaled = Bounds(-_voigt(u, *widths).high, rise.high)
    return product(scaled, _inverse(widths[which]))


SLOPE_BOUNDS: dict[str, Callable[..., Bounds]] = {
    "sinc_slope": _sinc_slope,
    "erfcx_slope": partial(_loosely_monotone, SLOPES["erfcx_slope"]),
    "digamma": _digamma,
    "gamma_slope": lambda a: product(_gamma(a), _digamma(a)),
    "voigt_slope_u": _voigt_slope_u,
    "voigt_slope_g": partial(_voigt_slope_width, 0),
    "voigt_slope_l": partial(_voigt_slope_width, 1),
}


def call_bounds(name: str, a: Bounds, b: Bounds = ZERO, c: Bounds = ZERO) -> tuple[Bounds, Any]:
    """A function's bounds, and whether it may break off or jump within them."""
    function = FUNCTIONS[name].evaluate
    if name == "voigt_profile":
        return _voigt(a, b, c), b.holds(0) & c.holds(0)
    if domain := _MONOTONE.get(name):
        return monotone(function, a, domain), (a.low < domain.low) | (a.high > domain.high)
    if name in _CRESTS:
        ends, crest = monotone(function, a), _CRESTS[name]
        low = np.where(passes(a, crest + np.pi, 2 * np.pi), -1.0, ends.low)
        return Bounds(low, np.where(passes(a, crest, 2 * np.pi), 1.0, ends.high)), False
    if name in ("abs", "cosh"):
        return monotone(function, absolute(a)), False
    if name == "sign":
        return Bounds(*map(function, a)), a.holds(0)
    if name == "sinc":
        return _sinc(a), False
    if name in ("erf", "erfc", "erfcx"):
        return _loosely_monotone(function, a), False
    if name == "lambertw":
        return _loosely_monotone(function, a, Bounds(-1 / np.e, np.inf)), a.low < -1 / np.e
    if name in ("gamma", "lgamma"):
        return (_gamma if name == "gamma" else _lgamma)(a), _has_gamma_pole(a)
    if name == "power":
        return power(a, b)
    if name == "tan":
        has_pole = passes(a, np.pi / 2, np.pi)
        return chosen(has_pole, ANY, monotone(function, a)), has_pole
    if name == "atan2":
        is_cut = a.holds(0) & (b.low <= 0)
        corners = spanning(*(function(u, v) for u in a for v in b))
        return chosen(is_cut, spanning(-np.pi, np.pi), corners), is_cut
    raise NotImplementedError(f"No bounds are known for {name}.")
