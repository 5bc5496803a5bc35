"""Bring many rough starts downhill side by side, on a scale that suits rates.

A rate may be wrong by decades, and a step across zero makes a decay explode. So each step here is
in the logarithm of a parameter's size, down to a knee below which it is linear and the sign may
change. The damping is the same for all, so one that has little effect yet stays where it is.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.table import Floats
from symfit.engine import tasks
from symfit.engine.core.state import Tallies
from symfit.engine.outcome import Outcome
from symfit.solve.passes import ONE_STEP, solve_each
from symfit.solve.problem import Problem
from symfit.solve.start.runs import by_error

# The damping is a share of the error: at first, and its factors after a good and a failed step.
_FIRST_DAMPING, _EASING, _STIFFENING = 0.03, 0.15, 8.0
_LONGEST_STEP = 2.0  # in any one logarithm
# A run rests once its step promises less than this share of the error.
_LEAST_PROMISE = 2e-4
_LEAST_ERROR = 1e-20  # added to each, since the weights give the response a spread of about 1
# A step of the solver takes about so many passes, and a call from here as long as so much work.
_PASSES_A_STEP, _CALL = 1.5, 3000.0
_WORK = list(Tallies.kinds).index("work")


class Flock(NamedTuple):
    """Each array has a row for each run."""

    params: Floats
    knees: Floats
    errors: Floats

    def take(self, runs: Any) -> Flock:
        return Flock(*(each[runs] for each in self))

    def best(self, count: int) -> Flock:
        return self.take(by_error(self.errors)[:count])


class Budget:
    """Counts the integrator's work, which unlike the time is the same in every run."""

    def __init__(self, failure: float) -> None:
        self.spent, self.failure = 0.0, failure  # what a curve is charged that leaves no count

    def charge(self, fits: Outcome) -> None:
        work = np.nan_to_num(
            fits.tallies[:, _WORK] * (1 + _PASSES_A_STEP * fits.steps), nan=self.failure
        )
        self.spent += work.sum() + _CALL


class Course:
    """Some rows under one way of integrating."""

    def __init__(self, problem: Problem, chunk: Chunk, budget: Budget) -> None:
        self.problem, self.chunk, self.budget = problem, chunk, budget
        self.held, self.free = problem.holding(np.ones_like(problem.fixed)), ~problem.fixed

    def measure(self, params: Floats) -> tuple[Floats, Floats]:
        """Each one's error, or infinity; and the products of its derivatives and residuals."""
        fits = solve_each(self.held, self.chunk, params, ONE_STEP, tasks.PART)
        self.budget.charge(fits)
        is_finite = np.isfinite(fits.swept).all(axis=(1, 2))
        return np.where(is_finite, fits.sse + _LEAST_ERROR, np.inf), fits.swept

    def _propose(self, flock: Flock, gram: Floats, damping: Floats) -> tuple[Floats, Floats]:
        """The trials, and the share of each error that they promise to take away."""
        params, knees, lower, upper = *flock[:2], self.problem.lower, self.problem.upper
        pull = gram[:, :-1, -1]
        is_pinned = ((params <= lower) & (pull < 0)) | ((params >= upper) & (pull > 0))
        units = np.hypot(params, knees) * (self.free & ~is_pinned) / np.sqrt(flock.errors)[:, None]
        square, pull = gram[:, :-1, :-1] * units[:, None] * units[:, :, None], pull * units
        # Rounding must not make the matrix singular, however steep the curve is.
        ridge = damping[:, None] + 1e-12 * square.diagonal(axis1=1, axis2=2)
        square += ridge[:, None] * np.eye(len(lower))
        steps = np.nan_to_num(np.linalg.solve(square, pull[..., None])[..., 0])
        promise = (steps * pull).sum(axis=1)
        steps *= _LONGEST_STEP / np.maximum(abs(steps).max(axis=1, keepdims=True), _LONGEST_STEP)
        trials = (knees * np.sinh(np.arcsinh(params / knees) + steps)).clip(lower, upper)
        return np.where(self.free, trials, params), promise

    def descend(self, flock: Flock, steps: int) -> Flock:
        errors, gram = self.measure(flock.params)
        flock = Flock(flock.params.copy(), flock.knees, errors)
        damping = np.full(len(errors), _FIRST_DAMPING)
        moving = np.flatnonzero(np.isfinite(errors))
        for _ in range(steps):
            trials, promise = self._propose(flock.take(moving), gram[moving], damping[moving])
            is_hopeful = promise > _LEAST_PROMISE
            moving, trials = moving[is_hopeful], trials[is_hopeful]
            if not len(moving):
                break
            new_errors, new_gram = self.measure(trials)
            is_better = new_errors < errors[moving]
            damping[moving] *= np.where(is_better, _EASING, _STIFFENING)
            taken = moving[is_better]
            flock.params[taken], errors[taken] = trials[is_better], new_errors[is_better]
            gram[taken] = new_gram[is_better]
        return flock
