"""Each peak's height, full width and share of the area, with errors from the full covariance."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from symfit.data.table import Floats
from symfit.formula.derivatives.gradient import Varied, varied
from symfit.formula.equation import Equation
from symfit.formula.language.parse import parse
from symfit.formula.language.shapes import SHAPES
from symfit.formula.language.tree import Node, evaluate, number_node, replaced, rewritten
from symfit.inference.derived.values import Derived, of_one, parameters_of, with_errors
from symfit.inference.fitted import Fitted, checked_level

# The width of a Voigt line within 0.02% (Olivero and Longbothum, 1977). Each of Newton's steps then
# doubles its digits, and the last also gives it the exact derivatives of the true width.
_ROUGH_VOIGT = "0.5346*fwhm_l + sqrt(0.2166*fwhm_l**2 + fwhm_g**2)"
_ABOVE_HALF = "voigt_profile(w/2, fwhm_g, fwhm_l)/voigt_profile(0, fwhm_g, fwhm_l) - 0.5"
_NEWTON_STEPS = 4


class Peak(NamedTuple):
    shape: str
    area: Derived
    centre: Derived
    height: Derived
    fwhm: Derived
    share: Derived  # of the summed sizes of all areas


def peaks_in(equation: Equation) -> list[Node]:
    """Those that are curves, and whose figures are the same at every row."""
    variables = set(equation.variables)
    return [
        peak
        for peak in parse(equation.text).peaks
        if variables.intersection(peak.args[0].names) and not peak.is_complex
        if not any(variables.intersection(arg.names) for arg in peak.args[1:])
    ]


def _voigt_width(args: Mapping[str, Varied]) -> Varied:
    width = evaluate(parse(_ROUGH_VOIGT).model, {name: arg.value for name, arg in args.items()})
    still, miss = {name: Varied(arg.value) for name, arg in args.items()}, parse(_ABOVE_HALF).model
    for _ in range(_NEWTON_STEPS):
        excess, slope = varied(miss, still | {"w": Varied(width, 1.0)})
        width = width - excess / slope
    return Varied(width, -varied(miss, {**args, "w": Varied(width)}).moves / slope)


def _figures(peak: Node, known: Mapping[str, Varied]) -> list[Varied]:
    """Its area, centre, height and width."""
    shape = SHAPES[peak.text]
    args = {name: varied(arg, known) for name, arg in zip(shape.parameters, peak.args[1:])}
    at_top = args | dict.fromkeys(("x", "centre"), Varied(0.0))
    height = varied(parse(shape.formula).model, at_top)
    width = varied(parse("abs(fwhm)").model, args) if "fwhm" in args else _voigt_width(args)
    return [args["area"], args["centre"], height, width]


@np.errstate(all="ignore")
def peaks_of(fit: Fitted, level: float = 0.95) -> list[Peak]:
    if not (peaks := peaks_in(fit.equation)) or fit.status == "failed":
        return []
    fits, quantile = fit.outcome[None], fit.noise.quantile(checked_level(level), fit.dof)
    known = {"e": Varied(math.e)} | parameters_of(fit.problem, fits)
    figures = [_figures(peak, known) for peak in peaks]
    sizes = [Varied(abs(area.value), area.times(np.sign(area.value))) for area, *_ in figures]
    total = Varied(*map(sum, zip(*sizes)))
    found = []
    for peak, own, size in zip(peaks, figures, sizes):
        share = np.divide(size.value, total.value)
        own.append(Varied(share, (size.moves - share * total.moves) / total.value))
        errors = (with_errors(each, fits, fit.status == "converged", quantile) for each in own)
        found.append(Peak(peak.text, *map(of_one, errors)))
    return found


def _written_out(peak: Node) -> Node:
    shape = SHAPES[peak.text]
    return replaced(parse(shape.formula).model, dict(zip(("x", *shape.parameters), peak.args)))


@np.errstate(all="ignore")
def components(fit: Fitted, along: int, places: Floats) -> list[Floats]:
    """The curve with no peak, and then with each by itself; or none if it has no peaks.

    It is drawn at these places along one variable, where the others have one value.
    """
    equation, peaks = fit.equation, peaks_in(fit.equation)
    if not peaks or fit.status == "failed" or equation.system:
        return []
    values = {"e": math.e} | fit.params | dict(zip(equation.variables, fit.extent[:, 0]))
    values[equation.variables[along]] = places
    nodes = list(equation.model.walk())
    present = [peak for peak in map(_written_out, peaks) if peak in nodes]

    def with_only(shown: Node | None) -> Floats:
        hidden = {peak: number_node("0") for peak in present if peak != shown}
        model = rewritten(equation.model, lambda node: hidden.get(node, node))
        return evaluate(model, values) + np.zeros(len(places))

    return list(map(with_only, (None, *present))) if present else []
