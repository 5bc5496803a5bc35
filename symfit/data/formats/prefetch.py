"""Work ahead of a consumer on a few threads, in order and in bounded memory."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_THREADS = 6  # each holds a block and its parse, so this bounds memory


def prefetch(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int = _MAX_THREADS
) -> Generator[Result, None, None]:
    """Like `map`. Closing the generator waits only for the items already begun."""
    from concurrent.futures import Future, ThreadPoolExecutor

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = min(threads, cores or 1)
    pool = ThreadPoolExecutor(threads, thread_name_prefix="symfit-read")
    queue: deque[Future[Result]] = deque()
    process = os.getpid()
    try:
        for item in items:
            queue.append(pool.submit(work, item))
            if len(queue) > threads + 1:
                yield queue.popleft().result()
        while queue:
            yield queue.popleft().result()
    finally:
        if os.getpid() == process:  # a fork has none of the threads, but the locks that they held
            pool.shutdown(cancel_futures=True)
