"""Turn expressions into statements of real arithmetic, which vectorise.

A definition becomes a statement with its own name, and so does whatever several expressions have
in common. A complex value is carried as its two halves.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

import sympy
from sympy import Add, Expr, S

from symfit.codegen.source.printer import Printer
from symfit.formula.derivatives.symbolic import (
    CALLS,
    IMAGINARY,
    Call,
    ComplexPart,
    Condition,
    Named,
    to_sympy,
)
from symfit.formula.language.parse import parse

# Each function of a + 1j*b. The root is Kahan's (1987), which does not cancel in either half.
_RULES = {
    "reciprocal": "size = 1/(a**2 + b**2); re = a*size; im = -b*size",
    "exp": "size = exp(a); re = size*cos(b); im = size*sin(b)",
    "log": "re = log(a**2 + b**2)/2; im = atan2(b, a)",
    "log10": "re = log10(a**2 + b**2)/2; im = atan2(b, a)/log(10)",
    "sqrt": """
        larger = sqrt((sqrt(a**2 + b**2) + abs(a))/2)
        smaller = where(larger > 0, abs(b)/(2*larger), larger)
        re = where(a < 0, smaller, larger)
        im = where(b < 0, -1, 1)*where(a < 0, larger, smaller)""",
    "sin": "re = sin(a)*cosh(b); im = cos(a)*sinh(b)",
    "cos": "re = cos(a)*cosh(b); im = -sin(a)*sinh(b)",
    "sinh": "re = sinh(a)*cos(b); im = cosh(a)*sin(b)",
    "cosh": "re = cosh(a)*cos(b); im = sinh(a)*sin(b)",
    "tanh": """
        fall = expm1(-2*abs(a))
        size = 1/(fall**2 + 4*exp(-2*abs(a))*cos(b)**2)
        re = where(a < 0, 1, -1)*fall*(2 + fall)*size
        im = 4*exp(-2*abs(a))*sin(b)*cos(b)*size""",
}
# The same where a is 0, as it is in 1j*w, if that is quicker.
_RULES_ON_AXIS = {
    "reciprocal": "re = 0; im = -1/b",
    "exp": "re = cos(b); im = sin(b)",
    "sqrt": "size = sqrt(abs(b)/2); re = size; im = where(b < 0, -size, size)",
    "log": "re = log(abs(b)); im = where(b < 0, -pi/2, pi/2)",
}


class Halves(NamedTuple):
    real: Expr
    imag: Expr = S.Zero


class Steps:
    """The statements of one generated function."""

    def __init__(self, code: Printer, fresh: Callable[[str], str]) -> None:
        self._code, self._fresh = code, fresh
        self._known: dict[Expr, Halves] = {IMAGINARY: Halves(S.Zero, S.One)}
        self._symbols: dict[Expr, Expr] = {}  # that stand for real values
        self._numbers = itertools.count(1)
        self.statements: list[tuple[str, str]] = []

    def result(self, expression: Expr) -> str:
        """Code for a real value, after the statements so far."""
        return self._code.as_float(self._halves(expression).real)

    def results(self, expressions: Sequence[Expr]) -> list[str]:
        """The same for several, which compute what they have in common once."""
        common, rest = sympy.cse(
            expressions, (sympy.Dummy() for _ in itertools.count()), order="none"
        )
        # A name for -x, 1/x, x**2 or x < 1 hides the formula, and the compiler shares those anyway.
        trivial: dict[Expr, Expr] = {}
        everything = (*(value for _, value in common), *rest)
        labels = {part.args[0]: part for whole in everything for part in whole.atoms(Named)}
        for symbol, value in common:
            value = value.xreplace(trivial)
            is_reciprocal = value.is_Pow and value.base in self._code.given and value.exp == -1
            is_monomial = value.is_Pow and value.base in self._code.data and value.exp > 0
            is_test = isinstance(value, Condition) and all(side.is_Atom for side in value.args)
            if named := labels.get(symbol):
                self._known[symbol] = self._kept(self._halves(value), named.label)
                self._known[named] = self._known[symbol]
            elif (-value).is_Atom or is_reciprocal or is_monomial or is_test:
                trivial[symbol] = value
            else:
                self._known[symbol] = self._kept(self._halves(value))
        return [self.result(expression.xreplace(trivial)) for expression in rest]

    def needed_for(self, results: Sequence[str]) -> list[tuple[str, str]]:
        """The statements, without the halves of complex values that nothing came to use."""
        used, kept = set(re.findall(r"\w+", " ".join(results))), []
        for name, code in reversed(self.statements):
            if name in used:
                kept.append((name, code))
                used.update(re.findall(r"\w+", code))
        return kept[::-1]

    def _assigned(self, name: str, value: Expr) -> Expr:
        symbol, name = sympy.Dummy(), self._fresh(name)
        self.statements.append((name, self._code.as_float(value)))
        self._code.declare(symbol, name, value)
        self._symbols[value] = symbol
        return symbol

    def _kept(self, value: Halves, name: str = "") -> Halves:
        """The value in variables, so that it can be used more than once."""
        if name and value.imag == 0:
            return Halves(self._assigned(name, value.real))
        halves = [self._symbols.get(half, half) for half in value]
        is_long = [not (half.is_Atom or (-half).is_Atom) for half in halves]
        if any(is_long):
            name = name or f"t{next(self._numbers)}"
        for i, ending in enumerate(("", "") if value.imag == 0 else ("_re", "_im")):
            if is_long[i]:
                halves[i] = self._assigned(name + ending, halves[i])
        return Halves(*halves)

    def _halves(self, part: Expr) -> Halves:
        if part not in self._known:
            self._known[part] = self._split(part)
        return self._known[part]

    def _split(self, part: Expr) -> Halves:
        if isinstance(part, Named):
            return self._kept(self._halves(part.args[0]), part.label)
        args = [self._halves(child) for child in part.args]
        if isinstance(part, ComplexPart):
            return Halves(getattr(args[0], part.spelling))
        if all(arg.imag == 0 for arg in args):
            reals = tuple(arg.real for arg in args)
            return Halves(part if reals == part.args else part.func(*reals))
        if part.is_Add:
            return Halves(*(Add(*halves) for halves in zip(*args)))
        if part.is_Mul:
            return self._product(args)
        if part.is_Pow:
            return self._whole_power(part.base, int(part.exp))
        assert isinstance(part, Call)
        if part.spelling == "where":
            return Halves(*(part.func(args[0].real, *sides) for sides in zip(*args[1:])))
        if part.spelling == "power":
            logarithm = self._kept(self._halves(CALLS["log"](part.args[0])))
            return self._function("exp", self._product([args[1], logarithm]))
        if part.spelling == "tan":
            real, imag = self._function("tanh", Halves(-args[0].imag, args[0].real))
            return Halves(imag, -real)
        return self._function(part.spelling, args[0])

    def _product(self, factors: Sequence[Halves]) -> Halves:
        def times(left: Halves, right: Halves) -> Halves:
            a, b = left if 0 in right else self._kept(left)
            c, d = right if 0 in left else self._kept(right)
            return Halves(a * c - b * d, a * d + b * c)

        # Those that lie on an axis come first, since their product is again a single term.
        return reduce(times, sorted(factors, key=lambda factor: 0 not in factor))

    def _whole_power(self, base: Expr, exponent: int) -> Halves:
        if exponent == -1:
            return self._function("reciprocal", self._halves(base))
        half = int(exponent / 2)
        roots = [self._kept(self._halves(base**each)) for each in (half, exponent - half)]
        return self._product(roots)

    def _function(self, name: str, argument: Halves) -> Halves:
        rule = _RULES_ON_AXIS.get(name, _RULES[name]) if argument.real == 0 else _RULES[name]
        values = dict(zip("ab", self._kept(argument)))
        for statement in parse(rule).statements:
            value = to_sympy(statement.right, values)
            is_result = statement.name in ("re", "im")
            values[str(statement.name)] = value if is_result else self._kept(Halves(value)).real
        return self._kept(Halves(values["re"], values["im"]))
