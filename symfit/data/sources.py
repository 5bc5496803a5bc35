"""Open whatever the user passed as a table."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from symfit.data.table import Column, Floats, ReadOptions, Table


class ArrayTable(Table):
    def __init__(self, arrays: Mapping[Any, Any]) -> None:
        self._arrays = [np.asarray(values) for values in arrays.values()]
        self.columns = tuple(
            Column(str(name), "number" if array.dtype.kind in "fiub" else "text")
            for name, array in zip(arrays, self._arrays)
        )

    def numbers(self, wanted: Sequence[int]) -> Iterator[list[Floats]]:
        yield [self._arrays[i].astype(np.float64, copy=False) for i in wanted]

    def batches(self, wanted: Sequence[int]) -> Iterator[Any]:
        import pyarrow as pa

        yield pa.record_batch({self.columns[i].name: self._arrays[i] for i in wanted})

    def locate(self, row: int, column: int) -> str:
        return f"row {row + 1}, column {self.columns[column].name!r}"


def open_table(source: Any, options: ReadOptions = ReadOptions()) -> Table:  # noqa: B008
    if isinstance(source, Table):
        return source
    if isinstance(source, (list, tuple)):
        source = source[0]
    if isinstance(source, (str, os.PathLike)):
        import pyarrow.csv

        source = pyarrow.csv.read_csv(source).to_pydict()
    return ArrayTable(source)
