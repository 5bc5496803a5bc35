"""Score many starts, run the promising ones, and sort where they end."""

from __future__ import annotations

from typing import Any

import numpy as np

from symfit.data.rows.chunk import Curves
from symfit.data.table import Floats
from symfit.engine.calls import Effort
from symfit.engine.outcome import Outcome
from symfit.solve.passes import ONE_STEP, solve_each
from symfit.solve.problem import Problem

# Another minimum may be the lowest for a like curve if it misses this curve's by less than this
# share of the response's variation, or by less than this factor.
_RIVAL, _NEAR_RIVAL = 0.003, 1.5


def by_error(errors: Floats) -> Any:
    """The places of the finite ones, the least first."""
    return errors.argsort(kind="stable")[: np.count_nonzero(np.isfinite(errors))]


def distinct(errors: Floats, share: float) -> Any:
    """As `by_error`, with only one of those that differ by less than this share."""
    order = by_error(errors)
    return order[np.diff(errors[order], prepend=-np.inf) > share * errors[order]]


def rival_limit(least: Floats, variation: Floats) -> Floats:
    return np.maximum(least + _RIVAL * variation, _NEAR_RIVAL * least)


def run_each(problem: Problem, curves: Curves, starts: Floats, effort: Effort) -> Outcome:
    """`starts` has the same number of rows for each curve, and the outcomes are in that order."""
    count, size = starts.shape[-2:]
    spans = curves.spans.repeat(count, 0)
    return solve_each(problem, curves.chunk, starts.reshape(-1, size), effort, spans=spans)


def leaders(problem: Problem, curves: Curves, starts: Floats, runs: int) -> Floats:
    """Each curve's starts that score best, with the linear parameters solved."""
    scored, count = run_each(problem.only_linear, curves, starts, ONE_STEP), starts.shape[-2]
    places = scored.sse.reshape(-1, count).argsort()[:, :runs]
    return scored.params.take(places + np.arange(0, len(scored), count)[:, None], 0)
