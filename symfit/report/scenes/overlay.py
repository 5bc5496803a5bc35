"""Several scenes on common axes: side by side, or in one panel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from symfit.report.scenes.axis import Axis, united
from symfit.report.scenes.cloud import MOST_POINTS, Points
from symfit.report.scenes.scene import MOST_BANDS, NO_CURVE, Layer, Scene

# Side by side, curves share an axis unless it is so many times as long as a typical one's own.
_MOST_SHRUNK = 4
_FEWEST_KEPT = 200  # of a layer's points, however many layers there are


def _shown(scenes: Sequence[Scene]) -> list[Scene]:
    """Those that have a say in the axes."""
    filled = [s for s in scenes if len(s.points.x) or s.is_state]
    return [scene for scene in filled if scene.status != "failed"] or filled or [scenes[0]]


def are_alike(scenes: Sequence[Scene]) -> bool:
    """Whether their axes mean the same."""
    kinds = {(s.is_diagonal, s.is_plane, s.x.label, s.x.is_log) for s in _shown(scenes)}
    return len(kinds) == 1 and not any(scene.image for scene in scenes)


def _axes(scenes: Sequence[Scene]) -> tuple[Axis, Axis]:
    shown = _shown(scenes)
    x = united([s.x for s in shown], np.concatenate([s.points.x for s in shown]))
    y = united([s.y for s in shown if s.y.is_log == shown[0].y.is_log], np.empty(0))
    for scene in (scene for scene in scenes if scene.status == "failed"):
        if scene.x.label == x.label:
            x, y = x.holding(scene.points.x), y.holding(scene.points.y)
    return x, y


def side_by_side(scenes: Sequence[Scene]) -> list[Scene]:
    """On common axes, where that does not flatten any."""
    if not are_alike(scenes):
        return list(scenes)

    def common(union: Axis, own: list[Axis]) -> Axis | None:
        typical = np.median([np.ptp(axis.ends) for axis in own])
        return union if np.ptp(union.ends) < _MOST_SHRUNK * typical else None

    (across, up), shown = _axes(scenes), _shown(scenes)
    x, y = common(across, [s.x for s in shown]), common(up, [s.y for s in shown])
    return [scene._replace(x=x or scene.x, y=y or scene.y) for scene in scenes]


def _thinned(scene: Scene, most: int) -> Scene:
    """Densities cannot be overlaid, so many rows are shown by a sample."""
    if (count := len(scene.points.x)) <= most:
        return scene._replace(densities=None)
    rows = np.sort(np.random.default_rng(0).permutation(count)[:most])
    return scene.with_rows(rows)._replace(densities=None, is_sample=True)


def _flattened(layer: Layer) -> list[Layer]:
    scene = layer.scene
    if not scene.layers:
        return [layer]
    return [
        Layer(f"{layer.name}, {inner.name}", inner.scene, is_rival=inner.is_rival)
        for inner in scene.layers
    ]


def _tightened(y: Axis, scenes: Sequence[Scene], has_bands: bool) -> Axis:
    """Without the room for prediction bands, which layers do not have."""
    if any(scene.is_sample or scene.is_plane or scene.is_diagonal for scene in scenes):
        return y
    arrays: list[Any] = []
    for scene in scenes:
        bands, rows, sigma = scene.curve.bands, scene.points.y, scene.sigma
        arrays += [rows, bands.value, bands.confidence if has_bands else []]
        arrays += [scene.predicted.bands.prediction] if scene.predicted else []
        arrays += [] if sigma is None else [rows - sigma, rows + sigma]
        arrays += [scene.means.y + sign * scene.means.sd for sign in (-1, 1) if scene.means]
    values = np.concatenate([np.ravel(array) for array in arrays])
    values = values[(values >= y.low) & (values <= y.high)]
    return y._replace(low=np.inf, high=-np.inf).holding(values).padded()


def _ending(statuses: Sequence[str]) -> str:
    """Of rival formulas: as all ended, or how many did not converge."""
    if len(set(statuses)) == 1:
        return statuses[0]
    troubles = [status for status in statuses if status != "converged"]
    return f"{len(troubles)} {troubles[0] if len(set(troubles)) == 1 else 'unconverged'}"


def overlaid(layers: Sequence[Layer], key: str = "") -> Scene:
    """In one panel. Their scenes are alike."""
    scenes = [layer.scene for layer in layers]
    first, (x, y) = _shown(scenes)[0], _axes(scenes)
    flat = [each for layer in layers for each in _flattened(layer)]
    most = max(MOST_POINTS // len(flat), _FEWEST_KEPT)
    flat = [layer._replace(scene=_thinned(layer.scene, most)) for layer in flat]
    whole = first._replace(
        x=x,
        y=_tightened(y, [*scenes, *(layer.scene for layer in flat)], len(flat) <= MOST_BANDS),
        residual=united([scene.residual for scene in _shown(scenes)], np.empty(0)),
        status="converged",
        curve=NO_CURVE,
        region=None,
        predicted=None,
        inversions=[],
        layers=flat,
        key=", ".join(filter(None, [key, first.key])),
    )
    if all(layer.is_rival for layer in layers):
        return whole._replace(status=_ending([scene.status for scene in scenes]))
    points = Points(*map(np.concatenate, zip(*(layer.scene.points for layer in flat))))
    is_sample = any(layer.scene.is_sample for layer in flat)
    return whole._replace(
        points=points, sigma=None, sigma_x=None, means=None, densities=None, is_sample=is_sample
    )
