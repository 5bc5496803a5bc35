"""The best curve of a linear model, found in centred monomials and mapped back to parameters."""

from __future__ import annotations

from symfit.engine.core.jit import compiled, inlined
from symfit.engine.core.machine import after, as_pairs
from symfit.engine.core.pairs import pair
from symfit.engine.core.record import Number, Pairs
from symfit.engine.core.state import (
    FIXED,
    FREE,
    PRECISE_DEPENDENCE,
    SWEPT,
    UNSEEN,
    Solver,
)
from symfit.engine.core.sweep import make_bounded, note_inflation, sweep

# In pairs, a difference or a parameter below these shares of its parts is only their rounding.
PAIR_ROUNDING, _PARAMETER_ROUNDING = 1e-28, 1e-30


@inlined
def coefficients_of(solver: Solver) -> Pairs:
    return as_pairs(after(solver.request.point, 2 * solver.basis.features))


@inlined
def _less(a: Number, b: Number) -> Number:
    """a - b, or exactly zero where only rounding is left of it."""
    difference = a - b
    return pair(0.0, 0.0) if abs(difference.high) < PAIR_ROUNDING * abs(a.high) else difference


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


@inlined
def solve_centred_with_damping(solver: Solver, damping: float) -> None:
    """With no regard to the bounds."""
    _hold(solver)
    _solve_centred(solver, damping)
