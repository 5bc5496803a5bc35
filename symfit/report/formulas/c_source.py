"""A fit as a C file."""

from __future__ import annotations

import numpy as np

from symfit.codegen.c.render import Fit, render_c
from symfit.data.rows.origins import UNIT_NAMES
from symfit.formula.language.tree import evaluate
from symfit.inference.centred import centred_tree, is_centred
from symfit.inference.fitted import Fitted
from symfit.report.formulas.statements import compared_places
from symfit.report.words.numbers import general

# The formula itself serves if it draws the curve to this share of the curve's size.
_AS_PYTHON = 1e-14


@np.errstate(all="ignore")
def _needs_centring(fit: Fitted) -> bool:
    places = compared_places(fit)
    curve, values = fit.curve(places)[0], fit.params | dict(zip(fit.equation.variables, places))
    gaps = abs(evaluate(fit.equation.model, values) - curve)
    return bool(np.nanmax(gaps) > _AS_PYTHON * np.nanmax(abs(curve)))


def _since(fit: Fitted, name: str) -> str:
    return f" since {fit.origins[name]}" if name in fit.origins else ""


def c_source(fit: Fitted, stem: str) -> str:
    remarks = [f"Fitted to {fit.n:,} observations: {fit.status}."]
    for (name, header), (low, high) in zip(fit.variables.items(), fit.extent):
        span = "" if np.isnan(low) else f", from {general(low, 12)} to {general(high, 12)}"
        remarks.append(f"{name} is the column {header}{span}.")
    remarks += [
        f"{name} counts {UNIT_NAMES[unit]}{_since(fit, name)}."
        for name, unit in fit.time_units.items()
    ]
    if fit.equation.is_implicit:
        remarks.append("The functions give the formula's value, which is 0 on the curve.")
    centred = centred_tree(fit) if is_centred(fit) and _needs_centring(fit) else None
    return render_c(fit.equation, stem, Fit(fit.params, remarks, centred))
