"""Find the start of a robust fit, which outliers must not choose."""

from __future__ import annotations

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.table import Floats
from symfit.engine.outcome import Outcome
from symfit.solve.passes import residuals, solve
from symfit.solve.problem import Problem
from symfit.solve.start.search import PURSUE, Found, search

# A spike is so many typical steps from the median of a window, which outvotes three in a row. The
# typical step is this quantile of those between neighbours, which a few spikes hardly move.
_SPIKE, _WINDOW, _TYPICAL_STEP = 5, 7, 0.6


def _without_spikes(chunk: Chunk) -> Chunk:
    """Drop rows far from the running median, since least squares would chase them."""
    padded = np.pad(chunk.response, _WINDOW // 2, "reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, _WINDOW)
    deviation = abs(chunk.response - np.median(windows, axis=1))
    roughness = np.quantile(abs(np.diff(chunk.response, prepend=chunk.response[0])), _TYPICAL_STEP)
    return chunk.take(deviation <= _SPIKE * roughness)


@np.errstate(all="ignore")
def find_start(
    problem: Problem, chunk: Chunk, given: Floats, hints: Floats | None = None
) -> Found | None:
    """As `search`, under any noise."""
    found = search(problem.plain, chunk, given, hints)
    if found is None or not problem.noise.loss:
        return found
    calm = _without_spikes(chunk)
    is_different = problem.free_count < calm.size < chunk.size
    other = search(problem.plain, calm, given, hints) if is_different else None
    fits = [solve(problem, chunk, each.fit.params, PURSUE) for each in (found, other) if each]
    return Found(min(fits, key=lambda fit: typical_residual(problem, fit, chunk)))


def typical_residual(problem: Problem, fit: Outcome, chunk: Chunk) -> float:
    """What tells robust minima apart. Huber's loss itself is lowest on a spike through an outlier
    that is large enough."""
    return float(np.nan_to_num(np.median(abs(residuals(problem, fit, chunk))), nan=np.inf))
