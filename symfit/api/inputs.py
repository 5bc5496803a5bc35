"""Turn what a caller passed, in any of its forms, into a table bound to a formula."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from symfit.api.model import Model, formula_text
from symfit.api.variable_errors import GivenSigmas, given_sigmas
from symfit.data.cells.values import kind_of
from symfit.data.rows.reading import EVERY_ROW, Reading, Selection, reading_of
from symfit.data.selection.binder import bind
from symfit.data.selection.binding import Binding
from symfit.data.selection.claims import HEADER_WORD, Claims, Selectors
from symfit.data.selection.wrappers import ExtendedTable
from symfit.data.sources import DEFAULT_OPTIONS, open_table
from symfit.data.table import Column, ReadOptions, Table
from symfit.errors import SymfitError
from symfit.formula.equation import default_variables
from symfit.formula.language.parse import complex_columns, normal_name, parse
from symfit.formula.language.responses import Response

if TYPE_CHECKING:
    from symfit.data.selection.criteria import Vocabulary

_SELECTORS = (str, int)
_NO_SIGMAS = GivenSigmas()
_FILE_OPTIONS = frozenset(ReadOptions.__dataclass_fields__)


class Inputs(NamedTuple):
    """The arguments that say where the numbers are."""

    data: Any = None
    x: Any = None
    y: Any = None
    columns: Mapping[str, Any] | None = None
    sigma: Any = None
    weights: Any = None
    where: Any = None
    by: Any = None
    sigma_x: Any = None
    noise: str | None = None
    trials: Any = None

    @property
    def keyword(self) -> str:
        """Of the option that gives each row a number."""
        return "sigma" if self.sigma is not None else "weights" if self.trials is None else "trials"


def read_options(given: Mapping[str, Any]) -> ReadOptions:
    if not given:
        return DEFAULT_OPTIONS
    for name in given.keys() - _FILE_OPTIONS:
        raise SymfitError(f"There is no option {name!r}. See help(symfit.fit).")
    return ReadOptions(**given)


def formula_of(model: str | Model) -> tuple[str, tuple[str, ...] | None]:
    if isinstance(model, Model):
        return model.formula, model.given_variables
    return formula_text(model), None


def parameter_names(*options: Mapping[str, Any] | None) -> tuple[str, ...]:
    names: tuple[str, ...] = ()
    try:
        for by_name in options:
            if by_name is not None:
                names += tuple(by_name.keys())
        return _normal_names(names)
    except (AttributeError, TypeError):
        raise SymfitError('start, fix and bounds go by name, as in start={"a": 1}.') from None


@lru_cache(maxsize=256)
def _normal_names(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(normal_name, names))


def shared_names(shared: Sequence[str] | str | None) -> list[str]:
    if isinstance(shared, str):
        return [name.strip() for name in shared.split(",")]
    return list(shared or ())


@lru_cache(maxsize=256)
def array_names(text: str, given: tuple[str, ...] | None) -> tuple[tuple[str, ...], str]:
    """What to call the arrays that come as `x`, in their order, and the one that comes as `y`."""
    formula = parse(text)
    names = given or tuple(sorted(default_variables(formula), key=lambda name: (len(name), name)))
    response = formula.response.names[0] if formula.response else "z" if "y" in names else "y"
    return names, response


def variable_arrays(names: tuple[str, ...], x: Any, y: Any) -> dict[str, Any]:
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


def response_arrays(model: str | Model, y: Any) -> dict[str, Any] | None:
    """By column, where `y` holds several: as a mapping, or as the complex side of re + 1j*im."""
    if hasattr(y, "items") and np.ndim(y) != 1:
        return {str(name): values for name, values in y.items()}
    left = parse(formula_of(model)[0]).response
    if left is None or not left.is_complex:
        return None
    if not np.iscomplexobj(y):
        raise SymfitError("The formula is complex. Pass a complex array as y, or a mapping.")
    y = np.asanyarray(y)
    halves = y.real, -y.imag if Response(left, left, 0).is_negated else y.imag
    return dict(zip(complex_columns(left) or (), halves))


def coordinate_arrays(model: str | Model, x: Any, y: Any) -> dict[str, Any]:
    """Of an implicit curve, for which `y` is one more variable. `x` may also hold them all."""
    names, _ = array_names(*formula_of(model))
    if x is None or isinstance(x, _SELECTORS) or isinstance(y, _SELECTORS):
        raise SymfitError("There is no data. Pass a path or a table, or arrays as x= and y=.")
    if y is None:
        return variable_arrays(names, x, np.empty(np.shape(x)[:-1] if hasattr(x, "shape") else 0))
    last = next((name for name in names if name in ("y", "Y")), names[-1] if names else "y")
    return variable_arrays(tuple(name for name in names if name != last), x, y) | {last: y}


def _from_arrays(model: str | Model, inputs: Inputs) -> tuple[dict[str, Any], dict[str, Selectors]]:
    text, variables = formula_of(model)
    if parse(text).is_implicit:
        return coordinate_arrays(model, inputs.x, inputs.y), {}
    if inputs.y is None or isinstance(inputs.y, _SELECTORS):
        raise SymfitError("There is no data. Pass a path or a table, or arrays as x= and y=.")
    names, response = array_names(text, variables)
    arrays = variable_arrays(names, inputs.x, inputs.y)
    claims: dict[str, Selectors] = {}
    for name in names:
        if name in arrays:
            claims[name] = name
    if (responses := response_arrays(model, inputs.y)) is not None:
        return arrays | responses, claims
    arrays[response] = inputs.y
    if response != "z":
        claims[response] = response
    return arrays, claims


def _selector(given: Any) -> Selectors | None:
    """A header or a position, or a list of them; None if it is anything else."""
    if isinstance(given, str):
        return given
    if isinstance(given, int | np.integer):
        return int(given)
    if not hasattr(given, "__len__") or isinstance(given, Mapping | set):
        return None
    if not (len(given) and all(isinstance(each, str | int | np.integer) for each in given)):
        return None
    return tuple(str(each) if isinstance(each, str) else int(each) for each in given)


def _column_claims(inputs: Inputs) -> dict[str, Selectors]:
    claims: dict[str, Any] = {}
    if inputs.columns is not None:
        is_mapping = hasattr(inputs.columns, "items")
        claims = {n: _selector(c) for n, c in inputs.columns.items()} if is_mapping else {"": None}
        is_wrong = None in claims.values() or isinstance(claims.get("x"), tuple)
        if is_wrong or not all(isinstance(name, str) for name in claims):
            raise SymfitError(
                'columns maps names to headers or positions, as in columns={"x": "Time"}.'
            )
    for name, given in (("x", inputs.x), ("y", inputs.y)) if inputs.data is not None else ():
        if given is not None:
            # Whole numbers in an array, or in a list as x, are more likely data than positions.
            is_data = getattr(getattr(given, "dtype", None), "kind", "O") in "iu" and given.ndim
            claims[name] = selector = None if is_data else _selector(given)
            if selector is None or (name == "x" and isinstance(selector, tuple)):
                raise SymfitError("Pass a table or arrays, not both: write x=… and y=… for arrays.")
    return claims


def _weight_claim(inputs: Inputs) -> tuple[Selectors | None, Any]:
    """The headers that weigh the rows, and the numbers that do; each may go by response."""
    keyword = inputs.keyword
    weights = getattr(inputs, keyword)
    if weights is None or isinstance(weights, str):
        return weights, None
    by_name = weights if isinstance(weights, Mapping) else {}
    if inputs.data is not None:
        for given in (weights, *by_name.values()):
            if isinstance(given, int | np.integer) and keyword != "trials":
                raise SymfitError(
                    f"With a table, {keyword}={given} could be a number or a column. Write "
                    f'{keyword}={float(given)} for a constant, or {keyword}="{given}" for a column.'
                )
        if isinstance(weights, list | tuple) and {*map(type, weights)} == {str}:
            if "number" not in map(kind_of, weights):
                return tuple(weights), None
    if by_name:
        headers = tuple(f"{n}={given}" for n, given in by_name.items() if isinstance(given, str))
        numbers = {n: given for n, given in by_name.items() if not isinstance(given, str)}
        return headers or None, numbers or None
    return None, weights


def _condition_text(where: Any) -> str | None:
    """Several conditions must all hold."""
    texts = [where] if isinstance(where, str) else [] if where is None else where
    if not (isinstance(texts, list | tuple) and all(isinstance(text, str) for text in texts)):
        raise SymfitError('where is a condition in text, as in where="30 < x < 38".')
    if texts:
        from symfit.data.selection.condition import parse_condition

        for text in texts:
            parse_condition(text)
    return " and ".join(f"({text})" for text in texts) if texts[1:] else texts[0] if texts else None


class Request(NamedTuple):
    """All that is asked of a table's columns."""

    formula: str
    claims: Claims
    weights: Any  # numbers, which become one more column; or a mapping of them, by response
    is_sigma: bool
    condition: str | None
    sigma_arrays: tuple[tuple[str, Any], ...] = ()  # of variables; they become columns too

    def suits(self, columns: tuple[Column, ...]) -> bool:
        try:
            claims = self.claims if self.weights is None else self.claims._replace(weights=None)
            is_extended = self.weights is not None or self.sigma_arrays
            claims = claims._replace(sigma_x=()) if is_extended else claims
            binding = _binding(self.formula, columns, claims)
            if self.condition:
                from symfit.data.selection.criteria import columns_named

                columns_named(self.condition, vocabulary([binding], columns))
        except SymfitError:
            return False
        return True

    def bind(self, table: Table) -> tuple[Table, Binding]:
        """The table to read, and its binding."""
        claims, keyword = self.claims, self.claims.keyword
        if isinstance(self.weights, dict):
            named = list(claims.weights) if isinstance(claims.weights, tuple) else []
            for name, numbers in self.weights.items():
                table = ExtendedTable(table, f"{keyword} of {name}", numbers)
                named.append(f"{name}={keyword} of {name}")
            claims = claims._replace(weights=tuple(named))
        elif self.weights is not None:
            table = ExtendedTable(table, keyword, self.weights)
            claims = claims._replace(weights=len(table.columns))
        for header, values in self.sigma_arrays:
            table = ExtendedTable(table, header, values)
        return table, _binding(self.formula, table.columns, claims)


def request_of(
    model: str | Model, inputs: Inputs, parameters: tuple[str, ...]
) -> tuple[Any, Request]:
    """The data, with arrays gathered into a mapping, and what is asked of them."""
    data, columns = inputs.data, _column_claims(inputs)
    if data is None:
        data, implied = _from_arrays(model, inputs)
        columns = implied | columns
    by = () if inputs.by is None else _selector(inputs.by)
    if by is None:
        raise SymfitError(
            'by names a column by its header or position, or several, as in by="well".'
        )
    (text, variables), (headers, numbers) = formula_of(model), _weight_claim(inputs)
    is_sigma, sigmas = inputs.sigma is not None, _NO_SIGMAS
    if inputs.sigma_x is not None:
        sigmas = given_sigmas(inputs.sigma_x, inputs.data is not None)
    claimed = tuple(columns.items()), headers, by, parameters, variables
    claims = Claims(*claimed, is_sigma, sigmas.texts, inputs.noise)
    condition = None if inputs.where is None else _condition_text(inputs.where)
    return data, Request(text, claims, numbers, is_sigma, condition, sigmas.arrays)


def vocabulary(bindings: list[Binding], columns: tuple[Column, ...]) -> Vocabulary:
    """What the names in a condition can mean. The first formula has the first word."""
    from symfit.data.selection.criteria import Vocabulary

    bound: dict[str, int] = {}
    spare: dict[str, int] = {}
    for binding in reversed(bindings):
        # The halves of a complex response are two observations, which a condition must not part.
        is_complex = any(curve.is_complex for curve in binding.equation.curves)
        if not (binding.equation.is_implicit or is_complex):
            bound[binding.equation.response_name] = spare["y"] = binding.response
        bound |= zip(binding.equation.variables, binding.variables)
        spare |= {"x": binding.variables[0]} if len(binding.variables) == 1 else {}
        spare |= {HEADER_WORD: binding.stack.label_column} if binding.stack else {}
    return Vocabulary(bound, columns, spare)


def selection_of(
    text: str | None, bindings: list[Binding], given: Table, extended: Table
) -> Selection:
    if text is None:
        return EVERY_ROW
    from symfit.data.selection.criteria import bind_condition

    return Selection(bind_condition(text, vocabulary(bindings, given.columns), extended))


def bound_table(
    model: str | Model, inputs: Inputs, parameters: tuple[str, ...], options: ReadOptions
) -> Reading:
    """`inputs.where` may be a `Selection` that several formulas have in common."""
    selection = inputs.where if isinstance(inputs.where, Selection) else None
    data, request = request_of(
        model, inputs._replace(where=None) if selection else inputs, parameters
    )
    given = open_table(data, options).choose(request.suits)
    table, binding = request.bind(given)
    selection = selection or selection_of(request.condition, [binding], given, table)
    return reading_of(table, binding, request.is_sigma, selection)


_binding = lru_cache(maxsize=256)(bind)
