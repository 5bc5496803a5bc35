"""Among fits that draw the same curve, choose the one that a person would write.

The choice rests on each curve's own parameters and start values alone. `params` has a row for each
curve, and `given` holds the start values, for all or for each, with NaN where there is none.
"""

from __future__ import annotations

import itertools
from functools import lru_cache, partial
from typing import Any

import numpy as np

from symfit.data.rows.chunk import Curves
from symfit.data.table import Floats
from symfit.engine.outcome import is_same
from symfit.formula.derivatives.rounding import rounding_bound
from symfit.formula.structure.shaped import shaped
from symfit.solve.passes import ONE_STEP, solve_each
from symfit.solve.problem import Problem
from symfit.solve.states import with_states
from symfit.solve.tidy.branches import (
    equivalents,
    equivalents_of_each,
    may_gain,
    on_chosen_branch,
    on_other_branches,
)
from symfit.solve.tidy.moves import symmetries_of
from symfit.solve.tidy.order import movable_likes, signed_mask
from symfit.solve.tidy.shapes import numbered_peaks
from symfit.solve.tidy.spelling import are_misspelled, respelled, usual_ranges
from symfit.solve.tidy.tracing import EXACTLY

__all__ = [
    "are_untidy",
    "equivalents",
    "equivalents_of_each",
    "is_usual",
    "may_need_tidying",
    "on_other_branches",
    "tidy",
]
# Enough rows that a wave is steep at one of them. Rounding errors then move a sum of squares by
# twice their size times its root, and by a few times that at most.
_PROBED_ROWS, _ROUNDING_MARGIN = 7, 8.0
# No other branch is likely to be nearer to the start than one within this share of each value.
_NEAR_START = 2.0


def _redraw(
    problem: Problem, curves: Curves, which: Any, params: Floats, moved: Floats
) -> tuple[Floats, Any]:
    """The moved parameters with the linear ones solved again, and whether they fit as well."""
    chunk, spans, problem = curves.chunk, curves.spans[which], problem.only_linear
    effort = ONE_STEP if problem.levels == 1 else EXACTLY  # noise levels take rounds to settle
    old = solve_each(problem, chunk, params, effort, spans=spans)
    new = solve_each(problem, chunk, moved, effort, spans=spans)
    # Where the amplitudes had to change, the error just predicted has cancelled: measure it.
    new = solve_each(problem, chunk, new.params, effort, spans=spans)
    is_equal = is_same(old.sse, new.sse, old.sst)
    if problem.roles.waves and len(rest := np.flatnonzero(~is_equal)):
        # On timestamps an angle has few decimals left, and each way to write it rounds otherwise.
        rounding = _rounding(problem, Curves(chunk, spans[rest]), params[rest])
        rounding *= _ROUNDING_MARGIN * np.sqrt(old.weight[rest] / old.rows[rest])
        blur = rounding * (np.sqrt(old.sse[rest]) + rounding * old.rows[rest])
        is_equal[rest] = abs(new.sse[rest] - old.sse[rest]) <= blur
    return new.params, is_equal


def _rounding(problem: Problem, curves: Curves, params: Floats) -> Floats:
    """A bound on the rounding of each curve's value, from a few of its rows."""
    equation, rows = problem.equation, np.linspace(0, curves.sizes - 1, _PROBED_ROWS).astype(int)
    values = dict(zip(equation.parameters, params.T))
    values |= zip(equation.columns, curves.variables_at(rows))
    return (
        rounding_bound(equation.model, with_states(problem, values)) + np.zeros(rows.shape)
    ).max(axis=0)


@np.errstate(all="ignore")
def tidy(problem: Problem, curves: Curves, params: Floats, given: Floats) -> Floats:
    redraw = partial(_redraw, problem, curves)
    spelled = respelled(problem, symmetries_of(problem).flips, redraw, params, given)
    return on_chosen_branch(problem, curves, spelled, given)


@np.errstate(all="ignore")
def are_untidy(problem: Problem, params: Floats, given: Floats) -> Any:
    """A mask of the curves that `tidy` might move."""
    flips, moves, _ = symmetries_of(problem)
    found = are_misspelled(problem, flips, params, given)
    for move in moves:
        found |= may_gain(problem, move, params, given)
    return found


@lru_cache(maxsize=256)
def _watched(problem: Problem) -> tuple[list[list[int]], list[tuple[int, int]], bool]:
    """The parameters whose order tells a branch, the pairs that must rise whatever their starts,
    and whether a branch shows in no order and no sign."""
    rising = list(itertools.pairwise(numbered_peaks(problem)[:, 1].tolist()))
    rising += [(hill.bottom, hill.top) for hill in shaped(problem.equation).hills]
    orders = [column for likes in movable_likes(problem) for column in likes.T.tolist()]
    is_signed, is_hidden = signed_mask(problem), False
    for move in symmetries_of(problem).moves:
        if not (move.signs[is_signed] < 0).any():
            orders += [[j, int(move.sources[j])] for j in np.flatnonzero(move.is_traded).tolist()]
            is_hidden |= not move.is_traded.any()
    return orders, rising, is_hidden


@lru_cache(maxsize=256)
def _has_branches(problem: Problem) -> bool:
    """Whether there is more to choose than signs and turns."""
    has_order = bool(problem.roles.likes) or len(numbered_peaks(problem)) > 1
    return has_order or bool(shaped(problem.equation).hills or symmetries_of(problem).moves)


def is_usual(problem: Problem, params: Floats, given: Floats) -> bool:
    """A quick look at one fit with no start values: whether `tidy` would surely leave it alone."""
    for value, start, low, high in zip(params.tolist(), given.tolist(), *usual_ranges(problem)):
        if not low < value < high or (start == start and start != value):
            return False
    return not _has_branches(problem)


def may_need_tidying(problem: Problem, params: Floats, given: Floats) -> bool:
    """A quick look at a fit from a full set of start values, which seldom leaves their pattern."""
    orders, rising, is_hidden = _watched(problem)
    values, starts = params.tolist(), given.tolist()
    for j in problem.roles.angles:
        if abs(values[j] - starts[j]) > np.pi:
            return True
    for low, high in rising:
        if values[low] > values[high]:
            return True
    if problem.equation.system:  # where a look at the other branches costs many fits
        is_hidden &= not np.all(
            abs(params - given) <= _NEAR_START * np.minimum(abs(params), abs(given))
        )
    for members in orders:
        if sorted(members, key=values.__getitem__) != sorted(members, key=starts.__getitem__):
            return True
    for value, start in zip(values, starts):
        if value * start < 0 or (start == 0 and value < 0):
            return True
    return is_hidden
