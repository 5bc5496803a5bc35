"""Rows of float64 columns: the only form in which the solver sees data."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from symfit.data.table import Floats

Indices = NDArray[np.int64]


class Chunk(NamedTuple):
    variables: tuple[Floats, ...]
    response: Floats
    weights: Floats | None = None  # or standard deviations

    @property
    def size(self) -> int:
        return len(self.response)

    @property
    def columns(self) -> tuple[Floats, ...]:
        return (*self.variables, self.response, *(() if self.weights is None else (self.weights,)))

    def each(self, change: Callable[[Floats], Floats]) -> Chunk:
        weights = None if self.weights is None else change(self.weights)
        return Chunk(tuple(map(change, self.variables)), change(self.response), weights)

    def copy(self) -> Chunk:
        return self.each(np.copy)

    def take(self, rows: Any) -> Chunk:
        return self.each(itemgetter(rows))

    def without(self, variable: int) -> Chunk:
        return self._replace(variables=self.variables[:variable] + self.variables[variable + 1 :])

    def spread(self, size: int) -> Chunk:
        """At most `size` rows from all over the chunk."""
        return self if self.size <= size else self.take(_spread(self.size, size))

    def in_order(self, variable: int = 0) -> Chunk:
        if not self.variables:
            return self
        return self.take(self.variables[variable].argsort(kind="stable"))


def _jitter(count: int) -> Floats:
    """SplitMix64 (Steele, Lea and Flood, 2014), since `numpy.random` is slow to load."""
    bits = np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return (bits >> np.uint64(11)) * 2.0**-53


@lru_cache(maxsize=8)
def _spread(rows: int, size: int) -> Indices:
    """One row from each stretch, at an irregular place so that no period can hide or alias."""
    edges = np.arange(size + 1) * rows // size
    picks = edges[:-1] + (_jitter(size) * np.diff(edges)).astype(np.int64)
    picks[0], picks[-1] = 0, rows - 1
    return picks


def concatenate(chunks: Sequence[Chunk]) -> Chunk:
    if len(chunks) == 1:
        return chunks[0]
    columns = [np.concatenate(parts) for parts in zip(*(chunk.columns for chunk in chunks))]
    count = len(chunks[0].variables)
    return Chunk(tuple(columns[:count]), *columns[count:])


class Curves(NamedTuple):
    """Many curves, each a stretch of one chunk. A shorter column is one that they all share."""

    chunk: Chunk
    spans: Indices  # each curve's first row, and the row after its last

    @staticmethod
    def of_one(chunk: Chunk) -> Curves:
        return Curves(chunk, np.array([[0, chunk.size]]))

    def some(self, which: Any) -> Curves:
        """They keep the whole chunk."""
        return Curves(self.chunk, self.spans[which])

    @property
    def sizes(self) -> Indices:
        return self.spans[:, 1] - self.spans[:, 0]

    def variables_at(self, rows: Indices) -> list[Floats]:
        """`rows` has a column for each curve, and counts from that curve's first row."""
        size, firsts = self.chunk.size, self.spans[:, 0]
        return [v[firsts + rows] if len(v) == size else v[rows] for v in self.chunk.variables]

    def without_ends(self, count: int) -> Curves:
        """Less so many rows at each end of each."""
        size = self.chunk.size
        chunk = self.chunk.each(lambda column: column if len(column) == size else column[count:])
        return Curves(chunk, self.spans + np.array([count, -count]))

    def one(self, curve: int) -> Chunk:
        first, last = self.spans[curve]
        size = self.chunk.size
        return self.chunk.each(lambda column: column[first:last] if len(column) == size else column)
