"""The axes for a fit's variables, response and residuals: their labels, limits and scales."""

from __future__ import annotations

import math

import numpy as np

from symfit.data.rows.origins import Origin
from symfit.data.rows.stores import Rows
from symfit.data.selection.headers import shown
from symfit.data.table import Column, Floats
from symfit.formula.language.tree import unparse
from symfit.inference.fitted import Fitted
from symfit.report.findings import is_brief
from symfit.report.scenes import cloud
from symfit.report.scenes.axis import Axis, Span, fitting_axis, log_axis
from symfit.report.scenes.look import Look

# If more points than a few outliers miss the curve by this share of a logarithmic axis, the noise
# does not shrink with the response, and that axis would blow it up.
_WIDEST_LOG_MISS, _OUTLIERS = 0.1, 0.05


def _with_unit(label: str, column: Column) -> str:
    unit = column.timing.unit if column.kind == "date" else column.converted_to or column.unit
    return f"{label} ({unit})" if unit else label


def response_label(fit: Fitted) -> str:
    response = shown(fit.response)
    if fit.equation.is_transformed:
        return unparse(fit.equation.response, {fit.equation.response_name: response})
    return _with_unit(response, fit.response_column)


def variable_label(fit: Fitted, v: int, as_count: bool = False) -> tuple[str, Origin | None]:
    """And its origin, if its values are to be shown as dates or times of day."""
    if not fit.variables:
        return "row number", None
    label, origin = shown([*fit.variables.values()][v]), fit.labels.origins.get(v)
    if origin is None:
        column = fit.labels.binding.variables[v]
        return label if column < 0 else _with_unit(label, fit.labels.columns[column]), None
    if origin.is_duration or is_brief(fit, v) or as_count:
        since = "" if origin.is_duration else f" since {origin.shown(origin.spelled(0.0))}"
        return f"{label} ({origin.timing.unit}{since})", None
    return label, origin


def variable_axis(fit: Fitted, v: int, span: Span, values: Floats, scale: str | None) -> Axis:
    label, origin = variable_label(fit, v, as_count=scale == "log")
    if scale == "log":
        return log_axis(label, span, shows_zero=span.low == 0 or bool((values == 0).any()))
    axis = fitting_axis(label, span, values, math.inf if scale or origin else 2)
    return axis._replace(origin=origin)


def _response_axis(label: str, span: Span, points: cloud.Points, decades: float) -> Axis:
    """Logarithmic only if every row and its fitted value can be shown so."""
    if span.low > 0 and not (points.fitted <= 0).any():
        misses = abs(np.log(points.y / points.fitted))
        widest = _WIDEST_LOG_MISS * np.log(span.high / span.low)
        if np.count_nonzero(misses > widest) <= _OUTLIERS * len(misses):
            return fitting_axis(label, span, points.y, decades)
    return Axis(label, span.low, span.high)


def residual_axis(fit: Fitted, span: Span) -> Axis:
    reach = 1.1 * max(-span.low, span.high)
    return Axis(fit.noise.residual_label, -reach, reach)


def data_axes(
    fit: Fitted, rows: Rows, along: int | None, points: cloud.Points, look: Look
) -> tuple[Axis, Axis, Axis]:
    x_span, y_span, residual_span, _ = cloud.spans(fit, rows, along)
    response, scale = response_label(fit), look.yscale
    if along is None:  # both axes hold the response
        scale = scale or look.xscale
        x = fitting_axis(f"fitted {response}", x_span, points.x, 2)
        x = log_axis(x.label, x_span, shows_zero=False) if scale == "log" else x
    else:
        x = variable_axis(fit, along, x_span, points.x, look.xscale)
    if scale == "log":
        y = log_axis(response, y_span, shows_zero=False)
    else:
        decades = math.inf if scale else 2 if x.scale == "log" else 3
        y = _response_axis(response, y_span, points, decades)

    return x, y, residual_axis(fit, residual_span)
