"""What the sums say of the response, against which steps and fits are judged."""

from __future__ import annotations

import math

from symfit.engine.core.jit import inlined
from symfit.engine.core.machine import after
from symfit.engine.core.parts import variation_of
from symfit.engine.core.state import FINER, IN_PAIRS, MUCH_LEFT, PART_SUMS, SQUARES, Solver, Summary

# A search through noise gains about log(rows) variances for each parameter, and this at least.
_LEAST_CHANCE_GAIN = 4.0
# The largest bump or wave in noise stands up to about this many standard errors high.
CLEAR_SIGNAL = 6.0


@inlined
def squared_length(solver: Solver, summary: Summary, line: int) -> float:
    """Of a term, or of the residual, which follows the last."""
    return summary.gram[line * (solver.terms + 2)].high


@inlined
def _about_mean(total: float, squares: float, weight: float) -> float:
    return max(squares - total * (total / weight), 0.0) if squares < math.inf else squares


@inlined
def surveyed_variation(solver: Solver) -> float:
    """The summed squares of the response about its mean, or its part's; outliers and all."""
    survey, within = solver.survey, 0.0
    for part in range(solver.parts):
        within += variation_of(after(solver.best.parts, part * PART_SUMS))
    if solver.parts:
        return within
    return _about_mean(survey.response, survey.response_squared, survey.weight)


@inlined
def calm_error(solver: Solver, error: float) -> float:
    """The error; or in a robust fit, that of the residuals with their outliers cut short."""
    return error if solver.request.loss == SQUARES else solver.best.tallies.calm_squares


@inlined
def _calm_sums(solver: Solver) -> tuple[float, float]:
    """The response less the level, and its squares. A robust fit has its curve stand in for it."""
    if solver.request.loss == SQUARES:
        return solver.survey.response, solver.survey.response_squared
    tallies = solver.best.tallies
    return tallies.curve, tallies.curve_squared + tallies.calm_squares


@inlined
def response_squares(solver: Solver) -> float:
    """The size of the response, against which rounding errors are judged."""
    total, squares = _calm_sums(solver)
    level = solver.request.level
    return abs(squares + level * (2.0 * total + level * solver.survey.weight))


@inlined
def roughness(solver: Solver) -> float:
    """The share of the fitted values that an integration leaves uncertain; otherwise 0."""
    return solver.roughness * (FINER if solver.request.care == IN_PAIRS else 1.0)


@inlined
def response_variation(solver: Solver) -> float:
    """The summed squares of the response about its mean."""
    if solver.is_implicit:  # which no constant is a rival to
        return response_squares(solver)
    if solver.request.loss == SQUARES:
        return surveyed_variation(solver)
    total, squares = _calm_sums(solver)
    return _about_mean(total, squares, solver.survey.weight)


@inlined
def is_flat(error: float, variation: float, rows: float, dof: float) -> bool:
    """Whether a curve explains no more than its parameters would of pure noise."""
    if error < MUCH_LEFT * variation:
        return False
    by_chance = (rows - dof - 1.0) * max(math.log(rows), _LEAST_CHANCE_GAIN) * error
    return (variation - error) * dof <= by_chance
