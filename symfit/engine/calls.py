"""The engine as Python calls it. Outside this folder, nothing sees an address."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from symfit.engine import tasks
from symfit.engine.core import state
from symfit.engine.core.record import Floats, Integers, allocate, floats_in
from symfit.engine.core.shape import LEAD_IN_RATIO, Shape, sizes_of
from symfit.engine.core.state import LONG_BLOCK, Goal, Request, Summary
from symfit.engine.outcome import Columns, Outcome
from symfit.engine.racing import STANDINGS, Race
from symfit.engine.workspace import SIGNATURE, Data, Workspace, Workspaces, address

# Waking a helper takes about as long as so many rows times entries of the Gram matrix.
_WORTH_A_HELPER = 1.5e6
_PASSES, _ROWS_A_STEP = 4, 24  # in a typical solve; and the step's cost, for each parameter
# Rows are cut at places that depend only on their number and the model: into a few pieces at
# least, so that threads can share them, but not into so many that merging counts.
_SHORTEST_PIECE, _LONG_PIECE, _FEW_PIECES, _MOST_PIECES = 2 * LONG_BLOCK, 16 * LONG_BLOCK, 16, 256
_MOST_PIECE_FLOATS = 2**21  # 16 MB of summaries
# A thread takes so small a part of its fair share of the curves that are left. Lots then shrink, so
# that all end together; and the first are large, so that no two threads wait for one new page.
_LOTS = 4
# A design costs a few solves, and as much memory as two curves for each term.
_CURVES_A_TERM = 8
# Engines for other parameters that are kept, with their workspaces. One shared fit needs a few.
_KEPT_SHAPES = 8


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
        self._idle = Workspaces()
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
        space, helpers = self._prepare(tasks.SOLVE, 1 if watch else posed.threads, rows)
        task = space.task
        space.point_at(data, posed.weighting)
        space.pose(posed.goal, start, effort)
        space.aim(output, tasks.ESTIMATE)
        pieces, sample, sample_rows = self._cut(task, rows), None, space.worker.solver.sample_rows
        task.of_rows = 0
        if effort.unled_steps is not None and rows >= LEAD_IN_RATIO * sample_rows:
            sample = np.empty((self.sizes["columns"], sample_rows))
            task.of_rows, task.sample_place = rows, address(sample)
            task.sample.rows = sample_rows
            task.sample_piece_rows = max(_SHORTEST_PIECE, task.piece_rows * sample_rows // rows)
        space.arrays = posed, data, start, output, pieces, sample
        if watch:
            _run_watched(space, watch)
        else:
            self._idle.run(self, space, 0 if pieces is None else min(helpers, len(pieces) - 1))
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
        space, helpers = self._prepare(tasks.SOLVE_EACH, min(posed.threads, count), load)
        task = space.task
        space.point_at(data, posed.weighting)
        space.pose(posed.goal, starts, effort)
        space.aim(output, detail)
        task.start_stride = starts.strides[0] >> 3 if starts.ndim == 2 else 0
        task.items, task.spans_place = count, 0 if spans is None else address(spans)
        task.lots, task.design_place, design = _LOTS * (helpers + 1), 0, None
        if spans is not None and starts.ndim == 1 and detail != tasks.PART:
            design = self._design(space, posed, spans)
        space.arrays = posed, data, starts, output, spans, design
        self._idle.run(self, space, helpers)
        return Outcome(output, self.columns)

    def _design(self, space: Workspace, posed: Posed, spans: Integers) -> tasks.Design | None:
        """Give a task a design for the curves with the rows of its longest, if that may pay."""
        shape, goal = self.shape, posed.goal
        if not shape.recipes or shape.level_of or goal.loss != state.SQUARES:
            return None
        if len(spans) < _CURVES_A_TERM * shape.terms:
            return None
        tried = spans[:_CURVES_A_TERM]  # of which one is likely to have no gap
        first, last = tried[(tried[:, 1] - tried[:, 0]).argmax()].tolist()
        width, blocks = self.columns.widths[tasks.ESTIMATE], -(-(last - first) // state.BLOCK)
        design = allocate(tasks.Design, self.sizes | {"width": width, "blocks": blocks})
        design.first, design.rows, design.width = first, last - first, width
        design.parameters, design.zero_place = len(shape.is_linear), address(space.worker.zeros)
        space.task.design_place = ctypes.addressof(design)
        space.call(tasks.LAY_OUT)
        space.task.operation, space.counters[tasks.OVER] = tasks.SOLVE_EACH, 0
        if not design.rows:
            space.task.design_place = 0
        return design

    def race(
        self, posed: Posed, data: Data, spans: Integers, starts: Floats, effort: Effort, rules: Race
    ) -> tuple[Outcome, Floats]:
        """Each curve's winner and standings. It overwrites `starts`, which has a table for each."""
        count, width = len(spans), self.columns.widths[tasks.BRIEF]
        output, spans = np.empty((count, width + STANDINGS)), np.ascontiguousarray(spans)
        load = 0 if count == 1 else count * rules.starts * self._step_rows
        space, helpers = self._prepare(tasks.RACE, min(posed.threads, count), load)
        task = space.task
        space.point_at(data, posed.weighting)
        space.pose(posed.goal, starts, effort)
        space.aim(output, tasks.BRIEF)
        task.items, task.start_stride = count, starts.size // count
        task.spans_place, task.input_place = address(spans), ctypes.addressof(rules)
        space.arrays = posed, data, starts, output, spans, rules
        self._idle.run(self, space, helpers)
        return Outcome(output[:, :width], self.columns), output[:, width:]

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
        space, output = self._idle.borrow(self), np.empty(self.columns.widths[tasks.ESTIMATE])
        task, solver, shown = space.task, space.worker.solver, 0
        space.point_at(sample, posed.weighting)
        space.pose(posed.goal, start, effort)
        task.of_rows = 0 if effort.unled_steps is None else len(sample.response)
        space.call(tasks.BEGIN)
        while solver.progress.status == state.RUNNING:
            request = solver.request.memory.copy()
            if solver.progress.is_leading:
                summary = self.summarise(posed.weighting, posed.threads, request, sample)
            else:
                summary = summary_for(request)
            task.input_place = address(summary)
            space.call(tasks.ADVANCE)
            shown = _show_step(solver, shown, watch) if watch else 0
        space.aim(output, tasks.ESTIMATE)
        space.call(tasks.FINISH)
        self._idle.append(space)
        return Outcome(output, self.columns)

    def summarise(self, weighting: int, threads: int, request: Floats, data: Data) -> Floats:
        """The memory of a `Summary`, from that of a `Request`."""
        rows, output = len(data.response), np.empty(self.summary_size)
        space, helpers = self._prepare(tasks.SUMMARISE, threads, rows // _PASSES)
        space.worker.solver.request.memory[:] = request
        space.point_at(data, weighting)
        space.task.output_place = address(output)
        space.arrays = data, output, self._cut(space.task, rows)
        self._idle.run(self, space, helpers)
        return output

    def merge(self, total: Floats, part: Floats) -> Floats:
        space, merged = self._idle.borrow(self), total.copy()
        task = space.task
        task.input_place, task.output_place = address(part), address(merged)
        space.call(tasks.MERGE)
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
        Several points, each with a root of its own, share the rows out between them.
        """
        rows = len(data.response)
        more = {tasks.VALUES_AND_ERRORS: 1, tasks.VALUES_AND_MOVES: len(self.shape.is_linear)}
        more[tasks.RESIDUALS] = self.shape.shifts  # to each row's nearest point, in its sigmas
        output = np.empty((1 + more.get(what, 0), rows))
        if not rows:
            return output
        space, helpers = self._prepare(tasks.DRAW, posed.threads, rows // _PASSES)
        if what == tasks.RESIDUALS:
            space.worker.solver.request.factors[:] = factors
        space.point_at(data, posed.weighting if what == tasks.RESIDUALS else state.UNWEIGHTED)
        task = space.task
        task.output_place, task.detail, task.piece_rows = address(output), what, _LONG_PIECE
        point = np.ascontiguousarray(point, dtype=np.float64)
        task.starts_place, task.start_stride = address(point), 0
        if point.ndim == 2:
            task.piece_rows, task.start_stride = rows // len(point), point.shape[1]
            task.lots = _LOTS * (helpers + 1)
        if root is not None:
            root = np.ascontiguousarray(root)
            task.input_place = address(root)
        space.arrays = data, output, root, point
        self._idle.run(self, space, helpers)
        return output

    def standing_draw(self, data: Data, point: Floats, output: Floats) -> Callable[[int], None]:
        """A function that draws the first so many rows, from what these arrays then hold."""
        space = Workspace(self)
        space.open(tasks.DRAW)
        space.point_at(data, state.UNWEIGHTED)
        space.aim(output, tasks.VALUES)
        space.task.starts_place, space.task.piece_rows = address(point), len(output)
        space.arrays = data, point, output
        return space.standing()

    def run(
        self, operation: int, threads: int, rows: int, set_up: Callable[[Workspace], None]
    ) -> None:
        """A task that its caller describes, and that is worth so many rows."""
        space, helpers = self._prepare(operation, threads, rows)
        set_up(space)
        self._idle.run(self, space, helpers)

    def _prepare(self, operation: int, threads: int, rows: int) -> tuple[Workspace, int]:
        """A workspace for a new task, and the helpers that so many rows are worth."""
        space = self._idle.borrow(self)
        space.open(operation)
        return space, min(threads - 1, int(_PASSES * rows * self.row_cost / _WORTH_A_HELPER))

    def _cut(self, task: tasks.Task, rows: int) -> Floats | None:
        """Set the length of the pieces, and return room for their summaries."""
        if rows <= 2 * _SHORTEST_PIECE:
            task.piece_rows, task.pieces_place = rows, 0
            return None
        most = max(min(_MOST_PIECES, _MOST_PIECE_FLOATS // self.summary_size), _FEW_PIECES // 2)
        length = max(min(rows // _FEW_PIECES, _LONG_PIECE), _SHORTEST_PIECE, rows // most)
        task.piece_rows = -(-length // LONG_BLOCK) * LONG_BLOCK
        pieces = np.empty((-(-rows // task.piece_rows), self.summary_size))
        task.pieces_place = address(pieces)
        return pieces


def _run_watched(space: Workspace, watch: Watcher) -> None:
    """With no budget, the engine comes back after each piece. The workspace is then spent."""
    space.task.budget, who, shown, is_over = 0, tasks.CALLER, 0, False
    while not is_over:
        is_over = space.enter(who)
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
