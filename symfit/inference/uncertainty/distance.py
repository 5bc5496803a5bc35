"""What errors in the variables change in a fit's answers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from symfit.data.table import Floats
from symfit.formula.equation import Equation
from symfit.solve.distances import with_gradient


def carried_over(
    equation: Equation, params: Floats, arrays: Sequence[Floats], sigmas: dict[str, Any]
) -> Floats:
    """The standard deviation that these errors give the model's value, along its slopes."""
    arrays = np.broadcast_arrays(*arrays[: len(equation.columns)])
    shape = arrays[0].shape
    if not sigmas:
        return np.zeros(shape)
    flat = {name: np.broadcast_to(sigma, shape).ravel() for name, sigma in sigmas.items()}
    _, slopes = with_gradient(equation, params, [array.ravel() for array in arrays], flat)
    return np.hypot.reduce(slopes, axis=0, initial=0.0).reshape(shape)
