"""Whether a column that is mostly text may be measurements that went wrong, and not labels."""

from __future__ import annotations

import re
from collections.abc import Iterable

from symfit.data.cells.values import MISSING
from symfit.data.table import Likeness

# Patterns stay strings, which `re` compiles on first use: many tables have no text.
_NUMBER = r"[-+−]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?"
_QUANTITY = rf"[$€£¥]\s*{_NUMBER}|{_NUMBER}(?:\s*[%°]\S*|\s+\S{{1,5}})"
# What an instrument or a spreadsheet writes in place of a value.
_STAND_IN = (
    rf"(?i)[<>≤≥~]=?\s*(?:{_NUMBER}|[a-z]{{3,4}})|#\S+[!?]|\*{{3,}}"
    r"|n\.?d\.?|b\.?[ld]q?|bql|l?lo[dq]|over(?:flow)?|ovrflw|err(?:or)?"
)
# Labels hold the odd number too. But seldom this share of them, or beside so few distinct words.
_MANY_NUMBERS, _FEW_WORDS = 0.2, 3


def likeness(cells: Iterable[str]) -> Likeness:
    present = [cell for cell in cells if cell not in MISSING]
    is_number = re.compile(_NUMBER).fullmatch
    words = [cell for cell in present if not is_number(cell)]
    distinct, numbers = set(words), len(present) - len(words)
    if numbers and (numbers >= _MANY_NUMBERS * len(present) or len(distinct) <= _FEW_WORDS):
        return "strong"
    if distinct and all(re.fullmatch(_STAND_IN, word) for word in distinct):
        return "strong"
    return "faint" if numbers or any(map(re.compile(_QUANTITY).fullmatch, distinct)) else None
