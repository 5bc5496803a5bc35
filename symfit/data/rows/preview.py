"""What a Dask frame's columns hold, learnt from as few of its partitions as will tell."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from symfit.data.cells.dates import needs_order, spell
from symfit.data.cells.values import MISSING
from symfit.data.formats.arrays import named_columns
from symfit.data.selection.wrappers import Rearranged, Wrapper
from symfit.data.sources import open_table
from symfit.data.table import Column, Floats, ReadOptions, Style, joined
from symfit.errors import SymfitError

_HEAD_ROWS = 1000  # kept here, so that a message about one of them can give its row number
_TELLING_CELLS = 100  # enough to show how a column spells its dates


class _Evidence(NamedTuple):
    """What one partition shows of a column."""

    column: Column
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
        head, found = _survey(frame, options)
        orders = (evidence.day_first for evidence in found.values())
        table = open_table(head, options.with_common_order(orders))
        shown = [found.get(column.name, _Evidence(column)) for column in table.columns]
        columns = tuple(e.column._replace(name=c.name) for c, e in zip(table.columns, shown))
        super().__init__(Rearranged(table, columns))
        self.columns = columns
        self._orders = [evidence.day_first for evidence in shown]

    def numbers(self, wanted: Sequence[int]) -> Iterator[list[Floats]]:
        return self._table.numbers(wanted)

    def day_first(self, column: int) -> bool | None:
        return self._orders[column]

    def style(self, column: int) -> Style:
        style = self.columns[column].timing.style
        return "time of day" if style == "clock" else style


def _survey(frame: Any, options: ReadOptions) -> tuple[Any, dict[str, _Evidence]]:
    """Look into twice as many partitions each round, until every column is settled."""
    import dask

    partitions, look = frame.to_delayed(), dask.delayed(_look, pure=False)
    head, found = frame._meta, dict[str, _Evidence]()
    unsettled, first = {str(name) for name, _ in named_columns(head)}, 0
    while unsettled and first < len(partitions):
        indices = range(first, min(2 * first + 1, len(partitions)))
        tasks = [look(partitions[i], unsettled, options, with_head=i == 0) for i in indices]
        for rows, shown in dask.compute(*tasks):
            head = head if rows is None else rows
            for name in unsettled & shown.keys():
                known = found.setdefault(name, shown[name])
                # Dates whose order is open can only be replaced by dates that settle it.
                order = known if shown[name].day_first is None else shown[name]
                found[name] = order._replace(column=joined([known.column, shown[name].column]))
                if not (order.is_order_open or found[name].column.timing.style == "clock"):
                    unsettled.remove(name)
        first = indices.stop
    return head, found


def _look(
    partition: Any, names: set[str], options: ReadOptions, with_head: bool
) -> tuple[Any, dict[str, _Evidence]]:
    columns = ((str(name), values) for name, values in named_columns(partition))
    shown = {name: _evidence(values, options) for name, values in columns if name in names}
    head = partition.head(_HEAD_ROWS) if with_head and len(partition) else None
    return head, {name: evidence for name, evidence in shown.items() if evidence}


def _evidence(values: Any, options: ReadOptions) -> _Evidence | None:
    """None for a column with no value, whose type is only pandas' guess."""
    present, missing = values.dropna(), MISSING.union(options.missing)
    cells = (cell for cell in map(spell, present) if cell not in missing)
    if not (telling := list(islice(cells, _TELLING_CELLS))):
        return None
    table = open_table({"values": present}, options)
    (column,), day_first = table.columns, options.day_first
    if column.timing.style == "clock" and table.style(0) == "duration":
        column = column._replace(timing=column.timing._replace(style="duration"))
    if column.kind == "date" and day_first is None and any(map(needs_order, telling)):
        day_first = table.day_first(0)
        return _Evidence(column, day_first, is_order_open=day_first is None)
    return _Evidence(column, day_first if column.kind == "date" else None)
