"""A finished fit's numbers."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from symfit.data.binding import ROW_NUMBER
from symfit.data.formats.dates import to_microseconds
from symfit.data.rows.reading import MICROSECONDS_A_DAY
from symfit.data.rows.stores import Rows
from symfit.data.table import Floats
from symfit.engine import layout as at
from symfit.errors import SymfitError
from symfit.formula.tree import evaluate, unparse
from symfit.inference.student import two_sided_quantile
from symfit.solve.passes import curve_at
from symfit.solve.problem import Problem, number
from symfit.solve.single import Solution


class Interval(NamedTuple):
    low: Any
    high: Any


class Prediction(NamedTuple):
    value: Any
    confidence: Interval  # where the true curve lies
    prediction: Interval  # where one new measurement would fall
    extrapolated: Any


def checked_level(level: Any) -> float:
    if not 0 < number(level, "--level") < 1:
        raise SymfitError(f"--level must be between 0 and 1, as in 0.95, not {level}.")
    return float(level)


def _count(figure: float) -> int:
    """A failed fit's figures are NaN."""
    return 0 if math.isnan(figure) else int(figure)


def dropped_note(count: int, weighting: int) -> list[str]:
    reason = "a missing value or no weight" if weighting == at.BY_WEIGHT else "a missing value"
    return [f"Dropped {count:,} row{'s' * (count > 1)} with {reason}."] if count else []


class Fitted:
    # Where this is one group of a fit with shared parameters, the error summed over all groups.
    # `dof` and the standard errors are then those of the whole fit too.
    joint_sse: float | None = None

    def __init__(self, problem: Problem, rows: Rows, solution: Solution) -> None:
        self.problem, self.rows, self.solution = problem, rows, solution
        self.equation, self.outcome = problem.equation, solution.outcome
        self.status: str = solution.verdict.status
        self.warnings: list[str] = list(solution.verdict.warnings)
        names = self.equation.parameters
        values = self.outcome.values[: at.FIGURES + 2 * len(names)].tolist()
        self.params: dict[str, float] = dict(zip(names, values[at.FIGURES :]))
        self.stderr: dict[str, float] = dict(zip(names, values[-len(names) :]))
        self.sse: float = values[at.SSE]

    @property
    def n(self) -> int:
        return _count(self.outcome.rows)

    @property
    def dropped(self) -> int:
        return int(self.rows.dropped)

    @property
    def dof(self) -> int:
        return _count(self.outcome.dof)

    @property
    def steps(self) -> int:
        return _count(self.outcome.steps)

    @property
    def r2(self) -> float:
        """The share of the response's variation about its mean that the fit explains."""
        return 1 - self.sse / float(self.outcome.sst) if self.outcome.sst > 0 else math.nan

    @property
    def residual_sd(self) -> float:
        sse = self.sse if self.joint_sse is None else self.joint_sse
        return math.sqrt(sse / self.dof) if self.dof > 0 else math.nan

    def refuse_if_joint(self, what: str) -> None:
        if self.joint_sse is not None:
            raise SymfitError(
                f"One group of a fit with shared parameters has no {what} of its own. "
                "Fit it without sharing."
            )

    @property
    def has_sigma(self) -> bool:
        return self.problem.weighting == at.BY_SIGMA

    @property
    def reduced_chi2(self) -> float:
        return self.residual_sd**2 if self.has_sigma else math.nan

    @cached_property
    def covariance(self) -> Floats:
        """In the order of `params`; NaN for a parameter that has no standard error."""
        is_defined = np.isfinite(self.outcome.stderr)
        with np.errstate(all="ignore"):
            return np.where(
                np.outer(is_defined, is_defined), self.outcome.root.T @ self.outcome.root, np.nan
            )

    @property
    def correlation(self) -> Floats:
        with np.errstate(all="ignore"):
            directions = self.outcome.root / self.outcome.stderr
            return directions.T @ directions

    @property
    def fixed(self) -> list[str]:
        return self.problem.names(self.problem.fixed)

    @property
    def at_bounds(self) -> dict[str, str]:
        """The parameters that press on a bound, and which one: "lower" or "upper"."""
        sides = {at.AT_LOWER: "lower", at.AT_UPPER: "upper"}
        states = zip(self.equation.parameters, self.outcome.states)
        return {name: sides[state] for name, state in states if state in sides}

    @property
    def variables(self) -> dict[str, str]:
        """The header of each variable's column."""
        reading = self.rows.reading
        columns = zip(self.equation.variables, reading.binding.variables)
        return {
            v: "row number" if c == ROW_NUMBER else reading.table.columns[c].name
            for v, c in columns
        }

    @property
    def response(self) -> str:
        return self.rows.reading.table.columns[self.rows.reading.binding.response].name

    @property
    def origins(self) -> dict[str, str]:
        """For each variable that held dates, the moment from which it counts days."""
        return {self.equation.variables[v]: self.date(v, 0.0) for v in self.rows.origins}

    def date(self, variable: int, days: float) -> str:
        moment = np.datetime64(round(self.rows.origins[variable] + days * MICROSECONDS_A_DAY), "us")
        return str(np.datetime_as_string(moment, unit="auto"))

    @property
    def notes(self) -> list[str]:
        """What was assumed or left out on the way."""
        return self.common_notes + dropped_note(self.dropped, self.problem.weighting)

    @property
    def common_notes(self) -> list[str]:
        """The notes that hold for every group of the table."""
        equation, notes = self.equation, list(self.rows.reading.table.notes)
        if ROW_NUMBER in self.rows.reading.binding.variables:
            notes.append(
                f"The table has one column, so {equation.variables[0]} is the row number, from 1."
            )
        notes += [f"{name} counts days since {origin}." for name, origin in self.origins.items()]
        if equation.uses_euler:
            notes.append("e is Euler's number.")
        if equation.is_transformed:
            notes.append(
                f"Errors and predictions are on the scale of {unparse(equation.response)}."
            )
        return notes + list(self.solution.notes)

    def quantile(self, level: float) -> float:
        """Student's t, or the normal quantile where true standard deviations were given."""
        return two_sided_quantile(checked_level(level), math.inf if self.has_sigma else self.dof)

    def confidence_intervals(self, level: float = 0.95) -> dict[str, Interval]:
        reach, values = self.quantile(level), self.params
        return {
            n: Interval(values[n] - reach * e, values[n] + reach * e)
            for n, e in self.stderr.items()
        }

    def as_arrays(self, values: tuple[Any, ...], named: dict[str, Any]) -> list[Floats]:
        """The variables as float64 arrays of one shape, with dates turned into days."""
        names = self.equation.variables
        first = values[0] if len(values) == 1 else None
        if first is not None and hasattr(first, "keys") and np.ndim(first) != 1:
            keys = {n: n if n in first else header for n, header in self.variables.items()}
            values, named = (), {n: first[key] for n, key in keys.items() if key in first}
        given = dict(zip(names, values)) | named
        if names and (set(given) != set(names) or len(values) + len(named) != len(names)):
            raise SymfitError(f"A prediction needs a value for each variable: {', '.join(names)}.")
        arrays = [self._as_numbers(v, given[name]) for v, name in enumerate(names)]
        if not names:  # a constant takes the shape of whatever it is asked at
            return [np.asarray(value, float) for value in values[:1]]
        try:
            return list(np.broadcast_arrays(*arrays)) if len(arrays) > 1 else arrays
        except ValueError:
            raise SymfitError("The variables of a prediction must have the same length.") from None

    def _as_numbers(self, variable: int, values: Any) -> Floats:
        array = (
            np.ma.filled(values.astype(float), np.nan)
            if np.ma.is_masked(values)
            else np.asarray(values)
        )
        try:
            if array.dtype.kind not in "Mmc":
                return array.astype(np.float64, copy=False)
        except (TypeError, ValueError):
            pass
        if variable not in self.rows.origins:
            name = self.equation.variables[variable]
            raise SymfitError(f"To predict, {name} must be a number, not {str(array.flat[0])!r}.")
        reading = self.rows.reading
        moments = to_microseconds(
            array, reading.table.day_first(reading.binding.variables[variable])
        )
        return np.asarray((moments - self.rows.origins[variable]) / MICROSECONDS_A_DAY)

    def curve(self, arrays: list[Floats], with_errors: bool = False) -> Floats:
        """The fitted values at arrays of one shape, and after them their standard errors."""
        shape, names = arrays[0].shape if arrays else (), self.equation.variables
        size, flat = math.prod(shape), [np.ravel(array) for array in arrays[: len(names)]]
        if self.status == "failed" or not size:
            return np.full((2, *shape), np.nan)
        drawn = curve_at(self.problem, self.outcome, flat, size, with_errors)
        if self.solution.history:  # the descent's own curve, wherever it stopped
            with np.errstate(all="ignore"):
                drawn[0] = evaluate(self.equation.model, self.params | dict(zip(names, flat)))
        if with_errors and self.status != "converged":
            drawn[1] = np.nan
        return drawn.reshape(-1, *shape)

    def predict(self, /, *values: Any, **named: Any) -> Any:
        """The curve at numbers, dates or arrays: one for each variable, in order or by name."""
        value = self.curve(self.as_arrays(values, named))[0]
        return value if value.ndim else float(value)

    def scatter(self, arrays: list[Floats], weights: Any = None) -> Any:
        """The standard deviation of one new measurement, of the given sigma or weight."""
        if not self.has_sigma:
            return np.sqrt(self.outcome.variance / np.asarray(1.0 if weights is None else weights))
        if weights is not None:
            return np.asarray(weights)
        sample = self.rows.sample(2048).in_order()
        assert sample.weights is not None
        if len(sample.variables) == 1:
            return np.interp(arrays[0], sample.variables[0], sample.weights)
        return np.sqrt(np.mean(sample.weights**2))

    def bands(self, arrays: list[Floats], level: float = 0.95, weights: Any = None) -> Prediction:
        value, error = self.curve(arrays, with_errors=True)
        quantile = self.quantile(level)
        near, far = quantile * error, quantile * np.hypot(error, self.scatter(arrays, weights))
        is_outside = np.zeros(value.shape, dtype=bool)
        for values, (low, high) in zip(arrays, () if self.status == "failed" else self.rows.extent):
            is_outside |= (values < low) | (values > high)
        return Prediction(
            value,
            Interval(value - near, value + near),
            Interval(value - far, value + far),
            is_outside[()],
        )

    def predict_intervals(
        self, /, *values: Any, level: float = 0.95, weights: Any = None
    ) -> Prediction:
        """`predict` with both intervals. `weights` is the new rows' sigma or weight."""
        return self.bands(self.as_arrays(values, {}), level, weights)
