"""Fit one curve: from the given start if that is good enough, and otherwise by a search."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from symfit.data.rows.chunk import Chunk, Curves
from symfit.data.rows.stores import Rows
from symfit.data.table import Floats
from symfit.engine import tasks
from symfit.engine.calls import Effort
from symfit.engine.core import state
from symfit.engine.core.state import COARSE, FEW_ROWS, FINE
from symfit.engine.outcome import Outcome, is_same
from symfit.errors import either
from symfit.formula.language.parse import parse
from symfit.solve.corners import settle_corners
from symfit.solve.distances import along_curve
from symfit.solve.evidence import has_jumped_to_alias, may_hide_pattern, needs_no_search
from symfit.solve.passes import ONE_STEP, Trace, UncleanData, solve, solve_rows
from symfit.solve.problem import Problem
from symfit.solve.refusal import check_enough_rows, check_no_underflow, refuse_not_finite
from symfit.solve.start.checks.bounds import is_bent_by_bound
from symfit.solve.start.checks.digits import wins_on_rounding
from symfit.solve.start.checks.outliers import hang_on_an_end, most_resistant, without_outliers
from symfit.solve.states import check_rows, in_time_order
from symfit.solve.tidy import is_usual, may_need_tidying, tidy
from symfit.solve.tidy.tracing import on_own_curves
from symfit.solve.verdict import Verdict, verdict_on

if TYPE_CHECKING:  # the search is loaded on use, since a linear fit has none
    from symfit.solve.start.search import Found

# Up to FEW_ROWS are searched whole; of more, a sample that stays in the processor's first cache.
_SAMPLE = 768
# A spectrum's peaks may be many and narrow, and each needs a few rows of the sample.
_SPECTRUM_SAMPLE = 8192
# From here on a pass takes a good part of a millisecond, so steps are rationed.
_MANY_ROWS = 80_000
# The most steps: on few rows, on many, for a reweighted linear model, and on many rows from a
# start that went nowhere on a sample and that the search will try to better anyway.
_STEPS, _STEPS_ON_MANY, _LINEAR_STEPS, _TRIAL_STEPS = 2000, 200, 500, 20
_STEPS_OF_STATES = 500  # each of which integrates
# A move of this many standard errors is enough to slide off a maximum or a saddle.
_NUDGE = 1e-2
# Residuals are looked at along so many variables. A pattern earns a note from this correlation.
_MOST_ORDERS, _STRONG_PATTERN = 4, 0.6
# So many of its standard deviations above its mean, a chi-square may be that of a wrong minimum.
_FAR_CHI_SQUARE = 5.0

_PATTERN = (
    "The residuals follow a pattern, and the search found no better fit. The formula may lack a "
    "term, or the noise may not be independent. "
    f"Check with {either(python='plot()', command='--plot')}."
)
_DROPPING = (
    "The farthest outliers were given no weight. With it they drag the curve onto themselves: "
    "this loss has no minimum near the other rows."
)


class History(NamedTuple):
    """Where gradient descent went."""

    learning_rate: float
    steps: list[int]
    params: list[Floats]
    losses: list[float]


class Solution(NamedTuple):
    outcome: Outcome
    verdict: Verdict
    notes: tuple[str, ...] = ()
    sample: Chunk | None = None  # of rows that are too many to search, in order
    history: History | None = None
    minimum: Outcome | None = None  # where a descent would have ended


@lru_cache(maxsize=64)
def _effort(tolerance: float, steps: int, may_lead: bool) -> Effort:
    """One object for each, which the engine then knows again."""
    return Effort(tolerance, steps, unled_steps=steps if may_lead else None)


def fit_rows(
    problem: Problem,
    rows: Rows,
    start: Floats,
    steps: int | None = None,
    trace: Trace | None = None,
) -> Solution:
    if rows.chunk is not None:
        check_enough_rows(problem, len(rows.chunk.response))
    if problem.is_centred:
        effort = _effort(FINE, steps or _LINEAR_STEPS, True)
        fit = solve_rows(problem, rows, problem.zero_start, effort, trace)
        if fit.status == state.NOT_FINITE:
            refuse_not_finite(problem, rows, problem.start)
        if problem.noise.loss and not steps:
            fit = _Fitter(problem, rows, start, steps, trace).past_bursts(fit, effort)
        solution = Solution(fit, verdict_on(problem, fit))
    else:
        solution = _Fitter(problem.for_starts(start), rows, start, steps, trace).fit()
    if rows.chunk is None:
        check_enough_rows(problem, solution.outcome.rows)
    check_no_underflow(rows, solution.outcome.sse)
    if problem.noise.loss and solution.outcome.has_signs(tasks.DROPPING, lacking=0):
        return solution._replace(notes=(*solution.notes, _DROPPING))
    return solution


class _Fitter:
    def __init__(
        self, problem: Problem, rows: Rows, start: Floats, steps: int | None, trace: Trace | None
    ) -> None:
        self.problem, self.rows, self.start = problem, rows, start
        self.steps, self.trace = steps, trace
        size = math.inf if rows.chunk is None else len(rows.chunk.response)
        self.is_whole, self.is_large = size <= FEW_ROWS, size > _MANY_ROWS
        self.sample = rows.sample(FEW_ROWS if self.is_whole else _SAMPLE).in_order()
        check_rows(problem.equation, self.sample)
        self.all_rows = self.sample if self.is_whole else in_time_order(problem.equation, rows)
        usual = _STEPS_OF_STATES if problem.equation.system else _STEPS
        most = steps or (_STEPS_ON_MANY if self.is_large else usual)
        self.effort = _effort(FINE if self.is_whole else COARSE, most, False)

    def solve(self, problem: Problem, start: Floats) -> Outcome:
        return solve_rows(problem, self.all_rows, start, self.effort)

    def finish(self, start: Floats, is_trial: bool = False) -> Outcome:
        """Iterate on all rows. A trial that goes nowhere on a large sample is not worth that."""
        problem, effort = self.problem, self.effort
        if not (self.is_whole or self.steps):
            is_rationed = is_trial and self.is_large
            effort = effort._replace(unled_steps=_TRIAL_STEPS if is_rationed else effort.max_steps)
        fit = solve_rows(problem, self.all_rows, start, effort, self.trace)
        if fit.steps == 0 and fit.is_sound and not fit.is_exact and not self.is_large:
            # No step was needed, which is as true of a maximum or a saddle: come at it again.
            again = self.solve(problem, fit.params + _NUDGE * np.nan_to_num(fit.stderr))
            fit = again if self.is_better(again, fit) else fit
        if problem.roles.corners and fit.status != state.NOT_FINITE:
            is_limited = fit.status == state.STEP_LIMIT and not self.steps
            if is_limited or fit.status == state.STALLED or problem.has_thresholds:
                span = float(np.ptp(self.sample.columns[0]))
                fit = settle_corners(problem, self.solve, fit, span)
        return fit

    def is_better(self, fit: Outcome, other: Outcome | None) -> bool:
        if other is None or other.status == state.NOT_FINITE:
            return True
        if self.problem.noise.loss and not fit.has_failed:
            return most_resistant(self.problem, [other, fit], self.sample, self.rows) == 1
        new, old = self.problem.merit(fit), self.problem.merit(other)
        if is_same(new, old, other.sst):
            return bool(fit.is_sound and not other.is_sound)
        return bool(new < old)

    def measured(self, fit: Outcome, sample: Chunk, keeps_loss: bool) -> Outcome:
        """The figures of the same shape of curve on these rows."""
        problem, measuring = self.problem, self.problem.only_linear
        if problem.noise.criterion:  # whose residuals are even, as plain ones are not
            measuring = problem.without_loss.holding(problem.is_shape)
        if problem.noise.loss and keeps_loss:
            measuring = problem.at_scales_of(fit).holding(problem.is_shape)
        return solve(measuring, sample, fit.params, ONE_STEP)

    def has_structure(self, fit: Outcome, least_correlation: float = 0.0) -> bool:
        """Whether the residuals follow a pattern along one of the first few variables.

        A run of outliers is one, since it may be a peak that was missed; but never a strong one.
        """
        problem, rows, is_measured = self.problem, self.sample, self.is_whole
        if problem.equation.is_implicit and least_correlation:  # its rows have no order
            return False
        is_measured &= not problem.is_centred  # whose rows were solved as they came
        if problem.noise.loss and least_correlation:
            rows, is_measured = without_outliers(problem, fit.params, rows), False
        for variable in range(min(len(problem.equation.variables), _MOST_ORDERS)):
            if variable or not is_measured:
                sample = rows.in_order(variable) if variable else rows
                fit = self.measured(fit, sample, not least_correlation)
            if problem.equation.is_implicit and fit.has_structure:
                fit = self.measured(fit, along_curve(problem, fit, rows, variable), True)
            is_strong = not least_correlation or fit.lagged > least_correlation * fit.sse
            if fit.has_structure and is_strong:
                return True
        return False

    def tidied(self, params: Floats, sample: Chunk) -> Floats:
        if is_usual(self.problem.plain, params, self.start):
            return params
        sample = without_outliers(self.problem, params, sample)
        curves = Curves.of_one(sample)
        curves = on_own_curves(self.problem, params[None], curves)
        return tidy(self.problem.plain, curves, params[None], self.start)[0]

    def searched(self) -> Found | None:
        if not self.is_whole and len(parse(self.problem.equation.text).peaks) > 1:
            self.sample = self.rows.sample(_SPECTRUM_SAMPLE).in_order()
        if not all(np.isfinite(column).all() for column in self.sample.columns):
            raise UncleanData
        if (found := self.search(self.sample)) is None:
            return None
        fit = self.finish_found(found, self.sample, is_trial=True)
        equation, has_seen_all = (
            self.problem.equation,
            self.is_whole or self.sample.size == fit.rows,
        )
        if has_seen_all or equation.is_implicit or not equation.variables:
            return found._replace(fit=fit)
        from symfit.solve.start.checks.hotspots import look_at_all_rows

        found, self.sample = look_at_all_rows(self, found, fit)
        return found

    def search(self, sample: Chunk, hints: Floats | None = None) -> Found | None:
        from symfit.solve.start.find import find_start

        return find_start(self.problem, sample, self.start, hints)

    def finish_found(self, found: Found, sample: Chunk, is_trial: bool = False) -> Outcome:
        fit = self.finish(start := self.tidied(found.fit.params, sample), is_trial)
        if wins_on_rounding(self.problem, sample, fit, found.fit):  # stay where there are digits
            return solve_rows(self.problem, self.all_rows, start, _effort(FINE, 0, False))
        # The steps on all rows can turn a phase, or take a narrow width through zero.
        has_turned = self.problem.roles.waves or (np.signbit(fit.params) != np.signbit(start)).any()
        return self.tidied_in_place(fit, sample) if has_turned else fit

    def tidied_in_place(self, fit: Outcome, sample: Chunk) -> Outcome:
        """On timestamps the least step turns a phase round many times, so no step may follow."""
        if not fit.is_sound or is_usual(self.problem.plain, fit.params, self.start):
            return fit
        if np.array_equal(params := self.tidied(fit.params, sample), fit.params):
            return fit
        problem = self.problem.at_scales_of(fit) if self.problem.noise.loss else self.problem
        if not self.is_whole:  # the linear parameters were solved on the sample alone
            linear = problem.holding(problem.is_shape)
            params = solve_rows(linear, self.all_rows, params, self.effort).params
        moved = solve_rows(problem, self.all_rows, params, _effort(FINE, 0, False))
        moved.status, moved.signs, moved.steps = fit.status, fit.signs, fit.steps
        return moved

    def has_jumped(self, fit: Outcome) -> bool:
        curves = Curves.of_one(self.sample)
        return has_jumped_to_alias(self.problem, curves, fit.params[None], self.start[None]).any()

    def hangs_on_an_end(self, fit: Outcome) -> bool:
        curves = Curves.of_one(self.sample)
        return self.is_whole and hang_on_an_end(self.problem, curves, fit[None]).any()

    def from_start(self) -> tuple[Outcome, bool]:
        """The fit from a full set of start values, and whether that leaves no call for a search."""
        fit = self.finish(self.start, is_trial=True)
        if fit.status == state.CONVERGED and may_need_tidying(self.problem, fit.params, self.start):
            params = self.tidied(fit.params, self.sample)
            if not np.array_equal(params, fit.params):
                fit = self.finish(params)
        if self.steps and fit.status == state.STEP_LIMIT:
            return fit, True
        if self.problem.roles.waves and self.has_jumped(fit) and (found := self.searched()):
            fit = fit if self.is_better(fit, found.fit) else found.fit
        is_good = fit.is_plain or (
            fit.is_sound and not (fit.is_flat or may_hide_pattern(self.problem, fit))
        )
        if self.problem.noise.loss:
            is_good = needs_no_search(self.problem, fit) and not self.hangs_on_an_end(fit)
        elif self.problem.noise.distance and self.problem.noise.is_known:
            # Distances from a wrong curve change their sign with its side, and show little pattern.
            is_good &= fit.sse < fit.dof + _FAR_CHI_SQUARE * math.sqrt(2 * max(fit.dof, 1))
        if is_good and self.has_structure(fit):
            is_good = is_bent_by_bound(self.problem, fit, self.sample)
        return fit, bool(is_good)

    def past_bursts(self, fit: Outcome, effort: Effort) -> Outcome:
        """A robust linear fit starts from least squares, which a burst can have led astray."""
        is_doubtful = not needs_no_search(self.problem, fit) or self.has_structure(fit)
        if not is_doubtful or (found := self.search(self.sample)) is None:
            return fit
        other = solve_rows(self.problem, self.rows, found.fit.params, effort, self.trace)
        return other if self.is_better(other, fit) else fit

    def fit(self) -> Solution:
        problem, has_start = self.problem, not math.isnan(sum(self.start.tolist()))
        fit, is_settled = self.from_start() if has_start else (None, False)
        notes: tuple[str, ...] = ()
        if not is_settled:
            found = self.searched()
            if found is not None and (
                self.is_better(found.fit, fit)
                or (fit is not None and wins_on_rounding(problem, self.sample, fit, found.fit))
            ):
                rescue = [] if fit is None else [_describe_rescue(fit)]
                fit, notes = found.fit, (*rescue, *found.notes)
        if fit is None or fit.status == state.NOT_FINITE:
            refuse_not_finite(problem, self.rows, self.start)
        verdict = verdict_on(problem, fit, self.solve, bool(self.steps))
        if verdict.status == "converged" and not is_settled:
            notes += (_PATTERN,) if self.has_structure(fit, _STRONG_PATTERN) else ()
        return Solution(fit, verdict, notes, None if self.is_whole else self.sample)


def _describe_rescue(given: Outcome) -> str:
    if given.status == state.NOT_FINITE:
        return "The model is not finite at the given start; the search found a better fit."
    ending = "at a local minimum" if given.is_sound else "with no minimum"
    error = "" if given.robust_scale else f" (error {given.sse:.6g})"  # which outliers would fill
    return f"The given start ended {ending}{error}; the search found a better fit."
