"""Starts for a fit whose noise depends on the fitted value.

The search is by least squares, which can solve amplitudes exactly but needs its weights beforehand.
Equal weights overlook what only small values show. Weights from the data themselves see that, but
turn away from a peak of few counts. So it searches under both, and then under the weights of the
best fit so far; the deviance chooses.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.table import Floats
from symfit.engine.outcome import Outcome
from symfit.noise import POOLED_WEIGHTS
from symfit.solve.passes import curve_at
from symfit.solve.problem import Problem
from symfit.solve.start.search import Minima, Source
from symfit.solve.start.sources.squares import least_squares

# No row counts for more than this many times the median one, as one of zero would.
_HEAVIEST = 1e4
# Far in a tail the curve may underflow where there is a count. Each shape is then changed so much.
_WIDENINGS = (4.0, 0.25)


def _weights_at(problem: Problem, chunk: Chunk, values: Floats) -> Floats:
    noise, equation = problem.noise, problem.equation
    assert noise.likelihood is not None
    if noise.is_discrete:  # half a count more on each side keeps a row off the edge
        trials = 1.0 if chunk.weights is None else chunk.weights
        values = (values.clip(0, None if chunk.weights is None else 1) * trials + 0.5) / (
            trials + 1
        )
    columns = dict(zip((*equation.columns, *noise.likelihood.extras), chunk.variables))
    columns[equation.response_name] = equation.observed(chunk.variables, chunk.response)
    weights = noise.deviation(chunk.weights, values, columns) ** -2.0 + np.zeros(chunk.size)
    if not (is_usable := np.isfinite(weights) & (weights > 0)).any():
        return np.ones(chunk.size)
    typical = np.median(weights[is_usable])
    most = np.inf if noise.name else _HEAVIEST * typical
    return np.where(is_usable, np.minimum(weights, most), typical)


@lru_cache(maxsize=256)
def _weighted(problem: Problem) -> Problem:
    """One object for each, whose plans are then known again."""
    return replace(problem.plain, noise=POOLED_WEIGHTS)


class FromWeights(Source):
    distinct, tie = 1e-6, 1e-7

    def __init__(self, problem: Problem, chunk: Chunk, given: Floats, hints: Floats | None) -> None:
        super().__init__(problem, chunk)
        self.given, self.hints = given, hints
        self.squares = _weighted(problem)

    def under(self, weights: Floats, minima: Minima) -> Iterator[Floats]:
        chunk = self.chunk._replace(weights=weights)
        if found := least_squares(self.squares, chunk, self.given, self.hints):
            params = found.fit.params
            yield params[None]
            is_widened = np.diag(self.squares.is_shape)[self.squares.is_shape]
            if not minima:
                yield np.vstack([np.where(is_widened, by * params, params) for by in _WIDENINGS])

    def proposals(self, minima: Minima) -> Iterator[Floats]:
        problem, chunk = self.problem, self.chunk
        observed = problem.equation.observed(chunk.variables, chunk.response)
        yield from self.under(_weights_at(problem, chunk, observed), minima)
        if minima and minima.best.is_sound and not self.squares.is_shape.any():
            return
        yield from self.under(
            np.ones(chunk.size) if chunk.weights is None else chunk.weights, minima
        )
        if not minima:  # least squares may leave a row where its variance is undefined
            yield np.where(np.isnan(self.given), 1.0, self.given)[None]
        elif minima.agreeing_rounds == 1 or len(problem.roles.components) != 1:
            columns = chunk.variables[: len(problem.equation.columns)]
            fitted = curve_at(problem, minima.best, columns, chunk.size, False)[0]
            yield from self.under(_weights_at(problem, chunk, fitted), minima)

    def errors(self, fits: Outcome) -> Floats:
        return fits.objective

    def blur(self, fit: Outcome) -> float:
        return 0.0  # a row at the edge of the domain fills the response's weighted variation
