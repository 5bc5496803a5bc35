"""A thread's memory in the engine, and how threads enter it."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, Protocol

from symfit.engine import tasks
from symfit.engine.core.record import Floats, allocate, floats_in
from symfit.engine.core.shape import Shape, fill_in
from symfit.engine.core.state import Goal, Summary
from symfit.engine.helpers import call_in

# By Numba's convention, a function takes a place for its result and its exception first.
SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 4, ctypes.c_int64)
UNUSED = (ctypes.c_int64 * 4)()
_word_at, _HEADER = ctypes.c_size_t.from_address, object.__basicsize__

# Work is counted in rows times entries of the Gram matrix, of which a thread does about 50 a
# nanosecond. The caller comes back to hear Ctrl-C after so much.
_BUDGET = 2e8


class Data(Protocol):
    """Columns of one length; or with spans, some as long as one curve, which all curves share."""

    @property
    def variables(self) -> Sequence[Floats]: ...
    @property
    def response(self) -> Floats: ...
    @property
    def weights(self) -> Floats | None: ...


class Owner(Protocol):
    """What a workspace must know of its engine."""

    @property
    def shape(self) -> Shape: ...
    @property
    def sizes(self) -> Mapping[str, int]: ...
    @property
    def generated(self) -> Any: ...
    @property
    def row_cost(self) -> int: ...
    def equip(self, worker: tasks.Worker) -> Any: ...


def address(array: Any) -> int:
    """The first field of NumPy's public C struct. `array.ctypes.data` takes five times as long."""
    return _word_at(id(array) + _HEADER).value


@cache
def _sleep() -> tuple[int, int]:
    """The address of the system's function, and the argument for its shortest sleep."""
    if sys.platform == "win32":
        function, length = ctypes.windll.kernel32.Sleep, 0
    else:
        function, length = ctypes.CDLL(None).usleep, 1
    return ctypes.cast(function, ctypes.c_void_p).value or 0, length


class Workspace:
    """One thread's memory, and the task that it sets."""

    def __init__(self, engine: Owner) -> None:
        self.worker = worker = allocate(tasks.Worker, engine.sizes)
        fill_in(engine.shape, worker.solver, worker.block)
        worker.goal_size = len(worker.solver.goal.memory)
        worker.summary_size = floats_in(Summary, engine.sizes)
        worker.block.code = ctypes.addressof(engine.generated)
        self.task = task = allocate(tasks.Task, engine.sizes)
        task.sleep_place, task.sleep_length = _sleep()
        task.budget, task.solver_place = (
            int(_BUDGET / engine.row_cost),
            ctypes.addressof(worker.solver),
        )
        self._worker_place, self._task_place = ctypes.addressof(worker), ctypes.addressof(task)
        self._enter, self._effort = engine.equip(worker), None
        # Memory views are quicker than arrays for single numbers.
        self.counters = task.counters.data
        self._addresses, self._strides = task.table.addresses.data, task.table.strides.data
        self._is_common = task.table.is_common.data
        self.arrays: Any = None  # all that the task points at, for as long as a thread may look

    def open(self, operation: int) -> None:
        task, counters = self.task, self.counters
        task.operation, task.lots = operation, 0
        counters[0] = counters[1] = counters[2] = counters[3] = 0

    def point_at(self, data: Data, weighting: int) -> None:
        response, table = data.response, self.task.table
        addresses, strides, is_common = self._addresses, self._strides, self._is_common
        table.rows = rows = len(response)
        table.weighting, variables = weighting, data.variables[: len(addresses) - 2]
        for i, column in enumerate((*variables, response, *((data.weights,) if weighting else ()))):
            addresses[i], strides[i] = address(column), column.strides[0] >> 3
            is_common[i] = len(column) != rows

    def pose(self, goal: Goal, starts: Floats, effort: Any) -> None:
        task = self.task
        task.goal_place, task.starts_place = ctypes.addressof(goal), address(starts)
        if effort is not self._effort:
            self._effort = effort
            for name, value in effort._asdict().items():
                setattr(task.effort, name, effort.max_steps if value is None else value)

    def aim(self, output: Floats, detail: int) -> None:
        task = self.task
        task.output_place, task.width, task.detail = address(output), output.shape[-1], detail

    def enter(self, who: int) -> bool:
        """Work on the task until the budget is spent, and say whether it is over."""
        self._enter(UNUSED, UNUSED, self._task_place, self._worker_place, who)
        return self.counters[tasks.OVER] != 0

    def call(self, operation: int) -> None:
        """One of the operations that threads do not share."""
        self.task.operation, self.counters[tasks.OVER] = operation, 0
        self.enter(tasks.CALLER)

    def finish(self) -> None:
        self._enter(UNUSED, UNUSED, self._task_place, self._worker_place, tasks.CALLER)
        while not self.counters[tasks.OVER]:
            self.enter(tasks.CALLER_AGAIN)

    def help(self, caller: Workspace) -> None:
        self._enter(UNUSED, UNUSED, caller._task_place, self._worker_place, tasks.HELPER)

    def standing(self) -> Callable[[int], None]:
        """A function that does the task again for so many rows, with its arguments made ready."""
        counters, table, enter = self.counters, self.task.table, self._enter
        zeros = memoryview(bytes(counters.nbytes)).cast(counters.format)
        places = (*[ctypes.addressof(UNUSED)] * 2, self._task_place, self._worker_place)
        arguments = (*map(ctypes.c_void_p, places), ctypes.c_int64(tasks.CALLER))

        def run(rows: int) -> None:
            table.rows, counters[:] = rows, zeros
            enter(*arguments)
            while not counters[tasks.OVER]:
                self.enter(tasks.CALLER_AGAIN)

        return run


class Workspaces(list[Workspace]):
    """An engine's idle ones, which cost more to set up than a small fit."""

    def borrow(self, engine: Owner) -> Workspace:
        """One that no other thread has. One that a failure interrupts is not given back."""
        try:
            return self.pop()
        except IndexError:
            return Workspace(engine)

    def run(self, engine: Owner, space: Workspace, helpers: int) -> None:
        """Do a borrowed workspace's task, and take it back."""
        if helpers:
            self._run_with_helpers(engine, space, helpers)
            return
        space.finish()
        space.arrays = None
        self.append(space)

    def _run_with_helpers(self, engine: Owner, space: Workspace, helpers: int) -> None:
        """A helper may come after the task is over, so the last to leave gives the memory back."""
        tickets = list(range(helpers + 1))

        def leave() -> None:
            if tickets.pop() == 0:
                space.arrays = None
                self.append(space)

        def join() -> None:
            if not space.counters[tasks.OVER]:
                own = self.borrow(engine)
                own.help(space)
                self.append(own)
            leave()

        try:
            call_in(join, helpers)
            space.finish()
        finally:
            space.counters[tasks.OVER] = 1
        leave()
