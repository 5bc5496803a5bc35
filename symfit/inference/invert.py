"""Read a calibration curve backwards: the x at which it reaches a given value."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from symfit.data.table import Floats
from symfit.errors import SymfitError, either
from symfit.inference.fitted import Fitted, Interval
from symfit.solve.options import number

# Points at which crossings are looked for. Two within one cell are missed.
_GRID = 4097
# A point is a root if it misses the value by this share of it, about two roundings.
_HIT = 4e-16
# A bracket is cut into 32 cells in each round, so these gain 60 bits: more than a double holds.
_BRACKET_POINTS, _BRACKET_ROUNDS = 33, 12
# Across a pole or a jump, the last bracket keeps more than this share of the cell's change.
_JUMP = 0.1
# A band is followed from a root between these multiples of the data's range, in steps of 2.5%.
# If it still holds the value at the furthest, the interval is open.
_NEAREST, _FURTHEST, _PATH_POINTS = 1e-12, 1e4, 1500
_INVERT = either(python="invert", command="--invert")


class Inversion(NamedTuple):
    """An end is infinite where the band never closes on that side."""

    x: float
    confidence: Interval  # if the value is known exactly
    prediction: Interval  # if the value is one new measurement


def _bracket(is_inside: Callable[[Floats], Any], inside: float, outside: float) -> Floats:
    """The two points, as close as float64 allows, between which `is_inside` turns false."""
    for _ in range(_BRACKET_ROUNDS):
        grid = np.linspace(inside, outside, _BRACKET_POINTS)
        first = max(int(np.argmin(np.append(is_inside(grid[:-1]), False))), 1)
        inside, outside = grid[first - 1], grid[first]
    return np.array([inside, outside])


def _crossing(miss: Callable[[Floats], Floats], cell: Floats) -> list[float]:
    """The root in a cell over which `miss` changes sign; none if it does so by a pole or a jump."""
    misses = miss(cell)
    ends = _bracket(lambda x: miss(x) * np.sign(misses[0]) > 0, *cell)
    is_continuous = np.ptp(miss(ends)) <= _JUMP * np.ptp(misses)
    return [float(ends.mean())] if is_continuous else []


def _interval(is_inside: Callable[[Floats], Any], root: float, span: float) -> Interval:
    """The stretch round the root over which the band holds the value."""
    ends = []
    for sign in (-1.0, 1.0):
        path = root + sign * span * np.append(0.0, np.geomspace(_NEAREST, _FURTHEST, _PATH_POINTS))
        outside = np.flatnonzero(~is_inside(path[1:]))
        if len(outside):
            ends.append(float(_bracket(is_inside, path[outside[0]], path[outside[0] + 1]).mean()))
        else:
            ends.append(sign * np.inf)
    return Interval(*ends)


def invert(fit: Fitted, value: float, level: float) -> list[Inversion]:
    value = number(value, "The value to invert")
    if len(fit.equation.variables) != 1:
        raise SymfitError(f"{_INVERT} needs a formula with exactly one variable.")
    if fit.status == "failed":
        return []
    ((low, high),) = fit.extent
    spacings = [np.linspace(low, high, _GRID)]
    if kept := fit.kept_rows(_GRID):
        spacings += kept.variables
    if low > 0:
        spacings.append(np.geomspace(low, high, _GRID))
    grid = np.unique(np.concatenate(spacings).clip(low, high))

    def miss(x: Floats) -> Floats:
        return fit.curve([x])[0] - value

    misses = miss(grid)
    is_hit = abs(misses) <= _HIT * abs(value)
    signs = np.where(is_hit, 0.0, np.sign(misses))
    roots = list(grid[is_hit & ~np.append(False, is_hit[:-1])])
    for i in np.flatnonzero(signs[:-1] * signs[1:] < 0):
        roots += _crossing(miss, grid[i : i + 2])

    def interval(root: float, band: str) -> Interval:
        def is_inside(x: Floats) -> Floats:
            edges = getattr(fit.bands([x], level), band)
            return (edges.low <= value) & (value <= edges.high)

        if np.isnan(getattr(fit.bands([np.array(root)], level), band).low):
            return Interval(np.nan, np.nan)
        return _interval(is_inside, root, high - low)

    return [
        Inversion(float(x), interval(x, "confidence"), interval(x, "prediction"))
        for x in sorted(roots)
    ]
