"""Give the engine the groups of a fit with shared parameters: `compiled/groups.py` does the work.

A group's track is what it remembers between two passes. It begins with the parameters at which the
group was last measured, and may go on with its error there, the step that it had yet to take, and
how it follows each shared parameter. A track of NaN is that of a group which takes no part.
"""

from __future__ import annotations

import ctypes
from typing import NamedTuple

import numpy as np

from symfit.engine import tasks
from symfit.engine.calls import Effort, Engine, Posed
from symfit.engine.core.record import Floats, Integers
from symfit.engine.outcome import Outcome
from symfit.engine.workspace import Data, Workspace, address

# Groups are added up in lots, which depend only on their number, so that threads change no bit.
_LOTS, _LARGEST_LOT = 32, 64
# A thread takes so small a part of its fair share of the lots that are left.
_CLAIMS = 4
# A group's sweep and its other dues cost as much as so many rows, for each parameter.
_ROWS_A_STEP = 16


class Order(NamedTuple):
    """What each group is to solve."""

    held: Floats  # the values of the shared and the fixed parameters; NaN for the others
    shared: Integers  # the places of the shared ones
    effort: Effort
    request: Floats | None = None  # the memory of a `Request`, if one such pass may be enough
    # Whether one step solves a group from anywhere. Then each shared parameter's derivative may be
    # in proportion to a sum of linear ones: its row holds their factors, and a constant.
    is_exact: bool = False
    multipliers: Floats | None = None
    drops_failures: bool = False  # or else one group's failure makes the sum NaN


def reduce_groups(
    engine: Engine, posed: Posed, data: Data, spans: Integers, tracks: Floats, order: Order
) -> tuple[Floats, Floats]:
    """The groups' new tracks, and the sum of their outcomes."""
    count = len(order.held)
    found = np.empty((len(spans), (2 + len(order.shared)) * count + 1))
    totals = np.zeros((-(-len(spans) // _lot(spans)), engine.columns.widths[tasks.PART]))
    sharing, places = _sharing(order), engine.columns.places
    sharing.totals_place, sharing.total_width = address(totals), totals.shape[1]
    sharing.swept_at, sharing.tallies_at = places["swept"].start, places["tallies"].start
    _run(engine, posed, data, spans, tracks, order, sharing, found, totals)
    return found, totals.sum(axis=0)


def finish_groups(
    engine: Engine,
    posed: Posed,
    data: Data,
    spans: Integers,
    tracks: Floats,
    order: Order,
    joint: Outcome,
) -> Outcome:
    """Each group's estimate, with the errors that it has as a part of the joint fit."""
    found, sharing = np.empty((len(spans), engine.columns.widths[tasks.ESTIMATE])), _sharing(order)
    sharing.joint_place = address(joint.values)
    sharing.root_place, sharing.states_place = address(joint.root), address(joint.states)
    _run(engine, posed, data, spans, tracks, order, sharing, found, joint)
    return Outcome(found, engine.columns)


def _lot(spans: Integers) -> int:
    return max(1, min(len(spans) // _LOTS, _LARGEST_LOT))


def _sharing(order: Order) -> tasks.Sharing:
    sharing = tasks.Sharing()
    sharing.held_place, sharing.drops_failures = address(order.held), order.drops_failures
    sharing.shared_place, sharing.shared_count = address(order.shared), len(order.shared)
    sharing.request_place = 0 if order.request is None else address(order.request)
    sharing.request_size = 0 if order.request is None else len(order.request)
    sharing.multipliers_place = 0 if order.multipliers is None else address(order.multipliers)
    sharing.is_exact = order.is_exact
    return sharing


def _run(
    engine: Engine,
    posed: Posed,
    data: Data,
    spans: Integers,
    tracks: Floats,
    order: Order,
    sharing: tasks.Sharing,
    output: Floats,
    kept: object,
) -> None:
    if not len(spans):
        return
    if tracks.strides[-1] != tracks.itemsize:
        tracks = np.ascontiguousarray(tracks)
    spans, count = np.ascontiguousarray(spans), len(order.held)
    sharing.groups, sharing.lot = len(spans), _lot(spans)
    sharing.fewest_rows = max(count - int(np.count_nonzero(posed.goal.is_held)), 1)
    sharing.has_leads = tracks.shape[-1] > count

    def set_up(space: Workspace) -> None:
        task = space.task
        space.point_at(data, posed.weighting)
        space.pose(posed.goal, tracks, order.effort)
        space.aim(output, tasks.ESTIMATE)
        task.start_stride = tracks.strides[0] >> 3 if tracks.ndim == 2 else 0
        task.items, task.spans_place = -(-len(spans) // sharing.lot), address(spans)
        task.lots = _CLAIMS * posed.threads
        task.input_place = ctypes.addressof(sharing)
        space.arrays = posed, data, spans, tracks, order, sharing, output, kept

    rows = int(spans[-1, 1] - spans[0, 0]) + len(spans) * count * _ROWS_A_STEP
    engine.run(tasks.SOLVE_GROUPS, min(posed.threads, len(spans)), abs(rows) // 2, set_up)
