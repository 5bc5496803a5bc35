"""A curve as a table of points between which it only rises or only falls, and its inverse there."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from symfit.data.table import Floats
from symfit.inference.inversion.enclosure import Curve
from symfit.inference.inversion.roots import Draw, bracket

# A cell in which the curve may turn is cut into so many, so many times, or until there are so many
# such cells: terms that cancel leave doubts which no cutting removes.
_CUTS, _ROUNDS, _MOST_DOUBTS = 8, 18, 4096
# The search for turns begins with so many points, and a cell is done once it is this flat, as a
# share of the curve's size.
_FIRST_POINTS, _FLAT = 257, 1e-12
# A last cell across which the curve changes by this share of its size holds a jump or a pole.
_JUMP = 1e-6
# Powers and logarithms need points that crowd towards zero, down to this share of the range.
_NEAR_ZERO = np.geomspace(1e-15, 1, 256)
_DECADES = 1e6  # and many of them over this ratio
# A secant step below this share of its cell leaves an error of about the square of that.
_SETTLED = 1e-5
# A first step is enough if it leaves an error below these shares of x and of its cell.
_CLOSE, _CLOSE_IN_CELL = 1e-10, 1e-6
_MOST_STEPS, _HALVINGS = 100, 30


class Course(NamedTuple):
    x: Floats  # rising
    y: Floats
    is_gap: Any  # by cell: the curve jumps there, or is undefined


def round_zero(low: float, high: float) -> Floats:
    reach = max(-low, high) * _NEAR_ZERO
    points = np.concatenate([-reach, [0.0], reach])
    return points[(low <= points) & (points <= high)]


def with_edges(draw: Draw, x: Floats) -> Floats:
    """With the two closest points round each place where the curve ceases to be defined."""
    is_defined = ~np.isnan(draw(x))
    if not len(cells := np.flatnonzero(is_defined[1:] != is_defined[:-1])):
        return x
    inside, outside = x[cells + ~is_defined[cells]], x[cells + is_defined[cells]]
    return np.union1d(x, bracket(lambda at: ~np.isnan(draw(at)), inside, outside))


def _turns(curve: Curve, first: Floats, size: float) -> tuple[Floats, Floats]:
    """Points that close in on every turn; and the left ends of the cells that may hold a jump."""
    points, left, right, broken = [first], first[:-1], first[1:], [first[:0]]
    for rounds_left in reversed(range(_ROUNDS)):
        bounds, slope = curve.over(left, right)
        height = np.fmin(bounds.high - bounds.low, slope.magnitude * (right - left))
        is_cut = (slope.low < 0) & (slope.high > 0) & (height > _FLAT * size)
        is_last = (right - left <= _CUTS * np.spacing(abs(left))) | (not rounds_left)
        broken.append(left[is_cut & is_last])
        is_cut &= ~is_last
        if not 0 < is_cut.sum() <= _MOST_DOUBTS:
            break
        cuts = np.linspace(left[is_cut], right[is_cut], _CUTS + 1)
        points.append(cuts[1:-1].ravel())
        left, right = cuts[:-1].ravel(), cuts[1:].ravel()
    return np.concatenate(points), np.concatenate(broken)


def course_of(curve: Curve, draw: Draw, low: float, high: float, cells: int) -> Course:
    """In at least so many cells."""
    first = np.union1d(np.linspace(low, high, _FIRST_POINTS), round_zero(low, high))
    sizes = abs(draw(first))
    size = float(np.quantile(np.append(sizes[np.isfinite(sizes)], 0.0), 0.9))
    points, broken = _turns(curve, first, size)
    even = [np.linspace(low, high, cells + 1)]
    if low >= 0:  # as doses are spaced
        even.append(np.geomspace(max(low, high / _DECADES), high, cells).clip(low, high))
    x = with_edges(draw, np.unique(np.concatenate([points, *even])))
    y = draw(x)
    is_narrow = np.isin(x[:-1], broken) | (np.diff(x) <= _CUTS * np.spacing(abs(x[:-1])))
    change = abs(np.diff(y))
    return Course(x, y, ~np.isfinite(change) | (is_narrow & (change > _JUMP * size)))


def last_inside(is_inside: Callable[[Floats], Any], inside: Floats, outside: Floats) -> Floats:
    """By halving, for a curve of steps."""
    for _ in range(_HALVINGS):
        middle = (inside + outside) / 2
        stays = is_inside(middle)
        inside, outside = np.where(stays, middle, inside), np.where(stays, outside, middle)
    return inside


def crossings(
    draw: Callable[[Floats], Floats], values: Floats, x: Floats, y: Floats, cells: Any
) -> Floats:
    """Where `draw`, whose table is `x` and `y`, has each value in that value's cell.

    Secant steps begin from the table. One that leaves its bracket halves that instead.
    """
    left, before = x[cells], y[cells] - values
    width, rise = x[cells + 1] - left, y[cells + 1] - y[cells]
    share = np.fmin(np.fmax(-before / rise, 0.0), 1.0)
    at = left + width * share
    miss = draw(at) - values
    step = -miss * width / rise
    # In a fine table, that step along the chord is enough for nearly all. Its size tells how much
    # the cell bends, and so what error it leaves.
    found, allowed = at + step, np.minimum(_CLOSE * abs(at), _CLOSE_IN_CELL * width)
    is_close = 2 * step * step <= allowed * width * share * (1 - share)
    places = np.flatnonzero(~is_close | np.isinf(rise))
    left, right, is_rising = left[places], x[cells[places] + 1], rise[places] > 0
    at, miss, values = at[places], miss[places], values[places]
    settled = _SETTLED * (right - left) + np.spacing(abs(left))
    is_left_further = at - left > right - at
    last = np.where(is_left_further, left, right)
    last_miss = y[cells[places] + ~is_left_further] - values
    for _ in range(_MOST_STEPS if len(places) else 0):
        is_past = (miss > 0) == is_rising
        left, right = np.where(is_past, left, at), np.where(is_past, at, right)
        step = np.where(miss == 0, 0.0, miss * (last - at) / (miss - last_miss))
        last, last_miss, at = at, miss, at + step
        is_inside = (left <= at) & (at <= right)
        found[places] = at = np.where(is_inside, at, (left + right) / 2)
        is_open = np.where(is_inside, abs(step) > settled, right - left > _SETTLED * settled)
        if not is_open.any():
            break
        state = places, values, left, right, at, last, last_miss, is_rising, settled
        places, values, left, right, at, last, last_miss, is_rising, settled = (
            each[is_open] for each in state
        )
        miss = draw(at) - values
    return found
