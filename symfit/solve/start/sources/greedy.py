"""A start for a sum of many like terms: add one at a time where the residuals ask for it."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.table import Floats
from symfit.engine.calls import Effort
from symfit.formula.language.tree import evaluate
from symfit.solve.passes import residuals, solve
from symfit.solve.problem import Problem

# A rough fit after each term is enough, since the next term will move it again.
_SETTLE = Effort(0.3, 8, 0.01)
# Draws for the first start, of which one need be finite; and for each term, where more would place
# it better at the cost of evaluating each.
_FIRST_DRAWS, _CANDIDATES = 8, 96


def one_at_a_time(
    problem: Problem, chunk: Chunk, draw: Callable[[int, Floats, Floats], Floats], sign: float
) -> list[Floats]:
    """`draw(count, kept, signal)` proposes starts. The like terms' amplitudes all get one sign."""
    roles, names = problem.roles, problem.equation.parameters
    twins = max(roles.twins, key=len)
    terms = dict(zip(roles.components, roles.terms))
    start = draw(_FIRST_DRAWS, problem.start, chunk.response)[:1]
    if not len(start) or not roles.amplitudes.intersection(twins[0]):
        return []
    params, is_waiting = start[0], np.zeros(len(names), dtype=bool)
    is_waiting[np.ravel(twins)] = True
    fit = solve(problem.holding(is_waiting), chunk, params, _SETTLE)
    for members in map(list, twins):
        signal = residuals(problem, fit, chunk)
        kept = fit.params.copy()
        kept[members] = problem.start[members]
        signal = np.nan_to_num(signal - np.median(signal))
        candidates = draw(_CANDIDATES, kept, np.maximum(sign * signal, 0.0))
        if not len(candidates):
            return []
        # Only the new term is drawn, at unit amplitude, and compared with the residuals.
        values = dict(zip(names, np.where(problem.is_linear, 1.0, candidates).T[..., None]))
        values |= zip(problem.equation.columns, chunk.variables)
        shapes = evaluate(terms[tuple(members)], values)
        shapes = shapes - shapes.mean(axis=-1, keepdims=True)
        scores = sign * (shapes @ signal) / np.linalg.norm(shapes, axis=-1)
        is_waiting[members] = False
        best = candidates[np.nan_to_num(scores, nan=-np.inf).argmax()]
        fit = solve(problem.holding(is_waiting), chunk, best, _SETTLE)
    return [fit.params[None]]
