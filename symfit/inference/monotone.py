"""A curve as a table of points between which it only rises or only falls, and its inverse there."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from symfit.data.table import Floats
from symfit.inference.enclosure import Curve
from symfit.inference.roots import Draw, bracket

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
# A secant step below this share of its cell leaves an error of about the square of that.
_SETTLED = 1e-5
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
    x = with_edges(draw, np.union1d(points, np.linspace(low, high, cells + 1)))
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
    left, right, before, after = x[cells], x[cells + 1], y[cells] - values, y[cells + 1] - values
    is_left_nearer, is_rising = abs(before) < abs(after), after > before
    last, last_miss = np.where(is_left_nearer, right, left), np.where(is_left_nearer, after, before)
    at = left + (right - left) * np.nan_to_num(before / (before - after), nan=0.5).clip(0, 1)
    settled = _SETTLED * (right - left) + np.spacing(abs(left))
    found, places = at.copy(), np.arange(len(values))
    for _ in range(_MOST_STEPS):
        if not len(places):
            break
        miss = draw(at) - values
        is_past = (miss > 0) == is_rising
        left, right = np.where(is_past, left, at), np.where(is_past, at, right)
        step = np.where(miss == 0, 0.0, miss * (last - at) / (miss - last_miss))
        last, last_miss, at = at, miss, at + step
        is_inside = (left <= at) & (at <= right)
        if not is_inside.all():
            at = np.where(is_inside, at, (left + right) / 2)
        found[places] = at
        is_open = np.where(is_inside, abs(step) > settled, right - left > _SETTLED * settled)
        if not is_open.all():
            still = np.flatnonzero(is_open)
            state = places, values, left, right, at, last, last_miss, is_rising, settled
            places, values, left, right, at, last, last_miss, is_rising, settled = (
                each[still] for each in state
            )
    return found
