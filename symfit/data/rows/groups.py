"""Many curves: the groups of a table, or the rows of a two-dimensional array."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from symfit.data.rows.chunk import Chunk, Curves, Indices
from symfit.data.rows.labelling import Labelling, all_rows, in_order
from symfit.data.rows.origins import Origins, counted
from symfit.data.rows.reading import Reading, is_plainly_usable
from symfit.data.rows.stores import GivenRows, Rows
from symfit.data.selection.melting import Melted
from symfit.data.table import Floats


class Part(NamedTuple):
    """Whole curves, each in the order of its first variable."""

    curves: Curves
    labels: Sequence[Any]
    dropped: Indices  # by curve
    unlabelled: int = 0  # rows that belong to no group


class CurveArrays(NamedTuple):
    """The response has a row for each curve; each other array is like it, or like one row."""

    chunk: Chunk
    lent: Sequence[Floats]  # those that are the caller's memory, too large to copy
    kept: Any = None  # with a condition, a mask like one of the arrays
    shape: tuple[int, ...] = ()  # of the axes along which the caller's curves lay


class Groups:
    """Curves in memory. `SpilledGroups` keeps them on disk, and `ClusterGroups` on workers."""

    stray = 0  # rows without a label that are in no part
    arrays: CurveArrays | None = None  # as they were given, if the curves came so

    def __init__(
        self, reading: Reading, part: Part, origins: Origins, is_borrowed: bool, left_out: int
    ) -> None:
        self.reading, self.origins, self._part = reading, origins, part
        self.is_borrowed = is_borrowed  # whether the rows can change behind our back
        self.left_out = left_out  # rows that do not meet the condition

    def map(self, function: Callable[..., Any], each: Sequence[Any] | None = None) -> list[Any]:
        """Apply a function to each part, and to that part's entry of `each`."""
        return [function(self._part, *(each or ()))]

    def one(self, part: int, curve: int) -> Rows:
        """The rows of one curve of one part."""
        return GivenRows(self._part.curves.one(curve), self.reading, self.origins, self.is_borrowed)

    def common_weights(self) -> Chunk | None:
        """The variables and the weights with a response of NaN, if all curves have the same."""
        variables, response, weights = self._part.curves.chunk
        if weights is None or any(len(each) == len(response) for each in (*variables, weights)):
            return None
        return Chunk(variables, np.full(len(weights), np.nan), weights)


class GroupsInHand(Groups):
    """Some curves of a batch, only to fit."""

    def __init__(self, curves: Curves) -> None:
        self._part = Part(curves, range(count := len(curves.spans)), np.zeros(count, np.int64))


def spans_of(counts: Indices) -> Indices:
    spans = np.empty((len(counts), 2), dtype=np.int64)
    spans[:, 0] = np.cumsum(counts, out=spans[:, 1]) - counts
    return spans


def gathered(curves: Curves, which: Indices) -> Curves:
    """A copy of some curves, each with all its columns."""
    chunk, given = curves.chunk, curves.spans[which]
    spans = spans_of(sizes := given[:, 1] - given[:, 0])
    places = np.arange(sizes.sum()) - np.repeat(spans[:, 0], sizes)
    rows = places + np.repeat(given[:, 0], sizes)
    return Curves(chunk.each(lambda c: c[rows if len(c) == chunk.size else places]), spans)


def thinned(size: int, part: Part) -> Curves:
    """A copy of at most `size` evenly spaced rows of each curve."""
    (chunk, given), sizes = part.curves, part.curves.sizes
    counts = np.minimum(sizes, size)
    spans, curve = spans_of(counts), np.repeat(np.arange(len(counts)), counts)
    places = (np.arange(len(curve)) - spans[curve, 0]) * (sizes - 1)[curve]
    places //= np.maximum(counts - 1, 1)[curve]
    rows = given[curve, 0] + places
    return Curves(chunk.each(lambda c: c[rows if len(c) == chunk.size else places]), spans)


def _split_columns(reading: Reading) -> Part | None:
    """The curves of a wide table as they lie, if each is one column and all have the same x."""
    table, binding, stack = reading.table, reading.binding, reading.binding.stack
    if not (stack and isinstance(table, Melted) and binding.by == (stack.label_column,)):
        return None
    columns, labels = reading.columns, stack.names
    if len(labels) < len(stack.labels) or columns[0] >= stack.width or stack.width in columns:
        return None
    chunk = reading.chunk_of(table.unmelted(columns))
    shape, x, keep = (len(labels), len(chunk.columns[0])), chunk.columns[0], None
    if not is_plainly_usable(chunk):
        melted = chunk.each(lambda column: np.broadcast_to(column, shape).T.ravel())
        keep = reading.usable(0, melted)
    order: Any = slice(None) if (x[1:] >= x[:-1]).all() else x.argsort(kind="stable")
    chunk, sizes = chunk.each(lambda column: column[..., order]), np.full(*shape)
    if keep is not None:
        keep = keep.reshape(shape[::-1]).T[:, order]
        chunk, sizes = chunk.each(lambda c: np.broadcast_to(c, shape)[keep]), keep.sum(axis=1)
    return Part(Curves(chunk.each(np.ravel), spans_of(sizes)), labels, shape[1] - sizes)


def split_table(reading: Reading) -> Part:
    """With dates still in microseconds."""
    labelling = Labelling(reading)
    chunk, codes = all_rows(reading, labelling)
    spans = spans_of(labelling.sizes)
    curves = Curves(in_order(chunk, codes, spans), spans)
    return Part(curves, labelling.labels, labelling.dropped, labelling.unlabelled)


def earliest(dated: list[int], part: Part) -> dict[int, float]:
    return {v: part.curves.chunk.variables[v].min(initial=np.inf) for v in dated}


def counted_part(origins: Origins, part: Part) -> Part:
    return part._replace(curves=part.curves._replace(chunk=counted(part.curves.chunk, origins)))


def table_groups(reading: Reading) -> Groups:
    part = _split_columns(reading) or split_table(reading)
    if not part.curves.chunk.size:
        raise reading.no_rows(reading.left_out, part.dropped.sum() + part.unlabelled)
    origins = reading.origins(earliest(reading.dated, part))
    chunk, is_borrowed = reading.kept(counted(part.curves.chunk, origins))
    part = part._replace(curves=part.curves._replace(chunk=chunk))
    return Groups(reading, part, origins, is_borrowed, reading.left_out)


def _selected(reading: Reading, arrays: Chunk, kept: Any) -> tuple[Chunk, Indices]:
    """Without the points that a condition leaves out, or with gaps for them; and how many gaps."""
    count = len(arrays.response)
    if kept is not None and not kept.any():
        raise reading.no_rows(arrays.response.size, 0)
    if kept is None or kept.ndim == 1:
        arrays = arrays if kept is None else arrays.each(lambda column: column[..., kept])
        return arrays, np.zeros(count, dtype=np.int64)
    return arrays.each(lambda column: np.where(kept, column, np.nan)), (~kept).sum(axis=1)


def array_groups(reading: Reading, given: CurveArrays) -> Groups:
    arrays, blanked = _selected(reading, given.chunk, given.kept)
    count, length = arrays.response.shape
    left_out = given.chunk.response.size - count * length + int(blanked.sum())
    origins = reading.origins({v: np.nanmin(arrays.variables[v]) for v in reading.dated})
    arrays = counted(arrays, origins)
    if arrays.variables and not ((x := arrays.variables[0])[..., 1:] >= x[..., :-1]).all():
        order = np.atleast_2d(arrays.variables[0].argsort(axis=-1, kind="stable"))
        arrays = arrays.each(
            lambda a: (
                a[..., order[0]]
                if len(order) == 1
                else np.take_along_axis(np.atleast_2d(a), order, 1)
            )
        )
    counts = np.full(count, length)
    has_gaps = any(math.isnan(column.min()) for column in arrays.columns)
    if has_gaps or (
        arrays.weights is not None and not reading.is_sigma and not arrays.weights.all()
    ):
        arrays = arrays.each(lambda column: np.broadcast_to(column, (count, length)))
        keep = ~np.logical_or.reduce([np.isnan(column) for column in arrays.columns])
        if arrays.weights is not None and not reading.is_sigma:
            keep &= arrays.weights != 0
        arrays, counts = arrays.take(keep), keep.sum(axis=1)
    curves = Curves(arrays.each(np.ndarray.ravel), spans_of(counts))
    part = Part(curves, range(count), length - counts - blanked)
    columns = part.curves.chunk.columns
    is_borrowed = any(np.may_share_memory(own, lent) for own in columns for lent in given.lent)
    groups = Groups(reading, part, origins, is_borrowed, left_out)
    groups.arrays = given
    return groups
