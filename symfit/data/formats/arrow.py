"""Move columns between Arrow and NumPy.

This goes through buffers because `to_numpy` and `pyarrow.array` import pandas where it is
installed, which takes longer than most fits.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from symfit.data.table import Floats, Kind

_MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0}


def kind_of_type(datatype: pa.DataType) -> Kind | None:
    """The kind that a type implies; None where only the values can tell."""
    types = pa.types
    if types.is_dictionary(datatype):
        return kind_of_type(datatype.value_type)
    if types.is_temporal(datatype) and not types.is_interval(datatype):
        return "date"
    numeric = types.is_integer, types.is_floating, types.is_decimal, types.is_boolean
    return "number" if any(test(datatype) for test in numeric) else None


def to_floats(column: pa.Array | pa.ChunkedArray) -> Floats:
    """Convert numbers or dates, with NaN for null. One chunk of float64 is not copied."""
    if isinstance(column, pa.ChunkedArray):
        chunks = [to_floats(chunk) for chunk in column.chunks]
        return chunks[0] if len(chunks) == 1 else np.concatenate([np.empty(0), *chunks])
    if len(column) == 0:
        return np.empty(0)
    datatype = column.type
    if pa.types.is_dictionary(datatype):
        return to_floats(column.dictionary_decode())
    if pa.types.is_decimal(datatype):  # the direct cast does not round correctly
        return to_floats(column.cast(pa.string()).cast(pa.float64()))
    if pa.types.is_boolean(datatype):
        return to_floats(column.cast(pa.float64()))

    floating, unsigned = pa.types.is_floating(datatype), pa.types.is_unsigned_integer(datatype)
    code = "f" if floating else "u" if unsigned else "i"
    validity, data = column.buffers()
    start, stop = column.offset, column.offset + len(column)
    stored = np.frombuffer(data, f"{code}{datatype.byte_width}", stop)[start:]
    if pa.types.is_date(datatype):
        stored = stored * (86_400e6 if pa.types.is_date32(datatype) else 1e3)
    elif pa.types.is_temporal(datatype):
        stored = stored // 1000 if datatype.unit == "ns" else stored * _MICROSECONDS[datatype.unit]
    values = stored.astype(np.float64, copy=False)
    if column.null_count:
        bits = np.frombuffer(validity, np.uint8)
        return np.where(np.unpackbits(bits, count=stop, bitorder="little")[start:], values, np.nan)
    return values


def from_floats(values: Floats, as_integers: bool) -> pa.Array:
    """Make an array with null for NaN, of int64 if that is asked for and loses nothing."""
    present = ~np.isnan(values)
    filled = np.where(present, values, 0.0)
    if as_integers and np.all((np.abs(filled) < 2.0**53) & (filled == np.trunc(filled))):
        return _from_buffers(pa.int64(), present, filled.astype(np.int64))
    return _from_buffers(pa.float64(), present, filled)


def from_strings(strings: Sequence[str | None]) -> pa.Array:
    encoded = [(text or "").encode(errors="replace") for text in strings]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    present = np.array([text is not None for text in strings], dtype=bool)
    return _from_buffers(pa.string(), present, offsets, b"".join(encoded))


def _from_buffers(datatype: pa.DataType, present: NDArray[np.bool_], *data: Any) -> pa.Array:
    buffers = np.packbits(present, bitorder="little"), *data
    return pa.Array.from_buffers(datatype, len(present), [pa.py_buffer(b) for b in buffers])
