"""Turn what a caller passed, in any of its forms, into a table bound to a formula."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from symfit.data.binding import Claims, Selector, bind
from symfit.data.chunk import Chunk
from symfit.data.reading import Reading
from symfit.data.sources import open_table
from symfit.data.table import ReadOptions
from symfit.data.wrappers import ExtendedTable
from symfit.engine import layout as at
from symfit.errors import SymfitError
from symfit.formula.equation import default_variables
from symfit.formula.parse import normal_name, parse
from symfit.model import Model

_DEFAULT_OPTIONS = ReadOptions()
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

    @property
    def weighting(self) -> int:
        if self.sigma is not None and self.weights is not None:
            raise SymfitError("Give --sigma or --weights, not both.")
        return (
            at.BY_SIGMA
            if self.sigma is not None
            else at.UNWEIGHTED
            if self.weights is None
            else at.BY_WEIGHT
        )


def read_options(given: Mapping[str, Any]) -> ReadOptions:
    if not given:
        return _DEFAULT_OPTIONS
    for name in given.keys() - _FILE_OPTIONS:
        raise SymfitError(f"There is no option {name!r}. See help(symfit.fit).")
    return ReadOptions(**given)


def formula_of(model: str | Model) -> tuple[str, tuple[str, ...] | None]:
    if isinstance(model, Model):
        return model.formula, model.given_variables
    return model if isinstance(model, str) else Model(model).formula, None


def parameter_names(*options: Mapping[str, Any] | None) -> tuple[str, ...]:
    try:
        return tuple(
            normal_name(name) for option in options if option is not None for name in option.keys()
        )  # noqa: SIM118
    except (AttributeError, TypeError):
        raise SymfitError('start, fix and bounds go by name, as in start={"a": 1}.') from None


def _is_selector(value: Any) -> bool:
    return isinstance(value, str | int)


def _variable_arrays(model: str | Model, x: Any, length: int | None = None) -> dict[str, Any]:
    """`x` by the names of the variables. Several come as a mapping, a sequence, or columns."""
    text, names = formula_of(model)
    names = names or default_variables(parse(text))
    if x is None:
        return {}
    if hasattr(x, "keys") and np.ndim(x) != 1:
        return {str(name): x[name] for name in x.keys()}  # noqa: SIM118
    if len(names) <= 1:
        return {names[0] if names else "x": x}
    if isinstance(x, np.ndarray) and x.ndim == 2 and x.shape == (length, len(names)):
        x = x.T
    if not hasattr(x, "__len__") or len(x) != len(names):
        raise SymfitError(f"x must hold an array for each variable: {', '.join(names)}.")
    return dict(
        zip(
            sorted(names, key=lambda name: (len(name), name))
            if not formula_of(model)[1]
            else names,
            x,
        )
    )


def _from_arrays(model: str | Model, inputs: Inputs) -> tuple[dict[str, Any], dict[str, Selector]]:
    if inputs.y is None or _is_selector(inputs.y):
        raise SymfitError("There is no data. Pass a path or a table, or arrays as x= and y=.")
    arrays = _variable_arrays(
        model, inputs.x, len(inputs.y) if hasattr(inputs.y, "__len__") else None
    )
    formula = parse(formula_of(model)[0])
    response = formula.response.names[0] if formula.response else "z" if "y" in arrays else "y"
    claims: dict[str, Selector] = {name: name for name in arrays if name in formula.model.names}
    arrays[response] = inputs.y
    return arrays, claims | (
        {} if response == "z" and not formula.response else {response: response}
    )


def bound_table(
    model: str | Model, inputs: Inputs, parameters: tuple[str, ...], options: ReadOptions
) -> Reading:
    data, claims = inputs.data, dict(inputs.columns or ())
    if data is None:
        data, implied = _from_arrays(model, inputs)
        claims = implied | claims
    else:
        for name, selector in (("x", inputs.x), ("y", inputs.y)):
            if selector is not None and not _is_selector(selector):
                raise SymfitError("Pass a table or arrays, not both: write x=… and y=… for arrays.")
            if selector is not None:
                claims[name] = selector
    weights = inputs.weights if inputs.sigma is None else inputs.sigma
    if (
        weights is None
        or isinstance(weights, str)
        or (isinstance(weights, int) and inputs.data is not None)
    ):
        table = open_table(data, options)
    else:
        table = ExtendedTable(
            open_table(data, options), "weights" if inputs.sigma is None else "sigma", weights
        )
        weights = len(table.columns)
    text, variables = formula_of(model)
    wanted = Claims(tuple(claims.items()), weights, inputs.by, parameters, variables)
    return Reading(table, bind(text, table.columns, wanted), inputs.sigma is not None)


def curve_arrays(
    model: str | Model, inputs: Inputs, parameters: tuple[str, ...]
) -> tuple[Reading, Chunk]:
    """For a two-dimensional `y`: its first curve as a table, and all the arrays as numbers."""
    response = _as_floats("y", inputs.y)
    if response.ndim != 2 or not response.size:
        raise SymfitError("y must have one curve a row. For a table, name its groups with by=.")
    x = np.arange(1.0, response.shape[1] + 1) if inputs.x is None else inputs.x
    weights = inputs.weights if inputs.sigma is None else inputs.sigma
    arrays = {name: np.asanyarray(values) for name, values in _variable_arrays(model, x).items()}
    if weights is not None:
        weights = _as_floats("sigma" if inputs.weights is None else "weights", weights)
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
    variables = tuple(_as_floats(name, arrays[name]) for name in reading.binding.equation.variables)
    return reading, Chunk(variables, response, weights)


def _as_floats(name: str, values: Any) -> Any:
    """Through a table, so that gaps, dates and text mean what they do in any other fit."""
    try:
        array = np.asanyarray(values)
    except ValueError:
        raise SymfitError(f"The rows of {name} must have one length. Pad them with NaN.") from None
    return next(open_table({name: array.ravel()}).numbers([0]))[0].reshape(array.shape)
