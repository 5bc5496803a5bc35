"""The rows of a file of samples, with the answer for each."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from symfit.data.formats.arrow import from_floats, from_strings, from_times, with_gaps
from symfit.data.selection.headers import shown
from symfit.data.table import Floats
from symfit.inference.batch.samples import Share
from symfit.inference.estimate import Labels
from symfit.inference.inversion.unknowns import (
    ABOVE,
    BELOW,
    IN,
    MISSING,
    NO_CURVE,
    RANGES,
    Unknowns,
)
from symfit.inference.prediction import weight_headers
from symfit.report import record
from symfit.report.findings import FARTHEST, predictions_at
from symfit.report.tables.curves import distinct_names
from symfit.report.tables.rows import BANDS, prefixes_of
from symfit.report.words.layout import aligned
from symfit.report.words.numbers import general

Columns = dict[str, pa.Array]


class Answered(NamedTuple):
    table: pa.Table
    codes: Any  # of each row's range

    @property
    def counts(self) -> dict[str, int]:
        counts = np.bincount(self.codes, minlength=len(RANGES)).tolist()
        return {str(name) or "missing": count for name, count in zip(RANGES, counts) if count}


def _ranges(codes: Any) -> pa.Array:
    names = from_strings([str(name) or None for name in RANGES])
    return names.take(from_floats(codes.astype(np.float64), as_integers=True))


def _places(labels: Labels, values: Floats) -> pa.Array:
    """Dates or times again, if the variable held those. An open end is then left empty."""
    if (origin := labels.origins.get(0)) is None:
        return from_floats(values, as_integers=False)
    is_near = abs(values) * origin.length < FARTHEST
    return with_gaps(from_times(origin.times(np.where(is_near, values, 0.0))), ~is_near)


def inverted(labels: Labels, found: Unknowns) -> tuple[Columns, Any]:
    name = labels.binding.equation.variables[0]
    figures = {name: found.x, f"{name}_low": found.low, f"{name}_high": found.high}
    columns = {header: _places(labels, values) for header, values in figures.items()}
    return columns | {"range": _ranges(found.codes)}, found.codes


@np.errstate(all="ignore")
def predicted(
    labels: Labels, shares: Iterable[Share], arrays: Sequence[Floats], level: float
) -> tuple[Columns, Any]:
    """`arrays` holds the variables, and then any weights, as `weight_headers` lists them.

    With several variables, the range is that of the first one which is outside its own.
    """
    equation, count = labels.binding.equation, len(arrays[0])
    names = [p + name for p in prefixes_of(equation) for name in ("fitted", *BANDS)]
    figures, codes = np.full((len(names), count), np.nan), np.full(count, NO_CURVE, np.int8)
    first_weight = max(len(equation.variables), 1)  # a constant is given a column to count rows by
    variables, weights = arrays[:first_weight], arrays[first_weight:]
    for fit, places in shares:
        points = [values[places] for values in variables]
        given = {h: values[places] for h, values in zip(weight_headers(fit).values(), weights)}
        bands = filter(None, (own.predictions for own in predictions_at(fit, points, given, level)))
        figures[:, places] = [row for b in bands for row in (b.value, *b.confidence, *b.prediction)]
        sides = np.full(len(points[0]), IN)
        for values, (low, high) in reversed(list(zip(points, fit.extent))):
            sides[values < low], sides[values > high] = BELOW, ABOVE
        codes[places] = sides
    if equation.variables:
        is_missing = np.isnan(variables).any(axis=0)
        figures[:, is_missing], codes[is_missing] = np.nan, MISSING
    columns = {name: from_floats(row, as_integers=False) for name, row in zip(names, figures)}
    return columns | {"range": _ranges(codes)}, codes


def beside(rows: pa.Table, answers: Columns) -> pa.Table:
    """An empty column that waits for an answer gives way to it. Any other keeps its name."""
    kept = [
        (name, cells)
        for name, cells in zip(rows.column_names, rows.columns)
        if name not in answers or cells.null_count < len(cells)
    ]
    names, columns = zip(*itertools.chain(kept, answers.items()))
    return pa.table(list(columns), distinct_names(names))


def records(table: pa.Table) -> list[dict[str, Any]]:
    def plain(cell: Any) -> Any:
        return record.plain(cell) if isinstance(cell, float | int | str | None) else str(cell)

    return [{name: plain(cell) for name, cell in row.items()} for row in table.to_pylist()]


def lines(table: pa.Table) -> list[str]:
    def cell(value: Any) -> str:
        if value is None:
            return ""
        return general(value) if isinstance(value, float) else shown(str(value))

    rows = zip(*(map(cell, column.to_pylist()) for column in table.columns))
    is_number = (pa.types.is_floating(t) or pa.types.is_integer(t) for t in table.schema.types)
    sides = "".join("<>"[each] for each in is_number)
    return aligned([list(map(shown, table.column_names)), *rows], sides)
