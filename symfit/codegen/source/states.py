"""What the templates need to write a system of differential equations."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from sympy import Expr, Symbol

from symfit.codegen.source.printer import Printer
from symfit.codegen.source.steps import Steps
from symfit.codegen.source.wrapping import as_argument
from symfit.engine.core.shape import Shape
from symfit.engine.states.path import ROUGHNESS_SHARE, TOLERANCE, Flow, path_floats, row_width
from symfit.formula.derivatives.calculus import Calculus
from symfit.formula.derivatives.sensitivity import (
    Differentiated,
    SystemCalculus,
    differentiate_system,
)
from symfit.formula.equation import Equation

# How far below its peak a state keeps its digits: one that is observed, perhaps on a log scale, or
# that can grow back from almost nothing; and any other, which only decays into the rest.
_DEEP, _SHALLOW = 1e-15, 1e-2

Namer = Callable[[str], str]
Output = tuple[str, Expr, str]  # where it goes, what it is, and a comment


def _flow(equation: Equation, system: SystemCalculus) -> Flow:
    assert equation.system is not None
    time, places = equation.system.time, {state: i for i, state in enumerate(system.states)}
    moving = {*system.states, *system.sides, Symbol(time)}

    def links(formulas: Sequence[Differentiated]) -> list[list[int]]:
        return [[places[state] for state in formula.by_state] for formula in formulas]

    def is_deep(state: Symbol, rate: Differentiated) -> bool:
        can_turn = state in rate.by_state and bool(rate.by_state[state].free_symbols & moving)
        return can_turn or any(state in response.by_state for response in system.responses)

    return Flow(
        variables=len(equation.columns),
        origin=equation.system.start,
        drivers=[equation.variables.index(name) for name in equation.inputs],
        selector=-1 if equation.selector is None else len(equation.variables),
        depths=[_DEEP if is_deep(*each) else _SHALLOW for each in zip(system.states, system.rates)],
        rate_links=links(system.rates),
        response_links=links(system.responses),
        switch_links=links(system.switches),
    )


class SystemWriter:
    def __init__(self, equation: Equation, calculus: Calculus, code: Printer, fresh: Namer) -> None:
        self.equation, self.code = equation, code
        self.system = system = differentiate_system(equation)
        self.flow = _flow(equation, system)
        self.lanes = {parameter: j + 1 for j, parameter in enumerate(calculus.parameters)}
        self.sources = {p: f"p[{j}]" for j, p in enumerate(calculus.parameters)}
        self.sources |= {
            x: f"given[{j}]" for j, x in enumerate((*calculus.variables, *system.sides))
        }
        self.sources |= {state: f"rows[{i}*WIDTH]" for i, state in enumerate(system.states)}
        for symbol in (*system.states, *system.sides):
            code.add_variable(symbol, fresh(symbol.name))

    def shaped(self, shape: Shape) -> Shape:
        floats = path_floats(self.flow, shape.terms)
        return shape._replace(
            flow=self.flow, path_floats=floats, roughness=ROUGHNESS_SHARE * TOLERANCE
        )

    def _outputs(self, formulas: Sequence[Differentiated], labels: Sequence[str]) -> list[Output]:
        outputs: list[Output] = []
        links = 0
        for row, (formula, label) in enumerate(zip(formulas, labels)):
            outputs.append((f"out[{row}*WIDTH]", formula.value, label))
            for parameter, slope in formula.by_parameter.items():
                place = f"out[{row}*WIDTH + {self.lanes[parameter]}]"
                outputs.append((place, slope, f"  for {parameter}"))
            for state, slope in formula.by_state.items():
                outputs.append((f"jacobian[{links}]", slope, f"  for {state}"))
                links += 1
        return outputs

    def _function(self, outputs: list[Output], fresh: Namer) -> dict[str, Any]:
        steps, expressions = Steps(self.code, fresh), [value for _, value, _ in outputs]
        results = steps.results(expressions)
        used = set().union(*(expression.free_symbols for expression in expressions))
        reads = [(self.code(symbol), at) for symbol, at in self.sources.items() if symbol in used]
        writes = [(place, code, note) for (place, _, note), code in zip(outputs, results)]
        return {"reads": reads, "steps": steps.statements, "writes": writes}

    def context(self, namer: Callable[[], Namer]) -> dict[str, Any]:
        """`namer` gives each function the names for its own statements."""
        system, equation, origin = self.system, self.equation, self.flow.origin
        time = equation.variables[0]
        switches = self._outputs(system.switches, [side.name for side in system.sides])
        first = sum(map(len, self.flow.switch_links))
        notes = [*(f"{side}, for {time}" for side in system.sides), "how fast the waves turn"]
        for place, slope in enumerate([*system.switch_slopes, system.turning]):
            switches.append((f"jacobian[{first + place}]", slope, notes[place]))
        outputs = {
            "initial_values": self._outputs(
                system.initial_values, [f"{state}({origin:g})" for state in system.states]
            ),
            "rates": self._outputs(system.rates, [f"d{state}/d{time}" for state in system.states]),
            "responses": self._outputs(system.responses, [part.name for part in equation.parts]),
            "switches": switches if system.sides else [],
        }
        described = self.flow._asdict().items()
        return {
            "functions": {
                name: self._function(each, namer()) for name, each in outputs.items() if each
            },
            "width": row_width(len(self.lanes)),
            "names": [state.name for state in system.states],
            "flow": [as_argument(n, v) for n, v in described if v != Flow._field_defaults.get(n)],
        }
