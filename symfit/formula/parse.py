"""Read a formula. Nothing in it is ever run as Python."""

from __future__ import annotations

import math
import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple, NoReturn

import numpy as np

from symfit.errors import SymfitError
from symfit.formula.functions import FUNCTIONS, SPELLINGS
from symfit.formula.tree import Node, evaluate, unparse

MAX_LENGTH, MAX_NESTING, MAX_FACTORS, MAX_EXPONENT = 10_000, 30, 50, 100
# max(a, b, c) and 0 < u < 1 make the tree taller or larger than the text shows.
_MAX_HEIGHT, _MAX_NODES = 3 * MAX_NESTING + 10, 2 * MAX_LENGTH

_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<library>(?:np|numpy|math)\.)?"
    rf"(?P<name>[^\W\d{_SUPERSCRIPTS}][^\W{_SUPERSCRIPTS}]*)"
    r"|(?P<sign>\*\*|[<>=!]=|[-+*/^(),<>=&|])|(?P<other>\S)"
)
_TYPOGRAPHY = str.maketrans("−–×·÷（），＝＋", "--**/(),=+")
_SYNONYMS = {"^": "**", "and": "&", "or": "|", "π": "pi"}
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_LEFT_SIDE = "The left side must name one column, as in y = … or log(y) = …."
_EULER = Node("call", (Node("number", text="1"),), "exp")


class Formula(NamedTuple):
    text: str
    response: Node | None  # the left side, where one is written
    model: Node


class _Token(NamedTuple):
    kind: str
    text: str
    start: int
    has_library: bool = False  # as in np.exp


def normal_name(name: str) -> str:
    """A name or a header as Python would read it, so that µ and μ are one letter."""
    return unicodedata.normalize("NFKC", name)


@lru_cache(maxsize=256)
def parse(text: str) -> Formula:
    if len(text) > MAX_LENGTH:
        raise SymfitError(f"The formula is longer than {MAX_LENGTH:,} characters. Shorten it.")
    text = " ".join(text.translate(_TYPOGRAPHY).split())
    if not text:
        raise SymfitError('The formula is empty. Write one such as "m*x+b".')
    return _Parser(text).formula()


class _Parser:
    """Recursive descent, with one method for each level of binding."""

    def __init__(self, text: str) -> None:
        self.text, self.position, self.depth = text, 0, 0
        self.tokens = []
        for match in _TOKEN.finditer(text):
            kind = str(match.lastgroup)
            word = normal_name(match[kind]) if kind == "name" else match[kind]
            word = _SYNONYMS.get(word, word)
            kind = "sign" if word in ("&", "|") else kind
            self.tokens.append(_Token(kind, word, match.start(), bool(match["library"])))
        self.tokens.append(_Token("end", "", len(text)))

    @property
    def next(self) -> _Token:
        return self.tokens[self.position]

    def take(self, *signs: str) -> str:
        if self.next.kind != "sign" or self.next.text not in signs:
            return ""
        self.position += 1
        return self.tokens[self.position - 1].text

    def fail(self, problem: str, token: _Token | None = None) -> NoReturn:
        place = (token or self.next).start
        shown = "".join(c if c.isprintable() else "?" for c in self.text)
        before, after = shown[max(place - 50, 0) : place], shown[place : place + 25]
        indent = sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in before)
        raise SymfitError(f"{problem}\n  {before}{after}\n  {' ' * indent}^")

    def unexpected(self, wanted: str) -> NoReturn:
        token, previous = self.next, self.tokens[self.position - 1]
        follows_value = self.position and (previous.kind != "sign" or previous.text == ")")
        if token.text and token.text in _SUPERSCRIPTS:
            self.fail(f"Write a power with **, as in x**{_SUPERSCRIPTS.index(token.text)}.")
        if token.kind == "other":
            self.fail(f"A formula cannot hold {token.text!r}. Use names, numbers and + - * / **.")
        if follows_value and previous.text in FUNCTIONS and token.kind in ("name", "number"):
            self.fail(f"A function needs parentheses. Did you mean {previous.text}({token.text})?")
        if follows_value and (token.kind in ("name", "number") or token.text == "("):
            self.fail(f"An operator is missing. Did you mean {previous.text}*{token.text}?")
        if token.text in _COMPARISONS:
            self.fail("A comparison belongs in where(condition, a, b).")
        if token.text == "," and previous.kind == "number":
            self.fail("Write decimals in a formula with a point, as in 1.5.")
        found = "the formula ends" if token.kind == "end" else f"found {token.text!r}"
        self.fail(f"Expected {wanted}, but {found}.")

    def formula(self) -> Formula:
        response, model = None, self.sum()
        if self.take("="):
            response, model = model, self.sum()
            if len(response.names) != 1:
                self.fail(_LEFT_SIDE, self.tokens[0])
            if response.names[0] in model.names:
                problem = f"The response {response.names[0]} cannot also be on the right side."
                self.fail(problem, self.tokens[0])
        if self.next.kind != "end":
            self.unexpected("an operator")
        return Formula(self.text, response, model)

    def checked(self, node: Node, start: _Token) -> Node:
        """Refuse what SymPy would choke on: a huge tree, or a constant that is no number here."""
        if node.height > _MAX_HEIGHT or node.size > _MAX_NODES:
            self.fail("The formula is nested too deeply. Flatten it.", start)
        if not node.names:
            with np.errstate(all="ignore"):
                if not math.isfinite(evaluate(node, {})):
                    self.fail(f"{unparse(node)[:60]} is not a finite number. Correct it.", start)
        return node

    def sum(self) -> Node:
        start, terms = self.next, [self.product()]
        while sign := self.take("+", "-"):
            terms.append(self.product() if sign == "+" else Node("neg", (self.product(),)))
        return self.checked(Node("add", tuple(terms)), start) if terms[1:] else terms[0]

    def product(self) -> Node:
        start, factors = self.next, [self.signed()]
        while sign := self.take("*", "/"):
            factor = self.signed()
            factors.append(factor if sign == "*" else self.checked(Node("inv", (factor,)), start))
            if len(factors) > MAX_FACTORS:
                self.fail(f"A product may have {MAX_FACTORS} factors at most. Use powers.", start)
        return self.checked(Node("mul", tuple(factors)), start) if factors[1:] else factors[0]

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_NESTING:
            self.fail(f"The formula is nested more than {MAX_NESTING} deep. Flatten it.")

    def signed(self) -> Node:
        self.descend()
        start, sign = self.next, self.take("+", "-")
        node = self.signed() if sign else self.atom()
        if sign == "-":
            node = Node("neg", (node,))
        elif not sign and self.take("**"):
            node = self.power(node, self.signed(), start)
        self.depth -= 1
        return node

    def power(self, base: Node, exponent: Node, start: _Token) -> Node:
        if base == _EULER:
            return self.checked(Node("call", (exponent,), "exp"), start)
        if base.names and not exponent.names and abs(evaluate(exponent, {})) > MAX_EXPONENT:
            self.fail(f"A known exponent may be {MAX_EXPONENT} at most. Use a smaller one.", start)
        return self.checked(Node("pow", (base, exponent)), start)

    def atom(self) -> Node:
        token = self.next
        if self.take("("):
            node = self.sum()
            if not self.take(")"):
                self.unexpected("a closing parenthesis")
            return node
        if token.kind not in ("number", "name"):
            self.unexpected("a number, a name or a parenthesis")
        self.position += 1
        if token.kind == "number":
            value = float(token.text)
            if len(token.text) > 60 or (value == 0 and re.match(r"[0.]*[1-9]", token.text)):
                self.fail("This number is too long or too small for float64. Rescale it.", token)
            text = token.text.lstrip("0") if token.text.isdigit() else token.text
            return self.checked(Node("number", text=text if value else "0"), token)
        if self.take("("):
            return self.call(token)
        if not token.text.isidentifier():
            self.fail("A name is made of letters, digits and underscores.", token)
        if token.has_library and token.text == "e":
            return _EULER
        if token.has_library and token.text != "pi":
            self.fail("The only library constants are pi and e. Write the number instead.", token)
        return Node("pi" if token.text == "pi" else "name", text=token.text)

    def call(self, token: _Token) -> Node:
        name = SPELLINGS.get(token.text, token.text)
        if name not in FUNCTIONS:
            if token is self.tokens[0] and any(other.text == "=" for other in self.tokens):
                self.fail(_LEFT_SIDE, token)
            known = " ".join(FUNCTIONS)
            guess = token.text.lower() if token.text.lower() in FUNCTIONS else f"{token.text}*"
            self.fail(f"Unknown function. Did you mean {guess}(…)? Known are: {known}.", token)
        args = [self.condition() if name == "where" else self.sum()]
        while self.take(","):
            args.append(self.sum())
        if not self.take(")"):
            self.unexpected("a closing parenthesis")
        while name in ("min", "max") and 2 < len(args) <= 10:
            args[:2] = [Node("call", tuple(args[:2]), name)]
        wanted = len(FUNCTIONS[name].derivatives)
        if len(args) != wanted:
            plural = "s" if wanted > 1 else ""
            self.fail(f"{name} takes {wanted} argument{plural}, not {len(args)}.", token)
        if name == "power":
            return self.power(args[0], args[1], token)
        return self.checked(Node("call", tuple(args), name), token)

    def condition(self, joint: str = "|") -> Node:
        node = self.comparison() if joint == "&" else self.condition("&")
        for _ in range(10):
            if not self.take(joint):
                break
            other = self.comparison() if joint == "&" else self.condition("&")
            node = Node("test", (node, other), joint)
        return node

    def comparison(self) -> Node:
        if self.is_enclosed_condition():
            self.take("(")
            self.descend()
            node = self.condition()
            self.depth -= 1
            if not self.take(")"):
                self.unexpected("a closing parenthesis")
            return node
        left, sign = self.sum(), self.take(*_COMPARISONS)
        if not sign:
            self.unexpected("a comparison such as x < 1")
        middle = self.sum()
        node = Node("test", (left, middle), sign)
        if sign := self.take(*_COMPARISONS):
            node = Node("test", (node, Node("test", (middle, self.sum()), sign)), "&")
        return node

    def is_enclosed_condition(self) -> bool:
        """Whether a parenthesis opens here as in `(x > 0) & …`, and not as in `(x - a) > 0`."""
        depth = 0
        for index in range(self.position, len(self.tokens) - 1):
            depth += (self.tokens[index].text == "(") - (self.tokens[index].text == ")")
            if depth == 0:
                return index > self.position and self.tokens[index + 1].text in ("&", "|", ",", ")")
        return False
