"""Which scenes a picture holds: those of one fit's responses, or those of many curves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symfit.inference.fitted import Fitted
from symfit.inference.many import FittedMany
from symfit.inference.responses import places_by_response
from symfit.report.axis import Axis
from symfit.report.findings import Findings
from symfit.report.outline import outline_of
from symfit.report.plane import plane_of, upright
from symfit.report.scene import Scene, scene_of, scene_of_state


class Panel(NamedTuple):
    fit: Fitted  # the part that it shows; for a plane, the whole
    scene: Scene
    response: str = ""  # of a plane


class Multiples(NamedTuple):
    """Many curves, on common axes where that does not flatten any."""

    labels: list[str]
    scenes: list[Scene]
    responses: int  # so many scenes in turn are of one curve
    caption: str


def _of_response(
    fit: Fitted, findings: Findings, places: Sequence[int], may_be_log: bool = True
) -> list[Panel]:
    """Its own panel; or if it is complex, its plane and then those of its halves."""
    if fit.equation.is_implicit:
        return [Panel(fit, outline_of(fit, findings))]
    parts = findings.by_part(fit)[places[0] : places[-1] + 1]
    panels = [Panel(part, scene_of(part, own, may_be_log)) for part, own in parts]
    if len(panels) == 1:
        return panels
    halves, scenes, _ = zip(*panels)
    return [Panel(fit, plane_of(fit, places[0], findings, halves, scenes)), *panels]


def panels_of(fit: Fitted, findings: Findings) -> list[Panel]:
    panels = []
    for response, places in zip(fit.equation.responses, places_by_response(fit.equation).values()):
        first, *halves = _of_response(fit, findings, places)
        if halves:
            first = Panel(fit, upright(response, [first.scene])[0], response.name)
        panels += [first, *halves]
    beside, level = panels[0].scene, findings.level
    return panels + [Panel(fit, scene_of_state(fit, n, beside, level)) for n in findings.states]


def _common(axes: Sequence[Axis]) -> Axis | None:
    if len({(axis.scale, axis.threshold) for axis in axes}) > 1:
        return None
    union = axes[0].holding([(axis.low, axis.high) for axis in axes])
    typical = np.median([np.ptp(axis.ends) for axis in axes])
    return union if np.ptp(union.ends) < 4 * typical else None


def _alike(curves: Sequence[Fitted], level: float, places: Sequence[int]) -> list[Scene]:
    """One response of each curve."""
    equation = curves[0].equation
    scenes = [_of_response(fit, Findings(level), places)[0].scene for fit in curves]
    if scenes[0].is_plane:
        scenes = upright(equation.responses[equation.parts[places[0]].response], scenes)
    elif len({(s.x.scale, s.y.scale) for s in scenes if s.status != "failed"}) > 1:
        scenes = [_of_response(fit, Findings(level), places, False)[0].scene for fit in curves]
    drawn = [scene for scene in scenes if len(scene.points.x)]
    if len({scene.is_diagonal for scene in drawn}) == 1:
        x, y = _common([scene.x for scene in drawn]), _common([scene.y for scene in drawn])
        scenes = [scene._replace(x=x or scene.x, y=y or scene.y) for scene in scenes]
    return scenes


def multiples_of(
    fits: FittedMany, level: float, most_panels: int, states: Sequence[str] = ()
) -> Multiples:
    responses = places_by_response(fits.equation).values()
    each = len(responses) + len(states)
    most = max(most_panels // each, 1)
    curves = [Fitted(*fits.one(i)) for i in range(min(len(fits), most))]
    by_curve = zip(*(_alike(curves, level, places) for places in responses))
    scenes = []
    for fit, own in zip(curves, by_curve):
        scenes += [*own, *(scene_of_state(fit, name, own[0], level) for name in states)]
    labels = [fits.title(i) for i in range(len(curves)) for _ in range(each)]
    count = f"{len(fits):,} curve{'s' * (len(fits) != 1)}"
    caption = f"The first {most} of {count}" if len(fits) > most else count
    return Multiples(labels, scenes, each, caption)
