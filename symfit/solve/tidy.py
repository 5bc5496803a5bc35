"""Among fits that draw the same curve, choose the one that a person would write.

That has positive widths and frequencies, phases within ±π, and like terms in rising order; or,
where start values were given, their signs and their order. Each move is only proposed: it is
kept if, with the linear parameters solved again, the error is unchanged.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from symfit.data.rows.chunk import Curves
from symfit.data.table import Floats
from symfit.engine.outcome import is_same
from symfit.formula.tree import evaluate
from symfit.solve.passes import ONE_STEP, solve_each
from symfit.solve.problem import Problem

# A move is tried on so many curves first. If it suits none, the formula is taken to forbid it.
_TRIAL_CURVES = 16
# Pairs grow as the square and each costs three passes. So a sign flips along with one of only so
# many of its component's parameters, and rates trade places only among so few.
_MOST_PARTNERS, _MOST_RATES = 8, 3


class _Tidier:
    def __init__(self, problem: Problem, curves: Curves, params: Floats, given: Floats) -> None:
        self.problem, self.curves, self.roles = problem, curves, problem.roles
        self.params, self.given = params.copy(), np.broadcast_to(given, params.shape)
        self.signs = np.where(self.given < 0, -1.0, 1.0)
        self.is_signed = problem.is_shape.copy()
        self.is_signed[list(self.roles.phases)] = False
        self.is_signed[list(self.roles.locations)] = False

    def wrong_signs(self, params: Floats, which: Any) -> Any:
        return ((params * self.signs < 0) & which).sum(axis=1)

    def redrawn(self, moved: Floats, which: Any) -> tuple[Floats, Any]:
        """The moved parameters with the linear ones solved again, and whether they fit as well."""
        chunk, spans = self.curves.chunk, self.curves.spans[which]
        problem = self.problem.only_linear
        old = solve_each(problem, chunk, self.params[which], ONE_STEP, spans=spans)
        new = solve_each(problem, chunk, moved[which], ONE_STEP, spans=spans)
        # Where the amplitudes had to change, the error just predicted has cancelled: measure it.
        new = solve_each(problem, chunk, new.params, ONE_STEP, spans=spans)
        return new.params, is_same(old.sse, new.sse, old.sst)

    def attempt(self, moved: Floats, is_wanted: Any, signed: Any = None) -> None:
        """Keep the move for the curves that want it, if it costs nothing and mends these signs."""
        is_allowed = (moved == self.params)[:, self.problem.fixed].all(axis=1)
        which = np.flatnonzero(is_wanted & is_allowed)
        if not len(which):
            return
        if len(which) > _TRIAL_CURVES and not self.redrawn(moved, which[:_TRIAL_CURVES])[1].any():
            return
        before, (params, is_equal) = self.params, self.redrawn(moved, which)
        self.params = before.copy()
        self.params[which[is_equal]] = params[is_equal]
        if signed is not None:
            is_worse = self.wrong_signs(self.params, signed) >= self.wrong_signs(before, signed)
            self.params[is_worse] = before[is_worse]

    def flips(self) -> Iterator[list[int]]:
        shapes = self.problem.is_shape
        for component in self.roles.components:
            members = [j for j in component if shapes[j]]
            for j in filter(self.is_signed.__getitem__, members):
                yield [j]
                yield from ([j, k] for k in members[:_MOST_PARTNERS] if k != j)

    def period(self, j: int) -> Floats:
        """How far a phase parameter moves for one turn of its wave."""
        equation = self.problem.equation
        values = dict(zip(equation.parameters, self.params.T)) | dict.fromkeys(
            equation.variables, 0.0
        )
        angles = [
            evaluate(self.roles.phases[j], values | {equation.parameters[j]: at})
            for at in (0.0, 1.0)
        ]
        return 2 * np.pi / abs(angles[1] - angles[0]) + np.zeros(len(self.params))

    def run(self) -> Floats:
        everyone = np.ones(len(self.params), dtype=bool)
        for flipped in self.flips():
            if (is_wrong := self.params[:, flipped[0]] * self.signs[:, flipped[0]] < 0).any():
                moved = self.params.copy()
                moved[:, flipped] *= -1
                self.attempt(moved, is_wrong, self.is_signed)
        for j in self.roles.phases:
            is_amplitude = np.zeros_like(self.is_signed)
            for component in self.roles.components:
                is_amplitude[list(self.roles.amplitudes.intersection(component))] |= j in component
            moved, period = self.params.copy(), self.period(j)
            moved[:, j] -= np.copysign(period / 2, moved[:, j])
            self.attempt(moved, self.wrong_signs(self.params, is_amplitude) > 0, is_amplitude)
            turns = np.round((self.params[:, j] - np.nan_to_num(self.given[:, j])) / period)
            moved = self.params.copy()
            moved[:, j] -= turns * period
            self.attempt(moved, everyone & (turns != 0))
        for twins in self.roles.twins:
            self.sort(np.array(twins))
        for component in self.roles.components:  # rates that can trade places, as in exp - exp
            rates = [j for j in component if self.is_signed[j]]
            if len(rates) <= _MOST_RATES:
                for pair in itertools.combinations(rates, 2):
                    self.sort(np.array(pair)[:, None])
        return self.params

    def sort(self, twins: Any) -> None:
        """Order like components by their position, or else by their first shape parameter."""
        found, is_shape = self.roles, self.problem.is_shape
        ranks = [(not is_shape[j], j not in found.locations, j in found.phases) for j in twins[0]]
        keys = twins[:, ranks.index(min(ranks))]
        wanted = np.nan_to_num(self.given[:, keys]).argsort(axis=1, kind="stable")
        actual = self.params[:, keys].argsort(axis=1, kind="stable")
        if (is_wanted := (wanted != actual).any(axis=1)).any():
            moved, curve = self.params.copy(), np.arange(len(self.params))[:, None, None]
            moved[curve, twins[wanted]] = self.params[curve, twins[actual]]
            self.attempt(moved, is_wanted)


def tidy(problem: Problem, curves: Curves, params: Floats, given: Floats) -> Floats:
    """`params` has a row for each curve."""
    with np.errstate(all="ignore"):
        return _Tidier(problem, curves, params, given).run()


def may_need_tidying(problem: Problem, params: Floats, given: Floats) -> bool:
    """A quick look at a fit from a full set of start values, which seldom leaves their pattern."""
    found = problem.roles
    values, starts = params.tolist(), given.tolist()
    if any(abs(values[j] - starts[j]) > np.pi for j in found.phases):
        return True
    for twins in found.twins:
        for members in zip(*twins):
            if sorted(members, key=values.__getitem__) != sorted(members, key=starts.__getitem__):
                return True
    return any(
        value * start < 0 or (start == 0 and value < 0) for value, start in zip(values, starts)
    )


def are_untidy(problem: Problem, params: Floats, given: Floats) -> Any:
    """A mask of the curves that `tidy` might move. Most have only signs to check."""
    roles = problem.roles
    is_signed = problem.is_shape & ~np.isin(np.arange(len(problem.fixed)), list(roles.locations))
    has_rates = any(is_signed[list(members)].sum() > 1 for members in roles.components)
    found = np.full(len(params), bool(roles.phases or roles.twins or has_rates))
    for j in np.flatnonzero(is_signed):
        found |= (params[:, j] < 0) != (given[..., j] < 0)
    return found
