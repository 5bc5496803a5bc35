"""Formulas as LaTeX, in the order in which they were typed."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

import sympy

from symfit.formula.equation import Equation
from symfit.formula.language.tree import Node, number_node

_OPERATORS = ("exp", "sin", "cos", "tan", "sinh", "cosh", "tanh", "min", "max")
_NAMES = {"log": r"\ln", "log10": r"\log_{10}", "log2": r"\log_2", "asin": r"\arcsin"}
_NAMES |= {"acos": r"\arccos", "atan": r"\arctan"} | {name: f"\\{name}" for name in _OPERATORS}
_NAMES |= {"real": r"\operatorname{Re}", "imag": r"\operatorname{Im}"}
_FORMS = {"sqrt": r"\sqrt{%s}", "cbrt": r"\sqrt[3]{%s}", "abs": r"\left|%s\right|"}
_TESTS = {"<=": r"\le", ">=": r"\ge", "==": "=", "!=": r"\ne", "&": r"\land", "|": r"\lor"}


def of_name(name: str) -> str:
    text = sympy.latex(sympy.Symbol(name))
    if re.fullmatch(r"(\\[A-Za-z]+|[A-Za-z])(_\{\w+\})?", text) and text.count("_") <= 1:
        return text
    return r"\mathrm{" + name.replace("_", r"\_") + "}"


def _enclosed(node: Node, kinds: tuple[str, ...]) -> str:
    return rf"\left({typeset(node)}\right)" if node.kind in kinds else typeset(node)


def _product(factors: list[Node]) -> str:
    if len(factors) == 1:
        return typeset(factors[0])
    text = _enclosed(factors[0], ("add",))
    for factor in factors[1:]:
        part = _enclosed(factor, ("add", "neg"))
        # Side by side, these would read as one number, or as a mixed fraction.
        needs_dot = re.match(r"\{?[\d.]|\\frac", part)
        text += (r" \cdot " if needs_dot else r"\,") + part
    return text


def typeset(node: Node) -> str:
    kind, args = node.kind, node.args
    if kind == "number" and node.is_complex:
        size = "" if float(node.text[:-1]) == 1 else typeset(number_node(node.text[:-1])) + r"\,"
        return size + r"\mathrm{i}"
    if kind == "number":
        digits, _, exponent = node.text.lower().partition("e")
        return rf"{digits} \times 10^{{{int(exponent)}}}" if exponent else digits
    if kind in ("name", "pi", "state"):
        return of_name(node.text)
    if kind == "add":
        first, *others = (_enclosed(term, ("add",)) for term in args)
        return first + "".join(f" - {t[1:]}" if t[0] == "-" else f" + {t}" for t in others)
    if kind == "neg":
        return "-" + _enclosed(args[0], ("add", "neg"))
    if kind == "mul":
        above = _product([factor for factor in args if factor.kind != "inv"])
        below = [factor.args[0] for factor in args if factor.kind == "inv"]
        return rf"\frac{{{above}}}{{{_product(below)}}}" if below else above
    if kind == "pow":
        is_bare = args[0].kind in ("name", "pi") or re.fullmatch(r"[\d.]+", args[0].text)
        base = typeset(args[0]) if is_bare else rf"\left({typeset(args[0])}\right)"
        return f"{{{base}}}^{{{typeset(args[1])}}}"
    parts = [typeset(child) for child in args]
    if kind == "rate":
        return rf"\frac{{d{parts[0]}}}{{d{parts[1]}}}"
    if kind == "initial":
        return f"{parts[0]}({parts[1]})"
    if kind == "test":
        return f" {_TESTS.get(node.text, node.text)} ".join(parts)
    if node.text == "where":
        cases = rf"{parts[1]} & {parts[0]} \\ {parts[2]} & \text{{otherwise}}"
        return rf"\begin{{cases}} {cases} \end{{cases}}"
    name = _NAMES.get(node.text, r"\operatorname{" + node.text.replace("_", r"\_") + "}")
    return _FORMS.get(node.text, name + r"\left(%s\right)") % ", ".join(parts)


def _aligned(lines: Sequence[tuple[str, str]]) -> str:
    if len(lines) == 1:
        return " = ".join(lines[0])
    return r"\begin{aligned} " + r" \\ ".join(map(" &= ".join, lines)) + r" \end{aligned}"


def of_statements(statements: Iterable[tuple[Node, Node]]) -> str:
    return _aligned([(typeset(left), typeset(right)) for left, right in statements])


def of_equation(equation: Equation) -> str:
    return of_statements(equation.sides)
