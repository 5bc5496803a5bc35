"""Parse a block of plain numbers as one array, or decline it.

Arrow spends time on each column, and takes longer to import than NumPy takes to parse a megabyte.
As in `bulk`, declining is always safe, so this accepts only what the rows would read alike.
"""

from __future__ import annotations

import io
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from symfit.data.cells.notation import Notation
from symfit.data.cells.spoilt import are_spoilt
from symfit.data.cells.values import BadCell
from symfit.data.formats.text.content import count_byte
from symfit.data.layout.dialect import PADDING
from symfit.data.layout.heading import Layout
from symfit.data.table import Floats

# Arrow is the quicker with fewer columns than this, and with more bytes a cell than this.
_WIDE, _LONG_CELL = 48, 14
# Cells that are no plain numbers pass through Python: the time, the temperature, an empty column.
_MOST_ODD_FIELDS = 4
_SEPARATORS = ",", ";", "\t", "|"
_PLAIN_BYTES = bytes(range(ord(" "), ord("~"))).translate(None, b'"#') + b"\t\r\n"


def is_ragged(data: bytes, sep: str, layout: Layout) -> bool:
    """Whether a wide block has lines of another width, such as a footer. No parser need try it."""
    width = len(layout.body[0].cells)
    is_countable = width >= _WIDE and sep in _SEPARATORS and b'"' not in data
    return is_countable and count_byte(data, sep.encode(), len(data)) % (width - 1) != 0


def is_wide(data: bytes, lines: int, layout: Layout, wanted: int) -> bool:
    """Whether NumPy is the quicker, even once Arrow is loaded."""
    width = len(layout.kinds)
    return wanted >= max(_WIDE, width // 2) and len(data) < _LONG_CELL * lines * width


def parse_grid(
    data: bytes, sep: str, layout: Layout, wanted: Mapping[int, Notation | None]
) -> dict[int, Floats] | None:
    """The wanted fields as floats. A notation of None stands for text."""
    width = len(layout.kinds)
    notations = {field: notation for field, notation in wanted.items() if notation}
    if not (data and wanted) or sep not in _SEPARATORS or len(notations) < len(wanted):
        return None
    marks = (".",) if b"." in data else (".", None)
    if any(n.unit or n.decimal not in marks for n in notations.values() if not n.timing):
        return None
    odd: dict[int, list[str]] = {
        field: []
        for field, kind in enumerate(layout.kinds)
        if (notations[field].timing if field in notations else kind != "number")
    }
    if len(odd) > _MOST_ODD_FIELDS or data.translate(None, _PLAIN_BYTES) or data.isspace():
        return None
    keepers: Any = {field: _keeper(cells) for field, cells in odd.items()}
    try:
        grid = np.loadtxt(
            io.BytesIO(data), delimiter=sep, comments=None, converters=keepers, ndmin=2
        )
        times = {field: notations[field].read(odd[field]) for field in odd if field in notations}
    except (ValueError, BadCell):
        return None
    if grid.shape[1] != width or any(are_spoilt(values).any() for values in times.values()):
        return None
    columns = np.ascontiguousarray(grid.T)
    return {f: times[f] if f in times else notations[f].finished(columns[f]) for f in notations}


def _keeper(cells: list[str]) -> Callable[[str], float]:
    def keep(cell: str) -> float:
        cells.append(cell.strip(PADDING))
        return 0.0

    return keep
