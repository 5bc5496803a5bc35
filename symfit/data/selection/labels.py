"""Cells as labels: what they are called, and a number for each."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pyarrow as pa

Codes = NDArray[np.int64]


class Coded(NamedTuple):
    """Each row's place among the labels. None is the label of a missing cell."""

    codes: Codes
    labels: Sequence[Any]


def coded(cells: pa.Array) -> Coded:
    import pyarrow as pa

    if cells.null_count == len(cells):
        return Coded(np.zeros(len(cells), dtype=np.int64), [None])
    encoded = cells.dictionary_encode(null_encoding="encode")
    labels = encoded.dictionary.to_pylist()
    if pa.types.is_floating(cells.type):
        labels = [_whole(label) if label is not None else None for label in labels]
    return Coded(np.from_dlpack(encoded.indices).astype(np.int64), labels)


def _whole(label: float) -> float | None:
    return None if label != label else int(label) if label.is_integer() else label


def _combined(columns: Sequence[Coded]) -> Coded:
    """A tuple for each combination that occurs."""
    codes = columns[0].codes
    for column in columns[1:]:
        pairs = codes * len(column.labels) + column.codes
        _, examples, codes = np.unique(pairs, return_index=True, return_inverse=True)
    parts = ([c.labels[code] for code in c.codes[examples].tolist()] for c in columns)
    return Coded(codes, [None if None in label else label for label in zip(*parts)])


class Numbering:
    """Numbers the groups from 0 in order of first appearance, however the rows are chunked."""

    def __init__(self) -> None:
        self._numbers: dict[Any, int] = {}

    @property
    def labels(self) -> list[Any]:
        return list(self._numbers)

    def __len__(self) -> int:
        return len(self._numbers)

    def of(self, columns: Sequence[Coded]) -> Codes:
        """Each row's group, or -1 if it lacks a label."""
        codes, labels = columns[0] if len(columns) == 1 else _combined(columns)
        firsts = np.full(len(labels), len(codes))
        np.minimum.at(firsts, codes, np.arange(len(codes)))
        order = firsts.argsort()[: (firsts < len(codes)).sum()]
        numbers, known = np.full(len(labels), -1), self._numbers
        met = map(labels.__getitem__, order.tolist())
        numbers[order] = [-1 if it is None else known.setdefault(it, len(known)) for it in met]
        return numbers[codes]


def label_parts(label: Any) -> list[str]:
    """The text of a group's label in each column that names it."""
    return list(map(str, label)) if isinstance(label, tuple) else [str(label)]
