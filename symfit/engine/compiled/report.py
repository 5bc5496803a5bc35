"""Turn a finished solve into an outcome: its figures, its errors, and what they show."""

from __future__ import annotations

import math

from symfit.engine.core.centred_solve import solve_centred
from symfit.engine.core.jit import compiled, inlined
from symfit.engine.core.losses import robust_variance
from symfit.engine.core.machine import after, as_floats, as_integers, use_widest_vectors
from symfit.engine.core.pairs import pair
from symfit.engine.core.parts import variation_of
from symfit.engine.core.proposal import propose
from symfit.engine.core.record import Floats, Number, Pairs
from symfit.engine.core.response import (
    CLEAR_SIGNAL,
    calm_error,
    is_flat,
    response_squares,
    response_variation,
    roughness,
    squared_length,
    surveyed_variation,
)
from symfit.engine.core.state import (
    CONVERGED,
    DEPENDENT,
    EPSILON,
    EXACT,
    FREE,
    IN_PAIRS,
    MUCH_LEFT,
    NOT_FINITE,
    PART_SUMS,
    PRECISE_DEPENDENCE,
    SKIPPED,
    SQUARES,
    SUM,
    SUM_SQUARED,
    SWEPT,
    TALLY_SUMS,
    UNSEEN,
    Solver,
)
from symfit.engine.core.summarise import ordered
from symfit.engine.core.sweep import copy
from symfit.engine.tasks import (
    BOLD,
    BRIEF,
    CANCELLING,
    DROPPING,
    FLAT,
    IS_EXACT,
    PART,
    PATTERNED,
    PLAIN,
    SOUND,
    VAGUE,
    WEAK,
    Report,
)

# In a direction that changes nothing, a share of the squared length below this is rounding.
_BYSTANDER = 1e-14
# A sum of pairs that comes to less than this share of its parts has cancelled: the Gram matrix
# that gave the parts was itself that uncertain.
_CANCELLED_SUM = 1e-13
_SAFE_TO_SQUARE = 1e100
# An integration's errors may add up to so many times their roughness.
_WHOLE_ERROR = 300.0
# Neighbouring residuals are alike from this correlation, or from so many of its standard errors.
_ALIKE, _ALIKE_ERRORS = 0.4, 3.0
# Measurements of a process share some of its disturbances, and a search for its rates is dear.
_ALIKE_STATES, _ALIKE_STATES_ERRORS = 0.6, 4.5
# Of the patterns that chance leaves, hardly one in a hundred is so many times as strong.
_BOLDER = 1.4


@compiled
def write_outcome(solver: Solver, report: Report, output: Floats, width: int, detail: int) -> None:
    """Copy the first `width` numbers of the report, which hold that much detail."""
    status, count = solver.progress.status, solver.parameters
    if status >= NOT_FINITE:
        for i in range(width):
            output[i] = math.nan
        output[0], output[1] = status, 0.0
        return
    write_figures(solver, report)
    copy(solver.current, report.params, count)
    copy(solver.request.factors, report.factors, solver.parts)
    copy(solver.best.parts, report.parts, solver.parts * PART_SUMS)
    for part in range(solver.parts):
        sums = after(report.parts, part * PART_SUMS)
        sums[SUM_SQUARED], sums[SUM] = variation_of(sums), 0.0
    if status != CONVERGED or solver.goal.loss != SQUARES:  # otherwise the last sweep still stands
        if solver.is_centred:
            solve_centred(solver)
        else:
            propose(solver, solver.current, 0.0, False)
    _write_errors(solver, report)
    write_signs(solver, report)
    if detail != BRIEF:
        _write_details(solver, report, detail == PART)
    copy_widely(as_floats(report.figures), output, width)


@compiled
def copy_widely(source: Floats, target: Floats, count: int) -> None:
    use_widest_vectors()
    copy(source, target, count)


@inlined
def write_figures(solver: Solver, report: Report) -> None:
    figures, survey, tallies = report.figures, solver.survey, solver.best.tallies
    figures.status, figures.steps = solver.progress.status, solver.progress.steps
    figures.rows, figures.weight = survey.rows, survey.weight
    figures.mean = solver.request.level + survey.response / survey.weight
    figures.sse = figures.objective = solver.progress.objective
    if solver.has_deviance:
        figures.sse = squared_length(solver, solver.best, solver.terms)
    if solver.goal.loss != SQUARES and not solver.effort.keeps_weights:
        figures.sse, figures.objective = tallies.squares, tallies.robust_loss
    figures.sst, figures.lagged = surveyed_variation(solver), tallies.lagged
    figures.robust_scale = solver.request.bend
    figures.mean_slope = tallies.influence_slope / survey.rows


@inlined
def variance_for(solver: Solver, report: Report) -> float:
    """What multiplies the inverse Gram matrix in the covariance."""
    figures = report.figures
    if solver.goal.is_variance_known:
        return 1.0
    if not figures.dof > 0.0:
        return math.nan
    variance = figures.sse / figures.dof
    if solver.goal.loss != SQUARES:
        variance = robust_variance(solver.best.tallies, figures.rows, figures.dof)
    if solver.is_centred:
        return variance
    # No fit in doubles is known better than its rounding.
    least = EPSILON / 2 + roughness(solver)
    return max(variance, least * least * response_squares(solver) / figures.rows)


@compiled
def combined(solver: Solver, direction: Pairs, place: int) -> tuple[Number, float]:
    """One entry of a combination of a linear model's vectors, and the size of its parts."""
    entry, size, users = pair(0.0, 0.0), 0.0, solver.basis.users
    for j in range(users[2 * place], users[2 * place + 1]):
        along = solver.basis.vectors[j * (solver.terms + solver.parameters) + place]
        if along.high != 0.0 and direction[j].high != 0.0:
            part = direction[j] * along
            entry, size = entry + part, size + abs(part.high)
    return entry, size


@inlined
def _combine(solver: Solver, direction: Pairs, place: int) -> float:
    """As a double, or zero if it cancels."""
    entry, size = combined(solver, direction, place)
    return entry.high if abs(entry.high) > _CANCELLED_SUM * size else 0.0


@compiled
def _write_errors(solver: Solver, report: Report) -> None:
    step, count, figures, states = solver.step, solver.parameters, report.figures, report.states
    figures.inflation, figures.dof = step.inflation, figures.rows
    for j in range(count):
        states[j] = step.state[j]
        figures.dof -= 1.0 if step.pivot[j] == SWEPT else 0.0
    figures.variance = variance = variance_for(solver, report)
    for k in range(count):
        direction, row = after(step.directions, k * (count + 1)), after(report.root, k * count)
        pivot = step.pivot[k]
        scale = math.sqrt(variance / direction[count].high) if pivot == SWEPT else 0.0
        for j in range(count):
            if pivot == SKIPPED:  # this direction changes nothing: name who is in it
                share = direction[j].high * direction[j].high * step.diagonal[j]
                if j != k and not share > _BYSTANDER * step.diagonal[k]:
                    direction[j] = 0.0
            elif pivot != SWEPT:
                direction[j] = 0.0
        for j in range(count):
            if solver.is_centred:
                entry = _combine(solver, direction, solver.terms + j)
            else:
                entry = direction[j].high * step.units[j]
            if pivot == SKIPPED and entry != 0.0:
                states[j] = DEPENDENT
            row[j] = entry * scale
    for j in range(count):
        is_defined = states[j] == FREE and variance == variance
        report.stderr[j] = _length(after(report.root, j), count) if is_defined else math.nan


@inlined
def _length(column: Floats, count: int) -> float:
    """Of a column of a square matrix, even if its squares are no doubles."""
    largest = squares = 0.0
    for i in range(count):
        largest = max(largest, abs(column[i * count]))
    if largest == 0.0:
        return 0.0
    if 1.0 / _SAFE_TO_SQUARE < largest < _SAFE_TO_SQUARE:
        largest = 1.0
    for i in range(count):
        share = column[i * count] if largest == 1.0 else column[i * count] / largest
        squares += share * share
    return largest * math.sqrt(squares)


@inlined
def _are_alike(solver: Solver, lagged: float, sse: float, rows: float) -> bool:
    least, errors = (
        (_ALIKE_STATES, _ALIKE_STATES_ERRORS) if solver.roughness else (_ALIKE, _ALIKE_ERRORS)
    )
    return lagged > least * sse or lagged * math.sqrt(rows) > errors * sse


@inlined
def write_signs(solver: Solver, report: Report) -> None:
    figures = report.figures
    sse, sst, lagged = calm_error(solver, figures.sse), response_variation(solver), figures.lagged
    if solver.has_deviance and sse > figures.objective:
        # One count at a tiny mean fills the squares, but not the deviance.
        sse, lagged = figures.objective, lagged * (figures.objective / sse)
    is_sound, is_vague, is_faint = figures.status == CONVERGED, False, False
    for j in range(solver.parameters):
        size, error = abs(report.params[j]), report.stderr[j]
        is_sound &= report.states[j] != DEPENDENT
        is_vague |= error > VAGUE * size and not solver.goal.is_linear[j]
        is_faint |= size < CLEAR_SIGNAL * error and solver.goal.is_signal[j] != 0
    is_exact, is_level = sse <= EXACT * sst, is_flat(sse, sst, figures.rows, figures.dof)
    if solver.roughness:
        is_exact |= sse <= (_WHOLE_ERROR * roughness(solver)) ** 2 * response_squares(solver)
    has_runs = solver.best.tallies.runs > 0.0
    is_alike = has_runs or _are_alike(solver, lagged, sse, figures.rows)
    is_bold = has_runs or _are_alike(solver, lagged, _BOLDER * sse, figures.rows)
    is_close = not (is_vague or is_exact) and sse < MUCH_LEFT * sst
    is_plain = solver.is_centred or (is_close and figures.inflation < CANCELLING)
    figures.signs = (
        (SOUND if is_sound else 0)
        | (IS_EXACT if is_exact else 0)
        | (DROPPING if solver.request.drops_far_rows else 0)
        | (FLAT if is_level else 0)
        | (PATTERNED if is_alike and not is_exact else 0)
        | (BOLD if is_bold and not is_exact else 0)
        | (WEAK if is_level or is_faint else 0)
        | (PLAIN if is_plain and is_sound and figures.dof > 0.0 else 0)
    )


@compiled
def _write_details(solver: Solver, report: Report, is_part: bool) -> None:
    step, count, terms = solver.step, solver.parameters, solver.terms
    for i in range(2 * solver.variables):
        as_integers(report.extent)[i] = ordered(solver.survey.extent[i])
    if solver.is_centred:
        copy(solver.request.point, report.centred, 2 * (solver.basis.features + terms))
        for k in range(count):
            direction = after(step.directions, k * (count + 1))
            scale = math.sqrt(report.figures.variance / direction[count].high)
            for term in range(terms):
                entry = scale * _combine(solver, direction, term) if step.pivot[k] == SWEPT else 0.0
                report.centred_root[k * terms + term] = entry
    if is_part and solver.is_centred:
        _write_centred_part(solver, report)
    elif is_part:  # the swept matrix, in the parameters' own units
        matrix, stride = as_floats(step.matrix), 2 if solver.request.care == IN_PAIRS else 1
        for j in range(count + 1):
            for k in range(count + 1):
                place = j * (count + 1) + k
                report.swept[place] = matrix[stride * place] * _unit(solver, j) * _unit(solver, k)
    if is_part:
        copy(as_floats(solver.best.tallies), report.tallies, TALLY_SUMS)


@compiled
def _write_centred_part(solver: Solver, report: Report) -> None:
    """Of the swept matrix, only what concerns held parameters is in their own units."""
    step, count, terms = solver.step, solver.parameters, solver.terms
    size, length = count + 1, terms + count
    for place in range(size * size):
        report.swept[place] = step.matrix[place].high
    for k in range(count):
        direction, scale = after(step.directions, k * size), 0.0
        if step.pivot[k] == SWEPT:
            scale = 1.0 / math.sqrt(direction[count].high)
        elif step.pivot[k] == UNSEEN:
            for j in range(count):
                is_following = step.pivot[j] == SWEPT
                direction[j] = 0.0 - step.matrix[k * size + j] if is_following else pair(0.0, 0.0)
            direction[k] = scale = 1.0
            if report.swept[k * size + k] <= PRECISE_DEPENDENCE * _squared_parts(solver, k):
                for j in range(size):  # only rounding is left of its effect
                    report.swept[k * size + j] = report.swept[j * size + k] = 0.0
        for i in range(length):
            report.moves[k * length + i] = scale * _combine(solver, direction, i) if scale else 0.0


@inlined
def _squared_parts(solver: Solver, k: int) -> float:
    """The squared length over the rows that a vector would have if no monomials cancelled."""
    terms, basis, squares = solver.terms, solver.basis, 0.0
    for term in range(terms):
        share = basis.vectors[k * (terms + solver.parameters) + term].high
        squares += share * share * solver.best.gram[basis.twins[term * (terms + 2)]].high
    return squares


@inlined
def _unit(solver: Solver, j: int) -> float:
    unit = solver.step.units[j] if j < solver.parameters else 1.0
    return unit if solver.step.pivot[j] == SWEPT else 1.0 / unit
