"""What was asked of a fit beyond its parameters, gathered once for the report and the record."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from symfit.data.table import Floats
from symfit.inference.derived import Derived
from symfit.inference.fitted import Fitted, Interval, Prediction
from symfit.inference.invert import Inversion


class Findings(NamedTuple):
    level: float = 0.95
    points: Sequence[Floats] = ()  # by variable, where to predict
    predictions: Prediction | None = None
    inversions: Sequence[tuple[float, list[Inversion]]] = ()
    profile: dict[str, Interval] | None = None
    derived: Mapping[str, Derived] = {}


def place(fit: Fitted, variable: int, value: float) -> float | str:
    """A variable's value as the user knows it: a date again, if it was one."""
    is_date = variable in fit.labels.origins and abs(value) < 1e6
    return fit.date(variable, round(value * 86_400e3) / 86_400e3) if is_date else float(value)
