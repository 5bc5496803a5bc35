"""A linear fit as a formula round the middle of its data, where it loses no digits."""

from __future__ import annotations

import math

from symfit.formula.language.parse import parse
from symfit.formula.language.tree import Node, number_node, substitute
from symfit.inference.fitted import Fitted


def is_centred(fit: Fitted) -> bool:
    return fit.problem.is_centred and not fit.solution.history and fit.status != "failed"


def centred_tree(fit: Fitted) -> Node:
    blueprint, curve = fit.problem.kernel.blueprint, fit.outcome.centred.tolist()
    count, terms = len(blueprint.features), []
    centres, scales, coefficients = curve[:count], curve[count : 2 * count], curve[2 * count :: 2]
    features = [parse(text).model for text in blueprint.features]
    shifted = [
        Node("add", (f, number_node(repr(-c)))) if c else f for f, c in zip(features, centres)
    ]
    for powers, coefficient in reversed(list(zip(blueprint.monomials, coefficients))):
        coefficient *= math.prod(map(pow, scales, powers))
        factors = [
            base if power == 1 else Node("pow", (base, number_node(str(power))))
            for base, power in zip(shifted, powers)
            if power
        ]
        if coefficient:
            terms.append(Node("mul", (number_node(repr(coefficient)), *factors)))
    return substitute(Node("add", tuple(terms)), {}) if terms else number_node("0")
