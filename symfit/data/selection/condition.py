"""Read a condition on rows. Its arithmetic is a formula's, and nothing is ever run as Python."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple, NoReturn

from symfit.data.selection.headers import shown
from symfit.errors import SymfitError, option
from symfit.formula.language.expression import MAX_LENGTH, MAX_NESTING, Cursor, Token
from symfit.formula.language.parse import parse
from symfit.formula.language.tree import Node, substitute

_TOKEN = re.compile(
    r"""(?P<text>'[^']*'|"[^"]*"|‘[^’]*’|“[^”]*”)|(?P<header>`[^`]*`)"""
    r"|(?P<sign>[<>=!]=|<>|&&|\|\||[<>=≤≥≠&|~!()\[\],]|\b(?i:and|or|not|in)\b)"
    r"|(?P<other>[\w.]+|\S)"
)
_SYNONYMS = {"&": "and", "&&": "and", "|": "or", "||": "or", "~": "not", "!": "not"}
_SYNONYMS |= {"=": "==", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">=", "[": "(", "]": ")"}
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")

Operand = Node | str  # arithmetic on columns, or a quoted text


class Comparison(NamedTuple):
    sign: str
    left: Operand
    right: Operand


class Logic(NamedTuple):
    word: str  # and, or, not
    parts: tuple[Test, ...]


Test = Comparison | Logic


def refuse_condition(text: str, problem: str) -> NoReturn:
    quoted = shown(text if len(text) <= 60 else text[:57] + "...")
    raise SymfitError(f'Cannot use {option("where")} "{quoted}". {problem}')


@lru_cache(maxsize=64)
def parse_condition(text: str) -> Test:
    if len(text) > MAX_LENGTH:
        refuse_condition(text, f"It is longer than {MAX_LENGTH:,} characters. Shorten it.")
    parser = _Parser(text)
    test = parser.joined("or")
    if parser.next.kind != "end":
        parser.unexpected("and, or, or the end")
    return test


class _Parser(Cursor):
    """Recursive descent through the logic. What lies between its signs goes to `parse`."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        for match in _TOKEN.finditer(text):
            kind, word = str(match.lastgroup), match[0]
            word = _SYNONYMS.get(word, word.lower()) if kind == "sign" else word
            self.tokens.append(Token(kind, word, match.start()))
            if word in ("'", '"', "`"):
                refuse_condition(text, f"A {word} is opened and not closed. Close it.")
        self.tokens.append(Token("end", "", len(text)))

    def unexpected(self, wanted: str) -> NoReturn:
        found = "it ends" if self.next.kind == "end" else f"found {shown(self.next.text)}"
        examples = "30 < x < 38 and well != 'blank'"
        refuse_condition(self.text, f"Expected {wanted}, but {found}. Write it like {examples}.")

    def close(self) -> None:
        if not self.take(")"):
            self.unexpected("a closing parenthesis")

    def joined(self, word: str) -> Test:
        parts: list[Test] = []
        while not parts or self.take(word):
            parts.append(self.joined("and") if word == "or" else self.single())
        return Logic(word, tuple(parts)) if parts[1:] else parts[0]

    def single(self) -> Test:
        self.depth += 1
        if self.depth > MAX_NESTING:
            refuse_condition(self.text, f"It is nested more than {MAX_NESTING} deep. Flatten it.")
        if self.take("not"):
            test: Test = Logic("not", (self.single(),))
        elif self.opens_condition():
            self.take("(")
            test = self.joined("or")
            self.close()
        else:
            test = self.comparison()
        self.depth -= 1
        return test

    def opens_condition(self) -> bool:
        """Whether a parenthesis opens here as in `(x > 0) and …`, and not as in `(x - 1) > 0`."""
        depth = 0
        for index in range(self.position, len(self.tokens) - 1):
            depth += (self.tokens[index].text == "(") - (self.tokens[index].text == ")")
            if depth <= 0:
                follower = self.tokens[index + 1].text
                return index > self.position and follower in ("and", "or", ")", "")
        return depth > 0

    def comparison(self) -> Test:
        left = self.operand()
        if self.next.text in ("in", "not"):
            return self.membership(left)
        links = []
        while sign := self.take(*_COMPARISONS):
            links.append(Comparison(sign, left, left := self.operand()))
        if not links:
            if isinstance(left, str) or left.kind != "name":
                self.unexpected("a comparison")
            return Comparison(">", Node("call", (left,), "abs"), Node("number", text="0"))
        return Logic("and", tuple(links)) if links[1:] else links[0]

    def membership(self, left: Operand) -> Test:
        is_negated = self.take("not")
        if not (self.take("in") and self.take("(")):
            self.unexpected("in (…)")
        choices: list[Test] = []
        while not choices or (self.take(",") and self.next.text != ")"):
            choices.append(Comparison("==", left, self.operand()))
        self.close()
        test = Logic("or", tuple(choices))
        return Logic("not", (test,)) if is_negated else test

    def operand(self) -> Operand:
        first, depth = self.position, 0
        while (token := self.next).kind != "end":
            if token.kind == "sign" and token.text != "(" and not depth:
                break
            depth += (token.text == "(") - (token.text == ")")
            self.position += 1
        tokens = self.tokens[first : self.position]
        if not tokens:
            self.unexpected("a column, a number or a quoted text")
        if all(token.kind != "text" for token in tokens):
            return self.arithmetic(self.text[tokens[0].start : self.next.start])
        if tokens[1:]:
            refuse_condition(self.text, "A quoted text stands alone, as in well == 'A1'.")
        return unicodedata.normalize("NFC", tokens[0].text[1:-1].strip())

    def arithmetic(self, text: str) -> Node:
        """A header in backquotes passes through the formula's parser under a plain name."""
        headers: dict[str, Node] = {}

        def stand_in(match: re.Match[str]) -> str:
            name = f"_header{len(headers)}_"
            headers[name] = Node("name", text=match[1].strip())
            return f" {name} "

        try:
            return substitute(parse(re.sub("`([^`]*)`", stand_in, text)).model, headers)
        except SymfitError as error:
            hint = "Put text, dates and times in 'quotes', and a header with spaces in `these`."
            refuse_condition(self.text, f"{hint}\n{error.message}")
