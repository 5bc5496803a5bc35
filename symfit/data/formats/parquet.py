"""A table in a Parquet file, read a few row groups at a time."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import repeat
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from symfit.data.cells.dates import find_day_first, needs_order
from symfit.data.cells.values import BadCell, quote
from symfit.data.formats.arrays import column_cells, column_floats, column_of
from symfit.data.formats.arrow import kind_of_type
from symfit.data.formats.file import File
from symfit.data.formats.prefetch import prefetch
from symfit.data.table import LARGE_BYTES, Column, Floats, ReadOptions, Table
from symfit.errors import SymfitError

CHUNK_ROWS = 1 << 19
_AHEAD_BYTES = 32 << 20  # of row groups being read at once


class ParquetTable(Table):
    def __init__(self, file: File, options: ReadOptions) -> None:
        self._file, self._options = file, options
        self.borrows_file = file.is_borrowed
        self._metadata = None
        self._rows_read = 0
        with self._open() as reader:
            self._metadata = reader.metadata
            fields = [f for f in reader.schema_arrow if not re.match(r"__index_level_\d", f.name)]
            untyped = [field.name for field in fields if not kind_of_type(field.type)]
            sample = next(reader.iter_batches(1000, columns=untyped), None) if untyped else None
        names = [field.name for field in fields]
        if len(set(names)) < len(names):
            raise SymfitError(f"{file.name} has two columns of the same name. Rename one.")

        def column(field: pa.Field) -> Column:
            if (kind := kind_of_type(field.type)) or not sample:
                return Column(field.name, kind or "text")
            return column_of(field.name, sample[field.name])

        self.columns = tuple(map(column, fields))
        self._orders = {
            name: options.day_first if options.dates else self._find_order(name)
            for name in untyped
            if sample and any(map(needs_order, column_cells(sample[name])))
        }
        self._row_count = self._metadata.num_rows
        self.number_bytes = 8 * self._row_count * sum(c.kind != "text" for c in self.columns)
        self.large = self.number_bytes > LARGE_BYTES

    def numbers(self, wanted: Sequence[int]) -> Iterator[list[Floats]]:
        first_row = 0
        for batch in self.batches(wanted):
            chunk = []
            for column, values in zip(wanted, batch.columns):
                kind, order = self.columns[column].kind, self.day_first(column)
                try:
                    chunk.append(column_floats(values, kind, self._options.decimal, order))
                except BadCell as bad:
                    place = self.locate(first_row + bad.row, column)
                    raise SymfitError(f"{place} {bad.complaint}") from None
            first_row += batch.num_rows
            yield chunk

    def batches(self, wanted: Sequence[int]) -> Iterator[pa.RecordBatch]:
        names = [self.columns[column].name for column in wanted]
        self._rows_read = 0
        for batch in self._read(list(dict.fromkeys(names))):
            self._rows_read += batch.num_rows
            arrays = (batch[name] for name in names)
            plain = [a.dictionary_decode() if pa.types.is_dictionary(a.type) else a for a in arrays]
            yield pa.RecordBatch.from_arrays(plain, names)

    def locate(self, row: int, column: int) -> str:
        name, ahead = self.columns[column].name, row
        for batch in self._read([name]):
            if ahead < batch.num_rows:
                (cell,) = column_cells(batch[name][ahead : ahead + 1])
                return f"{self._file.name} row {row + 1}, column {name!r} ({quote(cell)})"
            ahead -= batch.num_rows
        raise IndexError("The table has no such row.")

    def day_first(self, column: int) -> bool | None:
        return self._orders.get(self.columns[column].name)

    @property
    def progress(self) -> float:
        return self._rows_read / max(self._row_count, 1)

    def _find_order(self, name: str) -> bool | None:
        return find_day_first(c for batch in self._read([name]) for c in column_cells(batch[name]))

    def _read(self, names: list[str]) -> Iterator[pa.RecordBatch]:
        spans = self._spans()
        longest = max((rows for _, rows in spans), default=1)
        threads = _AHEAD_BYTES // (8 * max(longest * len(names), 1))
        if threads < 2:  # row groups too large to hold whole: decode pages as they come
            with self._open() as reader:
                batches = reader.iter_batches(CHUNK_ROWS, columns=names)
                with closing(prefetch(lambda _: next(batches, None), repeat(None), 1)) as ahead:
                    while (batch := next(ahead)) is not None:
                        yield batch
            return

        def read_span(groups: list[int]) -> pa.Table:
            with self._open() as reader:
                return reader.read_row_groups(groups, names, use_threads=False).combine_chunks()

        with closing(prefetch(read_span, (groups for groups, _ in spans), threads)) as tables:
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
    def _open(self) -> Iterator[pq.ParquetFile]:
        try:
            with (
                self._source() as source,
                pq.ParquetFile(
                    source, metadata=self._metadata, pre_buffer=False, buffer_size=1 << 20
                ) as reader,
            ):
                yield reader
        except (pa.ArrowException, OSError) as error:
            cause = str(error).partition("\n")[0].partition(". ")[0]
            raise SymfitError(
                f"{self._file.name} is not a readable Parquet file ({cause}). "
                "Copy or write it again."
            ) from None
