"""Find where a fit should start, whatever it minimises."""

from __future__ import annotations

from functools import partial

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.table import Floats
from symfit.solve.problem import Problem
from symfit.solve.start.search import Found, search
from symfit.solve.start.sources.squares import least_squares


def _without_loss(
    problem: Problem, chunk: Chunk, given: Floats, hints: Floats | None
) -> Found | None:
    if problem.noise.likelihood:
        from symfit.solve.start.sources.likelihood import FromWeights

        return search(FromWeights(problem, chunk, given, hints))
    if problem.noise.distance:
        from symfit.solve.start.sources.distance import FromFewRows, FromRoughDistance

        if problem.equation.is_implicit:
            return search(FromRoughDistance(problem.without_loss, chunk, given))
        return search(FromFewRows(problem.without_loss, chunk, given, hints))
    return least_squares(problem.plain, chunk, given, hints)


@np.errstate(all="ignore")
def find_start(
    problem: Problem, chunk: Chunk, given: Floats, hints: Floats | None = None
) -> Found | None:
    """The best minimum of rows in order of their first variable, or None if no start is finite.

    `given` holds the start values that the user gave, and `hints` any frequencies to try.
    """
    if not problem.noise.loss:
        return _without_loss(problem, chunk, given, hints)
    from symfit.solve.start.sources.robust import FromTrimmedRows

    look = partial(_without_loss, problem, given=given, hints=hints)
    return search(FromTrimmedRows(problem, chunk, look))
