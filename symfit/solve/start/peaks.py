"""Find the peaks of a spectrum with no start values.

Peaks are added one at a time, where the residuals have a bump or where a peak can be split, with a
rough fit after each. Then the least needed are moved to such places, while that lowers the error.
Peaks and dips are tried in turn, each with the areas held to one sign.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.table import Floats
from symfit.engine.calls import Effort
from symfit.engine.core.state import AT_LOWER, AT_UPPER, EXACT
from symfit.engine.outcome import Outcome, stacked
from symfit.engine.tasks import VAGUE
from symfit.formula.shaped import shaped
from symfit.formula.tree import evaluate
from symfit.solve.passes import residuals, solve_each
from symfit.solve.problem import Problem
from symfit.solve.start.bumps import Boxes, Bump
from symfit.solve.start.slots import SPLITS, Slot, by_centre, levelled, slots_of, to_suit_limits
from symfit.solve.tidy.shapes import are_misnumbered, numbered_peaks

# Gives the best parameters for a problem whose peaks are held, or None.
Backdrop = Callable[[Problem], Floats | None]

# The counts and shares here are tuned choices: more of each misses fewer minima, and takes longer.

# About what a step takes, in nanoseconds: for each row and parameter, for each row and entry of
# the Gram matrix, and for each operation of its sweep. Each parameter at a bound adds some sweeps.
_PASS_COST, _GRAM_COST, _SWEEP_COST, _SWEEPS_A_BOUND = 2.0, 0.06, 1.5, 1.5
# From this inflation on the solver works in pairs of doubles, at so many times the cost.
_PRECISE_INFLATION, _PRECISE_COST = 1e11, 10.0
# Repairs end at this cost for each peak, or at so many times that while they still gain. There are
# at least and at most so many rounds.
_BUDGET, _OVERTIME, _FEWEST_ROUNDS, _MOST_ROUNDS = 1e8, 2.0, 2, 60
# So many starts are tried at a time as take one step each for this cost, within these limits.
_SET_COST, _FEWEST_TRIES, _MOST_TRIES = 1.2e6, 4, 24
# A rough fit is enough after each peak, since the next will move it again. Of a set of repairs, so
# many leaders go further, and so many of all minima go to the end.
_ROUGH, _SCOUT, _PURSUE = Effort(0.3, 8, 0.01), Effort(0.1, 14, 0.01), Effort(1e-3, 80)
_FINISH, _LEADERS, _FINISHED = Effort(1e-4, 300), 2, 2
# From so many peaks on, a repair is first tried within so many widths of the peaks that it moves.
_MANY_PEAKS, _NEAR = 10, 2.5
# One idle round ends the search. Each peak adds so many if the fit has a weak peak, or a pattern.
_WEAK_PATIENCE, _PATTERN_PATIENCE = 1, 2
# Noise seldom leaves a bump of so many variances.
_LEFTOVER = 25.0
# So many minima are kept for repair. Two differ if their errors do by this share.
_KEPT, _DISTINCT = 6, 1e-5
# This share of the rows at each end is likely to be baseline.
_END = 0.02
# The other sign is not tried if a fit leaves no pattern, and a variation so many times smaller.
_DOMINANT = 3.0
# It is given up at the first idle round if it has this many times the first one's error.
_HOPELESS = 3.0
# While searching, a centre keeps within so many spans of the rows, and a width below so many.
_BEYOND, _WIDEST = 0.5, 4.0
# Below this share of the rows' spacing, a peak only draws one row.
_NARROWEST = 0.5
# Later rounds scatter each new peak's centre and width by this share of that width.
_JITTER = 0.25
# The effect of a peak is measured with one so many spans wide; and this high, if the model bends.
_PROBE_WIDTH, _PROBE_HEIGHT = 1e3, 1e-6
# A fit with a runaway peak is ranked as if it had this many times its error.
_WILD_HANDICAP = 1.25


class _Search:
    """For peaks of one sign."""

    def __init__(
        self, problem: Problem, chunk: Chunk, boxes: Boxes, slots: list[Slot], sign: float
    ) -> None:
        self.chunk, self.boxes, self.slots, self.sign = chunk, boxes, slots, sign
        self.areas = [slot.area for slot in slots]
        self.problem = self.fenced(problem.signed(sign, self.areas))
        self.free = levelled(self.problem, slots)
        size = len(problem.fixed)
        self.sweep_cost = _SWEEP_COST * size**3
        self.cost = chunk.size * size * (_PASS_COST + _GRAM_COST * size) + self.sweep_cost
        self.tries = int(np.clip(_SET_COST / self.cost, _FEWEST_TRIES, _MOST_TRIES))
        self.rng, self.spent = np.random.default_rng(1), 0.0
        self.is_many = len(slots) >= _MANY_PEAKS
        self.rival = np.inf  # the error with the other sign
        self.effects: dict[Slot, Floats] = {}

    def fenced(self, problem: Problem) -> Problem:
        """A peak that runs away would use up the steps."""
        boxes, lower, upper = self.boxes, problem.lower.copy(), problem.upper.copy()
        reach = _BEYOND * boxes.span
        for slot in self.slots:
            fences = dict.fromkeys(slot.widths, (0.0, _WIDEST * boxes.span))
            for j, ends in (
                fences | {slot.centre: (boxes.low - reach, boxes.high + reach)}
            ).items():
                if not problem.fixed[j]:
                    lower[j], upper[j] = np.clip(ends, lower[j], upper[j])
        return replace(problem, lower=lower, upper=upper)

    def descend(self, problem: Problem, starts: Any, effort: Effort) -> Outcome:
        """The finite ends, the best first."""
        starts = np.where(np.isnan(problem.start), starts, problem.start)
        fits = solve_each(problem, self.chunk, starts, effort)
        care = np.where(fits.inflation > _PRECISE_INFLATION, _PRECISE_COST, 1.0)
        sweeps = _SWEEPS_A_BOUND * np.isin(fits.states, (AT_LOWER, AT_UPPER)).sum(axis=1)
        self.spent += np.nansum(care * (fits.steps + 1) * (self.cost + sweeps * self.sweep_cost))
        return fits[self.merit(fits).argsort(kind="stable")[: np.isfinite(fits.objective).sum()]]

    def merit(self, fits: Outcome) -> Any:
        is_wild = np.zeros(len(fits), dtype=bool)
        for slot in self.slots:
            width, centre = slot.width(fits.params), fits.params[:, slot.centre]
            is_out = (width < _NARROWEST * self.boxes.spacing) | (
                width >= _WIDEST * self.boxes.span
            )
            is_out |= centre <= self.boxes.low - _BEYOND * self.boxes.span
            is_wild |= is_out | (centre >= self.boxes.high + _BEYOND * self.boxes.span)
        return fits.objective * np.where(is_wild, _WILD_HANDICAP, 1.0)

    def with_only(self, placed: list[Slot]) -> Problem:
        is_waiting = np.zeros(len(self.free.fixed), dtype=bool)
        is_waiting[[j for slot in self.slots for j in slot.places]] = True
        is_waiting[[j for slot in placed for j in slot.places]] = False
        return self.free.holding(is_waiting)

    def left(self, fit: Outcome) -> Floats:
        return np.nan_to_num(residuals(self.free, fit, self.chunk), posinf=0.0, neginf=0.0)

    def effect(self, slot: Slot, fit: Outcome) -> Floats:
        """What a unit of the peak's height takes from each residual, wherever the peak stands in
        the formula and however the rows are weighted."""
        if slot not in self.effects:
            height, width = _PROBE_HEIGHT, _PROBE_WIDTH * self.boxes.span
            if self.free.is_linear[slot.area]:
                height = float(np.ptp(self.chunk.response)) or 1.0
            flat, probed = fit.copy(), fit.copy()
            slot.put(flat.params, 0.0, self.boxes.low, width)
            slot.put(probed.params, self.sign * height * width, self.boxes.low, width)
            self.effects[slot] = (self.left(flat) - self.left(probed)) / height
        return self.effects[slot]

    def bumps(self, slot: Slot, fit: Outcome, left: Floats, count: int) -> list[Bump]:
        return self.boxes.bumps(left, self.effect(slot, fit), count)

    def unease(self, placed: list[Slot], fit: Outcome, left: Floats) -> Floats:
        """For each peak, how much pattern the residuals have under it."""
        widths = np.array([slot.width(fit.params) for slot in placed])
        return self.boxes.patterns(left, fit.params[[slot.centre for slot in placed]], widths)

    def at_bump(self, params: Floats, slot: Slot, bump: Bump) -> Floats:
        start = params.copy()
        slot.put(start, self.sign * bump.area, bump.centre, bump.width)
        return start

    def split(self, params: Floats, slot: Slot, parent: Slot, way: int) -> Floats:
        start = params.copy()
        parent.share_with(slot, start, SPLITS[way % len(SPLITS)])
        return start

    def begin(self, base: Floats, given: Floats) -> bool:
        """From the peaks whose centres are given. Say whether that is finite."""
        params, self.placed = base.copy(), []
        for slot in self.slots:
            slot.put(params, 0.0, self.boxes.low, self.boxes.span / 2)
        if not len(fits := self.descend(self.with_only([]), params[None], _ROUGH)):
            return False
        self.fit, seeded = fits[0], [s for s in self.slots if not np.isnan(given[s.centre])]
        left = self.left(self.fit)
        self.lean = _lean(left * np.sign(self.effect(self.slots[0], self.fit)))
        if seeded:
            params = self.fit.params.copy()
            for slot in seeded:
                effect = self.effect(slot, self.fit)
                params = self.at_bump(params, slot, self.boxes.at(given[slot.centre], left, effect))
                own = [
                    j for j in slot.places if given[j] * (self.sign if j == slot.area else 1) > 0
                ]
                params[own] = given[own]
            if len(fits := self.descend(self.with_only(seeded), params[None], _SCOUT)):
                self.fit, self.placed = fits[0], seeded
        return True

    def add_peak(self) -> None:
        fit, placed = self.fit, self.placed
        slot, left = next(s for s in self.slots if s not in placed), self.left(fit)
        bumps = self.bumps(slot, fit, left, max(self.tries // 4, 1))
        starts = [self.at_bump(fit.params, slot, bump) for bump in bumps]
        unease = self.unease(placed, fit, left)
        # Where steps are dear, a split is tried only if it has more to gain than the bump.
        if placed and (self.tries > _FEWEST_TRIES or unease.max() > bumps[0].gain):
            parents = [placed[i] for i in (-unease).argsort()[:2]]
            ways = [(parent, way) for way in range(len(SPLITS)) for parent in parents]
            starts += [self.split(fit.params, slot, *way) for way in ways[: len(bumps)]]
        self.placed = [*placed, slot]
        if len(fits := self.descend(self.with_only(self.placed), np.array(starts), _ROUGH)):
            self.fit = fits[0]

    def repairs(self, fit: Outcome, count: int, is_bold: bool) -> Floats:
        """Starts with one peak moved: at first the least needed, and to the likeliest places."""
        slots, rng, left = self.slots, self.rng, self.left(fit)
        needs = np.nan_to_num(abs(fit.params / fit.stderr)[self.areas])
        spare = [slots[i] for i in needs.argsort(kind="stable")]
        uneasy = [slots[i] for i in (-self.unease(slots, fit, left)).argsort(kind="stable")]
        bumps, starts = self.bumps(spare[0], fit, left, max(count // 3, 2)), []

        def pick(ranked: list[Any]) -> Any:
            return ranked[(rng.geometric(0.3 if is_bold else 0.6) - 1) % len(ranked)]

        for i in range(count):
            slot, params = pick(spare) if i > 1 else spare[0], fit.params.copy()
            if others := [other for other in uneasy if other != slot]:
                _hand_over(params, slot, others)
            if i % 2 and others:
                start = self.split(params, slot, pick(others), int(rng.integers(len(SPLITS))))
            else:
                start = self.at_bump(params, slot, pick(bumps) if i else bumps[0])
            if is_bold:
                start[slot.centre] += rng.normal(0, _JITTER) * slot.width(start)
                start[list(slot.widths)] *= np.exp(rng.normal(0, 2 * _JITTER))
            starts.append(start)
        return np.array(starts)

    def tried_nearby(self, problem: Problem, fit: Outcome, start: Floats) -> tuple[float, Floats]:
        """What a repair gains on the rows that it concerns, with only the peaks there free."""
        both, is_near = np.array([fit.params, start]), np.zeros(self.chunk.size, dtype=bool)
        is_held, zones = np.ones(len(start), dtype=bool), []
        for slot in (slot for slot in self.slots if np.ptp(both[:, slot.places], axis=0).any()):
            zones += zip(both[:, slot.centre], _NEAR * slot.width(both))
        for centre, reach in zones:
            is_near |= abs(self.boxes.x - centre) < reach
        for slot in self.slots:
            if any(abs(start[slot.centre] - centre) < reach for centre, reach in zones):
                is_held[slot.places] = False
        if is_near.sum() <= (~is_held).sum():
            return -np.inf, start
        both = np.where(np.isnan(problem.start), both, problem.start)
        ends = solve_each(problem.holding(is_held), self.chunk.take(is_near), both, _SCOUT)
        self.spent += np.nansum(ends.steps + 1) * self.cost * is_near.mean()
        return float(np.nan_to_num(-np.diff(ends.objective)[0], nan=-np.inf)), ends.params[1]

    def leading_repairs(self, problem: Problem, fit: Outcome, is_bold: bool) -> Floats:
        if not self.is_many:
            starts = self.repairs(fit, self.tries, is_bold)
            return self.descend(problem, starts, _SCOUT).params[:_LEADERS]
        starts = self.repairs(fit, _MOST_TRIES, is_bold)
        gains, ends = zip(*(self.tried_nearby(problem, fit, start) for start in starts))
        return np.array(ends)[[np.argmax(gains)]]

    def kept(self, fits: Outcome) -> Outcome:
        fits = fits[self.merit(fits).argsort(kind="stable")]
        levels = np.log(fits.objective + EXACT * fits.sst + np.finfo(float).tiny)
        return fits[abs(np.diff(levels, prepend=np.inf)) > _DISTINCT][:_KEPT]

    def has_leftovers(self, fit: Outcome) -> bool:
        """A pattern under one peak, or one bump, is lost among all the rows of a long spectrum."""
        left = self.left(fit)
        gains = [
            *self.unease(self.slots, fit, left),
            self.bumps(self.slots[0], fit, left, 1)[0].gain,
        ]
        return bool(max(gains) > _LEFTOVER * (left @ left) / len(left))

    def patience(self, best: Outcome) -> int:
        if best.is_exact:
            return 0
        a_peak = _PATTERN_PATIENCE if best.has_structure else _WEAK_PATIENCE
        is_sure = _is_clean(best) and not best.is_weak and not self.has_leftovers(best)
        return 1 + (0 if is_sure else a_peak * len(self.slots))

    def repaired(self, problem: Problem, starts: Floats) -> Outcome:
        """The lowest minima that moving one peak at a time leads to."""
        minima, idle, self.spent = self.kept(self.descend(problem, starts, _PURSUE)), 0, 0.0
        for done in range(_MOST_ROUNDS if len(minima) else 0):
            budget = _BUDGET * len(self.slots) * (1 if idle else _OVERTIME)
            is_hopeless = minima.objective[0] > _HOPELESS * self.rival
            is_spent = (self.spent > budget or (is_hopeless and idle)) and done >= _FEWEST_ROUNDS
            if is_spent or idle >= self.patience(minima[0]):
                break
            base = minima[
                int(self.rng.integers(len(minima))) if idle % 2 and not self.is_many else 0
            ]
            before = self.merit(minima)[0] * (1 - _DISTINCT)
            leaders = self.leading_repairs(problem, base, is_bold=idle > 0)
            minima = self.kept(stacked([minima, self.descend(problem, leaders, _PURSUE)]))
            idle = 0 if self.merit(minima)[0] < before else idle + 1
        return minima

    def minima(self, backdrop: Backdrop | None) -> Outcome:
        """With any peak in any slot."""
        slots = self.slots
        while len(self.placed) < len(slots):
            self.add_peak()
        found = self.repaired(self.free, self.fit.params[None])
        if backdrop and len(found):  # it was found under peaks that were still to come
            own = [j for slot in slots for j in slot.places]
            again = backdrop(_held(self.free, own, found.params[0]))
            if again is not None:
                found = self.repaired(self.free, np.vstack([found.params[0], again]))
        return found[:_FINISHED]

    def numbered(self, starts: Floats) -> Floats:
        """In order of their centres, and within the limits that go with their numbers."""
        problem, slots = self.problem, self.slots
        if not len(starts):
            return starts
        starts = np.array([by_centre(slots, params) for params in starts])
        if all(np.array_equal(*pair) for pair in zip(_limits(problem), _limits(self.free))):
            return starts
        suited = [to_suit_limits(problem, slots, params) for params in starts]
        ends = self.repaired(problem, np.vstack([starts, *suited])).params
        return np.vstack([starts[0], *(by_centre(slots, params) for params in ends[:1]), ends])


def _lean(signal: Floats) -> float:
    """Positive for peaks, which are rarer than their baseline, and higher than the two ends."""
    scores, end = (signal - signal.mean()) / signal.std(), int(_END * len(signal)) + 1
    return float(np.nan_to_num((scores**3).mean() - np.r_[scores[:end], scores[-end:]].mean()))


def _is_clean(fit: Outcome) -> bool:
    return bool(fit.is_sound and not fit.has_structure)


def _limits(problem: Problem) -> list[Floats]:
    return [np.where(problem.fixed, problem.start, ends) for ends in (problem.lower, problem.upper)]


def _hand_over(params: Floats, slot: Slot, others: list[Slot]) -> None:
    """Merge a peak into the one that it overlaps most, if any."""
    centre, width = params[slot.centre], slot.width(params)
    gaps = [abs(params[o.centre] - centre) / (o.width(params) + width) for o in others]
    heir = others[int(np.argmin(gaps))]
    if min(gaps) < 0.5 and (area := params[slot.area] + params[heir.area]):
        share, offset = params[slot.area] / area, centre - params[heir.centre]
        spread = (1 - share) * heir.width(params) ** 2 + share * width**2
        spread += 8 * np.log(2) * share * (1 - share) * offset**2
        heir.put(params, area, params[heir.centre] + share * offset, np.sqrt(spread))


def _held(problem: Problem, places: list[int], params: Floats) -> Problem:
    is_held = np.isin(np.arange(len(params)), places)
    start = np.where(is_held, params, problem.start)
    return replace(problem, fixed=problem.fixed | is_held, start=start)


def peak_starts(problem: Problem, chunk: Chunk, given: Floats, backdrop: Backdrop) -> Floats:
    """A row for each promising minimum, and none if the model has no peaks to place."""
    none = np.empty((0, len(given)))
    if (described := slots_of(problem.equation)) is None:
        return none
    slots = [slot for slot in described[1] if problem.start[slot.area] != 0]
    own = [j for slot in slots for j in slot.places]
    x = evaluate(described[0], dict(zip(problem.equation.columns, chunk.variables)))
    if not (problem.is_shape[own].any() and np.isfinite(x).all()):
        return none
    boxes, base = Boxes(x), np.nan_to_num(given)
    has_backdrop = bool(np.delete(problem.is_shape, own).any())
    if has_backdrop:
        for slot in slots:
            slot.put(base, 0.0, boxes.low, boxes.span / 2)
        if (bare := backdrop(_held(levelled(problem, slots), own, base))) is None:
            return none
        base = bare
    signs = problem.signs_left([slot.area for slot in slots])
    searches = [_Search(problem, chunk, boxes, slots, sign) for sign in signs]
    searches = [each for each in searches if each.begin(base, given)]
    numbered = {places[0] for places in shaped(problem.equation).numbered}
    is_numbered = numbered.issuperset(slot.area for slot in slots)
    starts, rival = none, np.inf
    for each in sorted(searches, key=lambda each: -each.lean):
        each.rival = rival
        found = each.minima(backdrop if has_backdrop else None)
        found = found[found.objective <= _HOPELESS * rival]
        rival = found.objective.min(initial=np.inf)
        starts = np.vstack([starts, each.numbered(found.params) if is_numbered else found.params])
        if len(found) and _is_clean(found[0]) and found.sst[0] > _DOMINANT * found.sse[0]:
            break
    return np.where(np.isnan(problem.start), starts, problem.start)


def best_of_peaks(problem: Problem, chunk: Chunk, starts: Floats) -> tuple[Outcome, Outcome] | None:
    """For `peaks(…)`: the fit to take, and the lowest, which may have a peak that runs away."""
    areas, centres = numbered_peaks(problem).T[:2]
    fits = solve_each(problem, chunk, starts, _FINISH)
    if not len(fits := fits[np.isfinite(fits.objective)]):
        return None
    if np.isinf(np.array(_limits(problem))[:, centres]).all():  # or the user has numbered them
        is_rising = ~are_misnumbered(problem, fits.params)
        fits = fits[is_rising] if is_rising.any() and _has_own_limits(problem) else fits
    is_vague = (fits.stderr[:, areas] > VAGUE * abs(fits.params[:, areas])).any(axis=1)
    handicap = np.where(fits.is_sound & ~is_vague, 1.0, _WILD_HANDICAP)
    return fits[int((fits.objective * handicap).argmin())], fits[int(fits.objective.argmin())]


def _has_own_limits(problem: Problem) -> bool:
    """Whether it matters which peak has which number."""
    limits = np.array(_limits(problem))[:, numbered_peaks(problem)]
    return bool((limits != limits[:, :1]).any())
