"""Add the products of a block's lines to the Gram matrix, in either precision."""

from __future__ import annotations

import math

from symfit.engine.core.jit import compiled, inlined, reducing
from symfit.engine.core.machine import after, as_floats, use_widest_vectors
from symfit.engine.core.pairs import fma, pair
from symfit.engine.core.record import Floats, Pairs
from symfit.engine.core.state import BLOCK, Block


@reducing
def dot(a: Floats, b: Floats, count: int) -> float:
    use_widest_vectors()
    total = 0.0
    for i in range(count):
        total += a[i] * b[i]
    return total


@reducing
def _sum_tile(a: Floats, b: Floats, count: int, sums: Floats) -> None:
    """Three lines by three: nine sums from six loads, which just fill 16 registers."""
    use_widest_vectors()
    s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = 0.0
    for i in range(count):
        a0, a1, a2 = a[i], a[BLOCK + i], a[2 * BLOCK + i]
        b0, b1, b2 = b[i], b[BLOCK + i], b[2 * BLOCK + i]
        s00, s01, s02 = s00 + a0 * b0, s01 + a0 * b1, s02 + a0 * b2
        s10, s11, s12 = s10 + a1 * b0, s11 + a1 * b1, s12 + a1 * b2
        s20, s21, s22 = s20 + a2 * b0, s21 + a2 * b1, s22 + a2 * b2
    sums[0], sums[1], sums[2], sums[3], sums[4] = s00, s01, s02, s10, s11
    sums[5], sums[6], sums[7], sums[8] = s12, s20, s21, s22


@compiled
def add_products(block: Block, count: int, gram: Pairs) -> None:
    size, lines, sums, highs = block.terms + 1, block.lines, block.sums, as_floats(gram)
    for j in range(0, size, 3):
        for k in range(j, size, 3):
            _sum_tile(after(lines, j * BLOCK), after(lines, k * BLOCK), count, sums)
            for row in range(j, min(j + 3, size)):
                for column in range(max(k, row), min(k + 3, size)):
                    highs[2 * (row * size + column)] += sums[3 * (row - j) + column - k]


@inlined
def split_product(a: float, b: float, offset: float) -> tuple[float, float]:
    """a*b as a multiple of the offset's last digit, and the rest."""
    high = fma(a, b, offset) - offset
    return high, fma(a, b, -high)


@reducing
def exact_dot(a: Floats, b: Floats, low: int, count: int, offset: float) -> tuple[float, float]:
    """To about 30 digits. Each line has its low half `low` places on.

    The offset is above any value that the sum can reach, so the high parts add without rounding,
    in any order (Rump, Ogita and Oishi, 2008).
    """
    use_widest_vectors()
    highs = lows = 0.0
    for i in range(count):
        high, rest = split_product(a[i], b[i], offset)
        highs += high
        lows += fma(a[i], b[low + i], fma(a[low + i], b[i], rest))
    return highs, lows


@compiled
def add_exact_products(block: Block, count: int, gram: Pairs) -> None:
    size, lines, norms = block.terms + 1, block.lines, block.norms
    for j in range(size):
        norms[j] = math.sqrt(dot(after(lines, j * BLOCK), after(lines, j * BLOCK), count))
    j = 0
    for product in range(block.product_count):
        place = block.products[product]
        while place >= (j + 1) * size:
            j += 1
        k = place - j * size
        a, b = after(lines, j * BLOCK), after(lines, k * BLOCK)
        high, low = exact_dot(a, b, size * BLOCK, count, 4.0 * norms[j] * norms[k])
        gram[place] += pair(high, low)
