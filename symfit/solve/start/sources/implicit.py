"""Starts for an implicit curve, which has no response to lean on.

The formula's own value is no measure of a fit: it falls to nothing with the formula's scale, and
wherever that flattens out. So it is divided by its gradient. Over all rows together, that gives the
linear parameters in closed form (Taubin, 1991); row by row, it is nearly the distance (Sampson).
"""

from __future__ import annotations

from typing import Any

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.table import Floats
from symfit.solve.distances import sigmas_of, with_gradient
from symfit.solve.passes import ONE_STEP, solve_each
from symfit.solve.problem import Problem
from symfit.solve.start.draws.limits import within_bounds
from symfit.solve.start.draws.scales import OVERWHELMING
from symfit.solve.start.draws.tree import Drawer, Goal
from symfit.solve.start.runs import by_error
from symfit.solve.start.search import PURSUE

_DRAWS = 256
# So many of the best draws are handed on, and so many others of the better half.
_BEST, _OTHERS = 16, 32
# A combination of terms that is this small beside them is rounding, and no curve.
_NEGLIGIBLE = 1e-15


class _Drawer(Drawer):
    """Terms are sized against each other; or against 1, as they are in a ratio to a radius."""

    def goal_at(self, rows: Any) -> Goal | None:
        ones = np.ones(self.count)
        return Goal(ones, level=0 * ones, any_sign=False) if self.rng.random() < 0.5 else None


def _drawn(problem: Problem, chunk: Chunk, given: Floats, rng: Any) -> Floats:
    equation, plain = problem.equation, problem.plain
    names, data = equation.parameters, dict(zip(equation.variables, chunk.variables))
    if not plain.is_shape.any():
        return problem.zero_start[None].copy()
    even = np.ones(chunk.size)
    drawer, lots = _Drawer(equation.model, data, even, set(plain.names(plain.is_linear)), rng), []
    for kept in (given, problem.start) * 2:
        known = {name: value for name, value in zip(names, kept) if value == value}
        values = drawer.draw(_DRAWS // 4, known, even, {})
        lots.append([np.broadcast_to(values[name], _DRAWS // 4) for name in names])
    starts = within_bounds(problem, np.hstack(lots).T, rng)
    return starts[np.isfinite(starts).all(axis=1)]


def _with_linear_solved(problem: Problem, chunk: Chunk, starts: Floats) -> Floats:
    """The least ratio of the formula's squares to its gradient's: a generalised singular vector."""
    linear = np.flatnonzero(problem.plain.is_linear & ~problem.fixed)
    # A set for each linear parameter by itself, and one for none of them.
    sets = np.repeat(starts[None], len(linear) + 1, axis=0)
    sets[..., linear] = OVERWHELMING * np.eye(len(linear) + 1, len(linear))[:, None]
    sigmas = sigmas_of(problem, chunk)
    value, slopes = with_gradient(problem.equation, sets, chunk.variables, sigmas)
    data = dict(zip(problem.equation.variables, chunk.variables))
    reach = max(np.ptp(data[name]) / np.max(sigma) for name, sigma in sigmas.items() if any(sigma))
    terms = np.concatenate([value, *(reach * slopes)], axis=-1)
    terms[:-1] = (terms[:-1] - terms[-1]) / OVERWHELMING
    is_homogeneous = not terms[-1].any()
    terms = np.nan_to_num(terms[: -1 if is_homogeneous else None], posinf=0, neginf=0)
    lengths = np.linalg.norm(terms, axis=-1).T
    lengths[~(np.isfinite(lengths) & (lengths > 0))] = np.inf
    count = len(terms)
    ridge = np.broadcast_to(_NEGLIGIBLE * np.eye(count), (len(starts), count, count))
    matrices = np.concatenate([ridge, terms.transpose(1, 2, 0) / lengths[:, None]], axis=1)
    even, triangle = np.linalg.qr(matrices)
    least = np.linalg.svd(even[:, : count + chunk.size], full_matrices=False)[2][:, -1]
    found = np.linalg.solve(triangle, least[..., None])[..., 0] / lengths
    units = abs(found).max(axis=1) if is_homogeneous else found[:, -1]
    starts = starts.copy()
    starts[:, linear] = found[:, : len(linear)] / units[:, None]
    return starts.clip(problem.lower, problem.upper)


def _by_rough_distance(problem: Problem, chunk: Chunk, starts: Floats) -> Floats:
    """Those that are finite, the nearest first."""
    sigmas = sigmas_of(problem, chunk)
    value, slopes = with_gradient(problem.equation, starts, chunk.variables, sigmas)
    # By the mean size, since a row at a centre has no gradient, and would decide the squares.
    misses = np.mean(abs(value) / np.sqrt((slopes**2).sum(axis=0)), axis=-1)
    return starts[by_error(misses)]


def implicit_starts(problem: Problem, chunk: Chunk, given: Floats, rng: Any) -> Floats:
    """Promising draws, and where the squares of the formula itself lead from those."""
    plain, starts = problem.plain, _drawn(problem, chunk, given, rng)
    if len(starts) and (plain.is_linear & ~problem.fixed).any():
        unscaled = solve_each(plain.only_linear, chunk, starts, ONE_STEP).params
        starts = np.vstack([_with_linear_solved(problem, chunk, starts), unscaled])
    starts = _by_rough_distance(problem, chunk, starts)
    others = rng.permutation(starts[_BEST : len(starts) // 2])[:_OTHERS]
    starts = np.vstack([starts[:_BEST], others])
    moved = solve_each(plain, chunk, starts, PURSUE).params
    return _by_rough_distance(problem, chunk, np.vstack([starts, moved]))
