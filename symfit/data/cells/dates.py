"""Dates and times, in the spellings people use, as microseconds since 1970 (UTC)."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np

from symfit.data.table import Floats
from symfit.errors import SymfitError, either, option

_SECOND = 1_000_000
_DAY = 86_400 * _SECOND
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, 9)
}

# Patterns stay strings, which `re` compiles on first use: most tables have no dates.
_EITHER_ORDER = r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)(?P<year>\d{4}|\d\d)"
_CALENDAR_FORMS = (
    r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?",
    r"(?P<year>\d{4})-(?P<month>\d\d)",
    r"(?P<day>\d\d?)\.?[- ]?(?P<month>[a-z]{3,9})\.?,?[- ]?(?P<year>\d{4}|\d\d)",
    r"(?P<month>[a-z]{3,9})\.?[- ](?:(?P<day>\d\d?),? )?(?P<year>\d{4})",
    _EITHER_ORDER,
)
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
_CLOCK = (
    r"(?:^|t|,?\s+)(\d+):([0-5]\d)(?::([0-5]\d|60)([.,]\d+)?)?\s*([ap]m)?"
    r"\s*(?:z|utc|gmt)?(?:([-+])(\d\d):?(\d\d)?)?$"
)


def parse_date(text: str, day_first: bool | None) -> int | None:
    """Read a date, a time of day or both; None if it is neither, or if its order is open."""
    text = text.lower()
    clock = re.search(_CLOCK, text) if ":" in text else None
    if clock is None:
        return _midnight(text, day_first)
    hours, minutes, seconds, fraction, half, sign, zone_hours, zone_minutes = clock.groups()
    hour = int(hours) % 12 + 12 * (half == "pm") if half and int(hours) <= 12 else int(hours)
    minute = 60 * hour + int(minutes)
    if sign:
        minute -= int(sign + "1") * (60 * int(zone_hours) + int(zone_minutes or 0))
    time = (60 * minute + int(seconds or 0)) * _SECOND
    if fraction:
        time += int(fraction[1:7].ljust(6, "0"))
    if clock.start() == 0:
        return time
    midnight = _midnight(text[: clock.start()], day_first)
    return None if midnight is None or hour > 24 else midnight + time


@lru_cache(maxsize=4096)
def _midnight(text: str, day_first: bool | None) -> int | None:
    text = re.sub(_WEEKDAY, "", text)
    match = next(filter(None, (re.fullmatch(form, text) for form in _CALENDAR_FORMS)), None)
    if match is None:
        return None
    parts = match.groupdict()
    if "first" in parts:
        day, month = parts["first"], parts["second"]
        if day_first is None and int(day) != int(month):
            return None
        if not day_first:
            day, month = month, day
    else:
        day, month = parts.get("day") or "1", parts["month"]
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year += 1900 if year >= 69 else 2000  # as POSIX has it
    try:
        date = dt.date(year, _MONTHS.get(month) or int(month), int(day))
    except ValueError:
        return None
    return (date - dt.date(1970, 1, 1)).days * _DAY


def is_date(text: str) -> bool:
    return parse_date(text, True) is not None or parse_date(text, False) is not None


def needs_order(text: str) -> bool:
    """Whether this is spelled like 01/02/2024, with nothing to say which number is the day."""
    return re.search(r"(?<![\d:])" + _EITHER_ORDER, text) is not None


def find_day_first(cells: Iterable[str]) -> bool | None:
    """Settle a column's order by its first date that can only be read one way."""
    for cell in cells:
        day_first, month_first = (parse_date(cell, order) is not None for order in (True, False))
        if day_first != month_first:
            return day_first
    return None


def why_not_a_date(text: str, day_first: bool | None) -> str:
    """Finish the sentence that starts with a cell which `parse_date` turned down."""
    if not is_date(text):
        return "is not a date or time. Write it like 2024-01-31 or 2024-01-31 14:30."
    if day_first is None:
        choices = f"{option('dates', 'dmy')} or {option('dates', 'mdy')}"
        return f"could have the day or the month first. Pass {choices}."
    order = "day" if day_first else "month"
    other = either(python=f"pass dates={'mdy' if day_first else 'dmy'!r}", command="--dates")
    return f"is not a date with the {order} first, as the column is read. Correct it or {other}."


def to_microseconds(values: Any, day_first: bool | None = None) -> Floats:
    """Convert strings, dates, datetimes or datetime64, keeping the shape: 0-d for a scalar."""
    array = np.asarray(values)
    if array.dtype.kind in "Mm":
        ticks = array.astype(f"{array.dtype.kind}8[us]")
        return np.where(np.isnat(ticks), np.nan, ticks.astype(np.float64))
    cells = [spell(value) for value in array.ravel()]
    if day_first is None:
        day_first = find_day_first(cells)
    times = [parse_date(cell, day_first) for cell in cells]
    if None in times:
        cell = cells[times.index(None)]
        raise SymfitError(f"{cell!r} {why_not_a_date(cell, day_first)}")
    return np.array(times, dtype=np.float64).reshape(array.shape)


def spell(value: object) -> str:
    """Write a Python value as a cell that reads back the same; `str` does so for most."""
    if isinstance(value, dt.timedelta) and value >= dt.timedelta(0):
        hours, rest = divmod(value, dt.timedelta(hours=1))
        return f"{hours}:{str(dt.timedelta(0, rest.seconds, rest.microseconds))[2:]}"
    return "" if value is None or value is np.ma.masked else str(value).strip()
