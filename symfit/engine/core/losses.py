"""Robust losses, as weights on rows, and a scale for them that comes from the residuals.

The losses are SciPy's. The scale is an M-estimate with Tukey's bisquare, as in Maronna, Martin
and Yohai, Robust Statistics (2006).
"""

from __future__ import annotations

import math

from symfit.engine.core.jit import compiled, inlined, weighing
from symfit.engine.core.machine import after, use_widest_vectors
from symfit.engine.core.pairs import fma
from symfit.engine.core.state import BLOCK, CAUCHY, HUBER, SOFT_L1, Block, Request, Tallies

# With this reach, Tukey's bisquare averages one half over a unit normal distribution.
_BISQUARE_REACH = 1.547645
# Any stretch below 2 still lowers the loss; this keeps a margin.
_MOST_STRETCH = 1.7
# One pass moves the noise estimate by this factor at most, so that it cannot overshoot far.
_MOST_CORRECTION = 100.0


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
    return math.log1p(z), weight, (1.0 - z) * weight * weight


@weighing
def _tally_losses(loss: int, block: Block, count: int, request: Request, tallies: Tallies) -> None:
    """Leave the root of each row's weight in the block's last line."""
    residuals = after(block.lines, block.terms * BLOCK)
    roots = after(block.lines, (2 * block.terms + 3) * BLOCK)
    bend, reach = request.bend, _BISQUARE_REACH * request.noise
    losses = weights = influences = slopes = saturations = saturation_slopes = 0.0
    for i in range(count):
        residual = residuals[i]
        value, weight, slope = _robust_loss(loss, (residual / bend) * (residual / bend))
        losses += value
        weights += weight
        influences += (residual * weight) * (residual * weight)
        slopes += slope
        used = (residual / reach) * (residual / reach)
        used = used if used < 1.0 else 1.0
        saturations += used * (3.0 - used * (3.0 - used))
        saturation_slopes += 6.0 * used * (1.0 - used) * (1.0 - used)
        roots[i] = math.sqrt(weight)
    tallies.robust_loss += losses * bend * bend
    tallies.robust_weight += weights
    tallies.influence_squared += influences
    tallies.influence_slope += slopes
    tallies.saturation += saturations
    tallies.saturation_slope += saturation_slopes


@compiled
def weigh_robustly(block: Block, count: int, request: Request, tallies: Tallies) -> None:
    """Scale each row by the root of its weight. Each loss gets a loop of its own, to vectorise."""
    use_widest_vectors()
    if request.loss == SOFT_L1:
        _tally_losses(SOFT_L1, block, count, request, tallies)
    elif request.loss == HUBER:
        _tally_losses(HUBER, block, count, request, tallies)
    else:
        _tally_losses(CAUCHY, block, count, request, tallies)
    if request.stretch == 0.0:
        return
    size, is_centred = block.terms + 1, block.is_centred
    roots = after(block.lines, (2 * size + 1) * BLOCK)
    for term in range(size):
        highs, lows = after(block.lines, term * BLOCK), after(block.lines, (size + term) * BLOCK)
        stretch = request.stretch if term == size - 1 else 1.0
        for i in range(count):
            root = stretch * roots[i]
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
def noise_correction(tallies: Tallies, dof: float) -> float:
    """The factor that moves the noise estimate towards its M-estimate.

    That estimate is the scale at which the bisquare of the residuals averages one half. Like the
    median deviation it ignores up to half of the rows; unlike it, it is a sum, so chunks merge.
    """
    if tallies.saturation == 0.0:
        return 1.0 / _MOST_CORRECTION
    # Newton's step in logarithms. Where most rows are saturated the slope is too small to trust.
    elasticity = max(tallies.saturation_slope / tallies.saturation, 0.5)
    correction = (2.0 * tallies.saturation / dof) ** (1.0 / elasticity)
    return min(max(correction, 1.0 / _MOST_CORRECTION), _MOST_CORRECTION)


@inlined
def robust_variance(tallies: Tallies, rows: float, dof: float) -> float:
    """What multiplies the inverse Gram matrix in Huber's covariance of a robust fit."""
    mean_slope = tallies.influence_slope / rows
    return tallies.influence_squared / dof / (mean_slope * mean_slope)
