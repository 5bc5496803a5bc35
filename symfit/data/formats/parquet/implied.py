"""What a Parquet file says of its columns without storing it as their values."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from symfit.data.formats.arrow import from_floats, from_strings
from symfit.data.formats.parquet.partitions import Partition
from symfit.data.formats.typed import LABEL_TYPES, column_of
from symfit.data.table import Column, ReadOptions

_EXTENSION = b"ARROW:extension:name"


class Counter(NamedTuple):
    """A named RangeIndex of pandas, which is kept as its ends."""

    name: str
    start: int
    step: int

    def values(self, first: int, count: int) -> pa.Array:
        rows = np.arange(first, first + count, dtype=np.float64)
        return from_floats(self.start + self.step * rows, as_integers=True)

    def column(self, options: ReadOptions) -> Column:
        return Column(self.name, "number")


class Constant(NamedTuple):
    partition: Partition

    @property
    def name(self) -> str:
        return self.partition.name

    def values(self, first: int, count: int) -> pa.Array:
        value = self.partition.value
        if self.partition.is_text:
            one = from_strings([None if value is None else str(value)])
        else:
            one = from_floats(np.array([value], np.float64), as_integers=True)
        return pa.repeat(one[0], count)

    def column(self, options: ReadOptions) -> Column:
        """One that is the same in every file is used only if an option names it."""
        column = column_of(self.name, self.values(0, 1), options)
        if self.partition.is_text and column.kind == "number":  # 1.10 beside blank, or beside 1.1
            column = Column(self.name, "text", unit=column.unit, converted_to=column.converted_to)
        return column._replace(is_index=not self.partition.varies)


Implied = Counter | Constant


def is_bookkeeping(name: str) -> bool:
    """An index without a name, as pandas and Dask store it."""
    return re.fullmatch(r"__index_level_\d+__|__null_dask_index__", name) is not None


def implied_columns(
    schema: pa.Schema, partitions: Sequence[Partition]
) -> tuple[list[Implied], list[Implied]]:
    """Those that come before the stored columns, and those after them."""
    counters: list[Implied] = []
    with contextlib.suppress(KeyError, TypeError, ValueError):  # not written by pandas
        for index in json.loads(schema.metadata[b"pandas"])["index_columns"]:
            if isinstance(index, dict) and index["kind"] == "range" and index["name"] is not None:
                counters.append(
                    Counter(str(index["name"]), int(index["start"]), int(index["step"]))
                )
    counters = [c for c in counters if c.name not in schema.names and not is_bookkeeping(c.name)]
    taken = {*schema.names, *(counter.name for counter in counters)}
    return counters, [Constant(each) for each in partitions if each.name not in taken]


def with_pandas_type(values: pa.Array, field: pa.Field | None) -> pa.Array:
    """Until pandas is loaded, Arrow reads a period as a mere count, and an interval as a pair."""
    name = (field.metadata or {}).get(_EXTENSION, b"") if field else b""
    if name.decode(errors="replace") not in LABEL_TYPES or isinstance(values, pa.ExtensionArray):
        return values
    try:
        import pandas.core.arrays.arrow.extension_types  # noqa: F401  (it teaches Arrow the types)
    except ImportError:
        return values
    return pa.ipc.read_schema(pa.schema([field]).serialize()).field(0).type.wrap_array(values)
