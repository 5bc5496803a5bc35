"""What the marks of a picture mean, and which curve is which."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colors
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.container import ErrorbarContainer
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from symfit.report.drawing.canvas import GREY, INK, folded, lettering, literal
from symfit.report.drawing.marks import Style
from symfit.report.drawing.pens import MOST_NAMED
from symfit.report.scenes.scene import Scene, with_layers
from symfit.report.words.layout import abridged, shortened
from symfit.report.words.numbers import percent

Entry = tuple[str, Any]  # a label, and its mark

_IN_A_COLUMN, _LONGEST_NAME, _LONGEST_FORMULA = 16, 32, 150
_NAMES_ON_A_BAR = 9
_SIZE, _INCHES_A_LETTER, _INCHES_A_LINE, _LETTERS_A_MARK = 9.5, 0.078, 0.21, 7
_OWN: dict[str, Any] = {"frameon": False, "fontsize": _SIZE, "labelcolor": INK}


def _legend(owner: Figure | Axes, entries: Sequence[Entry], **options: Any) -> Legend:
    """The labels are set afterwards, since Matplotlib drops some and reads others as TeX."""
    legend = owner.legend([handle for _, handle in entries], [" "] * len(entries), **options)
    for (label, _), text in zip(entries, legend.get_texts()):
        text.set(text=label, **literal(label))
    title = legend.get_title()
    title.set(**literal(title.get_text()))
    return legend


def _are_rivals(scenes: Sequence[Scene]) -> bool:
    return any(scene.has_rivals for scene in scenes)


def _curves(scenes: Sequence[Scene], style: Style, most: int) -> list[Entry]:
    dotted = {k.name for s in scenes for k in s.layers if len(k.scene.points.x) and not k.is_rival}
    longest = _LONGEST_FORMULA if _are_rivals(scenes) else _LONGEST_NAME
    entries = []
    for name, pen in style.pens.items():
        line = Line2D([], [], color=pen.colour, linestyle=pen.dashes, linewidth=2 * pen.weight)
        if name in dotted:
            line.set(marker=pen.marker, markersize=5.5 * pen.size, markeredgewidth=0)
        entries.append((folded(abridged(name, longest), most), line))
    return entries


def _bar() -> ErrorbarContainer:
    dot = Line2D([], [], color=GREY, marker="o", markersize=5, markeredgewidth=0, linestyle="none")
    return ErrorbarContainer(
        (dot, (), (LineCollection([], colors=GREY, linewidths=1),)), has_yerr=True
    )


def _common_marks(scenes: Sequence[Scene], style: Style) -> dict[str, Any]:
    """In grey: what the layers each have in their own colour."""
    marks: dict[str, Any] = {}
    for scene in scenes:
        for own in (layer.scene for layer in scene.layers):
            if not scene.has_own_points and (own.means or own.sigma is not None):
                marks["mean ± SD" if own.means else "data ± σ"] = _bar()
            if own.predicted:
                marks["predicted"] = Line2D([], [], color=GREY, marker="D", linestyle="none")
            if own.curve.bands.extrapolated.any():
                marks["extrapolation"] = Line2D([], [], color=GREY, dashes=(1, 1.6))
            if scene.has_bands and (
                own.region or np.isfinite(own.curve.bands.confidence.low).any()
            ):
                band = Patch(color=GREY, alpha=0.25, linewidth=0)
                marks[f"{percent(style.level)} confidence"] = band
    return marks


def _replicates(scenes: Sequence[Scene]) -> str:
    counts = np.concatenate([scene.means.counts for scene in with_layers(scenes) if scene.means])
    return f"n = {counts.min():,}–{counts.max():,}" if np.ptp(counts) else f"n = {counts.min():,}"


def _marks(axes: Sequence[Axes], scenes: Sequence[Scene], style: Style) -> list[Entry]:
    marks: dict[str, Any] = {}
    for each in axes:
        handles, labels = each.get_legend_handles_labels()
        marks |= {a: b for a, b in zip(labels, handles) if a not in style.pens and a not in marks}
    marks |= _common_marks(scenes, style)
    order = sorted(marks, key=lambda label: (not label.startswith("data"), label != "mean ± SD"))
    return [(f"{a} ({_replicates(scenes)})" if a == "mean ± SD" else a, marks[a]) for a in order]


def key_width(scenes: Sequence[Scene], pens: Mapping[str, Any]) -> float:
    """The inches that `add_legends` takes beside the panels."""
    if not pens or _are_rivals(scenes):
        return 0.0
    letters = min(max(map(len, [*pens, _key(scenes)])), _LONGEST_NAME)
    columns = 1 if len(pens) > MOST_NAMED else math.ceil(len(pens) / _IN_A_COLUMN)
    return columns * (0.6 + _INCHES_A_LETTER * letters)


def key_height(scenes: Sequence[Scene], pens: Mapping[str, Any]) -> float:
    """And those below them, beyond the usual line."""
    return _INCHES_A_LINE * (len(pens) + 1) if _are_rivals(scenes) else 0.0


def _key(scenes: Sequence[Scene]) -> str:
    return shortened(next((scene.key for scene in scenes if scene.layers), ""), _LONGEST_NAME)


def _add_colour_bar(axes: Sequence[Axes], key: str, style: Style) -> None:
    names = list(style.pens)
    shades = colors.ListedColormap([pen.colour for pen in style.pens.values()])
    scale = ScalarMappable(colors.Normalize(-0.5, len(names) - 0.5), shades)
    bar = axes[0].figure.colorbar(scale, ax=list(axes), fraction=0.04, pad=0.02, aspect=30)
    places = np.linspace(0, len(names) - 1, _NAMES_ON_A_BAR).round().astype(int)
    labels = [abridged(names[place], _LONGEST_NAME) for place in places]
    bar.set_ticks(places.tolist(), labels=labels, **lettering("".join(labels), 8.5))
    bar.set_label(key, **lettering(key, _SIZE))
    bar.outline.set_visible(False)


def _columns(entries: Sequence[Entry], letters: int) -> int:
    """As many as fit in a line of so many letters."""
    lengths = [len(label) + _LETTERS_A_MARK for label, _ in entries]
    counts = (math.ceil(len(entries) / rows) for rows in range(1, len(entries) + 1))
    fitting = (n for n in counts if sum(map(max, np.array_split(lengths, n))) <= letters)
    return next(fitting, 1)


def _beside(formulas: list[Entry], marks: list[Entry], letters: int) -> tuple[list[Entry], int]:
    """In a column each, if there is room. And the number of columns."""
    widths = (max(len(label) for label, _ in own) + _LETTERS_A_MARK for own in (formulas, marks))
    if not marks or sum(widths) > letters:
        return formulas + marks, 1
    gap, spare = [("", Patch(visible=False))], len(formulas) - len(marks)
    return formulas + gap * -spare + marks + gap * spare, 2


def add_legends(figure: Figure, scenes: Sequence[Scene], style: Style) -> None:
    """Outside the panels, where they cannot cover the data: formulas below, and names beside."""
    entries = _marks(figure.axes, scenes, style)
    letters = int(figure.get_figwidth() / _INCHES_A_LETTER)
    curves, columns = _curves(scenes, style, letters - _LETTERS_A_MARK), _columns(entries, letters)
    options: dict[str, Any] = {"handlelength": 1.6, "columnspacing": 1.4} | _OWN
    if _are_rivals(scenes):
        entries, columns = _beside(curves, entries, letters)
        options["handlelength"] = 2.6  # to show the dashes
    elif len(curves) > MOST_NAMED:
        _add_colour_bar(figure.axes, _key(scenes), style)
    elif curves:
        beside: dict[str, Any] = {"title": _key(scenes), "title_fontsize": _SIZE}
        beside |= {"alignment": "left", "ncols": math.ceil(len(curves) / _IN_A_COLUMN)}
        _legend(figure, curves, loc="outside right center", **beside, **_OWN)
    if entries:
        _legend(figure, entries, loc="outside lower center", ncols=columns, **options)


def add_legend_inside(axes: Axes, scene: Scene, style: Style) -> None:
    """On axes of the user's, which have no room outside."""
    if len(style.pens) > MOST_NAMED and not scene.has_rivals:
        _add_colour_bar([axes], _key([scene]), style)
    elif scene.layers:
        columns, key = math.ceil(len(style.pens) / (_IN_A_COLUMN // 2)), _key([scene])
        curves = _curves([scene], style, 2 * _LONGEST_NAME)
        _legend(axes, curves, loc="best", title=key, ncols=columns, frameon=False)
