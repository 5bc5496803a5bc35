"""The fitted formula as text to paste, and as a module."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from symfit.formula.tree import evaluate, unparse
from symfit.inference.fitted import Fitted

_FAITHFUL = 1e-10  # of the curve's size


def _digits_needed(fit: Fitted) -> int | None:
    """The fewest digits, from 12, with which the parameters draw the fitted curve."""
    sample = fit.rows.outline()
    curve = fit.curve(list(sample.variables))[0]
    data = dict(zip(fit.equation.variables, sample.variables))
    allowed = _FAITHFUL * np.ptp(curve) + 1e-14 * np.max(abs(curve))
    for digits in range(12, 18):
        values = {name: float(f"{value:.{digits}g}") for name, value in fit.params.items()}
        with np.errstate(all="ignore"):
            if np.max(abs(evaluate(fit.equation.model, data | values) - curve)) <= allowed:
                return digits
    return None


def _spelled(value: float, digits: int | None) -> str:
    return f"{value + 0.0:.{digits}g}" if digits and digits < 17 else repr(value + 0.0)


def expanded(fit: Fitted) -> str:
    digits = _digits_needed(fit)
    values = {name: _spelled(value, digits) for name, value in fit.params.items()}
    return f"{unparse(fit.equation.response)} = {unparse(fit.equation.model, values)}"


def _centred_parts(fit: Fitted) -> tuple[Any, Any] | None:
    """The centres then the scales, and each monomial's coefficient as a (high, low) pair."""
    basis = fit.problem.kernel.basis
    if basis is None or fit.solution.history or fit.status == "failed":
        return None
    frame, rest = np.split(fit.outcome.details, [2 * len(basis.features)])
    return frame, rest[: 2 * len(basis.monomials)].reshape(-1, 2)


def _shifted(feature: str, centre: float) -> str:
    """The feature less its centre, as text that can be raised to a power."""
    if centre:
        return f"({feature} {'+' if centre < 0 else '-'} {abs(centre)!r})"
    return feature if feature.isidentifier() else f"({feature})"


def centred(fit: Fitted) -> str | None:
    """The same polynomial round the middle of the data, where the expanded one cannot draw it."""
    parts, basis = _centred_parts(fit), fit.problem.kernel.basis
    if parts is None or basis is None or _digits_needed(fit):
        return None
    centres, scales = parts[0].reshape(2, -1).tolist()
    names = list(map(_shifted, basis.features, centres))
    terms = []
    for powers, (coefficient, _) in reversed(list(zip(basis.monomials, parts[1].tolist()))):
        coefficient *= math.prod(map(pow, scales, powers))
        factors = [n if power == 1 else f"{n}**{power}" for n, power in zip(names, powers) if power]
        if coefficient:
            terms.append("*".join([repr(coefficient), *factors]))
    return f"{unparse(fit.equation.response)} = {' + '.join(terms).replace('+ -', '- ') or 0}"


def source(fit: Fitted) -> str:
    """The generated module, with the fit filled in."""

    def array(values: Any, indent: str = "") -> str:
        entries = (
            repr(value).replace("nan", "np.nan").replace("inf", "np.inf") for value in values
        )
        return (
            "np.array([\n" + "".join(f"{indent}    {entry},\n" for entry in entries) + f"{indent}])"
        )

    filled = {"FITTED = None": f"FITTED = {array(fit.params.values())}"}
    filled["ORIGINS = {}"] = f"ORIGINS = {fit.origins!r}"
    if parts := _centred_parts(fit):
        arrays = "".join(f"    {array(part.tolist(), '    ')},\n" for part in parts)
        filled["CENTRED = None"] = f"CENTRED = (\n{arrays})"
    return "\n".join(
        filled.get(line, line) for line in fit.problem.kernel.blueprint.source.split("\n")
    )
