"""Values that Dask holds, one for each piece of a table, and how to run a function on them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from symfit.errors import SymfitError


class Held:
    """Keeps Dask from looking inside a value for more tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _call(function: Held, held: Held) -> Any:
    return function.value(held.value)


def _refuse(cause: str, remedy: str) -> NoReturn:
    raise SymfitError(f"This needs the rows, which Dask held, but {cause}. {remedy}")


class Pieces:
    """Kept on the workers, if there are any. Without a cluster, memory could not hold them.

    Rows that are out of reach are not computed anew: that would bring a cluster's work to one
    machine unasked, and a frame's recipe may hold futures of its own.
    """

    def __init__(self, tasks: list[Any]) -> None:
        """Each task gives a `Held`."""
        from dask.base import get_scheduler

        client: Any = getattr(get_scheduler(), "__self__", None)
        self._client = client if hasattr(client, "persist") else None
        self._tasks: list[Any] | None = self._client.persist(tasks) if self._client else tasks
        self._process = os.getpid()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_client": None, "_tasks": None}

    def apply(self, calls: Iterable[tuple[int, Callable[[Any], Any]]]) -> list[Any]:
        """Each function's answer for the piece of that index."""
        from concurrent.futures import CancelledError

        import dask

        if self._tasks is None:
            _refuse("a pickle does not carry them", "Fit again, or ask the original result.")
        scheduler = self._scheduler()
        call = dask.delayed(_call, pure=False)
        tasks = [call(Held(function), self._tasks[i]) for i, function in calls]
        try:
            return list(dask.compute(*tasks, scheduler=scheduler))
        except CancelledError:
            _refuse("the cluster has dropped them", "Fit again.")

    def _scheduler(self) -> Any:
        # The threads of a client, and those of Dask's own pool, do not survive a fork.
        is_forked = os.getpid() != self._process
        if self._client is None:
            return "synchronous" if is_forked else None
        if is_forked:
            _refuse("a forked process cannot use its client", "Ask in the process that fitted.")
        if self._client.status != "running":
            _refuse("its client has closed", "Fit again, and keep the client open.")
        return self._client.get
