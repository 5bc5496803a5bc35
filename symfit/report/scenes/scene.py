"""What the picture of a fit holds, whether Matplotlib or the terminal draws it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.rows.stores import GivenRows, Rows
from symfit.data.table import Floats
from symfit.inference.derived.peaks import components
from symfit.inference.fitted import Fitted, Interval, Prediction
from symfit.inference.inversion.invert import Inversion
from symfit.report.findings import Findings
from symfit.report.scenes import cloud
from symfit.report.scenes.axis import FOR_BARS, FOR_PREDICTIONS, Axis, log_axis, span_of
from symfit.report.scenes.data_axes import data_axes, variable_label
from symfit.report.scenes.levels import Levels, levels_of
from symfit.report.scenes.look import USUAL, Look
from symfit.report.scenes.replicates import Means, means_of

# A curve begins as so many points. It is split until it is right to this share of the axis, which
# is under a pixel, but only so often and up to so many vertices.
_GRID, _TOLERANCE, _MOST_SPLITS, _MOST_VERTICES = 801, 1e-3, 24, 60_000
# In heights of the axis: what lies further off the picture needs no detail, and a line that jumps
# nearly from one of these to the other has crossed a pole.
_FAR_BELOW, _FAR_ABOVE, _AT_POLE = -2, 3, 4
_PROBES = np.array([[0.4142], [0.1732], [0.7854]])  # uneven, so that no period slips past them all
MOST_BANDS = 6  # in one panel. More would hide each other
_SAMPLE_OF_A_CONSTANT = 200_000
_DECADES_BELOW = 6  # a curve may share an axis that goes so much nearer to zero than its own


class Curve(NamedTuple):
    x: Floats
    bands: Prediction  # NaN at a pole, so that no line crosses it


def bare_curve(x: Floats, y: Floats, is_outside: Any = False) -> Curve:
    """With no bands."""
    nothing = Interval(*np.full((2, len(x)), np.nan))
    return Curve(x, Prediction(y, nothing, nothing, np.broadcast_to(is_outside, len(x))))


NO_POINTS, NO_CURVE = cloud.Points(*np.empty((4, 0))), bare_curve(np.empty(0), np.empty(0))


class Image(NamedTuple):
    """Values in cells, from the bottom left."""

    x: Floats  # the edges
    y: Floats
    values: Floats  # NaN where there is no row
    shades: Axis
    name: str  # "data", "fit" or "residual"


class Layer(NamedTuple):
    """One of several curves in a panel."""

    name: str
    scene: Scene
    setting: tuple[float, ...] = ()  # the variables along it; NaN for the one that varies
    is_rival: bool = False  # one of several formulas for the panel's own points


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
    points: cloud.Points = NO_POINTS  # a sample, where there are densities
    curve: Curve = NO_CURVE  # against the fitted value, the diagonal
    sigma: Floats | None = None
    densities: tuple[cloud.Density, cloud.Density] | None = None
    is_diagonal: bool = False
    predicted: Curve | None = None
    inversions: Sequence[tuple[float, Inversion]] = ()
    is_plane: bool = False  # of complex numbers, with no residuals of its own
    is_state: bool = False  # with no rows
    sigma_x: Floats | None = None
    region: Region | None = None
    is_to_scale: bool = False  # both axes are lengths, so that a circle must look like one
    means: Means | None = None  # of replicates
    layers: Sequence[Layer] = ()  # drawn instead of the curve. `points` holds those of all
    key: str = ""  # what the layers' names are values of
    image: Image | None = None  # drawn instead of everything else
    is_sample: bool = False  # `points` are not all the rows
    components: Sequence[Floats] = ()  # along the curve: the baseline, then each peak on it

    def with_rows(self, rows: Any) -> Scene:
        up, across = (None if own is None else own[rows] for own in (self.sigma, self.sigma_x))
        return self._replace(points=self.points.take(rows), sigma=up, sigma_x=across)

    @property
    def is_along_variable(self) -> bool:
        return not (self.is_diagonal or self.is_plane or self.image)

    @property
    def has_own_points(self) -> bool:
        return all(layer.is_rival for layer in self.layers)

    @property
    def has_rivals(self) -> bool:
        return any(layer.is_rival for layer in self.layers)

    @property
    def has_bands(self) -> bool:
        return len(self.layers) <= MOST_BANDS

    @property
    def has_residuals(self) -> bool:
        return not (self.is_plane or self.is_state or self.image)


def with_layers(scenes: Sequence[Scene]) -> list[Scene]:
    """Each, and those of its layers."""
    return [own for scene in scenes for own in (scene, *(layer.scene for layer in scene.layers))]


def error_bars(fit: Fitted, sample: Chunk, variable: int | None) -> Floats | None:
    """The standard deviations of a variable, where they are given."""
    names, columns = fit.equation.variables, sample.variables[len(fit.equation.columns) :]
    if variable is None or not fit.noise.distance:
        return None
    if fit.equation.is_implicit and not fit.sigma_x:  # one sigma for all directions, if any
        return sample.weights if fit.noise.column == "sigma" else None
    return dict(zip(fit.sigma_x, columns)).get(names[variable])


@np.errstate(all="ignore")
def scene_of(fit: Fitted, findings: Findings, look: Look = USUAL) -> Scene:
    rows = fit.rows if fit.equation.variables else _numbered(fit, fit.rows)
    is_dense = fit.n > cloud.MOST_POINTS
    sample = rows.sample(cloud.MOST_POINTS) if is_dense else rows.whole()
    along, levels = abscissa(fit, findings), None
    if along is None and (levels := levels_of(fit, sample, look.overlay)):
        along = levels.along
    points = cloud.points_of(fit, along, sample)
    x, y, residual = data_axes(fit, rows, along, points, look)
    sigma = sample.weights if fit.noise.column == "sigma" and not is_dense else None
    if sigma is not None:
        sigma = np.where(sigma > 0, sigma, np.nan)  # a failed curve may have any
        y = y.reaching([[points.y - sigma, points.y + sigma]], FOR_BARS)
    sigma_x = None if is_dense else error_bars(fit, sample, along)
    if sigma_x is not None:
        x = x.reaching([[points.x - sigma_x, points.x + sigma_x]], FOR_BARS / 2)
    # Rows with errors of their own are not averaged, and a mean would hide a robust fit's outliers.
    has_errors = sigma is not None or fit.noise.distance
    is_partial = y.is_log and (points.y <= 0).any()
    is_averaged = not (has_errors or fit.noise.loss or is_partial or is_dense or along is None)

    if predicted := _predicted(fit, findings, along):
        x, y = _holding_predictions(x, y, predicted, along, look)
    parts: list[Floats] = []
    if along is None:
        x = y.holding(x.low, x.high)._replace(label=x.label)
        if fit.status == "converged":
            y = x._replace(label=y.label)
        curves = [diagonal(x.padded())]
    else:
        settings = levels.settings if levels else _extent(fit)[None, :, 0]
        curves = [_curve(fit, rows, along, s, x, y.padded(), findings.level) for s in settings]
        shown_bands = slice(2 if levels else 3)
        y = y.reaching([band for curve in curves for band in curve.bands[shown_bands]])
        if not levels and (parts := components(fit, along, curves[0].x)):
            y = y.reaching([parts])

    pieces = [points.take(own) for own in levels.rows] if levels else [points]
    means = [means_of(own.x, own.y) if is_averaged else None for own in pieces]
    y = y.reaching([[each.y - each.sd, each.y + each.sd] for each in means if each], FOR_BARS)
    axes = x.padded(), y.padded(), residual.padded()
    scene = Scene(
        *axes,
        fit.status,
        points,
        curves[0],
        sigma=sigma,
        densities=cloud.densities(fit, rows, along, axes) if is_dense and not levels else None,
        is_diagonal=along is None,
        predicted=predicted,
        inversions=[(value, root) for value, roots in findings.inversions for root in roots],
        sigma_x=sigma_x,
        means=means[0],
        is_sample=is_dense,
        components=parts,
    )
    return _by_level(fit, scene, levels, curves, means) if levels else scene


def _predicted(fit: Fitted, findings: Findings, along: int | None) -> Curve | None:
    if (asked := findings.predictions) is None:
        return None
    if not fit.equation.variables:  # a little after the last row
        return Curve(np.full(len(asked.value), 1.1 * fit.n), asked)
    return Curve(asked.value if along is None else findings.points[along], asked)


def _holding_predictions(
    x: Axis, y: Axis, predicted: Curve, along: int | None, look: Look
) -> tuple[Axis, Axis]:
    places, asked = predicted
    if x.scale == "log" and x.low <= x.high and along is not None and (places == 0).any():
        x = log_axis(x.label, span_of(np.append(places, [x.low, x.high])), shows_zero=True)
    x = x._replace(scale="linear") if (places < 0).any() and not look.xscale else x
    y = y._replace(scale="linear") if (asked.value <= 0).any() and not look.yscale else y
    y = y.holding(asked.value).reaching([asked.confidence, asked.prediction], FOR_PREDICTIONS)
    return x.holding(places), y


def _by_level(
    fit: Fitted, scene: Scene, levels: Levels, curves: list[Curve], means: list[Means | None]
) -> Scene:
    layers = []
    for name, setting, own, curve, mean in zip(
        levels.names, levels.settings, levels.rows, curves, means
    ):
        layer = scene.with_rows(own)._replace(curve=curve, means=mean, predicted=None)
        layers.append(Layer(name, layer, tuple(setting)))
    key = ", ".join(variable_label(fit, v)[0] for v in levels.held)
    return scene._replace(curve=NO_CURVE, means=None, layers=layers, key=key)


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
    if len(varying) > 1:
        return None
    return varying[0] if varying else 0


def diagonal(axis: Axis) -> Curve:
    ends = np.array([axis.low, axis.high])
    return bare_curve(ends, ends)


def _curve(
    fit: Fitted, rows: Rows, along: int, setting: Floats, x: Axis, y: Axis, level: float
) -> Curve:
    if x.low > x.high:
        return diagonal(Axis("", np.nan, np.nan))

    extent = _extent(fit)

    def variables(places: Floats) -> list[Floats]:
        held = (np.full(len(places), value) for value in setting)
        return [places if v == along else values for v, values in enumerate(held)]

    def height(places: Floats) -> Floats:
        """As a share of the axis."""
        shares = (y.position(fit.curve(variables(places))[0]) - y.ends[0]) / np.ptp(y.ends)
        return shares.clip(_FAR_BELOW, _FAR_ABOVE)

    # A peak narrower than the grid is at a row that shows it, or where a parameter says.
    span = x if x.low < x.high else x.padded()
    hints = [rows.sample(_GRID).variables[along], extent[along], fit.outcome.params]
    if x.scale == "symlog":
        hints.append(x.threshold * np.logspace(-_DECADES_BELOW, 0, 20 * _DECADES_BELOW))
    places = np.concatenate([span.grid(_GRID)[1:-1], [span.low, span.high], *hints])
    places, heights = _refined(
        np.unique(places[(places >= span.low) & (places <= span.high)]), height
    )
    value, confidence, prediction, is_outside = fit.bands(variables(places), level)
    is_pole = np.append(abs(np.diff(heights)) > _AT_POLE, False)

    def broken(values: Floats) -> Floats:
        return np.where(is_pole | ~np.isfinite(values), np.nan, values)

    bands = (Interval(broken(low), broken(high)) for low, high in (confidence, prediction))
    return Curve(places, Prediction(broken(value), next(bands), next(bands), is_outside))


def _refined(places: Floats, height: Callable[[Floats], Floats]) -> tuple[Floats, Floats]:
    """Split each stretch on which a straight line misses the curve."""
    heights = height(places)
    is_rough: Any = np.ones(len(places) - 1, dtype=bool)
    for _ in range(_MOST_SPLITS):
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
    touches = np.convolve(np.append(is_outside, False), [1, 1, 1])[1:-2] > 0
    return np.where(is_outside, np.nan, value), np.where(touches, value, np.nan)
