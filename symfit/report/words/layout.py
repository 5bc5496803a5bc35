"""Text in 80 columns: lines, tables and sections."""

from __future__ import annotations

import itertools
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_COLUMNS = 80
Rows = list[list[str]]  # the first holds the headings


class Table(NamedTuple):
    title: str
    sides: str  # as `aligned` takes them
    rows: Rows


def width(text: str) -> int:
    if text.isascii() or max(text) < "\u0300":  # no mark or wide letter comes before that
        return len(text)
    return sum(
        0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF")
        for c in text
    )


def shortened(line: str, most: int) -> str:
    if width(line) <= most:
        return line
    ends = itertools.accumulate(map(width, line))
    return "".join(character for character, end in zip(line, ends) if end < most) + "…"


def abridged(text: str, most: int) -> str:
    """Cut in the middle, since names often differ only at their ends."""
    return text if len(text) <= most else shortened(text, most - most // 2) + text[-(most // 2) :]


def wrapped(text: str, label: str = "") -> list[str]:
    """A no-break space keeps two words on one line, and is printed as a space."""
    lines = textwrap.wrap(
        text,
        _COLUMNS,
        initial_indent=label,
        subsequent_indent=" " * len(label),
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [line.replace("\xa0", " ") for line in lines]


def indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def aligned(rows: Sequence[Sequence[str]], sides: str) -> list[str]:
    """Lines of a table. `sides` has "<" or ">" for each column; the last one goes on."""
    widths = [max(map(width, column)) for column in zip(*rows)]
    sides = sides.ljust(len(widths), sides[-1])

    def padded(cell: str, size: int, side: str) -> str:
        gap = " " * (size - width(cell))
        return cell + gap if side == "<" else gap + cell

    return ["  ".join(map(padded, row, widths, sides)).rstrip() for row in rows]


def the_rest(total: int, most: int | None, remark: str = "") -> list[str]:
    """The line under a table that shows only so many rows, if it has more."""
    return [f"… and {total - most:,} more{remark}."] if most and total > most else []


def titled(tables: Iterable[Table]) -> list[list[str]]:
    """Tables that follow one another under the same title have it once."""
    sections, titles = [], set[str]()
    for title, sides, rows in tables:
        lines = indented(aligned(rows, sides))
        sections.append(lines if title in titles else [title, *lines])
        titles.add(title)
    return sections


def joined(sections: Iterable[Sequence[str]]) -> str:
    return "\n\n".join("\n".join(section) for section in sections if section)
