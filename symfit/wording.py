"""Counts, lists and chances inside a sentence."""

from collections.abc import Sequence


def plural(count: int, noun: str) -> str:
    """As in "1 row" and "1,200 rows"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def first_few(names: Sequence[str], most: int) -> str:
    return ", ".join(names if len(names) <= most else [*names[:most], "…"])


def p_value(p: float) -> str:
    """The tails underflow near the figure that is shown for 0."""
    return "p < 1e-300" if p < 1e-300 else f"p = {p:.2g}"
