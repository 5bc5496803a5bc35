"""Refit a joint fit while one group is under other limits than the rest, as a profile needs."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from symfit.data.rows.chunk import Chunk, Curves
from symfit.data.rows.groups import Groups, GroupsInHand
from symfit.data.table import Floats
from symfit.engine.calls import Effort
from symfit.engine.core.state import Request
from symfit.engine.outcome import Outcome
from symfit.solve.problem import Problem
from symfit.solve.shared.joint import Division, held_at
from symfit.solve.shared.members import Answer, Members
from symfit.solve.shared.nonlinear import fit_apart
from symfit.solve.shared.outer import solve_outer

# Within this share of the noise's variance, which is a third of a standard error of the shared
# values, the other groups' error is a bowl. Many groups hold them there against any one.
_WITHIN_BOWL = 0.1


class Others:
    """All groups but one. `own` holds their parameters at the best fit, by part."""

    def __init__(self, problem: Problem, groups: Groups, is_shared: Any, own: list[Floats]) -> None:
        self.division, self.groups = Division(problem, is_shared), groups
        self.is_shared, self.own = is_shared, own

    def searched(self, values: Floats) -> list[Floats]:
        """Their parameters at these shared values, found with no start."""
        held = held_at(self.division.problem, self.is_shared, values)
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

    def __len__(self) -> int:
        return 0

    def keep(self, answer: Answer) -> None:
        pass

    def answer(self, request: Request, tolerance: float) -> Answer:
        total, move = self._total.copy(), self._move(request.point)
        gram = total.swept
        pull = gram[:-1, :-1] @ move
        rise = move @ pull - 2 * move @ gram[:-1, -1]
        gram[:-1, -1] = gram[-1, :-1] = gram[:-1, -1] - pull
        total.sse, total.objective = total.sse + rise, total.objective + rise
        return Answer([], total)


def alone(division: Division, chunk: Chunk, start: Floats) -> Members:
    curves = Curves.of_one(chunk)
    return Members(division, GroupsInHand(curves), [start[None]])


def solve_pinned(
    problem: Problem,
    chunk: Chunk,
    start: Floats,
    others: Others | Bowl,
    starts: list[Floats],
    effort: Effort,
    factors: Floats,
) -> tuple[Outcome, list[Floats]]:
    """The joint error with the one group's parameters, and the tracks of the others.

    `problem`, `chunk` and `start` are that group's. Its limits on shared parameters hold for all.
    """
    problem = replace(problem, start=np.where(problem.fixed, start, problem.start))
    division = Division(problem, others.is_shared)
    outer = (
        replace(division.outer, factors=factors.copy()) if problem.levels > 1 else division.outer
    )
    one = alone(division, chunk, start)
    rest = others if isinstance(others, Bowl) else Members(others.division, others.groups, starts)
    fit = solve_outer(outer, chunk, start, effort, [one, rest])
    fit.params[:] = np.where(others.is_shared, fit.params, one.params[0][0])
    return fit, rest.tracks if isinstance(rest, Members) else starts
