"""Two variables on a grid: the data, the fit and the residuals as images."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.table import Floats
from symfit.inference.fitted import Fitted
from symfit.report.scenes import cloud
from symfit.report.scenes.axis import Axis, span_of
from symfit.report.scenes.data_axes import response_label, variable_axis
from symfit.report.scenes.levels import MOST_LEVELS
from symfit.report.scenes.look import Look
from symfit.report.scenes.scene import Image, Scene

_FEWEST_LINES = 5  # each way
# A grid with so few lines one way is better drawn as curves, unless it is square as a camera's is.
_MOST_AS_CURVES = 8
_FILLED = 0.5  # the least share of a grid's cells that hold a row: a round wafer fills 0.79
_MOST_CELLS = 512  # each way. Beyond it, neighbours are averaged
_EVEN = 1e-6  # how far the steps of an even grid differ, as a share of one


def is_even(places: Floats) -> bool:
    steps = np.diff(places)
    return bool(np.ptp(steps) <= _EVEN * steps.max())


def _distinct(pair: list[int], chunk: Chunk) -> list[Floats]:
    return [np.unique(chunk.variables[v]) for v in pair]


def _is_grid(lines: list[Floats], rows: int) -> bool:
    fewest, most = sorted(map(len, lines))
    if fewest < _FEWEST_LINES or _FILLED * fewest * most > rows:
        return False
    is_pixels = all(map(is_even, lines)) and most < 2 * fewest
    return fewest > MOST_LEVELS or (is_pixels and fewest >= _MOST_AS_CURVES)


def _edges(lines: Floats, axis: Axis, step: int) -> Floats:
    """Halfway between the lines that the axis can show, with so many lines to a cell."""
    places = axis.position(lines[lines >= axis.low])
    if len(places) < 2:
        return np.array(axis.padded()[1:3])
    edges = (places[:-1] + places[1:]) / 2
    edges = np.concatenate([[2 * places[0] - edges[0]], edges, [2 * places[-1] - edges[-1]]])
    beyond = edges[-1] + (edges[-1] - edges[-2]) * np.arange(1, -len(places) % step + 1)
    return axis.value(np.append(edges, beyond)[::step])


def _sums(fit: Fitted, pair: list[int], edges: list[Floats], chunk: Chunk) -> Any:
    """In each cell: the count of rows, and the sums of the data, the residuals and the fit."""
    shape, total = (len(edges[1]) + 1, len(edges[0]) + 1), np.zeros(())
    for rows in cloud.slices(chunk.size):
        own = chunk.take(rows)
        across, up = (np.searchsorted(e, own.variables[v]) for v, e in zip(pair, edges))
        cells, columns = up * shape[1] + across, (None, *cloud.points_of(fit, pair[0], own)[1:])
        total = total + np.array([np.bincount(cells, c, math.prod(shape)) for c in columns])
    return total.reshape(-1, *shape)[:, 1:-1, 1:-1]


@np.errstate(all="ignore")
def images_of(fit: Fitted, look: Look) -> list[Scene]:
    """Three scenes, or none if the rows are not on a grid."""
    names = fit.equation.variables
    if len(names) < 2 or not fit.n or fit.equation.system:
        return []
    rows, columns = fit.rows, fit.labels.binding.variables
    sample = rows.sample(cloud.MOST_POINTS)
    pair = [v for v in range(len(names)) if np.ptp(sample.variables[v]) > 0]
    pair.sort(key=lambda v: (names[v] != "x", columns[v]))
    if len(pair) != 2 or not _is_grid(lines := _distinct(pair, sample), fit.n):
        return []
    if sample.size < fit.n:
        for more in rows.map(partial(_distinct, pair)):
            if not _is_grid(lines := list(map(np.union1d, lines, more)), fit.n):
                return []

    scales = look.xscale, look.yscale
    axes = [variable_axis(fit, v, span_of(own), own, s) for v, own, s in zip(pair, lines, scales)]
    steps = [math.ceil(len(own) / _MOST_CELLS) for own in lines]
    if min(map(len, lines)) > _MOST_CELLS // 4:  # pixels stay square
        steps = [min(max(steps), 4 * step) for step in steps]
    edges = list(map(_edges, lines, axes, steps))
    x, y = (axis._replace(low=own[0], high=own[-1]) for axis, own in zip(axes, edges))
    counts, *sums = sum(rows.map(partial(_sums, fit.without_rows(), pair, edges)), np.zeros(()))
    data, residuals, fitted = (each / counts for each in sums)

    shades = Axis(response_label(fit)).holding(data).reaching([fitted])
    reach = max(Axis("", 0.0, 0.0).holding(abs(residuals)).high, np.finfo(float).tiny)
    signed = Axis(fit.noise.residual_label.replace("\n", " "), -reach, reach)
    shades = shades if shades.low < shades.high else shades.padded()
    scene = Scene(x, y, signed, fit.status)
    shown = (data, shades, "data"), (fitted, shades, "fit"), (residuals, signed, "residual")
    return [scene._replace(image=Image(edges[0], edges[1], *each)) for each in shown]
