"""Add peaks one at a time: where the residuals have a bump, or where a peak can be split."""

from __future__ import annotations

import numpy as np

from symfit.data.table import Floats
from symfit.engine.outcome import Outcome
from symfit.solve.problem import Problem
from symfit.solve.start.sources.peaks.slots import SPLITS, Slot
from symfit.solve.start.sources.peaks.spectrum import FEWEST_TRIES, ROUGH, SCOUT, Spectrum

# This share of the rows at each end is likely to be baseline.
_END = 0.02
# Splits are tried of so many peaks: those with most pattern under them.
_PARENTS = 2


def _with_only(spectrum: Spectrum, placed: list[Slot]) -> Problem:
    is_waiting = np.zeros(len(spectrum.levelled.fixed), dtype=bool)
    is_waiting[[j for slot in spectrum.slots for j in slot.places]] = True
    is_waiting[[j for slot in placed for j in slot.places]] = False
    return spectrum.levelled.holding(is_waiting)


def without_peaks(spectrum: Spectrum, start: Floats) -> Outcome | None:
    """The fit of the rest of the model, if that is finite."""
    params = start.copy()
    for slot in spectrum.slots:
        slot.put(params, 0.0, spectrum.boxes.low, spectrum.boxes.span / 2)
    fits = spectrum.descend(_with_only(spectrum, []), params[None], ROUGH)
    return fits[0] if len(fits) else None


def lean(spectrum: Spectrum, bare: Outcome) -> float:
    """Positive if the sign is likely: peaks are rarer than their baseline, and above its ends."""
    signal = spectrum.left(bare) * np.sign(spectrum.effect(spectrum.slots[0], bare))
    scores, end = (signal - signal.mean()) / signal.std(), int(_END * len(signal)) + 1
    return float(np.nan_to_num((scores**3).mean() - np.r_[scores[:end], scores[-end:]].mean()))


def _seeded(spectrum: Spectrum, bare: Outcome, given: Floats) -> tuple[Outcome, list[Slot]]:
    """The fit of the peaks whose centres are given, and those."""
    if not (seeded := [slot for slot in spectrum.slots if not np.isnan(given[slot.centre])]):
        return bare, []
    params, left = bare.params, spectrum.left(bare)
    for slot in seeded:
        bump = spectrum.boxes.at(given[slot.centre], left, spectrum.effect(slot, bare))
        params = spectrum.at_bump(params, slot, bump)
        for j in slot.places:
            if given[j] * (spectrum.sign if j == slot.area else 1) > 0:
                params[j] = given[j]
    fits = spectrum.descend(_with_only(spectrum, seeded), params[None], SCOUT)
    return (fits[0], seeded) if len(fits) else (bare, [])


def _starts_with(spectrum: Spectrum, slot: Slot, placed: list[Slot], fit: Outcome) -> Floats:
    left = spectrum.left(fit)
    bumps = spectrum.bumps(slot, fit, left, spectrum.tries // FEWEST_TRIES)
    starts = [spectrum.at_bump(fit.params, slot, bump) for bump in bumps]
    unease = spectrum.unease(placed, fit, left)
    # Where steps are dear, a split is tried only if it has more to gain than the bump.
    if placed and (spectrum.tries > FEWEST_TRIES or unease.max() > bumps[0].gain):
        ways = [(placed[i], way) for way in SPLITS for i in (-unease).argsort()[:_PARENTS]]
        starts += [parent.split(slot, fit.params, way) for parent, way in ways[: len(bumps)]]
    return np.array(starts)


def built_up(spectrum: Spectrum, bare: Outcome, given: Floats) -> Floats:
    """Parameters with all the peaks, from the fit that has none."""
    fit, placed = _seeded(spectrum, bare, given)
    for slot in [slot for slot in spectrum.slots if slot not in placed]:
        starts, placed = _starts_with(spectrum, slot, placed, fit), [*placed, slot]
        if len(fits := spectrum.descend(_with_only(spectrum, placed), starts, ROUGH)):
            fit = fits[0]
    return fit.params
