"""Fitted curves drawn without noise, to find and confirm other parameters that draw them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from symfit.data.rows.chunk import Chunk, Curves
from symfit.data.rows.groups import spans_of
from symfit.data.table import Floats
from symfit.engine.calls import Effort
from symfit.engine.outcome import Outcome
from symfit.formula.equation import Equation
from symfit.formula.language.tree import Node, evaluate
from symfit.noise import Noise, choose_noise
from symfit.solve.passes import ONE_STEP, solve_each
from symfit.solve.problem import Problem
from symfit.solve.states import with_flow, with_states
from symfit.solve.tidy.spelling import are_respelled, proposed_flips, respelled

# Two curves are one if they differ by this share of their range, or by this share of their size,
# which is rounding.
_SAME_CURVE, _ROUNDING = 1e-8, 1e-13
# An integrated curve is less exact, and one that takes more steps than this is not worth tracing.
_SAME_INTEGRAL, _MOST_STEPS = 3e-7, 4000
# A curve is traced at so many points, and so many more for each parameter.
_POINTS, _POINTS_A_PARAMETER = 24, 4
# With no noise, a solve that is going to arrive does so in a few dozen steps.
EXACTLY = Effort(1e-6, 60)
_NEWTON_STEPS, _NUDGE = 6, 1e-7


def unweighted(problem: Problem) -> Problem:
    problem = replace(problem.plain, noise=noise_of_tracings(problem.equation), factors=None)
    return with_flow(problem, most_steps=_MOST_STEPS) if problem.equation.system else problem


def noise_of_tracings(equation: Equation) -> Noise:
    """Several responses are weighted by their ranges, so that their units have no say."""
    return choose_noise(None, equation.selector, None, None, pooled=equation.selector is not None)


def point_count(problem: Problem) -> int:
    return _POINTS * len(problem.equation.parts) + _POINTS_A_PARAMETER * len(problem.fixed)


def points_along(equation: Equation, curves: Curves, count: int) -> list[Floats]:
    """By variable, a row of points for each curve. Every other one lies between two of its rows,
    since a wave's alias meets it on all of those."""
    jitter = np.random.default_rng(0).random(count)
    places = (np.arange(count) + jitter) / count * (curves.sizes[:, None] - 1)
    rows = places.astype(np.int64)
    shares, points = (places - rows) * (np.arange(count) % 2), []
    for column in curves.chunk.variables[: len(equation.variables)]:
        at = rows + curves.spans[:, :1] * (len(column) == curves.chunk.size)
        points.append(column[at] + shares * (column.take(at + (shares > 0)) - column[at]))
    return points


def _responses(side: Node, values: Floats) -> Floats:
    """What the left side turns into these values, or NaN: the engine applies that side itself."""
    if side.kind == "name":
        return values

    def left(response: Floats) -> Floats:
        return evaluate(side, {side.names[0]: response})

    below_one = 1 - np.geomspace(1e-12, 0.5, 200)
    grid = np.concatenate([np.geomspace(1e-60, 1e60, 4000), below_one, 100 * below_one])
    if not np.isfinite(left(grid)).any():
        grid = -grid
    grid = grid[np.isfinite(left(grid))]
    if not len(grid):
        return values * np.nan
    grid = grid[left(grid).argsort()]
    found = np.interp(values, left(grid), grid)
    for _ in range(_NEWTON_STEPS):
        here = left(found)
        step = (values - here) * found * _NUDGE / (here - left(found * (1 - _NUDGE)))
        found = found + np.where(np.isfinite(step), step, 0.0)
    return np.where(np.isclose(left(found), values, _SAME_CURVE, _ROUNDING), found, np.nan)


def _draw(problem: Problem, points: list[Floats], params: Floats) -> Floats:
    equation = problem.equation
    values = dict(zip(equation.parameters, params.T[:, :, None])) | dict(
        zip(equation.columns, points)
    )
    return evaluate(equation.model, with_states(problem, values))


@np.errstate(all="ignore")
def on_own_curves(problem: Problem, params: Floats, curves: Curves) -> Curves:
    """Rows whose least squares are these fits. Those of a fit by distance lie on its curve."""
    if not problem.noise.distance:
        return curves
    equation, sizes = problem.equation, curves.sizes
    spans = spans_of(sizes)
    own = np.arange(sizes.sum()) - spans[:, 0].repeat(sizes)
    rows = own + curves.spans[:, 0].repeat(sizes)
    chunk = curves.chunk.each(lambda c: c[rows if len(c) == curves.chunk.size else own])
    values = dict(zip(equation.parameters, params.repeat(sizes, axis=0).T))
    response = evaluate(equation.model, values | dict(zip(equation.columns, chunk.variables)))
    parts = chunk.variables[len(equation.variables)] if equation.selector else 0 * own
    for place, part in enumerate(equation.parts):
        response = np.where(parts == place, _responses(part.left, response), response)
    is_drawn = np.isfinite(response)  # a row's error may have carried it past the curve's end
    counts = np.bincount(np.arange(len(sizes)).repeat(sizes)[is_drawn], minlength=len(sizes))
    return Curves(chunk._replace(response=response).take(is_drawn), spans_of(counts))


class Tracing(NamedTuple):
    """Each array has a row for each curve."""

    problem: Problem  # unweighted
    points: list[Floats]
    values: Floats
    responses: Floats
    allowed: Floats  # how far another curve may be from each value, and still be the same

    @classmethod
    def of(cls, problem: Problem, points: list[Floats], params: Floats) -> Tracing:
        """`points` holds the variables. The parts take turns, two points each."""
        equation, shape = problem.equation, points[0].shape
        parts = np.arange(shape[1]) // 2 % len(equation.parts)
        if equation.selector:
            points = [*points, np.broadcast_to(parts.astype(float), shape)]
        values = _draw(problem, points, params)
        responses, allowed = np.empty((2, *values.shape))
        for place, part in enumerate(equation.parts):
            own = values[:, parts == place]
            responses[:, parts == place] = found = _responses(part.left, own)
            high, low = (
                pick.reduce(np.where(np.isfinite(found), own, np.nan), axis=1, keepdims=True)
                for pick in (np.fmax, np.fmin)
            )
            reach = _SAME_CURVE * (high - low) + _ROUNDING * np.maximum(high, -low)
            reach += _SAME_INTEGRAL * np.maximum(high, -low) if equation.system else 0.0
            allowed[:, parts == place] = reach
        # A point at which there is no curve gives way to one at which there is.
        is_finite = np.isfinite(responses)
        stand_ins = is_finite.argmax(axis=1)[:, None]
        *points, values, responses, allowed = (
            np.where(is_finite, each, np.take_along_axis(each, stand_ins, axis=1))
            for each in (*points, values, responses, allowed)
        )
        return cls(problem, points, values, responses, allowed)

    def take(self, curves: Any) -> Tracing:
        if np.array_equal(every := np.arange(len(self.values)), every[curves]):
            return self
        points = [each[curves] for each in self.points]
        arrays = self.values, self.responses, self.allowed
        return Tracing(self.problem, points, *(each[curves] for each in arrays))

    def solve(self, is_free: Any, starts: Floats, effort: Effort) -> Outcome:
        count, size = self.values.shape
        chunk = Chunk(tuple(each.ravel() for each in self.points), self.responses.ravel())
        if self.problem.noise.column:
            ranges = np.where(self.allowed > 0, self.allowed / _SAME_CURVE, 1.0)
            chunk = chunk._replace(weights=ranges.ravel() ** -2.0)
        spans = size * (np.arange(count)[:, None] + np.array([0, 1]))
        return solve_each(self.problem.holding(~is_free), chunk, starts, effort, spans=spans)

    def refitted(self, is_free: Any, starts: Floats) -> Floats:
        if not is_free.any():
            return starts.copy()
        is_linear = not (is_free & self.problem.is_shape).any()
        # A second step mends the rounding of the first.
        for effort in (ONE_STEP, ONE_STEP) if is_linear else (EXACTLY,):
            starts = self.solve(is_free, starts, effort).params.copy()
        return starts

    def is_drawn_by(self, params: Floats) -> Any:
        problem = self.problem
        gaps = abs(_draw(problem, self.points, params) - self.values)
        is_same = (gaps <= self.allowed).all(axis=1)
        return is_same & ((problem.lower <= params) & (params <= problem.upper)).all(axis=1)

    def respelled(self, params: Floats, given: Floats) -> Floats:
        """With only signs, phases and orders changed, so that each stays on its branch."""

        def redraw(curves: Any, before: Floats, moved: Floats) -> tuple[Floats, Any]:
            tracing = self.take(curves)
            moved = tracing.refitted(self.problem.is_linear, moved)
            return moved, tracing.is_drawn_by(moved) & are_respelled(self.problem, before, moved)

        return respelled(self.problem, list(proposed_flips(self.problem)), redraw, params, given)
