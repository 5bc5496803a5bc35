"""The code of a likelihood, for the template of that name."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy
from sympy import Symbol

from symfit.codegen.source.printer import Printer
from symfit.engine.core.state import FIRM
from symfit.formula.derivatives.symbolic import to_sympy
from symfit.formula.equation import Equation
from symfit.formula.language.parse import parse
from symfit.formula.likelihood import Likelihood

_NODES = 4


def describe_likelihood(
    equation: Equation, likelihood: Likelihood, code: Printer, fresh: Callable[[str], str]
) -> dict[str, Any]:
    names: dict[str, Any] = {name: Symbol(name) for name in equation.columns}
    names[equation.response_name] = response = Symbol(equation.response_name)
    extras = list(map(fresh, likelihood.extras))
    own = {"fit": "value", "knee": "knee", "variance": "variance"}

    def declared(spellings: dict[str, str]) -> dict[str, Any]:
        symbols = {name: sympy.Dummy() for name in spellings}
        for name, symbol in symbols.items():
            code.declare(symbol, spellings[name], symbol)
        return symbols

    ours = declared(own) | {"y": response}
    theirs = names | declared(dict(zip(likelihood.extras, extras))) | {"fit": ours["fit"]}

    def value(text: str, symbols: dict[str, Any]) -> str:
        return text and code.as_float(to_sympy(parse(text).model, symbols))

    def condition(text: str) -> str:
        return text and code(to_sympy(parse(f"where({text}, 1, 0)").model.args[0], ours))

    code.functions.add("where")
    places, weights = np.polynomial.legendre.leggauss(_NODES)
    places = (places + 1) / 2
    return {
        "variance": value(likelihood.variance, theirs),
        "deviance": value(likelihood.computed or likelihood.deviance, ours),
        "pull": value(likelihood.pull, ours),
        "inside": value(likelihood.inside, ours),
        "is_at_edge": condition(likelihood.is_at_edge),
        "is_valid": condition(likelihood.is_valid),
        "nodes": list(zip(places.tolist(), (weights * places).tolist())),
        "extras": dict(zip(extras, likelihood.extras)),
        "most_rate": round(FIRM**-0.5, 1),
        "takes_trials": likelihood.takes_trials,
    }
