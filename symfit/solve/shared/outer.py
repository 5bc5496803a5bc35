"""The shared parameters' side of a joint fit: the one loop, on the sums that the groups leave.

Far from the minimum the groups need not be exact, as in an inexact Newton method (Dembo, Eisenstat
and Steihaug, 1982). Each pass lets them leave a small share of what the last move was worth.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.table import Floats
from symfit.engine.calls import Effort
from symfit.engine.core import state
from symfit.engine.core.state import COARSE, Request
from symfit.engine.outcome import Outcome
from symfit.solve.problem import Problem
from symfit.solve.shared.members import Answer

# The most steps of the shared parameters, each of which fits every group.
OUTER_STEPS = 500
# That share; small enough that the loop can still tell a good step from a poor one. No group is
# left further from its minimum than the second figure, in standard errors.
_LEFT_SHARE, _LOOSEST = 0.05, 0.5
# A robust scale is far off if it has just changed by this share.
_FAR_SCALE = 0.5
# A fit is over only if the groups have left less than this share of its error.
_MOST_LEFT = 1e-10


class Side(Protocol):
    """Some of the groups, or what stands in for them."""

    def __len__(self) -> int: ...
    def answer(self, request: Request, tolerance: float) -> Answer: ...
    def keep(self, answer: Answer) -> None: ...


class _Passes:
    """Answers the loop's requests, and has the groups keep their fits at the best point so far."""

    def __init__(self, outer: Problem, sides: Sequence[Side]) -> None:
        self.outer, self.sides, self.count = outer, sides, max(sum(map(len, sides)), 1)
        engine = outer.engine
        self.request, self.summary = engine.request(), engine.summary()
        self.is_used = np.append(~outer.fixed, True)
        self.is_strict = False
        self.best: Outcome | None = None  # the sum at the best point
        self.point, self.scales, self.least = np.empty(0), [0.0], math.inf
        self.rescaled = 0.0  # by which share the robust scale last changed
        self.spare_rows, self.left = 0.0, 0.0

    def only_measures(self, request: Request) -> bool:
        """A robust scale that is still far off must not draw the groups from their starts."""
        if not request.bend or self.outer.noise.bend or request.bend == self.scales[0]:
            return False
        self.rescaled = abs(request.bend / self.scales[0] - 1) if self.scales[0] else math.inf
        return self.rescaled > _FAR_SCALE

    def tolerance(self, request: Request) -> float:
        if self.is_strict or self.best is None:
            return COARSE if self.is_strict else _LOOSEST
        move, best = request.point - self.point, self.best
        moved = move @ best.swept[:-1, :-1] @ move * best.dof / best.objective / self.count
        tolerance = math.sqrt(_LEFT_SHARE * (abs(moved) + min(self.rescaled, 1.0) ** 2))
        return min(tolerance, _LOOSEST) if tolerance > COARSE else COARSE

    def summary_for(self, memory: Floats) -> Floats:
        request = self.request
        request.memory[:] = memory
        # Only unstretched gradients add up, and the groups show their patterns when they finish.
        stretch, request.wants_lagged = request.stretch, False
        request.stretch, only_measures = min(stretch, 1.0), self.only_measures(request)
        tolerance = math.inf if only_measures else self.tolerance(request)
        answers = [side.answer(request, tolerance) for side in self.sides]
        total = Outcome(sum(each.total.values for each in answers), answers[0].total.columns)
        scales = [request.bend, request.give, *request.factors.tolist()]
        is_lower = scales != self.scales or total.objective <= self.least
        if is_lower and math.isfinite(total.swept.sum()):
            self.best, self.least = total, total.objective
            self.point, self.scales = request.point.copy(), scales
            for side, answer in () if only_measures else zip(self.sides, answers):
                side.keep(answer)
        self.spare_rows, self.left = total.dof, -total.swept[-1, -1]
        return self.summary_of(total, stretch)

    def summary_of(self, total: Outcome, stretch: float) -> Floats:
        summary, units = self.summary, np.append(self.request.units, stretch or 1.0)
        is_used = self.is_used[:, None] & self.is_used
        summary.gram[..., 0] = np.where(is_used, total.swept * units * units[:, None], 0.0)
        summary.gram[-1, -1, 0] = total.sse
        summary.tallies.memory[:], summary.parts[:] = total.tallies, total.parts
        if self.outer.noise.likelihood:
            summary.tallies.deviance = total.objective
        # The groups' own parameters have used up some rows.
        summary.tallies.influence_slope *= total.dof / total.rows
        survey = summary.survey
        survey.rows, survey.weight, survey.response_squared = total.dof, total.weight, total.sst
        return summary.memory


def solve_outer(
    outer: Problem, sample: Chunk, start: Floats, effort: Effort, sides: Sequence[Side]
) -> Outcome:
    """Iterate on the shared parameters. The sides are left with their groups' fits."""
    passes, engine = _Passes(outer, sides), outer.engine
    fit = engine.solve_from(outer.posed, sample, start, effort, passes.summary_for)
    is_rough = passes.left > _MOST_LEFT * fit.objective
    # Only the first pass counts rows, and since then a bound may have caught or freed a parameter.
    if fit.status == state.CONVERGED and (is_rough or passes.spare_rows != fit.rows):
        passes.is_strict, passes.least = True, math.inf
        again = engine.solve_from(outer.posed, sample, fit.params, effort, passes.summary_for)
        again.steps += fit.steps
        return again if again.status == state.CONVERGED else fit
    return fit
