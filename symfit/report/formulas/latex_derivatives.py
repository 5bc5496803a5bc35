"""The summed squared error and its derivative for each parameter, as LaTeX."""

from __future__ import annotations

import sympy
from sympy import Expr, Symbol
from sympy.core.parameters import distribute

from symfit.formula.derivatives.calculus import derivatives_of, differentiate
from symfit.formula.derivatives.sensitivity import sensitivity_equations
from symfit.formula.derivatives.symbolic import Labelled, Traced, to_standard, to_sympy
from symfit.formula.distance import Distance
from symfit.formula.equation import Equation
from symfit.formula.language.parse import parse
from symfit.formula.language.responses import Response
from symfit.formula.language.tree import Node
from symfit.formula.likelihood import FIT, Likelihood
from symfit.report.formulas.latex import of_name, typeset


def _of_state(label: str) -> str:
    """A state, or a derivative of one, such as (dA/dk)."""
    state, is_derivative, parameter = label.removeprefix("(d").removesuffix(")").partition("/d")
    if not is_derivative:
        return of_name(label)
    return rf"\frac{{\partial {of_name(state)}}}{{\partial {of_name(parameter)}}}"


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
        named = {part: self.label(part.label) for part in expression.atoms(Labelled)}
        for part in expression.atoms(Traced):
            self.names[named[part]] = _of_state(part.label)
        standard = to_standard(expression.xreplace(named))
        return sympy.latex(standard, symbol_names=self.names, imaginary_unit="ri")

    def definitions(self) -> list[str]:
        statements, lines = self.equation.statements, []
        for peak in parse(self.equation.text).peaks:
            lines.append(f"{self.names[self.label(peak.label)]} = {typeset(peak)}")
        for statement in statements:
            is_used = any(statement.name in right.names for _, right in self.equation.sides)
            if statement.name and is_used and not statement.is_state:
                value = self.spelled(self.expression(statement.value))
                lines.append(f"{self.names[self.label(statement.name)]} = {value}")
        return lines

    def sensitivities(self) -> list[str]:
        if (system := self.equation.system) is None:
            return []
        lines, change = [], rf"\frac{{d}}{{d{of_name(system.time)}}}"
        for state, parameter, rate, initial in sensitivity_equations(self.equation):
            name = _of_state(f"(d{state}/d{parameter})")
            start = rf"{name}({typeset(system.origin)}) = {self.spelled(initial)}"
            lines.append(rf"{change} {name} = {self.spelled(rate)}, \quad {start}")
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


def _by_distance(typesetter: _Typesetter, distance: Distance) -> list[str]:
    """A hat marks the curve's nearest point, and λ is half of what a unit of its gap costs."""
    equation, squares, lines = typesetter.equation, [], []
    slopes: dict[str, list[str]] = {name: [] for name in equation.parameters}
    for name in distance.uncertain:
        seen, sigma = typesetter.names[Symbol(name)], rf"\sigma_{{{of_name(name)},i}}"
        typesetter.names[Symbol(name)] = moved = rf"\hat{{{of_name(name)}}}_i"
        square = rf"\left({moved} - {seen}\right)^2"
        squares.append(rf"\frac{{{square}}}{{{sigma}^2}}" if distance.has_sigmas else square)
    for part in equation.parts:
        mark = f"{of_name(part.name)},i" if equation.selector else "i"
        curve, pull = to_sympy(part.curve, typesetter.symbols), rf"\lambda_{{{mark}}}"
        lines.append(f"f_{{{mark}}} = {typesetter.spelled(curve)}")
        if equation.is_implicit:
            lines.append(rf"f_i = 0, \quad \text{{with the multiplier }} {pull}")
        else:
            miss = rf"{{{typeset(part.left)}}}_i - f_{{{mark}}}"
            squares.append(rf"\frac{{\left({miss}\right)^2}}{{\sigma_{{{mark}}}^2}}")
            lines.append(rf"{pull} = \frac{{{miss}}}{{\sigma_{{{mark}}}^2}}")
        for name, slope in zip(slopes, derivatives_of(curve, typesetter.parameters)):
            if slope != 0:
                slopes[name].append(rf"{pull} \left({typesetter.spelled(slope)}\right)")
    total = typesetter.total
    over = ", ".join(typesetter.names[Symbol(name)] for name in distance.uncertain)
    lines.append(rf"{total} = \sum_i \min_{{{over}}} \left[{' + '.join(squares)}\right]")
    for name, terms in slopes.items():
        summed = rf"-2 \sum_i \left[{' + '.join(terms) or 0}\right]"
        lines.append(rf"\frac{{\partial {total}}}{{\partial {of_name(name)}}} = {summed}")
    return lines


def _by_likelihood(typesetter: _Typesetter, likelihood: Likelihood) -> list[str]:
    """With trials n, y is the share of successes. Without a deviance, V is held within a step."""
    equation, total, mean = typesetter.equation, typesetter.total, sympy.Dummy()
    typesetter.names[mean] = r"\mu_i"
    own = {name: Symbol(name) for name in likelihood.extras} | {FIT: mean}
    variance = to_sympy(
        parse(likelihood.shown or likelihood.variance).model, typesetter.symbols | own
    )
    observed, weight = Symbol(equation.response_name), "n_i" if likelihood.takes_trials else ""
    miss = rf"{typesetter.spelled(observed)} - \mu_i"
    curve = to_sympy(equation.model, typesetter.symbols)
    term = rf"\frac{{\left({miss}\right)^2}}{{V_i}}"
    if likelihood.deviance:
        deviance = to_sympy(parse(likelihood.deviance).model, {"y": observed, FIT: mean})
        term = rf"{weight} \left[{typesetter.spelled(deviance)}\right]"
    lines = [
        rf"\mu_i = {typesetter.spelled(curve)}",
        f"V_i = {typesetter.spelled(variance)}",
        rf"{total} = \sum_i {term}",
    ]
    for name, slope in zip(equation.parameters, derivatives_of(curve, typesetter.parameters)):
        summed = rf"{weight} \frac{{{miss}}}{{V_i}} \left({typesetter.spelled(slope)}\right)"
        lines.append(rf"\frac{{\partial {total}}}{{\partial {of_name(name)}}} = -2 \sum_i {summed}")
    return lines


def lines(equation: Equation, criterion: object = None) -> list[str]:
    typesetter, responses = _Typesetter(equation), equation.responses
    with distribute(False):
        if isinstance(criterion, Distance):
            return _by_distance(typesetter, criterion)
        if isinstance(criterion, Likelihood):
            return _by_likelihood(typesetter, criterion)
        found = typesetter.definitions() + typesetter.sensitivities()
        for response in responses:
            subscript = f"_{{{of_name(response.left.names[0])}}}" if responses[1:] else ""
            found += typesetter.of_response(response, typesetter.total + subscript)
    return found
