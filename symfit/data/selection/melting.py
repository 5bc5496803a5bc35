"""Stack several columns of a wide table into one, so that each of their cells is a row."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from symfit.data.selection.claims import HEADER_WORD
from symfit.data.selection.wrappers import Wrapper
from symfit.data.table import Column, Floats, Table
from symfit.errors import SymfitError

if TYPE_CHECKING:
    import pyarrow as pa

# A melted chunk has about so many rows at most, since every other column is repeated to its length.
_CHUNK_ROWS = 1 << 22
_MOST_NAMED = 4


class Stack(NamedTuple):
    """Each pile of columns becomes one. The piles are equally high: values, and their errors."""

    width: int  # how many columns the table has of its own
    labels: tuple[str, ...]  # for each place in a pile; they may repeat
    piles: tuple[tuple[int, ...], ...]

    @property
    def label_column(self) -> int:
        return self.width

    def column_of(self, pile: int) -> int:
        return self.width + 1 + pile

    @property
    def names(self) -> list[str]:
        """The distinct labels. Read as numbers, the label column counts in these."""
        return list(dict.fromkeys(self.labels))

    def only(self, names: Sequence[str]) -> Stack:
        wanted = set(names)
        places = [place for place, label in enumerate(self.labels) if label in wanted]
        piles = tuple(tuple(pile[place] for place in places) for pile in self.piles)
        return Stack(self.width, tuple(self.labels[place] for place in places), piles)

    def added_to(self, columns: Sequence[Column]) -> tuple[Column, ...]:
        titles = [self.names, *([columns[c].name for c in pile] for pile in self.piles[1:])]
        piles = ([columns[column] for column in pile] for pile in self.piles)
        added = map(_piled, map(_title, titles), piles)
        return (*columns, Column(HEADER_WORD, "text"), *added)


def _piled(title: str, pile: Sequence[Column]) -> Column:
    with_unit = [column for column in pile if column.unit]
    for other in (column for column in with_unit if column.holds != with_unit[0].holds):
        raise SymfitError(
            f"Column {with_unit[0].name!r} holds {with_unit[0].holds}, but {other.name!r} holds "
            f"{other.holds}. To be fitted together they need one unit."
        )
    unit, converted_to = (with_unit[0].unit, with_unit[0].converted_to) if with_unit else ("", "")
    return Column(title, "number", unit=unit, converted_to=converted_to)


def _title(names: Sequence[str]) -> str:
    return ", ".join(names if len(names) <= _MOST_NAMED else [*names[:2], "…", names[-1]])


class Melted(Wrapper):
    """The table's own columns stay where they are, and the stack's follow.

    The cells of one row come one after another, so their order does not depend on the chunks.
    """

    def __init__(self, table: Table, stack: Stack) -> None:
        super().__init__(table)
        self._stack, self._height = stack, len(stack.labels)
        self.columns = stack.added_to(table.columns)

    def _sources(self, column: int) -> Sequence[int]:
        """The table's own columns that make this one."""
        stack = self._stack
        if column == stack.label_column:
            return ()
        return (column,) if column < stack.width else stack.piles[column - stack.column_of(0)]

    def _read_for(self, wanted: Sequence[int]) -> list[int]:
        """The labels alone still need a column to count the rows."""
        sources = dict.fromkeys(own for column in wanted for own in self._sources(column))
        return list(sources or self._stack.piles[0][:1])

    def _stretches(self, rows: int) -> Iterator[slice]:
        step = max(_CHUNK_ROWS // self._height, 1)
        return (slice(first, min(first + step, rows)) for first in range(0, rows, step))

    def numbers(self, wanted: Sequence[int]) -> Iterator[list[Floats]]:
        read, stack = self._read_for(wanted), self._stack
        numbering = {name: float(code) for code, name in enumerate(stack.names)}
        codes = np.array([numbering[label] for label in stack.labels])

        def melted(column: int, own: dict[int, Floats], rows: slice) -> Floats:
            if column == stack.label_column:
                return np.tile(codes, rows.stop - rows.start)
            if column < stack.width:
                return own[column][rows].repeat(self._height)
            return np.array([own[source][rows] for source in self._sources(column)]).T.ravel()

        for arrays in self._table.numbers(read):
            own = dict(zip(read, arrays))
            for rows in self._stretches(len(arrays[0])):
                yield [melted(column, own, rows) for column in wanted]

    def batches(self, wanted: Sequence[int]) -> Iterator[pa.RecordBatch]:
        import pyarrow as pa

        from symfit.data.formats import arrow

        read, stack = self._read_for(wanted), self._stack
        names = [self.columns[column].name for column in wanted]

        def melted(column: int, own: dict[int, pa.Array], rows: slice) -> pa.Array:
            count = rows.stop - rows.start
            row, place = np.divmod(np.arange(count * self._height), self._height)
            if column == stack.label_column:
                cells, picks = arrow.from_strings(stack.labels), place
            elif column < stack.width:
                cells, picks = own[column][rows], row
            else:
                cells = _end_to_end([own[source][rows] for source in self._sources(column)])
                picks = place * count + row
            return cells.take(arrow.from_floats(picks.astype(np.float64), as_integers=True))

        for batch in self._table.batches(read):
            own = dict(zip(read, batch.columns))
            for rows in self._stretches(batch.num_rows):
                yield pa.RecordBatch.from_arrays([melted(c, own, rows) for c in wanted], names)

    def locate(self, row: int, column: int) -> str:
        row, place = divmod(row, self._height)
        if column >= self._stack.width:
            column = (self._sources(column) or self._stack.piles[0])[place]
        return self._table.locate(row, column)

    def is_callers(self, column: int, values: Floats) -> bool:
        return False

    def day_first(self, column: int) -> bool | None:
        return self._table.day_first(column) if column < self._stack.width else None


def _end_to_end(arrays: list[pa.Array]) -> pa.Array:
    """As numbers, unless any of them holds text."""
    import pyarrow as pa

    from symfit.data.formats.arrow import kind_of_type

    has_text = any(kind_of_type(a.type) != "number" and a.null_count < len(a) for a in arrays)
    common = pa.large_string() if has_text else pa.float64()
    return pa.concat_arrays([array.cast(common, safe=False) for array in arrays])
