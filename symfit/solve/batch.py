"""Fit many curves in compiled code, and give each the fit that it would get alone.

A curve goes as far down this list as its own residuals leave a doubt (see `evidence`):

1. its given start, judged as a lone fit's is;
2. a glance from a few dozen starts of its own;
3. the starts of the most similar curves that are solved already;
4. a search among a few hundred starts, and then among as many for each of its terms;
5. the lone fit itself.

Under a fixed value or a bound, a fit from 2 to 4 is also tried in its other spellings (`mirrors`).
A robust one is also tried without its first and last row.
"""

from __future__ import annotations

import hashlib
from dataclasses import replace
from typing import Any

import numpy as np

from symfit.data.rows.chunk import Curves, Indices
from symfit.data.rows.stores import GivenRows
from symfit.data.table import Floats
from symfit.engine import tasks
from symfit.engine.calls import Effort
from symfit.engine.core import state
from symfit.engine.core.state import COARSE
from symfit.engine.outcome import Outcome
from symfit.errors import SymfitError
from symfit.formula.structure.shaped import shaped
from symfit.lazy import lazy
from symfit.solve.evidence import (
    has_jumped_to_alias,
    is_dominant,
    may_hide_pattern,
    needs_no_search,
)
from symfit.solve.judge import Refit, Rulings, judge
from symfit.solve.passes import UncleanData, solve, solve_each
from symfit.solve.problem import Problem
from symfit.solve.refusal import may_have_underflowed
from symfit.solve.single import fit_rows
from symfit.solve.start.checks.outliers import all_without_outliers, hang_on_an_end
from symfit.solve.start.glance import AGREED, glance, plan_for_all
from symfit.solve.start.many import borrow_and_search
from symfit.solve.start.many.mirrors import on_lowest_mirror
from symfit.solve.threads import share_out
from symfit.solve.tidy import are_untidy, tidy
from symfit.solve.tidy.shapes import are_misnumbered
from symfit.solve.tidy.tracing import on_own_curves

# A curve that needs more steps than this goes on to the lone fit, which allows more.
_STEPS = 200
# A robust scale settles slowly, so that its last change understates the way that is left.
_ROBUST_TOLERANCE = COARSE / 10
# A pattern that is under this share of the response's variation is too slight to be a missed term.
_CLOSE = 0.04
# So many curves are glanced at together, whose draws then stay in the processor's cache.
_GLANCED = 512


class _Batch:
    def __init__(self, problem: Problem, curves: Curves, starts: Floats, steps: int | None) -> None:
        self.problem, self.curves, self.steps = problem, curves, steps
        tolerance = _ROBUST_TOLERANCE if problem.noise.loss else COARSE
        self.effort, self.count = Effort(tolerance, steps or _STEPS), len(curves.spans)
        self.given = starts

    @lazy
    def starts(self) -> Floats:
        return np.broadcast_to(self.given, (self.count, len(self.problem.fixed)))

    def solve(self, which: Any, starts: Floats, effort: Effort, detail: int) -> Outcome:
        chunk, spans = self.curves.some(which)
        return solve_each(self.problem, chunk, starts, effort, detail, spans)

    def run(self) -> Outcome:
        problem, is_linear = self.problem, not np.count_nonzero(self.problem.is_shape)
        is_open = is_possible = self.curves.sizes >= max(problem.free_count, 1)
        is_missing = np.isnan(self.given)
        if is_linear or not (np.count_nonzero(is_missing) and is_missing.any(axis=-1).all()):
            starts = np.where(is_missing, 0.0, self.given) if is_linear else self.given
            chunk, spans = self.curves
            self.best = solve_each(problem, chunk, starts, self.effort, tasks.ESTIMATE, spans)
            is_open = is_open & ~self.is_settled_by_start(is_linear)
            if problem.roles.waves:
                is_open &= ~self.refit_jumped(np.flatnonzero(is_possible))
        else:
            self.best = Outcome.failed((self.count,), problem.engine.columns, tasks.ESTIMATE)
        if np.count_nonzero(is_open):
            doubtful = np.flatnonzero(is_open)
            self.settle(doubtful[self.best.status[doubtful] != state.UNCLEAN_DATA], is_linear)
        if problem.noise.loss and not is_linear:
            self.fit_alone(np.flatnonzero(hang_on_an_end(problem, self.curves, self.best)))
        if not is_linear:
            self.tidy()
        if len(suspects := may_have_underflowed(self.best)):
            self.fit_alone(suspects)
        if np.count_nonzero(is_possible) < self.count:
            self.best[~is_possible] = Outcome.failed((), self.best.columns, tasks.ESTIMATE)
        return self.best

    def is_settled_by_start(self, is_linear: bool) -> Any:
        problem, fits = self.problem, self.best
        if is_linear:
            return needs_no_search(problem, fits) if problem.noise.loss else np.True_
        is_settled = fits.has_signs(tasks.SOUND, lacking=tasks.FLAT | tasks.PATTERNED)
        is_settled &= ~may_hide_pattern(problem, fits)
        if problem.noise.loss:
            is_settled &= needs_no_search(problem, fits)
        is_settled &= False if problem.has_thresholds else fits.steps > 0  # or it may be a saddle
        if len(problem.equation.variables) > 1:  # a lone fit looks for a pattern along each
            is_settled &= is_dominant(problem, self.curves, fits)
        if self.steps:
            is_settled |= fits.status == state.STEP_LIMIT
        return is_settled

    def refit_jumped(self, which: Indices) -> Any:
        """Returns a mask of the curves that the start took to an alias. Those are fitted alone."""
        found, params = np.zeros(self.count, dtype=bool), self.best.params[which]
        found[which] = has_jumped_to_alias(
            self.problem, self.curves.some(which), params, self.starts[which]
        )
        self.fit_alone(np.flatnonzero(found))
        return found

    def settle(self, which: Indices, is_linear: bool) -> None:
        problem = self.problem
        # A kink or a jump has a minimum at many a row, which no evidence tells apart.
        if is_linear or problem.roles.corners:
            self.fit_alone(which)
        elif problem.noise.distance:
            self.fit_alone(self.from_least_squares(which) if len(which) else which)
        elif len(which := self.unconfirmed(which)):
            borrow_and_search(problem, self.curves, which, self.best, self.effort, self.fit_alone)
            if problem.is_limited:
                fits = self.best[which]
                self.best[which] = on_lowest_mirror(
                    problem, self.curves.some(which), fits, self.effort
                )

    def unconfirmed(self, which: Indices) -> Indices:
        """Those that are left, once a glance has come to the same close fit as the given start."""
        fits = self.best[which]
        is_close = fits.is_sound & (fits.sse < _CLOSE * fits.sst) & (fits.rows <= state.FEW_ROWS)
        if (plan := plan_for_all(self.problem, self.curves.sizes[which[is_close]])) is None:
            return which
        close, is_left = np.flatnonzero(is_close), np.ones(len(which), dtype=bool)
        problem = self.on_one_thread if len(close) > _GLANCED else self.problem

        @np.errstate(all="ignore")
        def confirm(first: int) -> None:
            some = close[first : first + _GLANCED]
            rough, is_sure = glance(
                problem, plan, self.curves.some(which[some]), is_second_opinion=True
            )
            is_left[some] = ~(is_sure & (abs(rough.sse / fits.sse[some] - 1) < AGREED))

        share_out(confirm, range(0, len(close), _GLANCED), self.problem.threads)
        return which[is_left]

    def from_least_squares(self, which: Indices) -> Indices:
        """Small errors in the variables move a fit little. Returns the curves that leave doubt."""
        from symfit.solve.start.sources.distance import need_no_rivals

        problem, plain = self.problem, self.problem.plain
        if problem.noise.loss:
            return which
        if problem.equation.is_implicit:  # whose squares are no guide from afar, so one goes first
            self.fit_alone(which[:1])
            first, which = self.best.params[which[0]], which[1:]
            starts = np.where(problem.fixed, self.starts[which], first)
            led = solve_each(
                plain, self.curves.chunk, starts, self.effort, spans=self.curves.some(which).spans
            )
        else:
            led = solve_batch(plain, self.curves.some(which), self.starts[which], None)
        fits = self.solve(which, led.params, self.effort, tasks.ESTIMATE)
        is_sure = led.is_sound & need_no_rivals(problem, self.curves.some(which), fits)
        self.best[which[is_sure]] = fits[is_sure]
        return which[~is_sure]

    @lazy
    def on_one_thread(self) -> Problem:
        return replace(self.problem, threads=1)

    def fit_alone(self, which: Indices) -> None:
        """Blank curves are often all alike, and then one fit serves them all."""
        alike: dict[bytes, list[int]] = {}
        for curve in which.tolist():
            parts = self.starts[curve], *self.curves.one(curve).columns
            key = hashlib.sha256(b"".join(part.tobytes() for part in parts)).digest()
            alike.setdefault(key, []).append(curve)
        problem = self.on_one_thread if len(alike) >= self.problem.threads else self.problem

        @np.errstate(all="ignore")
        def fit(curves: list[int]) -> None:
            rows, start = GivenRows(self.curves.one(curves[0])), self.starts[curves[0]].copy()
            try:
                self.best[curves] = fit_rows(problem, rows, start, self.steps).outcome
            except (SymfitError, UncleanData):
                self.best[curves] = Outcome.failed((), self.best.columns, tasks.ESTIMATE)

        share_out(fit, alike.values(), self.problem.threads)

    def tidy(self) -> None:
        problem, params = self.problem.plain, self.best.params
        (which,) = are_untidy(problem, params, self.given).nonzero()
        if len(which) and len(which := which[self.best.status[which] == state.CONVERGED]):
            curves = all_without_outliers(self.problem, params[which], self.curves.some(which))
            curves = on_own_curves(self.problem, params[which], curves)
            tidied = tidy(problem, curves, params[which], self.starts[which])
            is_moved = (tidied != params[which]).any(axis=1)
            moved = self.solve(which[is_moved], tidied[is_moved], self.effort, tasks.ESTIMATE)
            self.best[which[is_moved]] = moved
        if shaped(problem.equation).numbered:  # a limit on a peak may have kept it from its place
            self.fit_alone(np.flatnonzero(are_misnumbered(self.problem, self.best.params)))


def solve_batch(problem: Problem, curves: Curves, starts: Floats, steps: int | None) -> Outcome:
    """`starts` is one set of values or one for each curve, with NaN where none is given."""
    with np.errstate(all="ignore"):
        return _Batch(problem.for_starts(starts), curves, starts, steps).run()


def judge_batch(problem: Problem, curves: Curves, fits: Outcome, is_cut_short: bool) -> Rulings:
    def refit_for(curve: int) -> Refit:
        return lambda held, start: solve(held, curves.one(curve), start, Effort(COARSE, _STEPS))

    return judge(problem, fits, refit_for, is_cut_short)
