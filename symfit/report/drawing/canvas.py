"""Matplotlib's figure, axes and text in one style."""

from __future__ import annotations

import gc
import io
import math
import textwrap
from collections.abc import Iterable, Iterator
from datetime import UTC
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import dates, font_manager, rcParams, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis as Ruler
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.lines import Line2D
from matplotlib.path import Path as Outline

from symfit.data.table import TIME_UNITS
from symfit.files import output_path
from symfit.report.drawing.settings import settings
from symfit.report.scenes.axis import Axis
from symfit.report.targets import Target, suffix_of
from symfit.report.words.layout import shortened

INK, GREY, FAINT = "#22262b", "#6b7280", "#e9ebee"
BLUE, ORANGE, GREEN, RED = "#1f6fb4", "#d9730d", "#12866b", "#c0262d"
# What journals ask for; but a sheet of many panels would then take seconds to compress.
_DOTS_AN_INCH, _MOST_DOTS_ACROSS = 300, 2700
_DOTS_ON_PAGES = 100  # for densities and images, which a PDF keeps in memory until its last page
_PLAIN_DECADES = 1e-4, 1e5  # between these, ticks read 0.01 and 100
_FIRST_DAY, _LAST_DAY = -700_000, 2_900_000  # Matplotlib knows only the years 1 to 9999
_BREAK = -0.5  # where the axis is marked as broken, between zero at -1 and the first decade at 0


class Picture(Figure):
    """A figure that pyplot does not know of, and that a notebook shows all the same."""

    def draw(self, renderer: Any) -> None:
        with settings():
            super().draw(renderer)

    def get_tightbbox(self, *arguments: Any, **options: Any) -> Any:
        with settings():
            return super().get_tightbbox(*arguments, **options)

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        with settings():
            self.savefig(image, format="png")
        return image.getvalue()


def save(figure: Figure, path: Target | None, inputs: Iterable[Path]) -> Figure:
    if path is not None:
        kind = suffix_of(path, "plot")[1:]
        dots = min(_DOTS_AN_INCH, _MOST_DOTS_ACROSS // max(figure.get_size_inches()))
        with output_path(path, inputs) as draft:
            figure.savefig(draft, format=kind, dpi=dots)
    return figure


def save_pages(pages: Iterable[Figure], path: Target, inputs: Iterable[Path]) -> Figure:
    """Each is let go once it is written, but the first, which is returned."""
    from matplotlib.backends.backend_pdf import PdfPages

    first = None
    with output_path(path, inputs) as draft, PdfPages(draft) as document:
        for page in pages:
            if engine := page.get_layout_engine():  # or saving would draw it twice
                engine.execute(page)
                page.set_layout_engine(None)
            document.savefig(page, dpi=_DOTS_ON_PAGES)
            first = first or page
            gc.collect()  # a figure is full of cycles
    assert first is not None
    return first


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


def literal(text: str) -> dict[str, Any]:
    """Text properties with which a user's words appear as they are, in any script."""
    usual = _characters(str(font_manager.findfont(font_manager.FontProperties())))
    missing = frozenset(map(ord, text.replace("\n", ""))) - usual
    family = [*rcParams["font.family"], *_fallbacks(missing)]
    return {"family": family, "parse_math": False, "usetex": False}


def lettering(text: str, size: float = 11, colour: str = INK) -> dict[str, Any]:
    return literal(text) | {"size": size, "color": colour}


def placed(axis: Axis, values: Any) -> Any:
    """Values in Matplotlib's units, which count days from its own epoch."""
    if axis.origin is None:
        return values
    start = dates.date2num(axis.origin.times(0.0).astype("M8[us]"))
    return np.asarray(values) * (axis.origin.length / TIME_UNITS["d"]) + start


def folded(text: str, most: int) -> str:
    return "\n".join(textwrap.fill(line, most) for line in text.split("\n"))


def _decades(ruler: Ruler, axis: Axis, is_small: bool) -> None:
    """Ticks for a logarithmic axis. Matplotlib's own stay where it spans less than a decade."""
    has_zero = axis.scale == "symlog"
    low, high = np.log10([axis.threshold if has_zero else axis.low, axis.high])
    if high - low <= 1 and not has_zero:
        return
    powers = np.arange(math.floor(low), min(math.ceil(high), 307) + 1)
    inside = powers[(powers >= low - 1e-9) & (powers <= high)]
    stride = max(math.ceil((len(inside) + has_zero) / (5 if is_small else 9)), 1)
    major = 10.0 ** inside[inside % stride == 0]
    if len(inside) < (2 if is_small else 3):
        major = np.outer(10.0**powers, [1, 2, 5]).ravel()
    # Minor ticks are most of the cost of a small panel.
    minor: Any = (
        np.outer(10.0**powers, np.arange(2, 10)).ravel() if stride == 1 and not is_small else []
    )
    ruler.set_major_locator(ticker.FixedLocator([0.0, *major] if has_zero else list(major)))
    ruler.set_minor_locator(ticker.FixedLocator(list(minor)))
    ruler.set_minor_formatter(ticker.NullFormatter())
    if _PLAIN_DECADES[0] * (10 if is_small else 1) <= major[0] and major[-1] < _PLAIN_DECADES[1]:
        ruler.set_major_formatter(ticker.FormatStrFormatter("%g"))
    else:
        ruler.set_major_formatter(ticker.FuncFormatter(_as_power))


def _as_power(value: float, _: int) -> str:
    digit, _e, power = f"{value:.0e}".partition("e")
    factor = "" if digit == "1" else rf"{digit}\times"
    return rf"$\mathdefault{{{factor}10^{{{int(power)}}}}}$" if value else "0"


def _mark_break(axes: Axes, x: Axis) -> None:
    """Two strokes across the axis, since zero is not where the decades would put it."""
    place, stroke = float(x.value(np.array(_BREAK))), (-0.45, -1.0)
    spine = axes.spines["bottom"]
    for shift in (-1.6, 1.6):
        marker = Outline([np.add(stroke, (shift / 4, 0)), np.subtract((shift / 4, 0), stroke)])
        style: dict[str, Any] = {"color": spine.get_edgecolor(), "clip_on": False, "zorder": 3}
        where = axes.get_xaxis_transform()
        axes.add_artist(Line2D([place], [0], marker=marker, ms=8, transform=where, **style))


def set_scales(axes: Axes, x: Axis, y: Axis, is_small: bool = False) -> None:
    """With their limits and ticks."""
    for axis, ruler, set_scale, set_limits in (
        (x, axes.xaxis, axes.set_xscale, axes.set_xlim),
        (y, axes.yaxis, axes.set_yscale, axes.set_ylim),
    ):
        # At this scale, the stretch from zero to the threshold is as long as a decade.
        linear_part = {"linthresh": axis.threshold, "linscale": 0.9}
        set_scale(axis.scale, **(linear_part if axis.scale == "symlog" else {}))
        limits = placed(axis, (axis.low, axis.high))
        set_limits(*limits)
        if axis.origin is not None and _FIRST_DAY < limits[0] < limits[1] < _LAST_DAY:
            locator = dates.AutoDateLocator(UTC, minticks=3, maxticks=6 if is_small else 9)
            ruler.set_major_locator(locator)
            is_dated = axis.origin.timing.style == "calendar"
            ruler.set_major_formatter(
                dates.ConciseDateFormatter(locator, UTC, show_offset=is_dated)
            )
        elif axis.scale == "linear":
            ruler.set_major_locator(
                ticker.MaxNLocator(5 if is_small else "auto", steps=[1, 2, 5, 10])
            )
        else:
            _decades(ruler, axis, is_small)
    if x.scale == "symlog":
        _mark_break(axes, x)


def frame(axes: Axes, x: Axis, y: Axis, is_small: bool = False) -> None:
    """Set the style, scales, limits, ticks and labels."""
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)
    axes.tick_params(which="both", color=GREY, labelcolor=INK, labelsize=8.5 if is_small else 10)
    axes.grid(color=FAINT, linewidth=0.7)
    axes.set_axisbelow(True)
    set_scales(axes, x, y, is_small)
    for axis, ruler, most in ((x, axes.xaxis, 60), (y, axes.yaxis, 40)):
        fit_in = folded if axis.is_typed else shortened
        label = fit_in(axis.label, 26 if is_small else most)
        ruler.set_label_text(label, **lettering(label, 9.5 if is_small else 11))
        ruler.get_offset_text().set(size=8.5, color=GREY)
