"""Share parameters of a model that is linear in them, with each group centred as a lone fit is."""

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
from symfit.engine.core.shape import Shape
from symfit.engine.core.state import COARSE, EPSILON, Request
from symfit.engine.outcome import Outcome, stacked
from symfit.errors import SymfitError
from symfit.formula.language.parse import parse
from symfit.formula.language.tree import evaluate
from symfit.solve.passes import solve_each
from symfit.solve.problem import Problem
from symfit.solve.shared import joint, witnesses
from symfit.solve.shared.axes import Axes, Polynomials, rounded
from symfit.solve.shared.joint import INNER, OUTER_STEPS, JointFit, held_at

# Past this inflation, doubles give the errors fewer than 12 digits, so the axes are turned. A turn
# gains up to 13 digits, and pairs have 32.
_MOST_INFLATION, _MOST_TURNS = 4e3, 3
# The active-set method ends long before this many solves for each shared parameter.
_MOST_EXCHANGES = 8
# A last step below this share of the position, or of its error, is rounding: it needs no pass.
_NO_MOVE = 1e-13


class _Minimum(NamedTuple):
    problem: Problem  # along the axes
    axes: Axes
    shared: Outcome
    fits: Outcome | None  # of the groups, if the last pass has left them

    @property
    def values(self) -> Floats:
        return rounded(self.axes.at(self.shared.params))


def _freed(problem: Problem, which: Any) -> Problem:
    """Without the bounds on some parameters."""
    lower, upper = np.where(which, -np.inf, problem.lower), np.where(which, np.inf, problem.upper)
    return replace(problem, lower=lower, upper=upper)


def _fit_each(problem: Problem, keeps_weights: bool, part: Part) -> Outcome:
    effort, (chunk, spans) = INNER._replace(keeps_weights=keeps_weights), part.curves
    fits = solve_each(problem, chunk, problem.zero_start, effort, tasks.PART, spans)
    fits[part.curves.sizes < problem.free_count] = Outcome.failed((), fits.columns, tasks.PART)
    return fits


def _reduce(problem: Problem, keeps_weights: bool, part: Part) -> Floats:
    """What a worker returns."""
    return _summed(_fit_each(problem, keeps_weights, part))


def _summed(fits: Outcome) -> Floats:
    has_failed = fits.has_failed
    return np.einsum("ij->j", fits.values[~has_failed] if has_failed.any() else fits.values)


def _principal_axes(gram: Floats, is_shared: Any) -> Floats:
    """Combinations of the axes, in rows, whose effects on the curves are orthogonal."""
    turn, used = np.eye(len(is_shared)), np.flatnonzero(is_shared & (gram.diagonal()[:-1] > 0))
    block, lengths = np.ix_(used, used), np.sqrt(gram.diagonal()[used])
    turn[block] = np.linalg.eigh(gram[block] / lengths / lengths[:, None])[1].T / lengths
    return turn


class _Fitter:
    def __init__(self, problem: Problem, groups: Groups, sample: Chunk, steps: int | None) -> None:
        self.groups, self.sample, self.steps = groups, sample, steps or OUTER_STEPS
        self.polynomials = Polynomials(problem, *_frame(problem, self.sample))

    def total(self, problem: Problem, keeps_weights: bool) -> Outcome:
        sums = self.groups.map(partial(_reduce, problem, keeps_weights))
        return Outcome(np.sum(sums, axis=0), problem.engine.columns)

    def each(self, problem: Problem) -> Outcome:
        return stacked(self.groups.map(partial(_fit_each, problem, False)))

    def along(self, problem: Problem, is_shared: Any, axes: Axes) -> _Minimum:
        """With no bounds on the shared parameters."""
        count, shape = len(is_shared), self.polynomials.shape_along(axes)
        problem = replace(_freed(problem, is_shared), shape=shape)
        plain = Shape(shape.variables, shape.is_linear, shape.is_signal, shape.is_transformed)
        outer = replace(problem, fixed=~is_shared, is_reduced=True, shape=plain)

        point, fits = np.zeros(count), None

        def total_for(request: Request) -> Outcome:
            nonlocal point, fits
            inner = joint.inner(problem, is_shared, request.point, request.bend)
            if problem.noise.loss or not request.point[is_shared].any():
                return self.total(inner, bool(request.stretch))
            # Least squares are likely to end after one step, so this pass may be the last.
            point, fits = request.point.copy(), self.each(inner)
            return Outcome(_summed(fits), fits.columns)

        effort = Effort(COARSE, self.steps, EPSILON)  # an undamped step is exact
        fit = joint.solve_outer(outer, self.sample, np.zeros(count), effort, total_for)
        if fit.has_failed:
            raise SymfitError(
                "No group can be fitted. Check for infinities, or share more parameters."
            )
        is_still = abs(fit.params - point) <= _NO_MOVE * (abs(point) + fit.stderr)
        if fits and is_still[is_shared].all():
            fit.params[:] = point
        else:
            fits = None
        fit.params[~is_shared] = 0.0  # which their bounds may have moved
        return _Minimum(problem, axes, fit, fits)

    def unbounded(self, problem: Problem, is_shared: Any) -> _Minimum:
        """Groups that lie far apart, or press on their bounds, may call for other axes.

        A group that meets a bound is a steep wall to the shared parameters. From outside, steps
        would only creep up to it; so they begin inside, at the fit that has no bounds.
        """
        axes = self.polynomials.axes(problem, is_shared)
        found = self.along(_freed(problem, ~problem.fixed), is_shared, axes)
        is_walled: Any = np.isfinite([problem.lower, problem.upper])[
            :, ~is_shared & ~problem.fixed
        ].any()
        for _ in range(_MOST_TURNS):
            has_stalled = found.shared.status == state.STALLED
            if not (is_walled or has_stalled or found.shared.inflation > _MOST_INFLATION):
                break
            position, bend = found.shared.params, found.shared.robust_scale
            walled = replace(_freed(problem, is_shared), shape=found.problem.shape)
            gram = self.total(joint.inner(walled, is_shared, position, bend), False).swept
            axes = found.axes.turned(position, _principal_axes(gram, is_shared))
            found, is_walled = self.along(problem, is_shared, axes), False
        return found

    def within_bounds(self, problem: Problem, is_shared: Any) -> tuple[_Minimum, Any]:
        """The minimum, and which shared parameters a bound pins there.

        Bounds are no box along the axes, so the engine's active-set method is followed from here.
        """
        lower, upper = problem.lower, problem.upper
        trial, is_pinned = np.clip(0.0, lower, upper), np.zeros_like(is_shared)
        tried: set[tuple[bytes, bytes]] = set()
        for _ in range(_MOST_EXCHANGES * is_shared.sum() ** 2):
            found = self.unbounded(held_at(problem, is_pinned, trial), is_shared & ~is_pinned)
            target = np.where(is_shared, found.values, trial)
            allowed = target.clip(lower, upper)
            if (is_blocked := allowed != target).any():
                shares = np.where(is_blocked, (allowed - trial) / (target - trial), np.inf)
                first = shares.argmin()
                trial = (trial + shares[first] * (target - trial)).clip(lower, upper)
                trial[first], is_pinned[first] = allowed[first], True
                continue
            # Let each pinned parameter go in turn: one that presses on its bound is pinned again.
            trial, best = target, (found, is_pinned.copy())
            for j in np.flatnonzero(is_pinned):
                if (release := (j.tobytes(), trial.tobytes())) not in tried:
                    tried.add(release)
                    is_pinned[j] = False
                    break
            else:
                break
        return best


def _frame(problem: Problem, sample: Chunk) -> tuple[Floats, Floats]:
    """The middle of each feature and its reach."""
    shape, count = problem.engine.shape, len(problem.engine.shape.origins)
    data = dict(zip(problem.equation.variables, sample.variables))
    centres, reaches = np.array(shape.origins, dtype=np.float64), np.ones(count)
    for f, text in enumerate(problem.kernel.blueprint.features):
        values = np.atleast_1d(evaluate(parse(text).model, data))
        if len(values := np.sort(values[np.isfinite(values)])):
            centres[f], reaches[f] = values[len(values) // 2], np.ptp(values)
    return centres, reaches


def _in_parameters(found: _Minimum, fits: Outcome, is_free: Any) -> None:
    """Turn the shared fit from the axes back to the parameters, and join the groups' errors."""
    shared, values = found.shared, found.values
    moves, root = fits.moves, shared.root[is_free]
    inherited = np.einsum("jk,gki->gji", root[:, is_free], moves[:, is_free])
    is_own = (fits.states == state.FREE) | (fits.states == state.DEPENDENT)
    moves *= (np.sqrt(shared.variance) * is_own)[..., None]
    moves[:, is_free] = inherited
    terms = fits.centred_root.shape[-1]
    fits.centred_root[:], fits.root[:] = moves[..., :terms], moves[..., terms:]
    directions = rounded(found.axes.directions)
    shared.root[:] = shared.root @ directions
    fits.root[..., is_free] = shared.root[:, is_free]
    fits.params[np.ix_(~fits.has_failed, is_free)] = values[is_free]
    is_dependent = directions[shared.states == state.DEPENDENT].any(axis=0)
    shared.states[is_free] = np.where(is_dependent, state.DEPENDENT, state.FREE)[is_free]
    shared.params[:], shared.stderr[:] = values, np.linalg.norm(shared.root, axis=0)


def solve_linear(
    problem: Problem, groups: Groups, is_shared: Any, starts: list[Floats], steps: int | None
) -> JointFit:
    """`starts` has, for each part, a row for each group. Their values do not matter."""
    sample = witnesses.most_telling(problem, groups, starts).curves.chunk
    fitter = _Fitter(problem, groups, sample, steps)
    found, is_pinned = fitter.within_bounds(problem, is_shared)
    shared, is_free = found.shared, is_shared & ~is_pinned
    inner = joint.inner(found.problem, is_free, shared.params, shared.robust_scale)
    fits = found.fits or fitter.each(inner)
    _in_parameters(found, fits, is_free)
    sides = np.where(shared.params == problem.lower, state.AT_LOWER, state.AT_UPPER)
    shared.states[is_pinned] = sides[is_pinned]
    return joint.finished(problem, is_shared, shared, fits, bool(steps))
