"""Differential equations as statements: `dA/dt = …` gives a state's rate, and `A(0) = …` its start.

In the rates a state is a name. Everywhere else it is a node of its own kind, whose arguments are
all the names on which it depends, so that it reads like any function of them.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from symfit.formula.language.expression import ExpressionParser, Token
from symfit.formula.language.tree import Node, evaluate, unparse

# The implicit method's work grows as the square of the states, times the parameters.
MAX_STATES, MAX_SENSITIVITIES = 100, 5000
# d2x/dt2, d^2x/dt^2, d²x/dt², d(dx/dt)/dt, dx/dt/dt and x'', with the spaces taken out.
_SECOND_DERIVATIVE = re.compile(r"d(\*\*)?[2-9²³].*/\(?d.*|d.*/d.*/d.*|\w+('{2,}|[\"″]).*")
_OTHER_NOTATION = re.compile(r"(\w+)['′](\(\w+\))?|d\((\w+)\)/d\(?\w+\)?")


class State(NamedTuple):
    name: str
    rate: Node  # with the definitions written out
    initial: Node


class System(NamedTuple):
    time: str
    origin: Node  # the time of the initial values
    states: tuple[State, ...]
    typed: tuple[tuple[int, Node, Node], ...]  # of each rate and initial value: place and sides

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(state.name for state in self.states)

    @property
    def start(self) -> float:
        return float(evaluate(self.origin, {}))

    @property
    def causes(self) -> tuple[str, ...]:
        """The time, and then the parameters and the inputs on which the states depend."""
        used = (name for s in self.states for name in (*s.rate.names, *s.initial.names))
        own = set(self.names)
        return tuple(dict.fromkeys([self.time, *(name for name in used if name not in own)]))

    def reaching(self, name: str) -> tuple[str, ...]:
        """Those of the causes on which one state depends, itself or through others."""
        states, found = {state.name: state for state in self.states}, [name]
        for each in found:  # which grows
            if each in states:
                used = dict.fromkeys((*states[each].rate.names, *states[each].initial.names))
                found += [other for other in used if other not in found]
        return tuple(cause for cause in self.causes if cause in found or cause == self.time)

    @property
    def switched(self) -> set[str]:
        """The names in the conditions that can change on the way, and so make a rate jump."""
        moving = {self.time, *self.names}
        tests = (node for state in self.states for node in state.rate.walk() if node.kind == "test")
        return {name for test in tests if moving.intersection(test.names) for name in test.names}

    def node(self, name: str) -> Node:
        return Node("state", tuple(Node("name", text=each) for each in self.reaching(name)), name)


class _Given(NamedTuple):
    typed: Node
    value: Node
    start: Token


def _left_sides(tokens: list[Token]) -> Iterator[list[Token]]:
    side: list[Token] | None = []
    for token in tokens:
        if token.text == "=" and side:
            yield side
        if token.text in (";", "="):
            side = [] if token.text == ";" else None
        elif side is not None:
            side.append(token)


def _is_derivative(side: list[Token]) -> bool:
    return (
        len(side) == 3
        and side[1].text == "/"
        and all(t.text[0] == "d" and t.text[1:].isidentifier() for t in side[::2])
    )


class SystemReader:
    """Finds the states before any statement is read, since each rate may use them all."""

    def __init__(self, parser: ExpressionParser) -> None:
        self.parser, self.time = parser, ""
        self.declared: dict[str, Token] = {}
        self.rates: dict[str, _Given] = {}
        self.initials: dict[str, _Given] = {}
        self.origin: Node | None = None
        self.sides = {side[0]: side for side in _left_sides(parser.tokens)}
        for side in self.sides.values():
            if _is_derivative(side):
                self._declare(side[0], side[2])
            else:
                self._refuse_other_derivative(side)

    def _declare(self, state: Token, time: Token) -> None:
        name, fail = state.text[1:], self.parser.fail
        if self.time not in ("", time.text[1:]):
            problem = f"The rates have two variables, {self.time} and {time.text[1:]}."
            fail(f"{problem} Write each as {state.text}/d{self.time} = ….", time)
        self.time = time.text[1:]
        if name in self.declared:
            fail(f"{name} has two rates. Add them up in one statement.", state)
        if name in (self.time, "pi") or self.time in self.declared:
            fail(f"{name} cannot be a state here. Give it another name.", state)
        if len(self.declared) == MAX_STATES:
            fail(f"A model may have {MAX_STATES} states at most. Lump some together.", state)
        self.declared[name] = state

    def _refuse_other_derivative(self, side: list[Token]) -> None:
        text = "".join(token.text for token in side)
        if _SECOND_DERIVATIVE.fullmatch(text):
            self.parser.fail(
                "A higher derivative needs a state for each order: "
                "write dx/dt = v; dv/dt = …, and give both x(0) and v(0).",
                side[0],
            )
        if other := _OTHER_NOTATION.fullmatch(text):
            self.parser.fail(f"Write a rate as d{other[1] or other[3]}/dt = ….", side[0])

    def heading(self) -> tuple[str, dict[str, _Given]] | None:
        """Read the left side of a rate or an initial value, if one is next: whose, and which."""
        parser, start = self.parser, self.parser.next
        side = self.sides.get(start, [])
        if not self.declared or len(side) < 3:
            return None
        if _is_derivative(side):
            parser.position += len(side) + 1
            return start.text[1:], self.rates
        if start.text not in self.declared or side[1].text != "(":
            if side[1].text == "(" and all(token.kind != "name" for token in side[1:]):
                problem = f"{start.text} has an initial value but no rate."
                parser.fail(f"{problem} Add d{start.text}/d{self.time} = …, or check its spelling.")
            return None
        if start.text in self.initials:
            parser.fail(f"{start.text} has two initial values. Remove one.")
        parser.position += 2
        origin = parser.sum()
        if origin.names or origin.is_complex or not (parser.take(")") and parser.take("=")):
            parser.fail(f"The initial time is a number, as in {start.text}(0) = ….", start)
        if self.origin is not None and evaluate(origin, {}) != evaluate(self.origin, {}):
            first = f"{start.text}({unparse(self.origin)})"
            problem = "All initial values must be at one time."
            parser.fail(f"{problem} Give {first}, as a parameter if it is not known.", start)
        self.origin = self.origin or origin
        return start.text, self.initials

    def keep(self, name: str, into: dict[str, _Given], typed: Node, value: Node, at: Token) -> None:
        fail, moving = self.parser.fail, {self.time, *self.declared}
        if value.is_complex:
            fail("A state is real. Give the two halves of a complex one a state each.", at)
        for used in moving.intersection(value.names) if into is self.initials else ():
            fail(f"An initial value cannot use {used}. Write it in parameters and numbers.", at)
        if f"d{self.time}" in typed.names and any(f"d{s}" in typed.names for s in self.declared):
            fail("A rate cannot stand on a right side. Give it a name, and use that in both.", at)
        for node in value.walk():
            if node.kind == "test" and node.text in ("==", "!=") and moving & set(node.names):
                remedy = f"Give it a length, as in where(2 < {self.time} < 2.1, dose/0.1, 0)."
                fail(f"A condition that holds for an instant has no effect on a rate. {remedy}", at)
        into[name] = _Given(typed, value, at)

    def system(self) -> System | None:
        states, typed = [], []
        for name, rate in self.rates.items():
            if (initial := self.initials.get(name)) is None:
                at = f"{name}({unparse(self.origin) if self.origin else 0})"
                remedy = f"Add {at} = 0, or {at} = {name}0 to fit it."
                self.parser.fail(f"{name} has no initial value. {remedy}", rate.start)
            assert self.origin is not None
            states.append(State(name, rate.value, initial.value))
            state, time = Node("name", text=name), Node("name", text=self.time)
            typed.append((rate.start.start, Node("rate", (state, time)), rate.typed))
            at_origin = Node("initial", (state, self.origin))
            typed.append((initial.start.start, at_origin, initial.typed))
        return System(self.time, self.origin, tuple(states), tuple(typed)) if self.origin else None
