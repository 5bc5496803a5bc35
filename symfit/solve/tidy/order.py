"""The order of like terms: that of their start values, or of their names, or else rising."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from symfit.data.table import Floats
from symfit.formula.structure.shaped import shaped
from symfit.solve.problem import Problem
from symfit.solve.tidy.names import rising_pairs
from symfit.solve.tidy.shapes import numbered_peaks

# A value of the other sign is further from a start than the logarithm of any ratio.
_OTHER_SIGN = 1e4


@lru_cache(maxsize=256)
def signed_mask(problem: Problem) -> Any:
    """Rates, widths and frequencies: what is written positive, and compared by ratio."""
    is_signed = problem.is_shape.copy()
    is_signed[[*problem.roles.angles, *problem.roles.locations]] = False
    is_signed.flags.writeable = False
    return is_signed


def distance(values: Floats, start: Floats, by_ratio: Any) -> Floats:
    ratios = values / start
    return np.where(
        by_ratio, abs(np.log(abs(ratios))) + _OTHER_SIGN * (ratios < 0), abs(values - start)
    )


def movable_likes(problem: Problem) -> Iterator[Any]:
    """The positions of each set of like terms: a row a term, and the most telling column first."""
    roles, is_shape = problem.roles, problem.is_shape
    numbered = np.array(shaped(problem.equation).numbered, dtype=int)
    others = (likes[~np.isin(likes, numbered).any(axis=1)] for likes in map(np.array, roles.likes))
    for likes in (each for each in (numbered_peaks(problem), *others) if len(each)):
        # A term with a fixed value of its own stays where it is.
        is_common = (problem.start[likes] == problem.start[likes[0]]).all(axis=0)
        likes = likes[~(problem.fixed[likes] & ~is_common).any(axis=1)]
        if len(likes) < 2:
            continue
        ranks = [(not is_shape[j], j not in roles.locations, j in roles.angles) for j in likes[0]]
        likes = likes[:, sorted(range(len(ranks)), key=ranks.__getitem__)]
        for pair in rising_pairs(problem.equation.parameters):
            terms, columns = np.nonzero(np.isin(likes, pair))
            if len(likes) == 2 and len(terms) == 2 and columns[0] == columns[1]:
                likes = np.roll(likes if pair[0] in likes[0] else likes[::-1], -columns[0], axis=1)
                break
        yield likes


def _by_starts(values: Floats, starts: Floats, rising: Any, is_signed: bool) -> Any:
    """For each place, the term to put there. Places with no start take the rest, rising."""
    curves, is_given = np.arange(len(values))[:, None], ~np.isnan(starts)
    is_claimed = np.full(values.shape, is_given.all())
    for start in () if is_given.all() else starts.T[:, :, None]:
        away = np.nan_to_num(distance(values, start, is_signed & (start != 0)))
        nearest = np.where(is_claimed, np.inf, away).argmin(axis=1)[:, None]
        is_claimed[curves, nearest] |= ~np.isnan(start)
    terms = np.lexsort((np.where(is_claimed, values, rising.argsort(axis=1)), ~is_claimed))
    order = np.empty_like(terms)
    order[curves, starts.argsort(axis=1, kind="stable")] = terms
    return order


def wanted_order(problem: Problem, likes: Any, params: Floats, given: Floats) -> Any:
    """For each curve and each term's place, the term that belongs there."""
    rising = params[:, likes[:, 0]].argsort(axis=1, kind="stable")
    if likes[0, 0] in numbered_peaks(problem):
        return rising
    order, is_open, is_signed = rising.copy(), np.ones(len(params), bool), signed_mask(problem)
    for column in likes.T:
        starts = given[..., column]
        is_telling = ~np.isnan(starts).all(axis=-1) & (starts != starts[..., :1]).any(axis=-1)
        if (which := is_open & is_telling).any():
            starts = np.broadcast_to(starts, order.shape)[which]
            values = params[:, column][which]
            order[which] = _by_starts(values, starts, rising[which], is_signed[column[0]])
            is_open &= ~which
    return order
