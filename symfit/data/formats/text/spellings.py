"""Whether a column of a text file has to stay text, where it is not fitted.

Labels are text. They are handed out as numbers only if that loses nothing: no two of them become
one, and no zero that tells them apart is dropped.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from symfit.data.cells.values import MISSING, parse_number

Cells = Any  # the distinct cells of a block: a set, or an Arrow array

_CODE = r"0\d+|[-+]?\d{16,}"  # zeros in front, or more digits than a double holds
_WELL = r"\d+[DEd]\d+"  # plate 1, well E1. As an exponent, it would have a point or a sign
_VERSION = r"([1-9]\d*[.,])\d0"  # 1.10, if there is a 1.9 or the like
# A column with more odd spellings than this holds measurements. It bounds memory.
_MOST_SPELLINGS = 1 << 15
_PADDING = " \t"


class Spellings:
    """What one column's cells show, block by block."""

    def __init__(self, mark: str | None, missing: tuple[str, ...]) -> None:
        self._mark, self._missing = mark, MISSING.union(missing)
        self.is_text = False
        self._odd: dict[float, str] = {}  # numbers that are not spelled in the shortest way

    def loses_digits(self, cells: Iterable[str]) -> bool:
        """Whether any of these is no number, or has digits that a number would not keep."""
        return any(
            parse_number(cell, self._mark) is None or re.fullmatch(_CODE, cell)
            for cell in cells
            if cell not in self._missing
        )

    def add(self, cells: Cells) -> None:
        whole, mark = r"(0|-?[1-9][0-9]{0,14})", re.escape(self._mark or ".")
        is_full = len(self._odd) > _MOST_SPELLINGS
        ordinary = rf"{whole}|(-0|{whole}){mark}[0-9]*[1-9]"
        if is_full:
            ordinary = rf"(-0|{whole})({mark}[0-9]+)?([eE][-+][0-9]+)?"
        odd = [cell for cell in _unlike(cells, ordinary) if cell not in self._missing]
        if self.loses_digits(odd) or any(re.fullmatch(_WELL, cell) for cell in odd):
            self.is_text = True
        for cell in [] if self.is_text or is_full else odd:
            number = parse_number(cell, self._mark)
            assert number is not None
            self.is_text |= self._odd.setdefault(number, cell) != cell

    def rivals(self) -> set[str]:
        """The ordinary spellings which, if the column has one, make it text."""
        rivals = set()
        for number, cell in self._odd.items():
            shortest = np.format_float_positional(number + 0.0, trim="-")
            rivals.add(shortest.replace(".", self._mark or "."))
            if version := re.fullmatch(_VERSION, cell):
                rivals.update(f"{version[1]}{digit}" for digit in range(1, 10))
        return rivals - set(self._odd.values())


def find_labels(
    columns: Mapping[int, Spellings], blocks: Callable[[list[int]], Iterable[list[Cells]]]
) -> dict[int, bool]:
    """Which columns are text. `blocks` makes a pass over some of them; two passes at most."""
    unsure = [i for i, column in columns.items() if not column.is_text]
    for block in blocks(unsure) if unsure else ():
        for i, cells in zip(unsure, block):
            if not columns[i].is_text:
                columns[i].add(cells)
    rivals = {i: found for i in unsure if not columns[i].is_text and (found := columns[i].rivals())}
    for block in blocks(list(rivals)) if rivals else ():
        for i, cells in zip(rivals, block):
            columns[i].is_text |= _holds_any(cells, rivals[i])
    return {i: column.is_text for i, column in columns.items()}


def _unlike(cells: Cells, pattern: str) -> list[str]:
    if isinstance(cells, set):
        is_like = re.compile(pattern).fullmatch
        return [cell for cell in cells if not is_like(cell)]
    import pyarrow.compute as pc

    cells = pc.utf8_trim(cells, _PADDING)
    return cells.filter(pc.invert(pc.match_substring_regex(cells, f"^({pattern})$"))).to_pylist()


def _holds_any(cells: Cells, wanted: set[str]) -> bool:
    if isinstance(cells, set):
        return not cells.isdisjoint(wanted)
    import pyarrow.compute as pc

    from symfit.data.formats.arrow import from_strings

    return bool(pc.is_in(pc.utf8_trim(cells, _PADDING), from_strings(list(wanted))).true_count)
