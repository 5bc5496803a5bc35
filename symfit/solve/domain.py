"""Say what went wrong at the edge of a likelihood's domain."""

from __future__ import annotations

from functools import partial

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.rows.stores import Rows
from symfit.data.table import Floats
from symfit.engine.core.state import FIRM
from symfit.engine.outcome import Outcome
from symfit.errors import SymfitError, option
from symfit.formula.language.tree import evaluate
from symfit.solve.problem import Problem

# A deviance below this is that of a curve through every row.
_NO_DEVIANCE = 1e-6
# Only a row at the edge weighs so much.
_EDGE_WEIGHT = 0.1 / FIRM
_SAMPLE = 768


def separation(problem: Problem, fit: Outcome) -> tuple[str, bool] | None:
    """Why a fit has no minimum, if rows at the edge may be the cause; and whether they are."""
    if not (problem.noise.is_discrete and fit.weight > _EDGE_WEIGHT):
        return None
    is_sure, is_binomial = bool(fit.objective < _NO_DEVIANCE), problem.noise.name == "binomial"
    remedy = f"Add rows in between, or hold a parameter with {option('fix')} or {option('bounds')}."
    if is_sure and is_binomial:
        return (
            "Complete separation: the curve can pass through every row at 0% and at 100%, and fits "
            f"the better the steeper it is, so the parameters have no finite estimate. {remedy}"
        ), True
    rows = "only failures or only successes" if is_binomial else "no counts"
    return (f"The cause may be separation: the curve runs to its limit at rows with {rows}."), False


@np.errstate(all="ignore")
def _first_outside(problem: Problem, params: Floats, chunk: Chunk) -> Chunk | None:
    equation, noise = problem.equation, problem.noise
    assert noise.likelihood is not None
    columns = dict(zip((*equation.columns, *noise.likelihood.extras), chunk.variables))
    fitted = evaluate(equation.model, columns | dict(zip(equation.parameters, params)))
    columns[equation.response_name] = y = equation.observed(chunk.variables, chunk.response)
    if noise.name:
        low, high = noise.domain
        is_outside = ((fitted <= low) & (y > low)) | ((fitted >= high) & (y < high))
        is_outside |= (fitted < low) | (fitted > high)
    else:
        deviations = noise.deviation(None, fitted, columns) + np.zeros(chunk.size)
        is_outside = ~((deviations > 0) & (deviations < np.inf))
    return chunk.take([is_outside.argmax()]) if is_outside.any() else None


def check_domain(problem: Problem, rows: Rows, start: Floats) -> None:
    """Name a row at which the least-squares curve, which is finite, has no variance."""
    from symfit.solve.start.find import find_start

    noise = problem.noise
    found = find_start(problem.plain, rows.sample(_SAMPLE).in_order(), start)
    outside = rows.map(partial(_first_outside, problem, found.fit.params)) if found else ()
    if (row := next(filter(None, outside), None)) is None:
        return
    place = rows.place_of(row, len(row.variables))
    if noise.weighing and not noise.name:
        keyword = option(str(noise.column), noise.weighing.texts[0])
        raise SymfitError(
            f"{keyword} is not a positive number at {place}, at the curve's value there. "
            f"Add a constant to fit, or use abs(fit), or leave the row out with {option('where')}."
        )
    inside = "between 0 and 1" if noise.name == "binomial" else "positive"
    raise SymfitError(
        f"{option('noise', noise.name)} needs a fitted value that is {inside} at "
        f"{place}, and no parameters were found that give one. Add a background term to the "
        f"formula, or give {option('start')}, or leave the row out with {option('where')}."
    )
