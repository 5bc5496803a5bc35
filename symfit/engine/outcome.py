"""Read what the engine wrote for each curve."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from symfit.engine import tasks
from symfit.engine.core.record import Floats, Room
from symfit.engine.core.state import AT_LOWER, AT_UPPER, DEVIANCE, EXACT, NOT_FINITE, SQUARES_LEFT

# Two runs to one minimum agree to well within this share of the error; two minima seldom do.
_SAME_ERROR = 1e-7
_FIGURES = list(tasks.Figures.kinds)
_SIGNS = _FIGURES.index("signs")


class Columns:
    """Where each array of a `tasks.Report` lies in a row of outcomes."""

    def __init__(self, sizes: Mapping[str, int]) -> None:
        self.places: dict[str, slice] = {}
        self.shapes: dict[str, tuple[int, ...]] = {}
        first = len(_FIGURES)
        for name, kind in tasks.Report.kinds.items():
            if isinstance(kind, Room):
                self.shapes[name] = tuple(sizes[each] for each in kind.shape)
                self.places[name] = slice(first, first := first + math.prod(self.shapes[name]))
        self.widths = (self.places["root"].start, self.places["swept"].start, first)  # by detail


def _figure(name: str) -> Any:
    place = _FIGURES.index(name)

    def get(self: Outcome) -> Any:
        return self.values[place] if self.values.ndim == 1 else self.values[:, place]

    def put(self: Outcome, value: Any) -> None:
        self.values[..., place] = value

    return property(get, put)


def _vector(name: str) -> Any:
    return property(lambda self: self.values[..., self.columns.places[name]])


def _matrix(name: str) -> Any:
    def get(self: Outcome) -> Floats:
        shape = (*self.values.shape[:-1], *self.columns.shapes[name])
        return self.values[..., self.columns.places[name]].reshape(shape)

    return property(get)


def _sign(bit: int) -> Any:
    def get(self: Outcome) -> Any:
        if self.values.ndim == 1:
            return np.True_ if int(self.values[_SIGNS]) & bit else np.False_
        return (self.sign_bits & bit) != 0

    return property(get)


class Outcome:
    """One curve's outcome, or with a leading axis those of many. `tasks` explains the names."""

    __slots__ = ("columns", "values")

    def __init__(self, values: Floats, columns: Columns) -> None:
        self.values, self.columns = values, columns

    @classmethod
    def failed(cls, shape: tuple[int, ...], columns: Columns, detail: int) -> Outcome:
        outcome = cls(np.full((*shape, columns.widths[detail]), np.nan), columns)
        outcome.status, outcome.signs = NOT_FINITE, 0
        return outcome

    def __getitem__(self, curves: Any) -> Outcome:
        return Outcome(self.values[curves], self.columns)

    def __setitem__(self, curves: Any, other: Outcome) -> None:
        self.values[curves] = other.values[..., : self.values.shape[-1]]

    def __len__(self) -> int:
        return len(self.values)

    def __bool__(self) -> bool:
        return True

    def copy(self, detail: int = tasks.PART) -> Outcome:
        return Outcome(self.values[..., : self.columns.widths[detail]].copy(), self.columns)

    status, signs, steps = _figure("status"), _figure("signs"), _figure("steps")
    rows, weight, mean, dof = _figure("rows"), _figure("weight"), _figure("mean"), _figure("dof")
    sse, sst, objective = _figure("sse"), _figure("sst"), _figure("objective")
    variance, inflation, lagged = _figure("variance"), _figure("inflation"), _figure("lagged")
    robust_scale, mean_slope = _figure("robust_scale"), _figure("mean_slope")

    params, stderr, states = _vector("params"), _vector("stderr"), _vector("states")
    factors, parts = _vector("factors"), _matrix("parts")
    root, extent = _matrix("root"), _matrix("extent")
    centred, centred_root = _vector("centred"), _matrix("centred_root")
    swept, tallies, moves = _matrix("swept"), _vector("tallies"), _matrix("moves")

    is_sound, is_exact, is_flat = _sign(tasks.SOUND), _sign(tasks.IS_EXACT), _sign(tasks.FLAT)
    has_structure, is_weak, is_plain = _sign(tasks.PATTERNED), _sign(tasks.WEAK), _sign(tasks.PLAIN)

    def by_part(self, total: int) -> Floats:
        """One of each part's sums of squares, in its response's own units."""
        return self.parts[..., total] / self.factors**2

    @property
    def plain_sse(self) -> Any:
        """As `sse`, without the factors that even out the responses' noise."""
        if not self.factors.shape[-1]:
            return self.sse
        with np.errstate(all="ignore"):
            weighted = self.parts[..., SQUARES_LEFT].sum(axis=-1)
            # The parts were summed before the last short step.
            kept = np.where(weighted > 0, self.sse / weighted, 1.0)
            return kept * self.by_part(SQUARES_LEFT).sum(axis=-1)

    @property
    def plain_deviance(self) -> Any:
        """Under a likelihood: `objective`, without the factors."""
        is_even = (self.factors == 1).all()
        return self.objective if is_even else self.by_part(DEVIANCE).sum(axis=-1)

    @property
    def sign_bits(self) -> Any:
        return np.asarray(self.signs).astype(np.uint8)

    def has_signs(self, wanted: int, lacking: int) -> Any:
        """Several tests in one pass over the outcomes."""
        return self.sign_bits & (wanted | lacking) == wanted

    @property
    def has_failed(self) -> Any:
        return self.status >= NOT_FINITE

    @property
    def is_pressed(self) -> Any:
        """For each parameter, whether a bound holds it."""
        return (self.states == AT_LOWER) | (self.states == AT_UPPER)

    def mark(self, bit: int, is_set: Any) -> None:
        """Set or clear a sign, where Python knows better than the figures of one solve."""
        signs = self.sign_bits
        self.signs = np.where(is_set, signs | bit, signs & (255 - bit))


def is_same(a: Any, b: Any, total: Any) -> Any:
    """Whether two errors are those of equally good fits, given the response's sum of squares."""
    return abs(a - b) <= _SAME_ERROR * np.minimum(a, b) + EXACT * total


def stacked(outcomes: Sequence[Outcome]) -> Outcome:
    if len(outcomes) == 1:
        return outcomes[0]
    return Outcome(np.vstack([outcome.values for outcome in outcomes]), outcomes[0].columns)
