"""Read many samples off a calibration curve: one x for each, or the reason why there is none.

The curve and its bands are tabulated once. Each value is then looked up, and a step or two on the
curve itself finish its x and the ends of its intervals. Those are what `invert` finds for it alone.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from symfit.data.table import Floats
from symfit.errors import SymfitError
from symfit.inference.fitted import Fitted, Interval, checked_level
from symfit.inference.inversion.invert import (
    BOTH,
    FURTHEST,
    Section,
    check_invertible,
    constant_inputs,
)
from symfit.inference.inversion.monotone import (
    Course,
    course_of,
    crossings,
    last_inside,
    round_zero,
    with_edges,
)
from symfit.solve.threads import share_out

RANGES = np.array(["in", "below", "above", "ambiguous", "unreached", "no curve", ""])
IN, BELOW, ABOVE, AMBIGUOUS, UNREACHED, NO_CURVE, MISSING = range(len(RANGES))
# A finer table saves steps, so it grows with the number of values, between these many cells.
_FEWEST_CELLS, _MOST_CELLS = 1024, 32_768
# Beyond the data the bands are tabulated in steps of 2.5% of the distance.
_BEYOND = np.geomspace(1e-6, FURTHEST, 930)
_BLOCK = 16_384  # values at a time, which then stay in the processor's cache
# A value that the curve never reaches lies below or above the range if the curve comes nearest to
# it within this share of that end, as where a parabola levels off just short of the last standard.
_NEAR_END = 0.25
_ROUNDING = 1e-14  # by which a standard's own fitted value may miss the table


class Unknowns(NamedTuple):
    """An entry for each value. The numbers are NaN unless its `range` is "in"."""

    x: Floats
    confidence: Interval  # if the value is known exactly
    prediction: Interval  # if the value is one new measurement
    codes: Any  # places in `RANGES`

    @property
    def range(self) -> Any:
        """Whether x is `in`, `below` or `above` the variable's range; or `ambiguous`, as on a
        peak, `unreached`, as above one, or with `no curve`. It is empty for a missing value."""
        return RANGES[self.codes]

    @property
    def low(self) -> Floats:
        return self.prediction.low

    @property
    def high(self) -> Floats:
        return self.prediction.high


def unknowns_of(figures: Floats, codes: Any) -> Unknowns:
    return Unknowns(figures[0], Interval(*figures[1:3]), Interval(*figures[3:]), codes)


class _Lookup:
    """Which cells of a curve hold a value. Each cell opens at one value and closes at another."""

    def __init__(self, course: Course) -> None:
        cells = np.flatnonzero(~course.is_gap & (np.diff(course.y) != 0))
        before, after = course.y[cells], course.y[cells + 1]
        # Where the curve begins, ends or breaks off, a cell reaches a rounding further.
        size = np.median(np.append(abs(before), 0.0))
        slack = _ROUNDING * np.copysign(np.fmax(abs(before), size), after - before)
        stretches = np.cumsum(course.is_gap)[cells]
        before -= slack * (np.diff(stretches, prepend=-1) > 0)
        after += slack * (np.diff(stretches, append=len(course.x)) > 0)
        ends = np.sort([before, after], axis=0)
        order = ends.argsort(axis=None, kind="stable")
        signs = np.repeat([1, -1], len(cells))[order]
        self.levels = ends.ravel()[order]
        self.counts = np.append(0, signs.cumsum())
        self.cells = np.append(0, (signs * np.tile(cells, 2)[order]).cumsum())  # where there is one
        places = np.array([np.nanargmin(course.y), np.nanargmax(course.y)])
        shares = (course.x[places] - course.x[0]) / np.ptp(course.x)
        self.sides = np.select(
            [shares < _NEAR_END, shares > 1 - _NEAR_END], [BELOW, ABOVE], UNREACHED
        )

    def of(self, values: Floats) -> tuple[Any, Any]:
        """Each value's code, and its cell."""
        places = self.levels.searchsorted(values, "right")
        counts = self.counts[places]
        codes = np.where(counts == 1, IN, np.where(counts, AMBIGUOUS, UNREACHED))
        if len(self.levels):  # or else the curve is flat, and tells nothing
            codes[places == 0], codes[places == len(self.levels)] = self.sides
        codes[np.isnan(values)] = MISSING
        return codes, self.cells[places]


class _Band:
    """Its two edges on a table that reaches far beyond the data."""

    def __init__(self, section: Section, band: int, x: Floats, table: Interval) -> None:
        self.section, self.band, self.x, self.table = section, band, x, table
        self._records: dict[tuple[int, int, int], tuple[Floats, Floats]] = {}

    def _highest_so_far(self, first: int, last: int, sign: int) -> tuple[Floats, Floats]:
        """From `first` on, with the curve turned so that it rises from there to `last`: how far the
        low edge has risen, and how far the high edge has fallen since `last`."""
        if (first, last, sign) not in self._records:
            way, length = (1 if last > first else -1), abs(last - first) + 1
            low, high = (sign * edge[first::way] for edge in self.table[::sign])
            low[length:], high[:length] = np.nan_to_num(low[length:], nan=np.inf), np.inf
            risen = np.fmax.accumulate(np.where(np.isnan(low), -np.inf, low))
            self._records[first, last, sign] = risen, np.fmax.accumulate(-high)
        return self._records[first, last, sign]

    def ends(self, values: Floats, first: int, last: int, sign: int) -> Floats:
        """Where the band leaves values that the curve crosses once, from `first` towards `last`."""
        risen, fallen = self._highest_so_far(first, last, sign)
        way, ends = 1 if last > first else -1, np.empty(len(values))
        over = risen.searchsorted(sign * values, "right")
        may_fall = fallen[-1] > np.min(-sign * values)
        under = fallen.searchsorted(-sign * values, "right") if may_fall else len(fallen)
        steps = np.minimum(over, under).clip(1)
        is_open = steps == len(risen)
        ends[is_open] = way * np.inf
        for side, is_its_exit in ((sign < 0, over <= under), (sign > 0, over > under)):
            which = np.flatnonzero(is_its_exit & ~is_open)
            outside, edge = first + way * steps[which], self.table[side]
            ends[which] = self.x[outside - way]  # the last point at which the curve is defined
            is_defined = ~np.isnan(edge[outside])
            which, outside = which[is_defined], outside[is_defined]
            if self.section.fit.noise.is_discrete:
                holds = partial(self.section.holds, self.band, values[which])
                ends[which] = last_inside(holds, ends[which], self.x[outside])
            else:
                draw, cells = partial(self._edge, side), outside - (way > 0)
                ends[which] = crossings(draw, values[which], self.x, edge, cells)
        return ends

    def _edge(self, side: bool, x: Floats) -> Any:
        return self.section.edges(self.band, x)[side]


class _Reader:
    def __init__(self, fit: Fitted, level: float, cells: int, bands: Sequence[int]) -> None:
        section = Section(fit, constant_inputs(fit), level)
        (low, high), span = fit.extent[0], np.ptp(fit.extent[0])
        self.draw = section.draw
        self.course = course_of(section.enclosed(), self.draw, low, high, cells)
        self.lookup, self.gaps = _Lookup(self.course), np.flatnonzero(self.course.is_gap)
        beyond = np.concatenate([low - span * _BEYOND, high + span * _BEYOND])
        beyond = np.append(beyond, round_zero(low - span, high + span))
        beyond = with_edges(self.draw, np.union1d(beyond, [low, high]))
        x = np.concatenate([beyond[beyond < low], self.course.x, beyond[beyond > high]])
        self.offset, table = int((beyond < low).sum()), section.bands(x)
        has_errors = np.isfinite(table.confidence.low).any()
        self.bands = {k: _Band(section, k, x, table[k]) for k in bands if has_errors}

    def read(self, values: Floats) -> tuple[Floats, Any]:
        (codes, cells), figures = self.lookup.of(values), np.full((5, len(values)), np.nan)
        (x, y, _), found = self.course, np.flatnonzero(codes == IN)
        stretches = self.gaps.searchsorted(cells[found])  # in which the curve is unbroken
        bounds = np.concatenate([[-1], self.gaps, [len(x) - 1]])
        for stretch in np.flatnonzero(np.bincount(stretches)).tolist():
            which = found[stretches == stretch]
            first, last = bounds[stretch] + 1, bounds[stretch + 1]
            own, sign = values[which], 1 if y[last] > y[first] else -1
            figures[0, which] = crossings(self.draw, own, x, y, cells[which])
            first, last = first + self.offset, last + self.offset
            for k, band in self.bands.items():
                figures[2 * k - 1, which] = band.ends(own, last, first, -sign)
                figures[2 * k, which] = band.ends(own, first, last, sign)
        return figures, codes


def as_values(given: Any) -> Floats:
    try:
        if not np.iscomplexobj(given):
            return np.ma.filled(np.ma.asarray(given, dtype=np.float64), np.nan)
    except (TypeError, ValueError):
        pass
    raise SymfitError("The values to invert must be real numbers, with NaN for a missing one.")


@np.errstate(all="ignore")
def read_off(
    fit: Fitted, values: Floats, level: float, bands: Sequence[int] = BOTH
) -> tuple[Floats, Any]:
    """For a fit of one real response: the arguments of `unknowns_of`, for a flat array."""
    check_invertible(fit)
    if not fit.noise.is_discrete:
        return _read_all(fit, values, level, bands)
    counts, places = np.unique(values, return_inverse=True)  # which repeat, and are dear to read
    figures, codes = _read_all(fit, counts, level, bands)
    return figures[:, places], codes[places]


def _read_all(
    fit: Fitted, values: Floats, level: float, bands: Sequence[int]
) -> tuple[Floats, Any]:
    level, count = checked_level(level), len(values)
    codes = np.where(np.isnan(values), MISSING, NO_CURVE).astype(np.int8)
    if fit.status == "failed" or not count or not np.ptp(fit.extent[0]) > 0:
        return np.full((5, count), np.nan), codes
    figures = np.empty((5, count))
    reader = _Reader(fit, level, min(max(count // 8, _FEWEST_CELLS), _MOST_CELLS), bands)

    @np.errstate(all="ignore")
    def read(first: int) -> None:
        places = first + values[first : first + _BLOCK].argsort()  # look-ups in order are quicker
        figures[:, places], codes[places] = reader.read(values[places])

    share_out(read, range(0, count, _BLOCK), fit.problem.threads)
    return figures, codes


def unknowns(fit: Fitted, given: Any, level: float) -> Unknowns:
    values = as_values(given)
    figures, codes = read_off(fit, values.ravel(), level)
    return unknowns_of(figures.reshape(5, *values.shape), codes.reshape(values.shape))
