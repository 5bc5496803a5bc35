"""Give each row of a block its fitted value and derivatives, by following the curve through them.

The rows are taken in the order of their inputs and times. A path lasts from block to block, and
begins again only where the parameters or the inputs change, or the time goes back.
"""

from __future__ import annotations

import math

from symfit.engine.core.jit import compiled, inlined
from symfit.engine.core.machine import after, as_floats, record_at
from symfit.engine.core.record import Floats
from symfit.engine.core.state import BLOCK, IN_PAIRS, Block
from symfit.engine.states.control import set_scales
from symfit.engine.states.lanes import as_lanes
from symfit.engine.states.path import RESPONSES, SWITCHES, TIME, Path
from symfit.engine.states.stepping import begin_curve, draw_curve, resume_at, take_step
from symfit.engine.states.switches import take_sides
from symfit.engine.states.system import chain, copy_rows, interpolate, write_formulas

path_at = record_at(Path)
# A step's error is small beside the sizes at its end, and a row near its very start may be far
# smaller. Such a row gets a curve of its own, whose first step is shorter by powers of this.
_EARLY = 256.0
# A pull that may not change a state's sign leaves at least this share of it.
_LEFT_BY_PULL = 0.3
_ROW_WORK = 0.2  # what a row costs for each of its vectors, beside a step


@compiled
def follow_rows(block: Block, p: Floats, count: int) -> None:
    """Write a line of derivatives for each parameter, and after them one of values."""
    path, lines = path_at(block.path), block.lines
    path.code, parameters, is_new = block.code, path.parameters, not path.is_begun
    is_new |= path.is_fine != (block.care == IN_PAIRS)
    path.is_fine = block.care == IN_PAIRS
    for j in range(parameters):
        is_new |= path.p[j] != p[j]
        path.p[j] = p[j]
    if is_new:
        path.is_begun = path.was_spent = False
        set_scales(path)
    _sort_rows(block, path, count)
    path.work = count * (path.vectors + 1) * _ROW_WORK
    last_time, was_pulled, row = math.nan, False, path.one_row
    for place in range(count):
        i = path.order[place]
        if _load_row(block, path, i):
            last_time, was_pulled = math.nan, False
        time = path.row_x[TIME] - path.origin
        if time != last_time:
            if was_pulled:
                _resume_from_row(path, last_time)
            last_time, was_pulled = time, False
            _reach(path, time)
        response = _response(path)
        _observe(path, response)
        lines[parameters * BLOCK + i] = row[0]
        for j in range(parameters):
            lines[j * BLOCK + i] = row[1 + j]
        if path.is_pulled and block.data[block.variables + 1][i] > 0.0:
            was_pulled |= _pull(path, response, block.data[block.variables][i])
    if was_pulled:
        _resume_from_row(path, last_time)
    block.work = path.work


@compiled
def _is_before(block: Block, path: Path, i: int, j: int) -> bool:
    for driver in range(path.driver_count):
        values = block.data[path.drivers[driver]]
        if values[i] != values[j]:
            return values[i] < values[j]
    return block.data[TIME][i] < block.data[TIME][j]


@inlined
def _sort_rows(block: Block, path: Path, count: int) -> None:
    """By insertion, which keeps ties in order and costs little where the rows are sorted."""
    order = path.order
    for i in range(count):
        low, high = 0, i
        if i == 0 or not _is_before(block, path, i, order[i - 1]):
            low = i
        while low < high:
            middle = (low + high) >> 1
            if _is_before(block, path, i, order[middle]):
                high = middle
            else:
                low = middle + 1
        for place in range(i, low, -1):
            order[place] = order[place - 1]
        order[low] = i


@inlined
def _load_row(block: Block, path: Path, i: int) -> bool:
    """Say whether it lies on another curve."""
    for v in range(path.variables):
        path.row_x[v] = block.data[v][i]
    is_other = False
    for driver in range(path.driver_count):
        v = path.drivers[driver]
        is_other |= path.x[v] != path.row_x[v]
        path.x[v] = path.row_x[v]
    path.is_begun &= not is_other
    return is_other


@inlined
def _response(path: Path) -> int:
    """A module's caller may pass any number, which must not lead out of the path's memory."""
    last = path.first_rows[SWITCHES] - path.first_rows[RESPONSES] - 1
    number = path.row_x[path.selector] if path.selector >= 0 else 0.0
    return int(min(number, last)) if number > 0.0 else 0


@inlined
def _first_length(path: Path, time: float) -> float:
    length = path.natural_length
    while length > _EARLY * time > 0.0:
        length /= _EARLY
    return length


@compiled
def _reach(path: Path, time: float) -> None:
    """Set `at_row`: to NaN before the origin, and beyond where the curve is lost."""
    at_row, is_possible = as_lanes(path.at_row), 0.0 <= time < math.inf
    if is_possible:
        is_ahead = path.is_begun and (time > path.start or time >= path.end)
        if not (is_ahead and (path.is_pulled or _first_length(path, time) == path.first_length)):
            begin_curve(path)
            path.first_length = path.next_length = _first_length(path, time)
        while time > path.end and not path.is_lost:
            take_step(path)
    if not is_possible or path.is_lost:
        for i in range(path.size):
            at_row[i] = math.nan
    elif time == path.end or time < path.start:
        copy_rows(as_lanes(path.then), at_row, path.size)
    else:
        draw_curve(path)
        interpolate(path, time, at_row)


@inlined
def _observe(path: Path, response: int) -> None:
    at_row, row = as_lanes(path.at_row), as_lanes(path.one_row)
    if path.shown >= 0:
        copy_rows(after(at_row, path.shown * path.vectors), row, path.vectors)
    else:
        write_formulas(path, RESPONSES, path.row_x, at_row)
        chain(path, path.first_rows[RESPONSES] + response, 1, at_row, row)


@compiled
def _pull(path: Path, response: int, measured: float) -> bool:
    """Move the one state that a response shows towards the measurement, if there is such a state.

    A curve that is kept near the data cannot fall out of step with them, or run away. That makes
    the error a smooth function of the parameters, even for a wave or for chaos.
    """
    link = path.first_links[path.first_rows[RESPONSES] + response]
    share = path.pulls[2 * response] / path.jacobian[link]
    if not 0.0 < abs(share) < math.inf:
        return False
    state = after(as_lanes(path.at_row), path.links[link] * path.vectors)
    value = as_floats(state)[0]
    moved = value + share * (measured - path.one_row[0])
    is_too_far = not path.pulls[2 * response + 1] and moved * value < _LEFT_BY_PULL * value * value
    if not path.pulls[2 * response + 1] and value == 0.0:
        moved = max(moved, 0.0)
    for v in range(path.vectors):
        state[v] = (
            state[v] * _LEFT_BY_PULL if is_too_far else state[v] - share * as_lanes(path.one_row)[v]
        )
    if not is_too_far:
        as_floats(state)[0] = moved
    return moved == moved


@inlined
def _resume_from_row(path: Path, time: float) -> None:
    copy_rows(as_lanes(path.at_row), as_lanes(path.then), path.size)
    path.end = time
    take_sides(path)
    path.is_at_switch = False
    resume_at(path, time)
