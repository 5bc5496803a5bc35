"""One set of draws for a formula, recorded so that it suits any data at little cost."""

from __future__ import annotations

from functools import lru_cache, partial
from typing import Any

import numpy as np

from symfit.data.table import Floats
from symfit.formula.equation import Equation
from symfit.solve.start.draws.tape import Tape, Unknown
from symfit.solve.start.draws.tree import Drawer


class _EvenDrawer(Drawer):
    """Few draws leave gaps. So each takes a stretch of its own, as in a Latin hypercube."""

    def uniform(self, low: float = 0.0, high: float = 1.0) -> Floats:
        shares = (self.rng.permutation(self.count) + self.rng.random(self.count)) / self.count
        return low + (high - low) * shares


def _table(count: int, size: int, places: list[int], response: Floats, *columns: Any) -> Floats:
    starts = np.zeros((*response.shape[:-1], count, size))
    for j, column in zip(places, columns):
        starts[..., j] = column
    return starts


@lru_cache(maxsize=256)
@np.errstate(all="ignore")
def recorded_draws(
    equation: Equation,
    linear: tuple[str, ...],
    fixed: tuple[str, ...],
    waving: tuple[str, ...],
    count: int,
) -> Tape:
    """It gives `count` starts, whose free linear parameters are 0.

    It takes the response, the emphasis, each variable, the frequencies along each of those that
    are `waving`, and each fixed value.
    """
    unknown: Any = Unknown  # which stands in for arrays
    response, emphasis = unknown(), unknown()
    data, frequencies, known = (
        {name: unknown() for name in names} for names in (equation.variables, waving, fixed)
    )
    drawer = _EvenDrawer(equation.model, data, response, set(linear), np.random.default_rng(1))
    values = drawer.draw(count, known, emphasis, frequencies)
    names = equation.parameters
    places = [j for j, name in enumerate(names) if name in fixed or name not in linear]
    table = partial(_table, count, len(names), places)
    starts = Unknown(table, response, *(values.get(names[j], 1.0) for j in places))
    inputs = response, emphasis, *data.values(), *frequencies.values(), *known.values()
    return Tape(inputs, starts)
