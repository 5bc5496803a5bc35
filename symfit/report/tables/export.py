"""Write a fit's rows, or a row for each of many curves, as CSV, Parquet or a workbook."""

from __future__ import annotations

import itertools
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from symfit.data.formats.arrow import from_floats, from_strings, from_times, to_floats, with_gaps
from symfit.data.formats.prefetch import prefetch
from symfit.data.rows.chunk import Chunk, concatenate
from symfit.data.rows.cluster import ClusterRows
from symfit.data.rows.origins import counted
from symfit.data.rows.reading import Reading, reading_of
from symfit.data.rows.stores import GivenRows, Rows
from symfit.data.rows.unstacking import side_by_side
from symfit.data.selection.binding import Binding
from symfit.data.selection.wrappers import ROW_NUMBER
from symfit.data.table import Floats
from symfit.errors import SymfitError
from symfit.files import output_path
from symfit.formula.equation import Equation
from symfit.inference.fitted import Fitted, checked_level
from symfit.inference.parts import parts_of
from symfit.inference.uncertainty.distance import nearest_points
from symfit.report.scenes.cloud import observed, slices
from symfit.report.tables.csv_text import FORMULA, SIGNED_NUMBER
from symfit.report.tables.curves import distinct_names
from symfit.report.targets import Target, suffix_of

ADDED = (
    "fitted",
    "residual",
    "confidence_low",
    "confidence_high",
    "prediction_low",
    "prediction_high",
)
_BATCH_ROWS = 1 << 16

# Some rows as they are written, and as each part of the model sees them.
Block = tuple[list[pa.Array], list[Chunk]]


def write_rows(fit: Fitted, path: Target, level: float = 0.95, is_named: bool = False) -> None:
    """Every row that meets the condition, with its fitted value, residual and intervals.

    If `is_named`, as one formula of several, a last column says which it is.
    """
    _check_room(path, fit.n // len(fit.equation.parts))
    rows, level = fit.rows, checked_level(level)
    parts, reading = parts_of(fit), rows.reading
    table = reading.source if parts[1:] else reading.table
    written = _written(fit, reading)
    # One group's table holds the other groups too, and a Dask frame's is only a sample.
    is_held = isinstance(rows, GivenRows) or (isinstance(rows, ClusterRows) and not table.paths)
    is_held |= bool(parts[1:]) and not fit.variables  # no real column to number the rows by
    if is_held:
        headers, blocks = _held_headers(fit, reading, written), partial(_fitted_blocks, rows)
    else:
        if table.borrows_arrays:
            _check_table_is_as_fitted(rows)
        of_table = _unstacked_blocks if parts[1:] else _table_blocks
        headers, blocks = list(written.values()), partial(of_table, rows, list(written))
    added = [
        f"{prefix}{name}" for prefix in prefixes_of(fit.equation) for name in _added_names(fit)
    ]
    names = distinct_names([*headers, *added, *["formula"] * is_named])

    def batches() -> Iterator[pa.RecordBatch]:
        for cells, chunks in blocks():
            columns = (_added(part, chunk, level) for part, chunk in zip(parts, chunks))
            formula = [repeated(fit.equation.text, chunks[0].size)] if is_named else []
            yield pa.RecordBatch.from_arrays([*cells, *itertools.chain(*columns), *formula], names)

    def schemas() -> Iterator[pa.Schema]:
        for batch in table.batches(list(written)):
            types = [*batch.schema.types, *[pa.float64()] * len(added), *[pa.string()] * is_named]
            yield pa.schema(zip(names, types))

    # A column of text may hold whole numbers at first and fractions later on.
    may_widen = table.slow_to_read and not is_held
    _write(path, table.paths, batches(), fit.n, schemas if may_widen else tuple)


def _added_names(fit: Fitted) -> list[str]:
    names = [] if fit.equation.is_implicit else list(ADDED)
    if fit.noise.distance and not fit.problem.equation.selector:
        names += ["distance", *(f"{name}_nearest" for name in fit.noise.distance.uncertain)]
    return names


def _of_own(binding: Binding, items: Sequence[Any]) -> list[Any]:
    """Of a part's columns after the variables, those that are not supplied only for the pass."""
    shown = sum(supply.is_sigma for supply in binding.supplies)
    return [*items[:shown], *items[len(binding.supplies) :]]


def prefixes_of(equation: Equation) -> list[str]:
    """For each part's columns: `A_`, `Z_real_`; and none where there is only one."""
    names = (re.sub(r"(real|imag)\((.+)\)", r"\2_\1", part.name) for part in equation.parts)
    return [f"{name}_" for name in names] if equation.selector else [""]


def _held_headers(fit: Fitted, reading: Reading, written: dict[int, str]) -> list[str]:
    """For `_fitted_blocks`."""
    labels, equation = fit.labels, fit.equation
    if not equation.selector:
        count, columns = len(equation.variables), reading.columns
        columns = [*columns[:count], *_of_own(reading.binding, columns[count:])]
        return [written.get(column, labels.header(column)) for column in columns]
    headers, extras = [*fit.variables.values()], reading.binding.extras[1:]
    extras = tuple(_of_own(reading.binding, extras))
    for place, prefix in enumerate(prefixes_of(equation)):
        headers += [*(prefix + labels.header(c) for c in extras), labels.part_header(place)]
        headers += [f"{prefix}{fit.noise.column}"] * (reading.binding.weights is not None)
    return headers


def _written(fit: Fitted, reading: Reading) -> dict[int, str]:
    """The header of each column to write. A wide table is written as it was stacked."""
    if fit.equation.selector:
        return dict(enumerate(column.name for column in reading.source.columns))
    columns = reading.table.columns[: -len(reading.binding.supplies) or None]
    headers = dict(enumerate(column.name for column in columns))
    if stack := reading.binding.stack:
        names = fit.equation.response_name, "sigma" if reading.is_sigma else "weights"
        headers |= {stack.column_of(place): names[place] for place in range(len(stack.piles))}
        for column in stack.own_columns:
            del headers[column]
    return headers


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
    return table.append_column(distinct_names([*table.column_names, name])[-1], _numbers(values))


def by_formula(tables: Mapping[str, pa.Table], labels: int) -> pa.Table:
    """One under another, with the formula after so many columns of labels."""
    named = []
    for formula, table in tables.items():
        header = distinct_names([*table.column_names, "formula"])[-1]
        named.append(table.add_column(labels, header, repeated(formula, table.num_rows)))
    return pa.concat_tables(named, promote_options="permissive")


def write_table(path: Target, inputs: Iterable[Path], table: pa.Table) -> None:
    _check_room(path, table.num_rows)
    _write(path, inputs, iter(table.to_batches(_BATCH_ROWS)), table.num_rows)


def _check_room(path: Target, rows: int) -> None:
    if suffix_of(path, "output") == ".xlsx":
        from symfit.report.tables.workbook import check_size

        check_size(rows)


def _numbers(values: Floats) -> pa.Array:
    return from_floats(np.where(np.isfinite(values), values, np.nan), as_integers=False)


def _checksums(chunks: Iterable[Chunk], count: int) -> list[int]:
    """One for each column, however the rows are cut into chunks."""
    sums = [0] * count
    for chunk in chunks:
        for stretch in slices(chunk.size):
            columns = (np.ascontiguousarray(column[stretch]).data for column in chunk.columns)
            sums = list(map(zlib.crc32, columns, sums))
    return sums


def _check_table_is_as_fitted(rows: Rows) -> None:
    """The caller may have edited a table that was too large to copy, beside rows that were not."""
    reading, count = rows.reading, len(rows.reading.columns)
    in_table = (counted(chunk, rows.origins) for chunk, _ in reading.cleaned())
    if _checksums(in_table, count) != _checksums(rows.map(Chunk._make), count):
        raise SymfitError(
            "The data have changed since the fit, and were too large to keep a copy of. Fit again."
        )


def _table_blocks(rows: Rows, columns: Sequence[int]) -> Iterator[Block]:
    """The table's batches, each with the numbers of its rows, which come in other chunks."""
    reading = rows.reading
    chunks = (counted(chunk, rows.origins) for _, chunk in reading.raw())
    waiting = next(chunks)
    for batch in reading.table.batches(columns):
        for stretch in slices(batch.num_rows):
            piece = batch[stretch]
            while waiting.size < piece.num_rows:
                waiting = concatenate([waiting, next(chunks)])
            yield piece.columns, [waiting.take(slice(piece.num_rows))]
            waiting = waiting.take(slice(piece.num_rows, None))


def _unstacked_blocks(rows: Rows, columns: Sequence[int]) -> Iterator[Block]:
    """The same where a row holds several observations, which find it again by its number."""
    _, binding, is_sigma, source, selection, _ = rows.reading
    count, parts = len(binding.variables), len(binding.equation.parts)
    numbered = binding._replace(variables=(*binding.variables, ROW_NUMBER))
    chunks = (chunk for _, chunk in reading_of(source, numbered, is_sigma, selection).raw())
    waiting, first = next(chunks), 1
    for batch in source.batches(columns):
        for piece in (batch[stretch] for stretch in slices(batch.num_rows)):
            end = first + piece.num_rows
            while not (waiting.variables[count][-1:] >= end).any() and (more := next(chunks, None)):
                waiting = concatenate([waiting, more])
            size = np.searchsorted(waiting.variables[count], end)
            own = side_by_side(counted(waiting.take(slice(size)), rows.origins), count + 1, parts)
            cells = piece.take(from_floats(own[0].variables[count] - first, as_integers=True))
            yield cells.columns, [chunk.without(count) for chunk in own]
            waiting, first = waiting.take(slice(size, None)), end


def _fitted_blocks(rows: Rows) -> Iterator[Block]:
    """The rows and columns that the fit itself holds: the variables, and then each part's own."""
    equation = rows.reading.binding.equation
    count, parts = len(equation.variables), len(equation.parts)
    for stacked in rows.map(Chunk._make):
        whole = side_by_side(stacked, count, parts) if equation.selector else [stacked]
        for stretch in slices(whole[0].size):
            chunks = [chunk.take(stretch) for chunk in whole]
            variables = chunks[0].variables[:count]
            own = (_of_own(rows.reading.binding, chunk.columns[count:]) for chunk in chunks)
            cells = [_numbers(column) for column in itertools.chain(variables, *own)]
            for variable, origin in rows.origins.items():
                cells[variable] = from_times(origin.times(variables[variable]))
            yield cells, chunks


def _added(fit: Fitted, chunk: Chunk, level: float) -> list[pa.Array]:
    weights = None if chunk.weights is None else np.where(chunk.weights > 0, chunk.weights, np.nan)
    with np.errstate(all="ignore"):
        # A constant has no variable to say how many rows there are.
        arrays = list(chunk.variables or [chunk.response])
        value, confidence, prediction, _ = fit.bands(arrays, level, weights)
        columns = [value, observed(fit, chunk) - value, *confidence, *prediction]
        if fit.noise.distance and not fit.problem.equation.selector:
            distances, moved = nearest_points(
                fit.problem, fit.outcome, chunk._replace(weights=weights)
            )
            columns = [*([] if fit.equation.is_implicit else columns), distances, *moved]
    # where() and max() would make a number of a missing variable.
    variables = chunk.variables[: len(fit.equation.variables)]
    has_gap = np.logical_or.reduce([np.isnan(values) for values in variables])
    return [_numbers(np.where(has_gap, np.nan, column)) for column in columns]


def _write(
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
