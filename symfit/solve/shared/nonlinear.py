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
from symfit.engine.core.state import COARSE, Request
from symfit.engine.outcome import Outcome, stacked
from symfit.errors import SymfitError, option
from symfit.solve.batch import solve_batch
from symfit.solve.passes import ONE_STEP, solve_each
from symfit.solve.problem import Problem
from symfit.solve.shared import joint, witnesses
from symfit.solve.shared.joint import INNER, OUTER_STEPS, JointFit, held_at
from symfit.solve.shared.proposal import MOST_INFLATION, propose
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
_NOTHING_SEEN: tuple[tuple[float, ...], float] = ((), np.inf)


class _Minimum(NamedTuple):
    shared: Outcome
    fits: Outcome  # of each group, at the shared values
    own: list[Floats]  # their parameters, by part


def fit_apart(problem: Problem, part: Part, starts: Floats) -> tuple[Floats, float, Floats]:
    """Each group's own parameters, searched if need be, or NaN if it fails; their loss; and the
    squares that each part of the response is left with."""
    starts = np.where(problem.fixed, problem.start, starts)
    fits = solve_batch(problem, part.curves, starts, None)
    return (
        fits.params.copy(),
        float(np.nansum(fits.objective)),
        np.nansum(fits.by_part(state.SQUARES_LEFT), axis=0),
    )


def _refit(
    problem: Problem, keeps_weights: bool, precise: bool, part: Part, starts: Floats
) -> Outcome:
    starts = np.where(problem.fixed & ~np.isnan(starts), problem.start, starts)
    (chunk, spans), settings = part.curves, {"is_precise": precise, "keeps_weights": keeps_weights}
    fits = solve_each(problem, chunk, starts, INNER._replace(**settings), tasks.PART, spans)
    if keeps_weights:
        # Robust steps stretch each group's residuals by a factor of its own, so their gradients
        # would not add up. A first step has no stretch.
        settings["is_precise"] |= bool((fits.inflation > MOST_INFLATION).any())
        fits = solve_each(
            problem, chunk, fits.params, ONE_STEP._replace(**settings), tasks.PART, spans
        )
    return fits


def _squared_lengths(problem: Problem, part: Part, params: Floats) -> Floats:
    """Of each parameter's derivative over all the rows, before any is swept."""
    held = problem.without_loss.holding(np.ones_like(problem.fixed))
    fits = solve_each(held, part.curves.chunk, params, ONE_STEP, tasks.PART, part.curves.spans)
    return np.nansum(np.diagonal(fits.swept, axis1=1, axis2=2), axis=0)[:-1]


def reduced(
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


def _find_runaways(problem: Problem, precise: bool, part: Part, starts: Floats) -> Any:
    """The groups that hold only noise, and whose own parameters chase it without bound."""
    fits = _refit(problem, False, precise, part, starts)
    is_noise = (fits.sst - fits.sse) * fits.dof < _CLEAR_GAIN * fits.sse
    return is_noise & (~fits.is_sound | (fits.inflation > MOST_INFLATION))


def _fit_chosen(problem: Problem, part: Part, given: tuple[Floats, Any]) -> Outcome:
    starts, is_chosen = given
    if not is_chosen.any():
        return Outcome.failed((0,), problem.engine.columns, tasks.ESTIMATE)
    pieces = [part.curves.one(curve) for curve in np.flatnonzero(is_chosen).tolist()]
    chosen = witnesses.Witnesses(pieces, np.where(problem.fixed, problem.start, starts[is_chosen]))
    return solve_batch(problem, chosen.curves, chosen.starts, None)


def _count_in(problem: Problem, fit: Outcome, others: Outcome) -> None:
    """Add the residuals of groups that had no say in the shared values."""
    for name in ("sse", "objective", "dof"):
        setattr(fit, name, getattr(fit, name) + np.nansum(getattr(others, name)))
    if len(others) and not (problem.noise.is_known or problem.noise.loss):
        ratio, fit.variance = np.sqrt(fit.sse / fit.dof / fit.variance), fit.sse / fit.dof
        fit.root[:], fit.stderr[:] = fit.root * ratio, fit.stderr * ratio


class _Descent:
    """From some shared values to the nearest minimum."""

    def __init__(
        self, problem: Problem, groups: Groups, is_shared: Any, needs_precision: bool
    ) -> None:
        self.problem, self.groups, self.is_shared = problem, groups, is_shared
        self.outer = replace(problem, fixed=problem.fixed | ~is_shared, is_reduced=True)
        self.own: list[Floats] = []  # by part, each group's parameters
        self.least = _NOTHING_SEEN  # the scales, and the lowest loss seen at them
        self.needs_precision = needs_precision

    def total_for(self, request: Request) -> Outcome:
        precise = self.needs_precision or request.care == state.IN_PAIRS
        problem = self.problem.at_factors(request.factors)
        if problem.noise.likelihood:
            problem = replace(problem, give=request.give or state.FIRM)
        inner = joint.inner(problem, self.is_shared, request.point, request.bend)
        reduce = partial(reduced, inner, bool(request.stretch), precise)
        params, sums = zip(*self.groups.map(reduce, self.own))
        total = Outcome(np.sum(sums, axis=0), self.problem.engine.columns)
        loss = total.sse if self.problem.noise.loss else total.objective
        scales = (request.bend, request.give, *request.factors.tolist())
        is_lower = scales != self.least[0] or loss <= self.least[1]
        if is_lower and np.isfinite(total.swept).all():
            self.own, self.least = list(params), (scales, loss)
        return total

    def without_runaways(self, fit: Outcome, sample: Chunk, effort: Effort) -> Outcome:
        """Go on from a fit that has found no minimum, if blank groups were in the way.

        One that has run to the end of float64 loses its fit at the least move of the shared
        values, though it would fit as well at any. So it is fitted only once they have settled.
        """
        problem, starts = self.problem, self.own
        aside = [np.zeros(len(part), dtype=bool) for part in starts]
        for _ in range(_MOST_RETRIES):
            inner = joint.inner_at(problem, self.is_shared, fit.params, fit)
            found = self.groups.map(partial(_find_runaways, inner, self.needs_precision), self.own)
            if not any(mask.any() for mask in found):
                break
            kept, self.least = self.own, _NOTHING_SEEN
            self.own = [np.where(mask[:, None], np.nan, own) for mask, own in zip(found, kept)]
            again = joint.solve_outer(self.outer, sample, fit.params, effort, self.total_for)
            if again.has_failed:  # no group is left
                self.own = kept
                break
            fit, aside = again, [old | new for old, new in zip(aside, found)]
            if fit.status == state.CONVERGED:
                break
        inner = joint.inner_at(problem, self.is_shared, fit.params, fit)
        others = self.groups.map(partial(_fit_chosen, inner), list(zip(starts, aside)))
        self.own = [own.copy() for own in self.own]
        for own, mask, fits in zip(self.own, aside, others):
            own[mask] = fits.params
        _count_in(problem, fit, stacked(others))
        return fit

    def run(
        self, values: Floats, starts: list[Floats], sample: Chunk, steps: int | None
    ) -> _Minimum | None:
        problem, groups, is_shared, outer = self.problem, self.groups, self.is_shared, self.outer
        self.own, fit = starts, None
        for _ in range(_MOST_ROUNDS):
            held = held_at(problem.at_factors(fit.factors) if fit else problem, is_shared, values)
            apart = groups.map(partial(fit_apart, held), self.own)
            own, losses, squares = zip(*apart)
            if fit and not sum(losses) < fit.objective * (1 - _ROUND_GAIN):
                break
            self.own, self.least = list(own), _NOTHING_SEEN
            if problem.levels > 1:  # to begin with, or the columns' units would steer the groups
                sizes = np.sqrt(sum(squares))
                outer = self.outer = replace(outer, factors=1 / np.where(sizes > 0, sizes, 1.0))
            effort = Effort(COARSE, steps or OUTER_STEPS)
            fit = joint.solve_outer(outer, sample, values, effort, self.total_for)
            if fit.has_failed:
                return None
            has_own_shapes = (problem.is_shape & ~is_shared).any()
            if fit.status != state.CONVERGED and has_own_shapes and not steps:
                fit = self.without_runaways(fit, sample, effort)
            values = fit.params.copy()
            if problem.noise.loss or not has_own_shapes:
                break
        assert fit is not None
        inner = joint.inner_at(problem, is_shared, values, fit)
        refit = partial(_refit, inner, False, self.needs_precision)
        return _Minimum(fit, stacked(groups.map(refit, self.own)), self.own)

    def put_in_order(self, best: _Minimum, sample: Chunk, steps: int | None) -> _Minimum:
        """Peaks may have passed each other on the way, and a hill may have turned over."""
        is_fitted = ~best.fits.has_failed
        params = best.fits.params[is_fitted]
        moved = in_order(self.problem, params)
        if (moved == params).all() or np.ptp(moved[:, self.is_shared], axis=0).any():
            return best
        found = self.run(moved[0], [in_order(self.problem, own) for own in best.own], sample, steps)
        return best if found is None or self.is_better(best, found) else found

    def is_better(self, found: _Minimum, other: _Minimum) -> bool:
        """A fit that leaves out more groups has fewer errors to add up, which is no merit."""
        if found.fits.has_failed.sum() != other.fits.has_failed.sum():
            return bool(found.fits.has_failed.sum() < other.fits.has_failed.sum())
        fits = found.fits
        if other.shared.robust_scale:  # robust losses compare only at one scale
            inner = joint.inner_at(self.problem, self.is_shared, found.shared.params, other.shared)
            fits = stacked(self.groups.map(partial(_refit, inner, False, False), found.own))
        return bool(np.nansum(fits.objective) < np.nansum(other.fits.objective) * (1 - _ROUND_GAIN))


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
    roots, is_own = _own_roots(fits, is_shared), fits.states == state.FREE
    roots *= np.sqrt(shared.variance)
    for j in np.flatnonzero(is_shared):
        direction = shared.root[j]
        followers = sum(direction[k] * fits.swept[:, k, :-1] for k in np.flatnonzero(direction))
        roots[:, j] = direction - np.where(is_own, followers, 0.0)
    fits.root[:] = roots


def solve_nonlinear(
    problem: Problem, groups: Groups, is_shared: Any, starts: list[Floats], steps: int | None
) -> JointFit:
    """`starts` has, for each part, a row for each group."""
    heard = witnesses.most_telling(problem, groups, starts)
    values, needs_precision = propose(problem, is_shared, heard)
    if is_shared[list(problem.areas)].any():  # then all groups have peaks, or all have dips
        problem = problem.signed_as(values)
    descent, sample = _Descent(problem, groups, is_shared, needs_precision), heard.curves.chunk
    if (best := descent.run(values, starts, sample, steps)) is None:
        raise SymfitError(
            f"No group can be fitted with these shared values. Give {option('start')}."
        )
    for _ in range(_MOST_APPEALS if (problem.is_shape & is_shared).any() and not steps else 0):
        if (new := witnesses.worst_fitted(groups, starts, best.fits, heard)) is None:
            break
        values = propose(problem, is_shared, new, (best.shared.params, heard)).values
        if np.array_equal(values, best.shared.params):
            break
        found, heard = descent.run(values, starts, sample, steps), witnesses.joined([heard, new])
        if found is None or not descent.is_better(found, best):
            break
        best = found
    best = descent.put_in_order(best, sample, steps)
    _join_errors(best.fits, best.shared, is_shared)
    return joint.finished(problem, is_shared, best.shared, best.fits, bool(steps))
