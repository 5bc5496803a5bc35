"""Find the moments at which an integration must stop: where a rate switches, or may turn sharply.

Each is where some formula changes sign. A condition in a rate then reads a side, which says whether
that formula is positive, and which the integrator holds for a whole step.
"""

from __future__ import annotations

from collections.abc import Container
from typing import NamedTuple

from symfit.formula.equation import unused_name
from symfit.formula.language.functions import FUNCTIONS
from symfit.formula.language.system import System
from symfit.formula.language.tree import Node, number_node

_ZERO, _ONE, _TWO = map(number_node, "012")
_ORDERS = ("<", "<=", ">", ">=")


class Switched(NamedTuple):
    rates: list[Node]
    switches: dict[str, Node]  # by the name of its side; those that depend on time alone come first
    angles: list[Node]  # of the waves in time


def _where(test: Node, if_true: Node, if_false: Node) -> Node:
    return Node("call", (test, if_true, if_false), "where")


class _Finder:
    def __init__(self, system: System, taken: Container[str]) -> None:
        self.time, self.states, self.taken = system.time, set(system.names), taken
        self.sides: dict[Node, str] = {}
        self.angles: dict[Node, None] = {}

    def side_of(self, formula: Node) -> Node:
        name = unused_name([f"side{len(self.sides) + 1}"], self.taken)
        return Node("name", text=self.sides.setdefault(formula, name))

    def test(self, left: Node, sign: str, right: Node) -> Node:
        """a >= b is the other side of b > a."""
        high, low = (left, right) if sign in (">", "<=") else (right, left)
        side = self.side_of(Node("add", (high, Node("neg", (low,)))))
        return Node("test", (side, _ZERO), "==" if "=" in sign else ">")

    def rewritten(self, node: Node, is_inside: bool = False) -> Node:
        """`is_inside` says that the rate is no longer linear in this node."""
        has_states = bool(self.states.intersection(node.names))
        if not (node.args and (has_states or self.time in node.names)):
            return node
        is_curved = node.kind in ("pow", "inv") or (node.kind == "call" and node.text != "where")
        args = tuple(self.rewritten(child, is_inside or is_curved) for child in node.args)
        new, first = Node(node.kind, args, node.text), args[0]
        if node.kind == "test" and node.text in _ORDERS:
            new = self.test(first, node.text, args[1])
        elif node.text == "sign":
            below = _where(self.test(first, "<", _ZERO), number_node("-1"), _ZERO)
            new = _where(self.test(first, ">", _ZERO), _ONE, below)
        elif has_states:  # a kink there leaves the rates continuous, so the error control sees it
            pass
        elif node.text == "abs":
            new = _where(self.test(first, ">", _ZERO), first, Node("neg", (first,)))
        elif node.text in ("min", "max"):
            new = _where(self.test(first, ">" if node.text == "max" else "<", args[1]), *args)
        elif node.kind == "call" and FUNCTIONS[node.text].shape == "wave":
            self.angles[first] = None  # a pulse made of a wave peaks at a quarter of a turn
            self.side_of(Node("call", (Node("mul", (_TWO, first)),), "sin"))
        elif node.kind == "add" and is_inside:  # as t - centre is, in a pulse
            self.side_of(new)
        return Node(new.kind, new.args, new.text, node.label)


def find_switches(system: System, taken: Container[str]) -> Switched:
    finder = _Finder(system, taken)
    rates = [finder.rewritten(state.rate) for state in system.states]
    in_order = sorted(finder.sides, key=lambda node: bool(finder.states.intersection(node.names)))
    return Switched(rates, {finder.sides[node]: node for node in in_order}, list(finder.angles))
