"""The summed squared error and its derivative for each parameter, as LaTeX."""

from __future__ import annotations

import sympy
from sympy import Expr, Symbol
from sympy.core.parameters import distribute

from symfit.formula.calculus import derivatives_of, differentiate
from symfit.formula.equation import Equation
from symfit.formula.parse import parse
from symfit.formula.responses import Response
from symfit.formula.symbolic import Named, to_standard, to_sympy
from symfit.formula.tree import Node
from symfit.report.latex import of_name, typeset


class _Typesetter:
    def __init__(self, equation: Equation) -> None:
        self.equation, self.residual = equation, differentiate(equation).residual
        self.parameters = tuple(map(Symbol, equation.parameters))
        self.symbols = {name: Symbol(name) for name in (*equation.names, self.residual.name)}
        self.names = {symbol: f"{{{of_name(name)}}}_i" for name, symbol in self.symbols.items()}
        self.names |= {symbol: of_name(symbol.name) for symbol in self.parameters}
        self.labels: dict[str, Symbol] = {}
        self.total = r"\mathrm{SSE}" if "S" in equation.names else "S"

    def label(self, name: str) -> Symbol:
        """What stands for a definition or a peak. A response's own name means its observations."""
        if name not in self.labels:
            is_response = any(name == each.left.text for each in self.equation.responses)
            text = rf"\hat{{{of_name(name)}}}" if is_response else of_name(name)
            self.labels[name] = symbol = Symbol(f"{name}'")
            self.names[symbol] = text if name in self.equation.derived else f"{{{text}}}_i"
        return self.labels[name]

    def expression(self, node: Node) -> Expr:
        return to_sympy(node, self.symbols, keeps_labels=True)

    def spelled(self, expression: Expr) -> str:
        named = {part: self.label(part.label) for part in expression.atoms(Named)}
        standard = to_standard(expression.xreplace(named))
        return sympy.latex(standard, symbol_names=self.names, imaginary_unit="ri")

    def definitions(self) -> list[str]:
        statements, lines = self.equation.statements, []
        for peak in parse(self.equation.text).peaks:
            lines.append(f"{self.names[self.label(peak.label)]} = {typeset(peak)}")
        for statement in statements:
            if statement.name and any(statement.name in each.right.names for each in statements):
                value = self.spelled(self.expression(statement.value))
                lines.append(f"{self.names[self.label(statement.name)]} = {value}")
        return lines

    def of_response(self, response: Response, total: str) -> list[str]:
        curve, is_complex = self.expression(response.curve), response.curve.is_complex
        residual, left = self.spelled(self.residual), self.spelled(self.expression(response.left))
        size = rf"\left|{residual}\right|" if is_complex else residual
        lines = [
            rf"{residual} = {left} - \left({self.spelled(curve)}\right)",
            rf"{total} = \sum_i {size}^2",
        ]
        for name, slope in zip(self.equation.parameters, derivatives_of(curve, self.parameters)):
            if name not in response.curve.names:
                continue
            if is_complex:
                product = rf"\overline{{{residual}}}\,\left({self.spelled(slope)}\right)"
                term = rf"-2 \operatorname{{Re}}\left({product}\right)"
            else:
                term = self.spelled(sympy.diff(self.residual**2, self.residual) * -slope)
            lines.append(rf"\frac{{\partial {total}}}{{\partial {of_name(name)}}} = \sum_i {term}")
        return lines


def lines(equation: Equation) -> list[str]:
    typesetter, responses = _Typesetter(equation), equation.responses
    with distribute(False):
        found = typesetter.definitions()
        for response in responses:
            subscript = f"_{{{of_name(response.left.names[0])}}}" if responses[1:] else ""
            found += typesetter.of_response(response, typesetter.total + subscript)
    return found
