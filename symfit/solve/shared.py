"""Fit all groups together, with some parameters in common.

At given shared values each group is a small fit of its own. Sweeping its Gram matrix on its own
parameters leaves the part that concerns the shared ones, and those parts add up to an ordinary
summary. So the one solver iterates on the shared parameters, with a batch inside each pass, and
time and memory are linear in the number of groups.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from symfit.data.rows.chunk import Chunk, Curves, concatenate
from symfit.data.rows.groups import Groups, Part
from symfit.data.rows.stores import GivenRows
from symfit.data.table import Floats
from symfit.engine import tasks
from symfit.engine.calls import Effort
from symfit.engine.core import state
from symfit.engine.core.state import COARSE
from symfit.engine.outcome import Outcome, stacked
from symfit.errors import SymfitError, option
from symfit.solve.batch import solve_batch
from symfit.solve.judge import Rulings, Trouble, judge
from symfit.solve.passes import ONE_STEP, UncleanData, solve_each
from symfit.solve.problem import Problem
from symfit.solve.single import fit_rows
from symfit.solve.verdict import Verdict, worded

# Each group starts from its last fit, so it needs less damping than a start that is unknown.
_INNER = Effort(COARSE, 200, 1e-4)
# The most steps of the shared parameters, each of which fits every group.
_OUTER_STEPS = 500
# At better shared values a group may find a better minimum. So the groups are searched up to so
# many times, while that lowers the loss by a share that two runs to one minimum would not.
_MOST_ROUNDS, _ROUND_GAIN = 3, 1e-7
# Shared values are proposed from so many groups: more are more typical, and each costs a search.
_TRIAL_GROUPS = 24
# The candidates are these quantiles of their separate fits. The first few candidates are also tried
# with like terms exchanged, until there are so many, since each costs a fit of those groups.
_QUANTILES, _EXCHANGED, _ENOUGH_CANDIDATES = (0.5, 0.25, 0.75), 2, 12
# If less than this share of them fit soundly apart, they are also fitted as one curve.
_MOSTLY_SOUND = 0.9
# Past this inflation, doubles keep too little of what a shared parameter alone explains.
_MOST_INFLATION = 1e6


class JointFit(NamedTuple):
    outcome: Outcome  # an entry for each group, with the joint errors
    rulings: Rulings
    verdict: Verdict  # on the shared parameters


class _Proposal(NamedTuple):
    values: Floats
    sample: Chunk  # a few rows
    needs_precision: bool


def _held_at(problem: Problem, is_shared: Any, values: Floats) -> Problem:
    start = np.where(is_shared, values, problem.start)
    return replace(problem, fixed=problem.fixed | is_shared, start=start)


def _propose_shared(problem: Problem, is_shared: Any, part: Part, starts: Floats) -> _Proposal:
    """Shared values to begin from, tried on some of the groups."""
    stride = -(-len(part.labels) // _TRIAL_GROUPS)
    pieces = [part.curves.one(curve) for curve in range(0, len(part.labels), stride)]
    ends, starts = np.cumsum([piece.size for piece in pieces]), starts[::stride]
    some = Curves(concatenate(pieces), np.column_stack([np.append(0, ends[:-1]), ends]))
    candidates = [starts[0]] if not np.isnan(starts[0, is_shared]).any() else []
    apart = solve_batch(problem, some, starts, None)
    if apart.is_sound.any():
        candidates += list(np.quantile(apart[apart.is_sound].params, _QUANTILES, axis=0))
    are_too_small = apart.is_sound.mean() < _MOSTLY_SOUND  # to be fitted apart
    if are_too_small:
        try:
            candidates.append(
                fit_rows(problem, GivenRows(some.chunk), problem.start).outcome.params
            )
        except (SymfitError, UncleanData):
            candidates.append(np.ones(len(is_shared)))

    for twins in problem.roles.twins:  # which of two like terms is the shared one is open
        order = np.arange(len(is_shared))
        order[np.ravel(twins)] = np.roll(twins, 1, axis=0).ravel()
        if len(candidates) < _ENOUGH_CANDIDATES:
            candidates += [values[order] for values in candidates[:_EXCHANGED]]

    def misfit(values: Floats) -> tuple[int, float]:
        held = _held_at(problem.plain, is_shared, values)
        errors = solve_batch(held, some, np.where(is_shared, values, starts), None).sse
        return int(np.isnan(errors).sum()), float(np.nansum(errors))

    needs_precision = bool(are_too_small or (apart.inflation > _MOST_INFLATION).any())
    return _Proposal(min(candidates, key=misfit), some.chunk, needs_precision)


def _fit_apart(problem: Problem, part: Part, starts: Floats) -> tuple[Floats, float]:
    """Each group's own parameters, searched if need be, or NaN if it fails; and their loss."""
    starts = np.where(problem.fixed, problem.start, starts)
    fits = solve_batch(problem, part.curves, starts, None)
    return fits.params.copy(), float(np.nansum(fits.objective))


def _refit(
    problem: Problem, keeps_weights: bool, precise: bool, part: Part, starts: Floats
) -> Outcome:
    starts = np.where(problem.fixed & ~np.isnan(starts), problem.start, starts)
    (chunk, spans), settings = part.curves, {"is_precise": precise, "keeps_weights": keeps_weights}
    fits = solve_each(problem, chunk, starts, _INNER._replace(**settings), tasks.PART, spans)
    if keeps_weights:
        # Robust steps stretch each group's residuals by a factor of its own, so their gradients
        # would not add up. A first step has no stretch.
        settings["is_precise"] |= bool((fits.inflation > _MOST_INFLATION).any())
        fits = solve_each(
            problem, chunk, fits.params, ONE_STEP._replace(**settings), tasks.PART, spans
        )
    return fits


def _squared_lengths(problem: Problem, part: Part, params: Floats) -> Floats:
    """Of each parameter's derivative over all the rows, before any is swept."""
    held = problem.without_loss.holding(np.ones_like(problem.fixed))
    fits = solve_each(held, part.curves.chunk, params, ONE_STEP, tasks.PART, part.curves.spans)
    return np.nansum(np.diagonal(fits.swept, axis1=1, axis2=2), axis=0)[:-1]


def _reduce(
    problem: Problem, keeps_weights: bool, precise: bool, part: Part, starts: Floats
) -> tuple[Floats, Floats]:
    """What a worker returns: its groups' parameters, and the sum of their outcomes."""
    fits = _refit(problem, keeps_weights, precise, part, starts)
    is_live = ~np.isnan(starts[:, problem.fixed.argmin()])  # a failed group has no values
    values = np.einsum("ij->j", fits.values if is_live.all() else fits.values[is_live])
    if precise:  # a shared parameter that the groups' own can stand in for has no effect left
        gram, lengths = (
            Outcome(values, fits.columns).swept,
            _squared_lengths(problem, part, fits.params),
        )
        idle = np.flatnonzero(gram.diagonal()[:-1] <= state.PRECISE_DEPENDENCE * lengths)
        gram[idle] = gram[:, idle] = 0.0
    return fits.params.copy(), values


class _Joint:
    def __init__(self, problem: Problem, groups: Groups, is_shared: Any) -> None:
        self.problem, self.groups, self.is_shared = problem, groups, is_shared
        self.own: list[Floats] = []  # by part, each group's parameters
        self.least = (0.0, np.inf)  # the robust scale, and the lowest loss seen at it
        self.needs_precision = False

    def inner(self, values: Floats, scale: float) -> Problem:
        problem = self.problem.at_bend(scale) if scale else self.problem.without_loss
        return _held_at(problem, self.is_shared, values)

    def summary_for(self, memory: Floats) -> Floats:
        engine = self.problem.engine
        request, summary = engine.request(memory), engine.summary()
        precise = self.needs_precision or request.care == state.IN_PAIRS
        reduce = partial(
            _reduce, self.inner(request.point, request.bend), bool(request.stretch), precise
        )
        params, sums = zip(*self.groups.map(reduce, self.own))
        total = Outcome(np.sum(sums, axis=0), engine.columns)
        gram = total.swept
        gram[-1, -1] = total.sse
        loss = total.sse if self.problem.noise.loss else total.objective
        if np.isfinite(gram).all() and (request.bend != self.least[0] or loss <= self.least[1]):
            self.own, self.least = list(params), (request.bend, loss)
        weight = np.append(self.is_shared * request.units, 1.0)
        summary.gram[..., 0] = gram * np.outer(weight, weight)
        summary.tallies.memory[:] = total.tallies
        if self.problem.noise.likelihood:
            summary.tallies.deviance = total.objective
        # The groups' own parameters have used up some rows.
        summary.tallies.influence_slope *= total.dof / total.rows
        survey = summary.survey
        survey.rows, survey.weight, survey.response_squared = total.dof, total.weight, total.sst
        return summary.memory

    def run(self, starts: list[Floats], steps: int | None) -> JointFit:
        problem, groups, is_shared = self.problem, self.groups, self.is_shared
        proposals = groups.map(partial(_propose_shared, problem, is_shared), starts)
        values, sample, _ = max(proposals, key=lambda proposal: proposal.sample.size)
        self.needs_precision = any(proposal.needs_precision for proposal in proposals)
        outer = replace(problem, fixed=problem.fixed | ~is_shared, is_reduced=True)
        self.own, fit = starts, None
        for _ in range(_MOST_ROUNDS):
            apart = groups.map(partial(_fit_apart, _held_at(problem, is_shared, values)), self.own)
            if fit and not sum(loss for _, loss in apart) < fit.objective * (1 - _ROUND_GAIN):
                break
            self.own, self.least = [params for params, _ in apart], (0.0, np.inf)
            effort = Effort(COARSE, steps or _OUTER_STEPS)
            fit = outer.engine.solve_from(outer.posed, sample, values, effort, self.summary_for)
            if fit.status >= state.NOT_FINITE:
                raise SymfitError(
                    f"No group can be fitted with these shared values. Give {option('start')}."
                )
            values = fit.params.copy()
            if problem.noise.loss or not (problem.is_shape & ~is_shared).any():
                break
        assert fit is not None
        if fit.dof < 0:
            raise SymfitError("There are fewer usable rows than parameters. Share more of them.")
        inner = self.inner(values, fit.robust_scale)
        refit = partial(_refit, inner, False, self.needs_precision)
        fits = stacked(groups.map(refit, self.own))
        _join_errors(fits, fit, is_shared)
        return _judged(replace(outer, is_reduced=False), fit, inner, fits, bool(steps))


def _judged(
    outer: Problem, shared: Outcome, inner: Problem, fits: Outcome, is_cut_short: bool
) -> JointFit:
    """A group has the trouble of the shared parameters, or else any of its own."""
    for each in (shared, fits):  # a blank group is no objection where others place the curve
        each.mark(tasks.FLAT, False)
    joint, rulings = judge(outer, shared[None], None, is_cut_short).of(0), judge(inner, fits)
    if joint.trouble == Trouble.NONE:
        return JointFit(fits.copy(tasks.ESTIMATE), rulings, Verdict())
    is_fitted = rulings.trouble != Trouble.FAILED
    rulings.trouble[is_fitted], rulings.culprits[is_fitted] = joint.trouble, joint.culprits
    status, warnings = worded(outer, shared, joint)
    if outer.is_linear.all() and outer.equation.variables and not is_cut_short:
        variable = outer.equation.variables[0]
        warnings += (
            f"With {option('shared')}, a polynomial is not centred. If {variable} is far from 0, "
            f"as a timestamp is, shift it in the formula, as in ({variable} - 1.7e9).",
        )
    return JointFit(fits.copy(tasks.ESTIMATE), rulings, Verdict(status, warnings))


def _own_roots(fits: Outcome, is_shared: Any) -> Floats:
    """For each group, a root of its covariance at known shared values and a variance of 1."""
    roots = fits.root / np.sqrt(fits.variance)[:, None, None]
    # A group with no residuals has no variance to take out, but it has its inverse Gram matrix.
    exact = np.flatnonzero(~(fits.variance > 0) & (fits.status < state.NOT_FINITE))
    if len(exact):
        own = np.flatnonzero(~is_shared)
        is_free = fits.states[np.ix_(exact, own)] == state.FREE
        inverse = -fits.swept[np.ix_(exact, own, own)] * is_free[:, None] * is_free[:, :, None]
        lengths = np.sqrt(np.diagonal(inverse, axis1=1, axis2=2))[:, None]
        sizes, axes = np.linalg.eigh(np.nan_to_num(inverse / lengths / lengths.mT))
        roots[exact] = 0.0
        roots[np.ix_(exact, own, own)] = np.sqrt(sizes.clip(0))[:, :, None] * axes.mT * lengths
    return roots


def _join_errors(fits: Outcome, shared: Outcome, is_shared: Any) -> None:
    """Give each group its own uncertainty, plus what it inherits from the shared parameters."""
    roots, is_own = (
        _own_roots(fits, is_shared) * np.sqrt(shared.variance),
        fits.states == state.FREE,
    )
    for j in np.flatnonzero(is_shared):
        direction = shared.root[j]
        followers = sum(direction[k] * fits.swept[:, k, :-1] for k in np.flatnonzero(direction))
        roots[:, j] = direction - np.where(is_own, followers, 0.0)
    fits.root[:] = roots
    errors = np.sqrt(np.einsum("gij,gij->gj", roots, roots))
    if (shared.states == state.DEPENDENT).any():  # then so is whatever follows it
        errors[is_own] = np.nan
    is_fitted = fits.status < state.NOT_FINITE
    fits.states[np.ix_(is_fitted, is_shared)] = shared.states[is_shared]
    fits.stderr[:] = np.where(fits.states == state.FREE, errors, np.nan)
    fits.dof[is_fitted], fits.steps[is_fitted] = shared.dof, shared.steps
    fits.variance[is_fitted] = shared.variance


def solve_shared(
    problem: Problem, groups: Groups, is_shared: Any, starts: list[Floats], steps: int | None
) -> JointFit:
    """`starts` has, for each part, a row for each group."""
    with np.errstate(all="ignore"):
        return _Joint(problem, groups, is_shared).run(starts, steps)
