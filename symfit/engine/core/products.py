"""Add the products of a block's lines to the Gram matrix, in either precision."""

from __future__ import annotations

import math

from symfit.engine.core.jit import compiled, inlined, reducing, reducing_inlined
from symfit.engine.core.machine import after, as_floats, prefetch, use_widest_vectors
from symfit.engine.core.pairs import fma, pair
from symfit.engine.core.record import CACHE_LINE, Floats, Pairs
from symfit.engine.core.state import BLOCK, Block

# A column's next block is fetched in so many pieces, each as slow as a loop over a block.
FETCHES = 3
_FETCHED = BLOCK // FETCHES


@reducing
def dot(a: Floats, b: Floats, count: int) -> float:
    use_widest_vectors()
    total = 0.0
    for i in range(count):
        total += a[i] * b[i]
    return total


@reducing_inlined
def _tile(a: Floats, b: Floats, count: int) -> tuple[float, ...]:
    """Three lines by three: nine sums from six loads, which just fill 16 registers.

    The compiler drops the sums that a caller does not use.
    """
    s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = 0.0
    for i in range(count):
        a0, a1, a2 = a[i], a[BLOCK + i], a[2 * BLOCK + i]
        b0, b1, b2 = b[i], b[BLOCK + i], b[2 * BLOCK + i]
        s00, s01, s02 = s00 + a0 * b0, s01 + a0 * b1, s02 + a0 * b2
        s10, s11, s12 = s10 + a1 * b0, s11 + a1 * b1, s12 + a1 * b2
        s20, s21, s22 = s20 + a2 * b0, s21 + a2 * b1, s22 + a2 * b2
    return s00, s10, s20, s01, s11, s21, s02, s12, s22


@inlined
def _add_down(top: Pairs, size: int, first: float, second: float, third: float) -> None:
    """To the high halves of three entries in a column of the matrix."""
    highs = as_floats(top)
    highs[0] += first
    highs[2 * size] += second
    highs[4 * size] += third


@reducing
def _add_square(a: Floats, b: Floats, count: int, corner: Pairs, size: int) -> None:
    use_widest_vectors()
    sums = _tile(a, b, count)
    _add_down(corner, size, sums[0], sums[1], sums[2])
    _add_down(after(corner, 1), size, sums[3], sums[4], sums[5])
    _add_down(after(corner, 2), size, sums[6], sums[7], sums[8])


@reducing
def _add_triangle(a: Floats, count: int, corner: Pairs, size: int) -> None:
    use_widest_vectors()
    sums = _tile(a, a, count)
    _add_down(corner, size, sums[0], 0.0, 0.0)
    _add_down(after(corner, 1), size, sums[3], sums[4], 0.0)
    _add_down(after(corner, 2), size, sums[6], sums[7], sums[8])


@reducing
def _add_column(a: Floats, b: Floats, count: int, top: Pairs, size: int) -> None:
    use_widest_vectors()
    sums = _tile(a, b, count)
    _add_down(top, size, sums[0], sums[1], sums[2])


@inlined
def fetch_ahead(block: Block) -> None:
    """Memory would lie idle during a loop over a block, so ask it for some of the next block."""
    if block.unfetched:
        block.unfetched -= 1
        column, piece = block.unfetched // FETCHES, FETCHES - 1 - block.unfetched % FETCHES
        first = after(block.ahead[column], piece * _FETCHED)
        for line in range(_FETCHED // CACHE_LINE):
            prefetch(after(first, line * CACHE_LINE))


@compiled
def add_products(block: Block, count: int, gram: Pairs) -> None:
    size, lines, tiles = block.terms + 1, block.lines, (block.terms + 1) // 3
    for j in range(0, 3 * tiles, 3):
        a, row = after(lines, j * BLOCK), after(gram, j * size)
        fetch_ahead(block)
        _add_triangle(a, count, after(row, j), size)
        for k in range(j + 3, 3 * tiles, 3):
            fetch_ahead(block)
            _add_square(a, after(lines, k * BLOCK), count, after(row, k), size)
        for k in range(3 * tiles, size):
            fetch_ahead(block)
            _add_column(a, after(lines, k * BLOCK), count, after(row, k), size)
    for j in range(3 * tiles, size):
        for k in range(j, size):
            product = dot(after(lines, j * BLOCK), after(lines, k * BLOCK), count)
            as_floats(gram)[2 * (j * size + k)] += product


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
