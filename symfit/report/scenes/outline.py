"""The picture of an implicit curve: its outline among the rows, and their distances from it."""

from __future__ import annotations

import numpy as np

from symfit.data.selection.headers import shown
from symfit.data.table import Floats
from symfit.inference.fitted import Fitted
from symfit.report.findings import Findings
from symfit.report.scenes import cloud
from symfit.report.scenes.axis import FOR_BARS, Axis, log_axis, span_of
from symfit.report.scenes.data_axes import residual_axis
from symfit.report.scenes.look import USUAL, Look
from symfit.report.scenes.scene import Region, Scene, bare_curve, error_bars

# Cells along each side of the grid on which the formula's sign is read: under two pixels each.
_CELLS = 500
# The whole of a closed curve is shown if it lies within this many of the data's spans of them.
_REACH = 1.0
# Axes get one scale unless their spans differ by more than this, as those of unlike quantities do.
_ALIKE = 8.0
# On the outline the formula is at most this share of its typical size. Across a pole it is more.
_AT_POLE = 0.5


def _on_grid(fit: Fitted, x: Axis, y: Axis, with_errors: bool) -> tuple[Floats, Floats, Floats]:
    across, up = x.grid(_CELLS), y.grid(_CELLS)
    return across, up, fit.curve(np.meshgrid(across, up), with_errors)


def _lines(fit: Fitted, x: Axis, y: Axis) -> list[Floats]:
    """The stretches of the curve within these axes, each as its points."""
    from contourpy import contour_generator

    across, up, (values, *_) = _on_grid(fit, x, y, with_errors=False)
    if not np.isfinite(values).any():
        return []
    found = contour_generator(across, up, np.ma.masked_invalid(values)).lines(0.0)
    limit, lines = _AT_POLE * np.nanmedian(abs(values)), []
    for line in map(np.asarray, found):
        lines.append(np.where(abs(fit.curve(list(line.T))[0, :, None]) <= limit, line, np.nan))
    return lines


def _widened(axis: Axis, share: float) -> Axis:
    spare = share * (axis.high - axis.low)
    return axis._replace(low=axis.low - spare, high=axis.high + spare)


def _holding_loops(fit: Fitted, x: Axis, y: Axis) -> tuple[Axis, Axis]:
    """Rows on an arc are shown with the rest of their circle."""
    spans = np.array([x.high - x.low, y.high - y.low])
    shares = _REACH * (spans.max() / spans if spans.max() < _ALIKE * spans.min() else np.ones(2))
    for line in _lines(fit, *map(_widened, (x, y), shares)):
        if np.array_equal(line[0], line[-1]):
            x, y = x.holding(line[:, 0]), y.holding(line[:, 1])
    return x, y


def _axis(fit: Fitted, variable: int, values: Floats, sigma: Floats | None) -> Axis:
    axis = Axis(shown(list(fit.variables.values())[variable])).holding(values)
    axis = axis if fit.status == "failed" else axis.holding(fit.extent[variable])
    axis = axis if sigma is None else axis.reaching([[values - sigma, values + sigma]], FOR_BARS)
    return axis._replace(origin=fit.labels.origins.get(variable))


@np.errstate(all="ignore")
def outline_of(fit: Fitted, findings: Findings, look: Look = USUAL) -> Scene:
    """Of more than two variables, the rows are seen along the others, and no curve is drawn."""
    rows, is_dense = fit.rows, fit.n > cloud.MOST_POINTS
    sample = rows.sample(cloud.MOST_POINTS) if is_dense else rows.whole()
    points = cloud.points_of(fit, 0, sample)
    bars = [None if is_dense else error_bars(fit, sample, variable) for variable in (0, 1)]
    x, y = (_axis(fit, v, values, bars[v]) for v, values in enumerate(points[:2]))
    is_drawn = len(fit.equation.variables) == 2 and fit.status != "failed"
    if is_drawn and x.low < x.high and y.low < y.high:
        x, y = _holding_loops(fit, x, y)
    if look.xscale == "log":
        x = log_axis(x.label, span_of(points.x), shows_zero=False)
    if look.yscale == "log":
        y = log_axis(y.label, span_of(points.y), shows_zero=False)
    x, y = x.padded(), y.padded()
    ratio = np.ptp(x.ends) / np.ptp(y.ends)
    are_lengths = not any(axis.origin or axis.is_log for axis in (x, y))
    is_to_scale = are_lengths and bool(1 / _ALIKE < ratio < _ALIKE)
    # One scale for both widens one of the axes, and the curve goes on there.
    side = max(np.ptp(x.ends), np.ptp(y.ends))
    wide = [_widened(a, side / np.ptp(a.ends) - 0.5 if is_to_scale else 0.0) for a in (x, y)]
    lines = _lines(fit, *wide) if is_drawn else []
    path = np.vstack(
        [np.full((3, 2), np.nan), *(np.vstack([line, [np.nan] * 2]) for line in lines)]
    )
    region = None
    if is_drawn and fit.status == "converged":
        across, up, (values, errors) = _on_grid(fit, wide[0], wide[1], with_errors=True)
        region = Region(across, up, values / (fit.quantile(findings.level) * errors))
    axes = x, y, residual_axis(fit, cloud.spans(fit, rows, 0)[2]).padded()
    densities = cloud.densities(fit, rows, 0, axes) if is_dense else None
    scene = Scene(*axes, fit.status, points, bare_curve(*path.T), bars[1], densities)
    return scene._replace(
        sigma_x=bars[0], region=region, is_to_scale=is_to_scale, is_sample=is_dense
    )
