"""Find where residuals ask for a peak, by matching boxes of every place and width to them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from symfit.data.table import Floats

# Each size of box is so many times the last, and boxes of a size lie so many to their own length.
_GROWTH, _OVERLAP = 1.5, 4
# The box that best matches a Gaussian is so many of its full widths long, and holds this share of
# its area.
_BOX_WIDTHS, _BOX_SHARE = 1.19, 0.84
# Two bumps are one if they overlap and their widths are within this factor.
_SAME_WIDTH = 2.5
# Residuals under a peak are summed between these distances from its centre, in widths.
_STRETCHES = np.linspace(-1.2, 1.2, 9)


class Bump(NamedTuple):
    area: float
    centre: float
    width: float
    gain: float  # about what it would take from the summed squares


class Boxes:
    """They are counted in distinct values of x, so that they suit uneven rows."""

    def __init__(self, x: Floats) -> None:
        values, self._place = np.unique(x, return_inverse=True)
        self.x, self._order = x, x.argsort(kind="stable")
        self._sorted = x[self._order]
        self.low, self.high, count = float(values[0]), float(values[-1]), len(values)
        gaps = np.diff(values) if count > 1 else np.ones(1)
        self.span, self.spacing = self.high - self.low or 1.0, float(np.median(gaps))
        edges = np.r_[values - np.r_[gaps[0], gaps][:count] / 2, values[-1] + gaps[-1] / 2]
        powers = np.arange(np.log(count) / np.log(_GROWTH) + 1)
        sizes = np.unique(np.round(_GROWTH**powers).astype(int).clip(min(2, count), count))
        firsts = [np.arange(0, count - size + 1, max(size // _OVERLAP, 1)) for size in sizes]
        lengths = np.repeat(sizes, list(map(len, firsts)))
        first = np.concatenate(firsts)
        last = first + lengths
        self._inner = first, last
        self._outer = np.maximum(first - lengths, 0), np.minimum(last + lengths, count)
        self._centres, self._lengths = (edges[first] + edges[last]) / 2, edges[last] - edges[first]

    def _sums(self, values: Floats) -> tuple[Floats, Floats]:
        """Within each box, and within the box and its flanks."""
        totals = np.r_[0.0, np.bincount(self._place, values).cumsum()]
        (a, b), (c, d) = self._inner, self._outer
        return totals[b] - totals[a], totals[d] - totals[c]

    def _matches(self, residuals: Floats, effect: Floats) -> tuple[Floats, Floats]:
        """Each box's height and gain. `effect` is what a unit of height takes from each residual.

        A box is measured against its flanks as well as against zero, since the baseline and the
        other peaks have risen to make up for what is missing.
        """
        pull, wide_pull = self._sums(effect * residuals)
        weight, wide_weight = self._sums(effect * effect)
        share = weight / wide_weight
        own_pull, own_weight = pull - share * wide_pull, weight * (1 - share)
        plain = np.where(weight > 0, pull * abs(pull) / weight, 0.0)
        contrast = np.where(own_weight > 0, own_pull * abs(own_pull) / own_weight, 0.0)
        heights = np.where(contrast > plain, own_pull / own_weight, pull / weight)
        return heights, np.maximum(plain, contrast)

    def _bump(self, box: int, heights: Floats, gains: Floats) -> Bump:
        length, height = self._lengths[box], heights[box] if gains[box] > 0 else 0.0
        return Bump(
            height * length / _BOX_SHARE, self._centres[box], length / _BOX_WIDTHS, gains[box]
        )

    def bumps(self, residuals: Floats, effect: Floats, count: int) -> list[Bump]:
        """The likeliest first, and one at least."""
        heights, gains = self._matches(residuals, effect)
        centres, lengths, found = self._centres, self._lengths, list[Bump]()
        while len(found) < count and (gains[best := int(gains.argmax())] > 0 or not found):
            found.append(self._bump(best, heights, gains))
            is_alike = (lengths < _SAME_WIDTH * lengths[best]) & (
                lengths[best] < _SAME_WIDTH * lengths
            )
            gains[is_alike & (2 * abs(centres - centres[best]) < lengths + lengths[best])] = 0.0
        return found

    def at(self, centre: float, residuals: Floats, effect: Floats) -> Bump:
        """The likeliest with this centre."""
        heights, gains = self._matches(residuals, effect)
        is_near = _OVERLAP * abs(self._centres - centre) <= self._lengths
        best = int(np.where(is_near, gains, -np.inf).argmax())
        return self._bump(best, heights, gains)._replace(centre=centre)

    def patterns(self, residuals: Floats, centres: Floats, widths: Floats) -> Floats:
        """For each peak, about what a curve with more freedom could take from the squares."""
        edges = self._sorted.searchsorted(centres[:, None] + widths[:, None] * _STRETCHES)
        totals = np.r_[0.0, residuals[self._order].cumsum()]
        return (np.diff(totals[edges]) ** 2 / np.diff(edges).clip(1)).sum(axis=1)
