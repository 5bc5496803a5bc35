"""The one search for the best minimum, on rows that fit in the processor's cache.

A source proposes starts, a round at a time. The search takes them to their minima, keeps the lowest
few that differ, and counts the rounds that bring nothing better. A kind of model or of noise adds
only a `Source`, whose later proposals may build on the minima so far.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.table import Floats
from symfit.engine import tasks
from symfit.engine.calls import Effort
from symfit.engine.core.state import EXACT
from symfit.engine.outcome import Outcome, stacked
from symfit.solve.passes import solve_each
from symfit.solve.problem import Problem

# Near enough to a minimum to tell it from others.
PURSUE = Effort(1e-4, 300)
# From this inflation on, terms may be merging rather than resting at a minimum.
_FIRM_INFLATION = 1e10
_TINY = 1e-300  # keeps a ratio off zero


class Found(NamedTuple):
    fit: Outcome
    notes: tuple[str, ...] = ()


class Minima:
    """The lowest that differ, in order, and how the search has gone."""

    def __init__(self, fits: Outcome) -> None:
        self.fits, self.least = fits, math.inf
        self.rounds = self.idle = 0  # in all, and since the last that found a clearly better one
        self.agreeing_runs = self.agreeing_rounds = 0  # that have reached the lowest

    def __bool__(self) -> bool:
        return len(self.fits) > 0

    @property
    def best(self) -> Outcome:
        return self.fits[0]


class Source(ABC):
    """It must propose. The rest it changes only where its minima compare in another way."""

    # So many minima are kept. Two differ if their errors do by this share; within the last share
    # they are a tie, which a sound one wins.
    kept, distinct, tie = 12, 1e-4, 1e-6

    def __init__(self, problem: Problem, chunk: Chunk) -> None:
        self.problem, self.chunk = problem, chunk

    @abstractmethod
    def proposals(self, minima: Minima) -> Iterator[Floats]:
        """Each round's starts. The search keeps `minima` up to date between them."""

    def patience(self, minima: Minima) -> float:
        """How many idle rounds end the search, if the proposals last that long."""
        return math.inf

    def ends_of(self, starts: Floats) -> Outcome:
        return solve_each(self.problem, self.chunk, starts, PURSUE, tasks.ESTIMATE)

    def admitted(self, fits: Outcome) -> Outcome:
        """Those of the old and the new minima that may compete. One at least."""
        return fits

    def errors(self, fits: Outcome) -> Floats:
        return fits.sse

    def blur(self, fit: Outcome) -> float:
        """An error this small is as good as none."""
        return float(EXACT * fit.sst)

    def objections(self, fits: Outcome) -> Any:
        """What settles a tie between sound fits: the less, the better."""
        return np.zeros(len(fits))

    def choose(self, minima: Minima) -> Found:
        return Found(minima.best)


def is_firm(fits: Outcome) -> Any:
    return fits.is_sound & (fits.inflation < _FIRM_INFLATION)


def _take_in(source: Source, minima: Minima, found: Outcome) -> None:
    fits = source.admitted(stacked([minima.fits, found]) if minima else found)
    errors, blur = source.errors(fits), source.blur(fits[0]) + _TINY
    least = errors.min()
    levels = np.fmax(np.log((errors + blur) / (least + blur)), 0.0)  # and 0 for NaN
    levels = np.round(levels / source.tie) * source.tie
    order = np.lexsort((source.objections(fits), ~fits.is_sound, levels))
    order = order[np.diff(levels[order], prepend=-np.inf) > source.distinct]
    # The best firm one stays however poor it is, since all the others may be running away.
    are_firm = is_firm(fits[order])
    order = order[(np.arange(len(order)) < source.kept) | (are_firm & (are_firm.cumsum() == 1))]
    agreeing = int(np.count_nonzero(levels <= source.distinct))
    if least < minima.least * (1 - source.distinct) - blur or not minima:
        minima.idle, minima.agreeing_runs, minima.agreeing_rounds = 0, agreeing, 1
    else:  # the old best is one of them
        minima.agreeing_runs += agreeing - 1
        minima.agreeing_rounds += agreeing > 1
    minima.fits, minima.least = fits[order], errors[order[0]]


def minima_of(source: Source) -> Minima:
    minima = Minima(Outcome.failed((0,), source.problem.engine.columns, tasks.BRIEF))
    for starts in source.proposals(minima):
        minima.rounds, minima.idle = minima.rounds + 1, minima.idle + 1
        found = source.ends_of(starts)
        if len(found := found[np.isfinite(source.errors(found))]):
            _take_in(source, minima, found)
        if minima.idle >= source.patience(minima):
            break
    return minima


def search(source: Source) -> Found | None:
    """None if no start is finite."""
    return source.choose(minima) if (minima := minima_of(source)) else None
