"""The one loop. The solver asks for a summary, its caller provides that, and it advances:

    begin(solver, …)
    while solver.progress.status == RUNNING:
        summarise(…, solver.request, solver.summary)
        advance(solver)

So the rows may be in memory, in a file or on a cluster. Large data are first fitted on a sample.
A robust fit is a series of rounds, between which its scale settles (Huber, 1964).
"""

from __future__ import annotations

import math

from symfit.engine.core.jit import compiled, inlined
from symfit.engine.core.losses import noise_correction, step_stretch
from symfit.engine.core.machine import as_floats
from symfit.engine.core.response import response_squares
from symfit.engine.core.state import (
    NOT_FINITE,
    RUNNING,
    SQUARES,
    STEP_LIMIT,
    SURVEY_SUMS,
    UNCLEAN_DATA,
    Block,
    Solver,
    Table,
)
from symfit.engine.core.summarise import load_block
from symfit.engine.core.sweep import copy
from symfit.engine.steps import begin_steps, keep_lead, next_step, restart_steps

# The stages of a robust fit: least squares for a start, the scale at that start, the reweighted
# fit, and a last look at the rows as they are, for the errors.
_PLAIN, _SCALING, _REWEIGHTED, _UNWEIGHTED = range(4)
# A sample's own minimum lies many standard errors from that of all rows, so near is enough.
_LEAD_TOLERANCE, _LEAD_STEPS = 0.3, 200
# Steps begin once a pass changes the scale by less than this share. While it still moves, a round
# need come no nearer than that change, or than the second figure.
_ROUGH_SCALE, _ROUGH_TOLERANCE = 0.1, 0.5
# Enough for a scale to cross all of float64, and then to settle.
_MOST_SCALINGS, _MOST_ROUNDS = 100, 300
# The noise is at least this share of the response, its rounding, and its square is a float.
_LEAST_NOISE_SHARE, _LEAST_NOISE = 1e-13, 1e-140


@compiled
def begin(solver: Solver, table: Table, first: int, rows: int, block: Block, of_rows: int) -> None:
    """Start from `solver.start`. Unless `of_rows` is 0, the rows are a sample of so many."""
    progress, goal = solver.progress, solver.goal
    for j in range(solver.parameters):
        solver.start[j] = min(max(solver.start[j], goal.lower[j]), goal.upper[j])
    progress.is_leading, progress.was_led, progress.all_rows = of_rows > 0, False, of_rows
    progress.max_steps = _LEAD_STEPS if of_rows else solver.effort.max_steps
    solver.request.wants_lagged = not (of_rows or solver.is_centred)
    progress.status = RUNNING if rows else NOT_FINITE
    if rows:
        load_block(table, first, 0, 1, 1, block)
        solver.request.level = block.data[block.variables][0]
        begin_steps(solver, table, first, rows, block)
        _start_over(solver)


@compiled
def advance(solver: Solver) -> None:
    """Take in `solver.summary`, and either end or leave another request."""
    progress, request = solver.progress, solver.request
    if request.is_survey:
        found, request.is_survey = solver.summary.survey, False
        copy(as_floats(found), as_floats(solver.survey), SURVEY_SUMS)
        copy(as_floats(found.extent), as_floats(solver.survey.extent), 2 * solver.variables)
        if found.unclean:
            progress.status = UNCLEAN_DATA
            return
    if request.stretch and step_stretch(solver.summary.tallies) >= 1.0:
        request.stretch = step_stretch(solver.summary.tallies)
    status = next_step(solver)
    if status != RUNNING and status != NOT_FINITE and solver.goal.loss != SQUARES:
        status = _next_round(solver, status)
    # A row that the sample lacks may have no value at the sample's fit.
    if status != RUNNING and (progress.is_leading or (progress.was_led and status == NOT_FINITE)):
        status = _go_on_to_all_rows(solver, status)
    progress.status = status


@compiled
def _start_over(solver: Solver) -> None:
    progress, request = solver.progress, solver.request
    request.is_survey, progress.steps, progress.rounds = True, 0, 0
    if progress.was_led and solver.goal.loss != SQUARES:  # the sample has given a scale
        progress.change = 0.0 if solver.goal.bend else _ROUGH_SCALE
        _begin_round(solver, _REWEIGHTED)
    else:
        request.loss, request.stretch, request.bend, progress.change = SQUARES, 0.0, 0.0, 0.0
        _begin_round(solver, _PLAIN)


@compiled
def _go_on_to_all_rows(solver: Solver, status: int) -> int:
    progress, effort = solver.progress, solver.effort
    progress.is_leading, progress.was_led = False, keep_lead(solver, status)
    progress.max_steps = effort.max_steps if progress.was_led else effort.unled_steps
    _start_over(solver)
    return RUNNING


@inlined
def _tolerance(solver: Solver) -> float:
    return _LEAD_TOLERANCE if solver.progress.is_leading else solver.effort.tolerance


@compiled
def _begin_round(solver: Solver, stage: int) -> int:
    progress = solver.progress
    # Least squares gives a linear model its start. Any other has one.
    is_started = stage == _PLAIN and solver.goal.loss != SQUARES and not solver.is_centred
    progress.only_measures = stage == _SCALING or stage == _UNWEIGHTED or is_started
    progress.tolerance = max(_tolerance(solver), min(progress.change, _ROUGH_TOLERANCE))
    progress.stage, progress.tries = stage, 0
    progress.rounds += 1
    restart_steps(solver)
    return RUNNING


@compiled
def _next_round(solver: Solver, status: int) -> int:
    progress, request, goal = solver.progress, solver.request, solver.goal
    if progress.stage == _UNWEIGHTED:
        return progress.ending
    if progress.stage == _PLAIN:
        noise = max(math.sqrt(progress.objective / solver.survey.rows), _LEAST_NOISE)
        request.loss, request.stretch = goal.loss, 1.0
        request.bend = goal.bend if goal.bend else goal.tuning * noise
        request.noise = request.bend / goal.tuning
        return _begin_round(solver, _REWEIGHTED if goal.bend else _SCALING)
    if progress.stage == _SCALING:
        _rescale(solver)
        is_rough = progress.change > _ROUGH_SCALE and progress.rounds < _MOST_SCALINGS
        return _begin_round(solver, _SCALING if is_rough else _REWEIGHTED)
    is_settled = progress.change <= _tolerance(solver) or progress.rounds >= _MOST_ROUNDS
    if status != STEP_LIMIT and not is_settled:
        _rescale(solver)
        return _begin_round(solver, _REWEIGHTED)
    if progress.is_leading or solver.effort.keeps_weights:
        return status
    progress.ending, request.stretch = status, 0.0
    return _begin_round(solver, _UNWEIGHTED)


@compiled
def _rescale(solver: Solver) -> None:
    """Move the robust scale towards what the residuals ask for."""
    request, rows = solver.request, solver.survey.rows
    dof, old = rows, request.noise
    for j in range(solver.parameters):
        dof -= 0.0 if solver.goal.is_held[j] else 1.0
    least = max(_LEAST_NOISE_SHARE * math.sqrt(response_squares(solver) / rows), _LEAST_NOISE)
    request.noise = max(old * noise_correction(solver.best.tallies, max(dof, 1.0)), least)
    request.bend = solver.goal.tuning * request.noise
    solver.progress.change = abs(request.noise / old - 1.0)
