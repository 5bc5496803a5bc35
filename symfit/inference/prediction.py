"""Predictions as the model states them: by name for several responses, complex where it is."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from symfit.data.table import Floats
from symfit.engine.pen import FEW_VALUES, few_values
from symfit.errors import SymfitError
from symfit.formula.equation import Equation
from symfit.inference.fitted import Fitted, Interval, Prediction, is_table
from symfit.inference.parts import parts_of
from symfit.inference.responses import places_by_response

_NUMBERS = (float, int, np.float64)


def _complex(real: Any, imaginary: Any) -> Any:
    """Not by multiplying, which would spread one half's NaN or infinity to the other."""
    values = np.array(real, dtype=np.complex128)
    values.imag = imaginary
    return values if values.ndim else complex(values)


def _by_name(equation: Equation, values: list[Any]) -> Any:
    """From an entry for each response."""
    names = (response.name for response in equation.responses)
    return dict(zip(names, values)) if values[1:] else values[0]


def as_stated(equation: Equation, by_part: list[Floats]) -> Any:
    drawn, values = iter(by_part), []
    for response, value in zip(equation.responses, drawn):
        if response.curve.is_complex:
            values.append(_complex(value, -next(drawn) if response.is_negated else next(drawn)))
        else:
            values.append(value if value.ndim else float(value))
    return _by_name(equation, values)


def curves(fit: Fitted, arrays: list[Floats]) -> Any:
    return as_stated(fit.equation, [part.curve(arrays)[0] for part in parts_of(fit)])


def at_few(fit: Fitted, values: tuple[Any, ...]) -> Any:
    """As `curves`, straight from a few plain numbers for each variable; otherwise None."""
    problem, point, count = fit.plain_curve
    if len(values) != count:
        return None
    shape = None
    for given in values:
        if type(given) in _NUMBERS:
            continue
        array = np.asarray(given) if type(given) is list else given
        if type(array) is not np.ndarray or array.dtype.kind not in "fiu":
            return None
        if shape is not None and shape != array.shape:
            return None
        shape = array.shape
    if shape is None:
        return few_values(problem.engine, point, values, 1).item()
    if len(shape) != 1 or not 0 < shape[0] <= FEW_VALUES:
        return None
    return few_values(problem.engine, point, values, shape[0])


def _of_halves(real: Prediction, imaginary: Prediction, is_negated: bool) -> Prediction:
    """An interval's ends are opposite corners of a rectangle in the complex plane."""

    def corners(first: Interval, second: Interval) -> Interval:
        upright = (-second.high, -second.low) if is_negated else second
        return Interval(*map(_complex, first, upright))

    return Prediction(
        _complex(real.value, -imaginary.value if is_negated else imaginary.value),
        corners(real.confidence, imaginary.confidence),
        corners(real.prediction, imaginary.prediction),
        real.extrapolated,
    )


def _weights_by_part(equation: Equation, weights: Any) -> list[Any]:
    if not isinstance(weights, Mapping):
        return [weights] * len(equation.parts)
    responses = list(places_by_response(equation))
    for name in weights.keys() - {*responses, *(part.name for part in equation.parts)}:
        raise SymfitError(f"weights names {name!r}, but the responses are {', '.join(responses)}.")
    return [weights.get(p.name, weights.get(responses[p.response])) for p in equation.parts]


def weight_headers(fit: Fitted) -> dict[str, str]:
    """By part: the header under which a table of new points may hold their own weights."""
    if not (fit.noise.has_bare_weights and fit.equation.variables):
        return {}
    parts = enumerate(fit.equation.parts)
    headers = {part.name: fit.labels.part_header(i, of_weights=True) for i, part in parts}
    return {name: header for name, header in headers.items() if header not in fit.variables}


def own_weights(fit: Fitted, points: Any) -> dict[str, Floats]:
    """By part, if `points` is such a table. A row with no weight has no prediction interval."""
    found = {}
    for name, header in weight_headers(fit).items():
        if is_table(points) and header in points:
            try:
                weights = np.asarray(points[header], dtype=np.float64)
            except (TypeError, ValueError):
                raise SymfitError(f"To predict, the weights {header!r} must be numbers.") from None
            found[name] = np.where(weights > 0, weights, np.nan)
    return found


def intervals(fit: Fitted, values: tuple[Any, ...], level: float, weights: Any) -> Any:
    arrays = fit.as_arrays(values, {})
    if weights is None and values:
        weights = own_weights(fit, values[0])
    given = _weights_by_part(fit.equation, weights)
    bands = (part.bands(arrays, level, own) for part, own in zip(parts_of(fit), given))
    found = [
        _of_halves(band, next(bands), response.is_negated) if response.curve.is_complex else band
        for response, band in zip(fit.equation.responses, bands)
    ]
    return _by_name(fit.equation, found)
