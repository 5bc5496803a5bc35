"""The least squares of any model: at a glance, or from the source that suits its kind."""

from __future__ import annotations

import numpy as np

from symfit.data.rows.chunk import Chunk, Curves
from symfit.data.table import Floats
from symfit.engine.core import state
from symfit.formula.structure.shaped import shaped
from symfit.solve.passes import solve
from symfit.solve.problem import Problem
from symfit.solve.start.glance import glance, plan_for
from symfit.solve.start.search import PURSUE, Found, search
from symfit.solve.start.sources.formula import FromFormula
from symfit.solve.start.sources.peaks import FromPeaks, peak_starts


def _search_shapes(
    problem: Problem, chunk: Chunk, given: Floats, hints: Floats | None, known: Floats
) -> Found | None:
    """Peaks are placed first. Unless they are those of `peaks(…)`, that is only more starts."""

    def backdrop(held: Problem) -> Floats | None:
        values = np.where(held.fixed, held.start, given)
        found = search(FromFormula(held, chunk, values, hints, known[:0]))
        return None if found is None else found.fit.params

    starts = peak_starts(problem, chunk, given, backdrop)
    if shaped(problem.equation).numbered and (found := search(FromPeaks(problem, chunk, starts))):
        return found
    return search(FromFormula(problem, chunk, given, hints, np.vstack([known, starts])))


def least_squares(
    problem: Problem, chunk: Chunk, given: Floats, hints: Floats | None = None
) -> Found | None:
    """As `find_start`, for a problem that has no loss, likelihood or distance."""
    known = np.empty((0, len(given)))
    if hints is None and (plan := plan_for(problem, chunk.size)):
        seen, is_sure = glance(problem, plan, Curves.of_one(chunk))
        if is_sure[0]:
            return Found(seen[0])
        known = seen.params[~seen.has_failed]
    if not problem.is_shape.any():
        fit = solve(problem, chunk, problem.zero_start, PURSUE)
        return None if fit.status == state.NOT_FINITE else Found(fit)
    if problem.equation.system:
        from symfit.solve.start.sources.states.plans import FromRates

        return search(FromRates(problem, chunk, given))
    return _search_shapes(problem, chunk, given, hints, known)
