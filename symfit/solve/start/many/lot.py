"""Search for the minima of many curves at once, in compiled code and on all cores."""

from __future__ import annotations

from typing import Any

import numpy as np

from symfit.data.rows.chunk import Curves, Indices, concatenate
from symfit.data.rows.groups import spans_of
from symfit.data.table import Floats
from symfit.engine import tasks
from symfit.engine.calls import Effort
from symfit.engine.core.state import EXACT
from symfit.engine.outcome import Outcome
from symfit.solve.evidence import is_beyond_doubt, is_clear
from symfit.solve.passes import solve_each
from symfit.solve.problem import Problem
from symfit.solve.start.many.donors import Donors
from symfit.solve.start.runs import leaders, rival_limit, run_each

# A start that is any good arrives within these steps, and need come only near enough to be
# compared.
_ROUGH = Effort(3e-3, 60)
# Two have reached one minimum if their errors agree to this share; or their robust scales, which
# are only as settled as the fit, to the second.
_AGREED, _AGREED_SCALES = 3e-6, 1e-2
# So many similar curves are tried at first, and again if those leave a doubt.
_OPINIONS = 2, 5
# A search iterates so many of the donors and of the drawn starts that score best; a survey, more.
_RUNS, _SURVEY_RUNS = 6, 24
# Scores are worked out for so many numbers' worth of outcomes at a time: 8 MB.
_SCORED_FLOATS = 2**20
# A survey of curves with so many rows begins on a sample of so few. At most so many of the minima
# there go on to all rows: those that would be rivals, were the limits so many times as wide.
_LONG, _SAMPLED_ROWS, _SAMPLED_MINIMA, _SAMPLED_SLACK = 400, 128, 4, 2


class Lot:
    """It keeps the lowest point that each curve has reached, and writes settled fits to `best`."""

    def __init__(
        self, problem: Problem, curves: Curves, which: Indices, best: Outcome, effort: Effort
    ) -> None:
        self.problem, self.curves, self.which = problem, curves, which
        self.best, self.effort = best, effort._replace(damping=0.0)
        self.params, self.merits = best.params[which], self.merit(best[which])
        self.margin = 1 + (_AGREED_SCALES if problem.noise.loss else _AGREED)
        self.votes = np.isfinite(self.merits).astype(int)  # the starts that have reached it

    def merit(self, fits: Outcome) -> Floats:
        return np.nan_to_num(self.problem.merit(fits), nan=np.inf)

    def variation(self, fits: Outcome) -> Floats:
        """Of the response. Outliers would fill that of a robust fit, so it counts as none."""
        return np.zeros(len(fits)) if self.problem.noise.loss else np.nan_to_num(fits.sst)

    def settle(self, donors: Donors, is_survey: bool) -> Indices:
        """Return the curves that are still in doubt."""
        everything = np.ones(len(self.problem.fixed), dtype=bool)
        for count in _OPINIONS[:1] if is_survey else _OPINIONS:
            self.vote(donors.nearest(self.which, count))
            if not is_survey and self.close(was_searched=False):
                return self.which
        if is_survey and self.curves.sizes[self.which].min() >= _LONG and len(donors.drawn):
            self.survey_samples(donors)
            if self.close(was_searched=False):
                return self.which
        self.search(donors.some(), everything, _RUNS)
        self.search(
            donors.drawn,
            everything,
            _SURVEY_RUNS if is_survey else _RUNS,
            donors if is_survey else None,
        )
        components = self.problem.roles.components
        for members in components if len(components) > 1 else ():
            if self.close(was_searched=True):
                return self.which
            bank = np.vstack([donors.some(), donors.drawn])
            self.search(bank, np.isin(np.arange(len(everything)), members), _RUNS)
        self.close(was_searched=True)
        return self.which

    def survey_samples(self, donors: Donors) -> None:
        """Find the minima on a sample of each curve, and try each that fits well on all rows."""
        count, problem = len(self.which), self.problem
        chunk = concatenate([self.curves.one(c).spread(_SAMPLED_ROWS) for c in self.which])
        samples, each = Curves(chunk, spans_of(np.full(count, _SAMPLED_ROWS))), np.arange(count)
        blank = Outcome.failed((count,), self.best.columns, tasks.ESTIMATE)
        lot, bank = Lot(problem, samples, each, blank, self.effort), donors.drawn
        starts = leaders(
            problem, samples, np.broadcast_to(bank, (count, *bank.shape)), _SURVEY_RUNS
        )
        fits = lot.vote(starts)
        merits, least = self.merit(fits).reshape(count, -1), lot.merits[:, None]
        gap = rival_limit(least, self.variation(fits).reshape(count, -1)) - least
        merits[~(merits <= least + _SAMPLED_SLACK * gap)] = np.inf
        minima = np.full((count, _SAMPLED_MINIMA, bank.shape[1]), np.nan)
        for place in range(_SAMPLED_MINIMA):
            least, lowest = merits.min(axis=1), merits.argmin(axis=1) + each * merits.shape[1]
            minima[np.isfinite(least), place] = fits.params[lowest[np.isfinite(least)]]
            merits[merits <= least[:, None] * self.margin] = np.inf
        self.note_rivals(self.vote(minima), slice(None), donors)

    def search(
        self, bank: Floats, is_taken: Any, runs: int, rivals_to: Donors | None = None
    ) -> None:
        """Take some parameters from each start of the bank, and iterate those that score best."""
        if not len(bank):
            return
        width = self.problem.engine.columns.widths[tasks.BRIEF]
        length = max(_SCORED_FLOATS // (width * len(bank)), 1)
        for some in (slice(first, first + length) for first in range(0, len(self.which), length)):
            starts = np.where(is_taken, bank, self.params[some, None])
            fits = self.vote(
                leaders(self.problem, self.curves.some(self.which[some]), starts, runs), some
            )
            if rivals_to is not None:
                self.note_rivals(fits, some, rivals_to)

    def vote(self, starts: Floats, some: slice = slice(None)) -> Outcome:
        """Iterate from several starts for each curve."""
        curves, count, _ = starts.shape
        fits = run_each(self.problem, self.curves.some(self.which[some]), starts, _ROUGH)
        merits = self.merit(fits).reshape(curves, count)
        least, old = merits.min(axis=1), self.merits[some]
        limit = np.minimum(least, old) * self.margin + EXACT * self.variation(fits[::count])
        agreeing = (merits <= limit[:, None]) & np.isfinite(merits)
        self.votes[some] = self.votes[some] * (old <= limit) + agreeing.sum(axis=1)
        winners = np.arange(curves) * count + merits.argmin(axis=1)
        self.params[some][least < old] = fits.params[winners[least < old]]
        self.merits[some] = np.minimum(least, old)
        return fits

    def note_rivals(self, fits: Outcome, some: slice, donors: Donors) -> None:
        """Make a donor of each curve's second minimum, if that nearly draws the same curve."""
        which, least = self.which[some], self.merits[some, None]
        merits, variation = (
            self.merit(fits).reshape(len(which), -1),
            self.variation(fits).reshape(len(which), -1),
        )
        is_rival = (merits > least * self.margin) & (merits < rival_limit(least, variation))
        merits[~(is_rival & is_clear(self.problem, fits).reshape(merits.shape))] = np.inf
        has_rival, second = np.isfinite(merits).any(axis=1), merits.argmin(axis=1)
        params = fits.params[second + merits.shape[1] * np.arange(len(which))]
        donors.add(which[has_rival], params[has_rival])

    def close(self, was_searched: bool) -> bool:
        """Finish the curves on which two starts agree, and let go of those that leave no doubt.

        Say whether that was all of them.
        """
        problem, agreed = self.problem, np.flatnonzero(self.votes > 1)
        which = self.which[agreed]
        curves, starts = self.curves.some(which), self.params[agreed]
        fits = solve_each(problem, curves.chunk, starts, self.effort, tasks.ESTIMATE, curves.spans)
        is_sure = is_clear(problem, fits) & is_beyond_doubt(problem, curves, fits, was_searched)
        self.best[which[is_sure]] = fits[is_sure]
        is_left = np.ones(len(self.which), dtype=bool)
        is_left[agreed[is_sure]] = False
        self.which, self.params = self.which[is_left], self.params[is_left]
        self.merits, self.votes = self.merits[is_left], self.votes[is_left]
        return not len(self.which)
