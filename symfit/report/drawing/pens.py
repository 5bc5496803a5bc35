"""The colours and marks that tell the curves of one panel apart, in grey print too."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps

from symfit.report.scenes.scene import Scene

MOST_NAMED = 24  # in a legend. More curves get a colour bar
# After Okabe and Ito, for the colour-blind; without their yellow, which is faint on white.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5b3a9b", "#333333")
# Each with the size at which it looks as large as the circle.
MARKERS = {"o": 1.0, "s": 0.92, "^": 1.15, "D": 0.88, "v": 1.15, "P": 1.2, "X": 1.2}
_DASHES = ("-", (0, (4, 1.5)), (0, (5, 1.5, 1.2, 1.5)), (0, (2.2, 1.2)))


class Pen(NamedTuple):
    colour: Any  # of the curve
    ink: Any  # of the points
    marker: str = "o"
    size: float = 1.0
    weight: float = 1.0
    dashes: Any = "-"
    name: str = ""  # of its layer

    def own(self, label: str) -> str:
        """A legend names a layer once, and passes over a label that begins with `_`."""
        return f"_{label.lstrip('_')}" if self.name else label


def nth_pen(place: int, colour: Any = None) -> Pen:
    colour = COLOURS[place % len(COLOURS)] if colour is None else colour
    return Pen(colour, colour, *list(MARKERS.items())[place % len(MARKERS)], weight=0.85)


def pens_for(scenes: Sequence[Scene]) -> dict[str, Pen]:
    """By name, so that a curve looks the same in every panel. Levels go from dark to light."""
    layers = list({layer.name: layer for scene in scenes for layer in scene.layers}.values())
    count, are_levels = len(layers), all(layer.setting for layer in layers)
    if are_levels:
        layers.sort(key=lambda layer: np.nan_to_num(layer.setting).tolist())
    shades: Any = [None] * count
    if are_levels or count > MOST_NAMED:
        shades = map(tuple, colormaps["viridis"](np.linspace(0, 0.85 - 0.2 / max(count, 1), count)))
    elif count > len(COLOURS):
        shades = map(
            tuple, colormaps["turbo"](np.linspace(0.03, 0.97, count)) * [0.88, 0.88, 0.88, 1]
        )
    pens = {}
    for place, (layer, shade) in enumerate(zip(layers, shades)):
        pen = nth_pen(place, shade)._replace(name=layer.name)
        if layer.is_rival:
            pen = pen._replace(dashes=_DASHES[place % len(_DASHES)], marker="o", size=1.0)
        if count > MOST_NAMED:
            pen = pen._replace(marker="o", size=0.45, weight=0.4)
        elif count > len(COLOURS):
            pen = pen._replace(size=0.8 * pen.size, weight=0.65)
        pens[layer.name] = pen
    return pens
