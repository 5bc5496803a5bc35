"""What is minimised, apart from the rows: the model, the constraints and the loss."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from symfit.codegen.kernel import Kernel, kernel_of
from symfit.data.table import Floats
from symfit.engine import layout as at
from symfit.errors import SymfitError
from symfit.formula.equation import Equation
from symfit.formula.parse import normal_name
from symfit.formula.roles import Roles, roles_of
from symfit.solve.outcome import Outcome

# Each loss, and the scale in standard deviations at which it is 95% efficient on normal noise.
LOSSES = {"soft_l1": (at.SOFT_L1, 1.287), "huber": (at.HUBER, 1.345), "cauchy": (at.CAUCHY, 2.385)}


class Effort(NamedTuple):
    tolerance: float  # how near to the minimum, in standard errors
    max_steps: int
    damping: float = 1e-3


# One undamped step, unchecked: exact where only linear parameters are free.
ONE_STEP = Effort(math.inf, 0, 0.0)


@dataclass(frozen=True, eq=False)
class Problem:
    equation: Equation
    kernel: Kernel
    start: Floats  # NaN where none was given; a fixed parameter's value
    fixed: Any  # a mask
    lower: Floats
    upper: Floats
    weighting: int = at.UNWEIGHTED
    robust: str | None = None
    robust_scale: float | None = None
    threads: int = 1
    is_reduced: bool = False  # other parameters are solved inside it, so none is linear any more

    @cached_property
    def is_linear(self) -> Any:
        return np.array(self.kernel.blueprint.is_linear) & (not self.is_reduced)

    @cached_property
    def is_threshold(self) -> Any:
        return np.array(self.kernel.blueprint.is_threshold) & ~self.fixed

    @cached_property
    def has_thresholds(self) -> bool:
        return bool(self.is_threshold.any())

    @cached_property
    def is_shape(self) -> Any:
        """The free parameters that do not enter linearly: those that need a start value."""
        return ~(self.is_linear | self.fixed)

    @cached_property
    def free_count(self) -> int:
        return int((~self.fixed).sum())

    @cached_property
    def roles(self) -> Roles:
        return roles_of(self.equation, tuple(self.kernel.blueprint.is_linear))

    def merit(self, fit: Outcome) -> Any:
        """What is smaller for the better fit. Robust losses compare only at one scale."""
        if self.robust and not self.robust_scale:
            return fit.robust_scale**2 * fit.rows
        return fit.objective

    @cached_property
    def zero_start(self) -> Floats:
        """All that a model needs to start from if no free parameter is nonlinear."""
        return np.nan_to_num(self.start)

    def holding(self, held: Any) -> Problem:
        return replace(self, fixed=self.fixed | held)

    @cached_property
    def only_linear(self) -> Problem:
        return self.plain.holding(self.is_shape)

    @cached_property
    def plain(self) -> Problem:
        """The same under least squares."""
        return replace(self, robust=None) if self.robust else self

    def names(self, mask: Any) -> list[str]:
        return [name for name, is_chosen in zip(self.equation.parameters, mask) if is_chosen]


def number(value: Any, what: str) -> float:
    try:
        if math.isfinite(result := float(value)):
            return result
    except (TypeError, ValueError, OverflowError):
        pass
    raise SymfitError(f"{what} must be a finite number, not {value!r}.")


def whole_number(value: Any, what: str) -> int:
    result = number(value, what)
    if result != int(result) or not 1 <= result < 2**62:
        raise SymfitError(f"{what} must be a whole number, 1 or more, not {value!r}.")
    return int(result)


def position(equation: Equation, name: str, option: str) -> int:
    if name in equation.parameters:
        return equation.parameters.index(name)
    if normal_name(str(name)) in equation.parameters:
        return equation.parameters.index(normal_name(name))
    known = ", ".join(equation.parameters)
    raise SymfitError(f"{option} names {name!r}, but the parameters are {known}.")


def _core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@lru_cache(maxsize=256)
def _unconstrained(equation: Equation, weighting: int, centred: bool) -> Problem:
    count = len(equation.parameters)
    start, lower, upper = (np.full(count, value) for value in (np.nan, -np.inf, np.inf))
    kernel, fixed = kernel_of(equation, centred), np.zeros(count, dtype=bool)
    return Problem(equation, kernel, start, fixed, lower, upper, weighting, threads=_core_count())


def _bounds(name: str, pair: Any) -> tuple[float, float]:
    try:
        low, high = pair
        low = -math.inf if low is None else float(low)
        high = math.inf if high is None else float(high)
    except (TypeError, ValueError):
        raise SymfitError(f"The bounds of {name} must be a pair, as in (0, None).") from None
    if not low <= high or low == math.inf or high == -math.inf:
        raise SymfitError(f"The bounds of {name} leave no room. Put the lower one first.")
    return low, high


def make_problem(
    equation: Equation,
    weighting: int,
    fix: Mapping[str, Any] | None = None,
    bounds: Mapping[str, Any] | None = None,
    robust: str | None = None,
    robust_scale: Any = None,
    threads: Any = None,
    centred: bool = True,
) -> Problem:
    if not (fix or bounds) and robust is robust_scale is threads is None:
        return _unconstrained(equation, weighting, centred)
    count = len(equation.parameters)
    start, lower, upper = (np.full(count, value) for value in (np.nan, -np.inf, np.inf))
    for name, pair in (bounds or {}).items():
        j = position(equation, name, "--bounds")
        lower[j], upper[j] = _bounds(name, pair)
    start[lower == upper] = lower[lower == upper]
    for name, value in (fix or {}).items():
        j = position(equation, name, "--fix")
        start[j] = number(value, f"The fixed value of {name}")
        if not lower[j] <= start[j] <= upper[j]:
            raise SymfitError(f"{name} is fixed outside its bounds. Change one or the other.")
    if robust is not None and robust not in LOSSES:
        raise SymfitError(f"--robust must be one of {', '.join(LOSSES)}, not {robust!r}.")
    if robust_scale is not None:
        robust_scale = number(robust_scale, "--robust-scale")
        if robust_scale <= 0 or not robust:
            raise SymfitError("--robust-scale must be positive, and needs --robust.")
    threads = _core_count() if threads is None else min(whole_number(threads, "--threads"), 256)
    kernel, fixed = kernel_of(equation, centred), ~np.isnan(start)
    return Problem(
        equation, kernel, start, fixed, lower, upper, weighting, robust, robust_scale, threads
    )


def start_values(problem: Problem, start: Mapping[str, Any] | None) -> Floats:
    """The given and the fixed values, with NaN for the rest."""
    values = problem.start.copy()
    for name, value in (start or {}).items():
        j = position(problem.equation, name, "--start")
        value = number(value, f"The start of {name}")
        if not problem.fixed[j]:
            values[j] = value
    return values
