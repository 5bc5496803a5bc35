"""Profile-likelihood intervals: hold one parameter, fit the others, and see how the error rises.

The square root of that rise, in units of the noise, is linear in the parameter for a linear
model and nearly so for others, so a few secant steps find where it reaches the quantile.
That follows one valley of the error. Where it bends, a search at each end looks for a lower one.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from symfit.data.rows.stores import Rows
from symfit.data.table import Floats
from symfit.engine.calls import Effort
from symfit.engine.outcome import Outcome
from symfit.errors import SymfitError
from symfit.inference.fitted import Fitted, Interval
from symfit.inference.uncertainty.blur import Blur
from symfit.solve.passes import solve_rows
from symfit.solve.problem import Problem
from symfit.solve.single import fit_rows

# Only the error of each fit is used, and that is off by the square of this tolerance.
EFFORT = Effort(1e-5, 300)
_FURTHEST = 1e7  # standard errors, past which the interval is open
# Until the end is bracketed, the distance grows by this factor at most, so each start stays near.
_GROWTH = 3
# A valley that bends is walked again in short strides, which do not step over a ridge.
_SLOW_GROWTH = 1.4
# Past this many times the distance for a linear model, the straight line may have strayed.
_STRAYED = 2
# An end is found when the rise is within this share of the goal; or, where the rise jumps, when the
# bracket is within this share of the end's scale.
_NEAR_GOAL, _NARROW = 1e-6, 1e-9
# Enough to halve the way back from a value that ran away to 1e40.
_MOST_TRIES = 200
# If every end is within this share of a linear model's, the error is one bowl. A search costs as
# much as a hundred walks, so only other fits are searched.
_STRAIGHT = 0.1
# The search is this share of the end's scale past it, so that the valley just left is above the
# goal there. A walk in a new valley starts with a short stride, as its direction is not known.
_BEYOND, _FIRST_STRIDE = 1e-4, 0.05
# Ridges are looked for at these shares of the scale before the end.
_PROBES = np.array([0.8, 0.6, 0.4, 0.2, 0.1])
_MOST_VALLEYS = 12  # a wave has no end of them
# An end is open if rounding made it, at so many times the best value; or if the fence did, so that
# a wider one takes this share off the rise.
_FAR, _RELIEF = 100, 0.01


class Walk:
    """From the best fit to one end of parameter `j`.

    A place is the parameter times `sign`, so it always rises. It is not counted from the best fit,
    whose value may have run so far away that no digits would be left for the end.
    """

    def __init__(
        self, best: Outcome, rows: Rows, problem: Problem, j: int, sign: float, goal: float
    ) -> None:
        self.best, self.rows, self.j, self.sign, self.goal = best, rows, j, sign, goal
        self.held, self.is_linear = problem.holding_one(j), not problem.is_shape.any()
        self.origin, self.error = sign * float(best.params[j]), float(best.stderr[j])
        self.bound = sign * float((problem.upper if sign > 0 else problem.lower)[j])
        # How the others follow it at first.
        self.along = sign * best.root.T @ (best.root[:, j] / self.error) / self.error
        self.follow(best, self.along, self.origin + goal * self.error, _GROWTH)

    @property
    def end(self) -> float:
        return self.sign * self.place

    @property
    def is_straight(self) -> bool:
        return abs((self.place - self.origin) / self.error - self.goal) < _STRAIGHT * self.goal

    def scale(self, place: float) -> float:
        return min(place - self.origin, abs(place) or math.inf)

    def solve(self, problem: Problem, start: Floats) -> Outcome:
        return solve_rows(problem, self.rows, start, EFFORT)

    def fit_afresh(self, start: Floats) -> Outcome:
        return fit_rows(replace(self.held, start=start), self.rows, start).outcome

    def rise_of(self, found: Outcome) -> float:
        return math.sqrt(max((found.objective - self.best.objective) / self.best.variance, 0.0))

    def follow(
        self, first: Outcome, along: Floats, place: float, growth: float, outside: float = math.inf
    ) -> None:
        """Walk from a fit below the goal to where its valley rises to it, trying `place` first."""
        held, goal, params = self.held, self.goal, first.params
        departure = inside = last = self.sign * float(params[self.j])
        last_rise = self.rise_of(first)
        place = min(max(place, math.nextafter(inside, math.inf)), self.bound)
        for _ in range(_MOST_TRIES):
            start = params + along * (place - inside)
            start[self.j] = self.sign * place
            found = self.solve(held, start)
            distance = (place - self.origin) / self.error
            may_have_strayed = growth == _SLOW_GROWTH or distance > _STRAYED * goal
            if may_have_strayed and not self.rise_of(found) < goal:
                start[:] = np.where(held.fixed, start, params)
                again = self.solve(held, start)
                found = found if found.objective <= again.objective else again
            rise = self.rise_of(found)
            narrowest = max(_NARROW * self.scale(place), 2 * math.ulp(place))
            if abs(rise - goal) < _NEAR_GOAL * goal or outside - inside <= narrowest:
                break
            if rise < goal:
                if place >= self.bound or distance > _FURTHEST:
                    place = self.bound
                    break
                along = (found.params - params) / (place - inside)
                inside, params = place, found.params
            else:
                outside = place
            slope = (rise - last_rise) / (place - last) if place != last else math.nan
            last, last_rise = place, rise
            secant = place + (goal - rise) / slope if slope > 0 else math.nan
            if outside == math.inf:
                reach = departure + growth * (inside - departure)
                place = min(secant if inside < secant < reach else reach, self.bound)
            else:
                place = secant if inside < secant < outside else (inside + outside) / 2
        self.place, self.params = place, found.params

    def search(self, place: float) -> Outcome | None:
        """A fit below the goal at this place, found with no start."""
        start = self.held.start.copy()
        start[self.j] = self.sign * place
        try:
            found = self.fit_afresh(start)
        except SymfitError:  # the formula has no value there
            return None
        return found if self.rise_of(found) < self.goal else None

    def ridge_before_end(self) -> float | None:
        """A place above the goal that was stepped over, as into a mirror image of the fit."""
        if math.isinf(self.place):
            return None
        start = self.params.copy()
        for place in self.place - self.scale(self.place) * _PROBES:
            start[self.j] = self.sign * place
            found = self.solve(self.held, start)
            if not self.rise_of(found) < self.goal and self.search(place) is None:
                return float(place)
        return None

    def is_end_artificial(self, blur: Blur, wider: Problem) -> bool:
        if self.place > _FAR * abs(self.origin) and blur.spoils(self.params):
            return True
        is_at_fence = (self.params == self.held.lower) & (self.params > wider.lower)
        is_at_fence |= (self.params == self.held.upper) & (self.params < wider.upper)
        if not is_at_fence.any():
            return False
        freed = self.solve(wider, self.params)
        return self.rise_of(freed) < (1 - _RELIEF) * self.goal

    def explore(self, blur: Blur) -> None:
        """Walk with care. An end stands only if no fit lies below the goal just beyond it."""
        if self.is_linear:  # it has one valley, and no ridge to step over
            return
        self.held, wider = blur.fences(self.held)
        first = self.origin + _FIRST_STRIDE * self.goal * self.error
        self.follow(self.best, self.along, first, _SLOW_GROWTH)
        if (ridge := self.ridge_before_end()) is not None:
            self.follow(self.best, self.along, (self.origin + ridge) / 2, _SLOW_GROWTH, ridge)
        for _ in range(_MOST_VALLEYS):
            if self.place < self.bound and self.is_end_artificial(blur, wider):
                self.place = self.bound
            scale = self.scale(self.place)
            beyond = self.place + _BEYOND * scale
            found = self.search(beyond) if beyond < self.bound else None
            if found is None or blur.spoils(found.params):
                return
            self.follow(
                found, np.zeros_like(found.params), beyond + _FIRST_STRIDE * scale, _SLOW_GROWTH
            )


def goal_and_problem(fit: Fitted, level: float) -> tuple[float, Problem]:
    """The rise at which an interval ends, and the problem in which it is measured."""
    if not fit.noise.loss:
        return fit.quantile(level), fit.problem
    # The loss is flatter than the squares by its mean slope, so its rise counts for more.
    goal = fit.quantile(level) * math.sqrt(fit.outcome.mean_slope)
    return goal, fit.problem.at_scales_of(fit.outcome)


def walk_ends(walks: Sequence[Walk], fit: Fitted, rows: Rows) -> Floats:
    """A row for each pair of walks, down and up."""
    if not all(walk.is_straight for walk in walks):
        with np.errstate(all="ignore"):
            blur = Blur(fit, rows)
            for walk in walks:
                walk.explore(blur)
    return np.reshape([walk.end for walk in walks], (-1, 2))


def profile(fit: Fitted, level: float) -> dict[str, Interval]:
    """An end is infinite, or at a bound, where the data set no limit on that side."""
    fit.refuse_if_joint("profile intervals", "Call profile() on the whole fit.")
    (goal, problem), rows = goal_and_problem(fit, level), fit.rows
    errors, values = fit.stderr, fit.params
    intervals = {n: Interval(values[n] - e, values[n] + e) for n, e in errors.items()}
    free = {name: j for j, (name, error) in enumerate(errors.items()) if error > 0}
    walks = [
        Walk(fit.outcome, rows, problem, j, s, goal) for j in free.values() for s in (-1.0, 1.0)
    ]
    ends = walk_ends(walks, fit, rows).tolist()
    return intervals | {name: Interval(*pair) for name, pair in zip(free, ends)}
