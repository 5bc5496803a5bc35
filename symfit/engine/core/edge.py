"""Keep a fitted mean in its domain, though the best fit may lie on the edge.

A count of 0 is likeliest at a mean of 0. Past that edge, the pass continues its deviance as a
steep parabola, whose variance is the give. Steps that keep running into that wall would jam. So
the fit then goes on with a soft wall, which is stiffened by stages: a quadratic penalty (Nocedal
and Wright, 2006, chapter 17). A soft wall stands inside the domain and catches every row, so it
also leads in from a start outside.
"""

from __future__ import annotations

from symfit.engine.core.jit import compiled, inlined
from symfit.engine.core.state import CONVERGED, FIRM, NOT_FINITE, RUNNING, STEP_LIMIT, Solver
from symfit.engine.core.sweep import copy

# The first give is a tenth of a count. Each stage divides it by the second figure, and the last of
# so many is firm.
_SOFTEST, _STIFFENING, _STAGES = 0.1, 100.0, 5
# So many trials may overshoot the edge, as they do from any far start, before the wall is softened.
_MOST_STRAYS = 4
# A stage before the last need come only this near to its minimum, in standard errors.
_STAGE_TOLERANCE = 1e-3


@inlined
def begin_edge(solver: Solver) -> None:
    solver.progress.strays = solver.progress.stiffenings = 0
    solver.request.give = solver.goal.give


@compiled
def _step_inside(solver: Solver) -> None:
    """A fit presses into the wall in proportion to the give. Go as far to its other side."""
    goal, current = solver.goal, solver.current
    for j in range(solver.parameters):
        moved = current[j] + 2.0 * (current[j] - solver.step.softer[j]) / (_STIFFENING - 1.0)
        current[j] = min(max(moved, goal.lower[j]), goal.upper[j])


@compiled
def moves_wall(solver: Solver, status: int, tolerance: float) -> bool:
    """After each pass: whether the steps should begin again, at another give."""
    progress, request, step = solver.progress, solver.request, solver.step
    is_outside, stage = solver.best.tallies.outside > 0.0, progress.stiffenings
    if stage == 0:
        progress.strays += 1 if solver.summary.tallies.outside > 0.0 else 0
        is_needed = is_outside or status == NOT_FINITE or progress.strays >= _MOST_STRAYS
        is_over = status == STEP_LIMIT or (status == CONVERGED and not is_outside)
        if is_over or not is_needed or progress.max_steps == 0:
            return False
        copy(solver.current, step.unsoftened, solver.parameters)
        stage, request.give, progress.only_measures = 1, _SOFTEST, False
    elif status == RUNNING or stage > _STAGES:
        return False
    elif status == NOT_FINITE:  # the soft wall has led nowhere
        copy(step.unsoftened, solver.current, solver.parameters)
        stage, request.give = _STAGES + 1, 0.0
    elif stage == _STAGES:
        if is_outside and status == CONVERGED:
            _step_inside(solver)
        return False
    else:
        copy(solver.current, step.softer, solver.parameters)
        stage = stage + 1 if is_outside else _STAGES
        request.give = FIRM if stage == _STAGES else request.give / _STIFFENING
    progress.stiffenings = stage
    progress.tolerance = max(tolerance, _STAGE_TOLERANCE) if stage < _STAGES - 1 else tolerance
    return True
