"""One column of NumPy or Arrow values: what it holds, and its values as numbers or as labels."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from symfit.data.cells.dates import has_nanoseconds, spell, to_microseconds
from symfit.data.cells.notation import Notation, describe_column, timing_of
from symfit.data.cells.values import MISSING, BadCell
from symfit.data.table import Column, Floats, Kind, ReadOptions, Style, is_no_time_of_day

if TYPE_CHECKING:
    import pyarrow as pa

Values = Any  # a 1-D NumPy array, masked or not, or an Arrow array

SAMPLE_CELLS = 1000
LABEL_TYPES = ("pandas.period", "pandas.interval")  # as labels, they are what pandas prints
_STRING_ROWS = 1 << 18  # read at once, since that takes several times their size


def typed_kind(values: Values) -> Kind | None:
    """The kind that a column's type implies; None for strings and Python objects."""
    if isinstance(values, np.ndarray):
        code = values.dtype.kind
        return "number" if code in "fiubc" else "date" if code in "Mm" else None
    from symfit.data.formats import arrow

    return arrow.kind_of_type(values.type)


def column_of(name: str, values: Values, options: ReadOptions) -> Column:
    kind = typed_kind(values)
    if kind == "date":
        return _time_column(name, values, options)
    if kind:
        return Column(
            name, kind, is_complex=isinstance(values, np.ndarray) and values.dtype.kind == "c"
        )
    for first in range(0, len(values), SAMPLE_CELLS):
        cells = column_cells(values[first : first + SAMPLE_CELLS])
        if not MISSING.union(options.missing).issuperset(cells):
            return describe_column(name, cells, options)
    return Column(name, "text")


def _time_column(name: str, values: Values, options: ReadOptions) -> Column:
    style: Style
    if isinstance(values, np.ndarray):
        style = "duration" if values.dtype.kind == "m" else "calendar"
        is_fine = has_nanoseconds(values.dtype)
    else:
        from symfit.data.formats import arrow

        style, is_fine = arrow.style_of_type(values.type)
    first = None
    if style == "clock" or (is_fine and style == "calendar"):
        times = column_floats(values, Notation(timing_of(style, options)))
        if style == "clock" and is_no_time_of_day(times).any():
            style = "duration"
        first = next(iter(times[~np.isnan(times)]), None) if is_fine else None
    return Column(name, "date", timing=timing_of(style, options, first))


def column_cells(values: Values) -> list[str]:
    return [spell(v) for v in (values if isinstance(values, np.ndarray) else values.to_pylist())]


def _stretches(values: Values) -> Iterator[tuple[int, Values, bool]]:
    """Each with its first row, and whether it is worth reading by shapes."""
    for first in range(0, len(values), _STRING_ROWS):
        stretch = values[first : first + _STRING_ROWS]
        if isinstance(stretch, np.ndarray) or len(stretch) <= SAMPLE_CELLS:
            yield first, stretch, False
        else:
            from symfit.data.formats import arrow

            stretch = arrow.plain(stretch)
            yield first, stretch, arrow.is_text(stretch.type)


def telling_dates(values: Values) -> Iterator[str]:
    """Cells among which is the first that shows the order of day and month."""
    for _, stretch, has_shapes in _stretches(values):
        if has_shapes:
            from symfit.data.formats.text import shapes

            yield from shapes.telling_dates(stretch)
        else:
            yield from column_cells(stretch)


def column_floats(values: Values, notation: Notation) -> Floats:
    if typed_kind(values) is None:
        if isinstance(values, np.ndarray) and set(map(type, values)) <= {float, int, type(None)}:
            with contextlib.suppress(OverflowError):
                return notation.finished(values.astype(np.float64))
        return np.concatenate([np.empty(0), *_read_cells(values, notation)])
    if not isinstance(values, np.ndarray):
        from symfit.data.formats import arrow

        epoch = notation.timing.epoch if notation.timing else 0
        return notation.finished(arrow.to_floats(values, epoch))
    if values.dtype.kind == "c" and len(values):
        row = int(np.argmax(values.imag != 0))
        raise BadCell(row, "is complex. Fit the real part, the imaginary part or the modulus.")
    if notation.timing:
        floats = to_microseconds(values, timing=notation.timing)
    else:
        floats = notation.finished(np.asarray(values, dtype=np.float64))
    return np.where(np.ma.getmask(values), np.nan, floats) if np.ma.is_masked(values) else floats


def _read_cells(values: Values, notation: Notation) -> Iterator[Floats]:
    for first, stretch, has_shapes in _stretches(values):
        floats = None
        if has_shapes:
            from symfit.data.formats.text.shapes import read_strings

            floats = read_strings(stretch, notation)
        try:
            yield notation.read(column_cells(stretch)) if floats is None else floats
        except BadCell as bad:
            raise BadCell(first + bad.row, bad.complaint) from None


def as_arrow(values: Values, missing: tuple[str, ...]) -> pa.Array:
    """With its own type, and null for what the user calls missing."""
    import pyarrow as pa

    from symfit.data.formats import arrow

    if not isinstance(values, np.ndarray):
        array = arrow.plain(values)
        if getattr(array.type, "extension_name", None) in LABEL_TYPES:
            array = pa.array(_printed(array.to_pandas()), pa.string())
    else:
        try:
            array = pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError):  # mixed objects
            array = arrow.from_strings([None if c in MISSING else c for c in column_cells(values)])
    if missing and arrow.is_text(array.type):
        return arrow.without(array, missing)
    if missing and typed_kind(array) == "number":
        return arrow.with_gaps(array, np.isnan(column_floats(array, Notation(missing=missing))))
    return array


def portable(series: Any) -> Any:
    """A column of pandas or Polars, in a type that means the same to Arrow."""
    dtype = getattr(series, "dtype", None)
    if type(dtype).__name__ in ("Int128", "UInt128"):
        narrow = series.cast(int, strict=False)
        return narrow if narrow.null_count() == series.null_count() else series.cast(str)
    categories = getattr(getattr(dtype, "categories", None), "dtype", None)
    is_printed = type(categories).__name__ in ("IntervalDtype", "PeriodDtype")
    return _printed(series) if is_printed or type(dtype).__name__ == "IntervalDtype" else series


def _printed(series: Any) -> Any:
    codes, distinct = series.factorize()
    return np.array([*map(str, distinct), None], dtype=object)[codes]
