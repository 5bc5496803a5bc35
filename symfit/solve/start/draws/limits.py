"""Keep drawn values within their bounds."""

from __future__ import annotations

from typing import Any

import numpy as np

from symfit.data.table import Floats
from symfit.solve.problem import Problem


def within_bounds(problem: Problem, starts: Floats, rng: Any) -> Floats:
    """What falls outside is put anywhere between two bounds, or mirrored in a single one."""
    if not problem.is_bounded.any():
        return starts
    lower, upper = problem.lower, problem.upper
    inside = starts.clip(lower, upper)
    anywhere = lower + (upper - lower) * rng.random(starts.shape)
    is_lost = (inside != starts) & np.isfinite(anywhere)
    return np.where(is_lost, anywhere, 2 * inside - starts)
