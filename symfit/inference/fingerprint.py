"""Notice that rows which were too large to copy are no longer those that were fitted."""

from __future__ import annotations

import math

import numpy as np

from symfit.data.rows.stores import Rows
from symfit.engine.core.state import BY_LINES, EPSILON, ROWS, SUM_SQUARED, Summary
from symfit.engine.outcome import Outcome
from symfit.errors import SymfitError
from symfit.solve.passes import point_of, summarise
from symfit.solve.problem import Problem

CHANGED = "The data have changed since the fit, and were too large to keep a copy of. Fit again."
# Sums over the response and the weights come out alike to this share, in any order.
_SAME_SUM = 1e-12
# The last step's error is predicted, not measured, and is right to this share of itself; apart
# from the rounding of the residuals, which a formula that cancels can magnify this much.
_SAME_ERROR, _ROUGHNESS = 1e-10, 100.0
# The deviance is predicted from the expected curvature, and so only to this many variances.
_SAME_DEVIANCE = 1e-3


def check_unchanged(problem: Problem, fit: Outcome, rows: Rows) -> None:
    """One pass gives the rows' number, their variation, and their error at the fitted values."""
    if not rows.is_visibly_changed:
        engine, request = problem.engine, problem.engine.request()
        request.point[:], request.units[:], request.care = point_of(problem, fit), 1.0, BY_LINES
        request.is_survey, request.level = True, fit.mean
        first = rows.head().take(slice(1))
        if problem.equation.selector:
            request.factors[:] = fit.factors
        summary = engine.summary(summarise(problem, rows, request.memory))
        with np.errstate(all="ignore"):
            level = problem.equation.observed(first.variables, first.response)[0]
            # A likelihood's weights have moved since the fit totalled the response.
            is_alike = summary.survey.rows == fit.rows and problem.noise.likelihood
            if (is_alike or _has_same_survey(fit, summary, level)) and _has_same_error(
                problem, fit, summary
            ):
                return
    raise SymfitError(CHANGED)


def _has_same_survey(fit: Outcome, summary: Summary, level: float) -> bool:
    """The fit summed the response from `level`, that of its first row, which may be an outlier."""
    survey = summary.survey
    if (survey.rows, survey.unclean) != (fit.rows, 0):
        return False
    bits = survey.extent ^ ((survey.extent >> 63) & np.iinfo(np.int64).max)  # undoes `ordered`
    is_same_weight = abs(survey.weight - fit.weight) <= _SAME_SUM * fit.weight
    if not (is_same_weight and np.array_equal(bits.view(np.float64), fit.extent)):
        return False
    if len(summary.parts):  # whose variation is about each part's own mean; the error will tell
        return bool(np.array_equal(summary.parts[:, ROWS], fit.parts[:, ROWS]))
    if fit.sst == math.inf:  # from an overload in a robust fit
        return not survey.response_squared < math.inf
    squares = fit.sst + fit.weight * ((level - fit.mean) ** 2 + (EPSILON * fit.mean) ** 2)
    shift = survey.response / fit.weight  # of the mean
    return bool(
        abs(shift) <= _SAME_SUM * math.sqrt(squares / fit.weight) + EPSILON * abs(fit.mean)
        and abs(survey.response_squared - shift * survey.response - fit.sst) <= _SAME_SUM * squares
    )


def _has_same_error(problem: Problem, fit: Outcome, summary: Summary) -> bool:
    squares, size = summary.gram[..., 0].diagonal(), fit.weight * fit.mean**2
    if problem.is_centred:  # the constant term comes off first, or in pairs
        size = fit.sst + EPSILON * size
    else:
        size += (
            summary.parts[:, SUM_SQUARED].sum()
            + fit.sst
            + np.nan_to_num(squares[:-1] * fit.params**2, posinf=0.0).sum()
        )
    found, known = squares[-1], fit.sse
    if known == math.inf:
        return not found < math.inf
    rounding = _ROUGHNESS * EPSILON * math.sqrt(size)
    blur = _SAME_ERROR * known + rounding * (math.sqrt(known) + rounding)
    if problem.noise.likelihood and not problem.noise.loss:
        found, known = summary.tallies.deviance, fit.objective
        blur += _SAME_DEVIANCE
    return bool(abs(found - known) <= blur)
