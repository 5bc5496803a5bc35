"""Noise that depends on the fitted value, as two formulas that the generated code is made from."""

from __future__ import annotations

from typing import NamedTuple


class Likelihood(NamedTuple):
    """Rows are divided by the root of the variance (Fisher scoring); the deviance judges a step."""

    variance: str  # of one row, as a formula of `fit`
    deviance: str  # of one row, as a formula of `y` and `fit`
