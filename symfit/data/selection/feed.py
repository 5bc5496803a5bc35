"""Line up two readings of the same rows, which come in chunks of different lengths."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np


class Feed:
    """Hands out arrays, whose last axis is the rows, in whatever lengths are asked for."""

    def __init__(self, chunks: Iterable[Any]) -> None:
        self._chunks, self._waiting = iter(chunks), np.empty(0)

    def take(self, count: int) -> Any:
        """At least one row."""
        pieces = []
        while count:
            if not self._waiting.shape[-1]:
                self._waiting = next(self._chunks)
            pieces.append(self._waiting[..., :count])
            self._waiting = self._waiting[..., count:]
            count -= pieces[-1].shape[-1]
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis=-1)
