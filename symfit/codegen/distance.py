"""What the templates and the explanation need of a fit by orthogonal distance."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import sympy
from sympy import Expr, Symbol

from symfit.codegen.printer import Printer
from symfit.codegen.steps import Steps
from symfit.formula.calculus import Calculus, derivatives_of, guarded
from symfit.formula.distance import Distance
from symfit.formula.equation import Equation
from symfit.formula.symbolic import Call, Condition

# What the search for the nearest point calls, of templates/math.
_NEEDED = ("finite", "where", "minimum", "maximum")


def _is_straight(slopes: tuple[Expr, ...], model: Expr, uncertain: set[Symbol]) -> bool:
    switches = (call for call in model.atoms(Call) if isinstance(call, Condition))
    signs = (call for call in model.atoms(Call) if call.spelling == "sign")
    return not any(part.free_symbols & uncertain for part in (*slopes, *switches, *signs))


def describe_distance(
    equation: Equation,
    calculus: Calculus,
    distance: Distance,
    code: Printer,
    fresh: Callable[[str], str],
) -> dict[str, Any]:
    """The function that gives the slopes in the variables, and where their sigmas are."""
    uncertain = tuple(map(Symbol, distance.uncertain))
    slopes = derivatives_of(calculus.safe_model, uncertain)
    is_straight = _is_straight(slopes, calculus.model, set(uncertain))
    if not is_straight:
        slopes = guarded(calculus.safe_model, slopes, calculus.variables)
    steps, first = Steps(code, fresh), len(equation.columns)
    results = steps.results([calculus.safe_model, *map(sympy.sympify, slopes)])
    code.functions.update(_NEEDED)
    return {
        "steps": steps.statements,
        "results": results,
        "arguments": first,
        "is_straight": is_straight,
        "slopes": [
            {
                "label": name,
                "d": fresh(f"d_{name}"),
                "place": equation.variables.index(name),
                "sigma": first + j if distance.has_sigmas else None,
            }
            for j, name in enumerate(distance.uncertain)
        ],
    }
