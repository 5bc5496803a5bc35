"""Refuse rows that the stated noise cannot have, and turn successes into shares of their trials."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from symfit.data.selection.binding import Binding
from symfit.data.selection.wrappers import Wrapper
from symfit.data.table import Floats, Table
from symfit.errors import SymfitError, option

Locate = Callable[[Any, int], str]  # names the first place of a mask, in a column


def with_noise(binding: Binding, name: str) -> Binding:
    equation, noise = binding.equation, option("noise", name)
    if equation.is_implicit or any(curve.is_complex for curve in equation.curves):
        kind = "An implicit curve has no" if equation.is_implicit else "A complex curve has no real"
        raise SymfitError(f"{kind} response for {noise} to describe. Leave that out.")
    if equation.is_transformed:
        raise SymfitError(
            f"{noise} describes the response as it was measured, so the left side must be its bare "
            "name. Move the transformation to the right side, as its inverse."
        )
    return binding._replace(noise=name)


def judged_columns(binding: Binding) -> list[int]:
    """Those that `admitted` looks at."""
    is_formula = binding.weighing is not None and not binding.weighing.has_fit
    sources = binding.supplies[0].sources if is_formula else []
    weights = [] if binding.weights is None else [binding.weights]
    return [binding.response, *weights, *sources]


def _faults(binding: Binding, arrays: Mapping[int, Floats]) -> Iterator[tuple[Any, int, str]]:
    """Masks of wrong rows, each with its column and what is wrong."""
    column, noise, response = binding.response, binding.noise, arrays[binding.response]
    if noise and not response.min(initial=1.0) >= (
        np.finfo(float).tiny if noise == "relative" else 0
    ):
        if noise == "relative":
            other = option("sigma", "0.1+0.02*abs(fit)")
            complaint = f"is not positive, as {option('noise', noise)} needs. Use one like {other}."
            yield response <= 0, column, complaint
        remedy = "Fit the raw counts, with any background as a term of the formula."
        yield response < 0, column, f"is negative, and so is no count. {remedy}"
    if binding.weights is None:
        return
    weights = arrays[binding.weights]
    if binding.weighing:  # which has no `fit`, or the rows would have no weights
        has_gap = np.isnan(response)
        for source in binding.supplies[0].sources:
            has_gap = has_gap | np.isnan(arrays[source])
        text, size = binding.supplies[0].title, "a positive number"
        is_wrong = ~(has_gap | np.isfinite(weights)) | (weights < 0)
        is_wrong |= (weights == 0) & binding.weighing.is_sigma
        remedy = f"Write fit in place of y, or leave the row out with {option('where')}."
        remedy = remedy if column in binding.supplies[0].sources else "Change the formula."
        place = binding.weights if binding.supplies[0].sources else column
        yield (
            is_wrong & ~np.isnan(response),
            place,
            f"gives {text} a value that is not {size}. {remedy}",
        )
    if noise == "binomial":
        yield weights < 0, binding.weights, "is negative, and so is no number of trials."
        remedy = f"Check {option('trials')}; it counts successes and failures together."
        yield response > weights, column, f"is more successes than the row has trials. {remedy}"


@np.errstate(all="ignore")
def admitted(binding: Binding, arrays: Mapping[int, Floats], locate: Locate) -> dict[int, Floats]:
    """The columns that change on their way to the fit."""
    for is_wrong, column, complaint in _faults(binding, arrays):
        if is_wrong.any():
            raise SymfitError(f"{locate(is_wrong, column)} {complaint}")
    response = arrays[binding.response]
    if binding.weights is None:
        return {}
    weights = arrays[binding.weights]
    if binding.noise == "binomial":
        return {binding.response: response / weights}
    return (
        {binding.weights: np.where(np.isinf(weights), np.nan, weights)} if binding.weighing else {}
    )


class Admitted(Wrapper):
    """Only `numbers` changes."""

    def __init__(self, table: Table, binding: Binding) -> None:
        super().__init__(table)
        self._binding = binding

    def numbers(self, wanted: Sequence[int]) -> Iterator[list[Floats]]:
        binding, first = self._binding, 0
        if binding.response not in wanted:
            yield from self._table.numbers(wanted)
            return

        def locate(mask: Any, column: int) -> str:
            return self.locate(first + int(mask.argmax()), column)

        read = list(dict.fromkeys([*wanted, *judged_columns(binding)]))
        for arrays in self._table.numbers(read):
            found = dict(zip(read, arrays))
            found |= admitted(binding, found, locate)
            yield [found[column] for column in wanted]
            first += len(arrays[0])

    def is_callers(self, column: int, values: Floats) -> bool:
        is_share = column == self._binding.response and self._binding.noise == "binomial"
        return not is_share and self._table.is_callers(column, values)
