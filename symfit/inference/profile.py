"""Profile-likelihood intervals: hold one parameter, fit the others, and see how the error rises.

The square root of that rise, in units of the noise, is linear in the parameter for a linear
model and nearly so for others, so a few secant steps find where it reaches the quantile.
"""

from __future__ import annotations

import math

import numpy as np

from symfit.data.rows.stores import Rows
from symfit.engine.calls import Effort
from symfit.engine.outcome import Outcome
from symfit.inference.fitted import Fitted, Interval
from symfit.solve.passes import solve_rows
from symfit.solve.problem import Problem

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


def _end(best: Outcome, rows: Rows, held: Problem, j: int, sign: float, goal: float) -> float:
    """One end of the interval of parameter `j`. Distances are in its standard errors."""
    value, error = float(best.params[j]), float(best.stderr[j])
    room = abs((held.upper if sign > 0 else held.lower)[j] - value) / error
    along = sign * best.root.T @ (best.root[:, j] / error)  # how the others follow it at first
    inside, inside_params = 0.0, best.params
    outside = math.inf
    last, last_rise, distance = 0.0, 0.0, min(goal, room)

    def rise_of(found: Outcome) -> float:
        return math.sqrt(max((found.objective - best.objective) / best.variance, 0.0))

    for _ in range(_MOST_TRIES):
        start = inside_params + along * (distance - inside)
        start[j] = value + sign * distance * error
        found = solve_rows(held, rows, start, _EFFORT)
        if not rise_of(found) < goal and distance > _STRAYED * goal:
            start[:] = np.where(held.fixed, start, inside_params)
            again = solve_rows(held, rows, start, _EFFORT)
            found = found if found.objective <= again.objective else again
        rise = rise_of(found)
        if abs(rise - goal) < _NEAR_GOAL * goal or outside - inside < _NARROW * distance:
            break
        if rise < goal:
            if distance >= room or distance > _FURTHEST:
                return value + sign * room * error
            along = (found.params - inside_params) / (distance - inside)
            inside, inside_params = distance, found.params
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
    return value + sign * distance * error


def profile(fit: Fitted, level: float) -> dict[str, Interval]:
    """An end is infinite, or at a bound, where the data set no limit on that side."""
    fit.refuse_if_joint("profile intervals")
    goal, intervals = fit.quantile(level), {}
    problem, rows = fit.problem, fit.rows
    if fit.noise.loss:
        problem = problem.at_bend(float(fit.outcome.robust_scale))
        # The loss is flatter than the squares by its mean slope, so its rise counts for more.
        goal *= math.sqrt(fit.outcome.mean_slope)
    for j, (name, error) in enumerate(fit.stderr.items()):
        if not error > 0:
            intervals[name] = Interval(fit.params[name] - error, fit.params[name] + error)
            continue
        held = problem.holding_one(j)
        intervals[name] = Interval(
            *(_end(fit.outcome, rows, held, j, sign, goal) for sign in (-1.0, 1.0))
        )
    return intervals
