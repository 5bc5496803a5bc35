"""Plain gradient descent, p -= rate * gradient, through the generated `descend`."""

from __future__ import annotations

import math

import numpy as np

from symfit.codegen.kernel import descent_of
from symfit.data.rows.chunk import Chunk
from symfit.data.rows.stores import Rows
from symfit.data.table import Floats
from symfit.engine.core.state import EXACT, SQUARES_LEFT
from symfit.engine.descending import Descent
from symfit.engine.outcome import Outcome
from symfit.errors import SymfitError, option
from symfit.solve.passes import Trace, residuals
from symfit.solve.problem import Problem
from symfit.solve.refusal import refuse_not_finite
from symfit.solve.single import History, Solution, fit_rows
from symfit.solve.verdict import Verdict

DEFAULT_STEPS = 100_000
_GD = option("method", "gd")
# Rows times the formula's size in one call: a fraction of a second, so that Ctrl-C is heard.
_SLICE = 2e7
_MAX_VARIABLES = 128  # ctypes passes 1,024 words at most, and an array takes seven
# On fewer rows than this a scalar tail is a noticeable share of a step, so they are padded to
# vectors of so many.
_SHORT, _LANES = 1024, 4
# The history is recorded each time the steps grow by one part in so many, which keeps it short.
_RECORD_PARTS = 2

# The Hessian is differenced over this share of each parameter, or of this size if that is larger.
_NUDGE, _LEAST_SIZE = 1e-5, 1e-3
# One step at a huge rate that is a power of two gives back the gradient exactly.
_HUGE_RATE = 2.0**60
# A curvature is kept within these, so that its inverse is finite and not zero.
_FLATTEST, _STEEPEST = 1e-300, 1e300
# The curvature of a nonlinear model changes on the way. So a rate is tried for so many steps, and
# divided by so much if the loss rises, so many times at most.
_TRIAL_STEPS, _CUT, _MOST_CUTS = 1000, 4, 30

# A loss has reached the minimum within this share of it, and has risen if by more than this share.
# Both are above the rounding of a sum.
_REACHED, _RISEN = 1e-10, 1e-9
# A descent has diverged if it ends this share above its lowest loss, and is stopped at this many
# times its first.
_DIVERGED, _BLOWN_UP = 1e-3, 1e12
# A gap, in percent, is given to two digits below the first, and is just "far" from the second.
_SMALL_GAP, _FAR_GAP = 10, 1e6


class _Descent:
    def __init__(self, problem: Problem, rows: Rows) -> None:
        chunk, self.problem = rows.whole(), problem
        weights = problem.noise.plain.deviation(chunk.weights, None) ** -2.0 + np.zeros(chunk.size)
        if chunk.size < _SHORT and (spare := -chunk.size % _LANES):  # padded with weightless rows
            chunk = chunk.take(np.arange(chunk.size + spare) % chunk.size)
            weights = np.append(weights, np.zeros(spare))
        self.slice = max(int(_SLICE / (chunk.size * problem.equation.model.size)), 1)
        self.p, self.rates = np.zeros_like(problem.lower), np.zeros_like(problem.lower)
        self.lower, self.upper = problem.lower.copy(), problem.upper.copy()
        data = map(np.ascontiguousarray, (*chunk.variables, chunk.response, weights))
        self.code = descent_of(problem.equation, problem.noise.criterion)
        arrays = [self.p, *data, self.rates, self.lower, self.upper]
        self.descend = Descent(self.code.address("descend"), arrays)

    def advance(self, params: Floats, rate: float, steps: int) -> tuple[Floats, float]:
        """The parameters after so many steps, and their loss."""
        self.p[:], self.rates[:] = params, np.where(self.problem.fixed, 0.0, rate)
        loss = self.descend(steps)
        return self.p.copy(), loss

    def curvature(self, params: Floats) -> float:
        """The Hessian's largest eigenvalue. Descent is stable at rates below 2 over it."""
        self.lower[:], self.upper[:] = -np.inf, np.inf
        nudges = _NUDGE * np.maximum(abs(params), _LEAST_SIZE) * ~self.problem.fixed
        points = [params, *(params + nudge for nudge in np.diag(nudges))]
        slopes = np.array(
            [(point - self.advance(point, _HUGE_RATE, 1)[0]) / _HUGE_RATE for point in points]
        )
        self.lower[:], self.upper[:] = self.problem.lower, self.problem.upper
        hessian = np.nan_to_num((slopes[1:] - slopes[0]) / np.where(nudges, nudges, 1.0)[:, None])
        return float(abs(np.linalg.eigvalsh(hessian / 2 + hessian.T / 2)).max())

    def run(
        self, start: Floats, rate: float, steps: int, trace: Trace | None
    ) -> tuple[History, bool]:
        """Stop at steps spaced evenly in their logarithm. Also say whether the descent diverged."""
        params, loss = self.advance(start, rate, 0)
        history = History(rate, [0], [params], [loss])
        while True:
            done = history.steps[-1]
            if trace:
                trace(done, dict(zip(self.problem.equation.parameters, params.tolist())), loss)
            if done >= steps or loss > _BLOWN_UP * history.losses[0]:
                return history, loss > history.losses[0] * (1 + _RISEN)
            count = min(max(done // _RECORD_PARTS, 1), steps - done, self.slice)
            params, loss = self.advance(params, rate, count)
            if not math.isfinite(loss):
                return history, True
            if loss == history.losses[-1] and np.array_equal(params, history.params[-1]):
                return history, False
            history.steps.append(done + count)
            history.params.append(params)
            history.losses.append(loss)


def _rounded_down(value: float) -> float:
    unit = 10.0 ** math.floor(math.log10(value))
    return float(f"{math.floor(value / unit) * unit:.0e}")


def _has_reached(loss: float, best: Outcome) -> bool:
    return bool(loss <= best.objective * (1 + _REACHED) + EXACT * best.sst)


def _gap(loss: float, best: Outcome) -> str:
    percent = 100 * (loss / best.objective - 1) if best.objective > EXACT * best.sst else math.inf
    if percent < _SMALL_GAP:
        return f"{percent:.2g}%"
    return f"{percent:,.0f}%" if percent < _FAR_GAP else "far"


def _squares_by_part(problem: Problem, fit: Outcome, chunk: Chunk) -> Floats:
    parts = chunk.variables[len(problem.equation.variables)].astype(np.intp)
    with np.errstate(all="ignore"):
        squares = residuals(problem, fit, chunk) ** 2
    return np.asarray(np.bincount(parts, squares, len(problem.equation.parts)), np.float64)


def descend(
    problem: Problem,
    rows: Rows,
    start: Floats,
    rate: float | None,
    steps: int | None,
    trace: Trace | None,
) -> Solution:
    if problem.noise.loss:
        raise SymfitError(
            f"{_GD} minimises plain squares. Leave out {option('robust')} or {option('method')}."
        )
    if problem.equation.system:
        raise SymfitError(f"{_GD} does not take differential equations. Leave it out.")
    if problem.levels > 1:
        pooled = option("pooled", True)
        raise SymfitError(f"{_GD} minimises plain squares. With several responses, add {pooled}.")
    if problem.engine.shape.variables > _MAX_VARIABLES:
        raise SymfitError(f"{_GD} takes {_MAX_VARIABLES} variables at most. Leave it out.")
    if rate is not None and rate <= 0:
        raise SymfitError(
            f"{option('learning_rate')} must be positive. Leave it out to get a stable one."
        )
    # The true minimum is cheap, and says how far the descent still has to go.
    best = fit_rows(problem, rows, problem.start)
    problem = problem.signed_as(best.outcome.params)
    descent, steps = _Descent(problem, rows), steps or DEFAULT_STEPS
    start = np.where(np.isnan(start), 1.0, start).clip(problem.lower, problem.upper)
    if not math.isfinite(descent.advance(start, 0.0, 0)[1]):
        refuse_not_finite(problem, rows, start)

    def stable_rate() -> float:
        with np.errstate(all="ignore"):
            largest = max(map(descent.curvature, (start, best.outcome.params)))
        stable = _rounded_down(1 / min(max(largest, _FLATTEST), _STEEPEST))
        if not problem.is_shape.any():
            return stable
        for _ in range(_MOST_CUTS):
            trial, has_diverged = descent.run(start, stable, min(steps, _TRIAL_STEPS), None)
            if not has_diverged and trial.losses[-1] <= min(trial.losses) * (1 + _RISEN):
                break
            stable = _rounded_down(stable / _CUT)
        return stable

    history, has_diverged = descent.run(start, rate or stable_rate(), steps, trace)
    params, loss = history.params[-1], history.losses[-1]
    if not problem.is_centred and _has_reached(loss, best.outcome):
        # An equally good minimum may have its terms swapped or a sign changed, and errors to match.
        best = fit_rows(problem, rows, params)
    outcome = best.outcome.copy()
    outcome.params[:] = params
    outcome.objective, outcome.steps = loss, history.steps[-1]
    outcome.sse = outcome.sse if problem.noise.likelihood else loss
    if problem.equation.selector:
        outcome.parts[:, SQUARES_LEFT] = _squares_by_part(problem, outcome, rows.whole())
    solution = Solution(outcome, best.verdict, (), best.sample, history, best.outcome)
    if _has_reached(loss, best.outcome):
        return solution
    outcome.stderr[:] = outcome.root[:] = outcome.variance = np.nan
    if has_diverged or loss > min(history.losses) * (1 + _DIVERGED):
        message = (
            f"Gradient descent diverged: the learning rate {history.learning_rate:g} is too large. "
            f"{option('learning_rate', stable_rate())} would work."
        )
        return solution._replace(verdict=Verdict("diverged", (message,)))
    done = history.steps[-1]
    remedy = f"It has stopped moving: change {option('start')}"
    remedy = f"Raise {option('steps')}" if done >= steps else remedy
    message = (
        f"After {done:,} steps the error is still {_gap(loss, best.outcome)} above its minimum, "
        f"{best.outcome.objective:.6g}. {remedy}, or leave out {_GD} to go straight there."
    )
    return solution._replace(verdict=Verdict("step_limit", (message,)))
