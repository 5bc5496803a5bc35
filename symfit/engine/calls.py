"""The engine as Python calls it. Outside this folder, nothing sees an address."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from symfit.engine import tasks
from symfit.engine.core import state
from symfit.engine.core.record import Floats, Integers, allocate, floats_in
from symfit.engine.core.shape import LEAD_IN_RATIO, Shape, fill_in, sizes_of
from symfit.engine.core.state import LONG_BLOCK, Goal, Request, Summary
from symfit.engine.helpers import call_in
from symfit.engine.outcome import Columns, Outcome

# By Numba's convention, a function takes a place for its result and its exception first.
SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 4, ctypes.c_int64)
UNUSED = (ctypes.c_int64 * 4)()

# Work is counted in rows times entries of the Gram matrix, of which a thread does about 50 a
# nanosecond. Waking a helper takes about as long as the first figure, and the caller comes back
# to hear Ctrl-C after the second.
_WORTH_A_HELPER, _BUDGET = 1.5e6, 2e8
_PASSES, _ROWS_A_STEP = 4, 24  # in a typical solve; and the step's cost, for each parameter
# Rows are cut at places that depend only on their number and the model: into a few pieces at
# least, so that threads can share them, but not into so many that merging counts.
_SHORTEST_PIECE, _LONG_PIECE, _FEW_PIECES, _MOST_PIECES = 2 * LONG_BLOCK, 16 * LONG_BLOCK, 16, 256
_MOST_PIECE_FLOATS = 2**21  # 16 MB of summaries
# Threads take curves in lots, of which each should get several, so that all end together.
_LOTS, _LARGEST_LOT = 16, 64
# Engines for other parameters that are kept, with their workspaces. One shared fit needs a few.
_KEPT_SHAPES = 8


class Data(Protocol):
    """Columns of one length; or with spans, some as long as one curve, which all curves share."""

    @property
    def variables(self) -> Sequence[Floats]: ...
    @property
    def response(self) -> Floats: ...
    @property
    def weights(self) -> Floats | None: ...


class Effort(NamedTuple):
    """As `state.Effort`. Large data lead in on a sample only if `unled_steps` is given."""

    tolerance: float
    max_steps: int
    damping: float = state.FIRST_DAMPING
    unled_steps: int | None = None
    is_precise: bool = False
    keeps_weights: bool = False


class Posed(NamedTuple):
    """A goal, how its data are weighted, and how many threads may work on it."""

    goal: Goal
    weighting: int
    threads: int


Watcher = Callable[[int, Floats, float], None]  # the step, the parameters and the objective


def address(array: Any) -> int:
    """The first field of NumPy's public C struct. `array.ctypes.data` takes five times as long."""
    return ctypes.c_size_t.from_address(id(array) + object.__basicsize__).value


@cache
def _sleep() -> tuple[int, int]:
    """The address of the system's function, and the argument for its shortest sleep."""
    if sys.platform == "win32":
        function, length = ctypes.windll.kernel32.Sleep, 0
    else:
        function, length = ctypes.CDLL(None).usleep, 1
    return ctypes.cast(function, ctypes.c_void_p).value or 0, length


class _Workspace:
    """One thread's memory, and the task that it sets."""

    def __init__(self, engine: Engine) -> None:
        self.worker = worker = allocate(tasks.Worker, engine.sizes)
        fill_in(engine.shape, worker.solver, worker.block)
        worker.goal_size, worker.summary_size = len(worker.solver.goal.memory), engine.summary_size
        worker.block.code = ctypes.addressof(engine.generated)
        self.place, self.solver_place = ctypes.addressof(worker), ctypes.addressof(worker.solver)
        self.task, self.enter = _Task(engine), engine.equip(worker)


class _Task:
    def __init__(self, engine: Engine) -> None:
        self.record = task = allocate(tasks.Task, engine.sizes)
        self.place, self.effort = ctypes.addressof(task), None
        task.sleep_place, task.sleep_length = _sleep()
        task.budget = int(_BUDGET / engine.row_cost)
        # Memory views are quicker than arrays for single numbers.
        self.counters = task.counters.data
        self.addresses, self.strides = task.table.addresses.data, task.table.strides.data
        self.is_common = task.table.is_common.data
        self.arrays: Any = None  # all that the task points at, for as long as a thread may look

    def point_at(self, data: Data, weighting: int) -> None:
        response, table = data.response, self.record.table
        table.rows, table.weighting = len(response), weighting
        weights = (data.weights,) if weighting else ()
        for i, column in enumerate(
            (*data.variables[: len(self.addresses) - 2], response, *weights)
        ):
            self.addresses[i], self.strides[i] = address(column), column.strides[0] >> 3
            self.is_common[i] = len(column) != len(response)

    def pose(self, posed: Posed, starts: Floats, effort: Effort) -> None:
        task = self.record
        task.goal_place, task.starts_place = ctypes.addressof(posed.goal), address(starts)
        if effort is not self.effort:
            self.effort = effort  # type: ignore[assignment]
            for name, value in effort._asdict().items():
                setattr(task.effort, name, effort.max_steps if value is None else value)


class Engine:
    """Solves, summarises and draws for one model."""

    def __init__(self, shape: Shape, entry: int, generated: Mapping[str, int], code: Any) -> None:
        """`generated` holds the addresses of the model's functions, which `code` keeps valid."""
        self.shape, self._entry, self._code = shape, SIGNATURE(entry), code
        # With many parameters, `fold_rows` is only another name for `fill_lines`.
        generated = {**generated, "fold_rows": generated["fold_rows"] or generated["fill_lines"]}
        places = [generated.get(name, 0) for name in tasks.LINKED]
        self.generated = (ctypes.c_int64 * len(places))(*places)
        self.sizes = report_sizes(shape)
        self.columns, self.summary_size = Columns(self.sizes), floats_in(Summary, self.sizes)
        self.row_cost = (shape.terms + 3) ** 2
        self._step_rows = _ROWS_A_STEP * len(shape.is_linear)
        self._idle: list[_Workspace] = []  # which cost more to set up than a small fit
        self._reshaped: dict[str, Engine] = {}
        self.pens: list[Any] = []  # idle ones, as `pen.py` makes them

    def reshaped(self, shape: Shape) -> Engine:
        """For the same pass over the rows, with other parameters."""
        if (engine := self._reshaped.get(key := repr(shape))) is None:
            if len(self._reshaped) >= _KEPT_SHAPES:
                self._reshaped.clear()
            entry = ctypes.cast(self._entry, ctypes.c_void_p).value or 0
            generated = dict(zip(tasks.LINKED, self.generated))
            engine = self._reshaped[key] = type(self)(shape, entry, generated, self._code)
        return engine

    def equip(self, worker: tasks.Worker) -> Any:
        """Finish a new worker's memory, and return the function through which it enters."""
        return self._entry

    def goal(self) -> Goal:
        goal = allocate(Goal, self.sizes)
        goal.level_of[:], goal.factors[:] = self.shape.level_of, 1.0
        return goal

    def request(self, memory: Floats = None) -> Request:
        return allocate(Request, self.sizes, memory)

    def summary(self, memory: Floats = None) -> Summary:
        return allocate(Summary, self.sizes, memory)

    def solve(
        self, posed: Posed, data: Data, start: Floats, effort: Effort, watch: Watcher | None = None
    ) -> Outcome:
        """One estimate, from all the rows."""
        rows, output = len(data.response), np.empty(self.columns.widths[tasks.ESTIMATE])
        space, task, helpers = self._prepare(tasks.SOLVE, 1 if watch else posed.threads, rows)
        record = task.record
        task.point_at(data, posed.weighting)
        task.pose(posed, start, effort)
        self._aim(task, output, tasks.ESTIMATE)
        pieces, sample, sample_rows = self._cut(task, rows), None, space.worker.solver.sample_rows
        record.of_rows = 0
        if effort.unled_steps is not None and rows >= LEAD_IN_RATIO * sample_rows:
            sample = np.empty((self.sizes["columns"], sample_rows))
            record.of_rows, record.sample_place = rows, address(sample)
            record.sample.rows = sample_rows
            record.sample_piece_rows = max(_SHORTEST_PIECE, record.piece_rows * sample_rows // rows)
        task.arrays = posed, data, start, output, pieces, sample
        if watch:
            self._run_watched(space, task, watch)
        else:
            self._run(space, task, 0 if pieces is None else min(helpers, len(pieces) - 1))
        return Outcome(output, self.columns)

    def solve_each(
        self,
        posed: Posed,
        data: Data,
        starts: Floats,
        effort: Effort,
        detail: int = tasks.BRIEF,
        spans: Integers | None = None,
    ) -> Outcome:
        """A solve from each row of `starts`; or with `spans`, of each curve, from one or each."""
        count = len(starts if spans is None else spans)
        output = np.empty((count, self.columns.widths[detail]))
        if not count:
            return Outcome(output, self.columns)
        if starts.strides[-1] != starts.itemsize:
            starts = np.ascontiguousarray(starts)
        if spans is None:
            rows = len(data.response)
        else:
            spans = np.ascontiguousarray(spans)
            rows = int(spans[0, 1] - spans[0, 0] + spans[-1, 1] - spans[-1, 0]) // 2
        load = count * (rows + self._step_rows) // (1 if effort.max_steps else _PASSES)
        space, task, helpers = self._prepare(tasks.SOLVE_EACH, min(posed.threads, count), load)
        record = task.record
        task.point_at(data, posed.weighting)
        task.pose(posed, starts, effort)
        self._aim(task, output, detail)
        record.start_stride = starts.strides[0] >> 3 if starts.ndim == 2 else 0
        record.items, record.spans_place = count, 0 if spans is None else address(spans)
        record.claim = max(1, min(count // (_LOTS * (helpers + 1)), _LARGEST_LOT))
        task.arrays = posed, data, starts, output, spans
        self._run(space, task, helpers)
        return Outcome(output, self.columns)

    def solve_from(
        self,
        posed: Posed,
        sample: Data,
        start: Floats,
        effort: Effort,
        summary_for: Callable[[Floats], Floats],
        watch: Watcher | None = None,
    ) -> Outcome:
        """One estimate, from the summary that `summary_for` gives for each request's memory.

        The sample gives a linear model its centres, and may lead in.
        """
        space, output = self._borrow(), np.empty(self.columns.widths[tasks.ESTIMATE])
        task, solver, shown = space.task, space.worker.solver, 0
        task.point_at(sample, posed.weighting)
        task.pose(posed, start, effort)
        task.record.of_rows = 0 if effort.unled_steps is None else len(sample.response)
        self._call(space, tasks.BEGIN)
        while solver.progress.status == state.RUNNING:
            request = solver.request.memory.copy()
            if solver.progress.is_leading:
                summary = self.summarise(posed.weighting, posed.threads, request, sample)
            else:
                summary = summary_for(request)
            task.record.input_place = address(summary)
            self._call(space, tasks.ADVANCE)
            shown = _show_step(solver, shown, watch) if watch else 0
        self._aim(task, output, tasks.ESTIMATE)
        self._call(space, tasks.FINISH)
        self._idle.append(space)
        return Outcome(output, self.columns)

    def summarise(self, weighting: int, threads: int, request: Floats, data: Data) -> Floats:
        """The memory of a `Summary`, from that of a `Request`."""
        rows, output = len(data.response), np.empty(self.summary_size)
        space, task, helpers = self._prepare(tasks.SUMMARISE, threads, rows // _PASSES)
        space.worker.solver.request.memory[:] = request
        task.point_at(data, weighting)
        task.record.output_place = address(output)
        task.arrays = data, output, self._cut(task, rows)
        self._run(space, task, helpers)
        return output

    def merge(self, total: Floats, part: Floats) -> Floats:
        space, merged = self._borrow(), total.copy()
        task = space.task.record
        task.input_place, task.output_place = address(part), address(merged)
        self._call(space, tasks.MERGE)
        self._idle.append(space)
        return merged

    def draw(
        self,
        posed: Posed,
        data: Data,
        point: Floats,
        what: int,
        root: Floats | None = None,
        factors: Any = 1.0,
    ) -> Floats:
        """The curve's values, those and their errors or moves, or the weighted residuals.

        `point` and `factors` are as in a `Request`, and `root` is that of the terms' covariance.
        Several points share the rows out between them.
        """
        rows = len(data.response)
        more = {tasks.VALUES_AND_ERRORS: 1, tasks.VALUES_AND_MOVES: len(self.shape.is_linear)}
        more[tasks.RESIDUALS] = self.shape.shifts  # to each row's nearest point, in its sigmas
        output = np.empty((1 + more.get(what, 0), rows))
        if not rows:
            return output
        space, task, helpers = self._prepare(tasks.DRAW, posed.threads, rows // _PASSES)
        if what == tasks.RESIDUALS:
            space.worker.solver.request.factors[:] = factors
        task.point_at(data, posed.weighting if what == tasks.RESIDUALS else state.UNWEIGHTED)
        record = task.record
        record.output_place, record.detail, record.piece_rows = address(output), what, _LONG_PIECE
        point = np.ascontiguousarray(point, dtype=np.float64)
        record.starts_place, record.start_stride = address(point), 0
        if point.ndim == 2:
            record.piece_rows, record.start_stride = rows // len(point), point.shape[1]
            record.claim = max(1, min(len(point) // (_LOTS * (helpers + 1)), _LARGEST_LOT))
        if root is not None:
            root = np.ascontiguousarray(root)
            record.input_place = address(root)
        task.arrays = data, output, root, point
        self._run(space, task, helpers)
        return output

    def standing_draw(self, data: Data, point: Floats, output: Floats) -> Callable[[int], None]:
        """A function that draws the first so many rows, from what these arrays then hold."""
        space = _Workspace(self)
        task = space.task
        record, counters, table = task.record, task.counters, task.record.table
        task.point_at(data, state.UNWEIGHTED)
        self._aim(task, output, tasks.VALUES)
        record.operation, record.claim, record.solver_place = tasks.DRAW, 1, space.solver_place
        record.starts_place, record.piece_rows = address(point), len(output)
        task.arrays, zeros = (
            (data, point, output),
            memoryview(bytes(counters.nbytes)).cast(counters.format),
        )
        places = [
            ctypes.c_void_p(p) for p in (*[ctypes.addressof(UNUSED)] * 2, task.place, space.place)
        ]
        arguments = (*places, ctypes.c_int64(tasks.CALLER))

        def run(rows: int) -> None:
            table.rows, counters[:] = rows, zeros
            space.enter(*arguments)
            while not counters[tasks.OVER]:
                space.enter(*places, tasks.CALLER_AGAIN)

        return run

    def _borrow(self) -> _Workspace:
        """A workspace that no other thread has. One that a failure interrupts is not given back."""
        try:
            return self._idle.pop()
        except IndexError:
            return _Workspace(self)

    def _prepare(self, operation: int, threads: int, rows: int) -> tuple[_Workspace, _Task, int]:
        space = self._borrow()
        helpers = min(threads - 1, int(_PASSES * rows * self.row_cost / _WORTH_A_HELPER))
        task = space.task
        record, counters = task.record, task.counters
        record.operation, record.claim, record.solver_place = operation, 1, space.solver_place
        counters[0] = counters[1] = counters[2] = counters[3] = 0
        return space, task, helpers

    def _aim(self, task: _Task, output: Floats, detail: int) -> None:
        record = task.record
        record.output_place, record.width, record.detail = address(output), output.shape[-1], detail

    def _cut(self, task: _Task, rows: int) -> Floats | None:
        """Set the length of the pieces, and return room for their summaries."""
        record = task.record
        if rows <= 2 * _SHORTEST_PIECE:
            record.piece_rows, record.pieces_place = rows, 0
            return None
        most = max(min(_MOST_PIECES, _MOST_PIECE_FLOATS // self.summary_size), _FEW_PIECES // 2)
        length = max(min(rows // _FEW_PIECES, _LONG_PIECE), _SHORTEST_PIECE, rows // most)
        record.piece_rows = -(-length // LONG_BLOCK) * LONG_BLOCK
        pieces = np.empty((-(-rows // record.piece_rows), self.summary_size))
        record.pieces_place = address(pieces)
        return pieces

    def _call(self, space: _Workspace, operation: int) -> None:
        task = space.task
        task.record.operation, task.counters[tasks.OVER] = operation, 0
        space.enter(UNUSED, UNUSED, task.place, space.place, tasks.CALLER)

    def _run(self, space: _Workspace, task: _Task, helpers: int) -> None:
        if helpers:
            self._run_with_helpers(space, task, helpers)
            return
        self._enter(space, task)
        task.arrays = None
        self._idle.append(space)

    def _enter(self, space: _Workspace, task: _Task) -> None:
        space.enter(UNUSED, UNUSED, task.place, space.place, tasks.CALLER)
        while not task.counters[tasks.OVER]:
            space.enter(UNUSED, UNUSED, task.place, space.place, tasks.CALLER_AGAIN)

    def _run_with_helpers(self, space: _Workspace, task: _Task, helpers: int) -> None:
        """A helper may come after the task is over, so the last to leave gives the memory back."""
        tickets = list(range(helpers + 1))

        def leave() -> None:
            if tickets.pop() == 0:
                task.arrays = None
                self._idle.append(space)

        def join() -> None:
            if not task.counters[tasks.OVER]:
                own = self._borrow()
                own.enter(UNUSED, UNUSED, task.place, own.place, tasks.HELPER)
                self._idle.append(own)
            leave()

        try:
            call_in(join, helpers)
            self._enter(space, task)
        finally:
            task.counters[tasks.OVER] = 1
        leave()

    def _run_watched(self, space: _Workspace, task: _Task, watch: Watcher) -> None:
        """With no budget, the engine comes back after each piece. The workspace is then spent."""
        task.record.budget, who, shown = 0, tasks.CALLER, 0
        while not task.counters[tasks.OVER]:
            space.enter(UNUSED, UNUSED, task.place, space.place, who)
            who, shown = tasks.CALLER_AGAIN, _show_step(space.worker.solver, shown, watch)


def _show_step(solver: state.Solver, shown: int, watch: Watcher) -> int:
    """Report a new step on all rows; return the number of those."""
    progress = solver.progress
    steps = 0 if progress.is_leading else progress.steps
    if steps > shown:
        watch(steps, solver.current.copy(), progress.objective)
    return steps


def report_sizes(shape: Shape) -> dict[str, int]:
    """The sizes that the records of `tasks` name, besides those of the solver."""
    sizes = sizes_of(shape)
    centred = sizes["point"] if shape.recipes else 0
    return sizes | {"centred": centred, "tallies": state.TALLY_SUMS, "counters": tasks.OVER + 1}
