"""The groups' side of a joint fit: each solves its own parameters at the shared values."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from symfit.data.rows.chunk import Curves
from symfit.data.rows.groups import Groups, Part
from symfit.data.table import Floats
from symfit.engine import tasks
from symfit.engine.calls import Effort
from symfit.engine.core import state
from symfit.engine.core.state import COARSE, Request
from symfit.engine.groups import Order, finish_groups, reduce_groups
from symfit.engine.outcome import Outcome, stacked
from symfit.solve.passes import solve_each
from symfit.solve.problem import Problem
from symfit.solve.shared.joint import Division

# Each group starts from its last fit, so it needs less damping than a start that is unknown.
INNER = Effort(COARSE, 200, 1e-4)
# The loosest tolerance at which the loop still takes its last step, which gains digits of its own.
_FINISHING = 0.9e-6


class Answer(NamedTuple):
    tracks: list[Floats]  # by part
    total: Outcome  # the sum of the groups' outcomes


def _by_sign(
    problem: Problem, curves: Curves, tracks: Floats, order: Order
) -> Iterator[tuple[Any, Problem, Floats]]:
    """The groups that have peaks and those that have dips, with their problems and their tracks."""
    starts = tracks[:, : len(order.held)]
    starts = np.where(np.isnan(order.held) | np.isnan(starts), starts, order.held)
    found = solve_each(problem, curves.chunk, starts, order.effort, spans=curves.spans).params
    found = np.where(np.isnan(found), starts, found)
    has_dips = found[:, list(problem.areas)].sum(axis=1) < 0
    for which, signed in zip((~has_dips, has_dips), problem.peaks_and_dips):
        yield which, signed, found[which]


def _reduce(problem: Problem, order: Order, part: Part, tracks: Floats) -> tuple[Floats, Floats]:
    """What a worker returns."""
    (chunk, spans), engine = part.curves, problem.engine
    if not problem.areas:
        return reduce_groups(engine, problem.posed, chunk, spans, tracks, order)
    found, sums = np.empty((len(spans), len(order.held))), 0.0
    for which, signed, starts in _by_sign(problem, part.curves, tracks, order):
        own, more = reduce_groups(engine, signed.posed, chunk, spans[which], starts, order)
        found[which], sums = own[:, : len(order.held)], sums + more
    return found, np.asarray(sums)


def _finish(problem: Problem, order: Order, joint: Outcome, part: Part, tracks: Floats) -> Outcome:
    (chunk, spans), engine = part.curves, problem.engine
    if not problem.areas:
        return finish_groups(engine, problem.posed, chunk, spans, tracks, order, joint)
    fits = Outcome.failed((len(spans),), engine.columns, tasks.ESTIMATE)
    for which, signed, starts in _by_sign(problem, part.curves, tracks, order):
        fits[which] = finish_groups(engine, signed.posed, chunk, spans[which], starts, order, joint)
    return fits


class Members:
    """Groups, and by part the track of each (see `engine.groups`); at first, its parameters."""

    def __init__(
        self, division: Division, groups: Groups, tracks: list[Floats], is_precise: bool = False
    ) -> None:
        self.division, self.groups, self.tracks = division, groups, tracks
        self.is_precise = is_precise
        self.drops_failures = False  # until a pass has found which groups can be fitted at all
        shape = division.problem.engine.shape
        # Parts and states leave more in an outcome than a glance knows of.
        self._may_glance = not (is_precise or shape.recipes or shape.level_of or shape.flow)

    def __len__(self) -> int:
        return sum(map(len, self.tracks))

    @property
    def params(self) -> list[Floats]:
        return [tracks[:, : len(self.division.is_shared)] for tracks in self.tracks]

    def answer(self, request: Request, tolerance: float) -> Answer:
        """Bring each group within so many of its standard errors of its minimum, or nearer."""
        division = self.division
        give = (request.give or state.FIRM) if division.problem.noise.likelihood else 0.0
        is_plain = request.care == state.FOLDED and not request.drops_far_rows
        may_glance = self._may_glance and is_plain
        effort = INNER._replace(
            tolerance=tolerance if may_glance else COARSE,
            is_precise=self.is_precise or request.care == state.IN_PAIRS,
            keeps_weights=bool(request.stretch),
        )
        order = self._order(request.point, effort, request.memory if may_glance else None)
        return self._reduced(division.inner(request.bend, request.factors, give), order)

    def answer_at(self, fit: Outcome) -> Answer:
        """At the shared values and the scales of a joint fit."""
        give = state.FIRM if self.division.problem.noise.likelihood else 0.0
        inner = self.division.inner(fit.robust_scale, fit.factors, give)
        return self._reduced(inner, self._order(fit.params, INNER, None))

    def keep(self, answer: Answer) -> None:
        self.tracks, self.drops_failures = answer.tracks, False

    def finish(self, fit: Outcome, scales: Outcome | None = None) -> Outcome:
        """Each group's estimate as a part of this joint fit; perhaps at the scales of another."""
        scales = scales or fit
        inner = self.division.inner(scales.robust_scale, scales.factors)
        effort = INNER._replace(tolerance=_FINISHING, is_precise=self.is_precise)
        finish = partial(_finish, inner, self._order(fit.params, effort, None), fit)
        return stacked(self.groups.map(finish, self.tracks))

    def _order(self, values: Floats, effort: Effort, request: Floats | None) -> Order:
        division = self.division
        held = np.where(division.is_shared, values, division.fixed_values)
        exactly = (False, None) if request is None else (division.is_exact, division.multipliers)
        return Order(held, division.places, effort, request, *exactly, self.drops_failures)

    def _reduced(self, inner: Problem, order: Order) -> Answer:
        found = self.groups.map(partial(_reduce, inner, order), self.tracks)
        columns = inner.engine.columns
        total = sum((sums for _, sums in found), np.zeros(columns.widths[tasks.PART]))
        return Answer([tracks for tracks, _ in found], Outcome(total, columns))
