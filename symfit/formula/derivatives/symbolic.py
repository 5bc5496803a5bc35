"""A formula as a SymPy expression that SymPy cannot spoil.

Left alone, SymPy multiplies decimals through parentheses, turns exp(x - 1000.0) into
5e-435*exp(x), and gives abs a complex derivative. So decimals are opaque symbols here, and each
function is a class that knows only its derivative. Build expressions inside `distribute(False)`.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import lru_cache, partial
from typing import Any

import sympy
from sympy import Expr

from symfit.errors import SymfitError
from symfit.formula.language.expression import MAX_EXPONENT
from symfit.formula.language.functions import ARGUMENTS, CONDITIONS, FUNCTIONS, SLOPES
from symfit.formula.language.parse import parse
from symfit.formula.language.tree import Node, evaluate

_EXACT = 1e15  # a double holds every quarter below this, so such a number may be a fraction
_MOST_BITS = 1000  # of a whole number that a double can still take


class Literal(sympy.Symbol):
    """A number as it was typed."""


class Imaginary(Literal):
    """The imaginary unit, which SymPy must not multiply out."""


IMAGINARY = Imaginary("1j")


class StateSymbol(sympy.Symbol):
    """A state, to differentiate for. The column of its observations has the same name."""


class Labelled(sympy.Function):
    """Its second argument is the name by which it is printed."""

    def _eval_evalf(self, precision: int) -> None:
        return None

    @property
    def label(self) -> str:
        return self.args[1].name


class Named(Labelled):
    """A definition's value, and then its name."""

    def _eval_derivative(self, symbol: Expr) -> Expr:
        return self.args[0].diff(symbol)


class Traced(Labelled):
    """A state, or a derivative of one: the sum of all that it depends on, and then its name."""

    def _eval_derivative(self, symbol: Expr) -> Expr:
        return Traced(self.args[0], Literal(f"(d{self.label}/d{symbol})"))


class Call(sympy.Function):
    @property
    def spelling(self) -> str:
        return type(self).__name__

    def fdiff(self, argindex: int = 1) -> Expr:
        rule = FUNCTIONS[self.spelling].derivatives[argindex - 1]
        if rule in SLOPES:
            return CALLS[rule](*self.args)
        return to_sympy(parse(rule).model, dict(zip(ARGUMENTS, self.args)))

    def _eval_evalf(self, precision: int) -> None:
        return None


class Condition(Call):
    def _eval_derivative(self, symbol: Expr) -> Expr:
        return sympy.S.Zero


class ComplexPart(Call):
    """real or imag."""

    @classmethod
    def of(cls, value: Expr) -> Expr:
        """Not `eval`, which would take a name for a common complex part to be real."""
        if value.has(IMAGINARY):
            return cls(value)
        return value if cls.__name__ == "real" else sympy.S.Zero

    def _eval_derivative(self, symbol: Expr) -> Expr:
        return self.of(self.args[0].diff(symbol))


class ComplexTanh(Call):
    """The real rule keeps its digits through abs, which has no complex derivative."""

    spelling = "tanh"

    def fdiff(self, argindex: int = 1) -> Expr:
        return 1 - self**2


class Choice(Call):
    """where, min or max. Only the chosen branch counts, even if the other one is NaN."""

    @classmethod
    def eval(cls, *args: Expr) -> Expr | None:
        return args[-1] if args[-1] == args[-2] else None

    @property
    def condition(self) -> Expr:
        if self.spelling == "where":
            return self.args[0]
        return CALLS[">" if self.spelling == "max" else "<"](*self.args)

    def _eval_derivative(self, symbol: Expr) -> Expr:
        return CALLS["where"](self.condition, *(branch.diff(symbol) for branch in self.args[-2:]))


def _base(name: str) -> type:
    if name in ("real", "imag"):
        return ComplexPart
    return Condition if name in CONDITIONS else Call if FUNCTIONS[name].derivatives[0] else Choice


CALLS: dict[str, Any] = {name: type(name, (_base(name),), {}) for name in [*FUNCTIONS, *CONDITIONS]}
CALLS |= {name: type(name, (Call,), {}) for name in SLOPES}


def _number(text: str) -> Expr:
    if text.endswith("j"):
        return _number(text[:-1]) * IMAGINARY
    value = Fraction(text)
    is_simple = value.denominator in (1, 2, 4) and abs(value) < _EXACT and "e" not in text.lower()
    return sympy.Rational(value.numerator, value.denominator) if is_simple else Literal(text)


def _power(base: Expr, exponent: Expr) -> Expr:
    if not (exponent.is_Rational and exponent.q <= 2 and abs(exponent) <= MAX_EXPONENT):
        return CALLS["power"](base, exponent)
    result = (base if exponent.q == 1 else CALLS["sqrt"](base)) ** exponent.p
    for factor in sympy.Mul.make_args(result):
        is_huge = factor.is_Rational and max(abs(factor.p), factor.q).bit_length() > _MOST_BITS
        if is_huge or (factor.is_Pow and abs(factor.exp) > 10 * MAX_EXPONENT):
            raise SymfitError("The formula's nested powers are too large. Use smaller exponents.")
    return result


def to_sympy(node: Node, names: Mapping[str, Expr], keeps_labels: bool = False) -> Expr:
    value = _unlabelled(node, names, keeps_labels)
    return Named(value, Literal(node.label)) if keeps_labels and node.label else value


def _unlabelled(node: Node, names: Mapping[str, Expr], keeps_labels: bool) -> Expr:
    if node.kind == "name":
        return names[node.text]
    if node.kind == "state":
        causes = sympy.Add(*(names[name] for name in node.names))
        known = names.get(node.text)
        return known if isinstance(known, StateSymbol) else Traced(causes, Literal(node.text))
    if node.kind == "number":
        return _number(node.text)
    if node.kind == "pi":
        return sympy.pi
    is_real_number = not (node.names or node.is_complex)
    if node.kind == "pow" and is_real_number and not 1 / _EXACT < abs(evaluate(node, {})) < _EXACT:
        return Literal(repr(float(evaluate(node, {}))))
    args = [to_sympy(child, names, keeps_labels) for child in node.args]
    if node.text == "tanh" and node.is_complex:
        return ComplexTanh(*args)
    builders: dict[str, Callable[..., Expr]] = {
        "add": sympy.Add,
        "mul": sympy.Mul,
        "neg": operator.neg,
        "inv": lambda divisor: divisor**-1,
        "pow": _power,
    }
    result = (builders.get(node.kind) or CALLS[node.text])(*args)
    if result in (sympy.zoo, sympy.nan):
        raise SymfitError("The formula divides by something that is always zero. Correct it.")
    return result


def _held(function: Callable[..., Expr], *args: Any) -> Expr:
    return function(*args, evaluate=False)


def _sinc_slope(u: Expr) -> Expr:
    slope = (_held(sympy.cos, u) - _held(sympy.sinc, u)) / u
    return _held(sympy.Piecewise, (slope, _held(sympy.Ne, u, 0)), (0, True))


def _erfcx(u: Expr) -> Expr:
    return _held(sympy.exp, u**2) * _held(sympy.erfc, u)


@lru_cache(maxsize=256)  # each derivative of the loss holds every peak again
def _voigt(u: Expr, fwhm_g: Expr, fwhm_l: Expr, slope: str = "") -> Expr:
    """The real part of Faddeeva's function w(z) = erfcx(-i*z), or one of its slopes."""
    s = _held(sympy.Abs, fwhm_g) / (2 * sympy.sqrt(sympy.log(2)))
    z = (u + sympy.I * _held(sympy.Abs, fwhm_l) / 2) / s
    w = _erfcx(-sympy.I * z)
    rise = 2 * sympy.I / sympy.sqrt(sympy.pi) - 2 * z * w
    forms = {
        "": w,
        "u": rise / s,
        "g": -(w + z * rise) / fwhm_g,
        "l": sympy.I * rise * _held(sympy.sign, fwhm_l) / (2 * s),
    }
    return _held(sympy.re, forms[slope]) / (s * sympy.sqrt(sympy.pi))


# Functions that SymPy lacks, in terms of those that it has.
_REWRITTEN: dict[str, Callable[..., Expr]] = {
    "expm1": lambda u: _held(sympy.exp, u) - 1,
    "log1p": lambda u: _held(sympy.log, 1 + u),
    "log10": lambda u: _held(sympy.log, u) / sympy.log(10),
    "log2": lambda u: _held(sympy.log, u) / sympy.log(2),
    "cbrt": lambda u: _held(sympy.sign, u) * sympy.cbrt(_held(sympy.Abs, u)),
    "sqrt": sympy.sqrt,
    "sinc_slope": _sinc_slope,
    "erfcx": _erfcx,
    "erfcx_slope": lambda u: 2 * u * _erfcx(u) - 2 / sympy.sqrt(sympy.pi),
    "gamma_slope": lambda u: _held(sympy.gamma, u) * _held(sympy.polygamma, 0, u),
    "lgamma": lambda u: _held(sympy.re, _held(sympy.loggamma, u)),
    "digamma": lambda u: _held(sympy.polygamma, 0, u),
    "voigt_profile": _voigt,
    **{f"voigt_slope_{slope}": partial(_voigt, slope=slope) for slope in "ugl"},
    "where": lambda condition, a, b: _held(sympy.Piecewise, (a, condition), (b, True)),
}
_RENAMED: dict[str, Callable[..., Expr]] = {
    "abs": sympy.Abs,
    "real": sympy.re,
    "imag": sympy.im,
    "lambertw": sympy.LambertW,
    "power": sympy.Pow,
    "min": sympy.Min,
    "max": sympy.Max,
    "<": sympy.Lt,
    "<=": sympy.Le,
    ">": sympy.Gt,
    ">=": sympy.Ge,
    "==": sympy.Eq,
    "!=": sympy.Ne,
    "&": sympy.And,
    "|": sympy.Or,
}


def to_standard(expression: Expr, digits: int = 15) -> Expr:
    """The same expression in SymPy's own functions and floats, for users to work with."""
    if expression == IMAGINARY:
        return sympy.I
    if isinstance(expression, Traced):
        return sympy.Function(expression.label)(*sympy.Add.make_args(expression.args[0]))
    if isinstance(expression, Named):
        return to_standard(expression.args[0], digits)
    if isinstance(expression, Literal):
        return sympy.Float(expression.name, max(digits, len(expression.name)))
    if not expression.args or isinstance(expression, sympy.Indexed):
        return expression
    args = [to_standard(child, digits) for child in expression.args]
    if expression.is_Mul and len(args) == 2 and args[0].is_Number and args[1].is_Add:
        return _held(sympy.Mul, *args)
    if not isinstance(expression, Call):
        return expression.func(*args)
    name = expression.spelling
    if name in _REWRITTEN:
        return _REWRITTEN[name](*args)
    return _held(_RENAMED.get(name) or getattr(sympy, name), *args)
