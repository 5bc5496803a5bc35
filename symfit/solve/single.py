"""Fit one curve: from the given start if that is good enough, and otherwise by a search."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from symfit.data.rows.chunk import Chunk, Curves
from symfit.data.rows.stores import Rows
from symfit.data.table import Floats
from symfit.engine import layout as at
from symfit.errors import SymfitError
from symfit.solve.corners import settle_corners
from symfit.solve.diagnose import Verdict, diagnose, refuse_not_finite
from symfit.solve.outcome import EXACT, Outcome, is_same
from symfit.solve.passes import Trace, UncleanData, solve, solve_rows
from symfit.solve.problem import ONE_STEP, Effort, Problem
from symfit.solve.start.hotspots import closer_look
from symfit.solve.start.search import Found, search, typical_residual
from symfit.solve.tidy import may_need_tidying, tidy

# Up to this many rows are searched whole; of more, a sample. A larger one leads in to all rows.
WHOLE, SAMPLE, LEAD_IN = 2048, 768, 20_000
# In standard errors. Small fits can afford every digit.
FINE, COARSE = 1e-10, 2e-7
_CONVERGED = Verdict()
_PATTERN = (
    "The residuals follow a pattern, and the search found no better fit. The formula may lack a "
    "term, or the noise may not be independent. Check with --plot."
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
    history: History | None = None


def check_enough_rows(problem: Problem, rows: float) -> None:
    if rows < problem.free_count:
        raise SymfitError(
            f"There are fewer usable rows ({rows:.0f}) than parameters ({problem.free_count}). "
            "Add rows, or use fewer parameters."
        )


def is_plainly_good(fit: Outcome) -> bool:
    """The common case, judged without NumPy's overhead. False only means: look closer."""
    count = fit.count
    values = fit.values[: at.FIGURES + 3 * count].tolist()
    for j in range(at.FIGURES, at.FIGURES + count):
        if values[j + count] > 10 * abs(values[j]) or values[j + 2 * count] == at.DEPENDENT:
            return False
    is_close = EXACT * values[at.SST] < values[at.SSE] < 0.25 * values[at.SST]
    is_close = is_close and values[at.INFLATION] < 1e15
    return is_close and values[at.STATUS] == at.CONVERGED and values[at.DOF] > 0


def fit_rows(
    problem: Problem,
    rows: Rows,
    start: Floats,
    steps: int | None = None,
    trace: Trace | None = None,
) -> Solution:
    if rows.chunk is not None:
        check_enough_rows(problem, rows.chunk.size)
    if problem.kernel.basis:
        fit = solve_rows(problem, rows, problem.zero_start, Effort(FINE, steps or 500), trace)
        if fit.status == at.NOT_FINITE:
            refuse_not_finite(problem, rows, problem.start)
        is_good = (
            fit.status == at.CONVERGED and fit.dof > 0 and at.DEPENDENT not in fit.states.tolist()
        )
        solution = Solution(fit, _CONVERGED if is_good else diagnose(problem, None, fit))
    else:
        solution = _Fitter(problem, rows, start, steps, trace).fit()
    if rows.chunk is None:
        check_enough_rows(problem, solution.outcome.rows)
    if solution.outcome.sse < 1e-280:
        _refuse_underflow(rows.head())
    return solution


def _refuse_underflow(chunk: Chunk) -> None:
    if 0 < abs(chunk.response).max() < 1e-130:
        raise SymfitError("The squares of the response underflow float64. Rescale it towards 1.")


class _Fitter:
    def __init__(
        self, problem: Problem, rows: Rows, start: Floats, steps: int | None, trace: Trace | None
    ) -> None:
        self.problem, self.rows, self.start = problem, rows, start
        self.steps, self.trace = steps, trace
        self.is_whole = rows.chunk is not None and rows.chunk.size <= WHOLE
        self.is_large = rows.chunk is None or rows.chunk.size > 4 * LEAD_IN
        self.sample = rows.sample(WHOLE if self.is_whole else SAMPLE).in_order()
        self.effort = Effort(
            FINE if self.is_whole else COARSE, steps or (200 if self.is_large else 2000)
        )

    def solve(self, problem: Problem, start: Floats) -> Outcome:
        return solve_rows(problem, self.sample if self.is_whole else self.rows, start, self.effort)

    def finish(self, start: Floats, is_trial: bool = False) -> Outcome:
        """Iterate on all rows. A trial that goes nowhere on a large sample is not worth that."""
        problem, effort, given = self.problem, self.effort, start
        if self.is_large and not self.steps:
            lead = solve_rows(problem, self.rows.sample(LEAD_IN), start, Effort(0.3, 200))
            if lead.is_sound and not self.is_weak(lead):
                start, effort = lead.params, effort._replace(damping=0.0)
            elif is_trial:
                effort = effort._replace(max_steps=20)
        rows = self.sample if self.is_whole else self.rows
        fit = solve_rows(problem, rows, start, effort, self.trace)
        if fit.status == at.NOT_FINITE and start is not given:  # a row that the sample lacks
            fit = solve_rows(problem, rows, given, self.effort, self.trace)
        if fit.steps == 0 and fit.is_sound and not fit.is_exact and not self.is_large:
            # No step was needed, which is as true of a maximum or a saddle: come at it again.
            again = self.solve(problem, fit.params + 1e-2 * np.nan_to_num(fit.stderr))
            fit = again if self.is_better(again, fit) else fit
        is_stuck = fit.status == at.STALLED or (fit.status == at.STEP_LIMIT and not self.steps)
        if problem.roles.corners and (is_stuck or problem.has_thresholds):
            if fit.status != at.NOT_FINITE:
                fit = settle_corners(
                    problem, self.solve, fit, float(np.ptp(self.sample.columns[0]))
                )
        return fit

    def is_better(self, fit: Outcome, other: Outcome | None) -> bool:
        if other is None or other.status == at.NOT_FINITE:
            return True
        new, old = self.problem.merit(fit), self.problem.merit(other)
        if is_same(new, old, other.sst):
            return bool(fit.is_sound and not other.is_sound)
        if self.problem.robust:
            new, old = (typical_residual(self.problem, each, self.sample) for each in (fit, other))
        return bool(new < old)

    def is_weak(self, fit: Outcome) -> bool:
        """Whether a peak or a wave may be fitting only noise, so that the real one is elsewhere."""
        found = self.problem.roles
        amplitudes = list(found.amplitudes) if found.locations or found.waves else []
        return bool(fit.is_flat or (abs(fit.params[amplitudes]) < 6 * fit.stderr[amplitudes]).any())

    def has_structure(self, fit: Outcome, least_correlation: float = 0.0) -> bool:
        """Whether the residuals follow a pattern along one of the first few variables."""
        for variable in range(min(len(self.sample.variables), 4)):
            if variable or not self.is_whole:
                sample = self.sample.in_order(variable)
                fit = solve(self.problem.only_linear, sample, fit.params, ONE_STEP)
            if fit.has_structure and fit.lagged > least_correlation * fit.sse:
                return True
        return False

    def tidied(self, params: Floats, sample: Chunk) -> Floats:
        curves = Curves(sample, np.array([[0, sample.size]]))
        return tidy(self.problem, curves, params[None], self.start)[0]

    def searched(self) -> Found | None:
        problem = self.problem
        if not all(np.isfinite(column).all() for column in self.sample.columns):
            raise UncleanData
        if (found := search(problem, self.sample, self.start)) is None:
            return None
        fit = self.finish(self.tidied(found.fit.params, self.sample), is_trial=True)
        if self.is_whole or not self.sample.variables:
            return found._replace(fit=fit)
        count = int(np.nan_to_num(fit.rows)) or LEAD_IN
        # If all rows fit much worse than the sample did, the sample missed something.
        has_missed = fit.sse / fit.rows > 1.3 * found.fit.sse / found.fit.rows and not fit.is_exact
        for _ in range(1 + min(len(problem.roles.components), 3)):
            if fit.is_sound and not (has_missed or self.is_weak(fit)):
                break
            known = found.fit if fit.status == at.NOT_FINITE else fit
            sample, hints = closer_look(problem, self.rows, known, self.sample, count)
            again = search(problem, sample, self.start, hints) or found
            closer = self.finish(self.tidied(again.fit.params, sample))
            if not self.is_better(closer, fit):
                break
            found, fit, self.sample, has_missed = again, closer, sample, False
        return found._replace(fit=fit)

    def fit(self) -> Solution:
        problem, start = self.problem, self.start
        fit: Outcome | None = None
        notes: tuple[str, ...] = ()
        is_settled = False
        if not math.isnan(sum(start.tolist())):
            fit = self.finish(start, is_trial=True)
            if fit.status == at.CONVERGED and may_need_tidying(problem, fit.params, start):
                params = self.tidied(fit.params, self.sample)
                if not np.array_equal(params, fit.params):
                    fit = self.finish(params)
            is_plain = is_plainly_good(fit)
            is_convincing = (
                is_plain or (fit.is_sound and not fit.is_flat)
            ) and not self.has_structure(fit)
            if is_convincing and is_plain and not problem.roles.corners:
                return Solution(fit, _CONVERGED)
            is_settled = is_convincing or bool(self.steps and fit.status == at.STEP_LIMIT)
        if not is_settled:
            found = self.searched()
            if found is not None and self.is_better(found.fit, fit):
                fit, notes = found.fit, (*([_describe_rescue(fit)] if fit else []), *found.notes)
        if fit is None or fit.status == at.NOT_FINITE:
            refuse_not_finite(problem, self.rows, start)
        verdict = diagnose(problem, self.solve, fit, bool(self.steps))
        if verdict.status == "converged" and not is_settled and self.has_structure(fit, 0.6):
            notes += (_PATTERN,)
        return Solution(fit, verdict, notes)


def _describe_rescue(given: Outcome) -> str:
    if given.status == at.NOT_FINITE:
        return "The model is not finite at the given start; the search found a better fit."
    ending = "at a local minimum" if given.is_sound else "with no minimum"
    return f"The given start ended {ending} (error {given.sse:.6g}); the search found a better fit."
