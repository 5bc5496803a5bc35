"""The table of one fit: each row with its fitted value, residual and intervals."""

from __future__ import annotations

import itertools
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from symfit.data.formats.arrow import from_floats, from_times
from symfit.data.rows.chunk import Chunk, concatenate
from symfit.data.rows.cluster import ClusterRows
from symfit.data.rows.origins import counted
from symfit.data.rows.reading import Reading, reading_of
from symfit.data.rows.stores import GivenRows, Rows
from symfit.data.rows.unstacking import side_by_side
from symfit.data.selection.binding import Binding
from symfit.data.selection.wrappers import ROW_NUMBER
from symfit.errors import SymfitError
from symfit.formula.equation import Equation
from symfit.inference.fingerprint import CHANGED
from symfit.inference.fitted import Fitted, checked_level
from symfit.inference.parts import parts_of
from symfit.inference.rowwise import has_gap
from symfit.report.scenes.cloud import observed, slices
from symfit.report.tables.curves import distinct_names
from symfit.report.tables.export import check_room, finite_cells, repeated, write_batches
from symfit.report.targets import Target
from symfit.solve.distances import nearest_points

BANDS = ("confidence_low", "confidence_high", "prediction_low", "prediction_high")
# Some rows as they are written, and as each part of the model sees them.
Block = tuple[list[pa.Array], list[Chunk]]


def write_rows(fit: Fitted, path: Target, level: float = 0.95, is_named: bool = False) -> None:
    """Every row that meets the condition, with its fitted value, residual and intervals.

    If `is_named`, as one formula of several, a last column says which it is.
    """
    check_room(path, fit.n // len(fit.equation.parts))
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
    added = [prefix + name for prefix in prefixes_of(fit.equation) for name in _added_names(fit)]
    texts = {"formula": fit.equation.text} if is_named else {}
    names = distinct_names([*headers, *added, *texts])

    def batches() -> Iterator[pa.RecordBatch]:
        for cells, chunks in blocks():
            columns = (_added(part, chunk, level) for part, chunk in zip(parts, chunks))
            formula = [repeated(text, chunks[0].size) for text in texts.values()]
            yield pa.RecordBatch.from_arrays([*cells, *itertools.chain(*columns), *formula], names)

    def schemas() -> Iterator[pa.Schema]:
        for batch in table.batches(list(written)):
            types = [*batch.schema.types, *[pa.float64()] * len(added), *[pa.string()] * len(texts)]
            yield pa.schema(zip(names, types))

    # A column of text may hold whole numbers at first and fractions later on.
    may_widen = table.slow_to_read and not is_held
    write_batches(path, table.paths, batches(), fit.n, schemas if may_widen else tuple)


def _added_names(fit: Fitted) -> list[str]:
    names = [] if fit.equation.is_implicit else ["fitted", "residual", *BANDS]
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
        if reading.binding.weights is not None:
            headers.append(f"{prefix}{fit.noise.column}")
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
        raise SymfitError(CHANGED)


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
            cells = [finite_cells(column) for column in itertools.chain(variables, *own)]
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
            chunk = chunk._replace(weights=weights)
            distances, moved = nearest_points(fit.problem, fit.outcome, chunk)
            columns = [*([] if fit.equation.is_implicit else columns), distances, *moved]
    is_missing = has_gap(fit.equation, chunk)
    return [finite_cells(np.where(is_missing, np.nan, column)) for column in columns]
