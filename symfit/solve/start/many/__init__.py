"""Find the minima of a batch's curves, each with the help of those that are solved already."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from symfit.data.rows.chunk import Curves, Indices
from symfit.engine import tasks
from symfit.engine.calls import Effort
from symfit.engine.outcome import Outcome
from symfit.solve.evidence import is_clear
from symfit.solve.passes import solve_each
from symfit.solve.problem import Problem
from symfit.solve.start.glance import AGREED, Plan, glance, plan_for_all
from symfit.solve.start.many.donors import Donors
from symfit.solve.start.many.lot import Lot
from symfit.solve.threads import share_out

FitAlone = Callable[[Indices], None]

# A glance costs some ten times as much as borrowing does, but has no lots to set up. It takes a
# whole batch whose starts pass over up to so many rows, where each pass counts as so many more. Of
# a larger one it takes half as many rows, or so many curves at least.
_GLANCED_ROWS, _ROWS_A_PASS, _FEWEST_GLANCED = 4_000_000, 160, 36
# With no donors, the first curves are fitted alone; and so are as few that a glance leaves. Each
# later lot is so many times larger, up to a size that still keeps the working memory small.
_FIRST_LOT, _GROWTH, _LARGEST_LOT = 3, 3, 2048
# Lots up to this size are searched whatever their residuals show, to find the kinds of minimum.
_SURVEYED_LOT = 27


class _Borrower:
    def __init__(
        self, problem: Problem, curves: Curves, best: Outcome, effort: Effort, fit_alone: FitAlone
    ) -> None:
        self.problem, self.curves, self.best = problem, curves, best
        self.effort, self.fit_alone = effort, fit_alone

    def glance_at(self, plan: Plan, which: Indices) -> Indices:
        """Return the curves that are still in doubt. They keep their best point too."""
        problem, chunk, spans = self.problem, self.curves.chunk, self.curves.spans[which]
        rough, is_sure = glance(problem, plan, Curves(chunk, spans))
        is_taken = ~(self.best.sse[which] < rough.sse * (1 - AGREED)) & ~rough.has_failed
        effort, starts = self.effort._replace(damping=0.0), rough.params[is_taken]
        fits = solve_each(problem, chunk, starts, effort, tasks.ESTIMATE, spans[is_taken])
        self.best[which[is_taken]] = fits
        is_sure[is_taken] &= fits.is_sound
        return which[~(is_sure & is_taken)]

    def settle(self, lot: Indices, donors: Donors, is_survey: bool, has_heirs: bool) -> None:
        if donors:
            search = Lot(self.problem, self.curves, lot, self.best, self.effort)
            self.fit_alone(search.settle(donors, is_survey))
        else:
            self.fit_alone(lot)
        if has_heirs:
            clear = lot[is_clear(self.problem, self.best[lot])]
            donors.add(clear, self.best.params[clear])

    def settle_side_by_side(self, which: Indices, donors: Donors) -> None:
        problem, doubtful = replace(self.problem, threads=1), [which[:0]]

        @np.errstate(all="ignore")
        def settle(first: int) -> None:
            some = which[first : first + _LARGEST_LOT]
            lot = Lot(problem, self.curves, some, self.best, self.effort)
            doubtful.append(lot.settle(donors, is_survey=False))

        share_out(settle, range(0, len(which), _LARGEST_LOT), self.problem.threads)
        self.fit_alone(np.concatenate(doubtful))

    def donors(self, which: Indices) -> Donors:
        """From the fits that are not among these."""
        donors = Donors(self.problem, self.curves, int(which[self.curves.sizes[which].argmax()]))
        is_known = self.best.has_signs(tasks.SOUND, lacking=tasks.WEAK | tasks.PATTERNED)
        is_known[which] = False
        known = np.flatnonzero(is_known)[:: max(int(is_known.sum()) // _LARGEST_LOT, 1)]
        donors.add(known, self.best.params[known])
        return donors

    def run(self, which: Indices) -> None:
        sizes = self.curves.sizes[which]
        plan = plan_for_all(self.problem, sizes)
        glanced = _glanced_count(plan, sizes) if plan else 0
        if glanced < len(which):  # in mixed order, so that the first lots hold curves of all kinds
            which = np.random.default_rng(0).permutation(which)
        hard, rest = which, which[:0]
        if plan:
            hard, rest = self.glance_at(plan, which[:glanced]), which[glanced:]
        if glanced and len(hard) < _FIRST_LOT:
            self.fit_alone(hard)
            hard = hard[:0]
        if not len(which := np.concatenate([hard, rest])):
            return
        donors, done = self.donors(which), 0
        size = _FIRST_LOT * (_GROWTH if glanced and donors else 1)
        while done < len(which) and (size < _LARGEST_LOT or not donors):
            is_survey = done < len(hard) and size <= _SURVEYED_LOT
            if donors and not is_survey:
                size = max(size, _GROWTH**2 * (glanced - len(hard)))
            lot = np.sort(which[done : min(done + size, len(hard)) if is_survey else done + size])
            done, size = done + len(lot), min(_GROWTH * size, _LARGEST_LOT)
            self.settle(lot, donors, is_survey, has_heirs=done < len(which))
        if done < len(which):  # there are donors enough by now
            self.settle_side_by_side(np.sort(which[done:]), donors)


def _glanced_count(plan: Plan, sizes: Indices) -> int:
    count, rows = len(sizes), int(sizes.sum()) // len(sizes)
    affordable = _GLANCED_ROWS // (plan.rules.starts * (rows + _ROWS_A_PASS))
    if count <= max(affordable, _FEWEST_GLANCED):
        return count
    return max(affordable // 2, _FEWEST_GLANCED)


def borrow_and_search(
    problem: Problem,
    curves: Curves,
    which: Indices,
    best: Outcome,
    effort: Effort,
    fit_alone: FitAlone,
) -> None:
    """Write the fits of these curves to `best`. Those that stay in doubt are fitted alone."""
    _Borrower(problem, curves, best, effort, fit_alone).run(which)
