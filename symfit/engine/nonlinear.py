"""Levenberg-Marquardt steps for any formula. All damping and stopping rules are here.

Parameters that enter linearly are never damped, and are solved again after a step that went
badly. That is variable projection: the search is only over the other parameters.

The fall in the error that an undamped step predicts, the gain, is the squared distance to the
minimum in units of the noise. It comes from the gradient, so it stays meaningful long after the
error itself has stopped changing, and it decides when to stop.
"""

import math

from symfit.engine import layout as at
from symfit.engine.fold import response_squares, response_variation, should_stop
from symfit.engine.layout import Doubles, Job, Number, Pairs
from symfit.engine.machine import after, as_doubles, call_back, compiled
from symfit.engine.nonlinear_rows import gather
from symfit.engine.pairs import fitting, rounded
from symfit.engine.sweep import (
    DEPENDENCE,
    PRECISE_DEPENDENCE,
    SWEPT,
    UNSEEN,
    copy,
    largest_inflation,
    make_bounded,
    sweep,
)

EPSILON = 2.0**-52
# Past this inflation, a Gram matrix in doubles no longer points the way.
_MOST_INFLATION = 1e11
_RESCALE = 2.0**330


@compiled
def _squares(job: Job, summary: Pairs, line: int) -> float:
    return summary[at.TALLIES + line * (job.terms + 2)].high


@compiled
def evaluate(job: Job) -> float:
    """Summarise the rows at the trial point; return the objective, or infinity if it has none."""
    copy(job.trial, job.point, job.parameters)
    for _ in range(4):
        gather(job)
        squares = _squares(job, job.summary, job.terms)
        if should_stop(job) or not squares < math.inf:
            return math.inf
        # A derivative can be a fine double whose square is not: measure it in other units.
        is_in_range = True
        for j in range(job.parameters):
            length = _squares(job, job.summary, j)
            is_lost = length < 1e-200 and abs(job.trial[j]) > 1e60 * job.factors[j]
            if is_lost or not length < 1e200:
                job.factors[j] *= _RESCALE if is_lost else 1.0 / _RESCALE
                is_in_range = False
        if is_in_range:
            return job.summary[at.ROBUST_LOSS].high if job.request[at.REWEIGH] else squares
    copy(job.units, job.factors, job.parameters)
    return math.inf


@compiled
def _solve_in(job: Job, matrix: Number, damping: float, dependence: float) -> float:
    """Solve the linear model round `job.base`; return the fall in the error that it predicts."""
    last, size = job.parameters, job.parameters + 1
    gram = after(job.best, at.TALLIES)
    for j in range(size):
        for k in range(j, size):
            matrix[j * size + k] = matrix[k * size + j] = fitting(matrix, gram[j * size + k])
        job.diagonal[j], job.dependent[j] = gram[j * size + j].high, UNSEEN
    matrix[last * size + last] = 0.0
    for j in range(last):
        if job.state[j] == at.FREE and job.is_linear[j]:
            sweep(job, matrix, j, dependence)
    for j in range(last):
        if job.state[j] == at.FREE and not job.is_linear[j]:
            # The largest curvature so far, so that a parameter that loses its effect stays damped.
            job.curvature[j] = max(job.curvature[j], rounded(matrix[j * size + j]))
            matrix[j * size + j] += damping * job.curvature[j]
    for j in range(last):
        if job.state[j] == at.FREE and not job.is_linear[j]:
            sweep(job, matrix, j, dependence)
    if damping == 0.0:
        job.inflation = largest_inflation(job, matrix, job.diagonal)
        job.stiffness = largest_inflation(job, matrix, job.curvature)
    gain = -rounded(matrix[last * size + last])
    for j in range(last):
        step = unexplained = rounded(matrix[j * size + last])
        for k in range(last):
            if job.dependent[k] != SWEPT and job.trial[k] != job.base[k]:
                step -= rounded(matrix[j * size + k]) * (job.trial[k] - job.base[k]) / job.units[k]
        if job.dependent[j] == SWEPT:
            job.target[j] = job.base[j] + step * job.units[j]
            gain += damping * job.curvature[j] * step * step
        else:
            job.target[j] = job.trial[j]
            gain += (unexplained + step) * (job.trial[j] - job.base[j]) / job.units[j]
    return gain


@compiled
def _solve(job: Job, damping: float) -> float:
    if job.request[at.PRECISE]:
        return _solve_in(job, job.work, damping, PRECISE_DEPENDENCE)
    return _solve_in(job, as_doubles(job.work), damping, DEPENDENCE)


_solve_within_bounds = make_bounded(_solve)


@compiled
def propose(job: Job, start: Doubles, damping: float, only_linear: bool) -> float:
    """Step from `start`, which `job.best` summarises, to `job.trial`; return the predicted fall."""
    for j in range(job.parameters):
        job.base[j] = job.trial[j] = start[j]
        is_held = job.fixed[j] or (only_linear and not job.is_linear[j])
        job.state[j] = at.FIXED if is_held else at.FREE
    return _solve_within_bounds(job, damping)


@compiled
def _accept(job: Job, objective: float) -> None:
    job.summary, job.best, job.objective = job.best, job.summary, objective
    for j in range(job.parameters):
        if job.units[j] != job.factors[j]:
            job.curvature[j] = 0.0
        job.current[j], job.units[j] = job.trial[j], job.factors[j]


@compiled
def _refit_linear(job: Job, objective: float, goal: float) -> float:
    """Solve the trial's linear parameters again, if that would bring its objective to the goal."""
    for _ in range(3):
        if not goal < objective < math.inf:
            break
        accepted_units = job.units
        job.summary, job.best, job.units = job.best, job.summary, job.factors
        gain = propose(job, job.trial, 0.0, True)
        job.summary, job.best, job.units = job.best, job.summary, accepted_units
        if not objective - gain < max(goal, 1e-9 * objective):
            copy(job.base, job.trial, job.parameters)
            break
        objective = evaluate(job)
    return objective


@compiled
def _rounding_floor(job: Job) -> float:
    """The summed squared error that rounding alone would leave."""
    size = response_squares(job)
    for j in range(job.parameters):
        size += _squares(job, job.best, j) * (job.current[j] / job.units[j]) ** 2
    return EPSILON**2 * size


@compiled
def begin(job: Job) -> None:
    for j in range(job.parameters + 1):
        job.factors[j] = job.units[j] = 1.0
        job.curvature[j] = 0.0


@compiled
def measure(job: Job) -> bool:
    """Summarise the rows at the current point into `job.best`; say whether all was finite."""
    copy(job.current, job.trial, job.parameters)
    _accept(job, evaluate(job))
    return job.objective < math.inf


@compiled
def factorise(job: Job) -> None:
    """Leave the sweep of the final point in the job, for the standard errors."""
    propose(job, job.current, 0.0, False)


@compiled
def _step(job: Job, gain: float, blur: float, damping: float) -> float:
    """Damp the step until it lowers the objective, and take it.

    Return the damping for the next step, or NaN if there is no step to take. Changes smaller than
    `blur` are rounding, and there the gradient is trusted.
    """
    growth, predicted, stiffness = 2.0, gain, job.stiffness
    while growth < 1e6 and not should_stop(job):
        if damping * stiffness > 0.01:
            predicted = propose(job, job.current, damping, False)
        objective = evaluate(job)
        if predicted > blur:
            objective = _refit_linear(job, objective, job.objective - 0.3 * predicted)
        fall = job.objective - objective
        if fall > 0.0 or (gain <= blur and fall >= -blur):
            _accept(job, objective)
            if predicted > blur and fall > 0.6 * predicted:
                return damping * (0.1 if fall > 0.9 * predicted else 0.3)
            if predicted > blur and fall < 0.25 * predicted:
                return max(2.0 * damping, 0.1 / stiffness)
            return damping
        if not predicted > blur:
            break
        damping, growth = max(damping * growth, 0.1 / stiffness), 2.0 * growth
    return math.nan


@compiled
def minimise(job: Job, tolerance: float) -> int:
    """Iterate from `job.current` until it is within `tolerance` standard errors of a minimum."""
    if not measure(job):
        return at.NOT_FINITE
    # Amplitudes that are far off would send the first step the wrong way.
    is_far = tolerance < 1.0 and job.objective > 0.1 * response_variation(job)
    if is_far and propose(job, job.current, 0.0, True) > 0.8 * job.objective:
        objective = evaluate(job)
        if objective < job.objective:
            _accept(job, objective)
    dof = max(job.survey[at.ROWS] - job.parameters, 1.0)
    damping, last_gain, roughness = job.damping, math.nan, 2.0
    while not should_stop(job):
        gain, variance = propose(job, job.current, 0.0, False), job.objective / dof
        allowed = min(tolerance / EPSILON, _MOST_INFLATION) if gain < variance else _MOST_INFLATION
        if job.inflation > allowed and tolerance < 1.0 and not job.request[at.PRECISE]:
            job.request[at.PRECISE] = 1.0
            measure(job)
            continue

        floor = _rounding_floor(job)
        blur = roughness * (math.sqrt(job.objective * floor) + floor + 4 * EPSILON * job.objective)
        # Near the minimum each step shrinks the gain by a steady ratio: see what will remain.
        is_closing = gain < variance and gain < 0.1 * last_gain
        remaining = gain * max(10.0 * gain / last_gain, 1.0 / dof) if is_closing else gain
        if not remaining > max(tolerance**2 * variance, floor) or blur >= gain >= last_gain:
            # The last step goes unchecked, so it must be short, unless it is all that was asked.
            if (job.inflation < 1e14 and tolerance < 1e-6) or tolerance >= 1.0:
                copy(job.trial, job.current, job.parameters)
                job.objective = max(job.objective - gain, 0.0)
            return at.CONVERGED
        if job.steps >= job.max_steps:
            return at.STEP_LIMIT

        damping, last_gain = _step(job, gain, blur, damping), gain
        if damping == damping:
            job.steps += 1
            if job.tracing:
                call_back(job.callback, at.TOOK_STEP)
        elif gain > 1e-4 * variance and job.objective > 1e8 * floor:
            return at.STALLED
        elif roughness > 1e3:
            factorise(job)
            return at.CONVERGED
        else:  # all but there: the formula cancels inside, and rounds worse than its size suggests
            damping, last_gain, roughness = 0.0, math.nan, 100.0 * roughness
    return at.NOT_FINITE


@compiled
def to_parameters(job: Job, direction: Pairs, output: Doubles) -> None:
    for j in range(job.parameters):
        output[j] = direction[j].high * job.units[j]


@compiled
def write_details(job: Job, deviation: float, output: Doubles) -> None:
    """The swept matrix in the parameters' own units, from which shared parameters are solved."""
    size, work = job.parameters + 1, as_doubles(job.work)
    width = 2 if job.request[at.PRECISE] else 1
    for j in range(size):
        for k in range(size):
            left = job.units[j] if job.dependent[j] == SWEPT else 1.0 / job.units[j]
            right = job.units[k] if job.dependent[k] == SWEPT else 1.0 / job.units[k]
            output[j * size + k] = work[width * (j * size + k)] * left * right
