"""Say why rows cannot be fitted at all."""

from __future__ import annotations

from functools import partial
from typing import Any, NoReturn

import numpy as np

from symfit.data.rows.chunk import Chunk, Indices
from symfit.data.rows.stores import Rows
from symfit.data.table import Floats
from symfit.engine.outcome import Outcome
from symfit.errors import SymfitError, option
from symfit.formula.language.tree import Node, evaluate, unparse
from symfit.solve.domain import check_domain
from symfit.solve.problem import Problem
from symfit.solve.states import check_times, with_states

# Residuals may be 1e-16 of the response, and below this their squares leave float64.
_SMALLEST_RESPONSE = 1e-130
# An error so small is either an exact fit or such an underflow.
_SUSPECT_ERROR = 1e-280


def check_enough_rows(problem: Problem, rows: float) -> None:
    if rows < problem.free_count:
        raise SymfitError(
            f"There are fewer usable rows ({rows:.0f}) than parameters ({problem.free_count}). "
            "Add rows, or use fewer parameters."
        )


def too_few_observations(problem: Problem, rows: Floats, copies: Any = 1) -> Any:
    """A mask of the responses that their parameters can fit exactly, which leaves no noise to see.

    `rows` counts each part's observations, and `copies` each parameter's values.
    """
    equation = problem.equation
    owners = np.array([part.response for part in equation.parts])
    counts = rows @ (owners[:, None] == np.arange(problem.levels))
    uses = np.array([np.isin(equation.parameters, curve.names) for curve in equation.curves])
    return (counts > 0) & (counts <= uses @ (~problem.fixed * copies))


def check_enough_observations(problem: Problem, rows: Floats, copies: Any = 1) -> None:
    if problem.levels > 1 and (is_short := too_few_observations(problem, rows, copies)).any():
        name = problem.equation.responses[is_short.argmax()].name
        raise SymfitError(
            f"{name} has no more observations than parameters, so it cannot show its noise level. "
            f"Give all responses one level with {option('pooled', True)}, "
            f"or give their errors with {option('sigma')}."
        )


def may_have_underflowed(fits: Outcome) -> Indices:
    """Those of many fits that `check_no_underflow` may refuse."""
    (suspects,) = (fits.sse < _SUSPECT_ERROR).nonzero()
    if not len(suspects):
        return suspects
    sizes = abs(fits.mean[suspects])
    return suspects[(sizes > 0) & (sizes < _SMALLEST_RESPONSE)]


def check_no_underflow(rows: Rows, sse: float) -> None:
    if sse < _SUSPECT_ERROR and 0 < abs(rows.head().response).max() < _SMALLEST_RESPONSE:
        raise SymfitError("The squares of the response underflow float64. Rescale it towards 1.")


def _values(problem: Problem, side: Node, params: Floats, chunk: Chunk) -> dict[str, Floats]:
    equation = problem.equation
    names = (*equation.columns, equation.response_name)
    values = dict(zip(equation.parameters, params)) | dict(zip(names, chunk.columns))
    # A state may have the name of its column.
    return values if side is equation.response else dict(with_states(problem, values))


def _first_bad_row(problem: Problem, side: Node, params: Floats, chunk: Chunk) -> Chunk | None:
    with np.errstate(all="ignore"):
        is_bad = ~np.isfinite(
            evaluate(side, _values(problem, side, params, chunk)) + 0 * chunk.response
        )
    return chunk.take([is_bad.argmax()]) if is_bad.any() else None


def _culprit(node: Node, values: dict[str, Floats]) -> Node:
    """The innermost part that is not finite."""
    with np.errstate(all="ignore"):
        bad = [child for child in node.args if not np.isfinite(evaluate(child, values)).all()]
    return _culprit(bad[0], values) if bad else node


def refuse_not_finite(problem: Problem, rows: Rows, start: Floats) -> NoReturn:
    """Name the row and the term that keep the fit from starting."""
    equation = problem.equation
    if problem.noise.likelihood:
        check_domain(problem, rows, start)
    params = np.where(np.isnan(start), 1.0, start).clip(problem.lower, problem.upper)
    if equation.system:
        rows.map(partial(check_times, equation))
    for side in (equation.response, equation.model):
        found = rows.map(partial(_first_bad_row, problem, side, params))
        if (row := next(filter(None, found), None)) is None:
            continue
        if equation.selector and side is equation.model:
            side = equation.parts[int(row.variables[len(equation.variables)][0])].curve
        term = _culprit(side, _values(problem, side, params, row))
        if term.kind == "state":
            raise SymfitError(
                f"The states cannot be followed as far as {rows.place_of(row, 0)}: a rate is not "
                "finite, or a state runs off to infinity. No start value that was tried avoids "
                f"that. Check the initial values, or give {option('start')}."
            )
        names = (*equation.columns, equation.response_name)
        column = next((i for i, name in enumerate(names) if name in term.names), 0)
        place = rows.place_of(row, column)
        remedy = "Remove that row, or change the formula."
        if set(term.names) & set(equation.parameters):
            remedy = (
                "No start value that was tried avoids that. "
                f"Give {option('start')}, or remove the row."
            )
        raise SymfitError(f"{unparse(term)} is not finite at {place}. {remedy}")
    if equation.is_implicit:
        raise SymfitError(
            "No values that were tried give a curve near the rows: the formula never came to 0. "
            f"Check its signs, or give {option('start')}."
        )
    raise SymfitError(
        "The squares of these values overflow float64. Rescale the data, so that they are nearer 1."
    )
