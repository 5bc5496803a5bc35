"""How well each response is fitted, in its own units."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from symfit.engine.core.state import ROWS, SQUARES_LEFT, SUM_SQUARED
from symfit.engine.outcome import Outcome
from symfit.formula.equation import Equation
from symfit.solve.problem import Problem


class Figures(NamedTuple):
    """Numbers for one fit, and arrays for many."""

    n: Any  # a complex value is two observations
    sse: Any
    noise: Any  # the standard deviation that the errors assume, at weight 1; NaN where it is given
    r2: Any


def places_by_response(equation: Equation) -> dict[str, list[int]]:
    """The places of each response's parts."""
    places: dict[str, list[int]] = {response.name: [] for response in equation.responses}
    for place, part in enumerate(equation.parts):
        places[equation.responses[part.response].name].append(place)
    return places


@np.errstate(all="ignore")
def figures_of(problem: Problem, fit: Outcome, places: Sequence[int]) -> Figures:
    """Of some parts that have one noise level."""
    rows, sse, variation, factor = fit.rows, fit.sse, fit.sst, 1.0
    if problem.equation.selector:
        rows, factor = fit.parts[..., places, ROWS].sum(-1), fit.factors[..., places[0]]
        squares, variation = fit.by_part(SQUARES_LEFT), fit.by_part(SUM_SQUARED)
        # The parts were summed before the last short step.
        share = np.nan_to_num(squares[..., places].sum(-1) / squares.sum(-1))
        sse, variation = share * fit.plain_sse, variation[..., places].sum(-1)
    is_estimated = (rows > 0) & (not problem.noise.is_known)
    return Figures(
        np.nan_to_num(rows).astype(np.int64),
        sse + 0.0,
        np.where(is_estimated, np.sqrt(fit.variance) / factor, np.nan),
        np.where(variation > 0, 1 - sse / variation, np.nan),
    )


def by_response(problem: Problem, fit: Outcome) -> dict[str, Figures]:
    found = {}
    for name, places in places_by_response(problem.equation).items():
        figures = figures_of(problem, fit, places)
        found[name] = figures if fit.values.ndim > 1 else Figures(*(f.item() for f in figures))
    return found


def robust_scales(problem: Problem, fit: Outcome) -> dict[str, float]:
    """Where the loss bends: for each response in its own units, if they have a level each."""
    if problem.levels == 1:
        return {problem.equation.responses[0].name: float(fit.robust_scale)}
    scales = fit.robust_scale / fit.factors
    return {n: float(scales[own[0]]) for n, own in places_by_response(problem.equation).items()}
