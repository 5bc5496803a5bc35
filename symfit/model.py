"""A formula with no data: its derivatives, its generated source and its module."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import cached_property
from types import ModuleType
from typing import Any

from symfit.codegen.kernel import blueprint_of, module_of, source_of
from symfit.errors import SymfitError
from symfit.formula.equation import default_variables, make_equation
from symfit.formula.parse import normal_name, parse


def formula_text(formula: Any) -> str:
    """Text stays as it is, and what SymPy made is spelled out."""
    if isinstance(formula, str):
        return formula
    sympy = sys.modules.get("sympy")  # which is loaded, if it made this
    statements = formula if isinstance(formula, list | tuple) else [formula]
    if sympy and statements and all(isinstance(each, sympy.Expr | sympy.Eq) for each in statements):
        from symfit.formula.from_sympy import text_of

        return text_of(formula)
    raise SymfitError(f'A formula is text, such as "m*x+b", not {type(formula).__name__}.')


def _names(variables: Sequence[str] | str) -> tuple[str, ...]:
    names = variables.split(",") if isinstance(variables, str) else variables
    try:
        return tuple(dict.fromkeys(normal_name(name.strip()) for name in names))
    except (AttributeError, TypeError):
        raise SymfitError('variables is a list of names, as in variables=["t", "p"].') from None


class Model:
    """`variables` names the variables, if they are not x, or x1, x2, …."""

    def __init__(self, formula: Any, variables: Sequence[str] | str | None = None) -> None:
        self.formula = formula = formula_text(formula)
        self.given_variables = None if variables is None else _names(variables) or None
        self.equation = make_equation(
            formula, self.given_variables or default_variables(parse(formula))
        )
        self.variables, self.parameters = self.equation.variables, self.equation.parameters
        self.responses = tuple(response.name for response in self.equation.responses)

    @property
    def source(self) -> str:
        return source_of(self.equation)

    @property
    def module(self) -> ModuleType:
        return module_of(self.equation)

    @property
    def explanation(self) -> str:
        """The summed squared error and its derivatives, as text."""
        return blueprint_of(self.equation).explanation

    @cached_property
    def _sums(self) -> tuple[Any, dict[str, Any]]:
        from symfit.formula.calculus import differentiate, summed_error

        return summed_error(differentiate(self.equation))

    @property
    def loss(self) -> Any:
        """The summed squared error, as a SymPy sum."""
        return self._sums[0]

    @property
    def gradient(self) -> dict[str, Any]:
        """Its derivative for each parameter, by name."""
        return self._sums[1]

    def latex(self) -> str:
        from symfit.report.latex import of_equation

        return of_equation(self.equation)

    def _repr_latex_(self) -> str:
        return f"$\\displaystyle {self.latex()}$"

    def __repr__(self) -> str:
        return f"Model({self.equation.text!r}, variables={list(self.variables)})"
