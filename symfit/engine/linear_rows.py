"""A block's residuals and sums for a linear model, whose terms are monomials held as pairs."""

from symfit.engine import layout as at
from symfit.engine.block import padded, term_line
from symfit.engine.fold import make_fold
from symfit.engine.gram import add_precise_products
from symfit.engine.layout import BLOCK, Job, Lanes, Pairs
from symfit.engine.machine import (
    WIDTH,
    after,
    compiled,
    fma,
    inlined,
    load,
    negated,
    splat,
    store,
)
from symfit.engine.pairs import exact_product, exact_sum


@inlined
def _less_curve(job: Job, start: Lanes, i: int) -> tuple[Lanes, Lanes]:
    """`start` less the curve, to 32 digits. `job.factors` holds the curve's coefficients."""
    lines, low, factors = term_line(job, 0), (job.terms + 1) * BLOCK, job.factors
    high, lost = start, splat(0.0)
    for term in range(job.terms):
        value, value_low = load(lines, term * BLOCK + i), load(lines, term * BLOCK + low + i)
        factor, factor_low = splat(factors[2 * term]), splat(factors[2 * term + 1])
        product, product_low = exact_product(factor, value)
        high, dropped = exact_sum(high, negated(product))
        lost += dropped - fma(factor, value_low, fma(factor_low, value, product_low))
    return exact_sum(high, lost)


@compiled
def find_residuals(job: Job, count: int) -> None:
    response, residual = term_line(job, -2), term_line(job, job.terms)
    low, is_first = (job.terms + 1) * BLOCK, job.request[at.SURVEY] != 0.0
    for i in range(0, padded(count), WIDTH):
        high, lost = load(response, i), splat(0.0)
        if not is_first:  # before which the curve is zero
            high, lost = _less_curve(job, high, i)
        store(residual, i, high)
        store(residual, low + i, lost)


@compiled
def find_values(job: Job, count: int) -> None:
    for i in range(0, padded(count), WIDTH):
        store(term_line(job, -1), i, splat(0.0) - _less_curve(job, splat(0.0), i)[0])


@compiled
def add_block(job: Job, count: int, is_scaled: bool, summary: Pairs) -> None:
    scales, low = after(job.block, -BLOCK), (job.terms + 1) * BLOCK
    for term in range(job.terms + 1):
        line = term_line(job, term)
        is_exact = term == 0 or (term <= job.features and job.point[term - 1] == 0.0)
        is_exact = is_exact or (term == job.terms and job.request[at.SURVEY] != 0.0)
        job.has_low[term] = is_scaled or not is_exact
        for i in range(0, padded(count) if is_scaled else 0, WIDTH):
            high, lost = exact_product(load(line, i), load(scales, i))
            store(line, i, high)
            store(line, low + i, fma(load(line, low + i), load(scales, i), lost))
        for i in range(count, padded(count)):
            line[i] = line[low + i] = 0.0
    add_precise_products(job, count, after(summary, at.TALLIES))


fold, gather = make_fold(find_residuals, add_block, needs_totals=False)
