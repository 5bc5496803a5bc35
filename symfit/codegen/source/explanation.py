"""The criterion of a fit and its derivatives, as text for people."""

from __future__ import annotations

import re

import sympy
from sympy import Expr

from symfit.codegen.source.printer import Printer
from symfit.formula.derivatives.calculus import Calculus, derivatives_of, symbols_of
from symfit.formula.derivatives.sensitivity import sensitivity_equations
from symfit.formula.derivatives.symbolic import Named, to_sympy
from symfit.formula.equation import Equation, unused_name
from symfit.formula.language.parse import parse
from symfit.formula.language.responses import Response
from symfit.formula.language.tree import unparse
from symfit.formula.likelihood import Likelihood


class _Explainer:
    def __init__(self, equation: Equation, calculus: Calculus) -> None:
        self.equation, self.calculus, self.residual = equation, calculus, calculus.residual
        self.text = Printer(calculus.parameters, calculus.variables)
        self.text.rank[self.residual] = -1  # first in each product
        self.total = unused_name(("S", "SSE"), equation.names)
        self.places = {response.place for response in equation.responses}
        # A response's name stands for its observations here, so its curve needs another.
        self.fitted = {
            name: unused_name([f"{name}_fit"], equation.names)
            for response in equation.responses
            if (name := response.left.text)
            and not equation.statements[response.place].is_state
            and any(name in statement.right.names for statement in equation.statements)
        }
        self.text.labels = self.fitted

    def typed(self, place: int) -> str:
        return unparse(self.equation.statements[place].right, self.fitted)

    def definitions(self) -> list[str]:
        lines = []
        for place, statement in enumerate(self.equation.statements):
            if statement.is_state:
                continue
            if place not in self.places or statement.name in self.fitted:
                name = str(statement.name)
                lines.append(f"{self.fitted.get(name, name)} = {self.typed(place)}")
        return lines

    def sensitivities(self) -> list[str]:
        """The rates and the initial values, and then the same for the states' derivatives."""
        equation, system = self.equation, self.equation.system
        if system is None:
            return []
        lines = [
            f"{unparse(left)} = {unparse(right, self.fitted)}" for _, left, right in system.typed
        ]
        for state, parameter, rate, initial in sensitivity_equations(equation):
            name = f"(d{state}/d{parameter})"
            start = f"{name}({unparse(system.origin)}) = {self.text(initial)}"
            lines.append(f"d{name}/d{system.time} = {self.text(rate)}; {start}")
        if jumps := [name for name in equation.parameters if name in system.switched]:
            lines.append(
                f"At a switch, whose time depends on {' and '.join(jumps)}, each of these gains "
                "the fall in its state's rate times the derivative of that time."
            )
        return lines

    def slope(self, derivative: Expr, is_complex: bool) -> str:
        if is_complex and derivative != 0:
            return f"-2*real(conj({self.residual})*{self.text(derivative, 2)})"
        return self.text(sympy.diff(self.residual**2, self.residual) * -derivative)

    def of_noise(self, likelihood: Likelihood, left: str, right: str, total: str) -> list[str]:
        name, names = unused_name(("V", "variance"), self.equation.names), {"y": left}
        variance, weight = likelihood.shown or likelihood.variance, ""
        lines = [f"fit = {right}", f"{self.residual} = {left} - fit"]
        if likelihood.takes_trials:
            names, variance, weight = {"y": "share"}, f"{variance}/trials", "trials*"
            lines[1:] = [f"share = {left}/trials", f"{self.residual} = share - fit"]
        lines.append(f"{name} = {variance}")
        if likelihood.deviance:
            deviance = unparse(parse(likelihood.deviance).model, names)
            return [*lines, f"{total} = sum({weight}{deviance})"]
        held = f"with {name} held within a step, and iterated to its fixed point"
        return [*lines, f"{total} = sum({self.residual}**2/{name}), {held}"]

    def of_response(
        self, response: Response, total: str, likelihood: Likelihood | None
    ) -> list[str]:
        equation, residual, is_complex = self.equation, self.residual, response.curve.is_complex
        left, right = unparse(response.left), self.typed(response.place)
        left = f"({left})" if response.left.kind == "add" and is_complex else left
        left = f"observed({left})" if equation.statements[response.place].is_state else left
        square = f"abs({residual})**2" if is_complex else f"{residual}**2"
        lines, divisor = [f"{residual} = {left} - ({right})", f"{total} = sum({square})"], ""
        if likelihood:
            lines = self.of_noise(likelihood, left, right, total)
            divisor = f"/{unused_name(('V', 'variance'), equation.names)}"
        curve = to_sympy(response.curve, symbols_of(equation), keeps_labels=True)
        is_plain = equation.selector is None and not curve.has(Named)
        parameters = self.calculus.parameters
        slopes = self.calculus.derivatives if is_plain else derivatives_of(curve, parameters)
        width = max(len(name) for name in equation.parameters)
        for name, slope in zip(equation.parameters, slopes):
            if name in response.curve.names:
                summed = self.slope(slope, is_complex)
                lines.append(f"d{total}/d{name:<{width}} = sum({summed}{divisor})")
        return lines

    def peaks(self, lines: list[str]) -> list[str]:
        """A derivative may hold a whole peak, under its label."""
        labelled = parse(self.equation.text).peaks
        used = set(re.findall(r"\w+", " ".join(lines)))
        return [f"{peak.label} = {unparse(peak)}" for peak in labelled if peak.label in used]


def explain(equation: Equation, calculus: Calculus, likelihood: Likelihood | None) -> str:
    explainer, responses = _Explainer(equation, calculus), equation.responses
    total, lines = explainer.total, []
    if len(responses) == 1:
        lines = explainer.of_response(responses[0], total, likelihood)
    else:
        names = [response.left.names[0] for response in responses]
        for name, response in zip(names, responses):
            lines += explainer.of_response(response, f"{total}_{name}", likelihood)
        pooled = " + ".join(f"{total}_{name}" for name in names)
        apart = " + ".join(f"n_{name}*log({total}_{name}/n_{name})" for name in names)
        if likelihood and likelihood.is_at_edge:  # counts, whose noise has no level to estimate
            lines.append(f"{total} = {pooled}")
        else:
            lines.append(f"{total} = {apart}, where each response has its own noise level")
            lines.append(f"{total} = {pooled}, where the noise is pooled or given")
    return "\n".join(
        [*explainer.definitions(), *explainer.sensitivities(), *explainer.peaks(lines), *lines]
    )
