"""The step that a summary's linear model proposes, at a given damping and within the bounds."""

from __future__ import annotations

from symfit.engine.core.jit import compiled, inlined
from symfit.engine.core.machine import as_floats, local_floats
from symfit.engine.core.pairs import fitting, rounded
from symfit.engine.core.record import Floats, Number
from symfit.engine.core.state import (
    DEPENDENCE,
    FIXED,
    FREE,
    IN_PAIRS,
    PRECISE_DEPENDENCE,
    SWEPT,
    UNSEEN,
    Solver,
)
from symfit.engine.core.sweep import copy, make_bounded, note_inflation, sweep

_SMALL_MATRIX = 36  # entries, for five parameters and the residual


@inlined
def _solve_in(
    solver: Solver, matrix: Number, last: int, damping: float, dependence: float
) -> float:
    """Solve the linear model round `step.base`; return the fall in the error that it predicts."""
    step, gram, is_linear = solver.step, solver.best.gram, solver.goal.is_linear
    size, diagonal = last + 1, step.diagonal
    state, pivot, curvature, units = step.state, step.pivot, step.curvature, step.units
    base, trial, target = step.base, step.trial, step.target
    for j in range(size):
        for k in range(j, size):
            matrix[j * size + k] = matrix[k * size + j] = fitting(matrix, gram[j * size + k])
        diagonal[j], pivot[j] = gram[j * size + j].high, UNSEEN
    matrix[last * size + last] = 0.0
    for j in range(last):
        if state[j] == FREE and is_linear[j]:
            sweep(step, matrix, size, j, dependence)
    for j in range(last):
        if state[j] == FREE and not is_linear[j]:
            # The largest curvature so far, so that a parameter that loses its effect stays damped.
            curvature[j] = max(curvature[j], rounded(matrix[j * size + j]))
            matrix[j * size + j] += damping * curvature[j]
    for j in range(last):
        if state[j] == FREE and not is_linear[j]:
            sweep(step, matrix, size, j, dependence)
    if damping == 0.0:
        note_inflation(step, matrix, last)
    gain = -rounded(matrix[last * size + last])
    for j in range(last):
        move = unexplained = rounded(matrix[j * size + last])
        for k in range(last):
            if pivot[k] != SWEPT and trial[k] != base[k]:
                move -= rounded(matrix[j * size + k]) * (trial[k] - base[k]) / units[k]
        if pivot[j] == SWEPT:
            target[j] = base[j] + move * units[j]
            gain += damping * curvature[j] * move * move
        else:
            target[j] = trial[j]
            gain += (unexplained + move) * (trial[j] - base[j]) / units[j]
    return gain


@inlined
def _solve_small(solver: Solver, count: int, damping: float) -> float:
    matrix = local_floats(_SMALL_MATRIX)
    gain = _solve_in(solver, matrix, count, damping, DEPENDENCE)
    copy(matrix, as_floats(solver.step.matrix), (count + 1) * (count + 1))
    return gain


@compiled
def solve_damped(solver: Solver, damping: float) -> float:
    count = solver.parameters
    if solver.request.care == IN_PAIRS:
        is_rounded = solver.goal.is_rounded or solver.roughness != 0.0
        dependence = DEPENDENCE if is_rounded else PRECISE_DEPENDENCE
        return _solve_in(solver, solver.step.matrix, count, damping, dependence)
    # Spelled out, so that for the usual counts the loops unroll and the matrix stays in registers.
    if count == 2:
        return _solve_small(solver, 2, damping)
    if count == 3:
        return _solve_small(solver, 3, damping)
    if count == 4:
        return _solve_small(solver, 4, damping)
    if count == 5:
        return _solve_small(solver, 5, damping)
    return _solve_in(solver, as_floats(solver.step.matrix), count, damping, DEPENDENCE)


_solve_damped_within_bounds = make_bounded(solve_damped)


@compiled
def propose(solver: Solver, start: Floats, damping: float, only_linear: bool) -> float:
    """Step from `start`, which `solver.best` summarises, to the trial; return the likely fall."""
    step, goal = solver.step, solver.goal
    for j in range(solver.parameters):
        step.base[j] = step.trial[j] = start[j]
        is_held = goal.is_held[j] or (only_linear and not goal.is_linear[j])
        step.state[j] = FIXED if is_held else FREE
    return _solve_damped_within_bounds(solver, damping)
