"""A block's residuals and sums for any model, whose terms are its derivatives."""

from symfit.engine import layout as at
from symfit.engine.block import padded, term_line
from symfit.engine.fold import make_fold
from symfit.engine.gram import add_precise_products, add_products, dot
from symfit.engine.layout import BLOCK, Job, Pairs
from symfit.engine.machine import WIDTH, after, compiled, load, splat, store


@compiled
def find_values(job: Job, count: int) -> None:
    """The kernel has written the model's value already."""


@compiled
def find_residuals(job: Job, count: int) -> None:
    response, value, residual = term_line(job, -2), term_line(job, -1), term_line(job, job.terms)
    for i in range(0, padded(count), WIDTH):
        store(residual, i, load(response, i) - load(value, i))


@compiled
def add_block(job: Job, count: int, is_scaled: bool, summary: Pairs) -> None:
    scales = after(job.block, -BLOCK)
    for term in range(job.terms + 1):
        line, unit = term_line(job, term), job.factors[term]
        if is_scaled or unit != 1.0:
            for i in range(0, padded(count), WIDTH):
                scaled = load(line, i) * splat(unit)
                store(line, i, scaled * load(scales, i) if is_scaled else scaled)
        for i in range(count, padded(count)):
            line[i] = 0.0
    if job.request[at.PRECISE]:
        add_precise_products(job, count, after(summary, at.TALLIES))
    else:
        add_products(job, count, after(summary, at.TALLIES))
    residual = term_line(job, job.terms)
    residual[padded(count)] = 0.0
    summary[at.LAGGED] += dot(residual, after(residual, 1), padded(count))


fold, gather = make_fold(find_residuals, add_block, needs_totals=True)
