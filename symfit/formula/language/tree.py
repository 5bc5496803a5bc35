"""A formula as a tree: its names, its value on NumPy arrays, and its text."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from symfit.formula.language.functions import CONDITIONS, FUNCTIONS


@dataclass(frozen=True)
class Node:
    """One of: number, name, pi, add, mul, neg, inv (a divisor), pow, call, test (a condition).

    A statement as typed may also hold a shape, which stands for a formula of its arguments. A
    state is a function of its arguments too, whose values only the integrator knows. The left
    sides dA/dt and A(0) are a rate and an initial.
    """

    kind: str
    args: tuple[Node, ...] = ()
    text: str = ""  # the number as typed, the name, the function or the comparison
    label: str = field(default="", compare=False)  # the definition or the peak that this is
    names: tuple[str, ...] = field(init=False, compare=False)  # in order of first appearance
    size: int = field(init=False, compare=False)  # how many nodes, itself included
    height: int = field(init=False, compare=False)
    is_complex: bool = field(init=False, compare=False)

    def __post_init__(self) -> None:
        inner = [name for child in self.args for name in child.names]
        names = (self.text,) if self.kind == "name" else tuple(dict.fromkeys(inner))
        object.__setattr__(self, "names", names)
        object.__setattr__(self, "size", 1 + sum(child.size for child in self.args))
        object.__setattr__(self, "height", 1 + max((c.height for c in self.args), default=0))
        is_complex = self.kind == "number" and self.text.endswith("j")
        is_complex |= any(child.is_complex for child in self.args)
        is_part = self.kind == "call" and self.text in ("real", "imag")
        object.__setattr__(self, "is_complex", is_complex and not is_part)

    def walk(self) -> Iterator[Node]:
        """Every node, children before their parent."""
        for child in self.args:
            yield from child.walk()
        yield self

    def walk_formula(self) -> Iterator[Node]:
        """The same, but not into the names on which a state depends."""
        for child in () if self.kind == "state" else self.args:
            yield from child.walk_formula()
        yield self

    @property
    def unsigned(self) -> Node:
        return self.args[0].unsigned if self.kind == "neg" else self

    @property
    def terms(self) -> tuple[Node, ...]:
        """What is added together, with parentheses round a sum opened."""
        if self.kind != "add":
            return (self,)
        return tuple(term for child in self.args for term in child.terms)


def evaluate(node: Node, values: Mapping[str, Any]) -> Any:
    """Interpret the tree, where compiling it would take longer."""
    kind = node.kind
    if kind == "name" or kind == "state":
        return values[node.text]
    if kind == "number":
        return np.complex128(node.text) if node.is_complex else np.float64(node.text)
    if kind == "pi":
        return np.float64(math.pi)
    first, *others = (evaluate(child, values) for child in node.args)
    if kind == "add":
        return sum(others, first)
    if kind == "mul":
        return math.prod(others, start=first)
    if kind == "neg":
        return -first
    if kind == "inv":
        return np.divide(1.0, first)
    if kind == "pow":
        return np.power(first, others[0])
    function = CONDITIONS[node.text] if kind == "test" else FUNCTIONS[node.text].evaluate
    return function(first, *others)


def rewritten(node: Node, rule: Callable[[Node], Node]) -> Node:
    """With the rule applied to every node, children before their parent. Labels are kept."""
    args = tuple(rewritten(child, rule) for child in node.args)
    is_same = all(new is old for new, old in zip(args, node.args))
    return rule(node if is_same else Node(node.kind, args, node.text, node.label))


def replaced(node: Node, values: Mapping[str, Node]) -> Node:
    """With these trees for some names, and nothing else changed."""
    return rewritten(node, lambda n: values.get(n.text, n) if n.kind == "name" else n)


def number_node(text: str) -> Node:
    """A number as Python prints it, which may have a sign."""
    node = Node("number", text=text.removeprefix("-"))
    return Node("neg", (node,)) if text.startswith("-") else node


def substitute(node: Node, values: Mapping[str, Node]) -> Node:
    """As `replaced`, to be read: without labels, and with a product's sign in front of it."""
    if node.kind == "name":
        return values.get(node.text, node)
    args = tuple(substitute(child, values) for child in node.args)
    if node.kind == "mul" and args[0].kind == "neg":
        return _negated(Node("mul", (args[0].args[0], *args[1:])))
    return _negated(args[0]) if node.kind == "neg" else Node(node.kind, args, node.text)


def _negated(node: Node) -> Node:
    return node.args[0] if node.kind == "neg" else Node("neg", (node,))


_BINDING = {"test": 0, "add": 1, "neg": 2, "mul": 2, "inv": 2, "pow": 3}


def unparse(node: Node, names: Mapping[str, str] | None = None) -> str:
    """The tree as Python spells it, with some names replaced by other names or by numbers."""

    def part(child: Node, least: int) -> str:
        text = unparse(child, names)
        binding = 2 if text.startswith("-") else 4
        return f"({text})" if min(_BINDING.get(child.kind, 4), binding) < least else text

    kind, args = node.kind, node.args
    if kind == "add":
        pieces = [part(child, 2) for child in args]
        signed = (f" - {text[1:]}" if text[0] == "-" else f" + {text}" for text in pieces[1:])
        return pieces[0] + "".join(signed)
    if kind == "mul":
        rest = (f"/{part(c.args[0], 3)}" if c.kind == "inv" else f"*{part(c, 3)}" for c in args[1:])
        return part(args[0], 2) + "".join(rest)
    if kind == "neg":
        text = part(args[0], 2)
        return text[1:] if text[0] == "-" else f"-{text}"
    if kind == "inv":
        return f"1/{part(args[0], 3)}"
    if kind == "pow":
        return f"{part(args[0], 4)}**{part(args[1], 4)}"
    if kind == "test":
        return f"{part(args[0], 1)} {node.text} {part(args[1], 1)}"
    if kind == "rate":
        return f"d{args[0].text}/d{args[1].text}"
    if kind == "initial":
        return f"{args[0].text}({unparse(args[1])})"
    if kind in ("call", "shape"):
        return f"{node.text}({', '.join(unparse(child, names) for child in args)})"
    return names.get(node.text, node.text) if names and kind == "name" else node.text
