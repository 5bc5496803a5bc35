"""Numbers with 32 digits, held as the unevaluated sum of two doubles.

They take the ordinary operators, and a double converts to one, so the linear algebra is written
once for both precisions. The sums and products are those of Dekker (1971). The high half of a sum
is the nearest double; that of a product may be a last digit off.
"""

from __future__ import annotations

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

from symfit.engine.core.jit import inlined
from symfit.engine.core.record import Number


def primitive(signature: Any, emit: Callable[..., Any]) -> Any:
    """What a Numba intrinsic returns, from a function of the builder and the arguments."""
    return signature, lambda context, builder, _, args: emit(builder, *args)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a*b + c with one rounding."""
    return primitive(a(a, a, a), lambda builder, *args: builder.fma(*args))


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


@inlined
def _exact_sum(a: float, b: float) -> tuple[float, float]:
    """a + b as rounded, and what the rounding lost."""
    high = a + b
    b_kept = high - a
    return high, (a - (high - b_kept)) + (b - b_kept)


@inlined
def exact_difference(a: float, b: float) -> Number:
    high, low = _exact_sum(a, -b)
    return pair(high, low)


@inlined
def scaled_pair(a: Number, factor: float) -> Number:
    """As `a * factor`, without the work on a low half of zero."""
    high = a.high * factor
    return pair(high, fma(a.low, factor, fma(a.high, factor, -high)))


@inlined
def add_product(total: Number, a: Number, b: Number) -> Number:
    """total + a*b, for a long sum (Ogita, Rump and Oishi, 2005).

    The low half only gathers what was lost, so the nearest double takes `both_halves`.
    """
    product = a * b
    high, lost = _exact_sum(total.high, product.high)
    return pair(high, total.low + (lost + product.low))


@inlined
def both_halves(a: Number) -> float:
    return a.high + a.low


def _add(a: Number, b: Number) -> Number:
    high, low = _exact_sum(a.high, b.high)
    low += a.low + b.low
    return pair(high + low, low - ((high + low) - high))


def _subtract(a: Number, b: Number) -> Number:
    return a + pair(-b.high, -b.low)


def _multiply(a: Number, b: Number) -> Number:
    high = a.high * b.high
    return pair(high, fma(a.high, b.low, fma(a.low, b.high, fma(a.high, b.high, -high))))


def _divide(a: Number, b: Number) -> Number:
    quotient = a.high / b.high
    return pair(quotient, 0.0) + (a - b * quotient).high / b.high


def _define_operator(body: Callable[..., Any], *functions: Callable[..., Any]) -> None:
    signature, jitted = pair_type(pair_type, pair_type), inlined(body)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        dispatcher = types.Dispatcher(jitted)
        call = dispatcher.get_call_type(context.typing_context, signature.args, {})
        return context.get_function(dispatcher, call)(builder, args)

    for function in functions:
        type_callable(function)(lambda _: lambda a, b: signature if pair_type in (a, b) else None)
        lower_builtin(function, pair_type, pair_type)(emit)


_define_operator(_add, operator.add, operator.iadd)
_define_operator(_subtract, operator.sub, operator.isub)
_define_operator(_multiply, operator.mul, operator.imul)
_define_operator(_divide, operator.truediv)
