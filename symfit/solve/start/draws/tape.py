"""Record a computation on arrays once, and replay only what its answers need.

Drawing start values walks the formula and makes some hundred small calls to NumPy. The walk depends
on the formula alone, and so do the random numbers. A replay leaves out both, and every step whose
result is not used.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin


class Unknown(NDArrayOperatorsMixin):
    """Stands for an input, or for what a function will make of some. Nothing may branch on it."""

    def __init__(self, function: Callable[..., Any] | None = None, *args: Any) -> None:
        self.function, self.args = function, args

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **options: Any) -> Any:
        return Unknown(ufunc, *args) if method == "__call__" and not options else NotImplemented

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return Unknown(function, *args) if not options else NotImplemented

    def __getitem__(self, key: Any) -> Unknown:
        return Unknown(operator.getitem, self, key)

    def __bool__(self) -> bool:
        raise TypeError("a recording cannot branch on its inputs")


def step(function: Callable[..., Any], *args: Any) -> Any:
    """Call the function; or while an argument is unknown, record the call as a whole."""
    for arg in args:
        if type(arg) is Unknown:
            return Unknown(function, *args)
    return function(*args)


class Tape:
    """The way from some unknowns to an answer that was made of them. Threads may share it."""

    def __init__(self, inputs: Sequence[Unknown], answer: Unknown) -> None:
        self._values: list[Any] = [None] * len(inputs)
        self._steps: list[tuple[Any, Any, int]] = []
        places = {id(each): place for place, each in enumerate(inputs)}
        calls: dict[tuple[Any, ...], int] = {}  # so that each is made only once
        waiting: list[Any] = [answer]  # a formula may be deeper than Python can recurse
        while waiting:
            value = waiting[-1]
            if id(value) in places:
                waiting.pop()
            elif type(value) is not Unknown:
                places[id(value)] = self._keep(value)
            elif lacking := [arg for arg in value.args if id(arg) not in places]:
                waiting += lacking
            else:
                call: Any = value.function, *(places[id(arg)] for arg in value.args)
                if call not in calls:
                    calls[call] = self._add_step(*call)
                places[id(value)] = calls[call]

    def _keep(self, value: Any) -> int:
        self._values.append(value)
        return len(self._values) - 1

    def _add_step(self, function: Any, first: int, *others: int) -> int:
        # A getter of one item gives no sequence, but one of a slice does.
        keys = (first, *others) if others else (slice(first, first + 1),)
        self._steps.append((function, operator.itemgetter(*keys), place := self._keep(None)))
        return place

    def replay(self, *inputs: Any) -> np.ndarray:
        values = [*inputs, *self._values[len(inputs) :]]
        for function, args_in, place in self._steps:
            values[place] = function(*args_in(values))
        return values[-1]
