"""Time courses: the curves of a system for each value of its inputs, and its hidden states."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from symfit.data.table import Floats
from symfit.engine.core.state import FEW_ROWS
from symfit.inference.fitted import Fitted, Interval, Prediction
from symfit.inference.states import state_at
from symfit.report.axis import Axis, fitting_axis, span_of

_MOST_COURSES, _POINTS = 24, 801


def courses_of(fit: Fitted) -> Floats | None:
    """A row of variables for each curve in time, if the fit has some and they are few."""
    equation = fit.equation
    if equation.system is None or not fit.n:
        return None
    settings = np.column_stack(fit.rows.sample(FEW_ROWS).variables[: len(equation.variables)])
    settings[:, 0] = 0.0
    distinct = np.unique(settings, axis=0)
    return distinct if len(distinct) <= _MOST_COURSES else None


def joined(pieces: Sequence[tuple[Floats, Prediction]]) -> tuple[Floats, Prediction]:
    """Several curves as one, with a gap between each and the next."""

    def gapped(arrays: Sequence[Floats], gap: float | None = np.nan) -> Floats:
        ended = [np.append(each, each[-1:] if gap is None else gap) for each in arrays]
        return np.concatenate(ended)[:-1]

    places, bands = zip(*pieces)
    values, confidence, prediction, is_outside = zip(*bands)
    intervals = (Interval(*map(gapped, zip(*each))) for each in (confidence, prediction))
    whole = Prediction(gapped(values), next(intervals), next(intervals), gapped(is_outside, None))
    return gapped(places, None), whole


@np.errstate(all="ignore")
def course_of_state(
    fit: Fitted, name: str, time: Axis, level: float
) -> tuple[Axis, Floats, Prediction]:
    """The state's axis, and its curves along the axis of time."""
    assert fit.equation.system is not None
    first, last = fit.equation.system.start, fit.extent[0, 1]
    times = np.unique(time.grid(_POINTS).clip(first, last))
    courses, pieces = courses_of(fit), []
    for held in fit.extent.mean(axis=1)[None] if courses is None else courses:
        arrays = [times, *(np.full(len(times), value) for value in held[1:])]
        value, error = state_at(fit, name, arrays)
        reach, nothing = fit.quantile(level) * error, np.full(len(times), np.nan)
        band = Interval(value - reach, value + reach)
        pieces.append(
            (times, Prediction(value, band, Interval(nothing, nothing), np.zeros(len(times), bool)))
        )
    places, bands = joined(pieces)
    axis = fitting_axis(f"{name} (state)", span_of(bands.value), bands.value, np.inf)
    return axis.reaching([bands.confidence], 0.8).padded(), places, bands
