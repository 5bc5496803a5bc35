"""Find the ways in which a formula's parameters can change while its curve does not.

A curve is drawn from arbitrary values, and fitted again from many starts. What another exact fit
has kept, exchanged or negated makes a move, which any curve of the formula can then try. No data
take part, so every curve is offered the same moves, alone or among others.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from symfit.data.table import Floats
from symfit.formula.equation import Equation
from symfit.formula.structure.shaped import shaped
from symfit.solve.problem import Problem
from symfit.solve.states import is_in_full_view, with_flow
from symfit.solve.tidy.order import signed_mask
from symfit.solve.tidy.spelling import Flip, are_close, are_respelled, proposed_flips
from symfit.solve.tidy.tracing import EXACTLY, Tracing, noise_of_tracings, point_count

# Arbitrary values lie near 1, where functions bend. The clearest draw is used, unless even that is
# so ill-conditioned that different values might pass for one curve.
_SPREAD, _POINTS, _MOST_INFLATION = 3.0, (0.05, 5.0), 1e8
# So many draws, with units over so many decades. The second set is for formulas whose constants
# put the bend elsewhere.
_DRAWS = ((24, 0), (128, 4))
# A fixed whole number up to this size is kept, since 0 or 1 may change what the formula is.
_SPECIAL = 4
# Every pattern of signs is tried on up to so many parameters, and pairs among up to so many.
_ALL_SIGNS, _ALL_PAIRS = 5, 8
# Starts are limited by their cost, in points times Gram entries: those that are tried as they are,
# and those that are iterated. Each has a least and a greatest number.
_TRIED, _ITERATED = (2e7, 100, 600), (1e6, 16, 160)
# Differential equations are dear. So only this many starts are iterated, all of them positive, and
# a curve gets so many steps.
_INTEGRATED, _INTEGRATION_STEPS = 24, 300
# Only the simplest moves are kept. With more parameters, looking would cost more than a fit does.
_MOST_MOVES, _MOST_PARAMETERS = 12, 32
# What a move must solve for starts from its old value times these, and then times random factors.
_FACTORS, _RANDOM_TRIES = (1.0, 1 / 4, 4.0, 1 / 40, 40.0, 1 / 1000, 1000.0, -1.0), 12


class Move(NamedTuple):
    """Parameter j becomes `signs[j]` times parameter `sources[j]`, or is solved for from there."""

    sources: Any
    signs: Floats
    is_solved: Any

    @property
    def is_traded(self) -> Any:
        return self.sources != np.arange(len(self.sources))

    @property
    def is_changed(self) -> Any:
        return self.is_traded | (self.signs < 0) | self.is_solved

    def starts(self, params: Floats) -> Floats:
        return params[:, self.sources] * self.signs


class Symmetries(NamedTuple):
    flips: tuple[Flip, ...]  # those worth trying
    moves: tuple[Move, ...] = ()
    is_known: bool = True  # if not, arbitrary values said nothing about the formula


def _move_between(problem: Problem, params: Floats, other: Floats) -> Move:
    matches = are_close(abs(other)[:, None], abs(params))
    is_solved, own = ~matches.any(axis=1), np.arange(len(params))
    sources = np.where(is_solved | matches.diagonal(), own, matches.argmax(axis=1))
    is_negated = (other * params[sources] < 0) & (signed_mask(problem) | ~is_solved)
    return Move(sources, np.where(is_negated, -1.0, 1.0), is_solved)


def _sets_of_shapes(problem: Problem) -> list[tuple[int, ...]]:
    """Parameters that may change together: all, those of one term, and those of two."""
    roles = problem.roles
    terms = [*roles.components, *(members for likes in roles.likes for members in likes)]
    pairs = [first + second for first, second in itertools.combinations(terms[:_ALL_PAIRS], 2)]
    sets = (
        tuple(j for j in sorted(set(members)) if problem.is_shape[j])
        for members in (range(len(problem.fixed)), *terms, *pairs)
    )
    return [members for members in dict.fromkeys(sets) if 0 < len(members) <= _ALL_PAIRS]


def _rearranged(problem: Problem, params: Floats) -> Iterator[Floats]:
    """With two values exchanged, or none, and some negated."""
    for members in _sets_of_shapes(problem):
        sizes = range(len(members) + 1) if len(members) <= _ALL_SIGNS else (0, 1, 2, len(members))
        for size in sizes:
            for negated in map(list, itertools.combinations(members, size)):
                for pair in ([], *map(list, itertools.combinations(members, 2))):
                    start = params.copy()
                    start[pair] = params[pair[::-1]]
                    start[negated] *= -1
                    yield start


def _starts(problem: Problem, params: Floats) -> tuple[Floats, Floats]:
    """Those to try as they are, and those to iterate."""
    rng, cost = np.random.default_rng(0), point_count(problem) * (len(params) + 4) ** 2
    tried, iterated = (int(np.clip(b / cost, low, high)) for b, low, high in (_TRIED, _ITERATED))
    others = _rearranged(problem, params)
    if problem.equation.system:
        others, iterated = (start for start in others if (start * params >= 0).all()), _INTEGRATED
    rearranged = np.array([params, *itertools.islice(others, tried)])
    simplest = rearranged[(rearranged * params < 0).sum(axis=1).argsort(kind="stable")]
    simplest = simplest[: iterated // 2]
    shape = (iterated - len(simplest), len(params))
    is_scaled = problem.is_shape & (rng.random(shape) < rng.uniform(0.2, 1, (shape[0], 1)))
    scaled = params * np.exp(is_scaled * rng.normal(0, 1.2, shape))
    return rearranged, np.vstack([simplest, scaled])


def explore(tracing: Tracing, params: Floats) -> Floats:
    """Other parameters that draw the one curve that is traced, each spelled in the usual way."""
    problem, found = tracing.problem, []
    for is_free, starts in zip((problem.is_linear, ~problem.fixed), _starts(problem, params)):
        copies = tracing.take(np.zeros(len(starts), dtype=int))
        ends = copies.refitted(is_free, starts)
        ends = ends[np.isfinite(ends).all(axis=1) & ~are_close(ends, params).all(axis=1)]
        found.append(ends[tracing.is_drawn_by(ends)])
    others = np.vstack([params, *found])
    copies = tracing.take(np.zeros(len(others), dtype=int))
    # The signs of `params` must not steer the spelling, or nothing would mark the usual one.
    others = copies.respelled(others, problem.start)
    is_repeat = np.tril(are_close(others[:, None], others).all(axis=2), -1).any(axis=1)
    return others[~is_repeat][1:]


def _useful_flips(tracing: Tracing, params: Floats, moves: list[Move]) -> tuple[Flip, ...]:
    """Those that keep the curve. One that leads to another branch is left to that move."""
    problem = tracing.problem
    if not (flips := list(proposed_flips(problem))):
        return ()
    starts = np.vstack([flip.applied(problem, params[None]) for flip in flips])
    ends = tracing.take(np.zeros(len(flips), dtype=int)).refitted(problem.is_linear, starts)
    is_useful = tracing.is_drawn_by(ends)
    for move in moves:
        is_left = np.array([move.signs[flip.negated[0]] < 0 for flip in flips])
        is_useful &= ~is_left | are_respelled(problem, params, ends)
    return tuple(itertools.compress(flips, is_useful))


def _arbitrary_curve(problem: Problem) -> tuple[Tracing, Floats] | None:
    """One that determines its parameters clearly, and those."""
    rng, size, variables = (
        np.random.default_rng(0),
        point_count(problem),
        problem.equation.variables,
    )
    for count, decades in _DRAWS:
        unit, *units = 10 ** rng.uniform(-decades, decades, (1 + len(variables), count, 1))
        draws = _SPREAD ** rng.uniform(-1, 1, (count, len(problem.fixed)))
        draws *= np.where(rng.random(draws.shape) < 0.5, unit, 1.0)
        draws = np.where(np.isnan(problem.start), draws, problem.start)
        points = [rng.uniform(*_POINTS, (count, size)) * each for each in units]
        tracing = Tracing.of(problem, points, draws)
        fits = tracing.solve(~problem.fixed, draws, EXACTLY)
        inflation = np.where(fits.is_sound, fits.inflation, np.inf)
        if inflation[best := inflation.argmin()] < _MOST_INFLATION:
            problem = replace(problem, start=np.where(problem.fixed, draws[best], np.nan))
            tracing = tracing.take([best])._replace(problem=problem)
            return tracing, tracing.respelled(draws[[best]], problem.start)[0]
    return None


@lru_cache(maxsize=256)
@np.errstate(all="ignore")
def _symmetries(
    equation: Equation, may_centre: bool, fixed: tuple[bool, ...], special: tuple[float | None, ...]
) -> Symmetries:
    count, limit = len(fixed), np.full(len(fixed), np.inf)
    noise, start = noise_of_tracings(equation), np.array(special, dtype=float)
    problem = Problem(equation, noise, start, np.array(fixed), -limit, limit, 1, may_centre)
    if equation.system:
        return _symmetries_of_states(problem)
    if count > _MOST_PARAMETERS:
        return Symmetries(tuple(proposed_flips(problem)))
    if not (drawn := _arbitrary_curve(problem)):
        return Symmetries(tuple(proposed_flips(problem)), is_known=False)
    return _found_on(*drawn)


def _symmetries_of_states(problem: Problem) -> Symmetries:
    """Steps can trade places only where the data do not show the states between them."""
    if is_in_full_view(problem.equation) or problem.free_count > _ALL_PAIRS:
        return Symmetries(())
    problem = replace(problem, lower=np.where(problem.fixed, -np.inf, 0.0))
    drawn = _arbitrary_curve(with_flow(problem, most_steps=_INTEGRATION_STEPS))
    return _found_on(*drawn) if drawn else Symmetries(())


def _found_on(tracing: Tracing, params: Floats) -> Symmetries:
    problem = tracing.problem
    found = (_move_between(problem, params, other) for other in explore(tracing, params))
    distinct = {np.concatenate(move).tobytes(): move for move in found}.values()
    moves = sorted(distinct, key=lambda move: move.is_changed.sum())[:_MOST_MOVES]
    return Symmetries(_useful_flips(tracing, params, moves), tuple(moves))


def symmetries_of(problem: Problem) -> Symmetries:
    if not (problem.is_shape.any() and problem.equation.variables) or problem.is_reduced:
        return Symmetries(tuple(proposed_flips(problem)))
    if shaped(problem.equation).of_peaks.issuperset(problem.names(problem.is_shape)):
        return Symmetries(())  # a width is never negative, so peaks can only change places
    special = tuple(
        value if abs(value) <= _SPECIAL and value.is_integer() else None
        for value in problem.start.tolist()
    )
    fixed = tuple(problem.fixed.tolist())
    return _symmetries(problem.equation, problem.plain.may_centre, fixed, special)


def _factors(problem: Problem, move: Move) -> Floats:
    """A row for each try at the parameters that the move leaves to be solved."""
    is_sought = move.is_solved & problem.is_shape
    if not is_sought.any():
        return np.ones((1, len(is_sought)))
    rng, shape = np.random.default_rng(0), (_RANDOM_TRIES, len(is_sought))
    even = np.outer(_FACTORS, np.ones(len(is_sought)))
    even[1:, list(problem.roles.angles)] = 0
    drawn = np.exp(rng.normal(0, 1.5, shape)) * rng.choice([1, 1, -1], shape)
    return np.where(is_sought, np.vstack([even, drawn]), 1.0)


def make_move(tracing: Tracing, move: Move, params: Floats, given: Floats) -> Floats:
    """Each curve's parameters after the move, or NaN where that finds no other that draw it."""
    found, waiting = np.full(params.shape, np.nan), np.arange(len(params))
    starts, given = move.starts(params), np.broadcast_to(given, params.shape)
    for factors in _factors(tracing.problem, move):
        some = tracing.take(waiting)
        ends = some.refitted(move.is_solved, starts[waiting] * factors)
        arrived = waiting[is_drawn := some.is_drawn_by(ends)]
        ends = tracing.take(arrived).respelled(ends[is_drawn], given[arrived])
        is_new = ~are_close(ends, params[arrived]).all(axis=1)
        # Where half way draws the curve too, the parameter is undetermined: that is no branch.
        is_new &= ~tracing.take(arrived).is_drawn_by((ends + params[arrived]) / 2)
        found[arrived[is_new]] = ends[is_new]
        if not len(waiting := np.setdiff1d(waiting, arrived[is_new], assume_unique=True)):
            break
    return np.where(are_close(found, params) & ~move.is_changed, params, found)
