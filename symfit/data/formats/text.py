"""A table in a text file, read block by block."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

from symfit.data.cells import values as cell_values
from symfit.data.cells.dates import find_day_first, needs_order
from symfit.data.cells.likeness import likeness
from symfit.data.cells.values import (
    MISSING,
    BadCell,
    find_decimal,
    has_either_mark,
    quote,
)
from symfit.data.formats import content
from symfit.data.formats.lines import Span, Text
from symfit.data.layout.dialect import PADDING, OpenQuote, describe, split_rows
from symfit.data.layout.heading import Layout
from symfit.data.layout.row import ALMOST_A_NUMBER, Row, counts_rows, is_value, needed_cells
from symfit.data.layout.row import cells_of as _cells
from symfit.data.table import LARGE_BYTES, Column, Floats, Kind, ReadOptions, Table
from symfit.errors import SymfitError, option

if TYPE_CHECKING:
    import pyarrow as pa


class Site(NamedTuple):
    """Where a table lies in a text, and how it is laid out."""

    text: Text
    sep: str
    layout: Layout
    span: Span  # of its data
    is_whole: bool  # the layout has all of its rows
    rows: float  # an estimate


class Part(NamedTuple):
    """A block, with the wanted fields if Arrow could parse it."""

    block: content.Block
    first_line: int
    lines: int
    parsed: dict[int, pa.ChunkedArray] | None


class TextTable(Table):
    """Columns are what the user sees; fields are positions in a row, empty ones included."""

    slow_to_read = True

    def __init__(self, site: Site, options: ReadOptions) -> None:
        self._text, self._sep, layout, self._span, is_whole, rows = site
        self._file, self._options, self._layout = site.text.file, options, layout
        self._encoding, self._line_word = site.text.encoding, site.text.line_word
        self.borrows_file = self._file.is_borrowed
        self._notes: dict[str, None] = {}
        self._sample = layout.body
        if any("\ufffd" in name for name in layout.names):
            raise self._wrong_encoding("header")

        self._fields = layout.fields
        self.columns = tuple(
            Column(
                " ".join(layout.names[field].split()) or f"column {position}",
                kind := self._kind(field, is_whole),
                is_index=position == 1 and self._is_index(field),
                likeness=likeness(self._sampled(field)) if kind == "text" else None,
            )
            for position, field in enumerate(self._fields, 1)
        )
        self._marks = dict.fromkeys(self._fields, options.decimal)
        self._find_marks(self._sample)
        self._orders: dict[int, bool | None] = {}
        self._holds_labels: dict[int, bool] = {}  # by field, once every row has been seen
        self._is_whole = is_whole
        self.number_bytes = int(8 * rows * sum(column.kind != "text" for column in self.columns))
        self.large = self.number_bytes > LARGE_BYTES

    def numbers(self, wanted: Sequence[int]) -> Iterator[list[Floats]]:
        kinds: list[Kind] = ["date" if self.columns[c].kind == "date" else "number" for c in wanted]
        yield from self._read(wanted, kinds)
        for column in wanted:
            field = self._fields[column]
            self._holds_labels.setdefault(field, self._are_labels(field, self._sampled(field)))

    def batches(self, wanted: Sequence[int]) -> Iterator[pa.RecordBatch]:
        import pyarrow as pa

        from symfit.data.formats import arrow

        fields = [self._fields[column] for column in wanted]
        self._find_labels([field for field in fields if field not in self._holds_labels])
        kinds: list[Kind] = ["text" if self._holds_labels[field] else "number" for field in fields]
        whole = [all(c.lstrip("-").isdigit() for c in self._sampled(field)) for field in fields]
        for chunk in self._read(wanted, kinds):
            arrays = [
                values if kind == "text" else arrow.from_floats(values, as_integers)
                for values, kind, as_integers in zip(chunk, kinds, whole)
            ]
            yield pa.RecordBatch.from_arrays(arrays, [self.columns[c].name for c in wanted])

    def locate(self, row: int, column: int) -> str:
        for part in self._parts({}):
            if part.parsed and row >= (count := len(next(iter(part.parsed.values())))):
                row -= count
            elif row >= len(rows := self._rows(part)):
                row -= len(rows)
            else:
                return self._place(rows[row], column)
        raise IndexError("The table has no such row.")

    def day_first(self, column: int) -> bool | None:
        field = self._fields[column]
        if self.columns[column].kind != "date" or self._options.dates:
            return self._options.day_first if self.columns[column].kind == "date" else None
        if column not in self._orders:
            sample = _cells(self._sample, field)
            rest = (cell for part in self._parts(None) for cell in _cells(self._rows(part), field))
            order = find_day_first(chain(sample, rest)) if any(map(needs_order, sample)) else None
            if order is not None:
                first = "day" if order else "month"
                self.note(f"read the dates in {self.columns[column].name!r} with the {first} first")
            self._orders[column] = order
        return self._orders[column]

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(self._notes)

    @property
    def progress(self) -> float:
        return self._text.progress

    def _sampled(self, field: int) -> list[str]:
        return [cell for cell in _cells(self._sample, field) if cell not in MISSING]

    def _are_labels(self, field: int, cells: Iterable[str]) -> bool:
        """Whether reading these as numbers would fail, or lose zeros in front or digits behind."""
        return any(
            cell_values.parse_number(cell, self._marks[field]) is None
            or re.fullmatch(r"0\d+|\d{16,}", cell)
            for cell in cells
            if cell not in MISSING
        )

    def _find_labels(self, fields: Sequence[int]) -> None:
        """Settle which fields must stay text. One word in the last row is enough for that."""
        found = {field: self._are_labels(field, self._sampled(field)) for field in fields}
        doubtful: dict[int, Kind] = {field: "text" for field in fields if not found[field]}
        for part in self._parts(doubtful) if doubtful and not self._is_whole else ():
            rows = [] if part.parsed else self._rows(part)
            for field in doubtful:
                cells = _cells(rows, field)
                if part.parsed:
                    cells = _unusual_cells(part.parsed[field], self._marks[field] or ".")
                found[field] = found[field] or self._are_labels(field, set(cells))
        self._holds_labels |= found

    def _kind(self, field: int, is_whole: bool) -> Kind:
        kind = self._layout.kinds[field]
        if kind is None and not is_whole and field < len(self._sample[0].cells):
            return "number"  # its values may start further down
        if kind and kind != "text":
            return kind
        # Beside a lone column of values, `12 kg` or an empty column is the other half of the
        # data. Reading it then says what is wrong, where leaving it out would fit row numbers.
        is_spoilt = all(re.fullmatch(ALMOST_A_NUMBER, cell) for cell in self._sampled(field))
        return "number" if is_spoilt and sum(map(is_value, self._layout.kinds)) == 1 else "text"

    def _is_index(self, field: int) -> bool:
        layout, cells = self._layout, _cells(self._sample, field)
        if layout.header is None or layout.names[field] not in ("", "Unnamed: 0"):
            return False
        # A filtered frame's index has gaps. Beside one other column, that is more likely the x.
        distinct = all(map(str.isdigit, cells)) and len(set(cells)) == len(cells)
        return counts_rows(cells) or (distinct and sum(map(is_value, layout.kinds)) > 2)

    def _read(self, wanted: Sequence[int], kinds: Sequence[Kind]) -> Iterator[list[Any]]:
        """Yield chunks of float64 arrays, with Arrow strings for the kind "text"."""
        fields = [self._fields[column] for column in wanted]
        for column, kind in zip(wanted, kinds):
            if kind == "date":
                self.day_first(column)  # may take a pass of its own
        for part in self._parts(dict(zip(fields, kinds))):
            if part.parsed is not None:
                yield [self._from_arrow(part.parsed[f], kind) for f, kind in zip(fields, kinds)]
            elif rows := self._rows(part):
                yield [self._from_rows(rows, column, kind) for column, kind in zip(wanted, kinds)]

    def _parts(self, wanted: Mapping[int, Kind] | None) -> Iterator[Part]:
        """Yield the blocks in order; `wanted` is None to leave them unparsed."""
        pieces = self._text.pieces(content.BLOCK_BYTES, self._span)
        return self._parts_of(pieces, self._span.first, wanted)

    def _parts_of(
        self, pieces: Iterable[bytes], line: int, wanted: Mapping[int, Kind] | None
    ) -> Iterator[Part]:
        blocks = content.cut_blocks(self._file.name, pieces, self._sep)
        first = next(blocks)
        if first.is_last:  # done before Arrow could be imported
            yield Part(first, line, content.count_lines(first.data), None)
            return
        from symfit.data.formats.bulk import parse_block
        from symfit.data.formats.prefetch import prefetch

        def parse(block: content.Block) -> tuple[content.Block, int, dict[int, Any] | None]:
            lines = content.count_lines(block.data)
            if wanted is None or block.is_last:
                return block, lines, None
            marks = {self._marks[f] for f in wanted if wanted[f] == "number"}
            marks = marks or set(self._marks.values())
            mark = marks.pop() if len(marks) == 1 else None
            return (
                block,
                lines,
                parse_block(block.data, lines, self._sep, self._layout, wanted, mark),
            )

        with closing(prefetch(parse, chain([first], blocks))) as results:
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

    def _from_arrow(self, values: pa.ChunkedArray, kind: Kind) -> Any:
        from symfit.data.formats import arrow

        if kind != "text":
            return arrow.to_floats(values)
        coded = values.combine_chunks()
        return self._labels([s.strip(PADDING) for s in coded.dictionary.to_pylist()]).take(
            coded.indices
        )

    def _from_rows(self, rows: list[Row], column: int, kind: Kind) -> Any:
        field = self._fields[column]
        cells = _cells(rows, field)
        try:
            if kind == "number":
                return cell_values.read_numbers(cells, self._mark(rows, column))
            if kind == "date":
                return cell_values.read_dates(cells, self.day_first(column))
            return self._labels(cells)
        except BadCell as bad:
            raise SymfitError(f"{self._place(rows[bad.row], column)} {bad.complaint}") from None

    def _labels(self, cells: list[str]) -> pa.Array:
        from symfit.data.formats import arrow

        if any("\ufffd" in cell for cell in cells):  # two labels might have become one
            raise self._wrong_encoding("text")
        composed = (unicodedata.normalize("NFC", cell) for cell in cells)  # é has two spellings
        return arrow.from_strings([None if cell in MISSING else cell for cell in composed])

    def _find_marks(self, rows: Sequence[Row]) -> None:
        """Settle decimal marks by each column's own cells, or else by its neighbours'."""
        numeric = [f for f, column in zip(self._fields, self.columns) if column.kind == "number"]
        found = {f: self._marks[f] or find_decimal(_cells(rows, f)) for f in numeric}
        marks = {mark for mark in found.values() if mark}
        if self._sep == "," and not any("," in c for f in numeric for c in _cells(rows, f)):
            marks = {"."}
        shared = marks.pop() if len(marks) == 1 else None
        self._marks = {f: mark or found.get(f) or shared for f, mark in self._marks.items()}

    def _mark(self, rows: list[Row], column: int) -> str | None:
        """The decimal mark for these rows; None as long as there are only whole numbers."""
        field = self._fields[column]
        if self._marks[field] is None:
            self._find_marks(rows)
        if self._marks[field] is None:
            cells = _cells(rows, field)
            unclear = {
                cell[-4]: i for i, cell in reversed(list(enumerate(cells))) if has_either_mark(cell)
            }
            if unclear:
                # Semicolons hint at a decimal comma, and commas rule it out; neither is proof.
                doubted = {";": ",.", ",": ""}.get(self._sep, ",")
                for mark in doubted:
                    if mark in unclear:
                        raise BadCell(
                            unclear[mark],
                            "could have a decimal mark or a thousands separator. "
                            f"Pass {option('decimal', '.')} or {option('decimal', ',')} "
                            "to name the decimal mark.",
                        )
                example = quote(cells[min(unclear.values())])
                self.note(
                    f"read {example} with '.' as the decimal mark; {option('decimal')} changes that"
                )
                self._marks[field] = "."
        return self._marks[field]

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


def _unusual_cells(coded: pa.ChunkedArray, mark: str) -> list[str]:
    """The distinct cells that are not plainly numbers, picked out at Arrow's speed."""
    import pyarrow.compute as pc

    plain = rf"^ *-?(0|[1-9]\d{{0,14}})(\{mark}\d+)?([eE][-+]?\d+)? *$"
    distinct = coded.combine_chunks().dictionary
    unusual = distinct.filter(pc.invert(pc.match_substring_regex(distinct, plain)))
    return [cell.strip(PADDING) for cell in unusual.to_pylist()]
