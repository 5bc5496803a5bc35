"""Spell a small table as CSV, byte for byte as Arrow does, sooner than Arrow could be loaded."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

# A spreadsheet would run such a cell, unless it is a number.
FORMULA = r"^([ \t\n\f\r]*[=+\-@]|[\t\r])"
SIGNED_NUMBER = r"^[+-]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"
# Arrow writes no exponent between the outer two, and Python none from the middle one on.
_ARROW_LOW, _PYTHON_LOW, _ARROW_HIGH = 1e-6, 1e-4, 1e10


def _number(value: float) -> str:
    if value == 0 or _PYTHON_LOW <= abs(value) < _ARROW_HIGH:
        return repr(value).removesuffix(".0")
    if _ARROW_LOW <= abs(value) < _ARROW_HIGH:
        return np.format_float_positional(value)
    return "" if math.isnan(value) else np.format_float_scientific(value, trim="-", exp_digits=1)


def _text(cell: str) -> str:
    if re.match(FORMULA, cell) and not re.fullmatch(SIGNED_NUMBER, cell):
        cell = "'" + cell
    return '"' + cell.replace('"', '""') + '"'


def csv_text(columns: Mapping[str, Any]) -> str:
    """Each column is an array of numbers, or holds only text."""

    def cells(column: Any) -> Any:
        if not (isinstance(column, np.ndarray) and column.dtype.kind in "iuf"):
            return map(_text, column)
        return map(_number if column.dtype.kind == "f" else str, column.tolist())

    rows = [map(_text, columns), *zip(*map(cells, columns.values()))]
    return "".join(",".join(row) + "\n" for row in rows)
