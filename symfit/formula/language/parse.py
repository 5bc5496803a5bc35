"""Read a model: its statements, and what each name in them stands for."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from symfit.errors import SymfitError
from symfit.formula.language.expression import (
    LEFT_SIDE,
    MAX_LENGTH,
    TYPOGRAPHY,
    ExpressionParser,
    Token,
    normal_name,
)
from symfit.formula.language.shapes import SHAPES, Family
from symfit.formula.language.system import System, SystemReader
from symfit.formula.language.tree import Node, replaced

__all__ = ["Formula", "Statement", "StatementParser", "complex_columns", "normal_name", "parse"]
# Comments may make a model this many times longer than its formulas.
_COMMENTED = 10
_ASSIGNMENT = re.compile(r"(?<![<>=!])=(?!=)")


class Statement(NamedTuple):
    left: Node | None  # where one is written
    right: Node  # as typed: with the names of earlier statements, and with shapes
    value: Node  # with those written out, and labelled
    start: int  # in the text

    @property
    def name(self) -> str | None:
        """What later statements may call it."""
        return self.left.text if self.left and self.left.kind == "name" else None

    @property
    def is_state(self) -> bool:
        """Whether it stands for a rate, which `Formula.system` holds."""
        return self.value.kind == "state" and self.value.text == self.name


class Formula(NamedTuple):
    text: str  # on one line, without comments
    statements: tuple[Statement, ...]
    names: tuple[str, ...]  # the variables and the parameters, in order of first appearance
    families: tuple[Family, ...]
    peaks: tuple[Node, ...]  # each as a shape whose arguments are written out, with its label
    is_implicit: bool = False  # the last statement is 0 = …, and is kept with no left side
    system: System | None = None

    @property
    def response(self) -> Node | None:
        """The left side of the last statement, where one is written."""
        return self.statements[-1].left

    @property
    def model(self) -> Node:
        """The right side of the last statement, written out."""
        return self.statements[-1].value


@lru_cache(maxsize=256)
def parse(text: str) -> Formula:
    if len(text) <= _COMMENTED * MAX_LENGTH:
        text = _on_one_line(text.translate(TYPOGRAPHY))
    if len(text) > MAX_LENGTH:
        raise SymfitError(f"The formula is longer than {MAX_LENGTH:,} characters. Shorten it.")
    if not text:
        raise SymfitError('The formula is empty. Write one such as "m*x+b".')
    return StatementParser(text).formula()


def _on_one_line(text: str) -> str:
    """A line break ends a statement only where the next line begins another."""
    statements = [""]
    for line in text.splitlines():
        first, *others = line.partition("#")[0].split(";")
        sign = _ASSIGNMENT.search(first)
        if sign and first[: sign.start()].strip() and _ASSIGNMENT.search(statements[-1]):
            statements.append("")
        statements[-1] += f" {first}"
        statements += others
    return "; ".join(" ".join(each.split()) for each in statements if each.strip())


def complex_columns(left: Node) -> tuple[str, str] | None:
    """Of `re + 1j*im`: the two names. The second may be subtracted."""
    if left.kind != "add" or len(left.args) != 2 or len(left.names) != 2:
        return None
    real, imaginary = sorted(left.args, key=lambda term: term.is_complex)
    factors = sorted(imaginary.unsigned.args, key=lambda factor: factor.is_complex)
    if real.kind != "name" or imaginary.unsigned.kind != "mul" or len(factors) != 2:
        return None
    if factors[0].kind != "name" or factors[1].text not in ("1j", "1.0j"):
        return None
    return real.text, factors[0].text


def _is_zero(node: Node) -> bool:
    return node.kind == "number" and not node.is_complex and float(node.text) == 0


class StatementParser(ExpressionParser):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.defined: dict[str, Node | None] = {}  # None for what has no fitted value by that name
        self.free: dict[str, None] = {}
        self.peaks: list[Node] = []
        self.is_implicit = False
        self.reader = SystemReader(self)
        self.defined |= {name: Node("name", text=name) for name in self.reader.declared}
        self.free |= dict.fromkeys([self.reader.time] if self.reader.declared else [])

    def formula(self) -> Formula:
        statements = self.statements()
        while self.take(";"):
            if self.is_implicit:
                self.fail(
                    "A model has one implicit curve, and it comes last.", statements[-1].start
                )
            if statements and statements[-1].left is None:
                problem = "Only the last statement may lack a name. Write it as name = …."
                self.fail(problem, statements[-1].start)
            statements += self.statements()
        if self.next.kind != "end":
            self.unexpected("an operator")
        families, peaks = tuple(self.families), tuple(self.peaks)
        if system := self.reader.system():
            if self.is_implicit:
                problem = "An implicit curve cannot have states. Write a response as name = …."
                self.fail(problem, statements[-1].start)
            states = {name: system.node(name) for name in system.names}
            statements = [s._replace(value=replaced(s.value, states)) for s in statements]
        names = tuple(self.free)
        return Formula(
            self.text, tuple(statements), names, families, peaks, self.is_implicit, system
        )

    def statements(self) -> list[Statement]:
        """The next one. A rate makes one that is just its state, and an initial value none."""
        start, self.first = self.next, self.position
        if (heading := self.reader.heading()) is None:
            return [self.statement()]
        right, state = self.sum(), Node("name", text=heading[0])
        self.free |= dict.fromkeys(name for name in right.names if name not in self.defined)
        self.reader.keep(*heading, right, self.written_out(right, start), start)
        is_rate = heading[1] is self.reader.rates
        return [Statement(state, state, state, start.start)] if is_rate else []

    def statement(self) -> Statement:
        start, left = self.next, None
        self.first, right = self.position, self.sum()
        if self.take("="):
            first, right = right, self.sum()
            if _is_zero(first) or (_is_zero(right) and first.names[1:]):
                right, self.is_implicit = right if _is_zero(first) else first, True
            else:
                self.check_left(left := first, right, start)
        self.free |= dict.fromkeys(name for name in right.names if name not in self.defined)
        value = self.written_out(right, start)
        if self.is_implicit and value.is_complex:
            self.fail("An implicit curve must be real. Take its real(…) or abs(…).", start)
        if left is not None:
            self.check_kinds(left, value, start)
            self.defined |= dict.fromkeys(left.names)
            if left.kind == "name":
                self.defined[left.text] = replace(value, label=left.text)
        return Statement(left, right, value, start.start)

    def place_of(self, name: str, first: int = 0) -> Token:
        return next((token for token in self.tokens[first:] if token.text == name), self.tokens[0])

    def check_left(self, left: Node, right: Node, start: Token) -> None:
        is_complex = left.is_complex or any(node.is_complex for node in left.walk())
        if is_complex and not complex_columns(left):
            self.fail("A complex left side names two columns, as in re + 1j*im = ….", start)
        if not is_complex and len(left.names) != 1:
            self.fail(LEFT_SIDE, start)
        if any(node.kind == "shape" for node in left.walk()):
            self.fail(LEFT_SIDE, start)
        for name in left.names:
            if name in self.defined:
                self.fail(f"{name} is defined twice. Rename one of them.", start)
            if name in right.names:
                self.fail(f"The response {name} cannot also be on the right side.", start)
            if name in self.free:
                problem = f"{name} is used before its definition. Move that in front of it."
                self.fail(problem, self.place_of(name))

    def check_kinds(self, left: Node, value: Node, start: Token) -> None:
        if left.is_complex and not value.is_complex:
            self.fail("The left side is complex, but the right side has no 1j in it.", start)
        if value.is_complex and not (left.is_complex or left.kind == "name"):
            self.fail("A complex formula needs the left side Z = … or re + 1j*im = ….", start)

    def written_out(self, node: Node, start: Token) -> Node:
        if node.kind == "name" and node.text in self.defined:
            if (value := self.defined[node.text]) is None:
                problem = f"{node.text} has no fitted value of its own to use here."
                self.fail(f"{problem} Define one first.", self.place_of(node.text, self.first))
            return value
        args = tuple(self.written_out(child, start) for child in node.args)
        if node.kind == "shape":
            return self.shape(node.text, args, start)
        if all(new is old for new, old in zip(args, node.args)):
            return node
        return self.built(Node(node.kind, args, node.text), start)

    def shape(self, name: str, args: tuple[Node, ...], start: Token) -> Node:
        shape = SHAPES[name]
        given = dict(zip(("x", *shape.parameters), args))

        def filled(node: Node) -> Node:
            if node.kind == "name":
                return given[node.text]
            return self.built(Node(node.kind, tuple(map(filled, node.args)), node.text), start)

        value = filled(parse(shape.formula).model)
        if not shape.is_peak:
            return value
        label = f"peak{len(self.peaks) + 1}"
        self.peaks.append(Node("shape", args, name, label))
        return replace(value, label=label)
