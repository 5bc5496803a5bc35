"""The observations as the user gave them, gaps and all, so that answers can lie as they did."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from symfit.data.rows.chunk import Chunk, concatenate
from symfit.data.rows.origins import Origins, counted
from symfit.data.rows.reading import Reading
from symfit.errors import SymfitError


class Given(NamedTuple):
    """A grid with a line for each row, and a cell in it for each of the row's observations."""

    chunk: Chunk  # the cells that count, line by line
    counts: Any  # a mask of the grid: which those are
    is_lent: bool = False  # they are read from the caller's memory, which may have changed

    def laid_out(self, values: Any) -> Any:
        """From one value for each cell that counts."""
        if values.size == self.counts.size:
            return values.reshape(self.counts.shape)
        grid = np.full(self.counts.shape, np.nan)
        grid[self.counts] = values
        return grid


def height_of(reading: Reading) -> int:
    """How many observations one row holds."""
    return len(reading.binding.stack.labels) if reading.binding.stack else 1


def check_is_local(reading: Reading, is_remote: bool) -> None:
    if is_remote and not reading.table.paths:
        raise SymfitError(
            "The rows of a Dask frame stay on its workers, and so have no fitted values or "
            "residuals here. Call predict() in the frame's map_partitions."
        )


def given_in(reading: Reading, chunks: Iterable[Chunk], origins: Origins) -> Given:
    """`chunks` holds the rows of the table that meet its condition, as they are read."""
    chunk = counted(concatenate(list(chunks)), origins)
    masks = list(reading.filtered.masks()) if reading.filtered else [np.ones(chunk.size, bool)]
    return Given(
        chunk, np.concatenate(masks).reshape(-1, height_of(reading)), reading.table.borrows_arrays
    )


def _checksum(chunk: Chunk) -> list[int]:
    """For each column, in any order. A shorter one is repeated along the rows."""
    sums = ((int(np.ascontiguousarray(c).view(np.uint64).sum()), c.size) for c in chunk.columns)
    return [total * (chunk.response.size // max(size, 1)) % 2**64 for total, size in sums]


def check_as_fitted(given: Chunk, fitted: Chunk, is_sigma: bool, is_used: Any = True) -> None:
    """The caller may have edited data that were too large to copy, beside rows that were not."""
    for column in given.columns:
        is_used = is_used & ~np.isnan(column)
    is_used = is_used if given.weights is None or is_sigma else is_used & (given.weights != 0)
    used = given.each(lambda column: np.broadcast_to(column, is_used.shape)[is_used])
    if _checksum(used) != _checksum(fitted):
        raise SymfitError(
            "The data have changed since the fit, and were too large to keep a copy of. Fit again."
        )
