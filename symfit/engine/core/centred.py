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
from symfit.engine.core.jit import compiled, inlined
from symfit.engine.core.machine import after, as_pairs
from symfit.engine.core.pairs import pair
from symfit.engine.core.record import Number, Pairs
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
    FIXED,
    FOLDED,
    FREE,
    IF_FAR,
    IN_PAIRS,
    NOT_FINITE,
    PRECISE_DEPENDENCE,
    RUNNING,
    SKIPPED,
    STEP_LIMIT,
    SWEPT,
    UNSEEN,
    Block,
    Solver,
    Table,
)
from symfit.engine.core.summarise import load_block, padded
from symfit.engine.core.sweep import copy, make_bounded, note_inflation, sweep

# The median of so many rows is near enough to the middle; a sample that leads in can afford more.
_CENTRING_ROWS, _LEADING_CENTRING_ROWS = 15, 63
# A feature this many spans from its origin costs more than a digit unless it is centred.
_FAR = 4.0
# In pairs, a difference or a parameter below these shares of its parts is only their rounding.
_PAIR_ROUNDING, _PARAMETER_ROUNDING = 1e-28, 1e-30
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


@inlined
def coefficients_of(solver: Solver) -> Pairs:
    return as_pairs(after(solver.request.point, 2 * solver.basis.features))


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
        rounding = _PAIR_ROUNDING * before + _UNSEEN_GAIN * response_squares(solver)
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


@inlined
def _less(a: Number, b: Number) -> Number:
    """a - b, or exactly zero where only rounding is left of it."""
    difference = a - b
    return pair(0.0, 0.0) if abs(difference.high) < _PAIR_ROUNDING * abs(a.high) else difference


@compiled
def _list_vectors(solver: Solver, is_from_zero: bool) -> None:
    """Each vector is a change of the curve, in monomials, and then of the parameters.

    The last leads from the current curve to the one that the formula draws at the trial; or with
    `is_from_zero`, at the trial with its free parameters set to zero.
    """
    terms, last, step, basis = solver.terms, solver.parameters, solver.step, solver.basis
    length, expansion, coefficients = terms + last, basis.expansion, coefficients_of(solver)
    offset = after(basis.vectors, last * length)
    for term in range(terms):
        offset[term] = expansion[last * terms + term]
    for j in range(last):
        vector, is_free = after(basis.vectors, j * length), step.state[j] == FREE
        for i in range(length):
            vector[i] = expansion[j * terms + i] if i < terms else pair(0.0, 0.0)
        value = 0.0 if is_free and is_from_zero else step.trial[j]
        vector[terms + j], offset[terms + j] = 1.0, value
        if value != 0.0:
            _add_multiple(offset, pair(value, 0.0), after(expansion, j * terms), terms)
    _add_multiple(offset, pair(-1.0, 0.0), coefficients, terms)


@compiled
def _add_multiple(total: Pairs, factor: Number, vector: Pairs, count: int) -> None:
    for i in range(count):
        if vector[i].high != 0.0:
            total[i] += factor * vector[i]


@compiled
def _eliminate(solver: Solver) -> None:
    """Combine the vectors until each free one has a monomial to itself (Gauss and Jordan)."""
    terms, last, vectors = solver.terms, solver.parameters, solver.basis.vectors
    length = terms + last
    for j in range(last):
        vector, pivot = after(vectors, j * length), 0
        for term in range(terms):
            if abs(vector[term].high) > abs(vector[pivot].high):
                pivot = term
        if vector[pivot].high == 0.0 or solver.step.state[j] != FREE:
            continue
        inverse = 1.0 / vector[pivot]
        for i in range(length):
            vector[i] *= inverse
        for other in range(last + 1):
            changed = after(vectors, other * length)
            factor = changed[pivot]
            if other != j and factor.high != 0.0:
                for i in range(length):
                    if vector[i].high != 0.0:
                        changed[i] = _less(changed[i], factor * vector[i])
                changed[pivot] = 0.0


@compiled
def _note_users(solver: Solver) -> None:
    """Most vectors are left with one monomial and one parameter, so later loops can be short."""
    last, vectors, users = solver.parameters, solver.basis.vectors, solver.basis.users
    length = solver.terms + last
    for place in range(length):
        first, end = 0, last
        while first < end and vectors[first * length + place].high == 0.0:
            first += 1
        while first < end and vectors[(end - 1) * length + place].high == 0.0:
            end -= 1
        users[2 * place], users[2 * place + 1] = first, end


@compiled
def _project(solver: Solver) -> None:
    """The Gram matrix of the vectors, and last of the residual less the offset."""
    terms, last, step, basis = solver.terms, solver.parameters, solver.step, solver.basis
    length, size, gram, products = terms + last, last + 1, solver.best.gram, basis.scratch
    vectors, twins, users = basis.vectors, basis.twins, basis.users
    for j in range(size):
        vector, entries = after(vectors, j * length), after(step.matrix, j * size)
        for row in range(terms + 1):
            products[row] = 0.0
        for term in range(terms):
            if vector[term].high != 0.0:
                for row in range(terms + 1):
                    products[row] += gram[twins[row * (terms + 1) + term]] * vector[term]
        for k in range(j + 1):
            entries[k] = 0.0
        if j == last:
            for row in range(terms + 1):
                products[row] = gram[row * (terms + 1) + terms] - products[row]
            for term in range(terms):
                if vector[term].high != 0.0:
                    entries[last] += products[term] * vector[term]
            entries[last] = products[terms] - entries[last]
        for term in range(terms):
            for k in range(users[2 * term], min(users[2 * term + 1], j + 1)):
                if vectors[k * length + term].high != 0.0:
                    entries[k] += products[term] * vectors[k * length + term]
        for k in range(j):
            step.matrix[k * size + j] = entries[k]
        step.diagonal[j], step.pivot[j] = entries[j].high, UNSEEN


@compiled
def _solve_centred(solver: Solver, damping: float) -> float:
    """Find the best curve; return its error. Its change of coefficients is left in the offset.

    Damping acts on the formula's own parameters, and makes their problem well conditioned.
    """
    terms, last, step, vectors = solver.terms, solver.parameters, solver.step, solver.basis.vectors
    length, size, matrix = terms + last, last + 1, step.matrix
    _list_vectors(solver, damping == 0.0)
    if damping == 0.0:
        _eliminate(solver)
    _note_users(solver)
    _project(solver)
    for j in range(last):
        matrix[j * size + j] += damping * step.diagonal[j]
    for j in range(last):
        if step.state[j] == FREE:
            sweep(step, matrix, size, j, PRECISE_DEPENDENCE)
    note_inflation(step, matrix, last)
    offset, coefficients, curve = after(vectors, last * length), coefficients_of(solver), 0.0
    for j in range(last):
        if step.pivot[j] == SWEPT:
            _add_multiple(offset, matrix[j * size + last], after(vectors, j * length), length)
    for term in range(terms):
        curve = max(curve, abs(coefficients[term].high + offset[term].high))
    for i in range(terms, length):  # a parameter that is only what cancelling left over is zero
        parts = 0.0
        for j in range(last):
            parts += abs(vectors[j * length + i].high) if step.pivot[j] == SWEPT else 0.0
        is_zero = abs(offset[i].high) < _PARAMETER_ROUNDING * parts * curve and damping == 0.0
        step.target[i - terms] = 0.0 if is_zero else offset[i].high
    return matrix[last * size + last].high


_solve_centred_within_bounds = make_bounded(_solve_centred)


@inlined
def _hold(solver: Solver) -> None:
    for j in range(solver.parameters):
        solver.step.trial[j] = solver.current[j]
        is_held = solver.goal.is_held[j] or solver.progress.keeps_start
        solver.step.state[j] = FIXED if is_held else FREE


@compiled
def solve_centred(solver: Solver) -> float:
    _hold(solver)
    return _solve_centred_within_bounds(solver, 0.0)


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
    _hold(solver)
    _solve_centred(solver, damping)
    copy(solver.step.target, solver.current, solver.parameters)
    return CONVERGED if is_finite else NOT_FINITE
