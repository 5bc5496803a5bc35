"""Rows that repeat a value of the variable, as their mean and standard deviation."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from symfit.data.table import Floats

# Values also repeat by chance or by rounding. In a design, this share of them does, at least.
_REPEATED = 0.6


class Means(NamedTuple):
    x: Floats
    y: Floats
    sd: Floats  # NaN for a single row
    counts: Any


@np.errstate(all="ignore")
def means_of(x: Floats, y: Floats) -> Means | None:
    """None unless the rows are replicates."""
    is_finite = np.isfinite(x) & np.isfinite(y)
    places, which, counts = np.unique(x[is_finite], return_inverse=True, return_counts=True)
    if len(places) < 2 or np.mean(counts > 1) < _REPEATED:
        return None
    means = np.bincount(which, y[is_finite]) / counts
    squares = np.bincount(which, (y[is_finite] - means[which]) ** 2)
    return Means(places, means, np.sqrt(squares / (counts - 1)), counts)
