"""Fill the templates with a model's derivatives."""

from __future__ import annotations

import builtins
import itertools
import keyword
import re
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

from sympy import Expr, Symbol
from sympy.core.parameters import distribute

from symfit.codegen.blueprint import Blueprint, Parts
from symfit.codegen.source.distance import (
    describe_distance,
    explain_distance,
    names_taken,
    shape_for,
)
from symfit.codegen.source.environment import environment
from symfit.codegen.source.explanation import explain
from symfit.codegen.source.printer import Printer
from symfit.codegen.source.scoring import describe_likelihood
from symfit.codegen.source.states import SystemWriter
from symfit.codegen.source.steps import Steps
from symfit.codegen.source.wrapping import as_argument, wrapped
from symfit.engine.core.shape import Shape, can_fold, twin_places
from symfit.engine.core.state import LONG_BLOCK
from symfit.files import TEMPLATES
from symfit.formula.derivatives.calculus import Calculus, differentiate
from symfit.formula.derivatives.stable import in_public_functions
from symfit.formula.derivatives.symbolic import Named
from symfit.formula.distance import Distance
from symfit.formula.equation import Equation, unused_name
from symfit.formula.language.functions import FUNCTIONS
from symfit.formula.likelihood import Likelihood
from symfit.formula.structure.basis import Basis, find_basis
from symfit.formula.structure.roles import roles_of

# A formula's long chain of operations leaves the processor waiting, unless it works on several
# vectors at once. Each needs sums of its own, which pays only while those are few.
_INTERLEAVE, _FEW_SUMS = 4, 15
_STABLE = "  # the formula, in a form that does not cancel"
# What the templates' own code calls things, in the functions where a formula's names also appear.
_OWN_NAMES = """
    math np p i r j model derivatives transform value total weights damping learning_rate params
    block count slopes gradient loss step now rates lower upper steps slope
    curve finite array arrays flat PARAMETERS VARIABLES FITTED CENTRED ORIGINS BLOCK start moved
    TIME_UNITS
    work solver table summarise take_damped_step take_centred_step RUNNING expect_wide_loop scale
    pull inside beyond spread root rate wall knee give scored trials
    past_knee insides local_floats LONG_BLOCK
    weighted_row keep_sums lines variance deviance monomials fma pair
    add_product both_halves exact_difference scaled_pair
    exact_row keep_pair name HELD IS_WEIGHTED columns use_widest_vectors blank as_column
    exprel exprel_slope voigt_slope_u voigt_slope_g voigt_slope_l digamma gamma_slope sinc_slope
    erfcx_slope PARTS curves
    given rows out jacobian WIDTH STATES defined integrate followed follow_rows after shown
"""
_RESERVED = {
    *_OWN_NAMES.split(),
    *(function.code for function in FUNCTIONS.values()),
    *keyword.kwlist,
    *dir(builtins),
}


class _Namer:
    """Hands out identifiers that collide with nothing."""

    def __init__(self, taken: Iterable[str] = _RESERVED) -> None:
        self.taken = set(taken)

    def __call__(self, wanted: str) -> str:
        # Names that start with an underscore belong to the module's own helpers.
        name = unused_name([f"v{wanted}" if wanted.startswith("_") else wanted], self.taken)
        self.taken.add(name)
        return name


def _pieces(wanted: Iterable[str], found: dict[str, str]) -> dict[str, str]:
    """The files of templates/math that define these names, each followed by those it needs."""
    for name in sorted(wanted):
        path = TEMPLATES / "math" / f"{name}.py.jinja"
        if name not in found and path.exists():
            needs, found[name] = path.read_text("utf-8").split("\n", 1)
            _pieces(re.findall(r"\w+", needs)[1:], found)
    return found


def _function(expressions: list[Expr], code: Printer, fresh: _Namer) -> dict[str, Any]:
    """The statements of a function, and the code of what it returns."""
    steps = Steps(code, fresh)
    results = steps.results(expressions) if expressions[1:] else [steps.result(expressions[0])]
    return {"steps": steps.needed_for(results), "results": results}


def _describe_responses(equation: Equation) -> list[dict[str, Any]]:
    """Each one's name, its first part, and if it is complex the sign of its second."""
    owners, found = [part.response for part in equation.parts], []
    for place, response in enumerate(equation.responses):
        sign = ("-" if response.is_negated else "+") if response.curve.is_complex else ""
        found.append({"name": response.name, "first": owners.index(place), "sign": sign})
    return found


def _describe_basis(basis: Basis, code: Printer, fresh: _Namer) -> dict[str, Any]:
    letters = [
        fresh("u" if len(basis.features) == 1 else f"u{f + 1}") for f in range(len(basis.features))
    ]
    names, products = [fresh("one"), *letters], []
    for powers, (left, right) in list(zip(basis.monomials, basis.recipes))[len(names) :]:
        factors = [(letter, power) for letter, power in zip(letters, powers) if power]
        meaning = "*".join(f"{name}**{power}" if power > 1 else name for name, power in factors)
        mark = "" if len(letters) == 1 else "p"  # u**2 is u2, and u1**2*u2 is u1p2_u2
        names.append(fresh(meaning.replace("**", mark).replace("*", "_")))
        products.append((names[-1], names[left], names[right], meaning))
    features = list(zip(letters, (code(feature, 1) for feature in basis.features)))
    return {"names": names, "features": features, "products": products}


def _shape(equation: Equation, calculus: Calculus, basis: Basis | None, is_squares: bool) -> Shape:
    signals = roles_of(equation, calculus.is_linear).signals
    shape = Shape(
        variables=len(equation.columns),
        is_linear=[is_linear and is_squares for is_linear in calculus.is_linear],
        is_signal=[j in signals for j in range(len(equation.parameters))],
        is_transformed=equation.is_transformed,
        has_deviance=not is_squares,
    )
    if equation.selector is not None:
        levels = [part.response for part in equation.parts]
        shape = shape._replace(part_column=len(equation.variables), level_of=levels)
    if basis is None:
        return shape
    entries = [
        (*places, float(factor), float(factor - Fraction(float(factor))))
        for *places, factor in basis.entries
    ]
    return shape._replace(
        origins=basis.origins, centring=basis.centring, recipes=basis.recipes, entries=entries
    )


def _name_sums(shape: Shape, lines: list[tuple[str, str]], fresh: _Namer) -> list[tuple[str, ...]]:
    """Each sum that `fold_rows` keeps, and its two factors; `lines` are labels and names."""
    places = list(dict.fromkeys(twin_places(shape)))
    factors = [(lines[place // len(lines)], lines[place % len(lines)]) for place in places]
    if shape.flow or not can_fold(len(places)):
        return []
    return [(fresh(f"{left[0]}_{right[0]}"), left[1], right[1]) for left, right in factors]


def render(equation: Equation, criterion: Likelihood | Distance | None, centred: bool) -> Blueprint:
    likelihood = criterion if isinstance(criterion, Likelihood) else None
    distance = criterion if isinstance(criterion, Distance) else None
    calculus, fresh = differentiate(equation), _Namer()
    fresh.taken |= names_taken(equation) if distance else set()
    response = Symbol(equation.response_name)
    names = {s: fresh(s.name) for s in (*calculus.variables, response, *calculus.parameters)}
    code = Printer(calculus.parameters, calculus.variables, names)
    parameters = [
        {"label": p.name, "name": names[p], "d": fresh(f"d_{p}"), "slope": fresh(f"dS_d{p}")}
        for p in calculus.parameters
    ]
    with distribute(False):
        explanation = explain(equation, calculus, likelihood)
        is_plain = not (criterion or equation.selector or equation.system)
        basis = find_basis(calculus) if centred and is_plain else None
        shape = _shape(equation, calculus, basis, likelihood is None)
        extras: list[str] = []
        scoring = likelihood and describe_likelihood(equation, likelihood, code, fresh)
        if scoring:
            extras = list(scoring["extras"])
            columns = shape.variables + len(extras)
            shape = shape._replace(variables=columns, is_quasi=not scoring["deviance"])
        if distance:
            explanation = explain_distance(equation, distance)
            extras = [fresh(n) for n in distance.columns(equation)]
            shape = shape_for(equation, distance, shape)
        if equation.system:
            writer = SystemWriter(equation, calculus, code, fresh)
            shape, functions = writer.shaped(shape), {}
            functions["states"] = writer.context(lambda: _Namer(fresh.taken))
        else:
            functions = {"model": _function([calculus.safe_model], code, _Namer(fresh.taken))}
        context: dict[str, Any] = {
            "equation": equation,
            "explanation": explanation,
            "kind": "centred" if basis else "damped",
            "variables": [names[symbol] for symbol in calculus.variables] + extras,
            "distance": distance
            and describe_distance(equation, calculus, distance, code, _Namer(fresh.taken)),
            "long_block": LONG_BLOCK,
            "y": names[response],
            "responses": _describe_responses(equation),
            "selector": equation.selector and names[Symbol(equation.selector)],
            "transform": code(calculus.response) if equation.is_transformed else None,
            "parameters": parameters,
            "thresholds": list(itertools.compress(equation.parameters, calculus.is_threshold)),
            "states": None,
            **functions,
            "remark": _STABLE if calculus.has_stable_form else "",
            "basis": basis and _describe_basis(basis, code, fresh),
            "shared": not equation.system
            and _function([calculus.safe_model, *calculus.safe_derivatives], code, fresh),
            "likelihood": scoring,
            "shape": [
                "    flow=FLOW," if name == "flow" else as_argument(name, value)
                for name, value in shape._asdict().items()
                if value or name not in Shape._field_defaults
            ],
        }
        text = Printer(calculus.parameters, calculus.variables)
        features = [text(feature, 1) for feature in basis.features] if basis else []
        stable = ""
        if calculus.has_stable_form and not equation.system:
            unnamed = calculus.safe_model.replace(Named, lambda value, _: value)
            stable = text(in_public_functions(unnamed))
    if basis:
        lines = [(name, name) for name in context["basis"]["names"]]
    else:
        lines = [(parameter["label"], parameter["d"]) for parameter in parameters]
    context["sums"] = _name_sums(shape, [*lines, ("r", "r")], fresh)
    is_crowded = basis or shape.flow or len(context["sums"]) > _FEW_SUMS
    context["interleave"] = 1 if is_crowded else _INTERLEAVE
    pieces = _pieces(code.functions, {})
    # Constants that other pieces use while the module loads must come first.
    context["pieces"] = [pieces[name] for name in sorted(pieces, key=lambda name: name != "ln2")]
    texts = (
        environment().get_template(f"{name}.py.jinja").render(context) for name in Parts._fields
    )
    return Blueprint(
        parts=Parts(*("\n".join(map(wrapped, text.split("\n"))) for text in texts)),
        shape=shape,
        explanation=explanation,
        interleave=context["interleave"],
        is_threshold=list(calculus.is_threshold),
        features=features,
        monomials=[list(powers) for powers in basis.monomials] if basis else [],
        stable_form=stable,
    )
