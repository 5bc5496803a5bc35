"""Fitted values and residuals, with an entry for each row that the user gave."""

from __future__ import annotations

import operator
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.rows.cluster import ClusterRows
from symfit.data.rows.given import Given, check_as_fitted, check_is_local, given_in
from symfit.data.table import Floats
from symfit.formula.equation import Equation
from symfit.inference.fitted import Fitted
from symfit.inference.prediction import as_stated
from symfit.solve.distances import nearest_points


class ByRow(NamedTuple):
    fitted: Any
    residuals: Any


def has_gap(equation: Equation, chunk: Chunk) -> Any:
    """In any variable. where() and max() would make a number of it."""
    variables = chunk.variables[: len(equation.variables)]
    return reduce(operator.or_, map(np.isnan, variables), np.False_)


def _shaped(equation: Equation, grid: Floats) -> Any:
    """The last axis holds a row's parts, or its replicates."""
    if equation.selector:
        return as_stated(equation, list(np.moveaxis(grid, -1, 0)))
    return grid[..., 0] if grid.shape[-1] == 1 else grid


@np.errstate(all="ignore")
def from_curve(equation: Equation, given: Given, drawn: Floats) -> ByRow:
    """From the curve at each cell that counts."""
    chunk = given.chunk
    is_missing = has_gap(equation, chunk)
    fitted = np.where(is_missing, np.nan, drawn) if np.any(is_missing) else drawn
    residuals = equation.observed(chunk.variables, chunk.response) - fitted
    return ByRow(*(_shaped(equation, given.laid_out(values)) for values in (fitted, residuals)))


def _by_distance(fit: Fitted, given: Given) -> ByRow:
    """An implicit curve has no fitted value, but each row has a nearest point on it."""
    chunk, names, distance = given.chunk, fit.equation.variables, fit.noise.distance
    assert distance is not None
    is_used = ~np.logical_or.reduce([np.isnan(column) for column in chunk.columns])
    found = np.full((1 + len(names), chunk.size), np.nan)
    if fit.status != "failed":
        used = chunk.take(is_used)
        distances, moved = nearest_points(fit.problem, fit.outcome, used)
        nearest = dict(zip(names, used.variables)) | dict(zip(distance.uncertain, moved))
        found[:, is_used] = distances, *nearest.values()
    residuals, *points = (_shaped(fit.equation, given.laid_out(values)) for values in found)
    return ByRow(dict(zip(names, points)), residuals)


def by_row(fit: Fitted, given: Given | None = None) -> ByRow:
    """`given` is for one curve of many."""
    rows = fit.rows
    if given is None:
        check_is_local(rows.reading, isinstance(rows, ClusterRows))
        given = given_in(rows.reading, (chunk for _, chunk in rows.reading.raw()), rows.origins)
    if given.is_lent and not rows.is_borrowed:
        check_as_fitted(given.chunk, rows.whole(), rows.reading.is_sigma)
    if fit.equation.is_implicit:
        return _by_distance(fit, given)
    columns = given.chunk.variables[: len(fit.equation.columns)] or [given.chunk.response]
    return from_curve(fit.equation, given, fit.curve(columns)[0])
