"""Finish a fit whose minimum lies on a kink, or whose formula jumps at a fitted threshold.

There the derivative says nothing. So the parameter that moves the corner is held at nearby
values while the others are fitted, on a grid that shrinks until no neighbour is better.
"""

from __future__ import annotations

import numpy as np

from symfit.engine import tasks
from symfit.engine.core import state
from symfit.engine.outcome import Outcome
from symfit.solve.judge import Refit
from symfit.solve.problem import Problem

# The neighbours, in steps and nearest first. The grid shrinks so that the next spans one step.
_GRID, _SHRINK = (-1, 1, -2, 2, -3, 3, -4, 4), 4
# The first step as a share of the data's range, where no standard error gives one: the grid then
# spans half of it. The last step, as a share of the first, is near the rounding of a position.
_FIRST_STEP, _LAST_STEP = 1 / 16, 1e-12
# A neighbour is better by more than this share of the error, which is above its rounding. A round
# must gain somewhat more to earn another.
_BETTER, _ROUND_GAIN = 1e-13, 1e-11
# Limits on the cost: grids for one corner, of which shrinking takes 20, and rounds over them all.
_MOST_GRIDS, _MOST_ROUNDS = 100, 10


def _slide(problem: Problem, solver: Refit, fit: Outcome, j: int, step: float) -> Outcome:
    held = problem.holding_one(j)
    best, smallest = solver(held, fit.params), _LAST_STEP * step
    for _ in range(_MOST_GRIDS):
        starts = np.tile(best.params, (len(_GRID), 1))
        starts[:, j] += step * np.array(_GRID)
        trials = [solver(held, start) for start in starts]
        merits = np.nan_to_num([problem.merit(trial) for trial in trials], nan=np.inf)
        margin = _BETTER * problem.merit(best)
        if merits.min() < problem.merit(best) - margin:
            best = trials[merits.argmin()]
        elif step < smallest or merits.max() <= problem.merit(best) + margin:
            break
        else:
            step /= _SHRINK
    return best


def settle_corners(problem: Problem, solver: Refit, fit: Outcome, span: float) -> Outcome:
    """`span` is the range of the first variable, a scale for thresholds."""
    corners = [j for j in sorted(problem.roles.corners) if not problem.fixed[j]]
    for _ in range(_MOST_ROUNDS):
        before = fit
        for j in corners:
            step = _FIRST_STEP * span
            if not problem.is_threshold[j]:
                step = np.nan_to_num(fit.stderr[j]) or step
            slid = _slide(problem, solver, fit, j, step)
            fit = slid if problem.merit(slid) <= problem.merit(fit) else fit
        fit = solver(problem, fit.params)
        if not problem.merit(fit) < problem.merit(before) * (1 - _ROUND_GAIN):
            # Nothing nearby is lower, which is what a minimum is.
            if fit.status != state.NOT_FINITE:
                fit.status = state.CONVERGED
                fit.mark(tasks.SOUND, not (fit.states == state.DEPENDENT).any())
            break
    return fit
