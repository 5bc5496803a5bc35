"""Read what a user wants worked out from a fit, such as `half = log(2)/k` or `area(0, 24)`."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

from symfit.errors import SymfitError
from symfit.formula.equation import Equation
from symfit.formula.language.expression import MAX_LENGTH, TYPOGRAPHY, Token
from symfit.formula.language.parse import StatementParser
from symfit.formula.language.tree import Node

# What may be asked of the fitted curve, with its arguments after any response's name.
QUERIES = {"curve": ("x",), "slope": ("x",), "area": ("a", "b"), "peak": (), "peak_x": ()}
INFINITY = "inf"


class Query(NamedTuple):
    key: str  # the name that stands for it in the expression
    kind: str
    part: int
    args: tuple[Node, ...]


class Derivation(NamedTuple):
    name: str
    value: Node
    queries: tuple[Query, ...] = ()  # each before those that use it


class _Parser(StatementParser):
    def __init__(self, text: str, equation: Equation, known: Collection[str]) -> None:
        super().__init__(text)
        self.equation, self.known = equation, known
        self.queries: list[Query] = []

    def derivation(self) -> Derivation:
        name, start = self.text, self.next
        if start.kind == "name" and self.tokens[1].text == "=":
            name, self.position = start.text, 2
            if name in self.known or name in self.equation.names:
                self.fail(f"The name {name} is taken. Choose another.", start)
        value = self.written_out(self.sum(), start)
        if self.next.kind != "end":
            self.unexpected("an operator")
        if value.is_complex:
            self.fail("A derived value must be real. Take its real(…), imag(…) or abs(…).", start)
        self.check_names(value)
        return Derivation(name, value, tuple(self.queries))

    def check_names(self, node: Node, *others: str) -> None:
        allowed = {*self.known, *(query.key for query in self.queries), *others}
        for name in (name for name in node.names if name not in allowed):
            problem = f"{name} is not a parameter. Known are: {', '.join(self.known)}."
            if name in self.equation.names:
                problem = f"{name} varies from row to row. For the fit at one place, use curve(…)."
            self.fail(problem, self.place_of(name))

    def call(self, token: Token) -> Node:
        if token.text not in QUERIES:
            return super().call(token)
        part, args = self.part(token), list[Node]()
        while not self.take(")"):
            if args and not self.take(","):
                self.unexpected("a closing parenthesis")
            args.append(self.written_out(self.sum(), token))
            self.check_names(args[-1], *([INFINITY] if token.text == "area" else []))
        variables = self.equation.variables
        if self.equation.system and len(args) < len(variables) + (token.text != "curve"):
            variables = variables[:1]  # the inputs then keep the values that they have in the data
        if token.text != "curve" and len(variables) != 1:
            self.fail(f"{token.text} needs a formula of one variable.", token)
        wanted = variables if token.text == "curve" else QUERIES[token.text]
        if len(args) != len(wanted) or any(arg.is_complex for arg in args):
            self.fail(f"Write {token.text}({', '.join(wanted)}), with real numbers.", token)
        self.queries.append(Query(f"#{len(self.queries)}", token.text, part, tuple(args)))
        return Node("name", text=self.queries[-1].key)

    def part(self, token: Token) -> int:
        """With several, the first argument says which curve is meant."""
        names = [part.name for part in self.equation.parts]
        rest = self.text[self.next.start :].replace(" ", "")
        for place, name in enumerate(names):
            if rest.startswith((f"{name},", f"{name})")):
                self.position += 1 if name.isidentifier() else 4  # the tokens of real(Z)
                self.take(",")
                return place
        if names[1:]:
            example = ", ".join([names[0], *QUERIES[token.text]])
            problem = f"Say which curve first, as in {token.text}({example})."
            self.fail(f"{problem} There are: {', '.join(names)}.")
        return 0


def derivations(equation: Equation, texts: Sequence[str] | str = ()) -> tuple[Derivation, ...]:
    """The model's own definitions that hold no variable, and then these."""
    texts = [texts] if isinstance(texts, str) else texts
    if not (isinstance(texts, list | tuple) and all(isinstance(text, str) for text in texts)):
        raise SymfitError('A derived value is a formula in text, such as "half = log(2)/k".')
    return _derivations(equation, tuple(texts))


@lru_cache(maxsize=64)
def _derivations(equation: Equation, texts: tuple[str, ...]) -> tuple[Derivation, ...]:
    found = [Derivation(n, value) for n, value in equation.derived.items() if not value.is_complex]
    for text in ";".join(texts).translate(TYPOGRAPHY).split(";"):
        if len(text) > MAX_LENGTH:
            raise SymfitError(f"A derived value may have {MAX_LENGTH:,} characters at most.")
        if text.strip():
            named = (each.name for each in found if each.name.isidentifier())
            known = dict.fromkeys([*equation.parameters, *named])
            found.append(_Parser(" ".join(text.split()), equation, known).derivation())
    return tuple(found)
