"""Find what a sample of large data missed: narrow peaks, fast waves, rows with no finite value."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial, reduce
from typing import Any, Protocol

import numpy as np

from symfit.data.rows.chunk import Chunk, concatenate
from symfit.data.rows.stores import Rows
from symfit.data.table import Floats
from symfit.engine.outcome import Outcome
from symfit.formula.language.tree import Node
from symfit.formula.structure.roles import Roles
from symfit.solve.passes import residuals
from symfit.solve.problem import Problem
from symfit.solve.start.checks.bins import BINS_A_ROW, Box, Grid, outermost, spots_in
from symfit.solve.start.draws.scales import spectrum_peaks
from symfit.solve.start.search import Found

# More rows from each spot miss less, but slow the search that follows.
_ROWS_A_SPOT = 192
# A term of more variables than this has no narrow spot that bins could hold, and each costs a scan.
_MOST_AXES = 3
# The limit on a periodogram's bins, for the sake of memory.
_FINEST = 2**21
# So many of its peaks are tried, from the share of its frequencies that even rows resolve.
_HINTS, _RESOLVED = 2, 1 / BINS_A_ROW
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


def _axes(problem: Problem, nodes: Iterable[Node]) -> list[tuple[int, ...]]:
    """The variables of each node."""
    variables = problem.equation.variables
    found = (tuple(i for i, name in enumerate(variables) if name in node.names) for node in nodes)
    return list(dict.fromkeys(filter(None, found)))


def _binned(
    problem: Problem, fit: Outcome, grids: list[Grid], fine: list[Grid], chunk: Chunk
) -> dict[Any, Any]:
    """Sums that add up over chunks."""
    values = residuals(problem, fit, chunk)
    is_bad = ~np.isfinite(values)
    values[is_bad] = 0.0
    sums: dict[Any, Any] = {"squares": np.einsum("i,i", values, values)}
    for grid in grids:
        places = grid.places(chunk)
        sums[grid, "rows"] = grid.totals(places)
        sums[grid, "residuals"] = grid.totals(places, values)
        sums[grid, "not finite"] = grid.totals(places[is_bad])
    return sums | {(grid, "signal"): grid.totals(grid.places(chunk), values) for grid in fine}


def _added(one: dict[Any, Any], other: dict[Any, Any]) -> dict[Any, Any]:
    return {key: value + other[key] for key, value in one.items()}


def _within(spots: dict[Grid, list[Box]], chunk: Chunk) -> list[Chunk]:
    found = (rows for grid, boxes in spots.items() for rows in grid.within(boxes, chunk))
    return [rows.spread(_ROWS_A_SPOT) for rows in found]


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
    shaped = [axes[:_MOST_AXES] for axes in _axes(problem, problem.roles.terms)] or [(0,)]
    grids = [Grid.over(axes, rows.extent, count) for axes in dict.fromkeys(shaped)]
    waving = dict.fromkeys(axis for axes in _axes(problem, problem.roles.waves) for axis in axes)
    fine = [Grid((i,), (rows.extent[i],), min(BINS_A_ROW * count, _FINEST)) for i in waving]
    sums = reduce(_added, rows.map(partial(_binned, problem, fit, grids, fine)))
    least, spots = _CAUGHT * to_beat * sums["squares"], {}
    for grid in grids:
        boxes, largest = spots_in(sums[grid, "rows"], sums[grid, "residuals"])
        if to_beat:
            boxes = boxes[:1] if largest > least else []
        if boxes := boxes + outermost(sums[grid, "not finite"]):
            spots[grid] = boxes
    if to_beat:
        fine = [grid for grid in fine if _largest_wave(sums[grid, "signal"], count) > least]
    if not (spots or fine):
        return None
    by_spot = zip(*rows.map(partial(_within, spots))) if spots else ()
    added = [concatenate(parts).spread(_ROWS_A_SPOT) for parts in by_spot]
    hints = [
        hint
        for grid in fine
        for hint in spectrum_peaks(sums[grid, "signal"], np.ptp(grid.extents), _HINTS, _RESOLVED)
    ]
    if fine and to_beat and sample.size < _ROWS_FOR_WAVES:
        sample = rows.sample(_ROWS_FOR_WAVES)
    return concatenate([sample, *added]).in_order(), np.array(hints)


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
