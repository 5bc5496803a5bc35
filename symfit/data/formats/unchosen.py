"""Opened files whose table depends on what the fit will ask for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from symfit.data.table import Floats, Suits, Table

if TYPE_CHECKING:
    import pyarrow as pa


def _of_only_table(name: str) -> Any:
    return property(lambda self: getattr(self._only_table, name))


class Unchosen(Table):
    """Read without `choose`, it is the one table that the files hold, or a refusal."""

    columns = _of_only_table("columns")
    number_bytes = _of_only_table("number_bytes")
    large = _of_only_table("large")
    slow_to_read = _of_only_table("slow_to_read")
    borrows_file = _of_only_table("borrows_file")
    notes = _of_only_table("notes")
    progress = _of_only_table("progress")

    def __init__(self, table_for: Callable[[Suits | None], Table], paths: tuple[Path, ...]) -> None:
        self._table_for, self.paths = table_for, paths

    @cached_property
    def _only_table(self) -> Table:
        return self._table_for(None)

    def choose(self, suits: Suits) -> Table:
        return self._table_for(suits)

    def numbers(self, wanted: Sequence[int]) -> Iterator[list[Floats]]:
        return self._only_table.numbers(wanted)

    def batches(self, wanted: Sequence[int]) -> Iterator[pa.RecordBatch]:
        return self._only_table.batches(wanted)

    def locate(self, row: int, column: int) -> str:
        return self._only_table.locate(row, column)

    def day_first(self, column: int) -> bool | None:
        return self._only_table.day_first(column)
