"""Gauss-Newton steps for a model that is linear in its parameters, where one step is exact.

Powers of x as doubles have already lost the digits that a fit needs. So the kernel writes
monomials of the centred, scaled variables to 32 digits, and their products are summed to 30.
SymPy's derivatives, expanded in those monomials, then map the solution back to the parameters.
"""

import math

from symfit.engine import layout as at
from symfit.engine.block import load_rows, run_kernel, term_line
from symfit.engine.fold import response_squares, should_stop
from symfit.engine.layout import Doubles, Job, Number, Pairs
from symfit.engine.linear_rows import gather
from symfit.engine.machine import (
    after,
    call_back,
    compiled,
)
from symfit.engine.pairs import pair
from symfit.engine.sweep import (
    PRECISE_DEPENDENCE,
    SWEPT,
    UNSEEN,
    copy,
    largest_inflation,
    make_bounded,
    sweep,
)

_SAMPLE = 15
_ALWAYS, _IF_FAR = 2, 1


@compiled
def _choose_frame(job: Job) -> None:
    """Centre each feature on the median of a few rows, and scale it by a power of two."""
    features = job.features
    for f in range(features):
        job.point[f], job.point[features + f] = 0.0, 1.0
    count = min(job.rows, _SAMPLE)
    load_rows(job, 0, count, max((job.rows - 1) // max(count - 1, 1), 1))
    run_kernel(job, count)
    for f in range(features):
        values = term_line(job, 1 + f)
        for i in range(1, count):
            while i > 0 and values[i] < values[i - 1]:
                values[i], values[i - 1] = values[i - 1], values[i]
                i -= 1
        centre, span = values[count // 2], values[count - 1] - values[0]
        # An uncentred feature has no low half, and its products take half the time.
        is_far = abs(centre - job.origins[f]) > 4.0 * span
        if not (job.centring[f] == _ALWAYS or (job.centring[f] == _IF_FAR and is_far)):
            centre = job.origins[f]
        reach = max(abs(values[0] - centre), abs(values[count - 1] - centre))
        reach = reach if reach > 0.0 else abs(centre)
        job.point[f] = centre
        job.point[features + f] = 2.0 ** -(math.log2(reach) // 1.0) if reach > 0.0 else 1.0


@compiled
def begin(job: Job) -> None:
    """Expand each derivative, and last the part with no parameter, in the centred monomials."""
    _choose_frame(job)
    terms, features = job.terms, job.features
    shifts, scales = job.scratch, job.norms
    shifts[0], scales[0] = pair(1.0, 0.0), 1.0
    for f in range(features):
        shifts[1 + f] = pair(job.point[f], 0.0) - job.origins[f]
        scales[1 + f] = 1.0 / job.point[features + f]
    for term in range(1 + features, terms):
        left, right = job.recipes[2 * term], job.recipes[2 * term + 1]
        shifts[term], scales[term] = shifts[left] * shifts[right], scales[left] * scales[right]
    for i in range((job.parameters + 1) * terms):
        job.expansion[i] = 0.0
    for entry in range(job.entry_count):
        place, shift = job.entries[2 * entry], job.entries[2 * entry + 1]
        job.expansion[place] += job.entry_values[entry] * shifts[shift] * scales[place % terms]
    for i in range(2 * terms):
        job.factors[i] = 0.0


@compiled
def _less(a: Number, b: Number) -> Number:
    """a - b, or exactly zero where only rounding is left of it."""
    difference = a - b
    return difference if not abs(difference.high) < 1e-28 * abs(a.high) else pair(0.0, 0.0)


@compiled
def _reduce_basis(job: Job) -> None:
    """Combine the free parameters' expansions until each has a monomial to itself.

    Each vector of `job.basis` is a change of the curve, in monomials, followed by the change of
    the parameters that makes it. The last leads from the current curve to one that the formula
    can draw with the held parameters at their values.
    """
    terms, last = job.terms, job.parameters
    length = terms + last
    offset = after(job.basis, last * length)
    for term in range(terms):
        offset[term] = job.expansion[last * terms + term]
    for j in range(last):
        vector, is_free = after(job.basis, j * length), job.state[j] == at.FREE
        offset[terms + j] = 0.0 if is_free else job.trial[j]
        for i in range(length):
            vector[i] = job.expansion[j * terms + i] if is_free and i < terms else pair(0.0, 0.0)
        vector[terms + j] = 1.0
        for term in range(0 if is_free else terms):
            offset[term] += job.expansion[j * terms + term] * job.trial[j]
    for term in range(terms):
        offset[term] -= pair(job.factors[2 * term], job.factors[2 * term + 1])
    for j in range(last):
        vector, pivot = after(job.basis, j * length), 0
        for term in range(terms):
            if abs(vector[term].high) > abs(vector[pivot].high):
                pivot = term
        if vector[pivot].high == 0.0:
            continue
        inverse = 1.0 / vector[pivot]
        for i in range(length):
            vector[i] *= inverse
        for other in range(last + 1):
            changed = after(job.basis, other * length)
            factor = changed[pivot]
            if other != j and factor.high != 0.0:
                for i in range(length):
                    if vector[i].high != 0.0:
                        changed[i] = _less(changed[i], factor * vector[i])
                changed[pivot] = 0.0


@compiled
def _solve(job: Job, damping: float) -> float:
    """Find the best curve; return its error. Its change of coefficients is left in the offset."""
    _reduce_basis(job)
    terms, last = job.terms, job.parameters
    length, size = terms + last, last + 1
    gram, matrix, products = after(job.best, at.TALLIES), job.work, job.scratch
    for j in range(size):  # the last column is the residual's, less the offset
        for row in range(terms + 1):
            product = pair(0.0, 0.0)
            for term in range(terms):
                if job.basis[j * length + term].high != 0.0:
                    entry = gram[job.twins[row * (terms + 1) + term]]
                    product += entry * job.basis[j * length + term]
            products[row] = product if j < last else gram[row * (terms + 1) + terms] - product
        for k in range(j + 1):
            product = pair(0.0, 0.0)
            for term in range(terms):
                if job.basis[k * length + term].high != 0.0:
                    product += products[term] * job.basis[k * length + term]
            product = product if k < last else products[terms] - product
            matrix[j * size + k] = matrix[k * size + j] = product
        job.diagonal[j], job.dependent[j] = matrix[j * size + j].high, UNSEEN
    for j in range(last):
        if job.state[j] == at.FREE:
            sweep(job, matrix, j, PRECISE_DEPENDENCE)
    job.inflation = largest_inflation(job, matrix, job.diagonal)
    offset = after(job.basis, last * length)
    for j in range(last):
        for i in range(length if job.dependent[j] == SWEPT else 0):
            if job.basis[j * length + i].high != 0.0:
                offset[i] += matrix[j * size + last] * job.basis[j * length + i]
    curve = 0.0
    for term in range(terms):
        curve = max(curve, abs(job.factors[2 * term] + offset[term].high))
    for i in range(terms, length):  # a parameter that is only what cancelling left over is zero
        parts = 0.0
        for j in range(last):
            parts += abs(job.basis[j * length + i].high) if job.dependent[j] == SWEPT else 0.0
        job.target[i - terms] = (
            offset[i].high if not abs(offset[i].high) < 1e-30 * parts * curve else 0.0
        )
    return matrix[last * size + last].high


_solve_within_bounds = make_bounded(_solve)


@compiled
def factorise(job: Job) -> float:
    for j in range(job.parameters):
        job.trial[j] = job.current[j]
        job.state[j] = at.FIXED if job.fixed[j] else at.FREE
    return _solve_within_bounds(job, 0.0)


@compiled
def measure(job: Job) -> bool:
    """Summarise the rows round the current curve into `job.best`; say whether all was finite."""
    is_survey = job.request[at.SURVEY] != 0.0
    gather(job)
    job.summary, job.best = job.best, job.summary
    gram, size = after(job.best, at.TALLIES), job.terms + 1
    if is_survey:  # the first monomial is 1, and the first residual is the response
        mean = gram[size - 1] / gram[0]
        job.request[at.LEVEL], job.survey[at.WEIGHT] = mean.high, gram[0].high
        variation = _less(gram[size * size - 1], mean * gram[size - 1])
        job.survey[at.RESPONSE], job.survey[at.RESPONSE_SQUARED] = 0.0, variation.high
    job.objective, probe = gram[size * size - 1].high, 0.0
    for j in range(size):
        probe += 0.0 * gram[job.twins[j * size + j]].high
    return probe == 0.0 and not should_stop(job)


@compiled
def minimise(job: Job, tolerance: float) -> int:
    """Step, and step again only if the weights change or rounding may have cost digits."""
    for refinement in range(max(job.max_steps, 3)):
        if not measure(job):
            return at.NOT_FINITE
        before, after_step = job.objective, factorise(job)
        if not abs(after_step) < math.inf:
            return at.NOT_FINITE
        job.objective = max(after_step, 0.0)
        copy(job.trial, job.current, job.parameters)
        change = after(job.basis, job.parameters * (job.terms + job.parameters))
        for term in range(job.terms):
            updated = pair(job.factors[2 * term], job.factors[2 * term + 1]) + change[term]
            job.factors[2 * term], job.factors[2 * term + 1] = updated.high, updated.low
        job.steps += 1
        if job.tracing:
            call_back(job.callback, at.TOOK_STEP)
        if job.request[at.REWEIGH]:
            remaining = job.work[(job.parameters + 1) ** 2 - 1]
            gain = (job.best[at.TALLIES + (job.terms + 1) ** 2 - 1] - remaining).high
            enough = tolerance**2 * job.objective / job.survey[at.ROWS]
            if abs(gain) <= max(enough, 1e-28 * before, 1e-34 * response_squares(job)):
                return at.CONVERGED
        elif refinement == 2 or (job.objective > 1e-15 * before and job.inflation < 1e13):
            return at.CONVERGED
    return at.STEP_LIMIT


@compiled
def _combine(job: Job, direction: Pairs, place: int) -> float:
    """One entry of a combination of the basis vectors, or zero if it cancels to rounding."""
    entry, size = pair(0.0, 0.0), 0.0
    for j in range(job.parameters):
        along = job.basis[j * (job.terms + job.parameters) + place]
        if along.high != 0.0 and direction[j].high != 0.0:
            part = direction[j] * along
            entry, size = entry + part, size + abs(part.high)
    return entry.high if abs(entry.high) > 1e-13 * size else 0.0


@compiled
def to_parameters(job: Job, direction: Pairs, output: Doubles) -> None:
    for j in range(job.parameters):
        output[j] = _combine(job, direction, job.terms + j)


@compiled
def write_details(job: Job, deviation: float, output: Doubles) -> None:
    """The centres and scales, the centred coefficients, and a root of their covariance."""
    copy(job.point, output, 2 * job.features)
    copy(job.factors, after(output, 2 * job.features), 2 * job.terms)
    root = after(output, 2 * job.features + 2 * job.terms)
    for k in range(job.parameters):
        direction = after(job.directions, k * (job.parameters + 1))
        for term in range(job.terms):
            root[k * job.terms + term] = 0.0
            if job.dependent[k] == SWEPT:
                scale = deviation / math.sqrt(direction[job.parameters].high)
                root[k * job.terms + term] = scale * _combine(job, direction, term)
