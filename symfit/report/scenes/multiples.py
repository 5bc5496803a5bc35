"""The panels of many curves: some for each, or all curves in one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from symfit.data.selection.headers import shown
from symfit.inference.batch.fitted_many import FittedMany
from symfit.inference.fitted import Fitted, checked_level
from symfit.inference.states import hidden_states
from symfit.report.findings import Findings
from symfit.report.scenes.look import Look
from symfit.report.scenes.overlay import are_alike, overlaid
from symfit.report.scenes.panels import (
    Panel,
    Subject,
    against_each_other,
    check_visible,
    comparable,
    on_common_axes,
    states_of,
)
from symfit.report.scenes.scene import Layer
from symfit.report.words.layout import abridged
from symfit.wording import plural

MOST_OVERLAID = 384  # the wells of a large plate
TITLE_LETTERS = 28  # that fit over a small panel


class Batch(NamedTuple):
    """Many curves to be drawn."""

    rivals: Mapping[str, FittedMany]  # by formula; usually one
    findings: Findings  # its states are the first formula's

    @property
    def fits(self) -> FittedMany:
        return next(iter(self.rivals.values()))

    def counted(self, curves: range) -> str:
        total = len(self.fits)
        count = plural(total, "curve")
        return f"The first {len(curves)} of {count}" if len(curves) < total else count


def batch_of(rivals: Sequence[FittedMany], level: float = 0.95, states: bool = False) -> Batch:
    hidden = hidden_states(rivals[0].equation) if states else ()
    by_formula = {fits.equation.text: fits.unedited() for fits in rivals}
    return Batch(by_formula, Findings(checked_level(level), states=hidden))


def _places(fits: FittedMany, curves: Sequence[int], rival: FittedMany) -> Sequence[int]:
    """Where a rival has these curves: elsewhere, if it was fitted to the rows in another order."""
    if rival is fits or all(rival.groups[i] == fits.groups[i] for i in curves):
        return curves
    places = {group: i for i, group in enumerate(rival.groups)}
    return [places[fits.groups[i]] for i in curves]


def _by_curve(batch: Batch, curves: Sequence[int], look: Look) -> list[list[Panel]]:
    """A complex response has only its plane."""
    names, count = list(map(shown, batch.rivals)), len(batch.rivals)
    orders = [_places(batch.fits, curves, fits) for fits in batch.rivals.values()]
    subjects = [
        Subject(Fitted(*fits.one(i)), batch.findings)
        for places in zip(*orders)
        for i, fits in zip(places, batch.rivals.values())
    ]
    found: list[list[Panel]] = [[] for _ in curves]
    by_response = comparable(subjects, look)
    for made in by_response:
        made = [own[:1] if own[0].scene.is_plane else own for own in made]
        for place, panels in enumerate(found):
            panels += against_each_other(names, made[place * count :][:count])
    for panels, first, (beside, *_) in zip(found, subjects[::count], by_response[0][::count]):
        panels += states_of(first, beside.scene, look)
    if len(curves) == len(batch.fits):
        check_visible([panel for own in found for panel in own], look)
    return found


def _status(panel: Panel) -> str:
    return "" if panel.scene.status == "converged" else f": {panel.scene.status}"


def _title(fits: FittedMany, curve: int, panel: Panel) -> str:
    """Without the headers, if they would crowd out the label."""
    title, room = fits.title(curve), TITLE_LETTERS - len(_status(panel))
    if len(title) > room:
        title = abridged(", ".join(fits.group_cells(curve)), room)
    return title + _status(panel)


def multiples_of(batch: Batch, curves: range, look: Look) -> list[list[Panel]]:
    """By curve. Each panel's caption is the title of its curve, and how it ended."""
    found = _by_curve(batch, curves, look)
    if len(set(map(len, found))) == 1:
        found = on_common_axes(found)
    return [
        [panel._replace(caption=_title(batch.fits, i, panel)) for panel in own]
        for i, own in zip(curves, found)
    ]


def first_multiples(batch: Batch, look: Look, most_panels: int) -> tuple[range, Look]:
    """The curves that fill a page, and a look with which no later page takes more panels."""
    (first,) = _by_curve(batch, range(1), look)
    curves = range(min(len(batch.fits), max(most_panels // len(first), 1)))
    return curves, look._replace(has_images=any(panel.scene.image for panel in first))


def overlay_of(batch: Batch, look: Look) -> list[Panel]:
    """A panel for each response and formula, with all the curves that it can hold."""
    fits = batch.fits
    curves = range(min(len(fits), MOST_OVERLAID))
    names, key = [", ".join(fits.group_cells(i)) for i in curves], ", ".join(fits.group_headers)
    panels, only = [], batch.counted(curves) if len(curves) < len(fits) else ""
    for formula, each in batch.rivals.items():
        findings = batch.findings if each is fits else batch.findings._replace(states=())
        found = _by_curve(Batch({formula: each}, findings), _places(fits, curves, each), look)
        name = ": ".join(filter(None, [only, shown(formula) if len(batch.rivals) > 1 else ""]))
        for column in zip(*found):
            for kind in _kinds(column):
                layers = [Layer(names[i] + _status(column[i]), column[i].scene) for i in kind]
                panels.append(Panel(overlaid(layers, shown(key)), name))
    return panels


def _kinds(panels: Sequence[Panel]) -> list[list[int]]:
    """The places of those that can share axes: usually all."""
    if are_alike([panel.scene for panel in panels]):
        return [list(range(len(panels)))]
    kinds: dict[str, list[int]] = {}
    for place, panel in enumerate(panels):
        kinds.setdefault(panel.scene.x.label, []).append(place)
    return list(kinds.values())
