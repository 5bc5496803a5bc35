"""Turn a table that has a row for each variable into text with a column for each."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice, takewhile, zip_longest

from symfit.data.formats.file import File
from symfit.data.formats.text import content
from symfit.data.formats.text.lines import Span
from symfit.data.formats.text.page import Page
from symfit.data.layout.dialect import MAX_COLUMNS, ONE_COLUMN, split_rows
from symfit.data.layout.row import Row, is_value
from symfit.data.layout.section import Section
from symfit.errors import SymfitError, option

_ROWS_AT_ONCE = 64  # as separate cells, they take ten times the room of their text
_FEWEST_VALUES = 3  # in a row that is taken for a variable unasked


def may_lie_sideways(page: Page, section: Section, needs_names: bool) -> bool:
    """Whether its rows could be variables: named by its first column, or else few and long."""
    layout = page.site(section).layout
    width = sum(map(is_value, layout.kinds))
    has_names = section.is_labelled or bool(layout.header and layout.header.value_count)
    is_likely = has_names if needs_names else section.count < width
    return is_likely and width >= _FEWEST_VALUES and section.count < MAX_COLUMNS


def turned(page: Page, section: Section) -> Page:
    if section.count >= MAX_COLUMNS:
        raise SymfitError(
            f"{page.name} has more than {MAX_COLUMNS:,} rows, which are too many to be columns. "
            f"Leave out {option('transpose')}."
        )
    sep = "\t" if page.sep.startswith(" ") or page.sep == ONE_COLUMN else page.sep
    layout = page.site(section).layout
    width = max(row.filled for row in layout.body)

    def is_variable(row: Row) -> bool:
        """Words above or below belong to the table if they have something for most points."""
        return 2 * row.filled > width and not row.is_comment

    above = [*takewhile(is_variable, reversed(layout.heading)), layout.body[0]]
    if layout.header and layout.header.line >= section.start:
        above.append(layout.header)
    last = [section.tail[-1], *takewhile(is_variable, section.below)][-1]
    rows = _rows(page, Span(min(row.line for row in above), last.line))

    strips: list[tuple[list[str], str]] = []  # lines of some columns, and a line of their blanks
    while some := [row.cells for row in islice(rows, _ROWS_AT_ONCE)]:
        strips.append((_lines(zip_longest(*some, fillvalue=""), sep), sep * (len(some) - 1)))
    height = max(len(lines) for lines, _ in strips)
    columns = (lines + [blanks] * (height - len(lines)) for lines, blanks in strips)
    text = "\n".join(map(sep.join, zip(*columns)))
    options = replace(
        page.options, sep=sep, encoding="utf-8", skip=None, table=None, transpose=False
    )
    return Page(File(f"{page.name} (sideways)", text.encode()), options, line_word="position")


def _rows(page: Page, span: Span) -> Iterator[Row]:
    pieces = page.text.pieces(content.BLOCK_BYTES, span)
    for block in content.cut_blocks(page.name, pieces, page.sep):
        for row in split_rows(block.data.decode(errors="replace"), page.sep, check=False):
            if row.filled and not row.is_remark:
                yield row


def _lines(rows: Iterable[tuple[str, ...]], sep: str) -> list[str]:
    lines = []
    for cells in rows:
        line = sep.join(cells)
        if line.count(sep) >= len(cells) or '"' in line or "\n" in line or "\r" in line:
            quoted = io.StringIO()
            csv.writer(quoted, delimiter=sep).writerow(cells)
            line = quoted.getvalue().removesuffix("\r\n")
        lines.append(line)
    return lines
