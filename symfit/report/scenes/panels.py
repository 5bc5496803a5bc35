"""Which scenes a picture holds: those of one fit's responses, of rival formulas, of many curves."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from symfit.data.selection.headers import shown
from symfit.errors import SymfitError, option
from symfit.inference.choice.ranking import best_first, standings
from symfit.inference.fitted import Fitted, counted
from symfit.inference.responses import places_by_response
from symfit.report.findings import Findings
from symfit.report.scenes.axis import Axis
from symfit.report.scenes.courses import scene_of_state
from symfit.report.scenes.images import images_of
from symfit.report.scenes.look import USUAL, Look
from symfit.report.scenes.outline import outline_of
from symfit.report.scenes.overlay import are_alike, overlaid, side_by_side
from symfit.report.scenes.plane import plane_of, upright
from symfit.report.scenes.scene import Layer, Scene, scene_of
from symfit.report.words import text
from symfit.report.words.numbers import near_one
from symfit.wording import plural


class Subject(NamedTuple):
    """A fit to be drawn."""

    fit: Fitted
    findings: Findings
    name: str = ""  # that tells it from rival formulas


class Panel(NamedTuple):
    scene: Scene
    name: str = ""  # where the axes do not say what it shows
    caption: str = ""  # its figures, or how its fit ended


def ranked_rivals(rivals: Sequence[tuple[Fitted, Findings]]) -> list[Subject]:
    """From the best, each named by its rank and formula as the comparison's table has them."""
    if len(rivals) == 1:
        return [Subject(*rivals[0])]
    entries, subjects = standings([[fit for fit, _ in rivals]]), []
    for rank, k in enumerate(best_first(entries), 1):
        (fit, findings), behind = rivals[k], entries[k]["delta_aicc"]
        name = f"#{rank}  {fit.equation.text}"
        if fit.status != "converged":
            name += f"  ({fit.status})"
        elif rank > 1 and math.isfinite(behind):
            name += f"  (ΔAICc {behind:.1f})"
        subjects.append(Subject(fit, findings, name))
    return subjects


def _caption(fit: Fitted, n: int, r2: float) -> str:
    if fit.status != "converged":
        return f"Not converged: {text.status(fit)}"
    count, has_r2 = counted(n, fit.equation), math.isfinite(r2) and fit.equation.variables
    return f"{count},  R² = {near_one(r2)}" if has_r2 else count


def _of_response(subject: Subject, response: int, look: Look) -> list[Panel]:
    """Its own panel; or if it is complex, its plane and then those of its halves; or its images."""
    fit, findings, _ = subject
    if fit.equation.is_implicit:
        return [Panel(outline_of(fit, findings, look), "", _caption(fit, fit.n, fit.r2))]
    name, places = list(places_by_response(fit.equation).items())[response]
    parts = findings.by_part(fit)[places[0] : places[-1] + 1]
    captions = [_caption(part, part.n, part.r2) for part, _ in parts]
    if look.has_images and not (look.overlay or findings.points):
        if all(images := [images_of(part, look) for part, _ in parts]):
            return [
                Panel(scene, scene.image.name, caption if scene.image.name == "fit" else "")
                for own, caption in zip(images, captions)
                for scene in own
                if scene.image
            ]
    scenes = [scene_of(part, own, look) for part, own in parts]
    panels = [Panel(scene, "", caption) for scene, caption in zip(scenes, captions)]
    if len(panels) == 1:
        return panels
    n, _, _, r2 = fit.responses[name]
    plane = plane_of(fit, places[0], findings, [part for part, _ in parts], scenes)
    return [Panel(plane, "", _caption(fit, n, r2)), *panels]


def states_of(subject: Subject, beside: Scene, look: Look) -> list[Panel]:
    fit, findings, name = subject
    if not findings.states:
        return []
    caption = "not observed"
    if fit.status != "converged":
        caption = _caption(fit, fit.n, fit.r2)
    elif not beside.is_along_variable and np.ptp(fit.extent[1:], axis=1).any():
        caption += "; in the middle of the inputs' ranges"
    scenes = (scene_of_state(fit, state, beside, findings.level, look) for state in findings.states)
    return [Panel(scene, shown(name), caption) for scene in scenes]


def _agreed(scenes: Sequence[Scene], look: Look) -> Look:
    """With which these scenes, which chose for themselves, would all be of one kind."""
    if len({scene.image is None for scene in scenes}) > 1:
        return look._replace(has_images=False)
    drawn = [s for s in scenes if s.status != "failed" and not s.is_plane and len(s.points.x)]
    if len({(scene.x.is_log, scene.y.is_log) for scene in drawn}) <= 1:
        return look
    is_log = 2 * sum(scene.x.is_log for scene in drawn) >= len(drawn)
    is_log &= not any((scene.points.x < 0).any() for scene in drawn)
    yscale = look.yscale or ("log" if all(scene.y.is_log for scene in drawn) else "linear")
    return look._replace(xscale=look.xscale or ("log" if is_log else "linear"), yscale=yscale)


def _headers(fit: Fitted) -> list[str]:
    return [", ".join(own) for own in fit.labels.response_headers.values()]


def _place_of(header: str, place: int, fit: Fitted) -> int:
    """Rival formulas may list their responses in different orders."""
    headers = _headers(fit)
    return headers.index(header) if header in headers and headers[place] != header else place


def comparable(subjects: Sequence[Subject], look: Look) -> list[list[list[Panel]]]:
    """By response and then by subject, the panels of fits that are to be seen together."""
    by_response = []
    equation = subjects[0].fit.equation
    for place, header in enumerate(_headers(subjects[0].fit)):
        own, tried = look, None
        while own != tried:
            tried = own
            made = [_of_response(s, _place_of(header, place, s.fit), own) for s in subjects]
            # The halves of a complex response have the same variable, but values of their own.
            for index in (0, -1, -2)[: min(map(len, made))]:
                own = _agreed([panels[index].scene for panels in made], own)
        if made[0][0].scene.is_plane:
            planes = upright(equation.responses[place], [panels[0].scene for panels in made])
            made = [[p[0]._replace(scene=plane), *p[1:]] for p, plane in zip(made, planes)]
        by_response.append(made)
    return by_response


def on_common_axes(lines: Sequence[list[Panel]]) -> list[list[Panel]]:
    """Each line has as many panels. Those in one place share their axes, if they can."""
    columns = [side_by_side([panel.scene for panel in column]) for column in zip(*lines)]
    return [
        [panel._replace(scene=scene) for panel, scene in zip(line, scenes)]
        for line, scenes in zip(lines, zip(*columns))
    ]


def against_each_other(names: Sequence[str], rivals: Sequence[list[Panel]]) -> list[Panel]:
    """One response's panels with every formula's curve; or each formula's own, if they differ."""
    if len(rivals) == 1:
        return rivals[0]
    columns = [[panel.scene for panel in column] for column in zip(*rivals)]
    has_levels = any(panel.scene.layers for panels in rivals for panel in panels)
    if has_levels or not all(are_alike(own) and not own[0].is_diagonal for own in columns):
        if len(set(map(len, rivals))) == 1:
            rivals = on_common_axes(rivals)
        return [
            panel._replace(name=f"{name}: {panel.name}" if panel.name else name)
            for name, panels in zip(names, rivals)
            for panel in panels
        ]
    return [
        Panel(overlaid([Layer(n, scene, is_rival=True) for n, scene in zip(names, own)]))
        for own in columns
    ]


def _named_by_all(axis: Axis, others: Iterable[Axis]) -> Axis:
    return axis._replace(label=", ".join(dict.fromkeys(other.label for other in others)))


def _responses_together(panels: list[Panel]) -> list[Panel]:
    """In one panel, unless they hold rival formulas or their axes mean different things."""
    scenes = [panel.scene for panel in panels]
    kinds = {(scene.is_diagonal, scene.x.is_log) for scene in scenes}
    variables = {scene.x.label for scene in scenes if scene.is_along_variable}
    is_named = any(panel.name or panel.scene.has_rivals for panel in panels)
    if len(panels) < 2 or is_named or len(kinds) > 1 or len(variables) > 1:
        return panels
    names = [f"{s.x.label}, {s.y.label}" if s.is_plane else s.y.label for s in scenes]
    scene, status = overlaid(list(map(Layer, names, scenes))), scenes[0].status
    x = _named_by_all(scene.x, (each.x for each in scenes))
    y = _named_by_all(scene.y, (each.y for each in scenes))
    caption = "" if status == "converged" else panels[0].caption
    return [Panel(scene._replace(x=x, y=y, status=status), "", caption)]


def hidden_points(scene: Scene) -> int:
    """How many have no place on a logarithmic axis."""
    x, y = scene.points.x, scene.points.y
    is_left = x < 0 if scene.x.scale == "symlog" else (x <= 0) & scene.x.is_log
    return int(np.count_nonzero(is_left | ((y <= 0) & scene.y.is_log)))


def omissions(scenes: Sequence[Scene]) -> list[str]:
    """What a reader could not tell from the picture."""
    notes = []
    if count := sum(map(hidden_points, scenes)):
        is_sample = any(scene.is_sample for scene in scenes)
        what = "points" if is_sample else plural(count, "point")
        notes.append(f"{what} ≤ 0 not shown on the log axis")
    if any(scene.is_sample and not scene.densities for scene in scenes):
        notes.append("a sample of the rows is shown")
    return notes


def check_visible(panels: Sequence[Panel], look: Look) -> None:
    for place, name in enumerate(("xscale", "yscale")):
        scenes = [panel.scene for panel in panels if not panel.scene.is_plane]
        values = np.concatenate([[], *(scene.points[place] for scene in scenes)])
        if getattr(look, name) == "log" and len(values) and not (values > 0).any():
            raise SymfitError(
                f"{option(name, 'log')} would show nothing, since no value is positive. "
                "Leave it out."
            )


def labelled(panels: Sequence[Panel], look: Look) -> list[Panel]:
    """With the user's labels. Beside its halves, a plane keeps its own."""
    has_curves = not all(panel.scene.is_plane for panel in panels)
    chosen = [not (panel.scene.is_plane and has_curves) for panel in panels]
    are_several = len({p.scene.y.label for p, is_chosen in zip(panels, chosen) if is_chosen}) > 1
    found = []
    for (scene, name, caption), is_chosen in zip(panels, chosen):
        if is_chosen and look.xlabel is not None:
            scene = scene._replace(x=scene.x._replace(label=look.xlabel, is_typed=True))
        if is_chosen and look.ylabel is not None:
            name = ", ".join(filter(None, [name, scene.y.label if are_several else ""]))
            scene = scene._replace(y=scene.y._replace(label=look.ylabel, is_typed=True))
        found.append(Panel(scene, name, caption))
    return found


def panels_of_rivals(rivals: Sequence[Subject], look: Look = USUAL) -> list[Panel]:
    """Of one fit, or of several formulas for the same rows."""
    names = [shown(rival.name) for rival in rivals]

    def made(look: Look) -> list[Panel]:
        by_response = comparable(rivals, look)
        panels = [panel for own in by_response for panel in against_each_other(names, own)]
        for rival, (beside, *_) in zip(rivals, by_response[0]):
            panels += states_of(rival, beside.scene, look)
        return panels

    panels = made(look)
    if look.overlay and len(panels) > 1:
        agreed = _agreed([panel.scene for panel in panels], look)
        panels = panels if agreed == look else made(agreed)
        planes = [panel for panel in panels if panel.scene.is_plane]
        others = [panel for panel in panels if not panel.scene.is_plane]
        panels = _responses_together(planes) + _responses_together(others)
    check_visible(panels, look)
    return panels
