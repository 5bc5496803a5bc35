"""Well-conditioned axes for the shared parameters of a linear model, found in exact arithmetic.

Far from zero, the coefficients of a polynomial cannot hold its curve in doubles, and their Gram
matrix has no digits left. So the solver moves along combinations of them that are each about one
centred monomial. The groups' own parameters stay as they are, and each group centres itself.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from symfit.data.table import Floats
from symfit.engine.core.shape import Shape
from symfit.engine.core.state import NEVER
from symfit.solve.problem import Problem

Exact: TypeAlias = Any  # an array of fractions
# The formula's constants come as pairs, so a difference below this share is only their rounding.
_PAIR_ROUNDING = Fraction(1, 10**30)


def exact(values: Any) -> Exact:
    return np.frompyfunc(Fraction, 1, 1)(np.asarray(values, dtype=np.float64))


def rounded(values: Exact) -> Floats:
    largest: Exact = Fraction(np.finfo(np.float64).max)
    return np.clip(values, -largest, largest).astype(np.float64)


class Axes(NamedTuple):
    """The parameters are `base + position @ directions`. Each own one is an axis by itself."""

    base: Exact
    directions: Exact

    def at(self, position: Floats) -> Exact:
        return self.base + exact(position) @ self.directions

    def turned(self, position: Floats, turn: Floats) -> Axes:
        """From `position`, along the combinations that are the rows of `turn`."""
        return Axes(self.at(position), exact(turn) @ self.directions)


class Polynomials:
    """Each derivative, and last the part with no parameter, in monomials about one centre."""

    def __init__(self, problem: Problem, centres: Floats, reaches: Floats) -> None:
        self.shape = shape = problem.engine.shape
        self.powers = [tuple(powers) for powers in problem.kernel.blueprint.monomials]
        self.can_shift = NEVER not in shape.centring
        self.centres = centres if self.can_shift else np.array(shape.origins)
        reaches = reaches + abs(centres - self.centres)
        shifts = self._monomials(exact(self.centres) - exact(shape.origins))
        self.sizes = self._monomials(exact(np.where(reaches > 0, reaches, 1.0)))
        self.rows = exact(np.zeros((len(shape.is_linear) + 1, shape.terms)))
        for j, term, shift, high, low in shape.entries:
            self.rows[int(j), int(term)] += (Fraction(high) + Fraction(low)) * shifts[int(shift)]

    def _monomials(self, features: Exact) -> Exact:
        return np.array([math.prod(map(pow, features, powers)) for powers in self.powers])

    def axes(self, problem: Problem, is_shared: Any) -> Axes:
        """Eliminate as Gauss and Jordan do: first what the groups can do by themselves."""
        count, terms = len(is_shared), self.shape.terms
        vectors = np.hstack([self.rows * self.sizes, exact(np.eye(count + 1, count))])
        vectors[-1] += exact(np.where(problem.fixed, problem.start, 0.0)) @ vectors[:-1]
        own = np.flatnonzero(~is_shared & ~problem.fixed)
        for j in (*own, *np.flatnonzero(is_shared)):
            pivot = abs(vectors[j, :terms]).argmax()
            if vectors[j, pivot]:
                vectors[j] /= vectors[j, pivot]
                change: Exact = np.outer(vectors[:, pivot], vectors[j])
                change[j] = 0
                vectors -= change
                vectors[abs(vectors) < _PAIR_ROUNDING * abs(change)] = Fraction(0)
        moves = vectors[:, terms:]
        moves[:, own] = moves[np.flatnonzero(~is_shared)] = Fraction(0)
        moves[own, own] = Fraction(1)
        return Axes(moves[-1], moves[:-1])

    def shape_along(self, axes: Axes) -> Shape:
        """The model with the axes for its parameters."""
        rows = [*axes.directions @ self.rows[:-1], self.rows[-1] + axes.base @ self.rows[:-1]]
        entries = [(j, *entry) for j, row in enumerate(rows) for entry in self._entries(row)]
        return self.shape._replace(origins=self.centres.tolist(), entries=entries)

    def _entries(self, polynomial: Sequence[Fraction]) -> Iterator[tuple[float, ...]]:
        """What it becomes about any other centre, by the binomial theorem."""
        index = {powers: term for term, powers in enumerate(self.powers)}
        for powers, coefficient in zip(self.powers, polynomial):
            lowered = itertools.product(*(range(power + 1) for power in powers))
            for lower in () if not coefficient else lowered if self.can_shift else [powers]:
                factor = coefficient * math.prod(map(math.comb, powers, lower))
                high = float(rounded(np.array([factor]))[0])
                shift = index[tuple(a - b for a, b in zip(powers, lower))]
                yield (
                    index[lower],
                    shift,
                    high,
                    float(rounded(np.array([factor - Fraction(high)]))[0]),
                )
