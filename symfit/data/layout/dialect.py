"""Split text into rows of cells, and find the separator under which they make a table."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator

from symfit.data.cells.values import kind_of, quote
from symfit.data.layout.heading import Layout, Row, find_layout, is_value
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
    if sep in _ALIGNED_CELL:
        find_cells = re.compile(_ALIGNED_CELL[sep]).findall
        for number, line in enumerate(lines, first_line):
            yield Row(
                number, [(quoted or bare).strip(PADDING) for quoted, bare in find_cells(line)]
            )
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


def find_dialect(name: str, head: str, options: ReadOptions) -> tuple[str, Layout]:
    """Choose the separator that yields the most rows of values; `head` starts after `skip`."""
    first_line = 1 + (options.skip or 0)
    declared = re.match(r'"?sep=(.)"?[,;]*(?=[\r\n])', head)  # Excel's hint
    sep = options.sep or (declared and declared[1])
    if declared:
        head = head[declared.end() :]

    def layout_under(sep: str) -> Layout | None:
        rows = list(split_rows(head, sep, first_line, check=False))
        if any(len(row.cells) > MAX_COLUMNS for row in rows):
            raise SymfitError(
                f"{name} has more than {MAX_COLUMNS:,} columns. "
                "Save it with one row for each observation."
            )
        return find_layout(rows, sep, starts_here=options.skip is not None)

    if sep:
        candidates = [SPACES, WIDE_SPACES] if sep == SPACES else [sep]
    else:
        candidates = [s for s in _SEPARATORS if s in head or (s == SPACES and "\t" in head)]
    layouts = {
        candidate: layout
        for candidate in candidates
        if (layout := layout_under(candidate)) and (sep or len(layout.kinds) > 1)
    }
    best = max(layouts, key=lambda s: _rows(layouts[s]) + bool(layouts[s].header), default=None)
    single = None if sep or (best and layouts[best].header) else layout_under(ONE_COLUMN)
    if single and (best is None or _is_one_column(name, single, layouts[best], options.decimal)):
        best, layouts[ONE_COLUMN] = ONE_COLUMN, single

    if best is None:
        lines = head.strip().splitlines()
        if not lines:
            skip = either(python=f"skip={options.skip}", command="--skip")
            raise SymfitError(f"{name} is empty" + (f" after {skip}." if options.skip else "."))
        raise SymfitError(
            f"{name} has no rows of numbers in its first lines, which end with "
            f"{quote(lines[-1])}. If it holds a table, "
            f"pass {option('sep')}, {option('skip')} or {option('encoding')}."
        )
    if layouts[best].doubt:
        raise SymfitError(f"{name} {layouts[best].doubt}")
    return best, layouts[best]


def _rows(layout: Layout) -> float:
    """Count the rows of the usual width; by half where a cell seems to hold several values."""
    widths: dict[int, float] = {}
    for _, cells in layout.body:
        kinds = [kind_of(cell) for cell in cells]
        if any(map(is_value, kinds)):
            unsplit = any(kind == "text" and _UNSPLIT.search(c) for c, kind in zip(cells, kinds))
            widths[len(cells)] = widths.get(len(cells), 0) + (0.5 if unsplit else 1)
    return max(widths.values(), default=0)


def _is_one_column(name: str, single: Layout, split: Layout, decimal: str | None) -> bool:
    """Decide whether `1,5` with no header to match is one number or two."""
    gain = _rows(single) - _rows(split)
    if gain < 0 or decimal:
        return gain >= 0 and (decimal == "," or gain > 0)
    if (gain > 0) == bool(single.header):
        return gain > 0
    line, cells = next((r for r in single.body if not r.cells[0].isdigit()), single.body[0])
    raise SymfitError(
        f"{name} line {line} ({quote(cells[0])}) could be one number or two. "
        f"Pass {option('decimal', ',')} if the table has one column, "
        f"or {option('sep')} if it has two."
    )
