"""What was asked of a fit beyond its parameters, gathered once for the report and the record."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from symfit.data.table import Floats
from symfit.inference.fitted import Fitted, Interval, Prediction
from symfit.inference.invert import Inversion
from symfit.inference.parts import parts_of


class Answers(NamedTuple):
    """What was asked of one part's curve."""

    predictions: Prediction | None
    inversions: list[tuple[float, list[Inversion]]]


class Findings(NamedTuple):
    level: float = 0.95
    points: Sequence[Floats] = ()  # by variable, where to predict
    answers: Sequence[Answers] = ()  # by part
    profile: dict[str, Interval] | None = None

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


def place(fit: Fitted, variable: int, value: float) -> float | str:
    """A variable's value as the user knows it: a date again, if it was one."""
    is_date = variable in fit.labels.origins and abs(value) < 1e6
    return fit.date(variable, round(value * 86_400e3) / 86_400e3) if is_date else float(value)
