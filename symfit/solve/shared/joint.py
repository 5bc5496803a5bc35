"""What makes the fits of many groups into one.

At given shared values each group is a small fit of its own. Sweeping its Gram matrix on its own
parameters leaves the part that concerns the shared ones, and those parts add up to an ordinary
summary. So the one solver iterates on the shared parameters, with a batch inside each pass, and
time and memory are linear in the number of groups.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.table import Floats
from symfit.engine import tasks
from symfit.engine.calls import Effort
from symfit.engine.core import state
from symfit.engine.core.state import COARSE, Request
from symfit.engine.outcome import Outcome
from symfit.errors import SymfitError
from symfit.solve.judge import Rulings, Trouble, judge
from symfit.solve.problem import Problem
from symfit.solve.refusal import check_enough_observations
from symfit.solve.verdict import Verdict, worded

# Each group starts from its last fit, so it needs less damping than a start that is unknown.
INNER = Effort(COARSE, 200, 1e-4)
# The most steps of the shared parameters, each of which fits every group.
OUTER_STEPS = 500


class JointFit(NamedTuple):
    outcome: Outcome  # an entry for each group, with the joint errors
    rulings: Rulings
    verdict: Verdict  # on the shared parameters


def held_at(problem: Problem, held: Any, values: Floats) -> Problem:
    return replace(problem, fixed=problem.fixed | held, start=np.where(held, values, problem.start))


def inner(problem: Problem, is_shared: Any, values: Floats, bend: float) -> Problem:
    """What each group solves. All bend a robust loss at one scale; with none yet, it is squares."""
    return held_at(problem.at_bend(bend) if bend else problem.without_loss, is_shared, values)


def inner_at(problem: Problem, is_shared: Any, values: Floats, fit: Outcome) -> Problem:
    """At the scales of a joint fit: its bend, and its noise level for each response."""
    return inner(problem.at_factors(fit.factors), is_shared, values, fit.robust_scale)


def _summary_of(outer: Problem, request: Request, total: Outcome) -> Floats:
    """The memory of a summary for the shared parameters, from the sum of the groups' outcomes."""
    summary, gram = outer.engine.summary(), total.swept
    gram[-1, -1] = total.sse
    is_used, units = np.append(~outer.fixed, True), np.append(request.units, 1.0)
    summary.gram[..., 0] = np.where(np.outer(is_used, is_used), gram * np.outer(units, units), 0.0)
    summary.tallies.memory[:], summary.parts[:] = total.tallies, total.parts
    if outer.noise.likelihood:
        summary.tallies.deviance = total.objective
    # The groups' own parameters have used up some rows.
    summary.tallies.influence_slope *= total.dof / total.rows
    survey = summary.survey
    survey.rows, survey.weight, survey.response_squared = total.dof, total.weight, total.sst
    return summary.memory


def solve_outer(
    outer: Problem,
    sample: Chunk,
    start: Floats,
    effort: Effort,
    total_for: Callable[[Request], Outcome],
) -> Outcome:
    """Iterate on the shared parameters. `total_for` fits the groups and adds up their outcomes."""
    engine, spare_rows = outer.engine, 0.0

    def summary_for(memory: Floats) -> Floats:
        nonlocal spare_rows
        total = total_for(request := engine.request(memory))
        spare_rows = total.dof
        return _summary_of(outer, request, total)

    fit = engine.solve_from(outer.posed, sample, start, effort, summary_for)
    # Only the first pass counts rows, and since then a bound may have caught or freed a parameter.
    if fit.status == state.CONVERGED and spare_rows != fit.rows:
        again = engine.solve_from(outer.posed, sample, fit.params, effort, summary_for)
        again.steps += fit.steps
        return again if again.status == state.CONVERGED else fit
    return fit


def finished(
    problem: Problem, is_shared: Any, shared: Outcome, fits: Outcome, is_cut_short: bool
) -> JointFit:
    """`fits` have their joint roots. Each gets the shared parameters' trouble, or else its own."""
    if shared.dof < 0:
        raise SymfitError("There are fewer usable rows than parameters. Share more of them.")
    copies = np.where(is_shared, 1, (~fits.has_failed).sum())
    check_enough_observations(problem, shared.parts[:, state.ROWS], copies)
    errors = np.sqrt(np.einsum("gij,gij->gj", fits.root, fits.root))
    if (shared.states == state.DEPENDENT).any():  # then so is whatever follows it
        errors[fits.states == state.FREE] = np.nan
    is_fitted = ~fits.has_failed
    fits.states[np.ix_(is_fitted, is_shared)] = shared.states[is_shared]
    fits.stderr[:] = np.where(fits.states == state.FREE, errors, np.nan)
    fits.dof[is_fitted], fits.steps[is_fitted] = shared.dof, shared.steps
    fits.variance[is_fitted] = shared.variance

    for each in (shared, fits):  # a blank group is no objection where others place the curve
        each.mark(tasks.FLAT, False)
    outer = problem.holding(~is_shared)
    ruling = judge(outer, shared[None], None, is_cut_short).of(0)
    rulings = judge(inner_at(problem, is_shared, shared.params, shared), fits)
    if ruling.trouble == Trouble.NONE:
        return JointFit(fits.copy(tasks.ESTIMATE), rulings, Verdict())
    rulings.trouble[is_fitted], rulings.culprits[is_fitted] = ruling.trouble, ruling.culprits
    return JointFit(fits.copy(tasks.ESTIMATE), rulings, worded(outer, shared, ruling))
