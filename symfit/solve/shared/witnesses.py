"""Choose the few groups from which shared values are proposed.

A group is chosen, and takes its place among the chosen, by figures of its own rows alone. So
neither the order of the groups nor their division into parts has a say.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from symfit.data.rows.chunk import Curves, Indices, concatenate
from symfit.data.rows.groups import Groups, Part, gathered, spans_of
from symfit.data.table import Floats
from symfit.engine.core.state import BY_SIGMA
from symfit.engine.outcome import Outcome
from symfit.solve.problem import Problem

# So many groups are chosen at a time: more are more typical, and each costs a search.
CHOSEN = 24
# Rows are measured in slabs of about so many, which stay in the processor's cache.
_SLAB_ROWS = 2**15
# A misfit stands out from so many standard errors above the largest that chance gives.
_BEYOND_CHANCE = 1.5
# Knuth's multiplier, 2**64 over the golden ratio, which spreads similar bits far apart.
_SCATTER = np.uint64(0x9E3779B97F4A7C15)


class Witnesses(NamedTuple):
    """Some groups. `of` copies their rows, so that they keep no streamed part in memory."""

    curves: Curves
    starts: Floats

    def of(self, which: Indices) -> Witnesses:
        return Witnesses(gathered(self.curves, which), self.starts[which])


def joined(parts: Sequence[Witnesses]) -> Witnesses:
    if len(parts) == 1:
        return parts[0]
    parts = [part.of(np.arange(len(part.starts))) for part in parts]  # with no rows between
    chunk = concatenate([part.curves.chunk for part in parts])
    spans = spans_of(np.concatenate([part.curves.sizes for part in parts]))
    return Witnesses(Curves(chunk, spans), np.vstack([part.starts for part in parts]))


def _leaders(scores: Floats, of_groups: int) -> Indices:
    """The highest in each column, or all of a few groups, in an order that the scores decide."""
    count, chosen = CHOSEN if of_groups <= CHOSEN else CHOSEN // scores.shape[1], []
    for column in scores.T:
        least = np.partition(column, -count)[-count] if len(column) > count else -np.inf
        near = np.flatnonzero(column >= least)
        chosen.append(near[np.lexsort((*scores[near].T, column[near]))[-count:]])
    which = np.unique(np.concatenate(chosen))
    return which[np.lexsort(scores[which].T)]


def _taken(part: Part, given: tuple[Floats, Indices]) -> Witnesses:
    starts, which = given
    return Witnesses(part.curves, starts).of(which)


def at(groups: Groups, starts: list[Floats], places: Indices) -> Witnesses:
    """The groups at these rising places among those of all parts."""
    given, first = [], 0
    for own in starts:
        low, high = places.searchsorted([first, first + len(own)])
        given.append((own, places[low:high] - first))
        first += len(own)
    return joined(groups.map(_taken, given))


def _squares(curves: Curves, is_sigma: bool) -> Floats:
    """Each curve's weighted squares: about its mean, and of its steps. None may be empty."""
    (_, response, weights), spans = curves
    rows, sizes, firsts = slice(spans[0, 0], spans[-1, 1]), curves.sizes, spans[:, 0] - spans[0, 0]
    y, total = response[rows], partial(np.add.reduceat, indices=firsts)
    steps = np.diff(y, prepend=0.0)
    steps[firsts] = 0.0
    if weights is None:
        return np.array([total((y - np.repeat(total(y) / sizes, sizes)) ** 2), total(steps**2)])
    weights = weights[rows] if len(weights) == len(response) else np.tile(weights, len(sizes))
    weights = weights**-2.0 if is_sigma else weights
    deviations = y - np.repeat(total(weights * y) / total(weights), sizes)
    return np.array([total(weights * deviations**2), total(weights * steps**2)])


def _most_telling_of(
    is_sigma: bool, of_groups: int, part: Part, starts: Floats
) -> tuple[Witnesses, Floats]:
    (chunk, spans), sizes = part.curves, part.curves.sizes
    squares, filled = np.full((2, len(sizes)), np.nan), np.flatnonzero(sizes)
    with np.errstate(all="ignore"):
        for slab in np.array_split(filled, chunk.size // _SLAB_ROWS + 1):
            if len(slab):
                squares[:, slab] = _squares(Curves(chunk, spans[slab]), is_sigma)
        variation, roughness = squares
        smoothness = (1 - roughness / (2 * variation)) * np.sqrt(sizes)
        lot = (variation.astype(np.float32).view(np.uint32) * _SCATTER).astype(np.float64)
    scores = np.array([variation, smoothness, lot]).T
    scores[np.isnan(scores)], scores[~np.isfinite(variation)] = -np.inf, -np.inf
    which = _leaders(scores, of_groups)
    return _taken(part, (starts, which)), scores[which]


def most_telling(problem: Problem, groups: Groups, starts: list[Floats]) -> Witnesses:
    """The groups that vary most, those that vary most smoothly, and some drawn by lot."""
    count = sum(map(len, starts))
    choose = partial(_most_telling_of, problem.noise.weighting == BY_SIGMA, count)
    found, scores = zip(*groups.map(choose, starts))
    return joined(found).of(_leaders(np.vstack(scores), count))


def _misfits(fits: Outcome, own_count: int) -> Floats:
    """In standard errors: how much each group's residuals exceed the rest, and follow a pattern."""
    sse, rows = fits.sse.copy(), fits.rows.copy()
    dof = rows - own_count
    is_fitted = True if math.isfinite(sse.sum()) else sse == sse
    variance = sse.sum(where=is_fitted) / dof.sum(where=is_fitted)
    spread = 2 / 9 / dof  # the cube root of a variance is near normal (Wilson and Hilferty, 1931)
    excess = (np.cbrt(sse / dof / variance) - 1 + spread) / np.sqrt(spread)
    scores = np.array([excess, fits.lagged / sse * np.sqrt(rows)]).T
    scores[~np.isfinite(scores)] = -np.inf
    return scores


def worst_fitted(
    groups: Groups, starts: list[Floats], fits: Outcome, own_count: int
) -> Witnesses | None:
    """The groups that a joint fit suits least, if it may have missed what they hold.

    A baseline can hide a group's signal until it is fitted away.
    """
    scores = _misfits(fits, own_count)
    stands_out = scores.max() > math.sqrt(2 * math.log(len(fits))) + _BEYOND_CHANCE
    if not stands_out and 2 * np.count_nonzero(fits.is_weak) < len(fits):
        return None
    places = np.sort(which := _leaders(scores, len(fits)))
    return at(groups, starts, places).of(np.searchsorted(places, which))
