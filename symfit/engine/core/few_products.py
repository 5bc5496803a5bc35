"""Add the products of a few short lines to the Gram matrix, eight rows at a time.

Over a few dozen rows, a vectorised loop spends less on its sums than on clearing them and adding
up their lanes. Here each sum has one register, and eight sums are added up together.
"""

from __future__ import annotations

import itertools
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from symfit.engine.core.jit import compiled
from symfit.engine.core.machine import as_floats, use_widest_vectors
from symfit.engine.core.pairs import primitive
from symfit.engine.core.record import Pairs
from symfit.engine.core.state import BLOCK, PADDING, Block

# The sums of more lines would not fit in 32 registers.
FEW_LINES = 7
_EIGHT, _PICKS = ir.VectorType(ir.DoubleType(), PADDING), ir.VectorType(ir.IntType(32), PADDING)


def _lane_totals(builder: Any, vectors: list[Any]) -> list[Any]:
    """Each round halves the vectors, by adding neighbouring lanes of two."""
    count, halves = len(vectors), [_PICKS(list(range(odd, 2 * PADDING, 2))) for odd in (0, 1)]
    for _ in range(PADDING.bit_length() - 1):
        pairs = itertools.zip_longest(vectors[::2], vectors[1::2], fillvalue=_EIGHT(None))
        vectors = [
            builder.fadd(*(builder.shuffle_vector(*pair, half) for half in halves))
            for pair in pairs
        ]
    places = (divmod(place, PADDING) for place in range(count))
    return [builder.extract_element(vectors[v], ir.IntType(32)(lane)) for v, lane in places]


def _emit_products(builder: Any, lines: Any, count: Any, highs: Any, size: int) -> Any:
    """Return the sum of each residual times the one before."""
    entries, index = list(itertools.combinations_with_replacement(range(size), 2)), count.type
    *sums, before = (
        cgutils.alloca_once_value(builder, _EIGHT(None)) for _ in range(len(entries) + 2)
    )
    with cgutils.for_range_slice(builder, index(0), count, index(PADDING)) as (row, _):
        places = (builder.gep(lines, [builder.add(row, index(j * BLOCK))]) for j in range(size))
        values = [builder.load(builder.bitcast(each, _EIGHT.as_pointer())) for each in places]
        one_back = _PICKS(list(range(PADDING - 1, 2 * PADDING - 1)))
        earlier = builder.shuffle_vector(builder.load(before), values[-1], one_back)
        factors = [*((values[j], values[k]) for j, k in entries), (earlier, values[-1])]
        for total, (a, b) in zip(sums, factors):
            product = builder.fmul(a, b, flags=("contract",))
            builder.store(builder.fadd(builder.load(total), product, flags=("contract",)), total)
        builder.store(values[-1], before)
    *totals, lagged = _lane_totals(builder, [builder.load(total) for total in sums])
    for (j, k), total in zip(entries, totals):
        place = builder.gep(highs, [index(2 * (j * size + k))])
        builder.store(builder.fadd(builder.load(place), total), place)
    return lagged


@intrinsic
def _products_of(_: Any, lines: Any, count: Any, highs: Any, size: Any) -> Any:
    def emit(builder: Any, lines: Any, count: Any, highs: Any, size: Any) -> Any:
        lagged = cgutils.alloca_once(builder, ir.DoubleType())
        for each in range(2, FEW_LINES + 1):
            with builder.if_then(builder.icmp_signed("==", size, size.type(each))):
                builder.store(_emit_products(builder, lines, count, highs, each), lagged)
        return builder.load(lagged)

    return primitive(types.float64(lines, types.int64, highs, types.int64), emit)


@compiled
def add_few_products(block: Block, count: int, gram: Pairs) -> float:
    """For at most `FEW_LINES`. Return the sum of each residual times the one before."""
    use_widest_vectors()
    return _products_of(block.lines, count, as_floats(gram), block.terms + 1)
