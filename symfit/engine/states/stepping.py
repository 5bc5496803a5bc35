"""Take a curve one step on: choose the method and the length, and try until the error is small.

The steps never depend on where the rows are. So a row has the same value whichever others come
with it, in one block or in many, on one thread or on several.
"""

from __future__ import annotations

import math

from symfit.engine.core.jit import compiled, inlined
from symfit.engine.core.machine import as_floats
from symfit.engine.states.control import note_forecast, note_sizes
from symfit.engine.states.explicit import LAST_STAGE, draw_explicit_curve, step_explicitly
from symfit.engine.states.implicit import draw_implicit_curve, step_implicitly
from symfit.engine.states.lanes import as_lanes, call_listener
from symfit.engine.states.path import INITIAL_VALUES, LANES, STEP_OVERHEAD, Path
from symfit.engine.states.switches import (
    cross_switches,
    end_at_switch,
    next_timed_switch,
    take_sides,
)
from symfit.engine.states.system import chain, copy_rows, find_slopes, pace, stage, write_formulas

# The next step is this share of the longest that its error suggests, and changes by these factors
# at most. An implicit one grows less, since its first guess is carried on from the last.
_SAFETY, _MOST_SHRINKING, _MOST_GROWING, _MOST_IMPLICIT_GROWING = 0.9, 0.1, 10.0, 4.0
# A first step, in time constants of the system; and its length where there is none.
_FIRST_STEP, _ENDLESS = 0.25, 2.0**200
_SHORTEST_SHARE = 4e-16  # of the time so far: a shorter step would not move it
# Steps below this share of the time are closing in on something. It may be the end of a state that
# is below the second share of its peak, and would be gone in so many more.
_STUCK_SHARE, _EXTINCT_SHARE, _LAST_STEPS = 1e-10, 1e-8, 100.0
# An explicit step of more time constants than the first figure is held back by a fast state that
# has died away. An implicit step costs several, so it must be longer than the second figure.
_HELD_BACK, _WORTH_IMPLICIT, _IMPLICIT_COST = 1.5, 6.0, 4
# It costs one more for every so many states. Finding and crossing a switch costs the second figure.
_STATES_A_COST, _SWITCH_COST = 5, 6
# The method changes after so many steps that speak for it. Each return doubles the first number.
_STIFF_STEPS, _MILD_STEPS = 12, 10
# Steps times vectors between two calls of the listener: about a hundredth of a second.
_WORK_UNHEARD = 200_000
# Once a curve has used up its steps, others with the same parameters get one in so many.
_AFTER_SPENDING = 32
_FINE_STEPS = 3  # times as many, at the finer tolerance


@compiled
def _natural_length(path: Path) -> float:
    """From the Jacobian, and from how soon each state would change by its own peak."""
    rate, slopes, width = pace(path), as_floats(stage(path, 0)), path.vectors * LANES
    for place in range(0, path.states * width, width):
        size = max(abs(path.then[place]), path.peaks[place])
        rate = max(rate, abs(slopes[place]) / size) if size > 0.0 else rate
    return min(_FIRST_STEP / rate, _ENDLESS) if rate < math.inf else _ENDLESS


@compiled
def begin_curve(path: Path) -> None:
    """At the initial values. The caller then sets the first length."""
    then = as_lanes(path.then)
    write_formulas(path, INITIAL_VALUES, path.x, then)
    chain(path, 0, path.states, then, then)
    for i in range(path.size):
        as_lanes(path.peaks)[i] = 0.0
    path.forecast_end, path.is_begun, path.is_lost, path.is_at_switch = 0.0, True, False, False
    path.is_stiff, path.doubts, path.patience = False, 0, _STIFF_STEPS
    path.allowance = path.most_steps // (_AFTER_SPENDING if path.was_spent else 1)
    path.allowance *= _FINE_STEPS if path.is_fine else 1
    path.end = 0.0
    take_sides(path)
    resume_at(path, 0.0)
    path.natural_length = _natural_length(path)


@compiled
def resume_at(path: Path, time: float) -> None:
    """Go on from `then`, which does not follow from the last step."""
    path.start = path.end = time
    path.was_implicit = False
    find_slopes(path, time, as_lanes(path.then), stage(path, 0))
    copy_rows(stage(path, 0), stage(path, LAST_STAGE), path.size)


@compiled
def draw_curve(path: Path) -> None:
    if not path.has_curve:
        path.has_curve = True
        draw_explicit_curve(path)


@inlined
def _charge(path: Path, steps: int) -> None:
    work = steps * (path.size + STEP_OVERHEAD)
    path.allowance, path.work, path.unheard = (
        path.allowance - steps,
        path.work + work,
        path.unheard + work,
    )


@inlined
def _cross(path: Path) -> None:
    path.is_at_switch = False
    _charge(path, _SWITCH_COST)
    has_jumped = cross_switches(path)
    copy_rows(as_lanes(path.now), as_lanes(path.then), path.size)
    resume_at(path, path.end)
    if has_jumped:  # fast states wake up
        path.is_stiff, path.doubts = False, 0
        path.next_length = min(_natural_length(path), max(path.end, path.first_length))


@inlined
def _extinguish(path: Path) -> None:
    """Under a rate such as -sqrt(y), a state ends at a moment that no step could get past."""
    width, slopes, is_any = path.vectors * LANES, as_floats(stage(path, 0)), False
    find_slopes(path, path.end, as_lanes(path.then), stage(path, 0))
    for place in range(0, path.states * width, width):
        value, slope = path.then[place], slopes[place]
        is_ending = value * slope < 0.0 and abs(value) < _LAST_STEPS * path.next_length * abs(slope)
        if is_ending and abs(value) < _EXTINCT_SHARE * path.peaks[place]:
            is_any = True
            for lane in range(place, place + width):
                path.then[lane] = 0.0
    if is_any:
        resume_at(path, path.end)
        path.next_length, path.is_at_switch = _STUCK_SHARE * path.end, path.switch_count > 0


@inlined
def _may_try(path: Path) -> bool:
    _charge(path, _IMPLICIT_COST + path.states // _STATES_A_COST if path.is_stiff else 1)
    if path.unheard > _WORK_UNHEARD and path.listener and not path.is_stopped:
        path.unheard, path.is_stopped = 0, call_listener(path.listener) != 0
    path.was_spent |= path.allowance < 0
    return path.allowance >= 0 and not path.is_stopped


@inlined
def _choose_method(path: Path) -> None:
    spanned = path.next_length * pace(path)
    if path.is_stiff:
        path.doubts = path.doubts + 1 if spanned < _WORTH_IMPLICIT else 0
        if path.doubts >= _MILD_STEPS:
            path.is_stiff, path.doubts, path.patience = False, 0, 2 * path.patience
            find_slopes(path, path.end, as_lanes(path.then), stage(path, LAST_STAGE))
    else:
        path.doubts = path.doubts + 1 if spanned > _HELD_BACK else max(path.doubts - 1, 0)
        if path.doubts >= path.patience:
            path.is_stiff, path.doubts = True, 0


@compiled
def take_step(path: Path) -> None:
    """From `end` on, or set `is_lost`."""
    if path.next_length < _STUCK_SHARE * path.end:
        _extinguish(path)
    copy_rows(as_lanes(path.then), as_lanes(path.now), path.size)
    if path.is_at_switch:
        _cross(path)
    copy_rows(stage(path, LAST_STAGE), stage(path, 0), path.size)
    note_sizes(path)
    length, most = path.next_length, _MOST_IMPLICIT_GROWING if path.is_stiff else _MOST_GROWING
    while length > _SHORTEST_SHARE * path.end and not path.is_lost and _may_try(path):
        wanted, beyond = length, math.nan
        if path.timed_count:
            length, beyond = next_timed_switch(path, length)
        if length == 0.0:  # the switch is here
            copy_rows(as_lanes(path.now), as_lanes(path.then), path.size)
            path.start, path.end, path.is_at_switch = beyond, beyond, True
            return
        if path.is_stiff:
            error = step_implicitly(path, length)
            factor = _SAFETY / error ** (1 / 6)
        else:
            error = step_explicitly(path, length)
            factor = _SAFETY / math.sqrt(math.sqrt(math.sqrt(error)))
        if error <= 1.0:
            path.next_length = min(length * factor, wanted * most)
            _keep_step(path, length, beyond)
            return
        if error < math.inf and not path.is_stiff:
            note_forecast(path, length)
        length, most = length * (factor if factor > _MOST_SHRINKING else _MOST_SHRINKING), 1.0
    path.start, path.is_lost = math.inf, True


@inlined
def _keep_step(path: Path, length: float, beyond: float) -> None:
    path.start, path.length, path.is_at_switch = path.end, length, beyond == beyond
    path.end = beyond if path.is_at_switch else path.end + length
    path.has_curve = path.was_implicit = path.is_stiff
    if path.is_stiff:
        draw_implicit_curve(path)
    _choose_method(path)
    if path.switch_count > path.timed_count:
        draw_curve(path)
        end_at_switch(path)
