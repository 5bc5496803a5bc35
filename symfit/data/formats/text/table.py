"""A table in a text file, read block by block."""

from __future__ import annotations

import re
import sys
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

from symfit.data.cells.notation import describe_column
from symfit.data.cells.values import quote
from symfit.data.formats.prefetch import prefetch
from symfit.data.formats.text import content
from symfit.data.formats.text.conversion import ConvertedText, Parsers, Part
from symfit.data.formats.text.lines import Span, Text
from symfit.data.layout.dialect import OpenQuote, describe, split_rows
from symfit.data.layout.heading import Layout
from symfit.data.layout.row import ALMOST_A_NUMBER, Row, counts_rows, is_value, needed_cells
from symfit.data.layout.row import cells_of as _cells
from symfit.data.layout.subtotals import Subtotals
from symfit.data.table import LARGE_BYTES, Column, Kind, ReadOptions
from symfit.errors import SymfitError, option

# A block costs time for each column, so a wide table gets larger ones; the limit bounds memory.
_COLUMNS_A_BLOCK, _MOST_WIDENING = 800, 6

# A short table goes to Arrow only if its file has room for many.
_ARROW_FILE_BYTES = 1 << 20
_NUMPY_BYTES = 3 << 20  # NumPy parses so much in the time that Arrow takes to load
_BULK_BYTES = 2 << 10  # fewer are as soon read row by row


class Site(NamedTuple):
    """Where a table lies in a text, and how it is laid out."""

    text: Text
    sep: str
    layout: Layout
    span: Span  # of its data
    is_whole: bool  # the layout has all of its rows
    rows: float  # an estimate


def _without(rows: list[Row], places: Container[int]) -> list[Row]:
    return [row for place, row in enumerate(rows) if place not in places]


class TextTable(ConvertedText):
    def __init__(self, site: Site, options: ReadOptions) -> None:
        self._text, sep, layout, self._span, is_whole, rows = site
        self._file = site.text.file
        self._encoding, self._line_word = site.text.encoding, site.text.line_word
        self.borrows_file = self._file.is_borrowed
        self._notes: dict[str, None] = {}
        self._skipped: dict[int, tuple[Row, int]] = {}  # by block: the first subtotal, and how many
        if any("\ufffd" in name for name in layout.names):
            raise self._wrong_encoding("header")
        self._subtotals = Subtotals(layout.body)
        if found := self._subtotals.in_sample:
            layout = replace(layout, body=_without(layout.body, found) or layout.body)
        self._value_count = sum(map(is_value, layout.kinds))
        super().__init__(layout, sep, is_whole, options)
        self.number_bytes = int(8 * rows * sum(column.kind != "text" for column in self.columns))
        self.large = self.number_bytes > LARGE_BYTES

    def locate(self, row: int, column: int) -> str:
        for part in self._parts({}):
            if part.parsed and row >= (count := len(next(iter(part.parsed.values())))):
                row -= count
            elif row >= len(rows := self._rows(part)):
                row -= len(rows)
            else:
                return self._place(rows[row], column)
        raise IndexError("The table has no such row.")

    @property
    def notes(self) -> tuple[str, ...]:
        if not self._skipped:
            return tuple(self._notes)
        first, count = (
            self._skipped[min(self._skipped)][0],
            sum(n for _, n in self._skipped.values()),
        )
        rows = describe(first, count, self._sep, self._line_word)
        return (*self._notes, f"{self._file.name}: skipped {rows} as the subtotals of groups.")

    @property
    def progress(self) -> float:
        return self._text.progress

    def _column(self, column: int) -> Column:
        field = self._fields[column]
        name = " ".join(self._layout.names[field].split()) or f"column {column + 1}"
        cells, kind = self._sample_cells[field], self._layout.kinds[field]
        found = describe_column(name, cells, self._options, kind)
        if found.kind == "text" and self._is_meant_as_numbers(column):
            found = found._replace(kind="number", likeness=None)
        return found._replace(is_index=True) if column == 0 and self._is_index(field) else found

    def _is_meant_as_numbers(self, column: int) -> bool:
        cells = self._sampled(column)
        if not (cells or self._is_whole) and self._fields[column] < len(self._sample[0].cells):
            return True  # its values may start further down
        # Beside a lone column of values, `<12` or an empty column is the other half of the
        # data. Reading it then says what is wrong, where leaving it out would fit row numbers.
        others = self._value_count - is_value(self._layout.kinds[self._fields[column]])
        return others == 1 and all(re.fullmatch(ALMOST_A_NUMBER, c) for c in cells)

    def _is_index(self, field: int) -> bool:
        layout, cells = self._layout, self._sample_cells[field]
        if layout.header is None or layout.names[field] not in ("", "Unnamed: 0"):
            return False
        # A filtered frame's index has gaps. Beside one other column, that is more likely the x.
        distinct = all(map(str.isdigit, cells)) and len(set(cells)) == len(cells)
        return counts_rows(cells) or (distinct and sum(map(is_value, layout.kinds)) > 2)

    def _parts(self, wanted: Mapping[int, Kind] | None) -> Iterator[Part]:
        """Yield the blocks in order; `wanted` is None to leave them unparsed."""
        widening = min(1 + len(self._fields) // _COLUMNS_A_BLOCK, _MOST_WIDENING)
        pieces = self._text.pieces(widening * content.BLOCK_BYTES, self._span)
        return self._parts_of(pieces, self._span.first, wanted)

    def _parsers(self, first: content.Block) -> Parsers:
        """Arrow is not imported for rows that are read before that could be done."""
        if first.is_last and self._file.size <= _ARROW_FILE_BYTES:
            return "NumPy only"
        is_small = max(self._file.size, len(first.data)) <= _NUMPY_BYTES
        return "NumPy first" if is_small and "pyarrow" not in sys.modules else "the quicker"

    def _parts_of(
        self, pieces: Iterable[bytes], line: int, wanted: Mapping[int, Kind] | None
    ) -> Iterator[Part]:
        blocks = content.cut_blocks(self._file.name, pieces, self._sep)
        first = next(blocks)
        parsers = self._parsers(first)

        def parse(block: content.Block) -> tuple[content.Block, int, dict[int, Any] | None]:
            lines = content.count_lines(block.data)
            is_tiny = block.is_last and len(block.data) < _BULK_BYTES
            if wanted is None or is_tiny or self._subtotals.may_be_in(block.data):
                return block, lines, None
            return block, lines, self._parsed(block.data, lines, wanted, parsers)

        blocks = chain([first], blocks)
        is_small = first.is_last or len(first.data) < content.BLOCK_BYTES // 2
        is_one_block = is_small or (
            self._file.size <= content.BLOCK_BYTES and not self._file.is_gzip
        )
        results = (parse(b) for b in blocks) if is_one_block else prefetch(parse, blocks)
        with closing(results):
            for block, lines, parsed in results:
                yield Part(block, line, lines, parsed)
                line += lines

    def _rows(self, part: Part) -> list[Row]:
        """Split a block into rows of data, each of which has a cell for every value."""
        layout = self._layout
        text = part.block.data.decode(errors="replace")
        try:
            rows = list(filter(layout.is_data, split_rows(text, self._sep, part.first_line)))
        except OpenQuote as error:
            raise SymfitError(
                f"{self._file.name} line {error.line} opens a quote that is not closed, or has a "
                "cell of more than 131,072 characters. Close or remove the quote."
            ) from None
        if self._subtotals.may_be_in(part.block.data) and (found := self._subtotals.among(rows)):
            self._skipped[part.first_line] = rows[min(found)], len(found)
            rows = _without(rows, found)
        width, needed = len(layout.kinds), needed_cells(layout.kinds)
        for row in rows:
            if len(row.cells) != width and (len(row.cells) < needed or any(row.cells[width:])):
                remedy = (
                    "Write NA for a missing value"
                    if len(row.cells) < needed
                    else "Put quotes round a cell that holds the separator"
                )
                raise SymfitError(
                    f"{self._file.name} {describe(row, 1, self._sep, self._line_word)} has "
                    f"{len(row.cells)} cell(s), but the table has {width} columns. {remedy}, "
                    f"or check {option('sep')} and {option('skip')}."
                )
        return rows

    def _place(self, row: Row, column: int) -> str:
        (cell,) = _cells([row], self._fields[column])
        where = f"{self._file.name} {self._line_word} {row.line}"
        return f"{where}, column {self.columns[column].name!r} ({quote(cell)})"

    def note(self, text: str) -> None:
        self._notes[f"{self._file.name}: {text}."] = None

    def _wrong_encoding(self, what: str) -> SymfitError:
        return SymfitError(
            f"{self._file.name} has {what} that is not valid {self._encoding}. "
            f"Name its encoding, as in {option('encoding', 'cp1252')}."
        )
