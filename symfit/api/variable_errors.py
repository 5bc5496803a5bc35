"""Read `sigma_x=`, in any of the forms that a caller may pass."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from symfit.data.cells.values import kind_of
from symfit.errors import SymfitError


class GivenSigmas(NamedTuple):
    texts: tuple[str, ...] = ()  # as the command takes them
    arrays: tuple[tuple[str, Any], ...] = ()  # by the header that those call them


def _is_texts(given: Any) -> bool:
    if not (isinstance(given, list | tuple) and {*map(type, given)} == {str}):
        return False
    return "number" not in map(kind_of, given)


def given_sigmas(given: Any, has_table: bool) -> GivenSigmas:
    if isinstance(given, GivenSigmas):
        return given
    if _is_texts(given):
        return GivenSigmas(tuple(given))
    is_mapping = hasattr(given, "items") and np.ndim(given) != 1
    texts, arrays = [], []
    for name, each in given.items() if is_mapping else [("", given)]:
        if isinstance(each, int | np.integer) and each and has_table:
            raise SymfitError(
                f"With a table, sigma_x={each} could be a number or a column. "
                f'Write {float(each)} for a constant, or "{each}" for a column.'
            )
        if isinstance(each, int | float | np.integer | np.floating):
            if not 0 <= each < np.inf:
                raise SymfitError(f"sigma_x cannot be {each}. It is positive, or 0 if x is exact.")
            each = repr(float(each))
        elif not isinstance(each, str):
            arrays.append((f"sigma_x of {name}" if name else "sigma_x", each))
            each = arrays[-1][0]
        texts.append(f"{name}={each}" if name else each)
    if not texts:
        raise SymfitError('sigma_x names no variable. Write it as sigma_x={"x": "COL"}.')
    return GivenSigmas(tuple(texts), tuple(arrays))
