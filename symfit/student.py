"""Quantiles of Student's t.

Every report needs one, and importing scipy.special would double the time of a cached command.
"""

import math
from functools import lru_cache
from statistics import NormalDist

# From here on, four terms of the expansion in 1/dof are as good as the exact sum.
_MANY = 1000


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
