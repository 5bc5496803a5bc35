"""Spell SymPy expressions as Python, in the order in which a person would write them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache

import sympy
from sympy import Expr, Symbol

from symfit.errors import SymfitError
from symfit.formula.derivatives.symbolic import Call, Condition, Labelled, Literal
from symfit.formula.language.functions import FUNCTIONS

SUM, PRODUCT, POWER, ATOM = range(4)
_DATA, _NUMBER, _FITTED = range(3)
_LAST = 999  # a rank beyond that of any parameter


class Printer:
    """Prints code if given the names to use in it, and otherwise text for people."""

    def __init__(
        self,
        parameters: Sequence[Symbol],
        variables: Sequence[Symbol],
        names: Mapping[Symbol, str] | None = None,
    ) -> None:
        self.rank = {symbol: place for place, symbol in enumerate(parameters)}
        self.data = {symbol: place for place, symbol in enumerate(variables)}
        self.given = {*parameters, *variables}
        self.names = None if names is None else dict(names)
        self.labels: Mapping[str, str] = {}  # other names for some definitions, in text
        self.functions: set[str] = set()  # those that the printed code calls
        # Derivatives repeat large parts of the model many times over.
        self._spell = cache(self._spell)  # type: ignore[method-assign]
        self._symbols = cache(self._symbols)  # type: ignore[method-assign]

    def __call__(self, part: Expr, least: int = SUM) -> str:
        text, binding = self._spell(part)
        binding = min(binding, PRODUCT) if text[0] == "-" else binding
        return f"({text})" if binding < least else text

    def add_variable(self, symbol: Symbol, name: str) -> None:
        assert self.names is not None
        self.names[symbol], self.data[symbol] = name, len(self.data)
        self.given.add(symbol)

    def declare(self, symbol: Symbol, name: str, value: Expr) -> None:
        """A variable of the code, which takes the place in a sum that its value would."""
        assert self.names is not None
        self.names[symbol] = name
        self.rank[symbol] = min(
            (self.rank.get(s, _LAST) for s in value.free_symbols), default=_LAST
        )

    def _spell(self, part: Expr) -> tuple[str, int]:
        if isinstance(part, Labelled):
            return self.labels.get(part.label, part.label), ATOM
        if part.is_Add:
            return self._sum(part), SUM
        if (
            part.is_Mul
            or (part.is_Pow and part.exp.is_negative)
            or (part.is_Rational and part.q > 1)
        ):
            return self._product(part), PRODUCT
        if part.is_Pow:
            return f"{self(part.base, ATOM)}**{part.exp}", POWER
        if isinstance(part, Condition):
            sides = (
                self(side, PRODUCT if isinstance(side, Condition) else SUM) for side in part.args
            )
            return f" {part.spelling} ".join(sides), SUM
        if isinstance(part, Call):
            return self._call(part)
        if part.is_Integer:
            if abs(part) > 1e308:
                raise SymfitError("The formula's numbers multiply to more than float64 holds.")
            return str(part) if abs(part) < 2**53 else repr(float(part)), ATOM
        if self.names is None:
            return str(part), ATOM
        if isinstance(part, Literal):
            return f"{part.name}.0" if part.name.isdigit() else part.name, ATOM
        return "math.pi" if part == sympy.pi else self.names[part], ATOM

    def _call(self, call: Call) -> tuple[str, int]:
        name = call.spelling
        if self.names is not None:
            name = FUNCTIONS[name].code if name in FUNCTIONS else name
            self.functions.add(name)
        elif name == "power":
            return "**".join(self(side, ATOM) for side in call.args), POWER
        spell = self if self.names is None else self.as_float
        return f"{name}({', '.join(map(spell, call.args))})", ATOM

    def as_float(self, part: Expr) -> str:
        """Code that Numba will not type as an integer, which could overflow."""
        text = self(part)
        return f"{text}.0" if text.removeprefix("-").isdigit() else text

    def _symbols(self, part: Expr) -> frozenset[Symbol]:
        if part.is_Symbol and not isinstance(part, Literal):
            return frozenset([part])
        return frozenset().union(*map(self._symbols, part.args))

    def _place(self, part: Expr) -> tuple[int, int]:
        """Known data first, then numbers, then the rest by their first parameter.

        So x - 1.7e9 - t0 is computed in the order that keeps its digits.
        """
        symbols = self._symbols(part)
        ranks = [self.rank[symbol] for symbol in symbols if symbol in self.rank]
        if ranks:
            return _FITTED, min(ranks)
        if symbols:
            return _DATA, min(self.data.get(symbol, len(self.data)) for symbol in symbols)
        return _NUMBER, 0

    def _sum(self, total: Expr) -> str:
        texts = [self(term, PRODUCT) for term in sorted(total.args, key=self._place)]
        if texts[0][0] == "-" and texts[1][0] != "-":
            texts[:2] = texts[1], texts[0]
        return texts[0] + "".join(f" - {t[1:]}" if t[0] == "-" else f" + {t}" for t in texts[1:])

    def _product(self, product: Expr) -> str:
        def order(factor: Expr) -> tuple[int, int]:
            """Numbers, parameters, variables, and then all that is longer: 2*a*x*exp(x)."""
            kind, place = self._place(factor)
            if kind == _NUMBER:
                return 0, 0
            if factor.is_Symbol or (factor.is_Pow and factor.base.is_Symbol):
                return 1 if kind == _FITTED else 2, place
            return 3, place

        number, rest = product.as_coeff_Mul()
        above, below = [sympy.Integer(abs(number.p))], [sympy.Integer(number.q)]
        for factor in sorted(sympy.Mul.make_args(rest), key=order):
            is_divisor = factor.is_Pow and factor.exp.is_negative
            (below if is_divisor else above).append(
                factor.base**-factor.exp if is_divisor else factor
            )
        top, bottom = ([self(f, POWER) for f in side if f != 1] for side in (above, below))
        text = ("-" if number.p < 0 else "") + ("*".join(top) or self(sympy.S.One))
        if len(bottom) > 1:
            return f"{text}/({'*'.join(bottom)})"
        return f"{text}/{bottom[0]}" if bottom else text
