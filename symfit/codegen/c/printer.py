"""Spell SymPy expressions as C."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import sympy
from sympy import Expr, Symbol

from symfit.codegen.source.printer import ATOM, SUM, Printer
from symfit.formula.derivatives.symbolic import Call, Condition
from symfit.formula.language.functions import FUNCTIONS

# What math.h has, by its name in a generated Python module.
LIBRARY = {
    name: name
    for names in (
        "exp expm1 log log10 log2 log1p cbrt sin cos tan atan atan2",
        "sinh cosh tanh asinh acosh atanh erf erfc",
    )
    for name in names.split()
}
LIBRARY |= {f"math.{name}": name for name in ("sqrt", "asin", "acos", "copysign")}
LIBRARY |= {"abs": "fabs", "power": "pow", "gamma_function": "tgamma", "log_gamma": "lgamma"}
_JOINTS = {"&": "&&", "|": "||"}


def number(value: float) -> str:
    if math.isfinite(value):
        return repr(float(value))
    return "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"


class CPrinter(Printer):
    def __init__(
        self,
        parameters: Sequence[Symbol],
        variables: Sequence[Symbol],
        names: Mapping[Symbol, str],
        prefix: str,
    ) -> None:
        super().__init__(parameters, variables, names)
        self.prefix = prefix

    def _spell(self, part: Expr) -> tuple[str, int]:
        if part.is_Pow and part.exp.is_positive:
            return f"pow({self(part.base)}, {part.exp})", ATOM
        if isinstance(part, Condition) and part.spelling in _JOINTS:
            return f" {_JOINTS[part.spelling]} ".join(self(side, ATOM) for side in part.args), SUM
        if part == sympy.pi:
            return number(math.pi), ATOM
        text, binding = super()._spell(part)
        # C divides whole numbers by rounding.
        return f"{text}.0" if part.is_Integer and text.lstrip("-").isdigit() else text, binding

    def _call(self, call: Call) -> tuple[str, int]:
        args = list(map(self, call.args))
        if call.spelling == "where":
            return f"({args[0]} ? {args[1]} : {args[2]})", ATOM
        name = FUNCTIONS[call.spelling].code if call.spelling in FUNCTIONS else call.spelling
        if name not in LIBRARY:
            self.functions.add(name)
        return f"{LIBRARY.get(name, f'{self.prefix}_{name}')}({', '.join(args)})", ATOM
