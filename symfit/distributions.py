"""Quantiles of Student's t, and the tails of chi-square and F (Numerical Recipes, 6.2 and 6.4).

Every report needs some, and importing scipy.special would double the time of a cached command.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import count
from statistics import NormalDist

# A sum or a fraction has converged once a term changes it by less than this share.
_SETTLED = 1e-14
# What stands in for a denominator of 0.
_TINY = 1e-300
# From so many degrees of freedom on, four terms of t's expansion are as good as the exact sum.
_MANY = 1000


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
    """The chance of a larger ratio of two mean squares, on these degrees of freedom.

    The second are infinite where the noise is known, which makes this a test by chi-square.
    """
    if bottom == math.inf:
        return chi_square_tails(ratio, top)[1]
    a, b, odds = bottom / 2, top / 2, ratio * top / bottom
    if not odds < math.inf:
        return 0.0 if odds > 0 else math.nan
    x, rest = 1 / (1 + odds), odds / (1 + odds)
    if x < (a + 1) / (a + b + 2):  # where the fraction converges quickly
        return _incomplete_beta(a, b, x, rest)
    return 1 - _incomplete_beta(b, a, rest, x)


def _coverage(angle: float, dof: int) -> tuple[float, float]:
    """The probability that |t| < sqrt(dof)*tan(angle), and its slope in the angle.

    It is the normalised integral of cos**(dof - 1), which integration by parts turns into a sum.
    """
    sine, cosine = math.sin(angle), math.cos(angle)
    total, slope = (angle * 2 / math.pi, 2 / math.pi) if dof % 2 else (sine, cosine)
    for power in range(3 - dof % 2, dof, 2):
        total += slope * cosine * sine / (power - 1)
        slope *= cosine * cosine * power / (power - 1)
    return total, slope


@lru_cache(maxsize=256)
def two_sided_quantile(level: float, dof: float) -> float:
    """The t that |T| stays under with probability `level`. An infinite `dof` gives the normal."""
    if not dof > 0:
        return math.nan
    z = -NormalDist().inv_cdf((1 - level) / 2)
    if dof >= _MANY:
        s = z * z
        terms = (
            (s + 1) / 4,
            ((5 * s + 16) * s + 3) / 96,
            (((3 * s + 19) * s + 17) * s - 15) / 384,
            ((((79 * s + 776) * s + 1482) * s - 1920) * s - 945) / 92160,
        )
        return z * (1 + sum(term / dof**order for order, term in enumerate(terms, 1)))
    angle = math.atan(z / math.sqrt(dof))
    for _ in range(200):  # Newton's steps rise to the root of a concave function
        covered, slope = _coverage(angle, int(dof))
        if level - covered <= 1e-16:
            break
        angle += (level - covered) / slope
    return math.sqrt(dof) * math.tan(angle)
