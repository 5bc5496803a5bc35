"""The rows of a fit as points in a picture, or as counts in cells where they are too many."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.rows.stores import Rows
from symfit.data.table import Floats
from symfit.inference.fitted import Fitted
from symfit.inference.uncertainty.scatter import row_deviations, scatter
from symfit.report.scenes.axis import Axis, Span, span_of
from symfit.solve.distances import nearest_points

MOST_POINTS = 20_000
_SLICE = 2**17
_COLUMNS, _DATA_ROWS, _RESIDUAL_ROWS = 320, 200, 64


class Points(NamedTuple):
    x: Floats
    y: Floats
    residuals: Floats  # scaled as they enter the loss
    fitted: Floats

    def take(self, rows: Any) -> Points:
        """A plane's points have only their places."""
        return Points(*(column[rows] if len(column) else column for column in self))


class Density(NamedTuple):
    """Counts of rows in cells that tile the axes, from the bottom left."""

    counts: Any
    x: Axis
    y: Axis

    @property
    def edges(self) -> tuple[Floats, Floats]:
        return self.x.grid(self.counts.shape[1] + 1), self.y.grid(len(self.counts) + 1)


def slices(rows: int) -> Iterator[slice]:
    """Stretches short enough for the arrays made of them to stay small; one even of no rows."""
    return (slice(first, first + _SLICE) for first in range(0, max(rows, 1), _SLICE))


def observed(fit: Fitted, chunk: Chunk) -> Floats:
    """The response on the scale on which it is fitted."""
    with np.errstate(all="ignore"):
        return fit.equation.observed(chunk.variables, chunk.response)


def points_of(fit: Fitted, along: int | None, chunk: Chunk) -> Points:
    """Along one of the chunk's variables, or with None along the fitted value."""
    with np.errstate(all="ignore"):
        fitted, y = fit.curve(list(chunk.variables))[0], observed(fit, chunk)
        x = fitted if along is None else chunk.variables[along]
        if not fit.noise.distance:
            return Points(x, y, (y - fitted) / row_deviations(fit, chunk, fitted), fitted)
        y = chunk.variables[1] if fit.equation.is_implicit else y
        return Points(x, y, distances(fit, chunk), fitted)


def distances(fit: Fitted, chunk: Chunk) -> Floats:
    """From the curve, as they enter the loss. One response of several has only its tangent's."""
    if fit.status == "failed":
        return np.full(chunk.size, np.nan)
    if not fit.problem.equation.selector:
        return nearest_points(fit.problem, fit.outcome, chunk)[0]
    arrays = list(chunk.variables)
    fitted = fit.curve(arrays)[0]
    return (observed(fit, chunk) - fitted) / scatter(fit, arrays, fitted, chunk.weights)


def _spans(fit: Fitted, along: int | None, chunk: Chunk) -> list[list[Span]]:
    pieces = (points_of(fit, along, chunk.take(rows)) for rows in slices(chunk.size))
    return [list(map(span_of, points)) for points in pieces]


def spans(fit: Fitted, rows: Rows, along: int | None) -> list[Span]:
    """Of each column of `Points`, over all the rows."""
    found = np.concatenate(list(rows.map(partial(_spans, fit.without_rows(), along))))
    return list(map(Span, found[..., 0].min(0), found[..., 1].max(0), found[..., 2].min(0)))


def _cells(axis: Axis, count: int, values: Floats) -> Any:
    """Each value's cell, and `count` for one that has no place on the axis."""
    low, high = axis.ends
    places = (axis.position(values) - low) * (count / (high - low))
    return np.where((places >= 0) & (places < count), places, count).astype(np.intp)


def _tally(fit: Fitted, along: int | None, axes: tuple[Axis, Axis, Axis], chunk: Chunk) -> Any:
    """The data's counts, with those of the residuals stacked after them."""
    total: Any = 0
    for rows in slices(chunk.size):
        points, layers = points_of(fit, along, chunk.take(rows)), []
        columns = _cells(axes[0], _COLUMNS, points.x)
        for axis, count, values in zip(axes[1:], (_DATA_ROWS, _RESIDUAL_ROWS), points[1:]):
            cells = _cells(axis, count, values) * (_COLUMNS + 1) + columns
            counts = np.bincount(cells, minlength=(count + 1) * (_COLUMNS + 1))
            layers.append(counts.reshape(count + 1, -1)[:-1, :-1])
        total += np.concatenate(layers)
    return total


def densities(
    fit: Fitted, rows: Rows, along: int | None, axes: tuple[Axis, Axis, Axis]
) -> tuple[Density, Density]:
    """Of the data and of the residuals, on the axes for x, y and the residual."""
    x, y, residual = axes
    counts: Any = sum(rows.map(partial(_tally, fit.without_rows(), along, axes)))
    return Density(counts[:_DATA_ROWS], x, y), Density(counts[_DATA_ROWS:], x, residual)
