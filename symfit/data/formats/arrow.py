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

from symfit.data.table import SECOND, TIME_UNITS, Floats, Kind, Style

_FLOAT = pa.float64()
_MICROSECONDS = {"s": SECOND, "ms": 1000, "us": 1}


def kind_of_type(datatype: pa.DataType) -> Kind | None:
    """The kind that a type implies; None where only the values can tell."""
    types = pa.types
    if types.is_dictionary(datatype):
        return kind_of_type(datatype.value_type)
    if types.is_temporal(datatype) and not types.is_interval(datatype):
        return "date"
    numeric = types.is_integer, types.is_floating, types.is_decimal, types.is_boolean
    return "number" if any(test(datatype) for test in numeric) else None


def style_of_type(datatype: pa.DataType) -> tuple[Style, bool]:
    """What a temporal type holds, and whether it has nanoseconds."""
    if pa.types.is_dictionary(datatype):
        return style_of_type(datatype.value_type)
    is_fine = getattr(datatype, "unit", None) == "ns"
    if pa.types.is_duration(datatype):
        return "duration", is_fine
    return "clock" if pa.types.is_time(datatype) else "calendar", is_fine


def plain(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One array, without a dictionary or views: few of Arrow's functions take those."""
    if isinstance(column, pa.ChunkedArray):
        chunks = column.chunks or [pa.nulls(0, column.type)]
        return plain(chunks[0]) if len(chunks) == 1 else pa.concat_arrays(list(map(plain, chunks)))
    if pa.types.is_dictionary(column.type):
        return plain(column.dictionary).take(column.indices)
    return column.cast(pa.large_string()) if pa.types.is_string_view(column.type) else column


def has_views(datatype: pa.DataType) -> bool:
    """As the strings and the categories of Polars have."""
    values = datatype.value_type if pa.types.is_dictionary(datatype) else datatype
    return bool(pa.types.is_string_view(values))


def is_text(datatype: pa.DataType) -> bool:
    return bool(pa.types.is_string(datatype) or pa.types.is_large_string(datatype))


def to_floats(column: pa.Array | pa.ChunkedArray, epoch: int = 0) -> Floats:
    """Convert numbers or dates, with NaN for null. One chunk of float64 is not copied."""
    if isinstance(column, pa.ChunkedArray):
        if column.num_chunks != 1:
            return np.concatenate([np.empty(0), *(to_floats(c, epoch) for c in column.chunks)])
        column = column.chunk(0)
    if len(column) == 0:
        return np.empty(0)
    datatype = column.type
    if datatype == _FLOAT and not column.null_count:  # first, since a plate has thousands
        return np.frombuffer(column.buffers()[1], np.float64, len(column), 8 * column.offset)
    if pa.types.is_dictionary(datatype):
        return to_floats(plain(column), epoch)
    if pa.types.is_decimal(datatype):  # the direct cast does not round correctly
        return to_floats(column.cast(pa.string()).cast(pa.float64()))
    if pa.types.is_boolean(datatype):
        return to_floats(column.cast(pa.float64()))

    floating, unsigned = pa.types.is_floating(datatype), pa.types.is_unsigned_integer(datatype)
    code = "f" if floating else "u" if unsigned else "i"
    validity, data = column.buffers()
    start, stop = column.offset, column.offset + len(column)
    stored = np.frombuffer(data, f"{code}{datatype.byte_width}", stop)[start:]
    if pa.types.is_temporal(datatype):
        stored = _microseconds(stored, datatype, epoch)
    values = stored.astype(np.float64, copy=False)
    if column.null_count:
        bits = np.frombuffer(validity, np.uint8)
        return np.where(np.unpackbits(bits, count=stop, bitorder="little")[start:], values, np.nan)
    return values


def _microseconds(ticks: Any, datatype: pa.DataType, epoch: int) -> Any:
    if pa.types.is_date(datatype):
        return ticks * float(TIME_UNITS["d"] if pa.types.is_date32(datatype) else 1000) - epoch
    if datatype.unit != "ns":
        return ticks * float(_MICROSECONDS[datatype.unit]) - epoch
    whole = ticks // 1000
    return whole - epoch + (ticks - 1000 * whole) / 1000


def from_floats(values: Floats, as_integers: bool) -> pa.Array:
    """Make an array with null for NaN, of int64 if that is asked for and loses nothing."""
    present = ~np.isnan(values)
    filled = np.where(present, values, 0.0)
    if as_integers and np.all((np.abs(filled) < 2.0**53) & (filled == np.trunc(filled))):
        return _from_buffers(pa.int64(), present, filled.astype(np.int64))
    return _from_buffers(pa.float64(), present, filled)


def from_times(times: NDArray[Any]) -> pa.Array:
    """Of datetime64 or timedelta64."""
    return _from_buffers(pa.from_numpy_dtype(times.dtype), ~np.isnat(times), times.view(np.int64))


def from_strings(strings: Sequence[str | None]) -> pa.Array:
    encoded = [(text or "").encode(errors="replace") for text in strings]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    present = np.array([text is not None for text in strings], dtype=bool)
    return _from_buffers(pa.string(), present, offsets, b"".join(encoded))


def with_gaps(column: pa.Array, is_gap: NDArray[np.bool_]) -> pa.Array:
    rows = np.arange(len(column), dtype=np.int64)
    return column.take(_from_buffers(pa.int64(), ~is_gap, rows)) if is_gap.any() else column


def without(strings: pa.Array, texts: Sequence[str]) -> pa.Array:
    """With null for each of these texts."""
    import pyarrow.compute as pc

    is_gap = pc.is_in(pc.utf8_trim_whitespace(strings), from_strings(texts))
    return with_gaps(strings, to_floats(is_gap) > 0)


def _from_buffers(datatype: pa.DataType, present: NDArray[np.bool_], *data: Any) -> pa.Array:
    buffers = np.packbits(present, bitorder="little"), *data
    return pa.Array.from_buffers(datatype, len(present), [pa.py_buffer(b) for b in buffers])
