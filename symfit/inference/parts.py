"""One part of a fit, seen as a fit of one real response, so that the same code can show it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.rows.stores import Answer, Rows
from symfit.data.table import Column, Floats
from symfit.engine.core import state
from symfit.inference.fitted import Fitted
from symfit.inference.responses import Figures, figures_of


def _of_part(selector: int, place: int, chunk: Chunk) -> Chunk:
    return chunk.without(selector).take(chunk.variables[selector] == place)


def _if_any(
    select: Callable[[Chunk], Chunk], function: Callable[[Chunk], Answer], chunk: Chunk
) -> list[Answer]:
    own = select(chunk)
    return [function(own)] if own.size else []


class _PartRows(Rows):
    def __init__(self, whole: Rows, select: Callable[[Chunk], Chunk], is_empty: bool) -> None:
        self._whole, self._select = whole, select
        self.origins, self.is_borrowed = whole.origins, whole.is_borrowed
        if whole.chunk is not None or is_empty:
            self.chunk = select(whole.head())

    def map(self, function: Callable[[Chunk], Answer]) -> Iterator[Answer]:
        if self.chunk is not None:
            return iter([function(self.chunk)])
        found = self._whole.map(partial(_if_any, self._select, function))
        return (answer for answers in found for answer in answers)

    def head(self) -> Chunk:
        return self.sample(state.FEW_ROWS)


class FittedPart(Fitted):
    """A response, or half of a complex one. The parameters and the extent are the whole fit's."""

    def __init__(self, whole: Fitted, place: int) -> None:
        super().__init__(whole.estimate)
        self.whole, self.place, self.equation = whole, place, whole.equation.of_part(place)
        self._select = partial(_of_part, len(self.equation.variables), place)

    def __reduce__(self) -> tuple[Any, ...]:
        return FittedPart, (self.whole, self.place)

    def without_rows(self) -> Fitted:
        return FittedPart(self.whole.without_rows(), self.place)

    @property
    def rows(self) -> Rows:
        if self._rows is None:
            self._rows = _PartRows(self.whole.rows, self._select, is_empty=not self.n)
        return self._rows

    def kept_rows(self, size: int) -> Chunk | None:
        kept = self.whole.kept_rows(size * len(self.whole.equation.parts))
        own = kept and self._select(kept)
        return own.spread(size) if own and own.size else None

    def rows_for_noise(self) -> Chunk:
        sample = self.solution.sample
        if sample is None or self.kept_rows(state.FEW_ROWS) or self.whole.has_rows:
            return super().rows_for_noise()
        return self._select(sample)  # none: a group may lack one of the responses

    def unchecked_rows(self, size: int) -> Chunk | None:
        rows = self.whole.unchecked_rows(size)
        return rows and self._select(rows)

    @property
    def n(self) -> int:
        if self.status == "failed":  # which leaves no figures
            return self._select(self.whole.rows.whole()).size
        return int(self.outcome.parts[self.place, state.ROWS])

    @property
    def sse(self) -> float:
        return float(figures_of(self.problem, self.outcome, [self.place]).sse)

    @property
    def r2(self) -> float:
        return float(figures_of(self.problem, self.outcome, [self.place]).r2)

    @property
    def response(self) -> str:
        return self.labels.part_header(self.place)

    @property
    def response_column(self) -> Column:
        return self.labels.columns[self.labels.part_column(self.place)]

    @property
    def _of_response(self) -> Figures:
        return self.whole.responses[self.equation.responses[self.equation.parts[0].response].name]

    @property
    def dispersion(self) -> float:
        if self.problem.levels > 1 and self.joint_sse is None:  # a level that no rows may have set
            return float(self._of_response.noise**2)
        return self.whole.dispersion / float(self.outcome.factors[self.place]) ** 2

    def curve(self, arrays: Sequence[Any], with_errors: bool = False) -> Floats:
        count = len(self.equation.variables)
        selector = np.broadcast_to(float(self.place), np.shape(arrays[0]) if arrays else ())
        return self.whole.curve([*arrays[:count], selector, *arrays[count:]], with_errors)


def parts_of(fit: Fitted) -> list[Fitted]:
    """In the order of `Equation.parts`. A fit of one real response is its own only part."""
    if fit.equation.selector is None:
        return [fit]
    return [FittedPart(fit, place) for place in range(len(fit.equation.parts))]
