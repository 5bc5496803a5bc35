"""The rows in which peaks of one sign are sought: rough fits of them, and what those leave."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.table import Floats
from symfit.engine.calls import Effort
from symfit.engine.outcome import Outcome
from symfit.solve.passes import residuals, solve_each
from symfit.solve.problem import Problem
from symfit.solve.start.runs import by_error
from symfit.solve.start.sources.peaks.bumps import Boxes, Bump
from symfit.solve.start.sources.peaks.slots import Slot, levelled

# A rough fit is enough after each new peak, since the next will move it again. A repair gets a few
# more steps to show its worth.
ROUGH, SCOUT = Effort(0.3, 8, 0.01), Effort(0.1, 14, 0.01)
# A fit with a runaway peak is ranked as if it had this many times its error.
WILD_HANDICAP = 1.25
# So many starts are tried at a time as take one step each in so many nanoseconds, within limits.
_SET_COST, FEWEST_TRIES, MOST_TRIES = 1.2e6, 4, 24

# About what a step takes, in nanoseconds: for each row and parameter, for each row and entry of
# the Gram matrix, and for each operation of its sweep. Each parameter at a bound adds some sweeps.
_PASS_COST, _GRAM_COST, _SWEEP_COST, _SWEEPS_A_BOUND = 2.0, 0.06, 1.5, 1.5
# From this inflation on the solver works in pairs of doubles, at so many times the cost.
_PRECISE_INFLATION, _PRECISE_COST = 1e11, 10.0
# While searching, a centre keeps within so many spans of the rows, and a width below so many.
_BEYOND, _WIDEST = 0.5, 4.0
# Below this share of the rows' spacing, a peak only draws one row.
_NARROWEST = 0.5
# The effect of a peak is measured with one so many spans wide; and this high, if the model bends.
_PROBE_WIDTH, _PROBE_HEIGHT = 1e3, 1e-6


class Spectrum:
    def __init__(
        self, problem: Problem, chunk: Chunk, boxes: Boxes, slots: list[Slot], sign: float
    ) -> None:
        self.chunk, self.boxes, self.slots, self.sign = chunk, boxes, slots, sign
        self._centres = boxes.low - _BEYOND * boxes.span, boxes.high + _BEYOND * boxes.span
        self._widths = _NARROWEST * boxes.spacing, _WIDEST * boxes.span
        self.problem = self._fenced(problem.signed(sign, [slot.area for slot in slots]))
        self.levelled = levelled(self.problem, slots)
        size = len(problem.fixed)
        self._sweep_cost = _SWEEP_COST * size**3
        self.cost = chunk.size * size * (_PASS_COST + _GRAM_COST * size) + self._sweep_cost
        self.tries = int(np.clip(_SET_COST / self.cost, FEWEST_TRIES, MOST_TRIES))
        self.spent = 0.0
        self._effects: dict[Slot, Floats] = {}

    def _fenced(self, problem: Problem) -> Problem:
        """A peak that runs away would use up the steps."""
        lower, upper = problem.lower.copy(), problem.upper.copy()
        fences = {j: (0.0, self._widths[1]) for slot in self.slots for j in slot.widths}
        for j, ends in (fences | {slot.centre: self._centres for slot in self.slots}).items():
            if not problem.fixed[j]:
                lower[j], upper[j] = np.clip(ends, lower[j], upper[j])
        return replace(problem, lower=lower, upper=upper)

    def descend(self, problem: Problem, starts: Floats, effort: Effort) -> Outcome:
        """The finite ends, the best first."""
        fits = solve_each(problem, self.chunk, with_fixed(problem, starts), effort)
        care = np.where(fits.inflation > _PRECISE_INFLATION, _PRECISE_COST, 1.0)
        sweeps = _SWEEPS_A_BOUND * fits.is_pressed.sum(axis=1)
        self.spent += np.nansum(care * (fits.steps + 1) * (self.cost + sweeps * self._sweep_cost))
        return fits[by_error(self.merit(fits))]

    def merit(self, fits: Outcome) -> Any:
        is_tame = np.ones(len(fits), dtype=bool)
        for slot in self.slots:
            width, centre = slot.width(fits.params), fits.params[:, slot.centre]
            is_tame &= (self._widths[0] < width) & (width < self._widths[1])
            is_tame &= (self._centres[0] < centre) & (centre < self._centres[1])
        return fits.objective * np.where(is_tame, 1.0, WILD_HANDICAP)

    def left(self, fit: Outcome) -> Floats:
        return np.nan_to_num(residuals(self.levelled, fit, self.chunk), posinf=0.0, neginf=0.0)

    def effect(self, slot: Slot, fit: Outcome) -> Floats:
        """What a unit of the peak's height takes from each residual, wherever the peak stands in
        the formula and however the rows are weighted."""
        if slot not in self._effects:
            height, width = _PROBE_HEIGHT, _PROBE_WIDTH * self.boxes.span
            if self.problem.plain.is_linear[slot.area]:
                height = float(np.ptp(self.chunk.response)) or 1.0
            flat, probed = fit.copy(), fit.copy()
            slot.put(flat.params, 0.0, self.boxes.low, width)
            slot.put(probed.params, self.sign * height * width, self.boxes.low, width)
            self._effects[slot] = (self.left(flat) - self.left(probed)) / height
        return self._effects[slot]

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


def with_fixed(problem: Problem, starts: Floats) -> Floats:
    return np.where(np.isnan(problem.start), starts, problem.start)


def is_clean(fit: Outcome) -> bool:
    return bool(fit.is_sound and not fit.has_structure)
