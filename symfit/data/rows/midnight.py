"""Find by the order of the rows whether a clock passes midnight, and where its day then begins.

Each step from one row of a group to the next covers some minutes of the dial. If one covers
midnight, the day begins in the longest stretch that none covers.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from symfit.data.rows.groups import Labelling
from symfit.data.rows.reading import Reading
from symfit.data.table import TIME_UNITS, Column, Floats, is_no_time_of_day
from symfit.errors import SymfitError, option

_MINUTE, _DAY = TIME_UNITS["min"], TIME_UNITS["d"]
_MINUTES = _DAY // _MINUTE
# A fall is a step over midnight if it is no longer than this, or than the other steps. Otherwise it
# may be the start of another run, as from 17:00 to 9:00.
_SHORT_STEP = 4 * TIME_UNITS["h"]
# Rows are in order if so many steps go forward for each that goes back. Shuffled, half do.
_FORWARD_SHARE, _TELLING_STEPS = 2, 1000

Times = tuple[Floats, Any]  # since 0:00, and the number of each one's group


def times_of(variable: int, reading: Reading) -> Iterator[Times]:
    column = reading.binding.variables[variable]
    epoch = reading.table.columns[column].timing.epoch
    stack, by = reading.binding.stack, reading.binding.by
    if by and not (stack and by == (stack.label_column,)):
        for chunk, groups in Labelling(reading).rows():
            yield chunk.variables[variable] + epoch, groups
        return
    for (values,) in reading.table.numbers([column]):
        if (times := values[~np.isnan(values)] + epoch).size:
            yield times, np.zeros(len(times), np.int8)


def _steps(chunks: Iterable[Times]) -> Iterator[tuple[Floats, Floats, Floats]]:
    """By chunk: its times, and where each step within a group starts and ends."""
    last: Any = [], []
    for own in chunks:
        times, groups = map(np.append, last, own)
        last, order = (times[-1:], groups[-1:]), groups.argsort(kind="stable")
        is_step = np.diff(groups[order]) == 0
        yield own[0], times[order][:-1][is_step], times[order][1:][is_step]


def _minutes(times: Floats) -> Any:
    return (times // _MINUTE).astype(np.intp)


class _Dial:
    """What the steps so far show."""

    def __init__(self) -> None:
        self.earliest = np.full(_MINUTES, np.inf)  # in each minute
        self.changes = np.zeros(_MINUTES)  # by minute: steps that start in it, less those that end
        self.forward = self.back = 0
        self.longest = float(_SHORT_STEP)
        self.falls = [np.empty((2, 0))]  # starts and ends, which are judged after all the rises

    def cover(self, starts: Floats, ends: Floats) -> None:
        self.forward += len(starts)
        self.changes += np.bincount(_minutes(starts), minlength=_MINUTES)
        self.changes -= np.bincount(_minutes(ends), minlength=_MINUTES)

    def add(self, times: Floats, starts: Floats, ends: Floats) -> None:
        np.minimum.at(self.earliest, _minutes(times), times)
        steps = ends - starts
        is_rise, is_fall = (steps > 0) & (steps < _DAY / 2), steps < -_DAY / 2
        self.cover(starts[is_rise], ends[is_rise])
        self.longest = steps[is_rise].max(initial=self.longest)
        self.back += int(np.count_nonzero(steps[~(is_rise | is_fall)]))
        self.falls.append(np.array([starts[is_fall], ends[is_fall]]))

    def take_midnights(self) -> int:
        starts, ends = np.hstack(self.falls)
        is_over = ends + _DAY - starts <= self.longest
        self.cover(starts[is_over], ends[is_over])
        self.back += int((~is_over).sum())
        return int(is_over.sum())

    @property
    def is_in_order(self) -> bool:
        return self.forward >= _FORWARD_SHARE * self.back


def day_of(column: Column, chunks: Iterable[Times]) -> tuple[float, float] | None:
    """If it passes midnight: the first time, and that before which times are of the next day."""
    dial, style = _Dial(), column.timing.style
    for index, (times, starts, ends) in enumerate(_steps(chunks)):
        is_elapsed = not index and is_no_time_of_day(times[0]) and style != "time of day"
        if is_elapsed or times.min() < 0 or times.max() >= _DAY:
            return None
        dial.add(times, starts, ends)
        if dial.back > _TELLING_STEPS and not dial.is_in_order:
            return None
    midnights, earliest = dial.take_midnights(), dial.earliest
    if not (midnights and dial.is_in_order):
        return None
    if style == "duration" and not is_no_time_of_day(earliest.min()):
        return None  # its type or its spelling says so, and not a time just after midnight
    is_open = midnights + dial.changes.cumsum() == 0  # no step goes on to the next minute
    used = np.flatnonzero(np.isfinite(earliest))
    gaps = np.diff(used) * is_open[used[:-1]]
    if not gaps.any():
        raise SymfitError(
            f"The times in {column.name!r} pass midnight and go on for more than a day. Add their "
            f"dates, or count on as in 24:30:00. If they are separate runs, sort the rows by time, "
            f"or tell the runs apart with {option('by')}."
        )
    before, after = used[gaps.argmax() :][:2]
    return float(earliest[after]), float((before + after + 1) // 2 * _MINUTE)
