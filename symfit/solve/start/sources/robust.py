"""Starts for a robust fit, which outliers must not choose.

Each is the best fit of the rows that are left once some suspects are taken out. The one that is
nearest to most rows wins, and the fit goes on from it. That is an MM-estimate (Yohai, 1987).
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.rows.stores import GivenRows
from symfit.data.table import Floats
from symfit.engine.outcome import Outcome
from symfit.noise import LOSSES
from symfit.solve.evidence import needs_no_search
from symfit.solve.problem import Problem
from symfit.solve.start.checks.outliers import most_resistant
from symfit.solve.start.draws.responses import rows_by_part
from symfit.solve.start.search import Found, Minima, Source

# A spike is so many typical steps from the median of a window, and an overload so many typical
# distances from that of all rows. Typical is this quantile, which outliers hardly move.
_SPIKE, _OVERLOAD, _TYPICAL = 5, 1e4, 0.6
# The first window outvotes three rows side by side, and the second ten. The last is half of all
# rows, of which so many give its median well enough.
_SHORT_WINDOW, _LONG_WINDOW, _MOST_VOTES = 7, 21, 63
# A burst that towers over the signal is all that deviates by this share of the most.
_TOWERING = 1 / 3
# So many of the longest runs of deviating rows are each tried as the signal, and as the burst.
_RUNS = 2
# The longest burst at either end that is looked for, as a share of the rows.
_END = 0.25


def _deviations(values: Floats, window: int) -> Floats:
    """From the running median."""
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(values, window // 2, "reflect"), window
    )
    return abs(values - np.median(windows[:, :: window // _MOST_VOTES + 1], axis=1))


def _longest_runs(mask: Any) -> Iterator[Any]:
    """A mask for each."""
    runs = np.cumsum(np.diff(mask, prepend=False) & mask) * mask
    lengths = np.bincount(runs)[1:]
    return (runs == 1 + run for run in np.argsort(-lengths, kind="stable")[:_RUNS])


def _overloads(values: Floats) -> Any:
    distances = abs(values - np.quantile(values, 0.5, method="lower"))
    return distances > _OVERLOAD * np.quantile(distances, _TYPICAL, method="lower")


def _bursts(values: Floats, is_spike: Any, limit: float) -> Iterator[Any]:
    """Guesses at which rows are one. To a running median, a peak looks much like a burst."""
    for window in sorted({_LONG_WINDOW, max(len(values) // 2 | 1, _LONG_WINDOW)}):
        deviations = _deviations(values, window)
        is_far = deviations > limit
        yield is_far & (deviations > _TOWERING * deviations[~is_spike].max(initial=0.0))
        yield is_far
    for run in _longest_runs(is_far):
        yield is_far & ~run
        yield is_spike | run
    place = np.arange(len(values))
    for from_end in (place, place[::-1]):  # where no window has rows enough to outvote a burst
        yield from_end < _END * len(values)


def _suspects(values: Floats) -> Iterator[list[Any]]:
    """Masks of rows that may be outliers: the likely ones, and then all that are worth a try."""
    is_overload = _overloads(values)
    rest = np.flatnonzero(~is_overload)
    values = np.interp(np.arange(len(values)), rest, values[rest])
    steps = abs(np.diff(values, prepend=values[0]))
    limit = _SPIKE * np.quantile(steps, _TYPICAL)
    is_spike = _deviations(values, _SHORT_WINDOW) > limit
    yield [is_overload, is_overload | is_spike]
    # Over a very quiet baseline, the overloads may be the signal.
    none = np.zeros_like(is_spike)
    yield [*(is_overload | each for each in _bursts(values, is_spike, limit)), none]


def _suspects_of_parts(problem: Problem, chunk: Chunk) -> Iterator[list[Any]]:
    """A row is compared only with those of its own part."""
    parts = [rows for rows in rows_by_part(problem.equation, chunk) if len(chunk.response[rows])]
    for stage in zip(*(_suspects(chunk.response[rows]) for rows in parts)):
        masks = np.zeros((max(map(len, stage)), chunk.size), dtype=bool)
        for rows, own in zip(parts, stage):
            for i, mask in enumerate(masks):
                mask[rows] = own[min(i, len(own) - 1)]
        yield list(masks)


class FromTrimmedRows(Source):
    # Robust scales tell minima apart, but do not rank them. So all are kept for `choose`.
    kept, distinct, tie = 64, 0.0, 1e-9

    def __init__(
        self, problem: Problem, chunk: Chunk, look: Callable[[Chunk], Found | None]
    ) -> None:
        """`look` finds the best fit of some rows, with no regard to outliers."""
        # Of the losses, Cauchy's is the one that a far row cannot drag away from a good candidate.
        noise = replace(problem.noise, loss=LOSSES["cauchy"], bend=None)
        super().__init__(replace(problem, noise=noise), chunk)
        self.look = look

    def proposals(self, minima: Minima) -> Iterator[Floats]:
        problem, chunk, seen = self.problem, self.chunk, set()
        for masks in _suspects_of_parts(problem, chunk):
            for is_suspect in masks:  # least squares would chase any outlier among its rows
                left = chunk.size - is_suspect.sum()
                is_enough = left > problem.free_count or left == chunk.size
                if is_enough and is_suspect.tobytes() not in seen:
                    seen.add(is_suspect.tobytes())
                    if found := self.look(chunk.take(~is_suspect)):
                        yield found.fit.params[None]
            if minima and needs_no_search(problem, self.choose(minima).fit):
                return

    def errors(self, fits: Outcome) -> Floats:
        return fits.robust_scale

    def blur(self, fit: Outcome) -> float:
        return 0.0

    def choose(self, minima: Minima) -> Found:
        fits = [minima.fits[i] for i in range(len(minima.fits))]
        return Found(fits[most_resistant(self.problem, fits, self.chunk, GivenRows(self.chunk))])
