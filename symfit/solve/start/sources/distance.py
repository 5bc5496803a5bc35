"""Starts for a fit by orthogonal distance.

Least squares flattens a curve whose x has errors, and from there a steep one may be out of reach:
the way to a line of the other sign leads through the vertical. Curves through a few rows each are
not flattened, so they compete with it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from symfit.data.rows.chunk import Chunk, Curves
from symfit.data.table import Floats
from symfit.engine import tasks
from symfit.engine.calls import Effort
from symfit.engine.outcome import Outcome
from symfit.formula.language.tree import evaluate
from symfit.solve.distances import sigmas_of
from symfit.solve.passes import solve_each
from symfit.solve.problem import Problem
from symfit.solve.start.runs import by_error, distinct
from symfit.solve.start.search import Found, Minima, Source
from symfit.solve.start.sources.implicit import implicit_starts
from symfit.solve.start.sources.squares import least_squares

# Far from the data a row's nearest point is dear, so starts compete on few rows, and roughly.
_FEW_ROWS, _ROWS_A_PARAMETER = 64, 8
_MEASURE, _ROUGH, _LONG_ROUGH = Effort(1e-2, 0), Effort(1e-2, 30, 0.01), Effort(1e-2, 100, 0.01)
# So many curves through a few rows are tried; so many starts take steps, and so many go to the end.
_SUBSETS, _RUNS, _LEADERS = 32, 12, 3
# The search for an implicit curve ends once so many rounds have found one minimum.
_AGREED, _MOST_ROUNDS = 2, 8
# Rough runs to one minimum agree to within this share of the error.
_ROUGHLY_SAME = 1e-3
# An unremarkable value for each parameter, at which a row outside the model's domain shows.
_ANY_VALUE = 0.7
# Errors below this share of a variable's spread flatten a curve by a hundredth at most.
_MILD = 0.1


def _few_rows(problem: Problem, chunk: Chunk) -> Chunk:
    """The responses of a row have one nearest point, so they stay together."""
    if problem.equation.selector:
        return chunk
    return chunk.spread(max(_FEW_ROWS, _ROWS_A_PARAMETER * problem.free_count))


def _leaders(runs: Outcome) -> Floats:
    return runs.params[distinct(runs.sse, _ROUGHLY_SAME)[:_LEADERS]]


def _raced(problem: Problem, few: Chunk, starts: Floats) -> Floats:
    """Where the best of the starts lead, roughly."""
    chosen = by_error(solve_each(problem, few, starts, _MEASURE).sse)[:_RUNS]
    return _leaders(solve_each(problem, few, starts[chosen], _ROUGH))


def through_few_rows(problem: Problem, chunk: Chunk, start: Floats, rng: Any) -> Floats:
    """Least squares on random sets of just enough rows."""
    size = problem.free_count + (problem.equation.selector is not None) * problem.free_count
    if chunk.size <= size or not size:
        return np.empty((0, len(start)))
    rows = rng.random((_SUBSETS, chunk.size)).argpartition(size, axis=1)[:, :size]
    spans = size * (np.arange(_SUBSETS)[:, None] + np.array([0, 1]))
    found = solve_each(problem.plain, chunk.take(rows.ravel()), start, _ROUGH, spans=spans).params
    return found[np.isfinite(found).all(axis=1)]


def _least_squares(
    problem: Problem, chunk: Chunk, given: Floats, hints: Floats | None
) -> Found | None:
    """Its error may have carried a row out of the model's domain, as to below 0 in log(x)."""
    equation = problem.equation
    values = dict.fromkeys(equation.parameters, _ANY_VALUE)
    curve = evaluate(equation.model, values | dict(zip(equation.columns, chunk.variables)))
    inside = chunk.take(np.isfinite(curve + chunk.response))
    found = least_squares(problem.plain, chunk, given, hints)
    if found is None and problem.free_count <= inside.size < chunk.size:
        return least_squares(problem.plain, inside, given, hints)
    return found


class FromFewRows(Source):
    """For an explicit model: its least squares, and the curves that compete with that."""

    def __init__(self, problem: Problem, chunk: Chunk, given: Floats, hints: Floats | None) -> None:
        super().__init__(problem, chunk)
        self.squares = _least_squares(problem, chunk, given, hints)

    def proposals(self, minima: Minima) -> Iterator[Floats]:
        if self.squares is None:
            return
        problem, start = self.problem, self.squares.fit.params
        # A fast enough wave comes near every row, so its frequency is left to least squares.
        if problem.roles.waves:
            yield start[None]
            return
        rivals = through_few_rows(problem, self.chunk, start, np.random.default_rng(1))
        yield np.vstack([start, _raced(problem, _few_rows(problem, self.chunk), rivals)])

    def admitted(self, fits: Outcome) -> Outcome:
        """A curve that folds into vertical lines comes near every row too, and no one means it."""
        return fits[fits.is_sound] if fits.is_sound.any() else fits

    def choose(self, minima: Minima) -> Found:
        return Found(minima.best, self.squares.notes if self.squares else ())


class FromRoughDistance(Source):
    """Far from the rows an implicit curve may not even exist, so runs begin on a rough distance."""

    distinct, tie = 1e-7, 1e-7

    def __init__(self, problem: Problem, chunk: Chunk, given: Floats) -> None:
        super().__init__(problem, chunk)
        self.given = given

    def proposals(self, minima: Minima) -> Iterator[Floats]:
        problem = self.problem
        assert problem.noise.distance is not None
        distance = problem.noise.distance._replace(is_rough=True)
        rough = replace(problem, noise=replace(problem.noise, distance=distance))
        rng, few = np.random.default_rng(1), _few_rows(problem, self.chunk)
        for _ in range(_MOST_ROUNDS):
            starts = implicit_starts(problem, few, self.given, rng)
            if len(starts):
                starts = np.vstack([starts, through_few_rows(problem, few, starts[0], rng)])
            yield _raced(problem, few, _leaders(solve_each(rough, few, starts, _LONG_ROUGH)))

    def patience(self, minima: Minima) -> float:
        is_agreed = minima.agreeing_rounds >= (_AGREED if self.problem.plain.is_shape.any() else 1)
        return 0 if is_agreed and minima.best.is_sound else _MOST_ROUNDS


def _sums(curves: Curves, values: Floats) -> Floats:
    """Over each curve's rows."""
    if len(values) != curves.chunk.size:
        return np.full(len(curves.spans), values.sum())
    return np.add.reduceat(np.append(values, 0.0), curves.spans.ravel())[::2]


def need_no_rivals(problem: Problem, curves: Curves, fits: Outcome) -> Any:
    """Which of many fits, that began from least squares, a search of its own would not change."""
    chunk, sizes, equation = curves.chunk, curves.sizes, problem.equation
    is_sure = fits.has_signs(tasks.SOUND, lacking=0 if equation.is_implicit else tasks.WEAK)
    dispersion = 1.0 if problem.noise.is_known and not equation.is_implicit else fits.sse / sizes
    data = dict(zip(equation.variables, chunk.variables))
    for name, sigma in sigmas_of(problem, chunk).items():
        x = data[name] - np.nanmean(data[name])
        spread = _sums(curves, x * x) - _sums(curves, x) ** 2 / sizes
        is_sure &= dispersion * _sums(curves, sigma * sigma) <= _MILD**2 * spread
    return is_sure
