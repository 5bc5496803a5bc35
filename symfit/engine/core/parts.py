"""Several responses in one fit, each with a noise level of its own.

The likelihood is highest where the sum of n*log(sse/n) over the responses is lowest. Dividing
each response's rows by its present level, and fitting those by least squares, can only lower that
sum, so the two alternate (Oberhofer and Kmenta, 1974). The factors are kept at a geometric mean
of 1. The weighted squares then come to the geometric mean of the responses' errors, which rises
and falls with the sum above and compares between fits as any error does.
"""

from __future__ import annotations

import math

from symfit.engine.core.jit import compiled, inlined, reducing
from symfit.engine.core.losses import noise_correction, saturation, scaled_difference, spare_line
from symfit.engine.core.machine import after, use_widest_vectors
from symfit.engine.core.record import Floats
from symfit.engine.core.state import (
    LONG_BLOCK,
    PART_SUMS,
    ROWS,
    SATURATION,
    SATURATION_SLOPE,
    SQUARES,
    SQUARES_LEFT,
    SUM,
    SUM_SQUARED,
    WEIGHT,
    Block,
    Request,
    Solver,
)

# A level is at least the rounding of its column: this share of the column's spread, beyond which
# the other responses would vanish from the sums, and the second share of its size.
_LEAST_OF_SPREAD, _LEAST_OF_SIZE = 1e-9, 1e-15


@compiled
def apply_factors(block: Block, count: int, request: Request) -> None:
    use_widest_vectors()
    variables, parts = block.variables, block.data[block.part_column]
    given = after(block.copies, (variables + 1) * LONG_BLOCK)
    block.data[variables + 1] = scales = after(block.copies, (variables + 4) * LONG_BLOCK)
    for part in range(block.parts):
        factor = request.factors[part]
        for i in range(count):
            scales[i] = factor * given[i] if parts[i] == part else scales[i]


@reducing
def tally_parts(
    block: Block, residuals: Floats, scales: Floats, count: int, request: Request, sums: Floats
) -> None:
    """`count` includes the padding, whose scale is 0."""
    use_widest_vectors()
    parts, response = block.data[block.part_column], block.data[block.variables]
    fitted_to = spare_line(block) if request.fence else response
    for part in range(block.parts):
        centre, own = request.centres[part], after(sums, part * PART_SUMS)
        rows = weight = total = total_squared = squares = 0.0
        for i in range(count):
            scale = scales[i] if parts[i] == part else 0.0
            deviation = scaled_difference(response[i], centre, scale)
            residual = residuals[i] + scaled_difference(response[i], fitted_to[i], scale)
            rows += 1.0 if scale != 0.0 else 0.0
            weight += scale * scale
            total += scale * deviation
            total_squared += deviation * deviation
            squares += residual * residual if scale != 0.0 else 0.0
        own[ROWS] += rows
        own[WEIGHT] += weight
        own[SUM] += total
        own[SUM_SQUARED] += total_squared
        own[SQUARES_LEFT] += squares
    if request.loss != SQUARES:
        for i in range(count):
            own = after(sums, int(parts[i]) * PART_SUMS)
            saturated, slope = saturation(residuals[i], request.noise)
            own[SATURATION] += saturated
            own[SATURATION_SLOPE] += slope


@inlined
def variation_of(sums: Floats) -> float:
    """The summed squares of one part's response about its own mean."""
    if not 0.0 < sums[SUM_SQUARED] < math.inf:
        return sums[SUM_SQUARED]
    return max(sums[SUM_SQUARED] - sums[SUM] * (sums[SUM] / sums[WEIGHT]), 0.0)


@compiled
def _noise_of(solver: Solver, level: int, spare_share: float) -> tuple[float, float]:
    """A response's rows, and the size of its residuals as they are now weighted."""
    request = solver.request
    rows = squares = saturated = slope = least = 0.0
    for part in range(solver.parts):
        own, centre = after(solver.best.parts, part * PART_SUMS), request.centres[part]
        if solver.goal.level_of[part] == level:
            rows, squares = rows + own[ROWS], squares + own[SQUARES_LEFT]
            saturated, slope = saturated + own[SATURATION], slope + own[SATURATION_SLOPE]
            least += _LEAST_OF_SIZE**2 * own[WEIGHT] * centre * centre
            # One overload would fill the spread of a robust fit, and lift the level with it.
            least += _LEAST_OF_SPREAD**2 * variation_of(own) if request.loss == SQUARES else 0.0
    noise = math.sqrt(squares / rows)
    if request.loss != SQUARES:
        noise = request.noise * noise_correction(saturated, slope, rows * spare_share)
    noise = max(noise, math.sqrt(least / rows))
    return rows if 0.0 < noise < math.inf else 0.0, noise


@compiled
def level_parts(solver: Solver, spare_share: float) -> tuple[float, float]:
    """Set the factors that even out the noise. Return its level, and the largest change of one.

    `spare_share` is the share of the rows that the parameters do not use up.
    """
    factors, levels, logarithms = solver.request.factors, solver.goal.level_of, 0.0
    all_rows = change = 0.0
    for part in range(solver.parts):
        rows, noise = _noise_of(solver, levels[part], spare_share)
        if rows and (part == 0 or levels[part] != levels[part - 1]):
            all_rows += rows
            logarithms += rows * math.log(noise / factors[part])
    common = math.exp(logarithms / all_rows) if all_rows else solver.request.noise
    for part in range(solver.parts):
        rows, noise = _noise_of(solver, levels[part], spare_share)
        if rows:
            factors[part] *= common / noise
            change = max(change, abs(common / noise - 1.0))
    return common, change
