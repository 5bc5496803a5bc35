"""A table with only the rows that meet a condition."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from symfit.data.cells.spoilt import are_spoilt, forgivingly
from symfit.data.selection.criteria import Condition
from symfit.data.selection.feed import Feed
from symfit.data.selection.labels import coded
from symfit.data.selection.wrappers import Wrapper
from symfit.data.table import Floats, Table
from symfit.errors import SymfitError, option

if TYPE_CHECKING:
    import pyarrow as pa


class Filtered(Wrapper):
    """The first pass decides each row, and keeps a bit for it. A row left out may hold anything."""

    def __init__(self, table: Table, condition: Condition) -> None:
        super().__init__(table)
        self.condition = condition
        self._decided: list[tuple[Any, int]] | None = None  # by chunk: packed bits, and how many

    def masks(self) -> Iterator[Any]:
        """Which rows are kept, chunk by chunk."""
        if self._decided is None:
            for _ in self._decide(()):
                pass
        return (np.unpackbits(bits, count=size).view(bool) for bits, size in self._decided or ())

    @property
    def left_out(self) -> int:
        return sum(len(keep) - int(np.count_nonzero(keep)) for keep in self.masks())

    def _read(self, wanted: Sequence[int]) -> Iterator[dict[int, Floats]]:
        columns = list(dict.fromkeys(wanted))
        chunks = forgivingly(self._table.numbers(columns))
        return (dict(zip(columns, arrays)) for arrays in chunks if len(arrays[0]))

    def _text_masks(self) -> Iterator[Any]:
        columns = self.condition.text_columns
        for batch in self._table.batches(columns):
            if batch.num_rows:
                cells = dict(zip(columns, map(coded, batch.columns)))
                yield np.array([test.holds(cells) for test in self.condition.text_tests])

    def _evidence(self, wanted: Sequence[int]) -> Iterator[tuple[dict[int, Floats], Any, int]]:
        """By chunk: the numbers, the outcomes of the text tests, and the number of rows."""
        columns = [*wanted, *self.condition.numbers.values()]
        if not columns:
            yield from (({}, masks, masks.shape[1]) for masks in self._text_masks())
            return
        texts = Feed(self._text_masks()) if self.condition.text_tests else None
        for numbers in self._read(columns):
            size = len(numbers[columns[0]])
            yield numbers, texts and texts.take(size), size

    def _decide(self, wanted: Sequence[int]) -> Iterator[tuple[dict[int, Floats], Any]]:
        decided, first = [], 0
        for numbers, texts, size in self._evidence(wanted):
            keep, is_left_out = self.condition.decide(numbers, texts)
            if (is_open := ~(keep | is_left_out)).any():
                self._refuse_spoilt(first, numbers, list(self.condition.numbers.values()), is_open)
            decided.append((np.packbits(keep), size))
            yield numbers, keep
            first += size
        self._decided = decided

    def _recall(self, wanted: Sequence[int]) -> Iterator[tuple[dict[int, Floats], Any]]:
        masks = Feed(self.masks())
        return ((numbers, masks.take(len(numbers[wanted[0]]))) for numbers in self._read(wanted))

    def _refuse_spoilt(
        self, first: int, numbers: dict[int, Floats], columns: Sequence[int], matters: Any
    ) -> None:
        for column in columns:
            if (is_wrong := are_spoilt(numbers[column]) & matters).any():
                what = "date or time" if self.columns[column].kind == "date" else "number"
                raise SymfitError(
                    f"{self._table.locate(first + int(is_wrong.argmax()), column)} is not a {what} "
                    f"as the column is read. Correct it, name it with {option('missing')}, "
                    f"or leave its row out with {option('where')}."
                )

    def numbers(self, wanted: Sequence[int]) -> Iterator[list[Floats]]:
        first = 0
        for numbers, keep in (self._decide if self._decided is None else self._recall)(wanted):
            self._refuse_spoilt(first, numbers, wanted, keep)
            first += len(keep)
            if keep.any():
                yield [numbers[column][keep] for column in wanted]

    def batches(self, wanted: Sequence[int]) -> Iterator[pa.RecordBatch]:
        import pyarrow as pa

        masks = Feed(self.masks())
        for batch in self._table.batches(wanted):
            if batch.num_rows and (keep := masks.take(batch.num_rows)).any():
                bits = pa.py_buffer(np.packbits(keep, bitorder="little"))
                yield batch.filter(pa.Array.from_buffers(pa.bool_(), len(keep), [None, bits]))

    def locate(self, row: int, column: int) -> str:
        first = 0
        # A message may be wanted before the first pass has ended, or can end.
        masks = (keep for _, keep in self._decide(())) if self._decided is None else self.masks()
        for keep in masks:
            if row < len(kept := np.flatnonzero(keep)):
                return self._table.locate(first + int(kept[row]), column)
            row, first = row - len(kept), first + len(keep)
        raise IndexError("The table has no such row.")

    def is_callers(self, column: int, values: Floats) -> bool:
        return False
