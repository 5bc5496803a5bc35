"""What is minimised, and what follows from that for the errors. To add a kind, add a `Noise`."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from symfit.distributions import two_sided_quantile
from symfit.engine.core import state
from symfit.errors import SymfitError, option
from symfit.formula.distance import Distance
from symfit.formula.equation import Equation
from symfit.formula.language.parse import parse
from symfit.formula.language.tree import evaluate
from symfit.formula.likelihood import BINOMIAL, FIT, GAMMA, POISSON, Likelihood, Weighing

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
    name: str | None = None  # as the option `noise` has it
    is_discrete: bool = False  # the response is counted
    domain: tuple[float, float] = (-math.inf, math.inf)  # of the fitted value
    weighing: Weighing | None = None  # where the rows' numbers come from formulas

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
    def measure(self) -> str:
        """What a report calls the figure that was minimised."""
        if self.name:
            return "Deviance"
        return f"Summed squared {'distance' if self.distance else 'error'}"

    @property
    def is_given_by_row(self) -> bool:
        """Whether a new measurement is taken to be as noisy as the rows near it."""
        if self.weighing and not self.distance:
            return bool(self.weighing.others)
        return self.is_known and (self.column is not None or self.distance is not None)

    @property
    def has_bare_weights(self) -> bool:
        """Whether nothing in the fit tells a new measurement's weight, which is 1 unless given."""
        return self.column == "weights" and not self.weighing

    @property
    def is_fixed_point(self) -> bool:
        """Whether the weights follow the fitted value, so that no likelihood is minimised."""
        return self.weighing is not None and self.weighing.has_fit

    @property
    def extra_columns(self) -> tuple[str, ...]:
        """Those that the pass reads only for a row's variance."""
        return self.likelihood.extras if self.likelihood else ()

    @property
    def dropping(self) -> str:
        """Why a row may be left out."""
        return "a missing value" + (
            f" or no {'trials' if self.is_discrete else 'weight'}"
            if self.weighting == state.BY_WEIGHT
            else ""
        )

    def deviation(self, given: Any, fitted: Any, columns: Mapping[str, Any] | None = None) -> Any:
        """A row's standard deviation at a dispersion of 1, from its number and its fitted value."""
        size = 1.0 if given is None else np.asarray(given, dtype=np.float64)
        size = size if self.weighting == state.BY_SIGMA else 1 / np.sqrt(size)
        if self.likelihood is None:
            return size
        values = {**(columns or {}), FIT: np.clip(fitted, *self.domain)}
        variance = evaluate(parse(self.likelihood.variance).model, values)
        return size * np.sqrt(np.maximum(variance, state.FIRM) if self.is_discrete else variance)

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
POOLED_WEIGHTS = replace(WEIGHTS, is_pooled=True)
_COUNTED = Noise("", residual_label="Pearson\nresidual", is_known=True, is_discrete=True)
NAMED = {
    str(noise.name): noise
    for noise in (
        replace(
            _COUNTED,
            name="poisson",
            assumption="of Poisson counts",
            new_row="one new count",
            likelihood=POISSON,
            domain=(0.0, math.inf),
        ),
        replace(
            _COUNTED,
            name="binomial",
            assumption="of binomial trials",
            new_row="the share of successes in as many trials as the rows near it have",
            column="trials",
            weighting=state.BY_WEIGHT,
            likelihood=BINOMIAL,
            domain=(0.0, 1.0),
        ),
        Noise(
            "in proportion to the fitted value",
            name="relative",
            residual_label="residual / fit",
            likelihood=GAMMA,
            domain=(0.0, math.inf),
        ),
    )
}
_WEIGHTED_RELATIVE = replace(
    NAMED["relative"],
    assumption="in proportion to the fitted value, over the root of the weights",
    new_row=WEIGHTS.new_row,
    column="weights",
    weighting=state.BY_WEIGHT,
)


def _named(name: Any, sigma: Any, weights: Any, trials: Any, robust: str | None) -> Noise:
    if (trials is not None) != (isinstance(name, str) and name == "binomial"):
        raise SymfitError(
            f"{option('noise', 'binomial')} and {option('trials')} go together: the response holds "
            "the successes, and the trials say out of how many."
        )
    if not (isinstance(name, str) and name in NAMED):
        raise SymfitError(f"{option('noise')} must be one of {', '.join(NAMED)}, not {name!r}.")
    noise = NAMED[name]
    given = {"sigma": sigma, "weights": weights if noise.is_discrete else None}
    for keyword in (keyword for keyword, value in given.items() if value is not None):
        remedy = (
            " An exposure or an efficiency belongs in the formula." if name == "poisson" else ""
        )
        raise SymfitError(
            f"{option('noise', name)} sets each row's variance, so it does not work with "
            f"{option(keyword)}. Leave one out.{remedy}"
        )
    if robust:
        raise SymfitError(
            f"{option('noise', name)} is a likelihood, and {option('robust')} would replace it. "
            "Leave one out."
        )
    return noise if weights is None else _WEIGHTED_RELATIVE


def choose_noise(
    sigma: Any,
    weights: Any,
    robust: str | None,
    bend: float | None,
    pooled: bool = False,
    name: Any = None,
    trials: Any = None,
) -> Noise:
    if sigma is not None and weights is not None:
        raise SymfitError(f"Give {option('sigma')} or {option('weights')}, not both.")
    noise = SIGMA if sigma is not None else EQUAL if weights is None else WEIGHTS
    if name is not None or trials is not None:
        noise = _named(name, sigma, weights, trials, robust)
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
def with_weighing(noise: Noise, weighing: Weighing) -> Noise:
    """The same noise, whose sigmas or weights are formulas."""
    keyword, noise = option(str(noise.column)), replace(noise, weighing=weighing)
    if not noise.is_discrete:
        near = ", with other columns as in the rows near it" if weighing.others else ""
        noise = replace(noise, new_row=f"one new measurement, by the formula for its noise{near}")
    if not weighing.has_fit:
        return noise
    if noise.name or noise.loss:
        other = option("noise", noise.name) if noise.name else option("robust")
        raise SymfitError(
            f"{keyword} of the fitted value does not work with {other}, which also weighs the rows "
            "by the fit. Leave one out."
        )
    return replace(noise, likelihood=weighing.likelihood, weighting=state.UNWEIGHTED)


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
