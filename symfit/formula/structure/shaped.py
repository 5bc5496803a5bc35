"""What the shapes in a model say about its parameters, where an argument is a bare one."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from symfit.formula.equation import Equation
from symfit.formula.language.parse import parse
from symfit.formula.language.shapes import LIMITS, SHAPES
from symfit.formula.language.tree import Node

Places = tuple[int, ...]  # positions among the parameters


class Hill(NamedTuple):
    bottom: int
    top: int
    slope: Places  # empty if it is no bare parameter


class Shaped(NamedTuple):
    limits: dict[str, tuple[float, float]]
    numbered: tuple[Places, ...]  # of each peak of `peaks(…)`: its area, its centre, and the rest
    of_peaks: frozenset[str]  # the arguments of any peak
    hills: tuple[Hill, ...]


def places_in(equation: Equation, args: tuple[Node, ...]) -> Places | None:
    """The arguments' positions, if each is a bare parameter."""
    if all(arg.kind == "name" and arg.text in equation.parameters for arg in args):
        return tuple(equation.parameters.index(arg.text) for arg in args)
    return None


@lru_cache(maxsize=256)
def shaped(equation: Equation) -> Shaped:
    formula, names = parse(equation.text), equation.parameters
    limits: dict[str, tuple[float, float]] = {}
    for peak in formula.peaks:
        for role, arg in zip(SHAPES[peak.text].parameters, peak.args[1:]):
            if role in LIMITS and places_in(equation, (arg,)):
                limits[arg.text] = min(LIMITS[role], limits.get(arg.text, LIMITS[role]))
    members = (m for family in formula.families if family.shape != "poly" for m in family.members)
    typed = (node for statement in formula.statements for node in statement.right.walk())
    hills = (
        Hill(ends[0], ends[1], places_in(equation, node.args[-1:]) or ())
        for node in typed
        if node.kind == "shape" and node.text == "hill"
        if (ends := places_in(equation, node.args[1:3]))
    )
    return Shaped(
        limits,
        tuple(tuple(map(names.index, own)) for own in members if set(own) <= set(names)),
        frozenset(
            arg.text for peak in formula.peaks for arg in peak.args[1:] if arg.kind == "name"
        ),
        tuple(hills),
    )
