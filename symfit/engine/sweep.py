"""Least squares on a Gram matrix, with bounds.

Sweeping a symmetric matrix on a pivot regresses every other column on that one. Once a set of
pivots is swept, their rows hold the regression coefficients and their block the negated inverse.
The rest holds the Gram matrix of what they leave unexplained. So one routine gives the step, the
covariance, the dependent parameters, and the reduced problem of parameters that groups share.
"""

import math
from typing import Any

from symfit.engine import layout as at
from symfit.engine.layout import Doubles, Job, Number
from symfit.engine.machine import after, compiled
from symfit.engine.pairs import rounded

# A column depends on the others if they leave less than this share of its squared length.
DEPENDENCE, PRECISE_DEPENDENCE = 1e-13, 1e-23
SWEPT, SKIPPED, UNSEEN = range(3)


@compiled
def copy(source: Doubles, target: Doubles, count: int) -> None:
    for i in range(count):
        target[i] = source[i]


@compiled
def sweep(job: Job, matrix: Number, k: int, dependence: float) -> None:
    """Sweep on pivot k, unless its column depends on those already swept.

    `job.directions` gets the combination of columns that is orthogonal to the earlier ones,
    followed by its squared length. Those combinations are a square root of the covariance.
    """
    size = job.parameters + 1
    row, direction = after(matrix, k * size), after(job.directions, k * size)
    for i in range(size - 1):
        direction[i] = 0.0 - row[i] if job.dependent[i] == SWEPT else 0.0
    direction[k] = 1.0
    direction[size - 1] = row[k]
    if not rounded(row[k]) > dependence * job.diagonal[k]:
        job.dependent[k] = SKIPPED
        return
    job.dependent[k] = SWEPT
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


@compiled
def largest_inflation(job: Job, matrix: Number, scales: Doubles) -> float:
    """The largest variance inflation factor, with each column measured against its scale."""
    largest = 1.0
    for k in range(job.parameters):
        if job.dependent[k] == SWEPT:
            largest = max(largest, -rounded(matrix[k * (job.parameters + 2)]) * scales[k])
        elif job.dependent[k] == SKIPPED and job.diagonal[k] > 0.0:
            largest = max(largest, 1.0 / PRECISE_DEPENDENCE)
    return largest


@compiled
def _advance_to_first_bound(job: Job) -> bool:
    """Move the trial towards the target; if a bound is in the way, stop there and pin it."""
    share, blocked = math.inf, -1
    for j in range(job.parameters):
        reachable = min(max(job.target[j], job.lower[j]), job.upper[j])
        if job.target[j] < job.lower[j] or job.target[j] > job.upper[j]:
            room = (reachable - job.trial[j]) / (job.target[j] - job.trial[j])
            if room < share:
                share, blocked = room, j
    if blocked < 0:
        copy(job.target, job.trial, job.parameters)
        return False
    for j in range(job.parameters):
        moved = job.trial[j] + share * (job.target[j] - job.trial[j])
        job.trial[j] = min(max(moved, job.lower[j]), job.upper[j])
    is_lower = job.target[blocked] < job.lower[blocked]
    job.state[blocked] = at.AT_LOWER if is_lower else at.AT_UPPER
    job.trial[blocked] = job.lower[blocked] if is_lower else job.upper[blocked]
    return True


def make_bounded(solve: Any) -> Any:
    """Add bounds to a least-squares solve, by the active-set method.

    `solve` holds each parameter that is not FREE at its value in `job.trial`, writes the best
    point to `job.target`, and returns a figure that changes whenever that point does.
    """

    @compiled
    def solve_within_bounds(job: Job, damping: float) -> float:
        candidate, last_figure, figure = 0, math.nan, math.nan
        for _ in range(20 * job.parameters**2):
            figure = solve(job, damping)
            if _advance_to_first_bound(job):
                continue
            # Let each pinned parameter go in turn: one that presses on its bound is pinned again.
            if figure != last_figure:
                candidate, last_figure = 0, figure
            while candidate < job.parameters and job.state[candidate] < at.AT_LOWER:
                candidate += 1
            if candidate == job.parameters:
                break
            job.state[candidate] = at.FREE
            candidate += 1
        return figure

    return solve_within_bounds
