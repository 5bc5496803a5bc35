"""One block of rows, small enough to stay in the processor's first cache.

Each line of the block holds one quantity for up to BLOCK rows:

    row scale | variables | response | model's value | terms | residual | low halves of those two

The engine copies the data in, the generated kernel fills the value and the terms, and the engine
does the rest.
"""

from symfit.engine import layout as at
from symfit.engine.layout import BLOCK, PADDING, Doubles, Job, Pairs
from symfit.engine.machine import (
    WIDTH,
    after,
    as_doubles,
    call_kernel,
    compiled,
    fma,
    lesser,
    load,
    splat,
    square_root,
    store,
    total,
)


@compiled
def padded(count: int) -> int:
    return (count + PADDING - 1) & -PADDING


@compiled
def term_line(job: Job, term: int) -> Doubles:
    """A term's line. The response is term -2, the value -1, and the residual follows the last."""
    return after(job.block, (job.variables + 2 + term) * BLOCK)


@compiled
def load_rows(job: Job, first: int, count: int, spacing: int) -> float:
    """Copy rows of the current curve into the block, and repeat the last as padding.

    Return NaN if any of the numbers is not finite, and otherwise 0.
    """
    zero = even = odd = splat(0.0)
    probe, is_unweighted = 0.0, job.weighting == at.UNWEIGHTED
    for column in range(is_unweighted, job.variables + 2):
        stride, is_shared = job.columns[3 * column + 1], job.columns[3 * column + 2]
        row = first if is_shared else first + job.origin
        source = after(as_doubles(job.columns[3 * column]), row * stride)
        job.upcoming[column] = job.columns[3 * column] + 8 * (row + BLOCK) * stride
        line, done = after(job.block, (column - 1) * BLOCK), 0
        stride *= spacing
        while stride == 1 and done + 2 * WIDTH <= count:
            left, right = load(source, done), load(source, done + WIDTH)
            store(line, done, left)
            store(line, done + WIDTH, right)
            even, odd = fma(left, zero, even), fma(right, zero, odd)
            done += 2 * WIDTH
        while done < padded(count):
            line[done] = source[min(done, count - 1) * stride]
            probe += 0.0 * line[done]
            done += 1
    return probe + total(even + odd)


@compiled
def upcoming(job: Job, turn: int) -> Doubles:
    """Where one of the columns goes on. Sums fetch it as they work, to hide the wait."""
    column = job.variables + 1 - turn
    return as_doubles(job.upcoming[column]) if column >= (job.weighting == 0) else job.block


@compiled
def run_kernel(job: Job, count: int) -> None:
    call_kernel(job.fill, job.point, job.block, padded(count))


@compiled
def set_row_scales(job: Job, count: int) -> float:
    """Turn sigmas or weights into the factor for each row; return NaN if one is not positive."""
    scales, one, lowest = after(job.block, -BLOCK), splat(1.0), splat(1.0)
    for i in range(0, padded(count), WIDTH):
        given = load(scales, i) if job.weighting else one
        lowest = lesser(lowest, given)
        if job.weighting == at.BY_SIGMA:
            store(scales, i, one / given)
        else:
            store(scales, i, square_root(given) if job.weighting else one)
    for i in range(count, padded(count)):
        scales[i] = 0.0
    return total(splat(0.0) / square_root(lowest))


@compiled
def total_response(job: Job, count: int, is_scaled: bool, summary: Pairs) -> None:
    scales, response = after(job.block, -BLOCK), term_line(job, -2)
    if job.request[at.LEVEL] != job.request[at.LEVEL]:
        job.request[at.LEVEL] = response[0]
    for i in range(count, padded(count)):
        response[i] = job.request[at.LEVEL]
    level = splat(job.request[at.LEVEL])
    weights = sums = squares = splat(0.0)
    for i in range(0, padded(count), WIDTH):
        deviation = weighted = load(response, i) - level
        if is_scaled:
            weight = load(scales, i) * load(scales, i)
            weights, weighted = weights + weight, weight * deviation
        sums += weighted
        squares += weighted * deviation
    summary[at.WEIGHT] += total(weights) if is_scaled else float(count)
    summary[at.RESPONSE] += total(sums)
    summary[at.RESPONSE_SQUARED] += total(squares)


@compiled
def copy_line(line: Doubles, output: Doubles, count: int) -> None:
    whole = count & -WIDTH
    for i in range(0, whole, WIDTH):
        store(output, i, load(line, i))
    for i in range(whole, count):
        output[i] = line[i]


@compiled
def spread_of_curve(job: Job, count: int, root: Doubles, output: Doubles) -> None:
    """The curve's standard error at each row, from a square root of the terms' covariance."""
    variance, terms = term_line(job, job.terms), term_line(job, 0)
    for i in range(0, padded(count), WIDTH):
        squares = splat(0.0)
        for direction in range(job.parameters):
            change = splat(0.0)
            for term in range(job.terms):
                weight = splat(root[direction * job.terms + term])
                change = fma(weight, load(terms, term * BLOCK + i), change)
            squares = fma(change, change, squares)
        store(variance, i, square_root(squares))
    copy_line(variance, output, count)
