"""What the text of a cell means: a number, a date, a missing value or a word."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from symfit.data.cells.dates import is_date
from symfit.data.table import Kind

# Letter case is spelled out because "Na" is sodium.
MISSING = frozenset(
    ["", "NA", "na", "N/A", "n/a", "N/a", "#N/A", "#n/a", "<NA>", "NaT"]
    + [sign + nan for sign in ("", "-", "+") for nan in ("NaN", "nan", "NAN")]
    + [sign + nan for sign in ("", "-") for nan in ("nan(ind)", "1.#IND", "1.#QNAN")]
)
# Among numbers, also every other way in which C libraries write NaN. As a label, Nan is a name.
_NAN = re.compile(r"(?ai)[-+−]?(?:[qs]?nan[qs]?(?:\(\w*\))?|1[.,]#(?:ind|[qs]nan)0*)")
_SHAPE = str.maketrans("\x000123456789", "01111111111")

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


def is_missing(text: str) -> bool:
    """Whether this stands for no value in a column of numbers or dates."""
    return text in MISSING or _NAN.fullmatch(text) is not None


def plain_number(text: str, decimal: str | None) -> str | None:
    """A number as programs spell it; with no decimal mark settled, only one that has no comma."""
    mark = decimal or "."
    if _NUMBER[mark].fullmatch(text) is None or (decimal is None and "," in text):
        return None
    return text.translate(_TO_PYTHON[mark])


def parse_number(text: str, decimal: str | None) -> float | None:
    plain = plain_number(text, decimal)
    return None if plain is None else float(plain)


@lru_cache(maxsize=8192)
def kind_of(text: str) -> Kind | None:
    """Classify a cell under either decimal mark and date order; None if it is missing."""
    if text in MISSING:
        return None
    if _NUMBER["."].fullmatch(text) or _NUMBER[","].fullmatch(text):
        return "number"
    if is_missing(text):
        return None
    return "date" if re.search(r"\d\d", text) and is_date(text) else "text"


def usual_kind(cells: Iterable[str]) -> Kind | None:
    """What most cells hold; a tie goes against text, so that the odd word gets pointed out."""
    counts = Counter(filter(None, map(kind_of, cells)))
    return max(counts, key=lambda kind: (counts[kind], kind != "text"), default=None)


def find_decimal(cells: Iterable[str]) -> str | None:
    """The decimal mark shown by most of the cells that can only be read one way."""
    votes = votes_for_marks(cells)
    return max(votes, key=votes.__getitem__, default=None)


def votes_for_marks(cells: Iterable[str]) -> Counter[str]:
    # Of the digits only a leading zero matters, and without the rest a column has few shapes.
    text = ("\n" + "\n".join(cells)).replace("\0", " ")
    if "." not in text and "," not in text:
        return Counter()
    for start in ("\n", "-", "+", "−"):
        text = text.replace(start + "0", start + "\0")
    votes: Counter[str] = Counter()
    for shape, count in Counter(text.translate(_SHAPE).split("\n")).items():
        marks = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(shape)]
        if len(marks) == 1:
            votes[marks[0]] += count
    return votes


def has_either_mark(text: str) -> bool:
    """Whether this is spelled like 1.234, whose mark may be decimal or between thousands."""
    return _EITHER_MARK.fullmatch(text) is not None


def quote(text: str) -> str:
    """Show a cell or a line in a message, at a length that leaves room for the message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")
