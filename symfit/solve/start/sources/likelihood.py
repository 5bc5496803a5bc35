"""Find the start of a fit whose noise depends on the fitted value.

The search is by least squares, which can solve amplitudes exactly but needs its weights beforehand.
Equal weights overlook what only small values show. Weights from the data themselves see that, but
turn away from a peak of few counts. So it searches under both, and then under the weights of the
best fit so far; the deviance chooses.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.table import Floats
from symfit.engine.outcome import Outcome, is_same
from symfit.noise import POOLED_WEIGHTS
from symfit.solve.passes import curve_at, solve
from symfit.solve.problem import Problem
from symfit.solve.start.search import PURSUE, Found, search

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


def _is_better(fit: Outcome, best: Outcome) -> bool:
    if is_same(fit.objective, best.objective, 0.0):
        return bool(fit.is_sound and not best.is_sound)
    return bool(fit.objective < best.objective)


def search_by_deviance(
    problem: Problem, chunk: Chunk, given: Floats, hints: Floats | None = None
) -> Found | None:
    squares = replace(problem.plain, noise=POOLED_WEIGHTS)
    best: Found | None = None

    def try_start(start: Floats) -> bool:
        """Say whether it ends at the best minimum so far."""
        nonlocal best
        fit = solve(problem, chunk, start, PURSUE)
        if fit.has_failed:
            return False
        agrees = best is not None and bool(is_same(fit.objective, best.fit.objective, 0.0))
        if best is None or _is_better(fit, best.fit):
            best = Found(fit)
        return agrees

    def try_weights(weights: Floats) -> bool:
        found = search(squares, chunk._replace(weights=weights), given, hints)
        if found is None:
            return False
        agrees = try_start(params := found.fit.params)
        for j in np.flatnonzero(squares.is_shape) if best is None else ():
            for factor in _WIDENINGS:
                try_start(np.where(np.arange(len(params)) == j, factor * params, params))
        return agrees

    observed = problem.equation.observed(chunk.variables, chunk.response)
    try_weights(_weights_at(problem, chunk, observed))
    if best is not None and best.fit.is_sound and not squares.is_shape.any():
        return best
    agrees = try_weights(np.ones(chunk.size) if chunk.weights is None else chunk.weights)
    if best is not None and not (agrees and len(problem.roles.components) == 1):
        columns = chunk.variables[: len(problem.equation.columns)]
        fitted = curve_at(problem, best.fit, columns, chunk.size, False)[0]
        try_weights(_weights_at(problem, chunk, fitted))
    if best is None:  # least squares may leave a row where its variance is undefined
        try_start(np.where(np.isnan(given), 1.0, given))
    return best
