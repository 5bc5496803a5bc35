"""Profile-likelihood intervals: hold one parameter, fit the others, and see how the error rises.

The square root of that rise, in units of the noise, is linear in the parameter for a linear
model and nearly so for others, so a few secant steps find where it reaches the quantile.
That follows one valley of the error. Where it bends, a search at each end looks for a lower one.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from symfit.data.rows.stores import Rows
from symfit.data.table import Floats
from symfit.engine.calls import Effort
from symfit.engine.outcome import Outcome
from symfit.errors import SymfitError
from symfit.inference.fitted import Fitted, Interval
from symfit.solve.passes import solve_rows
from symfit.solve.problem import Problem
from symfit.solve.single import fit_rows

# Only the error of each fit is used, and that is off by the square of this tolerance.
_EFFORT = Effort(1e-5, 300)
_FURTHEST = 1e7  # standard errors, past which the interval is open
# Until the end is bracketed, the distance grows by this factor at most, so each start stays near.
_GROWTH = 3
# Past this many times the distance for a linear model, the straight line may have strayed.
_STRAYED = 2
# An end is found when the rise is within this share of the goal; or, where the rise jumps, when the
# bracket is within this share of the distance.
_NEAR_GOAL, _NARROW = 1e-6, 1e-9
# Growing to the furthest and then halving to the narrowest takes under 50; the rest is for secants.
_MOST_TRIES = 120
# If every end is within this share of a linear model's, the error is one bowl. A search costs as
# much as a hundred walks, so only other fits are searched.
_STRAIGHT = 0.1
# The search is this share of the distance past the end, so that the valley just left is above the
# goal there. A walk in a new valley starts with a short stride, as its direction is not known.
_BEYOND, _FIRST_STRIDE = 1e-5, 0.05
_MOST_VALLEYS = 12  # a wave has no end of them


class _Walk:
    """From the best fit to one end of parameter `j`. Distances are in its standard errors."""

    def __init__(
        self, best: Outcome, rows: Rows, problem: Problem, j: int, sign: float, goal: float
    ) -> None:
        self.best, self.rows, self.j, self.goal = best, rows, j, goal
        self.held = problem.holding_one(j)
        self.value, error = float(best.params[j]), float(best.stderr[j])
        self.unit = sign * error
        self.room = abs((problem.upper if sign > 0 else problem.lower)[j] - self.value) / error
        along = sign * best.root.T @ (best.root[:, j] / error)  # how the others follow it at first
        self.distance = self.follow(0.0, best.params, 0.0, along, min(goal, self.room))

    @property
    def end(self) -> float:
        return self.value + self.unit * self.distance

    @property
    def is_straight(self) -> bool:
        return abs(self.distance - self.goal) < _STRAIGHT * self.goal

    def rise_of(self, found: Outcome) -> float:
        return math.sqrt(max((found.objective - self.best.objective) / self.best.variance, 0.0))

    def follow(
        self, inside: float, params: Floats, last_rise: float, along: Floats, distance: float
    ) -> float:
        """Where the valley through `params`, at the distance `inside`, rises to the goal."""
        held, goal, room = self.held, self.goal, self.room
        last, outside = inside, math.inf
        for _ in range(_MOST_TRIES):
            start = params + along * (distance - inside)
            start[self.j] = self.value + self.unit * distance
            found = solve_rows(held, self.rows, start, _EFFORT)
            if not self.rise_of(found) < goal and distance > _STRAYED * goal:
                start[:] = np.where(held.fixed, start, params)
                again = solve_rows(held, self.rows, start, _EFFORT)
                found = found if found.objective <= again.objective else again
            rise = self.rise_of(found)
            if abs(rise - goal) < _NEAR_GOAL * goal or outside - inside < _NARROW * distance:
                break
            if rise < goal:
                if distance >= room or distance > _FURTHEST:
                    return float(room)
                along = (found.params - params) / (distance - inside)
                inside, params = distance, found.params
            else:
                outside = distance
            slope = (rise - last_rise) / (distance - last) if distance != last else math.nan
            last, last_rise = distance, rise
            secant = distance + (goal - rise) / slope if slope > 0 else math.nan
            if outside == math.inf:
                reach = _GROWTH * inside
                distance = min(secant if inside < secant < reach else reach, room)
            else:
                distance = secant if inside < secant < outside else (inside + outside) / 2
        return distance

    def search(self, distance: float) -> Outcome | None:
        """The best fit at this distance, found with no start."""
        start = self.held.start.copy()
        start[self.j] = self.value + self.unit * distance
        try:
            return fit_rows(replace(self.held, start=start), self.rows, start).outcome
        except SymfitError:  # the formula has no value there
            return None

    def go_on_in_other_valleys(self) -> None:
        """An end stands only if no fit at all lies below the goal just beyond it."""
        for _ in range(_MOST_VALLEYS if self.held.is_shape.any() else 0):
            beyond = self.distance * (1 + _BEYOND)
            found = self.search(beyond) if beyond < self.room else None
            if found is None or not (rise := self.rise_of(found)) < self.goal:
                return
            first = min(beyond * (1 + _FIRST_STRIDE), self.room)
            self.distance = self.follow(beyond, found.params, rise, 0 * found.params, first)


def profile(fit: Fitted, level: float) -> dict[str, Interval]:
    """An end is infinite, or at a bound, where the data set no limit on that side."""
    fit.refuse_if_joint("profile intervals")
    goal, problem, rows = fit.quantile(level), fit.problem, fit.rows
    if fit.noise.loss:
        problem = problem.at_bend(float(fit.outcome.robust_scale))
        # The loss is flatter than the squares by its mean slope, so its rise counts for more.
        goal *= math.sqrt(fit.outcome.mean_slope)
    errors, values = fit.stderr, fit.params
    intervals = {n: Interval(values[n] - e, values[n] + e) for n, e in errors.items()}
    pairs = {
        name: [_Walk(fit.outcome, rows, problem, j, sign, goal) for sign in (-1.0, 1.0)]
        for j, (name, error) in enumerate(errors.items())
        if error > 0
    }
    walks = [walk for pair in pairs.values() for walk in pair]
    if not all(walk.is_straight for walk in walks):
        for walk in walks:
            walk.go_on_in_other_valleys()
    return intervals | {name: Interval(low.end, high.end) for name, (low, high) in pairs.items()}
