"""Which formulas to test against each other: one is nested in another that can draw its curve."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from symfit.data.rows.chunk import Chunk, Curves, concatenate
from symfit.data.rows.groups import Groups, Part, spans_of
from symfit.data.rows.stores import GivenRows
from symfit.engine.core.state import EXACT, FEW_ROWS
from symfit.engine.outcome import Outcome, is_same
from symfit.errors import SymfitError
from symfit.formula.equation import Equation
from symfit.formula.language.tree import unparse
from symfit.inference.batch.fitted_many import FittedMany
from symfit.inference.choice.ranking import noise_levels, scales_of
from symfit.inference.estimate import Estimate
from symfit.inference.fitted import Fitted
from symfit.noise import EQUAL, POOLED_WEIGHTS
from symfit.solve.distances import nearest_points
from symfit.solve.many import fit_groups
from symfit.solve.passes import UncleanData
from symfit.solve.problem import Problem
from symfit.solve.single import fit_rows

# A formula that can draw another's curves for so many groups at once can do so for all.
_ENOUGH_GROUPS = 6
# A flat curve has no variation for EXACT to be a share of. So a copy may also miss by this share of
# the curve's own squares, which is some fifty roundings of each value.
_ROUNDING = 1e-28
_INTEGRATION = 1e-15  # the same, where either curve is integrated

Nesting = Callable[[int, int], bool]  # by position: whether the first is nested in the second


def _untransformed(equation: Equation) -> Equation:
    """The same curves, with bare names for left sides."""
    if not equation.is_transformed:
        return equation
    transformed = [each.left for each in equation.responses if not each.left.is_complex]
    text = "; ".join(
        f"{left.names[0] if left in transformed else unparse(left)} = {unparse(right)}"
        for left, right in equation.sides
    )
    return equation.with_text(text)


def _drawn_by(simple: Fitted, full: Fitted) -> Chunk:
    """Some rows of `full`, with the curve of `simple` for a response."""
    sample, count = full.rows.sample(FEW_ROWS), len(full.equation.variables)
    by_column = dict(zip(full.labels.binding.variables, sample.variables))
    variables = [by_column[column] for column in simple.labels.binding.variables]
    if not full.equation.selector:
        return Chunk(sample.variables, simple.curve(variables or [sample.response])[0])
    parts = sample.variables[count].astype(np.intp)
    own_places = np.array([scales_of(simple).index(scale) for scale in scales_of(full)])
    curve = simple.curve([*variables, own_places[parts]])[0]
    sizes = np.bincount(parts, curve**2)  # so that no part is too small to count
    return Chunk(sample.variables, curve, 1 / np.where(sizes > 0, sizes, 1.0)[parts])


def _fitted(problem: Problem, rows: Chunk) -> Outcome | None:
    try:
        return fit_rows(problem, GivenRows(rows), problem.start).outcome
    except (SymfitError, UncleanData):
        return None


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
    points = (by_column[column] for column in full.labels.binding.variables)
    copy = _fitted(full.problem, rows._replace(variables=(*points, *rows.variables[len(data) :])))
    return copy is not None and bool(copy.dof > 0 and copy.sse <= EXACT * copy.sst)


def _may_be_nested(simple: Fitted, full: Fitted) -> bool:
    has_variables = set(simple.labels.binding.variables) <= set(full.labels.binding.variables)
    return has_variables and noise_levels(simple) == noise_levels(full)


def _copying(problem: Problem, drawn: Chunk) -> Problem:
    """The problem of drawing those rows again."""
    noise = EQUAL if drawn.weights is None else POOLED_WEIGHTS
    return replace(problem, equation=_untransformed(problem.equation), noise=noise)


def _is_copy(simple: Fitted, full: Fitted, drawn: Chunk, copy: Outcome) -> bool:
    """Whether `full`'s fit to what `simple` has drawn is exact, with rows to spare."""
    size = np.sum(drawn.response**2 * (1.0 if drawn.weights is None else drawn.weights))
    is_integrated = simple.equation.system or full.equation.system
    allowed = EXACT * copy.sst + (_INTEGRATION if is_integrated else _ROUNDING) * size
    return bool(copy.dof > 0 and copy.sse <= allowed)


def is_nested(simple: Fitted, full: Fitted) -> bool:
    """Whether `full` can draw the curve of `simple`."""
    if simple.dof <= full.dof or not _may_be_nested(simple, full):
        return False
    if full.equation.is_implicit:
        return _can_follow(simple, full)
    drawn = _drawn_by(simple, full)
    copy = _fitted(_copying(full.problem, drawn), drawn)
    return copy is not None and _is_copy(simple, full, drawn, copy)


def _is_same_fit(a: Fitted, b: Fitted) -> bool:
    return a.dof == b.dof and bool(is_same(a.outcome.objective, b.outcome.objective, a.outcome.sst))


def neighbours(fits: Sequence[Fitted], nests: Nesting) -> list[tuple[int, int]]:
    """The nested pairs with no third formula between them. One that is given twice counts once."""
    sound = [i for i, fit in enumerate(fits) if fit.status == "converged"]
    distinct = [i for i in sound if not any(_is_same_fit(fits[i], fits[k]) for k in sound if k < i)]
    within: dict[int, set[int]] = {}
    pairs = []
    for full in sorted(distinct, key=lambda i: -fits[i].dof):
        found = set[int]()
        for simple in reversed(within):
            if simple not in found and fits[simple].dof > fits[full].dof and nests(simple, full):
                pairs.append((simple, full))
                found |= {simple, *within[simple]}
        within[full] = found
    return pairs


def as_one(fits: FittedMany) -> Estimate:
    """All groups as one fit with a common noise level, to rank. It has no curve."""
    is_fitted = fits.status != "failed"
    each, is_converged = fits.outcome[is_fitted], fits.status == "converged"
    estimate, _ = fits.one(int(np.argmax(is_fitted.astype(int) + is_converged)))
    whole = estimate.solution.outcome.copy()
    for name in ("rows", "sse", "sst", "objective", *(() if fits.shared else ("dof",))):
        setattr(whole, name, getattr(each, name).sum())
    whole.parts[:] = each.parts.sum(axis=0)
    return estimate._replace(solution=estimate.solution._replace(outcome=whole), joint_sse=None)


def is_jointly_nested(
    simple: FittedMany, full: FittedMany, pairs: Sequence[tuple[int, int]]
) -> bool:
    """Whether `full`, sharing what it does, can draw the curves of `simple`.

    `pairs` holds each group's position in the two.
    """
    sound = [(s, f) for s, f in pairs if simple.status[s] == full.status[f] == "converged"]
    fits = [(Fitted(*simple.one(s)), Fitted(*full.one(f))) for s, f in sound[:_ENOUGH_GROUPS]]
    if not (fits and _may_be_nested(*fits[0])):
        return False
    if full.equation.is_implicit:  # which draws no response, so the names must show what is shared
        common = set(full.shared) & set(simple.equation.parameters)
        return common <= set(simple.shared) and is_nested(*fits[0])
    drawn = [_drawn_by(*pair) for pair in fits]
    sizes = np.array([chunk.size for chunk in drawn])
    part = Part(Curves(chunk := concatenate(drawn), spans_of(sizes)), range(len(sizes)), 0 * sizes)
    groups = Groups(fits[0][1].rows.reading, part, {}, is_borrowed=False, left_out=0)
    problem = _copying(full.problem, chunk)
    is_shared = np.isin(full.equation.parameters, full.shared)
    try:
        copy = fit_groups(problem, groups, problem.start, is_shared, None).outcome
    except SymfitError:
        return False
    return all(_is_copy(*pair, drawn[i], copy[i]) for i, pair in enumerate(fits))
