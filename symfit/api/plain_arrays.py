"""Small float64 arrays, which take less time to fit than to open as a table.

How arrays are bound depends only on their names. So that is worked out once, in the usual way, on
a table of one row. The real table is opened only for an answer that needs it, or if the engine
meets a gap or a bad weight.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from symfit.api.inputs import Inputs, bound_table, formula_of
from symfit.api.model import Model
from symfit.data.rows.chunk import Chunk
from symfit.data.rows.groups import CurveArrays
from symfit.data.rows.reading import Reading
from symfit.data.rows.stores import MemoryRows
from symfit.data.selection.wrappers import ROW_NUMBER
from symfit.data.sources import DEFAULT_OPTIONS
from symfit.data.table import COPIED_BYTES, Floats
from symfit.errors import SymfitError
from symfit.inference.estimate import Labels, labels_of

_FLOAT64 = np.dtype(np.float64)


class _Call(NamedTuple):
    """A call of `fit`, apart from its arrays."""

    formula: str
    variables: tuple[str, ...] | None
    parameters: tuple[str, ...]
    headers: tuple[str, ...] | None  # of a mapping; None for x= and y=
    options: tuple[tuple[str, str | float | None], ...]  # None stands for the next array

    def reading(self, arrays: list[Floats]) -> Reading:
        rest = iter(arrays)
        given: dict[str, Any] = dict(zip(self.headers or "xy", rest))
        given = {"data": given} if self.headers else given
        given |= {name: next(rest) if each is None else each for name, each in self.options}
        model = Model(self.formula, self.variables) if self.variables else self.formula
        return bound_table(model, Inputs(**given), self.parameters, DEFAULT_OPTIONS)


class _Route(NamedTuple):
    """Where the arrays of such a call go."""

    call: _Call
    reading: Reading  # of one made-up row
    labels: Labels
    variables: list[int]  # places among the arrays, which the binding's supplies follow
    others: list[int]  # those of the response, and of any weights


@lru_cache(maxsize=256)
def _route(count: int, *fields: Any) -> _Route | None:
    """None unless the arrays become the table's columns, in order, and need no other."""
    call, marks = _Call(*fields), np.arange(1.0, count + 1)[:, None]
    try:
        reading = call.reading(list(marks))
        ((_, chunk),) = reading.raw()
    except SymfitError:
        return None
    binding, table = reading.binding, reading.source
    if ROW_NUMBER in binding.variables or binding.equation.is_auto:
        return None
    if binding.stack and binding.supplies:
        return None
    if not np.array_equal(next(table.numbers(range(len(table.columns)))), marks):
        return None
    places, variables = reading.columns, len(chunk.variables)
    return _Route(call, reading, labels_of(reading, {}, 0), places[:variables], places[variables:])


class PlainRows(MemoryRows):
    """Copies of the arrays, taken on trust."""

    def __init__(self, route: _Route, copies: list[Floats], columns: list[Floats]) -> None:
        self.labels, self._call = route.labels, route.call
        pick: Callable[[int], Floats] = columns.__getitem__
        if stack := route.labels.binding.stack:
            pick = partial(stack.melted, own=columns, rows=slice(0, len(columns[0])))
        self.chunk = Chunk(tuple(map(pick, route.variables)), *map(pick, route.others))
        self._source: list[Floats] | Reading = copies

    @property
    def reading(self) -> Reading:  # type: ignore[override]
        if isinstance(source := self._source, list):
            self._source = source = self._call.reading(source)
            ((_, self.chunk),) = source.raw()  # one copy is enough
        return source


def plain_rows(model: str | Model, inputs: Inputs, parameters: tuple[str, ...]) -> PlainRows | None:
    """None if the inputs are anything else."""
    data, x, y, columns, sigma, weights, where, by, sigma_x, noise, trials = inputs
    if not (columns is where is by is noise is trials is None):
        return None
    if data is None and type(y) is np.ndarray:
        arrays, headers = [x, y], None
    elif type(data) is dict and data and x is y is None:
        arrays, headers = list(data.values()), tuple(data)
    else:
        return None
    shape: tuple[int, ...] = getattr(arrays[-1], "shape", ())
    options: list[tuple[str, str | float | None]] = []
    if len(shape) != 1 or not 0 < 8 * shape[0] * len(arrays) <= COPIED_BYTES:
        return None
    for name, given in (("sigma", sigma), ("weights", weights), ("sigma_x", sigma_x)):
        if type(given) is str or (type(given) is float and name == "sigma_x"):
            options.append((name, given))
        elif given is not None:
            options.append((name, None))
            arrays.append(np.full(shape, given) if type(given) is float else given)
    for array in arrays:
        if type(array) is not np.ndarray or array.dtype is not _FLOAT64 or array.shape != shape:
            return None
    if not (route := _route(len(arrays), *formula_of(model), parameters, headers, tuple(options))):
        return None
    copies = with_supplies = list(map(np.ndarray.copy, arrays))
    for supply in route.labels.binding.supplies:
        with_supplies = [*with_supplies, supply.values(copies, shape[0])]
        if supply.is_sigma and supply.columns and not with_supplies[-1].min() > 0:
            return None  # the engine checks only the weights
    return PlainRows(route, copies, with_supplies)


def plain_curves(
    model: str | Model, inputs: Inputs, parameters: tuple[str, ...]
) -> tuple[Reading, CurveArrays] | None:
    """As `curve_arrays`, for a few curves; or None."""
    _, x, y, columns, sigma, weights, where, _, sigma_x, noise, trials = inputs
    if not (columns is where is sigma_x is noise is trials is None and type(y) is np.ndarray):
        return None
    if y.ndim != 2 or not 0 < y.nbytes <= COPIED_BYTES:
        return None
    weighing = {n: a for n, a in (("sigma", sigma), ("weights", weights)) if a is not None}
    arrays, shapes = [x, y, *weighing.values()], (y.shape, y.shape[1:])
    for array in arrays:
        if (
            type(array) is not np.ndarray
            or array.dtype is not _FLOAT64
            or array.shape not in shapes
        ):
            return None
    options = tuple((name, None) for name in weighing)
    route = _route(len(arrays), *formula_of(model), parameters, None, options)
    if not route or route.variables != [0] or route.reading.table is not route.reading.source:
        return None
    variable, *others = map(np.ndarray.copy, arrays)
    return route.reading, CurveArrays(Chunk((variable,), *others), [], None, y.shape[:1])
