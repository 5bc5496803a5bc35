"""Derived values, for the report and the record."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from symfit.inference.derived.values import Derived
from symfit.report.words.numbers import general, interval, percent, rounded


def table(derived: Mapping[str, Derived], level: float) -> list[list[str]]:
    """No rows if there are none."""
    rows = [["Derived", "Value", "Std. error", f"{percent(level)} confidence"]] if derived else []
    for name, (value, error, ends) in derived.items():
        if error == 0:
            rows.append([name, general(value, 12), "exact", ""])
        else:
            reach = "" if math.isnan(error) else interval(*ends, error)
            rows.append([name, rounded(value, error), rounded(error, error), reach])
    return rows


def fields(derived: Mapping[str, Derived]) -> dict[str, Any]:
    return {
        name: {"value": value, "stderr": error, "confidence": ends}
        for name, (value, error, ends) in derived.items()
    }
