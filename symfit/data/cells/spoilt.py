"""Mark a cell that cannot be read and do not refuse it, if its row may yet be left out."""

from __future__ import annotations

from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, TypeVar

import numpy as np

from symfit.data.table import Floats

Item = TypeVar("Item")

# A NaN that no arithmetic makes, so that it travels with the numbers and needs no mask.
_BITS = np.uint64(0x7FF8_0000_0BAD_CE11)
SPOILT = float(_BITS.view(np.float64))
_is_forgiving = ContextVar("is_forgiving", default=False)


def is_forgiving() -> bool:
    return _is_forgiving.get()


def are_spoilt(values: Floats) -> Any:
    return values.view(np.uint64) == _BITS


def forgivingly(chunks: Iterator[Item]) -> Iterator[Item]:
    """Only the reading of these chunks forgives, and not what the caller does between them."""
    while True:
        token = _is_forgiving.set(True)
        try:
            chunk = next(chunks, None)
        finally:
            _is_forgiving.reset(token)
        if chunk is None:
            return
        yield chunk
