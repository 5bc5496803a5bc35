"""Least squares on a Gram matrix, with bounds.

Sweeping a symmetric matrix on a pivot regresses every other column on that one (Goodnight, 1979).
Once a set of pivots is swept, their rows hold the regression coefficients and their block the
negated inverse. The rest holds the Gram matrix of what they leave unexplained. So one routine
gives the step, the covariance, the dependent parameters, and the reduced problem of parameters
that groups share.
"""

from __future__ import annotations

import math
from typing import Any

from symfit.engine.core.jit import compiled, inlined
from symfit.engine.core.machine import after
from symfit.engine.core.pairs import rounded
from symfit.engine.core.record import Floats, Number
from symfit.engine.core.state import (
    AT_LOWER,
    AT_UPPER,
    FREE,
    PRECISE_DEPENDENCE,
    SKIPPED,
    SWEPT,
    Goal,
    Solver,
    Step,
)

# The active-set method ends long before this many solves for each pair of parameters.
_MOST_EXCHANGES = 20


@inlined
def copy(source: Floats, target: Floats, count: int) -> None:
    for i in range(count):
        target[i] = source[i]


@inlined
def sweep(step: Step, matrix: Number, size: int, k: int, dependence: float) -> None:
    """Sweep on pivot k, unless its column depends on those already swept.

    `step.directions` gets the combination of columns that is orthogonal to the earlier ones,
    followed by its squared length. Those combinations are a square root of the covariance.
    """
    pivot = step.pivot
    row, direction = after(matrix, k * size), after(step.directions, k * size)
    for i in range(size - 1):
        direction[i] = 0.0 - row[i] if pivot[i] == SWEPT else 0.0
    direction[k] = 1.0
    direction[size - 1] = row[k]
    if not rounded(row[k]) > dependence * step.diagonal[k]:
        pivot[k] = SKIPPED
        return
    pivot[k] = SWEPT
    inverse = 1.0 / row[k]
    for i in range(size):
        if i != k and rounded(row[i]) != 0.0:
            factor = row[i] * inverse
            for j in range(i + 1):
                if j != k:
                    entry = matrix[i * size + j] - factor * row[j]
                    matrix[i * size + j] = matrix[j * size + i] = entry
    for i in range(size):
        row[i] = matrix[i * size + k] = row[i] * inverse
    row[k] = 0.0 - inverse


@inlined
def note_inflation(step: Step, matrix: Number, count: int) -> None:
    """The largest variance inflation factor, against each column's length and its curvature."""
    inflation = stiffness = 1.0
    for k in range(count):
        if step.pivot[k] == SWEPT:
            step.inverse[k] = inverse = -rounded(matrix[k * (count + 2)])
            inflation = max(inflation, inverse * step.diagonal[k])
            stiffness = max(stiffness, inverse * step.curvature[k])
        elif step.pivot[k] == SKIPPED and step.diagonal[k] > 0.0:
            inflation = max(inflation, 1.0 / PRECISE_DEPENDENCE)
            stiffness = max(stiffness, 1.0 / PRECISE_DEPENDENCE)
    step.inflation, step.stiffness = inflation, stiffness


@compiled
def _advance_to_first_bound(step: Step, goal: Goal) -> bool:
    """Move the trial towards the target; if a bound is in the way, stop there and pin it."""
    trial, target, lower, upper = step.trial, step.target, goal.lower, goal.upper
    share, blocked = math.inf, -1
    for j in range(step.parameters):
        if target[j] < lower[j] or target[j] > upper[j]:
            free_way = (min(max(target[j], lower[j]), upper[j]) - trial[j]) / (target[j] - trial[j])
            if free_way < share:
                share, blocked = free_way, j
    if blocked < 0:
        copy(target, trial, step.parameters)
        return False
    for j in range(step.parameters):
        trial[j] = min(max(trial[j] + share * (target[j] - trial[j]), lower[j]), upper[j])
    is_lower = target[blocked] < lower[blocked]
    step.state[blocked] = AT_LOWER if is_lower else AT_UPPER
    trial[blocked] = lower[blocked] if is_lower else upper[blocked]
    return True


def make_bounded(solve: Any) -> Any:
    """Add bounds to a least-squares solve, by the active-set method (Stark and Parker, 1995).

    `solve` holds each parameter that is not FREE at its value in `step.trial`, writes the best
    point to `step.target`, and returns a figure that changes whenever that point does.
    """

    @compiled
    def solve_within_bounds(solver: Solver, damping: float) -> float:
        step, count = solver.step, solver.parameters
        candidate, last_figure, figure = 0, math.nan, math.nan
        for _ in range(_MOST_EXCHANGES * count * count):
            figure = solve(solver, damping)
            if _advance_to_first_bound(step, solver.goal):
                continue
            # Let each pinned parameter go in turn: one that presses on its bound is pinned again.
            if figure != last_figure:
                candidate, last_figure = 0, figure
            while candidate < count and step.state[candidate] < AT_LOWER:
                candidate += 1
            if candidate == count:
                break
            step.state[candidate] = FREE
            candidate += 1
        return figure

    return solve_within_bounds
