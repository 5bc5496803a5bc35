"""Columns that the pass reads, and that are worked out from those of the table."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from symfit.data.selection.wrappers import Wrapper
from symfit.data.table import Column, Floats, Table
from symfit.errors import SymfitError
from symfit.formula.language.parse import parse
from symfit.formula.language.tree import evaluate


class Supply(NamedTuple):
    title: str
    formula: str
    columns: tuple[tuple[str, int], ...] = ()  # for each name in it
    gates: tuple[int, ...] = ()  # a gap in one of these makes it 0
    is_sigma: bool = False  # of a variable

    @classmethod
    def of_column(cls, title: str, column: int) -> Supply:
        return cls(title, "value", (("value", column),))

    @property
    def sources(self) -> list[int]:
        return [*(column for _, column in self.columns), *self.gates]

    @np.errstate(all="ignore")
    def values(self, arrays: Mapping[int, Floats] | Sequence[Floats], size: int) -> Any:
        named = {name: arrays[column] for name, column in self.columns}
        values = evaluate(parse(self.formula).model, named)
        for gate in self.gates:
            values = np.where(np.isnan(arrays[gate]), 0.0, values)
        return values if np.ndim(values) else np.full(size, values)


def check_sigmas(
    sigmas: Sequence[Floats], is_implicit: bool, locate: Callable[[int, Any], str]
) -> None:
    """Of the variables. `locate` names the first place of a mask, for one of them."""
    for place, sigma in enumerate(sigmas):
        if (is_negative := sigma < 0).any():
            raise SymfitError(
                f"{locate(place, is_negative)} cannot be the error of a variable. "
                "A sigma is positive, or 0 for an exact value."
            )
    if is_implicit and sigmas:
        is_exact = np.logical_and.reduce([sigma == 0 for sigma in np.broadcast_arrays(*sigmas)])
        if is_exact.any():
            raise SymfitError(
                f"{locate(0, is_exact)} leaves its row with no error in any variable, so that it "
                "has no distance from an implicit curve. Give one of them a positive sigma."
            )


class Supplied(Wrapper):
    """The supplied columns follow the table's own. Only `numbers` gives them."""

    def __init__(self, table: Table, supplies: Sequence[Supply], anchor: int, is_implicit: bool):
        super().__init__(table)
        self._supplies = dict(enumerate(supplies, len(table.columns)))
        self._anchor, self._is_implicit = anchor, is_implicit  # any column, to count the rows by
        self.columns = (*table.columns, *(Column(each.title, "number") for each in supplies))

    def numbers(self, wanted: Sequence[int]) -> Iterator[list[Floats]]:
        supplies = {column: self._supplies[column] for column in wanted if column in self._supplies}
        own = [column for column in wanted if column not in supplies]
        sources = (column for supply in supplies.values() for column in supply.sources)
        read, first = list(dict.fromkeys([*own, *sources])) or [self._anchor], 0
        sigmas = [column for column, supply in supplies.items() if supply.is_sigma]

        def locate(place: int, mask: Any) -> str:
            return self.locate(first + int(mask.argmax()), sigmas[place])

        for arrays in self._table.numbers(read):
            found, size = dict(zip(read, arrays)), len(arrays[0])
            found |= {column: supply.values(found, size) for column, supply in supplies.items()}
            check_sigmas([found[column] for column in sigmas], self._is_implicit, locate)
            yield [found[column] for column in wanted]
            first += size

    def _source(self, column: int) -> int:
        if column not in self._supplies:
            return column
        return (*self._supplies[column].sources, self._anchor)[0]

    def locate(self, row: int, column: int) -> str:
        return self._table.locate(row, self._source(column))

    def is_callers(self, column: int, values: Floats) -> bool:
        supply = self._supplies.get(column)
        is_new = supply is not None and (supply.formula != "value" or bool(supply.gates))
        return not is_new and self._table.is_callers(self._source(column), values)

    def day_first(self, column: int) -> bool | None:
        return None if column in self._supplies else self._table.day_first(column)
