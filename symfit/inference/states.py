"""The states of a fitted system, observed or not; and its curves, for finding roots in."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from symfit.data.table import Floats
from symfit.errors import SymfitError
from symfit.formula.equation import Equation
from symfit.inference.fitted import Fitted
from symfit.inference.inversion.enclosure import Bounds, Enclosure
from symfit.solve.passes import curve_at
from symfit.solve.states import with_flow

# A cell is judged from so many points. An integrated curve is exact to this share of its size.
_CELL_POINTS, _EXACTNESS = 5, 1e-8


def state_names(equation: Equation) -> tuple[str, ...]:
    if equation.system is None:
        raise SymfitError("This model has no states. A statement such as dA/dt = … makes one.")
    return equation.system.names


def hidden_states(equation: Equation) -> list[str]:
    """Those that are not themselves a response."""
    shown = {curve.text for curve in equation.curves if curve.kind == "state"}
    return [name for name in state_names(equation) if name not in shown]


def state_at(fit: Fitted, name: str, arrays: Sequence[Any]) -> Floats:
    """Its values and their standard errors, at an array of one shape for each variable."""
    shape, flat = np.shape(arrays[0]), [np.ravel(np.asarray(each, np.float64)) for each in arrays]
    if fit.status == "failed" or not len(flat[0]):
        return np.full((2, *shape), np.nan)
    flat += [np.zeros(len(flat[0]))] * (len(fit.problem.equation.columns) - len(flat))
    problem = with_flow(fit.problem.plain, shown=state_names(fit.equation).index(name))
    drawn = curve_at(problem, fit.outcome, flat, len(flat[0]), with_errors=True)
    if fit.status != "converged":
        drawn[1] = np.nan
    return drawn.reshape(2, *shape)


class SampledCurve:
    """As `enclosure.Curve`. Its bounds are generous estimates, since there is no formula."""

    def __init__(self, draw: Callable[[Floats], Floats]) -> None:
        self.draw = draw

    def over(self, low: Floats, high: Floats) -> Enclosure:
        values = self.draw(np.linspace(low, high, _CELL_POINTS, axis=-1))
        gap = (high - low) / (_CELL_POINTS - 1)
        slopes = np.diff(values) / gap[:, None]
        bend = np.ptp(slopes, axis=1)
        return Enclosure(
            Bounds(values.min(axis=1) - bend * gap, values.max(axis=1) + bend * gap),
            Bounds(slopes.min(axis=1) - bend, slopes.max(axis=1) + bend),
        )

    def rounding(self, x: Floats) -> Floats:
        return _EXACTNESS * abs(self.draw(x))
