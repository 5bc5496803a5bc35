"""A start for a ratio: y = top/bottom is linear in the parameters once written y*bottom = top."""

from __future__ import annotations

import numpy as np

from symfit.data.table import Floats
from symfit.formula.language.tree import Node, evaluate
from symfit.solve.problem import Problem
from symfit.solve.start.draws.scales import OVERWHELMING

# Dividing by the last denominator undoes the multiplication's weighting. Each round is one start.
_REWEIGHTINGS = 4
# Powers of an x far from 0 are nearly parallel, so only directions below rounding are dropped.
_NEGLIGIBLE = 1e-16


def cross_multiplied(problem: Problem, data: dict[str, Floats], response: Floats) -> list[Floats]:
    """Random draws cannot find the narrow valley of a rational function far from x = 0."""
    model, names = problem.equation.model, problem.equation.parameters
    divisors = tuple(factor.args[0] for factor in model.args if factor.kind == "inv")
    if (
        model.kind != "mul"
        or len(divisors) != 1
        or divisors[0].kind != "add"
        or problem.fixed.any()
    ):
        return []
    top = Node("mul", tuple(factor for factor in model.args if factor.kind != "inv"))
    # A row for each parameter by itself, and one for none of them.
    values = data | dict(zip(names, OVERWHELMING * np.eye(len(names), len(names) + 1)[..., None]))
    bottoms = evaluate(divisors[0], values) + np.zeros((len(names) + 1, len(response)))
    misses = evaluate(top, values) - response * bottoms
    terms, starts, weights = (misses[:-1] - misses[-1]) / OVERWHELMING, [], np.ones(len(response))
    for _ in range(_REWEIGHTINGS):
        lengths = np.linalg.norm(terms * weights, axis=1)
        if not (
            np.isfinite(misses * weights).all() and np.isfinite(lengths).all() and lengths.all()
        ):
            break
        system = (terms * weights).T / lengths
        starts.append(
            np.linalg.lstsq(system, -misses[-1] * weights, rcond=_NEGLIGIBLE)[0] / lengths
        )
        weights = 1 / abs(bottoms[-1] + starts[-1] @ (bottoms[:-1] - bottoms[-1]) / OVERWHELMING)
    return [np.array(starts)] if starts else []
