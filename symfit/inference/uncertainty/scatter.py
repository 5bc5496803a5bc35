"""How far a measurement falls from the curve: one of the rows, or a new one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.table import Floats
from symfit.formula.language.parse import parse
from symfit.formula.language.tree import evaluate
from symfit.inference.uncertainty.distance import carried_over

if TYPE_CHECKING:
    from symfit.inference.fitted import Fitted

# From this variance on, counts are normal to well within a thousandth of their spread.
_NORMAL_VARIANCE = 1e7
# A curve's own variance is taken as this share of a count's at least, which keeps a ratio off 1.
_LEAST_SHARE = 1e-7


def _columns(fit: Fitted, arrays: Sequence[Any], observed: Any) -> dict[str, Any]:
    """By their names in the noise's formulas."""
    equation = fit.problem.equation
    found = dict(zip((*fit.equation.variables, *fit.noise.extra_columns), arrays))
    found[equation.response_name] = observed
    return found | {equation.selector: fit.place} if equation.selector else found


def row_deviations(fit: Fitted, chunk: Chunk, fitted: Floats) -> Any:
    """At a dispersion of 1."""
    observed = fit.equation.observed(chunk.variables, chunk.response)
    return fit.noise.deviation(chunk.weights, fitted, _columns(fit, chunk.variables, observed))


def _nearby(fit: Fitted, arrays: Sequence[Floats]) -> list[Any]:
    """What the rows near new points hold in each column after their variables."""
    sample = fit.rows_for_noise()
    count = len(fit.equation.variables)
    if not sample.size:  # a group may lack one of the responses
        return [np.nan] * (len(sample.columns) - count)
    if count == 1:
        return [np.interp(arrays[0], sample.variables[0], c) for c in sample.columns[1:]]
    return [np.sqrt(np.mean(column**2)) for column in sample.columns[count:]]


def _given_at(fit: Fitted, arrays: Sequence[Floats], value: Floats) -> Any:
    """The sigma, the weight or the trials of new rows."""
    noise, weighing = fit.noise, fit.noise.weighing
    if weighing and not (weighing.has_fit or weighing.uses_others[fit.place]):
        columns = dict.fromkeys(weighing.others, np.nan) | _columns(fit, arrays, value)
        return abs(evaluate(parse(weighing.whole).model, columns))
    return _nearby(fit, arrays)[-1] if noise.is_given_by_row and noise.weighting else None


def _new_deviations(fit: Fitted, arrays: Sequence[Floats], value: Floats, given: Any) -> Any:
    """At a dispersion of 1. A formula takes the fitted value for the observation."""
    noise, weighing, count = fit.noise, fit.noise.weighing, len(fit.equation.variables)
    if weighing and weighing.has_fit and given is not None:
        return np.asarray(given, dtype=np.float64) ** (1.0 if weighing.is_sigma else -0.5)
    if noise.is_fixed_point and len(arrays) < count + len(noise.extra_columns):
        arrays = [*arrays[:count], *_nearby(fit, arrays)[:-1]]
    given = _given_at(fit, arrays, value) if given is None else given
    return noise.deviation(given, value, _columns(fit, arrays, value))


@np.errstate(all="ignore")
def scatter(
    fit: Fitted, arrays: Sequence[Floats], value: Floats, given: Any = None, sought: str = ""
) -> Any:
    """The standard deviation of one new measurement, of the given sigma or weight.

    The errors of its variables count too, apart from that of one which is `sought`. They are its
    own if `arrays` holds them, or else like those of the rows near it.
    """
    own = np.sqrt(fit.dispersion) * _new_deviations(fit, arrays, value, given)
    if not (distance := fit.noise.distance):
        return own
    sigmas: dict[str, Any] = dict.fromkeys(distance.uncertain, 1.0)
    if distance.has_sigmas:
        beside = arrays[len(fit.equation.variables) :] or _nearby(fit, arrays)
        sigmas |= zip(distance.uncertain, beside)
    sigmas.pop(sought, None)
    carried = carried_over(fit.equation, fit.outcome.params, arrays, sigmas)
    return own * carried if fit.equation.is_implicit else np.hypot(own, carried)


def _of_counts(mean: Floats, error: Floats, quantile: float) -> Floats:
    """Poisson's distribution round a mean that is itself uncertain: a negative binomial."""
    from scipy.stats import nbinom

    spread = np.sqrt(mean + error**2)
    ends = np.rint([mean - quantile * spread, mean + quantile * spread]).clip(0)
    is_skewed = (mean > 0) & (spread**2 < _NORMAL_VARIANCE)
    excess = np.maximum(error**2 / mean, _LEAST_SHARE)[is_skewed]
    tail = math.erfc(quantile / math.sqrt(2)) / 2
    for side, share in enumerate((tail, 1 - tail)):
        ends[side, is_skewed] = nbinom.ppf(share, mean[is_skewed] / excess, 1 / (1 + excess))
    return ends


def _of_shares(chance: Floats, error: Floats, trials: Floats, quantile: float) -> Floats:
    """The binomial's ends, each moved out by the curve's own error and then to a whole count."""
    from scipy.stats import binom

    trials, tail = np.maximum(np.rint(trials), 1), math.erfc(quantile / math.sqrt(2)) / 2
    mean, ends = trials * chance, []
    for sign, share in ((-1, tail), (1, 1 - tail)):
        reach = np.hypot(binom.ppf(share, trials, chance) - mean, quantile * trials * error)
        ends.append(np.rint(mean + sign * reach).clip(0, trials) / trials)
    return np.array(ends)


def _of_sizes(mean: Floats, spread: Floats, quantile: float) -> Floats:
    """A gamma distribution, by the cube of Wilson and Hilferty (1931)."""
    ninth = (spread / mean / 3) ** 2
    return np.array(
        [mean * (1 - ninth + z * np.sqrt(ninth)).clip(0) ** 3 for z in (-quantile, quantile)]
    )


@np.errstate(all="ignore")
def prediction_ends(
    fit: Fitted, arrays: list[Floats], drawn: Floats, quantile: float, given: Any, sought: str
) -> Any:
    """Where one new measurement falls, from the curve and its error there. Counts are whole."""
    noise, (value, error), shape = fit.noise, drawn, drawn.shape[1:]
    if not noise.name:
        reach = quantile * np.hypot(error, scatter(fit, arrays, value, given, sought))
        return value - reach, value + reach
    mean, errors = np.ravel(value), np.ravel(error)
    if noise.name == "poisson":
        ends = _of_counts(mean, errors, quantile)
    elif noise.name == "binomial":
        trials = _given_at(fit, arrays, value) if given is None else given
        ends = _of_shares(mean, errors, np.broadcast_to(trials, shape).ravel(), quantile)
    else:
        ends = _of_sizes(
            mean, np.hypot(error, scatter(fit, arrays, value, given)).ravel(), quantile
        )
    return ends.reshape(2, *shape)
