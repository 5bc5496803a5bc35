"""Find what a sample of large data missed: narrow peaks, fast waves, rows with no finite value."""

from __future__ import annotations

from functools import partial, reduce
from typing import Any, Protocol

import numpy as np

from symfit.data.rows.chunk import Chunk, concatenate
from symfit.data.rows.stores import Rows
from symfit.data.table import Floats
from symfit.engine.outcome import Outcome
from symfit.formula.structure.roles import Roles
from symfit.solve.passes import residuals
from symfit.solve.problem import Problem
from symfit.solve.start.draws.scales import spectrum_peaks
from symfit.solve.start.search import Found

# Residuals are summed in up to so many bins, a megabyte of sums, and then in ever half as many,
# down to the second figure.
_BINS, _FEWEST_BINS = 2**17, 128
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
_MOST_LOOKS = 5
# What a feature explains is only estimated, so the error left must be this many times less.
_MARGIN = 1.25
# The best bin, of rows or of frequencies, holds at least this share of a feature's error.
_CAUGHT = 0.125
# A sample of this size tells the stronger of two waves, unless they are within a few percent.
_ROWS_FOR_WAVES = 4096
_ROWS_IF_UNKNOWN = 20_000


class Fitter(Protocol):
    """What is fitting the rows."""

    problem: Problem
    rows: Rows
    sample: Chunk

    def search(self, sample: Chunk, hints: Floats | None) -> Found | None: ...
    def finish_found(self, found: Found, sample: Chunk) -> Outcome: ...
    def is_better(self, fit: Outcome, other: Outcome) -> bool: ...


def _bin_of(x: Floats, extent: tuple[float, float], bins: int) -> Any:
    low, high = extent
    return ((x - low) * ((bins - 1) / ((high - low) or 1.0))).astype(np.intp)


def _binned(
    problem: Problem, fit: Outcome, extent: tuple[float, float], bins: int, fine: int, chunk: Chunk
) -> list[Any]:
    """By bin: the rows, their residuals, and those not finite. Then the squared residuals' sum, and
    the residuals in finer bins."""
    x, values = chunk.variables[0], residuals(problem, fit, chunk)
    places, is_bad = _bin_of(x, extent, bins), ~np.isfinite(values)
    values[is_bad] = 0.0
    return [
        np.bincount(places, None, bins),
        np.bincount(places, values, bins),
        np.bincount(places[is_bad], None, bins),
        np.einsum("i,i", values, values),
        np.bincount(_bin_of(x, extent, fine), values, fine) if fine else np.empty(0),
    ]


def _within(
    extent: tuple[float, float], bins: int, spots: list[tuple[int, int]], chunk: Chunk
) -> list[Chunk]:
    places = _bin_of(chunk.variables[0], extent, bins)
    return [
        chunk.take((places >= first) & (places < last)).spread(_ROWS_A_SPOT)
        for first, last in spots
    ]


def _spots(counts: Floats, sums: Floats) -> tuple[list[tuple[int, int]], float]:
    """The stretches of bins, of any width, whose mean residual stands out most; and the error that
    the first of them holds."""
    found, bins = [], len(counts)
    while len(counts) >= _FEWEST_BINS:
        score, width = sums * sums / np.maximum(counts, 1), bins // len(counts)
        found += [
            (score[i], (i - _FLANK) * width, (i + 1 + _FLANK) * width)
            for i in np.argpartition(-score, _SPOTS)[:_SPOTS]
        ]
        counts, sums = counts[::2] + counts[1::2], sums[::2] + sums[1::2]
    spots: list[tuple[int, int]] = []
    for _, first, last in sorted(found, reverse=True):
        if len(spots) < _SPOTS and all(last <= start or first >= stop for start, stop in spots):
            spots.append((first, last))
    return spots, max(found)[0]


def _largest_wave(signal: Floats, count: int) -> float:
    """About the error that the strongest frequency holds, from a transform that is cheap."""
    signal = signal[::2] + signal[1::2]  # about a bin for each row
    unit = max(signal.max(), -signal.min()) or 1.0
    spectrum = np.fft.rfft((signal / unit).astype(np.float32), 1 << (len(signal) - 1).bit_length())
    return float(2 * (unit * float(abs(spectrum).max())) ** 2 / count)


def closer_look(
    problem: Problem, rows: Rows, fit: Outcome, sample: Chunk, count: int, to_beat: float = 0.0
) -> tuple[Chunk, Floats] | None:
    """The sample with the rows added that `fit` explains worst, and frequencies that it leaves.

    `to_beat` is the share of the error that a feature must hold to matter. With it, only the
    largest is added: its rows count for far more in the sample than they do in the data.
    """
    extent = rows.extent[0]
    bins = min(max(1 << (_BINS_A_ROW * count).bit_length(), _FEWEST_BINS), _BINS)
    fine = min(_BINS_A_ROW * count, _FINEST) if problem.roles.waves else 0
    parts = rows.map(partial(_binned, problem, fit, extent, bins, fine))
    counts, sums, failures, squares, signal = reduce(lambda a, b: list(map(np.add, a, b)), parts)
    spots, largest = _spots(counts, sums)
    if to_beat:
        least = _CAUGHT * to_beat * squares
        spots = spots[: int(largest > least)]
        fine *= bool(fine and _largest_wave(signal, count) > least)
    if failures.any():
        spots += [(i, i + 1) for i in np.flatnonzero(failures)[[0, -1]]]
    if not (spots or fine):
        return None
    by_spot = zip(*rows.map(partial(_within, extent, bins, spots))) if spots else ()
    added = [concatenate(parts).spread(_ROWS_A_SPOT) for parts in by_spot]
    hints = np.empty(0)
    if fine:
        hints = spectrum_peaks(signal, extent[1] - extent[0], _HINTS, _RESOLVED)
        if to_beat and sample.size < _ROWS_FOR_WAVES:
            sample = rows.sample(_ROWS_FOR_WAVES)
    return concatenate([sample, *added]).in_order(), hints


def _weakest_share(problem: Problem, fit: Outcome) -> float:
    """What the fit's least feature explains, as a share of the error that is left.

    Nothing larger can be hiding if that is over 1. A feature goes with its amplitude or its width,
    and setting one to zero costs about its squared distance from there, in standard errors.
    """
    roles = problem.roles
    costs = ((fit.params / fit.stderr) ** 2 * fit.variance).tolist()
    is_size = problem.plain.is_shape
    least = [fit.sst - fit.sse] if not problem.noise.likelihood else []
    for members in roles.components:
        least += [costs[j] for j in members if is_size[j] and not _is_place(roles, j)]
        amplitudes = [costs[j] for j in members if j in roles.amplitudes and costs[j] > 0]
        least += [max(amplitudes)] if amplitudes else []
    return float(min((cost for cost in least if cost > 0), default=np.inf) / fit.sse)


def _is_place(roles: Roles, j: int) -> bool:
    return j in roles.locations or j in roles.phases


@np.errstate(all="ignore")
def look_at_all_rows(fitter: Fitter, found: Found, fit: Outcome) -> tuple[Found, Chunk]:
    """From a sample's best fit, and that on all rows: the best on all rows, and its sample."""
    problem, sample = fitter.problem, fitter.sample
    terms = len(problem.roles.components)
    # If all rows fit much worse than the sample did, the sample missed something.
    has_missed = fit.sse / fit.rows > _MISSED * found.fit.sse / found.fit.rows
    has_missed &= not (fit.is_exact or problem.noise.likelihood)
    # To a robust fit, a few rows that hold most of the error are outliers.
    may_hide = problem.plain.is_shape.any() and not problem.noise.loss
    is_doubted = has_missed or fit.is_weak or not fit.is_sound
    for _ in range(min(2 + terms, _MOST_LOOKS)):
        to_beat, base = 0.0, sample
        if not is_doubted:
            if not (may_hide and (to_beat := _weakest_share(problem, fit)) < _MARGIN):
                break
            base = sample if terms > 1 else fitter.sample  # a lone term gives up what it had found
        known = found.fit if fit.has_failed else fit
        count = int(np.nan_to_num(fit.rows, nan=_ROWS_IF_UNKNOWN))
        if not (seen := closer_look(problem.plain, fitter.rows, known, base, count, to_beat)):
            break
        wider, hints = seen
        again = fitter.search(wider, hints) or found
        closer = fitter.finish_found(again, wider)
        if fitter.is_better(closer, fit):
            found, fit, sample = again, closer, wider
            is_doubted = fit.is_weak or not fit.is_sound
        elif is_doubted and fit.is_sound:  # a lesser spot may have drawn the search away
            is_doubted = False
        else:
            break
    return found._replace(fit=fit), sample
