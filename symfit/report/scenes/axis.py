"""An axis of a picture: its name, its limits, and whether it counts in decades."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from symfit.data.rows.origins import Origin
from symfit.data.table import Floats

_MARGIN = 0.04  # of the span, at each end
# By so many of its spans an axis may grow to show a curve, error bars, and what was asked for.
_FOR_CURVES, FOR_BARS, FOR_PREDICTIONS = 0.8, 1.0, 1.5
# Values crowd into a corner if their median is below this share of the highest. It takes so many to
# tell. Over more decades than the last figure, the least is a zero that was rounded.
_CROWDED, _FEWEST_VALUES, _MOST_DECADES = 0.12, 4, 30


class Axis(NamedTuple):
    label: str
    low: float = math.inf
    high: float = -math.inf
    scale: str = "linear"  # or "log", or "symlog", which is linear from 0 to the threshold
    threshold: float = 1.0
    origin: Origin | None = None  # of an axis that shows dates or times of day
    is_typed: bool = False  # the user gave the label, so it is never cut short

    def position(self, values: Any) -> Any:
        """Values in the units in which the axis is evenly spaced."""
        if self.scale == "linear":
            return values
        with np.errstate(all="ignore"):
            ratios = np.divide(values, self.threshold)
            below = ratios - 1 if self.scale == "symlog" else -np.inf
            is_below = ratios < 1 if self.scale == "symlog" else ratios <= 0
            return np.where(is_below, below, np.log10(ratios))

    def value(self, positions: Any) -> Any:
        if self.scale == "linear":
            return positions
        is_below = (self.scale == "symlog") & (positions < 0)
        return self.threshold * np.where(is_below, positions + 1, 10.0 ** positions.clip(max=307))

    @property
    def is_log(self) -> bool:
        return self.scale != "linear"

    @property
    def ends(self) -> Floats:
        """The positions of the limits."""
        return self.position(np.array([self.low, self.high]))

    def grid(self, count: int) -> Floats:
        return self.value(np.linspace(self.ends[0], self.ends[1], count))

    def holding(self, *arrays: Any) -> Axis:
        """Widened to all the values that it can show."""
        values = np.concatenate([np.ravel(array) for array in arrays])
        values = values[np.isfinite(self.position(values))]
        return self._replace(low=values.min(initial=self.low), high=values.max(initial=self.high))

    def reaching(self, arrays: Iterable[Any], reach: float = _FOR_CURVES) -> Axis:
        """Widened to each array that stays within `reach` spans of it, as a pole does not."""
        widest = (1 + reach) * np.ptp(self.ends)
        near = [a for a in arrays if np.ptp(self.holding(a).ends) <= widest]
        return self.holding([], *near)

    def padded(self) -> Axis:
        if self.low > self.high:
            low, high = (1.0, 10.0) if self.is_log else (0.0, 1.0)
            return self._replace(low=low, high=high)
        low, high = self.ends
        is_flat = high - low <= 1e-14 * abs(high)
        margin = (0.1 * abs(high) or 1.0) if is_flat else _MARGIN * (high - low)
        low, high = self.value(np.array([low - margin, high + margin]))
        return self._replace(low=float(low), high=float(high))


class Span(NamedTuple):
    """Of the finite values in a column."""

    low: float
    high: float
    least_positive: float


def span_of(values: Floats) -> Span:
    values = values if np.isfinite(values).all() else values[np.isfinite(values)]
    low, high = values.min(initial=np.inf), values.max(initial=-np.inf)
    return Span(low, high, low if low > 0 else values.min(initial=np.inf, where=values > 0))


def fitting_axis(label: str, span: Span, sample: Floats, decades: float) -> Axis:
    """Logarithmic where the values span so many decades and would crowd into one corner."""
    low, high, least = span
    axis, distinct = Axis(label, low, high), np.unique(sample[np.isfinite(sample)])
    if low < 0 or len(distinct) < _FEWEST_VALUES or np.median(distinct) > _CROWDED * high:
        return axis
    is_wide = decades <= math.log10(high) - math.log10(least) < _MOST_DECADES
    return log_axis(label, span, shows_zero=low == 0) if is_wide else axis


def _decade_below(value: float) -> float:
    return 10.0 ** math.floor(math.log10(value))


def log_axis(label: str, span: Span, shows_zero: bool) -> Axis:
    """For the positive values. Zero stands a decade to the left of them."""
    _, high, least = span
    if least > high:
        return Axis(label, scale="log")
    if shows_zero:
        return Axis(label, 0.0, high, "symlog", _decade_below(least))
    return Axis(label, least, high, "log")


def united(axes: Sequence[Axis], values: Floats) -> Axis:
    """One padded axis for several, which are all linear or all not, and show these values."""
    union = axes[0]._replace(low=min(a.low for a in axes), high=max(a.high for a in axes))
    if thresholds := [axis.threshold for axis in axes if axis.scale == "symlog"]:
        threshold = _decade_below(min(span_of(values).least_positive, *thresholds) * (1 + 1e-9))
        union = union._replace(low=0.0, scale="symlog", threshold=threshold)
        return union._replace(low=union.padded().low)
    return union
