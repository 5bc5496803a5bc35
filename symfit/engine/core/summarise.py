"""One pass over the rows, a block at a time, through the model's generated functions."""

from __future__ import annotations

import math

from symfit.engine.compiled.linked import fill_lines, fold_rows, transform_rows
from symfit.engine.core.few_products import FEW_LINES, add_few_products
from symfit.engine.core.jit import compiled, inlined, reducing
from symfit.engine.core.losses import fence_in, scaled_difference, weigh_robustly
from symfit.engine.core.machine import after, as_floats, as_integers, use_widest_vectors
from symfit.engine.core.parts import apply_factors, tally_parts
from symfit.engine.core.products import FETCHES, add_exact_products, add_products, dot, fetch_ahead
from symfit.engine.core.record import Floats
from symfit.engine.core.scoring import scored_scales, tally_scored
from symfit.engine.core.state import (
    BLOCK,
    BY_SIGMA,
    FIRM,
    FOLDED,
    IN_PAIRS,
    LONG_BLOCK,
    PADDING,
    PART_SUMS,
    SOFT,
    SQUARES,
    SURVEY_SUMS,
    TALLY_SUMS,
    UNWEIGHTED,
    Block,
    Request,
    Summary,
    Survey,
    Table,
)

_INFINITY_BITS, _SIZE_BITS = 0x7FF << 52, 2**63 - 1


@compiled
def summarise(
    table: Table, first: int, rows: int, block: Block, request: Request, summary: Summary
) -> None:
    """Fold `rows` rows, from row `first` on, into the summary."""
    clear_summary(summary, block.variables, block.terms + 1)
    for i in range(block.parts * PART_SUMS):
        summary.parts[i] = 0.0
    block.care = request.care
    if block.has_deviance:
        block.give, block.knee = (
            max(request.give, FIRM),
            request.give if request.give > SOFT else 0.0,
        )
    # Sums in the formula's own loop repay their setting up only over many rows.
    is_short = rows <= BLOCK and block.terms < FEW_LINES and not block.is_centred
    is_folded = block.can_fold and _is_plain(request) and not is_short
    # A linear model waits only for memory, which stops streaming during a long block's survey.
    length, done = LONG_BLOCK if is_folded and not block.is_centred else BLOCK, 0
    while done < rows:
        count = min(length, rows - done)
        if not (block.is_loaded and count == rows):
            load_block(table, first, done, count, 1, block)
            block.is_loaded = count == rows
        has_next = rows - done > BLOCK
        block.unfetched = FETCHES * (block.variables + 1) if has_next and not is_folded else 0
        if block.parts:
            apply_factors(block, padded(count), request)
        if is_folded:
            _add_folded(block, count, request, summary)
        else:
            _add_lines(block, count, request, summary)
        if request.is_survey:
            _survey(block, count, table.weighting, request.level, summary.survey)
        done += count


@inlined
def _is_plain(request: Request) -> bool:
    return request.care == FOLDED and request.loss == SQUARES


@inlined
def padded(count: int) -> int:
    return (count + PADDING - 1) & -PADDING


@compiled
def clear_summary(summary: Summary, variables: int, size: int) -> None:
    survey, tallies = as_floats(summary.survey), as_floats(summary.tallies)
    gram, extent = as_floats(summary.gram), summary.survey.extent
    for i in range(SURVEY_SUMS):
        survey[i] = 0.0
    for i in range(TALLY_SUMS):
        tallies[i] = 0.0
    for i in range(2 * size * size):
        gram[i] = 0.0
    for v in range(variables):
        extent[2 * v], extent[2 * v + 1] = _SIZE_BITS, -_SIZE_BITS


@inlined
def _lagged(residuals: Floats, count: int, parts: int) -> float:
    """Each residual times the next of its part, which is large under a wrong curve."""
    if parts:
        return dot(residuals, after(residuals, parts), count - parts)
    beyond, residuals[padded(count)] = residuals[padded(count)], 0.0
    total = dot(residuals, after(residuals, 1), padded(count))
    residuals[padded(count)] = beyond
    return total


@inlined
def _tally_rows(
    block: Block, residuals: Floats, count: int, request: Request, summary: Summary
) -> None:
    if block.has_deviance:
        tally_scored(block, count, summary)
    if block.parts:
        scales = scored_scales(block) if block.has_deviance else block.data[block.variables + 1]
        tally_parts(block, residuals, scales, count, request, summary.parts)


@inlined
def _add_folded(block: Block, count: int, request: Request, summary: Summary) -> None:
    fold_rows(block, request.point, padded(count))
    sums, products, highs = block.sums, block.products, as_floats(summary.gram)
    if request.wants_lagged:
        summary.tallies.lagged += _lagged(block.lines, count, block.parts)
    _tally_rows(block, block.lines, padded(count), request, summary)
    for product in range(block.product_count):
        highs[2 * products[product]] += sums[product]


@compiled
def _add_lines(block: Block, count: int, request: Request, summary: Summary) -> None:
    """For few rows, many parameters, robust losses, other units or more digits."""
    use_widest_vectors()
    length, terms, tallies = padded(count), block.terms, summary.tallies
    if _is_plain(request) and block.is_centred:
        fold_rows(block, request.point, length)
    else:
        response = block.data[block.variables]
        if request.fence:
            block.data[block.variables] = fence_in(block, length, request)
        fill_lines(block, request.point, length)
        block.data[block.variables] = response
    tallies.work += block.work
    if request.care != FOLDED and not block.is_centred:
        for term in range(terms):
            line, unit = after(block.lines, term * BLOCK), request.units[term]
            if unit != 1.0:
                for i in range(length):
                    line[i] *= unit
    _tally_rows(block, after(block.lines, terms * BLOCK), length, request, summary)
    if request.loss != SQUARES:
        weigh_robustly(block, count, request, tallies)
    lagged = math.nan
    if request.care == IN_PAIRS:
        add_exact_products(block, length, summary.gram)
    elif terms < FEW_LINES:
        lagged = add_few_products(block, length, summary.gram)
    else:
        add_products(block, length, summary.gram)
    if request.wants_lagged and request.loss == SQUARES:
        if block.parts or lagged != lagged:
            lagged = _lagged(after(block.lines, terms * BLOCK), count, block.parts)
        tallies.lagged += lagged


@compiled
def load_block(table: Table, first: int, done: int, count: int, spacing: int, block: Block) -> None:
    """Point the block at rows of the curve that starts at `first`, from its row `done` on.

    Rows are copied only if they are not side by side, or need padding. That repeats the last row,
    at a scale of 0.
    """
    use_widest_vectors()
    variables, length, data = block.variables, padded(count), block.data
    for column in range(variables + (1 if table.weighting == UNWEIGHTED else 2)):
        row, stride = done if table.is_common[column] else first + done, table.strides[column]
        source = after(as_floats(table.addresses[column]), row * stride)
        line = column if column < variables else column + 2
        data[line] = source
        # The columns of a matrix lie among each other, so each takes a part of its next rows.
        block.ahead[column] = after(source, BLOCK * (stride + column % stride if stride > 1 else 1))
        if stride * spacing != 1 or count < length:
            data[line] = copied = after(block.copies, line * LONG_BLOCK)
            for i in range(count):
                copied[i] = source[i * stride * spacing]
            for i in range(count, length):
                copied[i] = copied[count - 1]

    data[variables] = data[variables + 2]
    if block.is_transformed:
        data[variables] = after(block.copies, variables * LONG_BLOCK)
        transform_rows(block, data[variables + 2], length)

    scales, given = after(block.copies, (variables + 1) * LONG_BLOCK), data[variables + 3]
    data[variables + 1] = scales
    if table.weighting == BY_SIGMA:
        for i in range(length):
            scales[i] = 1.0 / given[i]
    elif table.weighting != UNWEIGHTED:
        for i in range(length):
            scales[i] = math.sqrt(given[i])
    elif done == 0:  # later blocks find them still there
        for i in range(length):
            scales[i] = 1.0
    for i in range(count, length):
        scales[i] = 0.0
    block.is_loaded = False


@inlined
def ordered(bits: int) -> int:
    """A float's bits, changed so that integers sort as the floats do; and back again."""
    return bits ^ ((bits >> 63) & _SIZE_BITS)


@compiled
def _extremes(values: Floats, count: int) -> tuple[int, int]:
    """As `ordered` bits, which vectorise, and among which NaN lies beyond the infinities."""
    use_widest_vectors()
    bits, low, high = as_integers(values), _SIZE_BITS, -_SIZE_BITS
    for i in range(count):
        low, high = min(low, ordered(bits[i])), max(high, ordered(bits[i]))
    return low, high


@reducing
def total_response(block: Block, count: int, level: float, survey: Survey) -> None:
    use_widest_vectors()
    response, scales = block.data[block.variables], block.data[block.variables + 1]
    weights = sums = squares = 0.0
    for i in range(count):
        deviation = scaled_difference(response[i], level, scales[i])
        weights += scales[i] * scales[i]
        sums += scales[i] * deviation
        squares += deviation * deviation
    survey.weight += weights
    survey.response += sums
    survey.response_squared += squares


@compiled
def _survey(block: Block, count: int, weighting: int, level: float, survey: Survey) -> None:
    variables, length, extent = block.variables, padded(count), survey.extent
    survey.rows += count
    if not block.has_deviance:
        total_response(block, length, level, survey)
    is_clean = True
    for v in range(variables):
        fetch_ahead(block)
        low, high = _extremes(block.data[v], length)
        extent[2 * v], extent[2 * v + 1] = min(extent[2 * v], low), max(extent[2 * v + 1], high)
        is_clean &= low >= -_INFINITY_BITS and high < _INFINITY_BITS
    if not survey.response_squared < math.inf:
        low, high = _extremes(block.data[variables + 2], length)
        is_clean &= low >= -_INFINITY_BITS and high < _INFINITY_BITS
    if weighting != UNWEIGHTED:
        low, high = _extremes(block.data[variables + 3], length)
        is_clean &= low > 0 and high < _INFINITY_BITS
    survey.unclean += 0.0 if is_clean else 1.0
