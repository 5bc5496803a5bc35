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

from symfit.report.drawing.canvas import GREY, INK, literal, plain, wrapped
from symfit.report.drawing.marks import Style
from symfit.report.drawing.pens import MOST_NAMED
from symfit.report.numbers import percent
from symfit.report.scene import Scene, shortened

_IN_A_COLUMN, _LONGEST_NAME, _LONGEST_FORMULA = 16, 32, 150
_NAMES_ON_A_BAR = 9
_SIZE, _INCHES_A_LETTER = 9.5, 0.078
_OWN: dict[str, Any] = {"frameon": False, "fontsize": _SIZE, "labelcolor": INK}


def _legend(owner: Figure | Axes, entries: Sequence[tuple[str, Any]], **options: Any) -> Legend:
    """The labels are set afterwards, since Matplotlib drops some and reads others as TeX."""
    legend = owner.legend([handle for _, handle in entries], [" "] * len(entries), **options)
    for (label, _), text in zip(entries, legend.get_texts()):
        text.set(text=label, **literal(label))
    title = legend.get_title()
    title.set(**literal(title.get_text()))
    return legend


def _are_rivals(scenes: Sequence[Scene]) -> bool:
    return any(layer.is_rival for scene in scenes for layer in scene.layers)


def _curves(scenes: Sequence[Scene], style: Style, most: int) -> list[tuple[str, Any]]:
    dotted = {k.name for s in scenes for k in s.layers if len(k.scene.points.x) and not k.is_rival}
    longest = _LONGEST_FORMULA if _are_rivals(scenes) else _LONGEST_NAME
    entries = []
    for name, pen in style.pens.items():
        line = Line2D([], [], color=pen.colour, linestyle=pen.dashes, linewidth=2 * pen.weight)
        if name in dotted:
            line.set(marker=pen.marker, markersize=5.5 * pen.size, markeredgewidth=0)
        # The end of a name may say how its fit ended, or how it ranks.
        label = name if len(name) <= longest else shortened(name, longest - 16) + name[-16:]
        entries.append((wrapped(label, most), line))
    return entries


def _bar() -> ErrorbarContainer:
    dot = Line2D([], [], color=GREY, marker="o", markersize=5, markeredgewidth=0, linestyle="none")
    return ErrorbarContainer(
        (dot, (), (LineCollection([], colors=GREY, linewidths=1),)), has_yerr=True
    )  # type: ignore[arg-type]


def _common_marks(scenes: Sequence[Scene], style: Style) -> dict[str, Any]:
    """In grey: what the layers each have in their own colour."""
    marks: dict[str, Any] = {}
    for scene in scenes:
        for own in (layer.scene for layer in scene.layers):
            if not scene.has_own_points and (own.means or own.sigma is not None):
                marks["mean ± SD" if own.means else "data ± σ"] = _bar()
            if own.curve.bands.extrapolated.any():
                marks["extrapolation"] = Line2D([], [], color=GREY, dashes=(1, 1.6))
            if scene.has_bands and (
                own.region or np.isfinite(own.curve.bands.confidence.low).any()
            ):
                band = Patch(color=GREY, alpha=0.25, linewidth=0)
                marks[f"{percent(style.level)} confidence"] = band
    return marks


def _replicates(scenes: Sequence[Scene]) -> str:
    every = [own for scene in scenes for own in (scene, *(layer.scene for layer in scene.layers))]
    counts = np.concatenate([scene.means.counts for scene in every if scene.means])
    return f"n = {counts.min():,}" + f"–{counts.max():,}" * bool(np.ptp(counts))


def _marks(axes: Sequence[Axes], scenes: Sequence[Scene], style: Style) -> list[tuple[str, Any]]:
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
    return 0.21 * (len(pens) + 1) * _are_rivals(scenes)


def _key(scenes: Sequence[Scene]) -> str:
    return shortened(next((scene.key for scene in scenes if scene.layers), ""), _LONGEST_NAME)


def _add_colour_bar(axes: Sequence[Axes], key: str, style: Style) -> None:
    names = list(style.pens)
    shades = colors.ListedColormap([pen.colour for pen in style.pens.values()])
    scale = ScalarMappable(colors.Normalize(-0.5, len(names) - 0.5), shades)
    bar = axes[0].figure.colorbar(scale, ax=list(axes), fraction=0.04, pad=0.02, aspect=30)
    places = np.linspace(0, len(names) - 1, _NAMES_ON_A_BAR).round().astype(int)
    labels = [shortened(names[place], _LONGEST_NAME) for place in places]
    bar.set_ticks(places.tolist(), labels=labels, **plain("".join(labels), 8.5))
    bar.set_label(key, **plain(key, _SIZE))
    bar.outline.set_visible(False)  # type: ignore[operator]


def add_legends(figure: Figure, scenes: Sequence[Scene], style: Style) -> None:
    """Outside the panels, where they cannot cover the data: formulas below, and names beside."""
    entries, width = _marks(figure.axes, scenes, style), figure.get_figwidth()
    letters = int((width - 0.8) / _INCHES_A_LETTER)
    if _are_rivals(scenes):
        entries = _curves(scenes, style, letters) + entries
    elif len(style.pens) > MOST_NAMED:
        _add_colour_bar(figure.axes, _key(scenes), style)
    elif style.pens:
        columns = math.ceil(len(style.pens) / _IN_A_COLUMN)
        options: dict[str, Any] = {"title": _key(scenes), "title_fontsize": _SIZE, "ncols": columns}
        curves = _curves(scenes, style, letters)
        _legend(figure, curves, loc="outside right center", alignment="left", **options, **_OWN)
    if entries:
        lengths = [len(label) + 7 for label, _ in entries]  # with the mark and the gaps
        for rows in range(1, len(entries) + 1):
            columns = math.ceil(len(entries) / rows)
            if sum(map(max, np.array_split(lengths, columns))) <= letters + 10:
                break
        if _are_rivals(scenes):
            columns = 1 if len(style.pens) < len(entries) - 3 else min(columns, 2)
        spacing: dict[str, Any] = {"handlelength": 2.6 if _are_rivals(scenes) else 1.6}
        _legend(
            figure,
            entries,
            loc="outside lower center",
            ncols=columns,
            columnspacing=1.4,
            **spacing,
            **_OWN,
        )


def add_legend_inside(axes: Axes, scene: Scene, style: Style) -> None:
    """On axes of the user's, which have no room outside."""
    if len(style.pens) > MOST_NAMED and not _are_rivals([scene]):
        _add_colour_bar([axes], _key([scene]), style)
    elif scene.layers:
        columns, key = math.ceil(len(style.pens) / (_IN_A_COLUMN // 2)), _key([scene])
        curves = _curves([scene], style, 2 * _LONGEST_NAME)
        _legend(axes, curves, loc="best", title=key, ncols=columns, frameon=False)
