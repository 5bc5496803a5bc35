"""A variable that holds dates or times is fitted as a count of some unit, from an origin."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.table import SECOND, TIME_UNITS, Floats, Table, Timing

UNIT_NAMES = {"s": "seconds", "min": "minutes", "h": "hours", "d": "days"}
_NANOSECOND_YEARS = 290  # either side of 1970: what 64 bits can count
_HOUR, _DAY = TIME_UNITS["h"], TIME_UNITS["d"]
_MIDNIGHT_GAP = 4 * _HOUR  # rows either side of midnight are taken to lie closer than this


class Origin(NamedTuple):
    start: float  # as `Table.numbers` gives it
    timing: Timing  # with its style settled
    day_first: bool | None
    falls_back: bool = False  # as a clock does at midnight

    @property
    def is_duration(self) -> bool:
        return self.timing.style == "duration"

    @property
    def length(self) -> int:
        """Of the unit, in microseconds."""
        return TIME_UNITS[self.timing.unit]

    def counts(self, values: Any, epoch: int | None = None) -> Floats:
        """From the numbers of the column; or from those of another, given its epoch."""
        start = self.start if epoch is None else self.start + (self.timing.epoch - epoch)
        return np.asarray((values - start) / self.length)

    def times(self, counts: Any) -> Any:
        """Back again, as datetime64 or timedelta64; in nanoseconds where the column has them."""
        code, epoch = "m" if self.is_duration else "M", self.timing.epoch
        values = self.start + np.asarray(counts, np.float64) * self.length
        is_near = np.all(abs(values + epoch) < _NANOSECOND_YEARS * 365 * 86_400 * SECOND)
        if (epoch or self.is_duration) and is_near:
            return (np.rint(values * 1000).astype(np.int64) + 1000 * epoch).astype(f"{code}8[ns]")
        return (np.rint(values).astype(np.int64) + epoch).astype(f"{code}8[us]")

    def spelled(self, count: float) -> str:
        """As a date; a time of day falls on 1 January 1970."""
        return str(np.datetime_as_string(self.times(count), unit="auto"))

    def shown(self, moment: str) -> str:
        """Without a date, if the column had none."""
        return moment if self.timing.style == "calendar" else moment.partition("T")[2] or "00:00"


Origins = dict[int, Origin]  # by variable


def origin_of(table: Table, column: int, earliest: float) -> Origin:
    """A duration counts from zero, and all else from the earliest row that is fitted."""
    timing = table.columns[column].timing._replace(style=table.style(column))
    start = -timing.epoch if timing.style == "duration" else earliest
    is_early = timing.style != "calendar" and 0 <= earliest + timing.epoch < _MIDNIGHT_GAP
    falls_back = is_early and _passes_midnight(table, column)
    return Origin(float(start), timing, table.day_first(column), falls_back)


def _passes_midnight(table: Table, column: int) -> bool:
    """Whether times that begin as a time of day drop from the end of a day to its start."""
    last = np.empty(0)
    for (values,) in table.numbers([column]):
        times = np.append(last, values[~np.isnan(values)] + table.columns[column].timing.epoch)
        if (times >= _DAY).any() or (not last.size and (times[:1] < _HOUR).any()):
            return False
        if (np.diff(times) < _MIDNIGHT_GAP - _DAY).any():
            return True
        last = times[-1:]
    return False


def counted(chunk: Chunk, origins: Origins) -> Chunk:
    if not origins:
        return chunk
    variables = (origins[v].counts(x) if v in origins else x for v, x in enumerate(chunk.variables))
    return chunk._replace(variables=tuple(variables))
