"""The peaks of a model as places in its parameters, and ways to put a peak in one."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from symfit.data.table import Floats
from symfit.formula.equation import Equation
from symfit.formula.language.parse import parse
from symfit.formula.language.tree import Node
from symfit.formula.structure.shaped import places_in
from symfit.solve.problem import Problem

# A Voigt line with two equal widths is so many times as wide as either.
_EVEN_VOIGT = 1.64
# Two peaks overlap if their centres lie within this share of their summed widths.
_OVERLAPPING = 0.5
# Ways to make two peaks of one: for each, its share of the area, its shift in widths, and its share
# of the width. They are twins, a narrow one on a broad one, and a shoulder on either side.
SPLITS = np.array(
    [
        [[0.5, -0.25, 0.7], [0.5, 0.25, 0.7]],
        [[0.8, 0.0, 1.25], [0.2, 0.0, 0.5]],
        [[0.85, 0.08, 0.9], [0.15, -0.6, 0.6]],
        [[0.85, -0.08, 0.9], [0.15, 0.6, 0.6]],
    ]
)


class Slot(NamedTuple):
    """The positions of one peak's parameters."""

    area: int
    centre: int
    widths: tuple[int, ...]
    eta: tuple[int, ...]

    @property
    def places(self) -> list[int]:
        return [self.area, self.centre, *self.widths, *self.eta]

    def width(self, params: Floats) -> Any:
        """Within a few percent."""
        if not self.widths[1:]:
            return params[..., self.widths[0]]
        gaussian, lorentzian = (params[..., j] for j in self.widths)
        return lorentzian / 2 + np.hypot(lorentzian / 2, gaussian)

    def put(self, params: Floats, area: float, centre: float, width: float) -> None:
        params[self.area], params[self.centre] = area, centre
        for j in self.widths:
            params[j] = width / _EVEN_VOIGT if self.widths[1:] else width
        for j in self.eta:
            params[j] = 0.5

    def split(self, other: Slot, params: Floats, way: Floats) -> Floats:
        """With this peak and the other made from this one, in one of the `SPLITS`."""
        params = params.copy()
        area, centre, width = params[self.area], params[self.centre], self.width(params)
        for slot, (share, shift, narrowing) in zip((self, other), way):
            slot.put(params, share * area, centre + shift * width, narrowing * width)
        return params


@lru_cache(maxsize=256)
def slots_of(equation: Equation) -> tuple[Node, tuple[Slot, ...]] | None:
    """What the peaks lie along, and those that have an area and a centre of their own."""
    peaks, slots = parse(equation.text).peaks, []
    uses = Counter(name for peak in peaks for arg in peak.args for name in arg.names)
    along = None
    for peak in peaks:
        (x, area, centre, *_), places = peak.args, places_in(equation, peak.args[1:])
        is_own = places and uses[area.text] == uses[centre.text] == 1
        if places and is_own and x.names and set(x.names) <= set(equation.variables):
            if (along := along or x) == x:
                last = len(places) - (peak.text == "pseudo_voigt")
                slots.append(Slot(places[0], places[1], places[2:last], places[last:]))
    return (along, tuple(slots)) if along else None


def levelled(problem: Problem, slots: list[Slot]) -> Problem:
    """With only the limits that like peaks have in common, so that any can take any place."""
    (lower, upper), fixed, start = problem.ranges, problem.fixed.copy(), problem.start.copy()
    for kind in {(len(slot.widths), len(slot.eta)) for slot in slots}:
        alike = [slot.places for slot in slots if (len(slot.widths), len(slot.eta)) == kind]
        for role, column in enumerate(map(list, zip(*alike))):
            low, high = lower[column].min(), upper[column].max()
            if role == 0:  # a peak that waits for its place has no area
                low, high = min(low, 0.0), max(high, 0.0)
            lower[column], upper[column], fixed[column] = low, high, low == high
            start[column] = low if low == high else np.nan
    return replace(problem, start=start, fixed=fixed, lower=lower, upper=upper)


def by_centre(slots: list[Slot], params: Floats, order: Any = None) -> Floats:
    """With the peaks sorted; or put into the slots in this order of their centres."""
    places, moved = np.array([slot.places for slot in slots]), params.copy()
    rising = params[places[:, 1]].argsort(kind="stable")
    moved[places] = params[places[rising if order is None else rising[order]]]
    return moved


def to_suit_limits(problem: Problem, slots: list[Slot], params: Floats) -> Floats:
    """With the nearest peak in each slot whose centre is confined, and the others rising."""
    centres = [slot.centre for slot in slots]
    found, (lower, upper) = np.sort(params[centres]), problem.ranges[:, centres]
    order, left = np.zeros(len(slots), dtype=int), list(range(len(slots)))
    for i in (upper - lower).argsort(kind="stable"):
        away = abs(found[left] - found[left].clip(lower[i], upper[i]))
        order[i] = left.pop(int(away.argmin()))
    return by_centre(slots, params, order)


def hand_over(params: Floats, slot: Slot, others: list[Slot]) -> None:
    """Merge a peak into the one that it overlaps most, if any."""
    centre, width = params[slot.centre], slot.width(params)
    gaps = [abs(params[o.centre] - centre) / (o.width(params) + width) for o in others]
    heir = others[int(np.argmin(gaps))]
    if min(gaps) < _OVERLAPPING and (area := params[slot.area] + params[heir.area]):
        share, offset = params[slot.area] / area, centre - params[heir.centre]
        spread = (1 - share) * heir.width(params) ** 2 + share * width**2
        spread += 8 * np.log(2) * share * (1 - share) * offset**2
        heir.put(params, area, params[heir.centre] + share * offset, np.sqrt(spread))
