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

_GRID = (-1, 1, -2, 2, -3, 3, -4, 4)


def _slide(problem: Problem, solver: Refit, fit: Outcome, j: int, step: float) -> Outcome:
    held = problem.holding_one(j)
    best, smallest = solver(held, fit.params), 1e-12 * step
    for _ in range(100):
        starts = np.tile(best.params, (len(_GRID), 1))
        starts[:, j] += step * np.array(_GRID)
        trials = [solver(held, start) for start in starts]
        merits = np.nan_to_num([problem.merit(trial) for trial in trials], nan=np.inf)
        margin = 1e-13 * problem.merit(best)
        if merits.min() < problem.merit(best) - margin:
            best = trials[merits.argmin()]
        elif step < smallest or merits.max() <= problem.merit(best) + margin:
            break
        else:
            step /= 4
    return best


def settle_corners(problem: Problem, solver: Refit, fit: Outcome, span: float) -> Outcome:
    """`span` is the range of the first variable, a scale for thresholds."""
    corners = [j for j in sorted(problem.roles.corners) if not problem.fixed[j]]
    for _ in range(10):
        before = fit
        for j in corners:
            step = (
                span / 16 if problem.is_threshold[j] else np.nan_to_num(fit.stderr[j]) or span / 16
            )
            slid = _slide(problem, solver, fit, j, step)
            fit = slid if problem.merit(slid) <= problem.merit(fit) else fit
        fit = solver(problem, fit.params)
        if not problem.merit(fit) < problem.merit(before) * (1 - 1e-11):
            if (
                fit.status != state.NOT_FINITE
            ):  # nothing nearby is lower, which is what a minimum is
                fit.status = state.CONVERGED
                fit.mark(tasks.SOUND, not (fit.states == state.DEPENDENT).any())
            break
    return fit
