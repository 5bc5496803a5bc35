"""Numbers rounded to what is known of them."""

from __future__ import annotations

import math
from decimal import Decimal

# An error below this share of its value is rounding, and no guide to the digits worth showing.
_ROUNDING = 1e-14
# A value and its error are written with one power of ten, up to an error of this many times it.
_SHARED_POWER = 1000


def general(value: float, digits: int = 6) -> str:
    return "undefined" if math.isnan(value) else f"{value + 0.0:.{digits}g}"


def _exponent(size: float) -> int:
    return int(f"{size:.1e}".partition("e")[2])


def rounded(value: float, error: float) -> str:
    """`value` down to the second significant digit of `error`, and at least to its own."""
    if not (math.isfinite(value) and 0 < error < math.inf) or error < _ROUNDING * abs(value):
        return general(value, 12 if error >= 0 else 6)
    place = _exponent(min(error, abs(value) or error)) - 1
    exact = round(Decimal(float(value) + 0.0), -place)  # a float's own rounding may overflow
    lead = exact.adjusted() if value else place + 1
    if -5 < lead < 7 or (lead >= 0 and place <= 0):
        return f"{exact:.{max(-place, 0)}f}"
    return f"{exact.scaleb(-lead):.{lead - place}f}e{lead:+03d}" if value else "0"


def with_error(value: float, error: float) -> str:
    if math.isnan(error):
        return "" if math.isnan(value) else general(value)
    written = rounded(value, error)
    if 0 < error < _SHARED_POWER * abs(value) and (exponent := written.partition("e")[2]):
        unit = 10.0 ** int(exponent)
        value, error = value / unit, error / unit
        return f"({rounded(value, error)} ± {rounded(error, error)})e{exponent}"
    return f"{written} ± {rounded(error, error)}"


def estimate_cells(value: float, error: float, ends: tuple[float, float]) -> list[str]:
    """The value, its standard error and its interval."""
    reach = "" if math.isnan(error) else interval(*ends, error)
    return [rounded(value, error), rounded(error, error), reach]


def estimate_headings(first: str, value: str, level: float) -> list[str]:
    return [first, value, "Std. error", f"{percent(level)} confidence"]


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


def statistic(f: float, df: tuple[int, float]) -> str:
    """Of a test. With no limit to the second degrees of freedom, it is by chi-square."""
    extra, spare = df
    if math.isinf(spare):
        return f"χ²({extra}) = {general(f * extra, 4)}"
    return f"F({extra}, {round(spare, 1):.10g}) = {general(f, 4)}"
