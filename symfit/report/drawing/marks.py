"""The points, curves, bands and images of one scene."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colors
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable

from symfit.data.table import Floats
from symfit.inference.fitted import Interval
from symfit.noise import Noise
from symfit.report.drawing.canvas import BLUE, GREEN, GREY, INK, ORANGE, placed
from symfit.report.drawing.pens import Pen
from symfit.report.scenes.axis import Axis
from symfit.report.scenes.cloud import Density
from symfit.report.scenes.images import is_even
from symfit.report.scenes.replicates import Means
from symfit.report.scenes.scene import Image, Scene, diagonal, inside_and_beyond
from symfit.report.words.numbers import percent

_MOST_ERROR_BARS, _MOST_VECTOR_POINTS = 2000, 5000
_HALVINGS, _UNSEEN = 6, 5e-4  # a share of a small panel's height
_MOST_CAPS = 60  # with more error bars than this, their caps and bold marks run together
_MANY_VERTICES = 3000  # mean many waves, whose gaps a bold line would fill
_FEW_POINTS = 200  # go over the curve; more would hide it
_FEW_PREDICTIONS = 30  # have room for their intervals
_MOST_OBLONG = 3  # an image has square cells unless it would be so many times as long as wide
# Neighbouring peaks differ in colour. Each is outlined down to this share of its height, so that
# the tails do not hide the baseline.
_PEAK_COLOURS, _VISIBLE_RISE = (ORANGE, GREEN, "#8a5fb0"), 0.004
_SHADES = colors.LinearSegmentedColormap.from_list("rows", ["#cdd2d8", "#3a4048"])


class Style(NamedTuple):
    level: float
    noise: Noise
    pens: Mapping[str, Pen]  # by the name of a layer
    is_small: bool = False
    pen: Pen = Pen(BLUE, INK)  # of the curve that is being drawn


def within(axis: Axis, values: Any) -> Any:
    """Values far off the axis, or not positive on a logarithmic one, brought to just outside it."""
    low, high = axis.ends
    return np.clip(values, *axis.value(np.array([2 * low - high, 2 * high - low])))


def _layers(scene: Scene, style: Style) -> list[tuple[Scene, Style, bool]]:
    """Each on the panel's axes, with its pen, and whether it has points to draw."""
    pens = (style.pens[layer.name] for layer in scene.layers)
    return [
        (layer.scene._replace(x=scene.x, y=scene.y), style._replace(pen=pen), not layer.is_rival)
        for layer, pen in zip(scene.layers, pens)
    ]


def draw_scene(axes: Axes, scene: Scene, style: Style) -> None:
    if scene.is_plane:
        axes.set_aspect("equal")
    if scene.is_to_scale:
        axes.set_box_aspect(np.ptp(scene.y.ends) / np.ptp(scene.x.ends))
    if scene.has_own_points:
        _draw_data(axes, scene, style)
    if not scene.layers:
        _draw_curve(axes, scene, style)
        _draw_band(axes, scene, style, "confidence", 0.25)
        _draw_band(axes, scene, style, "prediction", 0.11)
        if scene.components and not scene.is_plane:
            _draw_components(axes, scene, style)
    for place, (own, its, has_points) in enumerate(_layers(scene, style)):
        if has_points:
            _draw_data(axes, own, its)
        if not own.is_diagonal:
            _draw_curve(axes, own, its)
        elif not place:
            grey = style._replace(pen=Pen(GREY, INK))
            _draw_curve(axes, scene._replace(curve=diagonal(scene.x)), grey)
        if scene.has_bands:
            _draw_band(axes, own, its, "confidence", 0.16)
        _draw_predictions(axes, own, its.pen)
        _draw_inversions(axes, own)
    _draw_predictions(axes, scene, Pen(ORANGE, ORANGE))
    _draw_inversions(axes, scene)


def _draw_data(axes: Axes, scene: Scene, style: Style) -> None:
    if scene.densities:
        _draw_density(axes, scene.densities[0], "data (darker is denser)")
    elif scene.means:
        if not (style.is_small or style.pen.name):
            faint = style._replace(pen=style.pen._replace(ink="#a9afb8"), is_small=True)
            _draw_points(axes, scene, scene.points.y, None, "data", faint)
        _draw_means(axes, scene.x, scene.means, style)
    elif len(scene.points.x) or scene.status == "failed":
        _draw_points(axes, scene, scene.points.y, scene.sigma, "data", style)


def _draw_components(axes: Axes, scene: Scene, style: Style) -> None:
    x = placed(scene.x, scene.curve.x)
    baseline, *peaks = within(scene.y, np.array(scene.components))
    line: dict[str, Any] = {"linewidth": 0.7 if style.is_small else 1.0, "zorder": 3.5}
    axes.plot(x, baseline, color=GREY, dashes=(4, 2), label="baseline", **line)
    for place, peak in enumerate(peaks):
        colour = _PEAK_COLOURS[place % len(_PEAK_COLOURS)]
        rise = np.nan_to_num(abs(peak - baseline))
        outline = np.where(rise > _VISIBLE_RISE * rise.max(), peak, np.nan)
        axes.plot(x, outline, color=colour, label=None if place else "peaks", **line)
        axes.fill_between(x, baseline, peak, color=colour, alpha=0.16, linewidth=0, zorder=1.5)


def _draw_curve(axes: Axes, scene: Scene, style: Style) -> None:
    x, pen = placed(scene.x, scene.curve.x), style.pen
    inside, beyond = (placed(scene.y, within(scene.y, y)) for y in inside_and_beyond(scene.curve))
    width = (1.4 if style.is_small else 2.0) * pen.weight
    if len(x) > _MANY_VERTICES:
        width = min(width, 0.8)
    line: dict[str, Any] = {"color": pen.colour, "linewidth": width, "zorder": 4}
    if np.isfinite(inside).any():
        label = "observed = fitted" if scene.is_diagonal else pen.name or "fit"
        axes.plot(x, inside, label=label, linestyle=pen.dashes, **line)
    if np.isfinite(beyond).any():
        dashes = (1, 1.6) if pen.name else (3, 2)
        axes.plot(x, beyond, label=pen.own("extrapolation"), dashes=dashes, **line)


@np.errstate(all="ignore")
def _corners(scene: Scene, edges: Floats) -> Any:
    """The vertices that a band needs. Matplotlib drops the others from lines only, and a PDF
    keeps each band in memory until its last page."""
    x, y = scene.x.position(scene.curve.x), scene.y.position(edges) / np.ptp(scene.y.ends)
    kept = np.arange(len(x))
    for _ in range(_HALVINGS):
        left, middle, right = kept[:-2:2], kept[1:-1:2], kept[2::2]
        share = (x[middle] - x[left]) / (x[right] - x[left])
        misses = y[:, middle] - y[:, left] - share * (y[:, right] - y[:, left])
        kept = np.setdiff1d(kept, middle[(abs(misses) < _UNSEEN).all(axis=0)])
    return kept


def _draw_band(axes: Axes, scene: Scene, style: Style, name: str, opacity: float) -> None:
    band, noise = getattr(scene.curve.bands, name), style.noise
    if name == "prediction" and noise.has_bare_weights:
        name += " at weight 1"
    label, colour = style.pen.own(f"{percent(style.level)} {name}"), style.pen.colour
    shade: dict[str, Any] = {"alpha": opacity, "zorder": 2}
    if scene.region and name == "confidence":
        across, up, values = scene.region
        grid = placed(scene.x, across), placed(scene.y, up)
        axes.contourf(*grid, values, [-1, 1], colors=[colour], **shade)
        axes.fill([], [], color=colour, alpha=opacity, lw=0, label=label)
    if np.isfinite(band.low).any():
        x, edges = placed(scene.x, scene.curve.x), within(scene.y, np.array(band))
        kept = _corners(scene, edges) if style.is_small else slice(None)
        axes.fill_between(x[kept], *edges[:, kept], color=colour, lw=0, label=label, **shade)


def _dots(count: int, style: Style) -> dict[str, Any]:
    size = float(np.clip(14 * count**-0.25, 1.6, 5.5)) * (0.7 if style.is_small else 1.0)
    return {
        "color": style.pen.ink,
        "marker": style.pen.marker,
        "markersize": size * style.pen.size,
        "markeredgewidth": 0,
        "linestyle": "none",
        "zorder": 5 if count <= _FEW_POINTS else 3,
        "rasterized": count > _MOST_VECTOR_POINTS,
    }


def _reach(axis: Axis, sigma: Floats | None) -> Floats | None:
    """The lengths of error bars, in Matplotlib's units."""
    return None if sigma is None else placed(axis, sigma) - placed(axis, 0.0)


def _draw_points(
    axes: Axes, scene: Scene, y: Floats, sigma: Floats | None, label: str, style: Style
) -> None:
    x, count, pen = placed(scene.x, scene.points.x), max(len(y), 1), style.pen
    dots, opacity = _dots(count, style), float(np.clip(4 * count**-0.27, 0.25, 1.0))
    sigma_x = None
    if label == "data":  # and not residuals, which have an axis of their own
        y, sigma = placed(scene.y, y), _reach(scene.y, sigma)
        sigma_x = _reach(scene.x, scene.sigma_x)
    if (sigma is None and sigma_x is None) or count > _MOST_ERROR_BARS:
        axes.plot(x, y, label=pen.own(label), alpha=opacity, **dots)
    else:
        dots["elinewidth"] = dots["markersize"] / 5
        dots["ecolor"] = pen.ink if pen.name else GREY, opacity**2
        axes.errorbar(x, y, sigma, sigma_x, label=pen.own(f"{label} ± σ"), **dots)


def _draw_means(axes: Axes, x: Axis, means: Means, style: Style) -> None:
    dots = _dots(len(means.x), style)
    dots |= {"zorder": 5.5, "label": style.pen.own("mean ± SD")}
    width = dots["markersize"] / 5
    dots["capsize"] = dots["markersize"] / 2 if len(means.x) <= _MOST_CAPS else 0
    drawn = axes.errorbar(placed(x, means.x), means.y, means.sd, elinewidth=width, **dots)
    for cap in drawn.lines[1]:
        cap.set_markeredgewidth(width)


def _draw_density(axes: Axes, density: Density, label: str | None = None) -> None:
    (x, y), counts = density.edges, np.ma.masked_equal(density.counts, 0)
    norm = colors.LogNorm(1, max(density.counts.max(), 2))
    x, y = placed(density.x, x), placed(density.y, y)
    axes.pcolormesh(x, y, counts, cmap=_SHADES, norm=norm, rasterized=True)
    if label:
        axes.plot([], [], "s", color=_SHADES(0.6), label=label)


def draw_residuals(axes: Axes, scene: Scene, style: Style) -> None:
    for own, its, _ in _layers(scene, style) or [(scene, style, True)]:
        if own.densities:
            _draw_density(axes, own.densities[1])
        else:
            pen = its.pen._replace(size=min(its.pen.size, 0.8)) if scene.layers else its.pen
            _draw_points(axes, own, own.points.residuals, None, "_residuals", its._replace(pen=pen))
    axes.axhline(0, color=GREY if scene.layers else BLUE, linewidth=1.2, zorder=4)


def _is_raster(scene: Scene) -> bool:
    assert scene.image
    is_linear = not (scene.x.is_log or scene.y.is_log)
    return is_linear and is_even(scene.image.x) and is_even(scene.image.y)


def has_square_cells(scene: Scene) -> bool:
    """Equal steps both ways are taken to be of one unit, as pixels are."""
    assert scene.image
    x, y = scene.image.x, scene.image.y
    is_compact = 1 / _MOST_OBLONG <= np.ptp(x) / np.ptp(y) <= _MOST_OBLONG
    is_dated = scene.x.origin or scene.y.origin
    return bool(
        _is_raster(scene)
        and is_compact
        and not is_dated
        and np.isclose(x[1] - x[0], y[1] - y[0], atol=0)
    )


def draw_image(axes: Axes, scene: Scene, image: Image) -> ScalarMappable:
    """Residuals go from blue through white to red."""
    x, y = placed(scene.x, image.x), placed(scene.y, image.y)
    values, is_signed = np.ma.masked_invalid(image.values), image.name == "residual"
    shading: dict[str, Any] = {"vmin": image.shades.low, "vmax": image.shades.high}
    shading |= {"cmap": "RdBu_r" if is_signed else "viridis", "label": f"_{image.name}"}
    axes.grid(False)
    if not _is_raster(scene):
        return axes.pcolormesh(x, y, values, rasterized=True, **shading)
    extent = x[0], x[-1], y[0], y[-1]
    aspect: Any = "equal" if has_square_cells(scene) else "auto"
    return axes.imshow(
        values, origin="lower", extent=extent, aspect=aspect, interpolation="none", **shading
    )


def _draw_predictions(axes: Axes, scene: Scene, pen: Pen) -> None:
    if scene.predicted is None:
        return
    value, _, prediction, is_outside = scene.predicted.bands
    x, colour = placed(scene.x, scene.predicted.x), pen.colour
    is_few = len(x) <= _FEW_PREDICTIONS
    if is_few:
        axes.vlines(x, *within(scene.y, np.array(prediction)), color=colour, lw=1.4, zorder=6)
    for chosen, face, label in (
        (~is_outside, colour, "predicted"),
        (is_outside, "white", "predicted beyond the data"),
    ):
        if chosen.any():
            style: dict[str, Any] = {"color": colour, "markerfacecolor": face, "zorder": 7}
            size = 6.5 if is_few else 3
            axes.plot(
                x[chosen], value[chosen], "D", ms=size, mew=size / 4, label=pen.own(label), **style
            )


def _draw_inversions(axes: Axes, scene: Scene) -> None:
    """From the value across to the curve and down to x, with the interval for one measurement."""
    for value, (x, _, prediction) in scene.inversions:
        value, floor = placed(scene.y, [value, scene.y.low])
        corner = placed(scene.x, [scene.x.low, x, x]), [value, value, floor]
        axes.plot(*corner, ":", color=GREEN, linewidth=1.2, zorder=6)
        ends = Interval(*placed(scene.x, within(scene.x, np.array(prediction))))
        axes.plot(ends, [value, value], color=GREEN, linewidth=2, zorder=6)
        axes.plot(placed(scene.x, x), value, "s", color=GREEN, zorder=7, label="inverse prediction")
