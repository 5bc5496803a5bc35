"""How far parameters can move from a fit before its terms cancel, and rounding blurs the error."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from symfit.data.rows.stores import Rows
from symfit.data.table import Floats
from symfit.formula.derivatives.rounding import rounding_bound
from symfit.inference.fitted import Fitted
from symfit.solve.problem import Problem

_ROWS = 64  # enough for the mean size of rounding and of residuals
# The error is not trusted once the bound on rounding is this share of the residuals, and has grown
# by this factor since the best fit.
_BLURRED, _GROWN = 1e-4, 100
# The inner fence is at this share of the outer, which is where the blur begins.
_INNER = 0.1
_NO_BLUR = 1e-200  # which still divides


class Blur:
    def __init__(self, fit: Fitted, rows: Rows) -> None:
        self._equation, self._best, sample = fit.equation, fit.outcome.params, rows.sample(_ROWS)
        self._data = dict(zip(fit.equation.columns, sample.variables))
        response = fit.equation.observed(sample.variables, sample.response)
        self._factors: Any = 1.0  # which keep a response in large units from deciding for all
        if fit.equation.selector:
            self._factors = fit.outcome.factors[self._data[fit.equation.selector].astype(np.intp)]
        misses = np.mean(self._factors * abs(response - fit.curve(list(sample.variables))[0]))
        self._at_best = self._at(self._best)
        self._allowed = max(_BLURRED * misses, _GROWN * self._at_best)

    def _at(self, params: Floats) -> Any:
        if self._equation.system:  # whose states have no terms that could cancel
            return _NO_BLUR
        values = dict(zip(self._equation.parameters, params))
        return np.mean(self._factors * rounding_bound(self._equation.model, self._data | values))

    def spoils(self, params: Floats) -> bool:
        return bool(self._at(params) > self._allowed)

    def fences(self, problem: Problem) -> list[Problem]:
        """With inner and outer bounds on the amplitudes, which would run on to fit rounding."""
        largest = abs(self._best[problem.is_linear]).max(initial=0)
        outer = self._allowed / self._at_best * largest
        reach = np.where(problem.is_linear & ~problem.fixed & (outer > 0), outer, np.inf)
        return [
            replace(
                problem,
                lower=np.maximum(problem.lower, self._best - share * reach),
                upper=np.minimum(problem.upper, self._best + share * reach),
            )
            for share in (_INNER, 1.0)
        ]
