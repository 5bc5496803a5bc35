"""What the engine can do for Python: solve curves, summarise rows, and draw the curve."""

from __future__ import annotations

import ctypes
import queue
import threading
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.rows.stores import Rows
from symfit.data.table import Floats
from symfit.engine import layout as at
from symfit.solve.outcome import Outcome, outcome_width
from symfit.solve.problem import Effort, Problem
from symfit.solve.workspace import Workspace, address, borrow, run, summary_length

# Rows are cut at places that depend only on their number, and the pieces' summaries are merged
# in order. So a result has the same bits however many threads work on it.
PIECE = 64 * at.BLOCK
_MOST_PIECES = 128
_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_int64)
_ONE = np.ones(1)

Trace = Callable[[int, dict[str, float], float], None]  # the step, the parameters, and the loss


class UncleanData(Exception):
    """Rows that were taken on trust hold a gap, an infinity or a bad weight."""


def _prepare_solve(
    workspace: Workspace, starts: Floats, effort: Effort, detail: int, output: Floats
) -> None:
    job = workspace.job
    job.operation, job.detailed = at.SOLVE, detail
    job.starts, job.start_stride = address(starts), starts.shape[1] if starts.ndim == 2 else 0
    job.output, job.output_stride = address(output), output.shape[-1]
    job.tolerance, job.max_steps, job.damping = effort


def solve(
    problem: Problem,
    chunk: Chunk,
    starts: Floats,
    effort: Effort,
    detail: int = at.BRIEF,
    spans: Any = None,
    precise: bool = False,
) -> Outcome:
    """Solve from one start, or from each row of `starts`; with `spans`, one curve for each."""
    shape = starts.shape[:-1] if spans is None else (len(spans),)
    output = np.empty((*shape, outcome_width(problem.kernel, detail)))
    starts = np.ascontiguousarray(starts)

    def prepare(workspace: Workspace) -> None:
        workspace.point_at(chunk, spans)
        _prepare_solve(workspace, starts, effort, detail, output)
        workspace.job.precise = precise

    items = shape[0] if shape else 1
    rows = items * chunk.size if spans is None else int((spans[:, 1] - spans[:, 0]).sum())
    run(problem, items, rows * (4 if shape and effort.max_steps else 1), prepare)
    return Outcome(output, problem.kernel.parameters)


def _pieces(rows: int) -> Any:
    length = PIECE * -(-rows // (PIECE * _MOST_PIECES))
    firsts = np.arange(0, rows, length)
    return np.column_stack([firsts, np.minimum(firsts + length, rows)])


def merge(problem: Problem, summaries: Floats) -> Floats:
    workspace = borrow(problem)
    job, total = workspace.job, workspace.arrays["summary"]
    job.operation = at.MERGE
    # A solve may have left these two swapped.
    job.summary, job.best = address(total), address(workspace.arrays["best"])
    job.output, job.output_stride = address(summaries), summaries.shape[1]
    job.spans, job.span_stride, total[:] = ctypes.addressof(workspace.span), 0, 0.0
    workspace.call(len(summaries))
    merged = total.copy()
    problem.kernel.idle.append(workspace)
    return merged


def summarise(problem: Problem, request: Floats, chunk: Chunk) -> Floats:
    spans = _pieces(chunk.size)
    summaries = np.empty((len(spans), summary_length(problem.kernel)))

    def prepare(workspace: Workspace) -> None:
        workspace.point_at(chunk, spans)
        workspace.arrays["request"][:] = request
        job = workspace.job
        job.operation = at.SUMMARISE
        job.output, job.output_stride = address(summaries), summaries.shape[1]

    run(problem, len(spans), chunk.size, prepare)
    return merge(problem, summaries)


def merge_all(problem: Problem, summaries: Iterable[Floats]) -> Floats:
    total = None
    for summary in summaries:
        total = summary if total is None else merge(problem, np.array([total, summary]))
    assert total is not None
    return total


def steer(
    problem: Problem,
    sample: Chunk,
    start: Floats,
    effort: Effort,
    summary_for: Callable[[Floats], Floats] | None,
    trace: Trace | None = None,
) -> Outcome:
    """Solve with summaries that Python provides, or with none and only a trace.

    The engine runs on a thread of its own and hands each need over to this one. So files, Dask,
    exceptions and Ctrl-C all stay in ordinary Python.
    """
    workspace, output = borrow(problem), np.empty(outcome_width(problem.kernel, at.DETAILED))
    needs: queue.SimpleQueue[int | None] = queue.SimpleQueue()
    answers: queue.SimpleQueue[int] = queue.SimpleQueue()
    job, control, arrays = workspace.job, (ctypes.c_int64 * 2)(), workspace.arrays

    @_CALLBACK
    def callback(event: int) -> int:
        needs.put(event)
        return 0 if control[1] else answers.get()

    def iterate(*keep_alive: object) -> None:
        workspace.call(1, control)
        needs.put(None)

    workspace.point_at(sample)
    _prepare_solve(workspace, start, effort, at.DETAILED, output)
    job.callback = ctypes.cast(callback, ctypes.c_void_p).value
    job.remote, job.tracing = summary_for is not None, trace is not None
    try:
        threading.Thread(
            target=iterate, args=(callback, sample, start, output), daemon=True
        ).start()
        while (event := needs.get()) is not None:
            if event == at.NEED_SUMMARY and summary_for:
                summary = summary_for(arrays["request"].copy())
                ctypes.memmove(job.summary, address(summary), summary.nbytes)
            elif trace:
                values = dict(zip(problem.equation.parameters, arrays["current"].tolist()))
                trace(job.steps, values, job.objective)
            answers.put(0)
    finally:
        control[1] = 1
        answers.put(0)
    problem.kernel.idle.append(workspace)
    return Outcome(output, problem.kernel.parameters)


def solve_rows(
    problem: Problem, rows: Rows | Chunk, start: Floats, effort: Effort, trace: Trace | None = None
) -> Outcome:
    """One detailed solve over all the rows, wherever they are."""
    chunk = rows if isinstance(rows, Chunk) else rows.chunk
    if chunk is not None and len(chunk.response) <= 3 * PIECE:
        if trace:
            outcome = steer(problem, chunk, start, effort, None, trace)
        else:
            outcome = solve(problem, chunk, start, effort, at.DETAILED)
    else:

        def summary_for(request: Floats) -> Floats:
            of_chunk = partial(summarise, problem, request)
            return (
                of_chunk(rows)
                if isinstance(rows, Chunk)
                else merge_all(problem, rows.map(of_chunk))
            )

        sample = rows if isinstance(rows, Chunk) else rows.head()
        outcome = steer(problem, sample.spread(at.BLOCK), start, effort, summary_for, trace)
    if outcome.values[at.STATUS] == at.UNCLEAN_DATA:
        raise UncleanData
    return outcome


def _draw(problem: Problem, outcome: Outcome, chunk: Chunk, detail: int, root: Floats) -> Floats:
    kernel, output = problem.kernel, np.empty((2 if detail else 1, chunk.size))
    if kernel.basis:
        curve = outcome.details[: 2 * len(kernel.basis.features) + 2 * kernel.terms]
    else:
        curve = outcome.params
    spans = _pieces(chunk.size) if chunk.size > PIECE else None

    def prepare(workspace: Workspace) -> None:
        workspace.point_at(chunk, spans)
        workspace.arrays["request"][at.SETTINGS : at.SETTINGS + len(curve)] = curve
        job = workspace.job
        job.operation, job.detailed, job.starts = at.EVALUATE, detail, address(root)
        job.output, job.output_stride = address(output), chunk.size

    run(problem, 1 if spans is None else len(spans), chunk.size, prepare)
    return output


def values_and_response(problem: Problem, outcome: Outcome, chunk: Chunk) -> Floats:
    """The fitted values, and the response on the scale on which it is fitted."""
    return _draw(problem, outcome, chunk, at.WITH_RESPONSE, _ONE)


def residuals(problem: Problem, outcome: Outcome, chunk: Chunk) -> Floats:
    """Scaled by the weights, as they enter the loss."""
    values, response = values_and_response(problem, outcome, chunk)
    with np.errstate(all="ignore"):
        response -= values
        if chunk.weights is None:
            return response
        is_sigma = problem.weighting == at.BY_SIGMA
        return response / chunk.weights if is_sigma else response * np.sqrt(chunk.weights)


def curve_at(
    problem: Problem, outcome: Outcome, variables: Sequence[Floats], size: int, with_errors: bool
) -> Floats:
    """The fitted values, and if asked their standard errors."""
    chunk = Chunk(tuple(variables), variables[0] if variables else np.ones(size))  # any response
    if not with_errors:
        return _draw(problem, outcome, chunk, at.ONLY_VALUE, _ONE)
    kernel = problem.kernel
    root = outcome.details[-kernel.terms * kernel.parameters :] if kernel.basis else outcome.root
    return _draw(problem, outcome, chunk, at.WITH_ERROR, root)
