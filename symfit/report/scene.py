"""What the picture of a fit holds, whether Matplotlib or the terminal draws it."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.rows.stores import GivenRows, Rows
from symfit.data.selection.binding import shown
from symfit.data.table import Column, Floats
from symfit.formula.tree import unparse
from symfit.inference.fitted import Fitted, Interval, Prediction
from symfit.inference.invert import Inversion
from symfit.report import cloud
from symfit.report.axis import Axis, fitting_axis
from symfit.report.courses import course_of_state, courses_of, joined
from symfit.report.findings import Findings, is_brief

_GRID, _MOST_VERTICES, _TOLERANCE = 801, 60_000, 1e-3
_PROBES = np.array([[0.4142], [0.1732], [0.7854]])  # uneven, so that no period slips past them all
_SAMPLE_OF_A_CONSTANT = 200_000


class Curve(NamedTuple):
    x: Floats
    bands: Prediction  # NaN at a pole, so that no line crosses it


class Region(NamedTuple):
    """Where an implicit curve may lie: the places of a grid whose values are within -1 and 1."""

    x: Floats
    y: Floats
    values: Floats


class Scene(NamedTuple):
    x: Axis
    y: Axis
    residual: Axis
    status: str
    points: cloud.Points  # a sample, where there are densities
    sigma: Floats | None
    densities: tuple[cloud.Density, cloud.Density] | None
    curve: Curve  # against the fitted value, the diagonal
    is_diagonal: bool
    predicted: Curve | None
    inversions: list[tuple[float, Inversion]]
    is_plane: bool = False  # of complex numbers, with no residuals of its own
    is_state: bool = False  # with no rows
    sigma_x: Floats | None = None
    region: Region | None = None
    is_to_scale: bool = False  # both axes are lengths, so that a circle must look like one


def error_bars(fit: Fitted, sample: Chunk, variable: int | None) -> Floats | None:
    """The standard deviations of a variable, where they are given."""
    names, columns = fit.equation.variables, sample.variables[len(fit.equation.columns) :]
    if variable is None or not fit.noise.distance:
        return None
    if fit.equation.is_implicit and not fit.sigma_x:  # one sigma for all directions, if any
        return sample.weights if fit.noise.column == "sigma" else None
    return dict(zip(fit.sigma_x, columns)).get(names[variable])


@np.errstate(all="ignore")
def scene_of(fit: Fitted, findings: Findings, may_be_log: bool = True) -> Scene:
    rows = fit.rows if fit.equation.variables else _numbered(fit, fit.rows)
    along = abscissa(fit, findings)
    is_dense = fit.n > cloud.MOST_POINTS
    sample = rows.sample(cloud.MOST_POINTS) if is_dense else rows.whole()
    points = cloud.points_of(fit, along, sample)
    x, y, residual = _data_axes(fit, rows, along, points, may_be_log)
    sigma = sample.weights if fit.noise.column == "sigma" and not is_dense else None
    if sigma is not None:
        sigma = np.where(sigma > 0, sigma, np.nan)  # a failed curve may have any
        y = y.reaching([[points.y - sigma, points.y + sigma]], 1.0)
    sigma_x = None if is_dense else error_bars(fit, sample, along)
    if sigma_x is not None:
        x = x.reaching([[points.x - sigma_x, points.x + sigma_x]], 0.5)

    predicted = None
    if (asked := findings.predictions) is not None:
        if not fit.equation.variables:
            places = np.full(len(asked.value), 1.1 * fit.n)
        else:
            places = asked.value if along is None else findings.points[along]
        predicted = Curve(places, asked)
        x = x._replace(scale="linear") if (x.scale != "linear" and (places <= 0).any()) else x
        y = y._replace(scale="linear") if (asked.value <= 0).any() else y
        x, y = x.holding(places), y.holding(asked.value)
        y = y.reaching([asked.confidence, asked.prediction], 1.5)

    if along is None:
        x = y.holding(x.low, x.high)._replace(label=x.label)
        if fit.status == "converged":
            y = x._replace(label=y.label)
        curve = _diagonal(x.padded())
    else:
        courses = courses_of(fit) if along == 0 else None
        settings = _extent(fit)[None, :, 0] if courses is None else courses
        drawn = [_curve(fit, rows, along, held, x, y.padded(), findings.level) for held in settings]
        curve = Curve(*joined(drawn))
        y = y.reaching([curve.bands.value, curve.bands.confidence, curve.bands.prediction], 0.8)
    axes = x.padded(), y.padded(), residual.padded()
    return Scene(
        *axes,
        fit.status,
        points,
        sigma,
        cloud.densities(fit, rows, along, axes) if is_dense else None,
        curve,
        along is None,
        predicted,
        [(value, root) for value, roots in findings.inversions for root in roots],
        sigma_x=sigma_x,
    )


def scene_of_state(fit: Fitted, name: str, beside: Scene, level: float) -> Scene:
    time = beside.x
    if beside.is_diagonal or beside.is_plane:
        time = Axis(shown(next(iter(fit.variables.values()))), *fit.extent[0]).padded()
    y, places, bands = course_of_state(fit, name, time, level)
    nothing, curve = cloud.Points(*np.empty((4, 0))), Curve(places, bands)
    axes = time, y, beside.residual
    return Scene(*axes, fit.status, nothing, None, None, curve, False, None, [], is_state=True)


def _numbered(fit: Fitted, rows: Rows) -> Rows:
    """A constant has no variable, so its rows are drawn in their order."""
    most = _SAMPLE_OF_A_CONSTANT
    sample = rows.sample(most) if fit.n > most else rows.whole()
    return GivenRows(sample._replace(variables=(np.linspace(1, fit.n, sample.size),)))


def _extent(fit: Fitted) -> Floats:
    return fit.extent if fit.equation.variables else np.array([[1.0, fit.n]])


def abscissa(fit: Fitted, findings: Findings) -> int | None:
    """The one variable that varies, as time does at a fixed dose; None if several do."""
    if len(fit.equation.variables) <= 1 or fit.status == "failed":
        return 0
    asked = findings.points or [np.empty(0)] * len(fit.extent)
    varying = [v for v, ends in enumerate(fit.extent) if np.ptp([*ends, *asked[v]]) > 0]
    if len(varying) > 1:  # a system has a curve in time for each value of its inputs
        return None if findings.points or courses_of(fit) is None else 0
    return varying[0] if varying else 0


def _with_unit(label: str, column: Column) -> str:
    unit = column.timing.unit if column.kind == "date" else column.converted_to or column.unit
    return f"{label} ({unit})" if unit else label


def _data_axes(
    fit: Fitted, rows: Rows, along: int | None, points: cloud.Points, may_be_log: bool
) -> tuple[Axis, Axis, Axis]:
    x_span, y_span, residual_span, _ = cloud.spans(fit, rows, along)
    response = shown(fit.response)
    if fit.equation.is_transformed:
        response = unparse(fit.equation.response, {fit.equation.response_name: response})
    else:
        response = _with_unit(response, fit.response_column)
    headers = [*fit.variables.values()] or ["row number"]
    label = f"fitted {response}" if along is None else shown(headers[along])
    origin = None if along is None else fit.labels.origins.get(along)
    if along is not None and origin and (origin.is_duration or is_brief(fit, along)):
        since = "" if origin.is_duration else f" since {origin.shown(origin.spelled(0.0))}"
        label, origin = f"{label} ({origin.timing.unit}{since})", None
    elif fit.variables and along is not None and not origin:
        column = fit.labels.binding.variables[along]
        label = label if column < 0 else _with_unit(label, fit.labels.columns[column])
    x = fitting_axis(label, x_span, points.x, 2 if may_be_log and origin is None else math.inf)

    # A response is logarithmic only if every row and its fitted value can be shown so.
    is_positive = y_span.low > 0 and not (points.fitted <= 0).any()
    decades = 2 if x.scale == "log" else 3
    y = fitting_axis(
        response, y_span, points.y, decades if may_be_log and is_positive else math.inf
    )

    reach = 1.1 * max(-residual_span.low, residual_span.high)
    residual = Axis(fit.noise.residual_label, -reach, reach)
    return x._replace(origin=origin), y, residual


def _diagonal(axis: Axis) -> Curve:
    ends, nothing = np.array([axis.low, axis.high]), Interval(*np.full((2, 2), np.nan))
    return Curve(ends, Prediction(ends, nothing, nothing, np.zeros(2, dtype=bool)))


def _curve(
    fit: Fitted, rows: Rows, along: int, setting: Floats, x: Axis, y: Axis, level: float
) -> Curve:
    if x.low > x.high:
        return _diagonal(Axis("", np.nan, np.nan))

    extent = _extent(fit)

    def variables(places: Floats) -> list[Floats]:
        held = (np.full(len(places), value) for value in setting)
        return [places if v == along else values for v, values in enumerate(held)]

    def height(places: Floats) -> Floats:
        """As a share of the axis. What is far off the picture needs no detail."""
        shares = (y.position(fit.curve(variables(places))[0]) - y.ends[0]) / np.ptp(y.ends)
        return shares.clip(-2, 3)

    # A peak narrower than the grid is at a row that shows it, or where a parameter says.
    span = x if x.low < x.high else x.padded()
    hints = [rows.sample(_GRID).variables[along], extent[along], fit.outcome.params]
    places = np.concatenate([span.grid(_GRID)[1:-1], [span.low, span.high], *hints])
    places, heights = _refined(
        np.unique(places[(places >= span.low) & (places <= span.high)]), height
    )
    value, confidence, prediction, is_outside = fit.bands(variables(places), level)
    is_pole = np.append(abs(np.diff(heights)) > 4, False)

    def broken(values: Floats) -> Floats:
        return np.where(is_pole | ~np.isfinite(values), np.nan, values)

    bands = (Interval(broken(low), broken(high)) for low, high in (confidence, prediction))
    return Curve(places, Prediction(broken(value), next(bands), next(bands), is_outside))


def _refined(places: Floats, height: Callable[[Floats], Floats]) -> tuple[Floats, Floats]:
    """Split each stretch on which a straight line misses the curve."""
    heights = height(places)
    is_rough: Any = np.ones(len(places) - 1, dtype=bool)
    for _ in range(24):
        left = np.flatnonzero(is_rough)
        if not len(left) or len(places) + len(left) > _MOST_VERTICES:
            break
        between = places[left] + _PROBES * np.diff(places)[left]
        found = height(between.ravel()).reshape(between.shape)
        misses = found - (heights[left] + _PROBES * np.diff(heights)[left])
        is_edge = np.isnan(heights[left]) != np.isnan(heights[left + 1])  # of the curve's domain
        is_split = (abs(misses) > _TOLERANCE).any(axis=0) | is_edge
        is_rough[left] = is_split
        after = left[is_split] + 1
        places = np.insert(places, after, between[0, is_split])
        heights = np.insert(heights, after, found[0, is_split])
        is_rough = np.insert(is_rough, after, True)
    return places, heights


def inside_and_beyond(curve: Curve) -> tuple[Floats, Floats]:
    """The curve's values within the data's range and beyond it, with NaN elsewhere."""
    value, is_outside = curve.bands.value, curve.bands.extrapolated
    touches = np.convolve(is_outside, [1, 1, 1])[1:-1] > 0
    return np.where(is_outside, np.nan, value), np.where(touches, value, np.nan)


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
