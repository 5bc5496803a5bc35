"""SymPy builds the summed squared error and differentiates it for each parameter."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import sympy
from sympy import Add, Expr, Mul, Symbol
from sympy.core.parameters import distribute

from symfit.formula.derivatives.stable import exprel, without_cancellation
from symfit.formula.derivatives.symbolic import (
    CALLS,
    IMAGINARY,
    Call,
    Choice,
    ComplexPart,
    Condition,
    Literal,
    Named,
    to_standard,
    to_sympy,
)
from symfit.formula.equation import Equation, unused_name
from symfit.formula.language.functions import FUNCTIONS
from symfit.formula.language.responses import Response, parts_of, selected
from symfit.formula.language.tree import Node


class finite(Call):
    """A term of a derivative, which is zero where it works out as 0*inf or inf/inf.

    That happens where the model has flattened out: x**b at x = 0, or a saturated logistic.
    """


@dataclass(frozen=True)
class Calculus:
    parameters: tuple[Symbol, ...]
    variables: tuple[Symbol, ...]  # with several parts, the last one numbers them
    response: Expr
    model: Expr
    derivatives: tuple[Expr, ...]  # of the model
    residual: Symbol  # stands for response - model
    slopes: tuple[Expr, ...]  # of one row's squared residual
    # The model and its derivatives as they should be computed, and with definitions by name.
    safe_model: Expr
    safe_derivatives: tuple[Expr, ...]
    is_linear: tuple[bool, ...]  # the largest set found in which the model is jointly linear
    is_threshold: tuple[bool, ...]  # appears only in conditions, so has no derivative
    has_stable_form: bool  # the safe model has a part rewritten that would cancel


def symbols_of(equation: Equation) -> dict[str, Symbol]:
    names = (*equation.parameters, *equation.columns, equation.response_name)
    return {name: Symbol(name) for name in names}


def _labelled(equation: Equation) -> Node:
    """The model, with each of several curves under its response's name."""
    if equation.selector is None:
        return equation.model
    responses = [
        Response(left, replace(curve, label=left.text or curve.label or "Z"), place)
        for left, curve, place in equation.responses
    ]
    return selected(equation.selector, [part.curve for part in parts_of(responses)])


@lru_cache(maxsize=32)
def differentiate(equation: Equation) -> Calculus:
    names = symbols_of(equation)
    parameters = tuple(names[name] for name in equation.parameters)
    variables = tuple(names[name] for name in equation.columns)
    residual = Symbol(unused_name(("r", "res", "residual"), equation.names))
    with distribute(False):
        model = to_sympy(equation.model, names)
        derivatives = derivatives_of(model, parameters)
        slopes = tuple(sympy.diff(residual**2, residual) * -slope for slope in derivatives)
        switched = {s for call in model.atoms(Condition, CALLS["sign"]) for s in call.free_symbols}
        is_linear = _linear_set(parameters, derivatives, switched)
        safe_model = bounded = to_sympy(_labelled(equation), names, keeps_labels=True)
        if not model.has(IMAGINARY):
            bounded = bounded.replace(lambda part: part.is_Mul, _without_overflow)
            safe_model = without_cancellation(bounded)
        safe = derivatives if safe_model == model else derivatives_of(safe_model, parameters)
        if _can_flatten_out(safe_model, set(variables)):
            shared = safe_model.atoms(Add)
            safe = tuple(d if exact else _guard(d, shared) for d, exact in zip(safe, is_linear))
        return Calculus(
            parameters,
            variables,
            to_sympy(equation.response, names),
            model,
            derivatives,
            residual,
            slopes,
            safe_model,
            safe,
            is_linear,
            tuple(d == 0 and p in switched for p, d in zip(parameters, derivatives)),
            safe_model != bounded,
        )


def guarded(model: Expr, slopes: tuple[Expr, ...], variables: Sequence[Symbol]) -> tuple[Expr, ...]:
    """Other derivatives of the model, as they should be computed."""
    if not _can_flatten_out(model, set(variables)):
        return slopes
    return tuple(_guard(slope, model.atoms(Add)) for slope in slopes)


def summed_error(calculus: Calculus) -> tuple[Expr, dict[str, Expr]]:
    """The loss and its gradient as ordinary SymPy sums over indexed data."""
    data = {*calculus.variables, *(to_standard(calculus.response).free_symbols)}
    taken = {symbol.name for symbol in (*data, *calculus.parameters)}
    row, count = (Symbol(unused_name([name], taken), integer=True) for name in ("i", "n"))
    indexed = {symbol: sympy.IndexedBase(symbol.name)[row] for symbol in data}

    def summed(term: Expr) -> Expr:
        with distribute(False):
            term = term.xreplace({calculus.residual: calculus.response - calculus.model})
            term = term.xreplace(indexed)
        # Sum's own constructor would multiply out every `where`, which is slow and often fails.
        total = Expr.__new__(sympy.Sum, to_standard(term), sympy.Tuple(row, 0, count - 1))
        total.is_commutative = True
        return total

    slopes = {p.name: summed(slope) for p, slope in zip(calculus.parameters, calculus.slopes)}
    return summed(calculus.residual**2), slopes


def derivatives_of(model: Expr, parameters: tuple[Symbol, ...]) -> tuple[Expr, ...]:
    """Term by term, so that no term is differentiated for a parameter that it lacks."""
    if isinstance(model, Named):
        return derivatives_of(model.args[0], parameters)
    if isinstance(model, ComplexPart):
        return tuple(map(model.of, derivatives_of(model.args[0], parameters)))
    if isinstance(model, CALLS["where"]):
        sides = (derivatives_of(side, parameters) for side in model.args[1:])
        return tuple(model.func(model.args[0], *pair) for pair in zip(*sides))
    known: dict[Expr, tuple[list[Symbol], list[Expr]]] = {}
    slopes: dict[Symbol, list[Expr]] = {p: [] for p in parameters}
    for term in Add.make_args(model):
        # Terms that differ only in their names, as peaks do, are differentiated once.
        term = term.args[0] if isinstance(term, Named) else term
        used = term.free_symbols
        own = [p for p in parameters if p in used]
        form = term.xreplace({p: Symbol(f"#{i}") for i, p in enumerate(own)})
        if form not in known:
            known[form] = own, [term.diff(p) for p in own]
        for p, slope in zip(own, known[form][1]):
            slopes[p].append(slope.xreplace(dict(zip(known[form][0], own))))
    return tuple(Add(*slopes[p]) for p in parameters)


def _linear_set(
    parameters: tuple[Symbol, ...], derivatives: tuple[Expr, ...], switched: set[Symbol]
) -> tuple[bool, ...]:
    partners = {p: d.free_symbols & set(parameters) for p, d in zip(parameters, derivatives)}
    candidates = {p for p in parameters if p not in partners[p] and p not in switched}
    chosen: set[Symbol] = set()
    for p in sorted(parameters, key=lambda p: len(partners[p] & candidates)):
        if p in candidates and not partners[p] & chosen:
            chosen.add(p)
    return tuple(p in chosen for p in parameters)


def _without_overflow(product: Expr) -> Expr:
    """Write exp(z)/(1 + exp(z)), which ends in inf/inf, as 1/(exp(-z) + 1)."""
    for growth in product.args:
        if not isinstance(growth, CALLS["exp"]):
            continue
        for factor in product.args:
            if not (factor.is_Pow and factor.exp.is_negative and factor.base.is_Add):
                continue
            decay, degree = CALLS["exp"](-growth.args[0]), -factor.exp
            rest, rate = factor.base.as_independent(growth, as_Add=True)
            if rate != 0 and not (rate / growth).has(growth) and degree <= 2:
                others = Mul(*(part for part in product.args if part not in (growth, factor)))
                if degree == 1:
                    return others / (rest * decay + rate / growth)
                return others / ((rest * decay + rate / growth) * factor.base)
    return product


def _can_flatten_out(model: Expr, variables: set[Symbol]) -> bool:
    """Whether a derivative can fail to be finite where the model's value is."""

    def is_unbounded(part: Expr) -> bool:
        if all(isinstance(symbol, Literal) for symbol in part.free_symbols):
            return False
        if isinstance(part, Call) and not isinstance(part, Condition):
            return isinstance(part, exprel) or FUNCTIONS[part.spelling].is_unbounded
        return bool(part.is_Pow and part.exp.is_negative and part.free_symbols & variables)

    growths = CALLS["exp"] | CALLS["expm1"] | exprel
    for part in model.atoms(Call, sympy.Pow):
        if is_unbounded(part) and not isinstance(part, growths | sympy.Pow):
            return True
        if isinstance(part, Call) or part.exp.is_negative:
            inner = (inside for child in part.args for inside in child.atoms(Call, sympy.Pow))
            if any(map(is_unbounded, inner)):
                return True
    return False


def _guard(derivative: Expr, shared: set[Expr]) -> Expr:
    """Guard each term by itself, so that one that vanishes does not take the others with it."""
    if derivative.is_Add and derivative not in shared:
        return Add(*(_guard(term, shared) for term in derivative.args))
    if isinstance(derivative, Choice) and derivative.spelling == "where":
        condition, *branches = derivative.args
        return derivative.func(condition, *(_guard(branch, shared) for branch in branches))
    factors = [
        _guard(factor, shared) if factor.is_Add and factor not in shared else factor
        for factor in Mul.make_args(derivative)
    ]
    return finite(Mul(*factors)) if derivative.has(Call, sympy.Pow) else derivative
