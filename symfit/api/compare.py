"""Fit several formulas to the rows that all of them can use, and rank them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from symfit.api.comparison import Comparison, GroupComparison
from symfit.api.fits import Fits
from symfit.api.inputs import (
    Inputs,
    Request,
    formula_of,
    parameter_names,
    read_options,
    request_of,
    selection_of,
    shared_names,
)
from symfit.api.model import Model
from symfit.api.pipeline import fit, fit_many
from symfit.api.result import Result
from symfit.data.rows.chunk import concatenate
from symfit.data.rows.cluster import ClusterSource, cluster_source
from symfit.data.rows.reading import Reading, Selection, reading_of
from symfit.data.selection.wrappers import ROW_NUMBER
from symfit.data.sources import is_on_cluster, open_table
from symfit.data.table import Column, ReadOptions, Table
from symfit.errors import SymfitError
from symfit.formula.language.counts import MOST, own_names
from symfit.formula.language.parse import normal_name, parse

_BY_PARAMETER = ("start", "fix", "bounds")
_FILE_OPTIONS = ReadOptions.__dataclass_fields__.keys()


def _names_in(model: str | Model) -> set[str]:
    """With all that `auto` may add."""
    formula = formula_of(model)[0]
    return {*parse(formula).names, *own_names(formula, MOST)}


def _options_for(model: str | Model, options: dict[str, Any]) -> dict[str, Any]:
    """Each formula takes the starts, bounds and columns that name something in it."""
    formula = parse(formula_of(model)[0])
    lefts = (statement.left for statement in formula.statements if statement.left)
    names = {*_names_in(model), *(name for left in lefts for name in left.names), "y"}
    if options.get("shared"):
        options = options | {"shared": [n for n in options["shared"] if normal_name(n) in names]}
    return options | {
        key: {name: value for name, value in options[key].items() if normal_name(name) in names}
        for key in (*_BY_PARAMETER, "columns")
        if options.get(key)
    }


def compare(models: Sequence[str | Model | Result | Fits], data: Any = None, **options: Any) -> Any:
    """Rank formulas on the rows that all of them can use, or rank results of the same rows.

    The data and the options are those of `fit`, which gives a `Comparison`; or with `by`, those of
    `fit_many`, which gives a `GroupComparison`. Each formula shares what it has of `shared`.
    """
    if isinstance(models, str | Model) or len(models) < 2:
        raise SymfitError("Give a list of two or more formulas to compare.")
    formulas = [model for model in models if not isinstance(model, Result | Fits)]
    for kind, ranked in ((Result, Comparison), (Fits, GroupComparison)):
        if all(isinstance(model, kind) for model in models):
            return ranked(cast(Any, models))
    if len(formulas) < len(models):
        raise SymfitError("Compare formulas or results, not a mixture.")
    if shared := shared_names(options.pop("shared", ())):
        options["shared"] = shared
    named = parameter_names(*(options.get(key) for key in _BY_PARAMETER), dict.fromkeys(shared))
    for name in set(named).difference(*map(_names_in, formulas)):
        raise SymfitError(f"None of the formulas has the parameter {name!r}.")
    each = [_options_for(model, options) for model in formulas]
    if data is None and (shared or options.get("by") is not None):
        raise SymfitError("To compare curves that are arrays, pass the results of fit_many.")
    file_options = read_options({k: options[k] for k in options.keys() & _FILE_OPTIONS})
    if is_on_cluster(data):
        data = cluster_source(data, file_options)
    source = data.table if isinstance(data, ClusterSource) else data
    table = None if source is None else open_table(source, file_options)
    asked = [
        request_of(model, Inputs(table, *map(own.get, Inputs._fields[1:])), named)
        for model, own in zip(formulas, each)
    ]
    requests = [request for _, request in asked]
    if table is None:
        readings = [
            reading_of(*request.bind(open_table(arrays, file_options)), request.is_sigma)
            for arrays, request in asked
        ]
        common: dict[str, Any] = {"y": _response_on_common_rows(readings, options["y"])}
    else:
        table = table.choose(lambda columns: _all_suit(requests, columns))
        data = data if isinstance(data, ClusterSource) else table
        common = {"where": _common_rows(requests, table)}
    if shared or options.get("by") is not None:
        return GroupComparison(
            [fit_many(m, data, **own | common) for m, own in zip(formulas, each)]
        )
    return Comparison([fit(model, data, **own | common) for model, own in zip(formulas, each)])


def _all_suit(requests: Sequence[Request], columns: tuple[Column, ...]) -> bool:
    """The condition may use the names of any one formula."""
    is_bound = all(request._replace(condition=None).suits(columns) for request in requests)
    return is_bound and any(request.suits(columns) for request in requests)


def _common_rows(requests: Sequence[Request], table: Table) -> Selection:
    """Those that meet the condition, and have no gap in any formula's variable."""
    extended, bindings = zip(*(request.bind(table) for request in requests))
    used = {column for binding in bindings for column in binding.variables} - {ROW_NUMBER}
    selection = selection_of(requests[0].condition, list(bindings), table, extended[0])
    return selection._replace(required=tuple(sorted(used)))


def _response_on_common_rows(readings: Sequence[Reading], given: Any) -> Any:
    """For plain arrays: the response, with a gap wherever any formula's variable has one."""
    chunks = [concatenate([chunk for _, chunk in reading.raw()]) for reading in readings]
    has_gap: Any = False
    for reading, chunk in zip(readings, chunks):
        for values in chunk.variables:
            has_gap = has_gap | np.isnan(values[:: len(reading.binding.equation.parts)])

    def blanked(values: Any) -> Any:
        return np.ma.where(has_gap, np.nan, values) if np.any(has_gap) else values

    if hasattr(given, "items") and np.ndim(given) != 1:
        return {name: blanked(values) for name, values in given.items()}
    is_as_read = not (readings[0].binding.equation.selector or readings[0].binding.noise)
    return blanked(chunks[0].response if is_as_read else given)
