"""The functions that math.h lacks, translated from their files in templates/math.

Those files are straight arithmetic in a small part of Python, so each algorithm is written once.
"""

from __future__ import annotations

import ast
import math
import re
import textwrap
from collections.abc import Iterable
from typing import Any

from symfit.codegen.c.names import RESERVED, commented
from symfit.codegen.c.printer import LIBRARY, number
from symfit.formula.language.pieces import definitions_of, source_of

_LIBRARY = LIBRARY | {"_fabs": "fabs", "_fma": "fma", "_round": "rint"}
# Each piece's own text spells these in a way that only Numba reads.
_BY_HAND = {
    "finite": ("double x", "return isfinite(x) ? x : 0.0;"),
    "minimum": ("double a, double b", "return a < b || a != a ? a : b;"),
    "maximum": ("double a, double b", "return a > b || a != a ? a : b;"),
    "_product_low": ("double a, double b", "return fma(a, b, -(a*b));"),
    "_polynomial": (
        "double x, const double *series, int count",
        "double sum = 0.0;\n    while (count--) sum = sum*x + series[count];\n    return sum;",
    ),
}
# Pieces that only serve Numba, or that C spells in a word.
_NOT_NEEDED = ("select", "sin_cos", "lanes", "scalars")
_SAME = {"_voigt": "_voigt_line"}
_SIGNS: dict[type, tuple[str, int]] = {
    ast.BitOr: ("||", 0),
    ast.BitAnd: ("&&", 0),
    **{kind: (sign, 1) for kind, sign in {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">"}.items()},
    **{kind: (sign, 1) for kind, sign in {ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}.items()},
    ast.Add: ("+", 2),
    ast.Sub: ("-", 2),
    ast.Mult: ("*", 3),
    ast.Div: ("/", 3),
}
_UNARY, _ATOM = 4, 5
_LONGEST_RESULT, _WIDTH = 5, 96


class _Translator:
    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.sections: dict[str, str] = {}  # each after those that it needs
        self.functions: dict[str, ast.FunctionDef] = {}
        self.values: dict[str, Any] = {}

    def load(self, piece: str) -> None:
        if piece in _BY_HAND:
            return
        needs, source = source_of(piece)
        found = [each for each in ast.parse(source).body if isinstance(each, ast.FunctionDef)]
        self.functions |= {function.name: function for function in found}
        if re.search(r"^_[A-Z]\w* =", source, re.MULTILINE):  # it has constants
            self.values |= definitions_of(piece)
        for need in needs:
            if not {need, f"_{need}"} & {*_LIBRARY, *_BY_HAND, *_NOT_NEEDED}:
                self.load(need)

    def name(self, name: str) -> str:
        """Of a function or a table, which is written out if it has not been."""
        name = _SAME.get(name, name)
        own = f"{self.prefix}_{name.lstrip('_').lower()}"
        if name in self.sections:
            return own
        if name in _BY_HAND:
            arguments, body = _BY_HAND[name]
            self.sections[name] = f"static double {own}({arguments})\n{{\n    {body}\n}}"
        elif name in self.functions:
            self.sections[name] = _Function(self, self.functions[name]).text(own)
        else:
            entries = ", ".join(map(number, self.values[name]))
            rows = textwrap.indent(textwrap.fill(entries, _WIDTH), "    ")
            self.sections[name] = f"static const double {own}[] = {{\n{rows}\n}};"
        return own

    def several(self) -> str:
        name = f"{self.prefix}_several"
        self.sections.setdefault(
            name, f"typedef struct {{ double at[{_LONGEST_RESULT}]; }} {name};"
        )
        return name


class _Function:
    def __init__(self, whole: _Translator, function: ast.FunctionDef) -> None:
        self.whole, self.function, self.kind = whole, function, "double"
        self.arguments = [argument.arg for argument in function.args.args]
        names = [each for each in ast.walk(function) if isinstance(each, ast.Name)]
        self.read = {each.id for each in names if isinstance(each.ctx, ast.Load)}
        self.declared: dict[str, str] = {}

    def text(self, name: str) -> str:
        lines = [line for each in self.function.body for line in self.statement(each)]
        by_kind: dict[str, list[str]] = {}
        for variable, kind in self.declared.items():
            by_kind.setdefault(kind, []).append(variable)
        lines[:0] = [f"{kind} {', '.join(names)};" for kind, names in by_kind.items()]
        summary = commented((ast.get_docstring(self.function) or name).split("\n")[0])
        arguments = ", ".join(f"double {_local(each)}" for each in self.arguments)
        body = textwrap.indent("\n".join(lines), "    ")
        return f"/* {summary} */\nstatic {self.kind} {name}({arguments})\n{{\n{body}\n}}"

    def variable(self, name: str, kind: str = "double") -> str:
        if name not in self.arguments:
            self.declared[_local(name)] = kind
        return _local(name)

    def statement(self, node: Any) -> list[str]:
        if isinstance(node, ast.Expr):
            return []
        if isinstance(node, ast.For):
            counter, limits = node.target.id, [each.value for each in node.iter.args]  # type: ignore[attr-defined]
            places = range(*limits)
            head = f"int {counter} = {places.start}; {counter} < {places.stop}; "
            head += f"{counter} += {places.step}"
            body = [f"    {line}" for each in node.body for line in self.statement(each)]
            return [f"for ({head}) {{", *body, "}"]
        if isinstance(node, ast.Return):
            if not isinstance(node.value, ast.Tuple):
                return [f"return {self.value(node.value)};"]
            self.kind = self.whole.several()
            entries = ",\n    ".join(map(self.value, node.value.elts))
            return [f"{self.kind} several = {{{{\n    {entries}\n}}}};", "return several;"]
        if isinstance(node.targets[0], ast.Tuple):
            return self.unpacked([each.id for each in node.targets[0].elts], node.value)  # type: ignore[attr-defined]
        names = [self.variable(each.id) for each in node.targets]
        return [" = ".join([*names, self.value(node.value)]) + ";"]

    def unpacked(self, names: list[str], value: Any) -> list[str]:
        if isinstance(value, ast.Tuple):
            for place, name in enumerate(names):  # C assigns them one after the other
                later = (each for other in value.elts[place + 1 :] for each in ast.walk(other))
                assert not any(getattr(each, "id", None) == name for each in later)
            lines, values = [], list(map(self.value, value.elts))
        else:
            lines = [f"{self.variable('found', self.whole.several())} = {self.value(value)};"]
            values = [f"found.at[{place}]" for place in range(len(names))]
        pairs = ((name, value) for name, value in zip(names, values) if name in self.read)
        return lines + [f"{self.variable(name)} = {value};" for name, value in pairs]

    def value(self, node: Any, least: int = 0) -> str:
        text, binding = self.spelled(node)
        return f"({text})" if binding < least or (least and text[0] == "-") else text

    def spelled(self, node: Any) -> tuple[str, int]:
        if isinstance(node, ast.Constant):
            return number(node.value), _ATOM  # type: ignore[arg-type]
        if isinstance(node, ast.Attribute):
            return number(getattr(math, node.attr)), _ATOM
        if isinstance(node, ast.Name):
            is_constant = node.id in self.whole.values and node.id.isupper()
            return number(self.whole.values[node.id]) if is_constant else _local(node.id), _ATOM
        if isinstance(node, ast.UnaryOp):
            return f"-{self.value(node.operand, _ATOM)}", _UNARY
        if isinstance(node, ast.Subscript):
            return self.entry(node.value, ast.unparse(node.slice)), _ATOM
        if isinstance(node, ast.Call):
            return self.call(ast.unparse(node.func), node.args), _ATOM
        is_test = isinstance(node, ast.Compare)
        kind, right = (node.ops[0], node.comparators[0]) if is_test else (node.op, node.right)
        if isinstance(kind, ast.Pow):
            return f"pow({self.value(node.left)}, {self.value(right)})", _ATOM
        sign, binding = _SIGNS[type(kind)]
        return (
            f"{self.value(node.left, max(binding, 1))} {sign} {self.value(right, binding + 1)}",
            binding,
        )

    def entry(self, whole: Any, place: str) -> str:
        if isinstance(whole, ast.Name):
            return f"{self.whole.name(whole.id)}[{place}]"
        if ast.unparse(whole.func) == "_sin_cos":
            return f"{('sin', 'cos')[int(place)]}({self.value(whole.args[0])})"
        return f"{self.value(whole)}.at[{place}]"

    def call(self, name: str, args: list[Any]) -> str:
        if name == "_select":
            test, chosen, other = map(self.value, args)
            test = test if isinstance(args[0], ast.Name) else f"({test})"
            return f"({test} ? {chosen} : {other})"
        if name == "_polynomial":
            series, count = self.whole.name(args[1].id), len(self.whole.values[args[1].id])
            return f"{self.whole.name(name)}({self.value(args[0])}, {series}, {count})"
        values = ", ".join(map(self.value, args))
        return f"{_LIBRARY.get(name) or self.whole.name(name)}({values})"


def _local(name: str) -> str:
    return f"{name}_" if name in RESERVED else name


def translated(wanted: Iterable[str], prefix: str) -> list[str]:
    """These functions, each after all that it needs."""
    translator = _Translator(prefix)
    for name in sorted(wanted):
        translator.load(name)
        translator.name(name)
    return list(translator.sections.values())
