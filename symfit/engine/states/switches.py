"""Stop where a rate switches, and carry the sensitivities across.

A switch is a formula g whose sign decides a condition. The rates read on which side of it the curve
is, which stays the same throughout a step, so that they are smooth there. If the time of the switch
depends on a parameter, the sensitivities jump by the change in the rates times the derivative of
that time (Galán, Feehery and Barton, 1999).
"""

from __future__ import annotations

import math

from symfit.engine.core.jit import compiled, inlined
from symfit.engine.core.machine import after, as_floats
from symfit.engine.states.lanes import as_lanes
from symfit.engine.states.path import LANES, SWITCHES, TIME, Lanes, Path
from symfit.engine.states.system import chain, find_slopes, interpolate, stage, write_formulas

_MOST_HALVINGS = 64
# A state may cross a threshold and return within a step, which is therefore looked at so often.
_LOOKS_A_STEP = 8
_SPARE_STAGE = 1  # no longer needed once a step has its polynomial


@compiled
def _write_switches(path: Path, time: float, rows: Lanes) -> None:
    path.x[TIME] = path.origin + time
    write_formulas(path, SWITCHES, path.x, rows)


@inlined
def _side(path: Path, switch: int) -> float:
    value = path.formulas[(path.first_rows[SWITCHES] + switch) * path.vectors * LANES]
    return 1.0 if value > 0.0 else 0.0


@inlined
def _time_slope(path: Path, switch: int) -> float:
    """After the last switch's comes the rate at which the fastest wave turns."""
    return path.jacobian[path.first_links[path.first_rows[SWITCHES] + path.switch_count] + switch]


@compiled
def take_sides(path: Path) -> None:
    """At the start of a curve. One switch may lie inside another, so this is repeated."""
    path.sliding = -1
    for _ in range(path.switch_count):
        _write_switches(path, path.end, as_lanes(path.then))
        for switch in range(path.switch_count):
            path.x[path.variables + switch] = _side(path, switch)


@compiled
def _has_switched(path: Path, time: float, is_timed: bool) -> bool:
    """Any switch that depends on time alone, or else any other, along the last step."""
    rows = as_lanes(path.now) if is_timed else as_lanes(path.probe)
    if not is_timed:
        interpolate(path, time, rows)
    _write_switches(path, time, rows)
    first, last = (0, path.timed_count) if is_timed else (path.timed_count, path.switch_count)
    for switch in range(first, last):
        if _side(path, switch) != path.x[path.variables + switch] and switch != path.sliding:
            return True
    return not is_timed and _is_let_go(path, time, rows)


@compiled
def _is_let_go(path: Path, time: float, rows: Lanes) -> bool:
    if path.sliding < 0:
        return False
    find_slopes(path, time, rows, stage(path, _SPARE_STAGE))
    return not 0.0 < path.high_share < 1.0


@inlined
def _speed(path: Path, switch: int, slopes: Lanes) -> float:
    """How fast a switch's formula changes."""
    row, speed = path.first_rows[SWITCHES] + switch, _time_slope(path, switch)
    for link in range(path.first_links[row], path.first_links[row + 1]):
        speed += path.jacobian[link] * as_floats(slopes)[path.links[link] * path.vectors * LANES]
    return speed


@inlined
def _can_slide(path: Path, switch: int) -> bool:
    """Only one state at a time, at a threshold that stays where it is."""
    row = path.first_rows[SWITCHES] + switch
    has_one_state = path.first_links[row + 1] - path.first_links[row] == 1
    return has_one_state and _time_slope(path, switch) == 0.0 and path.sliding < 0


@compiled
def _close_in(path: Path, before: float, beyond: float, is_timed: bool) -> tuple[float, float]:
    for _ in range(_MOST_HALVINGS):
        middle = 0.5 * (before + beyond)
        if middle == before or middle == beyond:
            break
        if _has_switched(path, middle, is_timed):
            beyond = middle
        else:
            before = middle
    return before, beyond


@compiled
def next_timed_switch(path: Path, length: float) -> tuple[float, float]:
    """How far a step may go; and the first time beyond the switch that stops it, or else NaN."""
    _write_switches(path, path.end, as_lanes(path.now))
    turning = _time_slope(path, path.switch_count)
    length = 1.0 / turning if length * turning > 1.0 else length  # less than a quarter of a turn
    if not _has_switched(path, path.end + length, True):
        return length, math.nan
    before, beyond = _close_in(path, path.end, path.end + length, True)
    return before - path.end, beyond


@compiled
def end_at_switch(path: Path) -> None:
    """Cut the last step short where a state first crosses a threshold."""
    before = path.start
    for look in range(1, _LOOKS_A_STEP + 1):
        beyond = path.start + path.length * (look / _LOOKS_A_STEP)
        if _has_switched(path, beyond, False):
            path.end, path.is_at_switch = _close_in(path, before, beyond, False)[1], True
            interpolate(path, path.end, as_lanes(path.then))
            return
        before = beyond


@compiled
def cross_switches(path: Path) -> bool:
    """Change sides at `now`, one switch at a time. Say whether a rate has jumped."""
    now, old, new, has_jumped = as_lanes(path.now), stage(path, 0), stage(path, 1), False
    vectors, width, delays = path.vectors, path.vectors * LANES, as_lanes(path.one_row)
    for switch in range(path.switch_count):
        _write_switches(path, path.end, now)
        if _side(path, switch) == path.x[path.variables + switch] or switch == path.sliding:
            continue
        row = path.first_rows[SWITCHES] + switch
        find_slopes(path, path.end, now, old)
        path.x[path.variables + switch] = _side(path, switch)
        find_slopes(path, path.end, now, new)
        speed = _speed(path, switch, old)
        if speed * _speed(path, switch, new) < 0.0:  # it would switch back at once, and for ever
            path.is_lost |= not _can_slide(path, switch)
            if not path.is_lost:
                path.sliding, path.x[path.variables + switch] = switch, 0.0
                find_slopes(path, path.end, now, new)
        chain(path, row, 1, now, delays)
        path.one_row[0] = 0.0
        for state in range(path.states):
            change = as_floats(new)[state * width] - as_floats(old)[state * width]
            has_jumped |= change != 0.0
            if change != 0.0 and speed != 0.0:
                for v in range(vectors):
                    after(now, state * vectors)[v] += (change / speed) * delays[v]
    if _is_let_go(path, path.end, now):
        path.x[path.variables + path.sliding], path.sliding = path.high_share, -1
    return has_jumped
