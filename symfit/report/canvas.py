"""Matplotlib's figure, axes and text in one style, set on each artist and never in rcParams."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import dates, font_manager, rcParams, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font

from symfit.data.table import TIME_UNITS
from symfit.files import output_path
from symfit.report.axis import Axis
from symfit.report.scene import shortened
from symfit.report.targets import Target, suffix_of

INK, GREY, FAINT = "#22262b", "#6b7280", "#e9ebee"
BLUE, ORANGE, GREEN, RED = "#1f6fb4", "#d9730d", "#12866b", "#c0262d"
_DOTS_AN_INCH = 150


class Picture(Figure):
    """A figure that pyplot does not know of, and that a notebook shows all the same."""

    def draw(self, renderer: Any) -> None:
        with warnings.catch_warnings():  # the boxes in the picture say it well enough
            warnings.filterwarnings("ignore", r"Glyph \d+ .*missing|Matplotlib currently does not")
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()

    def save(self, path: Target | None, inputs: Iterable[Path]) -> Picture:
        if path is not None:
            with output_path(path, inputs) as draft:
                self.savefig(draft, format=suffix_of(path, "plot")[1:], dpi=_DOTS_AN_INCH)
        return self


def new_picture(width: float, height: float) -> Picture:
    picture = Picture(figsize=(width, height), layout="constrained", facecolor="white")
    picture.set_layout_engine("constrained", w_pad=0.08, h_pad=0.06)
    return picture


def _fonts() -> Iterator[font_manager.FontEntry]:
    """Upright regular fonts: those Matplotlib knows, then any installed since it made its list."""
    manager = font_manager.fontManager
    known = sorted(manager.ttflist, key=lambda font: ("Serif" in font.name, font.name))
    yield from (font for font in known if (font.style, font.weight) == ("normal", 400))
    for path in sorted(set(font_manager.findSystemFonts()) - {font.fname for font in known}):
        count = len(manager.ttflist)
        try:
            manager.addfont(path)
        except (OSError, RuntimeError, NotImplementedError):
            continue
        yield from (f for f in manager.ttflist[count:] if (f.style, f.weight) == ("normal", 400))


@lru_cache(maxsize=64)
def _characters(path: str) -> frozenset[int]:
    try:
        return frozenset(FT2Font(path).get_charmap())
    except (OSError, RuntimeError):  # removed since Matplotlib listed it
        return frozenset()


@lru_cache(maxsize=64)
def _fallbacks(missing: frozenset[int]) -> tuple[str, ...]:
    """Font families that have these characters, as far as any does."""
    families: tuple[str, ...] = ()
    for font in _fonts() if missing else ():
        if not font.name.startswith("Last") and missing & _characters(font.fname):  # Last Resort
            families, missing = (*families, font.name), missing - _characters(font.fname)
            if not missing:
                break
    return families


def plain(text: str, size: float = 11, colour: str = INK) -> dict[str, Any]:
    """Text properties with which a user's words appear as they are, in any script."""
    usual = _characters(str(font_manager.findfont(font_manager.FontProperties())))
    missing = frozenset(map(ord, text.replace("\n", ""))) - usual
    family = [*rcParams["font.family"], *_fallbacks(missing)]
    return {"family": family, "size": size, "color": colour, "parse_math": False, "usetex": False}


def placed(axis: Axis, values: Any) -> Any:
    """Values in Matplotlib's units, which count days from its own epoch."""
    if axis.origin is None:
        return values
    start = dates.date2num(axis.origin.times(0.0).astype("M8[us]"))
    return np.asarray(values) * (axis.origin.length / TIME_UNITS["d"]) + start


def frame(axes: Axes, x: Axis, y: Axis, is_small: bool = False) -> None:
    """Set the scales, limits, ticks and labels."""
    axes.set_facecolor("white")
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)
    axes.tick_params(which="both", color=GREY, labelcolor=INK, labelsize=8.5 if is_small else 10)
    axes.grid(color=FAINT, linewidth=0.7)
    axes.set_axisbelow(True)
    for axis, ruler, set_scale, set_limits in (
        (x, axes.xaxis, axes.set_xscale, axes.set_xlim),
        (y, axes.yaxis, axes.set_yscale, axes.set_ylim),
    ):
        # At this scale, the stretch from zero to the threshold is as long as a decade.
        linear_part = {"linthresh": axis.threshold, "linscale": 0.9}
        set_scale(axis.scale, **(linear_part if axis.scale == "symlog" else {}))
        limits = placed(axis, (axis.low, axis.high))
        set_limits(*limits)
        if axis.origin is not None and -700_000 < limits[0] < limits[1] < 2_900_000:  # years 1-9999
            locator = dates.AutoDateLocator(minticks=3, maxticks=6 if is_small else 9)
            ruler.set_major_locator(locator)
            is_dated = axis.origin.timing.style == "calendar"
            ruler.set_major_formatter(dates.ConciseDateFormatter(locator, show_offset=is_dated))
        elif axis.scale == "linear":
            ruler.set_major_locator(
                ticker.MaxNLocator(5 if is_small else "auto", steps=[1, 2, 5, 10])
            )
        elif np.ptp(axis.ends) > 1:
            ruler.set_minor_formatter(ticker.NullFormatter())
        label = shortened(axis.label, 28 if is_small else 70 if axis is x else 44)
        ruler.set_label_text(label, **plain(label, 9.5 if is_small else 11))
        ruler.get_offset_text().set(size=8.5, color=GREY)
