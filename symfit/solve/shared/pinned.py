"""Refit a joint fit while one group is under other limits than the rest, as a profile needs."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from symfit.data.rows.chunk import Chunk, Curves
from symfit.data.rows.groups import Groups, Part, spans_of
from symfit.data.table import Floats
from symfit.engine.calls import Effort
from symfit.engine.core import state
from symfit.engine.core.state import Request
from symfit.engine.outcome import Outcome
from symfit.solve.problem import Problem
from symfit.solve.shared import joint
from symfit.solve.shared.nonlinear import fit_apart, reduced

# Within this share of the noise's variance, which is a third of a standard error of the shared
# values, the other groups' error is a bowl. Many groups hold them there against any one.
_WITHIN_BOWL = 0.1


class Others:
    """All groups but one. `own` holds their parameters at the best fit, by part."""

    def __init__(self, problem: Problem, groups: Groups, is_shared: Any, own: list[Floats]) -> None:
        self.problem, self.groups, self.is_shared, self.own = problem, groups, is_shared, own

    def total(self, request: Request, starts: list[Floats]) -> tuple[list[Floats], Floats]:
        """Their parameters at the requested shared values, and the sum of their outcomes."""
        found = self.groups.map(_reducer(self.problem, self.is_shared, request), starts)
        return [params for params, _ in found], np.sum([sums for _, sums in found], axis=0)

    def searched(self, values: Floats) -> list[Floats]:
        """Their parameters at these shared values, found with no start."""
        held = joint.held_at(self.problem, self.is_shared, values)
        blanks = [np.broadcast_to(held.start, own.shape) for own in self.own]
        return [params for params, *_ in self.groups.map(partial(fit_apart, held), blanks)]


class Bowl:
    """The other groups' summed outcomes near the best fit, with no pass over their rows."""

    def __init__(self, total: Outcome, best: Outcome, is_shared: Any) -> None:
        self._total, self._best, self.is_shared = total, best, is_shared

    def _move(self, point: Floats) -> Floats:
        return np.where(self.is_shared, point - self._best.params, 0.0)

    def holds(self, point: Floats) -> bool:
        move = self._move(point)
        return bool(move @ self._total.swept[:-1, :-1] @ move < _WITHIN_BOWL * self._best.variance)

    def at(self, point: Floats) -> Floats:
        total, move = self._total.copy(), self._move(point)
        gram = total.swept
        pull = gram[:-1, :-1] @ move
        rise = move @ pull - 2 * move @ gram[:-1, -1]
        gram[:-1, -1] = gram[-1, :-1] = gram[:-1, -1] - pull
        total.sse, total.objective = total.sse + rise, total.objective + rise
        return total.values


def _reducer(problem: Problem, is_shared: Any, request: Request) -> Any:
    if problem.noise.likelihood:
        problem = replace(problem, give=request.give or state.FIRM)
    inner = joint.inner(problem.at_factors(request.factors), is_shared, request.point, request.bend)
    return partial(reduced, inner, bool(request.stretch), request.care == state.IN_PAIRS)


def alone(chunk: Chunk) -> Part:
    return Part(Curves(chunk, spans_of(np.array([chunk.size]))), [None], np.zeros(1, np.int64))


def solve_pinned(
    problem: Problem,
    chunk: Chunk,
    start: Floats,
    others: Others | Bowl,
    starts: list[Floats],
    effort: Effort,
    factors: Floats,
) -> tuple[Outcome, list[Floats]]:
    """The joint error with the one group's parameters, and the parameters of the others.

    `problem`, `chunk` and `start` are that group's. Its limits on shared parameters hold for all.
    """
    is_shared, part = others.is_shared, alone(chunk)
    problem = replace(problem, start=np.where(problem.fixed, start, problem.start))
    outer = replace(problem, fixed=problem.fixed | ~is_shared, is_reduced=True)
    if problem.levels > 1:
        outer = replace(outer, factors=factors.copy())
    own, least = start[None], (np.inf, list[float]())

    def total_for(request: Request) -> Outcome:
        nonlocal own, starts, least
        params, sums = _reducer(problem, is_shared, request)(part, own)
        if isinstance(others, Bowl):
            theirs, rest = starts, others.at(request.point)
        else:
            theirs, rest = others.total(request, starts)
        total = Outcome(sums + rest, problem.engine.columns)
        scales = [request.give, *request.factors.tolist()]
        if np.isfinite(total.swept).all() and (scales != least[1] or total.objective <= least[0]):
            own, starts, least = params, theirs, (total.objective, scales)
        return total

    fit = joint.solve_outer(outer, chunk, start, effort, total_for)
    fit.params[:] = np.where(is_shared, fit.params, own[0])
    return fit, starts
