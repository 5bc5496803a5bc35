"""Some of a batch's curves, perhaps weighed anew, wherever the batch is kept."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from symfit.data.rows.chunk import Curves
from symfit.data.rows.groups import Groups, Part, thinned
from symfit.data.rows.stores import GivenRows, Rows
from symfit.data.table import Floats


def _weighed(curves: Curves, factors: Floats, selector: int) -> Curves:
    """`factors` has a row for each curve, and one column, or one for each part of the model."""
    chunk, count = curves.chunk, len(curves.spans)

    def full(column: Floats) -> Floats:
        return column if len(column) == chunk.size else np.tile(column, count)

    parts = full(chunk.variables[selector]).astype(np.intp) if factors.shape[1] > 1 else 0
    weights = factors[np.repeat(np.arange(count), curves.sizes), parts]
    weights *= 1.0 if chunk.weights is None else full(chunk.weights)
    return curves._replace(chunk=chunk._replace(weights=weights))


def _on_chosen(function: Callable[..., Any], selector: int, part: Part, given: Any) -> list[Any]:
    is_chosen, factors, extra = given
    if not len(places := np.flatnonzero(is_chosen)):
        return []
    curves = part.curves if factors is None else _weighed(part.curves, factors, selector)
    chosen = Part(curves.some(places), places.tolist(), part.dropped[places])
    if not is_chosen.all():  # the curves of a part follow one another with no rows between
        chosen = chosen._replace(curves=thinned(curves.chunk.size, chosen))
    return [function(chosen, *extra)]


class ChosenGroups(Groups):
    """Only to fit: a part with no chosen curve is passed over, and the labels are lost."""

    def __init__(
        self, whole: Groups, firsts: Any, is_chosen: Any, factors: Floats | None = None
    ) -> None:
        """`firsts` holds the first curve of each of the whole's parts, and then their number."""
        self._whole, self.reading = whole, whole.reading
        self._masks = np.split(is_chosen, firsts[1:-1])
        self._factors = None if factors is None else np.split(factors, firsts[1:-1])

    def by_part(self, values: Any) -> list[Any]:
        """From an entry for each of the whole's curves, the `each` that `map` takes."""
        pieces = np.split(values, np.cumsum([len(mask) for mask in self._masks[:-1]], dtype=int))
        return [piece[mask] for piece, mask in zip(pieces, self._masks) if mask.any()]

    def map(self, function: Callable[..., Any], each: Sequence[Any] | None = None) -> list[Any]:
        entries = iter(each or ())
        by_part: Sequence[Any] = self._factors or [None] * len(self._masks)
        given = [
            (mask, factors, (next(entries),) if each and mask.any() else ())
            for mask, factors in zip(self._masks, by_part)
        ]
        selector = len(self.reading.binding.equation.variables)
        found = self._whole.map(partial(_on_chosen, function, selector), given)
        return [answer for answers in found for answer in answers]


def _itself(part: Part) -> Part:
    return part


class GatheredGroups(Groups):
    """Parts that were on disk or on workers, in memory for many short passes."""

    def __init__(self, whole: Groups) -> None:
        self.reading, self.origins, self.left_out = whole.reading, whole.origins, whole.left_out
        self._parts, self.is_borrowed = whole.map(_itself), False

    def map(self, function: Callable[..., Any], each: Sequence[Any] | None = None) -> list[Any]:
        return list(map(function, self._parts, *([] if each is None else [each])))

    def one(self, part: int, curve: int) -> Rows:
        return GivenRows(self._parts[part].curves.one(curve), self.reading, self.origins)
