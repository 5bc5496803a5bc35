"""Keep a fit from winning on digits that float64 does not have.

Where a formula cancels, its rounding is one more curve that the parameters can scale and fit to
the noise. So fits are compared by the most that their error could be in exact arithmetic.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.table import Floats
from symfit.engine.core import state
from symfit.engine.outcome import Outcome
from symfit.errors import SymfitError
from symfit.formula.derivatives.rounding import rounding_bound
from symfit.formula.language.parse import parse
from symfit.formula.language.tree import Node
from symfit.solve.problem import Problem

# A minimum below this inflation has slopes that agree with its curve, which rounding's do not.
_CLEAR_INFLATION = 1e10
# Rounding matters from this share of the error, which is about what tells two minima apart.
_FLATTERY = 1e-4


@lru_cache(maxsize=32)
def _parsed(text: str) -> Node | None:
    try:
        return parse(text).model if text else None
    except SymfitError:  # longer than a formula may be: the bound on the typed one holds too
        return None


def real_error(problem: Problem, chunk: Chunk, fits: Outcome) -> Floats:
    """The largest SSE that each fit could have. The chunk is its rows, or a sample of them."""
    equation = problem.equation
    model = _parsed(problem.kernel.blueprint.stable_form) or equation.model
    params = fits.params.T[..., None] if len(fits) > 1 else fits.params[0]  # numbers are quicker
    values = dict(zip(equation.parameters, params))
    bounds = rounding_bound(model, values | dict(zip(equation.columns, chunk.variables)))
    squares = np.broadcast_to(bounds * bounds, (len(fits), chunk.size))
    if chunk.weights is not None:
        is_sigma = problem.noise.weighting == state.BY_SIGMA
        squares = squares * (chunk.weights**-2.0 if is_sigma else chunk.weights)
    if equation.selector:
        squares = (
            squares * fits.factors[:, chunk.variables[len(equation.variables)].astype(int)] ** 2
        )
    return (np.sqrt(fits.sse) + np.sqrt(squares.mean(axis=1) * fits.rows)) ** 2


def is_flattered(fits: Outcome, real: Floats) -> Any:
    return real > fits.sse * (1 + _FLATTERY) + state.EXACT * fits.sst


@np.errstate(all="ignore")
def wins_on_rounding(problem: Problem, chunk: Chunk, fit: Outcome, rival: Outcome) -> bool:
    """Whether a fit is worse than its rival, once both are charged for their rounding."""
    if problem.noise.loss or problem.noise.criterion or problem.equation.system:
        return False
    if fit.is_sound and fit.inflation < _CLEAR_INFLATION:
        return False
    real, other = (real_error(problem, chunk, each[None])[0] for each in (fit, rival))
    # A rival that is rounded as much, as any wave on timestamps is, has no more digits to offer.
    is_coarser = (real - fit.sse) / fit.rows > 2 * (other - rival.sse) / rival.rows
    return bool(is_flattered(fit, real) and is_coarser and real / fit.rows > other / rival.rows)
