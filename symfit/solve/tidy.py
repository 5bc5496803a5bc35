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

from symfit.data.chunk import Curves
from symfit.data.table import Floats
from symfit.formula.tree import evaluate
from symfit.solve.passes import solve
from symfit.solve.problem import ONE_STEP, Problem
from symfit.solve.search import is_same, roles


class _Tidier:
    def __init__(self, problem: Problem, curves: Curves, params: Floats, given: Floats) -> None:
        self.problem, self.curves, self.roles = problem, curves, roles(problem)
        self.params, self.given = params.copy(), np.broadcast_to(given, params.shape)
        self.signs = np.where(self.given < 0, -1.0, 1.0)
        self.is_signed = problem.is_shape.copy()
        self.is_signed[list(self.roles.phases)] = False
        self.is_signed[list(self.roles.locations)] = False

    def wrong_signs(self, params: Floats, which: Any) -> Any:
        return ((params * self.signs < 0) & which).sum(axis=1)

    def attempt(self, moved: Floats, is_wanted: Any, which: Any = None) -> None:
        """Keep the move for the curves that want it, if it costs nothing and mends these signs."""
        is_wanted = is_wanted & (moved == self.params)[:, self.problem.fixed].all(axis=1)
        if not is_wanted.any():
            return
        spans, problem = self.curves.spans[is_wanted], self.problem.only_linear
        old, new = (
            solve(problem, self.curves.chunk, params[is_wanted], ONE_STEP, spans=spans)
            for params in (self.params, moved)
        )
        # Where the amplitudes had to change, the error just predicted has cancelled: measure it.
        new = solve(problem, self.curves.chunk, new.params, ONE_STEP, spans=spans)
        moved = self.params.copy()
        moved[is_wanted] = new.params
        is_wanted[is_wanted] = is_same(old.sse, new.sse, old.sst)
        if which is not None:
            is_wanted &= self.wrong_signs(moved, which) < self.wrong_signs(self.params, which)
        self.params[is_wanted] = moved[is_wanted]

    def flips(self) -> Iterator[list[int]]:
        shapes = self.problem.is_shape
        for component in self.roles.components:
            members = [j for j in component if shapes[j]]
            for j in filter(self.is_signed.__getitem__, members):
                yield [j]
                yield from ([j, k] for k in members[:8] if k != j)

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
        return self.params

    def sort(self, twins: Any) -> None:
        """Order like components by their position, or else by their first shape parameter."""
        slots = [i for i, j in enumerate(twins[0]) if self.problem.is_shape[j]]
        slots.sort(
            key=lambda i: (
                twins[0][i] not in self.roles.locations,
                twins[0][i] in self.roles.phases,
            )
        )
        for slot in itertools.islice(slots, 1):
            wanted = np.nan_to_num(self.given[:, twins[:, slot]]).argsort(axis=1, kind="stable")
            actual = self.params[:, twins[:, slot]].argsort(axis=1, kind="stable")
            moved, curve = self.params.copy(), np.arange(len(self.params))[:, None, None]
            moved[curve, twins[wanted]] = self.params[curve, twins[actual]]
            self.attempt(moved, (wanted != actual).any(axis=1))


def tidy(problem: Problem, curves: Curves, params: Floats, given: Floats) -> Floats:
    """`params` has a row for each curve."""
    with np.errstate(all="ignore"):
        return _Tidier(problem, curves, params, given).run()


def may_need_tidying(problem: Problem, params: Floats, given: Floats) -> bool:
    """A quick look at a fit from a full set of start values, which seldom leaves their pattern."""
    found = roles(problem)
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
