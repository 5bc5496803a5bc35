"""Put the observations that came from one row of a table side by side again."""

from __future__ import annotations

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.table import Floats


def side_by_side(chunk: Chunk, selector: int, parts: int) -> list[Chunk]:
    """For each part a chunk without the selector. All have the same rows, and NaN for a gap.

    A row ends where the selector stops rising, or where one of the variables before it changes.
    """
    common, places = chunk.variables[:selector], chunk.variables[selector].astype(np.intp)
    is_first = np.diff(places, prepend=parts) <= 0
    for values in common:
        is_first[1:] |= (values[1:] != values[:-1]) & ~(
            np.isnan(values[1:]) & np.isnan(values[:-1])
        )
    rows, count = np.cumsum(is_first) - 1, np.count_nonzero(is_first)

    def spread(column: Floats) -> Floats:
        cells = np.full((parts, count), np.nan)
        cells[places, rows] = column
        return cells

    own = chunk._replace(variables=chunk.variables[selector + 1 :]).each(spread)
    firsts = tuple(values[is_first] for values in common)
    return [
        part._replace(variables=firsts + part.variables) for part in map(own.take, range(parts))
    ]
