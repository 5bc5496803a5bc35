"""Read a calibration curve backwards: the x at which it reaches a given value."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from symfit.data.table import Floats
from symfit.errors import SymfitError, either
from symfit.formula.equation import Equation
from symfit.formula.language.parse import normal_name
from symfit.inference.centred import centred_tree, is_centred
from symfit.inference.fitted import Fitted, Interval
from symfit.inference.inversion.enclosure import Curve
from symfit.inference.inversion.roots import bracket, find_roots
from symfit.inference.states import SampledCurve
from symfit.solve.options import number

# A band is followed from a root between these multiples of the data's range, in steps of 2.5%.
# If it still holds the value at the furthest, the interval is open.
_NEAREST, FURTHEST, _PATH_POINTS = 1e-12, 1e4, 1500
_PATH = np.append(0.0, np.geomspace(_NEAREST, FURTHEST, _PATH_POINTS))
# The widest place of a closed curve lies beyond its rows, by up to this share of their range.
_OUTLINE_MARGIN = 0.1
_ROOTS_AT_ONCE = 128  # so that their paths take a few megabytes
_INVERT = either(python="invert", command="--invert")


class Inversion(NamedTuple):
    """An end is infinite where the band never closes on that side."""

    x: float
    confidence: Interval  # if the value is known exactly
    prediction: Interval  # if the value is one new measurement


def _ends(is_inside: Callable[[Floats], Any], roots: Floats, span: float) -> Floats:
    """How far from each root the band holds the value, on the side of the sign of `span`."""
    paths = roots[:, None] + span * _PATH
    is_outside = ~is_inside(paths[:, 1:])
    closed = np.flatnonzero(is_outside.any(axis=1))
    last = is_outside[closed].argmax(axis=1)
    ends = np.full(len(roots), np.copysign(np.inf, span))
    ends[closed] = bracket(is_inside, paths[closed, last], paths[closed, last + 1]).mean(axis=0)
    return ends


def constant_inputs(fit: Fitted) -> list[float]:
    """A system's further variables may have one value each, as a subject's dose has."""
    return [low for low, high in fit.extent[1:] if not low < high] if fit.equation.system else []


def _sides(fit: Fitted, value: float) -> tuple[list[float], float]:
    """The other variables, and what the model comes to. An implicit curve reaches a y at 0."""
    return ([value], 0.0) if fit.equation.is_implicit else (constant_inputs(fit), value)


def _intervals(fit: Fitted, value: float, level: float, roots: Floats, band: str) -> list[Interval]:
    held, value = _sides(fit, value)

    def edges(x: Floats) -> Any:
        arrays = np.broadcast_arrays(x, *held)
        return getattr(fit.bands(list(arrays), level, None, fit.equation.variables[0]), band)

    def is_inside(x: Floats) -> Any:
        low, high = edges(x)
        return (low <= value) & (value <= high)

    span = float(np.ptp(fit.extent[0]))
    ends = np.array([_ends(is_inside, roots, side) for side in (-span, span)])
    ends[:, np.isnan(edges(roots).low)] = np.nan
    return list(map(Interval, *ends.tolist()))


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
        wanted = (
            "inputs that have one value each"
            if fit.equation.system
            else "a formula with exactly one variable"
        )
        raise SymfitError(f"{_INVERT} needs {wanted}.")


def enclosed_curve(fit: Fitted, held: Sequence[float]) -> Any:
    """The curve along its first variable, with bounds over any stretch."""
    if fit.equation.system:
        return SampledCurve(lambda x: fit.curve([x, *held])[0])
    model = centred_tree(fit) if is_centred(fit) else fit.equation.model
    sought, *others = fit.equation.variables
    return Curve(model, sought, fit.params | dict(zip(others, held)))


def invert(fit: Fitted, value: float, level: float) -> list[Inversion]:
    """For a fit of one real response, or one part of a fit."""
    value = number(value, "The value to invert")
    (held, goal), variables = _sides(fit, value), fit.equation.variables
    if not fit.equation.is_implicit:
        check_invertible(fit)
    elif len(variables) != 2:
        raise SymfitError(f"{_INVERT} needs an implicit curve of two variables.")
    if fit.status == "failed":
        return []
    margin = _OUTLINE_MARGIN * np.ptp(fit.extent[0]) * fit.equation.is_implicit
    ends = fit.extent[0] + [-margin, margin]
    roots = find_roots(enclosed_curve(fit, held), lambda x: fit.curve([x, *held])[0], goal, *ends)
    inversions: list[Inversion] = []
    for first in range(0, len(roots), _ROOTS_AT_ONCE):
        some = roots[first : first + _ROOTS_AT_ONCE]
        bands = (_intervals(fit, value, level, some, band) for band in ("confidence", "prediction"))
        inversions += map(Inversion, some.tolist(), *bands)
    return inversions
