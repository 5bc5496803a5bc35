"""Fit a linear model to many responses on the same rows, with one Gram matrix and one sweep.

The fit is then linear in the response. So the solver fits a response of zero, and its sweep gives
orthogonal curves that span the model. Any other fit differs from that one by the response's share
of each curve. All is summed in pairs, as in a solve of its own, to which a curve falls back if its
rows differ, a bound is in its way, or its figures cancel.
"""

from __future__ import annotations

import math

from symfit.engine.compiled.linked import fill_lines
from symfit.engine.compiled.report import (
    combined,
    copy_widely,
    variance_for,
    write_figures,
    write_outcome,
    write_signs,
)
from symfit.engine.core.centred_solve import coefficients_of
from symfit.engine.core.jit import compiled, inlined, reducing
from symfit.engine.core.loop import advance, begin
from symfit.engine.core.machine import after, as_floats, as_integers, as_pairs, use_widest_vectors
from symfit.engine.core.pairs import fma, pair
from symfit.engine.core.products import exact_dot, split_product
from symfit.engine.core.record import Floats, Number, Pairs
from symfit.engine.core.state import (
    BLOCK,
    CONVERGED,
    RUNNING,
    SQUARES,
    SWEPT,
    UNWEIGHTED,
    Block,
    Solver,
    Table,
)
from symfit.engine.core.summarise import (
    clear_summary,
    load_block,
    padded,
    summarise,
    total_response,
)
from symfit.engine.core.sweep import copy
from symfit.engine.tasks import ESTIMATE, Design, Report, Task, Worker

# A difference of pairs keeps the digits of a double down to this share of its parts. Sums over
# rows that inflate the errors by its inverse have no more.
_CANCELLED = 1e-13
# The low halves of smaller squares underflow.
_LEAST_SQUARES = 1e-250


@compiled
def lay_out(design: Design, task: Task, worker: Worker) -> None:
    """With the task posed. Leaves the design with no rows if it would serve no curve."""
    solver, block, zero = worker.solver, worker.block, task.sample
    first, rows, variables = design.first, design.rows, solver.variables
    zero.weighting = task.table.weighting
    for column in range(variables + 2):
        zero.addresses[column] = task.table.addresses[column]
        zero.strides[column] = 0 if column == variables else task.table.strides[column]
        zero.is_common[column] = task.table.is_common[column]
    zero.addresses[variables] = design.zero_place
    for j in range(solver.parameters):
        solver.goal.lower[j], solver.goal.upper[j] = -math.inf, math.inf
    is_transformed, block.is_transformed = block.is_transformed, False
    solver.goal.is_variance_known = True
    begin(solver, zero, first, rows, block, 0)
    while solver.progress.status == RUNNING:
        summarise(zero, first, rows, block, solver.request, solver.summary)
        advance(solver)
    if solver.progress.status == CONVERGED and solver.step.inflation * _CANCELLED < 1.0:
        _find_moves(design, solver)
        write_outcome(solver, worker.report, design.outcome, design.width, ESTIMATE)
        _draw_lines(design, zero, block, solver.request.point)
    else:
        design.rows = 0
    block.is_transformed = is_transformed


@inlined
def _find_moves(design: Design, solver: Solver) -> None:
    count, terms, length = solver.parameters, solver.terms, solver.terms + solver.parameters
    for i in range(length):
        is_term = i < terms
        design.origin[i] = (
            coefficients_of(solver)[i] if is_term else solver.basis.vectors[count * length + i]
        )
    for k in range(count):
        if solver.step.pivot[k] == SWEPT:
            direction = after(solver.step.directions, k * (count + 1))
            rough = 1.0 / math.sqrt(direction[count].high)  # and one step of Newton's
            scale = (1.5 - direction[count] * rough * rough * 0.5) * rough
            for i in range(length):
                move = combined(solver, direction, i)[0] * scale
                design.moves[i * count + design.curves] = move
                design.reach[i] += abs(move.high)
            design.curves += 1


@inlined
def _draw_lines(design: Design, zero: Table, block: Block, point: Floats) -> None:
    terms, low, given = block.terms, (block.terms + 1) * BLOCK, block.lines
    for done in range(0, design.rows, BLOCK):
        count, lines = min(BLOCK, design.rows - done), _lines_from(design, block, done)
        load_block(zero, design.first, done, count, 1, block)
        fill_lines(block, point, padded(count))
        copy(given, lines, 2 * low)
        for k in range(design.curves):
            for i in range(padded(count)):
                value = pair(0.0, 0.0)
                for term in range(terms):
                    move = design.moves[term * design.parameters + k]
                    value += move * _pair_at(given, term * BLOCK + i, low)
                lines[k * BLOCK + i], lines[low + k * BLOCK + i] = value.high, value.low


@inlined
def _lines_from(design: Design, block: Block, row: int) -> Floats:
    return after(design.lines, 2 * (block.terms + 1) * row)


@inlined
def _pair_at(lines: Floats, place: int, low: int) -> Number:
    return pair(lines[place], lines[low + place])


@inlined
def take_up(solver: Solver) -> None:
    """Leave nothing of an earlier solve that a report would read."""
    solver.request.loss, solver.request.bend, solver.request.drops_far_rows = SQUARES, 0.0, False
    clear_summary(solver.best, solver.variables, 0)


@compiled
def follow(design: Design, table: Table, first: int, rows: int, worker: Worker) -> bool:
    """Fit a curve into the worker's report, or say that it needs a solve of its own."""
    solver, report = worker.solver, worker.report
    if rows != design.rows or not _has_its_rows(design, table, first, solver.variables):
        return False
    squares = _find_shares(design, table, first, solver, worker.block)
    shares, terms, count = solver.basis.scratch, solver.terms, solver.parameters
    left = squares - _short_dot(shares, shares, design.curves, squares.high)
    if not left.high > _CANCELLED * squares.high > _LEAST_SQUARES:
        return False
    copy_widely(design.outcome, as_floats(report.figures), design.width)
    coefficients = as_pairs(after(report.centred, 2 * solver.basis.features))
    size = math.sqrt(squares.high)
    for i in range(terms + count):
        moves, reach = after(design.moves, i * count), size * design.reach[i]
        value = design.origin[i] + _short_dot(shares, moves, design.curves, reach)
        j = i - terms
        if j < 0:
            coefficients[i] = value
            continue
        is_inside = solver.goal.lower[j] <= value.high <= solver.goal.upper[j]
        if not (is_inside and abs(value.high) >= _CANCELLED * reach):
            return False
        report.params[j] = value.high
    progress = solver.progress
    progress.status, progress.steps, progress.objective = CONVERGED, 1, left.high
    _write_rest(solver, report)
    return True


@inlined
def _short_dot(a: Pairs, b: Pairs, count: int, bound: float) -> Number:
    """As `exact_dot`, whose sums do not wait for each other as those of pairs do."""
    highs = lows = 0.0
    for i in range(count):
        high, rest = split_product(a[i].high, b[i].high, 4.0 * bound)
        highs += high
        lows += fma(a[i].high, b[i].low, fma(a[i].low, b[i].high, rest))
    return pair(highs, lows)


@inlined
def _has_its_rows(design: Design, table: Table, first: int, variables: int) -> bool:
    for column in range(variables + (1 if table.weighting == UNWEIGHTED else 2)):
        if column != variables and not table.is_common[column]:
            bits, stride = as_integers(table.addresses[column]), table.strides[column]
            for i in range(design.rows):
                if bits[(first + i) * stride] != bits[(design.first + i) * stride]:
                    return False
    return True


@inlined
def _find_shares(design: Design, table: Table, first: int, solver: Solver, block: Block) -> Number:
    """Of the residuals from the fit of zero, into the basis's scratch. Return their squares."""
    shares, survey, low = solver.basis.scratch, solver.survey, (block.terms + 1) * BLOCK
    survey.rows, survey.weight, survey.response, survey.response_squared = design.rows, 0, 0, 0
    squares, residuals = pair(0.0, 0.0), block.lines
    for done in range(0, design.rows, BLOCK):
        count, lines = min(BLOCK, design.rows - done), _lines_from(design, block, done)
        load_block(table, first, done, count, 1, block)
        if done == 0:
            solver.request.level = block.data[block.variables][0]
        length = padded(count)
        total_response(block, length, solver.request.level, survey)
        rough = _add_response(block, after(lines, block.terms * BLOCK), low, length)
        high, rest = exact_dot(residuals, residuals, low, length, 4.0 * rough)
        squares, offset = squares + pair(high, rest), 4.0 * math.sqrt(rough)
        for k in range(design.curves):
            high, rest = exact_dot(after(lines, k * BLOCK), residuals, low, length, offset)
            shares[k] = shares[k] + pair(high, rest) if done else pair(high, rest)
    return squares


@reducing
def _add_response(block: Block, of_zero: Floats, low: int, count: int) -> float:
    """Leave the residuals in the block's first line, and return their squares roughly."""
    use_widest_vectors()
    response, scales = block.data[block.variables], block.data[block.variables + 1]
    lines, squares = block.lines, 0.0
    for i in range(count):
        value = pair(response[i], 0.0) * scales[i] + _pair_at(of_zero, i, low)
        lines[i], lines[low + i] = value.high, value.low
        squares += value.high * value.high
    return squares


@inlined
def _write_rest(solver: Solver, report: Report) -> None:
    """The report holds the errors for a variance of 1."""
    write_figures(solver, report)
    report.figures.variance = variance = variance_for(solver, report)
    noise, count = math.sqrt(variance), solver.parameters
    _scale(report.stderr, noise, count)
    _scale(report.root, noise, count * count)
    _scale(report.centred_root, noise, count * solver.terms)
    write_signs(solver, report)


@inlined
def _scale(values: Floats, factor: float, count: int) -> None:
    for i in range(count):
        values[i] *= factor
