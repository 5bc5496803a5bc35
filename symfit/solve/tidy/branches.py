"""Choose among the sets of parameters that draw one curve, and list the others."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from symfit.data.rows.chunk import Chunk, Curves
from symfit.data.table import Floats
from symfit.formula.structure.shaped import shaped
from symfit.solve.problem import Problem
from symfit.solve.tidy.moves import Move, explore, make_move, symmetries_of
from symfit.solve.tidy.names import places_of, rising_pairs
from symfit.solve.tidy.order import distance, signed_mask
from symfit.solve.tidy.spelling import are_close, are_respelled
from symfit.solve.tidy.tracing import Tracing, point_count, points_along, unweighted

# Moves may have to follow one another, as exchanges do to sort three rates.
_MOST_ROUNDS = 4
# So many curves are traced at a time, which bounds the memory.
_SLAB = 4096
# A result lists up to so many other sets, confirmed on so many points.
_MOST_LISTED, _LISTING_POINTS = 8, 256
# Distances from the start that cancel to this are a tie.
_TIE = 1e-6


def _objections(
    problem: Problem, move: Move, old: Floats, new: Floats, given: Floats
) -> Iterator[Floats]:
    """How much worse `new` is than `old` by each rule, the weightiest first. NaN is unknown."""
    is_signed, changed = signed_mask(problem), np.flatnonzero(move.is_changed)
    signed, traded = changed[is_signed[changed]], np.flatnonzero(move.is_traded)

    def total(costs: Floats, starts: Floats) -> Floats:
        return np.where(np.isnan(starts), 0.0, costs).sum(axis=1)

    def misordered(lows: Any, highs: Any) -> Floats:
        return np.sign(new[:, lows] - new[:, highs]) - np.sign(old[:, lows] - old[:, highs])

    for hill in shaped(problem.equation).hills:
        yield misordered(hill.bottom, hill.top)
    negated = np.sign(old[:, signed]) - np.sign(new[:, signed])
    if not np.isnan(given[..., changed]).all():
        yield total(negated * np.sign(given[..., signed]), given[..., signed])
        gaps = given[..., move.sources[traded]] - given[..., traded]
        yield total(misordered(traded, move.sources[traded]) * np.sign(gaps), gaps)
        starts = given[..., changed]
        by_ratio = is_signed[changed] & (starts != 0)
        before, after = (distance(each[:, changed], starts, by_ratio) for each in (old, new))
        margins = total((after - before) / (after + before + np.finfo(float).tiny), starts)
        yield np.where(abs(margins) < _TIE, 0.0, margins)
    for low, high in rising_pairs(problem.equation.parameters):
        yield misordered(low, high)
    yield negated.sum(axis=1)
    if move.is_changed[list(problem.roles.angles)].any():  # a wave's amplitude is positive too
        amplitudes = [j for j in changed if j in problem.roles.amplitudes]
        yield (np.sign(old[:, amplitudes]) - np.sign(new[:, amplitudes])).sum(axis=1)
    # Last, values rise in the order of the terms.
    names, last = problem.equation.parameters, places_of(problem.equation.model)
    angles, is_shape = problem.roles.angles, problem.is_shape
    for j in sorted(
        changed, key=lambda j: (not is_shape[j], j not in traded, j in angles, last[names[j]])
    ):
        gains = abs(new[:, j]) - abs(old[:, j]) if j in angles else new[:, j] - old[:, j]
        yield np.where(are_close(new[:, j], old[:, j]), 0.0, gains)


def _objection(problem: Problem, move: Move, old: Floats, new: Floats, given: Floats) -> Floats:
    """By the first rule that tells them apart."""
    found = np.zeros(len(old))
    for objection in _objections(problem, move, old, new, given):
        found = np.where(found == 0, objection, found)
        if found.all():
            break
    return found


def may_gain(problem: Problem, move: Move, params: Floats, given: Floats) -> Any:
    """Whether the move could be preferred, as far as can be told without solving."""
    foreseen = move.starts(params)
    if move.is_solved.any():
        # Where rates trade places, their order decides, unless another parameter has a start. Of
        # one that is solved for only the sign counts then, and a positive one can be foreseen.
        is_ordered = (abs(given[..., move.sources] - given) > 0).any(axis=-1, keepdims=True)
        is_foreseen = signed_mask(problem) & (move.is_traded & problem.is_shape).any()
        is_foreseen = is_foreseen & (params > 0) & (np.isnan(given) | is_ordered)
        foreseen[move.is_solved & ~is_foreseen] = np.nan
    return ~(_objection(problem, move, params, foreseen, given) >= 0)


def on_chosen_branch(problem: Problem, curves: Curves, params: Floats, given: Floats) -> Floats:
    """The start values choose; then the names; then positive signs; then a rising order."""
    if not (moves := symmetries_of(problem).moves):
        return params
    params, given = params.copy(), np.broadcast_to(given, params.shape)
    is_open = np.isfinite(params).all(axis=1)
    for _ in range(_MOST_ROUNDS if len(moves) > 1 else 1):
        before = params.copy()
        for move in moves:
            hopeful = np.flatnonzero(is_open & may_gain(problem, move, params, given))
            for first in range(0, len(hopeful), _SLAB):
                some = hopeful[first : first + _SLAB]
                rows = curves.some(some)
                points, old = (
                    points_along(problem.equation, rows, point_count(problem)),
                    params[some],
                )
                tracing = Tracing.of(unweighted(problem), points, old)
                new = make_move(tracing, move, old, given[some])
                is_better = _objection(problem, move, old, new, given[some]) < 0
                params[some[is_better]] = new[is_better]
        if not (is_open := is_open & (params != before).any(axis=1)).any():
            break
    return params


def _mixes(move: Move, is_shared: Any) -> bool:
    """Whether the move makes a shared value from a group's own, which not all groups can."""
    if not is_shared[move.sources[is_shared]].all():
        return True
    return bool(move.is_solved[is_shared].any() and move.is_changed[~is_shared].any())


@np.errstate(all="ignore")
def on_other_branches(
    problem: Problem, curves: Curves, params: Floats, is_shared: Any, is_started: Any
) -> list[Floats]:
    """The curves' parameters after each move that sharing breaks; NaN where it fails."""
    moves = [move for move in symmetries_of(problem).moves if _mixes(move, is_shared)]
    moves = [move for move in moves if not move.is_changed[is_started].any()]  # starts choose
    ends = [hill.bottom for hill in shaped(problem.equation).hills]
    moves = [move for move in moves if set(move.sources[ends]) <= set(ends)]  # a bottom stays one
    if not (moves and len(params)):
        return []
    points = points_along(problem.equation, curves, point_count(problem))
    tracing = Tracing.of(unweighted(problem), points, params)
    return [make_move(tracing, move, params, problem.start) for move in moves]


def _points_of(problem: Problem, extent: Floats, kept: Chunk | None) -> list[Floats]:
    """Along the kept rows, or else all over the extent, by equal steps and by equal ratios."""
    if kept is not None:
        curves = Curves(kept.in_order(), np.array([[0, kept.size]]))
        return points_along(problem.equation, curves, _LISTING_POINTS)
    rng, points = np.random.default_rng(0), []
    for low, high in extent[: len(problem.equation.variables)]:
        even, by_ratio = rng.random((2, 1, _LISTING_POINTS // 2))
        spread = low * (high / low) ** by_ratio if low > 0 else low + (high - low) * by_ratio**3
        points.append(np.hstack([low + (high - low) * even, spread]))
    return points


def _are_mirrored(problem: Problem, params: Floats, others: Floats) -> Any:
    """Whether rates have only been negated, and so have taken each other's terms."""
    is_signed, sizes = signed_mask(problem), abs(np.stack(np.broadcast_arrays(params, others)))
    sizes[..., is_signed] = np.sort(sizes[..., is_signed], axis=-1)
    return (params * others < 0)[..., is_signed].any(axis=-1) & are_respelled(problem, *sizes)


@np.errstate(all="ignore")
def _listed(problem: Problem, params: Floats, points: list[Floats]) -> list[Floats]:
    """For each curve, a row for each other set."""
    _, moves, is_probed = symmetries_of(problem)
    tracing = Tracing.of(unweighted(problem), points, params)
    found = np.full((len(params), _MOST_LISTED + 1, params.shape[1]), np.nan)
    found[:, 0], counts = tracing.respelled(params, problem.start), np.ones(len(params), int)

    def add(curves: Any, known: Floats, others: Floats) -> None:
        old, new = found[curves], others[:, None]
        is_known = are_respelled(problem, old, new) | _are_mirrored(problem, old, new)
        is_apart = ~tracing.take(curves).is_drawn_by((others + known) / 2)
        is_new = np.isfinite(others).all(axis=1) & is_apart & (counts[curves] <= _MOST_LISTED)
        is_new &= ~(is_known & ~np.isnan(old[..., 0])).any(axis=1)
        for hill in shaped(problem.equation).hills:  # which no start can turn over
            is_new &= others[:, hill.bottom] <= others[:, hill.top]
        found[curves[is_new], counts[curves[is_new]]] = others[is_new]
        counts[curves[is_new]] += 1

    if is_probed:
        for place in range(_MOST_LISTED + 1):  # each set that is found may lead to more
            if not len(curves := np.flatnonzero(counts > place)):
                break
            known, some = found[curves, place], tracing.take(curves)
            for move in moves:
                add(curves, known, make_move(some, move, known, problem.start))
    else:
        for curve in np.arange(len(params))[:, None]:
            for other in explore(tracing.take(curve), found[curve[0], 0]):
                add(curve, found[curve, 0], other[None])
    found = np.where(are_close(found, params[:, None]), params[:, None], found)
    return [sets[1:count] for sets, count in zip(found, counts)]


def _has_no_moves(problem: Problem) -> bool:
    _, moves, is_probed = symmetries_of(problem)
    return (is_probed and not moves) or not problem.equation.variables


def equivalents(problem: Problem, params: Floats, extent: Floats, kept: Chunk | None) -> Floats:
    """A row for each other set that differs by more than signs, phases and like terms' order."""
    if _has_no_moves(problem):
        return np.empty((0, len(params)))
    return _listed(problem, params[None], _points_of(problem, extent, kept))[0]


def equivalents_of_each(problem: Problem, curves: Curves, params: Floats) -> list[Floats]:
    if _has_no_moves(problem):
        return [params[:0]] * len(params)
    listed = []
    for some in (slice(first, first + _SLAB) for first in range(0, len(params), _SLAB)):
        points = points_along(problem.equation, curves.some(some), _LISTING_POINTS)
        listed += _listed(problem, params[some], points)
    return listed
