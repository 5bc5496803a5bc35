"""Finish a fit whose minimum lies on a kink, or whose formula jumps at a fitted threshold.

There the derivative says nothing. So the parameter that moves the corner is held at nearby
values while the others are fitted, on a grid that shrinks until no neighbour is better.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from symfit.data.table import Floats
from symfit.engine import layout as at
from symfit.solve.outcome import Outcome
from symfit.solve.problem import Problem

Solver = Callable[[Problem, Floats], Outcome]
_GRID = (-1, 1, -2, 2, -3, 3, -4, 4)


def _slide(problem: Problem, solver: Solver, fit: Outcome, j: int, step: float) -> Outcome:
    held = problem.holding(np.arange(fit.count) == j)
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


def settle_corners(problem: Problem, solver: Solver, fit: Outcome, span: float) -> Outcome:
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
            if fit.status != at.NOT_FINITE:  # nothing nearby is lower, which is what a minimum is
                fit.values[at.STATUS] = at.CONVERGED
            break
    return fit
