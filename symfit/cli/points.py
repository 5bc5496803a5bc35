"""Read where --predict asks for predictions."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence

import numpy as np

from symfit.cli.arguments import TABLE_SUFFIXES, assignments, listed
from symfit.data.selection.headers import matches
from symfit.data.sources import open_table
from symfit.data.table import Column, Floats, ReadOptions, Table
from symfit.errors import SymfitError
from symfit.formula.language.parse import normal_name
from symfit.inference.fitted import Fitted
from symfit.inference.prediction import weight_headers
from symfit.inference.units import column_as_numbers, options_like


def _found_in(fit: Fitted, columns: tuple[Column, ...]) -> list[list[int]]:
    """The columns that could be each variable."""
    headers = {i: column.name for i, column in enumerate(columns) if not column.is_index}
    only = list(headers) if len(headers) == len(fit.variables) == 1 else []
    return [
        matches(header.strip(), headers) or matches(name, headers) or only
        for name, header in fit.variables.items()
    ]


def table_of_points(fit: Fitted, path: str, options: ReadOptions) -> Table:
    return open_table(path, options).choose(
        lambda own: all(len(found) == 1 for found in _found_in(fit, own))
    )


def _from_file(fit: Fitted, path: str) -> list[Floats]:
    return points_in(fit, table_of_points(fit, path, options_like(fit.labels)), path)


def points_in(fit: Fitted, table: Table, path: str) -> list[Floats]:
    headers = [i for i, column in enumerate(table.columns) if not column.is_index]
    columns = []
    for (name, header), found in zip(fit.variables.items(), _found_in(fit, table.columns)):
        if len(found) != 1:
            raise SymfitError(f"{path} needs one column for {name}. Give it the header {header!r}.")
        columns.append(found[0])
    chunks = list(table.numbers(columns or headers[:1]))
    if not chunks:
        raise SymfitError(f"{path} has no rows to predict at.")
    arrays = [np.concatenate(parts) for parts in zip(*chunks)]
    for v, column in enumerate(columns):
        arrays[v] = column_as_numbers(fit.labels, v, table.columns[column], arrays[v], path)
    return arrays + [_weights_in(table, h, len(arrays[0])) for h in weight_headers(fit).values()]


def _weights_in(table: Table, header: str, count: int) -> Floats:
    found = matches(header.strip(), {i: column.name for i, column in enumerate(table.columns)})
    if len(found) != 1:
        return np.ones(count)
    return np.concatenate([values for (values,) in table.numbers(found)])


def _from_text(fit: Fitted, text: str, spare: Collection[str]) -> list[Floats]:
    items = listed([text])
    if "=" in text:
        names = {header.strip(): name for name, header in fit.variables.items()}
        names |= {name: name for name in fit.variables}
        given = assignments(items, "--predict", "t=1,p=2")
        values = {names.get(normal_name(key), key): value for key, value in given.items()}
        values = {key: v for key, v in values.items() if key in names or key not in spare}
        points = [fit.as_arrays((), values) or [np.zeros(())]]  # a constant is the same anywhere
    elif len(fit.variables) > 1:
        example = ",".join(f"{name}=1" for name in fit.variables)
        raise SymfitError(f"The formula has several variables. Write --predict {example}.")
    elif text.lower().endswith(TABLE_SUFFIXES):
        raise SymfitError(f"There is no file {text} to predict from. Check its path.")
    else:
        points = [fit.as_arrays((item,), {}) for item in items]
    if not points or not np.isfinite(points).all():
        raise SymfitError(f"--predict needs finite numbers or dates, not {text!r}.")
    return [*np.transpose(points), *(np.ones(len(points)) for _ in weight_headers(fit))]


def prediction_points(
    fit: Fitted, texts: Sequence[str], spare: Collection[str] = ()
) -> dict[str, Floats] | Floats | None:
    """`spare` holds the variables of other formulas, which the texts may name as well."""
    if not texts:
        return None
    parts = [_from_file(fit, t) if os.path.isfile(t) else _from_text(fit, t, spare) for t in texts]
    arrays = [np.concatenate(pieces) for pieces in zip(*parts)]
    names = (*fit.variables, *weight_headers(fit).values())
    return dict(zip(names, arrays)) if fit.variables else arrays[0]
