"""A sheet's values as the text of cells."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from symfit.data.cells.dates import spell
from symfit.data.cells.values import has_either_mark

# A spreadsheet stores times as days since a day zero, so past 24 hours an h:mm cell looks like
# a date just after it. Its calendar has a 29 February 1900, and old Macs began in 1904.
_MARCH_1900 = dt.datetime(1900, 3, 1)
_DAY_ZERO = {1900: dt.datetime(1899, 12, 31), 1904: dt.datetime(1904, 1, 1)}


def cell_texts(rows: list[list[Any]], decimal: str | None) -> Iterator[list[str]]:
    _restore_durations(rows)
    return ([_text(value, decimal) for value in row] for row in rows)


def _text(value: Any, decimal: str | None) -> str:
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        if has_either_mark(text):  # a stored number must not look ambiguous
            text += "0"
        return text.replace(".", decimal or ".")
    return " ".join(spell(getattr(value, "value", value)).split())  # `value`: as in #DIV/0!


def _restore_durations(rows: list[list[Any]]) -> None:
    """Dates are real where they go on into other years, or have no times beside them for long."""
    early = {
        column
        for row in rows
        for column, value in enumerate(row)
        if isinstance(value, dt.date) and value.year in _DAY_ZERO
    }
    for column in early:
        cells = ((row, row[column]) for row in rows if column < len(row) and row[column] != "")
        for is_text, group in groupby(cells, lambda cell: isinstance(cell[1], str)):
            run = list(group)
            if not is_text and _are_durations([value for _, value in run]):
                for row, value in run:
                    row[column] = _duration(value) if isinstance(value, dt.date) else value


def _moment(date: dt.date) -> dt.datetime:
    return date if isinstance(date, dt.datetime) else dt.datetime.combine(date, dt.time())


def _are_durations(values: list[Any]) -> bool:
    moments = [_moment(value) for value in values if isinstance(value, dt.date)]
    if {moment.year for moment in moments} not in ({1900}, {1904}):
        return False
    return max(moments) < _MARCH_1900 or any(isinstance(v, dt.time | dt.timedelta) for v in values)


def _duration(date: dt.date) -> dt.timedelta:
    moment = _moment(date)
    leap_day = dt.timedelta(days=date.year == 1900 and moment >= _MARCH_1900)
    return moment - _DAY_ZERO[date.year] + leap_day
