"""Read an expression. Nothing in it is ever run as Python."""

from __future__ import annotations

import re
import unicodedata
from typing import NamedTuple, NoReturn

import numpy as np

from symfit.errors import SymfitError
from symfit.formula.language.functions import FUNCTIONS, SPELLINGS
from symfit.formula.language.shapes import HIGHEST_DEGREE, MOST_PEAKS, PEAKS, SHAPES, Family
from symfit.formula.language.tree import Node, evaluate, number_node, unparse
from symfit.wording import plural

MAX_LENGTH, MAX_NESTING, MAX_FACTORS, MAX_EXPONENT = 10_000, 30, 50, 100
# max(a, b, c) and 0 < u < 1 make the tree taller or larger than the text shows.
_MAX_HEIGHT, _MAX_NODES = 3 * MAX_NESTING + 10, 2 * MAX_LENGTH

# So many arguments of max, or conditions in a row, each make the tree one taller.
_MOST_CHAINED = 10
_LONGEST_NUMBER = 60  # characters. A double holds 17 digits, and SymPy would keep them all
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?:[jJ](?!\w))?)"
    r"|(?P<library>(?:np|numpy|math)\.)?"
    rf"(?P<name>[^\W\d{_SUPERSCRIPTS}][^\W{_SUPERSCRIPTS}]*)"
    r"|(?P<sign>\*\*|[<>=!]=|[-+*/^(),;<>=&|])|(?P<other>\S)"
)
TYPOGRAPHY = str.maketrans("−–×·÷（），；＝＋", "--**/(),;=+")
_SYNONYMS = {"^": "**", "and": "&", "or": "|", "π": "pi"}
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
LEFT_SIDE = "The left side must name one column, as in y = … or log(y) = …."
_EULER = Node("call", (Node("number", text="1"),), "exp")
_ELEMENTARY = ("exp", "log", "log10", "sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh", "where")
_TAKE_COMPLEX = (*_ELEMENTARY, "abs", "real", "imag", "angle", "conj")
_ON_PARTS = ("angle", "conj")  # which are written with `real` and `imag`


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    has_library: bool = False  # as in np.exp


def normal_name(name: str) -> str:
    """A name or a header as Python would read it, so that µ and μ are one letter."""
    return unicodedata.normalize("NFKC", name)


def _parts(node: Node) -> tuple[Node, Node]:
    return Node("call", (node,), "real"), Node("call", (node,), "imag")


def pointing_at(text: str, place: int) -> str:
    """Two lines for the end of a message: part of the text, and a mark under one character."""
    shown = "".join(c if c.isprintable() else "?" for c in text)
    before, after = shown[max(place - 50, 0) : place], shown[place : place + 25]
    indent = sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in before)
    return f"\n  {before}{after}\n  {' ' * indent}^"


class Cursor:
    """A place among the tokens of a text. The last of them is of the kind "end"."""

    def __init__(self, text: str) -> None:
        self.text, self.position, self.depth = text, 0, 0
        self.tokens: list[Token] = []

    @property
    def next(self) -> Token:
        return self.tokens[self.position]

    def take(self, *signs: str) -> str:
        if self.next.kind != "sign" or self.next.text not in signs:
            return ""
        self.position += 1
        return self.tokens[self.position - 1].text


class ExpressionParser(Cursor):
    """Recursive descent, with one method for each level of binding."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.first = 0  # the current statement's first token
        self.families: list[Family] = []
        for match in _TOKEN.finditer(text):
            kind = str(match.lastgroup)
            word = normal_name(match[kind]) if kind == "name" else match[kind]
            word = _SYNONYMS.get(word, word)
            kind = "sign" if word in ("&", "|") else kind
            self.tokens.append(Token(kind, word, match.start(), bool(match["library"])))
        self.tokens.append(Token("end", "", len(text)))

    def fail(self, problem: str, at: Token | int | None = None) -> NoReturn:
        place = at if isinstance(at, int) else (at or self.next).start
        raise SymfitError(problem + pointing_at(self.text, place))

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

    def checked(self, node: Node, start: Token) -> Node:
        """Refuse what SymPy would choke on: a huge tree, or a constant that is no number here."""
        if node.height > _MAX_HEIGHT or node.size > _MAX_NODES:
            self.fail(
                "Written out, the formula is too large or nested too deeply. Flatten it.", start
            )
        if not node.names and all(part.kind != "shape" for part in node.walk()):
            with np.errstate(all="ignore"):
                if not np.isfinite(evaluate(node, {})):
                    self.fail(f"{unparse(node)[:60]} is not a finite number. Correct it.", start)
        return node

    def built(self, node: Node, start: Token) -> Node:
        """A checked node, in which only what can take complex numbers is given one."""
        if node.kind == "pow":
            return self.power(node.args[0], node.args[1], start)
        if node.kind not in ("call", "test") or not any(arg.is_complex for arg in node.args):
            return self.checked(node, start)
        if node.text not in _TAKE_COMPLEX:
            able = " ".join(_TAKE_COMPLEX)
            self.fail(f"{node.text} cannot take a complex number. These can: {able}.", start)
        if node.text == "abs":
            squares = (Node("pow", (part, number_node("2"))) for part in _parts(node.args[0]))
            node = Node("call", (Node("add", tuple(squares)),), "sqrt")
        return self.checked(node, start)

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

    def power(self, base: Node, exponent: Node, start: Token) -> Node:
        if base == _EULER:
            return self.checked(Node("call", (exponent,), "exp"), start)
        is_known = not exponent.names and all(part.kind != "shape" for part in exponent.walk())
        if base.names and is_known and abs(evaluate(exponent, {})) > MAX_EXPONENT:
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
            digits = token.text.rstrip("jJ")
            value = float(digits)
            underflows = value == 0 and re.match(r"[0.]*[1-9]", token.text)
            if len(token.text) > _LONGEST_NUMBER or underflows:
                self.fail("This number is too long or too small for float64. Rescale it.", token)
            text = (digits.lstrip("0") if digits.isdigit() else digits) if value else "0"
            text += "j" if digits != token.text else ""
            return self.checked(Node("number", text=text), token)
        if self.take("("):
            return self.call(token)
        if not token.text.isidentifier():
            self.fail("A name is made of letters, digits and underscores.", token)
        if token.has_library and token.text == "e":
            return _EULER
        if token.has_library and token.text != "pi":
            self.fail("The only library constants are pi and e. Write the number instead.", token)
        return Node("pi" if token.text == "pi" else "name", text=token.text)

    def call(self, token: Token) -> Node:
        name = SPELLINGS.get(token.text, token.text)
        if name in ("poly", "peaks"):
            return self.family(token)
        if name not in (*FUNCTIONS, *SHAPES, *_ON_PARTS):
            self.refuse_function(token)
        args = [self.condition() if name == "where" else self.sum()]
        while self.take(","):
            args.append(self.sum())
        if not self.take(")"):
            self.unexpected("a closing parenthesis")
        while name in ("min", "max") and 2 < len(args) <= _MOST_CHAINED:
            args[:2] = [Node("call", tuple(args[:2]), name)]
        if name in SHAPES:
            return self.shape_call(token, args)
        wanted = 1 if name in _ON_PARTS else len(FUNCTIONS[name].derivatives)
        if len(args) != wanted:
            self.fail(f"{name} takes {plural(wanted, 'argument')}, not {len(args)}.", token)
        if name == "power":
            return self.power(args[0], args[1], token)
        if name == "angle":
            return self.checked(Node("call", _parts(args[0])[::-1], "atan2"), token)
        if name == "conj":
            real, imaginary = _parts(args[0])
            turned = Node("neg", (Node("mul", (number_node("1j"), imaginary)),))
            return self.checked(Node("add", (real, turned)), token)
        if name == "sinc" and token.has_library:  # NumPy's has a π in it
            args = [Node("mul", (Node("pi", text="pi"), args[0]))]
        return self.built(Node("call", tuple(args), name), token)

    def refuse_function(self, token: Token) -> NoReturn:
        signs = (other.text for other in self.tokens[self.first :] if other.text in ("=", ";"))
        if token is self.tokens[self.first] and next(signs, "") == "=":
            self.fail(LEFT_SIDE, token)
        known = [*FUNCTIONS, *_ON_PARTS, *SHAPES, "poly", "peaks"]
        guess = token.text.lower() if token.text.lower() in known else f"{token.text}*"
        self.fail(
            f"Unknown function. Did you mean {guess}(…)? Known are: {' '.join(known)}.", token
        )

    def shape_call(self, token: Token, args: list[Node]) -> Node:
        wanted = ("x", *SHAPES[token.text].parameters)
        if len(args) != len(wanted):
            problem = f"{token.text} takes {len(wanted)} arguments, not {len(args)}."
            self.fail(f"{problem} Write {token.text}({', '.join(wanted)}).", token)
        return self.checked(Node("shape", tuple(args), token.text), token)

    def family(self, token: Token) -> Node:
        """The rest of `poly(x, 3)` or `peaks(gaussian, x, 3)`."""
        is_poly, shape = token.text == "poly", "poly"
        usage = "Write poly(x, 3)." if is_poly else "Write peaks(gaussian, x, 3)."
        if not is_poly:
            if (shape := self.next.text) not in PEAKS:
                self.fail(f"peaks takes a shape first: {', '.join(PEAKS)}. {usage}")
            self.position += 1
        if not (is_poly or self.take(",")):
            self.fail(f"peaks takes a shape, a variable and a count. {usage}")
        x, counted = self.sum(), "degree" if is_poly else "count"
        if not (self.take(",") and (self.next.text.isdecimal() or self.next.text == "auto")):
            self.fail(f"{token.text} ends in a whole number, its {counted}, or in auto. {usage}")
        given, most = self.next, HIGHEST_DEGREE if is_poly else MOST_PEAKS
        is_auto = given.text == "auto"
        if not is_auto and float(given.text) > most:
            self.fail(f"The {counted} of {token.text} may be {most} at most. Use a smaller one.")
        self.position += 1
        if not self.take(")"):
            self.unexpected("a closing parenthesis")
        place = given.start, given.start + len(given.text)
        family = Family(shape, 1 if is_auto else int(given.text), is_auto, place)
        if any((other.shape == "poly") == is_poly for other in self.families):
            names = "c0, c1, …" if is_poly else "area1, centre1, …"
            problem = f"Both calls of {token.text} would name their parameters {names}"
            self.fail(f"{problem} Write one of them out, with other names.", token)
        self.families.append(family)
        return self.checked(family.written_out(x), token)

    def condition(self, joint: str = "|") -> Node:
        node = self.comparison() if joint == "&" else self.condition("&")
        for _ in range(_MOST_CHAINED):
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
        node = self.built(Node("test", (left, middle), sign), self.next)
        if sign := self.take(*_COMPARISONS):
            other = self.built(Node("test", (middle, self.sum()), sign), self.next)
            node = Node("test", (node, other), "&")
        return node

    def is_enclosed_condition(self) -> bool:
        """Whether a parenthesis opens here as in `(x > 0) & …`, and not as in `(x - a) > 0`."""
        depth = 0
        for index in range(self.position, len(self.tokens) - 1):
            depth += (self.tokens[index].text == "(") - (self.tokens[index].text == ")")
            if depth == 0:
                return index > self.position and self.tokens[index + 1].text in ("&", "|", ",", ")")
        return False
