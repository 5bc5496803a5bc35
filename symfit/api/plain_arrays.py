"""Small float64 arrays, which take less time to fit than to open as a table.

How arrays are bound depends only on their names. So that is worked out once, in the usual way, on
a table of one row. The real table is opened only for an answer that needs it.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from symfit.api.inputs import Inputs, bound_table, formula_of
from symfit.api.model import Model
from symfit.data.rows.chunk import Chunk
from symfit.data.rows.reading import Reading
from symfit.data.rows.stores import MemoryRows
from symfit.data.sources import DEFAULT_OPTIONS
from symfit.data.table import COPIED_BYTES, Floats
from symfit.errors import SymfitError
from symfit.inference.estimate import Labels, labels_of
from symfit.lazy import lazy

_FLOAT64 = np.dtype(np.float64)


class _Call(NamedTuple):
    """A call of `fit`, apart from its numbers."""

    formula: str
    variables: tuple[str, ...] | None
    parameters: tuple[str, ...]
    headers: tuple[str, ...] | None  # of a mapping; None for x= and y=
    keyword: str | None  # of one more array: sigma or weights

    def reading(self, arrays: Sequence[Floats]) -> Reading:
        given: dict[str, Any] = {"x": arrays[0], "y": arrays[1]} if self.headers is None else {}
        given |= {self.keyword: arrays[-1]} if self.keyword else {}
        data = None if self.headers is None else dict(zip(self.headers, arrays))
        model = Model(self.formula, self.variables) if self.variables else self.formula
        return bound_table(model, Inputs(data, **given), self.parameters, DEFAULT_OPTIONS)


class _Route(NamedTuple):
    """Where the arrays of such a call go."""

    call: _Call
    labels: Labels
    variables: list[int]
    others: list[int]  # the response, and any weights


@lru_cache(maxsize=256)
def _route(count: int, *fields: Any) -> _Route | None:
    """None unless the arrays are fitted as they are. Each one's row holds its place, from 1."""
    call = _Call(*fields)
    try:
        reading = call.reading(list(np.arange(1.0, count + 1)[:, None]))
    except SymfitError:
        return None
    if reading.table is not reading.source or reading.binding.equation.is_auto:
        return None
    ((_, chunk),) = reading.raw()
    places, variables = [int(column[0]) - 1 for column in chunk.columns], len(chunk.variables)
    return _Route(call, labels_of(reading, {}, 0), places[:variables], places[variables:])


class PlainRows(MemoryRows):
    """Copies of the arrays, taken on trust."""

    def __init__(self, route: _Route, copies: list[Floats]) -> None:
        self.labels, self._route = route.labels, route
        self._take(copies)

    def _take(self, copies: list[Floats]) -> None:
        route, pick, self._copies = self._route, copies.__getitem__, copies
        self.chunk = Chunk(tuple(map(pick, route.variables)), *map(pick, route.others))

    @lazy
    def reading(self) -> Reading:  # type: ignore[override]
        reading = self._route.call.reading(self._copies)
        self._take(next(reading.table.numbers(range(len(self._copies)))))  # one copy is enough
        return reading


def plain_rows(model: str | Model, inputs: Inputs, parameters: tuple[str, ...]) -> PlainRows | None:
    """None if the inputs are anything else."""
    data, x, y, columns, sigma, weights, where, by, sigma_x, noise, trials = inputs
    if not (columns is where is by is sigma_x is noise is trials is None):
        return None
    if data is None:
        arrays, headers = [x, y], None
    elif type(data) is dict and data and x is y is None:
        arrays, headers = list(data.values()), tuple(data)
    else:
        return None
    keyword = "sigma" if sigma is not None else None if weights is None else "weights"
    if keyword:
        arrays.append(weights if sigma is None else sigma)
    first = arrays[0]
    for array in arrays:
        if type(array) is not np.ndarray or array.dtype is not _FLOAT64:
            return None
        if array.ndim != 1 or len(array) != len(first):
            return None
    if not 0 < first.nbytes * len(arrays) <= COPIED_BYTES:
        return None
    route = _route(len(arrays), *formula_of(model), parameters, headers, keyword)
    return route and PlainRows(route, list(map(np.ndarray.copy, arrays)))
