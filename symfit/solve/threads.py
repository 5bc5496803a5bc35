"""Share Python work between threads, where most of its time goes to NumPy and the engine."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from threading import Thread
from typing import TypeVar

from symfit.waiting import wait_for

Item = TypeVar("Item")


def share_out(job: Callable[[Item], None], items: Iterable[Item], threads: int) -> None:
    """The caller works too, so that it hears Ctrl-C. The others then stop after their item."""
    waiting = deque(items)
    errors: list[BaseException] = []

    def work() -> None:
        while True:
            try:
                item = waiting.popleft()
            except IndexError:
                return
            job(item)

    def help_out() -> None:
        try:
            work()
        except BaseException as error:
            errors.append(error)

    team = [Thread(target=help_out, name="symfit") for _ in range(min(threads, len(waiting)) - 1)]
    try:
        for helper in team:
            helper.start()
        work()
        for helper in team:
            wait_for(helper)
    finally:
        waiting.clear()
    if errors:
        raise errors[0]
