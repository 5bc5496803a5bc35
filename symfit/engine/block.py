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
    load,
    prefetch,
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
def load_rows(job: Job, first: int, count: int, spacing: int) -> None:
    """Copy rows of the current curve into the block, and repeat the last as padding."""
    for column in range(0 if job.weighting else 1, job.variables + 2):
        stride, is_shared = job.columns[3 * column + 1], job.columns[3 * column + 2]
        row = first if is_shared else first + job.origin
        source = after(as_doubles(job.columns[3 * column]), row * stride)
        line = after(job.block, (column - 1) * BLOCK)
        stride *= spacing
        done = 0
        while stride == 1 and done + 2 * WIDTH <= count:
            prefetch(source, done + 2 * BLOCK)
            store(line, done, load(source, done))
            store(line, done + WIDTH, load(source, done + WIDTH))
            done += 2 * WIDTH
        while done < padded(count):
            line[done] = source[min(done, count - 1) * stride]
            done += 1


@compiled
def run_kernel(job: Job, count: int) -> None:
    call_kernel(job.fill, job.point, job.block, padded(count))


@compiled
def check_inputs(job: Job, count: int, summary: Pairs) -> None:
    zero = probe = splat(0.0)
    for variable in range(job.variables + 1):
        line = after(job.block, variable * BLOCK)
        for i in range(0, padded(count), 2 * WIDTH):
            probe += fma(load(line, i), zero, load(line, i + WIDTH) * zero)
    if job.weighting:
        for i in range(0, padded(count), WIDTH):
            weight = load(job.block, i - BLOCK)
            probe += fma(weight, zero, zero / square_root(weight))
    summary[at.UNCLEAN] += total(probe)


@compiled
def set_row_scales(job: Job, count: int) -> None:
    """Turn sigmas or weights into the factor for each row, which is 0 for the padding."""
    scales, one = after(job.block, -BLOCK), splat(1.0)
    for i in range(0, padded(count), WIDTH):
        if job.weighting == at.BY_SIGMA:
            store(scales, i, one / load(scales, i))
        elif job.weighting == at.BY_WEIGHT:
            store(scales, i, square_root(load(scales, i)))
        else:
            store(scales, i, one)
    for i in range(count, padded(count)):
        scales[i] = 0.0


@compiled
def total_response(job: Job, count: int, summary: Pairs) -> None:
    scales, response = after(job.block, -BLOCK), term_line(job, -2)
    if job.request[at.LEVEL] != job.request[at.LEVEL]:
        job.request[at.LEVEL] = response[0]
    level = splat(job.request[at.LEVEL])
    weights = sums = squares = splat(0.0)
    for i in range(0, padded(count), WIDTH):
        scale = load(scales, i)
        deviation = scale * (load(response, i) - level)
        weights += scale * scale
        sums += scale * deviation
        squares += deviation * deviation
    summary[at.WEIGHT] += total(weights)
    summary[at.RESPONSE] += total(sums)
    summary[at.RESPONSE_SQUARED] += total(squares)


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
    for i in range(count):
        output[i] = variance[i]
