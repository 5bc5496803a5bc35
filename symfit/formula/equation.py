"""A formula once it is known which of its names are variables."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

from symfit.errors import SymfitError, either, option
from symfit.formula.language.parse import Formula, Statement, parse
from symfit.formula.language.responses import (
    Part,
    Response,
    check_definitions,
    default_responses,
    parts_of,
    selected,
)
from symfit.formula.language.system import MAX_SENSITIVITIES, State, System
from symfit.formula.language.tree import Node, evaluate, rewritten, substitute, unparse
from symfit.lazy import lazy

MAX_PARAMETERS, MAX_VARIABLES = 200, 200
# The pass works out every response at each observation, so its cost grows as their square.
MAX_RESPONSES = 64
# Each parameter's derivative is about as large as the terms that hold it. This bounds their sum.
_MAX_DERIVATIVE_NODES = 60_000
_E = Node("name", text="e")


@dataclass(frozen=True, eq=False)
class Equation:
    """response = model, for one observation. There is one object for each meaning: a cheap key."""

    text: str
    statements: tuple[Statement, ...]  # a response has its left side, even if none was typed
    responses: tuple[Response, ...]
    parts: tuple[Part, ...]
    variables: tuple[str, ...]
    parameters: tuple[str, ...]
    selector: str | None  # with several parts, the column that numbers them
    response_name: str  # the column of observations
    response: Node
    model: Node
    uses_euler: bool
    is_implicit: bool = False  # the curve is where the model is 0, as every observation then is
    system: System | None = None  # of differential equations

    @lazy
    def sides(self) -> tuple[tuple[Node, Node], ...]:
        """Of each statement, as it was typed."""
        typed = [(s.start, s.left, s.right) for s in self.statements if s.left and not s.is_state]
        typed += self.system.typed if self.system else ()
        return tuple((left, right) for _, left, right in sorted(typed, key=lambda each: each[0]))

    @lazy
    def inputs(self) -> tuple[str, ...]:
        """The variables besides the time on which the states depend. Each value makes a curve."""
        causes = self.system.causes[1:] if self.system else ()
        return tuple(name for name in self.variables if name in causes)

    @lazy
    def columns(self) -> tuple[str, ...]:
        """The names that `model` takes from the rows, as `Chunk.variables` holds them."""
        return self.variables if self.selector is None else (*self.variables, self.selector)

    @lazy
    def names(self) -> frozenset[str]:
        """All that mean something, and which a new name must avoid."""
        defined = (name for left, *_ in self.statements if left for name in left.names)
        return frozenset((*self.parameters, *self.columns, self.response_name, *defined))

    @lazy
    def is_transformed(self) -> bool:
        return self.response.kind != "name"

    @lazy
    def is_auto(self) -> bool:
        """Whether the data are still to choose a count, which stands at 1 until then."""
        return any(family.is_auto for family in parse(self.text).families)

    @lazy
    def curves(self) -> tuple[Node, ...]:
        return tuple(response.curve for response in self.responses)

    @lazy
    def places(self) -> tuple[int, ...]:
        """Of the responses, among the statements."""
        return tuple(response.place for response in self.responses)

    @lazy
    def derived(self) -> dict[str, Node]:
        """The definitions that hold no variable, written out."""
        return {
            str(statement.name): statement.value
            for place, statement in enumerate(self.statements)
            if place not in self.places and set(self.variables).isdisjoint(statement.value.names)
        }

    def observed(self, columns: Sequence[Any], response: Any) -> Any:
        """The left side for some rows: the observations, on the scale on which they are fitted."""
        values = dict(zip(self.columns, columns)) | {self.response_name: response}
        return evaluate(self.response, values)

    def of_part(self, place: int) -> Equation:
        """One part as if it were the whole model: to show, not to fit."""
        name, left, curve, _ = part = self.parts[place]
        alone = replace(self, parts=(part,), selector=None)
        return replace(alone, response_name=name, response=left, model=curve)

    def with_text(self, text: str) -> Equation:
        """Another model, in which the same statements are responses."""
        return make_equation(text, self.variables, "e" in self.parameters, self.places)

    def __reduce__(self) -> tuple[Any, ...]:
        return make_equation, (self.text, self.variables, "e" in self.parameters, self.places)

    def __str__(self) -> str:
        if (formula := parse(self.text)).families:  # which are long when written out
            start, left = self.statements[-1].start, self.responses[-1].left
            unnamed = "" if formula.response else f"{unparse(left)} = "
            return self.text[:start] + unnamed + self.text[start:]
        return "; ".join(f"{unparse(left)} = {unparse(right)}" for left, right in self.sides)


def is_axis(name: str) -> bool:
    """Whether a name can never be a parameter."""
    return name in ("x", "y", "X", "Y")


def in_order(formula: Formula, variables: Iterable[str]) -> tuple[str, ...]:
    """As they appear; but of an implicit curve's coordinates, x is first and y is second."""
    if not formula.is_implicit:
        return tuple(variables)
    names = sorted(variables, key=lambda name: name.lower() if is_axis(name) else "z")
    if names and names[0].lower() == "y":  # another variable takes the place of x
        names[:2] = reversed(names[:2])
    return tuple(names)


def default_variables(formula: Formula) -> tuple[str, ...]:
    time = formula.system and formula.system.time
    names = (
        name
        for name in formula.names
        if is_axis(name) or name == time or re.fullmatch(r"x[1-9]\d*", name)
    )
    return in_order(formula, names)


def unused_name(choices: Sequence[str], taken: Container[str]) -> str:
    """The first choice that is free, or else the last one with underscores after it."""
    name = next((choice for choice in choices if choice not in taken), choices[-1])
    while name in taken:
        name += "_"
    return name


def no_variable(names: Sequence[str]) -> str:
    """The start of the message for a formula in which no name is a variable."""
    for name in names:
        if glued := re.fullmatch(r"(.+)x", name):
            return f"The formula has no variable. Did you mean {glued[1]}*x?"
    return "The formula has no variable."


def exponents_of_e(formula: Formula) -> list[Node]:
    """What `e` is raised to, if every use of it is the base of a power; otherwise nothing."""
    if "e" not in formula.names:
        return []
    values = [statement.value for statement in formula.statements]
    if formula.system:
        values += [part for state in formula.system.states for part in state[1:]]
    nodes = [node for value in values for node in value.walk_formula()]
    powers = [n.args[1] for n in nodes if n.kind == "pow" and n.args[0] == _E]
    return powers if len(powers) == nodes.count(_E) else []


def _as_exp(node: Node) -> Node:
    if node.kind == "state":
        return replace(node, args=tuple(cause for cause in node.args if cause != _E))
    if node.kind == "pow" and node.args[0] == _E:
        return Node("call", node.args[1:], "exp", node.label)
    return node


def _check_names(variables: tuple[str, ...], parameters: tuple[str, ...]) -> None:
    for name in filter(is_axis, parameters):
        raise SymfitError(f"{name} is never a parameter. List it as a variable, or rename it.")
    if not parameters:
        raise SymfitError("The formula has no parameter to fit. Add one, as in a*x + b.")
    if not variables and len(parameters) > 1:
        flag = either(python="", command="--variables t, or ")
        raise SymfitError(
            f"{no_variable(parameters)} Use x, or name the variables: {flag}"
            'Model(…, variables=["t"]). To take them from a table\'s headers, fit the text itself.'
        )
    if len(parameters) > MAX_PARAMETERS or len(variables) > MAX_VARIABLES:
        raise SymfitError(
            f"A formula may have {MAX_PARAMETERS} parameters and {MAX_VARIABLES} variables at most."
        )


def _check_size(responses: Sequence[Response], variables: tuple[str, ...]) -> None:
    if len(responses) > MAX_RESPONSES:
        raise SymfitError(
            f"A model may have {MAX_RESPONSES} responses at most. If they follow one formula, "
            f"fit them as groups, with {option('by', 'column')} and {option('shared')}."
        )
    terms = (term for response in responses for term in response.curve.terms)
    sizes = ((sum(1 for _ in t.walk_formula()), set(t.names) - set(variables)) for t in terms)
    if sum(size * len(names) for size, names in sizes) > _MAX_DERIVATIVE_NODES:
        raise SymfitError(
            "The formula's derivatives would be too large. Write it as a sum of smaller terms."
        )


def _check_system(system: System, variables: tuple[str, ...], parameters: tuple[str, ...]) -> None:
    if system.time not in variables:
        raise SymfitError(f"{system.time} is the variable of the rates. List it as a variable.")
    if len(system.states) * len(parameters) > MAX_SENSITIVITIES:
        raise SymfitError(
            f"States times parameters may be {MAX_SENSITIVITIES:,} at most, not "
            f"{len(system.states)} × {len(parameters)}. Write in the values that are known."
        )
    terms = (term for state in system.states for term in state.rate.terms)
    if sum(term.size * len(term.names) for term in terms) > _MAX_DERIVATIVE_NODES:
        raise SymfitError("The rates' derivatives would be too large. Write them as smaller terms.")


def _check_implicit(responses: Sequence[Response], variables: tuple[str, ...]) -> None:
    if responses[1:]:
        raise SymfitError(
            f"{responses[0].name} is a response, which cannot be fitted together with an implicit "
            "curve. If it is a definition, rename it."
        )
    if not variables[1:]:
        raise SymfitError(
            "An implicit curve needs two variables or more, as in 0 = (x-a)**2 + (y-b)**2 - r**2. "
            "Call them x and y, or as their columns are headed."
        )


def make_equation(
    text: str,
    variables: tuple[str, ...],
    e_is_parameter: bool = False,
    responses: tuple[int, ...] | None = None,
) -> Equation:
    """`responses` holds the places of those statements, where a table has told them."""
    if (system := parse(text).system) and system.time in variables:  # which always comes first
        variables = tuple(dict.fromkeys([system.time, *variables]))
    places = responses or default_responses(parse(text), variables)
    return _equation(text, variables, e_is_parameter, places)


@lru_cache(maxsize=256)
def _equation(
    text: str, variables: tuple[str, ...], e_is_parameter: bool, places: tuple[int, ...]
) -> Equation:
    formula = parse(text)
    for name in variables:
        if name not in formula.names:
            raise SymfitError(f"The variable {name!r} is not in the formula. Check its spelling.")
    used = {name for place in places for name in formula.statements[place].value.names}
    used |= set(formula.system.causes if formula.system else ())  # the fit names idle ones
    exponents = [] if e_is_parameter or "e" in variables else exponents_of_e(formula)
    uses_euler = bool(exponents) and all(set(e.names) & set(variables) for e in exponents)
    check_definitions(formula, places, variables, used)

    taken = {*formula.names, *(n for s in formula.statements if s.left for n in s.left.names)}
    unnamed = Node("name", text=unused_name(("y", "z", "response"), taken))
    written = partial(rewritten, rule=_as_exp) if uses_euler else lambda node: node
    statements = tuple(
        Statement(left or unnamed, written(right), written(value), start)
        for left, right, value, start in formula.statements
    )
    responses = tuple(
        Response(statements[i].left or unnamed, statements[i].value, i) for i in places
    )
    known = {*variables, *(["e"] if uses_euler else [])}
    parameters = tuple(name for name in formula.names if name not in known)
    _check_names(variables, parameters)
    if system := formula.system:
        states = tuple(State(state.name, *map(written, state[1:])) for state in system.states)
        typed = tuple((place, left, written(right)) for place, left, right in system.typed)
        _check_system(system := system._replace(states=states, typed=typed), variables, parameters)
    _check_size(responses, variables)
    if formula.is_implicit:
        _check_implicit(responses, variables)
        statements = (*statements[:-1], statements[-1]._replace(left=Node("number", text="0")))

    parts = parts_of(responses)
    selector, name, left, model = None, parts[0].name, parts[0].left, parts[0].curve
    if len(parts) > 1:
        selector, name = unused_name(["part"], taken), unused_name(["observed"], taken)
        observed = Node("name", text=name)
        left = selected(selector, [substitute(p.left, {p.name: observed}) for p in parts])
        model = selected(selector, [part.curve for part in parts])
    described = formula.text, statements, responses, parts, variables, parameters
    return Equation(
        *described, selector, name, left, model, uses_euler, formula.is_implicit, system
    )
