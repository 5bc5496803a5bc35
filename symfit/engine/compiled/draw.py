"""Write a curve's values, its standard errors or its residuals for some rows."""

from __future__ import annotations

import math

from symfit.engine.compiled.linked import fill_lines
from symfit.engine.core.jit import compiled
from symfit.engine.core.machine import after, as_floats, use_widest_vectors
from symfit.engine.core.parts import apply_factors
from symfit.engine.core.record import Floats
from symfit.engine.core.state import BLOCK, FOLDED, Block, Solver
from symfit.engine.core.summarise import load_block, padded
from symfit.engine.core.sweep import copy
from symfit.engine.tasks import RESIDUALS, VALUES_AND_ERRORS, VALUES_AND_MOVES, Task, Worker


@compiled
def draw(task: Task, worker: Worker, solver: Solver, piece: int, rows: int) -> None:
    use_widest_vectors()
    block, first, done = worker.block, piece * task.piece_rows, 0
    block.care = FOLDED
    point = after(as_floats(task.starts_place), piece * task.start_stride)
    root_stride = solver.parameters * block.terms if task.start_stride else 0
    root = after(as_floats(task.input_place), piece * root_stride)
    residuals = after(block.lines, block.terms * BLOCK)
    while done < rows:
        count, output = min(BLOCK, rows - done), after(as_floats(task.output_place), first + done)
        load_block(task.table, first, done, count, 1, block)
        sign = 1.0
        if block.parts and task.detail == RESIDUALS:
            apply_factors(block, padded(count), solver.request)
        if task.detail != RESIDUALS:  # the curve is what a response of zero lacks
            block.data[block.variables], sign = worker.zeros, -1.0
        fill_lines(block, point, padded(count))
        for i in range(count):
            output[i] = 0.0 + sign * residuals[i]
        for shift in range(block.shifts if task.detail == RESIDUALS else 0):
            line = after(block.lines, (2 * block.terms + 4 + shift) * BLOCK)
            copy(line, after(output, (1 + shift) * task.table.rows), count)
        if task.detail == VALUES_AND_ERRORS:
            _spread(block, count, root, solver.parameters, after(output, task.table.rows))
        elif task.detail == VALUES_AND_MOVES:
            for direction in range(solver.parameters):
                change = after(output, (1 + direction) * task.table.rows)
                _move(block, count, after(root, direction * block.terms), change)
        done += count


@compiled
def _move(block: Block, count: int, direction: Floats, change: Floats) -> None:
    use_widest_vectors()
    for i in range(count):
        change[i] = 0.0
    for term in range(block.terms):
        weight, line = direction[term], after(block.lines, term * BLOCK)
        if weight != 0.0:
            for i in range(count):
                change[i] += weight * line[i]


@compiled
def _spread(block: Block, count: int, root: Floats, directions: int, output: Floats) -> None:
    """The curve's standard error at each row, from a square root of the terms' covariance."""
    use_widest_vectors()
    terms, change = block.terms, after(block.lines, block.terms * BLOCK)
    for i in range(count):
        output[i] = 0.0
    for direction in range(directions):
        _move(block, count, after(root, direction * terms), change)
        for i in range(count):
            output[i] += change[i] * change[i]
    for i in range(count):
        output[i] = math.sqrt(output[i])
