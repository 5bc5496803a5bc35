"""Dates, times and durations, in the spellings people use, as microseconds since 1970 (UTC).

A spelling is recognised by its shape, which is the text with 1 for every digit. `microseconds`
then works on the digits alone: on one cell's as numbers, or on those of many cells as arrays.
"""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from symfit.data.table import SECOND, Floats, Style, Timing, is_no_time_of_day
from symfit.errors import SymfitError, either, option

Span = tuple[int, int]

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, 9)
}
_FRACTION_DIGITS = 9  # nanoseconds

# Patterns stay strings, which `re` compiles on first use: most tables have no dates.
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_CALENDAR_FORMS = (
    r"(?P<year>1111)[-/.年](?P<month>11?)[-/.月](?P<day>11?)日?",
    r"(?P<year>1111)-(?P<month>11)",
    r"(?P<day>11?)\.?[- ]?(?P<name>[a-z]{3,9})\.?,?[- ]?(?P<year>1111|11)",
    r"(?P<name>[a-z]{3,9})\.?[- ](?:(?P<day>11?),? )?(?P<year>1111)",
    r"(?P<left>11?)(?P<mark>[-/.])(?P<right>11?)(?P=mark)(?P<year>1111|11)",
)
_HOURS = r"(?P<hour>1{1,9}):(?P<minute>11)"
_SECONDS = r":(?P<second>11)(?:[.,](?P<fraction>1+))?"
_CLOCK = (
    rf"{_HOURS}(?:{_SECONDS})?\s*(?P<half>[ap]m)?\s*(?P<utc>z|utc|gmt)?"
    r"(?:(?P<zone>[-+])(?P<zone_hour>11):?(?P<zone_minute>11)?)?"
)
_FORMS: tuple[tuple[Style, str], ...] = (
    *(("calendar", rf"{_WEEKDAY}{form}(?:(?:t|,?\s+){_CLOCK})?") for form in _CALENDAR_FORMS),
    ("clock", rf"{_HOURS}(?:{_SECONDS})?"),
    ("time of day", rf"t?{_CLOCK}"),
    ("duration", rf"(?P<minus>[-−])?(?:(?P<days>1{{1,6}})\.)?{_HOURS}{_SECONDS}"),  # as in .NET
    ("duration", rf"(?P<minus>[-−]){_HOURS}"),
    ("duration", r"(?P<minus>[-−])?(?P<minute>1{1,9}):(?P<second>11)\.(?P<fraction>1+)"),
    # As Python and pandas write it: the sign is that of the days alone.
    ("duration", rf"(?P<ago>-)?(?P<days>1{{1,6}}) ?d(?:ays?)?,? \+?{_HOURS}(?:{_SECONDS})?"),
)


class Form(NamedTuple):
    """What all cells of one shape have in common."""

    style: Style
    spans: dict[str, Span]  # of the fields that are digits
    words: dict[str, str]  # the other fields

    @property
    def is_short(self) -> bool:
        """Like 1:30, which could be hours and minutes, or minutes and seconds."""
        return self.style in ("clock", "duration") and self.spans.keys() == {"hour", "minute"}


def form_of(text: str) -> Form | None:
    return _form(re.sub(r"\d", "1", text.lower()))


@lru_cache(maxsize=4096)
def _form(shape: str) -> Form | None:
    if not re.search(r"1:11|11[-/.年]1|1[-/.]11?[-/.]11|[a-z]{3}.*11", shape):
        return None
    for style, pattern in _FORMS:
        if match := re.fullmatch(pattern, shape):
            fields = {name: text for name, text in match.groupdict().items() if text}
            if fields.get("name", "may") in _MONTHS:
                spans = {name: match.span(name) for name in fields if fields[name][0] == "1"}
                return Form(style, spans, {n: t for n, t in fields.items() if n not in spans})
    return None


@cache
def _month_starts() -> Any:
    """Days since 1970, by months since the year 0, for any four digits and any two."""
    months = np.arange(12 * 10_000 + 100) - 12 * 1970
    return months.astype("M8[M]").astype("M8[D]").astype(np.int64)


def _days(form: Form, field: dict[str, Any], day_first: bool | None) -> tuple[Any, Any]:
    day, is_valid = field.get("day", 1), True
    month: Any = _MONTHS[form.words["name"]] if "name" in form.words else field.get("month")
    if "left" in field:
        left, right = field["left"], field["right"]
        day, month = (left, right) if day_first else (right, left)
        is_valid = day_first is not None or left == right
    year, (start, end) = field["year"], form.spans["year"]
    if end - start == 2:
        year = year + 1900 + 100 * (year < 69)  # as POSIX has it
    months = 12 * year + month - 1
    days = _month_starts()[months] + day - 1
    is_valid = is_valid & (year > 0) & (month > 0) & (month <= 12) & (day > 0)
    return days, is_valid & (days < _month_starts()[months + 1])


def _seconds(form: Form, field: dict[str, Any], times: str | None) -> tuple[Any, Any]:
    hour, minute, second = (field.get(name, 0) for name in ("hour", "minute", "second"))
    is_valid = (second <= 60) & ((minute < 60) | ("hour" not in field))  # 60: a leap second
    if form.is_short and times == "ms":
        return 60 * hour + minute, is_valid
    if form.style == "calendar":
        is_valid = is_valid & (hour <= 24)
    if "half" in form.words:
        hour = hour - 12 * (hour == 12) + 12 * (form.words["half"] == "pm") * (hour <= 12)
    if "zone" in form.words:
        offset = 60 * field["zone_hour"] + field.get("zone_minute", 0)
        minute = minute - offset if form.words["zone"] == "+" else minute + offset
    days = field.get("days", 0) * (-1 if "ago" in form.words else 1)
    return 86_400 * days + 3600 * hour + 60 * minute + second, is_valid


def microseconds(
    form: Form, number: Callable[[Span], Any], day_first: bool | None, timing: Timing | None
) -> tuple[Any, Any]:
    """The time that some digits spell, and whether it exists and suits its column's timing."""
    field = {name: number(span) for name, span in form.spans.items() if name != "fraction"}
    seconds, is_valid = _seconds(form, field, timing.times if timing else None)
    if form.style == "calendar":
        days, is_day = _days(form, field, day_first)
        seconds, is_valid = seconds + 86_400 * days, is_valid & is_day
    whole, rest = seconds * SECOND, 0.0
    if "fraction" in form.spans:
        start, end = form.spans["fraction"]
        digits = min(end - start, _FRACTION_DIGITS)
        nanoseconds = number((start, start + digits)) * 10 ** (_FRACTION_DIGITS - digits)
        whole = whole + nanoseconds // 1000
        rest = (nanoseconds - nanoseconds // 1000 * 1000) / 1000
    if "minus" in form.words:
        whole, rest = -whole, -rest
    if timing is None:
        return whole + rest, is_valid
    is_valid = is_valid & ((form.style == "calendar") == (timing.style == "calendar"))
    if form.is_short and timing.times is None and timing.style != "time of day":
        is_valid = is_valid & (timing.style == "clock") & np.logical_not(is_no_time_of_day(whole))
    return whole - timing.epoch + rest, is_valid


def parse_date(text: str, day_first: bool | None, timing: Timing | None = None) -> float | None:
    """Read a date, a time or both; None if it is neither, or if its meaning is open."""
    if (form := form_of(text)) is None:
        return None
    value, is_valid = microseconds(form, lambda span: int(text[slice(*span)]), day_first, timing)
    return float(value) if is_valid else None


def is_date(text: str) -> bool:
    return parse_date(text, True) is not None or parse_date(text, False) is not None


def needs_order(text: str) -> bool:
    """Whether this is spelled like 01/02/2024, with nothing to say which number is the day."""
    form = form_of(text)
    return form is not None and "left" in form.spans


def find_day_first(cells: Iterable[str]) -> bool | None:
    """Settle a column's order by its first date that can only be read one way."""
    for cell in cells:
        form = form_of(cell)
        if form and "left" in form.spans:
            if max(int(cell[slice(*form.spans[name])]) for name in ("left", "right")) > 12:
                day_first, month_first = (parse_date(cell, o) is not None for o in (True, False))
                if day_first != month_first:
                    return day_first
    return None


def why_not_a_date(text: str, day_first: bool | None, timing: Timing | None) -> str:
    """Finish the sentence that starts with a cell which `parse_date` turned down."""
    form, is_calendar = form_of(text), timing is None or timing.style == "calendar"
    if form is None or not is_date(text):
        example = "2024-01-31 or 2024-01-31 14:30" if is_calendar else "1:30:00"
        return f"is not a date or time. Write it like {example}."
    if timing and (form.style == "calendar") != is_calendar:
        if is_calendar:
            return "has no date, unlike the others of its column. Write it like 2024-01-31 14:30."
        return "is a date, but its column holds times without one. Write it like 1:30:00."
    if form.is_short:
        choices = f"{option('times', 'hm')} or {option('times', 'ms')}"
        return f"could be hours and minutes, or minutes and seconds. Pass {choices}."
    if day_first is None:
        choices = f"{option('dates', 'dmy')} or {option('dates', 'mdy')}"
        return f"could have the day or the month first. Pass {choices}."
    order = "day" if day_first else "month"
    other = either(python=f"pass dates={'mdy' if day_first else 'dmy'!r}", command="--dates")
    return f"is not a date with the {order} first, as the column is read. Correct it or {other}."


def has_nanoseconds(dtype: np.dtype[Any]) -> bool:
    return np.datetime_data(dtype)[0] in ("ns", "ps", "fs", "as")


def to_microseconds(
    values: Any, day_first: bool | None = None, timing: Timing | None = None
) -> Floats:
    """Convert strings, or times of Python or NumPy, keeping the shape: 0-d for a scalar."""
    array, epoch = np.asarray(values), timing.epoch if timing else 0
    code = array.dtype.kind
    if code in "Mm" and (timing is None or (code == "M") == (timing.style == "calendar")):
        ticks = array.astype(f"{code}8[us]")
        whole = (ticks.astype(np.int64) - epoch).astype(np.float64)
        if has_nanoseconds(array.dtype):
            whole = whole + (array - ticks) / np.timedelta64(1, "us")
        return np.where(np.isnat(ticks), np.nan, whole)
    cells = [spell(value) for value in array.ravel()]
    if day_first is None:
        day_first = find_day_first(cells)
    times = [parse_date(cell, day_first, timing) for cell in cells]
    if None in times:
        cell = cells[times.index(None)]
        raise SymfitError(f"{cell!r} {why_not_a_date(cell, day_first, timing)}")
    return np.array(times, dtype=np.float64).reshape(array.shape)


def spell(value: object) -> str:
    """Write a Python value as a cell that reads back the same; `str` does so for most."""
    if isinstance(value, np.timedelta64):
        value = "NaT" if np.isnat(value) else value.astype("m8[us]").item()
    if isinstance(value, dt.timedelta):  # with its days, which tell it from a time of day
        clock = (dt.datetime.min + dt.timedelta(seconds=value.seconds)).time()
        nanoseconds = 1000 * value.microseconds + getattr(value, "nanoseconds", 0)
        return f"{value.days} days {clock}" + f".{nanoseconds:09}".rstrip("0").rstrip(".")
    if isinstance(value, str):  # first, since `np.ma` is slow to load
        return value.strip()
    return "" if value is None or value is np.ma.masked else str(value).strip()
