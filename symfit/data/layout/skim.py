"""The rows of a block of text, without the middle of each long stretch of values.

A table can only end near a line that is unlike the one before it. So the search for tables splits
those lines, and a pattern passes over the others.
"""

from __future__ import annotations

import csv
import re
from collections.abc import Callable, Iterator
from itertools import chain

from symfit.data.layout.dialect import PADDING, SPACES, WIDE_SPACES, Dialect, split_line
from symfit.data.layout.row import Row, is_value

CONTEXT = 16  # rows kept at each end of a stretch: room for its summary rows and some above them
_FIELDS = 64  # the shape of a wider row shows in these


class Skimmed:
    """Stands for rows that are like the one before."""

    def __init__(self, count: int) -> None:
        self.count = count


class Skimmer:
    def __init__(self, dialect: Dialect, is_headed: Callable[[], bool]) -> None:
        """`is_headed` tells whether the current table has a header. Blank lines end no such one."""
        self._dialect, self._is_headed = dialect, is_headed

    def skim(self, data: bytes, line: int, regular_lines: int) -> Iterator[Row | Skimmed]:
        """`regular_lines` is the count of lines, where each is known to be a row of values."""
        end = b"\n" if b"\n" in data else b"\r"
        start, stop = 0, len(data) - 1
        for _ in range(CONTEXT if regular_lines > 2 * CONTEXT else 0):
            start, stop = data.find(end, start) + 1, data.rfind(end, 0, stop)
        if 0 < start <= stop:
            yield from self._rows(data[:start], line)
            yield Skimmed(regular_lines - 2 * CONTEXT)
            yield from self._rows(data[stop + 1 :], line + regular_lines - CONTEXT)
        else:
            yield from self._rows(data, line)

    def _rows(self, data: bytes, line: int) -> Iterator[Row | Skimmed]:
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        lines, sep, has_quotes = _Lines(data, line), self._dialect.sep, b'"' in data
        streak: list[int] = []  # for each row of values, the blank lines above it
        blanks = width = 0
        for text in lines:
            row = self._dialect.lexicon.apply(_row(text, lines, sep))
            yield row
            if not row.filled:
                blanks += 1
                continue
            if not row.value_count or row.is_comment or (blanks and len(row.cells) != width):
                streak = []
            else:
                streak = [*streak[1 - CONTEXT :], blanks]
            blanks, width = 0, len(row.cells)
            if len(streak) < CONTEXT:
                continue
            if not (is_headed := self._is_headed()) and set(streak) not in ({0}, {1}):
                continue
            gap = _blank_lines(text, sep) if is_headed else rb"\n?" if streak[0] else b""
            if count := lines.pass_over(_rows_like(row, sep, has_quotes), gap):
                yield Skimmed(count)
            streak = []


class _Lines:
    def __init__(self, data: bytes, line: int) -> None:
        self._data, self._position = data, 0
        self.line = line - 1  # of the one last taken

    def __iter__(self) -> _Lines:
        return self

    def __next__(self) -> str:
        start = self._position
        if start >= len(self._data):
            raise StopIteration
        self._position = self._data.find(b"\n", start) + 1 or len(self._data)
        self.line += 1
        return self._data[start : self._position].decode(errors="replace")

    def pass_over(self, row: bytes, gap: bytes) -> int:
        """Move on through such rows and gaps, but for the last few lines. Return how many rows."""
        data, start = self._data, self._position
        match = re.compile(b"(?:" + gap + row + b")*+").match(data, start)
        stop = match.end() - 1 if match else start
        for _ in range(CONTEXT):
            stop = max(data.rfind(b"\n", start, max(stop, start)), start - 1)
        self._position = stop + 1
        count = data.count(b"\n", start, self._position)
        self.line += count
        blanks = (
            re.compile(rb"\n(?=[ \t,;|]*+\n)").findall(data, start - 1, self._position)
            if gap
            else ()
        )
        return count - len(blanks)


def _blank_lines(text: str, sep: str) -> bytes:
    """A pattern for any blank lines, if the row after them is as wide as this one."""
    mark, width = re.escape(sep), text.count(sep)
    as_wide = rf"(?:[^\n{mark}]*+{mark}){{{width}}}[^\n{mark}]*+\n"
    if sep in (SPACES, WIDE_SPACES):
        as_wide = rf"(?:[ \t]*+\S++){{{len(text.split())}}}[ \t]*+\n"
    return rf"(?:(?:[ \t{mark}]*+\n)++(?={as_wide}))?".encode()


def _row(text: str, lines: _Lines, sep: str) -> Row:
    line = lines.line
    if sep in (SPACES, WIDE_SPACES):
        return split_line(text, sep, line)
    if '"' in text and not text.startswith("# "):
        try:
            cells = next(csv.reader(chain([text], lines), delimiter=sep, skipinitialspace=True))
        except csv.Error:  # reading the rows will say so
            cells = text.split(sep)
        return Row(line, [cell.strip(PADDING) for cell in cells])
    *first, rest = text.split(sep, _FIELDS)
    if len(first) == _FIELDS and (row := split_line(sep.join(first), sep, line)).value_count > 1:
        return row
    return split_line(text.replace('"', "'"), sep, line)


def _rows_like(row: Row, sep: str, has_quotes: bool) -> bytes:
    """A pattern for lines that have a value where this row has its first, and go on as it does."""
    field = next(field for field, kind in enumerate(row.kinds) if is_value(kind))
    mark = re.escape(sep)
    start, cell, joint = "", rf'(?:"[^"\n]*+"|[^"\n{mark}]*+)', mark
    if sep in (SPACES, WIDE_SPACES):
        start, joint = r"[ \t]*+", r"[ \t]++"
        cell = r'(?:"[^"\n]*+"|[^"\s]++' + (r"(?: [^\s]++)*+)" if sep == WIDE_SPACES else ")")
    value = r' *+(?:"[-+.]?\d[^"\n]*+"|[-+.]?\d'
    value += r'[^"\s]*+)' if sep in (SPACES, WIDE_SPACES) else rf'[^"\n{mark}]*+)'
    goes_on = f"(?={joint})" if len(row.cells) > field + 1 else ""
    rest = r'[^"\n]*+(?:"[^"\n]*+"[^"\n]*+)*+' if has_quotes else ".*+"
    return rf"{start}(?!#)(?:{cell}{joint}){{{field}}}{value}{goes_on}{rest}\n".encode()
