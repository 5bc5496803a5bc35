"""Several files, or several tables of a file, as one table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from symfit.data.formats.text.conversion import ConvertedText, settle_labels
from symfit.data.table import LARGE_BYTES, Column, Floats, Table, joined
from symfit.errors import SymfitError

if TYPE_CHECKING:
    import pyarrow as pa

TABLE_COLUMN = Column("table", "text")


class StackedTable(Table):
    """The rows of each part in turn, with columns matched to the first part's by name."""

    is_stacked = True

    def __init__(
        self, parts: Sequence[Table], names: Sequence[str], positions: list[list[int]] | None = None
    ) -> None:
        """`positions` says where each column is in each part, if not by their names."""
        self._parts = parts
        self._current = 0
        self._positions = positions or [
            _match(parts[0], names[0], p, name) for p, name in zip(parts, names)
        ]
        self.columns = tuple(self._merge(i, names) for i in range(len(self._positions[0])))
        self.paths = tuple(path for part in parts for path in part.paths)
        self.number_bytes = sum(part.number_bytes for part in parts)
        self.large = self.number_bytes > LARGE_BYTES
        self.slow_to_read = any(part.slow_to_read for part in parts)
        self.borrows_file = any(part.borrows_file for part in parts)

    def _merge(self, column: int, names: Sequence[str]) -> Column:
        versions = [part.columns[own] for part, (own,) in self._each([column])]
        holders = {v.holds: name for v, name in zip(versions, names) if v.kind != "text"}
        if len(holders) > 1:
            first, second, *_ = holders
            raise SymfitError(
                f"Column {versions[0].name!r} holds {first} in {holders[first]} but {second} in "
                f"{holders[second]}. Save them the same way."
            )
        return joined(versions)

    def _texts(self, wanted: Sequence[int]) -> Iterator[tuple[ConvertedText, list[int]]]:
        for part, own in self._each(wanted):
            if isinstance(part, ConvertedText):
                yield part, own
            elif isinstance(part, StackedTable) and max(own) < len(part._positions[0]):
                yield from part._texts(own)

    def _each(self, wanted: Sequence[int]) -> Iterator[tuple[Table, list[int]]]:
        for part, positions in zip(self._parts, self._positions):
            yield part, [positions[column] for column in wanted]

    def numbers(self, wanted: Sequence[int]) -> Iterator[list[Floats]]:
        for index, (part, own) in enumerate(self._each(wanted)):
            self._current = index
            pairs = [(part.columns[o], self.columns[column]) for o, column in zip(own, wanted)]
            for arrays in part.numbers(own):
                yield [one.as_part_of(whole, v) for (one, whole), v in zip(pairs, arrays)]

    def batches(self, wanted: Sequence[int]) -> Iterator[pa.RecordBatch]:
        import pyarrow as pa

        if texts := list(self._texts(wanted)):
            settle_labels(texts)
        # Labels may be numbers in one file and words in the next, but a column has one type.
        firsts = (next(part.batches(own), None) for part, own in self._each(wanted))
        schemas = [batch.schema.types for batch in firsts if batch is not None]
        types = [_common_type(set(versions)) for versions in zip(*schemas)]
        names = [self.columns[column].name for column in wanted]
        for index, (part, own) in enumerate(self._each(wanted)):
            self._current = index
            for batch in part.batches(own):
                arrays = [a.cast(t, safe=False) if t else a for a, t in zip(batch.columns, types)]
                yield pa.RecordBatch.from_arrays(arrays, names)

    def locate(self, row: int, column: int) -> str:
        for part, own in self._each([column]):
            count = sum(batch.num_rows for batch in part.batches(own))
            if row < count:
                return part.locate(row, own[0])
            row -= count
        raise IndexError("The table has no such row.")

    def day_first(self, column: int) -> bool | None:
        orders = {part.day_first(own) for part, (own,) in self._each([column])} - {None}
        return orders.pop() if len(orders) == 1 else None

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(note for part in self._parts for note in part.notes)

    @property
    def progress(self) -> float:
        sizes = [part.number_bytes for part in self._parts]
        current = sizes[self._current] * self._parts[self._current].progress
        return (sum(sizes[: self._current]) + current) / max(sum(sizes), 1)


class NumberedTables(StackedTable):
    """With one more column, of labels, that holds the number of each row's table."""

    def __init__(
        self,
        parts: Sequence[Table],
        names: Sequence[str],
        positions: list[list[int]] | None,
        numbers: Sequence[int],
    ) -> None:
        super().__init__(parts, names, positions)
        self._numbers, self._own = numbers, len(self.columns)
        self._counted = next((i for i, c in enumerate(self.columns) if c.kind == "number"), 0)
        self.columns = (*self.columns, TABLE_COLUMN)

    def _others(self, wanted: Sequence[int]) -> list[int]:
        """Some column must be read, to count the rows."""
        return [column for column in wanted if column != self._own] or [self._counted]

    def numbers(self, wanted: Sequence[int]) -> Iterator[list[Floats]]:
        for arrays in super().numbers(self._others(wanted)):
            own, rest = np.full(len(arrays[0]), float(self._numbers[self._current])), iter(arrays)
            yield [own if column == self._own else next(rest) for column in wanted]

    def batches(self, wanted: Sequence[int]) -> Iterator[pa.RecordBatch]:
        import pyarrow as pa

        from symfit.data.formats import arrow

        names = [self.columns[column].name for column in wanted]
        for batch in super().batches(self._others(wanted)):
            label = arrow.from_strings([str(self._numbers[self._current])])[0]
            own, rest = pa.repeat(label, batch.num_rows), iter(batch.columns)
            arrays = [own if column == self._own else next(rest) for column in wanted]
            yield pa.RecordBatch.from_arrays(arrays, names)

    def locate(self, row: int, column: int) -> str:
        return super().locate(row, self._others([column])[0])

    def day_first(self, column: int) -> bool | None:
        return None if column == self._own else super().day_first(column)


def _match(first: Table, first_name: str, part: Table, name: str) -> list[int]:
    """Where each of the first table's columns is in this part."""
    expected, found = ([column.name for column in table.columns] for table in (first, part))
    if found == expected:
        return list(range(len(found)))
    if sorted(found) != sorted(expected) or len(set(found)) < len(found):
        raise SymfitError(
            f"{name} has the columns {', '.join(found)}, but {first_name} has "
            f"{', '.join(expected)}. To be read as one table they need the same headers."
        )
    return [found.index(header) for header in expected]


def _common_type(types: set[pa.DataType]) -> pa.DataType | None:
    """What to cast a column to; None where the parts agree."""
    import pyarrow as pa

    if len(types) == 1:
        return None
    if all(map(pa.types.is_integer, types)):
        return pa.int64()
    numeric = all(pa.types.is_integer(t) or pa.types.is_floating(t) for t in types)
    return pa.float64() if numeric else pa.string()
