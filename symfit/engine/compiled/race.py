"""Score many starts on one curve, run the promising ones, and count where those end."""

from __future__ import annotations

import math

from symfit.engine.compiled.report import write_outcome
from symfit.engine.core.jit import compiled, inlined
from symfit.engine.core.loop import advance, begin
from symfit.engine.core.machine import after, as_floats, as_integers, local_floats, record_at
from symfit.engine.core.proposal import propose
from symfit.engine.core.record import Floats, Integers
from symfit.engine.core.response import squared_length
from symfit.engine.core.state import EXACT, NOT_FINITE, RUNNING
from symfit.engine.core.summarise import summarise
from symfit.engine.core.sweep import copy
from symfit.engine.racing import KINDS, MOST_STARTS, RIVAL, STANDINGS, VOTES, Race
from symfit.engine.tasks import BRIEF, SOUND, Task, Worker

_race_at = record_at(Race)


@compiled
def race(task: Task, worker: Worker, first: int, rows: int) -> int:
    """Write the best end and its standings, for a solver that has its goal. Return the passes."""
    rules, solver = _race_at(task.input_place), worker.solver
    starts = after(as_floats(task.starts_place), worker.item * task.start_stride)
    output = after(as_floats(task.output_place), worker.item * task.width)
    order, kinds = as_integers(local_floats(MOST_STARTS)), as_integers(local_floats(KINDS))
    errors, sound_errors = local_floats(MOST_STARTS), local_floats(MOST_STARTS)
    finite = _rank(task, worker, first, rows, starts, rules.starts, order, errors)
    for kind in range(KINDS):
        kinds[kind] = 0
    runs, passes, least, margin, is_tidy = 0, rules.starts, math.inf, 0.0, False
    for rank in range(finite):
        start = after(starts, order[rank] * solver.parameters)
        kind = _kind_of(rules, start, solver.parameters)
        if not (rules.is_run[rank] or kinds[kind] < rules.runs_of_a_kind):
            continue
        kinds[kind] += 1
        passes += _run(task, worker, first, rows, start)
        if solver.progress.status >= NOT_FINITE:
            continue
        write_outcome(solver, worker.report, output, 0, BRIEF)
        figures = worker.report.figures
        errors[runs] = error = figures.sse
        sound_errors[runs] = error if int(figures.signs) & SOUND else math.inf
        runs += 1
        own_margin = rules.agreed * error + EXACT * figures.sst
        if error + own_margin < least or (error <= least + margin and not is_tidy):
            copy(as_floats(figures), output, task.width - STANDINGS)
            is_tidy = _is_tidy(rules, solver.current, solver.parameters)
        if error < least:
            least, margin = error, own_margin
    if not runs:
        solver.progress.status = NOT_FINITE
        write_outcome(solver, worker.report, output, task.width - STANDINGS, BRIEF)
    standings = after(output, task.width - STANDINGS)
    standings[VOTES], standings[RIVAL] = 0.0, math.inf
    for run in range(runs):
        if errors[run] <= least + margin:
            standings[VOTES] += 1.0
        elif sound_errors[run] < standings[RIVAL]:
            standings[RIVAL] = sound_errors[run]
    return passes


@inlined
def _rank(
    task: Task,
    worker: Worker,
    first: int,
    rows: int,
    starts: Floats,
    count: int,
    order: Integers,
    errors: Floats,
) -> int:
    """Solve each start's linear parameters in place. Sort the finite ones, and count them."""
    solver, finite = worker.solver, 0
    request, size = solver.request, solver.parameters
    copy(starts, solver.start, size)
    begin(solver, task.table, first, rows, worker.block, 0)
    request.is_survey = request.wants_lagged = False
    for i in range(count if rows else 0):
        start = after(starts, i * size)
        for j in range(size):
            request.point[j] = min(max(start[j], solver.goal.lower[j]), solver.goal.upper[j])
        summarise(task.table, first, rows, worker.block, request, solver.best)
        error = squared_length(solver, solver.best, solver.terms)
        error -= propose(solver, request.point, 0.0, True)
        if abs(error) < math.inf:
            copy(solver.step.trial, start, size)
            place, finite = finite, finite + 1
            while place > 0 and error < errors[place - 1]:
                errors[place], order[place] = errors[place - 1], order[place - 1]
                place -= 1
            errors[place], order[place] = error, i
    return finite


@inlined
def _run(task: Task, worker: Worker, first: int, rows: int, start: Floats) -> int:
    solver, passes = worker.solver, 0
    copy(start, solver.start, solver.parameters)
    begin(solver, task.table, first, rows, worker.block, 0)
    while solver.progress.status == RUNNING:
        summarise(task.table, first, rows, worker.block, solver.request, solver.summary)
        advance(solver)
        passes += 1
    return passes


@inlined
def _kind_of(rules: Race, params: Floats, size: int) -> int:
    kind = 0
    for j in range(size):
        if rules.is_signed[j]:
            kind = 2 * kind + (1 if params[j] < 0.0 else 0)
    return kind % KINDS


@inlined
def _is_tidy(rules: Race, params: Floats, size: int) -> bool:
    is_within = True
    for j in range(size):
        is_within &= rules.lowest[j] <= params[j] <= rules.highest[j]
    return is_within
