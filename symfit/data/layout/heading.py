"""Find the table among rows of cells: its header and its first row.

The longest run of rows that hold values shows the table's width and the kind of each column.
The header is sought just above the first row of that shape. When in doubt a row counts as data,
so that it fails with its line number instead of vanishing.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, zip_longest
from typing import NamedTuple

from symfit.data.cells.values import kind_of, usual_kind
from symfit.data.table import Kind
from symfit.errors import option

_UNIT = (
    r"(?:[pnµμumcdhkMG]?(?:m|g|s|l|L|A|V|W|J|N|K|M|Pa|Hz|mol|bar|eV|Wh|Ω|[oO]hm)|[hdCF1%‰-]"
    r"|°\w?|℃|[$€£¥]|[万亿]?元|平方米|米|秒|(?i:min|secs?|hrs?|yrs?|deg\w*|rad|ppm|ppb|rpm|psi|atm"
    r"|(?:second|minute|hour|day|year|volt|meter|metre|count|unit)s|dB|ft|in|lbs?|mph|a\.?u\.?"
    r"|pcs|k?usd|k?eur|gbp|cny|sq ?ft))(?:\^?-?\d|[²³])?"
)
_UNITS = rf"[(\[].*[)\]]|{_UNIT}(?:[/*·. ]{_UNIT})*"
ALMOST_A_NUMBER = r"[<>~$€£¥]?\s*[-+−]?[.,]?\d[^/^]*"
RULE = r"[-=_+:|* ]*[-=_]{3}[-=_+:|* ]*"


class Row(NamedTuple):
    line: int  # where it starts, from 1
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    """Where a table sits in the first rows of a file."""

    header: Row | None
    names: list[str]  # one for each field of a row; "" where the header gives none
    kinds: list[Kind | None]  # None for a field that is empty throughout
    above: list[Row]  # titles, comments and units
    body: list[Row]
    doubt: str | None  # why this layout must not be used without `skip`

    def is_data(self, cells: list[str]) -> bool:
        """False for the rows that may interrupt a table: blanks, comments, its header again."""
        if not any(cells):
            return cells == [""] and len(self.kinds) == 1  # `""`: the only column is missing
        if self.header and cells == self.header.cells:
            return False
        if not _is_comment(cells):
            return True
        is_label = self.kinds[0] == "text" and cells[0][1:2].strip()  # "#1", "#ff0000"
        return bool(is_label) and len(cells) == len(self.kinds)


def find_layout(every_row: Sequence[Row], sep: str, starts_here: bool) -> Layout | None:
    """Find the table, if there is one. `starts_here` says that no title comes before it."""
    filled = [row for row in every_row if any(row.cells)]
    rows = [row for row in filled if not _is_comment(row.cells) or _is_hash_label(row.cells)]
    run = _longest_run(rows)
    if not run:
        return None
    widths = Counter(len(row.cells) for row in reversed(run))
    width = max(widths, key=lambda width: (widths[width], width))
    kinds = _kinds([row for row in run if len(row.cells) == width])
    start = _first_of_shape(rows, kinds, run[0], starts_here)

    header, start = _find_header(rows, start, kinds, starts_here)
    body = [row for row in rows[start:] if not (header and row.cells == header.cells)]
    above = [row for row in filled if row.line < body[0].line]
    names = _match_names(header.cells, body, kinds, sep) if header else None
    if names is None:
        header = _commented_header(above, width)
        names = header.cells if header else []
    above = [row for row in above if not (header and row.line == header.line)]
    width = max(width, len(names))
    kinds = _kinds([row for row in body if _value_count(row.cells)])[:width]
    return Layout(
        header,
        names + [""] * (width - len(names)),
        kinds + [None] * (width - len(kinds)),
        above,
        body,
        _doubt(above, body[0], header, sep),
    )


def _longest_run(rows: Sequence[Row]) -> list[Row]:
    def weight(run: list[Row]) -> float:
        return sum(0.01 if _is_detail(row.cells) else _value_count(row.cells) for row in run)

    runs = groupby(rows, lambda row: _value_count(row.cells) > 0)
    return max((list(run) for has_values, run in runs if has_values), key=weight, default=[])


def _first_of_shape(
    rows: list[Row], kinds: list[Kind | None], run_start: Row, starts_here: bool
) -> int:
    """The first row that looks like those of the run, passing over details like `Points,6`."""

    def has_shape(cells: list[str]) -> bool:
        return holds_value(cells, kinds) and not (misfits(cells, kinds) or any(cells[len(kinds) :]))

    run = rows.index(run_start)
    first = next((i for i, row in enumerate(rows) if has_shape(row.cells)), run)
    if first < run and not starts_here and _could_name(rows[run - 1].cells, kinds):
        details = all(_is_detail(r.cells) or not _value_count(r.cells) for r in rows[first:run])
        headers = [c for _, c in rows[:first] if _could_name(c, kinds) and ":" not in c[0]]
        set_apart = rows[run - 1].line - rows[run - 2].line > 1
        if details and (not headers or (set_apart and rows[run - 1].cells not in headers)):
            return run
    return first + (first + 1 < len(rows) and _is_numbered_header(rows[first].cells))


def _find_header(
    rows: list[Row], start: int, kinds: list[Kind | None], starts_here: bool
) -> tuple[Row | None, int]:
    """Return the header and the index of the first row of data, which may be a faulty one."""
    if start and _is_numbered_header(rows[start - 1].cells):
        return rows[start - 1], start
    labels = {c[0] for _, c in rows[start:] if kinds[0] == "text" and c[0] and _value_count(c)}
    top = start
    while top and (_could_be_data(rows[top - 1].cells, kinds) or rows[top - 1].cells[0] in labels):
        top -= 1

    header = None
    for row in reversed(rows[:top]):
        if re.fullmatch(RULE, "".join(row.cells)):
            continue
        if _could_name(row.cells, kinds):
            if header and (_filled(row.cells) < _filled(header.cells) or row.cells[0][-1:] == ":"):
                break
            header = row
        elif not _are_units(row.cells):
            break
        if not (starts_here or _are_units(row.cells)):
            break
    if header:
        return header, top

    if top < start and _could_name(cells := rows[start - 1].cells, kinds):
        # Names of which some are numbers, as in `wavelength,10,20`.
        words = misfits(cells, kinds)
        typos = holds_value(cells, kinds) and all(re.fullmatch(ALMOST_A_NUMBER, w) for w in words)
        if words and not typos and not cells[0].endswith(":"):
            return rows[start - 1], start
    while top < start and _is_title(rows[top].cells, kinds):
        top += 1
    return None, top


def _match_names(
    names: list[str], body: list[Row], kinds: list[Kind | None], sep: str
) -> list[str] | None:
    """Line a header up with the fields; None if a name might end up over the wrong one."""
    if len(names) > len(kinds) and sep.startswith(" "):
        return None  # a title, or names with spaces in them
    one_short = len(names) == len(kinds) - 1 and kinds[-1] and sep != ","  # "," may have split 1,5
    if one_short and (kinds[0] == "text" or counts_rows([row.cells[0] for row in body])):
        return ["", *names]  # R and pandas give row names no header
    return None if any(map(is_value, kinds[len(names) :])) else names


def _commented_header(above: list[Row], width: int) -> Row | None:
    """The `# x,y` that NumPy and gnuplot write."""
    if not above or not _is_comment(above[-1].cells):
        return None
    line, (first, *rest) = above[-1]
    if all(name.startswith("#") for name in rest):  # some spectrometers mark every name
        rest = [name.lstrip("# ") for name in rest]
    names = [first.lstrip("# "), *rest]
    if len(names) > width and not names[0]:
        del names[0]
    return Row(line, names) if len(names) == width and not _value_count(names) else None


def _doubt(above: list[Row], first: Row, header: Row | None, sep: str) -> str | None:
    plain = [row for row in above if not _is_comment(row.cells)]
    numeric = [row for row in plain if 1 < _value_count(row.cells) == _filled(row.cells)]
    if len(numeric) > 1:
        skip = option("skip", (header or first).line - 1)
        return (
            f"has rows of numbers from line {numeric[0].line} and others, of another shape, from "
            f"line {first.line}. Pass {skip} to read the later ones."
        )
    if plain and not header and not sep.startswith(" "):
        line, cells = plain[-1]
        if line == first.line - 1 and len(cells) > 1 and all(cells) and not _value_count(cells):
            return (
                f"names {len(cells)} columns on line {line}, but line {first.line} has "
                f"{len(first.cells)} cells. Put quotes round numbers that hold the separator, "
                f"or pass {option('skip', line)} if line {line} is a title."
            )
    return None


def _kinds(rows: Sequence[Row]) -> list[Kind | None]:
    return [usual_kind(cells) for cells in zip_longest(*(r.cells for r in rows), fillvalue="")]


def is_value(kind: Kind | None) -> bool:
    return kind == "number" or kind == "date"


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _value_count(cells: list[str]) -> int:
    return sum(map(is_value, map(kind_of, cells)))


def holds_value(cells: list[str], kinds: Sequence[Kind | None]) -> bool:
    return any(is_value(kind) and kind_of(cell) == kind for cell, kind in zip(cells, kinds))


def misfits(cells: list[str], kinds: Sequence[Kind | None]) -> list[str]:
    """What a row has in the columns of values that does not belong there; "" if it ends early."""
    return [
        cell or ""
        for kind, cell in zip_longest(kinds, cells)
        if is_value(kind) and (cell is None or kind_of(cell) not in (kind, None))
    ]


def _could_be_data(cells: list[str], kinds: list[Kind | None]) -> bool:
    return holds_value(cells, kinds) or all(
        re.fullmatch(ALMOST_A_NUMBER, cell) for cell in misfits(cells, kinds)
    )


def _could_name(cells: list[str], kinds: list[Kind | None]) -> bool:
    """Whether a row has a name for most columns of values. The first may go unnamed."""
    named = [bool(cell) for cell, kind in zip_longest(cells, kinds) if is_value(kind)]
    lacks_first = named == [False, True] or 1 < _filled(cells) == len(cells) == len(kinds) - 1
    return 2 * sum(named) > len(named) or lacks_first


def counts_rows(cells: Sequence[str]) -> bool:
    return any(all(cell == str(i) for i, cell in enumerate(cells, start)) for start in (0, 1))


def _is_numbered_header(cells: list[str]) -> bool:
    """`,0,1` from pandas, or `country,2019,2020`."""
    first, *rest = cells
    if len(rest) < 2 or is_value(kind_of(first)) or not re.fullmatch(r"0|(19|20)\d\d", rest[0]):
        return False
    return (rest[0] == "0") != bool(first) and rest == [
        str(int(rest[0]) + i) for i in range(len(rest))
    ]


def _are_units(cells: list[str]) -> bool:
    units = [cell for cell in cells if re.fullmatch(_UNITS, cell)]
    telling = sum(not (len(unit) == 1 and unit.isalpha()) for unit in units)  # V is also a name
    return len(units) == _filled(cells) or 2 * telling >= _filled(cells)


def _is_title(cells: list[str], kinds: list[Kind | None]) -> bool:
    return kind_of(cells[0]) == "text" and (_filled(cells) < len(kinds) or cells[0].endswith(":"))


def _is_detail(cells: list[str]) -> bool:
    return kind_of(cells[0]) == "text" and _value_count(cells) == 1


def _is_comment(cells: list[str]) -> bool:
    # A spreadsheet's #N/A, #DIV/0! or ##### stands for a value.
    return cells[0].startswith("#") and not re.fullmatch(
        r"#(?i:n/a)|#[A-Z/0]+[!?]|####+" if len(cells) > 1 else r"#(?i:n/a)|#[A-Z/0]+[!?]", cells[0]
    )


def _is_hash_label(cells: list[str]) -> bool:
    return re.fullmatch(r"#\w+", cells[0]) is not None and _value_count(cells) > 0
