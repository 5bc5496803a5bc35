"""Numbers with 32 digits, held as the unevaluated sum of two doubles.

They take the ordinary operators, and a double converts to one, so the linear algebra is written
once for both precisions.
"""

import operator
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    make_attribute_wrapper,
    models,
    register_model,
    type_callable,
)

from symfit.engine.layout import Number
from symfit.engine.machine import compiled, fma, negated, primitive


class PairType(types.Type):
    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if other == types.float64 else None


pair_type = PairType("Pair")
_PARTS = [("high", types.float64), ("low", types.float64)]
register_model(PairType)(lambda manager, kind: models.StructModel(manager, kind, _PARTS))
make_attribute_wrapper(PairType, "high", "high")
make_attribute_wrapper(PairType, "low", "low")


@lower_cast(types.float64, PairType)
def _widen(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    return cgutils.make_anonymous_struct(builder, [value, value.type(0)])


@intrinsic
def pair(_: Any, high: Any, low: Any) -> Any:
    return primitive(
        pair_type(types.float64, types.float64),
        lambda builder, *parts: cgutils.make_anonymous_struct(builder, parts),
    )


@intrinsic
def rounded(_: Any, value: Any) -> Any:
    """The nearest double to a pair or a double."""
    return primitive(types.float64(pair_type), lambda builder, a: builder.extract_value(a, 0))


@intrinsic
def fitting(_: Any, place: Any, value: Any) -> Any:
    """A pair in the precision of what `place` points to."""
    return primitive(
        place.dtype(place, pair_type),
        lambda builder, _, a: a if place.dtype == pair_type else builder.extract_value(a, 0),
    )


@compiled
def exact_sum(a: Number, b: Number) -> tuple[Number, Number]:
    """a + b as rounded, and what the rounding lost."""
    high = a + b
    b_kept = high - a
    return high, (a - (high - b_kept)) + (b - b_kept)


@compiled
def exact_product(a: Number, b: Number) -> tuple[Number, Number]:
    """a * b as rounded, and what the rounding lost."""
    high = a * b
    return high, fma(a, b, negated(high))


def _add(a: Number, b: Number) -> Number:
    high, low = exact_sum(a.high, b.high)
    high, low = exact_sum(high, low + (a.low + b.low))
    return pair(high, low)


def _subtract(a: Number, b: Number) -> Number:
    return a + pair(-b.high, -b.low)


def _multiply(a: Number, b: Number) -> Number:
    high, low = exact_product(a.high, b.high)
    low = fma(a.high, b.low, fma(a.low, b.high, low))
    return pair(high + low, low - ((high + low) - high))


def _divide(a: Number, b: Number) -> Number:
    quotient = a.high / b.high
    return pair(quotient, 0.0) + (a - b * quotient).high / b.high


def _define_operator(body: Callable[..., Any], *functions: Callable[..., Any]) -> None:
    signature = pair_type(pair_type, pair_type)
    for function in functions:
        type_callable(function)(lambda _: lambda a, b: signature if pair_type in (a, b) else None)
        lower_builtin(function, pair_type, pair_type)(
            lambda context, builder, _, args: context.compile_internal(
                builder, body, signature, args
            )
        )


_define_operator(_add, operator.add, operator.iadd)
_define_operator(_subtract, operator.sub, operator.isub)
_define_operator(_multiply, operator.mul, operator.imul)
_define_operator(_divide, operator.truediv)
