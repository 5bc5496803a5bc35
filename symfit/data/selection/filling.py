"""A label that is written only on the first row of its group holds for the rows below it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from symfit.data.selection.wrappers import Wrapper
from symfit.data.table import Floats, Table

if TYPE_CHECKING:
    import pyarrow as pa

_TELLING_ROWS = 1000
# At least this share of such labels have a blank below them. The rest are groups of one row.
_FOLLOWED_SHARE = 0.7


def is_written_once(labels: Sequence[Any]) -> bool:
    """Where labels are only missing here and there, some stand twice in a row, or most alone."""
    below = [(label, other) for label, other in pairwise(labels) if label is not None]
    if not below or labels[0] is None or any(label == other for label, other in below):
        return False
    return sum(other is None for _, other in below) >= _FOLLOWED_SHARE * len(below)


def _sources(is_blank: Any) -> Any:
    """For each cell, the last at or above it that is not blank; or else the first."""
    return np.maximum.accumulate(np.where(is_blank, 0, np.arange(len(is_blank))))


class FilledDown(Wrapper):
    """Each of these columns is judged by its first rows, when it is first read."""

    def __init__(self, table: Table, columns: Sequence[int]) -> None:
        super().__init__(table)
        self._columns, self._is_filled = columns, dict[int, bool]()

    def is_filled(self, column: int, first: pa.Array | None = None) -> bool:
        """`first` is some first cells of the column, if they are at hand."""
        if column in self._columns and column not in self._is_filled:
            if first and not first.null_count and first.type not in ("float", "double"):
                self._is_filled[column] = False
            else:
                self._is_filled[column] = is_written_once(self._first_labels(column, first))
        return self._is_filled.get(column, False)

    def _first_labels(self, column: int, first: pa.Array | None) -> list[Any]:
        labels: list[Any] = []
        batches = (batch.column(0) for batch in self._table.batches([column]))
        for cells in [first] if first and len(first) >= _TELLING_ROWS else batches:
            labels += cells[: _TELLING_ROWS - len(labels)].to_pylist()
            if len(labels) == _TELLING_ROWS:
                break
        return [label if label == label else None for label in labels]

    def numbers(self, wanted: Sequence[int]) -> Iterator[list[Floats]]:
        last = {place: np.full(1, np.nan) for place, c in enumerate(wanted) if self.is_filled(c)}
        for arrays in self._table.numbers(wanted):
            for place in last:
                values = np.append(last[place], arrays[place])
                values = values[_sources(np.isnan(values))]
                arrays[place], last[place] = values[1:], values[-1:]
            yield arrays

    def batches(self, wanted: Sequence[int]) -> Iterator[pa.RecordBatch]:
        import pyarrow as pa

        last: dict[int, pa.Array] = {}
        for batch in self._table.batches(wanted):
            for place, (column, cells) in enumerate(zip(wanted, batch.columns)):
                if self.is_filled(column, cells):
                    import pyarrow.compute as pc

                    from symfit.data.formats.arrow import plain, to_floats, with_gaps

                    cells = plain(cells)
                    cells = with_gaps(cells, to_floats(cells.is_null(nan_is_null=True)) > 0)
                    above = last.get(place, cells[:0]).cast(cells.type)
                    filled = pc.fill_null_forward(pa.concat_arrays([above, cells]))
                    batch = batch.set_column(place, batch.schema.names[place], filled[len(above) :])
                    last[place] = filled[-1:]
            yield batch

    @property
    def notes(self) -> tuple[str, ...]:
        names = (self.columns[c].name for c, is_filled in self._is_filled.items() if is_filled)
        own = (f"Gave each label in {name!r} to the blank cells below it." for name in names)
        return (*self._table.notes, *own)
