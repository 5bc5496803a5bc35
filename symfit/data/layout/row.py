"""A row of cells, and what its shape says: values, words, a comment or nothing."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import zip_longest

from symfit.data.cells.values import kind_of, parse_number
from symfit.data.table import Kind

ALMOST_A_NUMBER = r"[<>~$€£¥]?\s*[-+−]?[.,]?\d[^/^]*"
RULE = r"[-=_+:|* ]*[-=_]{3}[-=_+:|* ]*"

Kinds = Sequence[Kind | None]

# Which digits a cell has says nothing of its kind, and without them a column has few spellings.
_ONE_DIGIT = bytes.maketrans(b"0123456789", b"1111111111")


class Row:
    __slots__ = ("line", "cells", "text", "kinds", "value_count")

    def __init__(self, line: int, cells: list[str], text: str = "") -> None:
        self.line = line  # where it starts, from 1
        self.cells = cells
        self.text = text  # as it is in the file, where its cells are aligned by spaces
        self.kinds: tuple[Kind | None, ...]
        self.value_count: int

    def __getattr__(self, name: str) -> object:
        """Kinds are found on first use: most rows are only converted."""
        if name not in ("kinds", "value_count"):
            raise AttributeError(name)
        self.take_kinds(kinds_of(self.cells))
        return getattr(self, name)

    def take_kinds(self, kinds: tuple[Kind | None, ...]) -> None:
        self.kinds, self.value_count = kinds, kinds.count("number") + kinds.count("date")

    def cell(self, field: int) -> str:
        return self.cells[field] if field < len(self.cells) else ""

    @property
    def lines(self) -> range:
        """Several, if a quoted cell has a line break."""
        breaks = re.findall(r"\r\n?|\n", "".join(self.cells))
        return range(self.line, self.line + len(breaks) + 1)

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def first_field(self) -> int:
        """Where its first filled cell is."""
        return next((field for field, cell in enumerate(self.cells) if cell), 0)

    @property
    def is_labelled(self) -> bool:
        return next(filter(None, self.kinds), None) == "text"

    @property
    def is_detail(self) -> bool:
        """`Points,6`."""
        return self.value_count == 1 and self.kinds[0] == "text"

    @property
    def is_comment(self) -> bool:
        if not (self.cells and self.cells[0].startswith("#")):
            return False
        # A spreadsheet's #N/A, #DIV/0! or ##### stands for a value.
        errors = r"#(?i:n/a)|#[A-Z/0]+[!?]" + (r"|####+" if self.cells[1:] else "")
        return not re.fullmatch(errors, self.cells[0])

    @property
    def is_remark(self) -> bool:
        """A comment, unless its `#` only starts a label such as #1 or #ff0000."""
        return self.is_comment and not (re.fullmatch(r"#\w+", self.cells[0]) and self.value_count)

    def holds_value(self, kinds: Kinds) -> bool:
        return any(own == kind and is_value(kind) for own, kind in zip(self.kinds, kinds))

    def misfits(self, kinds: Kinds) -> list[str]:
        """What it has in the columns of values that does not belong there; "" if it ends early."""
        return [
            self.cell(field)
            for field, kind in enumerate(kinds)
            if is_value(kind)
            and (field >= len(self.cells) or self.kinds[field] not in (kind, None))
        ]


def kinds_of(cells: list[str]) -> tuple[Kind | None, ...]:
    spelling = "\0".join(cells).encode(errors="replace").translate(_ONE_DIGIT)
    kinds = tuple(map(_kind_of_spelling, spelling.split(b"\0")))
    return kinds if len(kinds) == len(cells) else tuple(map(kind_of, cells))


@lru_cache(maxsize=8192)
def _kind_of_spelling(spelling: bytes) -> Kind | None:
    return kind_of(spelling.decode())


def is_value(kind: Kind | None) -> bool:
    return kind == "number" or kind == "date"


def usual_kinds(rows: Sequence[Row]) -> list[Kind | None]:
    """What most cells of each field hold; a tie goes against text, so that it gets pointed out."""
    shapes = Counter(row.kinds for row in rows)

    def usual(kinds: tuple[Kind | None, ...]) -> Kind | None:
        counts: dict[Kind, int] = {}
        for kind, count in zip(kinds, shapes.values()):
            if kind:
                counts[kind] = counts.get(kind, 0) + count
        return max(counts, key=lambda kind: (counts[kind], kind != "text"), default=None)

    fields = list(zip_longest(*shapes))
    return list(map({kinds: usual(kinds) for kinds in set(fields)}.get, fields))


def are_alike(kinds: Kinds, others: Kinds) -> bool:
    """Whether rows of both shapes could be of one table. An empty field may hold anything."""
    return len(kinds) == len(others) and all(a == b for a, b in zip(kinds, others) if a and b)


def needed_cells(kinds: Kinds) -> int:
    """How many cells a row must have to reach the last column of values."""
    return next((len(kinds) - i for i, kind in enumerate(reversed(kinds)) if is_value(kind)), 0)


def cells_of(rows: Sequence[Row], field: int) -> list[str]:
    return [row.cells[field] if field < len(row.cells) else "" for row in rows]


def columns_of(rows: Sequence[Row], width: int) -> list[list[str]]:
    """`cells_of` for at least so many fields, in a fraction of the time."""
    columns = list(map(list, zip_longest(*[row.cells for row in rows], fillvalue="")))
    return columns + [[""] * len(rows) for _ in range(width - len(columns))]


def counts_rows(cells: Sequence[str]) -> bool:
    return any(all(cell == str(i) for i, cell in enumerate(cells, start)) for start in (0, 1))


def either_number(cell: str) -> float | None:
    """A number whose decimal mark is not yet settled: good enough to compare with others."""
    found = parse_number(cell, ".")
    return parse_number(cell, ",") if found is None else found
