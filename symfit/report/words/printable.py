"""Text that `print` can write, where standard output has a code page in place of Unicode."""

from __future__ import annotations

import sys

# The symbols of a report. Those that stand in tables keep their width.
_IN_ASCII = {"²": "2", "±": "+/-", "Δ": "d", "Σ": "S", "χ": "chi", "σ": "sigma", "…": "..."}


def printable(text: str) -> str:
    """Other characters that the stream lacks become escapes, so that labels stay distinct."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    for symbol, spelling in _IN_ASCII.items():
        if not symbol.encode(encoding, "ignore"):
            text = text.replace(symbol, spelling)
    return text.encode(encoding, "backslashreplace").decode(encoding)
