"""The likelihood of a fit under a named noise, from its deviance."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.table import Floats
from symfit.engine.core.state import DEVIANCE, ROWS

if TYPE_CHECKING:
    from symfit.inference.fitted import Fitted


# From this shape on, Stirling's series keeps what a difference of logarithms would lose.
_STIRLING = 1e4


def _saturated(name: str, chunk: Chunk) -> float:
    """The log-likelihood of a curve through every row; under relative noise, its part in y."""
    from scipy.special import gammaln, xlogy

    def of_count(count: Any) -> Any:
        return xlogy(count, count) - count - gammaln(count + 1)

    y, trials = chunk.response, chunk.weights
    if name == "relative":
        return float(-np.log(y).sum())
    if trials is None:
        return float(of_count(y).sum())
    return float(np.sum(of_count(y * trials) + of_count((1 - y) * trials) - of_count(trials)))


def saturated(fit: Fitted) -> float:
    """It depends on the rows alone, and costs a pass over them."""
    return sum(fit.rows.map(partial(_saturated, str(fit.noise.name))))


def _by_level(fit: Fitted) -> list[Floats]:
    """The rows and the deviance of each noise level."""
    if fit.problem.levels == 1:
        return [np.array([fit.n, fit.outcome.plain_deviance])]
    pairs = np.column_stack([fit.outcome.parts[:, ROWS], fit.outcome.by_part(DEVIANCE)])
    return [pair for pair in pairs if pair[0]]


def misfit(fit: Fitted) -> float:
    """Minus twice the log-likelihood. A gamma's dispersion is taken as its mean deviance."""
    total = -2 * fit.saturated
    if fit.noise.is_discrete:
        return total + float(fit.outcome.objective)
    for rows, deviance in _by_level(fit):
        shape = rows / max(deviance, np.finfo(float).eps ** 2)
        own = math.lgamma(shape) + shape - shape * math.log(shape)
        own = own if shape < _STIRLING else math.log(2 * math.pi / shape) / 2 + 1 / (12 * shape)
        total += rows * (1 + 2 * own)
    return total
