"""Which of several formulas do the data prefer?"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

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
from symfit.inference.choice import nesting, ranking
from symfit.report import record
from symfit.report.targets import Target
from symfit.report.words import html
from symfit.report.words.layout import aligned, indented, wrapped
from symfit.report.words.numbers import general
from symfit.report.words.printable import printable
from symfit.report.words.ranking import HOW_TO_READ, of_formulas

_BY_PARAMETER = ("start", "fix", "bounds")
_FILE_OPTIONS = ReadOptions.__dataclass_fields__.keys()


class Comparison:
    """`results` are in the order given, and `ranked` from the lowest AICc."""

    def __init__(self, results: Sequence[Result], is_nested: nesting.Nesting | None = None) -> None:
        ranking.check_comparable(results)
        self.results = list(results)
        self.standings = ranking.standings([results])
        self._order = ranking.best_first(self.standings)
        self.ranked = [results[k] for k in self._order]
        self.best = self.ranked[0]
        self.pairs = nesting.neighbours(results, is_nested or self._is_nested)
        self.f_tests = [ranking.f_test(results[s], results[f]) for s, f in self.pairs]

    def _is_nested(self, simple: int, full: int) -> bool:
        return nesting.is_nested(self.results[simple], self.results[full])

    def predict(self, /, *values: Any, **named: Any) -> list[Any]:
        """Each formula's `predict`, in the order of `results`. Each takes the names that it has."""
        return [
            r.predict(*values, **{n: v for n, v in named.items() if n in r.equation.variables})
            for r in self.results
        ]

    def _entries(self) -> list[dict[str, Any]]:
        return [
            self.standings[k] | {"status": fit.status, "params": fit.params, "stderr": fit.stderr}
            for k, fit in zip(self._order, self.ranked)
        ]

    def to_dict(self) -> dict[str, Any]:
        tests = [test._asdict() for test in self.f_tests]
        return record.plain({"ranking": self._entries(), "f_tests": tests})

    def plot(
        self,
        path: Target | None = None,
        level: float = 0.95,
        predict: Any = None,
        *,
        ax: Any = None,
        **look: Any,
    ) -> Any:
        """Draw every formula's curve through the data. It takes the options of `Result.plot`."""
        from symfit.report.plot import plot_rivals
        from symfit.report.scenes.look import look_of
        from symfit.report.scenes.panels import ranked_rivals

        rivals = ranked_rivals([(each, each.findings(level, predict)) for each in self.results])
        return plot_rivals(rivals, path, look_of(**look), ax)

    def _verdicts(self) -> list[str]:
        place = [f"#{self.ranked.index(result) + 1}" for result in self.results]
        return [
            f"{place[simple]} is nested in {place[full]}: "
            f"{test.named} = {general(test.statistic, 4)}, p = {general(test.p, 2)}."
            for (simple, full), test in zip(self.pairs, self.f_tests)
        ]

    def __str__(self) -> str:
        lines = indented(aligned(of_formulas(self._entries(), self.best.noise), "<>>>><"))
        lines += [line for verdict in self._verdicts() for line in wrapped(verdict, "  ")]
        return printable("\n".join([f"Comparison {HOW_TO_READ}", *lines]))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        table = html.table(of_formulas(self._entries(), self.best.noise))
        return f"<div>{table}{html.paragraphs(self._verdicts())}</div>"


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


def _of_groups(results: Sequence[Fits]) -> Any:
    from symfit.api.group_comparison import GroupComparison

    return GroupComparison(results)


def compare(models: Sequence[str | Model | Result | Fits], data: Any = None, **options: Any) -> Any:
    """Rank formulas on the rows that all of them can use, or rank results of the same rows.

    The data and the options are those of `fit`, which gives a `Comparison`; or with `by`, those of
    `fit_many`, which gives a `GroupComparison`. Each formula shares what it has of `shared`.
    """
    if isinstance(models, str | Model) or len(models) < 2:
        raise SymfitError("Give a list of two or more formulas to compare.")
    formulas = [model for model in models if not isinstance(model, Result | Fits)]
    for kind, ranked in ((Result, Comparison), (Fits, _of_groups)):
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
        return _of_groups([fit_many(m, data, **own | common) for m, own in zip(formulas, each)])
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
