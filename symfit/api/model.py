"""A formula with no data: its derivatives, its generated source and its module."""

from __future__ import annotations

import operator
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from types import ModuleType
from typing import Any

from symfit.codegen.kernel import blueprint_of, module_of, source_of
from symfit.errors import SymfitError
from symfit.files import output_path
from symfit.formula.distance import own_distance
from symfit.formula.equation import Equation, default_variables, make_equation
from symfit.formula.language.counts import refuse_auto
from symfit.formula.language.parse import normal_name, parse
from symfit.formula.language.tree import Node
from symfit.report.targets import Target, check_module_name, is_c, stem_of


def formula_text(formula: Any) -> str:
    """Text stays as it is, and what SymPy made is spelled out."""
    if isinstance(formula, str):
        return formula
    sympy = sys.modules.get("sympy")  # which is loaded, if it made this
    statements = formula if isinstance(formula, list | tuple) else [formula]
    if sympy and statements and all(isinstance(each, sympy.Expr | sympy.Eq) for each in statements):
        from symfit.formula.language.from_sympy import text_of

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
        self.variables = self.given_variables or default_variables(parse(formula))
        self._equation = make_equation(formula, self.variables)
        self.responses = tuple(response.name for response in self._equation.responses)

    @property
    def equation(self) -> Equation:
        if self._equation.is_auto:
            refuse_auto("needs data, which choose the count", "fit the model")
        return self._equation

    @property
    def parameters(self) -> tuple[str, ...]:
        return self.equation.parameters

    @property
    def source(self) -> str:
        return source_of(self.equation)

    def emit(self, path: Target) -> None:
        """Write the generated module; or C, if the name ends in `.c`."""
        check_module_name(path)
        if is_c(path):
            from symfit.codegen.c.render import render_c

            source = render_c(self.equation, stem_of(path), None)
        else:
            source = self.source
        with output_path(path, []) as draft:
            draft.write_text(source, "utf-8")

    @property
    def module(self) -> ModuleType:
        return module_of(self.equation)

    @property
    def explanation(self) -> str:
        """The summed squared error and its derivatives, as text."""
        return blueprint_of(self.equation, own_distance(self.equation)).explanation

    @cached_property
    def _sums(self) -> tuple[Any, dict[str, Any]]:
        from symfit.formula.derivatives.calculus import differentiate, summed_error

        if self.equation.is_implicit:
            raise SymfitError(
                "A distance from an implicit curve has no closed form. See explanation."
            )
        equation = self.equation
        parts = map(self._part, range(len(equation.parts))) if equation.selector else [equation]
        losses, slopes = zip(*(summed_error(differentiate(part)) for part in parts))

        def added(sums: Iterable[Any]) -> Any:
            every = list(sums)
            return reduce(operator.add, [each for each in every if each.function != 0] or every[:1])

        names = self.parameters
        return added(losses), {name: added(own[name] for own in slopes) for name in names}

    def _part(self, place: int) -> Equation:
        """Half of a complex column is written as that function of it."""
        equation = self.equation.of_part(place)
        half, is_half, column = equation.response_name.removesuffix(")").partition("(")
        if not is_half:
            return equation
        left = Node("call", (Node("name", text=column),), half)
        return replace(equation, response_name=column, response=left)

    @property
    def loss(self) -> Any:
        """The summed squared error, as a SymPy sum; or one for each part, added up."""
        return self._sums[0]

    @property
    def gradient(self) -> dict[str, Any]:
        """Its derivative for each parameter, by name."""
        return self._sums[1]

    def latex(self) -> str:
        from symfit.report.formulas.latex import of_equation

        return of_equation(self.equation)

    def _repr_latex_(self) -> str:
        return f"$\\displaystyle {self.latex()}$"

    def __repr__(self) -> str:
        return f"Model({self._equation.text!r}, variables={list(self.variables)})"
