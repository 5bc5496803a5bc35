"""Draw one fit, or many side by side, with Matplotlib."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colors
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.gridspec import SubplotSpec

from symfit.data.table import Floats
from symfit.inference.fitted import Fitted, Interval, checked_level, counted
from symfit.inference.many import FittedMany
from symfit.noise import Noise
from symfit.report import landscape, text
from symfit.report.axis import Axis
from symfit.report.canvas import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    RED,
    frame,
    new_picture,
    placed,
    plain,
)
from symfit.report.cloud import Density
from symfit.report.findings import Findings
from symfit.report.numbers import near_one, percent
from symfit.report.panels import Panel, multiples_of, panels_of
from symfit.report.plane import in_proportion
from symfit.report.scene import Scene, inside_and_beyond, shortened
from symfit.report.targets import Target
from symfit.solve.single import History

MOST_PANELS = 24
_MOST_ACROSS = 6  # up to so many responses of a curve stay in one line
_MOST_ERROR_BARS, _MOST_VECTOR_POINTS = 2000, 5000
_PLANE_RATIO, _SMALL_PLANE_RATIO = 1.1, 1.3  # of the width to the height
_OUTLINE_RATIO, _ABOVE_RESIDUALS = 1.8, 3.2
_SHADES = colors.LinearSegmentedColormap.from_list("rows", ["#cdd2d8", "#3a4048"])


def plot_fit(fit: Fitted, findings: Findings, path: Target | None = None) -> Figure:
    panels, history = panels_of(fit, findings), fit.solution.history
    sections = landscape.sections(fit, history) if history else []
    section_rows, count = math.ceil(len(sections) / 4), len(panels) + bool(history)
    columns = 2 if count == 4 else min(count, max(math.isqrt(count), 3))
    lines = math.ceil(count / columns)
    width = {1: 7.6, 2: 11.5}.get(columns, 4.7 * columns)
    height = (5.8 if count == 1 else 1.2 + 4.2 * lines) + 2.5 * section_rows
    figure = new_picture(width, height)
    grid = figure.add_gridspec(
        1 + section_rows, height_ratios=[1.9 * lines] + [1] * section_rows, hspace=0.06
    )
    top = grid[0].subgridspec(lines, columns)
    for place, panel in enumerate(panels):
        main = _draw_panel(figure, top[place], panel, findings.level)
        if panel.fit.status == "converged" or not place:
            caption = textwrap.fill(_caption(panel), int(11.8 * width / columns))
            colour = _status_colour(fit.status, GREY)
            main.set_title(caption, loc="left", **plain(caption, 10, colour))

    if history:
        _draw_losses(
            figure.add_subplot(top[count - 1]), history, len(sections), fit.problem.free_count
        )
        across = min(len(sections), 4)
        for row in range(section_rows):
            cells = grid[1 + row].subgridspec(1, across)
            for column, section in enumerate(sections[4 * row :][:4]):
                _draw_section(figure.add_subplot(cells[column]), section, history, not column)

    _finish(figure, str(fit.equation))
    return figure.save(path, fit.labels.paths)


def _draw_panel(figure: Figure, cell: SubplotSpec, panel: Panel, level: float) -> Axes:
    """The curve, with its residuals below it. Returns the curve's axes."""
    scene = in_proportion(panel.scene, _PLANE_RATIO if panel.scene.is_plane else _OUTLINE_RATIO)
    if scene.is_plane or scene.is_state:
        main = figure.add_subplot(cell)
        frame(main, scene.x, scene.y)
    else:
        halves = cell.subgridspec(2, 1, height_ratios=[_ABOVE_RESIDUALS, 1])
        main = figure.add_subplot(halves[0])
        below = figure.add_subplot(halves[1], sharex=main)
        frame(main, scene.x._replace(label=""), scene.y)
        frame(below, scene.x, scene.residual)
        main.tick_params(which="both", labelbottom=False)
        main.xaxis.get_offset_text().set_visible(False)
        _draw_residuals(below, scene)
        if scene.is_to_scale:  # so that the residuals stay under their points
            below.set_box_aspect(1 / (_OUTLINE_RATIO * _ABOVE_RESIDUALS))
        figure.align_ylabels([main, below])
    _draw_scene(main, scene, level, panel.fit.noise)
    return main


def _caption(panel: Panel) -> str:
    fit = panel.fit
    if fit.status != "converged":
        return f"Not converged: {text.status(fit)}"
    if panel.scene.is_state:
        return "not observed"
    n, r2 = fit.n, fit.r2
    if panel.scene.is_plane:
        n, _, _, r2 = fit.responses[panel.response]
    has_r2 = math.isfinite(r2) and bool(fit.equation.variables)
    return counted(n, fit.equation) + f",  R² = {near_one(r2)}" * has_r2


def plot_many(
    fits: FittedMany, level: float = 0.95, path: Target | None = None, states: Sequence[str] = ()
) -> Figure:
    labels, scenes, each, caption = multiples_of(fits, checked_level(level), MOST_PANELS, states)
    scenes = [in_proportion(scene, _SMALL_PLANE_RATIO) for scene in scenes]
    across = len(scenes) if len(scenes) <= 3 else math.ceil(math.sqrt(1.2 * len(scenes)))
    across = 2 if len(scenes) == 4 else across
    across = each * max(across // each, 1) if each <= _MOST_ACROSS else across
    down = math.ceil(len(scenes) / across)
    figure = new_picture(max(2.3 * across + 0.6, 7.6), max(1.9 * down + 1.2, 4.2))
    has_common_x = len({scene.x for scene in scenes}) == 1
    has_common_y = len({scene.y for scene in scenes}) == 1
    for i, (label, scene) in enumerate(zip(labels, scenes)):
        axes = figure.add_subplot(down, across, i + 1)
        is_lowest, is_leftmost = i + across >= len(scenes), i % across == 0
        x = (
            scene.x
            if is_lowest or scene.x.label != scenes[i + across].x.label
            else scene.x._replace(label="")
        )
        y = scene.y if is_leftmost or each > 1 else scene.y._replace(label="")
        frame(axes, x, y, is_small=True)
        axes.tick_params(
            labelbottom=is_lowest or not has_common_x, labelleft=is_leftmost or not has_common_y
        )
        _draw_scene(axes, scene, level, fits.noise, is_small=True)
        status = f": {scene.status}" * (scene.status != "converged")
        title = shortened(label, 28 - len(status)) + status
        axes.set_title(title, **plain(title, 9.5, _status_colour(scene.status, INK)))
    _finish(figure, str(fits.equation), caption)
    return figure.save(path, fits.labels.paths)


def _status_colour(status: str, usual: str) -> str:
    return usual if status == "converged" else RED


def _finish(figure: Figure, equation: str, *captions: str) -> None:
    """The title above everything and one legend below, where neither can cover the data."""
    width = figure.get_figwidth()
    lines = textwrap.wrap(equation, int(9.5 * width), max_lines=2, placeholder=" …")
    title = "\n".join([*lines, *captions])
    figure.suptitle(title, **plain(title, 12))
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= zip(labels, handles)
    order = sorted(entries, key=lambda label: not label.startswith("data"))
    rows = math.ceil(len(order) / int(width / 1.5 if len(order) <= 5 else width / 1.9))
    if order:
        figure.legend(
            [entries[label] for label in order],
            order,
            loc="outside lower center",
            ncols=math.ceil(len(order) / rows),
            frameon=False,
            fontsize=9.5,
            labelcolor=INK,
            handlelength=1.6,
            columnspacing=1.4,
        )


def _within(axis: Axis, values: Any) -> Any:
    """Values far off the axis, or not positive on a logarithmic one, brought to just outside it."""
    low, high = axis.ends
    return np.clip(values, *axis.value(np.array([2 * low - high, 2 * high - low])))


def _draw_scene(
    axes: Axes, scene: Scene, level: float, noise: Noise, is_small: bool = False
) -> None:
    x, (_, confidence, prediction, _) = placed(scene.x, scene.curve.x), scene.curve.bands
    if scene.is_plane:
        axes.set_aspect("equal")
    if scene.is_to_scale:
        axes.set_box_aspect(np.ptp(scene.y.ends) / np.ptp(scene.x.ends))
    if scene.densities:
        _draw_density(axes, scene.densities[0], "data (darker is denser)")
    else:
        _draw_points(axes, scene, scene.points.y, scene.sigma, "data", is_small)

    inside, beyond = inside_and_beyond(scene.curve)
    style: dict[str, Any] = {"color": BLUE, "linewidth": 1.4 if is_small else 2.0, "zorder": 4}
    if len(x) > 3000:  # a bold line would fill the gaps between many waves
        style["linewidth"] = 0.8
    if np.isfinite(inside).any():
        label = "observed = fitted" if scene.is_diagonal else "fit"
        axes.plot(x, _within(scene.y, inside), label=label, **style)
    if np.isfinite(beyond).any():
        axes.plot(x, _within(scene.y, beyond), label="extrapolation", dashes=(3, 2), **style)

    new_row = (
        "prediction at weight 1"
        if noise.column == "weights" and not noise.weighing
        else "prediction"
    )
    for band, name, opacity in ((confidence, "confidence", 0.25), (prediction, new_row, 0.11)):
        if np.isfinite(band.low).any():
            axes.fill_between(
                x,
                *_within(scene.y, np.array(band)),
                color=BLUE,
                alpha=opacity,
                linewidth=0,
                zorder=2,
                label=f"{percent(level)} {name}",
            )
    if scene.region:
        across, up, values = scene.region
        shade: dict[str, Any] = {"colors": BLUE, "alpha": 0.25, "zorder": 2}
        axes.contourf(placed(scene.x, across), placed(scene.y, up), values, [-1, 1], **shade)
        axes.fill([], [], color=BLUE, alpha=0.25, lw=0, label=f"{percent(level)} confidence")
    _draw_predictions(axes, scene)
    _draw_inversions(axes, scene)


def _draw_points(
    axes: Axes, scene: Scene, y: Floats, sigma: Floats | None, label: str, is_small: bool = False
) -> None:
    x, count = placed(scene.x, scene.points.x), max(len(y), 1)
    size = float(np.clip(14 * count**-0.25, 1.6, 5.5)) * (0.7 if is_small else 1.0)
    opacity = float(np.clip(4 * count**-0.27, 0.25, 1.0))
    style: dict[str, Any] = {"color": INK, "rasterized": count > _MOST_VECTOR_POINTS}
    style |= {"zorder": 5 if count <= 200 else 3}  # few points go over the curve, many under it
    style |= {"marker": "o", "markersize": size, "markeredgewidth": 0, "linestyle": "none"}
    sigma_x = scene.sigma_x if label == "data" and scene.x.origin is None else None
    if (sigma is None and sigma_x is None) or count > _MOST_ERROR_BARS:
        axes.plot(x, y, label=label, alpha=opacity, **style)
    else:
        bars: dict[str, Any] = {"elinewidth": size / 5, "ecolor": (GREY, opacity**2)}
        axes.errorbar(x, y, sigma, sigma_x, label=f"{label} ± σ", **bars, **style)


def _draw_density(axes: Axes, density: Density, label: str | None = None) -> None:
    (x, y), counts = density.edges, np.ma.masked_equal(density.counts, 0)
    norm = colors.LogNorm(1, max(density.counts.max(), 2))
    axes.pcolormesh(placed(density.x, x), y, counts, cmap=_SHADES, norm=norm, rasterized=True)
    if label:
        axes.plot([], [], "s", color=_SHADES(0.6), label=label)


def _draw_residuals(axes: Axes, scene: Scene) -> None:
    if scene.densities:
        _draw_density(axes, scene.densities[1])
    else:
        _draw_points(axes, scene, scene.points.residuals, None, "_residuals")
    axes.axhline(0, color=BLUE, linewidth=1.2, zorder=4)


def _draw_predictions(axes: Axes, scene: Scene) -> None:
    if scene.predicted is None:
        return
    x, (value, _, prediction, is_outside) = (
        placed(scene.x, scene.predicted.x),
        scene.predicted.bands,
    )
    is_few = len(x) <= 30
    if is_few:
        axes.vlines(x, *_within(scene.y, np.array(prediction)), color=ORANGE, lw=1.4, zorder=6)
    for chosen, face, label in (
        (~is_outside, ORANGE, "predicted"),
        (is_outside, "white", "predicted beyond the data"),
    ):
        if chosen.any():
            style: dict[str, Any] = {"color": ORANGE, "markerfacecolor": face, "zorder": 7}
            size = 6.5 if is_few else 3
            axes.plot(x[chosen], value[chosen], "D", ms=size, mew=size / 4, label=label, **style)


def _draw_inversions(axes: Axes, scene: Scene) -> None:
    """From the value across to the curve and down to x, with the interval for one measurement."""
    for value, (x, _, prediction) in scene.inversions:
        corner = placed(scene.x, [scene.x.low, x, x]), [value, value, scene.y.low]
        axes.plot(*corner, ":", color=GREEN, linewidth=1.2, zorder=6)
        ends = Interval(*placed(scene.x, _within(scene.x, np.array(prediction))))
        axes.plot(ends, [value, value], color=GREEN, linewidth=2, zorder=6)
        axes.plot(placed(scene.x, x), value, "s", color=GREEN, zorder=7, label="inverse prediction")


def _draw_path(axes: Axes, x: Any, history: History) -> None:
    axes.plot(x, history.losses[: len(x)], "o-", color=ORANGE, linewidth=1.1, ms=3, label="descent")
    axes.plot(x[0], history.losses[0], "o", color=ORANGE, markerfacecolor="white", label="start")
    if len(x) == len(history.losses):
        axes.plot(x[-1], history.losses[-1], "*", color=RED, markersize=10, label="last step")


def _draw_losses(axes: Axes, history: History, shown: int, free: int) -> None:
    frame(axes, *landscape.step_axes(history))
    _draw_path(axes, history.steps, history)
    title = f"Gradient descent at rate {history.learning_rate:g}"
    title += f"; below, {shown} of {free} parameters" * (shown < free)
    axes.set_title(title, loc="left", **plain(title, 10, GREY))


def _draw_section(axes: Axes, section: landscape.Section, history: History, is_first: bool) -> None:
    loss = landscape.loss_axis(history.losses[: len(section.path)])
    loss = loss.reaching([np.fmin.reduce(section.losses)], 1.0).padded()
    x = Axis(section.name).holding(section.values, section.path).padded()
    frame(axes, x, loss if is_first else loss._replace(label=""), is_small=True)
    label = "error along one parameter"
    axes.plot(section.values, _within(loss, section.losses), color=GREY, lw=1.6, label=label)
    _draw_path(axes, section.path, history)
