"""Predictions as the model states them: by name for several responses, complex where it is."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from symfit.data.table import Floats
from symfit.errors import SymfitError
from symfit.formula.equation import Equation
from symfit.inference.fitted import Fitted, Interval, Prediction
from symfit.inference.parts import parts_of
from symfit.inference.responses import places_by_response


def _complex(real: Any, imaginary: Any) -> Any:
    """Not by multiplying, which would spread one half's NaN or infinity to the other."""
    values = np.array(real, dtype=np.complex128)
    values.imag = imaginary
    return values if values.ndim else complex(values)


def _as_stated(equation: Equation, values: list[Any]) -> Any:
    """From an entry for each response."""
    names = (response.name for response in equation.responses)
    return dict(zip(names, values)) if values[1:] else values[0]


def curves(fit: Fitted, arrays: list[Floats]) -> Any:
    drawn, values = iter([part.curve(arrays)[0] for part in parts_of(fit)]), []
    for response, value in zip(fit.equation.responses, drawn):
        if response.curve.is_complex:
            values.append(_complex(value, -next(drawn) if response.is_negated else next(drawn)))
        else:
            values.append(value if value.ndim else float(value))
    return _as_stated(fit.equation, values)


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


def intervals(fit: Fitted, arrays: list[Floats], level: float, weights: Any) -> Any:
    given = _weights_by_part(fit.equation, weights)
    bands = (part.bands(arrays, level, own) for part, own in zip(parts_of(fit), given))
    values = [
        _of_halves(band, next(bands), response.is_negated) if response.curve.is_complex else band
        for response, band in zip(fit.equation.responses, bands)
    ]
    return _as_stated(fit.equation, values)
