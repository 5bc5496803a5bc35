"""Expand a model that is linear in its parameters in monomials that can be centred.

The model is a polynomial in its features: the variables, and whatever else does not multiply
out, such as sin(x) or 1/x. Moving a feature's origin to the middle of the data turns each
monomial into a sum of lower ones, by the binomial theorem. That sum is recorded exactly, so the
engine can solve in the centred monomials and map back to the parameters.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import sympy
from sympy import Expr

from symfit.formula.derivatives.calculus import Calculus
from symfit.formula.derivatives.symbolic import Condition, Literal, to_standard

MAX_MONOMIALS = 400
_HUGE = 1e300  # a factor beyond it, or its inverse, has no room left in a double
# Centring brings in the lower monomials. Past so many for each parameter, and so many more, the
# pass would be several times slower, and the model is left as it is.
_LOWER_EACH, _LOWER_SPARE = 3, 24
NEVER, IF_FAR, ALWAYS = range(3)

Powers = tuple[int, ...]


@dataclass(frozen=True)
class Basis:
    features: list[Expr]
    origins: list[float]  # what the formula itself subtracts from each, as in (x - 2000)**2
    centring: list[int]  # when to move each origin to the middle of the data
    monomials: list[Powers]  # 1, then each feature, then products
    recipes: list[tuple[int, int]]  # two earlier monomials whose product each one is
    # (parameter, monomial, monomial of the shift, factor); the part with no parameter comes last.
    entries: list[tuple[int, int, int, Fraction]]


class _TooLarge(Exception):
    pass


def find_basis(calculus: Calculus) -> Basis | None:
    """The basis, or None if the model is not linear or multiplies out to too many monomials."""
    if not all(calculus.is_linear):
        return None
    known = calculus.model.xreplace(dict.fromkeys(calculus.parameters, sympy.S.Zero))
    parts, variables = [*calculus.derivatives, known], set(calculus.variables)
    found = {feature for part in parts for feature in _features(part, variables)}
    features = [v for v in calculus.variables if v in found]
    features += sorted(found - variables, key=sympy.default_sort_key)
    if len(features) >= MAX_MONOMIALS:
        return None
    try:
        origins = [_origin(feature, calculus.model, variables) for feature in features]
        ring, *generators = sympy.ring([sympy.Dummy() for _ in features], sympy.QQ)
        shifted = {
            f: g + sympy.QQ(*o.as_integer_ratio()) for f, g, o in zip(features, generators, origins)
        }
        polynomials = [_expand(part, ring, shifted) for part in parts]
    except _TooLarge:
        return None

    used = {powers for polynomial in polynomials for powers in polynomial}
    lowered = _with_lower(used, limit=_LOWER_EACH * len(parts) + _LOWER_SPARE)
    centring = [
        NEVER if lowered is None else ALWAYS if any(p[f] and sum(p) > 1 for p in used) else IF_FAR
        for f in range(len(features))
    ]
    index, recipes = _number_monomials(lowered or used, len(features))
    if len(index) > MAX_MONOMIALS:
        return None
    entries = []
    for j, polynomial in enumerate(polynomials):
        for powers, coefficient in polynomial.items():
            for lower in [powers] if lowered is None else _lower(powers):
                shift = tuple(a - b for a, b in zip(powers, lower))
                factor = Fraction(int(coefficient.numerator), int(coefficient.denominator))
                factor *= math.prod(map(math.comb, powers, lower))
                entries.append((j, index[lower], index[shift], factor))
    if any(abs(entry[3]) > _HUGE for entry in entries):
        return None
    return Basis(features, origins, centring, list(index), recipes, entries)


def _multiplies_out(part: Expr) -> bool:
    return bool(part.is_Add or part.is_Mul or (part.is_Pow and part.exp.is_positive))


def _features(part: Expr, variables: set[Expr]) -> Iterator[Expr]:
    if _multiplies_out(part):
        for child in part.args:
            yield from _features(child, variables)
    elif part.free_symbols & variables:
        yield part


def _constant(part: Expr) -> Any:
    """The value of a part with no names, as a fraction good to 40 digits."""
    if isinstance(part, Literal):
        return sympy.Rational(part.name)
    for inner in part.args:  # from the inside out, so that no huge number reaches exp
        if not isinstance(inner, Condition):
            _constant(inner)
    try:
        value = part if part.is_Rational else to_standard(part, 40).evalf(40)
    except (ArithmeticError, TypeError, ValueError):
        raise _TooLarge from None
    if not (value.is_Rational or (value.is_Float and 1 / _HUGE < abs(value) < _HUGE)):
        raise _TooLarge
    return sympy.Rational(value)


def _origin(feature: Expr, model: Expr, variables: set[Expr]) -> float:
    """The c of the highest power of (feature - c)."""
    for power in sorted(model.atoms(sympy.Pow), key=lambda p: (-p.exp, sympy.default_sort_key(p))):
        constant, rest = power.base.as_independent(feature, as_Add=True)
        slope = rest / feature
        if power.exp > 0 and rest != 0 and not (constant + slope).free_symbols & variables:
            names = (constant + slope).free_symbols
            if all(isinstance(name, Literal) for name in names):
                return float(_constant(-constant / slope))
    return 0.0


def _expand(part: Expr, ring: Any, features: dict[Expr, Any]) -> Any:
    if part in features:
        return features[part]
    if not _multiplies_out(part):
        return ring(_constant(part))
    if part.is_Add:
        return sum((_expand(term, ring, features) for term in part.args), ring.zero)
    if part.is_Pow:
        factors = [_expand(part.base, ring, features)] * int(part.exp)
    else:
        factors = [_expand(child, ring, features) for child in part.args]
    product = ring.one
    for factor in factors:
        product *= factor
        if len(product) > MAX_MONOMIALS:
            raise _TooLarge
    return product


def _lower(powers: Powers) -> Iterator[Powers]:
    return itertools.product(*(range(power + 1) for power in powers))


def _with_lower(used: set[Powers], limit: int) -> set[Powers] | None:
    found: set[Powers] = set()
    for powers in used:
        found.update(itertools.islice(_lower(powers), limit + 1))
        if len(found) > limit:
            return None
    return found


def _number_monomials(
    wanted: set[Powers], features: int
) -> tuple[dict[Powers, int], list[tuple[int, int]]]:
    """Order the monomials so that each is a product of two before it, adding any in between."""
    index = {(0,) * features: 0}
    index |= {tuple(int(f == g) for g in range(features)): 1 + f for f in range(features)}
    recipes = [(0, 0)] * len(index)

    def place(powers: Powers) -> int:
        if powers not in index:
            left = tuple(power // 2 for power in powers)
            if not any(left):
                left = tuple(int(f == powers.index(1)) for f in range(features))
            recipes.append((place(left), place(tuple(a - b for a, b in zip(powers, left)))))
            index[powers] = len(index)
        return index[powers]

    for powers in sorted(wanted, key=lambda powers: (sum(powers), powers[::-1])):
        place(powers)
    return index, recipes
