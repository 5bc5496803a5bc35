"""Which statements are responses, and how several become one model.

The solver sees one observation a row. Where a row of the table holds several, they are stacked,
and a last column numbers the part that each belongs to: a response, or half of a complex one. The
model then chooses among the parts' curves by that number.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from symfit.errors import SymfitError
from symfit.formula.language.expression import pointing_at
from symfit.formula.language.parse import Formula, Statement, complex_columns
from symfit.formula.language.tree import Node, number_node, unparse


class Response(NamedTuple):
    left: Node
    curve: Node  # written out; it may be complex
    place: int  # of its statement

    @property
    def name(self) -> str:
        """Its column's; or where it has two, its left side."""
        return unparse(self.left) if self.left.is_complex else self.left.names[0]

    @property
    def is_negated(self) -> bool:
        """Whether its second column holds minus the imaginary part, as in `re - 1j*im`."""
        return self.left.is_complex and any(term.kind == "neg" for term in self.left.args)


class Part(NamedTuple):
    name: str  # of its column; `real(Z)` and `imag(Z)` for a complex one
    left: Node
    curve: Node
    response: int  # the parts of one response have one noise level


def parts_of(responses: Sequence[Response]) -> tuple[Part, ...]:
    parts = []
    for place, response in enumerate(responses):
        left, curve = response.left, response.curve
        if not curve.is_complex:
            parts.append(Part(left.names[0], left, curve, place))
            continue
        names = complex_columns(left) or (f"real({left.text})", f"imag({left.text})")
        real, imaginary = (Node("call", (curve,), half) for half in ("real", "imag"))
        halves = real, Node("neg", (imaginary,)) if response.is_negated else imaginary
        for name, half in zip(names, halves):
            parts.append(Part(name, Node("name", text=name), half, place))
    return tuple(parts)


def selected(selector: str, choices: Sequence[Node], first: int = 0) -> Node:
    """The choice whose number the selector holds. By halves, so that many make a low tree."""
    if all(choice == choices[0] for choice in choices):
        return choices[0]
    half = len(choices) // 2
    test = Node("test", (Node("name", text=selector), number_node(str(first + half))), "<")
    sides = (
        selected(selector, choices[:half], first),
        selected(selector, choices[half:], first + half),
    )
    return Node("call", (test, *sides), "where")


def is_surely_response(statement: Statement) -> bool:
    """Whether its left side is anything but a name, which a definition has too."""
    return statement.name is None


def _is_used(formula: Formula, statement: Statement) -> bool:
    typed = [other.right for other in formula.statements]
    typed += [right for *_, right in formula.system.typed] if formula.system else []
    return any(statement.name in right.names for right in typed)


def _unused_curves(formula: Formula, variables: Collection[str]) -> list[int]:
    return [
        place
        for place, statement in enumerate(formula.statements)
        if set(statement.value.names) & set(variables) and not _is_used(formula, statement)
    ]


def default_responses(formula: Formula, variables: Collection[str]) -> tuple[int, ...]:
    """Without a table to say which names are columns."""
    sure = [i for i, statement in enumerate(formula.statements) if is_surely_response(statement)]
    found = {*sure, *_unused_curves(formula, variables)}
    found = found or {i for i, statement in enumerate(formula.statements) if statement.is_state}
    return tuple(sorted(found or [len(formula.statements) - 1]))


def refuse_statement(formula: Formula, statement: Statement, problem: str) -> SymfitError:
    return SymfitError(problem + pointing_at(formula.text, statement.start))


def check_definitions(
    formula: Formula, responses: Collection[int], variables: Collection[str], known: Collection[str]
) -> None:
    """`known` holds the names that the responses use."""
    for place in _unused_curves(formula, variables):
        if place not in responses:
            statement = formula.statements[place]
            problem = (
                f"No column matches {statement.name}, and no later statement uses it. "
                "If it is a response, check its spelling; otherwise remove it."
            )
            raise refuse_statement(formula, statement, problem)
    for statement in formula.statements:
        for name in statement.value.names:
            if name not in known:
                problem = (
                    f"{statement.name} uses {name}, on which no response depends, so the data "
                    f"cannot fix it. Check the spelling of {name} and of {statement.name}."
                )
                raise refuse_statement(formula, statement, problem)
