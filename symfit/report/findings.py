"""What was asked of a fit beyond its parameters, gathered once for the report and the record."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from symfit.data.table import SECOND, TIME_UNITS, Floats
from symfit.inference.derived.values import Derived
from symfit.inference.fitted import Fitted, Interval, Prediction
from symfit.inference.parts import parts_of
from symfit.inference.prediction import own_weights

if TYPE_CHECKING:
    from symfit.inference.inversion.invert import Inversion

FARTHEST = 1_000_000 * TIME_UNITS["d"]  # beyond it, a count says more than a date
_SHORT_SPAN = 10 * SECOND  # of the data. In a longer one, milliseconds are fine enough


class Answers(NamedTuple):
    """What was asked of one part's curve."""

    predictions: Prediction | None
    inversions: list[tuple[float, list[Inversion]]]
    weights: Floats | None = None  # of the new measurements, where the fit's rows cannot tell them


class Findings(NamedTuple):
    level: float = 0.95
    points: Sequence[Floats] = ()  # by variable, where to predict
    answers: Sequence[Answers] = ()  # by part
    profile: dict[str, Interval] | None = None
    derived: Mapping[str, Derived] = {}
    excel: str | dict[str, str] | None = None
    states: Sequence[str] = ()  # to draw

    def by_part(self, fit: Fitted) -> list[tuple[Fitted, Findings]]:
        """Each part as a fit of its own, with only its own answers."""
        parts = enumerate(parts_of(fit))
        return [(part, self._replace(answers=self.answers[i : i + 1])) for i, part in parts]

    @property
    def predictions(self) -> Prediction | None:
        """Of the first part, as is `inversions`."""
        return self.answers[0].predictions if self.answers else None

    @property
    def inversions(self) -> Sequence[tuple[float, list[Inversion]]]:
        return self.answers[0].inversions if self.answers else ()


def predictions_at(fit: Fitted, points: list[Floats], given: Any, level: float) -> list[Answers]:
    """By part. `given` is what the points were taken from, which may hold their weights too."""
    own, answers = own_weights(fit, given), []
    for part, name in zip(parts_of(fit), (part.name for part in fit.equation.parts)):
        weights = None
        if points and fit.noise.has_bare_weights:
            weights = np.ravel(own.get(name, 1.0)) * np.ones(len(points[0]))
        answers.append(Answers(part.bands(points, level, weights) if points else None, [], weights))
    return answers


def is_out_of_domain(fit: Fitted, findings: Findings) -> Any:
    """For each prediction: whether the formula gives what no mean can be, so it was held back."""
    assert findings.predictions is not None
    value, _, _, is_extrapolated = findings.predictions
    if not fit.noise.name:
        return np.zeros(len(value), dtype=bool)
    return is_extrapolated & (abs(fit.curve(findings.points)[0] - value) > 0)


def is_brief(fit: Fitted, variable: int) -> bool:
    return bool(np.ptp(fit.extent[variable]) * fit.labels.origins[variable].length < _SHORT_SPAN)


def place(fit: Fitted, variable: int, value: float) -> float | str:
    """A variable's value as the user knows it: a date again, if it was one."""
    origin = fit.labels.origins.get(variable)
    if origin is None or origin.is_duration or not abs(value) * origin.length < FARTHEST:
        return float(value)
    if not is_brief(fit, variable):
        value = round(value * origin.length / 1000) * 1000 / origin.length
    return origin.spelled(value)
