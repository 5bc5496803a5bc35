"""Propose shared values: fit a few groups apart, and try on them all what each has found."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from symfit.data.rows.chunk import Curves
from symfit.data.rows.stores import GivenRows
from symfit.data.table import Floats
from symfit.engine.outcome import Outcome
from symfit.engine.tasks import MOST_GROUP_INFLATION
from symfit.errors import SymfitError
from symfit.solve.batch import solve_batch
from symfit.solve.passes import UncleanData
from symfit.solve.problem import Problem
from symfit.solve.shared.joint import held_at
from symfit.solve.shared.witnesses import Witnesses, joined
from symfit.solve.single import fit_rows
from symfit.solve.tidy import on_other_branches
from symfit.solve.tidy.names import rising_pairs
from symfit.solve.tidy.shapes import are_misnumbered, numbered_peaks

# The candidates are these quantiles of the separate fits. The first few candidates are also tried
# in their other spellings, up to so many, since each costs a fit of those groups.
_QUANTILES, _LEADERS, _MOST_RIVALS = (0.5, 0.25, 0.75), 2, 20
# A group's own fit is a candidate too, if it lies so many standard errors from all others.
_DISTINCT_ERRORS = 4.0
# Where trying a candidate takes searches, only so many groups put forward their own.
_MOST_SEARCHED = 3
# If less than this share of the groups fit soundly apart, they are also fitted as one curve.
_MOSTLY_SOUND = 0.9


class Proposal(NamedTuple):
    values: Floats
    needs_precision: bool
    bend: float  # about where a robust loss will have it, or 0


def _dissenting(apart: Outcome, is_shared: Any, known: list[Floats]) -> list[Floats]:
    """The fits that differ from the known values and from each other, the clearest first."""
    apart = apart[~apart.has_failed]
    apart = apart[np.lexsort((apart.sse / apart.sst, ~apart.is_sound, apart.is_weak))]
    found = list(known)
    for params, reach in zip(apart.params, _DISTINCT_ERRORS * np.nan_to_num(apart.stderr)):
        if not any((abs(params - values) <= reach)[is_shared].all() for values in found):
            found.append(params)
    return found[len(known) :]


def _consensus(problem: Problem, is_shared: Any, heard: Witnesses, apart: Outcome) -> list[Floats]:
    """The given start, and what the groups suggest together."""
    given = np.median(heard.starts, axis=0)
    candidates = [] if np.isnan(given[is_shared]).any() else [given]
    is_clear = apart.is_sound & ~apart.is_weak
    if (voters := is_clear if is_clear.any() else apart.is_sound).any():
        candidates += list(np.quantile(apart[voters].params, _QUANTILES, axis=0))
    if apart.is_sound.mean() < _MOSTLY_SOUND:
        try:
            pooled = fit_rows(problem, GivenRows(heard.curves.chunk), problem.start)
            candidates.append(pooled.outcome.params)
        except (SymfitError, UncleanData):
            candidates.append(np.ones(len(is_shared)))
    return candidates


def _rivals(problem: Problem, is_shared: Any, heard: Witnesses, leaders: Floats) -> list[Floats]:
    """Other sets that draw the leaders' curves: no longer alike, once a parameter is shared.

    None of them turns over a pair such as `Bottom` and `Top`: to share one is to share that end.
    """
    numbered, found = numbered_peaks(problem), []  # whose centres say which is which
    for twins in (twins for twins in problem.roles.twins if not np.isin(twins, numbered).any()):
        order = np.arange(len(problem.fixed))
        order[np.ravel(twins)] = np.roll(twins, 1, axis=0).ravel()
        found.append(leaders[:, order])
    (chunk, spans), is_started = heard.curves, ~np.isnan(heard.starts[0])
    longest = Curves(chunk, spans[[heard.curves.sizes.argmax()] * len(leaders)])
    found += on_other_branches(problem.plain.unbounded, longest, leaders, is_shared, is_started)
    pairs = [pair for pair in rising_pairs(problem.equation.parameters) if is_shared[[*pair]].any()]
    rivals = (
        moved
        for others in found
        for given, moved in zip(leaders, others)
        if not any(given[low] <= given[high] and moved[low] > moved[high] for low, high in pairs)
    )
    return [moved for moved in rivals if np.isfinite(moved).all()][:_MOST_RIVALS]


def _at_one_scale(problem: Problem, apart: Outcome) -> Problem:
    """Robust losses add up over groups, and compare, only at one scale."""
    if problem.noise.distance and not problem.noise.loss:
        return problem
    if not problem.noise.loss or problem.noise.bend:
        return problem if problem.noise.loss else problem.plain
    scales = apart.robust_scale[apart.is_sound & (apart.dof > 0) & ~apart.is_exact]
    return problem.at_bend(float(np.median(scales))) if len(scales) else problem.plain


def propose(
    problem: Problem,
    is_shared: Any,
    heard: Witnesses,
    standing: tuple[Floats, Witnesses] | None = None,
) -> Proposal:
    """`standing` has the values to beat, if any, and the groups that they came from."""
    curves = heard.curves
    apart = solve_batch(problem, curves, heard.starts, None)
    known = [standing[0]] if standing else _consensus(problem, is_shared, heard, apart)
    most = _MOST_SEARCHED if (problem.is_shape & ~is_shared).any() else None
    dissenting = _dissenting(apart, is_shared, known)[:most]
    leaders = dissenting if standing else known + dissenting
    leaders = [values for values in leaders if np.isfinite(values).all()][:_LEADERS]
    rivals = _rivals(problem, is_shared, heard, np.array(leaders)) if leaders else []
    if standing:
        heard = joined([standing[1], heard])
        curves = heard.curves
    scaled = _at_one_scale(problem, apart)

    def misfit(values: Floats) -> tuple[int, bool, float]:
        starts = np.where(is_shared, values, heard.starts)
        fits = solve_batch(held_at(scaled, is_shared, values), curves, starts, None)
        is_other_peak = bool(2 * are_misnumbered(problem, fits.params).sum() > len(fits))
        return int(np.isnan(fits.objective).sum()), is_other_peak, float(np.nansum(fits.objective))

    candidates = known + dissenting + [each.clip(problem.lower, problem.upper) for each in rivals]
    best = min(candidates, key=misfit) if len(candidates) > 1 else candidates[0]
    are_too_small = apart.is_sound.mean() < _MOSTLY_SOUND  # to be fitted apart
    needs_precision = bool(are_too_small or (apart.inflation > MOST_GROUP_INFLATION).any())
    return Proposal(best, needs_precision, scaled.noise.bend or 0.0)
