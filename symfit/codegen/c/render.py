"""Fill the C template with a model's derivatives."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sympy import Expr, Symbol
from sympy.core.parameters import distribute

from symfit.codegen.c.names import Namer, commented, identifier
from symfit.codegen.c.pieces import translated
from symfit.codegen.c.printer import LIBRARY, CPrinter, number
from symfit.codegen.source.environment import environment
from symfit.codegen.source.steps import Steps
from symfit.codegen.source.wrapping import WIDTH
from symfit.errors import SymfitError
from symfit.formula.derivatives.calculus import differentiate, symbols_of
from symfit.formula.derivatives.symbolic import to_sympy
from symfit.formula.equation import Equation
from symfit.formula.language.system import System
from symfit.formula.language.tree import Node

_GLUE = "\0"  # stands for a space at which no line may end


class Fit(NamedTuple):
    """What the file keeps of a fit."""

    params: Mapping[str, float]
    remarks: Sequence[str]  # for the opening comment; users' text may be in them
    centred: Node | None  # the curve in a form that keeps its digits, where the formula would not


class _Prefixed(Namer):
    """Keeps clear of the file's own names too, which all have one prefix."""

    def __init__(self, taken: Sequence[str], prefix: str) -> None:
        super().__init__(taken)
        self.prefix = prefix

    def __call__(self, wanted: str) -> str:
        is_own = identifier(wanted).lower().startswith(f"{self.prefix}_".lower())
        return super().__call__(
            f"{'w' if self.prefix[0] in 'vV' else 'v'}{wanted}" if is_own else wanted
        )


def _wrapped(line: str) -> str:
    """Break a long statement before its signs, or after its commas."""
    if len(line) <= WIDTH or not line.startswith("    ") or line.lstrip().startswith("/*"):
        return line
    code, opening, comment = line.partition("  /*")
    glued = re.sub(r" ([-+?:]) ", f" \\1{_GLUE}", code)
    rows = textwrap.fill(
        glued, WIDTH, subsequent_indent=" " * 8, break_long_words=False, break_on_hyphens=False
    )
    return rows.replace(_GLUE, " ") + opening + comment


def check_stateless(system: System | None) -> None:
    if system:
        raise SymfitError(
            "Differential equations cannot be written as C. Use a name ending in .py."
        )


def render_c(equation: Equation, stem: str, fit: Fit | None) -> str:
    check_stateless(equation.system)
    calculus, prefix = differentiate(equation), identifier(stem).rstrip("_")
    fresh = _Prefixed(["p", "d", *LIBRARY.values()], prefix)
    names = {symbol: fresh(symbol.name) for symbol in (*calculus.variables, *calculus.parameters)}
    code = CPrinter(calculus.parameters, calculus.variables, names, prefix)
    variables = [names[Symbol(name)] for name in equation.columns]

    def function(expressions: list[Expr]) -> dict[str, Any]:
        steps = Steps(code, _Prefixed(list(fresh.taken), prefix))
        results = steps.results(expressions) if expressions[1:] else [steps.result(expressions[0])]
        statements = steps.needed_for(results)
        used = set(re.findall(r"\w+", " ".join([*results, *(value for _, value in statements)])))
        unpacked = [(names[p], j) for j, p in enumerate(calculus.parameters) if names[p] in used]
        unused = [name for name in variables if name not in used]
        return {"unpacked": unpacked, "unused": unused, "steps": statements, "results": results}

    with distribute(False):
        model = function([calculus.safe_model])
        derivatives = function([calculus.safe_model, *calculus.safe_derivatives])
        centred = fit and fit.centred and function([to_sympy(fit.centred, symbols_of(equation))])
    kinds = ["double"] * len(equation.variables) + ["int"]
    parts = Namer([f"{prefix}_PARAMETERS".upper()])
    text = (
        environment()
        .get_template("model.c.jinja")
        .render(
            prefix=prefix,
            statements=list(map(commented, str(equation).split("; "))),
            remarks=[
                row
                for remark in (fit.remarks if fit else ())
                for row in textwrap.wrap(commented(remark), WIDTH - len(" * "))
            ],
            labels=list(map(commented, equation.parameters)),
            fitted=fit and list(map(number, fit.params.values())),
            variables=variables,
            arguments=[f"{kind} {name}" for kind, name in zip(kinds, variables)],
            parts=[parts(f"{prefix}_{part.name}".upper().rstrip(")")) for part in equation.parts]
            if equation.selector
            else [],
            model=model,
            derivatives=derivatives,
            centred=centred,
            pieces=translated(code.functions, prefix),
        )
    )
    return "\n".join(map(_wrapped, text.split("\n")))
