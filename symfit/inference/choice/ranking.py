"""Rank fits of the same rows by information criteria, and test those that are nested."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.rows.stores import GivenRows
from symfit.data.table import Floats
from symfit.distributions import f_tail
from symfit.engine.core.state import EXACT, FEW_ROWS, SUM_SQUARED
from symfit.engine.outcome import Outcome
from symfit.errors import SymfitError, option
from symfit.formula.equation import Equation, make_equation
from symfit.formula.language.tree import unparse
from symfit.inference.fitted import Fitted
from symfit.inference.uncertainty import likelihood
from symfit.inference.uncertainty.distance import nearest_points
from symfit.noise import EQUAL, POOLED_WEIGHTS
from symfit.solve.passes import UncleanData
from symfit.solve.problem import Problem
from symfit.solve.single import fit_rows

# The same rows give the same sum of squares within this share, in whatever order they were summed.
_SAME_ROWS = 1e-8
# A flat curve has no variation for EXACT to be a share of. So a copy may also miss by this share of
# the curve's own squares, which is some fifty roundings of each value.
_ROUNDING = 1e-28
_INTEGRATION = 1e-15  # the same, where either curve is integrated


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

    @property
    def named(self) -> str:
        return f"F{self.df}"

    @property
    def statistic(self) -> float:
        return self.f


class RatioTest(NamedTuple):
    """By the likelihood ratio, where the noise has no level to estimate."""

    simple: str
    full: str
    chi2: float  # the fall in the deviance
    f: float  # that for each extra parameter: F with no limit to the second degrees of freedom
    df: tuple[int, float]
    p: float

    @property
    def named(self) -> str:
        return f"χ²({self.df[0]})"

    @property
    def statistic(self) -> float:
        return self.chi2


def _refuse_fixed_point(fit: Fitted) -> None:
    if fit.noise.is_fixed_point:
        raise SymfitError(
            f"With {option(str(fit.noise.column))} of the fitted value, a fit minimises no "
            f"likelihood, and so has no AIC or BIC to rank by. Use {option('noise')}, or columns."
        )


def _noise_levels(fit: Fitted) -> int:
    """How many the fit estimated. A response with no observations has none."""
    if fit.problem.levels == 1:
        return int(not fit.noise.is_known)
    return sum(figures.n > 0 for figures in fit.responses.values())


def criteria(fit: Fitted) -> Criteria:
    """From the normal likelihood, less the weights' own constant. Each noise level counts as a
    parameter, unless true standard deviations were given."""
    fit.refuse_if_joint("likelihood")
    if fit.noise.loss:
        raise SymfitError(
            f"A robust fit has no likelihood, and so no AIC or BIC. Leave out {option('robust')}."
        )
    n, count = fit.n, fit.n - fit.dof + _noise_levels(fit)
    _refuse_fixed_point(fit)
    if fit.noise.name:
        deviance = likelihood.misfit(fit)
    else:
        deviance = fit.noise.misfit(float(fit.outcome.objective), float(fit.outcome.sst), n)
    aic = deviance + 2 * count
    correction = 2 * count * (count + 1) / (n - count - 1) if n > count + 1 else math.inf
    return Criteria(aic, aic + correction, deviance + count * math.log(n))


def standings(cases: Sequence[Sequence[Fitted]]) -> list[dict[str, Any]]:
    """Each formula's figures, summed over cases that each hold a fit of every formula."""
    entries = []
    for own in zip(*cases):
        entry: dict[str, Any] = {"model": own[0].equation.text}
        entry |= {"parameters": sum(f.n - f.dof for f in own), "sse": sum(f.sse for f in own)}
        if own[0].noise.name:
            entry["deviance"] = sum(fit.deviance for fit in own)
        entries.append(entry | dict(zip(Criteria._fields, map(sum, zip(*map(criteria, own))))))
    least = {key: min(entry[key] for entry in entries) for key in Criteria._fields}
    return [each | {f"delta_{key}": each[key] - least[key] for key in least} for each in entries]


def best_first(entries: Sequence[dict[str, Any]]) -> list[int]:
    """The places of these standings, by AICc; or by BIC where there are too few rows for that."""
    return sorted(range(len(entries)), key=lambda k: (entries[k]["aicc"], entries[k]["bic"]))


def _scales(fit: Fitted) -> list[str]:
    """For each part: its column, as the left side transforms it."""
    headers = map(fit.labels.part_header, range(len(fit.equation.parts)))
    return [unparse(part.left, {part.name: h}) for part, h in zip(fit.equation.parts, headers)]


def _variations(fit: Fitted) -> Floats:
    """Of each part about its mean, whatever the order of the statements."""
    if fit.noise.name:  # whose weights differ between fits
        return np.array([fit.saturated])
    if not fit.equation.selector:
        return np.array([fit.outcome.sst])
    return fit.outcome.by_part(SUM_SQUARED)[np.argsort(_scales(fit))]


def check_comparable(fits: Sequence[Fitted]) -> None:
    first = fits[0]
    for fit in fits:
        fit.refuse_if_joint("likelihood")
        if fit.equation.is_implicit != first.equation.is_implicit:
            raise SymfitError(
                "Cannot rank an implicit curve against a formula for a response. "
                "Write each of them as 0 = …."
            )
        ours, theirs = (" and ".join(sorted(_scales(each))) for each in (first, fit))
        if ours != theirs:
            sides = "sides" if fit.equation.selector or first.equation.selector else "side"
            raise SymfitError(
                f"Cannot rank a fit of {ours} against one of {theirs}: their errors "
                f"are in different units. Give every formula the same left {sides}."
            )
        if fit.noise.loss:
            raise SymfitError(
                f"Robust fits have no likelihood to rank by. Leave out {option('robust')}."
            )
        _refuse_fixed_point(fit)
        is_same = fit.n == first.n and fit.noise.assumption == first.noise.assumption
        if not (is_same and np.allclose(_variations(fit), _variations(first), _SAME_ROWS, 0.0)):
            raise SymfitError(
                "These fits are not of the same rows. Pass the formulas and the data."
            )


def _untransformed(equation: Equation) -> Equation:
    """The same curves, with bare names for left sides."""
    if not equation.is_transformed:
        return equation
    transformed = [each.left for each in equation.responses if not each.left.is_complex]
    text = "; ".join(
        f"{left.names[0] if left in transformed else unparse(left)} = {unparse(right)}"
        for left, right in equation.sides
    )
    places = tuple(response.place for response in equation.responses)
    return make_equation(text, equation.variables, "e" in equation.parameters, places)


def drawn_by(simple: Fitted, full: Fitted) -> Chunk:
    """Some rows of `full`, with the curve of `simple` for a response."""
    sample, count = full.rows.sample(FEW_ROWS), len(full.equation.variables)
    by_column = dict(zip(full.labels.binding.variables, sample.variables))
    variables = [by_column[column] for column in simple.labels.binding.variables]
    if not full.equation.selector:
        return Chunk(sample.variables, simple.curve(variables or [sample.response])[0])
    parts = sample.variables[count].astype(np.intp)
    own_places = np.array([_scales(simple).index(scale) for scale in _scales(full)])
    curve = simple.curve([*variables, own_places[parts]])[0]
    sizes = np.bincount(parts, curve**2)  # so that no part is too small to count
    return Chunk(sample.variables, curve, 1 / np.where(sizes > 0, sizes, 1.0)[parts])


def _can_follow(simple: Fitted, full: Fitted) -> bool:
    """Implicit formulas may differ by any factor, so `full` is fitted to points of the curve."""
    sample = simple.rows.sample(FEW_ROWS)
    assert simple.noise.distance is not None
    _, moved = nearest_points(simple.problem, simple.outcome, sample)
    data = dict(zip(simple.equation.variables, sample.variables))
    data |= zip(simple.noise.distance.uncertain, moved)
    by_column = dict(zip(simple.labels.binding.variables, data.values()))
    if by_column.keys() != set(full.labels.binding.variables):
        return False
    rows = full.rows.sample(FEW_ROWS)
    variables = (
        *map(by_column.__getitem__, full.labels.binding.variables),
        *rows.variables[len(data) :],
    )
    try:
        copy = fit_rows(
            full.problem, GivenRows(rows._replace(variables=variables)), full.problem.start
        )
    except (SymfitError, UncleanData):
        return False
    return bool(copy.outcome.dof > 0 and copy.outcome.sse <= EXACT * copy.outcome.sst)


def may_be_nested(simple: Fitted, full: Fitted) -> bool:
    has_variables = set(simple.labels.binding.variables) <= set(full.labels.binding.variables)
    return has_variables and _noise_levels(simple) == _noise_levels(full)


def copying(problem: Problem, drawn: Chunk) -> Problem:
    """The problem of drawing those rows again."""
    noise = EQUAL if drawn.weights is None else POOLED_WEIGHTS
    return replace(problem, equation=_untransformed(problem.equation), noise=noise)


def is_copy(simple: Fitted, full: Fitted, drawn: Chunk, copy: Outcome) -> bool:
    """Whether `full`'s fit to what `simple` has drawn is exact, with rows to spare."""
    size = np.sum(drawn.response**2 * (1.0 if drawn.weights is None else drawn.weights))
    is_integrated = simple.equation.system or full.equation.system
    allowed = EXACT * copy.sst + (_INTEGRATION if is_integrated else _ROUNDING) * size
    return bool(copy.dof > 0 and copy.sse <= allowed)


def is_nested(simple: Fitted, full: Fitted) -> bool:
    """Whether `full` can draw the curve of `simple`."""
    if simple.dof <= full.dof or not may_be_nested(simple, full):
        return False
    if full.equation.is_implicit:
        return _can_follow(simple, full)
    problem = copying(full.problem, drawn := drawn_by(simple, full))
    try:
        copy = fit_rows(problem, GivenRows(drawn), problem.start)
    except (SymfitError, UncleanData):
        return False
    return is_copy(simple, full, drawn, copy.outcome)


def f_test(simple: Fitted, full: Fitted) -> FTest | RatioTest:
    extra, texts = simple.dof - full.dof, (simple.equation.text, full.equation.text)
    if full.noise.is_discrete:
        fall = max(simple.deviance - full.deviance, 0.0)
        f, df = fall / extra, (extra, math.inf)
        return RatioTest(*texts, fall, f, df, f_tail(f, *df))
    # With several noise levels these are geometric means, so F rises with the likelihood ratio.
    before, after = float(simple.outcome.objective), float(full.outcome.sse)
    gain = max(before - float(full.outcome.objective), 0.0) / extra
    f = gain / (after / full.dof) if after > 0 else math.inf if gain else 0.0
    return FTest(*texts, f, (extra, full.dof), f_tail(f, extra, full.dof))
