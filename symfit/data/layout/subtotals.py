"""Recognise the rows that a pivot table puts below each group: `A Total`, `Subtotal`.

`Total` is also a category in many tables, beside `Male` and `Female`. So a subtotal must stand
alone, and close a group.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

import numpy as np

from symfit.data.layout.row import Row, cells_of, either_number
from symfit.data.layout.summary import is_certain_label, is_one_statistic, statistics

# What spreadsheets put beside a group's name, where that is not the word for a total.
_OTHER_WORDS = "result", "ergebnis", "teilergebnis", "résultat", "итог", "汇总", "集計", "요약"
_COMMON_MARK = b"otal"  # is sought even where a table's first rows show no subtotal
_CELLS_LOOKED_AT, _LONGEST_LABEL = 10, 80
_CELL_END = rb'[,;|"\t\r\n]'


def _is_word(word: str) -> bool:
    return is_certain_label(word) or word.casefold() in _OTHER_WORDS


def _parted(label: str) -> tuple[str, str] | None:
    """The word for a summary, and the name of the group beside it if there is one."""
    if is_certain_label(label):
        return label, ""
    (first, _, rest), (start, _, last) = label.partition(" "), label.rpartition(" ")
    for word, name in (last, start), (first, rest):
        if name and _is_word(word):
            return word, name.strip(" :-")
    return None


def _sums_up(row: Row, group: Sequence[Row]) -> bool:
    fields = [field for field, kind in enumerate(row.kinds) if kind == "number"]
    columns = [[*map(either_number, cells_of([*group, row], field))] for field in fields]
    if not columns:
        return False
    numbers = np.array(columns, dtype=float)
    with np.errstate(all="ignore"):
        found = statistics([list(numbers[:, :-1])])
        cells = [row.cells[field] for field in fields]
        return is_one_statistic("", cells, numbers[:, -1], found, may_tie=True)


def _closes_group(rows: Sequence[Row], labels: Sequence[str], place: int, is_unique: bool) -> bool:
    label, below = labels[place], labels[place + 1 : place + 2]
    if label in (*labels[place - 1 : place], *below):
        return False
    word, name = _parted(label) or ("", "")
    top = place  # of the group, whose label may stand on its first row only
    while top and not labels[top - 1]:
        top -= 1
    group = labels[top - 1] if top else name  # a block of a large file may begin within it
    while top and labels[top - 1] == group:
        top -= 1
    if name:
        return group == name and (place - top > 1 or is_unique)
    # A bare word may also be a rating, or a kind of eclipse.
    is_plain = word.casefold().startswith("sub")
    return (
        place - top > 1 and below != [""] and (is_plain or _sums_up(rows[place], rows[top:place]))
    )


def find_subtotals(rows: Sequence[Row], fields: Sequence[int]) -> dict[int, tuple[int, str]]:
    """By the row's index: which of these fields has its label, and the word that marks it."""
    found = {}
    for field in fields:
        counts = Counter(labels := cells_of(rows, field))
        parted = {label: parts for label in counts if (parts := _parted(label))}
        marked = [place for place, label in enumerate(labels) if label in parted]
        closing = [p for p in marked if _closes_group(rows, labels, p, counts[labels[p]] == 1)]
        for place in closing:
            found[place] = field, parted[labels[place]][0]
    return found


def _has_lone_total(block: bytes) -> bool:
    """A first look at some of the marked cells, which spares a category or a film's title."""
    for match in islice(re.finditer(_COMMON_MARK, block), _CELLS_LOOKED_AT):
        start, end = max(match.start() - _LONGEST_LABEL, 0), match.end() + _LONGEST_LABEL
        before = re.split(_CELL_END, block[start : match.start()])[-1]
        cell = before + re.split(_CELL_END, block[match.start() : end])[0]
        lines_near = block[start : block.find(b"\n", end) + 1 or None]
        if parts := _parted(cell.decode(errors="replace").strip()):
            name = parts[1].encode()
            if block.count(name) > block.count(cell) if name else lines_near.count(cell) == 1:
                return True
    return False


class Subtotals:
    """Those of one table, whose first rows show which words to look for in the others."""

    def __init__(self, sample: Sequence[Row]) -> None:
        shapes = {row.kinds for row in sample}
        worded = {field for kinds in shapes for field, kind in enumerate(kinds) if kind == "text"}
        self.in_sample = find_subtotals(sample, sorted(worded))
        self._marks = {word.encode() for _, word in self.in_sample.values()}
        bare = ((f, word) for i, (f, word) in self.in_sample.items() if sample[i].cell(f) == word)
        self._labels = set(bare)
        is_category = any(_COMMON_MARK in "".join(cells_of(sample, f)).encode() for f in worded)
        self._marks |= set() if is_category else {_COMMON_MARK}

    def may_be_in(self, block: bytes) -> bool:
        """Then it has to be read row by row."""
        # Looking for one byte is far quicker, and rules out a block of numbers.
        if not any(mark[:1] in block and mark in block for mark in self._marks):
            return False
        return bool(self.in_sample) or _has_lone_total(block)

    def among(self, rows: Sequence[Row]) -> set[int]:
        pattern = re.compile("|".join(re.escape(mark.decode()) for mark in self._marks))
        marked = (row for row in rows if pattern.search(" ".join(row.cells)))
        fields = {i for row in marked for i, cell in enumerate(row.cells) if pattern.search(cell)}
        # A block may lack the rows above a subtotal, so a label that was one before is one again.
        known = {
            i for i, row in enumerate(rows) for f, label in self._labels if row.cell(f) == label
        }
        return known.union(find_subtotals(rows, sorted(fields)))
