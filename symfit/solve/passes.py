"""What the engine does for a problem, wherever its rows are: solve, summarise and draw."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import compress
from typing import Any

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.rows.stores import Rows
from symfit.data.table import Floats
from symfit.engine import tasks
from symfit.engine.calls import Effort, Watcher
from symfit.engine.core import state
from symfit.engine.outcome import Outcome
from symfit.solve.problem import Problem

# One undamped step, unchecked: exact where only linear parameters are free.
ONE_STEP = Effort(math.inf, 0, 0.0)
# Each pass over a file or a cluster is dear, so the sample that leads in to them is large.
_LEAD_IN_ROWS = 20_000

Trace = Callable[[int, dict[str, float], float], None]  # the step, the parameters, and the loss


class UncleanData(Exception):
    """Rows that were taken on trust hold a gap, an infinity or a bad weight."""


def _signs_to_try(problem: Problem, starts: Floats) -> tuple[Any, Any]:
    """Whether to solve for peaks, and for dips. A start with no one sign is tried as both."""
    areas = starts[..., list(problem.areas)]
    rises, falls = (areas > 0).any(axis=-1), (areas < 0).any(axis=-1)
    return rises | ~falls, falls | ~rises


def _with_one_sign(problem: Problem, start: Floats, run: Callable[[Problem], Outcome]) -> Outcome:
    fits = map(run, compress(problem.peaks_and_dips, _signs_to_try(problem, start)))
    return min(fits, key=lambda fit: np.nan_to_num(problem.merit(fit), nan=np.inf))


def solve(problem: Problem, chunk: Chunk, start: Floats, effort: Effort) -> Outcome:
    if problem.areas:
        return _with_one_sign(problem, start, lambda signed: solve(signed, chunk, start, effort))
    return problem.engine.solve(problem.posed, chunk, start, effort)


def solve_each(
    problem: Problem,
    chunk: Chunk,
    starts: Floats,
    effort: Effort,
    detail: int = tasks.BRIEF,
    spans: Any = None,
) -> Outcome:
    """Solve from each row of `starts`; with `spans`, one curve for each."""
    if not problem.areas:
        return problem.engine.solve_each(problem.posed, chunk, starts, effort, detail, spans)
    count = len(starts if spans is None else spans)
    starts = np.broadcast_to(starts, (count, starts.shape[-1]))
    best = Outcome.failed((count,), problem.engine.columns, detail)
    for signed, is_tried in zip(problem.peaks_and_dips, _signs_to_try(problem, starts)):
        which = np.flatnonzero(is_tried)
        own = None if spans is None else spans[which]
        fits = solve_each(signed, chunk, starts[which], effort, detail, own)
        is_better = best.has_failed[which] | (problem.merit(fits) < problem.merit(best[which]))
        best[which[is_better]] = fits[is_better]
    return best


def _summarise_chunk(problem: Problem, request: Floats, chunk: Chunk) -> Floats:
    return problem.engine.summarise(problem.noise.weighting, problem.threads, request, chunk)


def summarise(problem: Problem, rows: Rows, request: Floats) -> Floats:
    """The memory of a summary of all the rows."""
    return reduce(problem.engine.merge, rows.map(partial(_summarise_chunk, problem, request)))


def _watcher(problem: Problem, trace: Trace) -> Watcher:
    names = problem.equation.parameters
    return lambda step, values, loss: trace(step, dict(zip(names, values.tolist())), loss)


def solve_rows(
    problem: Problem, rows: Rows | Chunk, start: Floats, effort: Effort, trace: Trace | None = None
) -> Outcome:
    """One solve over all the rows, wherever they are."""
    if problem.areas:
        return _with_one_sign(
            problem, start, lambda one: solve_rows(one, rows, start, effort, trace)
        )
    engine, watch = problem.engine, _watcher(problem, trace) if trace else None
    if (chunk := rows if isinstance(rows, Chunk) else rows.chunk) is not None:
        outcome = engine.solve(problem.posed, chunk, start, effort, watch)
    else:
        assert isinstance(rows, Rows)
        if problem.is_centred:  # which needs one pass in all, and drawing a sample is one more
            effort = effort._replace(unled_steps=None)
        sample = rows.head() if effort.unled_steps is None else rows.sample(_LEAD_IN_ROWS)
        summary_for = partial(summarise, problem, rows)
        outcome = engine.solve_from(problem.posed, sample, start, effort, summary_for, watch)
    if outcome.status == state.UNCLEAN_DATA:
        raise UncleanData
    return outcome


def point_of(problem: Problem, outcome: Outcome) -> Floats:
    """The fitted curve, as the pass over the rows takes it."""
    return outcome.centred if problem.is_centred else outcome.params


def residuals(problem: Problem, outcome: Outcome, chunk: Chunk) -> Floats:
    """Scaled by the weights and by the responses' noise levels, as they enter the loss."""
    point, factors = point_of(problem, outcome), outcome.factors
    return problem.engine.draw(problem.posed, chunk, point, tasks.RESIDUALS, None, factors)[0]


def _draw(
    problem: Problem, outcome: Outcome, columns: Sequence[Floats], size: int, what: int
) -> Floats:
    problem, point = problem.plain, point_of(problem, outcome)
    chunk = Chunk(tuple(columns), columns[0] if columns else np.ones(size))  # any response
    if what == tasks.VALUES:
        return problem.engine.draw(problem.posed, chunk, point, what)
    root = outcome.centred_root if problem.is_centred else outcome.root
    return problem.engine.draw(problem.posed, chunk, point, what, root)


def curve_at(
    problem: Problem, outcome: Outcome, variables: Sequence[Floats], size: int, with_errors: bool
) -> Floats:
    """The fitted values, and if asked their standard errors."""
    what = tasks.VALUES_AND_ERRORS if with_errors else tasks.VALUES
    return _draw(problem, outcome, variables, size, what)


def curves_at(problem: Problem, points: Floats, columns: Sequence[Floats], size: int) -> Floats:
    """`size` values for each of the points. A column has a line for each, or one for all."""
    problem, unread = problem.plain, np.broadcast_to(0.0, len(points) * size)
    chunk = Chunk(tuple(map(np.ravel, columns)), unread)
    return problem.engine.draw(problem.posed, chunk, points, tasks.VALUES).reshape(-1, size)


def moves_at(problem: Problem, outcome: Outcome, variables: Sequence[Floats], size: int) -> Floats:
    """The fitted values, and then their change along each row of the covariance's root.

    Several outcomes share the rows out between them.
    """
    return _draw(problem, outcome, variables, size, tasks.VALUES_AND_MOVES)
