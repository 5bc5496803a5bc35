"""Cells as labels: what they are called, and a number for each."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pyarrow as pa

Codes = NDArray[np.int64]
# Finding runs pays if they have so many rows on average.
_SHORTEST_RUNS = 3


class Coded(NamedTuple):
    """Each row's place among the labels. None is the label of a missing cell."""

    codes: Codes
    labels: Sequence[Any]
    is_numbered: bool = False  # the labels are distinct, not missing, and in order of appearance


def coded(cells: pa.Array) -> Coded:
    import pyarrow as pa

    if cells.null_count == len(cells):
        return Coded(np.zeros(len(cells), dtype=np.int64), [None])
    encoded = cells.dictionary_encode(null_encoding="encode")
    labels = encoded.dictionary.to_pylist()
    if pa.types.is_floating(cells.type):
        labels = [_whole(label) if label is not None else None for label in labels]
    is_numbered = _is_plain(cells) and not pa.types.is_floating(cells.type)
    return Coded(np.from_dlpack(encoded.indices).astype(np.int64), labels, is_numbered)


def _is_plain(cells: pa.Array) -> bool:
    """Numbers or texts, with no gap."""
    import pyarrow as pa

    kinds = pa.float64(), pa.string(), pa.large_string()
    return not cells.null_count and (pa.types.is_integer(cells.type) or cells.type in kinds)


def runs_of(columns: Sequence[pa.Array]) -> tuple[list[Coded], Codes | None]:
    """The labels of each run of like rows, and its length; or of each row, if runs are short."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if (count := len(columns[0])) > 1 and all(map(_is_plain, columns)):
        changes = reduce(pc.or_, (pc.not_equal(cells[1:], cells[:-1]) for cells in columns))
        if _SHORTEST_RUNS * changes.true_count < count:
            ends = pc.indices_nonzero(changes)
            lengths: Any = np.diff(
                np.from_dlpack(ends).view(np.int64), prepend=-1, append=count - 1
            )
            lasts = (pa.concat_arrays([cells.take(ends), cells[-1:]]) for cells in columns)
            return list(map(coded, lasts)), lengths
    return list(map(coded, columns)), None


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
        self._first: Sequence[Any] = ()  # labels that need looking up only if more rows come
        self._numbers: dict[Any, int] = {}

    @property
    def labels(self) -> list[Any]:
        return list(self._first or self._numbers)

    def __len__(self) -> int:
        return len(self._first or self._numbers)

    def of(self, columns: Sequence[Coded]) -> Codes:
        """Each row's group, or -1 if it lacks a label."""
        codes, labels, is_numbered = columns[0] if len(columns) == 1 else _combined(columns)
        if is_numbered and not len(self):
            self._first = labels
            return codes
        self._numbers.update(zip(self._first, range(len(self._first))))
        self._first = ()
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
