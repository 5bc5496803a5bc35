"""Find the start of a fit by orthogonal distance.

Least squares flattens a curve whose x has errors, and from there a steep one may be out of reach:
the way to a line of the other sign leads through the vertical. Curves through a few rows each are
not flattened, so they compete with it.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from symfit.data.rows.chunk import Chunk, Curves
from symfit.data.table import Floats
from symfit.engine import tasks
from symfit.engine.calls import Effort
from symfit.engine.outcome import Outcome, is_same, stacked
from symfit.formula.language.tree import evaluate
from symfit.solve.distances import sigmas_of
from symfit.solve.passes import solve_each
from symfit.solve.problem import Problem
from symfit.solve.start.search import PURSUE, Found, search
from symfit.solve.start.sources.implicit import implicit_starts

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


def _distinct(runs: Outcome) -> Floats:
    """Where they ended, the best first."""
    runs = runs[runs.sse.argsort()[: np.isfinite(runs.sse).sum()]]
    return runs.params[np.diff(runs.sse, prepend=-np.inf) > _ROUGHLY_SAME * runs.sse]


def _ends_of(problem: Problem, chunk: Chunk, starts: Floats, sure: int = 0) -> Outcome:
    """The minima that the best starts lead to. The first `sure` of them need not compete."""
    few = _few_rows(problem, chunk)
    errors = solve_each(problem, few, starts[sure:], _MEASURE).sse
    chosen = errors.argsort()[: min(np.isfinite(errors).sum(), _RUNS)]
    runs = solve_each(problem, few, starts[sure:][chosen], _ROUGH)
    leaders = np.vstack([starts[:sure], _distinct(runs)[:_LEADERS]])
    ends = solve_each(problem, chunk, leaders, PURSUE)
    return ends[np.isfinite(ends.sse)]


def _best(fits: Outcome) -> Outcome:
    """Of equals, the first that is sound."""
    equals = fits[is_same(fits.sse, fits.sse.min(), fits.sst)]
    return equals[int(equals.is_sound.argmax())]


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
    found = search(problem.plain, chunk, given, hints)
    if found is None and problem.free_count <= inside.size < chunk.size:
        return search(problem.plain, inside, given, hints)
    return found


def _explicit(problem: Problem, chunk: Chunk, given: Floats, hints: Floats | None) -> Found | None:
    if (found := _least_squares(problem, chunk, given, hints)) is None:
        return None
    starts = found.fit.params[None]
    # A wave that is fast enough comes near every row, so its frequency is left to least squares.
    if not problem.roles.waves:
        rivals = through_few_rows(problem, chunk, starts[0], np.random.default_rng(1))
        starts = np.vstack([starts, rivals])
    ends = _ends_of(problem, chunk, starts, sure=1)
    if not len(ends):
        return None
    # So does a curve that folds into vertical lines, which is no minimum, and which no one means.
    return found._replace(fit=_best(ends[ends.is_sound] if ends.is_sound.any() else ends))


def _implicit(problem: Problem, chunk: Chunk, given: Floats) -> Found | None:
    """Far from the rows the curve may not even exist, so the runs begin on a rough distance."""
    assert problem.noise.distance is not None
    distance = problem.noise.distance._replace(is_rough=True)
    rough = replace(problem, noise=replace(problem.noise, distance=distance))
    rng, few = np.random.default_rng(1), _few_rows(problem, chunk)
    best, agreeing = None, 0
    for _ in range(_MOST_ROUNDS):
        starts = implicit_starts(problem, few, given, rng)
        if len(starts):
            starts = np.vstack([starts, through_few_rows(problem, few, starts[0], rng)])
        runs = solve_each(rough, few, starts, _LONG_ROUGH)
        if not len(ends := _ends_of(problem, chunk, _distinct(runs)[:_LEADERS])):
            continue
        found = _best(ends)
        if best is not None and is_same(found.sse, best.sse, best.sst):
            agreeing += 1
        elif best is None or found.sse < best.sse:
            agreeing = 1
        best = found if best is None else _best(stacked([best[None], found[None]]))
        if agreeing >= (_AGREED if problem.plain.is_shape.any() else 1) and best.is_sound:
            break
    return None if best is None else Found(best)


@np.errstate(all="ignore")
def search_by_distance(
    problem: Problem, chunk: Chunk, given: Floats, hints: Floats | None = None
) -> Found | None:
    """As `search`."""
    if problem.equation.is_implicit:
        return _implicit(problem, chunk, given)
    return _explicit(problem, chunk, given, hints)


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
