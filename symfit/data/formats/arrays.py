"""Tables that are already in memory: arrays, lists and data frames."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from symfit.data.cells.dates import find_day_first
from symfit.data.cells.notation import notation_of
from symfit.data.cells.values import BadCell, quote
from symfit.data.formats.typed import (
    Values,
    as_arrow,
    column_cells,
    column_floats,
    column_of,
    portable,
    telling_dates,
    typed_kind,
)
from symfit.data.table import COPIED_BYTES, Column, Floats, ReadOptions, Table
from symfit.errors import SymfitError

if TYPE_CHECKING:
    import pyarrow as pa

_FLOAT64 = np.dtype(np.float64)
_GATHERED = (list, tuple, range, Iterator)  # making an array of one of these is a copy already


@lru_cache(maxsize=256)
def _number_column(name: str) -> Column:
    """Cached, since making one takes as long as copying a short array."""
    return Column(name, "number")


class ArrayTable(Table):
    """Columns of equal length, converted only when they are asked for. A small table is a copy."""

    _lent: Sequence[int] = ()  # the columns that are still the caller's

    def __init__(self, named: Iterable[tuple[Any, Any]], options: ReadOptions) -> None:
        self._options = options
        self._orders: dict[int, bool | None] = {}
        arrays: list[Values] = []
        lent: list[int] = []
        columns, size = [], 0
        for name, values in named:
            if type(values) is np.ndarray and values.dtype is _FLOAT64 and values.ndim == 1:
                columns.append(_number_column(str(name)))
                lent.append(len(arrays))
                size += values.nbytes
            else:
                if not isinstance(values, _GATHERED):
                    lent.append(len(arrays))
                values = _as_column(str(name), values)
                columns.append(column_of(str(name), values, options))
                size += _byte_size(values)
            arrays.append(values)
        if len(set(map(len, arrays))) != 1:
            lengths = ", ".join(f"{c.name!r} has {len(a)}" for c, a in zip(columns, arrays))
            raise SymfitError(
                f"The columns must have the same length, but {lengths}."
                if columns
                else "The table has no columns."
            )
        if size <= COPIED_BYTES:
            for column in lent:
                values = arrays[column]
                arrays[column] = values.copy() if type(values) is np.ndarray else _copied(values)
        elif lent:
            self._lent, self.borrows_arrays = lent, True
        self._arrays, self.columns = arrays, tuple(columns)

    def numbers(self, wanted: Sequence[int]) -> Iterator[list[Floats]]:
        yield list(map(self._floats, wanted))

    def complex_numbers(self, column: int) -> Iterator[Any]:
        values = self._arrays[column]
        if isinstance(values, np.ndarray) and values.dtype.kind == "c":
            # A plain NaN is stored as nan+0j. The product spreads it to the other half.
            return iter([np.ma.filled(values, np.nan) * (1 + 0j)])
        return super().complex_numbers(column)

    def _floats(self, column: int) -> Floats:
        values = self._arrays[column]
        options = self._options
        if type(values) is np.ndarray and values.dtype is _FLOAT64 and not options.missing:
            return _in_whole_strides(values)
        order = self.day_first(column)
        notation = notation_of(self.columns[column], options, options.decimal, order)
        try:
            floats = column_floats(values, notation)
        except BadCell as bad:
            raise SymfitError(f"{self.locate(bad.row, column)} {bad.complaint}") from None
        return _in_whole_strides(floats)

    def batches(self, wanted: Sequence[int]) -> Iterator[pa.RecordBatch]:
        import pyarrow as pa

        arrays = [as_arrow(self._arrays[column], self._options.missing) for column in wanted]
        yield pa.RecordBatch.from_arrays(arrays, [self.columns[column].name for column in wanted])

    def locate(self, row: int, column: int) -> str:
        (cell,) = column_cells(self._arrays[column][row : row + 1])
        return f"row {row + 1}, column {self.columns[column].name!r} ({quote(cell)})"

    def is_callers(self, column: int, values: Floats) -> bool:
        # Converting makes an array that owns its memory, and so has no base.
        return column in self._lent and (values is self._arrays[column] or values.base is not None)

    def day_first(self, column: int) -> bool | None:
        values = self._arrays[column]
        if self.columns[column].kind != "date" or typed_kind(values):
            return None
        if self._options.dates:
            return self._options.day_first
        if column not in self._orders:
            self._orders[column] = find_day_first(telling_dates(values))
        return self._orders[column]


def _byte_size(values: Values) -> int:
    """As float64, or as it is stored if that is more."""
    try:
        return max(8 * len(values), values.nbytes)
    except TypeError:  # Arrow cannot measure every type
        return 8 * len(values)


def _copied(values: Values) -> Values:
    if isinstance(values, np.ndarray):
        return values.copy()
    import pyarrow as pa

    # Arrow never changes an array, but its memory may be that of a NumPy array.
    return pa.chunked_array([pa.concat_arrays([chunk]) for chunk in values.chunks], values.type)


def _in_whole_strides(values: Floats) -> Floats:
    """The engine steps in doubles, which a field of a packed record array does not."""
    return values.copy() if values.strides[0] % 8 else values


def named_columns(source: Any) -> Iterable[tuple[Any, Any]]:
    """Take apart anything that is a table but not a file."""
    if hasattr(source, "iloc"):
        # Column by column, since one column that Arrow cannot hold would fail the whole frame.
        frame = source.to_frame() if source.ndim == 1 else source
        index = [
            (name, frame.index.get_level_values(level).to_series())
            for level, name in enumerate(frame.index.names)
            if name is not None and name not in frame.columns
        ]
        return [*index, *frame.items()]
    if hasattr(source, "get_columns"):  # Polars has such columns too
        return [(series.name, series) for series in source.get_columns()]
    if hasattr(source, "items"):
        return source.items()
    if hasattr(source, "__arrow_c_stream__") or hasattr(source, "__arrow_c_array__"):
        import pyarrow as pa

        whole = pa.chunked_array(source)
        if not pa.types.is_struct(whole.type):
            return [("column 1", whole)]
        return zip((field.name for field in whole.type), whole.flatten())
    if isinstance(source, list | tuple) and source and hasattr(source[0], "keys"):
        names = dict.fromkeys(name for record in source for name in record)
        return [(name, [record.get(name) for record in source]) for name in names]

    rows = source if isinstance(source, np.ndarray) else np.array(source, dtype=object)
    if rows.dtype.names:
        return [(name, rows[name]) for name in rows.dtype.names]
    if rows.ndim == 1 and not (len(rows) and np.ndim(rows[0])):
        return [("column 1", rows)]
    if rows.ndim == 2:
        return [(f"column {i + 1}", rows[:, i]) for i in range(rows.shape[1])]
    raise SymfitError(
        f"Cannot read this {type(source).__name__} as a table. Pass a path, a data frame, "
        "a mapping of names to arrays, or rows of equal length."
    )


def _as_column(name: str, values: Any) -> Values:
    if isinstance(values, Iterator):
        values = list(values)
    values = portable(values)
    numpy_type = getattr(values, "dtype", None)
    from_arrow = hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__")
    if from_arrow and not isinstance(numpy_type, np.dtype):
        import pyarrow as pa

        from symfit.data.formats import arrow

        with contextlib.suppress(pa.ArrowException, TypeError):  # NumPy holds any object
            array = pa.chunked_array(values)
            if arrow.has_views(array.type):
                array = pa.chunked_array([arrow.plain(array)])
            return array
    try:
        array = values if np.ma.isMaskedArray(values) else np.asarray(values)
    except ValueError:
        raise SymfitError(f"Column {name!r} holds sequences. Give one value a row.") from None
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        found = f"has shape {array.shape}" if array.ndim else f"is one {type(values).__name__}"
        raise SymfitError(f"Column {name!r} must be one-dimensional, but it {found}.")
    return array
