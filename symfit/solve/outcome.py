"""Read what the engine wrote for each curve."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from symfit.codegen.kernel import Kernel
from symfit.data.table import Floats
from symfit.engine import layout as at

EXACT = 1e-20  # an error below this share of the response's variation is only rounding


def outcome_width(kernel: Kernel, detail: int) -> int:
    count, width = kernel.parameters, at.FIGURES + 3 * kernel.parameters
    if detail == at.BRIEF:
        return width
    if kernel.basis:
        return width + count**2 + 2 * len(kernel.basis.features) + kernel.terms * (2 + count)
    return width + count**2 + (count + 1) ** 2


def is_same(a: Any, b: Any, total: Any) -> Any:
    """Whether two errors are those of equally good fits, given the response's sum of squares."""
    return abs(a - b) <= 1e-7 * np.minimum(a, b) + EXACT * total


def _figure(place: int) -> Any:
    return property(
        lambda self: self.values[place] if self.values.ndim == 1 else self.values[:, place]
    )


def _by_parameter(part: int) -> Any:
    def view(self: Outcome) -> Floats:
        first = at.FIGURES + part * self.count
        return self.values[..., first : first + self.count]

    return property(view)


class Outcome:
    """One curve's outcome, or with a second axis those of many."""

    __slots__ = ("count", "values")

    def __init__(self, values: Floats, count: int) -> None:
        self.values, self.count = values, count

    def __getitem__(self, curves: Any) -> Outcome:
        return Outcome(self.values[curves], self.count)

    status = _figure(at.STATUS)
    steps = _figure(at.STEPS)
    rows = _figure(at.ROWS)
    sse = _figure(at.SSE)
    sst = _figure(at.SST)
    dof = _figure(at.DOF)
    variance = _figure(at.VARIANCE)
    inflation = _figure(at.INFLATION)
    robust_scale = _figure(at.ROBUST_SCALE)
    lagged = _figure(at.LAGGED)
    objective = _figure(at.OBJECTIVE)
    params = _by_parameter(0)
    stderr = _by_parameter(1)
    states = _by_parameter(2)

    @property
    def mean_slope(self) -> Any:
        """Of a robust loss's influence function; for plain squares it would be 1."""
        return self.values[..., at.INFLUENCE_SLOPE] / self.rows

    @property
    def root(self) -> Floats:
        """R such that the covariance is R.T @ R."""
        first = at.FIGURES + 3 * self.count
        root = self.values[..., first : first + self.count**2]
        return root.reshape(*root.shape[:-1], self.count, self.count)

    @property
    def details(self) -> Floats:
        return self.values[..., at.FIGURES + 3 * self.count + self.count**2 :]

    @property
    def is_sound(self) -> Any:
        """Whether this is a minimum at which every parameter has an effect of its own."""
        return (self.status == at.CONVERGED) & (
            self.values.T[at.FIGURES + 2 * self.count :][: self.count] < at.DEPENDENT
        ).all(axis=0)

    @property
    def is_exact(self) -> Any:
        """Whether the residuals are so small that rounding the data would explain them."""
        return self.sse <= EXACT * self.sst

    @property
    def has_structure(self) -> Any:
        """Whether neighbouring residuals are alike, as they are under a wrong curve."""
        lagged, sse = self.lagged, self.sse
        is_alike = (lagged > 0.4 * sse) | (lagged * self.rows**0.5 > 3 * sse)
        return is_alike & (sse > EXACT * self.sst)

    @property
    def is_flat(self) -> Any:
        """Whether the curve explains no more than its parameters would of pure noise."""
        allowance = (self.rows - self.dof - 1) * np.maximum(np.log(self.rows), 4.0) * self.sse
        return ((self.sst - self.sse) * self.dof <= allowance) & (self.sse >= 0.25 * self.sst)


def stacked(outcomes: Sequence[Outcome]) -> Outcome:
    if len(outcomes) == 1:
        return outcomes[0]
    return Outcome(np.vstack([outcome.values for outcome in outcomes]), outcomes[0].count)
