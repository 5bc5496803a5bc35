"""The one loop. The solver asks for a summary, its caller provides that, and it advances:

    begin(solver, …)
    while solver.progress.status == RUNNING:
        summarise(…, solver.request, solver.summary)
        advance(solver)

So the rows may be in memory, in a file or on a cluster. Large data are first fitted on a sample.
A robust fit is a series of rounds, between which its scale settles (Huber, 1964). So is a fit of
several responses, which each have a noise level.

Outliers at the end of the data can drag a curve onto themselves, since a loss like Huber's then
has no minimum near the other rows. Such a fit begins again, and gives far rows no weight.
"""

from __future__ import annotations

import math

from symfit.engine.compiled.steps import begin_steps, keep_lead, next_step, restart_steps
from symfit.engine.core.edge import begin_edge, moves_wall
from symfit.engine.core.jit import compiled, inlined
from symfit.engine.core.losses import noise_correction, step_stretch
from symfit.engine.core.machine import after, as_floats
from symfit.engine.core.parts import level_parts
from symfit.engine.core.record import Floats
from symfit.engine.core.response import response_squares
from symfit.engine.core.state import (
    BLOCK,
    CAUCHY,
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

# The stages of a robust fit: least squares within a close fence to start a linear model, the scale
# at the start, the reweighted fit, and a last look at the rows without weights, for the errors.
_PLAIN, _SCALING, _REWEIGHTED, _UNWEIGHTED = range(4)
# A sample's own minimum lies many standard errors from that of all rows, so near is enough.
_LEAD_TOLERANCE, _LEAD_STEPS = 0.3, 200
# Steps begin once a pass changes the scale by less than this share. While it still moves, a round
# need come no nearer than that change, or than the second figure.
_ROUGH_SCALE, _ROUGH_TOLERANCE = 0.1, 0.5
# A change of scale can be small only because the round before took no step. So this share of the
# change before it counts too.
_EARLIER_CHANGE = 0.05
# Steps are stretched once they promise less than this share of the loss. Long ones would overshoot.
_NEAR = 0.01
# Enough for a scale to cross all of float64, and then to settle.
_MOST_SCALINGS, _MOST_ROUNDS = 100, 300
# Noise levels have settled once they change by less than this share, which moves the fit by as many
# standard errors; or by less than the second, if that is no less than the time before.
_SETTLED_LEVELS, _JITTER = 1e-9, 1e-6
# The noise is at least this share of the response, its rounding, and its square is a float.
_LEAST_NOISE_SHARE, _LEAST_NOISE = 1e-13, 1e-140
# So many rows give the response's level, their median, and its spread: the distance within which
# this share of them lies. The close fence is so many spreads away.
_TYPICAL_ROWS, _TYPICAL_SHARE, _CLOSE_FENCE = 31, 0.6, 8.0
# From so many bends on, a row's pull is that of an infinite one to twelve digits. Under Cauchy's
# loss that takes the square of this.
_FAR_FENCE = 1e6
# The fence is put so many times as far out as the curve, and must stay beyond the second figure.
# It moves by whole factors of the third, so that the losses of like curves compare.
_CURVE_MARGIN, _LEAST_MARGIN, _FENCE_FACTOR = 16.0, 4.0, 1024.0
# A curve was dragged if most rows fit this much worse than they did, while the squares, which
# outliers fill, fell to the second share.
_DRAGGED_ERROR, _DRAGGED_SQUARES = 1.2, 0.5
# With fewer rows to spare, all but one can lie on a curve by chance. An outlier must then be far
# even beside the response's spread.
_FEW_SPARE_ROWS = 8
# On the way to an overload the squares show nothing, but the error soars by this factor.
_SOARING = 1e4


@compiled
def begin(solver: Solver, table: Table, first: int, rows: int, block: Block, of_rows: int) -> None:
    """Start from `solver.start`. Unless `of_rows` is 0, the rows are a sample of so many."""
    progress, goal = solver.progress, solver.goal
    for j in range(solver.parameters):
        solver.start[j] = min(max(solver.start[j], goal.lower[j]), goal.upper[j])
    progress.is_leading, progress.was_led, progress.all_rows = of_rows > 0, False, of_rows
    progress.max_steps = _LEAD_STEPS if of_rows else solver.effort.max_steps
    solver.request.wants_lagged = not (of_rows or (solver.is_centred and goal.loss == SQUARES))
    solver.request.drops_far_rows = False
    progress.status = RUNNING if rows else NOT_FINITE
    if rows:
        if solver.parts:
            _find_centres_and_spread(solver, table, first, rows, block)
        elif solver.has_deviance:  # whose heaviest rows are those near zero
            solver.request.level, block.is_loaded = 0.0, False
        elif goal.loss == SQUARES:
            load_block(table, first, 0, 1, 1, block)
            solver.request.level = block.data[block.variables][0]
        else:
            _find_level_and_spread(solver, table, first, rows, block)
        begin_steps(solver, table, first, rows, block)
        _start_over(solver)


@compiled
def _find_level_and_spread(
    solver: Solver, table: Table, first: int, rows: int, block: Block
) -> None:
    count = min(rows, _TYPICAL_ROWS)
    load_block(table, first, 0, count, max((rows - 1) // max(count - 1, 1), 1), block)
    response, scales = block.data[block.variables], block.data[block.variables + 1]
    values, distances = block.lines, after(block.lines, BLOCK)
    for i in range(count):
        _insert(values, i, response[i])
    level = values[count // 2]
    if count % 2 == 0 and abs(values[count // 2 - 1]) < abs(level):
        level = values[count // 2 - 1]
    for i in range(count):
        _insert(distances, i, scales[i] * abs(response[i] - level))
    spread = distances[int(_TYPICAL_SHARE * count)]
    if not spread > 0.0:  # most rows are alike
        spread = scales[0] * (abs(level) if level else 1.0)
    solver.request.level, solver.progress.spread = level, max(spread, _LEAST_NOISE)


@compiled
def _find_centres_and_spread(
    solver: Solver, table: Table, first: int, rows: int, block: Block
) -> None:
    """Parts may differ in size by any factor, so no level suits them all."""
    request, count, values = solver.request, min(rows, BLOCK), block.lines
    load_block(table, first, 0, count, 1, block)
    response, parts = block.data[block.variables], block.data[block.part_column]
    request.level, solver.progress.spread = 0.0, _LEAST_NOISE
    copy(solver.goal.factors, request.factors, solver.parts)
    for part in range(solver.parts):
        found, scale = 0, 0.0
        for i in range(count):
            if parts[i] == part:
                _insert(values, found, response[i])
                found, scale = found + 1, block.data[block.variables + 1][i]
                if found == (1 if solver.goal.loss == SQUARES else _TYPICAL_ROWS):
                    break
        request.centres[part] = values[found // 2] if found and not solver.has_deviance else 0.0
        size = scale * request.factors[part] * abs(request.centres[part])
        solver.progress.spread = max(solver.progress.spread, size)


@inlined
def _insert(ordered_values: Floats, count: int, value: float) -> None:
    while count > 0 and value < ordered_values[count - 1]:
        ordered_values[count] = ordered_values[count - 1]
        count -= 1
    ordered_values[count] = value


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
    if request.stretch and (solver.is_centred or progress.gain < _NEAR * progress.objective):
        request.stretch = max(step_stretch(solver.summary.tallies), 1.0)
    status = next_step(solver)
    if solver.has_deviance and not solver.goal.give:
        if moves_wall(solver, status, _tolerance(solver)):
            restart_steps(solver)
            return
    if progress.stage == _REWEIGHTED and solver.best.tallies.calm_squares < progress.least_calm:
        tallies = solver.best.tallies
        progress.least_calm, progress.squares_at_least = tallies.calm_squares, tallies.squares
    if status != RUNNING and status != NOT_FINITE:
        if solver.goal.loss != SQUARES:
            status = _next_round(solver, status)
        elif solver.goal.levels > 1:
            status = _next_levels(solver, status)
    # A row that the sample lacks may have no value at the sample's fit.
    if status != RUNNING and (progress.is_leading or (progress.was_led and status == NOT_FINITE)):
        status = _go_on_to_all_rows(solver, status)
    progress.status = status


@compiled
def _start_over(solver: Solver) -> None:
    progress, request = solver.progress, solver.request
    request.is_survey, progress.steps, progress.rounds = True, 0, 0
    progress.least_calm, progress.earlier_change = math.inf, 0.0
    begin_edge(solver)
    if progress.was_led and solver.goal.loss != SQUARES:  # the sample has given a scale
        progress.change = 0.0 if solver.goal.bend else _ROUGH_SCALE
        _begin_round(solver, _REWEIGHTED)
        return
    request.loss, request.stretch, request.bend, progress.change = SQUARES, 0.0, 0.0, 0.0
    request.fence = 0.0 if solver.goal.loss == SQUARES else _CLOSE_FENCE * progress.spread
    if solver.goal.loss == SQUARES and solver.goal.levels > 1:
        _begin_round(solver, _SCALING)
    elif solver.goal.loss == SQUARES or solver.is_centred:
        _begin_round(solver, _PLAIN)
    else:
        _begin_scaling(solver, progress.spread)


@compiled
def _begin_scaling(solver: Solver, noise: float) -> int:
    request, goal = solver.request, solver.goal
    request.loss, request.stretch = goal.loss, 1.0
    request.bend = goal.bend if goal.bend else goal.tuning * noise
    request.noise = request.bend / goal.tuning
    request.fence = _fence_for(solver, solver.progress.spread)
    return _begin_round(solver, _SCALING)


@compiled
def _fence_for(solver: Solver, curve: float) -> float:
    """Far beyond the bend, and beyond a curve that keeps within that distance of the level."""
    fence = _FAR_FENCE * solver.request.bend * (_FAR_FENCE if solver.goal.loss == CAUCHY else 1.0)
    while 0.0 < fence < _CURVE_MARGIN * curve:
        fence *= _FENCE_FACTOR
    return fence


@inlined
def _is_near_fence(solver: Solver) -> bool:
    tallies, fence = solver.best.tallies, solver.request.fence
    return tallies.fenced > 0.0 and _LEAST_MARGIN * math.sqrt(tallies.curve_squared) > fence


@inlined
def _is_fence_misplaced(solver: Solver) -> bool:
    wanted = _fence_for(solver, math.sqrt(solver.best.tallies.curve_squared))
    return _is_near_fence(solver) or solver.request.fence > _FENCE_FACTOR * wanted


@inlined
def _was_dragged(solver: Solver) -> bool:
    progress, tallies = solver.progress, solver.best.tallies
    has_arrived = tallies.squares < _DRAGGED_SQUARES * progress.squares_at_least
    if solver.survey.rows - solver.parameters < _FEW_SPARE_ROWS:
        has_arrived &= math.sqrt(progress.squares_at_least) > _CLOSE_FENCE * progress.spread
    is_worse = tallies.calm_squares > _DRAGGED_ERROR * progress.least_calm
    is_on_its_way = tallies.fenced > 0.0 and tallies.calm_squares > _SOARING * progress.least_calm
    return is_worse and (is_on_its_way or has_arrived or _is_near_fence(solver))


@compiled
def _go_on_to_all_rows(solver: Solver, status: int) -> int:
    progress, effort = solver.progress, solver.effort
    progress.is_leading, progress.was_led = False, keep_lead(solver, status)
    solver.request.drops_far_rows = False
    progress.max_steps = effort.max_steps if progress.was_led else effort.unled_steps
    _start_over(solver)
    return RUNNING


@inlined
def _tolerance(solver: Solver) -> float:
    return _LEAD_TOLERANCE if solver.progress.is_leading else solver.effort.tolerance


@inlined
def _has_start(solver: Solver) -> bool:
    is_given = False
    for j in range(solver.parameters):
        zero = min(max(0.0, solver.goal.lower[j]), solver.goal.upper[j])
        is_given |= solver.start[j] != zero and not solver.goal.is_held[j]
    return is_given


@compiled
def _begin_round(solver: Solver, stage: int) -> int:
    progress = solver.progress
    progress.only_measures = stage == _SCALING or stage == _UNWEIGHTED
    progress.tolerance = max(_tolerance(solver), min(progress.change, _ROUGH_TOLERANCE))
    progress.stage, progress.tries = stage, 0
    progress.keeps_start = stage == _PLAIN and solver.goal.loss != SQUARES and _has_start(solver)
    progress.rounds += 1
    restart_steps(solver)
    return RUNNING


@compiled
def _next_round(solver: Solver, status: int) -> int:
    progress, request = solver.progress, solver.request
    if progress.stage == _UNWEIGHTED:
        return progress.ending
    if progress.stage == _PLAIN:
        noise = max(math.sqrt(progress.objective / solver.survey.rows), _LEAST_NOISE)
        return _begin_scaling(solver, noise)
    if progress.stage == _SCALING:
        _rescale(solver)
        is_rough = progress.change > _ROUGH_SCALE and progress.rounds < _MOST_SCALINGS
        return _begin_round(solver, _SCALING if is_rough else _REWEIGHTED)
    if _was_dragged(solver) and not request.drops_far_rows:
        request.drops_far_rows, progress.was_led = True, keep_lead(solver, NOT_FINITE)
        _start_over(solver)
        return RUNNING
    change = max(progress.change, _EARLIER_CHANGE * progress.earlier_change)
    is_settled = change <= _tolerance(solver) and not _is_fence_misplaced(solver)
    if status != STEP_LIMIT and not is_settled and progress.rounds < _MOST_ROUNDS:
        _rescale(solver)
        return _begin_round(solver, _REWEIGHTED)
    if progress.is_leading or solver.effort.keeps_weights:
        return status
    progress.ending, request.stretch = status, 0.0
    return _begin_round(solver, _UNWEIGHTED)


@compiled
def _next_levels(solver: Solver, status: int) -> int:
    """After a round of least squares on several responses."""
    progress, request = solver.progress, solver.request
    if status == STEP_LIMIT:
        return status
    was_measuring, before = progress.stage == _SCALING, progress.change
    copy(request.factors, solver.step.factors, solver.parts)
    progress.change = level_parts(solver, 1.0)[1]
    # Where the residuals are near their own rounding, the levels never come to rest.
    is_jitter = before <= progress.change < _JITTER
    is_settled = max(before, progress.change) <= max(_tolerance(solver), _SETTLED_LEVELS)
    if not was_measuring and (is_settled or is_jitter or progress.rounds >= _MOST_ROUNDS):
        copy(solver.step.factors, request.factors, solver.parts)  # those of the last summary
        return status
    request.is_survey = True
    return _begin_round(solver, _PLAIN)


@compiled
def _rescale(solver: Solver) -> None:
    """Move the robust scale towards what the residuals ask for, and the fence with it."""
    request, rows = solver.request, solver.survey.rows
    dof, old = rows, request.noise
    for j in range(solver.parameters):
        dof -= 0.0 if solver.goal.is_held[j] else 1.0
    least = max(_LEAST_NOISE_SHARE * math.sqrt(response_squares(solver) / rows), _LEAST_NOISE)
    tallies, dof, moved = solver.best.tallies, max(dof, 1.0), 0.0
    if solver.goal.levels > 1:
        request.noise, moved = level_parts(solver, dof / rows)
        request.is_survey = True
    elif not solver.goal.bend:
        correction = noise_correction(tallies.saturation, tallies.saturation_slope, dof)
        request.noise = max(old * correction, least)
    if not solver.goal.bend:
        request.bend = solver.goal.tuning * request.noise
    request.fence = _fence_for(solver, math.sqrt(solver.best.tallies.curve_squared))
    solver.progress.earlier_change = solver.progress.change
    solver.progress.change = max(abs(request.noise / old - 1.0), moved)
