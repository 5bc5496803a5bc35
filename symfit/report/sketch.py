"""Draw a fit in the terminal, with plotext."""

from __future__ import annotations

import itertools
import math
import shutil
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import plotext

from symfit.data.table import TIME_UNITS, Floats
from symfit.report.scenes import landscape
from symfit.report.scenes.axis import Axis
from symfit.report.scenes.cloud import Density
from symfit.report.scenes.look import USUAL, Look
from symfit.report.scenes.multiples import Batch, first_multiples, multiples_of, overlay_of
from symfit.report.scenes.panels import Panel, Subject, labelled, omissions, panels_of_rivals
from symfit.report.scenes.plane import in_proportion
from symfit.report.scenes.scene import Scene, inside_and_beyond, with_layers
from symfit.report.words import text
from symfit.report.words.layout import shortened
from symfit.report.words.layout import width as width_of

MOST_PANELS = 12
_WIDEST, _NARROWEST, _PANEL = 120, 20, 38
_FEW = 200  # more points than this are drawn as fine dots
# A character is twice as high as wide. The frame and the ticks take so many columns and lines.
_CHARACTER_RATIO, _FRAME_COLUMNS, _FRAME_LINES = 0.5, 2, 3
_SYMBOLS = "ox+*#@%&=~ABCDEFGHJKLMNP"
_COLOURS = ("blue", "red", "green", "magenta", "orange", "cyan")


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

    def rows(self, x: Floats, y: Floats, density: Density | None, pen: _Pen | None = None) -> None:
        if density:
            (columns, rows), (up, across) = density.edges, np.nonzero(density.counts)
            x, y = columns[across], rows[up]
        if pen:
            self.dots(x, y, pen.symbol, pen.colour)
        else:
            self.dots(x, y, "braille" if len(x) > _FEW else "•")

    def lines(self, title: str, colour: bool) -> list[str]:
        picture = self.figure.build().string(colorless=not colour).rstrip("\n").split("\n")
        self.figure.clear()
        plotext.terminal.limit(True, True)
        return [shortened(title, self.width), *picture]


class _Pen(NamedTuple):
    symbol: str = "•"
    colour: str = "blue"
    stroke: str = "braille"


def _pens(scenes: Sequence[Scene]) -> dict[str, _Pen]:
    """Without colour, a rival formula's curve is told by its symbol too."""
    layers = {layer.name: layer for scene in scenes for layer in scene.layers}
    kinds = zip(layers.values(), itertools.cycle(_SYMBOLS), itertools.cycle(_COLOURS))
    return {
        layer.name: _Pen(symbol, colour, symbol if layer.is_rival and place else "braille")
        for place, (layer, symbol, colour) in enumerate(kinds)
    }


def _heading(panel: Panel) -> str:
    scene = panel.scene
    return ";  ".join(filter(None, [panel.name, _against(scene.x, scene.y), *omissions([scene])]))


def _with_residuals(
    panel: Panel, pens: dict[str, _Pen], width: int, margin: int, colour: bool
) -> list[str]:
    scene = panel.scene
    lines = _panel(scene, pens, width, 20, margin).lines(_heading(panel), colour)
    if not scene.has_residuals:
        return lines
    below = _Sketch(scene.x, scene.residual, width, 8, margin)
    below.line([scene.x.low, scene.x.high], [0, 0], "blue")
    for layer in reversed(scene.layers):
        below.rows(layer.scene.points.x, layer.scene.points.residuals, None, pens[layer.name])
    if not scene.layers:
        below.rows(scene.points.x, scene.points.residuals, scene.densities and scene.densities[1])
    return lines + below.lines(scene.residual.label.replace("\n", " "), colour)


def _keys(scenes: Sequence[Scene], pens: dict[str, _Pen], width: int) -> list[str]:
    """Which symbol is which curve's, on as many lines as that takes."""
    line = "⠤" if any(scene.has_rivals for scene in scenes) else ""
    names = [
        f"{line if pen.stroke == 'braille' else ''}{pen.symbol} {name}"
        for name, pen in list(pens.items())[: len(_SYMBOLS)]
    ]
    if len(pens) > len(names):
        names.append(f"and {len(pens) - len(names)} more")
    lines = [next((f"{scene.key}:" for scene in scenes if scene.key), "")]
    for name in names:
        if lines[-1] and width_of(f"{lines[-1]}   {name}") > width:
            lines.append("")
        lines[-1] += f"   {name}" if lines[-1] else name
    return [shortened(line, width) for line in lines if line]


def _large(panels: Sequence[Panel], colour: bool) -> tuple[list[str], int]:
    """And the width of the margin."""
    scenes, width = [panel.scene for panel in panels], _width()
    pens = _pens(scenes)
    # One margin for all panels, so that each residual is under its point.
    axes = (axis for s in scenes if s.has_residuals for axis in (s.y, s.residual))
    margin = max((len(s) for a in axes for n in (3, 5) for s in _ticks(a, n)[1]), default=0)
    drawn = (_with_residuals(panel, pens, width, margin, colour) for panel in panels)
    lines = [line for own in drawn for line in ["", *own]][1:]

    return [*lines, shortened(_marks(scenes), width), *_keys(scenes, pens, width)], margin


def _marks(scenes: Sequence[Scene]) -> str:
    """What those that are drawn mean."""
    scene = next((scene for scene in reversed(scenes) if scene.has_residuals), scenes[0])
    every, is_dense = with_layers(scenes), len(scene.points.x) > _FEW
    dot, stroke = "⠶" if is_dense else "•", "▄▄" if is_dense and not scene.layers else "⠤⠤"
    is_drawn = {
        f"{dot} data": scene.has_own_points,
        f"{stroke} {'observed = fitted' if scene.is_diagonal else 'fit'}": not scene.has_rivals,
        "·· extrapolation": any(each.curve.bands.extrapolated.any() for each in every),
        "◆ predicted": any(each.predicted for each in every),
        "■ inverse": any(each.inversions for each in every),
    }
    return "   ".join(mark for mark in is_drawn if is_drawn[mark])


def _titled(lines: list[str], look: Look) -> str:
    title = [shortened(line, _width()) for line in look.title.split("\n")] if look.title else []
    return "\n".join(line.rstrip() for line in [*title, *lines])


def sketch_rivals(rivals: Sequence[Subject], colour: bool, look: Look = USUAL) -> str:
    look, fit, width = look._replace(has_images=False), rivals[0].fit, _width()
    lines, margin = _large(labelled(panels_of_rivals(rivals, look), look), colour)
    if len(rivals) > 1:
        return _titled(lines, look)
    if history := fit.solution.history:
        steps, losses = landscape.step_axes(history)
        descent = _Sketch(steps, losses, width, 12, margin)
        descent.line(history.steps, history.losses, "orange")
        lines += ["", *descent.lines(_against(steps, losses), colour)]
    if fit.status != "converged":
        lines.insert(0, shortened(f"Not converged: {text.status(fit)}", width))
    return _titled(lines, look)


def sketch_many(batch: Batch, colour: bool, look: Look = USUAL) -> str:
    look, width = look._replace(has_images=False), _width()
    if look.overlay:
        return _titled(_large(labelled(overlay_of(batch, look), look), colour)[0], look)
    curves, _ = first_multiples(batch, look, MOST_PANELS)
    by_curve = [labelled(own, look) for own in multiples_of(batch, curves, look)]
    scenes = [panel.scene for own in by_curve for panel in own]
    across, pens = max(min(width // _PANEL, len(scenes)), 1), _pens(scenes)
    each, panels = (width + 2) // across - 2, []
    for own in by_curve:
        for scene, name, label in own:
            title = shortened(f"{label}, {name or scene.y.label}" if own[1:] else label, each)
            title += " " * (each - width_of(title))
            panels.append(_panel(scene, pens, each, 11).lines(title, colour))
    views = ", ".join(dict.fromkeys(_against(p.scene.x, p.scene.y) for p in by_curve[0]))
    lines = [
        shortened(";  ".join([f"{batch.counted(curves)}: {views}", *omissions(scenes)]), width)
    ]
    for first in range(0, len(panels), across):
        lines += ["", *map("  ".join, zip(*panels[first : first + across]))]
    return _titled(lines + _keys(scenes, pens, width), look)


def _panel(
    scene: Scene, pens: dict[str, _Pen], width: int, height: int, margin: int = 0
) -> _Sketch:
    columns = max(width - _FRAME_COLUMNS - max(margin, 3), 1)
    scene = in_proportion(scene, _CHARACTER_RATIO * columns / (height - _FRAME_LINES))
    sketch = _Sketch(scene.x, scene.y, width, height, margin)
    curves = [(layer.scene, pens[layer.name]) for layer in reversed(scene.layers)]
    for own, pen in [*curves, (scene, _Pen())]:
        inside, beyond = inside_and_beyond(own.curve)
        sketch.line(own.curve.x, inside, pen.colour, pen.stroke)
        sketch.dots(own.curve.x, beyond, "·", pen.colour)
    if scene.has_own_points:
        sketch.rows(scene.points.x, scene.points.y, scene.densities and scene.densities[0])
        if len(scene.points.x) > _FEW:  # again, in blocks, or the rows would bury it
            for own, pen in [*curves, (scene, _Pen())]:
                stroke = "hd" if pen.stroke == "braille" else pen.stroke
                sketch.line(own.curve.x, inside_and_beyond(own.curve)[0], pen.colour, stroke)
    else:
        for own, pen in curves:
            shown = own.means or own.points
            sketch.rows(shown.x, shown.y, None, pen)
    for own in with_layers([scene]):
        if own.predicted:
            sketch.dots(own.predicted.x, own.predicted.bands.value, "◆", "orange")
        for value, root in own.inversions:
            sketch.dots([root.x], [value], "■", "green")
    return sketch


def _width() -> int:
    columns = shutil.get_terminal_size().columns if sys.stdout.isatty() else 80
    return min(max(columns, _NARROWEST), _WIDEST)


def _against(x: Axis, y: Axis) -> str:
    names = (f"{axis.label} (log)" if axis.is_log else axis.label for axis in (y, x))
    return " against ".join(names).replace("\n", " ")


def _shares(axis: Axis, values: Any) -> Floats:
    return (axis.position(np.asarray(values, dtype=float)) - axis.ends[0]) / np.ptp(axis.ends)


def _ticks(axis: Axis, most: int) -> tuple[list[float], list[str]]:
    """Round values, as shares of the axis and as text."""
    low, high = axis.ends
    if axis.scale == "log" and high - low < 1:
        _, labels = _ticks(axis._replace(scale="linear"), most)
        return _shares(axis, list(map(float, labels))).tolist(), labels
    unit = 10.0 ** math.floor(math.log10((high - low) / most))
    step = next(unit * m for m in (1, 2, 5, 10) if (high - low) / (unit * m) <= 1.25 * most)
    step = step if axis.scale == "linear" else math.ceil(step)
    values = axis.value(np.arange(math.ceil(low / step), math.floor(high / step) + 1) * step)
    if axis.scale == "log" and 3 * (high - low) <= 1.25 * most:
        values = np.outer(10.0 ** np.arange(math.floor(low), high), [1, 2, 5]).ravel()
        values = values[(values >= axis.low) & (values <= axis.high)]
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
