"""What the text of a cell means: a number, a date, a missing value or a word."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from symfit.data.cells.dates import is_date, parse_date, why_not_a_date
from symfit.data.cells.spoilt import SPOILT, is_forgiving
from symfit.data.table import Floats, Kind
from symfit.errors import option

# Letter case is spelled out because "Na" is sodium.
MISSING = frozenset(
    ["", "NA", "na", "N/A", "n/a", "N/a", "#N/A", "#n/a", "NaN", "nan", "NAN", "-nan"]
    + ["<NA>", "NaT"]
)

_SPACERS = " \u00a0\u202f\u2009'’"  # between thousands, whatever the decimal mark
_SIGN = "[-+−]?"


def _number_pattern(fraction: str, whole_end: str, grouped: str) -> re.Pattern[str]:
    return re.compile(
        rf"{_SIGN}(?:(?:\d+(?:{fraction}|{whole_end})|{fraction})(?:[eEdD]{_SIGN}\d+)?"
        rf"|(?:{grouped}|[1-9]\d?\d?(?:[{_SPACERS}]\d\d\d)+)(?:{fraction})?"
        r"|(?i:inf|infinity))"
    )


_NUMBER = {
    ".": _number_pattern(r"\.\d+", r"\.?", r"[1-9]\d?\d?(?:,\d\d\d?)*,\d\d\d"),
    ",": _number_pattern(r",\d+", "", r"[1-9]\d?\d?(?:\.\d\d\d)+"),
}
_TO_PYTHON = {
    ".": str.maketrans("−dD", "-ee", _SPACERS + ","),
    ",": str.maketrans("−dD,", "-ee.", _SPACERS + "."),
}
_EITHER_MARK = re.compile(rf"{_SIGN}[1-9]\d?\d?[.,]\d\d\d")


class BadCell(Exception):
    """A cell that cannot be read. The table that catches this knows where the row is."""

    def __init__(self, row: int, complaint: str) -> None:
        self.row = row
        self.complaint = complaint


def parse_number(text: str, decimal: str | None) -> float | None:
    """Read a number; with no decimal mark settled, only one that has no comma."""
    mark = decimal or "."
    if _NUMBER[mark].fullmatch(text) is None or (decimal is None and "," in text):
        return None
    return float(text.translate(_TO_PYTHON[mark]))


@lru_cache(maxsize=8192)
def kind_of(text: str) -> Kind | None:
    """Classify a cell under either decimal mark and date order; None if it is missing."""
    if text in MISSING:
        return None
    if _NUMBER["."].fullmatch(text) or _NUMBER[","].fullmatch(text):
        return "number"
    return "date" if re.search(r"\d\d", text) and is_date(text) else "text"


def usual_kind(cells: Iterable[str]) -> Kind | None:
    """What most cells hold; a tie goes against text, so that the odd word gets pointed out."""
    counts = Counter(filter(None, map(kind_of, cells)))
    return max(counts, key=lambda kind: (counts[kind], kind != "text"), default=None)


def find_decimal(cells: Iterable[str]) -> str | None:
    """The decimal mark shown by most of the cells that can only be read one way."""
    votes: Counter[str] = Counter()
    for cell in cells:
        marks = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(cell)]
        if len(marks) == 1:
            votes[marks[0]] += 1
    return max(votes, key=votes.__getitem__, default=None)


def has_either_mark(text: str) -> bool:
    """Whether this is spelled like 1.234, whose mark may be decimal or between thousands."""
    return _EITHER_MARK.fullmatch(text) is not None


def read_numbers(cells: Sequence[str], decimal: str | None) -> Floats:
    numbers = [np.nan if cell in MISSING else parse_number(cell, decimal) for cell in cells]
    if None in numbers and is_forgiving():
        numbers = [SPOILT if number is None else number for number in numbers]
    if None in numbers:
        row = numbers.index(None)
        if kind_of(cells[row]) == "number":
            raise BadCell(
                row,
                f"is not a number with the decimal mark {decimal or '.'!r}. "
                f"Correct it, or set the mark with {option('decimal')}.",
            )
        raise BadCell(row, "is not a number. Correct it, or leave it blank to drop the row.")
    return np.array(numbers, dtype=np.float64)


def read_dates(cells: Sequence[str], day_first: bool | None) -> Floats:
    times = [np.nan if cell in MISSING else parse_date(cell, day_first) for cell in cells]
    if None in times and is_forgiving():
        times = [SPOILT if time is None else time for time in times]
    if None in times:
        row = times.index(None)
        raise BadCell(row, why_not_a_date(cells[row], day_first))
    return np.array(times, dtype=np.float64)


def quote(text: str) -> str:
    """Show a cell or a line in a message, at a length that leaves room for the message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")
