"""Try the other ways to write a fit, where a limit has made them unequal.

Two decays can trade places, and a wave can trade its sign for half a turn. Once one amplitude is
fixed, shared or on its bound, each way is a minimum of its own. They draw nearly the same curve, so
no look at the residuals tells which is lowest.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np

from symfit.data.rows.chunk import Curves
from symfit.data.table import Floats
from symfit.engine import tasks
from symfit.engine.calls import Effort
from symfit.engine.outcome import Outcome, is_same
from symfit.solve.passes import solve_each
from symfit.solve.problem import Problem
from symfit.solve.tidy.moves import symmetries_of
from symfit.solve.tidy.shapes import numbered_peaks
from symfit.solve.tidy.spelling import proposed_flips, wave_flips


def _mirrors(problem: Problem, params: Floats, is_pressed: Any) -> Iterator[tuple[Any, Floats]]:
    """Starts for all curves, and a mask of those for which each is worth a try."""
    is_limited, numbered = is_pressed | problem.fixed, numbered_peaks(problem)
    for twins in problem.roles.twins:
        for first, second in () if np.isin(twins, numbered).any() else combinations(twins, 2):
            moved, own = params.copy(), list(set(first) ^ set(second))
            moved[:, first + second] = params[:, second + first]
            yield is_limited[:, own].any(axis=1), moved
    if problem.fixed[list(problem.roles.angles)].any():  # a wave run backwards negates its phase
        for flip in proposed_flips(problem):
            yield np.True_, flip.applied(problem, params)
    if is_pressed.any():  # the symmetries allow for what is fixed, but not for bounds
        flips, moves, _ = symmetries_of(problem)
        for flip in (*flips, *wave_flips(problem)):
            yield is_pressed[:, flip.negated].any(axis=1), flip.applied(problem, params)
        for move in moves:
            yield is_pressed[:, move.is_changed].any(axis=1), move.starts(params)


def on_lowest_mirror(problem: Problem, curves: Curves, fits: Outcome, effort: Effort) -> Outcome:
    """It changes `fits`, and returns them."""
    for is_tried, starts in _mirrors(problem, fits.params.copy(), fits.is_pressed):
        if len(which := np.flatnonzero(is_tried & ~fits.has_failed)):
            starts = np.where(problem.fixed, problem.start, starts[which])
            spans = curves.spans[which]
            found = solve_each(problem, curves.chunk, starts, effort, tasks.ESTIMATE, spans)
            new, old = problem.merit(found), problem.merit(fits[which])
            is_lower = found.is_sound & (new < old) & ~is_same(new, old, found.sst)
            fits[which[is_lower]] = found[is_lower]
    return fits
