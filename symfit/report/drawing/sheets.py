"""Figures of symfit's own: a few large panels with their residuals, or many small ones."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.gridspec import SubplotSpec

from symfit.inference.fitted import Fitted
from symfit.report.drawing import descent, legends
from symfit.report.drawing.canvas import GREY, INK, RED, folded, frame, lettering, new_picture
from symfit.report.drawing.marks import (
    Style,
    draw_image,
    draw_residuals,
    draw_scene,
    has_square_cells,
)
from symfit.report.scenes import landscape
from symfit.report.scenes.look import Look
from symfit.report.scenes.multiples import TITLE_LETTERS
from symfit.report.scenes.panels import Panel, omissions
from symfit.report.scenes.plane import in_proportion
from symfit.report.scenes.scene import Scene
from symfit.report.words.layout import abridged, shortened

_MOST_ACROSS = 6  # up to so many responses of a curve stay in one line
_PLANE_RATIO, _SMALL_PLANE_RATIO = 1.1, 1.3  # of the width to the height
_OUTLINE_RATIO, _ABOVE_RESIDUALS = 1.8, 3.2
_LONE_RATIOS = 1.0, 1.9


def _oblong(scene: Scene) -> float:
    """How many times as wide as high a plane or an image is best drawn."""
    return float(np.clip(np.ptp(scene.x.ends) / np.ptp(scene.y.ends), *_LONE_RATIOS))


def _layout(scenes: Sequence[Scene], count: int) -> tuple[int, float, float]:
    """The number of columns, and the figure's width and height in inches."""
    if scenes[0].image:
        high = 2.5 / _oblong(scenes[0]) if has_square_cells(scenes[0]) else 2.2
        return 3, 10.8, 0.45 + (high + 0.85) * math.ceil(count / 3)
    if count == 1:
        return 1, 6.4, 1.3 + 5.5 / _oblong(scenes[0]) if scenes[0].is_plane else 5.2
    columns = 2 if count == 4 else min(count, max(math.isqrt(count), 3))
    return columns, 10.4 if columns == 2 else 4.5 * columns, 1.1 + 3.9 * math.ceil(count / columns)


def _add_caption(axes: Axes, panel: Panel, inches: float) -> None:
    letters = int(11.8 * inches)
    remark = ";  ".join(filter(None, [panel.caption, *omissions([panel.scene])]))
    caption = ":  ".join(filter(None, [panel.name, remark]))
    if len(caption) > letters - 6 or panel.name.startswith("#"):  # rivals stay in line
        name = textwrap.wrap(panel.name, letters - 6, max_lines=2, placeholder=" …")
        caption = "\n".join([*name, *textwrap.wrap(remark, letters - 6)])
    has_failed = panel.caption and panel.scene.status != "converged"
    colour = RED if has_failed else INK if panel.name else GREY
    axes.set_title(caption, loc="left", **lettering(caption, 10, colour))


def large_panels(
    panels: Sequence[Panel], style: Style, look: Look, heading: str, descended: Fitted | None = None
) -> Figure:
    """`descended` is a fit whose way down is to be shown too, if it kept that."""
    history = descended.solution.history if descended else None
    sections = landscape.sections(descended, history) if descended and history else []
    section_rows, count = math.ceil(len(sections) / 4), len(panels) + bool(history)
    scenes = [panel.scene for panel in panels]
    columns, width, height = _layout(scenes, count)
    lines = math.ceil(count / columns)
    height += 2.5 * section_rows + legends.key_height(scenes, style.pens)
    figure = new_picture(width + legends.key_width(scenes, style.pens), height)
    grid = figure.add_gridspec(
        1 + section_rows, height_ratios=[1.9 * lines] + [1] * section_rows, hspace=0.06
    )
    top = grid[0].subgridspec(lines, columns, wspace=0.07 if scenes[0].image else None)
    for place, panel in enumerate(panels):
        ratio = _oblong(panel.scene) if count == 1 else _PLANE_RATIO
        ratio = ratio if panel.scene.is_plane else _OUTLINE_RATIO
        main = _draw_panel(figure, top[place], in_proportion(panel.scene, ratio), style)
        is_sound = panel.scene.status == "converged"
        is_repeated = panel.caption in [each.caption for each in panels[:place]]
        is_silent = look.title == "" if is_sound else is_repeated
        _add_caption(main, panel._replace(caption="") if is_silent else panel, width / columns)
        if panel.scene.image and place % columns:
            main.set_ylabel("")  # or it would seem to belong to the colour bar beside it

    if descended and history:
        losses = figure.add_subplot(top[count - 1])
        descent.draw_losses(losses, history, len(sections), descended.problem.free_count)
        across = min(len(sections), 4)
        for row in range(section_rows):
            cells = grid[1 + row].subgridspec(1, across)
            for column, section in enumerate(sections[4 * row :][:4]):
                axes = figure.add_subplot(cells[column])
                descent.draw_section(axes, section, history, not column)
    _add_title(figure, look, heading)
    legends.add_legends(figure, scenes, style)
    return figure


def _draw_panel(figure: Figure, cell: SubplotSpec, scene: Scene, style: Style) -> Axes:
    """The curve, with its residuals below it. Returns the curve's axes."""
    if scene.has_residuals:
        halves = cell.subgridspec(2, 1, height_ratios=[_ABOVE_RESIDUALS, 1])
        main = figure.add_subplot(halves[0])
        below = figure.add_subplot(halves[1], sharex=main)
        frame(main, scene.x._replace(label=""), scene.y)
        frame(below, scene.x, scene.residual)
        main.tick_params(which="both", labelbottom=False)
        main.xaxis.get_offset_text().set_visible(False)
        draw_residuals(below, scene, style)
        if scene.is_to_scale:  # so that the residuals stay under their points
            below.set_box_aspect(1 / (_OUTLINE_RATIO * _ABOVE_RESIDUALS))
        figure.align_ylabels([main, below])
    else:
        main = figure.add_subplot(cell)
        frame(main, scene.x, scene.y)
    fill(main, scene, style)
    return main


def fill(axes: Axes, scene: Scene, style: Style) -> None:
    """With the scene's marks, or with its image and that image's scale."""
    if not (image := scene.image):
        draw_scene(axes, scene, style)
        return
    shaded = draw_image(axes, scene, image)
    bar = axes.figure.colorbar(shaded, cax=axes.inset_axes((1.03, 0, 0.045, 1)))
    bar.outline.set_visible(False)
    bar.ax.tick_params(color=GREY, labelcolor=INK, labelsize=7.5 if style.is_small else 9)
    bar.ax.yaxis.set_offset_position("left")
    bar.ax.yaxis.get_offset_text().set(size=8, color=GREY)
    if not style.is_small:
        label = shortened(image.shades.label, 36)
        bar.set_label(label, **lettering(label, 10))


def small_panels(
    by_curve: Sequence[Sequence[Panel]],
    style: Style,
    look: Look,
    heading: str,
    caption: str,
    places: int = 0,
) -> Figure:
    """With room for so many `places`, so that a last page is laid out as the others are."""
    panels, each = [panel for own in by_curve for panel in own], len(by_curve[0])
    scenes = [in_proportion(panel.scene, _SMALL_PLANE_RATIO) for panel in panels]
    count = max(places, len(scenes))
    across = count if count <= 3 else 2 if count == 4 else math.ceil(math.sqrt(1.2 * count))
    across = each * max(round(across / each), 1) if each <= _MOST_ACROSS else across
    down = math.ceil(count / across)
    wide, high = (2.7, 2.2) if scenes[0].image else (2.3, 1.9)
    figure = new_picture(
        max(wide * across + 0.6, 7.0) + legends.key_width(scenes, style.pens),
        max(high * down + 1.2, 3.6) + legends.key_height(scenes, style.pens),
    )
    style, grid = style._replace(is_small=True), figure.add_gridspec(down, across)
    has_common_x = len({scene.x for scene in scenes}) == 1
    has_common_y = len({scene.y for scene in scenes}) == 1
    for i, (panel, scene) in enumerate(zip(panels, scenes)):
        axes = figure.add_subplot(grid[i])
        is_lowest, is_leftmost = i + across >= len(scenes), i % across == 0
        has_x = is_lowest or scene.x.label != scenes[i + across].x.label
        has_y = is_leftmost or scene.y.label != scenes[i - 1].y.label
        x = scene.x if has_x else scene.x._replace(label="")
        frame(axes, x, scene.y if has_y else scene.y._replace(label=""), is_small=True)
        axes.tick_params(
            labelbottom=is_lowest or not has_common_x, labelleft=is_leftmost or not has_common_y
        )
        fill(axes, scene, style)
        title = "\n".join(filter(None, [panel.caption, abridged(panel.name, TITLE_LETTERS)]))
        colour = INK if scene.status == "converged" else RED
        axes.set_title(title, **lettering(title, 9.5, colour))
    _add_title(figure, look, heading, ";  ".join(filter(None, [caption, *omissions(scenes)])))
    legends.add_legends(figure, scenes, style)
    return figure


def _add_title(figure: Figure, look: Look, heading: str, caption: str = "") -> None:
    letters = int(9.5 * figure.get_figwidth())
    if look.title is None:
        lines = textwrap.wrap(heading, letters, max_lines=2, placeholder=" …")
    else:
        lines = [folded(look.title, letters)]
    if title := "\n".join(filter(None, [*lines, caption])):
        figure.suptitle(title, **lettering(title, 12))
