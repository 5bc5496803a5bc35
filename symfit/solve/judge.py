"""Say how fits ended. Lone fits, the curves of a batch and shared fits all come here.

The engine marks a fit as plain where its figures leave nothing to look into. The rest are judged
side by side, and only a doubt that the figures cannot settle costs another solve.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from symfit.data.table import Floats
from symfit.engine.core import state
from symfit.engine.outcome import Outcome
from symfit.engine.tasks import CANCELLING, PLAIN, VAGUE
from symfit.solve.problem import Problem

Refit = Callable[[Problem, Floats], Outcome]  # solves the same rows again, from a start

# A parameter this near to either end of float64 was stopped there.
_EXTREME = 1e250
# Short of a minimum, an error that exceeds its parameter marks a runaway from this inflation on.
_RUNNING_INFLATION = 1e10
# A move of one standard error should cost one variance. Below this share of that it is free.
_FREE_MOVE = 1e-3
# Each try costs two solves, and runaways go together, so a few are enough.
_MOST_TRIES = 6
# Amplitudes cancel if they are within a factor of ten of each other and this many times the
# response's spread; the second figure is for those that already depend on each other.
_ALIKE, _HUGE, _LARGE = 10.0, 1e5, 1e3
# A modest amplitude fits worse if it raises the error by this share, far above any rounding.
_WORSE = 1e-6
# In an exact fit the errors are rounding, and an amplitude within so many of them is zero.
_ZERO_ERRORS = 30.0
# A parameter is moved by these factors to see whether the error rises on both sides: in stages, so
# that the others can follow it along a valley.
_SIDESTEPS = (1.1, 1.5, 2.5, 5.0)
# An amplitude within this share of its error, with the shapes held, is zero.
_NEAR_ZERO = 0.01


class Trouble(IntEnum):
    """In the order in which they are looked for."""

    NONE = 0
    FAILED = 1
    CUT_SHORT = 2  # by the caller's limit on the steps
    OUT_OF_RANGE = 3
    NO_DIGITS = 4
    DEPENDENT = 5
    ABSENT = 6  # a term's amplitude is zero, so its shape is free
    RAN_AWAY = 7
    STALLED = 8
    NO_MINIMUM = 9
    ONLY_NOISE = (
        10  # noise has a largest bump and a strongest frequency, and neither means anything
    )
    DEGENERATE = 11  # a minimum at finite values, where the slopes cannot tell parameters apart


_STATUSES = {
    "converged": [Trouble.NONE],
    "failed": [Trouble.FAILED],
    "step_limit": [Trouble.CUT_SHORT, Trouble.NO_DIGITS, Trouble.STALLED, Trouble.NO_MINIMUM],
    "diverged": [Trouble.OUT_OF_RANGE],
    "undetermined": [
        Trouble.DEPENDENT,
        Trouble.ABSENT,
        Trouble.RAN_AWAY,
        Trouble.ONLY_NOISE,
        Trouble.DEGENERATE,
    ],
}
STATUS_OF = np.array([next(s for s, ts in _STATUSES.items() if t in ts) for t in Trouble])


class Rulings(NamedTuple):
    """An entry for each fit."""

    trouble: Any
    culprits: Any  # a mask of the parameters that the trouble concerns
    explains_nothing: Any

    def of(self, which: Any) -> Rulings:
        return Rulings(*(part[which] for part in self))


def judge(
    problem: Problem,
    fits: Outcome,
    refit_for: Callable[[int], Refit] | None = None,
    is_cut_short: bool = False,
) -> Rulings:
    """`refit_for(i)` solves the rows of fit i. Without it, no doubt is followed up."""
    count = len(fits)
    rulings = Rulings(
        np.zeros(count, np.int8), np.zeros(fits.params.shape, bool), np.zeros(count, bool)
    )
    if len(doubtful := fits.has_signs(0, lacking=PLAIN).nonzero()[0]):
        refits = None if refit_for is None else lambda i: refit_for(int(doubtful[i]))
        with np.errstate(all="ignore"):
            found = _Trial(problem, fits[doubtful], refits).rule(is_cut_short)
        for part, values in zip(rulings, found):
            part[doubtful] = values
    return rulings


class _Trial:
    """Each method gives a mask with a row for each fit and a column for each parameter."""

    def __init__(
        self, problem: Problem, fits: Outcome, refit_for: Callable[[int], Refit] | None
    ) -> None:
        self.problem, self.fits, self.refit_for = problem, fits, refit_for
        self.sizes, self.spread = abs(fits.params), np.sqrt(fits.sst / fits.weight)[:, None]
        self.is_minimum = fits.status == state.CONVERGED
        self.is_amplitude = np.isin(np.arange(len(problem.fixed)), list(problem.roles.amplitudes))

    def rule(self, is_cut_short: bool) -> Rulings:
        problem, fits = self.problem, self.fits
        trouble, culprits = np.zeros(len(fits), np.int8), np.zeros(self.sizes.shape, bool)

        def note(kind: Trouble, mask: Any) -> None:
            is_new = (mask if mask.ndim == 1 else mask.any(axis=1)) & (trouble == Trouble.NONE)
            trouble[is_new] = kind
            if mask.ndim == 2:
                culprits[is_new] = mask[is_new]

        note(Trouble.FAILED, fits.has_failed)
        note(Trouble.CUT_SHORT, (fits.status == state.STEP_LIMIT) & is_cut_short)
        note(Trouble.OUT_OF_RANGE, self.extreme())
        # Least squares in linear parameters have a minimum, so those cannot run away.
        note(Trouble.NO_DIGITS, (fits.status == state.STALLED) & self.is_linear_squares())
        dependent = fits.states == state.DEPENDENT
        note(Trouble.DEPENDENT, dependent & ~self.ran_into(dependent, trouble == Trouble.NONE))
        note(Trouble.ABSENT, self.absent())
        note(Trouble.RAN_AWAY, dependent)
        note(Trouble.RAN_AWAY, self.cancelling())
        note(Trouble.RAN_AWAY, self.unbounded(trouble == Trouble.NONE))
        for i in np.flatnonzero((trouble == Trouble.RAN_AWAY) & bool(self.refit_for)).tolist():
            if self.is_at_rest(i, culprits[i]):
                trouble[i] = Trouble.DEGENERATE
        note(Trouble.STALLED, fits.status == state.STALLED)
        note(Trouble.NO_MINIMUM, fits.status == state.STEP_LIMIT)

        # A flat line is a fine answer.
        has_shape = problem.plain.is_shape.any() and problem.free_count > 1
        is_idle = fits.is_flat & (fits.dof > 0) & bool(has_shape)
        is_idle &= STATUS_OF[trouble] != "step_limit"
        note(Trouble.ONLY_NOISE, is_idle & problem.roles.is_placed)
        return Rulings(trouble, culprits, is_idle)

    def is_linear_squares(self) -> bool:
        return bool(self.problem.is_linear.all()) and not self.problem.noise.loss

    def extreme(self) -> Any:
        is_extreme = (self.sizes > _EXTREME) | ((self.sizes < 1 / _EXTREME) & (self.sizes > 0))
        return is_extreme & ~self.problem.fixed & ~self.fits.is_sound[:, None]

    def ran_into(self, dependent: Any, is_open: Any) -> Any:
        """Whether amplitudes cancel each other only because ever larger ones fit ever better."""
        sizes, found = (
            np.where(dependent & self.problem.is_linear, self.sizes, 0.0),
            ~self.is_minimum,
        )
        is_suspect = is_open & self.is_minimum & (sizes > _LARGE * self.spread).any(axis=1)
        if self.refit_for and not self.problem.is_centred:
            for i in np.flatnonzero(is_suspect).tolist():
                fit, j = self.fits[i], int(sizes[i].argmax())
                start = fit.params.copy()
                start[j] = np.copysign(self.spread[i, 0], start[j])
                modest = self.refit_for(i)(self.problem.holding_one(j), start)
                found[i] = modest.objective > fit.objective * (1 + _WORSE) + state.EXACT * fit.sst
        return found[:, None]

    def absent(self) -> Any:
        """The shape of each term that an exact fit does without."""
        is_zero, found = (
            self.sizes <= _ZERO_ERRORS * self.fits.stderr,
            np.zeros_like(self.sizes, bool),
        )
        if self.problem.noise.column:  # the errors then are not the rounding
            return found
        for members in map(list, self.problem.roles.components):
            if amplitudes := [j for j in members if self.is_amplitude[j]]:
                found[:, members] |= is_zero[:, amplitudes].all(axis=1, keepdims=True)
        return found & self.problem.is_shape & self.fits.is_exact[:, None]

    def cancelling(self) -> Any:
        """Huge opposite amplitudes, which stopped growing only where rounding hid the gain."""
        sizes = self.sizes * self.problem.is_linear
        largest = (sizes * self.is_amplitude).max(axis=1, keepdims=True)
        is_huge = (sizes > np.maximum(largest / _ALIKE, _HUGE * self.spread)) & (
            sizes < _ALIKE * largest
        )
        is_suspect = self.is_minimum & (self.fits.inflation > CANCELLING)
        return is_huge & (is_suspect & (is_huge.sum(axis=1) > 1))[:, None]

    def unbounded(self, is_open: Any) -> Any:
        """The parameters along which the error keeps falling, or never rises."""
        fits = self.fits
        is_vague = fits.stderr > VAGUE * self.sizes
        is_loose = (fits.stderr > self.sizes) & (fits.inflation > _RUNNING_INFLATION)[:, None]
        found = (is_vague | is_loose) & ~self.is_minimum[:, None]
        # A phase costs little to move because it comes round again.
        suspects = is_vague & self.problem.is_shape
        suspects[:, list(self.problem.roles.phases)] = False
        is_tried = is_open & self.is_minimum & ~fits.is_exact & suspects.any(axis=1)
        for i in np.flatnonzero(is_tried & (self.refit_for is not None)).tolist():
            if any(self.moves_freely(i, j) for j in np.flatnonzero(suspects[i])[:_MOST_TRIES]):
                found[i] = is_vague[i]
        return found

    def is_at_rest(self, i: int, suspects: Any) -> bool:
        """Whether the error rises on both sides of each suspect, so that none has run away."""
        assert self.refit_for is not None
        problem, fit = self.problem, self.fits[i]
        if problem.is_centred:
            return False
        if (suspects & problem.is_linear).any():  # an amplitude of zero has no size to step by
            errors = self.refit_for(i)(problem.holding(problem.is_shape), fit.params).stderr
            suspects = suspects & ~(problem.is_linear & (self.sizes[i] < _NEAR_ZERO * errors))
        tried = np.flatnonzero(suspects)[:_MOST_TRIES].tolist()
        return bool(tried) and all(self.rises(i, j, way) for j in tried for way in (1, -1))

    def rises(self, i: int, j: int, way: int) -> bool:
        """Whether the error rises, or a bound is met, as a parameter grows (1) or shrinks (-1)."""
        assert self.refit_for is not None
        problem, fit, refit = self.problem, self.fits[i], self.refit_for(i)
        # A runaway stops where rounding takes over, and beyond it the error rises by that much.
        margin = max(_FREE_MOVE * fit.objective / max(fit.dof, 1), _WORSE * fit.sst)
        start = fit.params.copy()
        for factor in _SIDESTEPS:
            start[j] = fit.params[j] * factor**way
            if not problem.lower[j] <= start[j] <= problem.upper[j]:
                return True
            moved = refit(problem.holding_one(j), start)
            if moved.objective > fit.objective + margin:
                return True
            if not moved.objective > fit.objective:
                break
            start = moved.params.copy()
        return False

    def moves_freely(self, i: int, j: int) -> bool:
        assert self.refit_for is not None
        problem, fit, refit = self.problem, self.fits[i], self.refit_for(i)
        held, allowed = problem.holding_one(j), fit.objective * (1 + _FREE_MOVE / fit.dof)
        if problem.noise.loss:  # which one outlier can fill, and which compares only at one scale
            held = held.at_scales_of(fit)
            allowed = fit.objective + _FREE_MOVE * fit.variance
        for sign in (1, -1):
            start = fit.params.copy()
            start[j] += sign * fit.stderr[j]
            if problem.lower[j] <= start[j] <= problem.upper[j]:
                if refit(held, start).objective <= allowed:
                    return True
        return False
