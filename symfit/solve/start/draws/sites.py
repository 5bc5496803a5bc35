"""Pick the rows at which a draw places its features.

The data are one curve's, or have a leading axis of curves. Rows are counted through all of them.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from symfit.data.table import Floats

# Each draw looks at four rows: where a feature sits, where its width is measured, and the ends.
ANCHOR, PROBE, FIRST, LAST = range(4)

# Features are drawn where the signal, summed over three rows, is strong. Every row gets this share
# of the mean power besides, so that none is ruled out.
_EVEN_EMPHASIS = 0.4
_TINY = 1e-300  # keeps a total off zero


def about_median(values: Floats) -> Floats:
    """`np.median` imports `numpy.ma`, which takes longer than a search."""
    rising, size = values.copy(), values.shape[-1]
    rising.sort()
    return values - (rising[..., (size - 1) // 2, None] + rising[..., size // 2, None]) / 2


def emphasis_on(signal: Floats) -> Floats:
    """How likely each row is to hold a feature."""
    signal = signal / np.maximum.reduce(abs(signal), -1, keepdims=True)
    power = signal.copy()
    power[..., 1:] += signal[..., :-1]
    power[..., :-1] += signal[..., 1:]
    power *= power
    power += np.add.reduce(power, -1, keepdims=True) * (_EVEN_EMPHASIS / power.shape[-1])
    return np.fmax(power, _TINY)


def cumulative(emphasis: Floats) -> Floats:
    """The share of its curve's emphasis up to each row."""
    totals = np.add.accumulate(emphasis, -1)
    return totals / totals[..., -1:]


def rows_at(x: Floats, shares: Floats, places: Floats, ways: Floats, reaches: Floats) -> Any:
    """Anchors at these places among the shares; and probes that way along x, by these powers of the
    number of rows."""
    size, order = x.shape[-1], x.argsort(kind="stable")
    if x.ndim == 1:
        anchors = shares.searchsorted(places)
    else:
        curves = np.arange(len(x))[:, None]
        anchors = (shares + curves).ravel().searchsorted(places + curves)
    rank, reach = order.argsort().take(anchors), (ways * float(size) ** reaches).astype(np.intp)
    probe = rank + reach
    probe = np.where(probe.view(np.uintp) < size, probe, rank - reach)  # back, where it is outside
    rows = np.empty((4, *anchors.shape), dtype=np.intp)
    if x.ndim > 1:
        order, probe = order + curves * size, probe.clip(0, size - 1) + curves * size
    rows[ANCHOR], rows[PROBE] = anchors, order.take(probe, mode="clip")
    rows[FIRST], rows[LAST] = order[..., :1], order[..., -1:]
    return rows


def first_rows(response: Floats, count: int) -> Any:
    """For what depends on no variable."""
    firsts = np.arange(0, response.size, response.shape[-1]).reshape(*response.shape[:-1], 1)
    return np.zeros((4, *response.shape[:-1], count), dtype=np.intp) + firsts


def probing_far_end(x: Floats, rows: Any) -> Any:
    at, rows = x.take(rows), rows.copy()
    rows[PROBE] = np.where(at[LAST] - at[ANCHOR] > at[ANCHOR] - at[FIRST], rows[LAST], rows[FIRST])
    return rows
