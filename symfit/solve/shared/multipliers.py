"""Find how the groups' linear parameters enter the derivatives of the shared ones.

In `a*exp(-k*x) + c` the derivative in `k` is `a` times something that holds neither `a` nor `c`. So
sums that were taken at one value of `a` serve for any other, and one pass solves a group exactly.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from symfit.data.table import Floats
from symfit.formula.equation import Equation
from symfit.formula.language.tree import Node, evaluate

_ONE = Node("number", text="1")


def _only_child(node: Node, names: set[str]) -> Node | None:
    holding = [child for child in node.args if names.intersection(child.names)]
    return holding[0] if len(holding) == 1 else None


def _bare_factor(node: Node, own: set[str], linear: set[str]) -> Node | None:
    """The factor that holds the own parameters, if it holds only linear ones."""
    if linear.issuperset(node.names):
        return node
    child = _only_child(node, own) if node.kind in ("mul", "neg") else None
    return child and _bare_factor(child, own, linear)


def _multiplier(node: Node, name: str, own: set[str], linear: set[str]) -> Node | None:
    """The factor of the derivative in `name` outside which no own parameter occurs."""
    if not own.intersection(node.names):
        return _ONE
    if node.kind == "mul" and (child := _only_child(node, own)) and name not in child.names:
        return _bare_factor(child, own, linear)
    if not (child := _only_child(node, {name})):
        return None
    if node.kind in ("add", "neg") or (node.kind == "mul" and _only_child(node, own) is child):
        return _multiplier(child, name, own, linear)
    return None


@lru_cache(maxsize=256)
def multipliers_of(
    equation: Equation, shared: tuple[int, ...], own: tuple[int, ...], is_linear: tuple[bool, ...]
) -> Floats | None:
    """A row for each shared parameter: its multiplier's slope in each parameter, and its constant.

    `own` are the free parameters of a group, which must all be linear.
    """
    names = equation.parameters
    linear, own_names = {n for n, flag in zip(names, is_linear) if flag}, {names[j] for j in own}
    points = dict(zip(names, np.eye(len(names), len(names) + 1)))  # each unit vector, and zero
    found = np.empty((len(shared), len(names) + 1))
    for row, j in zip(found, shared):
        factor = _ONE if is_linear[j] else _multiplier(equation.model, names[j], own_names, linear)
        if factor is None or factor.is_complex:
            return None
        row[:] = evaluate(factor, points)
        row[:-1] -= row[-1]
    return found
