"""Find what a sample of large data missed: narrow peaks, fast waves, rows with no finite value."""

from __future__ import annotations

from functools import partial, reduce
from typing import Any, Protocol

import numpy as np

from symfit.data.rows.chunk import Chunk, concatenate
from symfit.data.rows.stores import Rows
from symfit.data.table import Floats
from symfit.engine.outcome import Outcome
from symfit.solve.passes import residuals
from symfit.solve.problem import Problem
from symfit.solve.start.scales import spectrum_peaks
from symfit.solve.start.search import Found

# Residuals are summed in so many bins, a megabyte of sums, and looked at in so many widths, each
# twice the last: up to a 128th of the range.
_BINS, _WIDTHS = 2**17, 11
# More spots, and more rows from each, miss less but slow the search that follows.
_SPOTS, _ROWS_A_SPOT = 6, 192
# A spot takes in so many of its widths on each side, to show a peak's flanks.
_FLANK = 2
# Bins for a periodogram: finer than the rows, up to a limit on the memory.
_BINS_A_ROW, _FINEST = 2, 2**21
# So many of its peaks are tried, from the share of its frequencies that even rows resolve.
_HINTS, _RESOLVED = 2, 1 / _BINS_A_ROW
# A sample's mean squared residual is seldom this much below that of all rows by chance.
_MISSED = 1.3
# Each closer look finds one more term, and costs three passes.
_MOST_LOOKS = 4
_ROWS_IF_UNKNOWN = 20_000


class Fitter(Protocol):
    """What is fitting the rows."""

    problem: Problem
    rows: Rows
    sample: Chunk

    def search(self, sample: Chunk, hints: Floats | None) -> Found | None: ...
    def finish_found(self, found: Found, sample: Chunk) -> Outcome: ...
    def is_better(self, fit: Outcome, other: Outcome) -> bool: ...


def _bin_of(x: Floats, extent: tuple[float, float], bins: int = _BINS) -> Any:
    low, high = extent
    return ((x - low) * ((bins - 1) / ((high - low) or 1.0))).astype(np.intp)


def _binned(
    problem: Problem, fit: Outcome, extent: tuple[float, float], fine: int, chunk: Chunk
) -> list[Any]:
    """By bin: the rows, their residuals, and those not finite; then the residuals in finer bins."""
    x, values = chunk.variables[0], residuals(problem, fit, chunk)
    bins, is_bad = _bin_of(x, extent), ~np.isfinite(values)
    values[is_bad] = 0.0
    sums = [np.bincount(bins, weights, _BINS) for weights in (None, values, is_bad)]
    return [*sums, np.bincount(_bin_of(x, extent, fine), values, fine) if fine else np.empty(0)]


def _within(extent: tuple[float, float], spots: list[tuple[int, int]], chunk: Chunk) -> list[Chunk]:
    bins = _bin_of(chunk.variables[0], extent)
    return [
        chunk.take((bins >= first) & (bins < last)).spread(_ROWS_A_SPOT) for first, last in spots
    ]


def _spots(counts: Floats, sums: Floats) -> list[tuple[int, int]]:
    """The stretches of bins, of any width, whose mean residual stands out most."""
    found = []
    for level in range(_WIDTHS):
        score = abs(sums) / np.sqrt(np.maximum(counts, 1))
        width = 1 << level
        found += [
            (score[i], (i - _FLANK) * width, (i + 1 + _FLANK) * width)
            for i in np.argpartition(-score, _SPOTS)[:_SPOTS]
        ]
        counts, sums = counts[::2] + counts[1::2], sums[::2] + sums[1::2]
    spots: list[tuple[int, int]] = []
    for _, first, last in sorted(found, reverse=True):
        if len(spots) < _SPOTS and all(last <= start or first >= stop for start, stop in spots):
            spots.append((first, last))
    return spots


def closer_look(
    problem: Problem, rows: Rows, fit: Outcome, sample: Chunk, count: int
) -> tuple[Chunk, Floats]:
    """The sample with the rows added that `fit` explains worst, and frequencies that it leaves."""
    extent = rows.extent[0]
    fine = min(_BINS_A_ROW * count, _FINEST) if problem.roles.waves else 0
    parts = rows.map(partial(_binned, problem, fit, extent, fine))
    counts, sums, failures, signal = reduce(lambda a, b: list(map(np.add, a, b)), parts)
    spots = _spots(counts, sums)
    if failures.any():
        spots += [(i, i + 1) for i in np.flatnonzero(failures)[[0, -1]]]
    by_spot = zip(*rows.map(partial(_within, extent, spots)))
    added = [concatenate(parts).spread(_ROWS_A_SPOT) for parts in by_spot]
    hints = (
        spectrum_peaks(signal, extent[1] - extent[0], _HINTS, _RESOLVED) if fine else np.empty(0)
    )
    return concatenate([sample, *added]).in_order(), hints


def look_at_all_rows(fitter: Fitter, found: Found, fit: Outcome) -> tuple[Found, Chunk]:
    """From a sample's best fit, and that on all rows: the best on all rows, and its sample."""
    problem, sample = fitter.problem, fitter.sample
    # If all rows fit much worse than the sample did, the sample missed something.
    has_missed = fit.sse / fit.rows > _MISSED * found.fit.sse / found.fit.rows
    has_missed &= not (fit.is_exact or problem.noise.likelihood)
    for _ in range(min(1 + len(problem.roles.components), _MOST_LOOKS)):
        if fit.is_sound and not (has_missed or fit.is_weak):
            break
        known = found.fit if fit.has_failed else fit
        count = int(np.nan_to_num(fit.rows, nan=_ROWS_IF_UNKNOWN))
        wider, hints = closer_look(problem.plain, fitter.rows, known, sample, count)
        again = fitter.search(wider, hints) or found
        closer = fitter.finish_found(again, wider)
        if not fitter.is_better(closer, fit):
            break
        found, fit, sample, has_missed = again, closer, wider, False
    return found._replace(fit=fit), sample
