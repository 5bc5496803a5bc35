"""Many curves: the groups of a table, or the rows of a two-dimensional array."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from symfit.data.rows.chunk import Chunk, Curves, Indices, concatenate
from symfit.data.rows.reading import Origins, Reading, in_days
from symfit.data.rows.stores import NO_ROWS, GivenRows, Rows
from symfit.data.table import Floats
from symfit.errors import SymfitError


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


class Groups:
    """Curves in this process. `cluster.ClusterGroups` spreads them over workers."""

    def __init__(
        self, reading: Reading, part: Part, origins: Origins, is_borrowed: bool = False
    ) -> None:
        self.reading, self.origins, self._part = reading, origins, part
        self.is_borrowed = is_borrowed  # whether the rows can change behind our back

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


def _spans(counts: Indices) -> Indices:
    ends = np.cumsum(counts)
    return np.column_stack([ends - counts, ends])


def thinned(size: int, part: Part) -> Curves:
    """A copy of at most `size` evenly spaced rows of each curve."""
    (chunk, given), sizes = part.curves, part.curves.sizes
    counts = np.minimum(sizes, size)
    spans, curve = _spans(counts), np.repeat(np.arange(len(counts)), counts)
    places = (np.arange(len(curve)) - spans[curve, 0]) * (sizes - 1)[curve]
    places //= np.maximum(counts - 1, 1)[curve]
    rows = given[curve, 0] + places
    return Curves(chunk.each(lambda c: c[rows if len(c) == chunk.size else places]), spans)


def _label_codes(reading: Reading) -> tuple[Indices, list[Any]]:
    """Each row's group, numbered in order of first appearance, and -1 where it has none."""
    import pyarrow as pa

    assert reading.binding.by is not None
    arrays = [batch.column(0) for batch in reading.table.batches([reading.binding.by])]
    kinds = {array.type for array in arrays if array.null_count < len(array)} or {pa.string()}
    is_numeric = all(pa.types.is_integer(k) or pa.types.is_floating(k) for k in kinds)
    kind = kinds.pop() if len(kinds) == 1 else pa.float64() if is_numeric else pa.string()
    encoded = pa.concat_arrays([array.cast(kind) for array in arrays]).dictionary_encode()
    codes = np.from_dlpack(encoded.indices.fill_null(-1)).astype(np.int64)
    labels = encoded.dictionary.to_pylist()
    if not pa.types.is_floating(kind):
        return codes, labels
    for gap in [i for i, label in enumerate(labels) if label != label]:
        codes = np.where(codes == gap, -1, codes - (codes > gap))
        del labels[gap]
    return codes, [int(label) if label.is_integer() else label for label in labels]


def split_table(reading: Reading) -> Part:
    """With dates still in microseconds."""
    chunks = [chunk for _, chunk in reading.raw()]
    if not any(chunk.size for chunk in chunks):
        nothing = np.empty(0)
        empty = Chunk((nothing,) * len(reading.binding.variables), nothing)
        return Part(
            Curves(empty, np.empty((0, 2), dtype=np.int64)), [], np.empty(0, dtype=np.int64)
        )
    chunk = concatenate(chunks)
    (codes, labels), keep = _label_codes(reading), reading.usable(0, chunk)
    is_labelled = codes >= 0
    keep = is_labelled if keep is None else keep & is_labelled
    dropped = np.bincount(codes[is_labelled & ~keep], minlength=len(labels))
    if not keep.all():
        chunk, codes = chunk.take(keep), codes[keep]
    x, steps = chunk.columns[0], np.diff(codes)
    if (steps < 0).any() or ((steps == 0) & (x[1:] < x[:-1])).any():
        chunk = chunk.take(np.lexsort((x, codes)))
    spans = _spans(np.bincount(codes, minlength=len(labels)))
    return Part(Curves(chunk, spans), labels, dropped, int((~is_labelled).sum()))


def earliest(dated: list[int], part: Part) -> Origins:
    return {v: part.curves.chunk.variables[v].min(initial=np.inf) for v in dated}


def counted_in_days(origins: Origins, part: Part) -> Part:
    return part._replace(curves=part.curves._replace(chunk=in_days(part.curves.chunk, origins)))


def table_groups(reading: Reading) -> Groups:
    part = split_table(reading)
    if not part.curves.chunk.size:
        raise SymfitError(NO_ROWS)
    origins = earliest(reading.dated, part)
    chunk, is_borrowed = reading.kept(in_days(part.curves.chunk, origins))
    part = part._replace(curves=part.curves._replace(chunk=chunk))
    return Groups(reading, part, origins, is_borrowed)


def array_groups(reading: Reading, given: CurveArrays) -> Groups:
    arrays = given.chunk
    count, length = arrays.response.shape
    origins = {v: float(np.nanmin(arrays.variables[v])) for v in reading.dated}
    arrays = in_days(arrays, origins)
    if arrays.variables and not (np.diff(arrays.variables[0]) >= 0).all():
        order = np.atleast_2d(arrays.variables[0].argsort(axis=-1, kind="stable"))
        arrays = arrays.each(
            lambda a: (
                a[..., order[0]]
                if len(order) == 1
                else np.take_along_axis(np.atleast_2d(a), order, 1)
            )
        )
    counts = np.full(count, length)
    with np.errstate(all="ignore"):
        has_gaps = any(np.isnan(column.min()) for column in arrays.columns)
    if has_gaps or (
        arrays.weights is not None and not reading.is_sigma and not arrays.weights.all()
    ):
        arrays = arrays.each(lambda column: np.broadcast_to(column, (count, length)))
        keep = ~np.logical_or.reduce([np.isnan(column) for column in arrays.columns])
        if arrays.weights is not None and not reading.is_sigma:
            keep &= arrays.weights != 0
        arrays, counts = arrays.take(keep), keep.sum(axis=1)
    part = Part(Curves(arrays.each(np.ravel), _spans(counts)), range(count), length - counts)
    columns = part.curves.chunk.columns
    is_borrowed = any(np.may_share_memory(own, lent) for own in columns for lent in given.lent)
    return Groups(reading, part, origins, is_borrowed)
