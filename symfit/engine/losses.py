"""Robust losses, as weights on rows, and a scale for them that comes from the residuals."""

import math

from numba import int64, njit

from symfit.engine import layout as at
from symfit.engine.block import term_line
from symfit.engine.layout import BLOCK, Job, Pairs
from symfit.engine.machine import OPTIONS, after, compiled

# With this reach, Tukey's bisquare averages one half over a unit normal distribution.
_BISQUARE_REACH = 1.547645

vectorised = njit(**OPTIONS, fastmath={"reassoc", "arcp"}, forceinline=True)


@vectorised
def robust_loss(loss: int, z: float) -> tuple[float, float, float]:
    """For z = (residual / scale)**2: the loss, the row's weight, and the influence's slope."""
    if loss == at.SOFT_L1:
        root = math.sqrt(1.0 + z)
        weight = 1.0 / root
        return 2.0 * z / (1.0 + root), weight, weight * weight * weight
    if loss == at.HUBER:
        weight = 1.0 / math.sqrt(z if z > 1.0 else 1.0)
        return z * weight * (2.0 - weight), weight, 0.0 if z > 1.0 else 1.0
    weight = 1.0 / (1.0 + z)
    return math.log1p(z), weight, (1.0 - z) * weight * weight


@vectorised
def _weigh(loss: int, job: Job, count: int, summary: Pairs) -> None:
    scales, residuals = after(job.block, -BLOCK), term_line(job, job.terms)
    lows, reweigh = term_line(job, 2 * job.terms + 1), job.request[at.REWEIGH] != 0.0
    scale, reach = job.request[at.SCALE], _BISQUARE_REACH * job.request[at.NOISE]
    losses = weights = influences = slopes = saturations = saturation_slopes = 0.0
    for i in range(count):
        residual = residuals[i] * scales[i]
        value, weight, slope = robust_loss(loss, (residual / scale) ** 2)
        losses += value
        weights += weight
        influences += (residual * weight) ** 2
        slopes += slope
        used = (residual / reach) ** 2
        used = used if used < 1.0 else 1.0
        saturations += used * (3.0 - used * (3.0 - used))
        saturation_slopes += 6.0 * used * (1.0 - used) ** 2
        scales[i] *= math.sqrt(weight) if reweigh else 1.0
    stretch = job.request[at.REWEIGH] if reweigh else 1.0
    for i in range(count):
        residuals[i] *= stretch
        lows[i] *= stretch
    summary[at.ROBUST_LOSS] += losses * scale * scale
    summary[at.ROBUST_WEIGHT] += weights
    summary[at.INFLUENCE_SQUARED] += influences
    summary[at.INFLUENCE_SLOPE] += slopes
    summary[at.SATURATION] += saturations
    summary[at.SATURATION_SLOPE] += saturation_slopes


@compiled
def weigh_robustly(job: Job, count: int, summary: Pairs) -> None:
    """Scale each row by the root of its weight. Each loss gets a loop of its own, to vectorise."""
    loss = int(job.request[at.LOSS])
    if loss == at.SOFT_L1:
        _weigh(int64(at.SOFT_L1), job, count, summary)
    elif loss == at.HUBER:
        _weigh(int64(at.HUBER), job, count, summary)
    else:
        _weigh(loss, job, count, summary)


@compiled
def step_stretch(summary: Pairs) -> float:
    """Reweighted steps fall short by the ratio of the mean weight to the loss's mean curvature.

    Stretching the residuals makes up for it, and any stretch below 2 still lowers the loss.
    """
    return min(summary[at.ROBUST_WEIGHT].high / max(summary[at.INFLUENCE_SLOPE].high, 1e-9), 1.7)


@compiled
def noise_correction(summary: Pairs, dof: float) -> float:
    """The factor that moves the noise estimate towards its M-estimate.

    That estimate is the scale at which the bisquare of the residuals averages one half. Like the
    median deviation it ignores up to half of the rows; unlike it, it is a sum, so chunks merge.
    """
    saturation = summary[at.SATURATION].high
    if saturation == 0.0:
        return 0.01
    elasticity = max(summary[at.SATURATION_SLOPE].high / saturation, 0.5)
    return min(max((2.0 * saturation / dof) ** (1.0 / elasticity), 0.01), 100.0)


@compiled
def robust_variance(summary: Pairs, dof: float) -> float:
    """What multiplies the inverse Gram matrix in Huber's covariance of a robust fit."""
    mean_slope = summary[at.INFLUENCE_SLOPE].high / summary[at.ROWS].high
    return summary[at.INFLUENCE_SQUARED].high / dof / (mean_slope * mean_slope)
