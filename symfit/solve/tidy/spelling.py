"""Spell a fit as a person would: its signs, its phases and the order of its like terms.

That has positive widths and frequencies, phases within ±π, and like terms in rising order; or,
where start values were given, their signs and their order. Each move is only proposed: it is
kept if, with the linear parameters solved again, the curve is unchanged.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from symfit.data.table import Floats
from symfit.formula.language.tree import evaluate
from symfit.formula.structure.shaped import shaped
from symfit.solve.problem import Problem
from symfit.solve.tidy.order import movable_likes, signed_mask, wanted_order
from symfit.solve.tidy.shapes import upended, upside_down

# Takes some curves, their parameters and those proposed. Returns the proposed ones with the linear
# parameters solved again, and whether they will do.
Redraw = Callable[[Any, Floats, Floats], tuple[Floats, Any]]

# Pairs grow as the square and each costs three passes. So a sign flips along with one of only so
# many of its component's parameters.
_MOST_PARTNERS = 8
# Two solves for one value agree to well within this share of it.
_SAME_VALUE = 1e-5


def are_close(a: Floats, b: Floats) -> Any:
    return abs(a - b) <= _SAME_VALUE * np.maximum(abs(a), abs(b))


def are_respelled(problem: Problem, params: Floats, others: Floats) -> Any:
    """Whether they differ only by signs, phases and the order of like terms."""
    sizes = abs(np.stack(np.broadcast_arrays(params, others)))
    sizes[..., list(problem.roles.angles)] = 0
    for likes in problem.roles.likes:
        members = np.ravel(likes)
        sizes[..., members] = np.sort(sizes[..., members], axis=-1)
    return are_close(*sizes).all(axis=-1)


def period(problem: Problem, params: Floats, j: int) -> Floats:
    """How far an angle moves for one turn of its wave."""
    equation, wave = problem.equation, problem.roles.angles[j]
    values = dict(zip(equation.parameters, params.T)) | dict.fromkeys(equation.variables, 0.0)
    at_zero, at_one = (evaluate(wave, values | {equation.parameters[j]: at}) for at in (0.0, 1.0))
    return 2 * np.pi / abs(at_one - at_zero) + np.zeros(len(params))


@lru_cache(maxsize=256)
@np.errstate(all="ignore")
def usual_ranges(problem: Problem) -> tuple[list[float], list[float]]:
    """Where no start is given, values between these need no other sign and no turn."""
    roles, count = problem.roles, len(problem.fixed)
    lowest, highest = np.where(signed_mask(problem), 0.0, -np.inf), np.full(count, np.inf)
    for j in roles.angles:
        first, second = period(problem, np.random.default_rng(0).uniform(1, 2, (2, count)), j)
        half = first / 2 if are_close(first, second) else 0.0  # else it depends on the others
        lowest[j], highest[j] = -half, half
        lowest[_amplitudes(problem, j)] = 0.0
    return lowest.tolist(), highest.tolist()


def _turns(problem: Problem, params: Floats, given: Floats, j: int) -> Floats:
    return np.round(
        (params[:, j] - np.where(np.isnan(given[..., j]), 0.0, given[..., j]))
        / period(problem, params, j)
    )


def _amplitudes(problem: Problem, angle: int) -> list[int]:
    """The linear parameters that half a turn may negate."""
    roles = problem.roles
    return [j for c in roles.components if angle in c for j in c if j in roles.amplitudes]


def _half_turned(problem: Problem, params: Floats, j: int) -> Floats:
    moved = params.copy()
    moved[:, j] -= np.copysign(period(problem, params, j) / 2, params[:, j])
    return moved


class Flip(NamedTuple):
    """A way to change the sign of the first parameter that it negates."""

    negated: tuple[int, ...]
    turned: int | None = None  # by half, for an amplitude that is not linear, as 1/Q is

    def applied(self, problem: Problem, params: Floats) -> Floats:
        moved = params.copy() if self.turned is None else _half_turned(problem, params, self.turned)
        moved[:, list(self.negated)] *= -1
        return moved


def proposed_flips(problem: Problem) -> Iterator[Flip]:
    is_signed = signed_mask(problem)
    for component in problem.roles.components:
        members = [j for j in component if problem.is_shape[j]]
        for j in filter(is_signed.__getitem__, members):
            yield Flip((j,))
            yield from (Flip((j, k)) for k in members[:_MOST_PARTNERS] if k != j)
            yield from (Flip((j,), k) for k in members if k in problem.roles.angles)


def wave_flips(problem: Problem) -> Iterator[Flip]:
    """Each wave's amplitudes negated, with half a turn."""
    for j in problem.roles.angles:
        if amplitudes := _amplitudes(problem, j):
            yield Flip(tuple(amplitudes), j)


class _Speller:
    def __init__(
        self, problem: Problem, flips: Sequence[Flip], redraw: Redraw, params: Floats, given: Floats
    ) -> None:
        self.problem, self.redraw, self.roles = problem, redraw, problem.roles
        self.params, self.given = params.copy(), np.broadcast_to(given, params.shape)
        self.signs = np.where(self.given < 0, -1.0, 1.0)
        self.is_signed, self.flips = signed_mask(problem), flips

    def is_wrong(self, j: Any) -> Any:
        return self.params[:, j] * self.signs[:, j] < 0

    def attempt(self, moved: Floats, is_wanted: Any, signed: Any = None) -> None:
        """Keep the move for the curves that want it, if it costs nothing and mends these signs."""
        is_allowed = (moved == self.params)[:, self.problem.fixed].all(axis=1)
        which = np.flatnonzero(is_wanted & is_allowed)
        if not len(which):
            return
        params, is_kept = self.redraw(which, self.params[which], moved[which])
        is_kept &= upside_down(self.problem, params) <= upside_down(
            self.problem, self.params[which]
        )
        if signed is not None:
            wrong = (params * self.signs[which] < 0)[:, signed].sum(axis=1)
            is_kept &= wrong < self.is_wrong(signed)[which].sum(axis=1)
        self.params[which[is_kept]] = params[is_kept]

    def mend_signs(self) -> None:
        for flip in self.flips:
            if (is_wrong := self.is_wrong(flip.negated[0])).any():
                self.attempt(flip.applied(self.problem, self.params), is_wrong, self.is_signed)

    def turn(self, j: int) -> None:
        amplitudes = _amplitudes(self.problem, j)
        if (is_wrong := self.is_wrong(amplitudes).any(axis=1)).any():
            self.attempt(_half_turned(self.problem, self.params, j), is_wrong, amplitudes)
        turns, moved = _turns(self.problem, self.params, self.given, j), self.params.copy()
        moved[:, j] -= turns * period(self.problem, moved, j)
        self.attempt(moved, turns != 0)

    def sort(self, likes: Any) -> bool:
        order = wanted_order(self.problem, likes, self.params, self.given)
        if (is_wanted := (order != np.arange(len(likes))).any(axis=1)).any():
            moved = self.params.copy()
            moved[:, likes] = self.params[np.arange(len(moved))[:, None, None], likes[order]]
            self.attempt(moved, is_wanted)
        return bool(is_wanted.any())

    def mend_terms(self) -> None:
        for hill in shaped(self.problem.equation).hills:
            is_wrong = self.params[:, hill.bottom] > self.params[:, hill.top]
            self.attempt(upended(hill, self.params), is_wrong)
        self.mend_signs()
        for j in self.roles.angles:
            self.turn(j)

    def run(self) -> Floats:
        self.mend_terms()
        if sum(map(self.sort, movable_likes(self.problem))):
            self.mend_terms()  # a term that has moved answers to other start values
        return self.params


def respelled(
    problem: Problem, flips: Sequence[Flip], redraw: Redraw, params: Floats, given: Floats
) -> Floats:
    return _Speller(problem, flips, redraw, params, given).run()


def are_misspelled(problem: Problem, flips: Sequence[Flip], params: Floats, given: Floats) -> Any:
    """A mask of the curves that `respelled` might move."""
    found, signed = np.zeros(len(params), dtype=bool), [flip.negated[0] for flip in flips]
    found |= upside_down(problem, params) > 0
    for j in problem.roles.angles:
        found |= _turns(problem, params, given, j) != 0
        signed += _amplitudes(problem, j)
    for j in set(signed):
        found |= (params[:, j] < 0) != (given[..., j] < 0)
    for likes in movable_likes(problem):
        found |= (wanted_order(problem, likes, params, given) != np.arange(len(likes))).any(axis=1)
    return found
