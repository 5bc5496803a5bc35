"""Values that follow from the parameters, with errors from their gradient and the covariance.

The covariance is root.T @ root. So a value's variance is the sum of its squared derivatives along
the rows of that root, which keeps its digits where the parameters are strongly correlated.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from symfit.data.table import Floats
from symfit.engine.outcome import Outcome
from symfit.errors import SymfitError
from symfit.formula.derivatives.gradient import Varied, varied
from symfit.formula.language.derivation import INFINITY, Derivation, Query
from symfit.inference.derived.curve_analysis import DrawnCurve
from symfit.inference.fitted import Interval, checked_level
from symfit.solve.passes import moves_at
from symfit.solve.problem import Problem


class Derived(NamedTuple):
    """Numbers for one fit, and arrays for many."""

    value: Any
    stderr: Any
    interval: Interval


def _answer(problem: Problem, fit: Outcome, query: Query, args: Sequence[Varied]) -> Varied:
    part = [float(query.part)] if problem.equation.selector else []

    def draw(points: Floats, along: int = 0) -> Floats:
        places = [arg.value for arg in args] if query.kind == "curve" else [0.0]
        inputs = fit.extent[len(places) : len(problem.equation.variables)]
        places += [low if low == high else math.nan for low, high in inputs]
        columns = [points if v == along else np.full(len(points), x) for v, x in enumerate(places)]
        columns += [np.full(len(points), number) for number in part]
        return moves_at(problem, fit, columns, len(points))

    def curve(along: int = 0) -> DrawnCurve:
        low, high = fit.extent[along]
        if math.isnan(low):  # a loaded record may have no range, and a slope needs only a scale
            low = high = float(args[along].value)
        return DrawnCurve(lambda points: draw(points, along), low, high, int(fit.rows))

    if query.kind in ("peak", "peak_x"):
        return curve().peak()[query.kind == "peak"]
    places = [float(arg.value) for arg in args]
    if query.kind == "area":
        found = curve().area(*places)
    elif query.kind == "slope":
        found = curve().derivative(places[0])
    else:
        found = draw(np.array(places[:1] or [0.0]))[:, 0]
    moves = found[1:]
    for v, arg in enumerate(args):  # a place may be uncertain too, as in curve(ec50)
        if not np.any(arg.moves):
            continue
        if query.kind == "area":
            moves = moves + arg.times((2 * v - 1) * curve().at(places[v])[0])
        else:
            moves = moves + arg.times(
                curve(v).derivative(places[v], 1 + (query.kind == "slope"))[0]
            )
    return Varied(found[0], moves)


def _answers(problem: Problem, fits: Outcome, query: Query, args: Sequence[Varied]) -> Varied:
    shape = fits.params.T.shape
    values, moves = np.full(shape[1], np.nan), np.full(shape, np.nan)
    spread = [Varied(np.broadcast_to(v, shape[1]), np.broadcast_to(m, shape)) for v, m in args]
    for i in np.flatnonzero(~fits.has_failed):
        own = [Varied(value[i], move[:, i]) for value, move in spread]
        values[i], moves[:, i] = _answer(problem, fits[i], query, own)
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
