"""Rank fits of the same rows by information criteria, and test those that are nested."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from symfit.data.rows.chunk import Chunk
from symfit.data.rows.stores import GivenRows
from symfit.engine.core.state import EXACT, FEW_ROWS
from symfit.errors import SymfitError, option
from symfit.formula.equation import make_equation
from symfit.formula.tree import unparse
from symfit.inference.fitted import Fitted
from symfit.noise import EQUAL
from symfit.solve.passes import UncleanData
from symfit.solve.single import fit_rows

# The same rows give the same sum of squares within this share, in whatever order they were summed.
_SAME_ROWS = 1e-8
# A flat curve has no variation for EXACT to be a share of. So a copy may also miss by this share of
# the curve's own squares, which is some fifty roundings of each value.
_ROUNDING = 1e-28


class Criteria(NamedTuple):
    aic: float
    aicc: float
    bic: float


class FTest(NamedTuple):
    simple: str
    full: str
    f: float
    df: tuple[int, int]
    p: float  # small where the fuller formula is worth its extra parameters


def criteria(fit: Fitted) -> Criteria:
    """From the normal likelihood, less the weights' own constant. The noise counts as a parameter
    unless true standard deviations were given."""
    fit.refuse_if_joint("likelihood")
    if fit.noise.loss:
        raise SymfitError(
            f"A robust fit has no likelihood, and so no AIC or BIC. Leave out {option('robust')}."
        )
    n, count = fit.n, fit.n - fit.dof + (not fit.noise.is_known)
    deviance = fit.noise.misfit(float(fit.outcome.objective), float(fit.outcome.sst), n)
    aic = deviance + 2 * count
    correction = 2 * count * (count + 1) / (n - count - 1) if n > count + 1 else math.inf
    return Criteria(aic, aic + correction, deviance + count * math.log(n))


def _scale(fit: Fitted) -> str:
    return unparse(fit.equation.response, {fit.equation.response_name: fit.response})


def check_comparable(fits: Sequence[Fitted]) -> None:
    first = fits[0]
    for fit in fits:
        fit.refuse_if_joint("likelihood")
        if _scale(fit) != _scale(first):
            raise SymfitError(
                f"Cannot rank a fit of {_scale(first)} against one of {_scale(fit)}: their errors "
                "are in different units. Give every formula the same left side."
            )
        if fit.noise.loss:
            raise SymfitError(
                f"Robust fits have no likelihood to rank by. Leave out {option('robust')}."
            )
        is_same = fit.n == first.n and fit.noise.assumption == first.noise.assumption
        if not (is_same and math.isclose(fit.outcome.sst, first.outcome.sst, rel_tol=_SAME_ROWS)):
            raise SymfitError(
                "These fits are not of the same rows. Pass the formulas and the data."
            )


def is_nested(simple: Fitted, full: Fitted) -> bool:
    """Whether `full` can draw the curve of `simple` exactly, with rows to spare."""
    sample = full.rows.sample(FEW_ROWS)
    by_column = dict(zip(full.labels.binding.variables, sample.variables))
    columns = simple.labels.binding.variables
    if simple.dof <= full.dof or not set(columns) <= set(by_column):
        return False
    variables = [by_column[column] for column in columns]
    curve = simple.curve(variables or [sample.response])[0]
    plain = make_equation(unparse(full.equation.model), full.equation.variables, "e" in full.params)
    plain = plain if full.equation.is_transformed else full.equation
    problem = replace(full.problem, equation=plain, noise=EQUAL)
    try:
        copy = fit_rows(problem, GivenRows(Chunk(tuple(by_column.values()), curve)), problem.start)
    except (SymfitError, UncleanData):
        return False
    return bool(
        copy.outcome.dof > 0
        and copy.outcome.sse <= EXACT * copy.outcome.sst + _ROUNDING * (curve @ curve)
    )


def f_test(simple: Fitted, full: Fitted) -> FTest:
    from scipy.special import fdtrc

    extra = simple.dof - full.dof
    gain = max(simple.sse - full.sse, 0.0) / extra
    f = gain / (full.sse / full.dof) if full.sse > 0 else math.inf if gain else 0.0
    return FTest(
        simple.equation.text,
        full.equation.text,
        f,
        (extra, full.dof),
        float(fdtrc(extra, full.dof, f)),
    )
