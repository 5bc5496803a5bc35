"""The way that gradient descent took."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from symfit.report.drawing.canvas import GREY, ORANGE, RED, frame, lettering
from symfit.report.drawing.marks import within
from symfit.report.scenes import landscape
from symfit.report.scenes.axis import Axis
from symfit.solve.single import History


def _draw_path(axes: Axes, x: Any, history: History) -> None:
    axes.plot(x, history.losses[: len(x)], "o-", color=ORANGE, linewidth=1.1, ms=3, label="descent")
    axes.plot(x[0], history.losses[0], "o", color=ORANGE, markerfacecolor="white", label="start")
    if len(x) == len(history.losses):
        axes.plot(x[-1], history.losses[-1], "*", color=RED, markersize=10, label="last step")


def draw_losses(axes: Axes, history: History, shown: int, free: int) -> None:
    frame(axes, *landscape.step_axes(history))
    _draw_path(axes, history.steps, history)
    title = f"Gradient descent at rate {history.learning_rate:g}"
    if shown < free:
        title += f"; below, {shown} of {free} parameters"
    axes.set_title(title, loc="left", **lettering(title, 10, GREY))


def draw_section(axes: Axes, section: landscape.Section, history: History, is_first: bool) -> None:
    loss = landscape.loss_axis(history.losses[: len(section.path)])
    loss = loss.reaching([np.fmin.reduce(section.losses)], 1.0).padded()
    x = Axis(section.name).holding(section.values, section.path).padded()
    frame(axes, x, loss if is_first else loss._replace(label=""), is_small=True)
    label = "error along one parameter"
    axes.plot(section.values, within(loss, section.losses), color=GREY, lw=1.6, label=label)
    _draw_path(axes, section.path, history)
