"""Profile intervals for every group of a batch.

With shared parameters the error is that of all groups. Holding one group's own parameter moves the
shared ones, and with them every other group, so each point of the profile is a joint fit.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from symfit.data.table import Floats
from symfit.engine.outcome import Outcome
from symfit.errors import SymfitError, either, option
from symfit.inference.batch.fitted_many import FittedMany
from symfit.inference.fitted import Fitted
from symfit.inference.uncertainty.profile import EFFORT, Walk, goal_and_problem, profile, walk_ends
from symfit.solve.problem import Problem
from symfit.solve.shared import joint
from symfit.solve.shared.members import Members
from symfit.solve.shared.pinned import Bowl, Others, alone, solve_pinned
from symfit.solve.single import fit_rows

# Up to so many groups, every point of a profile refits them all, which takes time in the square of
# their number. Beyond it a bowl stands in for the others where it can.
_FEW_GROUPS = 12
# No bowl describes a robust loss or several noise levels, and more groups would take many minutes.
_MOST_REFITTED = 100


class _Joint:
    """The joint fit as one group sees it."""

    def __init__(
        self, fits: FittedMany, problem: Problem, is_used: Any, curve: int, total: Floats | None
    ) -> None:
        self.fit = Fitted(*fits.one(curve))
        self.rows, self.best = self.fit.rows, self.fit.outcome.copy()
        self.chunk, is_shared = self.rows.whole(), np.isin(fits.equation.parameters, fits.shared)
        groups = fits.chosen(is_used & (np.arange(len(fits)) != curve))
        self.others = Others(problem, groups, is_shared, groups.by_part(fits.outcome.params))
        self.bowl = None
        if total is not None:
            own = alone(self.others.division, self.chunk, self.best.params).answer_at(self.best)
            self.bowl = Bowl(
                Outcome(total - own.total.values, problem.engine.columns), self.best, is_shared
            )
        self.best.objective = self.solve(problem, self.best.params, self.others.own)[0].objective

    def solve(self, problem: Problem, start: Floats, starts: list[Floats]) -> tuple[Outcome, Any]:
        how = starts, EFFORT, self.best.factors
        if self.bowl and self.bowl.holds(start):
            found = solve_pinned(problem, self.chunk, start, self.bowl, *how)
            if self.bowl.holds(found[0].params) or found[0].has_failed:
                return found
        return solve_pinned(problem, self.chunk, start, self.others, *how)


class _JointWalk(Walk):
    def __init__(self, whole: _Joint, problem: Problem, j: int, sign: float, goal: float) -> None:
        self.whole, self.starts = whole, whole.others.own
        super().__init__(whole.best, whole.rows, problem, j, sign, goal)

    def solve(self, problem: Problem, start: Floats) -> Outcome:
        return self._from(problem, start, self.starts)

    def _from(self, problem: Problem, start: Floats, starts: list[Floats]) -> Outcome:
        found, starts = self.whole.solve(problem, start.clip(problem.lower, problem.upper), starts)
        if self.rise_of(found) < self.goal:  # the other groups keep to the valley too
            self.starts = starts
        return found

    def fit_afresh(self, start: Floats) -> Outcome:
        """Each group that the held value concerns is searched, at the shared values of the end."""
        others = self.whole.others
        values = np.where(self.held.fixed, start, self.params)
        held = joint.held_at(replace(self.held, start=start), others.is_shared, values)
        own = fit_rows(held, self.rows, held.start).outcome.params
        starts = others.searched(values) if others.is_shared[self.j] else self.starts
        return self._from(self.held, own, starts)


def _is_quadratic(problem: Problem) -> bool:
    """Whether the error is one bowl, so that the profile is the interval of the standard error."""
    is_bounded = problem.is_bounded[~problem.fixed].any()
    is_squares = problem.noise.plain is problem.noise and problem.levels == 1
    return is_squares and not (is_bounded or problem.is_shape.any())


def _joint_ends(fits: FittedMany, level: float) -> Floats:
    """By group and parameter."""
    outcome, is_shared = fits.outcome, np.isin(fits.equation.parameters, fits.shared)
    # A group that ran away has no fit to follow the shared values from.
    is_used = (fits.status != "failed") & (fits.status != "diverged")
    leader = int(np.argmax(is_used.astype(int) + (fits.status == "converged")))
    goal, problem = goal_and_problem(Fitted(*fits.one(leader)), level)
    ends = outcome.params[..., None] + goal * outcome.stderr[..., None] * [-1, 1]
    if _is_quadratic(problem) or not is_used.any():
        return ends
    problem, total = replace(problem, may_centre=False), None
    if is_used.sum() > _FEW_GROUPS and not problem.noise.loss and problem.levels == 1:
        groups, division = fits.chosen(is_used), joint.Division(problem, is_shared)
        members = Members(division, groups, groups.by_part(outcome.params))
        total = members.answer_at(outcome[leader]).total.values
    elif is_used.sum() > _MOST_REFITTED:
        raise SymfitError(
            f"With {option('shared')} and a robust loss or several noise levels, "
            f"{either(python='profile()', command='--profile')} takes {_MOST_REFITTED} groups "
            f"at most. Choose some with {option('where')}."
        )
    ends[~is_used] = math.nan
    for curve in np.flatnonzero(is_used).tolist():
        is_wanted = (outcome.stderr[curve] > 0) & (~is_shared | (curve == leader))
        if is_wanted.any():
            whole = _Joint(fits, problem, is_used, curve, total)
            walks = [
                _JointWalk(whole, problem, j, sign, goal)
                for j in np.flatnonzero(is_wanted).tolist()
                for sign in (-1.0, 1.0)
            ]
            ends[curve, is_wanted] = walk_ends(walks, whole.fit, whole.rows)
    ends[np.ix_(fits.status != "failed", is_shared)] = ends[leader, is_shared]
    return ends


def profile_ends(fits: FittedMany, level: float) -> Floats:
    """The low and the high end, by group and parameter; NaN for a group that failed."""
    if fits.shared:
        with np.errstate(all="ignore"):
            return _joint_ends(fits.to_refit(), level)
    ends = np.full((*fits.outcome.params.shape, 2), np.nan)
    for curve in np.flatnonzero(fits.status != "failed").tolist():
        ends[curve] = list(profile(Fitted(*fits.one(curve)), level).values())
    return ends
