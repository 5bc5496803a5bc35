"""Check the options that shape a fit, and make a problem of them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from symfit.data.table import Floats
from symfit.engine.helpers import core_count
from symfit.errors import SymfitError, option
from symfit.formula.equation import Equation
from symfit.formula.language.parse import normal_name
from symfit.formula.structure.shaped import shaped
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
    implied = shaped(equation)
    for name, (low, high) in implied.limits.items():
        j = equation.parameters.index(name)
        lower[j], upper[j] = max(lower[j], low), min(upper[j], high)
        values = (value for given, value in held if normal_name(str(given)) == name)
        if lower[j] > upper[j] or not all(low <= value <= high for value in values):
            meaning = "a width, which is never negative" if high > 1 else "a share, from 0 to 1"
            remedy = f"Change its {option('fix')} or {option('bounds')}."
            raise SymfitError(f"In its peak, {name} is {meaning}. {remedy}")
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
    return _with_one_sign(problem, tuple(places[0] for places in implied.numbered))


def _with_one_sign(problem: Problem, areas: tuple[int, ...]) -> Problem:
    """The areas of `peaks(…)` take it from the fixed values and bounds, or else from the data."""
    if problem.fixed[list(areas)].all():
        return problem
    if not (signs := problem.signs_left(areas)):
        raise SymfitError(
            f"The areas of peaks(…) have one sign, which {option('fix')} and {option('bounds')} "
            "rule out. For both peaks and dips, write each out, as in gaussian(x, a, c, w)."
        )
    return replace(problem, areas=areas) if signs[1:] else problem.signed(signs[0], areas)


def start_values(problem: Problem, start: Mapping[str, Any] | None) -> Floats:
    """The given and the fixed values, with NaN for the rest."""
    values = problem.start.copy()
    for name, value in start.items() if start else ():
        if (j := problem.free_places.get(name)) is None:
            j = position(problem.equation, name, "start")
        if not (isinstance(value, float) and math.isfinite(value)):
            value = number(value, f"The start of {name}")
        if problem.equation.parameters[j] in problem.free_places:
            values[j] = value
    return values


def start_values_by_curve(
    problem: Problem, start: Mapping[str, Any] | None, shape: tuple[int, ...] = ()
) -> Floats:
    """With a row for each curve if any value is given for each: in a line, or as a map."""
    each = {n: v for n, v in (start or {}).items() if type(v) not in (int, float) and np.ndim(v)}
    values = start_values(problem, {n: v for n, v in (start or {}).items() if n not in each})
    for name, given in each.items():
        j = position(problem.equation, name, "start")
        try:
            column = np.asarray(given, dtype=np.float64).reshape(
                -1 if np.shape(given) == shape else len(given)
            )
            values = np.array(np.broadcast_to(values, (len(column), len(problem.fixed))))
        except (TypeError, ValueError):
            raise SymfitError(f"The start of {name} must be one number for each curve.") from None
        values[:, j] = problem.start[j] if problem.fixed[j] else column
    return values
