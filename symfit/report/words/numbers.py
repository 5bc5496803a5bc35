"""Numbers rounded to what is known of them, and tables of such text."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Sequence
from decimal import Decimal


def general(value: float, digits: int = 6) -> str:
    return "undefined" if math.isnan(value) else f"{value + 0.0:.{digits}g}"


def _exponent(size: float) -> int:
    return int(f"{size:.1e}".partition("e")[2])


def rounded(value: float, error: float) -> str:
    """`value` down to the second significant digit of `error`, and at least to its own."""
    if not (math.isfinite(value) and 0 < error < math.inf) or error < 1e-14 * abs(value):
        return general(value, 12 if error >= 0 else 6)
    place = _exponent(min(error, abs(value) or error)) - 1
    exact = round(Decimal(float(value) + 0.0), -place)  # a float's own rounding may overflow
    lead = exact.adjusted() if value else place + 1
    if -5 < lead < 7 or (lead >= 0 and place <= 0):
        return f"{exact:.{max(-place, 0)}f}"
    return f"{exact.scaleb(-lead):.{lead - place}f}e{lead:+03d}" if value else "0"


def interval(low: float, high: float, error: float | None = None) -> str:
    if math.isnan(low) or math.isnan(high):
        return "undefined"
    if error is None or not error > 0:
        error = (high - low) / 4
    return f"{rounded(low, error)} to {rounded(high, error)}"


def lopsided_interval(low: float, high: float, value: float, error: float) -> str:
    """An end may be far nearer to the value than the standard error tells."""
    if math.isnan(low) or math.isnan(high):
        return "undefined"
    scales = (min(error, abs(end - value) or error) for end in (low, high))
    return " to ".join(map(rounded, (low, high), scales))


def near_one(value: float) -> str:
    """Four digits, or enough to get past the nines of a figure such as R²."""
    nines = int(-math.log10(max(1 - value, 1e-10))) if 0 < value <= 1 else 0
    return general(round(value, 12), max(4, nines + 2))


def percent(level: float) -> str:
    return f"{100 * level:.10g}%"


def width(text: str) -> int:
    if text.isascii() or max(text) < "\u0300":  # no mark or wide letter comes before that
        return len(text)
    return sum(
        0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF")
        for c in text
    )


def aligned(rows: Sequence[Sequence[str]], sides: str) -> list[str]:
    """Lines of a table. `sides` has "<" or ">" for each column; the last one goes on."""
    widths = [max(map(width, column)) for column in zip(*rows)]
    sides = sides.ljust(len(widths), sides[-1])

    def padded(cell: str, size: int, side: str) -> str:
        gap = " " * (size - width(cell))
        return cell + gap if side == "<" else gap + cell

    return ["  ".join(map(padded, row, widths, sides)).rstrip() for row in rows]
