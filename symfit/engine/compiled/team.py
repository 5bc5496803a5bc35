"""The engine's entry point, where threads share out a task.

Each item has a place of its own for its answer, and the pieces of a pass are merged in order. So
a result has the same bits however many threads work on it. The thread that finishes a pass's
last piece advances the solver and opens the next pass, so no thread waits for Python.
"""

from __future__ import annotations

from symfit.engine.compiled.atomics import exchange, increase, read, sleep
from symfit.engine.compiled.design import follow, lay_out, take_up
from symfit.engine.compiled.draw import draw
from symfit.engine.compiled.groups import pass_over_lot
from symfit.engine.compiled.race import race
from symfit.engine.compiled.report import copy_widely, write_outcome
from symfit.engine.core.jit import compiled, inlined
from symfit.engine.core.loop import advance, begin
from symfit.engine.core.machine import after, as_floats, as_integers, record_at
from symfit.engine.core.record import Integers
from symfit.engine.core.sample import take_sample
from symfit.engine.core.state import (
    CONVERGED,
    PART_SUMS,
    RUNNING,
    SURVEY_SUMS,
    TALLY_SUMS,
    Effort,
    Solver,
    Summary,
)
from symfit.engine.core.summarise import summarise
from symfit.engine.core.sweep import copy
from symfit.engine.tasks import (
    ADVANCE,
    BEGIN,
    CALLER,
    CALLER_AGAIN,
    DONE,
    DRAW,
    FINISH,
    HELPER,
    LAY_OUT,
    MERGE,
    NEXT,
    OPEN,
    OVER,
    RACE,
    ROWS_A_STEP,
    SOLVE,
    SOLVE_EACH,
    SOLVE_GROUPS,
    SUMMARISE,
    Design,
    Task,
    Worker,
)

_EFFORT_SIZE = -(-len(bytes(Effort())) // 8)
# A wait costs about this share of the caller's budget.
_WAITS_A_BUDGET = 100
# A thread with nothing to do looks so many times, for about as long as a piece takes. Then it
# sleeps, since the thread that it waits for may need its core.
_LOOKS = 100_000
_solver_at, _summary_at, _design_at = record_at(Solver), record_at(Summary), record_at(Design)


@compiled
def work(task: Task, worker: Worker, who: int) -> None:
    if who != CALLER_AGAIN:
        worker.item, worker.last_item, worker.block.is_loaded = 0, 0, False
        if task.operation == SOLVE_GROUPS:
            worker.group, worker.solver.progress.status = 0, CONVERGED
        if task.operation == SOLVE_EACH:
            worker.solver.progress.status = CONVERGED
            if task.design_place:
                _pose(task, worker, 0)
                take_up(worker.solver)
    if who == CALLER:
        _open(task, worker)
    counters, budget = task.counters, task.budget
    while not read(counters, OVER):
        if worker.item == worker.last_item and not _claim(task, worker):
            if who == HELPER and task.operation != SOLVE:
                return
            if not _has_news(counters):
                sleep(task.sleep_place, task.sleep_length)
                budget -= task.budget // _WAITS_A_BUDGET
        elif task.operation == SOLVE_EACH:
            budget -= _pass_over_curve(task, worker) + ROWS_A_STEP
        elif task.operation == RACE:
            budget -= _race_on_curve(task, worker)
        elif task.operation == SOLVE_GROUPS:
            budget -= pass_over_lot(task, worker)
            if not worker.group and worker.solver.progress.status != RUNNING:
                _count_curve(task, worker)
        else:
            budget -= _pass_over_piece(task, worker) + ROWS_A_STEP
        if budget < 0 and who != HELPER:
            return


@inlined
def _has_news(counters: Integers) -> bool:
    for _ in range(_LOOKS):
        if read(counters, OVER) or read(counters, NEXT) < read(counters, OPEN):
            return True
    return False


@inlined
def _claim(task: Task, worker: Worker) -> bool:
    first, opened = read(task.counters, NEXT), read(task.counters, OPEN)
    last = min(first + 1 + ((opened - first) // task.lots if task.lots else 0), opened)
    if first >= last or not exchange(task.counters, NEXT, first, last):
        return False
    worker.item, worker.last_item, worker.claimed = first, last, last - first
    return True


@inlined
def _is_last_done(task: Task, worker: Worker) -> bool:
    """Count an item as done, and say whether no other is open."""
    worker.item += 1
    if worker.item < worker.last_item:
        return False
    opened = read(task.counters, OPEN)  # before another thread can open the next pass
    return increase(task.counters, DONE, worker.claimed) == opened


@compiled
def _open(task: Task, worker: Worker) -> None:
    solver, operation, table = worker.solver, task.operation, task.table
    if operation == SOLVE or operation == BEGIN:
        if operation == SOLVE and task.of_rows:
            take_sample(task.table, solver.variables, task.sample_place, task.sample)
            table = task.sample
        _pose(task, worker, 0)
        begin(solver, table, 0, table.rows, worker.block, task.of_rows)
    elif operation == ADVANCE:
        copy(as_floats(task.input_place), as_floats(solver.summary), worker.summary_size)
        advance(solver)
    elif operation == MERGE:
        _merge(solver, _summary_at(task.input_place), _summary_at(task.output_place))
    elif operation == LAY_OUT:
        _pose(task, worker, 0)
        lay_out(_design_at(task.design_place), task, worker)
    if operation == SOLVE_EACH or operation == RACE or operation == SOLVE_GROUPS:
        increase(task.counters, OPEN, task.items)
    elif operation == FINISH or operation == SOLVE:
        _go_on(task, worker, solver)
    elif operation == SUMMARISE or operation == DRAW:
        _open_pass(task, solver)
    else:
        increase(task.counters, OVER, 1)


@compiled
def _pose(task: Task, worker: Worker, item: int) -> None:
    solver, start = worker.solver, after(as_floats(task.starts_place), item * task.start_stride)
    copy(as_floats(task.goal_place), as_floats(solver.goal), worker.goal_size)
    copy(as_floats(task.effort), as_floats(solver.effort), _EFFORT_SIZE)
    copy(start, solver.start, solver.parameters)


@inlined
def _pass_over_curve(task: Task, worker: Worker) -> int:
    """Begin the worker's curve or take it a step further; return its rows."""
    solver, item, first, rows = worker.solver, worker.item, 0, task.table.rows
    if task.spans_place:
        first = as_integers(task.spans_place)[2 * item]
        rows = as_integers(task.spans_place)[2 * item + 1] - first
    output = after(as_floats(task.output_place), item * task.width)
    if solver.progress.status != RUNNING:
        design = _design_at(task.design_place)
        if task.design_place and follow(design, task.table, first, rows, worker):
            copy_widely(as_floats(worker.report.figures), output, task.width)
            _count_curve(task, worker)
            return rows
        _pose(task, worker, item)
        begin(solver, task.table, first, rows, worker.block, 0)
    if solver.progress.status == RUNNING:
        summarise(task.table, first, rows, worker.block, solver.request, solver.summary)
        advance(solver)
    if solver.progress.status != RUNNING:
        write_outcome(solver, worker.report, output, task.width, task.detail)
        _count_curve(task, worker)
    return rows


@inlined
def _count_curve(task: Task, worker: Worker) -> None:
    if _is_last_done(task, worker):
        increase(task.counters, OVER, 1)


@inlined
def _race_on_curve(task: Task, worker: Worker) -> int:
    """Return what it has cost, in rows."""
    span = after(as_integers(task.spans_place), 2 * worker.item)
    _pose(task, worker, worker.item)
    passes = race(task, worker, span[0], span[1] - span[0])
    _count_curve(task, worker)
    return passes * (span[1] - span[0] + ROWS_A_STEP)


@inlined
def _is_on_sample(task: Task, solver: Solver) -> bool:
    return task.operation == SOLVE and solver.progress.is_leading


@compiled
def _open_pass(task: Task, solver: Solver) -> None:
    rows, length = task.table.rows, task.piece_rows
    if _is_on_sample(task, solver):
        rows, length = task.sample.rows, task.sample_piece_rows
    task.first_item, task.items = read(task.counters, OPEN), (rows + length - 1) // length
    increase(task.counters, OPEN, task.items)


@inlined
def _pass_over_piece(task: Task, worker: Worker) -> int:
    """Return the piece's rows."""
    solver, piece = _solver_at(task.solver_place), worker.item - task.first_item
    table, length = task.table, task.piece_rows
    if _is_on_sample(task, solver):
        table, length = task.sample, task.sample_piece_rows
    first, size, is_whole = piece * length, worker.summary_size, task.items == 1
    rows = min(length, table.rows - first)
    if task.operation == DRAW:
        draw(task, worker, solver, piece, rows)
    else:
        worker.block.is_loaded &= task.pieces_place == 0
        summary = solver.summary if is_whole else worker.summary
        summarise(table, first, rows, worker.block, solver.request, summary)
        if not is_whole:
            copy(as_floats(summary), after(as_floats(task.pieces_place), piece * size), size)
    if _is_last_done(task, worker):
        _close_pass(task, worker, solver)
    return rows


@compiled
def _close_pass(task: Task, worker: Worker, solver: Solver) -> None:
    size, pieces = worker.summary_size, as_floats(task.pieces_place)
    if task.operation != DRAW and task.items > 1:
        copy(pieces, as_floats(solver.summary), size)
        for piece in range(1, task.items):
            _merge(solver, _summary_at(after(pieces, piece * size)), solver.summary)
    if task.operation == SOLVE:
        advance(solver)
        _go_on(task, worker, solver)
        return
    if task.operation == SUMMARISE:
        copy(as_floats(solver.summary), as_floats(task.output_place), size)
    increase(task.counters, OVER, 1)


@compiled
def _go_on(task: Task, worker: Worker, solver: Solver) -> None:
    if solver.progress.status == RUNNING:
        _open_pass(task, solver)
    else:
        write_outcome(solver, worker.report, as_floats(task.output_place), task.width, task.detail)
        increase(task.counters, OVER, 1)


@compiled
def _merge(solver: Solver, part: Summary, total: Summary) -> None:
    for i in range(SURVEY_SUMS):
        as_floats(total.survey)[i] += as_floats(part.survey)[i]
    for i in range(TALLY_SUMS):
        as_floats(total.tallies)[i] += as_floats(part.tallies)[i]
    for i in range(solver.parts * PART_SUMS):
        total.parts[i] += part.parts[i]
    extent, other = total.survey.extent, part.survey.extent
    for v in range(0, 2 * solver.variables, 2):
        extent[v], extent[v + 1] = min(extent[v], other[v]), max(extent[v + 1], other[v + 1])
    size, gram, added = solver.terms + 1, total.gram, part.gram
    for j in range(size):
        for place in range(j * size + j, (j + 1) * size):
            gram[place] += added[place]
