"""Find a table's header and its first row, among the rows from its title to its end.

The longest run of rows that hold values shows the table's width and the kind of each column.
The header is sought just above the first row of that shape. When in doubt a row counts as data,
so that it fails with its line number instead of vanishing.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from symfit.data.cells.values import usual_kind
from symfit.data.layout.names import (
    are_units,
    could_name,
    is_numbered_header,
    line_up,
    numbers_replicates,
    spread_over_replicates,
)
from symfit.data.layout.row import ALMOST_A_NUMBER, RULE, Kinds, Row, cells_of, usual_kinds
from symfit.data.table import Kind
from symfit.errors import option


@dataclass(frozen=True)
class Layout:
    """Where a table sits in its first rows."""

    header: Row | None
    names: list[str]  # one for each field of a row; "" where the header gives none
    kinds: list[Kind | None]  # None for a field that is empty throughout
    above: list[Row]  # titles, comments and units
    body: list[Row]
    doubt: str | None  # why this layout must not be used without `skip`

    def is_data(self, row: Row) -> bool:
        """False for the rows that may interrupt a table: blanks, comments, its header again."""
        cells = row.cells
        if not any(cells):
            return cells == [""] and len(self.kinds) == 1  # `""`: the only column is missing
        if self.header and cells == self.header.cells:
            return False
        if not row.is_comment:
            return True
        is_label = self.kinds[0] == "text" and cells[0][1:2].strip()  # "#1", "#ff0000"
        return bool(is_label) and len(cells) == len(self.kinds)

    @property
    def fields(self) -> list[int]:
        """Those that are columns: all but the unnamed and empty."""
        return [field for field, name in enumerate(self.names) if name or self.kinds[field]]

    @property
    def heading(self) -> list[Row]:
        """The header and the other lines above the data, in their order."""
        return sorted(filter(None, [*self.above, self.header]), key=lambda row: row.line)


def find_layout(
    every_row: Sequence[Row], sep: str, starts_here: bool, first_line: int = 0
) -> Layout | None:
    """Find the table, if there is one from `first_line` on. `starts_here`: it has no title."""
    filled = [row for row in every_row if any(row.cells)]
    rows = [row for row in filled if row.line >= first_line and not row.is_remark]
    run = _longest_run(rows)
    if not run:
        return None
    widths = Counter(len(row.cells) for row in reversed(run))
    width = max(widths, key=lambda width: (widths[width], width))
    kinds = usual_kinds([row for row in run if len(row.cells) == width])
    start = _first_of_shape(rows, kinds, run[0], starts_here)

    header, start = _find_header(rows, start, kinds, starts_here)
    if header and start + 1 < len(rows) and _is_second_header(rows[start], kinds):
        start += 1
    body = [row for row in rows[start:] if not (header and row.cells == header.cells)]
    if not body:
        return None
    above = [row for row in filled if row.line < body[0].line]
    names = line_up(header, body, kinds, sep) if header else None
    if names is None:
        header = _last_comment(above)
        names = line_up(header, body, kinds, sep) if header else None
    if names is None:
        header, names = None, []
    above = [row for row in above if row is not header]
    width = max(width, len(names))
    kinds = usual_kinds([row for row in body if row.value_count])[:width]
    kinds += [None] * (width - len(kinds))
    for field in (field for field, kind in enumerate(kinds) if kind == "date"):
        # 1990-95 is only spelled like a date.
        kinds[field] = usual_kind(cells_of(body[:: 1 + len(body) // 50], field)) or "date"
    names = spread_over_replicates(names + [""] * (width - len(names)), body, kinds)
    return Layout(header, names, kinds, above, body, _doubt(above, body[0], header, sep))


def _longest_run(rows: Sequence[Row]) -> list[Row]:
    def weight(run: list[Row]) -> float:
        return sum(0.01 if row.is_detail else row.value_count for row in run)

    runs = groupby(rows, lambda row: row.value_count > 0)
    return max((list(run) for has_values, run in runs if has_values), key=weight, default=[])


def _first_of_shape(rows: list[Row], kinds: Kinds, run_start: Row, starts_here: bool) -> int:
    """The first row that looks like those of the run, passing over details like `Points,6`."""

    def has_shape(row: Row) -> bool:
        return row.holds_value(kinds) and not (row.misfits(kinds) or any(row.cells[len(kinds) :]))

    run = rows.index(run_start)
    first = next((i for i, row in enumerate(rows) if has_shape(row)), run)
    if first < run and not starts_here and could_name(rows[run - 1], kinds):
        details = all(row.is_detail or not row.value_count for row in rows[first:run])
        headers = [r.cells for r in rows[:first] if could_name(r, kinds) and ":" not in r.cells[0]]
        set_apart = rows[run - 1].line - rows[run - 2].line > 1
        if details and (not headers or (set_apart and rows[run - 1].cells not in headers)):
            return run
    return first + (first + 1 < len(rows) and is_numbered_header(rows[first]))


def _find_header(
    rows: list[Row], start: int, kinds: Kinds, starts_here: bool
) -> tuple[Row | None, int]:
    """Return the header and the index of the first row of data, which may be a faulty one."""
    if start and is_numbered_header(rows[start - 1]):
        if not (start > 1 and numbers_replicates(rows[start - 1], kinds)):
            return rows[start - 1], start
    labels = {r.cells[0] for r in rows[start:] if kinds[0] == "text" and r.value_count} - {""}
    top = start
    while top and (_could_be_data(rows[top - 1], kinds) or rows[top - 1].cells[0] in labels):
        top -= 1

    header = None
    for row in reversed(rows[:top]):
        if re.fullmatch(RULE, "".join(row.cells)):
            continue
        if could_name(row, kinds):
            if header and (row.filled < header.filled or row.cells[0][-1:] == ":"):
                break
            header = row
        elif not are_units(row):
            break
        if row is rows[0] or not (starts_here or are_units(row)):
            break
    if header:
        return header, top

    if top < start and could_name(row := rows[start - 1], kinds):
        # Names of which some are numbers, as in `wavelength,10,20`.
        words = row.misfits(kinds)
        typos = row.holds_value(kinds) and all(re.fullmatch(ALMOST_A_NUMBER, w) for w in words)
        if words and not typos and not row.cells[0].endswith(":"):
            return row, start
    while top < start and _is_title(rows[top], kinds):
        top += 1
    return None, top


def _is_second_header(row: Row, kinds: Kinds) -> bool:
    """Numbers of replicates, or words that all start with a digit: `5s,20d,14n`."""
    is_coded = not row.value_count and all(re.fullmatch(r"\d.*|", cell) for cell in row.cells)
    return (is_coded and len(row.misfits(kinds)) > 1) or numbers_replicates(row, kinds)


def _last_comment(above: list[Row]) -> Row | None:
    """The comment that may name the columns: the last line, or one that says that it does."""
    worded = [row for row in above if "".join(row.cells).strip("#")]
    if not worded or not worded[-1].is_comment:
        return None
    says_so = re.match(r"(?i)[# ]*(?:col|field|label|header)", " ".join(worded[-1].cells))
    return worded[-1] if says_so or worded[-1] is above[-1] else None


def _doubt(above: list[Row], first: Row, header: Row | None, sep: str) -> str | None:
    plain = [row for row in above if not row.is_comment]
    numeric = [row for row in plain if 1 < row.value_count == row.filled]
    if len(numeric) > 1:
        skip = option("skip", (header or first).line - 1)
        return (
            f"has rows of numbers from line {numeric[0].line} and others, of another shape, from "
            f"line {first.line}. Pass {skip} to read the later ones."
        )
    if plain and not header and not sep.startswith(" "):
        row = plain[-1]
        if row.line == first.line - 1 and 1 < len(row.cells) == row.filled and not row.value_count:
            return (
                f"names {len(row.cells)} columns on line {row.line}, but line {first.line} has "
                f"{len(first.cells)} cells. Put quotes round numbers that hold the separator, "
                f"or pass {option('skip', row.line)} if line {row.line} is a title."
            )
    return None


def _could_be_data(row: Row, kinds: Kinds) -> bool:
    return row.holds_value(kinds) or all(
        re.fullmatch(ALMOST_A_NUMBER, cell) for cell in row.misfits(kinds)
    )


def _is_title(row: Row, kinds: Kinds) -> bool:
    return row.kinds[0] == "text" and (row.filled < len(kinds) or row.cells[0].endswith(":"))
