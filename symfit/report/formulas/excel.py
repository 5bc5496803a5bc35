"""A fitted curve as a spreadsheet's cell formula, with the variables in A2, B2 and so on."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from string import ascii_uppercase

import numpy as np

from symfit.data.rows.origins import Origin
from symfit.data.table import TIME_UNITS
from symfit.errors import SymfitError, either
from symfit.formula.language.tree import Node, evaluate, number_node, rewritten, substitute
from symfit.inference.centred import centred_tree, is_centred
from symfit.inference.fitted import Fitted
from symfit.inference.parts import parts_of
from symfit.report.formulas.statements import compared_places

# Excel reads so many digits of a number, and takes formulas up to this length and this depth.
_DIGITS, _LONGEST, _DEEPEST = 15, 8192, 64
# A formula will do if it draws the curve to this share of the curve's size.
_AS_PREDICT = 1e-13
# Beyond this, EXP is an error in a cell, where Python's infinity would give a curve its limit.
_LARGEST_EXPONENT = 700
_DAY_OF_1970 = 25569

_SAME = """exp sqrt abs sign erf erfc gamma sin cos tan asin acos atan sinh cosh tanh asinh acosh
    atanh"""
_FORMS = {name: f"{name.upper()}({{0}})" for name in _SAME.split()}
_FORMS |= {
    "log": "LN({0})",
    "log10": "LOG10({0})",
    "log2": "LOG({0},2)",
    "lgamma": "GAMMALN({0})",
    "min": "MIN({0},{1})",
    "max": "MAX({0},{1})",
    "atan2": "ATAN2({1},{0})",
    "where": "IF({0},{1},{2})",
    "cbrt": "(SIGN({0})*ABS({0})^(1/3))",
    "sinc": "IF({0}=0,1,SIN({0})/({0}))",
    # Near 0 these keep their digits, which EXP(u)-1 and LN(1+u) would not.
    "expm1": "IF(ABS({0})<1,2*EXP(({0})/2)*SINH(({0})/2),EXP({0})-1)",
    "log1p": "IF(ABS({0})<0.5,2*ATANH(({0})/(2+({0}))),LN(1+({0})))",
}
_TESTS = {"==": "{0}={1}", "!=": "{0}<>{1}", "&": "AND({0},{1})", "|": "OR({0},{1})"}
_SUM, _PRODUCT, _POWER, _ATOM = range(4)


def _refuse(cause: str) -> SymfitError:
    remedy = f"Write it as Python or C instead, with {either(python='emit()', command='--emit')}."
    return SymfitError(f"A spreadsheet cell cannot hold this model: {cause}. {remedy}")


class _Printer:
    def __init__(self, cells: Mapping[str, str]) -> None:
        self.cells = cells

    def __call__(self, node: Node, least: int = _SUM) -> str:
        text, binding = self._spell(node)
        return f"({text})" if binding < least or (least > _SUM and text[0] == "-") else text

    def _spell(self, node: Node) -> tuple[str, int]:
        kind, args = node.kind, node.args
        if not args:
            text = self.cells[node.text] if kind == "name" else node.text.upper()
            return "PI()" if kind == "pi" else text, _ATOM
        if kind == "add":
            first, *others = (self._signed(term) for term in args)
            return first + "".join(t if t[0] == "-" else f"+{t}" for t in others), _SUM
        if kind == "neg":  # a sign binds more tightly than a power: -A2^2 is (-A2)^2
            text, leading = self(args[0], _PRODUCT), args[0]
            while leading.kind == "mul":
                leading = leading.args[0]
            return f"-({text})" if leading.kind == "pow" else f"-{text}", _PRODUCT
        if kind == "mul":
            rest = (
                f"/{self(f.args[0], _POWER)}" if f.kind == "inv" else f"*{self(f, _POWER)}"
                for f in args[1:]
            )
            return self._signed(args[0]) + "".join(rest), _PRODUCT
        if kind == "inv":
            return f"1/{self(args[0], _POWER)}", _PRODUCT
        if kind == "pow":
            return f"{self(args[0], _ATOM)}^{self(args[1], _ATOM)}", _POWER
        if kind == "test":
            return _TESTS.get(node.text, f"{{0}}{node.text}{{1}}").format(*map(self, args)), _SUM
        if node.text not in _FORMS:
            name = "voigt" if node.text == "voigt_profile" else node.text
            raise _refuse(f"Excel has no function {name}")
        return _FORMS[node.text].format(*map(self, args)), _ATOM

    def _signed(self, node: Node) -> str:
        """Where it may begin with its sign."""
        text, binding = self._spell(node)
        return f"({text})" if binding < _PRODUCT else text


def _in_one(value: float) -> Node:
    return number_node(f"{value + 0.0:.{_DIGITS}g}")


def _in_two(value: float) -> Node:
    """All of a number's digits, as a sum that Excel reads whole."""
    high = f"{value + 0.0:.{_DIGITS}g}"
    low = value - float(high)
    return Node("add", (number_node(high), _in_one(low))) if low else number_node(high)


def _respelled(tree: Node, spell: Callable[[float], Node]) -> Node:
    return rewritten(tree, lambda node: spell(float(node.text)) if node.kind == "number" else node)


def _candidates(fit: Fitted, curve: Node) -> Iterator[Node]:
    """From the plainest to the most exact."""
    trees = [substitute(curve, {name: number_node(repr(v)) for name, v in fit.params.items()})]
    trees += [centred_tree(fit)] if is_centred(fit) else []
    yield from (_respelled(tree, _in_one) for tree in trees)
    yield _respelled(trees[-1], _in_two)


def _without_overflow(ranges: Mapping[str, np.ndarray], node: Node) -> Node:
    is_exp = node.kind == "call" and node.text == "exp"
    if is_exp and (evaluate(node.args[0], ranges) > _LARGEST_EXPONENT).any():
        return Node("call", (Node("call", (*node.args, _in_one(_LARGEST_EXPONENT)), "min"),), "exp")
    return node


def _with_limit_at_zero(fit: Fitted, tree: Node) -> Node:
    """A dose of 0 has a fitted value, but a cell cannot reach it through ec50/0 or LN(0)."""
    if len(fit.equation.variables) != 1:
        return tree
    (name,), limit = fit.equation.variables, float(fit.curve([np.zeros(())])[0])
    if not np.isfinite(limit) or all(np.isfinite(evaluate(n, {name: 0.0})) for n in tree.walk()):
        return tree
    at_zero = Node("test", (Node("name", text=name), number_node("0")), "==")
    return Node("call", (at_zero, _in_one(limit), tree), "where")


def address(variable: int) -> str:
    first, last = divmod(variable, len(ascii_uppercase))
    return f"{ascii_uppercase[first - 1] if first else ''}{ascii_uppercase[last]}2"


def _cell(variable: int, origin: Origin | None) -> str:
    """A sheet counts dates and times in days."""
    cell = address(variable)
    if origin is None:
        return cell
    if origin.dawn:
        cell = f"({cell}+({cell}*1440<{origin.dawn // TIME_UNITS['min']:.0f}))"
    days = (origin.start + origin.timing.epoch) / TIME_UNITS["d"]
    days += _DAY_OF_1970 if origin.timing.style == "calendar" else 0
    cell = f"({cell}-{_Printer({})(_in_two(days), _ATOM)})" if days else cell
    units = TIME_UNITS["d"] // origin.length
    return cell if units == 1 else f"({cell}*{units})"


@np.errstate(all="ignore")
def _of_part(fit: Fitted, curve: Node) -> str:
    names, places = fit.equation.variables, compared_places(fit)
    wanted = fit.curve(places)[0]
    allowed = _AS_PREDICT * np.nanmax(abs(wanted))
    for tree in _candidates(fit, curve):
        if not np.nanmax(abs(evaluate(tree, dict(zip(names, places))) - wanted)) > allowed:
            break
    beyond = {n: np.linspace(2 * a - b, 2 * b - a, 64) for n, (a, b) in zip(names, fit.extent)}
    tree = _with_limit_at_zero(fit, rewritten(tree, partial(_without_overflow, beyond)))
    cells = {name: _cell(v, fit.labels.origins.get(v)) for v, name in enumerate(names)}
    formula = f"={_Printer(cells)(tree)}"
    if len(formula) > _LONGEST:
        raise _refuse(f"it would take {len(formula):,} characters, and Excel allows {_LONGEST:,}")
    depths = np.cumsum([1 if sign == "(" else -1 for sign in re.findall(r"[()]", formula)])
    if depths.max(initial=0) > _DEEPEST:
        raise _refuse(f"Excel allows {_DEEPEST} levels of nesting")
    return formula


def cell_formula(fit: Fitted) -> str | dict[str, str]:
    """By name, where there are several responses."""
    parts = fit.equation.parts
    if fit.equation.system:
        remedy = f"Write it as Python, with {either(python='emit()', command='--emit')}."
        raise SymfitError(f"A spreadsheet cell cannot integrate differential equations. {remedy}")
    if any(node.is_complex for curve in fit.equation.curves for node in curve.walk()):
        raise _refuse("it has complex numbers")
    if fit.status == "failed":  # as one curve of many may
        return dict.fromkeys((part.name for part in parts), "=NA()") if parts[1:] else "=NA()"
    found = {part.name: _of_part(own, part.curve) for part, own in zip(parts, parts_of(fit))}
    return found if parts[1:] else found[parts[0].name]
