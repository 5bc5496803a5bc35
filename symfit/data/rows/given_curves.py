"""Where the observations of a batch's curves lie among those that the user gave."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.rows.given import Given, check_is_local, given_in, height_of
from symfit.data.rows.groups import CurveArrays
from symfit.data.rows.labelling import Labelling
from symfit.data.rows.origins import Origins, counted
from symfit.data.rows.reading import Reading
from symfit.lazy import lazy


def _of_row(chunk: Chunk, kept: Any, height: int, origins: Origins, is_lent: bool) -> Given:
    counts = np.ones(chunk.size, bool) if kept is None else kept
    return Given(counted(chunk.take(counts), origins), counts.reshape(-1, height), is_lent)


def row_of(
    arrays: CurveArrays, reading: Reading, origins: Origins, curve: int
) -> Callable[[], Given]:
    """It holds on to that curve alone, and does its work when it is called."""

    def own(values: Any) -> Any:
        return values[curve] if values is not None and values.ndim > 1 else values

    chunk, height = arrays.chunk.each(own), height_of(reading)
    return partial(_of_row, chunk, own(arrays.kept), height, origins, bool(arrays.lent))


class TableCurves:
    """The table is read once more, for all its groups, when the first of them is wanted."""

    def __init__(self, reading: Reading, origins: Origins, labels: Sequence[Any], is_remote: bool):
        self._reading, self._origins, self._labels = reading, origins, labels
        self._is_remote = is_remote

    @lazy
    def whole(self) -> tuple[Given, Any]:
        """With the curve of each observation, or -1."""
        check_is_local(self._reading, self._is_remote)
        labelling = Labelling(self._reading)
        _, chunks, codes = zip(*labelling.labelled())
        places = {label: curve for curve, label in enumerate(self._labels)}
        curves = np.array([*(places.get(label, -1) for label in labelling.labels), -1])
        return given_in(self._reading, chunks, self._origins), curves[np.concatenate(codes)]

    @lazy
    def _by_curve(self) -> tuple[Any, Any, Any]:
        given, curves = self.whole
        order = curves.argsort(kind="stable")
        firsts = curves[order].searchsorted(np.arange(len(self._labels) + 1))
        return order, firsts, np.flatnonzero(given.counts)

    def of(self, curve: int) -> Given:
        """The rows that have its label; or all rows, where each curve is a column."""
        (given, _), (order, firsts, cells) = self.whole, self._by_curve
        own, binding = order[firsts[curve] : firsts[curve + 1]], self._reading.binding
        rows, height = given.counts.shape
        lines, places = np.divmod(cells[own], height)
        if not (binding.stack and binding.by == (binding.stack.label_column,)):
            distinct, lines = np.unique(lines, return_inverse=True)
            rows = len(distinct)
        if not binding.equation.selector:
            distinct, places = np.unique(places, return_inverse=True)
            height = max(len(distinct), 1)
        counts = np.zeros((rows, height), bool)
        counts[lines, places] = True
        return Given(given.chunk.take(own), counts, given.is_lent)
