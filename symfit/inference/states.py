"""The states of a fitted system, observed or not."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from symfit.data.table import Floats
from symfit.errors import SymfitError
from symfit.formula.equation import Equation
from symfit.inference.fitted import Fitted
from symfit.solve.passes import curve_at
from symfit.solve.states import with_flow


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
