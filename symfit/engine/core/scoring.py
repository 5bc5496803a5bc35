"""What Fisher scoring adds to least squares, where the noise depends on the fitted value.

The pass divides each row by its standard deviation at the trial, so the Gram matrix is the
expected curvature of the deviance. With few counts the real one differs, and steps close in
slowly. The gradients at the two ends of the last step show the real curvature along it, which
corrects the next step as in BFGS (Nocedal and Wright, 2006, chapter 6). The errors come from the
matrix as it is.
"""

from __future__ import annotations

import math

from symfit.engine.core.jit import compiled, inlined, reducing
from symfit.engine.core.machine import after, use_widest_vectors
from symfit.engine.core.record import Floats
from symfit.engine.core.state import (
    BLOCK,
    DEVIANCE,
    LONG_BLOCK,
    PART_SUMS,
    Block,
    Solver,
    Summary,
)

# A step is short if it promises less than this share of the squares. The deviance can then change
# by only so many times the root of the two's product, which is twice what Cauchy-Schwarz allows.
_SHORT_STEP, _MOST_CHANGE = 0.01, 4.0


@inlined
def scored_scales(block: Block) -> Floats:
    """Each row's scale at its fitted value, negated where that has left the domain."""
    return after(block.lines, (2 * block.terms + 4) * BLOCK + LONG_BLOCK)


@reducing
def tally_scored(block: Block, count: int, summary: Summary) -> None:
    """Total the deviance; and the response, under the weights that the residuals now have."""
    use_widest_vectors()
    misfits, scales = after(block.lines, (2 * block.terms + 4) * BLOCK), scored_scales(block)
    response, survey = block.data[block.variables], summary.survey
    deviance = outside = weights = sums = squares = 0.0
    for i in range(count):
        scaled = scales[i] * response[i]
        deviance += misfits[i]
        outside += 1.0 if scales[i] < 0.0 else 0.0
        weights += scales[i] * scales[i]
        sums += scales[i] * scaled
        squares += scaled * scaled
    summary.tallies.deviance += deviance
    summary.tallies.outside += outside
    survey.weight += weights
    survey.response += sums
    survey.response_squared += squares
    for part in range(block.parts):
        parts, deviance = block.data[block.part_column], 0.0
        for i in range(count):
            deviance += misfits[i] if parts[i] == part else 0.0
        summary.parts[part * PART_SUMS + DEVIANCE] += deviance


@inlined
def keep_weighted_response(solver: Solver) -> None:
    """The weights move with the fit, so the first pass cannot total the response for good."""
    survey, found = solver.survey, solver.best.survey
    survey.weight, survey.response = found.weight, found.response
    survey.response_squared = found.response_squared


@compiled
def judged_fall(solver: Solver, fall: float) -> float:
    """Note the step to the trial and the gradient's change, and return how much the step gained.

    A deviance that is found by quadrature is too rough for a short step. There the mean of the
    slopes at both ends tells the fall, as in the trapezoidal rule.
    """
    step, progress, last = solver.step, solver.progress, solver.parameters
    by_slopes, progress.has_secant = 0.0, True
    for j in range(last):
        place = j * (last + 1) + last
        before, now = solver.best.gram[place].high, solver.summary.gram[place].high
        step.moved[j] = (step.trial[j] - solver.current[j]) / step.units[j]
        step.turned[j] = before - now
        by_slopes += (before + now) * step.moved[j]
        progress.has_secant &= step.units[j] == solver.request.units[j]
    if not (solver.is_quasi and progress.has_secant):
        return fall
    squares = solver.best.gram[last * (last + 2)].high
    most = _MOST_CHANGE * math.sqrt(progress.predicted * squares) + progress.blur
    return by_slopes if progress.predicted < _SHORT_STEP * squares and -fall < most else fall


@compiled
def correct_curvature(solver: Solver) -> bool:
    """Write the corrected Gram matrix to `solver.summary`, unless the deviance curves down."""
    step, count, gram = solver.step, solver.parameters, solver.best.gram
    size, expected_turn, expected, real = count + 1, step.diagonal, 0.0, 0.0
    for j in range(count):
        expected_turn[j] = 0.0
        for k in range(count):
            expected_turn[j] += gram[min(j, k) * size + max(j, k)].high * step.moved[k]
        expected += expected_turn[j] * step.moved[j]
        real += step.turned[j] * step.moved[j]
    if not (real > 0.0 and expected > 0.0):
        return False
    for j in range(size):
        for k in range(j, size):
            change = 0.0
            if k < count:
                change = step.turned[j] * (step.turned[k] / real)
                change -= expected_turn[j] * (expected_turn[k] / expected)
            solver.summary.gram[j * size + k] = gram[j * size + k] + change
    return True
