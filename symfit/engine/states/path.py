"""What the integrator knows: of the system, of the care that is asked for, and of where it stands.

A quantity and its derivative for each parameter make one row, padded to whole vectors.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from symfit.engine.core.record import Floats, Integers, Record, allocate, floats_in, record, room
from symfit.engine.core.state import BLOCK

Lanes: TypeAlias = Any  # a vector of so many doubles, or a pointer to some
LANES = 8
TIME = 0  # its place among the variables
# The generated functions, in the order of their rows.
INITIAL_VALUES, RATES, RESPONSES, SWITCHES = range(4)
# Copies of the states' rows: for the stages of either method, and for the polynomial of a step.
_STAGE_ROOM, CURVE_TERMS = 23, 8
EIGENVALUES = 3  # of the implicit method, apart from their conjugates

# The error allowed in one step, as a share of each state. Over a whole curve it comes to about as
# much, which is far below the noise of any measurement.
TOLERANCE = 4e-9
# The errors at neighbouring parameters differ by about this share of the tolerance.
ROUGHNESS_SHARE = 0.05
# A sensitivity only steers the steps and sizes the errors, so it may be this many times less exact.
_SENSITIVITY_SLACK = 50.0
# A curve is given up after so many steps times vectors, about a tenth of a second; but a large
# system gets the second figure's steps at least.
_MOST_WORK, _LEAST_STEPS = 1_500_000, 20_000
# What a step costs whatever its size, in vectors.
STEP_OVERHEAD = 6


class Flow(NamedTuple):
    """What the integrator must know of a system. The last four are for symfit's own use."""

    variables: int  # that the model takes from a row
    origin: float  # the time of the initial values
    drivers: Sequence[int]  # the other variables on which the states depend
    selector: int  # the variable that numbers the responses, or -1 with only one
    # For each state: below this share of its peak, it is followed to a fixed absolute error.
    depths: Sequence[float]
    # For each rate, response and switch: the states that it depends on, as `jacobian` lists them.
    rate_links: Sequence[Sequence[int]]
    response_links: Sequence[Sequence[int]]
    switch_links: Sequence[Sequence[int]] = ()  # those that depend on time alone come first
    tolerance: float = TOLERANCE
    most_steps: int = 0  # unless 0, in place of the usual limit
    shown: int = -1  # a state to draw in place of the responses
    # For each response: the share of its residual by which a row pulls the state that it shows, and
    # whether that may change the state's sign.
    pulls: Sequence[Sequence[float]] = ()


@record
class Path(Record):
    states: int
    parameters: int
    variables: int
    vectors: int  # in a row
    size: int  # vectors in all the states' rows
    origin: float
    selector: int
    driver_count: int
    switch_count: int
    timed_count: int  # of switches that depend on time alone
    tolerance: float
    most_steps: int
    shown: int
    is_pulled: bool
    is_fine: bool  # the pass asks for more digits
    code: int  # as in a `Block`
    listener: int  # unless 0, a function to call now and then. It returns whether to stop
    unheard: float  # work since then
    work: float  # in this block
    is_stopped: bool
    # Times are measured from the origin. The last step is a polynomial from `start` to `end`.
    start: float
    end: float
    length: float  # of that step, which a switch may have ended sooner
    next_length: float
    first_length: float
    natural_length: float  # of a first step, by the system's own pace
    forecast_end: float
    allowance: int  # steps that are left
    is_begun: bool
    is_lost: bool  # there is no way on from `end`
    was_spent: bool  # with these parameters, a curve has used up its allowance
    has_curve: bool  # the polynomial has been worked out
    is_at_switch: bool
    sliding: int  # the switch along which a state is held, or -1
    high_share: float  # the share of the time that it then spends on the positive side
    is_stiff: bool  # the next step is implicit
    was_implicit: bool  # the last one was
    doubts: int  # steps that spoke for the other method
    patience: int
    drivers: Integers = room("int", "drivers")
    first_rows: Integers = room("int", "functions")
    first_links: Integers = room("int", "rows")
    links: Integers = room("int", "links")
    mirrors: Integers = room("int", "links")  # for a rate's link, the one in the other direction
    order: Integers = room("int", "block")
    depths: Floats = room("float", "states")
    pulls: Floats = room("float", "responses", "ends")
    slack: Floats = room("float", "width")
    p: Floats = room("float", "parameters")
    x: Floats = room("float", "x")  # the variables, and then on which side of each switch it is
    row_x: Floats = room("float", "x")
    # What the generated functions write. After the switches' links come their slopes in time.
    formulas: Floats = room("aligned", "rows", "width")
    jacobian: Floats = room("float", "jacobian")
    no_value: Floats = room("aligned", "width")  # 0 in the first lane, and 1 in the others
    per_value: Floats = room("aligned", "width")  # the least size of each sensitivity
    tolerances: Floats = room("aligned", "width")
    one_row: Floats = room("aligned", "width")
    now: Floats = room("aligned", "states", "width")  # at the start of the last step
    then: Floats = room("aligned", "states", "width")  # at its end
    other: Floats = room("aligned", "states", "width")
    probe: Floats = room("aligned", "states", "width")
    at_row: Floats = room("aligned", "states", "width")
    peaks: Floats = room("aligned", "states", "width")
    forecast: Floats = room("aligned", "states", "width")
    weights: Floats = room("aligned", "states", "width")
    stages: Floats = room("aligned", "stages", "states", "width")
    curve: Floats = room("aligned", "terms", "states", "width")
    inverses: Floats = room("aligned", "planes", "states", "columns")


def row_width(parameters: int) -> int:
    return (parameters + LANES) // LANES * LANES


def _all_links(flow: Flow) -> list[Sequence[int]]:
    return [*([()] * len(flow.depths)), *flow.rate_links, *flow.response_links, *flow.switch_links]


def _path_sizes(flow: Flow, parameters: int) -> dict[str, int]:
    states, switches, rows = len(flow.depths), len(flow.switch_links), _all_links(flow)
    return {
        "states": states,
        "parameters": parameters,
        "responses": len(flow.response_links),
        "drivers": len(flow.drivers),
        "functions": SWITCHES + 1,
        "rows": len(rows) + 1,
        "links": sum(map(len, rows)),
        "jacobian": sum(map(len, rows)) + switches + 1,
        "x": flow.variables + switches,
        "width": row_width(parameters),
        "columns": row_width(states - 1),
        "stages": _STAGE_ROOM,
        "terms": CURVE_TERMS,
        "planes": 2 * EIGENVALUES,
        "block": BLOCK,
        "ends": 2,
    }


def path_floats(flow: Flow, parameters: int) -> int:
    return floats_in(Path, _path_sizes(flow, parameters))


def lay_path(flow: Flow, parameters: int, memory: Floats) -> Path:
    """Describe the system in memory that holds zeros."""
    path = allocate(Path, _path_sizes(flow, parameters), memory)
    path.states, path.parameters, path.variables = len(flow.depths), parameters, flow.variables
    path.vectors = row_width(parameters) // LANES
    path.size = path.states * path.vectors
    path.origin, path.selector = flow.origin, flow.selector
    path.driver_count, path.drivers[:] = len(flow.drivers), flow.drivers
    path.switch_count = len(flow.switch_links)
    path.timed_count = sum(not links for links in flow.switch_links)
    path.tolerance, path.shown, path.depths[:] = flow.tolerance, flow.shown, flow.depths
    path.most_steps = flow.most_steps or max(
        _MOST_WORK // (path.size + STEP_OVERHEAD), _LEAST_STEPS
    )
    path.slack[0], path.slack[1:] = 1.0, _SENSITIVITY_SLACK
    if flow.pulls:
        path.is_pulled, path.pulls[:] = True, flow.pulls
    rows = _all_links(flow)
    path.first_rows[1:] = np.cumsum([path.states, path.states, len(flow.response_links)])
    path.first_links[1:] = np.cumsum([len(links) for links in rows])
    path.links[:] = [state for links in rows for state in links]
    pairs = [(i, j) for i, links in enumerate(flow.rate_links) for j in links]
    places = {pair: place for place, pair in enumerate(pairs)}
    path.mirrors[: len(pairs)] = [places.get((j, i), -1) for i, j in pairs]
    return path
