"""Fit each group at given shared values, and add up what that leaves for the shared parameters.

Sweeping a group's Gram matrix on its own parameters leaves its share of the Schur complement, and
says how they follow the shared ones. So at the next shared values the group's minimum can be
foreseen, and one pass there, a glance, mostly shows that it is near enough. Any other group goes
through the loop.
"""

from __future__ import annotations

import math

from symfit.engine.compiled.report import copy_widely, write_outcome
from symfit.engine.core.jit import compiled, inlined
from symfit.engine.core.loop import advance, begin
from symfit.engine.core.machine import after, as_floats, as_integers, record_at
from symfit.engine.core.proposal import propose
from symfit.engine.core.record import Floats
from symfit.engine.core.response import calm_error, squared_length, surveyed_variation
from symfit.engine.core.state import (
    CONVERGED,
    DEPENDENT,
    FREE,
    IN_PAIRS,
    NOT_FINITE,
    PRECISE_DEPENDENCE,
    RUNNING,
    SQUARES,
    SURVEY_SUMS,
    SWEPT,
    TALLY_SUMS,
    Effort,
    Solver,
)
from symfit.engine.core.summarise import summarise
from symfit.engine.core.sweep import copy
from symfit.engine.tasks import (
    ESTIMATE,
    FLAT,
    MOST_GROUP_INFLATION,
    PART,
    ROWS_A_STEP,
    Figures,
    Report,
    Sharing,
    Task,
    Worker,
)

_EFFORT_SIZE = -(-len(bytes(Effort())) // 8)
# A second glance checks the step of the first. A group that needs more is better off in the loop.
_GLANCES = 2
# A foreseen point at which the error has risen by this factor may lie in another valley.
_MOST_RISE = 2.0
# An error that a step brings below this share of what it was has lost too many digits.
_CANCELLED = 1e-5
_sharing_at, _figures_at = record_at(Sharing), record_at(Figures)


@compiled
def pass_over_lot(task: Task, worker: Worker) -> int:
    """Work on the groups of the worker's item, and return how many rows that was worth.

    The item is done if `worker.group` is back at 0, and the solver is not RUNNING.
    """
    solver, sharing, spent = worker.solver, _sharing_at(task.input_place), 0
    first = worker.item * sharing.lot
    count = min(sharing.lot, sharing.groups - first)
    total = after(as_floats(sharing.totals_place), worker.item * sharing.total_width)
    copy(as_floats(task.goal_place), as_floats(solver.goal), worker.goal_size)
    copy(as_floats(task.effort), as_floats(solver.effort), _EFFORT_SIZE)
    worker.has_request = False
    while worker.group < count and spent <= task.budget:
        spent += _pass_over_group(task, worker, first + worker.group, total) + ROWS_A_STEP
        worker.group += 0 if solver.progress.status == RUNNING else 1
    worker.group %= count
    return spent


@inlined
def _pass_over_group(task: Task, worker: Worker, group: int, total: Floats) -> int:
    """Begin it or take it a step further; return its rows."""
    solver, sharing = worker.solver, _sharing_at(task.input_place)
    first = as_integers(task.spans_place)[2 * group]
    rows = as_integers(task.spans_place)[2 * group + 1] - first
    track = after(as_floats(task.starts_place), group * task.start_stride)
    output, progress = after(as_floats(task.output_place), group * task.width), solver.progress
    if progress.status != RUNNING:
        worker.block.is_loaded, progress.status = False, NOT_FINITE
        if track[0] == track[0] and rows >= sharing.fewest_rows:
            _foresee(solver, sharing, track)
            if sharing.request_place and _glance(task, worker, sharing, first, rows, track):
                _write_track(solver, sharing, output)
                _add_glance(solver, sharing, rows, total)
                return rows
            if sharing.joint_place:
                copy(solver.current, solver.start, solver.parameters)
            begin(solver, task.table, first, rows, worker.block, 0)
            worker.has_request = False
    if progress.status == RUNNING:
        summarise(task.table, first, rows, worker.block, solver.request, solver.summary)
        advance(solver)
    if progress.status == RUNNING:
        return rows
    if sharing.joint_place:
        _write_joint_outcome(solver, worker.report, sharing, output, task.width)
    elif progress.status < NOT_FINITE:
        _close_loop(task, worker, first, rows)
        _write_track(solver, sharing, output)
        _add_report(solver, worker.report, sharing, total)
    else:
        for i in range(task.width):
            output[i] = math.nan
        if track[0] == track[0] and not sharing.drops_failures:
            for i in range(sharing.total_width):
                total[i] = math.nan
    return rows


@inlined
def _foresee(solver: Solver, sharing: Sharing, track: Floats) -> None:
    """Put the point that was last measured in `start`, and the likely minimum in `current`."""
    count, goal, held = solver.parameters, solver.goal, as_floats(sharing.held_place)
    shared = as_integers(sharing.shared_place)
    for j in range(count):
        value = foreseen = held[j]
        if value != value:
            value = foreseen = track[j]
            if sharing.has_leads:
                foreseen += track[count + 1 + j]
                for s in range(sharing.shared_count):
                    foreseen += track[(2 + s) * count + 1 + j] * (
                        held[shared[s]] - track[shared[s]]
                    )
        solver.start[j] = value
        solver.current[j] = min(max(foreseen, goal.lower[j]), goal.upper[j])


@inlined
def _glance(
    task: Task, worker: Worker, sharing: Sharing, first: int, rows: int, track: Floats
) -> bool:
    """Whether the foreseen point, or one safe step from it, is within the tolerance of a minimum.

    If not, `start` is the best point that is known.
    """
    solver = worker.solver
    request, step, count, is_exact = (
        solver.request,
        solver.step,
        solver.parameters,
        sharing.is_exact,
    )
    if not worker.has_request:
        copy(as_floats(sharing.request_place), as_floats(request), sharing.request_size)
        for j in range(count):
            step.units[j], step.curvature[j] = 1.0, 0.0
        worker.has_request, solver.survey.weight = True, 0.0
    ceiling = _MOST_RISE * track[count] if sharing.has_leads and not is_exact else math.inf
    for _ in range(_GLANCES):
        copy(solver.current, request.point, count)
        summarise(task.table, first, rows, worker.block, request, solver.best)
        if request.is_survey or solver.has_deviance:
            copy(as_floats(solver.best.survey), as_floats(solver.survey), SURVEY_SUMS)
        objective = _objective(solver)
        if not objective < ceiling or solver.best.survey.unclean or solver.best.tallies.fenced:
            return False
        copy(solver.current, solver.start, count)
        gain = propose(solver, solver.current, 0.0, False)
        if not step.inflation < MOST_GROUP_INFLATION:
            return False
        variance = calm_error(solver, objective) / max(rows - count, 1)
        if not _meets_bound(solver):
            is_near = gain <= solver.effort.tolerance * solver.effort.tolerance * variance
            if sharing.multipliers_place and objective - gain > _CANCELLED * objective:
                if _takes_exact_step(solver, sharing):
                    is_near, objective = True, objective - gain
            if is_near:
                solver.progress.status, solver.progress.objective = CONVERGED, objective
                return True
        if not (is_exact or gain < variance):
            return False
        copy(step.trial, solver.current, count)
        ceiling = objective
    return False


@inlined
def _takes_exact_step(solver: Solver, sharing: Sharing) -> bool:
    """Go to the trial, and make the swept matrix what it is there; unless a multiplier is 0."""
    step, count, shared = solver.step, solver.parameters, as_integers(sharing.shared_place)
    matrix, size, ratios = as_floats(step.matrix), count + 1, step.target
    for s in range(sharing.shared_count):
        factors = after(as_floats(sharing.multipliers_place), s * size)
        before = now = factors[count]
        for j in range(count):
            before, now = before + factors[j] * step.base[j], now + factors[j] * step.trial[j]
        ratios[s] = now / before
        if not abs(ratios[s]) < 1.0 / _CANCELLED:
            return False
    for s in range(sharing.shared_count):
        for j in range(size):
            matrix[shared[s] * size + j] *= ratios[s]
            matrix[j * size + shared[s]] *= ratios[s]
    matrix[size * size - 1] = 0.0
    copy(step.trial, solver.current, count)
    return True


@inlined
def _objective(solver: Solver) -> float:
    if solver.request.loss != SQUARES:
        return solver.best.tallies.robust_loss
    if solver.has_deviance:
        return solver.best.tallies.deviance
    return squared_length(solver, solver.best, solver.terms)


@inlined
def _meets_bound(solver: Solver) -> bool:
    """Whether the step ends on a bound that the point is not on: the sweep knows nothing of it."""
    step, is_met = solver.step, False
    for j in range(solver.parameters):
        is_met |= step.pivot[j] != SWEPT and step.trial[j] != step.base[j]
    return is_met


@inlined
def _close_loop(task: Task, worker: Worker, first: int, rows: int) -> None:
    """Leave the group's outcome in the worker's report."""
    solver = worker.solver
    request = solver.request
    if solver.effort.keeps_weights and not solver.is_centred:
        # Robust steps stretch each group's residuals by a factor of its own, so their gradients
        # would not add up.
        copy(solver.current, request.point, solver.parameters)
        copy(solver.step.units, request.units, solver.parameters)
        request.stretch = 1.0
        if solver.step.inflation > MOST_GROUP_INFLATION:
            request.care = IN_PAIRS
        summarise(task.table, first, rows, worker.block, request, solver.best)
        solver.progress.objective = _objective(solver)
    write_outcome(solver, worker.report, as_floats(task.output_place), 0, PART)


@inlined
def _follower(solver: Solver, j: int, held: int) -> float:
    """How far own parameter j moves as a held one rises by 1."""
    step = solver.step
    if step.pivot[j] != SWEPT:
        return 0.0
    place = (2 if solver.request.care == IN_PAIRS else 1) * (held * (solver.parameters + 1) + j)
    slope = -as_floats(step.matrix)[place]
    return slope if step.units[j] == step.units[held] else slope * step.units[j] / step.units[held]


@inlined
def _write_track(solver: Solver, sharing: Sharing, track: Floats) -> None:
    count, step, shared = solver.parameters, solver.step, as_integers(sharing.shared_place)
    is_firm = solver.progress.status == CONVERGED and step.inflation < MOST_GROUP_INFLATION
    is_firm &= not solver.is_centred
    track[count] = solver.progress.objective
    for j in range(count):
        track[j] = solver.current[j]
        track[count + 1 + j] = step.trial[j] - solver.current[j] if is_firm else 0.0
        for s in range(sharing.shared_count):
            track[(2 + s) * count + 1 + j] = _follower(solver, j, shared[s]) if is_firm else 0.0


@inlined
def _add_glance(solver: Solver, sharing: Sharing, rows: int, total: Floats) -> None:
    """Only those figures of an outcome that a summary is made from."""
    figures, size, dof = _figures_at(total), solver.parameters + 1, rows
    for j in range(solver.parameters):
        dof -= 1 if solver.step.pivot[j] == SWEPT else 0
    figures.rows += rows
    figures.dof += dof
    figures.objective += solver.progress.objective
    is_robust = solver.request.loss != SQUARES
    squares = squared_length(solver, solver.best, solver.terms)
    figures.sse += squares if solver.has_deviance and not is_robust else solver.progress.objective
    if solver.survey.weight:
        figures.weight += solver.survey.weight
        figures.sst += surveyed_variation(solver)
    matrix, swept = as_floats(solver.step.matrix), after(total, sharing.swept_at)
    swept[size * size - 1] += matrix[size * size - 1]
    for s in range(sharing.shared_count):
        k = as_integers(sharing.shared_place)[s]
        _add(after(matrix, k * size), after(swept, k * size), size)
        swept[(size - 1) * size + k] += matrix[k * size + size - 1]
    if is_robust or solver.has_deviance:
        _add(as_floats(solver.best.tallies), after(total, sharing.tallies_at), TALLY_SUMS)


@inlined
def _add_report(solver: Solver, report: Report, sharing: Sharing, total: Floats) -> None:
    size, step = solver.parameters + 1, solver.step
    if solver.request.care == IN_PAIRS and not solver.is_centred:
        for s in range(sharing.shared_count):  # if its own can stand in for one, rounding is left
            k = as_integers(sharing.shared_place)[s]
            if step.matrix[k * size + k].high <= PRECISE_DEPENDENCE * step.diagonal[k]:
                for j in range(size):
                    report.swept[k * size + j] = report.swept[j * size + k] = 0.0
    _add(as_floats(report.figures), total, sharing.total_width)


@inlined
def _add(values: Floats, total: Floats, count: int) -> None:
    for i in range(count):
        total[i] += values[i]


@inlined
def _write_joint_outcome(
    solver: Solver, report: Report, sharing: Sharing, output: Floats, width: int
) -> None:
    """A group has its own uncertainty at the joint variance, and inherits that of the shared."""
    if solver.progress.status >= NOT_FINITE:
        write_outcome(solver, report, output, width, ESTIMATE)
        return
    write_outcome(solver, report, output, 0, ESTIMATE)
    figures, joint, step = report.figures, _figures_at(sharing.joint_place), solver.step
    count, shared, is_lost = solver.parameters, as_integers(sharing.shared_place), False
    for k in range(count):
        if step.pivot[k] == SWEPT:
            direction = after(step.directions, k * (count + 1))
            scale = math.sqrt(joint.variance / direction[count].high)
            for j in range(count):
                report.root[k * count + j] = direction[j].high * step.units[j] * scale
    for s in range(sharing.shared_count):
        k = shared[s]
        inherited = after(as_floats(sharing.root_place), k * count)
        for j in range(count):
            entry = inherited[j]
            if report.states[j] == FREE:
                for t in range(sharing.shared_count):
                    entry += inherited[shared[t]] * _follower(solver, j, shared[t])
            report.root[k * count + j] = entry
    for s in range(sharing.shared_count):
        report.states[shared[s]] = state = as_floats(sharing.states_place)[shared[s]]
        is_lost |= state == DEPENDENT  # and then so is whatever follows it
    for j in range(count):
        squares = 0.0
        for k in range(count):
            squares += report.root[k * count + j] * report.root[k * count + j]
        is_defined = report.states[j] == FREE and not is_lost
        report.stderr[j] = math.sqrt(squares) if is_defined else math.nan
    figures.dof, figures.steps, figures.variance = joint.dof, joint.steps, joint.variance
    figures.signs = int(figures.signs) & ~FLAT  # others place the curve for a blank group
    copy_widely(as_floats(figures), output, width)
