"""What was asked of a fit beyond its parameters, gathered once for the report and the record."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symfit.data.table import SECOND, TIME_UNITS, Floats
from symfit.inference.fitted import Fitted, Interval, Prediction
from symfit.inference.invert import Inversion

_FARTHEST = 1_000_000 * TIME_UNITS["d"]  # beyond it, a count says more than a date
_SHORT_SPAN = 10 * SECOND  # of the data. In a longer one, milliseconds are fine enough


class Findings(NamedTuple):
    level: float = 0.95
    points: Sequence[Floats] = ()  # by variable, where to predict
    predictions: Prediction | None = None
    inversions: Sequence[tuple[float, list[Inversion]]] = ()
    profile: dict[str, Interval] | None = None


def is_brief(fit: Fitted, variable: int) -> bool:
    return bool(np.ptp(fit.extent[variable]) * fit.labels.origins[variable].length < _SHORT_SPAN)


def place(fit: Fitted, variable: int, value: float) -> float | str:
    """A variable's value as the user knows it: a date again, if it was one."""
    origin = fit.labels.origins.get(variable)
    if origin is None or origin.is_duration or not abs(value) * origin.length < _FARTHEST:
        return float(value)
    if not is_brief(fit, variable):
        value = round(value * origin.length / 1000) * 1000 / origin.length
    return origin.spelled(value)
