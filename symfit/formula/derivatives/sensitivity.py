"""SymPy differentiates a system's formulas for each state and each parameter."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from sympy import Add, Expr, Symbol

from symfit.formula.derivatives.calculus import derivatives_of, guarded, symbols_of
from symfit.formula.derivatives.symbolic import CALLS, Call, StateSymbol, to_sympy
from symfit.formula.equation import Equation
from symfit.formula.language.tree import Node, replaced
from symfit.formula.structure.switches import find_switches


class defined(Call):
    """A root or a power of a state, taken as 0 where it has no real value.

    A state that starts from zero, or decays to it, passes just below it within a step.
    """


class Differentiated(NamedTuple):
    """A formula, and those of its partial derivatives that are not zero."""

    value: Expr
    by_state: dict[Symbol, Expr]
    by_parameter: dict[Symbol, Expr]


class SystemCalculus(NamedTuple):
    """All as they should be computed, and with definitions by name."""

    states: tuple[Symbol, ...]
    sides: tuple[Symbol, ...]
    initial_values: list[Differentiated]
    rates: list[Differentiated]
    responses: list[Differentiated]
    switches: list[Differentiated]
    switch_slopes: list[Expr]  # in time
    turning: Expr  # the waves' angles, in radians for each unit of time


def _nonzero(value: Expr, symbols: Iterable[Symbol]) -> dict[Symbol, Expr]:
    free = value.free_symbols
    used = tuple(symbol for symbol in symbols if symbol in free)
    return {s: slope for s, slope in zip(used, derivatives_of(value, used)) if slope != 0}


def partials(value: Expr, states: Sequence[Symbol], parameters: Sequence[Symbol]) -> Differentiated:
    return Differentiated(value, _nonzero(value, states), _nonzero(value, parameters))


def _made_safe(formula: Differentiated, states: set[Symbol], time: Symbol) -> Differentiated:
    def is_root(part: Expr) -> bool:
        is_call = isinstance(part, CALLS["power"] | CALLS["sqrt"])
        return is_call and bool(part.args[0].free_symbols & states)

    def safe(slopes: dict[Symbol, Expr]) -> dict[Symbol, Expr]:
        kept = guarded(formula.value, tuple(slopes.values()), [*states, time])
        return {symbol: slope.replace(is_root, defined) for symbol, slope in zip(slopes, kept)}

    value = formula.value.replace(is_root, defined)
    return Differentiated(value, safe(formula.by_state), safe(formula.by_parameter))


def sensitivity_equations(equation: Equation) -> Iterator[tuple[str, Symbol, Expr, Expr]]:
    """For people: a state, a parameter, and the rate and the initial value of that derivative."""
    system, names = equation.system, symbols_of(equation)
    assert system is not None
    nodes = {name: system.node(name) for name in system.names}
    for state in system.states:
        used = tuple(names[name] for name in equation.parameters if name in nodes[state.name].names)
        formulas = (replaced(state.rate, nodes), state.initial)
        slopes = (
            derivatives_of(to_sympy(each, names, keeps_labels=True), used) for each in formulas
        )
        for parameter, rate, initial in zip(used, *slopes):
            yield state.name, parameter, rate, initial


def differentiate_system(equation: Equation) -> SystemCalculus:
    """Call it inside `distribute(False)`."""
    system = equation.system
    assert system is not None
    rates, switches, angles = find_switches(system, equation.names)
    names = symbols_of(equation) | {name: Symbol(name) for name in switches}
    names |= {name: StateSymbol(name) for name in system.names}
    states, time = tuple(names[name] for name in system.names), names[system.time]
    parameters = tuple(names[name] for name in equation.parameters)

    def each(nodes: Iterable[Node]) -> list[Differentiated]:
        values = (to_sympy(replace(node, label=""), names, keeps_labels=True) for node in nodes)
        return [_made_safe(partials(v, states, parameters), set(states), time) for v in values]

    speeds = (CALLS["abs"](to_sympy(angle, names).diff(time)) for angle in angles)
    return SystemCalculus(
        states,
        tuple(names[name] for name in switches),
        each(state.initial for state in system.states),
        each(rates),
        each(part.curve for part in equation.parts),
        each(switches.values()),
        [to_sympy(switch, names).diff(time) for switch in switches.values()],
        Add(*speeds),
    )
