"""Draw on axes of the user's, in the user's style, beside what they hold already."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from symfit.errors import SymfitError
from symfit.report.drawing.canvas import RED, literal, placed, set_scales
from symfit.report.drawing.legends import add_legend_inside
from symfit.report.drawing.marks import Style
from symfit.report.drawing.pens import nth_pen
from symfit.report.drawing.sheets import fill
from symfit.report.scenes.axis import Axis, united
from symfit.report.scenes.look import Look
from symfit.report.scenes.panels import Panel, omissions
from symfit.report.scenes.scene import Scene


def axes_given(ax: Any) -> list[Axes]:
    found = list(np.ravel(np.array(ax, dtype=object)))
    if not found or not all(
        isinstance(each, Axes) and each.name == "rectilinear" for each in found
    ):
        raise SymfitError("ax= takes Matplotlib axes, or a list of them, as plt.subplots() gives.")
    return found


def as_they_are(given: Sequence[Axes], look: Look) -> Look:
    """Axes keep a scale that the user has set, or that something is drawn on."""

    def kept(scale: str) -> str | None:
        if scale in ("log", "symlog"):
            return "log"
        return "linear" if given[0].has_data() else None

    xscale, yscale = kept(given[0].get_xscale()), kept(given[0].get_yscale())
    return look._replace(xscale=look.xscale or xscale, yscale=look.yscale or yscale)


def _widened(axis: Axis, ruler: Any, values: Any) -> Axis:
    """To what the axes show already."""
    low, high = sorted(ruler.get_view_interval())
    if axis.origin is not None:
        start, end = placed(axis, (0.0, 1.0))
        low, high = (low - start) / (end - start), (high - start) / (end - start)
    if ruler.get_scale() == "symlog" and axis.is_log:
        before = Axis("", low, high, "symlog", ruler.get_transform().linthresh)
        return united([axis, before], values)
    return axis.holding([low, high])


def _draw(axes: Axes, scene: Scene, style: Style, look: Look) -> None:
    if axes.has_data() and not scene.image:
        x = _widened(scene.x, axes.xaxis, scene.points.x)
        scene = scene._replace(x=x, y=_widened(scene.y, axes.yaxis, scene.points.y))
    earlier = sum(line.get_label() == "fit" for line in axes.lines)
    set_scales(axes, scene.x, scene.y)
    for axis, ruler in ((scene.x, axes.xaxis), (scene.y, axes.yaxis)):
        if axis.is_typed or not ruler.get_label_text():
            ruler.set_label_text(axis.label, **literal(axis.label))
    fill(axes, scene, style if scene.layers else style._replace(pen=nth_pen(earlier)))
    add_legend_inside(axes, scene, style)


def draw_on(given: Sequence[Axes], panels: Sequence[Panel], style: Style, look: Look) -> Figure:
    """A panel on each, without its residuals. Returns the figure that holds the first."""
    if len(given) < len(panels):
        raise SymfitError(
            f"This plot has {len(panels)} panels, and ax= has axes for {len(given)}. "
            f"Give a list of {len(panels)}, or leave it out."
        )
    for axes, panel in zip(given, panels):
        _draw(axes, panel.scene, style, look)
        title = panel.name if look.title is None or axes is not given[0] else look.title
        if title:
            axes.set_title(title, **literal(title))
        trouble = [] if panel.scene.status == "converged" else [panel.scene.status]
        if notes := trouble + omissions([panel.scene]):
            colour: dict[str, Any] = {"color": RED} if trouble else {}
            axes.set_title("; ".join(notes), loc="right", size="x-small", **literal("≤"), **colour)
        for text in axes.findobj(Text):
            text.set_usetex(False)
    return given[0].figure.figure
