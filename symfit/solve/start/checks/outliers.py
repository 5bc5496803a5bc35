"""Tell a fit's outliers from its other rows, and which of several fits is nearest to most rows.

A loss without bound can be lowest with a peak on the outliers. So fits are ranked by one that has a
bound, at a scale that ignores up to half of the rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from symfit.data.rows.chunk import Chunk, Curves, concatenate
from symfit.data.rows.stores import Rows
from symfit.data.table import Floats
from symfit.engine import tasks
from symfit.engine.calls import Effort
from symfit.engine.core.state import FEW_ROWS
from symfit.engine.outcome import Outcome
from symfit.solve.passes import point_of, solve_each
from symfit.solve.problem import Problem
from symfit.solve.start.draws.responses import rows_by_part

# The median size of normal noise, and where Tukey's bisquare is level at 95% efficiency.
_MEDIAN_SIZE, _BISQUARE_REACH = 0.6745, 4.685
# A residual below this share of its response is rounding, however exact the other rows are.
_ROUNDING = 1e-9
# A misfit counts an outlier as 1. Two runs to one minimum agree to well within this.
_SAME_MISFIT = 1e-3
# A rough fit has found another minimum if it leaves less than this share of the loss.
_ROUGH, _CLEARLY_LESS = Effort(1e-2, 60), 0.95


def _residuals(problem: Problem, point: Floats, chunk: Chunk) -> Floats:
    """Their sizes, as they enter the loss."""
    sizes = abs(problem.engine.draw(problem.posed, chunk, point, tasks.RESIDUALS)[0])
    equation = problem.equation
    response = equation.observed(chunk.variables, chunk.response)
    rounding = _ROUNDING * abs(response) / problem.plain.noise.deviation(chunk.weights, None)
    return np.where(sizes < rounding, 0.0, np.where(np.isnan(sizes), np.inf, sizes))


def _reaches(problem: Problem, sizes: Floats, chunk: Chunk) -> Floats:
    """By part, the residual from which a row is an outlier. Each parameter can hide one's noise."""
    reaches = np.full(len(problem.equation.parts), np.inf)
    for part, rows in enumerate(rows_by_part(problem.equation, chunk)):
        if count := len(own := sizes[rows]):
            middle = min((count + problem.free_count * count // len(sizes)) // 2, count - 1)
            reaches[part] = _BISQUARE_REACH / _MEDIAN_SIZE * np.partition(own, middle)[middle]
    return np.maximum(reaches, np.finfo(float).tiny)


def _by_row(problem: Problem, reaches: Floats, chunk: Chunk) -> Any:
    if problem.equation.selector is None:
        return reaches[0]
    return reaches[chunk.variables[len(problem.equation.variables)].astype(int)]


@np.errstate(all="ignore")
def _misfits(problem: Problem, points: list[Floats], reaches: Floats, chunk: Chunk) -> Floats:
    reach = _by_row(problem, reaches, chunk)
    used = (np.fmin(_residuals(problem, point, chunk) / reach, 1.0) ** 2 for point in points)
    return np.array([(1 - (1 - each) ** 3).sum() for each in used])


@np.errstate(all="ignore")
def most_resistant(problem: Problem, fits: Sequence[Outcome], sample: Chunk, rows: Rows) -> int:
    """Which fit is nearest to most rows. Of equals, the first that is sound."""
    if len(fits) == 1:
        return 0
    points = [point_of(problem, fit) for fit in fits]
    each = [_reaches(problem, _residuals(problem, point, sample), sample) for point in points]
    misfits = sum(
        rows.map(partial(_misfits, problem, points, np.min(each, axis=0))), np.zeros(len(fits))
    )
    best = np.flatnonzero(misfits <= misfits.min() + _SAME_MISFIT).tolist()
    return int(next((i for i in best if fits[i].is_sound), best[0]))


@np.errstate(all="ignore")
def without_outliers(problem: Problem, point: Floats, chunk: Chunk) -> Chunk:
    """The rows on which least squares can stand in for a robust loss, near this curve."""
    if not problem.noise.loss:
        return chunk
    sizes = _residuals(problem, point, chunk)
    return chunk.take(sizes <= _by_row(problem, _reaches(problem, sizes, chunk), chunk))


def hang_on_an_end(problem: Problem, curves: Curves, fits: Outcome) -> Any:
    """A mask of the robust fits that an outlier in their first or last row has drawn onto itself.

    Such a row has no neighbours on one side to outvote it, and its residual then shows nothing.
    """
    ends, sizes = len(problem.equation.parts), curves.sizes
    found = (sizes > problem.free_count + 2 * ends) & (sizes <= FEW_ROWS) & fits.is_sound
    if np.count_nonzero(found):
        curves, fits = curves.some(found), fits[found]
        chunk, spans = curves.without_ends(ends)
        inner = solve_each(problem, chunk, fits.params, _ROUGH, spans=spans)
        others = solve_each(problem, curves.chunk, inner.params, _ROUGH, spans=curves.spans)
        is_dragged = (others.sign_bits & ~fits.sign_bits & tasks.DROPPING) != 0
        found[found] = is_dragged | (problem.merit(others) < _CLEARLY_LESS * problem.merit(fits))
    return found


def all_without_outliers(problem: Problem, params: Floats, curves: Curves) -> Curves:
    """The same for each curve of a nonlinear model."""
    if not problem.noise.loss:
        return curves
    chunks = [without_outliers(problem, point, curves.one(i)) for i, point in enumerate(params)]
    ends = np.cumsum([chunk.size for chunk in chunks])
    return Curves(concatenate(chunks), np.column_stack([np.append(0, ends[:-1]), ends]))
