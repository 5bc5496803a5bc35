"""Notice that rows which were too large to copy are no longer those that were fitted."""

from __future__ import annotations

import math

import numpy as np

from symfit.data.rows.stores import Rows
from symfit.engine.core.state import BY_LINES, EPSILON
from symfit.engine.outcome import Outcome
from symfit.errors import SymfitError
from symfit.solve.passes import point_of, summarise
from symfit.solve.problem import Problem

# The response's variation comes out alike to this share, in whatever order it is summed.
_SAME_VARIATION = 1e-12
# The last step's error is predicted, not measured, and is right to this share of itself; apart
# from the rounding of the residuals, which a formula that cancels can magnify this much.
_SAME_ERROR, _ROUGHNESS = 1e-10, 100.0


def check_unchanged(problem: Problem, fit: Outcome, rows: Rows) -> None:
    """One pass gives the rows' number, their variation, and their error at the fitted values."""
    engine, request = problem.engine, problem.engine.request()
    request.point[:], request.units[:], request.care = point_of(problem, fit), 1.0, BY_LINES
    request.is_survey, request.level = True, fit.mean
    summary = engine.summary(summarise(problem, rows, request.memory))
    survey, squares = summary.survey, summary.gram[..., 0].diagonal()
    size = fit.sst + fit.weight * fit.mean**2
    allowed = _SAME_VARIATION * (fit.sst + math.sqrt(fit.sst * size))
    if not problem.is_centred:
        with np.errstate(all="ignore"):
            size += np.nan_to_num(squares[:-1] * fit.params**2, posinf=0.0).sum()
    rounding = _ROUGHNESS * EPSILON * math.sqrt(size)
    blur = _SAME_ERROR * fit.sse + rounding * (math.sqrt(fit.sse) + rounding)
    if not (
        (survey.rows, survey.unclean) == (fit.rows, 0)
        and abs(survey.response_squared - fit.sst) <= allowed + rounding**2
        and abs(squares[-1] - fit.sse) <= blur
    ):
        raise SymfitError(
            "The data have changed since the fit, and were too large to keep a copy of. Fit again."
        )
