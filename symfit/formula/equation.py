"""A formula once it is known which of its names are variables."""

from __future__ import annotations

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from symfit.errors import SymfitError, either
from symfit.formula.parse import Formula, parse
from symfit.formula.tree import Node, unparse

MAX_PARAMETERS, MAX_VARIABLES = 200, 200
# Each parameter's derivative is about as large as the terms that hold it. This bounds their sum.
_MAX_DERIVATIVE_NODES = 60_000


@dataclass(frozen=True, eq=False)
class Equation:
    """response = model. There is one object for each meaning, so it is a cheap key."""

    text: str
    response: Node
    model: Node
    variables: tuple[str, ...]
    parameters: tuple[str, ...]
    uses_euler: bool

    @property
    def response_name(self) -> str:
        return self.response.names[0]

    @property
    def is_transformed(self) -> bool:
        return self.response.kind != "name"

    def __reduce__(self) -> tuple[Any, ...]:
        return make_equation, (self.text, self.variables, "e" in self.parameters)

    def __str__(self) -> str:
        return f"{unparse(self.response)} = {unparse(self.model)}"


def is_axis(name: str) -> bool:
    """Whether a name can never be a parameter."""
    return name in ("x", "y", "X", "Y")


def default_variables(formula: Formula) -> tuple[str, ...]:
    names = formula.model.names
    return tuple(name for name in names if is_axis(name) or re.fullmatch(r"x[1-9]\d*", name))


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


def exponents_of_e(model: Node) -> list[Node]:
    """What `e` is raised to, if every use of it is the base of a power; otherwise nothing."""
    nodes = list(model.walk())
    powers = [n.args[1] for n in nodes if n.kind == "pow" and n.args[0] == Node("name", text="e")]
    return powers if len(powers) == nodes.count(Node("name", text="e")) else []


def _with_exp(node: Node) -> Node:
    args = tuple(_with_exp(child) for child in node.args)
    if node.kind == "pow" and args[0] == Node("name", text="e"):
        return Node("call", args[1:], "exp")
    return Node(node.kind, args, node.text)


@lru_cache(maxsize=256)
def make_equation(text: str, variables: tuple[str, ...], e_is_parameter: bool = False) -> Equation:
    formula = parse(text)
    model = formula.model
    for name in variables:
        if name not in model.names:
            raise SymfitError(f"The variable {name!r} is not in the formula. Check its spelling.")
    exponents = [] if e_is_parameter or "e" in variables else exponents_of_e(model)
    uses_euler = bool(exponents) and all(set(e.names) & set(variables) for e in exponents)
    model = _with_exp(model) if uses_euler else model
    parameters = tuple(name for name in model.names if name not in variables)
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
    work = sum(term.size * len(set(term.names) - set(variables)) for term in model.terms)
    if work > _MAX_DERIVATIVE_NODES:
        raise SymfitError(
            "The formula's derivatives would be too large. Write it as a sum of smaller terms."
        )
    unused = unused_name(("y", "z", "response"), model.names)
    response = formula.response or Node("name", text=unused)
    return Equation(formula.text, response, model, variables, parameters, uses_euler)
