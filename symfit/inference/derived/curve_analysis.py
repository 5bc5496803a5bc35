"""The slope, the area and the peak of a fitted curve, with how each moves as the fit does.

All are taken from the curve as the solver draws it, so they keep the digits of a centred
polynomial, and serve a model that has no closed form.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from symfit.data.table import Floats
from symfit.engine.core.state import EPSILON
from symfit.formula.derivatives.gradient import Varied

# At some points: a row of values, and then a row for each direction in which the fit may move.
Draw = Callable[[Floats], Floats]

# Differences are taken over steps that halve, from the data's range to far below any feature's
# width, and are extrapolated to a step of zero over so many of them (Ridders, 1982).
_HALVINGS, _ORDERS = 44, 6
# Each is the weights of the points at -1, 0, 1 and 2 steps, and the power by which its error falls.
_FIRST = (((-0.5, 0, 0.5, 0), 2), ((0, -1, 1, 0), 1))
_SECOND = (((1, -2, 1, 0), 2),)
_OFFSETS = np.array([-1.0, 0.0, 1.0, 2.0])
# An extrapolation is believed only if its neighbours agree with it to this share of itself. A step
# that is too long can agree to more decimals, by straddling all that the curve does.
_BELIEVED = 1e-5
# A panel is halved until that changes its integral by less than this share of the whole.
_AREA_TOLERANCE, _MOST_HALVINGS, _MOST_PANELS = 1e-12, 200, 20_000
_NODES_A_PANEL = 10
# The data's range is first cut into a piece for each row, within these limits.
_FEWEST_PIECES, _MOST_PIECES = 64, 4096
# A maximum is bracketed on a grid, which then closes in on it so many times.
_ZOOMS, _ZOOM_POINTS, _NEWTON_STEPS = 4, 33, 2


@cache
def _gauss_rule() -> tuple[Floats, Floats]:
    return np.polynomial.legendre.leggauss(_NODES_A_PANEL)


class DrawnCurve:
    def __init__(self, draw: Draw, low: float, high: float, rows: int) -> None:
        self.draw, self.low, self.high = draw, low, high
        self.span = high - low or abs(high) or 1.0
        self.pieces = min(max(rows, _FEWEST_PIECES), _MOST_PIECES)

    def at(self, x: float) -> Floats:
        return self.draw(np.array([x]))[:, 0]

    def derivative(self, x: float, order: int = 1) -> Floats:
        """Of the value and of each move. At the edge of a domain, it is taken from one side."""
        steps = 2.0 ** (math.frexp(self.span)[1] - np.arange(1, _HALVINGS))
        steps = steps[steps >= 4 * np.spacing(abs(x))]
        found = []
        for way in (1, -1):
            points = x + way * np.outer(steps, _OFFSETS)
            drawn = self.draw(points.ravel()).reshape(-1, *points.shape)
            for weights, power in _FIRST if order == 1 else _SECOND:
                used = np.flatnonzero(weights)
                scale = (way * steps) ** -order
                table = drawn[..., used] @ np.take(weights, used) * scale
                rounding = EPSILON * abs(drawn[0][:, used]).sum(axis=1) * abs(scale)
                found.append(_extrapolated(table, rounding, power))
                if power == 2 and np.isfinite(found[-1][1]).all():
                    return found[-1][1]
        return min(found, key=lambda pair: pair[0])[1]

    def area(self, start: float, end: float) -> Floats:
        if math.isnan(start + 0 * np.sign(end)):
            return self.at(self.low) * np.nan
        if start > end:
            return -self.area(end, start)
        inner = np.linspace(self.low, self.high, self.pieces + 1)
        # Beyond the data, panels double in length; an infinite tail must die away within them.
        far = self.span * 2.0 ** np.arange(-6, 64)
        edges = np.concatenate([self.low - far[::-1], inner, self.high + far])
        ends = [limit for limit in (start, end) if math.isfinite(limit)]
        edges = np.unique([*edges[(edges > start) & (edges < end)], *ends])
        return self._integral(edges, start == -math.inf, end == math.inf)

    def _panels(self, lefts: Floats, rights: Floats) -> Floats:
        (nodes, weights), halves = _gauss_rule(), (rights - lefts) / 2
        points = lefts[:, None] + np.outer(halves, nodes + 1)
        return self.draw(points.ravel()).reshape(-1, *points.shape) @ weights * halves

    def _integral(self, edges: Floats, is_open_below: bool, is_open_above: bool) -> Floats:
        lefts, rights, total = edges[:-1], edges[1:], self.at(self.low) * 0.0
        if not len(lefts):
            return total
        rough = self._panels(lefts, rights)
        allowed = _AREA_TOLERANCE * abs(rough[0]).sum()
        tails = [rough[0, 0] * is_open_below, rough[0, -1] * is_open_above]
        if not np.abs(tails).max() <= allowed**0.5 * abs(rough[0]).sum() ** 0.5:
            return total * np.nan
        for _ in range(_MOST_HALVINGS):
            middles = lefts + (rights - lefts) / 2
            lefts, rights = np.append(lefts, middles), np.append(middles, rights)
            halves = self._panels(lefts, rights)
            fine = halves[:, : len(middles)] + halves[:, len(middles) :]
            is_open = abs(fine[0] - rough[0]) > allowed
            total = total + fine[:, ~is_open].sum(axis=1)
            if not is_open.any():
                return total
            if is_open.sum() > _MOST_PANELS:
                break
            is_open = np.tile(is_open, 2)
            lefts, rights, rough = lefts[is_open], rights[is_open], halves[:, is_open]
        return total * np.nan

    def peak(self) -> tuple[Varied, Varied]:
        """Where in the data's range the curve is highest, and its value there."""
        grid = np.linspace(self.low, self.high, 4 * self.pieces + 1)
        if self.low > 0:
            grid = np.union1d(grid, np.geomspace(self.low, self.high, 4 * self.pieces)[1:-1])
        for _ in range(_ZOOMS):
            best = int(np.nan_to_num(self.draw(grid)[0], nan=-np.inf).argmax())
            x, left, right = grid[[best, max(best - 1, 0), min(best + 1, len(grid) - 1)]]
            grid = np.linspace(left, right, _ZOOM_POINTS)
        moves = self.at(x)[1:] * np.nan  # an end of the range is no peak, and has no error
        if self.low < x < self.high:
            bend = self.derivative(x, 2)[0]
            for _ in range(_NEWTON_STEPS):
                slope = self.derivative(x)
                x, moves = float(np.clip(x - slope[0] / bend, left, right)), -slope[1:] / bend
                x = x if math.isfinite(x) else (left + right) / 2
        top = self.at(x)
        return Varied(x, moves), Varied(top[0], top[1:])


def _extrapolated(table: Floats, rounding: Floats, power: int) -> tuple[float, Floats]:
    """From differences at each step: the best value's error, and it with its moves."""
    errors, values = [], []
    for order in range(1, min(_ORDERS, table.shape[1])):
        change = np.diff(table, axis=1)
        table, rounding = table[:, 1:] + change / (2.0 ** (power * order) - 1), rounding[1:]
        errors.append(np.nan_to_num(abs(change[0]) + rounding, nan=np.inf))
        values.append(table)
    if not errors:
        return math.inf, table[:, :1].sum(axis=1) * np.nan
    error, value = np.concatenate(errors), np.hstack(values)
    # Where the curve is level, its moves must be steady instead.
    is_believed = error < _BELIEVED * abs(value[0])
    if not is_believed.any():
        moved = np.hstack([np.append(abs(np.diff(v[1:], axis=1)).sum(0), np.inf) for v in values])
        error = np.nan_to_num(moved / abs(value[1:]).sum(axis=0), nan=np.inf) + 0 * error
        is_believed = np.isfinite(error)
    error = np.where(is_believed, error, np.inf)
    return float(error.min()), value[:, error.argmin()]
