"""Arithmetic on intervals, rounded outwards. Each end may be an array."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

_ROUNDING = 2 * np.finfo(float).eps  # of one operation; library functions miss by up to this
_LARGEST = np.finfo(float).max


class Bounds(NamedTuple):
    low: Any
    high: Any

    @property
    def magnitude(self) -> Any:
        return np.maximum(abs(self.low), abs(self.high))

    def holds(self, value: float) -> Any:
        return (self.low <= value) & (value <= self.high)


ANY, ZERO, ONE = Bounds(-np.inf, np.inf), Bounds(0.0, 0.0), Bounds(1.0, 1.0)


def spanning(*values: Any) -> Bounds:
    """Rounded outwards. What overflowed is still finite on one side, so sums never give NaN."""
    low = np.minimum(reduce(np.minimum, values), _LARGEST)
    high = np.maximum(reduce(np.maximum, values), -_LARGEST)
    return Bounds(low - _ROUNDING * abs(low), high + _ROUNDING * abs(high))


def chosen(condition: Any, a: Bounds, b: Bounds) -> Bounds:
    return Bounds(np.where(condition, a.low, b.low), np.where(condition, a.high, b.high))


def one_or_both(is_a: Any, is_b: Any, a: Bounds, b: Bounds) -> Bounds:
    both = Bounds(np.fmin(a.low, b.low), np.fmax(a.high, b.high))
    return chosen(is_a, a, chosen(is_b, b, both))


def negative(a: Bounds) -> Bounds:
    return Bounds(-a.high, -a.low)


def total(a: Bounds, b: Bounds) -> Bounds:
    return spanning(a.low + b.low, a.high + b.high)


def product(a: Bounds, b: Bounds) -> Bounds:
    if a is ZERO or b is ZERO:
        return ZERO
    return spanning(*(np.where((p == 0) | (q == 0), 0.0, p * q) for p in a for q in b))


def absolute(a: Bounds) -> Bounds:
    return Bounds(np.maximum(np.maximum(a.low, -a.high), 0.0), a.magnitude)


def monotone(function: Callable[[Any], Any], a: Bounds, domain: Bounds = ANY) -> Bounds:
    return spanning(
        function(np.maximum(a.low, domain.low)), function(np.minimum(a.high, domain.high))
    )


def passes(a: Bounds, angle: float, period: float) -> Any:
    turns = spanning((a.low - angle) / period, (a.high - angle) / period)
    return np.ceil(turns.low) <= turns.high


def power(base: Bounds, exponent: Bounds) -> tuple[Bounds, Any]:
    if np.ndim(exponent.low) == 0 and exponent.low == exponent.high == np.round(exponent.low):
        whole = float(exponent.low)
        has_pole = base.holds(0) & (whole < 0)
        if whole % 2 == 0:
            return monotone(lambda u: np.power(u, whole), absolute(base)), has_pole
        return chosen(has_pole, ANY, monotone(lambda u: np.power(u, whole), base)), has_pole
    bases = np.maximum(base.low, 0.0), np.where(base.high < 0, np.nan, base.high)
    return spanning(*(np.power(u, v) for u in bases for v in exponent)), base.low <= 0
