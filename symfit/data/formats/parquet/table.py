"""A table in a Parquet file, read a few row groups at a time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import repeat
from pathlib import Path
from typing import Any

import pyarrow as pa

# `pyarrow.parquet` wraps this, and takes as long again to load the file systems of three clouds.
from pyarrow._parquet import ParquetReader

from symfit.data.cells.dates import find_day_first, needs_order
from symfit.data.cells.notation import notation_of
from symfit.data.cells.values import BadCell, quote
from symfit.data.formats.arrow import kind_of_type, style_of_type
from symfit.data.formats.file import File
from symfit.data.formats.parquet.implied import (
    Implied,
    implied_columns,
    is_bookkeeping,
    with_pandas_type,
)
from symfit.data.formats.parquet.partitions import Partition
from symfit.data.formats.prefetch import prefetch
from symfit.data.formats.typed import (
    SAMPLE_CELLS,
    as_arrow,
    column_cells,
    column_floats,
    column_of,
    telling_dates,
)
from symfit.data.table import LARGE_BYTES, Floats, ReadOptions, Table
from symfit.errors import SymfitError

CHUNK_ROWS = 1 << 19
_AHEAD_BYTES = 32 << 20  # of row groups being read at once
_READING: dict[str, Any] = {"pre_buffer": False, "buffer_size": 1 << 20}
if int(pa.__version__.partition(".")[0]) > 20:  # from then on, a UUID is read as one
    _READING["arrow_extensions_enabled"] = True


class ParquetTable(Table):
    def __init__(
        self, file: File, options: ReadOptions, partitions: Sequence[Partition] = ()
    ) -> None:
        self._file, self._options = file, options
        self.borrows_file = file.is_borrowed
        self._metadata = None
        self._rows_read = 0
        with self._open() as reader:
            self._metadata, schema = reader.metadata, reader.schema_arrow
            fields = [field for field in schema if not is_bookkeeping(field.name)]
            if len({field.name for field in fields}) < len(fields):
                raise SymfitError(f"{file.name} has two columns of the same name. Rename one.")
            telling = [field.name for field in fields if _needs_sample(field)]
            head = next(_batches(reader, SAMPLE_CELLS, telling), None) if telling else None
        self._fields = {field.name: field for field in fields}
        samples = {field.name: pa.nulls(0, field.type) for field in fields}
        samples |= dict(zip(head.schema.names, head.columns)) if head else {}
        before, after = implied_columns(schema, partitions)
        self._implied: dict[str, Implied] = {each.name: each for each in (*before, *after)}
        self.columns = (
            *(each.column(options) for each in before),
            *(column_of(name, values, options) for name, values in samples.items()),
            *(each.column(options) for each in after),
        )
        samples |= {name: each.values(0, 1) for name, each in self._implied.items()}
        self._orders = {
            name: options.day_first if options.dates else self._find_order(name)
            for name in (column.name for column in self.columns if column.kind == "date")
            if any(
                map(
                    needs_order,
                    [] if kind_of_type(samples[name].type) else column_cells(samples[name]),
                )
            )
        }
        self._row_count = self._metadata.num_rows
        self.number_bytes = 8 * self._row_count * sum(c.kind != "text" for c in self.columns)
        self.large = self.number_bytes > LARGE_BYTES

    def numbers(self, wanted: Sequence[int]) -> Iterator[list[Floats]]:
        first_row = 0
        options, names = self._options, [self.columns[column].name for column in wanted]
        notations = [
            notation_of(self.columns[column], options, options.decimal, self.day_first(column))
            for column in wanted
        ]
        for arrays in self._arrays(names):
            chunk = []
            for column, values, notation in zip(wanted, arrays, notations):
                try:
                    chunk.append(column_floats(values, notation))
                except BadCell as bad:
                    place = self.locate(first_row + bad.row, column)
                    raise SymfitError(f"{place} {bad.complaint}") from None
            first_row += len(arrays[0])
            yield chunk

    def batches(self, wanted: Sequence[int]) -> Iterator[pa.RecordBatch]:
        names = [self.columns[column].name for column in wanted]
        for arrays in self._arrays(names):
            typed = map(with_pandas_type, arrays, map(self._fields.get, names))
            plain = [as_arrow(values, self._options.missing) for values in typed]
            yield pa.RecordBatch.from_arrays(plain, names)

    def _arrays(self, names: Sequence[str]) -> Iterator[list[pa.Array]]:
        stored = [name for name in dict.fromkeys(names) if name not in self._implied]
        first = 0
        for batch in self._read(stored):
            own, count = dict(zip(batch.schema.names, batch.columns)), batch.num_rows
            yield [own[n] if n in own else self._implied[n].values(first, count) for n in names]
            self._rows_read = first = first + count

    def locate(self, row: int, column: int) -> str:
        name, ahead = self.columns[column].name, row
        for (values,) in self._arrays([name]):
            if ahead < len(values):
                (cell,) = column_cells(values[ahead : ahead + 1])
                return f"{self._file.name} row {row + 1}, column {name!r} ({quote(cell)})"
            ahead -= len(values)
        raise IndexError("The table has no such row.")

    def day_first(self, column: int) -> bool | None:
        return self._orders.get(self.columns[column].name)

    @property
    def progress(self) -> float:
        return self._rows_read / max(self._row_count, 1)

    def _find_order(self, name: str) -> bool | None:
        return find_day_first(
            c for (values,) in self._arrays([name]) for c in telling_dates(values)
        )

    def _read(self, names: list[str]) -> Iterator[pa.RecordBatch]:
        assert self._metadata is not None
        names = names or self._metadata.schema.to_arrow_schema().names[:1]  # to count the rows
        spans = self._spans()
        longest = max((rows for _, rows in spans), default=1)
        threads = _AHEAD_BYTES // (8 * max(longest * len(names), 1))
        if threads < 2:  # row groups too large to hold whole: decode pages as they come
            with self._open() as reader:
                batches = _batches(reader, CHUNK_ROWS, names)
                with closing(prefetch(lambda _: next(batches, None), repeat(None), 1)) as ahead:
                    while (batch := next(ahead)) is not None:
                        yield batch
            return

        def read_span(groups: list[int]) -> pa.Table:
            with self._open() as reader:
                leaves = _leaves(reader, names)
                return reader.read_row_groups(groups, leaves, use_threads=False).combine_chunks()

        each = (groups for groups, _ in spans)
        tables = prefetch(read_span, each, threads) if spans[1:] else (read_span(g) for g in each)
        with closing(tables):
            for table in tables:
                yield from table.to_batches(2 * CHUNK_ROWS)

    def _spans(self) -> list[tuple[list[int], int]]:
        """Gather row groups until they make a chunk; each span comes with its number of rows."""
        assert self._metadata is not None
        spans: list[tuple[list[int], int]] = []
        for group in range(self._metadata.num_row_groups):
            groups, rows = spans.pop() if spans and spans[-1][1] < CHUNK_ROWS // 2 else ([], 0)
            spans.append(([*groups, group], rows + self._metadata.row_group(group).num_rows))
        return spans

    def _source(self) -> Any:
        """One of Arrow's own readers where there is one, since those need no GIL."""
        content = self._file.content()
        if isinstance(content, Path):
            return pa.OSFile(str(content))
        return pa.BufferReader(content) if isinstance(content, bytes) else content.open()

    @contextmanager
    def _open(self) -> Iterator[ParquetReader]:
        try:
            with self._source() as source:
                reader = ParquetReader()
                reader.open(source, metadata=self._metadata, **_READING)
                yield reader
        except (pa.ArrowException, OSError) as error:
            cause = str(error).partition("\n")[0].partition(". ")[0]
            raise SymfitError(
                f"{self._file.name} is not a readable Parquet file ({cause}). "
                "Copy or write it again."
            ) from None


def _leaves(reader: ParquetReader, names: Sequence[str]) -> list[int]:
    """The stored columns that make up these; a nested one has several."""
    by_name = defaultdict(list)
    for leaf, path in enumerate(reader.column_paths):
        by_name[path[0]].append(leaf)
    return [leaf for name in names for leaf in by_name[name]]


def _batches(reader: ParquetReader, rows: int, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
    return reader.iter_batches(rows, range(reader.num_row_groups), _leaves(reader, names))


def _needs_sample(field: pa.Field) -> bool:
    """Whether a column's type leaves open how it is read."""
    kind = kind_of_type(field.type)
    if kind == "date":
        style, has_nanoseconds = style_of_type(field.type)
        return style == "clock" or has_nanoseconds
    return kind is None
