"""A batch whose weights depend on the fitted values, with those weights held as they ended.

Its errors then compare between fits, which they do not while the weights follow each fit.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.rows.groups import Groups, Part
from symfit.data.rows.stores import GivenRows, Rows
from symfit.data.table import Floats
from symfit.engine.core import state
from symfit.engine.outcome import Outcome
from symfit.solve.many import Solutions
from symfit.solve.passes import curve_at
from symfit.solve.problem import Problem


@np.errstate(all="ignore")
def _weights(problem: Problem, fit: Outcome, chunk: Chunk) -> Floats:
    equation, weighing = problem.equation, problem.noise.weighing
    if fit.has_failed or weighing is None:
        return np.ones(chunk.size)
    own = chunk.variables[: len(equation.columns)]
    fitted = curve_at(problem, fit, own, chunk.size, False)[0]
    columns = dict(zip((*equation.columns, *weighing.others), chunk.variables))
    columns[equation.response_name] = equation.observed(own, chunk.response)
    return np.asarray(problem.noise.deviation(None, fitted, columns) ** -2.0)


def _on_part(function: Callable[..., Any], problem: Problem, part: Part, given: Any) -> Any:
    (fits, extra), curves = given, part.curves
    weights = np.concatenate([_weights(problem, fits[i], curves.one(i)) for i in range(len(fits))])
    weighed = curves._replace(chunk=curves.chunk._replace(weights=weights))
    return function(part._replace(curves=weighed), *extra)


class _FrozenGroups(Groups):
    def __init__(self, problem: Problem, whole: Groups, solutions: Solutions) -> None:
        self._problem, self._whole, firsts = problem, whole, solutions.firsts
        self._fits = [solutions.outcome[first:last] for first, last in zip(firsts, firsts[1:])]
        self.reading, self.origins, self.left_out = whole.reading, whole.origins, whole.left_out
        self.is_borrowed = False  # the caller has checked

    def map(self, function: Callable[..., Any], each: Sequence[Any] | None = None) -> list[Any]:
        extras = [()] * len(self._fits) if each is None else [(entry,) for entry in each]
        given = list(zip(self._fits, extras))
        return self._whole.map(partial(_on_part, function, self._problem), given)

    def one(self, part: int, curve: int) -> Rows:
        chunk = self._whole.one(part, curve).whole()
        weights = _weights(self._problem, self._fits[part][curve], chunk)
        return GivenRows(chunk._replace(weights=weights), self.reading, self.origins)


def frozen(
    problem: Problem, groups: Groups, solutions: Solutions
) -> tuple[Problem, Groups, Solutions]:
    """The same fits, as those of least squares."""
    noise = replace(problem.noise.plain, weighting=state.BY_WEIGHT, weighing=None)
    outcome = solutions.outcome.copy()
    outcome.objective = outcome.sse
    return (
        replace(problem, noise=noise, may_centre=False),
        _FrozenGroups(problem, groups, solutions),
        solutions._replace(outcome=outcome),
    )
