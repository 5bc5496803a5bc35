"""Gauss-Newton steps for a model that is linear in its parameters, where one step is exact.

Powers of x as doubles have already lost the digits that a fit needs. So the pass works in
monomials of the centred, scaled variables, to 32 digits. SymPy's derivatives, expanded in those
monomials, then map the solution back to the parameters.

Of large data only a sample needs that many digits. The pass over all rows then sums the residuals
of the sample's fit, which are small, so plain doubles find what is left to correct.
"""

from __future__ import annotations

import math

import numpy as np

from symfit.engine.compiled.linked import fill_lines
from symfit.engine.core.centred_solve import (
    PAIR_ROUNDING,
    coefficients_of,
    solve_centred,
    solve_centred_with_damping,
)
from symfit.engine.core.jit import compiled, inlined
from symfit.engine.core.machine import after
from symfit.engine.core.pairs import pair
from symfit.engine.core.response import (
    calm_error,
    response_squares,
    response_variation,
    squared_length,
)
from symfit.engine.core.state import (
    ALWAYS,
    BLOCK,
    BY_LINES,
    COARSE,
    CONVERGED,
    EPSILON,
    EXACT,
    FOLDED,
    IF_FAR,
    IN_PAIRS,
    NOT_FINITE,
    RUNNING,
    SKIPPED,
    STEP_LIMIT,
    Block,
    Solver,
    Table,
)
from symfit.engine.core.summarise import load_block, padded
from symfit.engine.core.sweep import copy

# The median of so many rows is near enough to the middle; a sample that leads in can afford more.
_CENTRING_ROWS, _LEADING_CENTRING_ROWS = 15, 63
# A feature this many spans from its origin costs more than a digit unless it is centred.
_FAR = 4.0
# A reweighted step that gains less than this share of the response's squares changes no double.
_UNSEEN_GAIN = 1e-34
# A Gram matrix in doubles gives the standard errors 13 digits up to about this inflation.
_MOST_PLAIN_INFLATION = 4e3
# A step is final if it leaves this share of the error, which then has not cancelled: in doubles,
# and in pairs. Past the inflation, pairs too need another step; three are always enough.
_PLAIN_LEFT, _PAIR_LEFT, _MOST_PAIR_INFLATION, _MOST_STEPS = 0.01, 1e-15, 1e13, 3
# Coefficients are cut to this many bits for a pass in doubles. Bits below the last of a response
# would be dropped alike from every row, and so would not average out.
_SHORT_BITS = 40.0
# What a reweighted pass is for: a step, or a gradient that adds up with those of other groups.
_STEPPING, _UNSTRETCHED = range(2)


@compiled
def next_centred(solver: Solver) -> int:
    """Take in the summary that was asked for. Return RUNNING if another is, or else the ending.

    Step, and step again only if the weights change or rounding may have cost digits.
    """
    progress, request = solver.progress, solver.request
    if not _accept_centred(solver):
        return NOT_FINITE
    if progress.only_measures:
        return CONVERGED
    before, left = progress.objective, solve_centred(solver)
    if request.care != IN_PAIRS and not _is_well_conditioned(solver):
        request.care = IN_PAIRS
        return RUNNING
    if not abs(left) < math.inf:
        return NOT_FINITE
    progress.objective = max(left, 0.0)
    _move(solver)
    progress.steps += 1
    progress.tries += 1
    if request.stretch:
        size, rows = solver.parameters + 1, solver.survey.rows
        squares = solver.best.gram[(solver.terms + 1) * (solver.terms + 1) - 1]
        gain = (squares - solver.step.matrix[size * size - 1]).high
        enough = progress.tolerance * progress.tolerance * calm_error(solver, left) / rows
        rounding = PAIR_ROUNDING * before + _UNSEEN_GAIN * response_squares(solver)
        if progress.purpose == _UNSTRETCHED:
            return CONVERGED
        if abs(gain) <= max(enough, rounding):
            if not solver.effort.keeps_weights:
                return CONVERGED
            progress.purpose, request.stretch = _UNSTRETCHED, 1.0
            return RUNNING
        return RUNNING if progress.tries < max(progress.max_steps, _MOST_STEPS) else STEP_LIMIT
    if request.care != IN_PAIRS:
        if progress.objective > _PLAIN_LEFT * before:
            return CONVERGED
        request.care, progress.tries = IN_PAIRS, 0
        return RUNNING
    is_final = left > _PAIR_LEFT * before and solver.step.inflation < _MOST_PAIR_INFLATION
    return CONVERGED if is_final or progress.tries == _MOST_STEPS else RUNNING


@compiled
def _accept_centred(solver: Solver) -> bool:
    """Say whether all was finite."""
    solver.summary, solver.best = solver.best, solver.summary
    size, probe = solver.terms + 1, 0.0
    solver.progress.objective = squared_length(solver, solver.best, solver.terms)
    for j in range(size):
        probe += 0.0 * solver.best.gram[solver.basis.twins[j * size + j]].high
    return probe == 0.0


@compiled
def _move(solver: Solver) -> None:
    copy(solver.step.trial, solver.current, solver.parameters)
    change = after(solver.basis.vectors, solver.parameters * (solver.terms + solver.parameters))
    coefficients = coefficients_of(solver)
    for term in range(solver.terms):
        coefficients[term] += change[term]


@compiled
def _is_well_conditioned(solver: Solver) -> bool:
    for j in range(solver.parameters):
        if solver.step.pivot[j] == SKIPPED:
            return False
    return solver.step.inflation < _MOST_PLAIN_INFLATION


@compiled
def _forget_curve(solver: Solver) -> None:
    solver.request.care, coefficients = IN_PAIRS, coefficients_of(solver)
    copy(solver.start, solver.current, solver.parameters)
    for term in range(solver.terms):
        coefficients[term] = 0.0


@compiled
def _choose_frame(solver: Solver, table: Table, first: int, rows: int, block: Block) -> None:
    """Centre each feature on the median of a few rows, and scale it by a power of two."""
    basis, frame, features = solver.basis, solver.request.point, solver.basis.features
    for f in range(features):
        frame[f], frame[features + f] = 0.0, 1.0
    count = min(rows, _LEADING_CENTRING_ROWS if solver.progress.is_leading else _CENTRING_ROWS)
    load_block(table, first, 0, count, max((rows - 1) // max(count - 1, 1), 1), block)
    for i in range(count):
        block.data[block.variables + 1][i] = 1.0
    fill_lines(block, frame, padded(count))
    for f in range(features):
        values, origin = after(block.lines, (1 + f) * BLOCK), basis.origins[f]
        for i in range(1, count):
            while i > 0 and values[i] < values[i - 1]:
                values[i], values[i - 1] = values[i - 1], values[i]
                i -= 1
        centre, span = values[count // 2], values[count - 1] - values[0]
        # The formula's own origin spares a mapping back, but sums in doubles need the middle.
        is_far = abs(centre - origin) > _FAR * span or solver.progress.is_leading
        if not (basis.centring[f] == ALWAYS or (basis.centring[f] == IF_FAR and is_far)):
            centre = origin
        reach = max(abs(values[0] - centre), abs(values[count - 1] - centre))
        reach = reach if reach > 0.0 else abs(centre)
        frame[f] = centre
        frame[features + f] = 1.0 / _power_of_two(reach) if reach > 0.0 else 1.0


@compiled
def _power_of_two(value: float) -> float:
    """The largest that does not exceed the value."""
    return 2.0 ** (math.log2(value) // 1.0)


@compiled
def begin_centred(solver: Solver, table: Table, first: int, rows: int, block: Block) -> None:
    """Expand each derivative, and last the part with no parameter, in the centred monomials."""
    _forget_curve(solver)
    _choose_frame(solver, table, first, rows, block)
    basis, frame, terms = solver.basis, solver.request.point, solver.terms
    shifts, scales, features = basis.scratch, basis.scales, basis.features
    shifts[0], scales[0] = pair(1.0, 0.0), 1.0
    for f in range(features):
        shifts[1 + f] = pair(frame[f], 0.0) - basis.origins[f]
        scales[1 + f] = 1.0 / frame[features + f]
    for term in range(1 + features, terms):
        left, right = basis.recipes[2 * term], basis.recipes[2 * term + 1]
        shifts[term], scales[term] = shifts[left] * shifts[right], scales[left] * scales[right]
    for i in range((solver.parameters + 1) * terms):
        basis.expansion[i] = 0.0
    for entry in range(basis.entry_count):
        place, shift = basis.entries[2 * entry], basis.entries[2 * entry + 1]
        basis.expansion[place] += basis.factors[entry] * shifts[shift] * scales[place % terms]


@inlined
def restart_centred(solver: Solver) -> None:
    """A round begins at the current curve, which the request holds already."""
    solver.progress.purpose = _STEPPING


@compiled
def keep_centred_lead(solver: Solver, status: int) -> bool:
    """Whether doubles can finish the fit of a sample. If not, go back."""
    error, coefficients = solver.progress.objective, coefficients_of(solver)
    is_noisy = error > EXACT * response_variation(solver)
    if status != CONVERGED or not is_noisy or not _is_well_conditioned(solver):
        _forget_curve(solver)
        return False
    # The curve in doubles is wrong by its last digit, alike for all rows that share an x. Where
    # that could move the fit, the residuals come from pairs, and only their sums are plain.
    size, largest, twins = 0.0, 0.0, solver.basis.twins
    for term in range(1, solver.terms):
        length = solver.best.gram[twins[term * (solver.terms + 2)]].high
        size += coefficients[term].high * coefficients[term].high * length
        largest = max(largest, abs(coefficients[term].high))
    if EPSILON * EPSILON * size * solver.progress.all_rows > COARSE * COARSE * error:
        solver.request.care = BY_LINES
        return True
    solver.request.care = FOLDED
    last_bit = _power_of_two(max(largest, math.sqrt(error / solver.survey.weight))) / 2**_SHORT_BITS
    for term in range(solver.terms):
        coefficients[term] = np.rint(coefficients[term].high / last_bit) * last_bit
    return True


@compiled
def take_centred_step(solver: Solver, damping: float) -> int:
    """One step from the first summary."""
    is_finite = _accept_centred(solver)
    solve_centred_with_damping(solver, damping)
    copy(solver.step.target, solver.current, solver.parameters)
    return CONVERGED if is_finite else NOT_FINITE
