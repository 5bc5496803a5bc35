"""Numbers rounded to what is known of them, and tables of such text."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Sequence


def general(value: float, digits: int = 6) -> str:
    return "undefined" if math.isnan(value) else f"{value + 0.0:.{digits}g}"


def rounded(value: float, error: float) -> str:
    """`value` down to the place of the second significant digit of `error`."""
    if not (math.isfinite(value) and 0 < error < math.inf) or error < 1e-14 * abs(value):
        return general(value, 12 if error >= 0 else 6)
    place = int(f"{error:.1e}".partition("e")[2]) - 1
    value = round(value, -place) + 0.0
    lead = int(f"{value:e}".partition("e")[2]) if value else place + 1
    if -5 < max(lead, place + 1) < 7 or (lead >= 0 and place <= 0):
        return f"{value:.{max(-place, 0)}f}"
    return f"{value:.{max(lead - place, 0)}e}" if value else "0"


def interval(low: float, high: float, error: float | None = None) -> str:
    if math.isnan(low) or math.isnan(high):
        return "undefined"
    if error is None or not error > 0:
        error = (high - low) / 4
    return f"{rounded(low, error)} to {rounded(high, error)}"


def percent(level: float) -> str:
    return f"{100 * level:.10g}%"


def width(text: str) -> int:
    if text.isascii():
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
