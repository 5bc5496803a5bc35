"""Keep a fit from winning on digits that float64 does not have.

Where a formula cancels, its rounding is one more curve that the parameters can scale and fit to
the noise. So fits are compared by the most that their error could be in exact arithmetic.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.table import Floats
from symfit.engine.core import state
from symfit.engine.outcome import Outcome
from symfit.errors import SymfitError
from symfit.formula.parse import parse
from symfit.formula.rounding import rounding_bound
from symfit.formula.tree import Node
from symfit.solve.problem import Problem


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
    values = dict(
        zip(equation.parameters, fits.params.T[..., None] if len(fits) > 1 else fits.params[0])
    )
    bounds = rounding_bound(model, values | dict(zip(equation.variables, chunk.variables)))
    squares = np.broadcast_to(bounds * bounds, (len(fits), chunk.size))
    if chunk.weights is not None:
        is_sigma = problem.noise.weighting == state.BY_SIGMA
        squares = squares * (chunk.weights**-2.0 if is_sigma else chunk.weights)
    return (np.sqrt(fits.sse) + np.sqrt(squares.mean(axis=1) * fits.rows)) ** 2
