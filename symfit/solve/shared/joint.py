"""What makes the fits of many groups into one.

At given shared values each group is a small fit of its own. Sweeping its Gram matrix on its own
parameters leaves the part that concerns the shared ones, and those parts add up to an ordinary
summary. So the one solver iterates on the shared parameters (`outer`), with a batch inside each
pass (`members`), and time and memory are linear in the number of groups.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from symfit.data.table import Floats
from symfit.engine import tasks
from symfit.engine.core import state
from symfit.engine.outcome import Outcome
from symfit.errors import SymfitError
from symfit.lazy import lazy
from symfit.solve.judge import Rulings, Trouble, judge
from symfit.solve.problem import Problem
from symfit.solve.refusal import check_enough_observations
from symfit.solve.shared.multipliers import multipliers_of
from symfit.solve.verdict import Verdict, worded


class JointFit(NamedTuple):
    outcome: Outcome  # an entry for each group, with the joint errors
    rulings: Rulings
    verdict: Verdict  # on the shared parameters


def held_at(problem: Problem, held: Any, values: Floats) -> Problem:
    return replace(problem, fixed=problem.fixed | held, start=np.where(held, values, problem.start))


class Division:
    """A problem, parted into that of the shared parameters and that of each group."""

    def __init__(self, problem: Problem, is_shared: Any) -> None:
        self.problem, self.is_shared, self.places = problem, is_shared, np.flatnonzero(is_shared)
        self.outer = replace(problem, fixed=problem.fixed | ~is_shared, is_reduced=True)
        self.fixed_values = np.where(problem.fixed, problem.start, np.nan)
        self._last: tuple[tuple[float, ...], Problem] = (), problem

    @lazy
    def is_exact(self) -> bool:
        """Whether one step solves a group, from anywhere."""
        problem = self.problem
        is_squares = problem.noise.plain is problem.noise and problem.levels == 1
        return is_squares and not (problem.areas or (problem.is_shape & ~self.is_shared).any())

    @lazy
    def multipliers(self) -> Floats | None:
        if not self.is_exact:
            return None
        problem, own = self.problem, np.flatnonzero(~self.is_shared & ~self.problem.fixed)
        lists = (tuple(each.tolist()) for each in (self.places, own, problem.is_linear))
        return multipliers_of(problem.equation, *lists)

    def inner(self, bend: float, factors: Floats, give: float = 0.0) -> Problem:
        """All groups bend a robust loss at one scale; with none yet, it is squares. They also have
        one noise level for each response, and one wall round a likelihood's domain."""
        if (scales := (bend, give, *factors.tolist())) != self._last[0]:
            problem = self.problem.at_factors(factors)
            if problem.noise.loss:
                problem = problem.at_bend(bend) if bend else problem.without_loss
            self._last = scales, replace(problem, fixed=problem.fixed | self.is_shared, give=give)
        return self._last[1]

    def inner_at(self, fit: Outcome) -> Problem:
        """At the shared values and the scales of a joint fit."""
        return held_at(self.inner(fit.robust_scale, fit.factors), self.is_shared, fit.params)


def finished(division: Division, shared: Outcome, fits: Outcome, is_cut_short: bool) -> JointFit:
    """`fits` have their joint errors. Each gets the shared parameters' trouble, or else its own."""
    problem, is_shared = division.problem, division.is_shared
    if shared.dof < 0:
        raise SymfitError("There are fewer usable rows than parameters. Share more of them.")
    if problem.levels > 1:
        copies = np.where(is_shared, 1, (~fits.has_failed).sum())
        check_enough_observations(problem, shared.parts[:, state.ROWS], copies)
    shared.mark(tasks.FLAT, False)  # a blank group is no objection where others place the curve
    outer = problem.holding(~is_shared)
    ruling = judge(outer, shared[None], None, is_cut_short).of(0)
    rulings = judge(division.inner_at(shared), fits)
    if ruling.trouble == Trouble.NONE:
        return JointFit(fits, rulings, Verdict())
    is_fitted = ~fits.has_failed
    rulings.trouble[is_fitted], rulings.culprits[is_fitted] = ruling.trouble, ruling.culprits
    return JointFit(fits, rulings, worded(outer, shared, ruling))
