"""Every x in a range at which a curve has a given value.

Stretches are cut up until interval arithmetic shows that each holds one root at most. So no peak
is too narrow and no wave too fast, and the rows are not needed.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from symfit.data.table import Floats
from symfit.errors import SymfitError
from symfit.inference.inversion.enclosure import Curve

# The range starts as so many points, and a doubtful cell is cut into so many.
_FIRST_POINTS, _CUTS = 257, 8
# Cutting ends at cells of a few floats, or round zero at this share of the range.
_FEW_FLOATS, _NARROWEST = 4, 1e-30
# More cells than this at once take gigabytes, and mean some hundred thousand roots.
_MOST_CELLS = 2_000_000
# Rounding has no bounds at a pole or a jump. It excuses a miss of this share of the curve at most.
_MOST_ROUNDING = 1e-6
# Roots are distinct if the curve leaves the value by so many times its rounding between them.
_APART = 4
# A bracket is cut into 32 cells in each round, so these gain 60 bits: more than a double holds.
_BRACKET_POINTS, _BRACKET_ROUNDS = 33, 12
# Across a pole or a jump, the last bracket keeps more than this share of the cell's change.
_JUMP = 0.1

Draw = Callable[[Floats], Floats]


def bracket(is_inside: Callable[[Floats], Any], inside: Floats, outside: Floats) -> Floats:
    """For each pair, the two closest points between which `is_inside` turns false."""
    pairs = np.arange(len(inside))
    for _ in range(_BRACKET_ROUNDS if len(pairs) else 0):
        grid = np.linspace(inside, outside, _BRACKET_POINTS)
        stays = np.vstack([is_inside(grid[:-1]), np.zeros(len(pairs), dtype=bool)])
        first = np.maximum(stays.argmin(axis=0), 1)
        inside, outside = grid[first - 1, pairs], grid[first, pairs]
    return np.array([inside, outside])


def _is_doubtful(curve: Curve, miss: Draw, value: float, left: Floats, right: Floats) -> Any:
    """Whether a cell may hold roots that the signs at its ends do not show."""
    bounds, slope = curve.over(left, right)
    is_monotone = (slope.low >= 0) | (slope.high <= 0)
    is_doubtful = np.broadcast_to(bounds.holds(value) & ~np.asarray(is_monotone), left.shape).copy()
    if is_doubtful.any():
        # Where terms cancel, the slope bounds the curve far more tightly than its own bounds do.
        change = (slope.magnitude * (right - left))[is_doubtful]
        height = np.broadcast_to(bounds.high - bounds.low, left.shape)[is_doubtful]
        ends = np.array([left[is_doubtful], right[is_doubtful]])
        rounding = curve.rounding(ends)
        is_beyond = (abs(miss(ends)) > change + rounding).any(axis=0)
        least = rounding.min(axis=0)
        is_flat = (np.fmin(change, height / 2) <= least) & np.isfinite(least)
        is_doubtful[is_doubtful] = ~(is_beyond | is_flat)
    return is_doubtful


def _separating_points(curve: Curve, miss: Draw, value: float, first: Floats) -> Floats:
    points, left, right = [first], first[:-1], first[1:]
    while len(left):
        if len(left) > _MOST_CELLS:
            raise SymfitError(
                f"The curve comes to {value:g} too often to list. Fit a shorter stretch of data."
            )
        narrowest = _FEW_FLOATS * np.spacing(abs(left)) + _NARROWEST * (first[-1] - first[0])
        is_cut = _is_doubtful(curve, miss, value, left, right) & (right - left > narrowest)
        cuts = np.linspace(left[is_cut], right[is_cut], _CUTS + 1)
        points.append(cuts[1:-1].ravel())
        left, right = cuts[:-1].ravel(), cuts[1:].ravel()
    return np.unique(np.concatenate(points))


@np.errstate(all="ignore")
def find_roots(curve: Curve, draw: Draw, value: float, low: float, high: float) -> Floats:
    """In rising order. `draw` gives the curve's values. A tangent or a plateau is one root."""

    def miss(x: Floats) -> Floats:
        return draw(x) - value

    spacings = [np.linspace(low, high, _FIRST_POINTS), np.zeros(1)]
    if low > 0:
        spacings.append(np.geomspace(low, high, _FIRST_POINTS))
    first = np.unique(np.concatenate(spacings).clip(low, high))
    size = abs(value) + np.median(np.nan_to_num(abs(draw(first)), posinf=0.0))
    points = _separating_points(curve, miss, value, first)
    misses, rounding = miss(points), np.fmin(curve.rounding(points), _MOST_ROUNDING * size)

    signs = np.sign(misses)
    cells = np.flatnonzero(signs[:-1] * signs[1:] < 0)
    ends = bracket(lambda x: miss(x) * signs[cells] > 0, points[cells], points[cells + 1])
    step = np.ptp(miss(ends), axis=0)
    is_crossing = np.isfinite(step) & (step <= _JUMP * abs(np.diff(misses)[cells]))
    hits = np.flatnonzero(abs(misses) <= rounding)
    roots = np.concatenate([points[hits], ends.mean(axis=0)[is_crossing]])

    # Rounding can make many roots of one. The closest of them stands for all.
    is_away = ~(abs(misses) <= _APART * rounding)
    visits = np.cumsum(is_away)[np.concatenate([hits, cells[is_crossing]])]
    order = np.lexsort((roots, abs(miss(roots)), visits))
    return np.asarray(roots[order][np.diff(visits[order], prepend=-1) > 0])
