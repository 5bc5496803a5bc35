"""Fit many curves in compiled code: each from what solved a similar one, or else by a search."""

from __future__ import annotations

from typing import Any

import numpy as np

from symfit.data.rows.chunk import Curves, Indices
from symfit.data.rows.stores import GivenRows
from symfit.data.table import Floats
from symfit.engine import tasks
from symfit.engine.calls import Effort
from symfit.engine.core import state
from symfit.engine.core.state import COARSE
from symfit.engine.outcome import Outcome, is_same
from symfit.errors import SymfitError
from symfit.solve.judge import Refit, Rulings, judge
from symfit.solve.passes import UncleanData, solve, solve_each
from symfit.solve.problem import Problem
from symfit.solve.single import fit_rows
from symfit.solve.tidy import are_untidy, tidy

# So few curves are each searched, just as if they came alone.
_FEW = 64
_STEPS = 200
_SCOUTS, _OUTLINE = 768, 32
# When this many searches in a row have found nothing better, the rest would not either.
_FRUITLESS = 12


def _outlines(curves: Curves) -> Any:
    """Each curve's shape, as a unit vector: its dot product with another is their correlation."""
    response, outlines = curves.chunk.response, []
    for spans in np.array_split(curves.spans, len(curves.spans) // 4096 + 1):
        first, last = spans[0, 0], spans[-1, 1]
        edges = spans[:, :1] + np.arange(_OUTLINE + 1) * (spans[:, 1:] - spans[:, :1]) // _OUTLINE
        sums = np.add.reduceat(
            np.append(response[first:last], 0.0), (edges[:, :-1] - first).ravel()
        )
        means = sums.reshape(-1, _OUTLINE) / np.maximum(np.diff(edges), 1)
        means -= means.mean(axis=1, keepdims=True)
        means /= np.sqrt(np.einsum("ij,ij->i", means, means))[:, None]
        outlines.append(np.nan_to_num(means.astype(np.float32), copy=False))
    return np.concatenate(outlines)


class _Batch:
    def __init__(self, problem: Problem, curves: Curves, starts: Floats, steps: int | None) -> None:
        count, self.steps = len(curves.spans), steps
        self.problem, self.curves, self.effort = problem, curves, Effort(COARSE, steps or _STEPS)
        self.given, self.starts = starts, np.broadcast_to(starts, (count, len(problem.fixed)))
        self.is_open = curves.sizes >= max(problem.free_count, 1)
        self.is_possible = self.is_open.copy()
        self.likeness = np.full(count, -1.0, dtype=np.float32)  # to the nearest curve tried so far

    def solve(self, which: Any, starts: Floats) -> Outcome:
        chunk, spans = self.curves.chunk, self.curves.spans[which]
        return solve_each(self.problem, chunk, starts, self.effort, tasks.ESTIMATE, spans)

    def keep_better(self, which: Indices, found: Outcome) -> Any:
        old = self.best[which]
        new_merit, old_merit = self.problem.merit(found), self.problem.merit(old)
        is_tie = is_same(new_merit, old_merit, found.sst)
        is_better = np.where(is_tie, found.is_sound & ~old.is_sound, new_merit < old_merit)
        is_better |= np.isnan(old_merit) & (old.status != state.UNCLEAN_DATA)
        self.best[which[is_better]] = found[is_better]
        return is_better

    def close_convincing(self, which: Any, allowed_misfit: Any = 0.0) -> None:
        """Residuals with structure are no objection where a searched curve had as much."""
        fits = self.best[which]
        is_convincing = fits.has_signs(tasks.SOUND, lacking=tasks.FLAT | tasks.PATTERNED)
        if np.any(allowed_misfit):
            is_convincing |= fits.is_sound & ~fits.is_flat & (fits.sse < allowed_misfit * fits.sst)
        is_convincing &= not self.problem.has_thresholds
        status = fits.status.copy()
        is_cut_short = (status == state.STEP_LIMIT) & bool(self.steps)
        self.is_open[which] &= ~(is_convincing | is_cut_short | (status == state.UNCLEAN_DATA))

    def search(self, curve: int) -> bool:
        """Fit one curve as if it came alone; say whether that found something better."""
        self.is_open[curve] = False
        chunk, start = self.curves.one(curve), self.starts[curve]
        try:
            fit = fit_rows(self.problem, GivenRows(chunk), start.copy(), self.steps).outcome
        except (SymfitError, UncleanData):
            return False
        old = self.problem.merit(self.best[curve])
        self.keep_better(np.array([curve]), fit[None])
        return bool(fit.is_sound and not fit.is_flat and not self.problem.merit(fit) > 0.99 * old)

    def reuse(self, which: Indices, donors: Indices, slack: float) -> Indices:
        """Start open curves from their most similar donor; return those that this settles."""
        which = which[self.is_open[which]]
        if not len(which) or not len(donors):
            return which[:0]
        library, nearest, likeness = self.outlines[donors].T, [], []
        for slab in np.array_split(which, len(which) // 512 + 1):
            scores = np.abs(self.outlines[slab] @ library)
            nearest.append(scores.argmax(axis=1))
            likeness.append(scores[np.arange(len(slab)), nearest[-1]])
        is_promising = np.concatenate(likeness) > self.likeness[which] - slack
        self.likeness[which] = np.maximum(self.likeness[which], np.concatenate(likeness))
        which, donor = which[is_promising], self.best[donors[np.concatenate(nearest)[is_promising]]]
        if len(which):
            starts = np.where(self.problem.is_linear, 0.0, donor.params)
            self.keep_better(
                which, self.solve(which, np.where(self.problem.fixed, self.starts[which], starts))
            )
            self.close_convincing(which, 1.5 * donor.has_structure * donor.sse / donor.sst)
        return which[~self.is_open[which] & self.best[which].is_sound]

    def spread_and_search(self, which: Indices, library: list[int]) -> None:
        """Search the most promising open curve, pass its answer on to similar ones, and repeat."""
        fruitless = 0
        while len(which := which[self.is_open[which]]) and fruitless < _FRUITLESS:
            fits = self.best[which]
            promise = np.where(np.isnan(fits.sse), self.smoothness[which], fits.lagged / fits.sse)
            curve = int(which[np.nan_to_num(promise).argmax()])
            is_fruitful = self.search(curve)
            fruitless = 0 if is_fruitful else fruitless + 1
            donors = np.array(
                [curve] if self.best[curve].is_sound and not self.best[curve].is_flat else [],
                dtype=int,
            )
            while len(donors):
                library.extend(donors[: max(_SCOUTS - len(library), 0)].tolist())
                donors = self.reuse(which, donors[:_SCOUTS], 0.05)

    def from_similar_curves(self) -> None:
        everyone = np.arange(len(self.is_open))
        self.outlines = _outlines(self.curves)
        self.smoothness = np.einsum("ij,ij->i", self.outlines[:, 1:], self.outlines[:, :-1])
        scouts = everyone[:: -(-len(everyone) // _SCOUTS)]
        library = scouts[~self.is_open[scouts] & self.best[scouts].is_sound].tolist()
        self.reuse(scouts, np.array(library, dtype=int), 0.0)
        self.spread_and_search(scouts, library)
        donors = np.array(library, dtype=int)
        self.reuse(everyone, donors, 0.0)
        # A short curve cannot show structure, but a wrong minimum still leaves it noisier.
        variances = self.best.sse / self.best.dof
        if np.isfinite(variances).any():
            limit = np.nanmedian(variances) * (1 + 6 / np.sqrt(self.best.dof) + 12 / self.best.dof)
            self.is_open |= (variances > limit) & ~self.best.is_exact & self.is_possible
        for second_opinion in (donors[::3], donors[1::3], donors[2::3]):
            self.reuse(everyone, second_opinion, 2.0)
        self.spread_and_search(everyone, library)
        for curve in np.flatnonzero(self.is_open & np.isnan(self.best.sse)).tolist():
            self.search(curve)

    def tidy(self) -> None:
        problem, params = self.problem.plain, self.best.params
        which = np.flatnonzero(are_untidy(problem, params, self.given))
        which = which[self.best.status[which] == state.CONVERGED]
        curves = self.curves._replace(spans=self.curves.spans[which])
        tidied = tidy(problem, curves, params[which], self.starts[which])
        if (is_moved := (tidied != params[which]).any(axis=1)).any():
            self.best[which[is_moved]] = self.solve(which[is_moved], tidied[is_moved])

    def run(self) -> Outcome:
        problem, count = self.problem, len(self.is_open)
        is_direct = not problem.is_shape.any()
        if is_direct or not np.isnan(self.given).any(axis=-1).all():
            self.best = self.solve(
                slice(None), np.nan_to_num(self.given) if is_direct else self.given
            )
            self.close_convincing(slice(None))
        else:
            self.best = Outcome.failed((count,), problem.engine.columns, tasks.ESTIMATE)
        if not is_direct:
            if self.is_open.sum() > _FEW and not problem.has_thresholds:
                self.from_similar_curves()
            else:
                for curve in np.flatnonzero(self.is_open).tolist():
                    self.search(curve)
            self.tidy()
        self.best[~self.is_possible] = Outcome.failed((), self.best.columns, tasks.ESTIMATE)
        return self.best


def solve_batch(problem: Problem, curves: Curves, starts: Floats, steps: int | None) -> Outcome:
    """`starts` is one set of values or one for each curve, with NaN where none is given."""
    with np.errstate(all="ignore"):
        return _Batch(problem, curves, starts, steps).run()


def judge_batch(problem: Problem, curves: Curves, fits: Outcome, is_cut_short: bool) -> Rulings:
    def refit_for(curve: int) -> Refit:
        return lambda held, start: solve(held, curves.one(curve), start, Effort(COARSE, _STEPS))

    return judge(problem, fits, refit_for, is_cut_short)
