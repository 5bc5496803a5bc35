"""A finished fit's numbers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.rows.stores import Rows
from symfit.data.selection.wrappers import ROW_NUMBER
from symfit.data.table import Column, Floats
from symfit.engine.core import state
from symfit.errors import SymfitError, option, spelled
from symfit.formula.equation import Equation
from symfit.formula.language.tree import evaluate, unparse
from symfit.inference.estimate import Estimate
from symfit.inference.fingerprint import check_unchanged
from symfit.inference.responses import Figures, by_response
from symfit.inference.uncertainty import likelihood
from symfit.inference.uncertainty.scatter import prediction_ends
from symfit.inference.units import as_numbers, unit_notes
from symfit.lazy import lazy
from symfit.solve.options import number
from symfit.solve.passes import curve_at, point_of
from symfit.solve.problem import Problem
from symfit.solve.tidy import equivalents
from symfit.wording import plural


class Interval(NamedTuple):
    low: Any
    high: Any


class Prediction(NamedTuple):
    value: Any
    confidence: Interval  # where the true curve lies
    prediction: Interval  # where one new measurement would fall
    extrapolated: Any


def checked_level(level: Any) -> float:
    if not 0 < number(level, option("level")) < 1:
        raise SymfitError(f"{option('level')} must be between 0 and 1, as in 0.95, not {level}.")
    return float(level)


def is_table(given: Any) -> bool:
    """A mapping or a data frame. A pandas series has keys too, but is one column."""
    return hasattr(given, "keys") and np.ndim(given) != 1


def _count(figure: float) -> int:
    """A failed fit's figures are NaN."""
    return 0 if math.isnan(figure) else int(figure)


def counted(count: int, equation: Equation) -> str:
    """A row of the table may hold several observations, and it is those that count."""
    return plural(count, "observation" if equation.selector else "row")


def dropped_note(count: int, problem: Problem) -> list[str]:
    what = counted(count, problem.equation)
    return [f"Dropped {what} with {problem.noise.dropping}."] if count else []


class Fitted:
    """An estimate, and beside it the rows, which only plots, exports and profiles need."""

    place = 0  # among the parts of the whole fit

    def __init__(self, estimate: Estimate, rows: Rows | None = None) -> None:
        self.estimate, self._rows = estimate, rows
        self.solution, self.labels = estimate.solution, estimate.labels
        self.problem = estimate.problem.signed_as(self.solution.outcome.params)
        self.dropped, self.joint_sse = estimate.dropped, estimate.joint_sse
        self.equation, self.noise = self.problem.equation, self.problem.noise
        self.outcome, self.status = self.solution.outcome, self.solution.verdict.status

    @property
    def rows(self) -> Rows:
        """Rows that were too large to copy are checked each time, which costs a pass."""
        if self._rows is None:
            raise SymfitError("This result has no rows. Fit the data again.")
        if self._rows.is_borrowed and self.status != "failed":
            check_unchanged(self.problem, self.solution.minimum or self.outcome, self._rows)
        return self._rows

    @property
    def has_rows(self) -> bool:
        return self._rows is not None

    def without_rows(self) -> Fitted:
        """Enough to draw the curve, and small enough to send to a worker."""
        return Fitted(self.estimate._replace(solution=self.solution._replace(sample=None)))

    def kept_rows(self, size: int) -> Chunk | None:
        """Up to so many rows that are the result's own, if it has any."""
        if self.solution.sample is not None:
            return self.solution.sample.spread(size)
        is_own = self._rows is not None and not self._rows.is_borrowed
        return self._rows.sample(size) if self._rows and is_own and self._rows.chunk else None

    def unchecked_rows(self, size: int) -> Chunk | None:
        """Up to so many of the caller's rows, if they are in memory and look as they did."""
        rows = self._rows
        return rows.sample(size) if rows and rows.chunk and not rows.is_visibly_changed else None

    @property
    def extent(self) -> Floats:
        """The smallest and the largest value of each variable."""
        return self.outcome.extent[: len(self.equation.variables)]

    @property
    def params(self) -> dict[str, float]:
        return dict(zip(self.equation.parameters, self.outcome.params.tolist()))

    @property
    def stderr(self) -> dict[str, float]:
        return dict(zip(self.equation.parameters, self.outcome.stderr.tolist()))

    @property
    def equivalent(self) -> list[dict[str, float]]:
        """Other parameters that draw the same curve, beyond signs, phases and orders of terms."""
        return [dict(zip(self.equation.parameters, other)) for other in self.other_sets]

    @lazy
    def other_sets(self) -> list[list[float]]:
        if self.status != "converged" or not self.problem.is_shape.any():
            return []
        problem, params = self.problem, self.outcome.params
        if self.estimate.shared:  # one group cannot change what all have in common
            problem = problem.holding(np.isin(self.equation.parameters, self.estimate.shared))
        kept = self.kept_rows(state.FEW_ROWS)
        return equivalents(problem, params, self.outcome.extent, kept).tolist()

    @property
    def sse(self) -> float:
        return float(self.outcome.plain_sse)

    @property
    def deviance(self) -> float:
        """Twice the log-likelihood by which a curve through every row would do better."""
        return float(self.outcome.plain_deviance) if self.noise.name else math.nan

    @lazy
    def saturated(self) -> float:
        """The part of the log-likelihood that no formula changes."""
        return likelihood.saturated(self)

    @property
    def warnings(self) -> list[str]:
        return list(map(spelled, self.solution.verdict.warnings))

    @property
    def n(self) -> int:
        return _count(self.outcome.rows)

    @property
    def left_out(self) -> int:
        """How many rows of the whole table do not meet the condition."""
        return self.labels.left_out

    @property
    def dof(self) -> int:
        return _count(self.outcome.dof)

    @property
    def steps(self) -> int:
        return _count(self.outcome.steps)

    @property
    def r2(self) -> float:
        """The share of the response's variation about its mean that the fit explains."""
        if self.equation.is_implicit or not self.outcome.sst > 0:
            return math.nan
        return 1 - float(self.outcome.sse) / float(self.outcome.sst)

    @property
    def residual_sd(self) -> float:
        sse = self.sse if self.joint_sse is None else self.joint_sse
        return math.sqrt(sse / self.dof) if self.dof > 0 else math.nan

    @property
    def responses(self) -> dict[str, Figures]:
        """By name: each one's `n`, `sse`, `noise` and `r2`."""
        return by_response(self.problem, self.outcome)

    @property
    def dispersion(self) -> float:
        """What multiplies the variance that the noise gives a row."""
        return 1.0 if self.noise.is_known else float(self.outcome.variance)

    def refuse_if_joint(self, what: str, remedy: str = "Fit it without sharing.") -> None:
        if self.joint_sse is not None:
            raise SymfitError(
                f"One group of a fit with shared parameters has no {what} of its own. {remedy}"
            )

    @property
    def reduced_chi2(self) -> float:
        return self.residual_sd**2 if self.noise.is_known else math.nan

    @property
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
        sides = {state.AT_LOWER: "lower", state.AT_UPPER: "upper"}
        states = zip(self.equation.parameters, self.outcome.states)
        return {name: sides[side] for name, side in states if side in sides}

    @property
    def variables(self) -> dict[str, str]:
        """The header of each variable's column."""
        headers = map(self.labels.header, self.labels.binding.variables)
        return dict(zip(self.equation.variables, headers))

    @property
    def sigma_x(self) -> dict[str, str]:
        """For each variable that has errors: their header, or their formula or number."""
        titles = (supply.title for supply in self.labels.binding.supplies if supply.is_sigma)
        return dict(zip(self.noise.distance.uncertain, titles)) if self.noise.distance else {}

    @property
    def response(self) -> str:
        """The header of its column; of several, all of them."""
        return ", ".join(h for own in self.labels.response_headers.values() for h in own)

    @property
    def response_column(self) -> Column:
        return self.labels.columns[self.labels.binding.response]

    @property
    def origins(self) -> dict[str, str]:
        """For each variable that held dates or times of day, the moment from which it counts."""
        names, origins = self.equation.variables, self.labels.origins
        return {names[v]: each.spelled(0.0) for v, each in origins.items() if not each.is_duration}

    @property
    def time_units(self) -> dict[str, str]:
        """For each variable that held dates, times or durations: s, min, h or d."""
        names = self.equation.variables
        return {names[v]: origin.timing.unit for v, origin in self.labels.origins.items()}

    @property
    def notes(self) -> list[str]:
        """What was assumed or left out on the way, and what speaks against the noise."""
        from symfit.inference.uncertainty.adequacy import noise_doubts

        doubts = (spelled(doubt.note) for doubt in noise_doubts(self))
        return [*self.common_notes, *dropped_note(self.dropped, self.problem), *doubts]

    @property
    def doubt(self) -> str | None:
        """Why symmetric intervals may mislead here."""
        from symfit.inference.uncertainty.adequacy import doubt_of_errors

        return doubt_of_errors(self)

    @property
    def common_notes(self) -> list[str]:
        """The notes that hold for every group of the table."""
        equation, notes = self.equation, list(self.labels.notes)
        if ROW_NUMBER in self.labels.binding.variables:
            notes.append(
                f"The table has one column, so {equation.variables[0]} is the row number, from 1."
            )
        notes += unit_notes(self.labels)
        if equation.uses_euler:
            notes.append("e is Euler's number.")
        if scales := [unparse(part.left) for part in equation.parts if part.left.kind != "name"]:
            notes.append(f"Errors and predictions are on the scale of {' and '.join(scales)}.")
        return list(map(spelled, [*notes, *self.solution.notes]))

    def quantile(self, level: float) -> float:
        return self.noise.quantile(checked_level(level), self.dof)

    def confidence_intervals(self, level: float = 0.95) -> dict[str, Interval]:
        reach, values = self.quantile(level), self.params
        return {
            n: Interval(values[n] - reach * e, values[n] + reach * e)
            for n, e in self.stderr.items()
        }

    def as_arrays(self, values: tuple[Any, ...], named: dict[str, Any]) -> list[Floats]:
        """The variables as float64 arrays of one shape, with dates and times turned into counts."""
        names = self.equation.variables
        if len(values) == 1 and is_table(first := values[0]):
            keys = {n: n if n in first else header for n, header in self.variables.items()}
            values, named = (), {n: first[key] for n, key in keys.items() if key in first}
        given = dict(zip(names, values)) | named
        if names and (set(given) != set(names) or len(values) + len(named) != len(names)):
            raise SymfitError(f"A prediction needs a value for each variable: {', '.join(names)}.")
        arrays = [as_numbers(self.labels, v, given[name]) for v, name in enumerate(names)]
        if not names:  # a constant takes the shape of whatever it is asked at
            return [np.asarray(value, float) for value in values[:1]]
        try:
            return list(np.broadcast_arrays(*arrays)) if len(arrays) > 1 else arrays
        except ValueError:
            raise SymfitError("The variables of a prediction must have the same length.") from None

    @lazy
    def plain_curve(self) -> tuple[Problem, Floats, int | None]:
        """What draws the curve, and from how many variables; None if it takes more than that."""
        equation, is_drawn = self.equation, self.status != "failed" and not self.solution.history
        count = len(equation.variables) if is_drawn and not equation.selector else 0
        return self.problem.plain, point_of(self.problem, self.outcome), count or None

    def curve(self, arrays: Sequence[Any], with_errors: bool = False) -> Floats:
        """The fitted values at arrays for `Equation.columns`, and then their standard errors."""
        arrays = [np.asarray(array, np.float64) for array in arrays]  # the engine reads raw memory
        arrays = list(np.broadcast_arrays(*arrays)) if len(arrays) > 1 else arrays
        shape, names = arrays[0].shape if arrays else (), self.equation.columns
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

    def rows_for_noise(self) -> Chunk:
        """A new measurement is as noisy as those near it."""
        return (self.kept_rows(state.FEW_ROWS) or self.rows.sample(state.FEW_ROWS)).in_order()

    @np.errstate(invalid="ignore")  # far out, a curve and its error may both be infinite
    def bands(
        self, arrays: list[Floats], level: float = 0.95, weights: Any = None, sought: str = ""
    ) -> Prediction:
        drawn, quantile = self.curve(arrays, with_errors=True), self.quantile(level)
        near: Any = drawn[0] - quantile * drawn[1], drawn[0] + quantile * drawn[1]
        if self.noise.name:  # beyond the data a formula may leave the range that a mean can have
            drawn[0], near = drawn[0].clip(*self.noise.domain), np.clip(near, *self.noise.domain)
        far = prediction_ends(self, arrays, drawn, quantile, weights, sought)
        is_outside = np.zeros(drawn.shape[1:], dtype=bool)
        for values, (low, high) in zip(arrays, self.extent):
            is_outside |= (values < low) | (values > high)
        return Prediction(drawn[0], Interval(*near), Interval(*far), is_outside[()])
