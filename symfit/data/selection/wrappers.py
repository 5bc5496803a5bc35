"""Tables that are another table, slightly changed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from symfit.data.sources import open_table
from symfit.data.table import TIME_UNITS, Column, Floats, Style, Table
from symfit.errors import SymfitError

if TYPE_CHECKING:
    import pyarrow as pa

ROW_NUMBER = -1  # stands for a column: x where the table has only the response


class Wrapper(Table):
    """Passes on all but `numbers`."""

    def __init__(self, table: Table) -> None:
        self._table, self.columns = table, table.columns
        self.paths, self.large, self.slow_to_read = table.paths, table.large, table.slow_to_read
        self.borrows_arrays, self.borrows_file = table.borrows_arrays, table.borrows_file

    def batches(self, wanted: Sequence[int]) -> Iterator[pa.RecordBatch]:
        return self._table.batches(wanted)

    def complex_numbers(self, column: int) -> Iterator[Any]:
        return self._table.complex_numbers(column)

    def locate(self, row: int, column: int) -> str:
        return self._table.locate(row, column)

    def is_callers(self, column: int, values: Floats) -> bool:
        return self._table.is_callers(column, values)

    def day_first(self, column: int) -> bool | None:
        return self._table.day_first(column)

    def style(self, column: int) -> Style:
        return self._table.style(column)

    @property
    def notes(self) -> tuple[str, ...]:
        return self._table.notes

    @property
    def progress(self) -> float:
        return self._table.progress


class CommonRows(Wrapper):
    """A row counts as missing if it has a gap in any of these columns, whichever are read."""

    def __init__(self, table: Table, required: Sequence[int]) -> None:
        super().__init__(table)
        self._required = required

    def numbers(self, wanted: Sequence[int]) -> Iterator[list[Floats]]:
        others = [column for column in self._required if column not in wanted]
        for first, *arrays in self._table.numbers([*wanted, *others]):
            for _ in others:
                first = np.where(np.isnan(arrays.pop()), np.nan, first)
            yield [first, *arrays]


class Numbered(Wrapper):
    """`numbers` also gives `ROW_NUMBER`, from 1."""

    def __init__(self, table: Table, any_column: int) -> None:
        super().__init__(table)
        self._any_column = any_column  # to count the rows by, if no other is read

    def numbers(self, wanted: Sequence[int]) -> Iterator[list[Floats]]:
        own, first = [column for column in wanted if column != ROW_NUMBER], 1.0
        for arrays in self._table.numbers(own or [self._any_column]):
            last = first + len(arrays[0])
            found = dict(zip(own, arrays)) | {ROW_NUMBER: np.arange(first, last)}
            yield [found[column] for column in wanted]
            first = last


class Elapsed(Wrapper):
    """A column of durations gives counts of its unit, as a response must."""

    def __init__(self, table: Table, column: int) -> None:
        super().__init__(table)
        self._column = column

    def numbers(self, wanted: Sequence[int]) -> Iterator[list[Floats]]:
        timing = self.columns[self._column].timing
        for arrays in self._table.numbers(wanted):
            yield [
                (values + timing.epoch) / TIME_UNITS[timing.unit] if c == self._column else values
                for c, values in zip(wanted, arrays)
            ]


class Rearranged(Wrapper):
    """One piece of a table, with its columns where the whole has them. It may lack unused ones."""

    def __init__(self, table: Table, columns: tuple[Column, ...]) -> None:
        super().__init__(table)
        own = {column.name: place for place, column in enumerate(table.columns)}
        self._places = [own.get(column.name, -1) for column in columns]
        if [column.name for column in table.columns] == [column.name for column in columns]:
            self._places = list(range(len(columns)))  # names may repeat
        self._as_read = [c if at < 0 else table.columns[at] for c, at in zip(columns, self._places)]
        self.columns = tuple(
            own._replace(timing=own.timing._replace(epoch=whole.timing.epoch))
            for own, whole in zip(self._as_read, columns)
        )

    def _own(self, column: int) -> int:
        if self._places[column] < 0:
            name = self.columns[column].name
            raise SymfitError(f"There is no column {name!r}. Give every part the same headers.")
        return self._places[column]

    def numbers(self, wanted: Sequence[int]) -> Iterator[list[Floats]]:
        for arrays in self._table.numbers(list(map(self._own, wanted))):
            yield [self._as_read[c].as_part_of(self.columns[c], v) for c, v in zip(wanted, arrays)]

    def batches(self, wanted: Sequence[int]) -> Iterator[pa.RecordBatch]:
        return self._table.batches(list(map(self._own, wanted)))

    def complex_numbers(self, column: int) -> Iterator[Any]:
        return self._table.complex_numbers(self._own(column))

    def locate(self, row: int, column: int) -> str:
        return self._table.locate(row, self._own(column))

    def is_callers(self, column: int, values: Floats) -> bool:
        return self._table.is_callers(self._own(column), values)

    def day_first(self, column: int) -> bool | None:
        return self._table.day_first(self._own(column))


class ExtendedTable(Wrapper):
    """One more column, for weights that are passed as an array or as one number."""

    def __init__(self, table: Table, name: str, values: Any) -> None:
        super().__init__(table)
        self._is_constant = not hasattr(values, "__len__") or getattr(values, "ndim", 1) == 0
        self._extra = open_table({name: [values] if self._is_constant else values})
        (self._values,) = next(self._extra.numbers([0]))
        self.columns = (*table.columns, *self._extra.columns)
        self._is_lent = self._extra.is_callers(0, self._values)
        self.borrows_arrays |= self._is_lent

    def _rows(self, first: int, count: int) -> Floats:
        values = (
            np.full(count, self._values[0])
            if self._is_constant
            else self._values[first : first + count]
        )
        if len(values) != count:
            self._refuse()
        return values

    def _refuse(self) -> None:
        name = self.columns[-1].name
        raise SymfitError(f"{name} has {len(self._values):,} values, but needs one for each row.")

    def numbers(self, wanted: Sequence[int]) -> Iterator[list[Floats]]:
        own, first = len(self._table.columns), 0
        if list(wanted) == [own] and not self._is_constant:
            yield [self._values]
            return
        for arrays in self._table.numbers([column for column in wanted if column != own]):
            count = len(arrays[0])
            if own in wanted:
                arrays.insert(wanted.index(own), self._rows(first, count))
            yield arrays
            first += count
        if first != len(self._values) and not self._is_constant:
            self._refuse()

    def batches(self, wanted: Sequence[int]) -> Iterator[pa.RecordBatch]:
        import pyarrow as pa

        own, first = len(self._table.columns), 0
        for batch in self._table.batches([column for column in wanted if column != own]):
            if own in wanted:
                values = pa.array(self._rows(first, batch.num_rows))
                batch = batch.add_column(wanted.index(own), self.columns[own].name, values)
            yield batch
            first += batch.num_rows

    def locate(self, row: int, column: int) -> str:
        if column < len(self._table.columns):
            return self._table.locate(row, column)
        return self._extra.locate(0 if self._is_constant else row, 0)

    def is_callers(self, column: int, values: Floats) -> bool:
        if column < len(self._table.columns):
            return self._table.is_callers(column, values)
        return self._is_lent and np.may_share_memory(values, self._values)

    def day_first(self, column: int) -> bool | None:
        return self._table.day_first(column) if column < len(self._table.columns) else None
