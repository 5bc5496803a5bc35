"""Add a block's products of lines to the Gram matrix, in either precision."""

import math

from symfit.engine.block import padded, term_line
from symfit.engine.layout import BLOCK, Doubles, Job, Lanes, Pairs
from symfit.engine.machine import WIDTH, after, as_doubles, compiled, fma, load, splat, total
from symfit.engine.pairs import pair


@compiled
def dot(a: Doubles, b: Doubles, length: int) -> float:
    even = odd = splat(0.0)
    for i in range(0, length, 2 * WIDTH):
        even = fma(load(a, i), load(b, i), even)
        odd = fma(load(a, i + WIDTH), load(b, i + WIDTH), odd)
    return total(even + odd)


@compiled
def _add_three(row: Doubles, room: int, first: Lanes, second: Lanes, third: Lanes) -> None:
    row[0] += total(first)
    if room > 1:
        row[2] += total(second)
    if room > 2:
        row[4] += total(third)


@compiled
def add_products(job: Job, count: int, gram: Pairs) -> None:
    """Work in tiles of 3 by 3, whose nine sums and six operands just fill the registers."""
    size, length = job.terms + 1, padded(count)
    for j in range(0, size, 3):
        for k in range(j, size, 3):
            a, b = term_line(job, j), term_line(job, k)
            s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = splat(0.0)
            for i in range(0, length, WIDTH):
                a0, a1, a2 = load(a, i), load(a, i + BLOCK), load(a, i + 2 * BLOCK)
                b0, b1, b2 = load(b, i), load(b, i + BLOCK), load(b, i + 2 * BLOCK)
                s00, s01, s02 = fma(a0, b0, s00), fma(a0, b1, s01), fma(a0, b2, s02)
                s10, s11, s12 = fma(a1, b0, s10), fma(a1, b1, s11), fma(a1, b2, s12)
                s20, s21, s22 = fma(a2, b0, s20), fma(a2, b1, s21), fma(a2, b2, s22)
            corner = as_doubles(after(gram, j * size + k))
            _add_three(corner, size - k, s00, s01, s02)
            if j + 1 < size:
                _add_three(after(corner, 2 * size), size - k, s10, s11, s12)
            if j + 2 < size:
                _add_three(after(corner, 4 * size), size - k, s20, s21, s22)


@compiled
def _accumulate(a: Lanes, b: Lanes, running: Lanes) -> tuple[Lanes, Lanes]:
    """Add a*b to a much larger running sum; return that sum, and what it could not hold."""
    updated = fma(a, b, running)
    return updated, fma(a, b, running - updated)


@compiled
def add_precise_products(job: Job, count: int, gram: Pairs, has_low_halves: bool) -> None:
    """Sum each product to about 30 digits.

    A sum starts from an offset above any value that it can reach. Its exponent then barely
    moves, so the part of each product that it drops is found with one subtraction.
    """
    size, length, norms = job.terms + 1, padded(count), job.norms
    low = size * BLOCK
    for j in range(size):
        line = term_line(job, j)
        norms[j] = math.sqrt(dot(line, line, length))
        norms[size + j] = dot(after(line, low), after(line, low), length) if has_low_halves else 0
    for product in range(job.product_count):
        j, k = job.products[2 * product], job.products[2 * product + 1]
        a, b = term_line(job, j), term_line(job, k)
        offset = even = odd = splat(4.0 * norms[j] * norms[k])
        lost_even = lost_odd = splat(0.0)
        are_doubles = norms[size + j] + norms[size + k] == 0.0
        for i in range(0, length, 2 * WIDTH):
            n = i + WIDTH
            a0, b0, a1, b1 = load(a, i), load(b, i), load(a, n), load(b, n)
            even, lost0 = _accumulate(a0, b0, even)
            odd, lost1 = _accumulate(a1, b1, odd)
            if not are_doubles:
                lost0 = fma(a0, load(b, low + i), fma(b0, load(a, low + i), lost0))
                lost1 = fma(a1, load(b, low + n), fma(b1, load(a, low + n), lost1))
            lost_even += lost0
            lost_odd += lost1
        kept = total((even - offset) + (odd - offset))
        gram[j * size + k] += pair(kept, total(lost_even + lost_odd))
