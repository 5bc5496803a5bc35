"""What the templates and the explanation need of a fit by orthogonal distance."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import sympy
from sympy import Expr, Symbol

from symfit.codegen.source.printer import Printer
from symfit.codegen.source.steps import Steps
from symfit.engine.core.shape import Shape
from symfit.formula.derivatives.calculus import Calculus, derivatives_of, guarded, symbols_of
from symfit.formula.derivatives.symbolic import Call, Condition, to_sympy
from symfit.formula.distance import Distance
from symfit.formula.equation import Equation, unused_name
from symfit.formula.language.tree import Node, unparse

# What the search for the nearest point calls, of templates/math.
_NEEDED = ("finite", "where", "minimum", "maximum")
# What its templates call things, in the functions where a formula's names also appear.
_OWN_NAMES = """
    points others doubts u other turn unsettled farthest probes probe along across axis is_lost
    nearest find_nearest slopes_in_x local_floats LONG_BLOCK UNCERTAIN alone row beside
"""


def names_taken(equation: Equation) -> set[str]:
    """Only a variable is an argument of `fit`, beside its keyword."""
    return {*_OWN_NAMES.split(), *({"sigma_x"} & set(equation.variables))}


def _is_straight(slopes: tuple[Expr, ...], model: Expr, uncertain: set[Symbol]) -> bool:
    switches = (call for call in model.atoms(Call) if isinstance(call, Condition))
    signs = (call for call in model.atoms(Call) if call.spelling == "sign")
    return not any(part.free_symbols & uncertain for part in (*slopes, *switches, *signs))


def shape_for(equation: Equation, distance: Distance, shape: Shape) -> Shape:
    """From that of least squares. Every parameter now also turns the curve's normal."""
    return shape._replace(
        variables=shape.variables + len(distance.columns(equation)),
        is_linear=[False] * len(shape.is_linear),
        is_transformed=shape.is_transformed or equation.is_implicit,
        is_implicit=equation.is_implicit,
        shifts=len(distance.uncertain),
    )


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
        "has_sigmas": distance.has_sigmas,
        "is_searched": not (is_straight or distance.is_rough),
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


def _slopes(equation: Equation, distance: Distance, curve: Node) -> tuple[list[str], list[str]]:
    """As text: for each uncertain variable, and for each parameter."""
    symbols = symbols_of(equation)
    parameters = tuple(symbols[name] for name in equation.parameters)
    text = Printer(parameters, [symbols[name] for name in equation.columns])
    model, uncertain = to_sympy(curve, symbols), tuple(map(Symbol, distance.uncertain))
    return (
        [text(slope) for slope in derivatives_of(model, uncertain)],
        [text(slope, 1) for slope in derivatives_of(model, parameters)],
    )


def _times(factor: str, slope: str) -> str:
    """`factor` begins with a minus sign."""
    factor, slope = (factor[1:], slope[1:]) if slope[0] == "-" else (factor, slope)
    return factor if slope == "1" else f"{factor}*{slope}"


def explain_distance(equation: Equation, distance: Distance) -> str:
    """With the definitions written out, since each is taken at the shifted place."""

    def free(*choices: str) -> str:
        return unused_name(choices, equation.names)

    total, parts, is_joint = free("S", "SSE"), equation.parts, equation.selector is not None
    shifts = {name: free(f"shift_{name}") for name in distance.uncertain}
    sigmas = {name: free(f"sigma_{name}") for name in distance.uncertain}
    squares = [
        f"({shifts[name]}/{sigmas[name]})**2" if distance.has_sigmas else f"{shifts[name]}**2"
        for name in shifts
    ]
    moved = ", ".join(f"{name} + {shift}" for name, shift in shifts.items())
    lines, slopes, terms = [], [], {name: list[str]() for name in equation.parameters}
    for part in parts:
        ending = "_" + re.sub(r"\W+", "_", part.name).strip("_") if is_joint else ""
        f, pull, sigma = (free(name + ending) for name in ("f", "pull", "sigma"))
        in_x, in_parameters = _slopes(equation, distance, part.curve)
        lines.append(f"{f} = {unparse(part.curve)}")
        slopes += [f"d{f}/d{name} = {slope}" for name, slope in zip(shifts, in_x)]
        if equation.is_implicit:
            along = " + ".join(f"{shift}*d{f}/d{name}" for name, shift in shifts.items())
            normal = (
                f"({sigmas[name]}*d{f}/d{name})**2" if distance.has_sigmas else f"(d{f}/d{name})**2"
                for name in shifts
            )
            slopes.append(f"{pull} = ({along})/({' + '.join(normal)})")
        else:
            squares.append(f"(({unparse(part.left)} - {f})/{sigma})**2")
            slopes.append(f"{pull} = ({unparse(part.left)} - {f})/{sigma}**2")
        for name, slope in zip(equation.parameters, in_parameters):
            terms[name] += [_times(f"-2*{pull}", slope)] if name in part.curve.names else []
    condition = f" with {free('f')} = 0" if equation.is_implicit else ""
    width = max(map(len, equation.parameters))
    lines += [
        f"{total} = sum({' + '.join(squares)})",
        f"Each row takes the shifts that make its term least{condition}.",
        f"The model and all that follows are at {moved}.",
        *slopes,
    ]
    for name, own in terms.items():
        summed = " + ".join(own).replace("+ -", "- ")
        lines.append(f"d{total}/d{name:<{width}} = sum({summed})")
    return "\n".join(lines)
