"""Share Python work between threads, where most of its time goes to NumPy and the engine."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from typing import TypeVar

Item = TypeVar("Item")


def share_out(job: Callable[[Item], None], items: Iterable[Item], threads: int) -> None:
    """The caller works too, so that it hears Ctrl-C. The others then stop after their item."""
    waiting = deque(items)

    def work() -> None:
        while True:
            try:
                item = waiting.popleft()
            except IndexError:
                return
            job(item)

    if (helpers := min(threads, len(waiting)) - 1) < 1:
        return work()
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(helpers, "symfit")
    try:
        futures = [pool.submit(work) for _ in range(helpers)]
        work()
        for future in futures:
            future.result()
    finally:
        waiting.clear()
        pool.shutdown(wait=False)
