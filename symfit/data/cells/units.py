"""Cells that hold a unit beside their number: `30s`, `25.1 °C`, `$5`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from symfit.data.cells.values import kind_of
from symfit.data.table import SECOND, TIME_UNITS

# Patterns stay strings, which `re` compiles on first use: most tables have no units in cells.
_SPACE = "[ \u00a0\u202f\u2009]"
_DIGITS = r"[.,]?\d(?:[\d.,'’ \u00a0\u202f\u2009]*\d)?\.?(?:[eE][-+−]?\d+)?"
_CURRENCY = "[$€£¥₹]"
# A digit is part of a unit only as a power, so that the well `1A1` is no quantity.
_SYMBOL = rf"(?:[°º]{_SPACE}?[CFK]|[°%‰℃℉]|{_CURRENCY}|[^\W\d_]{{1,12}}(?:\^?-\d|\^\d|(?<=m)[23])?)"
_UNIT = rf"(?!(?i:st|nd|rd|th)$)/?{_SYMBOL}(?:[/*·⋅.]{_SYMBOL})*\.?"
_AFTER = rf"([-+−]?{_DIGITS}){_SPACE}*({_UNIT})"
_BEFORE = rf"([-+−]?)({_CURRENCY}){_SPACE}?([-+−]?{_DIGITS})"
_WELL = r"\d+[A-Ha-c]"  # or a room, or a figure's panel

_TIME_NAMES = {
    SECOND / 1e9: "ns",
    SECOND / 1e6: "us \u03bcs",
    SECOND / 1e3: "ms msec",
    TIME_UNITS["s"]: "s sec secs second seconds",
    TIME_UNITS["min"]: "min mins minute minutes",
    TIME_UNITS["h"]: "h hr hrs hour hours",
    TIME_UNITS["d"]: "d day days",
}
MICROSECONDS_IN = {name: size for size, names in _TIME_NAMES.items() for name in names.split()}


@lru_cache(maxsize=8192)
def split_unit(text: str) -> tuple[str, str]:
    """A cell's number and its unit; or the cell and "", if it is not such a pair."""
    if after := re.fullmatch(_AFTER, text):
        number, unit = after.groups()
    elif before := re.fullmatch(_BEFORE, text):
        number, unit = before[1] + before[3], before[2]
    else:
        return text, ""
    unit = unit.replace("\u00b5", "\u03bc")  # two characters for micro
    return (number, unit) if kind_of(number) == "number" else (text, "")


def is_quantity(text: str) -> bool:
    """Whether this is a number with a unit, and not more likely a label such as `12A`."""
    return bool(split_unit(text)[1]) and re.fullmatch(_WELL, text) is None


def usual_unit(cells: Iterable[str]) -> str:
    """The unit that most numbers have. A tie goes to none, so that the odd one is pointed out."""
    pairs = map(split_unit, cells)
    counts = Counter(u for n, u in pairs if u or (kind_of(n) == "number" and n != "0"))
    return max(counts, key=lambda unit: (counts[unit], not unit), default="")
