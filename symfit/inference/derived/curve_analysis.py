"""The slope, the area and the peak of fitted curves, with how each moves as its fit does.

All are taken from the curve as the solver draws it, so they keep the digits of a centred
polynomial, and serve a model that has no closed form.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from symfit.data.rows.chunk import Indices
from symfit.data.table import Floats
from symfit.engine.core.state import EPSILON
from symfit.formula.derivatives.gradient import Varied

# For some of the curves, at a line of points each: a table of values, and then a table for each
# direction in which the fits may move. Answers have those tables along their first axis too.
Draw = Callable[[Indices, Floats], Floats]

# Differences are taken over steps that halve, from the data's range to far below any feature's
# width, and are extrapolated to a step of zero over so many of them (Ridders, 1982).
_HALVINGS, _ORDERS = 44, 6
# Each rule is its points in steps, their weights, and the power by which its error falls.
_CENTRAL, _SECOND = ((-1, 1), (-0.5, 0.5), 2), ((-1, 0, 1), (1, -2, 1), 2)
_ONE_SIDED = ((0, 1), (-1, 1), 1), ((0, -1), (1, -1), 1)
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


def pieces_for(rows: float) -> int:
    return int(min(max(rows, _FEWEST_PIECES), _MOST_PIECES))


class _Panels(NamedTuple):
    """A line for each curve, which panels of no width fill up."""

    lefts: Floats
    rights: Floats

    def kept(self, is_kept: Any) -> tuple[_Panels, Indices]:
        """Those first, and the places from which they came."""
        counts = is_kept.sum(axis=1, keepdims=True)
        places = (~is_kept).argsort(axis=1, kind="stable")[:, : max(counts.max(), 1)]
        lefts, rights = (np.take_along_axis(ends, places, axis=1) for ends in self)
        is_real = np.arange(places.shape[1]) < counts
        return _Panels(*(np.where(is_real, ends, lefts[:, :1]) for ends in (lefts, rights))), places


class DrawnCurves(NamedTuple):
    """Each array has an entry for each curve."""

    drawer: Draw
    which: Indices
    low: Floats
    high: Floats
    pieces: int

    def some(self, chosen: Any) -> DrawnCurves:
        return self._replace(which=self.which[chosen], low=self.low[chosen], high=self.high[chosen])

    @property
    def span(self) -> Floats:
        span = np.where(self.high != self.low, self.high - self.low, abs(self.high))
        return np.where(span == 0, 1.0, span)

    def draw(self, points: Floats) -> Floats:
        drawn = self.drawer(self.which, points.reshape(len(points), -1))
        return drawn.reshape(-1, *points.shape)

    def derivative(self, x: Floats, order: int = 1) -> Floats:
        """Of the value and of each move. At the edge of a domain, it is taken from one side."""
        found = self._differenced(x, order, *(_CENTRAL if order == 1 else _SECOND))[1]
        if order == 1 and (is_edge := ~np.isfinite(found).all(axis=0)).any():
            curves, x = self.some(is_edge), x[is_edge]
            ahead, behind = (curves._differenced(x, 1, *rule) for rule in _ONE_SIDED)
            found[:, is_edge] = np.where(behind[0] < ahead[0], behind[1], ahead[1])
        return found

    def _differenced(
        self, x: Floats, order: int, offsets: Any, weights: Any, power: int
    ) -> tuple[Floats, Floats]:
        steps = 2.0 ** (np.frexp(self.span)[1][:, None] - np.arange(1, _HALVINGS))
        drawn = self.draw(x[:, None, None] + np.array(offsets)[:, None] * steps[:, None])
        scale = np.where(steps >= 4 * np.spacing(abs(x))[:, None], steps**-order, np.nan)
        table = sum(weight * drawn[:, :, place] for place, weight in enumerate(weights))
        return _extrapolated(table * scale, EPSILON * abs(drawn[0]).sum(axis=1) * scale, power)

    def area(self, start: Floats, end: Floats) -> Floats:
        sign = np.where(start > end, -1.0, 1.0)
        sign[np.isnan(start) | np.isnan(end)] = np.nan
        first, last = np.minimum(start, end)[:, None], np.maximum(start, end)[:, None]
        inner = np.linspace(self.low, self.high, self.pieces + 1, axis=1)
        # Beyond the data, panels double in length; an infinite tail must die away within them.
        far = self.span[:, None] * 2.0 ** np.arange(-6, 64)
        edges = np.hstack([inner[:, :1] - far[:, ::-1], inner, inner[:, -1:] + far])
        edges = edges.clip(first, last)
        below, above = np.isinf(first), np.isinf(last)
        ends = np.where(below, edges[:, :1], first), np.where(above, edges[:, -1:], last)
        edges = np.hstack([ends[0], edges, ends[1]])
        edges[~np.isfinite(edges)] = 0.0  # all of a line, or none of it
        is_wide = edges[:, 1:] > edges[:, :-1]
        panels = _Panels(edges[:, :-1], edges[:, 1:]).kept(is_wide)[0]
        rough = self._integrals(panels)
        size = abs(rough[0]).sum(axis=1)
        outermost = np.take_along_axis(rough[0], is_wide.sum(axis=1, keepdims=True) - 1, axis=1)
        tails = np.maximum(abs(rough[0, :, :1]) * below, abs(outermost) * above)[:, 0]
        has_area = tails <= _AREA_TOLERANCE**0.5 * size
        allowed = np.where(has_area, _AREA_TOLERANCE * size, np.inf)
        total = self._refined(panels, rough[0], allowed, _MOST_HALVINGS)
        return total * np.where(has_area, sign, np.nan)

    def _integrals(self, panels: _Panels) -> Floats:
        (nodes, weights), halves = _gauss_rule(), (panels.rights - panels.lefts) / 2
        drawn = self.draw(panels.lefts[..., None] + halves[..., None] * (nodes + 1))
        sums = (drawn.reshape(-1, len(nodes)) @ weights).reshape(drawn.shape[:-1])
        return np.where(halves == 0, 0.0, sums * halves)

    def _refined(self, panels: _Panels, rough: Floats, allowed: Floats, halvings: int) -> Floats:
        """The sum over panels, which are halved while their `rough` values change too much."""
        count, width = rough.shape
        if count > 1 and rough.size > _MOST_PANELS:
            lots = np.array_split(np.arange(count), 2)
            return np.hstack([self._of_some(lot, panels, rough, allowed, halvings) for lot in lots])
        middles = panels.lefts + (panels.rights - panels.lefts) / 2
        panels = _Panels(np.hstack([panels.lefts, middles]), np.hstack([middles, panels.rights]))
        halves = self._integrals(panels)
        fine = halves[..., :width] + halves[..., width:]
        is_open = abs(fine[0] - rough) > allowed[:, None]
        total, opened = np.where(is_open, 0.0, fine).sum(axis=2), is_open.sum(axis=1)
        is_hopeless = opened > (_MOST_PANELS if halvings > 1 else 0)
        total[:, is_hopeless], is_open[is_hopeless] = np.nan, False
        if len(left := np.flatnonzero(is_open.any(axis=1))):
            panels, places = panels.kept(np.tile(is_open, 2))
            rough = np.take_along_axis(halves[0], places, axis=1) * (panels.rights > panels.lefts)
            total[:, left] += self._of_some(left, panels, rough, allowed, halvings - 1)
        return total

    def _of_some(
        self, some: Indices, panels: _Panels, rough: Floats, allowed: Floats, halvings: int
    ) -> Floats:
        own = _Panels(panels.lefts[some], panels.rights[some])
        return self.some(some)._refined(own, rough[some], allowed[some], halvings)

    def _first_grid(self) -> Floats:
        grid = np.linspace(self.low, self.high, 4 * self.pieces + 1, axis=1)
        if not (is_positive := self.low > 0).any():
            return grid
        shares = np.linspace(0, 1, 4 * self.pieces)[1:-1]
        low, high = self.low[:, None], self.high[:, None]
        more = np.where(
            is_positive[:, None], low * (high / low) ** shares, low + (high - low) * shares
        )
        return np.sort(np.hstack([grid, more]), axis=1)

    def peak(self) -> tuple[Varied, Varied]:
        """Where in the data's range each curve is highest, and its value there."""
        grid = self._first_grid()
        for _ in range(_ZOOMS):
            best = np.fmax(self.draw(grid)[0], -np.inf).argmax(axis=1)
            x = grid[np.arange(len(grid)), best]
            left = grid.max(axis=1, where=grid < x[:, None], initial=-np.inf).clip(grid[:, 0])
            right = grid.min(axis=1, where=grid > x[:, None], initial=np.inf).clip(max=grid[:, -1])
            grid = np.linspace(left, right, _ZOOM_POINTS, axis=1)
        moves = self.draw(x)[1:] * np.nan  # an end of the range is no peak, and has no error
        if (is_inside := (self.low < x) & (x < self.high)).any():
            curves, left, right = self.some(is_inside), left[is_inside], right[is_inside]
            bend = curves.derivative(x[is_inside], 2)[0]
            for _ in range(_NEWTON_STEPS):
                slope = curves.derivative(x[is_inside])
                moved = (x[is_inside] - slope[0] / bend).clip(left, right)
                x[is_inside] = np.where(np.isfinite(moved), moved, (left + right) / 2)
                moves[:, is_inside] = -slope[1:] / bend
        top = self.draw(x)
        return Varied(x, moves), Varied(top[0], top[1:])


def _extrapolated(table: Floats, rounding: Floats, power: int) -> tuple[Floats, Floats]:
    """From differences at each step: the best value's error, and it with its moves."""
    errors, values = [], []
    for order in range(1, _ORDERS):
        change = table[..., 1:] - table[..., :-1]
        table, rounding = table[..., 1:] + change / (2.0 ** (power * order) - 1), rounding[:, 1:]
        errors.append(abs(change[0]) + rounding)
        values.append(table)
    error, value = np.fmin(np.hstack(errors), np.inf), np.concatenate(values, axis=2)
    is_believed = error < _BELIEVED * abs(value[0])
    # Where a curve is level, its moves must be steady instead.
    if (is_level := ~is_believed.any(axis=1)).any():
        changes = (np.diff(each[1:, is_level], append=np.inf) for each in values)
        moved = np.hstack([abs(change).sum(axis=0) for change in changes])
        error[is_level] = moved / abs(value[1:, is_level]).sum(axis=0) + 0 * error[is_level]
        is_believed[is_level] = np.isfinite(error[is_level])
    error = np.where(is_believed, error, np.inf)
    return error.min(axis=1), value[:, np.arange(len(error)), error.argmin(axis=1)]
