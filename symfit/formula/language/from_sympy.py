"""Spell a SymPy expression or equation as a formula, which is then read like any other."""

from __future__ import annotations

from typing import Any

import sympy
from sympy.printing.str import StrPrinter

from symfit.errors import SymfitError

_NAMES = {"Abs": "abs", "re": "real", "im": "imag", "arg": "angle", "conjugate": "conj"}
_NAMES |= {"loggamma": "lgamma", "LambertW": "lambertw", "Min": "min", "Max": "max"}
_RECIPROCALS = {"cot": "tan", "sec": "cos", "csc": "sin", "coth": "tanh", "sech": "cosh"}


class _Printer(StrPrinter):
    def _print(self, expr: Any, **settings: Any) -> str:
        name = type(expr).__name__
        if name in _NAMES or name in _RECIPROCALS:
            args = ", ".join(map(self._print, expr.args))
            return (
                f"{_NAMES[name]}({args})" if name in _NAMES else f"(1/{_RECIPROCALS[name]}({args}))"
            )
        return super()._print(expr, **settings)

    def _print_Symbol(self, symbol: Any) -> str:
        if not symbol.name.isidentifier() or symbol.name in ("pi", "π", "and", "or"):
            raise SymfitError(f"The symbol {symbol.name!r} cannot be a name here. Rename it.")
        return symbol.name

    _print_Dummy = _print_Symbol

    def _print_Float(self, number: Any) -> str:
        return repr(float(number))

    def _print_ImaginaryUnit(self, _: Any) -> str:
        return "1j"

    def _print_Exp1(self, _: Any) -> str:
        return "exp(1)"

    def _print_Relational(self, test: Any) -> str:
        return f"{self._print(test.lhs)} {test.rel_op} {self._print(test.rhs)}"

    def _print_And(self, tests: Any) -> str:
        return " & ".join(f"({self._print(test)})" for test in tests.args)

    def _print_Or(self, tests: Any) -> str:
        return " | ".join(f"({self._print(test)})" for test in tests.args)

    def _print_Heaviside(self, step: Any) -> str:
        u, middle = map(self._print, step.args)
        return f"where({u} > 0, 1, where({u} < 0, 0, {middle}))"

    def _print_Piecewise(self, cases: Any) -> str:
        *others, (last, test) = cases.args
        if test != sympy.true:
            raise SymfitError("A Piecewise needs a value for all other rows. End it in (…, True).")
        text = self._print(last)
        for value, test in reversed(others):
            text = f"where({self._print(test)}, {self._print(value)}, {text})"
        return text


def text_of(model: Any) -> str:
    """A list of equations is a model of several statements."""
    if isinstance(model, list | tuple):
        return "; ".join(map(text_of, model))
    if isinstance(model, sympy.Eq):
        return " = ".join(map(text_of, model.args))
    return _Printer().doprint(model)
