"""Share parameters of a model that is solved by iteration, and so needs values to begin from."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.rows.groups import Groups, Part
from symfit.data.table import Floats
from symfit.engine import tasks
from symfit.engine.calls import Effort
from symfit.engine.core import state
from symfit.engine.core.state import COARSE
from symfit.engine.outcome import Outcome, stacked
from symfit.errors import SymfitError, option
from symfit.formula.structure.shaped import shaped
from symfit.solve.batch import solve_batch
from symfit.solve.passes import solve_each
from symfit.solve.problem import Problem
from symfit.solve.shared import witnesses
from symfit.solve.shared.joint import Division, JointFit, finished, held_at
from symfit.solve.shared.lead import lead_in
from symfit.solve.shared.members import INNER, Members
from symfit.solve.shared.outer import OUTER_STEPS, solve_outer
from symfit.solve.shared.proposal import Proposal, propose
from symfit.solve.start.many.mirrors import on_lowest_mirror
from symfit.solve.tidy.shapes import in_order

# At better shared values a group may find a better minimum. So the groups are searched up to so
# many times, while that lowers the loss by a share that two runs to one minimum would not.
_MOST_ROUNDS, _ROUND_GAIN = 3, 1e-7
# The groups that a fit suits least may propose other shared values up to so many times.
_MOST_APPEALS = 2
# More blank groups may run away at each try, so they are set aside up to so many times.
_MOST_RETRIES = 4
# The largest bump in noise explains fewer variances than this: it is six standard errors high.
_CLEAR_GAIN = 36.0


class _Minimum(NamedTuple):
    shared: Outcome
    members: Members
    fits: Outcome  # of each group, with the joint errors


def fit_apart(problem: Problem, part: Part, starts: Floats) -> tuple[Floats, Floats]:
    """Each group's own parameters, searched if need be, or NaN if it fails; and the squares that
    each part of the response is left with."""
    starts = np.where(problem.fixed, problem.start, starts)
    fits = solve_batch(problem, part.curves, starts, None)
    return fits.params.copy(), np.nansum(fits.by_part(state.SQUARES_LEFT), axis=0)


def _find_runaways(problem: Problem, is_precise: bool, part: Part, starts: Floats) -> Any:
    """The groups that hold only noise, and whose own parameters chase it without bound."""
    starts = np.where(problem.fixed & ~np.isnan(starts), problem.start, starts)
    (chunk, spans), effort = part.curves, INNER._replace(is_precise=is_precise)
    fits = solve_each(problem, chunk, starts, effort, spans=spans)
    is_noise = (fits.sst - fits.sse) * fits.dof < _CLEAR_GAIN * fits.sse
    return is_noise & (~fits.is_sound | (fits.inflation > tasks.MOST_GROUP_INFLATION))


def _fit_chosen(problem: Problem, part: Part, given: tuple[Floats, Any]) -> Outcome:
    starts, is_chosen = given
    if not is_chosen.any():
        return Outcome.failed((0,), problem.engine.columns, tasks.ESTIMATE)
    starts = np.where(problem.fixed, problem.start, starts)
    chosen = witnesses.Witnesses(part.curves, starts).of(np.flatnonzero(is_chosen))
    fits = solve_batch(problem, chosen.curves, chosen.starts, None)
    return on_lowest_mirror(problem, chosen.curves, fits, INNER)


def _count_in(problem: Problem, fit: Outcome, others: Outcome) -> None:
    """Add the residuals of groups that had no say in the shared values."""
    for name in ("sse", "objective", "dof"):
        setattr(fit, name, getattr(fit, name) + np.nansum(getattr(others, name)))
    if len(others) and not (problem.noise.is_known or problem.noise.loss):
        ratio, fit.variance = np.sqrt(fit.sse / fit.dof / fit.variance), fit.sse / fit.dof
        fit.root[:], fit.stderr[:] = fit.root * ratio, fit.stderr * ratio


class _Descent:
    """From some shared values to the nearest minimum. `sample` holds some typical rows."""

    def __init__(
        self, division: Division, groups: Groups, sample: Chunk, steps: int | None, hint: Proposal
    ) -> None:
        self.division, self.groups, self.sample, self.steps = division, groups, sample, steps
        self.is_precise, self.bend = hint.needs_precision, hint.bend
        problem, is_own = division.problem, ~division.is_shared
        self.has_own_shapes = bool((problem.is_shape & is_own).any())
        # Least squares in linear parameters have one minimum, and a likelihood's are like them.
        shapes = problem.is_shape if problem.noise.distance else problem.plain.is_shape
        self.has_own_minima = bool((shapes & is_own).any()) and not problem.noise.loss

    def members(self, tracks: list[Floats]) -> Members:
        return Members(self.division, self.groups, tracks, self.is_precise)

    def solve(self, outer: Problem, values: Floats, members: Members) -> Outcome:
        effort = Effort(COARSE, self.steps or OUTER_STEPS)
        return solve_outer(outer, self.sample, values, effort, [members])

    def without_runaways(self, outer: Problem, fit: Outcome, members: Members) -> Outcome:
        """Go on from a fit that has found no minimum, if blank groups were in the way.

        One that has run to the end of float64 loses its fit at the least move of the shared
        values, though it would fit as well at any. So it is fitted only once they have settled.
        """
        starts, inner_at = members.params, self.division.inner_at
        aside = [np.zeros(len(part), dtype=bool) for part in starts]
        for _ in range(_MOST_RETRIES):
            kept = members.params
            found = self.groups.map(partial(_find_runaways, inner_at(fit), self.is_precise), kept)
            if not any(mask.any() for mask in found):
                break
            members.tracks = [
                np.where(mask[:, None], np.nan, own) for mask, own in zip(found, kept)
            ]
            again = self.solve(outer, fit.params, members)
            if again.has_failed:  # no group is left
                members.tracks = kept
                break
            fit, aside = again, [old | new for old, new in zip(aside, found)]
            if fit.status == state.CONVERGED:
                break
        others = self.groups.map(partial(_fit_chosen, inner_at(fit)), list(zip(starts, aside)))
        members.tracks = [own.copy() for own in members.params]
        for own, mask, fits in zip(members.tracks, aside, others):
            own[mask] = fits.params
        _count_in(self.division.problem, fit, stacked(others))
        return fit

    def run(self, values: Floats, starts: list[Floats]) -> _Minimum | None:
        problem, is_shared, outer = (
            self.division.problem,
            self.division.is_shared,
            self.division.outer,
        )
        if self.division.is_exact:
            typical = np.nan_to_num(values)
            members = self.members([np.broadcast_to(typical, own.shape) for own in starts])
            members.drops_failures = True
            fit = self.solve(outer, values, members)
            return None if fit.has_failed else _Minimum(fit, members, members.finish(fit))
        scaled = problem.at_bend(self.bend) if self.bend and problem.levels == 1 else problem
        apart = partial(fit_apart, held_at(scaled, is_shared, values))
        own, squares = zip(*self.groups.map(apart, starts))
        if problem.levels > 1:  # to begin with, or the columns' units would steer the groups
            sizes = np.sqrt(sum(squares))
            outer = replace(outer, factors=1 / np.where(sizes > 0, sizes, 1.0))
        for rounds_left in reversed(range(_MOST_ROUNDS if self.has_own_minima else 1)):
            members = self.members(list(own))
            fit = self.solve(outer, values, members)
            if fit.has_failed:
                return None
            if fit.status != state.CONVERGED and self.has_own_shapes and not self.steps:
                fit = self.without_runaways(outer, fit, members)
            best, values = _Minimum(fit, members, members.finish(fit)), fit.params.copy()
            if not rounds_left or not (own := self.searched_again(best)):
                break
            outer = replace(outer, factors=fit.factors.copy()) if problem.levels > 1 else outer
        return best

    def searched_again(self, best: _Minimum) -> tuple[Floats, ...]:
        """The groups' parameters by part, if a search at these shared values lowers the loss."""
        fits, ends = (
            best.fits,
            np.cumsum([len(part) for part in best.members.tracks[:-1]], dtype=int),
        )
        is_open = ~fits.has_signs(tasks.SOUND, lacking=tasks.WEAK | tasks.PATTERNED)
        roles = self.division.problem.roles
        is_open |= roles.is_placed or bool(roles.twins)  # another minimum need leave no pattern
        given = list(zip(np.split(fits.params, ends), np.split(is_open, ends)))
        found = stacked(
            self.groups.map(partial(_fit_chosen, self.division.inner_at(best.shared)), given)
        )
        gain = np.nansum(fits.objective[is_open]) - np.nansum(found.objective)
        if not gain > _ROUND_GAIN * best.shared.objective:
            return ()
        params = fits.params.copy()
        params[is_open] = found.params
        return tuple(np.split(params, ends))

    def put_in_order(self, best: _Minimum) -> _Minimum:
        """Peaks may have passed each other on the way, and a hill may have turned over."""
        problem = self.division.problem
        if not ((shapes := shaped(problem.equation)).hills or shapes.numbered):
            return best
        params = best.fits.params[~best.fits.has_failed]
        moved = in_order(problem, params)
        if (moved == params).all() or np.ptp(moved[:, self.division.is_shared], axis=0).any():
            return best
        found = self.run(moved[0], [in_order(problem, own) for own in best.members.params])
        return best if found is None or _is_better(best, found) else found

    def appeal(self, best: _Minimum, starts: list[Floats], heard: witnesses.Witnesses) -> _Minimum:
        """The groups that a fit suits least may know of better shared values."""
        problem, is_shared = self.division.problem, self.division.is_shared
        own_count = problem.free_count - len(self.division.places)
        for _ in range(_MOST_APPEALS):
            if len(best.fits) <= len(heard.starts):  # all have had their say
                break
            if (new := witnesses.worst_fitted(self.groups, starts, best.fits, own_count)) is None:
                break
            values = propose(problem, is_shared, new, (best.shared.params, heard)).values
            if np.array_equal(values, best.shared.params):
                break
            found, heard = self.run(values, starts), witnesses.joined([heard, new])
            if found is None or not _is_better(found, best):
                break
            best = found
        return best


def _is_better(found: _Minimum, other: _Minimum) -> bool:
    """A fit that leaves out more groups has fewer errors to add up, which is no merit."""
    if found.fits.has_failed.sum() != other.fits.has_failed.sum():
        return bool(found.fits.has_failed.sum() < other.fits.has_failed.sum())
    fits = found.fits
    if other.shared.robust_scale:  # robust losses compare only at one scale
        fits = found.members.finish(found.shared, other.shared)
    return bool(np.nansum(fits.objective) < np.nansum(other.fits.objective) * (1 - _ROUND_GAIN))


def solve_nonlinear(
    problem: Problem, groups: Groups, is_shared: Any, starts: list[Floats], steps: int | None
) -> JointFit:
    """`starts` has, for each part, a row for each group."""
    division = Division(problem, is_shared)
    if not steps and (lead := lead_in(division, groups, starts)):
        heard, hint = lead.heard, Proposal(lead.shared.params, False, lead.shared.robust_scale)
    else:
        lead, heard = None, witnesses.most_telling(problem, groups, starts)
        hint = propose(problem, is_shared, heard)
        if is_shared[list(problem.areas)].any():  # then all groups have peaks, or all have dips
            division = Division(problem.signed_as(hint.values), is_shared)
    descent = _Descent(division, groups, heard.curves.chunk, steps, hint)
    if lead and len(lead.fits) == sum(map(len, starts)) and division.is_exact:
        best: _Minimum | None = _Minimum(lead.shared, lead.members, lead.fits)
    else:
        best = descent.run(hint.values, starts)
    if best is None:
        raise SymfitError(
            f"No group can be fitted with these shared values. Give {option('start')}."
        )
    if (problem.is_shape & is_shared).any() and not steps:
        best = descent.appeal(best, starts, heard)
    best = descent.put_in_order(best)
    return finished(division, best.shared, best.fits, bool(steps))
