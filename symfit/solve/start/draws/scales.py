"""The sizes and frequencies that the data suggest."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from symfit.data.table import Floats
from symfit.formula.language.functions import FUNCTIONS
from symfit.formula.language.tree import Node, evaluate

# A linear parameter this large leaves only its own term, to the last digit.
OVERWHELMING = 2.0**200
# The base of a fitted power should be near 1 too, but that counts for less than other conditions.
_BASE_WEIGHT = 0.1
# Gaps may miss a grid by this share of its step, as values that were rounded for print do.
_OFF_GRID = 0.02
# Fewer distinct values than this leave a wave nothing to show once a line is taken out.
_FEWEST_LEVELS = 4
# Rows count as even while they fill more than one in so many points of their grid.
_SPARSEST = 8
# Uneven rows resolve about this quantile of their gaps. They go in bins so many times finer, so
# that binning shifts their phases little, and the frequencies that this adds are ignored.
_SMALL_GAP, _BINS_A_GAP = 0.15, 4
# Limits on the cost of a periodogram: bins for each distinct value, or a number that is cheap
# anyway; and the most of all.
_BINS_A_LEVEL, _CHEAP_BINS, _MOST_BINS = 32, 4096, 2**18
# A transform is padded to this many times its signal, to place peaks finely; up to 2 to this power.
_OVERSAMPLING, _MOST_BITS = 5, 22
# Half a turn between rows, with room for rounding.
_NYQUIST = 1.000001 * np.pi


def typical_sizes(model: Node, data: dict[str, Floats], response: Floats) -> dict[str, float]:
    """Dimensional analysis: sizes at which terms of a sum are alike and arguments are near 1.

    A node's size is linear in the logarithms of the parameters, so this is least squares.
    """
    parameters = [name for name in model.names if name not in data]
    count = len(parameters)
    unit = np.eye(count + 1)  # the last entry is the known part
    conditions: list[Floats] = []

    def known(values: Floats) -> Floats:
        finite = np.abs(values[np.isfinite(values)])
        return unit[count] * np.log(finite.mean() if finite.any() else 1.0)

    def size(node: Node) -> Floats:
        if not set(node.names) - set(data):
            return known(np.atleast_1d(evaluate(node, data)))
        if node.kind == "name":
            return unit[parameters.index(node.text)]
        sizes = [size(child) for child in node.args]
        if node.kind in ("mul", "neg", "inv"):
            return np.sum(sizes, axis=0) * (-1 if node.kind == "inv" else 1)
        if node.kind == "pow" and not node.args[1].names:
            return sizes[0] * evaluate(node.args[1], {})
        if node.kind == "pow":
            conditions.extend([sizes[1], _BASE_WEIGHT * sizes[0]])
            return sizes[0]
        if node.kind == "call" and (FUNCTIONS[node.text].shape != "plain" or "log" in node.text):
            conditions.append(sizes[0])
            return 0 * sizes[0]
        alike = sizes[1:] if node.text == "where" else sizes
        conditions.extend(other - alike[0] for other in alike[1:])
        degrees = {"sqrt": 1 / 2, "cbrt": 1 / 3, "sign": 0, "voigt_profile": -1}
        return alike[0] * degrees.get(node.text, 1)

    conditions.append(size(model) - known(response))
    matrix = np.array(conditions)
    logarithms = np.linalg.lstsq(matrix[:, :count], -matrix[:, count])[0]
    return dict(zip(parameters, np.exp(logarithms)))


def _gaps(x: Floats) -> Floats:
    """Between the distinct values."""
    rising = x.copy()
    rising.sort()
    gaps = rising[1:] - rising[:-1]
    return gaps[gaps > 0]


def _step_of(gaps: Floats) -> float | None:
    if len(gaps) < 2:
        return None
    steps = np.rint(gaps / gaps[gaps.argmin()])
    spacing = np.add.reduce(gaps) / np.add.reduce(steps)
    return None if np.count_nonzero(abs(gaps / spacing - steps) >= _OFF_GRID) else float(spacing)


def grid_spacing(x: Floats) -> float | None:
    """The step of the even grid on which the values lie, some of its points perhaps missing."""
    return _step_of(_gaps(x))


def strong_frequencies(x: Floats, signal: Floats, count: int) -> Floats:
    """The angular frequencies of a periodogram's highest peaks, up to what the spacing resolves."""
    gaps, low, mean = _gaps(x), x[x.argmin()], np.add.reduce(signal) / len(x)
    levels, span = len(gaps) + 1, float(x[x.argmax()] - low)
    if levels < _FEWEST_LEVELS or not math.isfinite(mean + span):
        return np.empty(0)
    spacing = _step_of(gaps)
    # Uneven rows can tell apart frequencies that even ones alias, as far as their gaps differ.
    is_even = spacing is not None and span < _SPARSEST * levels * spacing
    finest = spacing if spacing and is_even else _small_gap(gaps) / _BINS_A_GAP
    bins = round(min(span / finest, max(_BINS_A_LEVEL * levels, _CHEAP_BINS), _MOST_BINS))
    place = (x - low) * (bins / span)
    signal, trend = signal - mean, place - np.add.reduce(place) / len(x)
    signal -= trend * (trend.dot(signal) / trend.dot(trend))
    gridded: Any = np.bincount(np.rint(place).astype(int), signal)
    return spectrum_peaks(gridded, span, count, 1.0 if is_even else 1 / _BINS_A_GAP)


def _small_gap(gaps: Floats) -> float:
    return float(np.interp(_SMALL_GAP * (len(gaps) - 1), np.arange(len(gaps)), np.sort(gaps)))


def spectrum_peaks(gridded: Floats, span: float, count: int, share: float) -> Floats:
    """Of a signal on an even grid, within the lowest `share` of the frequencies that it holds."""
    length = 1 << min((_OVERSAMPLING * len(gridded)).bit_length(), _MOST_BITS)
    spectrum = np.fft.rfft(gridded, length)
    power = np.zeros(int(share * len(spectrum)) + 1)
    np.abs(spectrum[: len(power) - 1], out=power[:-1])
    inner = power[1:-1]
    peaks = ((inner > power[:-2]) & (inner >= power[2:])).nonzero()[0]
    highest: Any = 1 + peaks[(-inner[peaks]).argsort()[:count]]
    return highest * (2 * np.pi * (len(gridded) - 1) / (length * span))


def turns_too_fast(waves: Sequence[Node], values: Mapping[str, Floats]) -> Any:
    """Whether an angle moves over half a turn between two rows, which are the leading axis."""
    is_fast: Any = np.False_
    for wave in waves:
        angles = evaluate(wave, values)
        if np.ndim(angles) == 2:  # otherwise it is the same at both
            is_fast = is_fast | (abs(angles[1] - angles[0]) > _NYQUIST)
    return is_fast
