"""Draw all the curves of a batch at once."""

from __future__ import annotations

import math
from operator import attrgetter
from typing import Any

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.rows.given import Given, check_as_fitted
from symfit.data.rows.given_curves import TableCurves
from symfit.data.rows.groups import Groups
from symfit.data.rows.origins import counted
from symfit.data.table import Floats
from symfit.errors import SymfitError
from symfit.inference.batch.fitted_many import FittedMany
from symfit.inference.fitted import Fitted
from symfit.inference.rowwise import ByRow, from_curve
from symfit.solve.passes import curves_at, point_of

# Each row of a table takes a copy of its curve's parameters, so only so many at a time.
_ROWS_AT_ONCE = 1 << 16


def drawn(fits: FittedMany, columns: list[Floats], size: int, curves: Any = slice(None)) -> Floats:
    """A line of `size` values for each curve. A column has as many lines, or one for all."""
    points, has_curve = point_of(fits.problem, fits.outcome)[curves], ~fits.has_failed[curves]
    if has_curve.all() and len(points) and size:
        return curves_at(fits.problem, points, columns, size)
    values = np.full((len(points), size), np.nan)
    if has_curve.any() and size:
        columns = [column[has_curve] if column.ndim > 1 else column for column in columns]
        values[has_curve] = curves_at(fits.problem, points[has_curve], columns, size)
    return values


def at_points(fits: FittedMany, arrays: list[Floats], is_own: bool) -> list[Floats]:
    """By part. With `is_own`, the arrays' first axis is that of the curves."""
    equation, shape = fits.equation, arrays[0].shape[is_own:] if arrays else ()
    size, lines = math.prod(shape), (len(fits),) * is_own
    columns = [array.reshape(*lines, size) for array in arrays[: len(equation.variables)]]
    parts = range(len(equation.parts))
    selectors = ([np.full(size, float(part))] if equation.selector else [] for part in parts)
    return [drawn(fits, columns + own, size).reshape(len(fits), *shape) for own in selectors]


def _of_arrays(fits: FittedMany, chunk: Chunk, kept: Any) -> ByRow:
    equation = fits.equation
    values = drawn(fits, list(chunk.variables[: len(equation.columns)]), chunk.response.shape[1])
    values = values if kept is None else np.where(kept, values, np.nan)
    height = len(equation.parts)
    every = np.broadcast_to(True, (*fits.shape, values.shape[1] // height, height))
    return from_curve(equation, Given(chunk, every), values)


def _of_table(fits: FittedMany, given: Given, curves: Any) -> ByRow:
    columns, values = (
        given.chunk.variables[: len(fits.equation.columns)],
        np.full(len(curves), np.nan),
    )
    for first in range(0, len(curves), _ROWS_AT_ONCE):
        rows = first + np.flatnonzero(curves[first : first + _ROWS_AT_ONCE] >= 0)
        values[rows] = drawn(fits, [c[rows, None] for c in columns], 1, curves[rows])[:, 0]
    return from_curve(fits.equation, given, values)


def _check_unchanged(fits: FittedMany, groups: Groups, given: Chunk, is_used: Any) -> None:
    """Of rows that are the caller's memory. Where the fit has no copy, one curve stands for all."""
    if groups.is_borrowed:
        _ = Fitted(*fits.one(int(fits.has_failed.argmin()))).rows
    else:
        (own,) = groups.map(attrgetter("curves.chunk"))
        check_as_fitted(given, own, groups.reading.is_sigma, is_used)


def by_row(fits: FittedMany, groups: Groups, table: TableCurves) -> ByRow:
    if fits.equation.is_implicit:
        raise SymfitError("Implicit curves give their nearest points one by one. Ask fits[i].")
    if arrays := groups.arrays:
        chunk = counted(arrays.chunk, groups.origins)
        if arrays.lent:
            _check_unchanged(fits, groups, chunk, True if arrays.kept is None else arrays.kept)
        return _of_arrays(fits, chunk, arrays.kept)
    given, curves = table.whole
    if given.is_lent and not groups.reading.table.large:
        _check_unchanged(fits, groups, given.chunk, curves >= 0)
    return _of_table(fits, given, curves)
