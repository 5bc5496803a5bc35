"""Stack several columns of a wide table into one, so that each of their cells is a row."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from symfit.data.selection.claims import HEADER_WORD
from symfit.data.selection.feed import Feed
from symfit.data.selection.headers import merged_under
from symfit.data.selection.wrappers import Wrapper
from symfit.data.table import Column, Floats, Table
from symfit.errors import SymfitError
from symfit.lazy import lazy

if TYPE_CHECKING:
    import pyarrow as pa

# A melted chunk has about so many rows at most, since every other column is repeated to its length.
_CHUNK_ROWS = 1 << 22
_MOST_NAMED = 4


class Half(NamedTuple):
    """Of a column of complex numbers."""

    column: int
    which: str  # real or imag


Source = int | float | Half  # a column, a constant, or half a column


def column_in(source: Source) -> int | None:
    return (
        source.column if isinstance(source, Half) else source if isinstance(source, int) else None
    )


@dataclass(frozen=True, eq=False)
class Stack:
    """Each pile of columns becomes one. The piles are equally high: values, and their errors."""

    width: int  # how many columns the table has of its own
    labels: tuple[str, ...]  # for each place in a pile; they may repeat
    piles: tuple[tuple[Source, ...], ...]
    are_replicates: bool = True  # or else the parts of a model, each in its own unit

    @property
    def label_column(self) -> int:
        return self.width

    @property
    def first_column(self) -> int:
        """Any that the table has, by which its rows can be counted."""
        return column_in(self.piles[0][0]) or 0

    @property
    def own_columns(self) -> set[int]:
        """Those of the table's that it stacks."""
        columns = (column_in(source) for pile in self.piles for source in pile)
        return {column for column in columns if column is not None}

    def column_of(self, pile: int) -> int:
        return self.width + 1 + pile

    @property
    def names(self) -> list[str]:
        """The distinct labels. Read as numbers, the label column counts in these."""
        return list(dict.fromkeys(self.labels))

    @lazy
    def codes(self) -> Floats:
        """Each place's label, as its number."""
        numbering = {name: float(code) for code, name in enumerate(self.names)}
        return np.array([numbering[label] for label in self.labels])

    def sources(self, column: int) -> Sequence[Source]:
        """What makes a column of the melted table."""
        if column == self.width:
            return ()
        return (column,) if column < self.width else self.piles[column - self.width - 1]

    def melted(self, column: int, own: Any, rows: slice) -> Floats:
        """A column of the melted table, from some rows of the table's own columns."""
        height, count = len(self.labels), rows.stop - rows.start
        if column < self.width:
            return own[column][rows].repeat(height)
        if column == self.label_column:
            return self.codes[None].repeat(count, axis=0).ravel()
        cells = np.empty((height, count))
        self.fill(cells, column, own, rows)
        return cells.T.ravel()

    def fill(self, cells: Floats, column: int, own: Any, rows: slice) -> None:
        """`cells` has a line for each place."""
        for place, source in enumerate(self.sources(column)):
            if isinstance(source, Half):
                cells[place] = getattr(own[source.column][rows], source.which)
            else:
                cells[place] = own[source][rows] if isinstance(source, int) else source

    def only(self, names: Sequence[str]) -> Stack:
        wanted = set(names)
        places = [place for place, label in enumerate(self.labels) if label in wanted]
        piles = tuple(tuple(pile[place] for place in places) for pile in self.piles)
        return Stack(self.width, tuple(self.labels[place] for place in places), piles)


def stack_of_replicates(columns: Sequence[Column], values: list[int], weights: list[int]) -> Stack:
    owners, stacked = merged_under(columns), set(values)
    labels = (columns[owners[c] if owners[c] in stacked else c].name for c in values)
    piles = [values, weights] if len(weights) > 1 else [values]
    return Stack(len(columns), tuple(labels), tuple(map(tuple, piles)))


# These two are remembered, since each takes as long as a small fit's steps.
@lru_cache(maxsize=64)
def _melted_columns(stack: Stack, columns: tuple[Column, ...]) -> tuple[Column, ...]:
    added: list[Column] = []
    for pile in stack.piles:
        names = [columns[c].name if isinstance(c, int) else str(c) for c in pile]
        alike = [columns[c] for c in pile if isinstance(c, int) and stack.are_replicates]
        added.append(_piled(_title(names if added else stack.names), alike))
    return (*columns, Column(HEADER_WORD, "text"), *added)


@lru_cache(maxsize=64)
def _columns_to_read(stack: Stack, wanted: tuple[int, ...]) -> tuple[list[int], list[int]]:
    """The real ones and the complex ones. The labels alone still need one to count the rows."""
    sources = [
        own for column in wanted for own in stack.sources(column) if column_in(own) is not None
    ]
    sources = list(dict.fromkeys(sources or stack.piles[0][:1]))
    halved = dict.fromkeys(own.column for own in sources if isinstance(own, Half))
    return [own for own in sources if isinstance(own, int)], list(halved)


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
        self.columns = _melted_columns(stack, table.columns)

    def _own_numbers(self, real: list[int], halved: list[int]) -> Iterator[dict[int, Any]]:
        if not real:
            first, *halved = halved
            leading: Any = ({first: each} for each in self._table.complex_numbers(first))
        else:
            leading = (dict(zip(real, arrays)) for arrays in self._table.numbers(real))
        feeds = {column: Feed(self._table.complex_numbers(column)) for column in halved}
        for own in leading:
            if count := len(next(iter(own.values()))):
                for column, feed in feeds.items():
                    own[column] = feed.take(count)
                yield own

    def _stretches(self, rows: int) -> Iterator[slice]:
        step = max(_CHUNK_ROWS // self._height, 1)
        return (slice(first, min(first + step, rows)) for first in range(0, rows, step))

    def numbers(self, wanted: Sequence[int]) -> Iterator[list[Floats]]:
        for own in self._own_numbers(*_columns_to_read(self._stack, tuple(wanted))):
            for rows in self._stretches(len(next(iter(own.values())))):
                yield [self._stack.melted(column, own, rows) for column in wanted]

    def unmelted(self, wanted: Sequence[int]) -> list[Floats]:
        """Whole columns: the table's own as they are, and a pile with a row for each place."""
        stack = self._stack
        blocks = list(self._own_numbers(*_columns_to_read(stack, tuple(wanted))))
        counts = [len(next(iter(own.values()))) for own in blocks]
        shapes = (() if column < stack.width else (self._height,) for column in wanted)
        arrays = [np.empty((*shape, sum(counts))) for shape in shapes]
        for own, count, end in zip(blocks, counts, accumulate(counts)):
            for column, cells in zip(wanted, arrays):
                stack.fill(np.atleast_2d(cells)[:, end - count : end], column, own, slice(None))
        return arrays

    def batches(self, wanted: Sequence[int]) -> Iterator[pa.RecordBatch]:
        import pyarrow as pa

        from symfit.data.formats import arrow

        stack = self._stack
        read = list(dict.fromkeys(chain(*_columns_to_read(stack, tuple(wanted)))))
        names = [self.columns[column].name for column in wanted]

        def cells_of(source: Source, own: dict[int, pa.Array], rows: slice) -> pa.Array:
            if (column := column_in(source)) is None:
                return arrow.from_floats(np.full(rows.stop - rows.start, source), as_integers=False)
            return own[column][rows]

        def melted(column: int, own: dict[int, pa.Array], rows: slice) -> pa.Array:
            count = rows.stop - rows.start
            row, place = np.divmod(np.arange(count * self._height), self._height)
            if column == stack.label_column:
                cells, picks = arrow.from_strings(stack.labels), place
            elif column < stack.width:
                cells, picks = own[column][rows], row
            else:
                cells = _end_to_end(
                    [cells_of(each, own, rows) for each in self._stack.sources(column)]
                )
                picks = place * count + row
            return cells.take(arrow.from_floats(picks.astype(np.float64), as_integers=True))

        for batch in self._table.batches(read):
            own = dict(zip(read, batch.columns))
            for rows in self._stretches(batch.num_rows):
                yield pa.RecordBatch.from_arrays([melted(c, own, rows) for c in wanted], names)

    def locate(self, row: int, column: int) -> str:
        row, place = divmod(row, self._height)
        if column >= self._stack.width:
            sources = (*self._stack.sources(column)[place : place + 1], self._stack.piles[0][place])
            column = next(own for own in map(column_in, sources) if own is not None)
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
