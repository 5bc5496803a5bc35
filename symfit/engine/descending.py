"""Call a generated module's gradient descent, as machine code."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence

from symfit.engine.core.record import Floats
from symfit.engine.workspace import UNUSED, address


class Descent:
    """Calls a module's `descend`, whose arguments are float64 arrays and a number of steps."""

    def __init__(self, place: int, arrays: Sequence[Floats]) -> None:
        self._arrays, self._loss = arrays, ctypes.c_double()
        # Numba passes an array as: owner, parent, size, item size, data, length, stride.
        words = [ctypes.addressof(self._loss), ctypes.addressof(UNUSED)]
        words += [n for a in arrays for n in (0, 0, len(a), 8, address(a), len(a), 8)]
        self._words = [ctypes.c_int64(word) for word in words]
        self._function = ctypes.CFUNCTYPE(ctypes.c_int32)(place)

    def __call__(self, steps: int) -> float:
        self._function(*self._words, ctypes.c_int64(steps))
        return self._loss.value
