"""Which parameters of a complex model are sizes, as resistances, times and exponents are."""

from __future__ import annotations

from functools import lru_cache

from symfit.formula.equation import Equation
from symfit.formula.language.tree import Node


def _signed_in(node: Node, variables: set[str]) -> set[str]:
    """The names that this node shows to have no sign of their own."""
    if node.kind == "call" and node.text == "exp" and node.is_complex:  # a phase, or a delay
        return set(node.names)
    if node.kind != "add":
        return set()
    constants = [term for term in node.terms if not variables.intersection(term.names)]
    if {term.is_complex for term in constants if term.names} == {True, False}:  # as in a + 1j*b
        return {name for term in constants for name in term.names}
    if any(term.unsigned.text in variables for term in node.terms):  # a place, as in f - f0
        return {name for term in constants for name in term.names}
    return set()


@lru_cache(maxsize=256)
def sizes_of(equation: Equation) -> tuple[bool, ...]:
    """For each parameter. None is, unless a response is complex."""
    variables, sizes = set(equation.variables), set[str]()
    for curve in (curve for curve in equation.curves if curve.is_complex):
        sizes.update(curve.names)
    for node in (node for curve in equation.curves if sizes for node in curve.walk()):
        sizes -= _signed_in(node, variables)
    return tuple(name in sizes for name in equation.parameters)
