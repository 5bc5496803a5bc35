"""Check the options that shape a fit, and make a problem of them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from symfit.data.table import Floats
from symfit.engine.helpers import core_count
from symfit.errors import SymfitError, option
from symfit.formula.equation import Equation
from symfit.formula.parse import normal_name
from symfit.noise import Noise
from symfit.solve.problem import Problem

# A pass is cut into no more pieces than this, so more threads would idle.
_MOST_THREADS = 256
_LARGEST_COUNT = 2**62  # which the engine's integers hold with room to add


def number(value: Any, what: str) -> float:
    try:
        if math.isfinite(result := float(value)):
            return result
    except (TypeError, ValueError, OverflowError):
        pass
    raise SymfitError(f"{what} must be a finite number, not {value!r}.")


def whole_number(value: Any, name: str) -> int:
    result = number(value, option(name))
    if result != int(result) or not 1 <= result < _LARGEST_COUNT:
        raise SymfitError(f"{option(name)} must be a whole number, 1 or more, not {value!r}.")
    return int(result)


def position(equation: Equation, name: str, keyword: str) -> int:
    if name in equation.parameters:
        return equation.parameters.index(name)
    if normal_name(str(name)) in equation.parameters:
        return equation.parameters.index(normal_name(name))
    known = ", ".join(equation.parameters)
    raise SymfitError(f"{option(keyword)} names {name!r}, but the parameters are {known}.")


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
    noise: Noise,
    fix: Mapping[str, Any] | None = None,
    bounds: Mapping[str, Any] | None = None,
    threads: Any = None,
) -> Problem:
    limits = tuple((n, _bounds(n, pair)) for n, pair in bounds.items()) if bounds else ()
    held = tuple((n, number(v, f"The fixed value of {n}")) for n, v in fix.items()) if fix else ()
    threads = None if threads is None else min(whole_number(threads, "threads"), _MOST_THREADS)
    return _problem(equation, noise, held, limits, threads)


@lru_cache(maxsize=256)
def _problem(
    equation: Equation,
    noise: Noise,
    held: tuple[tuple[str, float], ...],
    limits: tuple[tuple[str, tuple[float, float]], ...],
    threads: int | None,
) -> Problem:
    """Remembered, since setting one up takes longer than a small fit."""
    count = len(equation.parameters)
    start, lower, upper = (np.full(count, value) for value in (np.nan, -np.inf, np.inf))
    for name, pair in limits:
        j = position(equation, name, "bounds")
        lower[j], upper[j] = pair
    start[lower == upper] = lower[lower == upper]
    for name, value in held:
        j = position(equation, name, "fix")
        start[j] = value
        if not lower[j] <= value <= upper[j]:
            raise SymfitError(f"{name} is fixed outside its bounds. Change one or the other.")
    threads = threads or core_count()
    problem = Problem(equation, noise, start, ~np.isnan(start), lower, upper, threads)
    if problem.levels > 1 and noise.bend:
        raise SymfitError(
            f"One {option('robust_scale')} cannot suit responses that each have their own noise "
            f"level. Leave it out, or add {option('pooled', True)}."
        )
    return problem


def start_values(problem: Problem, start: Mapping[str, Any] | None) -> Floats:
    """The given and the fixed values, with NaN for the rest."""
    values = problem.start.copy()
    for name, value in (start or {}).items():
        j = position(problem.equation, name, "start")
        value = number(value, f"The start of {name}")
        if not problem.fixed[j]:
            values[j] = value
    return values


def start_values_by_curve(problem: Problem, start: Mapping[str, Any] | None) -> Floats:
    """With a row for each curve if any value is given for each."""
    each = {name: value for name, value in (start or {}).items() if np.ndim(value)}
    values = start_values(problem, {n: v for n, v in (start or {}).items() if n not in each})
    for name, given in each.items():
        j = position(problem.equation, name, "start")
        try:
            column = np.asarray(given, dtype=np.float64).reshape(len(given))
            values = np.array(np.broadcast_to(values, (len(column), len(problem.fixed))))
        except (TypeError, ValueError):
            raise SymfitError(f"The start of {name} must be one number for each curve.") from None
        values[:, j] = problem.start[j] if problem.fixed[j] else column
    return values
