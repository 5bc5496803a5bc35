"""What the sums say of the response, against which steps and fits are judged."""

from __future__ import annotations

import math

from symfit.engine.core.jit import inlined
from symfit.engine.core.state import Solver, Summary

# A fit that leaves less than this share of the response's variation has found something.
MUCH_LEFT = 0.25
# A search through noise gains about log(rows) variances for each parameter, and this at least.
_LEAST_CHANCE_GAIN = 4.0
# The largest bump or wave in noise stands up to about this many standard errors high.
CLEAR_SIGNAL = 6.0


@inlined
def squared_length(solver: Solver, summary: Summary, line: int) -> float:
    """Of a term, or of the residual, which follows the last."""
    return summary.gram[line * (solver.terms + 2)].high


@inlined
def response_variation(solver: Solver) -> float:
    """The summed squares of the response about its mean."""
    survey = solver.survey
    return max(survey.response_squared - survey.response * survey.response / survey.weight, 0.0)


@inlined
def response_squares(solver: Solver) -> float:
    """The size of the response, against which rounding errors are judged."""
    survey, level = solver.survey, solver.request.level
    return abs(survey.response_squared + level * (2.0 * survey.response + level * survey.weight))


@inlined
def is_flat(error: float, variation: float, rows: float, dof: float) -> bool:
    """Whether a curve explains no more than its parameters would of pure noise."""
    if error < MUCH_LEFT * variation:
        return False
    by_chance = (rows - dof - 1.0) * max(math.log(rows), _LEAST_CHANCE_GAIN) * error
    return (variation - error) * dof <= by_chance
