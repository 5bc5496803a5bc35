"""The explicit method: Dormand and Prince's of order 8, as in Hairer's code DOP853.

Its error is estimated at orders 5 and 3, and three more stages give a polynomial of order 7 within
the step (Hairer, Nørsett and Wanner, 1993, section II.10).
"""

from __future__ import annotations

import math

from symfit.engine.core.jit import compiled
from symfit.engine.core.machine import after
from symfit.engine.states.control import weigh_errors
from symfit.engine.states.lanes import all_lanes, as_lanes, constants, lane_sum
from symfit.engine.states.path import Lanes, Path
from symfit.engine.states.system import find_slopes, mixed, pace, stage
from symfit.engine.states.tableau import DOP_CURVE, DOP_ERRORS, DOP_NODES, DOP_STAGES

# The stage that gives the slope at the end of the step, and with it the next step's first.
LAST_STAGE = 12
# Hairer's estimate is for the end of a step, and a slow state can hide a fast one from it. Within a
# step of this many time constants, the error is that of order 5; and beyond, it soars.
_SPANNED = 4.0
_ALL_STAGES = len(DOP_NODES)
_dop_nodes = constants("dop_nodes", DOP_NODES)
_dop_stages = constants(
    "dop_stages", [[*row, *[0.0] * (_ALL_STAGES - len(row))] for row in DOP_STAGES]
)
_dop_errors, _dop_curve = constants("dop_errors", DOP_ERRORS), constants("dop_curve", DOP_CURVE)


@compiled
def _take_stages(path: Path, time: float, length: float, first: int, last: int, at: Lanes) -> None:
    """`at` is left with the states of the last."""
    size, now, stages = path.size, as_lanes(path.now), stage(path, 0)
    for s in range(first, last):
        for i in range(size):
            at[i] = now[i] + length * mixed(_dop_stages(s), s, after(stages, i), size)
        find_slopes(path, time + _dop_nodes(0)[s] * length, at, after(stages, s * size))


@compiled
def step_explicitly(path: Path, length: float) -> float:
    """Try a step from `now` to `then`. Return its error, as a share of what is allowed."""
    _take_stages(path, path.end, length, 1, LAST_STAGE + 1, as_lanes(path.then))
    weigh_errors(path, length)
    size, stages, weights = path.size, stage(path, 0), as_lanes(path.weights)
    fifth = third = all_lanes(0.0)
    for i in range(size):
        weight = length * weights[i]
        # The last stage has no weight, but shows if the rates are not finite at the end.
        high = weight * mixed(_dop_errors(0), LAST_STAGE + 1, after(stages, i), size)
        low = weight * mixed(_dop_errors(1), LAST_STAGE, after(stages, i), size)
        fifth, third = fifth + high * high, third + low * low
    squares = lane_sum(fifth)
    if squares == 0.0:
        return 0.0
    spanned = (length * pace(path) / _SPANNED) ** 2
    within = spanned * (1.0 + spanned**4) * math.sqrt(squares)
    return max(squares / math.sqrt(squares + 0.01 * lane_sum(third)), within)


@compiled
def draw_explicit_curve(path: Path) -> None:
    size, length, stages, curve = path.size, path.length, stage(path, 0), as_lanes(path.curve)
    _take_stages(path, path.start, length, LAST_STAGE + 1, _ALL_STAGES, as_lanes(path.probe))
    now, then = as_lanes(path.now), as_lanes(path.then)
    for i in range(size):
        change, first, last = then[i] - now[i], stages[i], stages[LAST_STAGE * size + i]
        curve[i], curve[size + i], curve[2 * size + i] = now[i], change, length * first - change
        curve[3 * size + i] = 2.0 * change - length * (first + last)
        for k in range(4):
            term = mixed(_dop_curve(k), _ALL_STAGES, after(stages, i), size)
            curve[(4 + k) * size + i] = length * term
