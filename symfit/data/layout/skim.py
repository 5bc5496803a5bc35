"""The rows of a block of text, without the middle of each long stretch of values.

A table can only end near a line that is unlike the one before it. So the search for tables splits
those lines, and a pattern passes over the others.
"""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from itertools import chain

from symfit.data.layout.dialect import PADDING, SPACES, WIDE_SPACES, Dialect, split_line
from symfit.data.layout.row import Row, is_value

CONTEXT = 16  # rows kept at each end of a stretch: room for its summary rows and some above them
_FIELDS = 64  # the shape of a wider row shows in these


class Skimmed:
    """Stands for rows that are like the one before."""

    def __init__(self, count: int) -> None:
        self.count = count


def skim(
    data: bytes, dialect: Dialect, line: int, regular_lines: int = 0
) -> Iterator[Row | Skimmed]:
    """`regular_lines` is the count of lines, where each is already known to be a row of values."""
    if regular_lines > 2 * CONTEXT:
        end = b"\n" if b"\n" in data else b"\r"
        start, stop = 0, len(data) - 1
        for _ in range(CONTEXT):
            start, stop = data.find(end, start) + 1, data.rfind(end, 0, stop)
        if 0 < start <= stop:
            yield from skim(data[:start], dialect, line)
            yield Skimmed(regular_lines - 2 * CONTEXT)
            yield from skim(data[stop + 1 :], dialect, line + regular_lines - CONTEXT)
            return
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    lines, sep = _Lines(data, line), dialect.sep
    has_quotes = b'"' in data
    streak, blanks, spacing = 0, 0, 0  # rows of values, each after as many blank lines
    for text in lines:
        row = dialect.lexicon.apply(_row(text, lines, sep))
        yield row
        if not row.cells:
            blanks += 1
            continue
        if not row.value_count or row.is_comment or blanks > 1:
            streak = 0
        else:
            streak = streak + 1 if blanks == spacing else 1
        blanks, spacing = 0, blanks
        if streak == CONTEXT:
            streak, is_spaced = 0, bool(spacing)
            if count := lines.pass_over(_rows_like(row, sep, is_spaced, has_quotes), is_spaced):
                yield Skimmed(count)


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

    def pass_over(self, pattern: bytes, is_spaced: bool) -> int:
        """Move on through the lines that match, but for the last few. Return how many rows."""
        data, start = self._data, self._position
        match = re.compile(pattern).match(data, start)
        stop = match.end() - 1 if match else start
        for _ in range(CONTEXT):
            stop = max(data.rfind(b"\n", start, max(stop, start)), start - 1)
        self._position = stop + 1
        count = data.count(b"\n", start, self._position)
        self.line += count
        return count - (data.count(b"\n\n", start - 1, self._position) if is_spaced else 0)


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


def _rows_like(row: Row, sep: str, is_spaced: bool, has_quotes: bool) -> bytes:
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
    line = rf"{start}(?!#)(?:{cell}{joint}){{{field}}}{value}{goes_on}{rest}\n" + r"\n?" * is_spaced
    return f"(?:{line})*+".encode()
