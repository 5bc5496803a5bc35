"""Write a table as CSV, Parquet or a workbook."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from symfit.data.formats.arrow import from_floats, from_strings, from_times, to_floats, with_gaps
from symfit.data.formats.prefetch import prefetch
from symfit.data.table import Floats
from symfit.errors import SymfitError
from symfit.files import output_path
from symfit.report.tables.csv_text import FORMULA, SIGNED_NUMBER
from symfit.report.tables.curves import distinct_names
from symfit.report.targets import Target, suffix_of

_BATCH_ROWS = 1 << 16


def curve_table(columns: Mapping[str, Any]) -> pa.Table:
    arrays = [_figures(c) if isinstance(c, np.ndarray) else _labels(c) for c in columns.values()]
    return pa.table(arrays, list(columns))


def _figures(values: Any) -> pa.Array:
    if values.dtype.kind in "iu":
        return from_floats(values.astype(np.float64), as_integers=True)
    if values.dtype.kind == "f":  # an infinity stays, as the open end of a profile
        return from_floats(values, as_integers=False)
    return from_strings(values.tolist())


def _labels(labels: Sequence[Any]) -> pa.Array:
    """`pyarrow.array` would import pandas, which takes longer than fitting a plate."""
    kinds = set(map(type, labels))
    if kinds and kinds <= {int, float} and max(map(abs, labels)) < 2**53:  # as a double holds
        return from_floats(np.array(labels, np.float64), as_integers=kinds == {int})
    return from_strings(labels) if kinds == {str} else pa.array(labels)


def repeated(text: str, count: int) -> pa.Array:
    return from_strings([text]).take(from_floats(np.zeros(count), as_integers=True))


def with_figures(table: pa.Table, name: str, values: Floats) -> pa.Table:
    return table.append_column(
        distinct_names([*table.column_names, name])[-1], finite_cells(values)
    )


def by_formula(tables: Mapping[str, pa.Table], labels: int) -> pa.Table:
    """One under another, with the formula after so many columns of labels."""
    named = []
    for formula, table in tables.items():
        header = distinct_names([*table.column_names, "formula"])[-1]
        named.append(table.add_column(labels, header, repeated(formula, table.num_rows)))
    return pa.concat_tables(named, promote_options="permissive")


def write_table(path: Target, inputs: Iterable[Path], table: pa.Table) -> None:
    check_room(path, table.num_rows)
    write_batches(path, inputs, iter(table.to_batches(_BATCH_ROWS)), table.num_rows)


def check_room(path: Target, rows: int) -> None:
    if suffix_of(path, "output") == ".xlsx":
        from symfit.report.tables.workbook import check_size

        check_size(rows)


def finite_cells(values: Floats) -> pa.Array:
    return from_floats(np.where(np.isfinite(values), values, np.nan), as_integers=False)


def write_batches(
    path: Target,
    inputs: Iterable[Path],
    batches: Iterator[pa.RecordBatch],
    rows: int,
    later_schemas: Callable[[], Iterable[pa.Schema]] = tuple,
) -> None:
    suffix = suffix_of(path, "output")
    with output_path(path, inputs) as draft, draft.open("wb") as file:
        if suffix == ".csv":
            # Spelling numbers is most of the work.
            apply: Any = prefetch if rows > _BATCH_ROWS else map
            file.writelines(apply(_as_csv, enumerate(batches)))
            return
        if suffix == ".xlsx":
            from symfit.report.tables.workbook import write_workbook

            write_workbook(file, batches)
            return
        from pyarrow import parquet

        later, first = set(later_schemas()), next(batches)
        schema = pa.unify_schemas([first.schema, *later], promote_options="permissive")
        # Measurements seldom repeat, and looking for those that do takes longer than writing.
        labels = [field.name for field in schema if not pa.types.is_floating(field.type)]
        with parquet.ParquetWriter(file, schema, use_dictionary=labels) as writer:
            for batch in itertools.chain([first], batches):
                writer.write_batch(batch.cast(schema))


def _as_csv(numbered: tuple[int, pa.RecordBatch]) -> pa.Buffer:
    from pyarrow import csv

    (index, batch), sink = numbered, pa.BufferOutputStream()
    csv.write_csv(_for_csv(batch), sink, csv.WriteOptions(include_header=not index))
    return sink.getvalue()


def _for_csv(batch: pa.RecordBatch) -> pa.RecordBatch:
    names = batch.schema.names
    headers = _as_text(from_strings(names)).to_pylist()
    return pa.RecordBatch.from_arrays(list(map(_csv_cells, names, batch.columns)), headers)


def _csv_cells(name: str, cells: pa.Array) -> pa.Array:
    if pa.types.is_floating(cells.type):
        is_nan = pc.is_nan(cells)
        blanks = is_nan.true_count and pa.nulls(len(cells), cells.type)
        return pc.if_else(is_nan, blanks, cells) if blanks else cells
    if pa.types.is_duration(cells.type):
        return _clock_text(cells)
    if pa.types.is_primitive(cells.type) or pa.types.is_decimal(cells.type):
        return cells
    try:
        return _as_text(cells.cast(pa.large_string()))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise SymfitError(
            f"CSV cannot hold the column {name!r}, of type {cells.type}. Write a .parquet file."
        ) from None


def _clock_text(durations: pa.Array) -> pa.Array:
    """As pandas spells them, which reads back. Arrow would write a count of ticks, with no unit."""
    unit = durations.type.unit
    ticks, a_day = durations.cast(pa.int64()), np.timedelta64(1, "D") // np.timedelta64(1, unit)
    days, rest = np.divmod(np.from_dlpack(ticks.fill_null(0)), a_day)
    clocks = from_times(rest.astype(f"M8[{unit}]")).cast(pa.string())
    days = with_gaps(from_floats(days.astype(np.float64), True), np.isnan(to_floats(ticks)))
    times = pc.utf8_slice_codeunits(clocks, len("1970-01-01 "))
    times = pc.replace_substring_regex(times, r"\.0+$", "")
    return pc.binary_join_element_wise(days.cast(pa.string()), times, " days ")


def _as_text(cells: pa.Array) -> pa.Array:
    """With an apostrophe before each cell that a spreadsheet would run as a formula."""
    if not pc.match_substring_regex(cells.unique(), FORMULA).true_count:  # labels repeat
        return cells
    guarded = pc.replace_substring_regex(cells, FORMULA, r"'\1", max_replacements=1)
    return pc.if_else(pc.match_substring_regex(cells, SIGNED_NUMBER), cells, guarded)
