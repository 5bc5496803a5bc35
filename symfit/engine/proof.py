"""Try a newly built engine on known sums, since it leans on how Numba calls functions."""

from __future__ import annotations

from types import SimpleNamespace

import numpy as np

from symfit.engine.calls import Effort, Posed
from symfit.engine.core.shape import Shape
from symfit.engine.core.state import CONVERGED, FINE, UNWEIGHTED
from symfit.engine.in_python import engine_in_python

ROWS = 300  # more than a block
_DIGITS = 1e-12


def check_engine(entry: int) -> None:
    """Fit a constant to 1, 2, … n, whose mean and summed squares are known, in both precisions."""
    shape = Shape(variables=0, is_linear=[True], is_signal=[False])
    engine = engine_in_python(shape, entry, lambda p, y: [np.ones_like(y), y - p[0]])
    goal = engine.goal()
    goal.lower[:], goal.upper[:], goal.is_linear[:] = -np.inf, np.inf, True
    data = SimpleNamespace(variables=(), response=np.arange(1.0, ROWS + 1), weights=None)
    for is_precise in (False, True):
        effort = Effort(FINE, 10, is_precise=is_precise)
        fit = engine.solve(Posed(goal, UNWEIGHTED, 1), data, np.zeros(1), effort)
        found, known = [fit.params[0], fit.sse], [(ROWS + 1) / 2, (ROWS**3 - ROWS) / 12]
        if fit.status != CONVERGED or not np.allclose(found, known, rtol=_DIGITS, atol=0):
            raise RuntimeError(f"the new engine gave {found} for {known}: check Numba's version")
