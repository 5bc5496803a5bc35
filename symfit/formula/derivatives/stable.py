"""Rewrite the parts of a formula that cancel, such as 1 - exp(u), in forms that keep their digits.

Each rewrite is an identity, and changes only the part that it names, so that the generated code
still reads like the formula.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from functools import partial

from sympy import Add, Expr, Mul, S

from symfit.formula.derivatives.symbolic import CALLS, Call


class exprel(Call):
    """(exp(u) - 1)/u. Differentiated as a quotient, it would cancel near u = 0."""

    def fdiff(self, argindex: int = 1) -> Expr:
        return exprel_slope(*self.args)


class exprel_slope(Call):
    """The derivative of `exprel`."""


def _root_less_one(u: Expr) -> Expr | None:
    return (u - 1) / (CALLS["sqrt"](u) + 1) if S.One in Add.make_args(u) else None


# f(u) + constant, by the function and the constant.
_SUMS: dict[tuple[str, int], Callable[[Expr], Expr | None]] = {
    ("exp", -1): CALLS["expm1"],
    ("cos", -1): lambda u: -2 * CALLS["sin"](u / 2) ** 2,
    ("cosh", -1): lambda u: 2 * CALLS["sinh"](u / 2) ** 2,
    ("erf", -1): lambda u: -CALLS["erfc"](u),
    ("erf", 1): lambda u: CALLS["erfc"](-u),
    ("sqrt", -1): _root_less_one,
}
_BASES = {"log": None, "log2": 2, "log10": 10}


def _stable_sum(total: Expr) -> Expr:
    """Join c*f(u) with the c or -c beside it."""
    for term in total.args:
        for call in Mul.make_args(term):
            for (name, constant), form in _SUMS.items():
                if not isinstance(call, CALLS[name]):
                    continue
                scale = Mul(*(factor for factor in Mul.make_args(term) if factor != call))
                partner = constant * scale
                if partner in total.args and (joined := form(call.args[0])) is not None:
                    others = (each for each in total.args if each not in (term, partner))
                    return _stable_part(Add(_stable_part(scale * joined), *others))
    return total


def _scale_and_pair(total: Expr) -> tuple[Expr, Expr, Expr] | None:
    """c, a and b, where the sum is c*a - c*b, and a and b have no factor in common."""
    if not total.is_Add or len(total.args) != 2:
        return None
    first, second = total.args
    common = Mul(*(each for each in Mul.make_args(first) if each in Mul.make_args(second)))
    number, rest = (first / common).as_coeff_Mul()
    return number * common, rest, -second / (number * common)


def _opposite(part: Expr) -> Expr:
    return Add(*(-term for term in Add.make_args(part)))


def _exponentials_over(a: Expr, b: Expr, divisor: Expr) -> Expr | None:
    """(exp(u) - exp(v))/divisor, if the divisor is a factor of u - v."""
    if not (isinstance(a, CALLS["exp"]) and isinstance(b, CALLS["exp"])):
        return None
    (u,), (v,) = a.args, b.args
    gap = u + _opposite(v)
    scale, left, right = _scale_and_pair(gap) or (S.One, gap, S.Zero)
    above, below = (left - right).as_numer_denom()
    gap = scale * above / below
    if divisor in Mul.make_args(gap):
        rate = gap / divisor
    elif _opposite(divisor) in Mul.make_args(gap):
        rate = -gap / _opposite(divisor)
    else:
        return None
    # The larger exponential is taken out, so that the other factor cannot overflow.
    choose = partial(CALLS["where"], CALLS[">"](gap, 0))
    return rate * CALLS["exp"](choose(u, v)) * exprel(choose(-gap, gap))


def _power_over(a: Expr, b: Expr, divisor: Expr) -> Expr | None:
    """(x**p - 1)/divisor, if the divisor is a factor of p, or is x - 1."""
    if not (isinstance(a, CALLS["power"]) and b == 1):
        return None
    base, exponent = a.args
    logarithm = _stable_part(CALLS["log"](base))
    if divisor in Mul.make_args(exponent):
        stable = exponent / divisor * logarithm * exprel(exponent * logarithm)
    elif divisor in Mul.make_args(base - 1):
        stable = CALLS["expm1"](exponent * logarithm) / divisor
    else:
        return None
    # A whole power has a value where its base has no logarithm.
    return CALLS["where"](CALLS[">"](base, 0), stable, (a - 1) / divisor)


def _stable_quotient(product: Expr) -> Expr:
    """Join a difference with the divisor that vanishes where it does.

    Without such a divisor the lost digits are too small to show, and the plain form is quicker.
    """
    inverses = [each for each in product.args if each.is_Pow and each.exp == -1]
    for factor, inverse in itertools.product(product.args, inverses):
        if inverse.base.is_number or (parts := _scale_and_pair(factor)) is None:
            continue
        scale, a, b = parts
        for form, (sign, pair) in itertools.product(_QUOTIENTS, ((1, (a, b)), (-1, (b, a)))):
            if (joined := form(*pair, inverse.base)) is not None:
                others = (each for each in product.args if each not in (factor, inverse))
                return _stable_part(Mul(*others, sign, scale, joined))
    return product


_QUOTIENTS = _exponentials_over, _power_over


def _stable_product(product: Expr) -> Expr:
    """Write expm1(u) as u*exprel(u) where a factor of that u is divided out again."""
    for factor in product.args:
        call, power = factor.as_base_exp()
        if not isinstance(call, CALLS["expm1"]):
            continue
        u = call.args[0]
        parts = (part for part in Mul.make_args(u) if not part.is_number)
        if any(part**-power in product.args for part in parts):
            others = (each for each in product.args if each != factor)
            return _stable_part(Mul(*others, u**power, exprel(u) ** power))
    return _stable_quotient(product)


def _stable_part(part: Expr) -> Expr:
    if part.is_Add:
        return _stable_sum(part)
    if part.is_Mul:
        return _stable_product(part)
    if isinstance(part, Call) and part.spelling in _BASES:
        if part.args[0].is_Add and S.One in part.args[0].args:
            base = _BASES[part.spelling]
            return CALLS["log1p"](part.args[0] - 1) / (CALLS["log"](base) if base else 1)
    return part


def without_cancellation(model: Expr) -> Expr:
    if not model.args:
        return model
    args = tuple(map(without_cancellation, model.args))
    return _stable_part(model if args == model.args else model.func(*args))


def in_public_functions(model: Expr) -> Expr:
    """A stable form in the functions that a formula may call."""
    return model.replace(exprel, lambda u: CALLS["expm1"](u) / u)
