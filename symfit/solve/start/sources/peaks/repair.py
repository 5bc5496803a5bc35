"""Move the least needed peaks to where the residuals ask for one, while that lowers the error."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from symfit.data.table import Floats
from symfit.engine.calls import Effort
from symfit.engine.outcome import Outcome
from symfit.solve.passes import solve_each
from symfit.solve.problem import Problem
from symfit.solve.start.search import Minima, Source, minima_of
from symfit.solve.start.sources.peaks.slots import SPLITS, hand_over
from symfit.solve.start.sources.peaks.spectrum import (
    MOST_TRIES,
    SCOUT,
    Spectrum,
    is_clean,
    with_fixed,
)

# The counts and shares here are tuned choices: more of each misses fewer minima, and takes longer.

# Rounds end after so many nanoseconds for each peak, or so many times that while they still gain.
# There are at least and at most so many.
_BUDGET, _OVERTIME, _FEWEST_ROUNDS, _MOST_ROUNDS = 1e8, 2.0, 2, 60
# One idle round ends the search. Each peak adds so many if the fit is in doubt, or has a pattern.
_DOUBT_PATIENCE, _PATTERN_PATIENCE = 1, 2
# Noise seldom leaves a bump of so many variances.
_LEFTOVER = 25.0
# So many of a round's repairs go on to their minimum.
_LEADERS, _PURSUE = 2, Effort(1e-3, 80)
# From so many peaks on, a repair is first tried within so many widths of the peaks that it moves.
_MANY_PEAKS, _NEAR = 10, 2.5
# The chance of taking the likeliest peak or place that is left: as a rule, and after an idle round.
# Those rounds also scatter each new centre by this share of its width, and the width by twice that.
_FAVOUR, _JITTER = (0.6, 0.3), 0.25
# Bumps are looked for, one for so many repairs.
_REPAIRS_A_BUMP = 3


class _FromRepairs(Source):
    kept, distinct = 6, 1e-5

    def __init__(
        self, spectrum: Spectrum, problem: Problem, starts: Floats, hopeless: float
    ) -> None:
        super().__init__(problem, spectrum.chunk)
        self.spectrum, self.slots, self.starts, self.hopeless = (
            spectrum,
            spectrum.slots,
            starts,
            hopeless,
        )
        self.rng, self.is_many = np.random.default_rng(1), len(self.slots) >= _MANY_PEAKS

    def repairs(self, fit: Outcome, count: int, is_bold: bool) -> Floats:
        """Starts with one peak moved: by turns to a bump, and into half of another peak."""
        spectrum, slots, rng, left = self.spectrum, self.slots, self.rng, self.spectrum.left(fit)
        needs = np.nan_to_num(abs(fit.params / fit.stderr)[[slot.area for slot in slots]])
        spare = [slots[i] for i in needs.argsort(kind="stable")]
        uneasy = [slots[i] for i in (-spectrum.unease(slots, fit, left)).argsort(kind="stable")]
        bumps, starts = spectrum.bumps(spare[0], fit, left, max(count // _REPAIRS_A_BUMP, 2)), []

        def pick(ranked: list[Any]) -> Any:
            return ranked[(rng.geometric(_FAVOUR[is_bold]) - 1) % len(ranked)]

        for i in range(count):
            slot, params = pick(spare) if i > 1 else spare[0], fit.params.copy()
            if others := [other for other in uneasy if other != slot]:
                hand_over(params, slot, others)
            if i % 2 and others:
                start = pick(others).split(slot, params, SPLITS[rng.integers(len(SPLITS))])
            else:
                start = spectrum.at_bump(params, slot, pick(bumps) if i else bumps[0])
            if is_bold:
                start[slot.centre] += rng.normal(0, _JITTER) * slot.width(start)
                start[list(slot.widths)] *= np.exp(rng.normal(0, 2 * _JITTER))
            starts.append(start)
        return np.array(starts)

    def tried_nearby(self, fit: Outcome, start: Floats) -> tuple[float, Floats]:
        """What a repair gains on the rows that it concerns, with only the peaks there free."""
        spectrum, both = self.spectrum, with_fixed(self.problem, np.array([fit.params, start]))
        is_near, is_held = np.zeros(spectrum.chunk.size, bool), np.ones(len(start), bool)
        for moved in (slot for slot in self.slots if np.ptp(both[:, slot.places], axis=0).any()):
            for centre, reach in zip(both[:, moved.centre], _NEAR * moved.width(both)):
                is_near |= abs(spectrum.boxes.x - centre) < reach
                for slot in self.slots:
                    is_held[slot.places] &= abs(start[slot.centre] - centre) >= reach
        if is_near.sum() <= (~is_held).sum():
            return -np.inf, start
        ends = solve_each(self.problem.holding(is_held), spectrum.chunk.take(is_near), both, SCOUT)
        spectrum.spent += np.nansum(ends.steps + 1) * spectrum.cost * is_near.mean()
        return float(np.nan_to_num(-np.diff(ends.objective)[0], nan=-np.inf)), ends.params[1]

    def leaders(self, minima: Outcome, idle: int) -> Floats:
        if self.is_many:
            starts = self.repairs(minima[0], MOST_TRIES, idle > 0)
            gains, ends = zip(*(self.tried_nearby(minima[0], start) for start in starts))
            return ends[np.argmax(gains)][None]
        base = minima[int(self.rng.integers(len(minima))) if idle % 2 else 0]
        starts = self.repairs(base, self.spectrum.tries, idle > 0)
        return self.spectrum.descend(self.problem, starts, SCOUT).params[:_LEADERS]

    def has_leftovers(self, fit: Outcome) -> bool:
        """A pattern under one peak, or one bump, is lost among all the rows of a long spectrum."""
        spectrum, left = self.spectrum, self.spectrum.left(fit)
        (bump,) = spectrum.bumps(self.slots[0], fit, left, 1)
        largest = max(bump.gain, *spectrum.unease(self.slots, fit, left))
        return bool(largest > _LEFTOVER * (left @ left) / len(left))

    def patience(self, minima: Minima) -> int:
        if not minima:
            return 0
        best, idle = minima.best, minima.idle
        is_spent = self.spectrum.spent > _BUDGET * len(self.slots) * (1 if idle else _OVERTIME)
        is_spent |= idle > 0 and best.objective > self.hopeless
        if best.is_exact or (is_spent and minima.rounds > _FEWEST_ROUNDS):
            return 0
        if is_clean(best) and not best.is_weak and not self.has_leftovers(best):
            return 1
        return 1 + len(self.slots) * (_PATTERN_PATIENCE if best.has_structure else _DOUBT_PATIENCE)

    def proposals(self, minima: Minima) -> Iterator[Floats]:
        yield self.starts
        self.spectrum.spent = 0.0
        for _ in range(_MOST_ROUNDS):
            yield self.leaders(minima.fits, minima.idle)

    def ends_of(self, starts: Floats) -> Outcome:
        return self.spectrum.descend(self.problem, starts, _PURSUE)

    def errors(self, fits: Outcome) -> Floats:
        return self.spectrum.merit(fits)


def repaired(
    spectrum: Spectrum, problem: Problem, starts: Floats, hopeless: float = np.inf
) -> Outcome:
    """The lowest minima, in order. Above the error `hopeless`, an idle round ends the search."""
    return minima_of(_FromRepairs(spectrum, problem, starts, hopeless)).fits
