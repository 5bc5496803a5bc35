"""Find the peaks of a spectrum with no start values: build them up, and then repair them.

Peaks and dips are tried in turn, each with the areas held to one sign. Any peak may take any slot
until the end, when they are numbered and get the limits that go with their numbers.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.table import Floats
from symfit.engine.outcome import Outcome
from symfit.engine.tasks import VAGUE
from symfit.formula.language.tree import evaluate
from symfit.solve.problem import Problem
from symfit.solve.start.search import Found, Minima, Source
from symfit.solve.start.sources.peaks.build import built_up, lean, without_peaks
from symfit.solve.start.sources.peaks.bumps import Boxes
from symfit.solve.start.sources.peaks.repair import repaired
from symfit.solve.start.sources.peaks.slots import (
    Slot,
    by_centre,
    levelled,
    slots_of,
    to_suit_limits,
)
from symfit.solve.start.sources.peaks.spectrum import WILD_HANDICAP, Spectrum, is_clean, with_fixed
from symfit.solve.tidy.shapes import are_misnumbered, numbered_peaks

# Searches for the rest of a model whose peaks are held. It gives the parameters, or None.
Backdrop = Callable[[Problem], Floats | None]

# So many minima of each sign go to the end, with no fences.
_FINISHED = 4
# The other sign is not tried if a fit leaves no pattern, and a variation so many times smaller. It
# is given up at the second figure times the first sign's error.
_DOMINANT, _HOPELESS = 3.0, 3.0


def _held(problem: Problem, slots: list[Slot], params: Floats) -> Problem:
    is_held = np.isin(np.arange(len(params)), [j for slot in slots for j in slot.places])
    start = np.where(is_held, params, problem.start)
    return replace(problem, fixed=problem.fixed | is_held, start=start)


def _minima(spectrum: Spectrum, start: Floats, backdrop: Backdrop, hopeless: float) -> Outcome:
    problem = spectrum.levelled
    found = repaired(spectrum, problem, start[None], hopeless)
    # The rest of the model was found under peaks that were still to come.
    rest = _held(problem, spectrum.slots, found.params[0] if len(found) else start)
    if rest.plain.is_shape.any() and (again := backdrop(rest)) is not None:
        found = repaired(spectrum, problem, np.vstack([found.params[:1], again]), hopeless)
    return found[found.objective <= hopeless][:_FINISHED]


def _numbered(spectrum: Spectrum, starts: Floats) -> Floats:
    problem, slots = spectrum.problem, spectrum.slots
    starts = np.array([by_centre(slots, params) for params in starts])
    if np.array_equal(problem.ranges, spectrum.levelled.ranges):
        return starts
    suited = [to_suit_limits(problem, slots, params) for params in starts]
    ends = repaired(spectrum, problem, np.vstack([starts, *suited])).params
    return np.vstack([starts[0], *(by_centre(slots, params) for params in ends[:1]), ends])


def peak_starts(problem: Problem, chunk: Chunk, given: Floats, backdrop: Backdrop) -> Floats:
    """A row for each promising minimum, and none if the model has no peaks to place."""
    starts = np.empty((0, len(given)))
    if (described := slots_of(problem.equation)) is None:
        return starts
    slots = [slot for slot in described[1] if problem.start[slot.area] != 0]
    x = evaluate(described[0], dict(zip(problem.equation.columns, chunk.variables)))
    if not (any(problem.is_shape[slot.places].any() for slot in slots) and np.isfinite(x).all()):
        return starts
    boxes, base = Boxes(x), np.nan_to_num(given)
    for slot in slots:
        slot.put(base, 0.0, boxes.low, boxes.span / 2)
    rest = _held(levelled(problem, slots), slots, base)
    if (first := backdrop(rest) if rest.plain.is_shape.any() else base) is None:
        return starts

    areas, hopeless = [slot.area for slot in slots], np.inf
    spectra = (Spectrum(problem, chunk, boxes, slots, sign) for sign in problem.signs_left(areas))
    tries = [(each, bare) for each in spectra if (bare := without_peaks(each, first))]
    for spectrum, bare in sorted(tries, key=lambda pair: -lean(*pair)):
        if len(found := _minima(spectrum, built_up(spectrum, bare, given), backdrop, hopeless)):
            is_numbered = np.isin(areas, numbered_peaks(problem)).all()
            ends = _numbered(spectrum, found.params) if is_numbered else found.params
            starts, hopeless = np.vstack([starts, ends]), _HOPELESS * found.objective.min()
            if is_clean(found[0]) and found.sst[0] > _DOMINANT * found.sse[0]:
                break
    return with_fixed(problem, starts)


class FromPeaks(Source):
    """For `peaks(…)`: the starts that were found, now with no fences."""

    def __init__(self, problem: Problem, chunk: Chunk, starts: Floats) -> None:
        super().__init__(problem, chunk)
        self.starts, self.peaks = starts, numbered_peaks(problem)

    def proposals(self, minima: Minima) -> Iterator[Floats]:
        yield self.starts

    def admitted(self, fits: Outcome) -> Outcome:
        """A peak's limit is meant for the one in that place, unless centres have limits too."""
        ranges = self.problem.ranges[:, self.peaks]
        if (ranges != ranges[:, :1]).any() and (ranges == ranges[:, :1])[..., 1].all():
            is_rising = ~are_misnumbered(self.problem, fits.params)
            return fits[is_rising] if is_rising.any() else fits
        return fits

    def errors(self, fits: Outcome) -> Floats:
        areas = self.peaks[:, 0]
        is_vague = (fits.stderr[:, areas] > VAGUE * abs(fits.params[:, areas])).any(axis=1)
        return fits.objective * np.where(fits.is_sound & ~is_vague, 1.0, WILD_HANDICAP)

    def choose(self, minima: Minima) -> Found:
        lowest = minima.fits[int(minima.fits.objective.argmin())]
        if not lowest.objective < minima.best.objective * (1 - self.distinct):
            return Found(minima.best)
        note = (
            f"The error falls to {lowest.sse:.4g} only as a peak runs away or shrinks to one row, "
            "which is no minimum. The baseline may lack a term, or there may be fewer peaks."
        )
        return Found(minima.best, (note,))
