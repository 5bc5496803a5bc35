"""A complex response in the plane: its imaginary part against its real part."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from symfit.data.rows.chunk import Chunk, concatenate
from symfit.data.rows.unstacking import side_by_side
from symfit.data.table import Floats
from symfit.formula.language.responses import Response
from symfit.inference.fitted import Fitted
from symfit.report.findings import Findings
from symfit.report.scenes import cloud
from symfit.report.scenes.axis import Axis
from symfit.report.scenes.scene import NO_CURVE, Curve, Layer, Scene, abscissa, bare_curve

# With this share of its points in the lower right quarter, a response is drawn as an impedance is.
_MOSTLY = 2 / 3
# An axis that begins within this share of its length from zero grows only upwards.
_NEAR_ZERO = 0.15
# A fitted value with no neighbour to join is drawn as a stroke of this share of the axis.
_STROKE = 3e-3


def _pairs(selector: int, parts: int, first: int, share: float, chunk: Chunk) -> Chunk:
    """Some of the rows that have both halves, with the real one as a last variable."""
    real, imaginary = side_by_side(chunk, selector, parts)[first : first + 2]
    both = Chunk((*real.variables[:selector], real.response), imaginary.response)
    both = both.take(~np.isnan(real.response + imaginary.response))
    return both.spread(max(round(share * both.size), 2))


def _along(
    halves: Sequence[Fitted], scenes: Sequence[Scene], variable: int, setting: Sequence[float]
) -> Curve:
    """At all the places that the halves' own curves need."""
    places, extent = np.union1d(*(scene.curve.x for scene in scenes)), halves[0].extent
    arrays = [places if v == variable else value for v, value in enumerate(setting)]
    x, y = (half.curve(np.broadcast_arrays(*arrays, places)[:-1] or [places])[0] for half in halves)
    for curve in (scene.curve for scene in scenes):
        y[np.isin(places, curve.x[np.isnan(curve.bands.value)])] = np.nan
    low, high = extent[variable] if len(extent) else (-np.inf, np.inf)
    return bare_curve(x, y, (places < low) | (places > high))


def _through_rows(halves: Sequence[Fitted], variables: Sequence[Floats], stroke: float) -> Curve:
    """A line along the variable with the most values, for each setting of the others."""
    keys = np.array(sorted(variables, key=lambda values: -len(np.unique(values))))
    order = np.lexsort(keys)
    x, y = (half.curve([values[order] for values in variables])[0] for half in halves)
    ends = np.append(np.flatnonzero(np.diff(keys[1:, order]).any(axis=0)) + 1, len(x))[: len(x)]

    def broken(values: Floats, last_step: float) -> Floats:
        added = np.column_stack([values[ends - 1] + last_step, np.full(len(ends), np.nan)])
        return np.insert(values, ends.repeat(2), added.ravel())

    x, y = broken(x, stroke), broken(y, 0.0)
    return bare_curve(x, y)


def _levels(
    halves: Sequence[Fitted],
    scenes: Sequence[Scene],
    variables: Sequence[Floats],
    points: cloud.Points,
) -> list[tuple[Layer, cloud.Points, Curve]]:
    """The points and the curve of each level, if both halves have the same levels."""
    real, imaginary = ([layer.name for layer in scene.layers] for scene in scenes)
    if real != imaginary or scenes[0].key != scenes[1].key:
        return []
    found = []
    for pair in zip(scenes[0].layers, scenes[1].layers):
        setting = pair[0].setting
        along = int(np.isnan(setting).argmax())
        is_own = np.all([c == s for c, s in zip(variables, setting) if not np.isnan(s)], axis=0)
        curve = _along(halves, [layer.scene for layer in pair], along, setting)
        found.append((pair[0], points.take(is_own), curve))
    return found


@np.errstate(all="ignore")
def plane_of(
    fit: Fitted, first: int, findings: Findings, halves: Sequence[Fitted], scenes: Sequence[Scene]
) -> Scene:
    """Of the parts `first` and `first + 1`, which `halves` and `scenes` show one by one."""
    counts = len(fit.equation.variables), len(fit.equation.parts)
    share = cloud.MOST_POINTS / max(halves[0].n, 1)
    rows = concatenate(list(fit.rows.map(partial(_pairs, *counts, first, share))))
    *variables, real = rows.variables
    points = cloud.Points(real, rows.response, np.empty(0), np.empty(0))
    x, y = (Axis(scene.y.label).holding(values) for scene, values in zip(scenes, points))
    levels = _levels(halves, scenes, variables, points)
    if levels:
        curve = NO_CURVE
    elif (variable := abscissa(halves[0], findings)) is None:
        curve = _through_rows(halves, variables, _STROKE * (x.high - x.low))
    else:
        curve = _along(halves, scenes, variable, halves[0].extent[:, 0].tolist())
    for each in (curve, *(own for _, _, own in levels)):
        x, y = x.reaching([each.x]), y.reaching([each.bands.value])
    predicted = None
    if scenes[0].predicted and scenes[1].predicted:
        across, up = scenes[0].predicted.bands, scenes[1].predicted.bands
        predicted = bare_curve(across.value, up.value, up.extrapolated)
        x, y = x.holding(across.value), y.holding(up.value)
    axes = x.padded(), y.padded(), Axis("")
    plane = Scene(*axes, fit.status, points, curve, is_plane=True)
    layers = [
        layer._replace(scene=plane._replace(points=own, curve=drawn))
        for layer, own, drawn in levels
    ]
    return plane._replace(predicted=predicted, layers=layers, key=scenes[0].key if layers else "")


def _flipped(scene: Scene) -> Scene:
    def mirrored(curve: Curve) -> Curve:
        return curve._replace(bands=curve.bands._replace(value=-curve.bands.value))

    return scene._replace(
        y=Axis(f"−{scene.y.label}", -scene.y.high, -scene.y.low),
        points=scene.points._replace(y=-scene.points.y),
        curve=mirrored(scene.curve),
        predicted=scene.predicted and mirrored(scene.predicted),
        layers=[layer._replace(scene=_flipped(layer.scene)) for layer in scene.layers],
    )


def upright(response: Response, planes: Sequence[Scene]) -> list[Scene]:
    """All alike: with the imaginary part upwards, or minus it for an impedance."""
    column = np.concatenate([plane.points.y for plane in planes])
    imaginary = -column if response.is_negated else column
    real = np.concatenate([plane.points.x for plane in planes])
    is_impedance = np.count_nonzero((imaginary < 0) & (real > 0)) > _MOSTLY * len(imaginary)
    return [_flipped(plane) if is_impedance != response.is_negated else plane for plane in planes]


def in_proportion(scene: Scene, ratio: float) -> Scene:
    """A plane with one scale on both axes, in a frame so many times as wide as it is high."""
    if not (scene.is_plane or scene.is_to_scale):
        return scene

    def widened(axis: Axis, length: float) -> Axis:
        spare = length - (axis.high - axis.low)
        is_at_zero = scene.is_plane and abs(axis.low) < _NEAR_ZERO * (axis.high - axis.low)
        low = axis.low if is_at_zero else axis.low - spare / 2
        return axis._replace(low=low, high=low + length)

    height = max(np.ptp(scene.y.ends), np.ptp(scene.x.ends) / ratio)
    return scene._replace(x=widened(scene.x, ratio * height), y=widened(scene.y, height))
