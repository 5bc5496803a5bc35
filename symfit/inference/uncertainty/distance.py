"""What errors in the variables change in a fit's answers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.table import Floats
from symfit.engine import tasks
from symfit.engine.outcome import Outcome
from symfit.formula.equation import Equation
from symfit.solve.distances import sigmas_of, with_gradient
from symfit.solve.problem import Problem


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


def nearest_points(problem: Problem, fit: Outcome, chunk: Chunk) -> tuple[Floats, list[Floats]]:
    """Each row's signed distance as it enters the loss, and the variables that have errors at the
    curve's nearest point."""
    drawn = problem.engine.draw(problem.posed, chunk, fit.params, tasks.RESIDUALS)
    data, sigmas = dict(zip(problem.equation.variables, chunk.variables)), sigmas_of(problem, chunk)
    moved = [data[name] + sigma * shift for (name, sigma), shift in zip(sigmas.items(), drawn[1:])]
    return drawn[0], moved
