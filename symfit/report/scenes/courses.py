"""The course in time of a state that was not observed."""

from __future__ import annotations

import math

import numpy as np

from symfit.data.table import Floats
from symfit.inference.fitted import Fitted, Interval
from symfit.inference.states import state_at
from symfit.report.scenes.axis import Axis, log_axis, span_of
from symfit.report.scenes.data_axes import variable_axis
from symfit.report.scenes.look import Look
from symfit.report.scenes.scene import NO_CURVE, Curve, Scene, bare_curve

_POINTS = 801
# A state that starts from 0 would otherwise stretch a logarithmic axis with its first instants.
_DECADES = 4


def _course(fit: Fitted, name: str, times: Floats, setting: Floats, level: float) -> Curve:
    arrays = [times, *(np.full(len(times), value) for value in setting[1:])]
    value, error = state_at(fit, name, arrays)
    reach = fit.quantile(level) * error
    bands = bare_curve(times, value, times > fit.extent[0, 1]).bands
    return Curve(times, bands._replace(confidence=Interval(value - reach, value + reach)))


@np.errstate(all="ignore")
def scene_of_state(fit: Fitted, name: str, beside: Scene, level: float, look: Look) -> Scene:
    """For each level that is drawn `beside` it; or else in the middle of the inputs' ranges."""
    assert fit.equation.system is not None
    time, levels = beside.x, beside.layers
    if not beside.is_along_variable:
        ends, levels = fit.extent[0], ()
        time = variable_axis(fit, 0, span_of(ends), ends, look.xscale).padded()
    times = np.append(time.grid(_POINTS), fit.extent[0, 1])
    asked = beside.predicted.x if beside.predicted and beside.is_along_variable else np.empty(0)
    times = np.unique(times.clip(fit.equation.system.start, max([fit.extent[0, 1], *asked])))
    settings = [np.array(layer.setting) for layer in levels] or [fit.extent.mean(axis=1)]
    curves = [_course(fit, name, times, setting, level) for setting in settings]

    span = span_of(np.concatenate([curve.bands.value for curve in curves]))
    y = Axis(f"{name} (state)", span.low, span.high)
    if look.yscale == "log":
        least = max(span.least_positive, span.high * math.pow(10, -_DECADES))
        y = log_axis(y.label, span._replace(least_positive=least), shows_zero=False)
    y = y.reaching([curve.bands.confidence for curve in curves]).padded()
    scene = Scene(time, y, beside.residual, fit.status, curve=curves[0], is_state=True)
    if not levels:
        return scene
    layers = [each._replace(scene=scene._replace(curve=c)) for each, c in zip(levels, curves)]
    return scene._replace(curve=NO_CURVE, layers=layers, key=beside.key)
