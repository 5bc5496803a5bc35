"""Turn what a caller passed, in any of its forms, into a table bound to a formula."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.rows.groups import CurveArrays
from symfit.data.rows.reading import Reading
from symfit.data.selection.binding import Binding, Claims, Selector, bind
from symfit.data.selection.wrappers import ExtendedTable
from symfit.data.sources import open_table
from symfit.data.table import Column, Floats, ReadOptions
from symfit.errors import SymfitError
from symfit.formula.equation import default_variables
from symfit.formula.parse import normal_name, parse
from symfit.model import Model, refuse_formula_type

_DEFAULT_OPTIONS = ReadOptions()
_SELECTORS = (str, int)
_FILE_OPTIONS = frozenset(ReadOptions.__dataclass_fields__)


class Inputs(NamedTuple):
    """The arguments that say where the numbers are."""

    data: Any = None
    x: Any = None
    y: Any = None
    columns: Mapping[str, Selector] | None = None
    sigma: Any = None
    weights: Any = None
    by: Selector | None = None


def read_options(given: Mapping[str, Any]) -> ReadOptions:
    if not given:
        return _DEFAULT_OPTIONS
    for name in given.keys() - _FILE_OPTIONS:
        raise SymfitError(f"There is no option {name!r}. See help(symfit.fit).")
    return ReadOptions(**given)


def formula_of(model: str | Model) -> tuple[str, tuple[str, ...] | None]:
    if isinstance(model, Model):
        return model.formula, model.given_variables
    if not isinstance(model, str):
        refuse_formula_type(model)
    return model, None


def parameter_names(*options: Mapping[str, Any] | None) -> tuple[str, ...]:
    names: list[str] = []
    try:
        for by_name in options:
            names += () if by_name is None else map(normal_name, by_name.keys())
    except (AttributeError, TypeError):
        raise SymfitError('start, fix and bounds go by name, as in start={"a": 1}.') from None
    return tuple(names)


@lru_cache(maxsize=256)
def _array_names(text: str, given: tuple[str, ...] | None) -> tuple[tuple[str, ...], str]:
    """What to call the arrays that come as `x`, in their order, and the one that comes as `y`."""
    formula = parse(text)
    names = given or tuple(sorted(default_variables(formula), key=lambda name: (len(name), name)))
    response = formula.response.names[0] if formula.response else "z" if "y" in names else "y"
    return names, response


def _variable_arrays(names: tuple[str, ...], x: Any, y: Any) -> dict[str, Any]:
    """Several variables come as a mapping, as a sequence of arrays, or as a matrix's columns."""
    if x is None:
        return {}
    if hasattr(x, "items") and np.ndim(x) != 1:
        return {str(name): values for name, values in x.items()}
    if len(names) <= 1:
        return {names[0] if names else "x": x}
    if "x" in names and np.shape(x) in (np.shape(y), np.shape(y)[-1:]):
        return {"x": x}  # one array, so x1 and x2 beside x are parameters, such as two centres
    if isinstance(x, np.ndarray) and x.shape == (*np.shape(y), len(names)):
        x = x.T
    if not hasattr(x, "__len__") or len(x) != len(names):
        raise SymfitError(f"x must hold an array for each variable: {', '.join(names)}.")
    return dict(zip(names, x))


def _from_arrays(model: str | Model, inputs: Inputs) -> tuple[dict[str, Any], dict[str, Selector]]:
    if inputs.y is None or isinstance(inputs.y, _SELECTORS):
        raise SymfitError("There is no data. Pass a path or a table, or arrays as x= and y=.")
    names, response = _array_names(*formula_of(model))
    arrays = _variable_arrays(names, inputs.x, inputs.y)
    claims: dict[str, Selector] = {}
    for name in names:
        if name in arrays:
            claims[name] = name
    arrays[response] = inputs.y
    if response != "z":
        claims[response] = response
    return arrays, claims


def _selectors(columns: Any) -> dict[str, Selector]:
    if hasattr(columns, "items"):
        chosen = {n: int(c) if isinstance(c, np.integer) else c for n, c in columns.items()}
        if all(isinstance(n, str) and isinstance(c, _SELECTORS) for n, c in chosen.items()):
            return chosen
    raise SymfitError('columns maps names to headers or positions, as in columns={"x": "Time"}.')


def bound_table(
    model: str | Model, inputs: Inputs, parameters: tuple[str, ...], options: ReadOptions
) -> Reading:
    data, claims = inputs.data, {} if inputs.columns is None else _selectors(inputs.columns)
    if data is None:
        data, implied = _from_arrays(model, inputs)
        claims = implied | claims
    else:
        for name, selector in (("x", inputs.x), ("y", inputs.y)):
            if selector is not None and not isinstance(selector, _SELECTORS):
                raise SymfitError("Pass a table or arrays, not both: write x=… and y=… for arrays.")
            if selector is not None:
                claims[name] = selector
    weights = inputs.weights if inputs.sigma is None else inputs.sigma
    text, variables = formula_of(model)

    def suits(columns: tuple[Column, ...]) -> bool:
        named = weights if isinstance(weights, str) else None
        try:
            _binding(
                text, columns, (tuple(claims.items()), named, inputs.by, parameters, variables)
            )
        except SymfitError:
            return False
        return True

    table = open_table(data, options).choose(suits)
    if not (weights is None or isinstance(weights, str)):
        keyword = "weights" if inputs.sigma is None else "sigma"
        if inputs.data is not None and isinstance(weights, int | np.integer):
            raise SymfitError(
                f"With a table, {keyword}={weights} could be a number or a column. Write "
                f'{keyword}={float(weights)} for a constant, or {keyword}="{weights}" for a column.'
            )
        table = ExtendedTable(table, keyword, weights)
        weights = len(table.columns)
    if inputs.by is not None and not isinstance(inputs.by, str | int | np.integer):
        raise SymfitError('by is the header or the position of one column, as in by="well".')
    wanted = (tuple(claims.items()), weights, inputs.by, parameters, variables)
    return Reading(table, _binding(text, table.columns, wanted), inputs.sigma is not None)


@lru_cache(maxsize=256)
def _binding(text: str, columns: tuple[Column, ...], claims: tuple[Any, ...]) -> Binding:
    return bind(text, columns, Claims(*claims))


def curve_arrays(
    model: str | Model, inputs: Inputs, parameters: tuple[str, ...]
) -> tuple[Reading, CurveArrays]:
    """For a two-dimensional `y`: its first curve as a table, and all the arrays as numbers."""
    lent: list[Floats] = []

    def as_floats(name: str, values: Any) -> Floats:
        floats, is_lent = _as_floats(name, values)
        if is_lent:
            lent.append(floats)
        return floats

    response = as_floats("y", inputs.y)
    if response.ndim != 2 or not response.size:
        raise SymfitError("y must have one curve a row. For a table, name its groups with by=.")
    x = np.arange(1.0, response.shape[1] + 1) if inputs.x is None else inputs.x
    weights = inputs.weights if inputs.sigma is None else inputs.sigma
    names, _ = _array_names(*formula_of(model))
    arrays = {
        n: np.asanyarray(values) for n, values in _variable_arrays(names, x, response).items()
    }
    if weights is not None:
        weights = as_floats("sigma" if inputs.weights is None else "weights", weights)
        weights = np.full(response.shape[1], weights) if weights.ndim == 0 else weights
    for name, values in [*arrays.items(), ("The weights", weights)]:
        if values is not None and values.shape not in (response.shape, response.shape[1:]):
            raise SymfitError(
                f"{name} has the shape {values.shape}, but y has {response.shape}. "
                "Give one value for each point of a curve, or for each entry of y."
            )
    first = {name: np.atleast_2d(values)[0] for name, values in arrays.items()}
    sample = None if weights is None else np.atleast_2d(weights)[0]
    weighing = {"weights" if inputs.sigma is None else "sigma": sample}
    reading = bound_table(
        model, Inputs(None, first, response[0], **weighing), parameters, _DEFAULT_OPTIONS
    )
    variables = tuple(as_floats(name, arrays[name]) for name in reading.binding.equation.variables)
    return reading, CurveArrays(Chunk(variables, response, weights), lent)


def _as_floats(name: str, values: Any) -> tuple[Floats, bool]:
    """The numbers, and whether they are still the caller's memory.

    Through a table, so that gaps, dates, text and size mean what they do in any other fit.
    """
    try:
        array = np.asanyarray(values)
    except ValueError:
        raise SymfitError(f"The rows of {name} must have one length. Pad them with NaN.") from None
    table = open_table({name: (flat := array.ravel())})
    (floats,) = next(table.numbers([0]))
    is_gathered = isinstance(values, list | tuple) or not np.may_share_memory(flat, array)
    return floats.reshape(array.shape), not is_gathered and table.is_callers(0, floats)
