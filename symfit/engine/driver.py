"""The engine's entry point: solve curves, or summarise, merge or evaluate chunks of rows."""

import math
from importlib import import_module
from typing import Any

from symfit.engine import layout as at
from symfit.engine.block import copy_line, load_rows, run_kernel, spread_of_curve, term_line
from symfit.engine.fold import response_squares, response_variation, should_stop, summary_length
from symfit.engine.layout import BLOCK, Doubles, Job
from symfit.engine.losses import noise_correction, robust_variance
from symfit.engine.machine import after, as_doubles, compiled, fetch_and_add
from symfit.engine.pairs import pair
from symfit.engine.sweep import SKIPPED, SWEPT, copy


@compiled
def _rescale(job: Job) -> float:
    """Move the robust scale towards what the residuals ask for; return the relative change."""
    dof = job.survey[at.ROWS]
    for j in range(job.parameters):
        dof -= 0.0 if job.fixed[j] else 1.0
    old = job.request[at.NOISE]
    least = max(1e-13 * math.sqrt(response_squares(job) / job.survey[at.ROWS]), 1e-140)
    noise = max(old * noise_correction(job.best, max(dof, 1.0)), least)
    job.request[at.NOISE], job.request[at.SCALE] = noise, job.tuning * noise
    return abs(noise / old - 1.0)


@compiled
def _length(values: Doubles, count: int, stride: int) -> float:
    largest = squares = 0.0
    for i in range(count):
        largest = max(largest, abs(values[i * stride]))
    for i in range(count if largest > 0.0 else 0):
        squares += (values[i * stride] / largest) ** 2
    return largest * math.sqrt(squares)


def make_entry(kind: str) -> Any:
    """Build the engine round the rows and steps of one kind of model: linear or nonlinear."""
    steps, rows = (import_module(f"symfit.engine.{kind}{part}") for part in ("", "_rows"))
    begin, measure, minimise = steps.begin, steps.measure, steps.minimise
    factorise, to_parameters = steps.factorise, steps.to_parameters
    write_details, fold, find_values = steps.write_details, rows.fold, rows.find_values
    needs_start = kind == "nonlinear"

    @compiled
    def solve(job: Job) -> int:
        """Minimise; with a robust loss that has no scale, settle the scale along with the fit."""
        request, tolerance, status = job.request, job.tolerance, at.CONVERGED
        is_plain = job.loss == at.SQUARES or not needs_start  # least squares gives it a start
        change, has_scale = 0.0, False
        for _ in range(200):
            if not is_plain and not has_scale:
                if not measure(job):
                    return at.NOT_FINITE
                has_scale, request[at.LOSS], request[at.REWEIGH] = True, float(job.loss), 1.0
                noise = max(math.sqrt(job.objective / job.survey[at.ROWS]), 1e-140)
                request[at.SCALE] = job.scale if job.scale else job.tuning * noise
                request[at.NOISE], change = (
                    request[at.SCALE] / job.tuning,
                    0.0 if job.scale else 1.0,
                )
                for _ in range(100):
                    if change > 0.1 and measure(job):
                        change = _rescale(job)
            status = minimise(job, max(tolerance, min(change, 0.5)))
            if job.loss == at.SQUARES or status == at.NOT_FINITE or status == at.STEP_LIMIT:
                break
            if has_scale and change <= tolerance:
                break
            if has_scale:
                change = _rescale(job)
            is_plain = False
        return status

    @compiled
    def write_errors(job: Job, outcome: Doubles) -> None:
        count = job.parameters
        errors, states = after(outcome, at.FIGURES + count), after(outcome, at.FIGURES + 2 * count)
        # Without details there is no room for the covariance's root, so it goes to scratch.
        root = after(states, count) if job.detailed else as_doubles(job.scratch)
        dof = job.survey[at.ROWS]
        for j in range(count):
            states[j] = job.state[j]
            dof -= 1.0 if job.dependent[j] == SWEPT else 0.0
        variance = (
            outcome[at.SSE] / dof if job.loss == at.SQUARES else robust_variance(job.best, dof)
        )
        if needs_start:  # no fit in doubles is known better than its rounding
            variance = max(variance, 2.0**-106 * response_squares(job) / job.survey[at.ROWS])
        variance = 1.0 if job.weighting == at.BY_SIGMA else variance if dof > 0.0 else math.nan
        outcome[at.DOF], outcome[at.VARIANCE] = dof, variance
        for k in range(count):
            direction, column = after(job.directions, k * (count + 1)), after(root, k * count)
            scale = 0.0
            if job.dependent[k] == SWEPT:
                scale = math.sqrt(variance / direction[count].high)
            elif job.dependent[k] == SKIPPED:  # this direction changes nothing: name who is in it
                for j in range(count):
                    share = direction[j].high ** 2 * job.diagonal[j]
                    if j != k and not share > 1e-14 * job.diagonal[k]:
                        direction[j] = 0.0
            else:
                for j in range(count):
                    direction[j] = 0.0
            to_parameters(job, direction, column)
            for j in range(count):
                if job.dependent[k] == SKIPPED and column[j] != 0.0:
                    states[j] = at.DEPENDENT
                column[j] *= scale
        for j in range(count):
            errors[j] = _length(after(root, j), count, count) if states[j] == at.FREE else math.nan
            errors[j] = errors[j] if variance == variance else math.nan
        if job.detailed:
            write_details(job, math.sqrt(variance), after(root, count * count))

    @compiled
    def solve_curve(job: Job, start: Doubles, outcome: Doubles) -> None:
        request, count = job.request, job.parameters
        for j in range(count):
            job.current[j] = min(max(start[j], job.lower[j]), job.upper[j])
        request[at.PRECISE], request[at.SURVEY], request[at.LEVEL] = job.precise, 1.0, math.nan
        request[at.LOSS] = request[at.REWEIGH] = request[at.SCALE] = 0.0
        job.steps, job.survey[at.UNCLEAN] = 0, 0.0
        status = at.NOT_FINITE
        if job.rows > 0:
            begin(job)
            status = solve(job)
        if status == at.NOT_FINITE or should_stop(job):
            for i in range(job.output_stride):
                outcome[i] = math.nan
            outcome[at.STATUS] = at.UNCLEAN_DATA if should_stop(job) else status
            return
        outcome[at.STATUS], outcome[at.OBJECTIVE], outcome[at.STEPS] = (
            status,
            job.objective,
            job.steps,
        )
        if (
            job.loss != at.SQUARES and job.detailed != at.PARTIAL
        ):  # errors come from the rows as they are
            request[at.REWEIGH] = 0.0
            measure(job)
            outcome[at.OBJECTIVE] = job.best[at.ROBUST_LOSS].high
        outcome[at.SSE], outcome[at.ROBUST_SCALE] = job.objective, request[at.SCALE]
        for i in range(at.TALLIES):
            outcome[i] = job.survey[i] if i < at.LAGGED else job.best[i].high
        outcome[at.SST] = response_variation(job)
        copy(job.current, after(outcome, at.FIGURES), count)
        if status != at.CONVERGED or job.loss != at.SQUARES:
            factorise(job)  # otherwise the last step's sweep still stands
        outcome[at.INFLATION] = job.inflation
        write_errors(job, outcome)

    @compiled
    def evaluate_chunk(job: Job) -> None:
        """Write the value, and after it the response or the value's standard error."""
        for first in range(0, job.rows, BLOCK):
            count, output = min(BLOCK, job.rows - first), after(job.output, job.origin + first)
            load_rows(job, first, count, 1)
            run_kernel(job, count)
            find_values(job, count)
            copy_line(term_line(job, -1), output, count)
            if job.detailed == at.WITH_RESPONSE:
                copy_line(term_line(job, -2), after(output, job.output_stride), count)
            elif job.detailed == at.WITH_ERROR:
                spread_of_curve(job, count, job.starts, after(output, job.output_stride))

    @compiled
    def entry(job: Job) -> None:
        """Claim items until none is left. Each has its own output, so threads need no order."""
        while job.control[1] == 0:
            first = fetch_and_add(job.control, job.claim)
            if first >= job.items:
                break
            for item in range(first, min(first + job.claim, job.items)):
                job.origin = job.spans[item * job.span_stride]
                job.rows = job.spans[item * job.span_stride + 1] - job.origin
                output = after(job.output, item * job.output_stride)
                if job.operation == at.SOLVE:
                    solve_curve(job, after(job.starts, item * job.start_stride), output)
                elif job.operation == at.SUMMARISE:
                    fold(job, job.summary)
                    copy(as_doubles(job.summary), output, 2 * summary_length(job))
                elif job.operation == at.MERGE:
                    for i in range(summary_length(job)):
                        job.summary[i] += pair(output[2 * i], output[2 * i + 1])
                else:
                    evaluate_chunk(job)

    return entry
