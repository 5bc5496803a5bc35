"""Draw one fit, rival formulas or many curves with Matplotlib, and save the picture."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from symfit.errors import SymfitError, option
from symfit.inference.fitted import Fitted
from symfit.progress import status_line
from symfit.report.drawing import given, sheets
from symfit.report.drawing.canvas import save, save_pages
from symfit.report.drawing.marks import Style
from symfit.report.drawing.pens import pens_for
from symfit.report.drawing.settings import settings
from symfit.report.findings import Findings
from symfit.report.scenes.look import USUAL, Look
from symfit.report.scenes.multiples import Batch, first_multiples, multiples_of, overlay_of
from symfit.report.scenes.panels import Panel, Subject, labelled, panels_of_rivals
from symfit.report.targets import Target, suffix_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PANELS = 24
MOST_PAGES = 500  # which take about ten minutes


def _style(panels: Sequence[Panel], fit: Any, findings: Findings) -> Style:
    return Style(findings.level, fit.noise, pens_for([panel.scene for panel in panels]))


def plot_fit(
    fit: Fitted, findings: Findings, path: Target | None = None, look: Look = USUAL, ax: Any = None
) -> Figure:
    return plot_rivals([Subject(fit, findings)], path, look, ax)


def plot_rivals(
    rivals: Sequence[Subject], path: Target | None = None, look: Look = USUAL, ax: Any = None
) -> Figure:
    fit, findings, _ = rivals[0]
    with settings(is_own=ax is None):
        if ax is None:
            panels = labelled(panels_of_rivals(rivals, look), look)
            heading, alone = ("", None) if rivals[1:] else (str(fit.equation), fit)
            figure = sheets.large_panels(
                panels, _style(panels, fit, findings), look, heading, alone
            )
        else:
            axes = given.axes_given(ax)
            look = given.as_they_are(axes, look)
            panels = labelled(_for_axes(rivals, look, len(axes)), look)
            figure = given.draw_on(axes, panels, _style(panels, fit, findings), look)
        return save(figure, path, fit.labels.paths)


def _for_axes(rivals: Sequence[Subject], look: Look, count: int) -> list[Panel]:
    """One pair of axes takes the plane of a complex response, a fit's image, or all responses."""
    panels = panels_of_rivals(rivals, look)
    if count > 1 or len(panels) == 1:
        return panels
    if len(panels) == 3 and panels[1].scene.image:
        return [panels[1]._replace(name="")]
    panels = panels_of_rivals(rivals, look._replace(overlay=True))
    equation = rivals[0].fit.equation
    if len(equation.parts) == 2 * len(equation.responses):
        return [panel for panel in panels if panel.scene.is_plane]
    return panels


def plot_many(
    batch: Batch, path: Target | None = None, look: Look = USUAL, ax: Any = None
) -> Figure:
    fits, findings = batch.fits, batch.findings
    with settings(is_own=ax is None):
        if ax is not None:
            figure = _many_on(batch, look, ax)
        elif look.overlay:
            panels = labelled(overlay_of(batch, look), look)
            figure = sheets.large_panels(
                panels, _style(panels, fits, findings), look, _heading(batch)
            )
        else:
            curves, look = first_multiples(batch, look, MOST_PANELS)
            if len(curves) < len(fits) and path is not None and suffix_of(path, "plot") == ".pdf":
                return save_pages(_pages(batch, len(curves), look), path, fits.labels.paths)
            is_silent = look.title is not None and len(curves) == len(fits)
            figure = _page(batch, curves, look, "" if is_silent else batch.counted(curves))
        return save(figure, path, fits.labels.paths)


def _heading(batch: Batch) -> str:
    return "" if len(batch.rivals) > 1 else str(batch.fits.equation)


def _many_on(batch: Batch, look: Look, ax: Any) -> Figure:
    """Each curve on axes of its own, if there are enough; otherwise overlaid."""
    axes, fits = given.axes_given(ax), batch.fits
    look = given.as_they_are(axes, look)
    each = len(fits.equation.responses) + len(batch.findings.states)
    if look.overlay or len(axes) < len(fits) * each:
        panels = overlay_of(batch, look._replace(overlay=True))
    else:
        by_curve = multiples_of(batch, range(len(fits)), look._replace(has_images=False))
        panels = [panel._replace(name=panel.caption) for own in by_curve for panel in own]
    panels = labelled(panels, look)
    return given.draw_on(axes, panels, _style(panels, fits, batch.findings), look)


def _page(batch: Batch, curves: range, look: Look, caption: str, room: int = 0) -> Figure:
    by_curve = [labelled(own, look) for own in multiples_of(batch, curves, look)]
    style = _style([panel for own in by_curve for panel in own], batch.fits, batch.findings)
    places = room * len(by_curve[0])
    return sheets.small_panels(by_curve, style, look, _heading(batch), caption, places)


def _pages(batch: Batch, room: int, look: Look) -> Iterator[Figure]:
    """Each with room for so many curves."""
    total = len(batch.fits)
    if math.ceil(total / room) > MOST_PAGES:
        raise SymfitError(
            f"A PDF takes up to {MOST_PAGES * room:,} curves, and there are {total:,}. "
            f"Choose some with {option('where')}, or draw the first {room} as PNG."
        )
    with status_line("Drawing pages", with_bar=True) as show:
        for first in range(0, total, room):
            curves = range(first, min(first + room, total))
            caption = f"Curves {first + 1:,}–{curves.stop:,} of {total:,}"
            yield _page(batch, curves, look, caption, room)
            show(curves.stop / total)
