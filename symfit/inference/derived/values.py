"""Values that follow from the parameters, with errors from their gradient and the covariance.

The covariance is root.T @ root. So a value's variance is the sum of its squared derivatives along
the rows of that root, which keeps its digits where the parameters are strongly correlated.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from symfit.data.rows.chunk import Indices
from symfit.data.table import Floats
from symfit.engine.outcome import Outcome
from symfit.errors import SymfitError
from symfit.formula.derivatives.gradient import Varied, varied
from symfit.formula.language.derivation import INFINITY, Derivation, Query
from symfit.inference.derived.curve_analysis import DrawnCurves, pieces_for
from symfit.inference.fitted import Interval, checked_level
from symfit.solve.passes import moves_at
from symfit.solve.problem import Problem

# Curves are drawn in lots of so many pieces, whose points then stay in the processor's cache.
_PIECES_AT_ONCE = 4096


class Derived(NamedTuple):
    """Numbers for one fit, and arrays for many."""

    value: Any
    stderr: Any
    interval: Interval


def _answer(problem: Problem, fits: Outcome, query: Query, args: Sequence[Varied]) -> Varied:
    """The arguments have a value, and a column of moves, for each fit."""
    count, places = len(fits), [arg.value for arg in args]
    # Where the curve is drawn: the variable's places, and then any inputs that never change.
    held = list(places) if query.kind == "curve" else [np.zeros(count)]
    inputs = fits.extent[:, len(held) : len(problem.equation.variables)].transpose(1, 2, 0)
    held += [np.where(low == high, low, np.nan) for low, high in inputs]
    held += [np.full(count, float(query.part))] if problem.equation.selector else []

    def draw(along: int, which: Indices, points: Floats) -> Floats:
        width = points.shape[1]
        columns = [
            points.ravel() if v == along else x[which].repeat(width) for v, x in enumerate(held)
        ]
        return moves_at(problem, fits[which], columns, points.size)

    def curves(along: int = 0) -> DrawnCurves:
        low, high = fits.extent[:, along].T
        if np.isnan(low).any():  # a loaded record may have no range, and a slope needs only a scale
            low = high = places[along]
        pieces = pieces_for(fits.rows.max())
        return DrawnCurves(partial(draw, along), np.arange(count), low, high, pieces)

    if query.kind in ("peak", "peak_x"):
        return curves().peak()[query.kind == "peak"]
    if query.kind == "area":
        found = curves().area(*places)
    elif query.kind == "slope":
        found = curves().derivative(places[0])
    else:
        found = draw(0, np.arange(count), (places or [np.zeros(count)])[0][:, None])
    moves = found[1:]
    for v, arg in enumerate(args):  # a place may be uncertain too, as in curve(ec50)
        if not np.any(arg.moves):
            continue
        if query.kind == "area":
            slope = (2 * v - 1) * curves().draw(places[v])[0]
        else:
            slope = curves(v).derivative(places[v], 1 + (query.kind == "slope"))[0]
        moves = moves + arg.times(slope)
    return Varied(found[0], moves)


def _answers(problem: Problem, fits: Outcome, query: Query, args: Sequence[Varied]) -> Varied:
    shape, fitted = fits.params.T.shape, np.flatnonzero(~fits.has_failed)
    values, moves = np.full(shape[1], np.nan), np.full(shape, np.nan)
    spread = [Varied(np.broadcast_to(v, shape[1]), np.broadcast_to(m, shape)) for v, m in args]
    is_drawn_once = query.kind == "curve" and not any(np.any(arg.moves) for arg in args)
    pieces = 1 if is_drawn_once else pieces_for(fits.rows[fitted].max(initial=0))
    for first in range(0, len(fitted), size := max(_PIECES_AT_ONCE // pieces, 1)):
        some = fitted[first : first + size]
        own = [Varied(value[some].astype(float), move[:, some]) for value, move in spread]
        values[some], moves[:, some] = _answer(problem, fits[some], query, own)
    return Varied(values, moves)


def parameters_of(problem: Problem, fits: Outcome) -> dict[str, Varied]:
    """Of many fits, each moving along the rows of its covariance's root."""
    roots = fits.root.transpose(2, 1, 0)
    return dict(zip(problem.equation.parameters, map(Varied, fits.params.T, roots)))


def with_errors(found: Varied, fits: Outcome, is_converged: Any, quantile: Any) -> Derived:
    value = found.value + np.zeros(len(fits))
    error = np.hypot.reduce(found.moves + np.zeros(fits.params.T.shape), axis=0, initial=0.0)
    error = np.where(is_converged & np.isfinite(value), error, np.nan)
    return Derived(value, error, Interval(value - quantile * error, value + quantile * error))


@np.errstate(all="ignore")
def derive(
    problem: Problem, fits: Outcome, is_converged: Any, wanted: Sequence[Derivation], level: float
) -> dict[str, Derived]:
    """For many fits."""
    level, found = checked_level(level), {}
    freedoms, places = np.unique(np.nan_to_num(fits.dof), return_inverse=True)
    quantiles = np.take([problem.noise.quantile(level, dof) for dof in freedoms], places)
    known = {INFINITY: Varied(math.inf)} | parameters_of(problem, fits)
    for name, value, queries in wanted:
        for query in queries:
            args = [varied(arg, known) for arg in query.args]
            known[query.key] = _answers(problem, fits, query, args)
        known[name] = varied(value, known)
        found[name] = with_errors(known[name], fits, is_converged, quantiles)
    return found


def last(found: dict[str, Derived], formula: str) -> Derived:
    """The one that was asked for, after the model's own."""
    if not (isinstance(formula, str) and formula.strip(" ;")):
        raise SymfitError('Give one formula to derive, such as "log(2)/k".')
    return found.get(formula.strip()) or found[next(reversed(found))]


def of_one(many: Derived, curve: int = 0) -> Derived:
    value, error, (low, high) = many
    ends = Interval(float(low[curve]), float(high[curve]))
    return Derived(float(value[curve]), float(error[curve]), ends)
