"""Fill the templates with a model's derivatives."""

from __future__ import annotations

import builtins
import itertools
import keyword
import re
import textwrap
from collections.abc import Iterable
from fractions import Fraction
from functools import cache
from typing import Any

import jinja2
import sympy
from sympy import Expr, Symbol
from sympy.core.parameters import distribute

from symfit.codegen.blueprint import BasisTables, Blueprint
from symfit.codegen.cache import TEMPLATES
from symfit.codegen.printer import Printer
from symfit.engine.layout import BLOCK
from symfit.formula.basis import Basis, find_basis
from symfit.formula.calculus import Calculus, differentiate
from symfit.formula.equation import Equation, unused_name
from symfit.formula.functions import FUNCTIONS
from symfit.formula.tree import unparse

_WIDTH = 100
# What the templates' own code calls things, in the functions where a formula's names also appear.
_OWN_NAMES = """
    math np p i r j model derivatives transform value total weights damping learning_rate params
    block count slopes gradient loss step terms frame now rates lower upper steps slope rows first
    triangle curve coefficients finite array arrays flat term root PARAMETERS VARIABLES FITTED
    CENTRED ORIGINS BLOCK start moved
"""
_RESERVED = {
    *_OWN_NAMES.split(),
    *(function.code for function in FUNCTIONS.values()),
    *keyword.kwlist,
    *dir(builtins),
}


class _Namer:
    """Hands out identifiers that collide with nothing."""

    def __init__(self) -> None:
        self.taken = set(_RESERVED)

    def __call__(self, wanted: str) -> str:
        # Names that start with an underscore belong to the module's own helpers.
        name = unused_name([f"v{wanted}" if wanted.startswith("_") else wanted], self.taken)
        self.taken.add(name)
        return name


def _wrap(line: str) -> str:
    """Break a long statement after its commas, or before its signs."""
    parts = re.fullmatch(r"( +)(return |[^=#\"]+ = )([^#\"]+?)(  # .*)?", line)
    if len(line) <= _WIDTH or not parts:
        return line
    indent, head, body, comment = parts.groups("")

    def enclosed(text: str) -> str:
        text = re.sub(r" ([-+]) ", " \\1\0", text)
        lines = textwrap.wrap(
            text, _WIDTH - len(indent) - 4, break_long_words=False, break_on_hyphens=False
        )
        return (
            "(\n"
            + "".join(f"{indent}    {each}\n" for each in lines).replace("\0", " ")
            + f"{indent})"
        )

    head = f"{enclosed(head[:-3])} = " if len(head) > 60 else head
    return indent + head + (enclosed(body) if len(body) > 30 else body) + comment


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["commas"] = ", ".join
    environment.filters["tuple"] = lambda items: ", ".join(items) + "," * (len(items) == 1)
    environment.filters["quoted"] = '"{}"'.format  # only names, which hold no quotes
    environment.filters["indexed"] = "{1}[{0}]".format
    return environment


def _pieces(wanted: Iterable[str], found: dict[str, str]) -> dict[str, str]:
    """The files of templates/math that define these names, each followed by those it needs."""
    for name in sorted(wanted):
        path = TEMPLATES / "math" / f"{name}.py.jinja"
        if name not in found and path.exists():
            needs, found[name] = path.read_text("utf-8").split("\n", 1)
            _pieces(re.findall(r"\w+", needs)[1:], found)
    return found


def explain(equation: Equation, calculus: Calculus) -> str:
    text, residual = Printer(calculus.parameters, calculus.variables), calculus.residual
    total = unused_name(("S", "SSE"), equation.model.names + equation.response.names)
    lines = [
        f"{residual} = {unparse(equation.response)} - ({unparse(equation.model)})",
        f"{total} = sum({residual}**2)",
    ]
    width = max(len(name) for name in equation.parameters)
    text.rank[residual] = -1  # first in each product
    for name, slope in zip(equation.parameters, calculus.slopes):
        lines.append(f"d{total}/d{name:<{width}} = sum({text(slope)})")
    return "\n".join(lines)


def _shared(expressions: list[Expr], code: Printer, fresh: _Namer) -> dict[str, Any]:
    """The expressions as code, after the statements that compute what they have in common."""
    steps, results = sympy.cse(
        expressions, (sympy.Dummy() for _ in itertools.count()), order="none"
    )
    # A name for -x, 1/x or x**2 hides the formula, and the compiler shares these by itself.
    trivial: dict[Expr, Expr] = {}
    statements: list[tuple[str, str]] = []
    names = dict(code.names or {})
    code.names = names
    for symbol, value in steps:
        value = value.xreplace(trivial)
        is_reciprocal = value.is_Pow and value.base.is_Atom and value.exp == -1
        is_monomial = value.is_Pow and value.base in code.data and value.exp > 0
        if (-value).is_Atom or is_reciprocal or is_monomial:
            trivial[symbol] = value
        else:
            names[symbol] = fresh(f"t{len(statements) + 1}")
            code.rank[symbol] = min(
                (code.rank.get(s, 999) for s in value.free_symbols), default=999
            )
            statements.append((names[symbol], code(value)))
    return {"steps": statements, "results": [code.as_float(r.xreplace(trivial)) for r in results]}


def _describe_basis(basis: Basis, code: Printer, fresh: _Namer) -> dict[str, Any]:
    letters = [
        fresh("u" if len(basis.features) == 1 else f"u{f + 1}") for f in range(len(basis.features))
    ]
    names, products = [fresh("one"), *letters], []
    for powers, (left, right) in list(zip(basis.monomials, basis.recipes))[len(names) :]:
        factors = [(letter, power) for letter, power in zip(letters, powers) if power]
        meaning = "*".join(letter + f"**{power}" * (power > 1) for letter, power in factors)
        mark = "" if len(letters) == 1 else "p"  # u**2 is u2, and u1**2*u2 is u1p2_u2
        names.append(fresh(meaning.replace("**", mark).replace("*", "_")))
        products.append((names[-1], names[left], names[right], meaning))
    features = list(zip(letters, map(code, basis.features)))
    return {"names": names, "features": features, "products": products}


def _tabulate(basis: Basis, text: Printer) -> BasisTables:
    size = len(basis.monomials) + 1  # the last line is the response
    first: dict[object, tuple[int, int]] = {}
    twins = []
    for j, k in itertools.product(range(size), repeat=2):
        low, high = sorted((j, k))
        if high == size - 1:
            product: object = ("response", low)
        else:
            product = tuple(map(sum, zip(basis.monomials[j], basis.monomials[k])))
        left, right = first.setdefault(product, (low, high))
        twins.append(left * size + right)
    highs = [(float(factor), factor) for *_, factor in basis.entries]
    return BasisTables(
        features=[text(feature, 1) for feature in basis.features],
        origins=basis.origins,
        centring=basis.centring,
        monomials=[list(powers) for powers in basis.monomials],
        recipes=[place for recipe in basis.recipes for place in recipe],
        products=[line for lines in first.values() for line in lines],
        twins=twins,
        entries=[n for j, k, shift, _ in basis.entries for n in (j * (size - 1) + k, shift)],
        entry_values=[
            part for high, exact in highs for part in (high, float(exact - Fraction(high)))
        ],
    )


def render(equation: Equation) -> Blueprint:
    calculus, fresh = differentiate(equation), _Namer()
    response = Symbol(equation.response_name)
    names = {s: fresh(s.name) for s in (*calculus.variables, response, *calculus.parameters)}
    code = Printer(calculus.parameters, calculus.variables, names)
    with distribute(False):
        explanation = explain(equation, calculus)
        basis = find_basis(calculus)
        context = {
            "equation": equation,
            "explanation": explanation,
            "block": BLOCK,
            "variables": [names[symbol] for symbol in calculus.variables],
            "y": names[response],
            "transform": code(calculus.response) if equation.is_transformed else None,
            "parameters": [
                {
                    "label": p.name,
                    "name": names[p],
                    "d": fresh(f"d_{p}"),
                    "slope": fresh(f"dS_d{p}"),
                }
                for p in calculus.parameters
            ],
            "model": code.as_float(calculus.safe_model),
            "basis": basis and _describe_basis(basis, code, fresh),
            "shared": _shared([calculus.safe_model, *calculus.safe_derivatives], code, fresh),
        }
        tables = basis and _tabulate(basis, Printer(calculus.parameters, calculus.variables))
    pieces = _pieces(code.functions | ({"pairs"} if basis else set()), {})
    # Constants that other pieces use while the module loads must come first.
    context["pieces"] = [pieces[name] for name in sorted(pieces, key=lambda name: name != "ln2")]
    source = _environment().get_template("module.py.jinja").render(context)
    return Blueprint(
        source="\n".join(map(_wrap, source.split("\n"))),
        variables=len(equation.variables),
        is_linear=list(calculus.is_linear),
        is_threshold=list(calculus.is_threshold),
        explanation=explanation,
        basis=tables or None,
    )
