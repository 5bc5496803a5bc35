"""Turn the cells of a text table into numbers, dates and labels, wherever its rows come from."""

from __future__ import annotations

import unicodedata
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from itertools import chain
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from symfit.data.cells.dates import find_day_first, needs_order
from symfit.data.cells.notation import Notation, notation_of
from symfit.data.cells.spoilt import are_spoilt, is_forgiving
from symfit.data.cells.units import split_unit
from symfit.data.cells.values import (
    MISSING,
    BadCell,
    find_decimal,
    has_either_mark,
    quote,
    votes_for_marks,
)
from symfit.data.formats.text.content import Block
from symfit.data.formats.text.grid import is_ragged, is_wide, parse_grid
from symfit.data.formats.text.spellings import Cells, Spellings, find_labels
from symfit.data.layout.dialect import PADDING
from symfit.data.layout.heading import Layout
from symfit.data.layout.row import Row, cells_of, columns_of
from symfit.data.table import Column, Floats, Kind, ReadOptions, Table
from symfit.errors import SymfitError, option

if TYPE_CHECKING:
    import pyarrow as pa

Parsers = Literal["NumPy only", "NumPy first", "the quicker"]


class Part(NamedTuple):
    """A block, with the wanted fields if Arrow could parse it: as floats, or as strings."""

    block: Block
    first_line: int
    lines: int
    parsed: dict[int, Any] | None


class ConvertedText(Table):
    """Columns are what the user sees; fields are positions in a row, empty ones included."""

    slow_to_read = True

    def __init__(self, layout: Layout, sep: str, is_whole: bool, options: ReadOptions) -> None:
        """`is_whole` says that the layout has all the rows."""
        self._layout, self._sep, self._is_whole, self._options = layout, sep, is_whole, options
        self._fields, self._sample = layout.fields, layout.body
        self._sample_cells = columns_of(layout.body, len(layout.kinds))
        self._column_of = {field: column for column, field in enumerate(self._fields)}
        self.columns = tuple(map(self._column, range(len(self._fields))))
        self._orders: dict[int, bool | None] = {}
        self._holds_labels: dict[int, bool] = {}  # by column, once every row has been seen
        self._measured: set[int] = set()  # the columns that were read as numbers throughout
        self._spoilt: set[int] = set()  # those with a word in a row that may be left out
        self._marks = dict.fromkeys(self._fields, options.decimal)
        self._find_marks(self._sampled_numbers)

    @abstractmethod
    def _column(self, column: int) -> Column: ...

    @abstractmethod
    def _parts(self, wanted: Mapping[int, Kind] | None) -> Iterator[Part]:
        """Yield the blocks in order, each after `_parsed`; `wanted` is None to leave that out."""

    @abstractmethod
    def _rows(self, part: Part) -> list[Row]:
        """Split a block into rows of data."""

    @abstractmethod
    def _place(self, row: Row, column: int) -> str: ...

    @abstractmethod
    def _wrong_encoding(self, what: str) -> SymfitError: ...

    @abstractmethod
    def note(self, text: str) -> None: ...

    def numbers(self, wanted: Sequence[int]) -> Iterator[list[Floats]]:
        yield from self._read(wanted, [False] * len(wanted))
        self._measured.update(set(wanted) - self._spoilt)

    def batches(self, wanted: Sequence[int]) -> Iterator[pa.RecordBatch]:
        import pyarrow as pa

        from symfit.data.formats import arrow

        settle_labels([(self, wanted)])
        are_text = [self._holds_labels[column] for column in wanted]
        whole = [all(c.lstrip("-").isdigit() for c in self._sampled(column)) for column in wanted]
        for chunk in self._read(wanted, are_text):
            arrays = [
                values if is_text else arrow.from_floats(values, as_integers)
                for values, is_text, as_integers in zip(chunk, are_text, whole)
            ]
            yield pa.RecordBatch.from_arrays(arrays, [self.columns[c].name for c in wanted])

    def day_first(self, column: int) -> bool | None:
        if self.columns[column].kind != "date" or self._options.dates:
            return self._options.day_first if self.columns[column].kind == "date" else None
        if column not in self._orders:
            sample, order = self._sampled(column), None
            if any(map(needs_order, sample)):
                order = find_day_first(chain(sample, self._telling_dates(self._fields[column])))
            if order is not None:
                first = "day" if order else "month"
                self.note(f"read the dates in {self.columns[column].name!r} with the {first} first")
            self._orders[column] = order
        return self._orders[column]

    def _telling_dates(self, field: int) -> Iterator[str]:
        for part in self._parts({field: "text"}):
            if part.parsed is None:
                yield from cells_of(self._rows(part), field)
            else:
                from symfit.data.formats.text.shapes import telling_dates

                yield from telling_dates(part.parsed[field])

    def _sampled(self, column: int) -> list[str]:
        cells, missing = self._sample_cells[self._fields[column]], self._options.missing
        return [cell for cell in cells if cell not in MISSING and cell not in missing]

    def _holds_measurements(self, column: int) -> bool:
        """Then 1.1 and 1.10 are one number. A column that repeats may name the groups as well."""
        cells = self._sampled(column)
        return column in self._measured and 2 * len(set(cells)) > len(cells)

    def _distinct(self, columns: Sequence[int]) -> Iterator[list[Cells]]:
        fields = [self._fields[column] for column in columns]
        if self._is_whole:
            yield [set(self._sample_cells[field]) for field in fields]
            return
        for part in self._parts(dict.fromkeys(fields, "text")):
            if part.parsed is None:
                rows = self._rows(part)
                yield [set(cells_of(rows, field)) for field in fields]
            else:
                yield [part.parsed[field].unique() for field in fields]

    def _read(self, wanted: Sequence[int], are_text: Sequence[bool]) -> Iterator[list[Any]]:
        """Yield chunks of float64 arrays, or of Arrow strings."""
        fields = [self._fields[column] for column in wanted]
        kinds: dict[int, Kind] = {}
        for column, field, is_text in zip(wanted, fields, are_text):
            is_date = self.columns[column].kind == "date"
            kinds[field] = "text" if is_text else "date" if is_date else "number"
            if kinds[field] == "date":
                self.day_first(column)  # may take a pass of its own
        self._settle_marks_ahead(
            [c for c, field in zip(wanted, fields) if kinds[field] == "number"]
        )
        for part in self._parts(kinds):
            if part.parsed is not None:
                parsed = (part.parsed[field] for field in fields)
                yield [self._coded(v) if is_text else v for v, is_text in zip(parsed, are_text)]
            elif rows := self._rows(part):
                if any(kinds[field] == "number" and not self._marks[field] for field in fields):
                    self._find_marks(lambda field: self._number_cells(cells_of(rows, field), field))
                yield [self._from_rows(rows, c, is_text) for c, is_text in zip(wanted, are_text)]

    def _notation(self, field: int) -> Notation:
        column = self._column_of[field]
        order = self.day_first(column)
        return notation_of(self.columns[column], self._options, self._marks[field], order)

    def _parsed(
        self, data: bytes, lines: int, wanted: Mapping[int, Kind], parsers: Parsers
    ) -> dict[int, Any] | None:
        """The wanted fields of a block, if it is regular. Any thread may call this."""
        if is_ragged(data, self._sep, self._layout):
            return None
        notations = {f: None if wanted[f] == "text" else self._notation(f) for f in wanted}
        if parsers != "the quicker" or is_wide(data, lines, self._layout, len(wanted)):
            grid = parse_grid(data, self._sep, self._layout, notations)
            if grid is not None or parsers == "NumPy only":
                return grid
        from symfit.data.formats.text.bulk import parse_block

        if not any(notations.values()):  # a repeated header must have a value to trip over
            fields = zip(self._fields, self.columns)
            spare = next((f for f, c in fields if c.kind == "number" and f not in wanted), None)
            if spare is None:
                return None
            notations[spare] = self._notation(spare)._replace(decimal=self._marks[spare] or ".")
        return parse_block(data, lines, self._sep, self._layout, notations)

    def _from_rows(self, rows: list[Row], column: int, is_text: bool) -> Any:
        field = self._fields[column]
        cells = cells_of(rows, field)
        if is_text:
            return self._labels(cells)
        try:
            if self._marks[field] is None and self.columns[column].kind != "date":
                self._assume_mark(field, self._number_cells(cells, field))
            values = self._notation(field).read(cells)
        except BadCell as bad:
            raise SymfitError(f"{self._place(rows[bad.row], column)} {bad.complaint}") from None
        if is_forgiving() and are_spoilt(values).any():
            self._spoilt.add(column)
        return values

    def _coded(self, strings: pa.Array) -> pa.Array:
        coded = strings.dictionary_encode()
        distinct = [cell.strip(PADDING) for cell in coded.dictionary.to_pylist()]
        return self._labels(distinct).take(coded.indices)

    def _labels(self, cells: list[str]) -> pa.Array:
        from symfit.data.formats import arrow

        if any("\ufffd" in cell for cell in cells):  # two labels might have become one
            raise self._wrong_encoding("text")
        missing = MISSING.union(self._options.missing)
        composed = (unicodedata.normalize("NFC", cell) for cell in cells)  # é has two spellings
        return arrow.from_strings([None if cell in missing else cell for cell in composed])

    def _sampled_numbers(self, field: int) -> list[str]:
        return self._number_cells(self._sample_cells[field], field)

    def _number_cells(self, cells: list[str], field: int) -> list[str]:
        """Without their units, and with a blank for each that the user calls missing."""
        if missing := self._options.missing:
            cells = ["" if cell in missing else cell for cell in cells]
        if self.columns[self._column_of[field]].unit:
            cells = [split_unit(cell)[0] for cell in cells]
        return cells

    def _find_marks(self, cells: Callable[[int], list[str]]) -> None:
        """Settle decimal marks by each column's own cells, or else by its neighbours'."""
        numeric = [f for f, column in zip(self._fields, self.columns) if column.kind == "number"]
        found = {f: self._marks[f] for f in numeric}
        unsettled = [f for f in numeric if not found[f]]
        votes = votes_for_marks(chain.from_iterable(map(cells, unsettled)))
        if "," in votes or "," in found.values():  # only then can the columns differ
            found |= {f: find_decimal(cells(f)) for f in unsettled}
        elif votes:
            found = dict.fromkeys(numeric, ".")
        marks = {mark for mark in found.values() if mark}
        if self._sep == "," and marks != {"."}:
            marks = marks if any("," in "".join(cells(f)) for f in numeric) else {"."}
        shared = marks.pop() if len(marks) == 1 else None
        self._marks = {f: mark or found.get(f) or shared for f, mark in self._marks.items()}

    def _settle_marks_ahead(self, columns: Sequence[int]) -> None:
        """Arrow declines `1,234` until its mark is known. The first block shows it, if any does."""
        fields = [self._fields[column] for column in columns]
        fields = [field for field in fields if not (self._marks[field] or self._is_whole)]
        samples = {field: self._sampled_numbers(field) for field in fields}
        if not (unclear := [f for f in fields if any(map(has_either_mark, samples[f]))]):
            return
        numeric = [f for f, column in zip(self._fields, self.columns) if column.kind == "number"]
        from symfit.data.formats.text.bulk import parse_block

        with closing(self._parts(None)) as parts:  # type: ignore[type-var]
            block, _, lines, _ = next(parts)
        parsed = parse_block(block.data, lines, self._sep, self._layout, dict.fromkeys(numeric))
        if parsed is None:
            return
        import pyarrow as pa

        from symfit.data.formats.text.shapes import telling_numbers

        def telling(strings: pa.Array) -> list[str]:
            cells = (cell for cell in telling_numbers(strings) if cell not in self._options.missing)
            return [split_unit(cell)[0] for cell in cells]

        shown = telling(pa.concat_arrays(list(parsed.values())))
        marks = {find_decimal([cell]): cell for cell in shown}
        if {".", ","} <= marks.keys():  # only then does each column need a look of its own
            self._find_marks(lambda field: telling(parsed[field]))
        else:
            self._find_marks(lambda _: [*marks.values(), *(c for c in shown if "," in c)])
        for field in unclear:
            with suppress(BadCell):  # it is raised again, by the read that knows the line
                if self._marks[field] is None:
                    self._assume_mark(field, samples[field])

    def _assume_mark(self, field: int, cells: list[str]) -> None:
        """Where nothing shows the mark. It stays open as long as there are only whole numbers."""
        unclear = {c[-4]: i for i, c in reversed(list(enumerate(cells))) if has_either_mark(c)}
        if not unclear:
            return
        # Semicolons hint at a decimal comma, and commas rule it out; neither is proof.
        for mark in {";": ",.", ",": ""}.get(self._sep, ","):
            if mark in unclear:
                raise BadCell(
                    unclear[mark],
                    "could have a decimal mark or a thousands separator. "
                    f"Pass {option('decimal', '.')} or {option('decimal', ',')} "
                    "to name the decimal mark.",
                )
        example = quote(cells[min(unclear.values())])
        self.note(f"read {example} with '.' as the decimal mark; {option('decimal')} changes that")
        self._marks[field] = "."


def settle_labels(parts: Sequence[tuple[ConvertedText, Sequence[int]]]) -> None:
    """Find which columns must stay text, in a table or in several that are read as one.

    One word in the last row of any is enough for that.
    """
    first, own = parts[0]
    unsettled, found = {}, {}
    for place, column in enumerate(own):
        if column not in first._holds_labels:
            spellings = Spellings(first._marks[first._fields[column]], first._options.missing)
            samples = (table._sampled(columns[place]) for table, columns in parts)
            found[place] = spellings.is_text = any(map(spellings.loses_digits, samples))
            if not all(table._holds_measurements(columns[place]) for table, columns in parts):
                unsettled[place] = spellings

    def blocks(places: list[int]) -> Iterator[list[Cells]]:
        for table, columns in parts:
            yield from table._distinct([columns[place] for place in places])

    found |= find_labels(unsettled, blocks)
    for table, columns in parts:
        table._holds_labels |= {columns[place]: is_text for place, is_text in found.items()}
