"""Whether a pattern in the residuals is only what a bound does to the right curve.

A pattern usually calls for a search. But suppose that without the bound the fit goes on to a curve
that is near and leaves none. A better fit within the bounds would have to draw nearly that curve
too, and one peak or one decay can do so only with its signs changed. Those are soon tried.
"""

from __future__ import annotations

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.engine.calls import Effort
from symfit.engine.core.state import COARSE
from symfit.engine.outcome import Outcome, is_same
from symfit.solve.passes import solve, solve_each
from symfit.solve.problem import Problem
from symfit.solve.tidy.moves import symmetries_of

# Two curves are near if their errors differ by less than this share of the response's variation.
_NEAR = 0.02
# From a near curve a few steps arrive.
_EFFORT = Effort(COARSE, 30)


def is_bent_by_bound(problem: Problem, fit: Outcome, sample: Chunk) -> bool:
    """`sample` is in order."""
    if not fit.is_pressed.any():
        return False
    roles, equation = problem.roles, problem.equation
    if len(roles.components) != 1 or roles.waves or roles.corners or problem.areas:
        return False
    if len(equation.variables) != 1 or equation.selector or problem.plain is not problem:
        return False
    flips, moves, is_known = symmetries_of(problem)
    if moves or not is_known:
        return False
    free = solve(problem.unbounded, sample, fit.params, _EFFORT)
    if not free.is_plain or free.has_structure:
        return False
    starts = [fit.params[None], *(flip.applied(problem, free.params[None]) for flip in flips)]
    errors = solve_each(problem, sample, np.concatenate(starts), _EFFORT).sse
    own, is_lower = errors[0], errors < errors[0]
    is_beaten = is_lower.any() and not is_same(errors[is_lower], own, free.sst).all()
    return bool(own - free.sse < _NEAR * free.sst) and not is_beaten
