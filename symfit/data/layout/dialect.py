"""Split text into rows of cells, and find the separator under which they make a table."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from typing import NamedTuple

from symfit.data.cells.values import quote
from symfit.data.layout.heading import Layout, find_layout
from symfit.data.layout.lexicon import Lexicon, find_lexicon
from symfit.data.layout.row import Row
from symfit.data.table import ReadOptions
from symfit.errors import SymfitError, either, option

SPACES = " "  # any run of spaces or tabs
WIDE_SPACES = "  "  # two or more, so that a cell may hold one
ONE_COLUMN = "\x1f"  # a separator that no table has
MAX_COLUMNS = 20_000

_SEPARATORS = ("\t", ";", "|", ",", SPACES, WIDE_SPACES)  # a tie goes to the earlier
_ALIGNED_CELL = {
    SPACES: r'"((?:[^"]|"")*)"|([^\W\d]\w* [(\[][^()\[\]]*[)\]](?!\S)|[^ \t\r\n]+)',  # `Time (s)`
    WIDE_SPACES: r'"((?:[^"]|"")*)"|([^ \t\r\n]+(?: [^ \t\r\n]+)*)',
}
PADDING = " \t\r\n\0\x1a\u00a0\u200b\u3000\ufeff"
_UNSPLIT = re.compile(r"\d\s*[,;\t|]|[,;\t|]\s*-?\d|^[\d.]+ +-?\d")


class OpenQuote(Exception):
    """A quote that swallows the lines after it."""

    def __init__(self, line: int) -> None:
        self.line = line


def split_rows(text: str, sep: str, first_line: int = 1, check: bool = True) -> Iterator[Row]:
    """Yield rows of trimmed cells. With `check`, a runaway quote is an OpenQuote."""
    lines = io.StringIO(text, newline="").readlines()
    if sep in _ALIGNED_CELL or '"' not in text:
        yield from (split_line(line, sep, number) for number, line in enumerate(lines, first_line))
        return
    # An opening quote in a comment is not the start of a cell.
    lines = [line.replace('"', "'") if line.startswith("# ") else line for line in lines]
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    done = 0
    try:
        for cells in reader:
            if check and reader.line_num > done + 1:
                next(csv.reader(lines[done : reader.line_num], reader.dialect, strict=True))
            is_blank = cells == [""] and '"' not in lines[done]
            yield Row(first_line + done, [] if is_blank else [c.strip(PADDING) for c in cells])
            done = reader.line_num
    except csv.Error:
        if check:
            raise OpenQuote(first_line + done) from None


def split_line(line: str, sep: str, number: int) -> Row:
    """For a line that is aligned by spaces, or has no quotes."""
    line = line.rstrip("\r\n")
    if sep not in _ALIGNED_CELL:
        cells = line.split(sep)
        if not (line.isascii() and line.replace(sep, "").isprintable()) or " " in line:
            cells = [cell.strip(PADDING) for cell in cells]
        return Row(number, [] if cells == [""] else cells)
    if sep == SPACES and line.isascii() and line.isprintable() and not re.search(r'["(\[]', line):
        return Row(number, line.split(), line)
    found = re.findall(_ALIGNED_CELL[sep], line)
    return Row(number, [(quoted or bare).strip(PADDING) for quoted, bare in found], line)


def describe(first: Row, count: int, sep: str, line_word: str) -> str:
    """Some rows, for a message: `2 lines from line 1 ('My run')`."""
    joint = " " if sep in (SPACES, WIDE_SPACES, "\t") else sep
    where = f"{line_word} {first.line} ({quote(joint.join(filter(None, first.cells)))})"
    return where if count == 1 else f"{count:,} {line_word}s from {where}"


class Dialect(NamedTuple):
    sep: str
    lexicon: Lexicon
    rows: list[Row]  # of the text that it was found in
    layout: Layout  # of the longest table among them


def find_dialect(name: str, head: str, options: ReadOptions) -> Dialect:
    """Choose the separator that yields the most rows of values; `head` starts after `skip`."""
    declared = re.match(r'"?sep=(.)"?[,;]*(?=[\r\n])', head)  # Excel's hint
    sep = options.sep or (declared and declared[1])
    if declared:
        head = head[declared.end() :]
    lines = head.strip().splitlines()

    def dialect_of(sep: str) -> Dialect | None:
        rows = list(split_rows(head, sep, 1 + (options.skip or 0), check=False))
        if any(len(row.cells) > MAX_COLUMNS for row in rows):
            raise SymfitError(
                f"{name} has more than {MAX_COLUMNS:,} columns. "
                "Save it with one row for each observation."
            )
        lexicon = find_lexicon(rows, options.missing)
        rows = list(map(lexicon.apply, rows))
        layout = find_layout(rows, sep, starts_here=options.skip is not None)
        return Dialect(sep, lexicon, rows, layout) if layout else None

    best, most = None, 0.0
    for candidate in _SEPARATORS if not sep else [SPACES, WIDE_SPACES] if sep == SPACES else [sep]:
        marks = " \t" if candidate == SPACES else [candidate]
        if not sep and most >= sum(sum(mark in line for line in lines) for mark in marks):
            continue  # too few lines have it
        found = dialect_of(candidate)
        if found and (sep or len(found.layout.kinds) > 1):
            score = _rows(found.layout) + bool(found.layout.header)
            if best is None or score > most:
                best, most = found, score
    single = None if sep or (best and best.layout.header) else dialect_of(ONE_COLUMN)
    if single and (
        best is None or _is_one_column(name, single.layout, best.layout, options.decimal)
    ):
        return single
    if best:
        return best
    if not lines:
        skip = either(python=f"skip={options.skip}", command="--skip")
        raise SymfitError(f"{name} is empty" + (f" after {skip}." if options.skip else "."))
    raise SymfitError(
        f"{name} has no rows of numbers in its first lines, which end with "
        f"{quote(lines[-1])}. If it holds a table, "
        f"pass {option('sep')}, {option('skip')} or {option('encoding')}."
    )


def _rows(layout: Layout) -> float:
    """Count the rows of the usual width; by half where a cell seems to hold several values."""
    widths: dict[int, float] = {}
    for row in layout.body:
        if row.value_count:
            words = (cell for cell, kind in zip(row.cells, row.kinds) if kind == "text")
            unsplit = "text" in row.kinds and any(map(_UNSPLIT.search, words))
            widths[len(row.cells)] = widths.get(len(row.cells), 0) + (0.5 if unsplit else 1)
    return max(widths.values(), default=0)


def _is_one_column(name: str, single: Layout, split: Layout, decimal: str | None) -> bool:
    """Decide whether `1,5` with no header to match is one number or two."""
    gain = _rows(single) - _rows(split)
    if gain < 0 or decimal:
        return gain >= 0 and (decimal == "," or gain > 0)
    is_remark = single.header and single.header.is_comment and " " in single.names[0]
    if (gain > 0) == bool(single.header and not is_remark):
        return gain > 0
    row = next((r for r in single.body if not r.cells[0].isdigit()), single.body[0])
    raise SymfitError(
        f"{name} line {row.line} ({quote(row.cells[0])}) could be one number or two. "
        f"Pass {option('decimal', ',')} if the table has one column, "
        f"or {option('sep')} if it has two."
    )
