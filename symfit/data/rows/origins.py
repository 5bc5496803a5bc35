"""A variable that holds dates or times is fitted as a count of some unit, from an origin."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.table import SECOND, TIME_UNITS, Floats, Table, Timing

UNIT_NAMES = {"s": "seconds", "min": "minutes", "h": "hours", "d": "days"}
_NANOSECOND_YEARS = 290  # either side of 1970: what 64 bits can count


class Origin(NamedTuple):
    start: float  # as `Table.numbers` gives it
    timing: Timing  # with its style settled
    day_first: bool | None
    dawn: float = 0.0  # of a clock that passes midnight: earlier times are of the next day

    @property
    def is_duration(self) -> bool:
        return self.timing.style == "duration"

    @property
    def length(self) -> int:
        """Of the unit, in microseconds."""
        return TIME_UNITS[self.timing.unit]

    def counts(self, values: Any, epoch: int | None = None) -> Floats:
        """From the numbers of the column; or from those of another, given its epoch."""
        epoch = self.timing.epoch if epoch is None else epoch
        if self.dawn:
            values = values + TIME_UNITS["d"] * (values + epoch < self.dawn)
        return np.asarray((values - (self.start + (self.timing.epoch - epoch))) / self.length)

    def over_midnight(self, first: float, dawn: float) -> Origin:
        """Both are since 0:00."""
        timing = self.timing._replace(style="time of day")
        return self._replace(start=first - timing.epoch, timing=timing, dawn=dawn)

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
    return Origin(float(start), timing, table.day_first(column))


def counted(chunk: Chunk, origins: Origins) -> Chunk:
    if not origins:
        return chunk
    variables = (origins[v].counts(x) if v in origins else x for v, x in enumerate(chunk.variables))
    return chunk._replace(variables=tuple(variables))
