"""Draw a fit in the terminal, with plotext."""

from __future__ import annotations

import itertools
import math
import shutil
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import plotext

from symfit.data.table import TIME_UNITS, Floats
from symfit.inference.fitted import Fitted
from symfit.inference.many import FittedMany
from symfit.report import landscape, text
from symfit.report.axis import Axis
from symfit.report.cloud import Density
from symfit.report.findings import Findings
from symfit.report.numbers import width as width_of
from symfit.report.panels import multiples_of, panels_of
from symfit.report.plane import in_proportion
from symfit.report.scene import Scene, inside_and_beyond

MOST_PANELS = 12
_WIDEST, _NARROWEST, _PANEL = 120, 20, 38
_FEW = 200  # more points than this are drawn as fine dots
# A character is twice as high as wide. The frame and the ticks take so many columns and lines.
_CHARACTER_RATIO, _FRAME_COLUMNS, _FRAME_LINES = 0.5, 2, 3


class _Sketch:
    """One panel. plotext sees only positions on linear axes; the ticks carry the values."""

    def __init__(self, x: Axis, y: Axis, width: int, height: int, margin: int = 0) -> None:
        self.x, self.y, self.width, self.figure = x, y, width, plotext.figure
        self.figure.clear()
        plotext.terminal.limit(False, False)
        self.figure.plot_size(width, height).theme("simple")
        self.figure.ruler("both").lim(0, 1)
        places, labels = _ticks(x, max(width // (22 if x.origin is not None else 12), 2))
        self.figure.ruler("x").ticks(places, labels)
        places, labels = _ticks(y, max(height // 4, 3))
        self.figure.ruler("y").ticks(places, [label.rjust(margin) for label in labels])

    def _draw(self, x: Floats, y: Floats, symbol: str, colour: str, is_line: bool = False) -> None:
        signal = self.figure.signal(x.tolist(), y.tolist(), marker=plotext.marker(symbol, colour))
        self.figure.draw(signal.lines() if is_line else signal)

    def dots(self, x: Any, y: Any, symbol: str, colour: str = "default") -> None:
        shares = np.array([_shares(self.x, x), _shares(self.y, y)])
        shares = shares[:, ((shares >= 0) & (shares <= 1)).all(axis=0)]
        # Points that fall on the same dot are drawn once.
        _, firsts = np.unique(
            np.rint(shares * [[4 * self.width], [160]]), axis=1, return_index=True
        )
        if len(firsts):
            self._draw(shares[0, firsts], shares[1, firsts], symbol, colour)

    def line(self, x: Any, y: Any, colour: str, symbol: str = "braille") -> None:
        x, y = _shares(self.x, x), _shares(self.y, y)
        shown = np.flatnonzero((y >= 0) & (y <= 1) & (x >= 0) & (x <= 1))
        for run in np.split(shown, np.flatnonzero(np.diff(shown) > 1) + 1):
            if len(run):
                self._draw(x[run], y[run], symbol, colour, is_line=True)

    def rows(self, x: Floats, y: Floats, density: Density | None) -> None:
        if density:
            (columns, rows), (up, across) = density.edges, np.nonzero(density.counts)
            x, y = columns[across], rows[up]
        self.dots(x, y, "braille" if len(x) > _FEW else "•")

    def lines(self, title: str, colour: bool) -> list[str]:
        picture = self.figure.build().string(colorless=not colour).rstrip("\n").split("\n")
        self.figure.clear()
        plotext.terminal.limit(True, True)
        return [_cut(title, self.width), *picture]


def _with_residuals(scene: Scene, width: int, margin: int, colour: bool) -> list[str]:
    lines = _panel(scene, width, 20, margin).lines(_against(scene.x, scene.y), colour)
    if scene.is_plane or scene.is_state:
        return lines
    below = _Sketch(scene.x, scene.residual, width, 8, margin)
    below.line([scene.x.low, scene.x.high], [0, 0], "blue")
    below.rows(scene.points.x, scene.points.residuals, scene.densities and scene.densities[1])
    return lines + below.lines(scene.residual.label.replace("\n", " "), colour)


def sketch_fit(fit: Fitted, findings: Findings, colour: bool) -> str:
    scenes, width = [panel.scene for panel in panels_of(fit, findings)], _width()
    # One margin for all panels, so that each residual is under its point.
    axes = (axis for scene in scenes if not scene.is_plane for axis in (scene.y, scene.residual))
    margin = max(len(s) for axis in axes for n in (3, 5) for s in _ticks(axis, n)[1])
    lines = [line for s in scenes for line in ["", *_with_residuals(s, width, margin, colour)]][1:]

    scene = scenes[-1 - len(findings.states)]
    dot, stroke = ("⠶", "▄▄") if len(scene.points.x) > _FEW else ("•", "⠤⠤")
    keys = [f"{dot} data", f"{stroke} {'observed = fitted' if scene.is_diagonal else 'fit'}"]
    keys += ["·· extrapolation"] * bool(scene.curve.bands.extrapolated.any())
    keys += ["◆ predicted"] * bool(scene.predicted)
    keys += ["■ inverse"] * any(each.inversions for each in scenes)
    lines.append(_cut("   ".join(keys), width))
    if history := fit.solution.history:
        steps, losses = landscape.step_axes(history)
        descent = _Sketch(steps, losses, width, 12, margin)
        descent.line(history.steps, history.losses, "orange")
        lines += ["", *descent.lines(_against(steps, losses), colour)]
    if fit.status != "converged":
        lines.insert(0, _cut(f"Not converged: {text.status(fit)}", width))
    return "\n".join(line.rstrip() for line in lines)


def sketch_many(fits: FittedMany, colour: bool, states: Sequence[str] = ()) -> str:
    (labels, scenes, responses, caption), width = (
        multiples_of(fits, 0.95, MOST_PANELS, states),
        _width(),
    )
    across = max(min(width // _PANEL, len(scenes)), 1)
    each, panels = (width + 2) // across - 2, []
    for label, scene in zip(labels, scenes):
        status = f": {scene.status}" * (scene.status != "converged")
        label += f", {scene.y.label}" * (responses > 1)
        title = _cut(label, each - len(status)) + status
        title += " " * (each - width_of(title))
        panels.append(_panel(scene, each, 11).lines(title, colour))
    views = ", ".join(_against(scene.x, scene.y) for scene in scenes[:responses])
    lines = [_cut(f"{caption}: {views}", width)]
    for first in range(0, len(panels), across):
        lines += ["", *map("  ".join, zip(*panels[first : first + across]))]
    return "\n".join(line.rstrip() for line in lines)


def _panel(scene: Scene, width: int, height: int, margin: int = 0) -> _Sketch:
    columns = max(width - _FRAME_COLUMNS - max(margin, 3), 1)
    scene = in_proportion(scene, _CHARACTER_RATIO * columns / (height - _FRAME_LINES))
    sketch = _Sketch(scene.x, scene.y, width, height, margin)
    inside, beyond = inside_and_beyond(scene.curve)
    sketch.line(scene.curve.x, inside, "blue")
    sketch.dots(scene.curve.x, beyond, "·", "blue")
    sketch.rows(scene.points.x, scene.points.y, scene.densities and scene.densities[0])
    if len(scene.points.x) > _FEW:  # again, in blocks, or the rows would bury it
        sketch.line(scene.curve.x, inside, "blue", "hd")
    if scene.predicted:
        sketch.dots(scene.predicted.x, scene.predicted.bands.value, "◆", "orange")
    for value, root in scene.inversions:
        sketch.dots([root.x], [value], "■", "green")
    return sketch


def _width() -> int:
    columns = shutil.get_terminal_size().columns if sys.stdout.isatty() else 80
    return min(max(columns, _NARROWEST), _WIDEST)


def _against(x: Axis, y: Axis) -> str:
    names = (axis.label + " (log)" * (axis.scale != "linear") for axis in (y, x))
    return " against ".join(names)


def _cut(line: str, most: int) -> str:
    if width_of(line) <= most:
        return line
    ends = itertools.accumulate(map(width_of, line))
    return "".join(character for character, end in zip(line, ends) if end < most) + "…"


def _shares(axis: Axis, values: Any) -> Floats:
    return (axis.position(np.asarray(values, dtype=float)) - axis.ends[0]) / np.ptp(axis.ends)


def _ticks(axis: Axis, most: int) -> tuple[list[float], list[str]]:
    """Round values, as shares of the axis and as text."""
    low, high = axis.ends
    unit = 10.0 ** math.floor(math.log10((high - low) / most))
    step = next(unit * m for m in (1, 2, 5, 10) if (high - low) / (unit * m) <= 1.25 * most)
    step = step if axis.scale == "linear" else math.ceil(step)
    values = axis.value(np.arange(math.ceil(low / step), math.floor(high / step) + 1) * step)
    if axis.scale == "symlog":
        values = np.unique(values.clip(0))
    if axis.origin is None:
        digits = math.ceil(math.log10(max(abs(low), abs(high)) / step)) + 1
        labels = [f"{value + 0.0:.{max(digits, 6)}g}" for value in values]
    else:
        days = step * axis.origin.length / TIME_UNITS["d"]
        precision: Any = "D" if days >= 1 else "m" if days > 1e-3 else "ms"
        moments = np.datetime_as_string(axis.origin.times(values), precision).tolist()
        labels = list(map(axis.origin.shown, moments))
    return _shares(axis, values).tolist(), labels
