"""Say when the residuals contradict the noise that was assumed, and which option to try.

The tests look at a sample of the rows, and run only when the notes are asked for.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.table import Floats
from symfit.distributions import chi_square_tails, f_tail
from symfit.engine.core.state import FEW_ROWS
from symfit.errors import either, option
from symfit.formula.language.parse import parse
from symfit.inference.parts import parts_of
from symfit.inference.uncertainty.scatter import row_deviations
from symfit.wording import p_value

if TYPE_CHECKING:
    from symfit.inference.fitted import Fitted

# Each test may raise a false alarm this often. A fit meets four at most: under 1 in 100 in all.
_ALARM = 0.0015
# Among very many rows any departure is significant. One in a variance must also be this large.
_LEAST_RATIO = 1.1
# With fewer spare rows, residuals are too closely tied to each other to show a trend in their size.
_FEWEST_SPARE = 8
# Residuals below this share of the curve are rounding, which grows with it.
_ROUNDING = 1e-9
# Up to this mean a row's deviance is not a chi-square, and is summed over so many counts.
_FEW_COUNTS, _COUNTS = 30.0, np.arange(80.0)
# With fewer trials, a row's deviance depends on the fit alone and says nothing of its scatter.
_FEWEST_TRIALS = 4
# Below so many counts in all, symmetric intervals cover less than they claim.
_FEW_IN_ALL = 250
# An expected count below this is on the edge of the domain.
_ON_EDGE = 1e-6
# Degrees of freedom come from sums of leverages. Below this they are rounding, and round to none.
_NO_FREEDOM = 0.5
# From this leverage on the curve goes through a row, whose residual then says nothing.
_PINNED = 0.99
_PROFILE = either(python="profile()", command="--profile")

# A curve that bends within the rows' errors lies nearer to them, down to about this chi-square.
_SHORTENED = 0.5


class Doubt(NamedTuple):
    note: str
    in_general: str  # without one group's figures; empty if the note is of all groups together


class _Residuals(NamedTuple):
    rows: Chunk
    fitted: Floats
    deviations: Floats  # at a dispersion of 1
    values: Floats  # in units of those
    leverages: Floats


def _sample(fit: Fitted) -> Chunk | None:
    return fit.kept_rows(FEW_ROWS) or fit.unchecked_rows(FEW_ROWS)


def _residuals(fit: Fitted) -> _Residuals | None:
    if (rows := _sample(fit)) is None or not rows.size:
        return None
    fitted, error = fit.curve(list(rows.variables or [rows.response]), with_errors=True)
    deviations = row_deviations(fit, rows, fitted) + np.zeros(rows.size)
    values = (fit.equation.observed(rows.variables, rows.response) - fitted) / deviations
    return _Residuals(rows, fitted, deviations, values, (error / deviations) ** 2 / fit.dispersion)


def _size(ratio: float, dof: float) -> tuple[str, str] | None:
    """Whether a chi-square is too large or too small, and its p-value."""
    if not (ratio >= _LEAST_RATIO or ratio <= 1 / _LEAST_RATIO) or not dof > 0:
        return None
    below, above = chi_square_tails(ratio, float(dof))
    size, p = ("large", above) if ratio > 1 else ("small", below)
    return (size, p_value(p)) if p < _ALARM else None


def _chi_square(fit: Fitted) -> Iterator[Doubt]:
    if fit.noise.distance and _SHORTENED < fit.reduced_chi2 < 1:
        return
    if found := _size(fit.reduced_chi2, fit.dof):
        cause = "the sigmas are too small, or the formula is wrong"
        cause = cause if found[0] == "large" else "the sigmas are too large"
        remedy = (
            "" if fit.noise.distance else f" {option('weights', '1/SIGMA^2')} rescales the errors."
        )
        in_general = f"the chi-square is far too {found[0]}: {cause}.{remedy}"
        yield Doubt(
            f"The chi-square is far too {found[0]}, {fit.reduced_chi2:.3g} times its degrees of "
            f"freedom ({found[1]}): {cause}.{remedy}",
            in_general if fit.joint_sse is None else "",
        )


def _deviances(counts: Floats, mean: Floats, trials: Floats | None) -> Floats:
    def term(top: Floats, bottom: Floats) -> Floats:
        return np.where(top > 0, top * np.log1p((top - bottom) / bottom), 0.0)

    rest = mean - counts if trials is None else term(trials - counts, trials - mean)
    return 2 * (term(counts, mean) + rest)


def _moments(mean: Floats, trials: Floats | None) -> tuple[Floats, Floats]:
    """The mean and the variance of each row's deviance, from its distribution."""
    rarer = mean if trials is None else np.minimum(mean, trials - mean)
    few, counts = np.maximum(rarer, _ON_EDGE)[:, None], _COUNTS[1:]
    total = None if trials is None else trials[:, None]
    odds = few / counts if total is None else few / counts * (total - counts + 1) / (total - few)
    chances = np.cumprod(np.column_stack([np.ones(len(mean)), odds.clip(0)]), axis=1)
    chances = chances / chances.sum(axis=1, keepdims=True)
    each = np.where(chances > 0, _deviances(_COUNTS, few, total), 0.0)
    first, second = (chances * each).sum(axis=1), (chances * each**2).sum(axis=1)
    is_few = rarer < _FEW_COUNTS
    return np.where(is_few, first, 1.0), np.where(is_few, second - first**2, 2.0)


def _dispersion(fit: Fitted, found: _Residuals, of: str) -> Iterator[Doubt]:
    """The deviance against a chi-square that is scaled to its mean and variance."""
    trials, is_kept = found.rows.weights, np.ones(found.rows.size, dtype=bool)
    counts, mean = found.rows.response, found.fitted.clip(*fit.noise.domain)
    if trials is not None:
        is_kept = trials >= _FEWEST_TRIALS
        counts, mean, trials = (counts * trials)[is_kept], (mean * trials)[is_kept], trials[is_kept]
    first, second = _moments(mean, trials)
    spare = 1 - np.nan_to_num(found.leverages[is_kept]).clip(0, 1)
    expected, variance = first @ spare, second @ spare
    if not expected > _NO_FREEDOM:
        return
    ratio = float(_deviances(counts, mean, trials).clip(0).sum() / expected)
    if not (size := _size(ratio, min(2 * expected**2 / variance, expected))):
        return
    kind = "over" if size[0] == "large" else "under"
    weights = option("weights", "1/fit")
    remedy = general_remedy = f"{weights} scales the errors to match."
    if trials is not None:
        shares = option("weights", "TRIALS/(fit*(1-fit))")
        remedy = f"Multiply the errors by {math.sqrt(ratio):.2g}, or fit the shares with {shares}."
        general_remedy = f"Fit the shares with {shares}."
    cause = f"the counts are {kind}dispersed{', or the formula is wrong' if kind == 'over' else ''}"
    yield Doubt(
        f"The deviance{of} is far too {size[0]}, {ratio:.3g} times what {fit.noise.name} noise "
        f"gives ({size[1]}): {cause}. {remedy}",
        f"the deviance{of} is far too {size[0]}: {cause}. {general_remedy}",
    )


def _ranks(values: Floats) -> Floats:
    """About their mean. Equal values share theirs."""
    order, ranks = values.argsort(), np.empty(len(values))
    ordered, is_end = values[order], np.ones(len(values) + 1, dtype=bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_end[1:-1])
    (ends,) = is_end.nonzero()
    middles = (ends[1:] + ends[:-1] - len(values)) / 2
    ranks[order] = middles if len(middles) == len(values) else middles.repeat(ends[1:] - ends[:-1])
    return ranks


def _for_growing_spread(response: Floats) -> str:
    """The options that this response admits."""
    if response.min() >= 0 and np.array_equal(response, response.round()):
        return f"{option('noise', 'poisson')} if these are counts, or {option('weights', '1/fit')}"
    if response.min() > 0:
        return f"{option('noise', 'relative')}, or {option('weights', '1/fit')}"
    return f"a formula of fit in {option('weights')}"


def _spread(fit: Fitted, found: _Residuals, of: str, alarm: float) -> Iterator[Doubt]:
    """Spearman's correlation of the residuals' sizes with the fitted values."""
    is_free = found.leverages < _PINNED
    spare = is_free.sum() - found.leverages[is_free].sum()
    if not spare >= _FEWEST_SPARE:
        return
    sizes = _ranks(abs(found.values / np.sqrt(1 - found.leverages))[is_free])
    heights = _ranks(abs(found.fitted)[is_free])
    correlation = sizes @ heights / math.sqrt((sizes @ sizes) * (heights @ heights) or 1.0)
    weighing = fit.noise.weighing
    is_varying = fit.noise.likelihood is not None or bool(
        weighing and fit.problem.equation.response_name in parse(weighing.whole).names
    )
    if correlation < 0 and not is_varying:
        return
    dof = float(spare - 1)
    p = f_tail(float(abs(correlation**2 / (1 - correlation**2))) * dof, 1, dof) / 2
    if p < alarm and correlation > 0:
        steeper = f"a steeper formula of fit in {option('weights')}"
        remedy = steeper if is_varying else _for_growing_spread(found.rows.response)
        finding = f"spread of the residuals{of} grows with the fitted value"
    elif p < alarm:
        remedy = f"a flatter formula of fit in {option('weights')}, or none"
        finding = f"spread of the residuals{of} grows less with the fitted value than was assumed"
    else:
        return
    yield Doubt(f"The {finding} ({p_value(p)}). Try {remedy}.", f"the {finding}. Try {remedy}.")


def _lack_of_fit(fit: Fitted, found: _Residuals, of: str, alarm: float) -> Iterator[Doubt]:
    """The misses of the replicates' means, against their scatter about those means."""
    variables = found.rows.variables[: len(fit.equation.variables)]
    if not variables or (variables[0][1:] > variables[0][:-1]).all():  # so that nothing repeats
        return
    order = np.lexsort(variables)
    is_new = np.logical_or.reduce([np.diff(values[order]) != 0 for values in variables])
    groups, scales = np.append(0, np.cumsum(is_new)), 1 / found.deviations[order]
    values, count = found.values[order], int(groups[-1]) + 1
    means = np.bincount(groups, values * scales) / np.bincount(groups, scales**2)
    between = means[groups] * scales
    top, bottom = count - found.leverages.sum(), len(values) - count
    pure = np.sum((values - between) ** 2)
    # Rows that are copies of each other are no replicates.
    if top > _NO_FREEDOM and bottom > 1 and pure > _ROUNDING * (between @ between):
        ratio = (between @ between) / top / (pure / bottom)
        if ratio > _LEAST_RATIO and (p := f_tail(float(ratio), float(top), bottom)) < alarm:
            finding = "misses the means of replicates by more than their scatter explains"
            remedy = f"Try another formula, with {either(python='compare()', command='--vs')}."
            yield Doubt(
                f"Lack of fit{of}: the curve {finding} "
                f"(F({top:.0f}, {bottom}) = {ratio:.3g}, {p_value(p)}). {remedy}",
                f"the curve{of} {finding}. {remedy}",
            )


def _of_part(fit: Fitted, of: str, alarm: float) -> Iterator[Doubt]:
    if (found := _residuals(fit)) is None:
        return
    if fit.noise.is_discrete:
        counts = found.rows.response * (1.0 if found.rows.weights is None else found.rows.weights)
        if (abs(counts - np.rint(counts)) > _ON_EDGE * np.maximum(counts, 1)).any():
            finding = (
                f"counts{of} are not whole numbers. The errors hold only for raw counts, "
                "not for rates, shares or scaled values."
            )
            yield Doubt(f"Some {finding}", f"some {finding}")
        yield from _dispersion(fit, found, of)
    elif np.abs(found.values * found.deviations).max() > _ROUNDING * abs(found.fitted).max():
        yield from _spread(fit, found, of, alarm)
        yield from _lack_of_fit(fit, found, of, alarm)


@np.errstate(all="ignore")
def noise_doubts(fit: Fitted) -> list[Doubt]:
    noise = fit.noise
    if fit.status != "converged" or fit.dof < 1 or noise.loss:
        return []
    doubts = list(_chi_square(fit)) if noise.is_known and not noise.is_discrete else []
    parts = [] if noise.distance else parts_of(fit)
    for part in parts:
        of = f" of {part.equation.parts[0].name}" if parts[1:] else ""
        doubts += _of_part(part, of, _ALARM / len(parts))
    return doubts


@np.errstate(all="ignore")
def doubt_of_errors(fit: Fitted) -> str | None:
    """Why symmetric intervals may mislead for these counts."""
    if not fit.noise.is_discrete or fit.joint_sse is not None or (rows := _sample(fit)) is None:
        return None
    fitted, error = fit.curve(list(rows.variables or [rows.response]), with_errors=True)
    trials = 1.0 if rows.weights is None else rows.weights
    events = [np.sum(rows.response * trials)]
    if rows.weights is not None:
        events.append(np.sum((1 - rows.response) * trials))
        fitted = np.minimum(fitted, 1 - fitted)
    if (total := min(events) * fit.n / rows.size) < _FEW_IN_ALL:
        return f"With only {total:.0f} counts in all they are rough; use {_PROFILE}"
    if ((fitted * trials < _ON_EDGE) & (error * trials > _ON_EDGE)).any():
        return (
            f"The curve touches the edge of its domain, which makes them too small; use {_PROFILE}"
        )
    return None
