"""Tail probabilities of chi-square and F (Press and others, Numerical Recipes, 6.2 and 6.4).

Every report's notes need some, and importing scipy.special would double the time of a command.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from itertools import count

# A sum or a fraction has converged once a term changes it by less than this share.
_SETTLED = 1e-14
# What stands in for a denominator of 0.
_TINY = 1e-300


def _fraction(first: float, terms: Iterable[tuple[float, float]]) -> float:
    """first + a1/(b1 + a2/(b2 + …)), by Lentz's method."""
    value, upper, lower = first, first, 0.0
    for a, b in terms:
        upper, lower = b + a / upper or _TINY, 1 / (b + a * lower or _TINY)
        value *= upper * lower
        if not abs(upper * lower - 1) > _SETTLED:
            break
    return value


def chi_square_tails(ratio: float, dof: float) -> tuple[float, float]:
    """The chances of a smaller and of a larger chi-square than `ratio` times its `dof`."""
    a, x = dof / 2, ratio * dof / 2
    if not 0 < x < math.inf:
        return float(x > 0), float(x <= 0)
    front = math.exp(a * math.log(x) - x - math.lgamma(a))
    if x >= a + 1:
        terms = ((i * (a - i), x + 1 - a + 2 * i) for i in count(1))
        above = front / _fraction(x + 1 - a, terms)
        return 1 - above, above
    total = term = 1 / a
    while term > _SETTLED * total:
        a += 1
        term *= x / a
        total += term
    return front * total, 1 - front * total


def _incomplete_beta(a: float, b: float, x: float, rest: float) -> float:
    """`rest` is 1 - x, with its own digits."""

    def terms() -> Iterator[tuple[float, float]]:
        for m in count():
            yield -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1)), 1.0
            yield (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2)), 1.0

    if not x > 0:
        return 0.0
    whole = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return math.exp(a * math.log(x) + b * math.log(rest) - whole) / a / _fraction(1.0, terms())


def f_tail(ratio: float, top: float, bottom: float) -> float:
    """The chance of a larger ratio of two mean squares, on these degrees of freedom."""
    a, b, odds = bottom / 2, top / 2, ratio * top / bottom
    if not odds < math.inf:
        return 0.0 if odds > 0 else math.nan
    x, rest = 1 / (1 + odds), odds / (1 + odds)
    if x < (a + 1) / (a + b + 2):  # where the fraction converges quickly
        return _incomplete_beta(a, b, x, rest)
    return 1 - _incomplete_beta(b, a, rest, x)
