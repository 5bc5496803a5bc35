"""What is minimised, and what follows from that for the errors. To add a kind, add a `Noise`."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from symfit.engine.core import state
from symfit.errors import SymfitError, option
from symfit.formula.distance import Distance
from symfit.formula.equation import Equation
from symfit.formula.likelihood import Likelihood
from symfit.formula.parse import parse
from symfit.formula.tree import evaluate
from symfit.student import two_sided_quantile

# Errors below this share of the response's variation differ only by rounding, and rank as equal.
_EQUALLY_EXACT = 1e-26


class Loss(NamedTuple):
    name: str
    code: int
    tuning: float  # the bend, in standard deviations, at which it is 95% efficient on normal noise


LOSSES = {
    loss.name: loss
    for loss in (
        Loss("soft_l1", state.SOFT_L1, 1.287),
        Loss("huber", state.HUBER, 1.345),
        Loss("cauchy", state.CAUCHY, 2.385),
    )
}


@dataclass(frozen=True, eq=False)
class Noise:
    assumption: str  # ends the sentence "The errors assume … independent noise"
    new_row: str = "one new measurement"  # what a prediction interval is for
    residual_label: str = "residual"
    is_known: bool = False  # its size is given, so the residuals do not rescale the errors
    column: str | None = None  # the option that gives each row a number
    weighting: int = state.UNWEIGHTED  # how that number scales the row
    likelihood: Likelihood | None = None  # where the noise depends on the fitted value
    loss: Loss | None = None
    bend: float | None = None  # of that loss; None to take it from the residuals
    is_pooled: bool = False  # several responses have one level between them
    distance: Distance | None = None  # where the variables have errors too

    @property
    def plain(self) -> Noise:
        """Least squares with the same weights."""
        if self.loss is None and self.criterion is None:
            return self
        return replace(self, likelihood=None, loss=None, bend=None, distance=None)

    @property
    def criterion(self) -> Likelihood | Distance | None:
        """What the generated code minimises, if not squares."""
        return self.likelihood or self.distance

    @property
    def described(self) -> str:
        return self.assumption + (" apart from outliers" if self.loss and not self.column else "")

    @property
    def is_given_by_row(self) -> bool:
        """Whether a new measurement is taken to be as noisy as the rows near it."""
        return self.is_known and (self.column is not None or self.distance is not None)

    @property
    def dropping(self) -> str:
        """Why a row may be left out."""
        return "a missing value" + (" or no weight" if self.weighting == state.BY_WEIGHT else "")

    def deviation(self, given: Any, fitted: Any) -> Any:
        """A row's standard deviation at a dispersion of 1, from its number and its fitted value."""
        size = 1.0 if given is None else np.asarray(given, dtype=np.float64)
        size = size if self.weighting == state.BY_SIGMA else 1 / np.sqrt(size)
        if self.likelihood is None:
            return size
        return size * np.sqrt(evaluate(parse(self.likelihood.variance).model, {"fit": fitted}))

    def quantile(self, level: float, dof: float) -> float:
        """Student's t, or the normal quantile where the noise is known."""
        return two_sided_quantile(level, math.inf if self.is_known else dof)

    def misfit(self, objective: float, variation: float, rows: int) -> float:
        """Minus twice the log-likelihood, less what no formula changes."""
        if self.is_known:
            return objective + rows * math.log(2 * math.pi)
        error = max(objective, _EQUALLY_EXACT * variation, np.finfo(float).tiny)
        return rows * (math.log(2 * math.pi * error / rows) + 1)


EQUAL = Noise("of equal size")
SIGMA = Noise(
    "with the given standard deviations (not rescaled)",
    new_row="one new measurement, as noisy as the rows near it",
    residual_label="residual / σ",
    is_known=True,
    column="sigma",
    weighting=state.BY_SIGMA,
)
WEIGHTS = Noise(
    "with variance inverse to the weights",
    new_row="one new measurement of weight 1",
    residual_label="weighted\nresidual",
    column="weights",
    weighting=state.BY_WEIGHT,
)


def choose_noise(
    sigma: Any, weights: Any, robust: str | None, bend: float | None, pooled: bool = False
) -> Noise:
    if sigma is not None and weights is not None:
        raise SymfitError(f"Give {option('sigma')} or {option('weights')}, not both.")
    noise = SIGMA if sigma is not None else EQUAL if weights is None else WEIGHTS
    if robust is not None and not (isinstance(robust, str) and robust in LOSSES):
        raise SymfitError(f"{option('robust')} must be one of {', '.join(LOSSES)}, not {robust!r}.")
    if bend is not None and (bend <= 0 or not robust):
        raise SymfitError(
            f"{option('robust_scale')} must be positive, and needs {option('robust')}."
        )
    if not isinstance(pooled, bool | np.bool_):
        raise SymfitError(f"{option('pooled')} is True or False, not {pooled!r}.")
    if robust or pooled:
        return _varied(noise, LOSSES[robust] if robust else None, bend, bool(pooled))
    return noise


@lru_cache(maxsize=64)
def _varied(noise: Noise, loss: Loss | None, bend: float | None, is_pooled: bool) -> Noise:
    """One object for each meaning, so that it is a cheap key."""
    return replace(noise, loss=loss, bend=bend, is_pooled=is_pooled)


@lru_cache(maxsize=64)
def with_distance(noise: Noise, distance: Distance, equation: Equation) -> Noise:
    """The same noise, in the variables too."""
    asked = option("sigma_x") if distance.has_sigmas else "An implicit curve"
    if noise.likelihood:
        raise SymfitError(
            f"{asked} is for normal noise whose size does not depend on the fitted value. "
            "Give the standard deviations as columns or numbers."
        )
    if noise.loss and equation.selector:
        raise SymfitError(
            f"With {asked}, the responses of a row share its shift, so that {option('robust')} "
            "cannot tell which of them is the outlier. Leave one option out."
        )
    names = [*distance.uncertain, *([] if equation.is_implicit else ["the response"])]
    where = f"in {', '.join(names[:-1])} and {names[-1]}" if names[1:] else f"in {names[0]}"
    like = SIGMA if distance.has_sigmas else noise
    return replace(
        noise,
        assumption=f"{where}, {like.assumption}",
        new_row=like.new_row,
        residual_label="distance / σ" if like.is_known else "distance",
        is_known=like.is_known,
        distance=distance,
    )
