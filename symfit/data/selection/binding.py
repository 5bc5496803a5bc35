"""Decide which of a formula's names are columns of the table, and which are parameters."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from symfit.data.table import Column
from symfit.errors import SymfitError, either, option
from symfit.formula.equation import (
    Equation,
    default_variables,
    exponents_of_e,
    is_axis,
    make_equation,
    no_variable,
)
from symfit.formula.parse import normal_name, parse

ROW_NUMBER = -1  # stands for a column: x where the table has only the response
_UNCERTAINTIES = ("sigma", "sd", "std", "stdev", "stderr", "err", "error")
_UNIT = re.compile(r"\s*(\([^()]*\)|\[[^\[\]]*\])$|\s+/\s*\S+$")

Selector = str | int  # a header, or a position from 1


class Claims(NamedTuple):
    """What the options say about names and columns."""

    columns: tuple[tuple[str, Selector], ...] = ()
    weights: Selector | None = None
    by: Selector | None = None
    parameters: tuple[str, ...] = ()
    variables: tuple[str, ...] | None = None


class Binding(NamedTuple):
    equation: Equation
    variables: tuple[int, ...]
    response: int
    weights: int | None
    by: int | None


def shown(header: str) -> str:
    """A header or label on one line, with no control character left to act on a terminal."""
    return "".join(c if c.isprintable() else " " if c.isspace() else "\ufffd" for c in header)


def matches(name: str, headers: dict[int, str], any_case: bool = True) -> list[int]:
    """The columns with this header; failing that, those that differ only in unit or case."""
    exact = {i: normal_name(header).strip() for i, header in headers.items()}
    if found := [i for i, header in exact.items() if header == name]:
        return found
    bare = {i: _UNIT.sub("", header) for i, header in exact.items()}
    fold = str.casefold if any_case else str
    return [i for i, header in bare.items() if fold(header) == fold(name)]


def _column_option(name: str, column: Selector) -> str:
    typed = f'"{column}"' if isinstance(column, str) else column
    return either(python=f'columns={{"{name}": {typed}}}', command=f"--col {name}={column}")


def _axis_option(axis: str) -> str:
    return either(python=f'{axis}="COLUMN"', command=f"--{axis} COLUMN")


class _Binder:
    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = columns
        self.left = {i: column.name for i, column in enumerate(columns) if not column.is_index}

    def fail(self, problem: str, remedy: str) -> NoReturn:
        names = [f"{i + 1} {shown(c.name)[:40]!r}" for i, c in enumerate(self.columns[:30])]
        listing = ", ".join(names) + ", …" * (len(self.columns) > 30)
        raise SymfitError(f"{problem} {remedy}\nThe columns are: {listing}.")

    def of_kind(self, *kinds: str) -> list[int]:
        return [i for i in self.left if self.columns[i].kind in kinds]

    def take(self, column: int) -> int:
        self.left.pop(column, None)
        return column

    def find(self, name: str, any_case: bool = True) -> int | None:
        found = matches(name, self.left, any_case)
        if len(found) > 1:
            remedy = f"Choose by position, as in {_column_option(name, found[0] + 1)}."
            self.fail(f"More than one column matches {name!r}.", remedy)
        return found[0] if found else None

    def claim(self, selector: Selector, taken: set[int]) -> int:
        text = normal_name(str(selector)).strip()
        everything = dict(enumerate(column.name for column in self.columns))
        found = [] if isinstance(selector, int) else matches(text, everything)
        if not found and text.isdecimal() and 1 <= int(text) <= len(self.columns):
            found = [int(text) - 1]
        if len(found) != 1:
            problem = "More than one column matches" if found else "There is no column"
            self.fail(f"{problem} {shown(text)!r}.", "Give a header, or a position from 1.")
        if found[0] in taken:
            self.fail(f"The column {shown(text)!r} is given two jobs.", "Choose one for each.")
        taken.add(found[0])
        return self.take(found[0])


def bind(text: str, columns: tuple[Column, ...], claims: Claims) -> Binding:
    formula, binder, taken = parse(text), _Binder(columns), set[int]()
    names = formula.model.names
    response_name = formula.response.names[0] if formula.response else None
    x = next((name for name in ("x", "X") if name in names), None)

    for name in claims.parameters:
        if is_axis(name) or name in (claims.variables or ()):
            raise SymfitError(f"{name} is not a parameter, so it takes no start, value or bound.")
    bound: dict[str, int] = {}
    response = None
    for name, selector in claims.columns:
        name = x if name == "x" and x else normal_name(name)
        if name == "x" and not x and len(claims.variables or ()) == 1:
            (name,) = claims.variables or ()
        if name in names and name not in claims.parameters:
            bound[name] = binder.claim(selector, taken)
        elif name in (response_name, "y"):
            response = binder.claim(selector, taken)
        elif name == "x" and len(names) == 1:
            binder.claim(selector, taken)  # a constant does not care what x is
        else:
            remedy = f"Bind one of its variables, as in {_column_option('t', 'time')}."
            binder.fail(f"The formula has no variable {shown(name)!r}.", remedy)
    weights = None if claims.weights is None else binder.claim(claims.weights, taken)
    # The column that names the groups may be a variable too, as a dose is.
    by = None if claims.by is None else binder.claim(claims.by, taken - set(bound.values()))
    chosen = set(bound) | set(claims.variables or ())

    open_names = [name for name in claims.variables or names if name not in claims.parameters]
    exponents = exponents_of_e(formula)
    if exponents and all(exponent.names for exponent in exponents) and "e" not in chosen:
        open_names = [name for name in open_names if name != "e"]

    pair = binder.of_kind("number")
    pair = pair if len(pair) == 2 else binder.of_kind("date") + pair
    is_x_open = x in open_names and x not in bound
    is_plain = is_x_open and response is None and not {"y", "Y"} & set(open_names)
    if x and is_plain and len(pair) == 2 and not _names_text_column(binder, x, response_name):
        if binder.find(x) == pair[1] or binder.find(response_name or "y") == pair[0]:
            pair.reverse()
        bound[x], response = map(binder.take, pair)
    if response is None and response_name and (found := binder.find(response_name)) is not None:
        response = binder.take(found)
    _match_names(binder, open_names, bound, any_case=False)
    if not bound and response_name:
        _match_names(binder, open_names, bound, any_case=True)
    if "e" in names and "e" not in open_names and not claims.variables:
        if "e" not in claims.parameters and not all(set(e.names) & set(bound) for e in exponents):
            _match_names(binder, ["e"], bound, any_case=False)
    is_any_bound = bool(bound)
    if by is not None and by not in bound.values():
        unbound = [name for name in open_names if name not in bound]
        if (name_of_by := _name_of_groups(binder, by, unbound)) is not None:
            bound[name_of_by] = by
            chosen.add(name_of_by)

    if not (bound or chosen or any(map(is_axis, names))) and len(names) > 1:
        remedy = f"Use x or a header in it, or bind a name with {_column_option('NAME', 'COLUMN')}."
        binder.fail(no_variable(names), remedy)
    if response is None:
        response = _find_response(binder, response_name, is_constant=len(names) == 1)
    if x in open_names and x not in bound:
        rest = binder.of_kind("number", "date")
        if len(rest) == 1 and response in taken:
            bound[x] = binder.take(rest[0])
        elif not (binder.left or is_any_bound) and not matches(x, {0: columns[response].name}):
            bound[x] = ROW_NUMBER
    for name in open_names:
        if name not in bound and (is_axis(name) or name in chosen):
            choice = _axis_option("x") if name == x else _column_option(name, "COLUMN")
            binder.fail(f"No column matches {name}.", f"Choose one with {choice}.")
    if columns[response].kind == "date":
        binder.fail(
            "The response is a column of dates.", f"Choose numbers with {_axis_option('y')}."
        )

    variables = claims.variables or tuple(name for name in names if name in bound)
    for name in sorted(set(variables) - chosen - set(default_variables(formula))):
        _refuse_captured_parameter(binder, text, name, variables)
    equation = make_equation(text, variables, "e" in claims.parameters)
    return Binding(equation, tuple(bound[name] for name in variables), response, weights, by)


def _name_of_groups(binder: _Binder, by: int, names: list[str]) -> str | None:
    """The name by which the formula uses the column that names the groups, if it does."""
    header = binder.columns[by].name
    found = [name for name in names if matches(name, {by: header}, any_case=len(name) > 1)]
    name = header if header in found else found[0] if found else None
    if name is not None and binder.columns[by].kind == "text":
        binder.fail(
            f"{name} in the formula is the column that names the groups, which holds text.",
            "If it is a parameter, rename it.",
        )
    return name


def _names_text_column(binder: _Binder, x: str, response_name: str | None) -> bool:
    """A column called x or y that did not read as numbers must give its error, not be passed by."""
    found = (binder.find(name) for name in (x, response_name or "y"))
    return any(column is not None and binder.columns[column].kind != "number" for column in found)


def _match_names(binder: _Binder, names: list[str], bound: dict[str, int], any_case: bool) -> None:
    headers = {normal_name(header).strip() for header in binder.left.values()}
    for name in sorted(names, key=lambda name: name not in headers):  # exact matches go first
        if name not in bound:
            found = binder.find(name, any_case or len(name) > 1 or is_axis(name))
            if found is not None:
                bound[name] = binder.take(found)


def _find_response(binder: _Binder, name: str | None, is_constant: bool) -> int:
    numeric = binder.of_kind("number")
    found = binder.find("y") if name in (None, "y") else None
    if found is None and name in (None, "y", "Y"):
        if len(numeric) == 1 or (is_constant and len(numeric) == 2):
            found = numeric[-1]
    if found is None:
        problem = f"No column matches {name}." if name else "It is not clear which column to fit."
        if not numeric:
            problem = "No column of numbers is left to be the response."
        axes = f"{_axis_option('x')} and {_axis_option('y')}"
        binder.fail(problem, f"Choose with {axes}, or use headers as names.")
    return binder.take(found)


def _refuse_captured_parameter(
    binder: _Binder, text: str, name: str, variables: tuple[str, ...]
) -> None:
    terms = [term.unsigned for term in parse(text).model.terms if name in term.names]
    is_coefficient = all(
        term.kind == "name" or (set(term.names) - {name} in ({"x"}, {"X"})) for term in terms
    )
    if len(variables) > 1 and (is_coefficient or name.lower() in _UNCERTAINTIES):
        start = either(python=f'start={{"{name}": 1}}', command=f"--start {name}=1")
        is_error = name.lower() in _UNCERTAINTIES
        sigma = f", {option('sigma', name)} if it holds the errors" if is_error else ""
        binder.fail(
            f"{name} reads as a parameter, but a column has that name too.",
            f"Rename the parameter, or give {start} to fit it{sigma}, "
            f"or {_column_option(name, name)} to use the column.",
        )
