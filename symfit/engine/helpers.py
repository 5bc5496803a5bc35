"""Threads that join the caller in a long task."""

from __future__ import annotations

import os
import queue
import threading
from collections.abc import Callable


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Pool:
    """Nobody waits for a job, since the caller can do a task alone. A future would cost more."""

    def __init__(self) -> None:
        self.jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self.threads = 0

    def serve(self) -> None:
        while True:
            self.jobs.get()()


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.__init__)  # type: ignore[misc]


def call_in(job: Callable[[], None], helpers: int) -> None:
    """Have up to so many other threads each run the job, as soon as they are free."""
    while _pool.threads < helpers:
        _pool.threads += 1
        threading.Thread(target=_pool.serve, name="symfit", daemon=True).start()
    for _ in range(helpers):
        _pool.jobs.put(job)
