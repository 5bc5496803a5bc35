"""Read many cells at once, or decline them.

Cells that differ only in their digits have one shape, and a column has few shapes. Arrow sorts
the cells by shape, and one cell of each is read in the usual way. That shows where the others
have their digits. So there is one grammar, and this path cannot disagree with the other.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from symfit.data.cells.dates import Span, form_of, microseconds
from symfit.data.cells.notation import Notation
from symfit.data.formats.arrow import without
from symfit.data.table import Floats

_AS_ONES = bytes.maketrans(b"0123456789", b"1" * 10)
_ZERO = ord("0")
_PADDING = " \t\u00a0"


class _Alike(NamedTuple):
    """The cells of one shape."""

    rows: Any  # an index
    cells: NDArray[np.uint8]  # a row of bytes for each

    def text(self, row: Any = 0) -> str:
        return self.cells[row].tobytes().decode(errors="replace")

    def number(self, span: Span) -> Any:
        """What each cell's digits spell, in a span of the characters after its padding."""
        text = self.text()
        padding = len(text) - len(text.lstrip(_PADDING))
        start, end = (len(text[: padding + place].encode()) for place in span)
        total: Any = np.zeros(len(self.cells), np.uint16 if end - start <= 4 else np.uint64)
        for place in range(start, end):
            total *= 10
            total += self.cells[:, place] - _ZERO
        return total.astype(np.int64)


def _by_shape(strings: pa.Array) -> Iterator[_Alike]:
    """Null cells are left out."""
    is_large = pa.types.is_large_string(strings.type)
    validity, offsets, data = strings.buffers()
    if not len(strings) or data is None or not data.size:
        return
    ones = pa.py_buffer(data.to_pybytes().translate(_AS_ONES))
    shapes = pa.Array.from_buffers(
        pa.large_binary() if is_large else pa.binary(),
        len(strings),
        [validity, offsets, ones],
        offset=strings.offset,
    ).dictionary_encode("encode")
    codes = np.frombuffer(shapes.indices.buffers()[1], np.int32, len(strings))
    starts = np.frombuffer(offsets, np.int64 if is_large else np.int32, strings.offset + len(codes))
    starts, count = starts[strings.offset :], len(shapes.dictionary)
    order = codes.astype(np.min_scalar_type(count)).argsort(kind="stable")
    groups: list[Any] = np.split(order, np.bincount(codes).cumsum()[:-1])
    for shape, rows in zip(shapes.dictionary.to_pylist(), groups):
        if shape:
            windows = sliding_window_view(np.frombuffer(data, np.uint8), len(shape))
            whole = windows.view(f"V{len(shape)}")[:, 0][starts[rows]]  # each is one copy
            yield _Alike(rows, whole.view(np.uint8).reshape(len(rows), -1))


def read_strings(strings: pa.Array, notation: Notation) -> Floats | None:
    """What `notation.read` would give; None to leave it the odd cell."""
    if any(character.isdigit() for text in notation.missing for character in text):
        strings = without(strings, notation.missing)
    values = np.full(len(strings), np.nan)
    for alike in _by_shape(strings):
        cell = alike.text().strip(_PADDING)
        if notation.is_gap(cell) and (alike.cells == alike.cells[0]).all():
            continue
        if any(character.isdigit() and not character.isascii() for character in cell.strip("²³")):
            return None
        read = _dates(alike, cell, notation) if notation.timing else _numbers(alike, cell, notation)
        if read is None:
            return None
        values[alike.rows] = read
    return notation.finished(values)


def _dates(alike: _Alike, cell: str, notation: Notation) -> Floats | None:
    if (form := form_of(cell)) is None:
        return None
    values, is_valid = microseconds(form, alike.number, notation.day_first, notation.timing)
    return values if np.all(is_valid) else None


def _digit_places(text: bytes) -> list[int]:
    return [place for place, byte in enumerate(text.translate(_AS_ONES)) if byte == ord("1")]


def _numbers(alike: _Alike, cell: str, notation: Notation) -> Floats | None:
    if (plain := notation.plain(cell)) is None:
        return None
    cells, places = alike.cells, _digit_places(alike.cells[0].tobytes())
    plain_places = _digit_places(plain.encode())
    fixed = places[len(plain_places) :]  # the power of a unit
    if plain_places:
        first = next(digit for digit in cell if digit.isdigit())
        if notation.plain(cell.replace(first, "1", 1)) is None:  # only 0 needs no unit
            fixed = places
        if notation.plain(cell.replace(first, "0", 1)) is None:  # 0,123 has no thousands
            if (cells[:, places[0]] == _ZERO).any():
                return None
    if (cells[:, fixed] != cells[0, fixed]).any():
        return None
    spelled = np.empty((len(cells), len(plain)), np.uint8)
    sources = dict(zip(plain_places, places))
    for place, byte in enumerate(plain.encode()):
        spelled[:, place] = cells[:, sources[place]] if place in sources else byte
    offsets = np.arange(len(cells) + 1, dtype=np.int64) * len(plain)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(spelled)]
    try:
        floats = pa.Array.from_buffers(pa.large_string(), len(cells), buffers).cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    return np.frombuffer(floats.buffers()[1], np.float64, len(cells))


def telling_numbers(strings: pa.Array) -> list[str]:
    """A few cells that show all that the others do about the decimal mark."""
    cells = []
    for alike in _by_shape(strings):
        if places := _digit_places(alike.cells[0].tobytes()):
            firsts = alike.cells[:, places[0]]  # 0.123 tells more than 1.234
            cells += [alike.text(row).strip(_PADDING) for row in (firsts.argmin(), firsts.argmax())]
    return cells


def telling_dates(strings: pa.Array) -> list[str]:
    """Of each shape, the first date with a day past the 12th; in the order of their rows."""
    found = {}
    for alike in _by_shape(strings):
        form = form_of(alike.text().strip(_PADDING))
        if form and "left" in form.spans:
            left, right = (alike.number(form.spans[name]) for name in ("left", "right"))
            for row in np.flatnonzero((left > 12) != (right > 12))[:1]:
                found[alike.rows[row]] = alike.text(row).strip(_PADDING)
    return [found[row] for row in sorted(found)]
