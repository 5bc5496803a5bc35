"""Sum residuals in bins along one variable or several, and find the boxes that stand out."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.table import Floats

# Residuals are summed in about so many bins at most, a megabyte or two of sums, and then in ever
# coarser ones, down to the second figure.
_BINS, _FEWEST_BINS = 2**17, 128
# Bins finer than the rows keep a feature of one row apart from its neighbours.
BINS_A_ROW = 2
# More spots miss less, but slow the search that follows.
_SPOTS = 6
# A spot takes in so many of its widths on each side, to show a peak's flanks.
_FLANK = 2

Box = tuple[tuple[int, int], ...]  # for each axis, the first bin and the one after the last


class Grid(NamedTuple):
    axes: tuple[int, ...]  # the places of its variables
    extents: tuple[tuple[float, float], ...]
    side: int  # bins along each axis

    @classmethod
    def over(cls, axes: tuple[int, ...], extents: Any, rows: int) -> Grid:
        bins = min(max(1 << (BINS_A_ROW * rows).bit_length(), _FEWEST_BINS), _BINS)
        side = 1 << -(-(bins.bit_length() - 1) // len(axes))
        return cls(axes, tuple(extents[axis] for axis in axes), side)

    def _coordinates(self, chunk: Chunk) -> list[Any]:
        return [
            ((chunk.variables[axis] - low) * ((self.side - 1) / ((high - low) or 1.0))).astype(int)
            for axis, (low, high) in zip(self.axes, self.extents)
        ]

    def places(self, chunk: Chunk) -> Any:
        """Each row's bin, with the bins numbered in C order."""
        places, *others = self._coordinates(chunk)
        for coordinate in others:
            places = places * self.side + coordinate
        return places

    def totals(self, places: Any, values: Floats | None = None) -> Any:
        count = len(self.axes)
        return np.bincount(places, values, self.side**count).reshape([self.side] * count)

    def within(self, boxes: list[Box], chunk: Chunk) -> list[Chunk]:
        coordinates, found = self._coordinates(chunk) if boxes else [], []
        for box in boxes:
            inside = [(c >= first) & (c < last) for c, (first, last) in zip(coordinates, box)]
            found.append(chunk.take(np.all(inside, axis=0)))
        return found


def _coarser(totals: Floats) -> Floats:
    for axis in range(totals.ndim):
        before = (slice(None),) * axis
        totals = totals[*before, ::2] + totals[*before, 1::2]
    return totals


def _overlap(one: Box, other: Box) -> bool:
    return all(first < stop and start < last for (first, last), (start, stop) in zip(one, other))


def spots_in(counts: Floats, sums: Floats) -> tuple[list[Box], float]:
    """The boxes, of any size, whose mean residual stands out most; and the error in the first."""
    found: list[tuple[float, Box]] = []
    width = 1
    while counts.size >= _FEWEST_BINS:
        score = (sums * sums / np.maximum(counts, 1)).ravel()
        best = np.argpartition(-score, _SPOTS)[:_SPOTS]
        for value, place in zip(score[best], np.transpose(np.unravel_index(best, counts.shape))):
            box = tuple(((i - _FLANK) * width, (i + 1 + _FLANK) * width) for i in place.tolist())
            found.append((value, box))
        counts, sums, width = _coarser(counts), _coarser(sums), 2 * width
    spots: list[Box] = []
    for _, box in sorted(found, reverse=True):
        if len(spots) < _SPOTS and not any(_overlap(box, spot) for spot in spots):
            spots.append(box)
    return spots, max(found)[0]


def outermost(counts: Floats) -> list[Box]:
    """The first and the last bin that hold anything, if any do."""
    places = np.argwhere(counts).tolist()
    return [tuple((i, i + 1) for i in place) for place in places[:1] + places[-1:]]
