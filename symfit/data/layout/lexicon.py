"""What some words mean in one file: `30s` in a column of such, and the texts for no value."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from symfit.data.cells.units import is_quantity
from symfit.data.layout.row import Row, cells_of, kinds_of

_TELLING_ROWS = 30
_SPREAD = 1.25  # a column of quantities has few other cells among them, unlike one of labels
_STARTS = frozenset("0123456789-+−.$€£¥₹")


class Lexicon(NamedTuple):
    missing: frozenset[str] = frozenset()
    with_units: tuple[int, ...] = ()  # fields whose numbers carry a unit

    def apply(self, row: Row) -> Row:
        """The row, with its kinds as this file means them."""
        if (self.missing or self.with_units) and "text" in row.kinds:
            cells = ["" if cell in self.missing else cell for cell in row.cells]
            for field in self.with_units:
                if field < len(cells) and row.kinds[field] == "text" and _is_quantity(cells[field]):
                    cells[field] = "0"
            row.take_kinds(kinds_of(cells))
        return row


def find_lexicon(rows: Sequence[Row], missing: Sequence[str]) -> Lexicon:
    """A header may be `10 uM` too, so a field must have more such cells than numbers."""
    worded = [row for row in rows if "text" in row.kinds]
    some = worded[:: 1 + len(worded) // _TELLING_ROWS]
    counts = Counter(
        field
        for row in some
        for field, (cell, kind) in enumerate(zip(row.cells, row.kinds))
        if kind == "text" and _is_quantity(cell)
    )

    def is_usual(field: int) -> bool:
        cells = [cell for cell in cells_of(rows[:: 1 + len(rows) // _TELLING_ROWS], field) if cell]
        kinds = kinds_of(cells)
        quantities = [i for i, c in enumerate(cells) if kinds[i] == "text" and _is_quantity(c)]
        is_unbroken = bool(quantities) and quantities[-1] - quantities[0] < _SPREAD * len(
            quantities
        )
        return is_unbroken and len(quantities) > max(kinds.count("number"), 1)

    fields = tuple(field for field, count in counts.items() if count > 1 and is_usual(field))
    return Lexicon(frozenset(missing), fields)


def _is_quantity(cell: str) -> bool:
    return cell[:1] in _STARTS and is_quantity(cell)
