"""Turn arrays with a curve in each row into the rows of a batch."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from symfit.api.inputs import (
    Inputs,
    array_names,
    bound_table,
    coordinate_arrays,
    formula_of,
    response_arrays,
    variable_arrays,
)
from symfit.api.model import Model
from symfit.api.variable_errors import GivenSigmas, given_sigmas
from symfit.data.rows.chunk import Chunk
from symfit.data.rows.groups import CurveArrays
from symfit.data.rows.reading import Reading
from symfit.data.selection.admission import admitted
from symfit.data.selection.melting import Half, Source
from symfit.data.selection.supplied import check_sigmas
from symfit.data.selection.wrappers import Elapsed
from symfit.data.sources import open_table
from symfit.data.table import Floats, ReadOptions
from symfit.errors import SymfitError
from symfit.formula.language.parse import parse


class _Converter:
    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self.lent: list[Floats] = []

    def __call__(self, name: str, values: Any) -> Any:
        if getattr(getattr(values, "dtype", None), "kind", "") == "c":
            return np.ma.filled(values, np.nan) * (1 + 0j)  # a NaN in one half spreads to both
        floats, is_lent = _as_floats(name, values, self.options)
        if is_lent:
            self.lent.append(floats)
        return floats


def curve_arrays(
    model: str | Model, inputs: Inputs, parameters: tuple[str, ...], options: ReadOptions
) -> tuple[Reading, CurveArrays]:
    """For curves along the last axis of `y`: the first as a table, and all as numbers."""
    as_floats, keyword = _Converter(options), inputs.keyword
    is_implicit = parse(formula_of(model)[0]).is_implicit
    if is_implicit:
        coordinates = coordinate_arrays(model, inputs.x, inputs.y)
        largest = max(map(np.shape, coordinates.values()), key=len)
        inputs = inputs._replace(x=coordinates, y=np.zeros(largest))
    several = (
        response_arrays(model, inputs.y) if isinstance(inputs.y, Mapping | np.ndarray) else None
    )
    responses = {name: as_floats(name, y) for name, y in (several or {"y": inputs.y}).items()}
    response = next(iter(responses.values()))
    if response.ndim < 2 or not response.size:
        raise SymfitError("y must have one curve a row. For a table, name its groups with by=.")
    x = np.arange(1.0, response.shape[-1] + 1) if inputs.x is None else inputs.x
    names, _ = array_names(*formula_of(model))
    arrays = {n: np.asanyarray(values) for n, values in variable_arrays(names, x, response).items()}

    given = getattr(inputs, keyword)
    by_name = given if isinstance(given, Mapping) else {} if given is None else {keyword: given}
    texts = {name: text for name, text in by_name.items() if isinstance(text, str)}
    weights = {n: as_floats(keyword, values) for n, values in by_name.items() if n not in texts}
    weights = {n: np.full(response.shape[-1], w) if w.ndim == 0 else w for n, w in weights.items()}
    weighing = [("The weights", values) for values in weights.values()]
    sigmas = GivenSigmas() if inputs.sigma_x is None else given_sigmas(inputs.sigma_x, False)
    errors = {header: as_floats(header, values) for header, values in sigmas.arrays}
    for name, values in [*arrays.items(), *responses.items(), *weighing, *errors.items()]:
        if values.shape not in (response.shape, response.shape[-1:]):
            raise SymfitError(
                f"{name} has the shape {values.shape}, but y has {response.shape}. "
                "Give one value for each point of a curve, or for each entry of y."
            )
    shape = response.shape[:-1]
    if shape[1:]:
        arrays, responses, weights, errors = map(_in_rows, (arrays, responses, weights, errors))
        several, response = several and _in_rows(several), next(iter(responses.values()))

    def first(named: dict[str, Any], is_mapping: bool) -> Any:
        rows = {name: np.atleast_2d(values)[0] for name, values in named.items()}
        return rows if is_mapping else next(iter(rows.values()), None)

    sample = {keyword: first(weights, isinstance(given, Mapping)), "noise": inputs.noise}
    if texts:
        sample[keyword] = sample[keyword] | texts if isinstance(given, Mapping) else given
    if sigmas.texts:
        rows = tuple(first(errors, True).items())
        sample["sigma_x"] = sigmas._replace(arrays=rows)
    observed = None if is_implicit else first(responses, bool(several))
    one = Inputs(None, first(arrays, True), observed, where=inputs.where, **sample)
    reading = bound_table(model, one, parameters, options)
    variables = tuple(as_floats(name, arrays[name]) for name in reading.binding.equation.variables)
    kept = _kept_points(reading, arrays | (several or {}), response, options)
    # The first curve's table has its columns in this order.
    columns = [*arrays.values(), *([] if is_implicit else responses.values()), *weights.values()]
    supplied = _supplied(reading, [*columns, *errors.values()], response.shape)
    if reading.binding.stack is None:
        chunk = Chunk((*variables, *supplied), response, next(iter(weights.values()), None))
        chunk = _admitted(reading, chunk, columns, kept)
        return reading, CurveArrays(chunk, as_floats.lent, kept, shape)
    kept = None if kept is None else kept.repeat(len(reading.binding.equation.parts), axis=-1)
    chunk = _stacked(reading, variables, columns, response.shape)
    supplied = [values.repeat(len(reading.binding.stack.labels), axis=-1) for values in supplied]
    chunk = chunk._replace(variables=(*chunk.variables, *supplied))
    return reading, CurveArrays(_admitted(reading, chunk, columns, kept), [], kept, shape)


def _in_rows(named: dict[str, Any]) -> dict[str, Any]:
    """A cube's curves one below the other: a view, unless its axes have been moved."""
    arrays = {name: np.asanyarray(values) for name, values in named.items()}
    return {n: a.reshape(-1, a.shape[-1]) if a.ndim > 2 else a for n, a in arrays.items()}


def _admitted(reading: Reading, chunk: Chunk, columns: list[Any], kept: Any) -> Chunk:
    """As a table's rows are under a named noise, or under formulas for their weights."""
    binding, height = reading.binding, len(reading.binding.equation.parts)
    if not (binding.noise or binding.weighing):
        return chunk
    arrays = dict(zip((*binding.inputs[: len(chunk.variables)], binding.response), chunk.columns))
    if binding.weights is not None and chunk.weights is not None:
        arrays[binding.weights] = chunk.weights
    first = len(reading.table.columns) - len(binding.supplies)
    for place, supply in enumerate(binding.supplies[: binding.weighing_supplies], first):
        for source in set(supply.sources) - arrays.keys():
            pile = binding.stack.sources(source) if binding.stack else (source,)
            pile = tuple(pile) * (height // len(pile))  # a column of the table serves every part
            arrays[source] = _interleaved(pile, columns, chunk.response.shape[1] // height)
        arrays[place] = supply.values(arrays, chunk.response.shape[1])
    if kept is not None:
        arrays[binding.response] = np.where(kept, chunk.response, np.nan)

    def locate(mask: Any, column: int) -> str:
        *curve, point = np.argwhere(mask)[0].tolist()
        return f"{reading.table.columns[column].name} at {[*curve, point // height]}"

    arrays |= admitted(binding, arrays, locate)
    return reading.chunk_of([arrays[column] for column in reading.columns])


def _supplied(reading: Reading, columns: list[Any], shape: tuple[int, ...]) -> list[Floats]:
    """What the pass reads beside the variables."""
    binding = reading.binding
    supplies = binding.supplies[
        binding.weighing_supplies : -1 if binding.equation.is_implicit else None
    ]
    found = [np.asarray(supply.values(columns, shape[1]), np.float64) for supply in supplies]

    def locate(place: int, mask: Any) -> str:
        return f"{supplies[place].title} at {np.argwhere(mask)[0].tolist()}"

    sigmas = [values for supply, values in zip(supplies, found) if supply.is_sigma]
    check_sigmas(sigmas, binding.equation.is_implicit, locate)
    return found


def _interleaved(pile: tuple[Source, ...], columns: list[Any], rows: int) -> Floats:
    def cells(source: Source) -> Any:
        if isinstance(source, Half):
            return getattr(columns[source.column], source.which)
        return columns[source] if isinstance(source, int) else np.full(rows, source)

    stacked = np.stack(np.broadcast_arrays(*map(cells, pile)), axis=-1, dtype=np.float64)
    return stacked.reshape(*stacked.shape[:-2], -1)


def _stacked(
    reading: Reading, variables: tuple[Floats, ...], columns: list[Any], shape: tuple[int, ...]
) -> Chunk:
    """Each curve with a point for each part of each of its rows."""
    binding, stack = reading.binding, reading.binding.stack
    assert stack is not None
    height = len(stack.labels)
    piles = stack.piles[:1] if binding.weighing else stack.piles
    response, *weights = (_interleaved(pile, columns, shape[1]) for pile in piles)
    if binding.weights is not None and not (weights or binding.weighing):
        weights = [columns[binding.weights].repeat(height, axis=-1)]
    parts = np.tile(np.arange(float(height)), shape[1])
    return Chunk((*(v.repeat(height, axis=-1) for v in variables), parts), response, *weights)


def _kept_points(
    reading: Reading, arrays: dict[str, Any], response: Floats, options: ReadOptions
) -> Any:
    """A mask like one curve, if the condition says the same of all; or else like the response."""
    if reading.filtered is None:
        return None
    from symfit.data.selection.filtering import Filtered

    condition, names = reading.filtered.condition, [c.name for c in reading.source.columns]
    tested = {names[column] for column in (*condition.numbers.values(), *condition.text_columns)}
    shape = np.broadcast_shapes(*(arrays.get(name, response).shape for name in tested))
    flat = {
        name: np.broadcast_to(arrays.get(name, response) if name in tested else 0.0, shape).ravel()
        for name in names
    }
    return np.concatenate([*Filtered(open_table(flat, options), condition).masks()]).reshape(shape)


def _as_floats(name: str, values: Any, options: ReadOptions) -> tuple[Floats, bool]:
    """The numbers, and whether they are still the caller's memory.

    Through a table, so that gaps, dates, text and size mean what they do in any other fit.
    """
    try:
        array = np.asanyarray(values)
    except ValueError:
        raise SymfitError(f"The rows of {name} must have one length. Pad them with NaN.") from None
    table = open_table({name: (flat := array.ravel())}, options)
    if name == "y" and table.columns[0].timing.style == "duration":
        table = Elapsed(table, 0)
    (floats,) = next(table.numbers([0]))
    is_gathered = isinstance(values, list | tuple) or not np.may_share_memory(flat, array)
    return floats.reshape(array.shape), not is_gathered and table.is_callers(0, floats)
