"""Say what a fit's outcome means: its status, and what is wrong and what to do about it."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.rows.stores import Rows
from symfit.data.table import Floats
from symfit.engine import layout as at
from symfit.errors import SymfitError
from symfit.formula.equation import Equation
from symfit.formula.tree import Node, evaluate, unparse
from symfit.solve.corners import Solver
from symfit.solve.outcome import EXACT, Outcome
from symfit.solve.problem import Problem


class Verdict(NamedTuple):
    status: str = "converged"
    warnings: tuple[str, ...] = ()


def listed(names: list[str]) -> str:
    return " and ".join([", ".join(names[:-1]), names[-1]] if len(names) > 1 else names)


def _is_unbounded(problem: Problem, solver: Solver, fit: Outcome, j: int) -> bool:
    """Whether a move of a whole standard error, which should cost one variance, costs nothing."""
    held = problem.holding(np.arange(fit.count) == j)
    for sign in (1, -1):
        start = fit.params.copy()
        start[j] += sign * fit.stderr[j]
        if problem.lower[j] <= start[j] <= problem.upper[j]:
            if solver(held, start).objective <= fit.objective * (1 + 1e-3 / fit.dof):
                return True
    return False


def _cancelling(problem: Problem, fit: Outcome) -> list[str]:
    """Huge opposite amplitudes, which stopped growing only where rounding hid the gain."""
    if not (fit.inflation > 1e15 and problem.roles.amplitudes):
        return []
    sizes = abs(fit.params) * problem.is_linear
    largest = sizes[list(problem.roles.amplitudes)].max()
    is_huge = (sizes > max(0.1 * largest, 1e5 * _spread(fit))) & (sizes < 10 * largest)
    return problem.names(is_huge) if is_huge.sum() > 1 else []


def _spread(fit: Outcome) -> float:
    return np.sqrt(fit.sst / fit.values[at.WEIGHT])


def _absent(problem: Problem, fit: Outcome) -> list[str]:
    """The shape of each term that an exact fit does without."""
    is_zero, found = abs(fit.params) <= 30 * fit.stderr, np.zeros(fit.count, dtype=bool)
    for members in problem.roles.components if fit.is_exact and not problem.weighting else ():
        amplitudes = list(problem.roles.amplitudes.intersection(members))
        found[list(members)] |= bool(amplitudes) and is_zero[amplitudes].all()
    return problem.names(found & problem.is_shape)


def _runaways(problem: Problem, solver: Solver | None, fit: Outcome) -> list[str]:
    """The parameters along which the error keeps falling, or never rises."""
    is_vague = fit.stderr > 10 * abs(fit.params)
    if fit.status != at.CONVERGED:
        return problem.names(is_vague | ((fit.stderr > abs(fit.params)) & (fit.inflation > 1e10)))
    if cancelling := _cancelling(problem, fit):
        return cancelling
    if solver is None or fit.is_exact:
        return []
    # A phase costs little to move because it comes round again.
    suspects = [
        j
        for j in np.flatnonzero(is_vague & problem.is_shape).tolist()
        if j not in problem.roles.phases
    ]
    is_open = any(_is_unbounded(problem, solver, fit, j) for j in suspects[:6])
    return problem.names(is_vague) if is_open else []


def _has_run_into_dependence(problem: Problem, solver: Solver | None, fit: Outcome) -> bool:
    """Whether amplitudes cancel each other only because ever larger ones fit ever better."""
    sizes = np.where((fit.states == at.DEPENDENT) & problem.is_linear, abs(fit.params), 0.0)
    j, spread = int(sizes.argmax()), _spread(fit)
    if fit.status != at.CONVERGED or solver is None or not sizes[j] > 1e3 * spread:
        return bool(fit.status != at.CONVERGED)
    start = fit.params.copy()
    start[j] = np.copysign(spread, start[j])
    modest = solver(problem.holding(np.arange(fit.count) == j), start)
    return bool(modest.objective > fit.objective * (1 + 1e-6) + EXACT * fit.sst)


def _trouble(problem: Problem, solver: Solver | None, fit: Outcome, is_cut_short: bool) -> Verdict:
    if is_cut_short and fit.status == at.STEP_LIMIT:
        message = f"The fit stopped at step {fit.steps:.0f}, short of a minimum. Raise --steps."
        return Verdict("step_limit", (message,))
    sizes = abs(fit.params)
    is_extreme = ~problem.fixed & ((sizes > 1e250) | ((sizes < 1e-250) & (sizes > 0)))
    if is_extreme.any() and not fit.is_sound:
        variable = (*problem.equation.variables, "x")[0]
        message = (
            f"The best {listed(problem.names(is_extreme))} lies outside the range of float64, so "
            f"the fit cannot reach it. Rescale or shift {variable} in the formula, as in "
            f"({variable}/2000) or ({variable} - 2000), so that its values are near 1."
        )
        return Verdict("diverged", (message,))
    dependent = problem.names(fit.states == at.DEPENDENT)
    if dependent and not _has_run_into_dependence(problem, solver, fit):
        message = (
            f"The data cannot separate {listed(dependent)}: other values fit equally well. "
            "Remove or --fix one of them, or add data that tells them apart."
            if len(dependent) > 1
            else f"The data cannot determine {dependent[0]}: other values fit equally well. "
            "Remove it, --fix it, or add data on which it has an effect."
        )
        return Verdict("undetermined", (message,))
    if absent := _absent(problem, fit):
        message = (
            f"The data cannot determine {listed(absent)}: that term's amplitude is zero. Remove it."
        )
        return Verdict("undetermined", (message,))
    if runaways := dependent or _runaways(problem, solver, fit):
        message = (
            f"{listed(runaways)} ran away: the error keeps falling, or stays level, as the fit "
            "moves without bound. Use a simpler formula, --fix or --bounds, or add data."
        )
        return Verdict("undetermined", (message,))
    if fit.status == at.STALLED:
        message = (
            "No step lowers the error, but this is not a verified minimum: the fit is probably at "
            "the edge of a function's domain. Keep it inside with --bounds, or try --start."
        )
        return Verdict("step_limit", (message,))
    if fit.status == at.STEP_LIMIT:
        message = f"No minimum was reached in {fit.steps:.0f} steps. Raise --steps, or try --start."
        return Verdict("step_limit", (message,))
    return Verdict()


def explains_nothing(problem: Problem, fits: Outcome) -> Any:
    """For one fit or many. A flat line is a fine answer, and outliers mask a robust fit."""
    is_judged = problem.is_shape.any() and problem.free_count > 1 and not problem.robust
    return fits.is_flat & (fits.dof > 0) & bool(is_judged)


def flat_status(problem: Problem) -> str:
    """Noise has a largest bump and a strongest frequency, and neither means anything."""
    return "undetermined" if problem.roles.locations or problem.roles.waves else "converged"


def diagnose(
    problem: Problem, solver: Solver | None, fit: Outcome, is_cut_short: bool = False
) -> Verdict:
    status, warnings = _trouble(problem, solver, fit, is_cut_short)
    if status != "step_limit" and explains_nothing(problem, fit):
        status = flat_status(problem) if status == "converged" else status
        warnings += (
            "The fit is no better than a constant: the response is flat within its noise, or "
            f"the formula does not suit it. {listed(problem.names(problem.is_shape))} may mean "
            "nothing. Plot the data.",
        )
    if fit.dof == 0 and problem.weighting != at.BY_SIGMA:
        warnings += (
            "There are as many parameters as rows, so the errors are undefined. Add more rows.",
        )
    for name in problem.names(problem.is_threshold):
        warnings += (
            f"{name} only places a jump, so it is known to between two rows and has no standard "
            "error. The other errors take it as exact.",
        )
    return Verdict(status, warnings)


def _values(equation: Equation, params: Floats, chunk: Chunk) -> dict[str, Floats]:
    names = (*equation.variables, equation.response_name)
    return dict(zip(equation.parameters, params)) | dict(zip(names, chunk.columns))


def _first_bad_row(equation: Equation, side: Node, params: Floats, chunk: Chunk) -> Chunk | None:
    with np.errstate(all="ignore"):
        is_bad = ~np.isfinite(evaluate(side, _values(equation, params, chunk)) + 0 * chunk.response)
    return chunk.take([is_bad.argmax()]) if is_bad.any() else None


def _culprit(node: Node, values: dict[str, Floats]) -> Node:
    """The innermost part that is not finite."""
    with np.errstate(all="ignore"):
        bad = [child for child in node.args if not np.isfinite(evaluate(child, values)).all()]
    return _culprit(bad[0], values) if bad else node


def refuse_not_finite(problem: Problem, rows: Rows, start: Floats) -> NoReturn:
    """Name the row and the term that keep the fit from starting."""
    equation = problem.equation
    params = np.where(np.isnan(start), 1.0, start).clip(problem.lower, problem.upper)
    for side in (equation.response, equation.model):
        found = rows.map(partial(_first_bad_row, equation, side, params))
        if (row := next(filter(None, found), None)) is None:
            continue
        term = _culprit(side, _values(equation, params, row))
        names = (*equation.variables, equation.response_name)
        column = next((i for i, name in enumerate(names) if name in term.names), 0)
        place = rows.place_of(row, column)
        remedy = "Remove that row, or change the formula."
        if set(term.names) & set(equation.parameters):
            remedy = "No start value that was tried avoids that. Give --start, or remove the row."
        raise SymfitError(f"{unparse(term)} is not finite at {place}. {remedy}")
    raise SymfitError(
        "The squares of these values overflow float64. Rescale the data, so that they are nearer 1."
    )
