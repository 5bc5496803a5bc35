"""Share parameters of a model that is linear in them, with each group centred as a lone fit is."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from symfit.data.rows.chunk import Chunk, Curves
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
from symfit.solve.shared import witnesses
from symfit.solve.shared.axes import Axes, Polynomials, rounded
from symfit.solve.shared.joint import Division, JointFit, finished, held_at
from symfit.solve.shared.members import INNER, Answer, Members
from symfit.solve.shared.outer import OUTER_STEPS, solve_outer

# Past this inflation, doubles give the errors fewer than 12 digits, so the axes are turned. A turn
# gains up to 13 digits, and pairs have 32.
_MOST_INFLATION, _MOST_TURNS = 4e3, 3
# A position of so many standard errors has too few digits left to stand against a wall.
_FAR = 1e6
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


def _has_walls(problem: Problem, is_shared: Any) -> bool:
    """Whether any of a group's own parameters has a bound."""
    return bool(problem.is_bounded[~is_shared & ~problem.fixed].any())


def _fit_each(problem: Problem, effort: Effort, curves: Curves) -> Outcome:
    """A group may press on a bound by less than the last digit of its parameter. It then lands
    exactly there, as if free; but the shared parameters must see the wall."""
    fits = solve_each(problem, curves.chunk, problem.zero_start, effort, tasks.PART, curves.spans)
    fits[curves.sizes < problem.free_count] = Outcome.failed((), fits.columns, tasks.PART)
    for side, limits, way in (
        (state.AT_LOWER, problem.lower, -1),
        (state.AT_UPPER, problem.upper, 1),
    ):
        for j in np.flatnonzero(np.isfinite(limits) & ~problem.fixed):
            on = np.flatnonzero(
                (fits.params[:, j] == limits[j]) & (fits.states[:, j] == state.FREE)
            )
            if len(on):
                held = held_at(problem, np.arange(len(limits)) == j, limits)
                pinned = _fit_each(held, effort, curves.some(on))
                pinned.states[:, j], presses = side, way * pinned.swept[:, j, -1] > 0
                fits[on[presses]] = pinned[presses]
    return fits


def _fit_part(problem: Problem, effort: Effort, part: Part) -> Outcome:
    return _fit_each(problem, effort, part.curves)


def _summed(fits: Outcome) -> Outcome:
    fitted = fits[~fits.has_failed] if fits.has_failed.any() else fits
    return Outcome(np.einsum("ij->j", fitted.values), fits.columns)


class _Afresh(Members):
    """Doubles may not hold a group's curve in its parameters, so each pass solves it from none."""

    def __init__(self, division: Division, groups: Groups, starts: list[Floats]) -> None:
        super().__init__(division, groups, [np.broadcast_to(0.0, own.shape) for own in starts])
        self.drops_failures = True
        self.last: tuple[Floats, Outcome] | None = None  # a point, and the groups' fits there

    def each(self, bend: float, values: Floats, keeps_weights: bool = False) -> Outcome:
        division, effort = self.division, INNER._replace(keeps_weights=keeps_weights)
        inner = held_at(division.inner(bend, np.empty(0)), division.is_shared, values)
        return stacked(self.groups.map(partial(_fit_part, inner, effort)))

    def answer(self, request: Request, tolerance: float) -> Answer:
        problem, is_shared = self.division.problem, self.division.is_shared
        # Least squares are likely to end after one step, and so is a robust fit without weights.
        may_be_last = request.point[is_shared].any() if not problem.noise.loss else request.bend
        may_be_last = may_be_last and not request.stretch
        if not (may_be_last or _has_walls(problem, is_shared)):
            return super().answer(request, tolerance)
        fits = self.each(request.bend, request.point, bool(request.stretch))
        self.last = None if request.stretch else (request.point.copy(), fits)
        return Answer([], _summed(fits))

    def keep(self, answer: Answer) -> None:
        pass


def _principal_axes(gram: Floats, is_shared: Any) -> Floats:
    """Combinations of the axes, in rows, whose effects on the curves are orthogonal."""
    turn, used = np.eye(len(is_shared)), np.flatnonzero(is_shared & (gram.diagonal()[:-1] > 0))
    block, lengths = np.ix_(used, used), np.sqrt(gram.diagonal()[used])
    turn[block] = np.linalg.eigh(gram[block] / lengths / lengths[:, None])[1].T / lengths
    return turn


class _Fitter:
    def __init__(
        self, problem: Problem, groups: Groups, starts: list[Floats], steps: int | None
    ) -> None:
        self.groups, self.starts, self.steps = groups, starts, steps or OUTER_STEPS
        self.sample = witnesses.most_telling(problem, groups, starts).curves.chunk
        self.polynomials = Polynomials(problem, *_frame(problem, self.sample))

    def members(self, problem: Problem, is_shared: Any) -> _Afresh:
        return _Afresh(Division(problem, is_shared), self.groups, self.starts)

    def along(self, problem: Problem, is_shared: Any, axes: Axes) -> _Minimum:
        """With no bounds on the shared parameters."""
        count, shape = len(is_shared), self.polynomials.shape_along(axes)
        problem = replace(_freed(problem, is_shared), shape=shape)
        plain = Shape(shape.variables, shape.is_linear, shape.is_signal, shape.is_transformed)
        outer = replace(problem, fixed=~is_shared, is_reduced=True, shape=plain)
        members = self.members(problem, is_shared)
        effort = Effort(COARSE, self.steps, EPSILON)  # an undamped step is exact
        fit = solve_outer(outer, self.sample, np.zeros(count), effort, [members])
        if fit.has_failed:
            raise SymfitError(
                "No group can be fitted. Check for infinities, or share more parameters."
            )
        point, fits = members.last or (np.zeros(count), None)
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
        is_walled = _has_walls(problem, is_shared)
        for turn in range(_MOST_TURNS + 1):
            shared = found.shared
            is_blurred = is_walled and (abs(shared.params) > _FAR * shared.stderr).any()
            is_due = shared.status == state.STALLED or shared.inflation > _MOST_INFLATION
            if turn == _MOST_TURNS and is_blurred and not shared.is_exact:
                shared.status, shared.signs = state.STALLED, 0
            if turn == _MOST_TURNS or not (is_due or is_blurred or (is_walled and not turn)):
                break
            walled = replace(_freed(problem, is_shared), shape=found.problem.shape)
            fits = self.members(walled, is_shared).each(shared.robust_scale, shared.params)
            axes = found.axes.turned(shared.params, _principal_axes(_summed(fits).swept, is_shared))
            found = self.along(problem, is_shared, axes)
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


def _join(fits: Outcome, shared: Outcome, is_shared: Any) -> None:
    """Give the groups, which have their joint roots, the other figures of the joint fit."""
    errors = np.sqrt(np.einsum("gij,gij->gj", fits.root, fits.root))
    if (shared.states == state.DEPENDENT).any():  # then so is whatever follows it
        errors[fits.states == state.FREE] = np.nan
    is_fitted = ~fits.has_failed
    fits.states[np.ix_(is_fitted, is_shared)] = shared.states[is_shared]
    fits.stderr[:] = np.where(fits.states == state.FREE, errors, np.nan)
    fits.dof[is_fitted], fits.steps[is_fitted] = shared.dof, shared.steps
    fits.variance[is_fitted] = shared.variance
    fits.mark(tasks.FLAT, False)


def solve_linear(
    problem: Problem, groups: Groups, is_shared: Any, starts: list[Floats], steps: int | None
) -> JointFit:
    """`starts` has, for each part, a row for each group. Their values do not matter."""
    fitter = _Fitter(problem, groups, starts, steps)
    found, is_pinned = fitter.within_bounds(problem, is_shared)
    shared, is_free = found.shared, is_shared & ~is_pinned
    members = fitter.members(found.problem, is_free)
    fits = found.fits or members.each(shared.robust_scale, shared.params)
    _in_parameters(found, fits, is_free)
    sides = np.where(shared.params == problem.lower, state.AT_LOWER, state.AT_UPPER)
    shared.states[is_pinned] = sides[is_pinned]
    _join(fits, shared, is_shared)
    return finished(Division(problem, is_shared), shared, fits.copy(tasks.ESTIMATE), bool(steps))
