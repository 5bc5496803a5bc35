"""What a Dask frame's columns hold, learnt from as few of its partitions as will tell."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from symfit.data.cells.dates import find_day_first, needs_order, spell
from symfit.data.cells.values import MISSING
from symfit.data.formats.arrays import named_columns
from symfit.data.selection.wrappers import Wrapper
from symfit.data.sources import open_table
from symfit.data.table import Floats, Kind, ReadOptions
from symfit.errors import SymfitError

_HEAD_ROWS = 1000  # kept here, so that a message about one of them can give its row number
_TELLING_CELLS = 100  # enough to show how a column spells its dates


class _Evidence(NamedTuple):
    """What one partition shows of a column."""

    kind: Kind
    day_first: bool | None = None
    is_order_open: bool = False  # its dates are all like 01/02


class Preview(Wrapper):
    """A frame's first rows, which may be none, with the kinds and date orders of the whole."""

    def __init__(self, frame: Any, options: ReadOptions) -> None:
        if not hasattr(getattr(frame, "_meta", None), "iloc"):
            raise SymfitError(
                f"Cannot read a Dask {type(frame).__name__} as a table. Pass a Dask DataFrame; "
                "dask.dataframe.from_dask_array makes one of an array."
            )
        head, found = _survey(frame, options.day_first)
        orders = (evidence.day_first for evidence in found.values())
        super().__init__(open_table(head, options.with_common_order(orders)))
        shown = [found.get(column.name, _Evidence(column.kind)) for column in self.columns]
        self.columns = tuple(c._replace(kind=e.kind) for c, e in zip(self.columns, shown))
        self._orders = [evidence.day_first for evidence in shown]

    def numbers(self, wanted: Sequence[int]) -> Iterator[list[Floats]]:
        return self._table.numbers(wanted)

    def day_first(self, column: int) -> bool | None:
        return self._orders[column]


def _survey(frame: Any, day_first: bool | None) -> tuple[Any, dict[str, _Evidence]]:
    """Look into twice as many partitions each round, until every column is settled."""
    import dask

    partitions, look = frame.to_delayed(), dask.delayed(_look, pure=False)
    head, found = frame._meta, dict[str, _Evidence]()
    unsettled, first = {str(name) for name, _ in named_columns(head)}, 0
    while unsettled and first < len(partitions):
        indices = range(first, min(2 * first + 1, len(partitions)))
        tasks = [look(partitions[i], unsettled, day_first, with_head=i == 0) for i in indices]
        for rows, shown in dask.compute(*tasks):
            head = head if rows is None else rows
            for name in unsettled & shown.keys():
                # Dates whose order is open can only be replaced by dates that settle it.
                if name not in found or shown[name].day_first is not None:
                    found[name] = shown[name]
                if not found[name].is_order_open:
                    unsettled.remove(name)
        first = indices.stop
    return head, found


def _look(
    partition: Any, names: set[str], day_first: bool | None, with_head: bool
) -> tuple[Any, dict[str, _Evidence]]:
    columns = ((str(name), values) for name, values in named_columns(partition))
    shown = {name: _evidence(values, day_first) for name, values in columns if name in names}
    head = partition.head(_HEAD_ROWS) if with_head and len(partition) else None
    return head, {name: evidence for name, evidence in shown.items() if evidence}


def _evidence(values: Any, day_first: bool | None) -> _Evidence | None:
    """None for a column with no value, whose type is only pandas' guess."""
    present = values.dropna()
    cells = (cell for cell in map(spell, present) if cell not in MISSING)
    if not (telling := list(islice(cells, _TELLING_CELLS))):
        return None
    kind = open_table({"values": present}).columns[0].kind
    if kind == "date" and day_first is None and any(map(needs_order, telling)):
        day_first = find_day_first(chain(telling, cells))
        return _Evidence(kind, day_first, is_order_open=day_first is None)
    return _Evidence(kind, day_first if kind == "date" else None)
