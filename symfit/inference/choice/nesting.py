"""Which formulas to test against each other, and a fit of many groups seen as one for that."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from symfit.data.rows.chunk import Curves, concatenate
from symfit.data.rows.groups import Groups, Part, spans_of
from symfit.engine.outcome import is_same
from symfit.errors import SymfitError
from symfit.inference.batch.fitted_many import FittedMany
from symfit.inference.choice import ranking
from symfit.inference.estimate import Estimate
from symfit.inference.fitted import Fitted
from symfit.solve.many import fit_groups

# A formula that can draw another's curves for so many groups at once can do so for all.
_ENOUGH_GROUPS = 6

Nesting = Callable[[int, int], bool]  # by position: whether the first is nested in the second


def _is_same_fit(a: Fitted, b: Fitted) -> bool:
    return a.dof == b.dof and bool(is_same(a.outcome.objective, b.outcome.objective, a.outcome.sst))


def neighbours(fits: Sequence[Fitted], is_nested: Nesting) -> list[tuple[int, int]]:
    """The nested pairs with no third formula between them. One that is given twice counts once."""
    sound = [i for i, fit in enumerate(fits) if fit.status == "converged"]
    distinct = [i for i in sound if not any(_is_same_fit(fits[i], fits[k]) for k in sound if k < i)]
    within: dict[int, set[int]] = {}
    pairs = []
    for full in sorted(distinct, key=lambda i: -fits[i].dof):
        found = set[int]()
        for simple in reversed(within):
            if (
                simple not in found
                and fits[simple].dof > fits[full].dof
                and is_nested(simple, full)
            ):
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
    if not (fits and ranking.may_be_nested(*fits[0])):
        return False
    if full.equation.is_implicit:  # which draws no response, so the names must show what is shared
        common = set(full.shared) & set(simple.equation.parameters)
        return common <= set(simple.shared) and ranking.is_nested(*fits[0])
    drawn = [ranking.drawn_by(*pair) for pair in fits]
    sizes = np.array([chunk.size for chunk in drawn])
    part = Part(Curves(chunk := concatenate(drawn), spans_of(sizes)), range(len(sizes)), 0 * sizes)
    groups = Groups(fits[0][1].rows.reading, part, {}, is_borrowed=False, left_out=0)
    problem = ranking.copying(full.problem, chunk)
    is_shared = np.isin(full.equation.parameters, full.shared)
    try:
        copy = fit_groups(problem, groups, problem.start, is_shared, None).outcome
    except SymfitError:
        return False
    return all(ranking.is_copy(*pair, drawn[i], copy[i]) for i, pair in enumerate(fits))
