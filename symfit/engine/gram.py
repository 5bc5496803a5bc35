"""Add a block's products of lines to the Gram matrix, in either precision."""

import itertools

from symfit.engine.block import padded, term_line, upcoming
from symfit.engine.layout import BLOCK, Doubles, Job, Lanes, Number, Pairs
from symfit.engine.machine import (
    TILE,
    WIDTH,
    after,
    as_doubles,
    compiled,
    fma,
    inlined,
    load,
    make_tile,
    prefetch,
    splat,
    square_root,
    total,
)
from symfit.engine.pairs import pair


@compiled
def dot(a: Doubles, b: Doubles, length: int) -> float:
    even = odd = splat(0.0)
    for i in range(0, length, 2 * WIDTH):
        even = fma(load(a, i), load(b, i), even)
        odd = fma(load(a, i + WIDTH), load(b, i + WIDTH), odd)
    return total(even + odd)


_square_3 = make_tile(list(itertools.product(range(3), range(3))))
_triangle_4, _triangle_5 = (
    make_tile(list(itertools.combinations_with_replacement(range(size), 2))) for size in (4, 5)
)


@compiled
def add_products(job: Job, count: int, gram: Pairs) -> None:
    """Work in tiles whose sums just fill the registers: the whole triangle, or else 3 by 3."""
    size, length, lines = job.terms + 1, padded(count), term_line(job, 0)
    sums, turn = as_doubles(job.scratch), 0
    side = size if size == 4 or size == 5 else 3
    for j in range(0, size, side):
        for k in range(j, size, side):
            a, b = after(lines, j * BLOCK), after(lines, k * BLOCK)
            ahead, also_ahead, turn = upcoming(job, turn), upcoming(job, turn + 1), turn + 2
            if side == 3:
                _square_3(a, b, length, ahead, also_ahead, sums)
            elif side == 4:
                _triangle_4(a, a, length, ahead, also_ahead, sums)
            else:
                _triangle_5(a, a, length, ahead, also_ahead, sums)
            for row in range(j, min(j + side, size)):
                for column in range(max(k, row), min(k + side, size)):
                    high = as_doubles(after(gram, row * size + column))
                    high[0] += sums[TILE * (row - j) + column - k]


@compiled
def _accumulate(a: Lanes, b: Lanes, running: Lanes) -> tuple[Lanes, Lanes]:
    """Add a*b to a much larger running sum; return that sum, and what it could not hold."""
    updated = fma(a, b, running)
    return updated, fma(a, b, running - updated)


@inlined
def _precise_dot(
    a: Doubles, b: Doubles, low: int, halves: int, length: int, bound: float, ahead: Doubles
) -> Number:
    """`halves` says how many of a and b, in that order, have a low half `low` places on."""
    offset = even = odd = splat(4.0 * bound)
    lost_even = lost_odd = splat(0.0)
    for i in range(0, length, 2 * WIDTH):
        prefetch(ahead, i)
        n = i + WIDTH
        a0, b0, a1, b1 = load(a, i), load(b, i), load(a, n), load(b, n)
        even, lost0 = _accumulate(a0, b0, even)
        odd, lost1 = _accumulate(a1, b1, odd)
        if halves > 0:
            lost0, lost1 = fma(b0, load(a, low + i), lost0), fma(b1, load(a, low + n), lost1)
        if halves > 1:
            lost0, lost1 = fma(a0, load(b, low + i), lost0), fma(a1, load(b, low + n), lost1)
        lost_even += lost0
        lost_odd += lost1
    return pair(total((even - offset) + (odd - offset)), total(lost_even + lost_odd))


@inlined
def _add_precise_square(job: Job, j: int, k: int, length: int, ahead: Doubles, gram: Pairs) -> None:
    """Lines j and j + 1 with lines k and k + 1, all plain doubles: four sums from four loads."""
    a, b, norms, size = term_line(job, j), term_line(job, k), job.norms, job.terms + 1
    o00, o01 = splat(4.0 * norms[j] * norms[k]), splat(4.0 * norms[j] * norms[k + 1])
    o10, o11 = splat(4.0 * norms[j + 1] * norms[k]), splat(4.0 * norms[j + 1] * norms[k + 1])
    s00, s01, s10, s11 = o00, o01, o10, o11
    l00 = l01 = l10 = l11 = splat(0.0)
    for i in range(0, length, WIDTH):
        prefetch(ahead, i)
        a0, a1, b0, b1 = load(a, i), load(a, BLOCK + i), load(b, i), load(b, BLOCK + i)
        (s00, e00), (s01, e01) = _accumulate(a0, b0, s00), _accumulate(a0, b1, s01)
        (s10, e10), (s11, e11) = _accumulate(a1, b0, s10), _accumulate(a1, b1, s11)
        l00, l01, l10, l11 = l00 + e00, l01 + e01, l10 + e10, l11 + e11
    gram[j * size + k] += pair(total(s00 - o00), total(l00))
    if k + 1 < size:
        gram[j * size + k + 1] += pair(total(s01 - o01), total(l01))
        gram[(j + 1) * size + k + 1] += pair(total(s11 - o11), total(l11))
    if j < k:
        gram[(j + 1) * size + k] += pair(total(s10 - o10), total(l10))


@compiled
def add_precise_products(job: Job, count: int, gram: Pairs) -> None:
    """Sum each product to about 30 digits. `job.has_low` says which lines are pairs.

    A sum starts from an offset above any value that it can reach. Its exponent then barely
    moves, so the part of each product that it drops is found with one subtraction.
    """
    size, length, norms = job.terms + 1, padded(count), job.norms
    low, products, has_low = size * BLOCK, job.products, job.has_low
    for j in range(0, size, 2):
        line = term_line(job, j)
        s0 = s1 = t0 = t1 = splat(0.0)
        for i in range(0, length, 2 * WIDTH):
            a0, a1 = load(line, i), load(line, i + WIDTH)
            b0, b1 = load(line, BLOCK + i), load(line, BLOCK + i + WIDTH)
            s0, s1, t0, t1 = fma(a0, a0, s0), fma(a1, a1, s1), fma(b0, b0, t0), fma(b1, b1, t1)
        norms[j], norms[j + 1] = square_root(total(s0 + s1)), square_root(total(t0 + t1))
    is_plain, turn = job.product_count == size * (size + 1) // 2, 0
    for j in range(size):
        is_plain &= has_low[j] == 0
    for j in range(0, size if is_plain else 0, 2):
        for k in range(j, size, 2):
            _add_precise_square(job, j, k, length, upcoming(job, turn), gram)
            turn += 1
    for product in range(0 if is_plain else job.product_count):
        j, k, ahead = products[2 * product], products[2 * product + 1], upcoming(job, product)
        halves, bound = has_low[j] + has_low[k], norms[j] * norms[k]
        a, b = term_line(job, j if has_low[j] else k), term_line(job, k if has_low[j] else j)
        if halves == 0:  # spelled out, so that each case compiles to a loop of its own
            summed = _precise_dot(a, b, low, 0, length, bound, ahead)
        elif halves == 1:
            summed = _precise_dot(a, b, low, 1, length, bound, ahead)
        else:
            summed = _precise_dot(a, b, low, 2, length, bound, ahead)
        gram[j * size + k] += summed
