"""Does a parameter differ between groups?

The groups are fitted with a value each, and with one value for all. The rise of the error, for each
value given up and in units of the noise, follows F; or χ², where the noise is known.

F assumes one noise level. Where Bartlett's test rejects that, each group is weighted by its own
level. Those weights are estimates, which Welch's correction (Biometrika 38, 1951) allows for.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from symfit.data.table import Floats
from symfit.engine.core import state
from symfit.engine.outcome import Outcome
from symfit.errors import SymfitError, either, option
from symfit.inference.batch.fitted_many import FittedMany
from symfit.inference.fitted import Interval, checked_level
from symfit.inference.responses import by_response
from symfit.solve.many import Solutions, fit_groups
from symfit.solve.options import position
from symfit.solve.problem import Problem

# Noise levels clearly differ where Bartlett's p is below this.
_CLEARLY = 0.02
# No group counts as quieter than this share of the common variance: an exact one would outweigh
# the others by more than doubles hold.
_QUIETEST = 1e-12
_TEST = either(python="test()", command="--test")


class Difference(NamedTuple):
    """A group's value less that of the first."""

    group: Any
    value: float
    stderr: float
    interval: Interval


class GroupTest(NamedTuple):
    parameter: str
    f: float  # for a χ² test, χ² over its degrees of freedom
    df: tuple[int, float]  # the second is infinite for a χ² test
    p: float  # small where the groups differ
    is_weighted: bool  # each group by its own noise level, since those clearly differ
    shared: float  # the one value that suits all groups best
    first: Any  # the group that the differences count from
    differences: list[Difference]
    left_out: list[Any]  # the groups that did not converge
    level: float

    @property
    def chi2(self) -> float | None:
        return self.f * self.df[0] if math.isinf(self.df[1]) else None


class _Batch(NamedTuple):
    """The groups that take part, and how they are weighed."""

    fits: FittedMany
    problem: Problem
    is_used: Any
    factors: Floats | None = None

    def fitted(self, is_shared: Any, starts: Floats) -> Solutions:
        """`starts` is one set of values, or one for each group that takes part."""
        groups = self.fits.chosen(self.is_used, self.factors)
        return fit_groups(self.problem, groups, starts, is_shared, None)

    def weighed(self, variances: Floats) -> _Batch:
        """By the inverse of a variance for each group and noise level."""
        problem = self.fits.problem
        if variances.shape[1] > 1:
            variances = variances[:, [part.response for part in problem.equation.parts]]
        factors = np.ones((len(self.is_used), variances.shape[1]))
        factors[self.is_used] = 1 / variances
        noise = replace(problem.noise, weighting=state.BY_WEIGHT, is_pooled=True)
        return self._replace(problem=replace(problem, noise=noise), factors=factors)


class _Scatter(NamedTuple):
    """A row for each group, and a column for each noise level."""

    squares: Floats
    dof: Floats

    @property
    def pooled(self) -> Floats:
        variances = self.squares.sum(axis=0) / self.dof.sum(axis=0)
        return np.broadcast_to(np.where(variances > 0, variances, 1.0), self.dof.shape)

    @property
    def own(self) -> Floats:
        variances = np.where(self.dof > 0, self.squares / self.dof, self.pooled)
        return np.maximum(variances, _QUIETEST * self.pooled)

    @property
    def is_unequal(self) -> bool:
        """By Bartlett's test, summed over the responses."""
        from scipy.special import chdtrc

        is_seen = (self.dof > 0) & (self.squares.sum(axis=0) > 0)
        counts = np.maximum(is_seen.sum(axis=0) - 1, 0)
        ratios = np.where(is_seen, self.dof * np.log(self.pooled / self.own), 0.0).sum(axis=0)
        bias = np.where(is_seen, 1 / self.dof, 0.0).sum(axis=0) - 1 / self.dof.sum(axis=0)
        statistic = (ratios / (1 + bias / (3 * counts)))[counts > 0].sum()
        return bool(counts.any() and chdtrc(counts.sum(), statistic) < _CLEARLY)


def _freedoms(fits: Outcome, is_shared: Any) -> Floats:
    """Each group's own degrees of freedom. It pays an equal share for what they have in common."""
    if not is_shared.any():
        return fits.dof
    spare = fits.rows - (fits.states[:, ~is_shared] == state.FREE).sum(axis=1)
    return spare * fits.dof / spare.sum()


def _scatter(problem: Problem, fits: Outcome, is_shared: Any) -> _Scatter:
    dof = _freedoms(fits, is_shared)
    if problem.levels == 1:
        squares = fits.objective if is_shared.any() else np.nan_to_num(fits.variance * dof)
        return _Scatter(squares[:, None], dof[:, None])
    figures = by_response(problem, fits).values()
    counts = np.column_stack([each.n for each in figures])
    squares = np.nan_to_num(np.column_stack([each.sse for each in figures]))
    return _Scatter(squares, counts * (dof / fits.rows)[:, None])


def _with_one_value(batch: _Batch, is_shared: Any, apart: Outcome) -> Outcome:
    """A poor minimum would pass for a difference, so it is sought from the fits and from none."""
    starts = [apart.params, *([batch.problem.start] if batch.problem.is_shape.any() else [])]
    found = []
    for start in starts:
        try:
            found.append(batch.fitted(is_shared, start).outcome)
        except SymfitError:
            continue
    if not (found := [fits for fits in found if not fits.has_failed.any()]):
        raise SymfitError(
            f"{_TEST} found no one value with which every group can be fitted. "
            f"Narrow it down with {option('bounds')}."
        )
    return min(found, key=lambda fits: fits.objective.sum())


def _welch(f: float, variances: Floats, dof: Floats) -> tuple[float, float]:
    """F and its second degrees of freedom, from the variance of each group's estimate."""
    count, weights = len(dof), 1 / np.maximum(variances, _QUIETEST * variances.max())
    doubt = ((1 - weights / weights.sum()) ** 2 / np.maximum(dof, 1)).sum() / (count**2 - 1)
    return f / (1 + 2 * (count - 2) * doubt), 1 / (3 * doubt)


def _used(fits: FittedMany, name: str, j: int) -> Any:
    if fits.noise.loss:
        raise SymfitError(
            f"{_TEST} compares squared errors, which a robust fit does not minimise. "
            f"Leave out {option('robust')}."
        )
    if fits.problem.fixed[j]:
        raise SymfitError(f"{name} is fixed, so it cannot differ. Take it out of {option('fix')}.")
    return fits.status != "failed" if name in fits.shared else fits.status == "converged"


@np.errstate(all="ignore")
def difference_test(fits: FittedMany, name: str, level: float) -> GroupTest:
    from scipy.special import chdtrc, fdtrc, ndtri, stdtrit

    fits = fits.to_refit()
    j, level = position(fits.equation, name, "test"), checked_level(level)
    name, problem, labels = fits.equation.parameters[j], fits.problem, fits.groups
    batch, is_tested = (
        _Batch(fits, problem, _used(fits, name, j)),
        np.arange(len(problem.fixed)) == j,
    )
    is_shared = np.isin(fits.equation.parameters, fits.shared) & ~is_tested
    apart = fits.outcome[batch.is_used]
    # What is shared must not be swayed by a group that is left out.
    while len(apart) > 1 and fits.shared:
        found = batch.fitted(is_shared, apart.params)
        is_converged = found.rulings.trouble == 0
        batch.is_used[batch.is_used], apart = is_converged, found.outcome[is_converged]
        if is_converged.all():
            break
    if len(apart) < 2:
        raise SymfitError(
            f"{_TEST} needs two groups that converge with their own {name}, and has {len(apart)}. "
            f"Hold what the data leave open with {option('fix')} or {option('shared')}."
        )
    dof, is_known = _freedoms(apart, is_shared), problem.noise.is_known
    if not (is_known or dof.sum() > 0):
        raise SymfitError(
            f"The groups have no spare rows to show their noise. Give {option('sigma')}."
        )

    scatter = _scatter(problem, apart, is_shared)
    is_weighted = not is_known and scatter.is_unequal
    if is_weighted or problem.levels > 1:
        batch = batch.weighed(scatter.own if is_weighted else scatter.pooled)
        apart = batch.fitted(is_shared, apart.params).outcome
        scatter = _scatter(batch.problem, apart, is_shared)
    together = _with_one_value(batch, is_shared | is_tested, apart)

    variance = 1.0 if is_known else float(scatter.squares.sum() / dof.sum())
    gain, extra = max(together.objective.sum() - apart.objective.sum(), 0.0), len(apart) - 1
    is_rounding = gain <= state.EXACT * apart.sst.sum()
    f, spare = 0.0 if is_rounding else np.divide(gain / extra, variance), round(dof.sum())

    # Along a shared parameter's row of the root all groups move together, and along others apart.
    moves = apart.root[:, :, j] * (1.0 if is_known else np.sqrt(variance / apart.variance)[:, None])
    own = (moves[:, ~is_shared] ** 2).sum(axis=1)
    own[apart.states[:, j] != state.FREE] = np.nan
    errors = np.sqrt(own + own[0] + ((moves - moves[0])[:, is_shared] ** 2).sum(axis=1))
    freedoms: Any = math.inf if is_known else spare
    if is_weighted:
        f, spare = _welch(f, np.nan_to_num(own, nan=np.nanmedian(own)), dof)
        freedoms = (own + own[0]) ** 2 / (own**2 / dof + own[0] ** 2 / dof[0])
    reach = errors * (ndtri((1 + level) / 2) if is_known else stdtrit(freedoms, (1 + level) / 2))
    gaps = apart.params[:, j] - apart.params[0, j]
    first, *others = (labels[i] for i in np.flatnonzero(batch.is_used).tolist())
    figures = np.array([gaps, errors, gaps - reach, gaps + reach]).T[1:].tolist()
    return GroupTest(
        name,
        float(f),
        (extra, math.inf if is_known else spare),
        float(chdtrc(extra, f * extra) if is_known else fdtrc(extra, spare, f)),
        is_weighted,
        float(together.params[0, j]),
        first,
        [
            Difference(g, gap, error, Interval(*ends))
            for g, (gap, error, *ends) in zip(others, figures)
        ],
        [labels[i] for i in np.flatnonzero(~batch.is_used).tolist()],
        level,
    )
