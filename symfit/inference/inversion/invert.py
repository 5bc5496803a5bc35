"""Read a calibration curve backwards: the x at which it reaches a given value."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from symfit.data.table import Floats
from symfit.errors import SymfitError, either
from symfit.formula.equation import Equation
from symfit.formula.language.parse import normal_name
from symfit.inference.centred import centred_tree, is_centred
from symfit.inference.fitted import Fitted, Interval, Prediction
from symfit.inference.inversion.enclosure import Curve, FormulaCurve, SampledCurve
from symfit.inference.inversion.roots import bracket, find_roots
from symfit.solve.options import number

# A band is followed from a root between these multiples of the data's range, in steps of 2.5%.
# If it still holds the value at the furthest, the interval is open.
_NEAREST, FURTHEST, _PATH_POINTS = 1e-12, 1e4, 1500
_PATH = np.append(0.0, np.geomspace(_NEAREST, FURTHEST, _PATH_POINTS))
# The widest place of a closed curve lies beyond its rows, by up to this share of their range.
_OUTLINE_MARGIN = 0.1
_ROOTS_AT_ONCE = 128  # so that their paths take a few megabytes
CONFIDENCE, PREDICTION = BOTH = 1, 2  # the bands, by their places in a `Prediction`
_INVERT = either(python="invert", command="--invert")


class Inversion(NamedTuple):
    """An end is infinite where the band never closes on that side."""

    x: float
    confidence: Interval  # if the value is known exactly
    prediction: Interval  # if the value is one new measurement


class Section(NamedTuple):
    """A fit along its first variable."""

    fit: Fitted
    held: Sequence[float]  # the other variables
    level: float

    def draw(self, x: Floats) -> Floats:
        return self.fit.curve([x, *self.held])[0]

    def bands(self, x: Floats) -> Prediction:
        arrays = list(np.broadcast_arrays(x, *self.held))
        return self.fit.bands(arrays, self.level, sought=self.fit.equation.variables[0])

    def edges(self, band: int, x: Floats) -> Any:
        return self.bands(x)[band]

    def holds(self, band: int, value: Any, x: Floats) -> Any:
        low, high = self.edges(band, x)
        return (low <= value) & (value <= high)

    def enclosed(self) -> Curve:
        """With bounds over any stretch."""
        fit, (sought, *others) = self.fit, self.fit.equation.variables
        if fit.equation.system:
            return SampledCurve(self.draw)
        model = centred_tree(fit) if is_centred(fit) else fit.equation.model
        return FormulaCurve(model, sought, fit.params | dict(zip(others, self.held)))


def _ends(is_inside: Callable[[Floats], Any], roots: Floats, span: float) -> Floats:
    """How far from each root the band holds the value, on the side of the sign of `span`."""
    paths = roots[:, None] + span * _PATH
    is_outside = ~is_inside(paths[:, 1:])
    closed = np.flatnonzero(is_outside.any(axis=1))
    last = is_outside[closed].argmax(axis=1)
    ends = np.full(len(roots), np.copysign(np.inf, span))
    ends[closed] = bracket(is_inside, paths[closed, last], paths[closed, last + 1]).mean(axis=0)
    return ends


def _intervals(section: Section, band: int, value: float, roots: Floats) -> list[Interval]:
    span, is_inside = float(np.ptp(section.fit.extent[0])), partial(section.holds, band, value)
    ends = np.array([_ends(is_inside, roots, side) for side in (-span, span)])
    ends[:, np.isnan(section.edges(band, roots).low)] = np.nan
    return list(map(Interval, *ends.tolist()))


def constant_inputs(fit: Fitted) -> list[float]:
    """A system's further variables may have one value each, as a subject's dose has."""
    return [low for low, high in fit.extent[1:] if not low < high] if fit.equation.system else []


def place_of(equation: Equation, response: str | None) -> int:
    """Which of the parts a name means."""
    names = [part.name for part in equation.parts]
    if response is None and len(names) == 1:
        return 0
    if isinstance(response, str) and normal_name(response) in names:
        return names.index(normal_name(response))
    example = either(python=f'invert(1, response="{names[-1]}")', command=f"--invert {names[-1]}=1")
    unknown = "" if response is None else f", not {response!r}"
    raise SymfitError(
        f"{_INVERT} needs the name of one real curve: {' or '.join(names)}{unknown}. "
        f"Write it as {example}."
    )


def check_invertible(fit: Fitted) -> None:
    """Whether it is one curve, off which any number of samples can be read."""
    if fit.equation.is_implicit:
        raise SymfitError(f"For an implicit curve, {_INVERT} takes values one by one, not samples.")
    if len(fit.equation.variables) != 1 + len(constant_inputs(fit)):
        if fit.equation.system:
            raise SymfitError(f"{_INVERT} needs inputs that have one value each.")
        raise SymfitError(f"{_INVERT} needs a formula with exactly one variable.")


def invert(fit: Fitted, value: float, level: float) -> list[Inversion]:
    """For a fit of one real response, or one part of a fit."""
    value = number(value, "The value to invert")
    section, margin = Section(fit, constant_inputs(fit), level), 0.0
    if not fit.equation.is_implicit:
        check_invertible(fit)
    elif len(fit.equation.variables) != 2:
        raise SymfitError(f"{_INVERT} needs an implicit curve of two variables.")
    else:  # it reaches a y where its formula is 0
        section, value, margin = Section(fit, [value], level), 0.0, _OUTLINE_MARGIN
    if fit.status == "failed":
        return []
    ends = fit.extent[0] + np.ptp(fit.extent[0]) * np.array([-margin, margin])
    roots = find_roots(section.enclosed(), section.draw, value, *ends)
    inversions: list[Inversion] = []
    for first in range(0, len(roots), _ROOTS_AT_ONCE):
        some = roots[first : first + _ROOTS_AT_ONCE]
        bands = (_intervals(section, band, value, some) for band in BOTH)
        inversions += map(Inversion, some.tolist(), *bands)
    return inversions
