"""Dates and times as microseconds since 1970."""

from typing import Any

import numpy as np

from symfit.data.table import Floats


def to_microseconds(values: Any, day_first: bool | None = None) -> Floats:
    return np.asarray(values, dtype="datetime64[us]").astype(np.float64)
