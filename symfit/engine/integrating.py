"""The engine for differential equations, whose passes may be too long to wait for after Ctrl-C."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator, Mapping
from typing import Any

from symfit.engine import tasks
from symfit.engine.calls import Engine
from symfit.engine.core.shape import Shape
from symfit.engine.states.path import Flow, Path, lay_path

# A row costs at least so many times as much as a formula's does. The caller's budget must
# still hold some hundred rows, since it also counts its waits in shares of that.
_DEARER, _DEAREST = 64, 10**6
_LISTENER = ctypes.CFUNCTYPE(ctypes.c_int64)


def _listen(heard: list[BaseException]) -> Iterator[int]:
    """Python runs its signal handlers whenever this resumes.

    A function would do that before it reached its own `try`, and ctypes would drop the exception.
    """
    try:
        while True:
            yield 0
    except GeneratorExit:
        raise
    except BaseException as interruption:
        heard.append(interruption)
    while True:
        yield 1


class _Listener:
    """Lets the integrator call back into Python, on the thread that called it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.heard: list[BaseException] = []
        listening = _listen(self.heard)
        next(listening)
        self._callback = _LISTENER(listening.__next__)
        self.address = ctypes.cast(self._callback, ctypes.c_void_p).value or 0


class IntegratingEngine(Engine):
    def __init__(self, shape: Shape, entry: int, generated: Mapping[str, int], code: Any) -> None:
        super().__init__(shape, entry, generated, code)
        self.flow = Flow(*shape.flow)
        self.row_cost = min(_DEARER * self.row_cost, _DEAREST)

    def equip(self, worker: tasks.Worker) -> Any:
        shape, entry = self.shape, self._entry
        listener = _Listener(lay_path(self.flow, shape.terms, worker.block.path))

        def enter(result: Any, failure: Any, task: int, place: int, who: int) -> None:
            listener.path.listener = 0 if who == tasks.HELPER else listener.address
            entry(result, failure, task, place, who)
            if listener.heard:
                raise listener.heard[0]

        return enter
