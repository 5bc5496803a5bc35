"""Robust losses, as weights on rows, and a scale for them that comes from the residuals.

The losses are SciPy's. The scale is an M-estimate with Tukey's bisquare, as in Maronna, Martin
and Yohai, Robust Statistics (2006).
"""

from __future__ import annotations

import math

from symfit.engine.core.jit import compiled, inlined, weighing
from symfit.engine.core.machine import after, use_widest_vectors
from symfit.engine.core.pairs import fma
from symfit.engine.core.products import dot
from symfit.engine.core.record import Floats
from symfit.engine.core.state import BLOCK, CAUCHY, HUBER, SOFT_L1, Block, Request, Tallies

# With this reach, Tukey's bisquare averages one half over a unit normal distribution.
_BISQUARE_REACH = 1.547645
# Any stretch below 2 still lowers the loss; this keeps a margin.
_MOST_STRETCH = 1.7
# One pass moves the noise estimate by this factor at most, so that it cannot overshoot far.
_MOST_CORRECTION = 100.0
# Normal noise hardly ever reaches so many deviations, so cutting residuals there changes no sum.
_CALM_REACH = 4.0
# Keeps the square of a residual over a tiny bend finite.
_MOST_SQUARE = 1e300
# The fence's middle is the level rounded to one of so many parts of it. So the loss does not depend
# on which rows gave the level.
_FENCE_UNITS = 8.0
# The same square for a row that may be dropped: eight deviations of the noise, or more.
_FAR_SQUARE = 36.0


@inlined
def spare_line(block: Block) -> Floats:
    """It holds in turn the fenced response, the calm residuals and the robust weights."""
    return after(block.lines, (2 * block.terms + 3) * BLOCK)


@compiled
def fence_in(block: Block, count: int, request: Request) -> Floats:
    """The response, with what lies beyond the fence moved onto it.

    A row far from the curve pulls alike at any distance. So this leaves the minimum where it is,
    and keeps an overload value from taking all the digits of the loss, or overflowing it.
    """
    use_widest_vectors()
    response, scales = block.data[block.variables], block.data[block.variables + 1]
    fenced, level, fence = spare_line(block), request.level, request.fence
    beyond = 0
    for i in range(count):
        beyond += abs(response[i] - level) * scales[i] > fence
        fenced[i] = response[i]
    for i in range(count if beyond else 0):
        if fence < abs(response[i] - level) * scales[i] and abs(response[i]) < math.inf:
            unit = fence / scales[i] / _FENCE_UNITS
            middle, room = (level / unit + 0.5) // 1.0 * unit, (_FENCE_UNITS + 1.0) * unit
            fenced[i] = min(max(response[i], middle - room), middle + room)
    return fenced


@weighing
def _tally_calmly(block: Block, count: int, request: Request, tallies: Tallies) -> None:
    """Sum what outliers cannot swamp, and leave the calm residuals in the spare line."""
    response, scales = block.data[block.variables], block.data[block.variables + 1]
    residuals, line = after(block.lines, block.terms * BLOCK), spare_line(block)
    level, reach = request.level, _CALM_REACH * request.noise
    calm_squares = curve = curve_squares = fenced = squares = 0.0
    for i in range(count):
        residual, moved = residuals[i], scaled_difference(response[i], line[i], scales[i])
        fitted = scaled_difference(line[i], level, scales[i]) - residual
        curve += scales[i] * fitted
        curve_squares += fitted * fitted
        fenced += 1.0 if moved != 0.0 else 0.0
        squares += (residual + moved) * (residual + moved)
        calm = reach if residual > reach else -reach if residual < -reach else residual
        calm_squares += calm * calm
        line[i] = calm
    tallies.calm_squares += calm_squares
    tallies.curve += curve
    tallies.curve_squared += curve_squares
    tallies.fenced += fenced
    tallies.squares += squares


@inlined
def _count_runs(calm: Floats, count: int, lag: int, reach: float) -> int:
    runs, second, third = 0, after(calm, lag), after(calm, 2 * lag)
    for i in range(count - 2 * lag):
        runs += (abs(calm[i]) == reach) & (second[i] == calm[i]) & (third[i] == calm[i])
    return runs


@inlined
def scaled_difference(value: float, level: float, scale: float) -> float:
    """Apart from the loop, which would be free to multiply it out."""
    return scale * (value - level)


@weighing
def _robust_loss(loss: int, z: float) -> tuple[float, float, float]:
    """For z = (residual / bend)**2: the loss, the row's weight, and the influence's slope."""
    if loss == SOFT_L1:
        root = math.sqrt(1.0 + z)
        weight = 1.0 / root
        return 2.0 * z / (1.0 + root), weight, weight * weight * weight
    if loss == HUBER:
        weight = 1.0 / math.sqrt(z if z > 1.0 else 1.0)
        return z * weight * (2.0 - weight), weight, 0.0 if z > 1.0 else 1.0
    weight = 1.0 / (1.0 + z)
    return 0.0, weight, (1.0 - z) * weight * weight  # `_cauchy_loss` has the rest


@inlined
def _most_square(request: Request) -> float:
    return _FAR_SQUARE if request.drops_far_rows else _MOST_SQUARE


@weighing
def _cauchy_loss(block: Block, count: int, request: Request) -> float:
    """The sum of log(1 + z). Logarithms are slow, so rows share them: 1 + a + b + a*b for two."""
    residuals, line = after(block.lines, block.terms * BLOCK), spare_line(block)
    bend, most, bound = request.bend, _most_square(request), 0.0
    for i in range(count):
        z = (residuals[i] / bend) * (residuals[i] / bend)
        line[i] = z = most if z > most else z
        bound += z
    while count > 1 and bound * bound < _MOST_SQUARE:
        half, bound = count // 2, bound * (2.0 + bound)
        count -= half
        for i in range(half):
            line[i] += line[count + i] + line[i] * line[count + i]
    loss = 0.0
    for i in range(count):
        loss += math.log1p(line[i])
    return loss * bend * bend


@weighing
def saturation(residual: float, noise: float) -> tuple[float, float]:
    """Tukey's bisquare, which levels off at 1, and its slope in the residual's logarithm."""
    share = residual / (_BISQUARE_REACH * noise)
    used = share * share if share * share < 1.0 else 1.0
    return used * (3.0 - used * (3.0 - used)), 6.0 * used * (1.0 - used) * (1.0 - used)


@weighing
def _tally_losses(loss: int, block: Block, count: int, request: Request, tallies: Tallies) -> None:
    """Leave the root of each row's weight in the block's spare line."""
    residuals, roots = after(block.lines, block.terms * BLOCK), spare_line(block)
    bend, noise = request.bend, request.noise
    most, beyond = _most_square(request), 0.0 if request.drops_far_rows else 1.0
    losses = weights = influences = slopes = slope_squares = saturations = saturation_slopes = 0.0
    for i in range(count):
        residual = residuals[i]
        z = (residual / bend) * (residual / bend)
        value, weight, slope = _robust_loss(loss, most if z > most else z)
        kept = beyond if z > most else 1.0
        weight, slope = kept * weight, kept * slope
        losses += value
        weights += weight
        influences += (residual * weight) * (residual * weight)
        slopes += slope
        slope_squares += slope * slope
        saturated, saturated_slope = saturation(residual, noise)
        saturations += saturated
        saturation_slopes += saturated_slope
        roots[i] = math.sqrt(weight)
    tallies.robust_rows += count
    tallies.robust_loss += losses * bend * bend
    tallies.robust_weight += weights
    tallies.influence_squared += influences
    tallies.influence_slope += slopes
    tallies.influence_slope_squared += slope_squares
    tallies.saturation += saturations
    tallies.saturation_slope += saturation_slopes


@compiled
def weigh_robustly(block: Block, count: int, request: Request, tallies: Tallies) -> None:
    """Scale each row by the root of its weight; or with no stretch, its residual by all of it.

    Each loss gets a loop of its own, to vectorise.
    """
    use_widest_vectors()
    _tally_calmly(block, count, request, tallies)
    roots = spare_line(block)
    if request.wants_lagged:
        lag = max(block.parts, 1)
        tallies.lagged += dot(roots, after(roots, lag), count - lag)
        tallies.runs += _count_runs(roots, count, lag, _CALM_REACH * request.noise)
    if request.loss == SOFT_L1:
        _tally_losses(SOFT_L1, block, count, request, tallies)
    elif request.loss == HUBER:
        _tally_losses(HUBER, block, count, request, tallies)
    else:
        tallies.robust_loss += _cauchy_loss(block, count, request)
        _tally_losses(CAUCHY, block, count, request, tallies)
    size, is_centred, is_weighed = block.terms + 1, block.is_centred, request.stretch != 0.0
    for term in range(0 if is_weighed else size - 1, size):
        highs, lows = after(block.lines, term * BLOCK), after(block.lines, (size + term) * BLOCK)
        stretch = request.stretch if term == size - 1 else 1.0
        for i in range(count):
            root = (stretch if is_weighed else roots[i]) * roots[i]
            high = root * highs[i]
            if is_centred:
                lows[i] = fma(root, lows[i], fma(root, highs[i], -high))
            highs[i] = high


@inlined
def step_stretch(tallies: Tallies) -> float:
    """Reweighted steps fall short by the ratio of the mean weight to the loss's mean curvature."""
    if not tallies.robust_weight < _MOST_STRETCH * tallies.influence_slope:
        return _MOST_STRETCH
    return tallies.robust_weight / tallies.influence_slope


@inlined
def noise_correction(saturated: float, slope: float, dof: float) -> float:
    """The factor that moves the noise estimate towards its M-estimate.

    That estimate is the scale at which the bisquare of the residuals averages one half. Like the
    median deviation it ignores up to half of the rows; unlike it, it is a sum, so chunks merge.
    """
    if saturated == 0.0:
        return 1.0 / _MOST_CORRECTION
    # Newton's step in logarithms. Where most rows are saturated the slope is too small to trust.
    elasticity = max(slope / saturated, 0.5)
    correction = (2.0 * saturated / dof) ** (1.0 / elasticity)
    return min(max(correction, 1.0 / _MOST_CORRECTION), _MOST_CORRECTION)


@inlined
def robust_variance(tallies: Tallies, rows: float, dof: float) -> float:
    """What multiplies the inverse Gram matrix in Huber's covariance of a robust fit.

    It has his correction for few rows, as statsmodels' `RLM` has by default.
    """
    mean_slope = tallies.influence_slope / rows
    unevenness = tallies.influence_slope_squared / tallies.robust_rows / mean_slope**2 - 1.0
    factor = (1.0 + (1.0 - dof / tallies.robust_rows) * unevenness) / mean_slope
    return tallies.influence_squared / dof * factor * factor
