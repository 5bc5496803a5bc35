"""Starts for a system of differential equations.

A wave that is slightly too fast fits no better than a flat line, and a curve that explodes says
nothing. So most rounds first keep each curve near the data: every row pulls the state that it shows
towards itself, and the pull is then weakened to nothing (Abarbanel, Creveling and Jeanne, 2008). A
full pull matches the rates to the data's slopes, and needs no smoothing and no values for hidden
states. Other rounds fit a growing stretch of time, or start from a good fit with part of it drawn
again.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.table import Floats
from symfit.engine import tasks
from symfit.engine.calls import Effort
from symfit.engine.outcome import Outcome
from symfit.engine.states.path import LANES, STEP_OVERHEAD
from symfit.noise import choose_noise
from symfit.solve.passes import solve_each
from symfit.solve.problem import Problem
from symfit.solve.start.draws.limits import within_bounds
from symfit.solve.start.draws.responses import rows_by_part
from symfit.solve.start.draws.states import StateDrawer
from symfit.solve.start.runs import distinct
from symfit.solve.start.search import Minima, Source
from symfit.solve.start.sources.states.flock import Budget, Course, Flock
from symfit.solve.states import flow_of, with_flow

# The counts and shares here are tuned choices: more of each misses fewer minima, and takes longer.

# Rough curves: their tolerance, how far below its peak a state is followed, and their steps: so
# many, and so many more for each time. Then the tolerance at which minima are compared.
_ROUGH, _ROUGH_DEPTH, _ROUGH_STEPS, _STEPS_A_TIME, _FAIR = 1e-3, 1e-4, 400, 25, 1e-7
# Rough runs see so many values of the inputs, and so many times in all, at most.
_MOST_CURVES, _MOST_TIMES = 8, 400
# A round iterates so many runs and so many more for each parameter, out of so many times as many
# draws. Each stage takes so many steps and keeps this share of its runs; the last takes more.
_RUNS, _RUNS_A_PARAMETER, _DRAWS_A_RUN = 12, 2, 4
_STAGE_STEPS, _KEPT_SHARE, _LAST_STEPS = 8, 0.6, 20
_LEADERS, _LEADER_STEPS = 3, 60  # so many go on for as long, and then to the solver
_PURSUE = Effort(1e-3, 60)
# A knee as a share of the draw: where signs are kept, where they may change with effort, and where
# they are open. So many of the open ones begin negative.
_FIRM_KNEE, _LOOSE_KNEE, _OPEN_KNEE, _NEGATIVE = 1e-7, 1e-2, 1.0, 0.3
# Data that fall below zero by this share of their largest are signed; and a weight that goes by a
# row's own size has this share of the largest added.
_SIGNED, _SIZE_FLOOR = 0.25, 0.05
# Rough runs have met if their errors agree to this share.
_MET = 1e-3
# Rounds with no progress that end the search: where so many rounds have found the same clean fit,
# where they agree on a doubtful one, and otherwise.
_AGREED, _PATIENCE_IF_AGREED, _AGREED_IN_DOUBT, _PATIENCE = 3, 10, 6, 40
_RIVAL = 1.1  # where another minimum is within this factor, a third may be lower than both
_TRADE_ONE_IN = 3  # one repair in so many exchanges values instead
_REDRAWN = 0.1, 0.5  # the share of the parameters that a repair draws again
_MUCH_LEFT = 0.1  # of the variation: with a pattern besides, no agreement counts
# It also ends after so much work, which takes about ten seconds; and after the second share of that
# one round's word is enough for a clean fit. A curve that fails is charged the third share of the
# most that it could take. Runs are fewer where so many passes for each would use up the budget.
_BUDGET, _DEAR, _FAILED_SHARE, _ROUND_COST = 1.1e8, 0.25, 0.3, 600
# A switch in time has a minimum between each two rows, so those this many errors away are tried.
_HOPS = np.array([-3.0, -1.5, -0.7, 0.7, 1.5, 3.0])


class _Plan(NamedTuple):
    pulls: tuple[float, ...] = ()
    stretches: tuple[float, ...] = ()
    is_open: bool = False  # whether signs are
    is_relative: bool = False  # whether small values weigh more
    is_repair: bool = False


_PLANS = (
    _Plan(pulls=(0.8, 0.3, 0.08)),
    _Plan(),
    _Plan(pulls=(1.0, 0.4, 0.1), is_open=True),
    _Plan(stretches=(0.15, 0.3, 0.55), is_relative=True),
    _Plan(pulls=(0.3, 0.08), is_repair=True),
    _Plan(pulls=(0.5, 0.15, 0.04), is_relative=True),
    _Plan(is_repair=True),
    _Plan(stretches=(0.25, 0.5), is_open=True),
    _Plan(pulls=(0.6, 0.2), is_repair=True, is_open=True),
)


def _thinned(problem: Problem, chunk: Chunk) -> Chunk:
    """Some whole curves at some of their times, in the order in which they are integrated."""
    flow = flow_of(problem)
    keys = np.column_stack([chunk.variables[v] for v in (*flow.drivers, 0)])
    moments, moment = np.unique(keys, axis=0, return_inverse=True)
    curve = np.append(0, np.diff(moments[:, :-1], axis=0).any(axis=1).cumsum())
    count = max(_MOST_CURVES, _MOST_TIMES * (curve[-1] + 1) // len(moments) // 4)
    kept = np.flatnonzero(np.isin(curve, np.linspace(0, curve[-1], count).round()))
    kept = kept[np.linspace(0, len(kept) - 1, _MOST_TIMES).round().astype(int)]
    rows = moment.ravel().argsort(kind="stable")
    return chunk.take(rows[np.isin(moment.ravel()[rows], kept)])


class FromRates(Source):
    kept, tie = 8, 1e-5  # an integral has fewer digits

    def __init__(self, problem: Problem, chunk: Chunk, given: Floats) -> None:
        super().__init__(problem, chunk)
        equation, flow, self.given = problem.equation, flow_of(problem), given
        self.sample = sample = _thinned(problem, chunk)
        self.observed = equation.observed(sample.variables, sample.response)
        self.drawer = StateDrawer(equation, sample, self.observed)
        self.rng, self.times = self.drawer.rng, sample.variables[0]
        self.parts = rows_by_part(equation, sample)
        moments = np.count_nonzero(np.diff(self.times)) + 1
        weighted = replace(problem, noise=choose_noise(None, "", None, None, True), factors=None)
        self.rough = with_flow(
            weighted,
            tolerance=_ROUGH,
            depths=np.maximum(flow.depths, _ROUGH_DEPTH).tolist(),
            most_steps=_ROUGH_STEPS + _STEPS_A_TIME * int(moments),
        )
        self.fair = with_flow(
            problem, tolerance=_FAIR, most_steps=8 * flow_of(self.rough).most_steps
        )
        self.can_pull = [len(links) == 1 for links in flow.response_links]
        step = len(flow.depths) * (len(given) // LANES + 1) + STEP_OVERHEAD
        self.budget = Budget(failure=_FAILED_SHARE * step * flow_of(self.rough).most_steps)
        affordable = _BUDGET / (_ROUND_COST * step * (moments + _ROUGH_STEPS / 10))
        self.runs = int(np.clip(affordable, _RUNS, _RUNS + _RUNS_A_PARAMETER * problem.free_count))

    def weights(self, is_relative: bool) -> Floats:
        """Each response counts alike, whatever its units."""
        weights = np.ones(self.sample.size)
        if self.sample.weights is not None:
            weights /= self.problem.noise.deviation(self.sample.weights, None) ** 2
        for rows in self.parts:
            if len(values := self.observed[rows]):
                size = np.ptp(values) or abs(values).max() or 1.0
                own = 1 / (abs(values) / size + _SIZE_FLOOR) ** 2 if is_relative else weights[rows]
                weights[rows] = (
                    own / (own * ((values - values.mean()) ** 2 + (size / 10) ** 2)).mean()
                )
        return weights

    def course(self, weights: Floats, pull: float = 0.0, stretch: float = 1.0) -> Course:
        problem, chunk = self.rough, self.sample._replace(weights=weights)
        if pull:
            pulls = [
                [pull * can, float(values.min(initial=0) < -_SIGNED * values.max(initial=0))]
                for can, values in zip(self.can_pull, (self.observed[rows] for rows in self.parts))
            ]
            problem = with_flow(problem, pulls=pulls)
        if stretch < 1:
            chunk = chunk.take(self.times <= np.quantile(self.times, stretch, method="higher"))
        return Course(problem, chunk, self.budget)

    def draw(self, count: int, known: Floats, is_open: bool) -> Flock:
        problem, lower, upper = self.problem, self.problem.lower, self.problem.upper
        is_drawn = np.isnan(known)
        params = self.drawer.draw(count, dict(zip(problem.names(~is_drawn), known[~is_drawn])))
        sizes = abs(params) + (params == 0) * np.median(abs(params), axis=0)
        knees = np.where(problem.is_linear | is_open, _OPEN_KNEE, _FIRM_KNEE) * (
            sizes + (sizes == 0)
        )
        is_negated = (upper <= 0) | (is_open & (self.rng.random(params.shape) < _NEGATIVE))
        params = np.where(is_negated & is_drawn & (lower < 0), -params, params)
        params = within_bounds(problem, params, self.rng)
        is_finite = np.isfinite(params).all(axis=1) & np.isfinite(knees).all(axis=1)
        return Flock(params, knees, np.zeros(count)).take(is_finite)

    def repaired(self, minima: Outcome, drawn: Flock) -> Flock:
        """Good fits with a few parameters from these draws, above all their vague ones."""
        count = len(drawn.params)
        fits = minima[(len(minima) * self.rng.random(count) ** 3).astype(int)]
        is_vague = ~(fits.stderr < abs(fits.params))
        share = self.rng.uniform(*_REDRAWN, (count, 1)) + _REDRAWN[1] * is_vague
        is_new = self.rng.random(drawn.params.shape) < share
        is_new[np.arange(count), self.rng.choice(np.flatnonzero(~self.problem.fixed), count)] = True
        params = np.where(is_new, drawn.params, fits.params)
        # Hidden steps that have taken each other's places fit almost as well as the right order.
        runs, free = np.arange(0, count, _TRADE_ONE_IN), np.flatnonzero(~self.problem.fixed)
        params[runs] = fits.params[runs]
        for first, second in self.rng.choice(free, (2, 2, len(runs))):
            params[runs, first], params[runs, second] = params[runs, second], params[runs, first]
        return drawn._replace(params=params.clip(self.problem.lower, self.problem.upper))

    def round(self, plan: _Plan, known: Floats, minima: Minima) -> Floats:
        """The ends of the best runs."""
        weights = self.weights(plan.is_relative)
        courses = [self.course(weights, pull=pull) for pull in plan.pulls if any(self.can_pull)]
        courses += [self.course(weights, stretch=stretch) for stretch in plan.stretches]
        last = self.course(weights)
        flock = self.draw(_DRAWS_A_RUN * self.runs, known, plan.is_open)
        if plan.is_repair and minima:
            flock = self.repaired(minima.fits, flock)
        courses = courses or [last, last]
        scored = flock._replace(errors=courses[0].measure(flock.params)[0]).best(len(flock.errors))
        half, count = self.runs // 2, len(scored.errors)
        others = half + self.rng.permutation(max(count - half, 0))[:half]
        flock = scored.take(np.append(np.arange(min(half, count)), others))
        for course in (courses[0], *courses):
            flock = course.descend(flock, _STAGE_STEPS)
            flock = flock.best(max(int(_KEPT_SHARE * len(flock.errors)), 2 * _LEADERS))
        flock = last.descend(flock, _LAST_STEPS).best(_LEADERS)
        flock = flock.take(distinct(flock.errors, _MET))
        return last.descend(flock, _LEADER_STEPS).params

    def blur(self, fit: Outcome) -> float:
        """The error that integration alone could leave."""
        size = fit.sst if fit.sst > 0 else fit.weight * fit.mean**2
        return float((10 * _FAIR) ** 2 * size)

    def ends_of(self, starts: Floats) -> Outcome:
        found = solve_each(self.fair, self.chunk, starts, _PURSUE, tasks.PART)
        self.budget.charge(found)
        return found

    def objections(self, fits: Outcome) -> Any:
        return (fits.params < 0).sum(axis=1)

    def is_done(self, minima: Minima) -> bool:
        if self.budget.spent > _BUDGET:
            return True
        if not minima:
            return minima.idle >= _PATIENCE_IF_AGREED
        best, agreeing = minima.best, minima.agreeing_rounds
        if best.sse <= self.blur(best):
            return True
        is_clean = not (best.has_structure or best.is_flat)
        is_dear = self.budget.spent > _DEAR * _BUDGET
        has_rival = (minima.fits.sse[1:] < _RIVAL * best.sse).any()
        if is_clean and best.is_sound and (is_dear or (agreeing >= _AGREED and not has_rival)):
            return True
        if is_clean and is_dear and agreeing >= _AGREED:
            return True
        is_agreed = agreeing >= (_AGREED if is_clean else _AGREED_IN_DOUBT)
        is_agreed &= is_clean or bool(best.sse < _MUCH_LEFT * best.sst)
        return minima.idle >= (_PATIENCE_IF_AGREED if is_agreed else _PATIENCE)

    def hops(self, fit: Outcome, j: int) -> Floats:
        starts = np.tile(fit.params, (len(_HOPS), 1))
        starts[:, j] += _HOPS * np.nan_to_num(fit.stderr[j])
        return starts

    def proposals(self, minima: Minima) -> Iterator[Floats]:
        """It ends the rounds itself, since hops follow them."""
        problem, plans = self.problem, itertools.cycle(_PLANS)
        if not np.isnan(self.given[~problem.fixed]).all():
            yield self.round(_PLANS[0], self.given, minima)
        while not self.is_done(minima):
            yield self.round(next(plans), problem.start, minima)
        for j in sorted(problem.roles.corners):
            while minima and not problem.fixed[j]:
                yield self.hops(minima.best, j)
                if minima.idle:
                    break
