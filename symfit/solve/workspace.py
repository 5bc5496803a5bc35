"""The memory for one thread's calls to the engine, and the threads that share a job."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from symfit.codegen.kernel import Kernel
from symfit.data.rows.chunk import Chunk
from symfit.engine import layout as at
from symfit.solve.problem import LOSSES, Problem

# A job with less work than this, in rows times entries of the Gram matrix, takes milliseconds at
# most. It runs on the caller's thread; longer ones leave that free to hear Ctrl-C.
_SHORT_JOB = 4e5


def address(array: Any) -> int:
    """The first field of NumPy's public C struct. `array.ctypes.data` takes five times as long."""
    return ctypes.c_size_t.from_address(id(array) + object.__basicsize__).value


def summary_length(kernel: Kernel) -> int:
    """In doubles."""
    return 2 * (at.TALLIES + (kernel.terms + 1) ** 2)


class Workspace:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.job = kernel, at.Job()
        self.arrays: dict[str, Any] = {}
        self.problem: Problem | None = None
        job, basis, count, terms = self.job, kernel.basis, kernel.parameters, kernel.terms
        job.fill, job.variables = kernel.fill, kernel.blueprint.variables
        job.parameters, job.terms = count, terms

        size, wide = count + 1, max(count, terms) + 1
        for name in ("current", "base", "trial", "target", "units", "curvature", "diagonal"):
            self._add(name, np.zeros(size))
        for name in ("state", "dependent", "fixed", "is_linear"):
            self._add(name, np.zeros(size, dtype=np.int64))
        pairs = {"work": size**2, "directions": size**2, "scratch": size**2 + wide + 16}
        pairs |= dict.fromkeys(("summary", "best"), summary_length(kernel) // 2)
        pairs |= {"expansion": size * terms, "basis": size * (terms + count)} if basis else {}
        for name, length in pairs.items():
            self._add(name, np.zeros(2 * length))
        for name, length in {
            "lower": count,
            "upper": count,
            "survey": at.TALLIES,
            "norms": 2 * wide,
        }.items():
            self._add(name, np.zeros(length))

        self._add("has_low", np.zeros(terms + 1, dtype=np.int64))
        self._add("upcoming", np.zeros(job.variables + 2, dtype=np.int64))

        point = 2 * len(basis.features) if basis else count
        self._add("request", np.ones(at.SETTINGS + point + 2 * (terms + 1)))
        job.point = job.request + 8 * at.SETTINGS
        job.factors = job.point + 8 * point
        lines = np.zeros((job.variables + 2 * terms + 9) * at.BLOCK)
        self.arrays["block"] = lines
        job.block = (address(lines) + 8 * at.BLOCK + 63) // 64 * 64  # the row scales come before

        products = basis.products if basis else np.transpose(np.triu_indices(size)).ravel()
        self._add("products", np.array(products, dtype=np.int64))
        job.product_count = len(products) // 2
        if basis:
            job.features, job.entry_count = len(basis.features), len(basis.entries) // 2
            for name in ("origins", "entry_values"):
                self._add(name, np.array(getattr(basis, name), dtype=np.float64))
            for name in ("centring", "recipes", "twins", "entries"):
                self._add(name, np.array(getattr(basis, name), dtype=np.int64))

        self.columns = (ctypes.c_int64 * (3 * (job.variables + 2)))()
        self.control, self.span = (ctypes.c_int64 * 2)(), (ctypes.c_int64 * 2)()
        self._unused = (ctypes.c_int64 * 4)()
        job.columns = ctypes.addressof(self.columns)
        self._arguments = [
            ctypes.c_void_p(ctypes.addressof(part)) for part in (self._unused, self._unused, job)
        ]

    def _add(self, name: str, array: Any) -> None:
        self.arrays[name] = array
        setattr(self.job, name, address(array))

    def pose(self, problem: Problem) -> None:
        job = self.job
        job.remote = job.tracing = job.precise = 0
        if problem is not self.problem:
            self.problem, job.weighting = problem, problem.weighting
            self.arrays["fixed"][:-1] = problem.fixed | problem.is_threshold
            self.arrays["lower"][:], self.arrays["upper"][:] = problem.lower, problem.upper
            self.arrays["is_linear"][:-1] = problem.is_linear
            job.loss, job.tuning = LOSSES[problem.robust] if problem.robust else (at.SQUARES, 0.0)
            job.scale = problem.robust_scale or 0.0

    def point_at(self, chunk: Chunk, spans: Any = None) -> None:
        """Without `spans`, every item is the whole chunk."""
        size, response = len(chunk.response), chunk.response
        table: list[int] = []
        for column in (
            response if chunk.weights is None else chunk.weights,
            *chunk.variables,
            response,
        ):
            table += address(column), column.strides[0] >> 3, len(column) != size
        self.columns[:], self.span[1] = table, size
        self.job.spans = ctypes.addressof(self.span) if spans is None else address(spans)
        self.job.span_stride = 0 if spans is None else 2

    def call(self, items: int, control: Any = None, claim: int = 1) -> None:
        if control is None:
            control = self.control
            control[0] = control[1] = 0
        self.job.items, self.job.claim, self.job.control = items, claim, ctypes.addressof(control)
        self.kernel.entry(*self._arguments)


def borrow(problem: Problem) -> Workspace:
    """A workspace that no other thread has. Append it to `kernel.idle` when done."""
    try:
        workspace = problem.kernel.idle.pop()
    except IndexError:
        workspace = Workspace(problem.kernel)
    workspace.pose(problem)
    return workspace


@cache
def _pool() -> Any:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(256, "symfit")  # threads start only as they are needed


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def run(problem: Problem, items: int, rows: int, prepare: Callable[[Workspace], None]) -> None:
    """Have the engine work through `items`, which together pass over `rows` rows."""
    kernel = problem.kernel
    if (rows + 4 * kernel.parameters * items) * (kernel.terms + 2) ** 2 < _SHORT_JOB:
        workspace = borrow(problem)
        prepare(workspace)
        workspace.call(items)
        kernel.idle.append(workspace)
        return

    control, threads = (ctypes.c_int64 * 2)(), min(problem.threads, items)

    def work() -> None:
        workspace = borrow(problem)
        prepare(workspace)
        workspace.call(items, control, claim=max(1, min(items // (16 * threads), 64)))
        kernel.idle.append(workspace)

    try:
        for future in [_pool().submit(work) for _ in range(threads)]:
            future.result()
    finally:
        control[1] = 1
