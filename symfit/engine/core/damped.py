"""Levenberg-Marquardt steps for any formula. All damping and stopping rules are here.

Damping is in proportion to the largest curvature seen so far (Moré, 1978), and grows ever faster
while trials fail (Nielsen, 1999). Parameters that enter linearly are never damped, and are solved
again after a step that went badly. That is variable projection (Golub and Pereyra, 1973): the
search is only over the other parameters.

The fall in the error that an undamped step predicts, the gain, is the squared distance to the
minimum in units of the noise. It comes from the gradient, so it stays meaningful long after the
error itself has stopped changing, and it decides when to stop (Bates and Watts, 1981).
"""

from __future__ import annotations

import math

from symfit.engine.core.jit import compiled, inlined
from symfit.engine.core.proposal import propose
from symfit.engine.core.response import (
    CLEAR_SIGNAL,
    calm_error,
    is_flat,
    response_squares,
    response_variation,
    roughness,
    squared_length,
)
from symfit.engine.core.scoring import correct_curvature, judged_fall, keep_weighted_response
from symfit.engine.core.state import (
    BY_LINES,
    CONVERGED,
    EPSILON,
    FOLDED,
    IN_PAIRS,
    NOT_FINITE,
    RUNNING,
    SKIPPED,
    SQUARES,
    STALLED,
    STEP_LIMIT,
    SWEPT,
    Block,
    Solver,
    Table,
)
from symfit.engine.core.sweep import copy

# What a pass is for: the current point, new amplitudes for it, a step, or that step's amplitudes.
_MEASURE, _AMPLITUDES, _TRIAL, _REFIT = range(4)

# A step is excellent, good or poor by the share of the predicted fall that it brings, as in a
# trust region, and the damping is then multiplied by the second figure.
_EXCELLENT, _GOOD, _POOR = (0.9, 0.1), (0.6, 0.3), (0.25, 2.0)
# Over the stiffness: damping that changes a step by a hundredth, and the least that is worth a try.
_IDLE_DAMPING, _LEAST_DAMPING = 0.01, 0.1
# Twenty trials in a row have failed, and have shortened the step to nothing.
_MOST_GROWTH = 1e6
# A trial that brings less than this share of its promise gets its linear parameters solved again,
# so many times at most. A predicted error below the last share of the present one has cancelled.
_REFIT_SHARE, _MOST_REFITS, _CANCELLED = 0.3, 3, 1e-9
# A start that leaves this share of the variation, and whose amplitudes alone can take away the
# second share of that, would send the first step the wrong way.
_FAR_START, _WRONG_AMPLITUDES = 0.1, 0.8
# Past this inflation, a Gram matrix in doubles no longer points the way.
_MOST_INFLATION = 1e11
# An integration's roughness, summed over all rows, must be this many times below the noise of one.
_NEGLIGIBLE = 1e4
# A single step cannot be refined, so it goes to pairs where doubles would leave it 12 digits.
_MOST_INFLATION_OF_A_STEP = 1e4
# The last step goes unchecked. It is short only below this inflation, and at this tolerance.
_SAFE_INFLATION, _SAFE_TOLERANCE = 1e14, 1e-6
# Gains that shrink by this ratio are closing in. Its inverse is the margin on the next gain.
_CLOSING = 0.1
# Fisher scoring is worth a second solve for its real curvature if gains shrink by less than this.
_SLOW_SCORING = 0.02
# With no step to take, a fit has stalled if it is over a hundredth of a standard error from the
# minimum, and its residuals are 10,000 times their rounding.
_STALLED_GAIN, _STALLED_ERROR = 1e-4, 1e8
# The error's own rounding, over what its size suggests: at first, more at each try, and at most.
_ROUGHNESS, _ROUGHER, _ROUGHEST = 2.0, 100.0, 1e3
# A sample's fit has left the start's features if a derivative's length changes by this factor.
_UNSEEN = 20.0
# A derivative's squares stay within this range, by changes of unit that are powers of two. Three
# changes cover float64. A short derivative is lost only if its parameter is huge.
_WIDEST, _UNIT_CHANGE, _MOST_RESCALES, _HUGE = 1e200, 2.0**330, 3, 1e60


@compiled
def next_damped(solver: Solver) -> int:
    """Take in the summary that was asked for. Return RUNNING if another is, or else the ending."""
    progress = solver.progress
    objective = _objective(solver)
    if objective != objective:  # the same point again, in other units
        return RUNNING
    if progress.purpose == _MEASURE:
        _accept(solver, objective)
        if not objective < math.inf:
            return NOT_FINITE
        if progress.only_measures:
            return CONVERGED
        if progress.tries == 0 and _has_wrong_amplitudes(solver):
            return _ask(solver, _AMPLITUDES)
    elif progress.purpose == _AMPLITUDES:
        if objective < progress.objective:
            _accept(solver, objective)
    elif _needs_refit(solver, objective):
        return _ask(solver, _REFIT)
    elif _is_taken(solver, objective):
        progress.steps += 1
    else:
        return _after_failure(solver)
    if progress.is_leading and progress.steps == 0:
        for j in range(solver.parameters):
            solver.step.first_effect[j] = _effect(solver, j)
    return _plan_step(solver)


@inlined
def _effect(solver: Solver, j: int) -> float:
    """The length of a parameter's derivative."""
    return math.sqrt(squared_length(solver, solver.best, j)) / solver.step.units[j]


@compiled
def _plan_step(solver: Solver) -> int:
    """Stop within the tolerance of a minimum, or ask for a trial."""
    progress, step, last_gain = solver.progress, solver.step, solver.progress.gain
    dof = max(solver.survey.rows - solver.parameters, 1.0)
    variance = calm_error(solver, progress.objective) / dof
    floor = _rounding_floor(solver)
    # An integration's error is smooth in the parameters, so it blurs only what is smaller still.
    jitter = math.sqrt(progress.objective * floor) * (EPSILON / (EPSILON + roughness(solver)))
    rounding = jitter + floor + 4 * EPSILON * progress.objective
    # All that comes first, so that the processor does it while the solve waits for its pivots.
    gain, tolerance = propose(solver, solver.current, 0.0, False), progress.tolerance
    allowed = min(tolerance / EPSILON, _MOST_INFLATION) if gain < variance else _MOST_INFLATION
    needs_digits = step.inflation > allowed and tolerance < 1.0
    if solver.roughness and tolerance < _SAFE_TOLERANCE:
        needs_digits |= variance < (_NEGLIGIBLE * solver.roughness) ** 2 * response_squares(solver)
    if needs_digits and solver.request.care != IN_PAIRS:
        solver.request.care, progress.tries = IN_PAIRS, 1
        copy(solver.current, step.trial, solver.parameters)
        return _ask(solver, _MEASURE)

    progress.blur = progress.roughness * rounding
    # Near the minimum each step shrinks the gain by a steady ratio: see what will remain.
    remaining = gain
    if gain < variance and gain < _CLOSING * last_gain:
        remaining *= max(gain / last_gain / _CLOSING, 1.0 / dof)
    is_near = not remaining > max(tolerance * tolerance * variance, floor)
    if is_near or progress.blur >= gain >= last_gain:
        if (step.inflation < _SAFE_INFLATION and tolerance < _SAFE_TOLERANCE) or tolerance >= 1.0:
            copy(step.trial, solver.current, solver.parameters)
            progress.objective = max(progress.objective - gain, 0.0)
        return CONVERGED
    if progress.steps >= progress.max_steps:
        return STEP_LIMIT
    progress.gain = progress.predicted = gain
    progress.growth, progress.stiffness = 2.0, step.stiffness
    is_slow = solver.has_deviance and _SLOW_SCORING * last_gain < gain < variance
    if is_slow and progress.has_secant and correct_curvature(solver):
        solver.summary, solver.best = solver.best, solver.summary
        progress.predicted = propose(solver, solver.current, progress.damping, False)
        solver.summary, solver.best, progress.tries = solver.best, solver.summary, 0
        # Damping that hides the gain in rounding, as along a domain's edge, must first be eased.
        if not progress.predicted < min(progress.blur, _POOR[0] * gain):
            return _ask(solver, _TRIAL)
    return _try_step(solver)


@inlined
def _try_step(solver: Solver) -> int:
    progress = solver.progress
    if progress.damping * progress.stiffness > _IDLE_DAMPING:
        progress.predicted = propose(solver, solver.current, progress.damping, False)
        # In a very narrow valley, rounding hides a damped step's gain, so nothing would ease it.
        while progress.growth == 2.0 and progress.predicted < min(
            progress.blur, _POOR[0] * progress.gain
        ):
            if not progress.damping * progress.stiffness > _IDLE_DAMPING:
                break
            progress.damping *= _EXCELLENT[1]
            progress.predicted = propose(solver, solver.current, progress.damping, False)
    progress.tries = 0
    return _ask(solver, _TRIAL)


@inlined
def _is_taken(solver: Solver, objective: float) -> bool:
    """Changes smaller than the blur are rounding, and there the gradient is trusted."""
    progress = solver.progress
    fall, predicted = progress.objective - objective, progress.predicted
    if solver.has_deviance:
        fall = judged_fall(solver, fall)
    if not (fall > 0.0 or (progress.gain <= progress.blur and fall >= -progress.blur)):
        return False
    _accept(solver, objective)
    if predicted > progress.blur:
        if fall > _GOOD[0] * predicted:
            progress.damping *= _EXCELLENT[1] if fall > _EXCELLENT[0] * predicted else _GOOD[1]
        elif fall < _POOR[0] * predicted:
            progress.damping = max(_POOR[1] * progress.damping, _LEAST_DAMPING / progress.stiffness)
    return True


@compiled
def _after_failure(solver: Solver) -> int:
    progress = solver.progress
    if progress.predicted > progress.blur and 2.0 * progress.growth < _MOST_GROWTH:
        least = _LEAST_DAMPING / progress.stiffness
        progress.damping = max(progress.damping * progress.growth, least)
        progress.growth *= 2.0
        return _try_step(solver)
    error = calm_error(solver, progress.objective)
    is_far = progress.gain > _STALLED_GAIN * error / max(
        solver.survey.rows - solver.parameters, 1.0
    )
    if is_far and error > _STALLED_ERROR * _rounding_floor(solver):
        return STALLED
    if progress.roughness > _ROUGHEST:
        propose(solver, solver.current, 0.0, False)
        return CONVERGED
    # All but there: the formula cancels inside, and rounds worse than its size suggests.
    progress.damping, progress.gain = 0.0, math.nan
    progress.roughness *= _ROUGHER
    return _plan_step(solver)


@inlined
def _has_wrong_amplitudes(solver: Solver) -> bool:
    objective = solver.progress.objective
    if solver.progress.tolerance >= 1.0 or objective <= _FAR_START * response_variation(solver):
        return False
    return propose(solver, solver.current, 0.0, True) > _WRONG_AMPLITUDES * objective


@compiled
def _needs_refit(solver: Solver, objective: float) -> bool:
    """Solve the trial's linear parameters again, if that would make it a fair step."""
    progress, step = solver.progress, solver.step
    wanted = progress.objective - _REFIT_SHARE * progress.predicted
    is_poor = wanted < objective < math.inf and progress.predicted > progress.blur
    if not is_poor or progress.tries == _MOST_REFITS:
        return False
    progress.tries += 1
    accepted_units = step.units
    solver.summary, solver.best, step.units = solver.best, solver.summary, solver.request.units
    gain = propose(solver, step.trial, 0.0, True)
    solver.summary, solver.best, step.units = solver.best, solver.summary, accepted_units
    if objective - gain < max(wanted, _CANCELLED * objective):
        return True
    copy(step.base, step.trial, solver.parameters)
    return False


@compiled
def _ask(solver: Solver, purpose: int) -> int:
    copy(solver.step.trial, solver.request.point, solver.parameters)
    solver.progress.purpose, solver.progress.rescales = purpose, 0
    return RUNNING


@inlined
def _objective(solver: Solver) -> float:
    """At the trial: infinity if it has none, and NaN if it must be measured in other units."""
    request, summary, units = solver.request, solver.summary, solver.request.units
    squares = squared_length(solver, summary, solver.terms)
    if request.loss != SQUARES:  # whose weights keep the squares finite
        squares = summary.tallies.robust_loss + 0.0 * summary.tallies.influence_squared
    if not squares < math.inf:
        return math.inf
    # A derivative can be a fine double whose square is not.
    is_in_range = True
    for j in range(solver.parameters):
        length = squared_length(solver, summary, j)
        is_lost = length < 1.0 / _WIDEST and abs(request.point[j]) > _HUGE * units[j]
        if is_lost or not length < _WIDEST:
            units[j] *= _UNIT_CHANGE if is_lost else 1.0 / _UNIT_CHANGE
            is_in_range = False
    if is_in_range:
        is_deviance = solver.has_deviance and request.loss == SQUARES
        objective = summary.tallies.deviance if is_deviance else squares
        objective = 0.0 if objective < 0.0 else objective  # as it can be just past an edge
        return objective if objective == objective else math.inf
    request.care = max(request.care, BY_LINES)
    solver.progress.rescales += 1
    if solver.progress.rescales <= _MOST_RESCALES:
        return math.nan
    copy(solver.step.units, units, solver.parameters)
    return math.inf


@compiled
def _accept(solver: Solver, objective: float) -> None:
    step, units = solver.step, solver.request.units
    solver.summary, solver.best, solver.progress.objective = solver.best, solver.summary, objective
    if solver.has_deviance:
        keep_weighted_response(solver)
    for j in range(solver.parameters):
        if step.units[j] != units[j]:
            step.curvature[j] = 0.0
        solver.current[j], step.units[j] = step.trial[j], units[j]


@compiled
def _rounding_floor(solver: Solver) -> float:
    """The summed squared error that rounding alone would leave."""
    # A likelihood weighs the response without bound where the curve has missed a peak.
    size = solver.survey.rows if solver.has_deviance else response_squares(solver)
    for j in range(solver.parameters):
        value = solver.current[j]
        if solver.step.units[j] != 1.0:
            value /= solver.step.units[j]
        size += squared_length(solver, solver.best, j) * value * value
    return (EPSILON * EPSILON + roughness(solver) ** 2) * size


@compiled
def _forget(solver: Solver) -> None:
    solver.request.care = IN_PAIRS if solver.effort.is_precise else FOLDED
    for j in range(solver.parameters):
        solver.request.units[j] = solver.step.units[j] = 1.0
        solver.step.curvature[j], solver.current[j] = 0.0, solver.start[j]


@inlined
def begin_damped(solver: Solver, table: Table, first: int, rows: int, block: Block) -> None:
    _forget(solver)


@inlined
def restart_damped(solver: Solver) -> None:
    """Begin a round at the current point."""
    progress = solver.progress
    if progress.rounds <= 2 or solver.goal.levels < 2:  # new levels leave the fit near its minimum
        progress.damping = 0.0 if progress.was_led else solver.effort.damping
    progress.gain, progress.roughness = math.nan, _ROUGHNESS
    copy(solver.current, solver.step.trial, solver.parameters)
    _ask(solver, _MEASURE)


@compiled
def keep_damped_lead(solver: Solver, status: int) -> bool:
    """Whether the fit of a sample is a better start than the given one. If not, go back.

    A sample can miss a narrow peak, and its fit then wanders off: into the noise, or to a wider
    bump that matters less on all rows.
    """
    step, rows = solver.step, solver.survey.rows
    objective, dof = calm_error(solver, solver.progress.objective), rows - solver.parameters
    is_kept = status == CONVERGED and not is_flat(objective, response_variation(solver), rows, dof)
    for j in range(solver.parameters):
        is_kept &= step.pivot[j] != SKIPPED
        if not solver.goal.is_held[j]:
            first = step.first_effect[j]
            is_kept &= first / _UNSEEN <= _effect(solver, j) <= first * _UNSEEN
        if solver.goal.is_signal[j] and step.pivot[j] == SWEPT:
            error = math.sqrt(step.inverse[j] * objective / dof) * step.units[j]
            is_kept &= abs(solver.current[j]) >= CLEAR_SIGNAL * error
    if not is_kept:
        _forget(solver)
    return is_kept


@compiled
def take_damped_step(solver: Solver, damping: float) -> int:
    """One step from the first summary, which is asked for again if it has too few digits."""
    objective = _objective(solver)
    if objective != objective:
        return RUNNING
    copy(solver.current, solver.step.trial, solver.parameters)
    _accept(solver, objective)
    propose(solver, solver.current, 0.0, False)
    if solver.step.inflation > _MOST_INFLATION_OF_A_STEP and solver.request.care != IN_PAIRS:
        solver.request.care = IN_PAIRS
        return RUNNING
    if damping != 0.0:
        propose(solver, solver.current, damping, False)
    copy(solver.step.trial, solver.current, solver.parameters)
    return CONVERGED if objective < math.inf else NOT_FINITE
