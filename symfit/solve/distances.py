"""What the search and the answers need to know of a fit by orthogonal distance."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.table import Floats
from symfit.engine import tasks
from symfit.engine.outcome import Outcome
from symfit.formula.derivatives.gradient import Varied, varied
from symfit.formula.equation import Equation
from symfit.solve.problem import Problem


def sigmas_of(problem: Problem, chunk: Chunk) -> dict[str, Floats]:
    """By variable that has errors, the rows' standard deviations. Where none are given, 1."""
    distance = problem.noise.distance
    assert distance is not None
    if not distance.has_sigmas:
        return dict(zip(distance.uncertain, map(np.ones_like, chunk.variables)))
    return dict(zip(distance.uncertain, chunk.variables[len(problem.equation.columns) :]))


def nearest_points(problem: Problem, fit: Outcome, chunk: Chunk) -> tuple[Floats, list[Floats]]:
    """Each row's signed distance as it enters the loss, and the variables that have errors at the
    curve's nearest point."""
    drawn = problem.engine.draw(problem.posed, chunk, fit.params, tasks.RESIDUALS)
    data, sigmas = dict(zip(problem.equation.variables, chunk.variables)), sigmas_of(problem, chunk)
    moved = [data[name] + sigma * shift for (name, sigma), shift in zip(sigmas.items(), drawn[1:])]
    return drawn[0], moved


def along_curve(problem: Problem, fit: Outcome, chunk: Chunk, variable: int) -> Chunk:
    """The rows in the order that a variable has at their nearest points.

    In its own order, the first and the last rows of a closed curve would all lie outside it.
    """
    moved = dict(zip(sigmas_of(problem, chunk), nearest_points(problem, fit, chunk)[1]))
    values = moved.get(problem.equation.variables[variable], chunk.variables[variable])
    return chunk.take(values.argsort(kind="stable"))


@np.errstate(all="ignore")
def with_gradient(
    equation: Equation, params: Floats, columns: Sequence[Floats], sigmas: Mapping[str, Any]
) -> tuple[Floats, Floats]:
    """The model at the rows, which are the last axis; and its change with each of the errors.

    `params` is one set, or an array of sets.
    """
    shape = (*params.shape[:-1], len(columns[0]))
    sets = np.moveaxis(params, -1, 0)[..., None]
    values = dict(zip(equation.parameters, map(Varied, sets)))
    values |= zip(equation.columns, map(Varied, columns))
    for direction, (name, sigma) in zip(np.eye(len(sigmas)), sigmas.items()):
        moves = direction.reshape(-1, *[1] * len(shape)) * sigma
        values[name] = Varied(values[name].value, moves)
    value, moves = varied(equation.model, values)
    return value + np.zeros(shape), moves + np.zeros((len(sigmas), *shape))
